//! A fitted regression: its mean, its error bars and draws from it.

use std::sync::OnceLock;

use faer::{Mat, Par};
use mercer_gram::Gram;
use mercer_kernels::{Data, Matrix};
use mercer_solvers::dense::{Cholesky, add_product, eigenpairs, product};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::bounds_line;
use super::evidence::{Evidence, Observations, factor, noise_levels, whole};
use crate::core::error::consistent;
use crate::toolkit::forward_model;
use crate::{Context, Error, Machine, Model, Result, Summary};

/// A posterior. Its scores are the mean. Its [deviations](Model::deviations) are those of a new
/// observation, and its [latent ones](Model::latent_deviations) those of the function.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GaussianProcessModel {
    /// The posterior mean, with the fitted kernel.
    pub machine: Machine,
    /// The variance of the noise, beside any that was known.
    pub noise: f64,
    /// The log marginal likelihood of the training targets; on centers, a lower bound on it.
    pub log_likelihood: f64,
    /// The hyperparameters that ended on one of the estimator's `bounds`.
    #[serde(default)]
    pub on_bounds: Vec<String>,
    /// Each training row's weight; none on centers.
    #[serde(with = "mercer_kernels::data::raw")]
    weights: Vec<f64>,
    #[serde(default, with = "mercer_kernels::data::raw")]
    known_noise: Vec<f64>,
    #[serde(default)]
    jitter: f64,
    /// R, for which the data explain |R k(centers, x)|² of the prior variance at x. It is kept where
    /// the centers alone cannot give it back: for a sparse model, and for a precomputed matrix.
    #[serde(default)]
    explainer: Option<Matrix>,
    /// Otherwise R is L⁻¹, for this factor of K + noise, which is rebuilt on first use after loading.
    #[serde(skip)]
    factor: OnceLock<Cholesky>,
}

impl GaussianProcessModel {
    pub(super) fn new(machine: Machine, noise: f64, log_likelihood: f64, on_bounds: Vec<String>) -> Self {
        let (weights, known_noise, jitter, explainer, factor) = Default::default();
        Self { machine, noise, log_likelihood, on_bounds, weights, known_noise, jitter, explainer, factor }
    }

    pub(super) fn exact(mut self, factor: Cholesky, evidence: &Evidence<'_>) -> Self {
        self.weights.clone_from(&evidence.weights);
        self.known_noise.clone_from(&evidence.observations.known_noise);
        self.jitter = evidence.jitter;
        if self.machine.expansion().basis().kernel().is_some() {
            return Self { factor: factor.into(), ..self };
        }
        let work = (self.weights.len() as f64).powi(3) / 3.0;
        let inverse = evidence.context.solving(work, |resources| factor.inverse_factor(resources.par));
        Self { explainer: Some(inverse.as_ref().into()), ..self }
    }

    pub(super) fn sparse(self, explainer: Matrix, observations: &Observations) -> Self {
        let known_noise = if let [level] = observations.known_noise[..] { vec![level] } else { Vec::new() };
        Self { explainer: Some(explainer), known_noise, ..self }
    }

    /// The variance of the noise in a new observation of weight 1. Known noise counts if it was
    /// the same for all rows.
    pub fn observation_noise(&self) -> f64 {
        self.noise + if let [level] = self.known_noise[..] { level } else { 0.0 }
    }

    fn factor(&self, context: &Context) -> Result<&Cholesky> {
        if let Some(factor) = self.factor.get() {
            return Ok(factor);
        }
        let (basis, compute) = (self.machine.expansion().basis(), &context.compute);
        let Some((kernel, rows)) = basis.kernel().zip(basis.rows()) else {
            return Err(Error::Unsupported("this model was saved without its variances; train it again".into()));
        };
        let what = || format!("the deviations of a model on {} rows", rows.len());
        compute.afford(8.0 * (rows.len() as f64).powi(2), what, "ask for the mean only")?;
        let levels = noise_levels(self.noise, &self.weights, &self.known_noise);
        let built = factor(whole(&Gram::new(kernel, rows, compute)?, context)?, &levels, self.jitter, context)?;
        Ok(self.factor.get_or_init(|| built))
    }

    /// R k(centers, x), with a column for each query in `range`.
    fn explained(&self, queries: Data<'_>, range: std::ops::Range<usize>, context: &Context) -> Result<Mat<f64>> {
        let basis = self.machine.expansion().basis();
        let mut cross = Matrix::zeros(range.len(), basis.len());
        basis.fill(queries, range, cross.values_mut(), &context.compute)?;
        let (cross, work) = (cross.view().transpose(), basis.len() as f64 * cross.values().len() as f64);
        if let Some(explainer) = &self.explainer {
            return Ok(context.solving(work, |resources| product(explainer.view(), cross, resources.par)));
        }
        let factor = self.factor(context)?;
        Ok(context.solving(work, |resources| factor.whiten(cross, resources.par)))
    }

    /// The Gram matrix of some queries.
    fn prior<'q>(&self, queries: Data<'q>, context: &Context) -> Result<Gram<'q>> {
        let basis = self.machine.expansion().basis();
        basis.accept(queries)?;
        let missing = || {
            let problem = "a precomputed matrix lacks k(x, x) for new rows, so only the mean is known";
            Error::Unsupported(format!("{problem}; in Rust or Python, give those values too"))
        };
        Ok(Gram::new(basis.kernel().ok_or_else(missing)?, queries, &context.compute)?)
    }

    /// The posterior variance of the function at each query.
    pub fn variances(&self, queries: Data<'_>, context: &Context) -> Result<Vec<f64>> {
        let diagonal = if queries.is_empty() { Vec::new() } else { self.prior(queries, context)?.diagonal() };
        self.variances_given(queries, &diagonal, context)
    }

    /// The same, given each query's k(x, x). This is how a model of a precomputed matrix has error bars.
    pub fn variances_given(&self, queries: Data<'_>, diagonal: &[f64], context: &Context) -> Result<Vec<f64>> {
        require_diagonal(diagonal, queries)?;
        let mut variances = diagonal.to_vec();
        for (first, variances) in (0..).step_by(1024).zip(variances.chunks_mut(1024)) {
            let explained = self.explained(queries, first..first + variances.len(), context)?;
            for (variance, column) in variances.iter_mut().zip(explained.col_iter()) {
                *variance = (*variance - column.squared_norm_l2()).max(0.0);
            }
        }
        Ok(variances)
    }

    /// The posterior covariance of the function at the queries.
    pub fn covariance(&self, queries: Data<'_>, context: &Context) -> Result<Matrix> {
        self.covariance_given(queries, self.prior(queries, context)?.matrix()?, context)
    }

    /// The same, given the queries' own Gram matrix.
    pub fn covariance_given(&self, queries: Data<'_>, mut prior: Matrix, context: &Context) -> Result<Matrix> {
        let (count, centers) = (queries.len(), self.machine.expansion().basis().len());
        if prior.nrows() != count || prior.ncols() != count {
            return Err(Error::Length {
                what: "rows and columns in their prior covariance",
                found: prior.ncols(),
                rows: count,
            });
        }
        let bytes = 16.0 * count as f64 * (count + centers) as f64;
        context.compute.afford(bytes, || format!("the covariance of {count} rows"), "ask for deviations only")?;
        let explained = self.explained(queries, 0..count, context)?;
        context.solving((count * count * centers) as f64, |resources| {
            add_product(prior.view_mut(), -1.0, explained.transpose(), explained.as_ref(), resources.par)
        });
        Ok(prior)
    }

    /// `count` seeded draws of the function at the queries: a row for each query, and for each
    /// target in turn a column for each draw.
    pub fn samples(&self, queries: Data<'_>, count: usize, context: &Context) -> Result<Matrix> {
        let (means, mut rng) = (self.scores(queries, context)?, context.rng(0));
        // The covariance is often singular, so its root comes from its eigenvalues.
        let (values, vectors) = eigenpairs(self.covariance(queries, context)?.view())?;
        let noise = Mat::from_fn(values.len(), means.ncols() * count, |i, _| {
            values[i].max(0.0).sqrt() * rng.sample::<f64, _>(rand_distr::StandardNormal)
        });
        let draws = product(vectors.as_ref(), noise.as_ref(), Par::Seq);
        Ok(Matrix::from_fn(draws.nrows(), draws.ncols(), |i, j| means[(i, j / count)] + draws[(i, j)]))
    }

    /// The deviation of the function plus `noise`, for each query and target.
    fn deviations_with(&self, noise: f64, queries: Data<'_>, context: &Context) -> Result<Option<Matrix>> {
        let variances = self.variances(queries, context)?;
        Ok(Some(Matrix::from_fn(queries.len(), self.machine.offsets().len(), |row, _| (variances[row] + noise).sqrt())))
    }
}

/// An error unless there is a prior variance for each query.
pub(super) fn require_diagonal(diagonal: &[f64], queries: Data<'_>) -> Result<()> {
    if diagonal.len() != queries.len() {
        return Err(Error::Length { what: "prior variances", found: diagonal.len(), rows: queries.len() });
    }
    diagonal.iter().try_for_each(|&variance| crate::core::error::require_non_negative("k(x, x)", variance))
}

#[typetag::serde(name = "gp")]
impl Model for GaussianProcessModel {
    forward_model!(machine: shape, scores, score_row, answers);

    fn check(&self) -> Result<()> {
        self.machine.check()?;
        let centers = self.machine.expansion().basis().len();
        let has_rows = self.weights.len() == centers && [0, 1, centers].contains(&self.known_noise.len());
        let shape = self.explainer.as_ref().map(|explainer| explainer.view().shape());
        consistent(shape.map_or(has_rows, |shape| shape == (centers, centers)), "one weight or one variance a row")
    }

    fn deviations(&self, data: Data<'_>, context: &Context) -> Result<Option<Matrix>> {
        self.deviations_with(self.observation_noise(), data, context)
    }

    fn latent_deviations(&self, data: Data<'_>, context: &Context) -> Result<Option<Matrix>> {
        self.deviations_with(0.0, data, context)
    }

    fn details(&self) -> Summary {
        let name = if self.weights.is_empty() { "evidence lower bound" } else { "log marginal likelihood" };
        let noise = ("noise variance", format!("{:.6e}", self.observation_noise()));
        [vec![noise, (name, format!("{:.6}", self.log_likelihood))], bounds_line(&self.on_bounds)].concat()
    }
}
