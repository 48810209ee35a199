use clap::Args;
use mercer_models::gram::Diagnosis;
use mercer_models::kernels::{Data, Sample};

use crate::data::{DataOptions, Purpose};
use crate::error::Result;
use crate::options::GlobalOptions;
use crate::report::{Report, figure};
use crate::views::evenly_spaced;

/// Say whether a kernel's matrix on the rows is symmetric and positive semi-definite
#[derive(Debug, Args)]
#[command(
    after_help = "Examples:\n  mercer check points.csv --kernel 'sigmoid(gamma=1)'\n  mercer check gram.csv --precomputed"
)]
pub struct Check {
    /// The kernel, which sees the values as given [default: rbf]
    #[arg(long, value_name = "EXPR", conflicts_with = "precomputed")]
    kernel: Option<String>,

    /// Check at most this many evenly spaced rows; time grows with its cube
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    rows: u32,

    #[command(flatten)]
    data: DataOptions,
}

impl Check {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (context, mut report) = (global.context(), Report::default());
        let set = self.data.load(Purpose::AS_GIVEN, &context)?;
        let (dataset, data) = (set.view()?, set.dataset.data.view());
        data.require_finite().map_err(|error| set.explain(error))?;
        let mut kernel = set.kernel(self.kernel.as_deref())?;
        match data {
            Data::Precomputed(matrix) if matrix.nrows() != matrix.ncols() => {
                return Err(
                    mercer_models::gram::Error::NotSquare { rows: matrix.nrows(), columns: matrix.ncols() }.into()
                );
            }
            Data::Precomputed(_) => report.fact("kernel", "precomputed"),
            _ => {
                kernel = kernel.bind(&Sample::new(data, dataset.weights()))?;
                report.fact("kernel", kernel.to_string());
                report.fact("valid on all data", kernel.is_psd());
            }
        }
        let rows = evenly_spaced(data.len(), self.rows as usize);
        let (sample, origin) = (data.select_for(&rows, &rows), set.origin.select(&rows));
        let diagnosis = Diagnosis::of_kernel(&kernel, &sample, &context.compute)
            .map_err(|error| origin.explain(error, sample.view()))?;

        report.fact("rows", data.len());
        report.fact("rows checked", rows.len());
        report.fact("asymmetry", diagnosis.asymmetry);
        report.fact("largest eigenvalue", diagnosis.eigenvalues[0]);
        report.fact("smallest eigenvalue", diagnosis.smallest());
        report.fact("rounding", diagnosis.tolerance);
        report.fact("positive semi-definite", diagnosis.is_valid());
        if let Some(witness) = diagnosis.witness {
            let mut entries: Vec<_> = witness.iter().enumerate().collect();
            entries.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
            report.line("the largest entries of a unit vector v with v'Kv < 0:");
            report.table(1, entries.into_iter().take(10).map(|(row, &value)| vec![origin.row(row), figure(value)]));
            report.data("witness", witness);
        }
        report.print(global.json)
    }
}
