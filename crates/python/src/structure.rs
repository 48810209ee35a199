//! What a fitted model is made of, from which Python builds its fitted attributes. Each is a copy.

use mercer_models::gp::GaussianProcessClassifierModel;
use mercer_models::ridge::RidgeCvModel;
use mercer_models::svm::SvcModel;
use mercer_models::{GaussianProcessModel, KMeansModel, PcaModel, Readout};
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::arrays::{array, index_array, rows_to_python};
use crate::error::{Failure, Result};
use crate::model::Model;

#[pyclass(frozen, module = "mercer._native")]
pub struct Structure(pub Py<Model>);

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Indices<'py> = Bound<'py, PyArray1<isize>>;

fn lacks(what: &str) -> Failure {
    Failure::value(format!("this model has no {what}"))
}

impl Structure {
    fn view(&self) -> mercer_models::Structure<'_> {
        self.0.get().whole().structure()
    }

    /// The model after any steps, which must be an `M` to have `what`.
    fn last<M: mercer_models::Model>(&self, what: &str) -> Result<&M> {
        self.view().last.downcast().ok_or_else(|| lacks(what))
    }
}

#[pymethods]
impl Structure {
    #[getter]
    fn support<'py>(&self, py: Python<'py>) -> Indices<'py> {
        index_array(py, self.view().support)
    }

    #[getter]
    fn rows<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        Ok(rows_to_python(py, self.view().support_vectors().ok_or_else(|| lacks("rows"))?)?)
    }

    #[getter]
    fn coefficients<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f64>> {
        array(py, self.view().coefficients().clone())
    }

    #[getter]
    fn groups<'py>(&self, py: Python<'py>) -> Indices<'py> {
        index_array(py, self.view().expansion.groups())
    }

    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyArray2<f64>>> {
        Ok(array(py, self.view().weights().ok_or_else(|| lacks("weights"))?))
    }

    #[getter]
    fn intercepts<'py>(&self, py: Python<'py>) -> Vector<'py> {
        PyArray1::from_slice(py, self.view().intercepts)
    }

    /// Those of each solve: an SVM classifier has one for each pair of classes.
    #[getter]
    fn iterations<'py>(&self, py: Python<'py>) -> Indices<'py> {
        let last = self.view().last;
        let reports = last.downcast::<SvcModel>().map_or(vec![last.report()], |own| own.reports().to_vec());
        index_array(py, &reports.iter().map(|report| report.iterations as usize).collect::<Vec<_>>())
    }

    #[getter]
    fn threshold(&self) -> Result<f64> {
        if let Readout::Novelty { threshold } = self.view().readout { Ok(threshold) } else { Err(lacks("threshold")) }
    }

    #[getter]
    fn eigenvalues<'py>(&self, py: Python<'py>) -> Result<Vector<'py>> {
        Ok(PyArray1::from_slice(py, &self.last::<PcaModel>("eigenvalues")?.eigenvalues))
    }

    #[getter]
    fn negative_eigenvalue(&self) -> Result<Option<f64>> {
        Ok(self.last::<PcaModel>("eigenvalues")?.negative_eigenvalue)
    }

    #[getter]
    fn alpha(&self) -> Result<f64> {
        Ok(self.last::<RidgeCvModel>("chosen penalty")?.alpha)
    }

    #[getter]
    fn errors<'py>(&self, py: Python<'py>) -> Result<Vector<'py>> {
        Ok(PyArray1::from_slice(py, &self.last::<RidgeCvModel>("leave-one-out errors")?.errors))
    }

    #[getter]
    fn noise(&self) -> Result<f64> {
        Ok(self.last::<GaussianProcessModel>("noise")?.noise)
    }

    #[getter]
    fn log_likelihood(&self) -> Result<f64> {
        let of_classifier = |_| self.last::<GaussianProcessClassifierModel>("likelihood").map(|own| own.log_likelihood);
        self.last::<GaussianProcessModel>("likelihood").map(|own| own.log_likelihood).or_else(of_classifier)
    }

    #[getter]
    fn labels<'py>(&self, py: Python<'py>) -> Result<Indices<'py>> {
        Ok(index_array(py, &self.last::<KMeansModel>("clusters")?.labels))
    }

    #[getter]
    fn inertia(&self) -> Result<f64> {
        Ok(self.last::<KMeansModel>("clusters")?.inertia)
    }
}
