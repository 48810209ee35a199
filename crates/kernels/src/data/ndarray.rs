//! ndarray's matrices as [`Data`], with any strides and without a copy.

use faer::MatRef;
use ndarray::{Array2, ArrayBase, ArrayView2, Ix2};

use super::{Data, Matrix};
use crate::Float;

/// The same elements as a faer view.
pub fn view<T>(array: ArrayView2<'_, T>) -> MatRef<'_, T> {
    let strides = array.strides();
    #[allow(unsafe_code)]
    // SAFETY: an array view promises an aligned pointer to its first element, and initialised elements
    // of one allocation at these strides, which nothing changes during its lifetime. The result has the same.
    unsafe {
        MatRef::from_raw_parts(array.as_ptr(), array.nrows(), array.ncols(), strides[0], strides[1])
    }
}

impl<'a, T> From<ArrayView2<'a, T>> for Data<'a>
where
    MatRef<'a, T>: Into<Self>,
{
    fn from(rows: ArrayView2<'a, T>) -> Self {
        view(rows).into()
    }
}

impl<'a, T: 'a, S: ndarray::Data<Elem = T>> From<&'a ArrayBase<S, Ix2, T>> for Data<'a>
where
    MatRef<'a, T>: Into<Self>,
{
    fn from(rows: &'a ArrayBase<S, Ix2, T>) -> Self {
        view(rows.view()).into()
    }
}

impl<T: Float> From<Matrix<T>> for Array2<T> {
    fn from(matrix: Matrix<T>) -> Self {
        let shape = (matrix.nrows(), matrix.ncols());
        Self::from_shape_vec(shape, matrix.into_values()).expect("a matrix holds rows * columns values")
    }
}
