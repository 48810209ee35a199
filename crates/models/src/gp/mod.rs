//! Gaussian processes (Rasmussen and Williams, *Gaussian Processes for Machine Learning*).
//!
//! A fit has two halves. The `search` finds the `hyperparameters` of greatest marginal likelihood,
//! from starts that a `screen` draws from the data. The posterior at those is then the model. The
//! likelihood is exact (`evidence`), a bound on centers (`sparse`), or for classes Laplace's
//! approximation (`laplace`).

mod classifier;
mod evidence;
mod hyperparameters;
mod inducing;
mod laplace;
mod periods;
mod posterior;
mod regression;
mod sample;
mod screen;
mod search;
mod sparse;

use mercer_gram::{Basis, Gram};
use mercer_kernels::{AnyKernel, Data, Sample};

use crate::core::error::require_psd;
use crate::{Context, Dataset, Result, Summary};
use evidence::Observations;

pub use classifier::{GaussianProcessClassifier, GaussianProcessClassifierModel, Latent};
pub use evidence::Likelihood;
pub use posterior::GaussianProcessModel;
pub use regression::GaussianProcess;

/// A covariance for these rows, with its automatic parameters drawn from them. The flag says whether
/// it is used: a precomputed matrix takes its place.
fn bound_kernel(kernel: &AnyKernel, dataset: &Dataset<'_>, context: &Context) -> Result<(AnyKernel, bool)> {
    let data = dataset.data();
    require_psd("a Gaussian process", kernel, data)?;
    if let Data::Precomputed(_) = data {
        return Ok(Gram::new(kernel, data, &context.compute).map(|_| (kernel.clone(), false))?);
    }
    data.require_finite()?;
    let kernel = kernel.bind(&Sample::new(data, dataset.weights()))?;
    // Checked here, so that an error names a row as the caller counts them and not as a sample does.
    let (form, mut spare) = (kernel.form(), Default::default());
    data.try_each_row(0..data.len(), |index, row| form.check_domain(index, row, &mut spare))?;
    Ok((kernel, true))
}

/// The basis of all the observations, which are these `rows` of `dataset`.
fn basis_of(kernel: AnyKernel, observations: &Observations, rows: &[usize], dataset: &Dataset<'_>) -> Result<Basis> {
    Ok(match dataset.data() {
        Data::Precomputed(_) => Basis::precomputed(rows.to_vec(), dataset.len())?,
        _ => Basis::new(kernel, observations.rows.data.clone())?,
    })
}

/// The summary's line on the parameters that a bound held back, if any were.
fn bounds_line(names: &[String]) -> Summary {
    Summary::from_iter((!names.is_empty()).then(|| ("on a bound", names.join(", "))))
}
