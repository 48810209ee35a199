//! The two permutation tests, `mmd` and `hsic`.

use std::path::PathBuf;

use clap::Args;
use mercer_models::hypothesis::{Outcome, hsic, mmd_pooled};
use mercer_models::kernels::{AnyKernel, Data, OwnedData, Row, Sample, SparseMatrix, linear};
use mercer_models::preprocess::Standardize;
use mercer_models::{Context, Dataset, Target, Transform};

use crate::data::{DataOptions, Purpose, TrainingSet};
use crate::error::{Result, refuse};
use crate::options::GlobalOptions;
use crate::report::Report;

#[derive(Debug, Args)]
struct TestOptions {
    /// The kernel; `mercer kernels` lists them [default: rbf]
    #[arg(long, value_name = "EXPR", conflicts_with = "precomputed")]
    kernel: Option<String>,

    /// How many seeded permutations to compare with; the least p-value is 1 / (N + 1)
    #[arg(long, value_name = "N", default_value_t = 999)]
    permutations: usize,

    /// Leave columns in their own units
    #[arg(long)]
    no_scale: bool,
}

impl TestOptions {
    /// The kernel, and the rows as it is to see them.
    fn prepare(&self, set: &TrainingSet, context: &Context) -> Result<(AnyKernel, OwnedData)> {
        if set.dataset.weights.is_some() {
            return refuse("a permutation test takes no weights; leave the column out with --ignore");
        }
        let kernel = set.kernel(self.kernel.as_deref())?;
        set.prepared(&kernel, !self.no_scale, context).map(|rows| (kernel, rows))
    }

    fn print(&self, mut report: Report, outcome: &Outcome, global: &GlobalOptions) -> Result<()> {
        report.fact("kernels", outcome.kernels.iter().map(ToString::to_string).collect::<Vec<_>>());
        report.fact("statistic", outcome.statistic);
        report.fact("permutations", self.permutations);
        report.fact("p-value", outcome.p_value);
        report.print(global.json)
    }
}

/// Test whether the rows of two files come from one distribution
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer mmd last-year.csv this-year.csv --ignore date")]
pub struct Mmd {
    #[command(flatten)]
    test: TestOptions,
    #[command(flatten)]
    data: DataOptions,

    /// The second sample, in the same format; columns match by name
    #[arg(value_name = "OTHER", help_heading = None)]
    other: PathBuf,
}

impl Mmd {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let context = global.context();
        let (set, first) = self.data.load_with(&self.other, &context)?;
        let (kernel, rows) = self.test.prepare(&set, &context)?;
        let outcome = mmd_pooled(&kernel, rows.view(), first, self.test.permutations, &context)
            .map_err(|error| set.explain(error))?;
        let mut report = Report::default();
        report.fact("test", "maximum mean discrepancy; a small p-value says that the samples differ");
        report.fact("rows", vec![first, rows.view().len() - first]);
        self.test.print(report, &outcome, global)
    }
}

/// Test whether the target is independent of the other columns
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer hsic penguins.csv --target body_mass_g --ignore species,sex")]
pub struct Hsic {
    #[command(flatten)]
    test: TestOptions,

    /// The kernel on the target, which is one-hot if it is classes [default: rbf; linear for classes]
    #[arg(long, value_name = "EXPR")]
    target_kernel: Option<AnyKernel>,

    #[command(flatten)]
    data: DataOptions,
}

impl Hsic {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let context = global.context();
        let set = self.data.load(Purpose { has_no_model: true, ..Purpose::default() }, &context)?;
        let ((kernel, rows), (target_kernel, targets)) =
            (self.test.prepare(&set, &context)?, self.targets(&set.view()?, &context)?);
        let outcome = hsic((&kernel, rows.view()), (&target_kernel, targets.view()), self.test.permutations, &context)
            .map_err(|error| set.explain(error))?;
        let mut report = Report::default();
        report.fact("test", "Hilbert-Schmidt independence; a small p-value says that the target depends on the rest");
        report.fact("rows", rows.view().len());
        report.fact("target read as", if set.dataset.classes.is_some() { "classes" } else { "numbers" });
        self.test.print(report, &outcome, global)
    }

    fn targets(&self, dataset: &Dataset<'_>, context: &Context) -> Result<(AnyKernel, OwnedData)> {
        if let Target::Classes(classes) = dataset.target() {
            let mut rows = SparseMatrix::new(classes.names().len());
            for &class in classes.ids() {
                let mut row = vec![0.0; classes.names().len()];
                row[class] = 1.0;
                rows.push(Row::Dense(&row));
            }
            return Ok((self.target_kernel.clone().unwrap_or_else(linear), OwnedData::Sparse(rows)));
        }
        let (kernel, values) = (self.target_kernel.clone().unwrap_or_default(), dataset.values()?);
        kernel.form().accept(Data::F64(values).shape())?;
        let step = Standardize { except: (0..values.ncols()).filter(|_| self.test.no_scale).collect() };
        let scaling = step.scaling(&Sample::new(Data::F64(values), None).moments(), Some(&kernel))?;
        let targets = scaling.apply(Data::F64(values), context)?;
        // Checked here, since the test's own error would be taken for one about the features.
        let form = kernel.form();
        if let Err(error) = targets
            .view()
            .try_each_row(0..values.nrows(), |index, row| form.check_domain(index, row, &mut Default::default()))
        {
            return refuse(format!("--target-kernel does not suit the target: {error}"));
        }
        Ok((kernel, targets))
    }
}
