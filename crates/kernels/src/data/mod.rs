//! The input of a kernel: borrowed data sets, their rows, and owned forms of both.

mod input;
pub(crate) mod matrix;
#[cfg(feature = "nalgebra")]
pub mod nalgebra;
#[cfg(feature = "ndarray")]
pub mod ndarray;
pub mod raw;
mod row;
mod sparse;

use std::fmt;
use std::ops::Range;

use faer::MatRef;
use serde::{Deserialize, Serialize};

pub use input::{IntoRows, Rows};
pub use matrix::Matrix;
pub use row::{Row, RowBuf, Spare};
pub use sparse::SparseMatrix;

use crate::{Error, Float, Result};

/// A borrowed data set, one sample a row.
#[derive(Debug, Clone, Copy)]
pub enum Data<'a> {
    /// Dense rows in double precision, in any memory order.
    F64(MatRef<'a, f64>),
    /// Dense rows in single precision, in any memory order.
    F32(MatRef<'a, f32>),
    /// Sparse rows.
    Sparse(&'a SparseMatrix),
    /// One string a row.
    Text(&'a [String]),
    /// Kernel values that were computed elsewhere: a column for each training row.
    Precomputed(MatRef<'a, f64>),
}

/// What one row of a data set is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// This many numbers, dense or sparse.
    Numbers(usize),
    /// A string.
    Text,
}

impl Shape {
    /// The number of columns, or an error for text.
    pub fn width(self) -> Result<usize> {
        match self {
            Self::Numbers(width) => Ok(width),
            Self::Text => Err(Error::WrongKind { expected: "numbers", found: "strings" }),
        }
    }

    /// An error unless rows are strings.
    pub fn require_text(self) -> Result<()> {
        match self {
            Self::Numbers(_) => Err(Error::WrongKind { expected: "strings", found: "numbers" }),
            Self::Text => Ok(()),
        }
    }

    /// An error unless `found` is this shape.
    pub fn require(self, found: Self) -> Result<()> {
        if self == found { Ok(()) } else { Err(Error::WrongShape { expected: self, found }) }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbers(1) => write!(f, "1 column"),
            Self::Numbers(width) => write!(f, "{width} columns"),
            Self::Text => write!(f, "strings"),
        }
    }
}

impl<'a> Data<'a> {
    /// Rows of `width` numbers each, laid one after another in a slice of `f32` or `f64`.
    pub fn rows<T>(values: &'a [T], width: usize) -> Result<Self>
    where
        MatRef<'a, T>: Into<Self>,
    {
        if width == 0 || !values.len().is_multiple_of(width) {
            return Err(Error::Layout(format!(
                "{} values do not make whole rows of {width} columns; check the width",
                values.len()
            )));
        }
        Ok(MatRef::from_row_major_slice(values, values.len() / width, width).into())
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::F64(rows) | Self::Precomputed(rows) => rows.nrows(),
            Self::F32(rows) => rows.nrows(),
            Self::Sparse(rows) => rows.len(),
            Self::Text(rows) => rows.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What one row is.
    pub fn shape(&self) -> Shape {
        match self {
            Self::F64(rows) | Self::Precomputed(rows) => Shape::Numbers(rows.ncols()),
            Self::F32(rows) => Shape::Numbers(rows.ncols()),
            Self::Sparse(rows) => Shape::Numbers(rows.width()),
            Self::Text(_) => Shape::Text,
        }
    }

    /// Whether these are dense features, as opposed to sparse ones, strings or kernel values.
    pub fn is_dense(&self) -> bool {
        matches!(self, Self::F64(_) | Self::F32(_))
    }

    /// One row. It is borrowed where it can be, and otherwise converted into `buffer`.
    #[inline]
    pub fn row<'b>(&self, index: usize, buffer: &'b mut RowBuf) -> Row<'b>
    where
        'a: 'b,
    {
        fn convert<'b, T: Float>(row: faer::RowRef<'_, T>, buffer: &'b mut RowBuf) -> Row<'b> {
            match row.try_as_row_major() {
                Some(row) => buffer.fill(row.as_slice().iter().map(|value| value.widen())),
                None => buffer.fill(row.iter().map(|value| value.widen())),
            }
            buffer.row()
        }
        match *self {
            Self::F64(rows) | Self::Precomputed(rows) => match rows.row(index).try_as_row_major() {
                Some(row) => Row::Dense(row.as_slice()),
                None => convert(rows.row(index), buffer),
            },
            Self::F32(rows) => convert(rows.row(index), buffer),
            Self::Sparse(rows) => rows.row(index),
            Self::Text(rows) => Row::Text(&rows[index]),
        }
    }

    /// Calls `visit` with each row of `range` and its index, until it fails.
    pub fn try_each_row<E>(
        &self,
        range: Range<usize>,
        mut visit: impl FnMut(usize, Row<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut buffer = RowBuf::default();
        range.into_iter().try_for_each(|index| visit(index, self.row(index, &mut buffer)))
    }

    /// An error unless there are rows and columns.
    pub fn require_some(&self) -> Result<()> {
        match (self.len(), self.shape()) {
            (0, _) => Err(Error::Empty { what: "rows" }),
            (_, Shape::Numbers(0)) => Err(Error::Empty { what: "columns" }),
            _ => Ok(()),
        }
    }

    /// An error that names the first entry that is NaN or infinite.
    pub fn require_finite(&self) -> Result<()> {
        self.try_each_row(0..self.len(), |index, row| row.require_finite(index))
    }

    /// A copy of the given rows, in the same storage.
    pub fn select(&self, rows: &[usize]) -> OwnedData {
        match *self {
            Self::F64(all) => OwnedData::F64(Matrix::gather(all, rows)),
            Self::F32(all) => OwnedData::F32(Matrix::gather(all, rows)),
            Self::Precomputed(all) => OwnedData::Precomputed(Matrix::gather(all, rows)),
            Self::Text(all) => OwnedData::Text(rows.iter().map(|&row| all[row].clone()).collect()),
            Self::Sparse(all) => {
                let mut chosen = SparseMatrix::new(all.width());
                rows.iter().for_each(|&row| chosen.push(all.row(row)));
                OwnedData::Sparse(chosen)
            }
        }
    }

    /// A copy of `rows` for a model that is trained on the rows `training`. It differs from
    /// [`Data::select`] for a precomputed matrix, which keeps only the training rows' columns.
    pub fn select_for(&self, rows: &[usize], training: &[usize]) -> OwnedData {
        match *self {
            Self::Precomputed(all) => {
                OwnedData::Precomputed(Matrix::from_fn(rows.len(), training.len(), |i, j| all[(rows[i], training[j])]))
            }
            _ => self.select(rows),
        }
    }
}

/// A data set that owns its rows. [`OwnedData::view`] lends it as [`Data`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "the variants are those of `Data`")]
pub enum OwnedData {
    F64(Matrix<f64>),
    F32(Matrix<f32>),
    Sparse(SparseMatrix),
    Text(Vec<String>),
    Precomputed(Matrix<f64>),
}

impl OwnedData {
    /// These rows followed by `more` of the same shape. Dense rows come out in double precision.
    pub fn chain(&self, more: Data<'_>) -> Result<Self> {
        let own = self.view();
        own.shape().require(more.shape())?;
        let each_row = |visit: &mut dyn FnMut(Row<'_>)| {
            let mut buffer = RowBuf::default();
            [own, more].iter().for_each(|data| (0..data.len()).for_each(|index| visit(data.row(index, &mut buffer))));
        };
        Ok(match self {
            Self::Text(_) => {
                let mut texts = Vec::new();
                each_row(&mut |row| texts.push(row.text().into()));
                Self::Text(texts)
            }
            Self::Sparse(rows) => {
                let mut all = SparseMatrix::new(rows.width());
                each_row(&mut |row| all.push(row));
                Self::Sparse(all)
            }
            _ => {
                let (mut values, mut dense) = (Vec::new(), RowBuf::default());
                each_row(&mut |row| values.extend_from_slice(row.dense(&mut dense)));
                Self::F64(Matrix::new(own.len() + more.len(), own.shape().width()?, values)?)
            }
        })
    }

    /// The borrowed form.
    pub fn view(&self) -> Data<'_> {
        match self {
            Self::F64(rows) => Data::F64(rows.view()),
            Self::F32(rows) => Data::F32(rows.view()),
            Self::Sparse(rows) => Data::Sparse(rows),
            Self::Text(rows) => Data::Text(rows),
            Self::Precomputed(rows) => Data::Precomputed(rows.view()),
        }
    }
}
