//! The marginal likelihood of an exact Gaussian process, and its gradient.
//!
//! With A = K + noise and a = A⁻¹ y, the derivative by a parameter t is Σ_ij S_ij ∂A_ij/∂t, where the
//! sensitivity S is (a aᵀ - A⁻¹) / 2 (Rasmussen and Williams, equation 5.9). The Gram crate takes
//! that sum for all parameters at once, so no array of derivatives is ever stored.

use std::f64::consts::TAU;

use faer::{Mat, Par};
use mercer_gram::{Derivatives, Gram, Measured};
use mercer_kernels::AnyKernel;
use mercer_solvers::Symmetric;
use mercer_solvers::dense::{Cholesky, add_product};

use super::hyperparameters::Hyperparameters;
use super::laplace;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::{Context, Dataset, Error, OwnedDataset, Result, Target};

/// A log marginal likelihood with its derivatives.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Likelihood {
    /// The logarithm of the likelihood. For classes it is Laplace's approximation, and on centers
    /// it is a lower bound.
    pub value: f64,
    /// The derivative by each of the kernel's parameters that were asked for.
    pub by_kernel: Vec<f64>,
    /// The derivative by the variance of the noise.
    pub by_noise: f64,
    /// For a precomputed matrix, the derivative by each entry of its lower triangle, which stands
    /// for its mirror image too. The rest is zero.
    pub by_entries: Option<Mat<f64>>,
    /// About how far rounding may have moved the value.
    pub rounding: f64,
}

/// Training rows of positive weight, with what is known of their noise.
pub(super) struct Observations {
    pub rows: OwnedDataset,
    /// A variance that is added to each row's noise: none, one for all, or one for each.
    pub known_noise: Vec<f64>,
}

impl Observations {
    pub fn of(dataset: &Dataset<'_>, known_noise: &[f64], rows: &[usize]) -> Self {
        let known_noise =
            if known_noise.len() > 1 { rows.iter().map(|&row| known_noise[row]).collect() } else { known_noise.into() };
        Self { rows: dataset.select(rows, rows), known_noise }
    }

    /// Some of the rows, in their own order.
    pub fn select(&self, rows: &[usize]) -> Result<Self> {
        let mut rows = rows.to_vec();
        rows.sort_unstable();
        Ok(Self::of(&self.rows.view()?, &self.known_noise, &rows))
    }

    pub fn len(&self) -> usize {
        self.rows.data.view().len()
    }

    /// The number of observed values.
    pub fn count(&self) -> f64 {
        (self.len() * self.rows.values.as_ref().map_or(1, |values| values.ncols())) as f64
    }
}

/// The variance of each row's noise.
pub(super) fn noise_levels(noise: f64, weights: &[f64], known_noise: &[f64]) -> Vec<f64> {
    let known = |row: usize| known_noise.get(row).or(known_noise.first()).unwrap_or(&0.0);
    weights.iter().enumerate().map(|(row, weight)| noise / weight + known(row)).collect()
}

/// All of K.
pub(super) fn whole(gram: &Gram<'_>, context: &Context) -> Result<Mat<f64>> {
    KernelMatrix::with(gram, context, |matrix, _| Ok(matrix.whole().map_err(mercer_solvers::Error::Matrix)?))
}

/// The factor of K plus the noise, where K's diagonal has grown by the share `jitter`.
pub(super) fn factor(mut matrix: Mat<f64>, levels: &[f64], jitter: f64, context: &Context) -> Result<Cholesky> {
    for (row, level) in levels.iter().enumerate() {
        matrix[(row, row)] += jitter * matrix[(row, row)] + level;
    }
    let factor =
        context.solving((levels.len() as f64).powi(3) / 3.0, |resources| Cholesky::watched(matrix, resources))?;
    factor.ok_or_else(|| Error::SingularCovariance { noise: levels.iter().copied().fold(f64::INFINITY, f64::min) })
}

/// `None` in place of the errors that only mark hyperparameters as out of reach.
pub(super) fn if_defined<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::SingularCovariance { .. } | Error::Gram(mercer_gram::Error::Overflow)) => Ok(None),
        Err(Error::Solver(mercer_solvers::Error::Overflow | mercer_solvers::Error::Indefinite)) => Ok(None),
        other => other.map(Some),
    }
}

pub(super) struct Posterior {
    pub factor: Cholesky,
    pub coefficients: Mat<f64>,
    pub log_likelihood: f64,
    /// yᵀ A⁻¹ y over the number of values: the factor on all of A that would be likeliest.
    pub misfit: f64,
}

/// The likelihood of some observations, as a function of the hyperparameters.
pub(super) struct Evidence<'a> {
    pub observations: &'a Observations,
    pub dataset: Dataset<'a>,
    pub weights: Vec<f64>,
    /// The least noise, as a share of each row's prior variance.
    pub jitter: f64,
    measured: Measured<'a>,
    pub context: &'a Context,
}

impl<'a> Evidence<'a> {
    /// For kernels like `kernel`.
    pub fn new(observations: &'a Observations, kernel: &AnyKernel, jitter: f64, context: &'a Context) -> Result<Self> {
        let (dataset, n) = (observations.rows.view()?, observations.len() as f64);
        let spare = (context.compute.memory as f64 - 48.0 * n * n).max(0.0) as usize;
        let measured = Measured::new(&Gram::new(kernel, dataset.data(), &context.compute)?, spare)?;
        Ok(Self { observations, weights: dataset.all_weights(), dataset, jitter, measured, context })
    }

    pub fn prior(&self, kernel: &AnyKernel) -> Result<Mat<f64>> {
        whole(&self.measured.gram(kernel)?, self.context)
    }

    pub fn posterior(&self, prior: Mat<f64>, noise: f64) -> Result<Posterior> {
        let (targets, levels) =
            (self.dataset.values()?, noise_levels(noise, &self.weights, &self.observations.known_noise));
        let factor = factor(prior, &levels, self.jitter, self.context)?;
        let whitened = factor.whiten(targets, Par::Seq);
        let (squares, spread) =
            (whitened.squared_norm_l2(), factor.remainders().map(|rest| (TAU * rest).ln()).sum::<f64>());
        Ok(Posterior {
            coefficients: factor.unwhiten(whitened, Par::Seq),
            factor,
            log_likelihood: -0.5 * (squares + targets.ncols() as f64 * spread),
            misfit: squares / self.observations.count(),
        })
    }

    /// The log likelihood alone.
    pub fn value(&self, at: &Hyperparameters) -> Result<f64> {
        let prior = self.prior(&at.kernel)?;
        match self.dataset.target() {
            Target::Classes(_) => Ok(laplace::modes(&prior, &self.dataset, self.context)?.log_likelihood),
            _ => Ok(self.posterior(prior, at.noise)?.log_likelihood),
        }
    }

    /// The log likelihood, and the lower triangle of 2 S.
    fn sensitivity(&self, prior: Mat<f64>, noise: f64) -> Result<(f64, Mat<f64>)> {
        if let Target::Classes(_) = self.dataset.target() {
            return laplace::sensitivity(&prior, &self.dataset, self.context);
        }
        let Posterior { factor, coefficients, log_likelihood, .. } = self.posterior(prior, noise)?;
        let (n, count) = coefficients.shape();
        let mut matrix = self.context.solving((n as f64).powi(3), |resources| factor.into_inverse(resources.par));
        for first in (0..n).step_by(64) {
            let (below, width) = (coefficients.subrows(first, n - first), 64.min(n - first));
            let mut band = matrix.submatrix_mut(first, first, n - first, width);
            band *= faer::Scale(-(count as f64));
            add_product(band, 1.0, below, below.subrows(0, width).transpose(), Par::Seq);
        }
        Ok((log_likelihood, matrix))
    }

    /// The log likelihood with its derivatives by the noise and by these parameters of the kernel.
    pub fn likelihood(&self, at: &Hyperparameters, names: &[&str]) -> Result<Likelihood> {
        let (prior, n) = (self.prior(&at.kernel)?, self.weights.len());
        let variances: Vec<f64> = prior.diagonal().column_vector().iter().copied().collect();
        let (value, mut matrix) = self.sensitivity(prior, at.noise)?;
        let (mut by_noise, mut exposure) = (0.0, 0.0);
        for row in 0..n {
            // An entry below the diagonal stands for two, and one on it for itself.
            let own = 0.5 * matrix[(row, row)];
            by_noise += own / self.weights[row];
            exposure += (variances[row] * matrix.col(row).subrows(row, n - row).norm_l2()).powi(2);
            matrix[(row, row)] = own * (1.0 + self.jitter);
        }
        let by_kernel = match names {
            [] => Vec::new(),
            _ => Derivatives::new(&at.kernel, names)?.of_lower_triangle(&self.measured, matrix.as_ref())?,
        };
        let by_entries = matches!(self.dataset.data(), mercer_kernels::Data::Precomputed(_)).then(|| {
            (1..n).for_each(|column| matrix.col_as_slice_mut(column)[..column].fill(0.0));
            matrix
        });
        // Each entry of A is off by a rounding, and the sensitivity says what that does.
        let rounding = 2.0 * f64::EPSILON * (exposure.sqrt() + value.abs() + n as f64);
        Ok(Likelihood { value, by_kernel, by_noise, by_entries, rounding })
    }
}
