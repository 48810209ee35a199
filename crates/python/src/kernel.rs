//! Kernels, their matrices, and the list of those that are linked in.

use mercer_models::gram::Gram;
use mercer_models::kernels::registry::{self, Kind};
use mercer_models::kernels::{AnyKernel, Data, Float, Moments, Sample, Shape};
use numpy::prelude::*;
use numpy::{Element, PyArray2};
use pyo3::prelude::*;

use crate::arrays::{Problem, Rows};
use crate::error::{Failure, Result, guarded};
use crate::runner::{Length, Runner};

#[pyclass(frozen, module = "mercer._native")]
pub struct Kernel(pub AnyKernel);

#[pymethods]
impl Kernel {
    #[new]
    fn new(expression: &str) -> Result<Self> {
        guarded(|| Ok(Self(expression.parse()?)))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __getnewargs__(&self) -> (String,) {
        (self.0.to_string(),)
    }

    /// Whether it needs strings.
    #[getter]
    fn takes_text(&self) -> Result<bool> {
        let form = guarded(|| Ok(self.0.form()))?;
        Ok(form.accept(Shape::Text).is_ok() && form.accept(Shape::Numbers(1)).is_err())
    }

    #[getter]
    fn is_psd(&self) -> Result<bool> {
        guarded(|| Ok(self.0.is_psd()))
    }

    /// Each numeric parameter's name, and its value unless it is automatic.
    fn parameters(&self) -> Vec<(String, Option<f64>)> {
        self.0.parameters().into_iter().map(|setting| (setting.name, setting.value)).collect()
    }

    fn changed(&self, changes: Vec<(String, f64)>) -> Result<Self> {
        let changes: Vec<_> = changes.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        guarded(|| Ok(Self(self.0.with_all(&changes)?)))
    }

    /// The kernel with its automatic parameters drawn from `rows`.
    fn bound(&self, py: Python<'_>, rows: Rows<'_>) -> Result<Self> {
        let data = rows.data();
        Runner::default().run(py, Length::Brief, |_| {
            data.require_finite()?;
            Ok(Self(self.0.bind(&Sample::new(data, None))?))
        })
    }

    /// Writes the values of `rows` against `others`, or against themselves, into a C array.
    fn fill(&self, rows: Rows<'_>, others: Option<Rows<'_>>, out: &Bound<'_, PyAny>) -> Result<()> {
        let (rows, others) = (rows.data(), others.as_ref().map(Rows::data));
        match out.cast::<PyArray2<f32>>() {
            Ok(out) => self.fill_as(rows, others, out),
            Err(_) => self.fill_as(rows, others, out.cast::<PyArray2<f64>>().map_err(PyErr::from)?),
        }
    }
}

impl Kernel {
    fn fill_as<T: Float + Element>(
        &self,
        rows: Data<'_>,
        others: Option<Data<'_>>,
        out: &Bound<'_, PyArray2<T>>,
    ) -> Result<()> {
        let mut borrowed = out.try_readwrite().map_err(PyErr::from)?;
        let values = borrowed.as_slice_mut().map_err(Failure::value)?;
        let length =
            Length::of_work(values.len() as f64 * rows.shape().width().map_or(1e5, |width| width as f64 + 16.0));
        Runner::default().run(out.py(), length, |context| {
            let compute = &context.compute;
            let Some(others) = others else { return Ok(Gram::new(&self.0, rows, compute)?.fill(values)?) };
            let basis = Gram::new(&self.0, others, compute)?.basis(&(0..others.len()).collect::<Vec<_>>())?;
            Ok(basis.fill(rows, 0..rows.len(), values, compute)?)
        })
    }
}

/// For each kernel and feature map: its name, whether it is a kernel, its formula and its parameters.
#[pyfunction]
pub fn declarations() -> Vec<(&'static str, bool, &'static str, Vec<String>)> {
    let all = [Kind::Kernel, Kind::Map].into_iter().flat_map(registry::all);
    all.map(|entry| {
        (entry.name, entry.kind == Kind::Kernel, entry.formula, entry.params.iter().map(ToString::to_string).collect())
    })
    .collect()
}

/// scikit-learn's `gamma="scale"`: 1 / (columns × the variance of all entries), or 1 if they are equal.
#[pyfunction]
pub fn scaled_gamma(py: Python<'_>, rows: Rows<'_>, problem: &Problem) -> Result<f64> {
    let data = rows.data();
    Runner::default().run(py, Length::Brief, |_| {
        let (width, mut columns) = (data.shape().width()?, Sample::new(data, problem.on(data)?.weights()).moments());
        // Sparse data leave out the columns that are always zero.
        let absent = (width - columns.len()) as f64;
        let mean = columns.iter().map(|column| column.mean).sum::<f64>() / width as f64;
        columns.iter_mut().for_each(|column| column.mean -= mean);
        let spread = |column: &Moments| column.variance + column.mean * column.mean;
        let total = columns.iter().map(spread).sum::<f64>() + absent * mean * mean;
        if !total.is_finite() {
            data.require_finite()?;
            return Err(Failure::value("the variance of the data overflows; rescale them"));
        }
        // Equal entries leave only the rounding of their mean.
        Ok(if total > width as f64 * (4.0 * f64::EPSILON * mean).powi(2) { total.recip() } else { 1.0 })
    })
}
