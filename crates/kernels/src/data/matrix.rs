use std::ops::{Index, IndexMut};

use faer::{Mat, MatMut, MatRef};
use serde::{Deserialize, Serialize};

use crate::{Error, Float, Result};

/// An owned dense matrix whose rows lie one after another, as in C and NumPy.
///
/// faer's own matrix is column-major and padded; [`Matrix::view`] lends this one to faer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked<T>", bound = "T: Float")]
pub struct Matrix<T = f64> {
    rows: usize,
    columns: usize,
    #[serde(with = "super::raw")]
    values: Vec<T>,
}

/// The longest side of a saved matrix without entries. No bytes vouch for that length, yet
/// whoever uses the matrix allocates and loops by it.
const MAX_EMPTY_SIDE: usize = 1 << 24;

#[derive(Deserialize)]
#[serde(bound = "T: Float")]
struct Unchecked<T> {
    rows: usize,
    columns: usize,
    #[serde(with = "super::raw")]
    values: Vec<T>,
}

impl<T: Float> TryFrom<Unchecked<T>> for Matrix<T> {
    type Error = Error;
    fn try_from(saved: Unchecked<T>) -> Result<Self> {
        let Unchecked { rows, columns, values } = saved;
        if values.is_empty() && rows.max(columns) > MAX_EMPTY_SIDE {
            return Err(Error::Layout(format!(
                "an empty {rows} x {columns} matrix is past the limit of {MAX_EMPTY_SIDE}"
            )));
        }
        Self::new(rows, columns, values)
    }
}

/// Asks Linux for huge pages behind a large allocation that is not yet in use: faulting in small
/// pages takes longer than computing the kernel values that fill them.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn prefer_huge_pages<T>(start: *const T, len: usize) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let (bytes, skipped) = (len * size_of::<T>(), start.cast::<u8>().align_offset(HUGE_PAGE));
        if bytes >= 2 * HUGE_PAGE && skipped < HUGE_PAGE {
            #[allow(unsafe_code)]
            // SAFETY: this advice neither reads nor changes the contents of any memory.
            unsafe {
                libc::madvise(
                    start.cast::<u8>().wrapping_add(skipped).cast_mut().cast(),
                    bytes - skipped,
                    libc::MADV_HUGEPAGE,
                );
            }
        }
    }
}

/// A vector of zeros that is quick to fill even when it is large.
pub fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Vec<T> {
    let values: Vec<T> = bytemuck::zeroed_vec(len);
    prefer_huge_pages(values.as_ptr(), len);
    values
}

/// A faer matrix of `rows` rows and no columns, with room for `columns` that is quick to fill.
pub fn room_for(rows: usize, columns: usize) -> Mat<f64> {
    let mut matrix = Mat::with_capacity(rows, columns);
    prefer_huge_pages(matrix.as_ptr(), rows * columns);
    matrix.resize_with(rows, 0, |_, _| 0.0);
    matrix
}

impl<T: Float> Matrix<T> {
    /// Takes `rows * columns` values, row after row.
    pub fn new(rows: usize, columns: usize, values: Vec<T>) -> Result<Self> {
        if rows.checked_mul(columns) != Some(values.len()) {
            return Err(Error::Layout(format!("{} values do not fill a {rows} x {columns} matrix", values.len())));
        }
        Ok(Self { rows, columns, values })
    }

    /// A matrix of one column.
    pub fn column(values: Vec<T>) -> Self {
        Self { rows: values.len(), columns: 1, values }
    }

    /// A matrix of zeros.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: zeroed(rows * columns) }
    }

    /// The matrix whose entry (i, j) is `entry(i, j)`.
    pub fn from_fn(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> T) -> Self {
        let mut matrix = Self::zeros(rows, columns);
        for i in 0..rows {
            matrix.row_mut(i).iter_mut().enumerate().for_each(|(j, value)| *value = entry(i, j));
        }
        matrix
    }

    /// A copy of some rows of a faer view.
    pub fn gather(source: MatRef<'_, T>, rows: &[usize]) -> Self {
        let mut matrix = Self::zeros(rows.len(), source.ncols());
        for (i, &row) in rows.iter().enumerate() {
            match source.row(row).try_as_row_major() {
                Some(row) => matrix.row_mut(i).copy_from_slice(row.as_slice()),
                None => matrix.row_mut(i).iter_mut().zip(source.row(row).iter()).for_each(|(to, from)| *to = *from),
            }
        }
        matrix
    }

    /// The number of rows.
    pub fn nrows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn ncols(&self) -> usize {
        self.columns
    }

    /// One row.
    pub fn row(&self, index: usize) -> &[T] {
        &self.values[index * self.columns..][..self.columns]
    }

    /// One row, to change.
    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        &mut self.values[index * self.columns..][..self.columns]
    }

    /// The rows in order.
    pub fn iter_rows(&self) -> impl ExactSizeIterator<Item = &[T]> + Clone {
        (0..self.rows).map(|index| self.row(index))
    }

    /// All values, row after row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All values, to change.
    pub fn values_mut(&mut self) -> &mut [T] {
        &mut self.values
    }

    /// Gives up the values, row after row.
    pub fn into_values(self) -> Vec<T> {
        self.values
    }

    /// A faer view.
    pub fn view(&self) -> MatRef<'_, T> {
        MatRef::from_row_major_slice(&self.values, self.rows, self.columns)
    }

    /// A faer view, to change.
    pub fn view_mut(&mut self) -> MatMut<'_, T> {
        MatMut::from_row_major_slice_mut(&mut self.values, self.rows, self.columns)
    }
}

impl<T: Float> From<MatRef<'_, T>> for Matrix<T> {
    fn from(view: MatRef<'_, T>) -> Self {
        Self::from_fn(view.nrows(), view.ncols(), |i, j| view[(i, j)])
    }
}

impl<T: Float> Index<(usize, usize)> for Matrix<T> {
    type Output = T;
    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.row(row)[column]
    }
}

impl<T: Float> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.row_mut(row)[column]
    }
}
