//! nalgebra's matrices as [`Data`], one sample a row, with any strides and without a copy.

use faer::MatRef;
use nalgebra::{DMatrix, Dim, Scalar, Storage};

use super::{Data, Matrix};
use crate::Float;

/// The same elements as a faer view.
pub fn view<T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>>(matrix: &nalgebra::Matrix<T, R, C, S>) -> MatRef<'_, T> {
    let (row_stride, column_stride) = matrix.strides();
    #[allow(unsafe_code)]
    // SAFETY: `Storage` is an unsafe trait that promises initialised elements of one allocation at
    // these strides from this pointer. The borrow of `matrix` keeps them alive and unchanged.
    unsafe {
        MatRef::from_raw_parts(
            matrix.as_ptr(),
            matrix.nrows(),
            matrix.ncols(),
            row_stride as isize,
            column_stride as isize,
        )
    }
}

impl<'a, T: Scalar, R: Dim, C: Dim, S: Storage<T, R, C>> From<&'a nalgebra::Matrix<T, R, C, S>> for Data<'a>
where
    MatRef<'a, T>: Into<Self>,
{
    fn from(rows: &'a nalgebra::Matrix<T, R, C, S>) -> Self {
        view(rows).into()
    }
}

impl<T: Float> From<Matrix<T>> for DMatrix<T> {
    fn from(matrix: Matrix<T>) -> Self {
        Self::from_row_slice(matrix.nrows(), matrix.ncols(), matrix.values())
    }
}
