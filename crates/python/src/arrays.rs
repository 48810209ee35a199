//! NumPy arrays, SciPy matrices and lists of strings as Mercer's data, and back.

use mercer_models::kernels::faer::MatRef;
use mercer_models::kernels::{Data, Float, Matrix, OwnedData, SparseMatrix};
use mercer_models::{Classes, Dataset, Target};
use numpy::ndarray::{Array2, Dimension, Ix1};
use numpy::prelude::*;
use numpy::{Element, PyArray, PyArray1, PyArray2, PyReadonlyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::error::{Failure, Result};

/// The array, or a copy if it has gaps or is not aligned, as one that Dask has sent may not be.
fn readable<'py, T: Element, D: Dimension>(object: &Bound<'py, PyAny>) -> PyResult<PyReadonlyArray<'py, T, D>> {
    let array = object.cast::<PyArray<T, D>>()?;
    if array.is_contiguous() && array.is_aligned() {
        return Ok(array.try_readonly()?);
    }
    object.call_method0("copy")?.extract()
}

/// A copy of a one-dimensional array.
fn copied<T: Element + Copy>(object: &Bound<'_, PyAny>) -> PyResult<Vec<T>> {
    Ok(readable::<T, Ix1>(object)?.as_array().to_vec())
}

/// A two-dimensional array in C or Fortran order, which is borrowed and not copied.
pub struct Dense<'py, T: Element = f64>(PyReadonlyArray2<'py, T>);

impl<'py, T: Element> FromPyObject<'_, 'py> for Dense<'py, T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        readable(&object).map(Self)
    }
}

impl<T: Element> Dense<'_, T> {
    pub fn view(&self) -> MatRef<'_, T> {
        let (rows, columns) = (self.0.shape()[0], self.0.shape()[1]);
        let values = self.0.as_slice().expect("extraction leaves the array contiguous");
        if self.0.is_c_contiguous() {
            MatRef::from_row_major_slice(values, rows, columns)
        } else {
            MatRef::from_column_major_slice(values, rows, columns)
        }
    }
}

/// Rows as Python gives them: an array of floats, a CSR matrix of doubles or a list of strings.
pub enum Rows<'py> {
    Double(Dense<'py, f64>),
    Single(Dense<'py, f32>),
    Owned(OwnedData),
}

impl<'py> FromPyObject<'_, 'py> for Rows<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyArray2<f64>>() {
            object.extract().map(Self::Double)
        } else if object.is_instance_of::<PyArray2<f32>>() {
            object.extract().map(Self::Single)
        } else if object.is_instance_of::<PyList>() {
            object.extract().map(|texts| Self::Owned(OwnedData::Text(texts)))
        } else if object.getattr("indices")?.is_instance_of::<PyArray1<i32>>() {
            sparse::<i32>(&object)
        } else {
            sparse::<i64>(&object)
        }
    }
}

fn sparse<'py, I: Element + Copy + TryInto<u64>>(matrix: &Bound<'py, PyAny>) -> PyResult<Rows<'py>> {
    let (_, width): (usize, usize) = matrix.getattr("shape")?.extract()?;
    let (starts, indices) = (copied::<I>(&matrix.getattr("indptr")?)?, copied::<I>(&matrix.getattr("indices")?)?);
    let values = copied(&matrix.getattr("data")?)?;
    let rows = SparseMatrix::from_csr(width, &starts, &indices, &values).map_err(Failure::from)?;
    Ok(Rows::Owned(OwnedData::Sparse(rows)))
}

impl Rows<'_> {
    pub fn data(&self) -> Data<'_> {
        match self {
            Self::Double(rows) => Data::F64(rows.view()),
            Self::Single(rows) => Data::F32(rows.view()),
            Self::Owned(rows) => rows.view(),
        }
    }

    /// The rows as features, or as kernel values against the training rows.
    pub fn data_or_gram(&self, is_precomputed: bool) -> Result<Data<'_>> {
        match self.data() {
            data if !is_precomputed => Ok(data),
            Data::F64(values) => Ok(Data::Precomputed(values)),
            _ => Err(Failure::value("a precomputed matrix must be a dense array of float64")),
        }
    }

    pub fn to_owned(&self) -> OwnedData {
        let data = self.data();
        data.select(&(0..data.len()).collect::<Vec<_>>())
    }
}

/// An error that names the first entry that is NaN or infinite.
#[pyfunction]
pub fn require_finite(py: Python<'_>, rows: Rows<'_>) -> Result<()> {
    let data = rows.data();
    Ok(py.detach(|| data.require_finite())?)
}

/// The targets and weights of some rows. They are small beside the rows, and so are copied.
#[pyclass(frozen, module = "mercer._native")]
pub struct Problem {
    classes: Option<Classes>,
    values: Option<Matrix>,
    weights: Option<Vec<f64>>,
}

#[pymethods]
impl Problem {
    /// `classes` is a name for each class, and each row's class.
    #[new]
    #[pyo3(signature = (weights, *, classes = None, values = None))]
    fn new(
        weights: Option<&Bound<'_, PyAny>>,
        classes: Option<(Vec<String>, Indices)>,
        values: Option<Dense<'_>>,
    ) -> Result<Self> {
        Ok(Self {
            classes: classes.map(|(names, ids)| Classes::new(names, ids.0)).transpose()?,
            values: values.map(|values| values.view().into()),
            weights: weights.map(copied).transpose()?,
        })
    }
}

impl Problem {
    pub fn on<'a>(&'a self, data: Data<'a>) -> Result<Dataset<'a>> {
        let target = self.classes.as_ref().map(Target::from).or(self.values.as_ref().map(Target::from));
        Ok(Dataset::new(data, target.unwrap_or(Target::None))?.weighted(self.weights.as_deref())?)
    }
}

/// An array of indices. A negative one becomes a huge one, which every range check refuses.
pub struct Indices(pub Vec<usize>);

impl FromPyObject<'_, '_> for Indices {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(copied::<isize>(&object)?.into_iter().map(|index| index as usize).collect()))
    }
}

pub fn index_array<'py>(py: Python<'py>, indices: &[usize]) -> Bound<'py, PyArray1<isize>> {
    PyArray1::from_iter(py, indices.iter().map(|&index| index as isize))
}

/// The array that takes over a matrix's memory.
pub fn array<T: Float + Element>(py: Python<'_>, matrix: Matrix<T>) -> Bound<'_, PyArray2<T>> {
    let shape = (matrix.nrows(), matrix.ncols());
    Array2::from_shape_vec(shape, matrix.into_values()).expect("a matrix fills its shape").into_pyarray(py)
}

/// A copy of some rows, in the form that [`Rows`] takes.
pub fn rows_to_python<'py>(py: Python<'py>, rows: Data<'_>) -> PyResult<Bound<'py, PyAny>> {
    match rows {
        Data::F64(values) | Data::Precomputed(values) => Ok(array(py, values.into()).into_any()),
        Data::F32(values) => Ok(array(py, values.into()).into_any()),
        Data::Text(texts) => Ok(PyList::new(py, texts)?.into_any()),
        Data::Sparse(matrix) => {
            let (starts, columns, values) = matrix.parts();
            let starts = PyArray1::from_iter(py, starts.iter().map(|&start| start as i64));
            let columns = PyArray1::from_iter(py, columns.iter().map(|&column| i64::from(column)));
            let parts = (PyArray1::from_slice(py, values), columns, starts);
            py.import("scipy.sparse")?.call_method1("csr_array", (parts, (matrix.len(), matrix.width())))
        }
    }
}
