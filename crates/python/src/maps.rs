//! Feature maps whose random choices were drawn by NumPy, so that a seed means what it does in
//! scikit-learn.

use std::any::Any;

use mercer_models::Transform;
use mercer_models::gram::Basis;
use mercer_models::kernels::{Data, OwnedData};
use mercer_models::preprocess::{FourierMap, NystroemMap, SketchMap};
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::arrays::{Dense, Rows, array, rows_to_python};
use crate::error::{Failure, Result};
use crate::kernel::Kernel;
use crate::pickle::{pickled, unpickled};
use crate::runner::{Length, Runner};

#[pyclass(frozen, module = "mercer._native")]
pub struct FeatureMap(Box<dyn Transform>);

impl FeatureMap {
    fn checked(map: Box<dyn Transform>) -> Result<Self> {
        map.check()?;
        Ok(Self(map))
    }
}

#[pymethods]
impl FeatureMap {
    #[new]
    fn new(bytes: &[u8]) -> Result<Self> {
        Self::checked(unpickled(bytes)?)
    }

    fn __getnewargs__(&self) -> Result<(Vec<u8>,)> {
        Ok((pickled(&self.0)?,))
    }

    #[staticmethod]
    fn fourier(frequencies: Dense<'_>, phases: Vec<f64>) -> Result<Self> {
        Self::checked(Box::new(FourierMap { frequencies: frequencies.view().into(), phases }))
    }

    #[staticmethod]
    fn sketch(weights: Dense<'_>, buckets: Vec<u32>, components: usize) -> Result<Self> {
        Ok(Self(Box::new(SketchMap::new(weights.view().into(), buckets, components)?)))
    }

    /// Without a kernel, `centers` is their own matrix, and the map takes kernel values against them.
    #[staticmethod]
    fn nystroem(py: Python<'_>, kernel: Option<&Kernel>, centers: Rows<'_>) -> Result<Self> {
        let (data, owned) = (centers.data_or_gram(kernel.is_none())?, centers.to_owned());
        Runner::default().run(py, Length::of_work((data.len() as f64).powi(3)), |context| {
            data.require_finite()?;
            let map = match (kernel, data) {
                (Some(kernel), _) => {
                    let basis = Basis::new(kernel.0.clone(), owned)?;
                    let gram = basis.cross::<f64>(data, &context.compute)?;
                    NystroemMap::symmetric(basis, gram.view(), context)?
                }
                (_, Data::Precomputed(gram)) => {
                    NystroemMap::symmetric(Basis::precomputed((0..data.len()).collect(), data.len())?, gram, context)?
                }
                _ => return Err(Failure::value("centers need a kernel")),
            };
            Ok(Self(Box::new(map)))
        })
    }

    /// The matrix that turns a Nystroem map's kernel values into features.
    fn normalization<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyArray2<f64>>> {
        (&*self.0 as &dyn Any).downcast_ref::<NystroemMap>().map(|map| array(py, map.expansion.coefficients().clone()))
    }

    fn apply<'py>(&self, py: Python<'py>, rows: Rows<'_>) -> Result<Bound<'py, PyAny>> {
        let (data, (input, output)) = (rows.data(), self.0.shapes());
        let (input, output) = (input.width().unwrap_or(1000) as f64, output.width()? as f64);
        let length = Length::of_work(data.len() as f64 * output * (input + output));
        match Runner::default().run(py, length, |context| Ok(self.0.apply(data, context)?))? {
            OwnedData::F64(features) => Ok(array(py, features).into_any()),
            features => Ok(rows_to_python(py, features.view())?),
        }
    }
}
