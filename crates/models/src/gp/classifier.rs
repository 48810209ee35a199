//! Gaussian process classification, by [Laplace's approximation](super::laplace).

use std::sync::OnceLock;

use faer::{Mat, MatRef};
use mercer_gram::{Expansion, Gram, Scratch};
use mercer_kernels::{AnyKernel, Data, Form, Matrix, Row};
use mercer_solvers::Report;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Observations, whole};
use super::hyperparameters::{Hyperparameters, Request, Space};
use super::laplace::{self, log_mean_probability};
use super::posterior::require_diagonal;
use super::search::{Position, Search};
use super::{Likelihood, basis_of, bound_kernel, bounds_line};
use crate::core::error::consistent;
use crate::toolkit::forward_model;
use crate::toolkit::{parameters, register};
use crate::{ClassWeights, Classes, Context, Dataset, Fit, Head, Machine, Model, Result, Summary};

parameters! {
    /// Classification with a Gaussian process prior on the log-odds. More than two classes are each
    /// set against the rest, under one kernel.
    GaussianProcessClassifier {
        /// The covariance. The default is `1 * rbf`, so that the amplitude is fitted too.
        kernel: AnyKernel = 1.0 * AnyKernel::default(),
        /// Whether to fit the kernel's continuous parameters by the marginal likelihood.
        fit_kernel: bool = true,
        /// Parameters that keep their values even so, by full or bare name.
        held: Vec<String> = Vec::new(),
        /// (name, low, high), or as text name:low:high, for any fitted parameter.
        bounds: Vec<(String, f64, f64)> = Vec::new(),
        /// Whether to try starts that are drawn from the data beside the given values.
        screen: bool = true,
        /// How much each class counts.
        class_weights: ClassWeights = ClassWeights::None,
    }
}

register! { "gp-classifier", "Gaussian process classification", GaussianProcessClassifier, Classification }

impl GaussianProcessClassifier {
    /// The rows in use, the same as observations, and the hyperparameters to be fitted on them.
    fn prepare(&self, dataset: &Dataset<'_>, context: &Context) -> Result<(Vec<usize>, Observations, Space)> {
        let grouped = dataset.grouped(&self.class_weights)?;
        let classes = Classes { ids: grouped.ids(), names: grouped.names };
        let weighted = Dataset::new(dataset.data(), &classes)?.weighted(&grouped.weights[..])?;
        let ((kernel, is_used), rows) = (bound_kernel(&self.kernel, dataset, context)?, weighted.rows_in_use());
        let (held, bounds) = (&self.held, &self.bounds);
        let request = Request { fit_kernel: self.fit_kernel && is_used, fit_noise: false, held, bounds };
        let space = Space::new(Hyperparameters { kernel, noise: 0.0 }, &request)?;
        afford(rows.len(), if classes.names.len() == 2 { 1 } else { classes.names.len() }, context)?;
        let observations = Observations::of(&weighted, &[], &rows);
        Ok((rows, observations, space))
    }

    /// The approximate log marginal likelihood at the given kernel, which is not fitted, with its
    /// derivatives by the parameters of these [full names](AnyKernel::parameters).
    pub fn likelihood(&self, dataset: &Dataset<'_>, names: &[&str], context: &Context) -> Result<Likelihood> {
        let (_, observations, Space { given, .. }) = self.prepare(dataset, context)?;
        Evidence::new(&observations, &given.kernel, 0.0, context)?.likelihood(&given, names)
    }
}

/// A fit takes four square matrices, and prediction keeps two for each function.
fn afford(rows: usize, functions: usize, context: &Context) -> Result<()> {
    let bytes = 8.0 * (3 + 2 * functions) as f64 * (rows as f64).powi(2);
    let what = || format!("Gaussian process classification of {rows} rows");
    Ok(context.compute.afford(bytes, what, "use fewer rows, or logistic regression on centers")?)
}

impl Fit for GaussianProcessClassifier {
    type Model = GaussianProcessClassifierModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<GaussianProcessClassifierModel> {
        let (rows, observations, space) = self.prepare(dataset, context)?;
        let position = match space.free.len() {
            0 => Position::from(Vec::new()),
            _ => Search::new(&space, &observations, context)?.run(rows.len(), self.screen)?,
        };
        let (kernel, in_use) = (space.at(&position.point)?.kernel, observations.rows.view()?);
        let prior = whole(&Gram::new(&kernel, in_use.data(), &context.compute)?, context)?;
        let modes = laplace::modes(&prior, &in_use, context)?;
        let basis = basis_of(kernel, &observations, &rows, dataset)?;
        let given = basis.kernel().is_none().then(|| prior.as_ref().into());
        let report = Report { stop: position.report.stop.max(modes.report.stop), ..position.report };
        let expansion = Expansion::new(basis, modes.coefficients.as_ref().into(), 1.0)?;
        let (offsets, head) = (vec![0.0; expansion.outputs()], Head::Logistic(in_use.classes()?.names().to_vec()));
        Ok(GaussianProcessClassifierModel {
            machine: Machine::new(expansion, offsets, head, rows, report)?,
            log_likelihood: modes.log_likelihood,
            on_bounds: space.on_bounds(&position.point),
            roots: modes.roots.as_ref().into(),
            given,
            spread: OnceLock::new(),
        })
    }
}

/// A posterior over log-odds. Its probabilities are averaged over that posterior, so they tend to even
/// where the data say little. With two classes its score is their log-odds, and with more each score
/// is the logarithm of a class's probability against the rest.
///
/// A precomputed matrix lacks k(x, x) for new rows. If all training rows had the same, that is taken;
/// otherwise the scores are the posterior mean's. [`Self::latent`] takes the true values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GaussianProcessClassifierModel {
    /// The posterior mean of the log-odds, with the fitted kernel.
    pub machine: Machine,
    /// Laplace's approximation to the log marginal likelihood, summed over the functions.
    pub log_likelihood: f64,
    /// The hyperparameters that ended on one of the estimator's `bounds`.
    pub on_bounds: Vec<String>,
    /// √W, with a column for each function.
    roots: Matrix,
    /// The training matrix, if it was precomputed.
    given: Option<Matrix>,
    #[serde(skip)]
    spread: OnceLock<Spread>,
}

/// What variances are computed from. It is built on first use.
#[derive(Debug, Clone)]
struct Spread {
    /// For each function, L⁻¹ √W k(rows, x), whose squared length is the variance that the data explain.
    explainers: Vec<Expansion>,
    /// What gives k(x, x).
    prior: Form,
}

/// The posterior of the log-odds at some rows, with a column for each function.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Latent {
    pub means: Matrix,
    pub variances: Matrix,
}

impl Latent {
    /// The model's scores, which [`Model::probabilities`] turns into probabilities.
    pub fn scores(&self) -> Matrix {
        let (rows, functions) = self.means.view().shape();
        Matrix::from_fn(rows, functions, |i, j| score(self.means[(i, j)], self.variances[(i, j)], functions))
    }
}

fn score(mean: f64, variance: f64, functions: usize) -> f64 {
    let against = if functions == 1 { log_mean_probability(-mean, variance) } else { 0.0 };
    log_mean_probability(mean, variance) - against
}

fn squared_length(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

/// The one value on a matrix's diagonal, or 0 if they differ.
fn common_variance(matrix: MatRef<'_, f64>) -> f64 {
    let mut diagonal = matrix.diagonal().column_vector().iter();
    let first = diagonal.next().copied().unwrap_or(0.0);
    if diagonal.all(|own| (own - first).abs() <= 1e-6 * first) { first } else { 0.0 }
}

impl GaussianProcessClassifierModel {
    fn spread(&self, context: &Context) -> Result<&Spread> {
        if let Some(spread) = self.spread.get() {
            return Ok(spread);
        }
        let (basis, (n, functions)) = (self.machine.expansion().basis(), self.roots.view().shape());
        afford(n, functions, context)?;
        let (matrix, prior) = match (basis.kernel().zip(basis.rows()), &self.given) {
            (Some((kernel, rows)), _) => (whole(&Gram::new(kernel, rows, &context.compute)?, context)?, kernel.form()),
            (_, given) => {
                let matrix = given.as_ref().map_or_else(|| Mat::zeros(n, n), |given| given.view().to_owned());
                let prior = Form::Constant(common_variance(matrix.as_ref()));
                (matrix, prior)
            }
        };
        let explainer = |function: usize| {
            let roots: Vec<f64> = self.roots.iter_rows().map(|row| row[function]).collect();
            let inverse = context.solving((n as f64).powi(3), |resources| {
                laplace::factor(&matrix, &roots, resources.par).map(|factor| factor.inverse_factor(resources.par))
            })?;
            Ok(Expansion::new(basis.clone(), Matrix::from_fn(n, n, |i, j| roots[i] * inverse[(j, i)]), 0.0)?)
        };
        let explainers = (0..functions).map(explainer).collect::<Result<_>>()?;
        Ok(self.spread.get_or_init(|| Spread { explainers, prior }))
    }

    /// The posterior of the log-odds at each query. `diagonal` is each one's k(x, x), for a model of a
    /// precomputed matrix.
    pub fn latent(&self, queries: Data<'_>, diagonal: Option<&[f64]>, context: &Context) -> Result<Latent> {
        let (means, spread) = (self.machine.scores(queries, context)?, self.spread(context)?);
        let mut priors = diagonal.map_or_else(Vec::new, <[f64]>::to_vec);
        if diagonal.is_none() {
            let mut spare = Default::default();
            queries.try_each_row(0..queries.len(), |_, row| {
                priors.push(spread.prior.pair(row, row, &mut spare));
                context.compute.proceed()
            })?;
        }
        require_diagonal(&priors, queries)?;
        let mut variances = Matrix::zeros(means.nrows(), means.ncols());
        for (function, explainer) in spread.explainers.iter().enumerate() {
            let explained =
                explainer.evaluate_with(queries, &context.compute, 1, &|sums, out| out[0] = squared_length(sums))?;
            for (row, (prior, explained)) in priors.iter().zip(explained.values()).enumerate() {
                variances[(row, function)] = (prior - explained).max(0.0);
            }
        }
        Ok(Latent { means, variances })
    }
}

#[typetag::serde(name = "gp-classifier")]
impl Model for GaussianProcessClassifierModel {
    forward_model!(machine: shape, answers);

    fn scores(&self, data: Data<'_>, context: &Context) -> Result<Matrix> {
        Ok(self.latent(data, None, context)?.scores())
    }

    fn score_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut Vec<f64>) -> Result<()> {
        self.machine.score_row(row, scratch, out)?;
        let spread = self.spread.get().map_or_else(|| self.spread(&Context::default().threads(1)), Ok)?;
        let (prior, functions) = (spread.prior.pair(row, row, &mut scratch.spare), out.len());
        for (mean, explainer) in out.iter_mut().zip(&spread.explainers) {
            *mean = score(*mean, prior - explainer.evaluate_row(row, scratch, squared_length)?, functions);
        }
        Ok(())
    }

    fn check(&self) -> Result<()> {
        self.machine.check()?;
        let (n, outputs) = (self.machine.expansion().basis().len(), self.machine.offsets().len());
        let is_square = self.given.as_ref().is_none_or(|given| given.view().shape() == (n, n));
        consistent(self.roots.view().shape() == (n, outputs) && is_square, "one curvature for each row and function")
    }

    fn details(&self) -> Summary {
        [vec![("log marginal likelihood", format!("{:.6}", self.log_likelihood))], bounds_line(&self.on_bounds)]
            .concat()
    }
}
