//! The numbers inside a fitted model, by name, from which Python builds its fitted attributes.

use mercer_models::gram::Expansion;
use mercer_models::ridge::RidgeCvModel;
use mercer_models::svm::SvcModel;
use mercer_models::{GaussianProcessModel, Head, KMeansModel, Machine, Model, PcaModel, PerceptronModel};
use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::arrays::{array, index_array, rows_to_python};
use crate::error::{Failure, Result};

fn machine(model: &dyn Model) -> Option<&Machine> {
    model
        .downcast::<Machine>()
        .or_else(|| model.downcast::<PcaModel>().map(|own| &own.machine))
        .or_else(|| model.downcast::<RidgeCvModel>().map(|own| &own.machine))
        .or_else(|| model.downcast::<PerceptronModel>().map(|own| &own.machine))
        .or_else(|| model.downcast::<GaussianProcessModel>().map(|own| &own.machine))
}

pub fn part<'py>(py: Python<'py>, model: &dyn Model, name: &str) -> Result<Bound<'py, PyAny>> {
    let (svc, machine) = (model.downcast::<SvcModel>(), machine(model));
    let expansion = svc.map(SvcModel::expansion).or(machine.map(Machine::expansion));
    let vector = |values: &[f64]| Ok(PyArray1::from_slice(py, values).into_any());
    let whole = |values: &[usize]| Ok(index_array(py, values).into_any());
    let number = |value: f64| value.into_bound_py_any(py);
    let (pca, ridge) = (model.downcast::<PcaModel>(), model.downcast::<RidgeCvModel>());
    let (clusters, process) = (model.downcast::<KMeansModel>(), model.downcast::<GaussianProcessModel>());
    let found = match name {
        "support" => Some(whole(model.support())),
        "rows" => model.basis().and_then(|basis| basis.rows()).map(|rows| rows_to_python(py, rows)),
        "coefficients" => expansion.map(|own| Ok(array(py, own.coefficients().clone()).into_any())),
        "groups" => expansion.map(|own| whole(own.groups())),
        "weights" => expansion.and_then(Expansion::weights).map(|weights| Ok(array(py, weights).into_any())),
        "intercepts" => svc.map(SvcModel::intercepts).or(machine.map(Machine::offsets)).map(vector),
        "iterations" => {
            let reports = svc.map_or(vec![model.report()], |own| own.reports().to_vec());
            Some(whole(&reports.iter().map(|report| report.iterations as usize).collect::<Vec<_>>()))
        }
        "threshold" => machine.and_then(|own| match own.head() {
            Head::Novelty { threshold } => Some(number(*threshold)),
            _ => None,
        }),
        "eigenvalues" => pca.map(|own| vector(&own.eigenvalues)),
        "negative_eigenvalue" => pca.map(|own| own.negative_eigenvalue.into_bound_py_any(py)),
        "alpha" => ridge.map(|own| number(own.alpha)),
        "errors" => ridge.map(|own| vector(&own.errors)),
        "labels" => clusters.map(|own| whole(&own.labels)),
        "inertia" => clusters.map(|own| number(own.inertia)),
        "noise" => process.map(|own| number(own.noise)),
        "log_likelihood" => process.map(|own| number(own.log_likelihood)),
        _ => None,
    };
    Ok(found.ok_or_else(|| Failure::value(format!("this model has no {name}")))??)
}
