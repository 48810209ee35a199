//! The sums behind `partial_fit` and Dask. Each step gives new sums, so a task that is run twice
//! counts nothing twice.

use mercer_models::Centers;
use mercer_models::ridge::NystroemSums;
use pyo3::prelude::*;

use crate::arrays::{Problem, Rows};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::model::Model;
use crate::pickle::{pickled, unpickled};
use crate::runner::{Length, Runner};

#[pyclass(frozen, module = "mercer._native")]
pub struct Sums(NystroemSums);

impl Sums {
    fn length(&self, rows: usize) -> Length {
        let centers = self.0.basis().len() as f64;
        Length::of_work(rows as f64 * centers * (centers + self.0.basis().cost()))
    }
}

#[pymethods]
impl Sums {
    #[new]
    fn new(bytes: &[u8]) -> Result<Self> {
        unpickled(bytes).map(Self)
    }

    fn __getnewargs__(&self) -> Result<(Vec<u8>,)> {
        Ok((pickled(&self.0)?,))
    }

    /// About its size in bytes, by which Dask decides what to move and what to spill.
    fn __sizeof__(&self) -> usize {
        8 * self.0.basis().len().pow(2)
    }

    /// Sums over no rows. `problem` has a row for each center, and gives the number of targets.
    #[staticmethod]
    fn empty(py: Python<'_>, kernel: &Kernel, centers: Rows<'_>, problem: &Problem, intercept: bool) -> Result<Self> {
        let (data, given) = (centers.data(), Centers::Given(centers.to_owned()));
        Runner::default().run(py, Length::Brief, |context| {
            Ok(Self(NystroemSums::new(&kernel.0, &given, &problem.on(data)?, intercept, context)?))
        })
    }

    fn added(&self, py: Python<'_>, rows: Rows<'_>, problem: &Problem) -> Result<Self> {
        let data = rows.data();
        Runner::default().run(py, self.length(data.len()), |context| {
            let mut sums = self.0.clone();
            sums.add(&problem.on(data)?, context)?;
            Ok(Self(sums))
        })
    }

    fn merged(&self, py: Python<'_>, other: &Self) -> Result<Self> {
        Runner::default().run(py, Length::Brief, |_| {
            let mut sums = self.0.clone();
            sums.merge(&other.0)?;
            Ok(Self(sums))
        })
    }

    fn solve(&self, py: Python<'_>, alpha: f64) -> Result<Model> {
        let length = self.length(self.0.basis().len());
        Runner::default().run(py, length, |context| Ok(Model::plain(Box::new(self.0.solve(alpha, context)?))))
    }
}
