//! What Python asks of Gaussian processes beside their predictions.

use mercer_models::gp::{GaussianProcessClassifierModel, Likelihood};
use mercer_models::kernels::Matrix;
use mercer_models::{Centers, GaussianProcess, GaussianProcessClassifier, GaussianProcessModel, Target};
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::arrays::{Dense, Problem, Rows, array};
use crate::error::{Failure, Result};
use crate::kernel::Kernel;
use crate::model::Model;
use crate::runner::{Length, Runner};

type Array<'py> = Bound<'py, PyArray2<f64>>;

/// The log marginal likelihood, and its derivatives by the named parameters, by the noise and,
/// without a kernel, by the lower triangle of the matrix. The problem's target says which model it is.
/// `noise` is `alpha` and `known_noise`.
#[pyfunction]
pub fn gp_likelihood<'py>(
    py: Python<'py>,
    kernel: Option<&Kernel>,
    rows: Rows<'_>,
    problem: &Problem,
    noise: (f64, Vec<f64>),
    centers: Option<Rows<'_>>,
    names: Vec<String>,
) -> Result<(f64, Vec<f64>, f64, Option<Array<'py>>)> {
    let data = rows.data_or_gram(kernel.is_none())?;
    let kernel = kernel.map(|kernel| kernel.0.clone()).unwrap_or_default();
    let centers = centers.map_or(Centers::All, |rows| rows.to_owned().into());
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let length = Length::of_work((data.len() as f64).powi(3));
    let Likelihood { value, by_kernel, by_noise, by_entries, .. } = Runner::default().run(py, length, |context| {
        let dataset = problem.on(data)?;
        Ok(if let Target::Classes(_) = dataset.target() {
            GaussianProcessClassifier::new(kernel).likelihood(&dataset, &names, context)?
        } else {
            let process = GaussianProcess::new(kernel).alpha(noise.0).known_noise(noise.1).centers(centers);
            process.likelihood(&dataset, &names, context)?
        })
    })?;
    Ok((value, by_kernel, by_noise, by_entries.map(|entries| array(py, Matrix::from(entries.as_ref())))))
}

fn regression(model: &Model) -> Result<&GaussianProcessModel> {
    model.last().downcast().ok_or_else(|| Failure::value("only a Gaussian process has a posterior"))
}

/// The unit of each target, in which a regression's variances are.
#[pyfunction]
pub fn gp_units(model: &Model) -> Vec<f64> {
    model.target_scales()
}

/// The posterior variance of the function at each row. A model without a kernel needs the prior ones.
#[pyfunction]
pub fn gp_variances<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows<'_>,
    diagonal: Option<Vec<f64>>,
) -> Result<Bound<'py, PyArray1<f64>>> {
    let (data, posterior) = (rows.data(), regression(model)?);
    let variances = Runner::default().run(py, length(model, data.len()), |context| {
        Ok(match diagonal {
            Some(diagonal) => posterior.variances_given(data, &diagonal, context)?,
            None => posterior.variances(data, context)?,
        })
    })?;
    Ok(PyArray1::from_vec(py, variances))
}

/// The same for the covariance.
#[pyfunction]
pub fn gp_covariance<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows<'_>,
    prior: Option<Dense<'_>>,
) -> Result<Array<'py>> {
    let (data, posterior, prior) = (rows.data(), regression(model)?, prior.map(|prior| Matrix::from(prior.view())));
    let covariance = Runner::default().run(py, Length::Long, |context| {
        Ok(match prior {
            Some(prior) => posterior.covariance_given(data, prior, context)?,
            None => posterior.covariance(data, context)?,
        })
    })?;
    Ok(array(py, covariance))
}

/// A classifier's latent means and variances, its scores and its probabilities.
#[pyfunction]
pub fn gp_latent<'py>(
    py: Python<'py>,
    model: &Model,
    rows: Rows<'_>,
    diagonal: Option<Vec<f64>>,
) -> Result<[Array<'py>; 4]> {
    let (data, last) = (rows.data(), model.last());
    let posterior: &GaussianProcessClassifierModel =
        last.downcast().ok_or_else(|| Failure::value("not a classifier"))?;
    let all = Runner::default().run(py, length(model, data.len()), |context| {
        let latent = posterior.latent(data, diagonal.as_deref(), context)?;
        let scores = latent.scores();
        let probabilities = last.probabilities_of(&scores, context)?;
        Ok([latent.means, latent.variances, scores, probabilities])
    })?;
    Ok(all.map(|matrix| array(py, matrix)))
}

/// The first variance after loading factors the training matrix.
fn length(model: &Model, queries: usize) -> Length {
    let centers = model.last().basis().map_or(0, |basis| basis.len()) as f64;
    Length::of_work(centers * centers * (centers + queries as f64))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(gp_covariance, module)?)?;
    module.add_function(wrap_pyfunction!(gp_latent, module)?)?;
    module.add_function(wrap_pyfunction!(gp_likelihood, module)?)?;
    module.add_function(wrap_pyfunction!(gp_units, module)?)?;
    module.add_function(wrap_pyfunction!(gp_variances, module)?)
}
