//! The Rust types that can be given as rows. Those that [`Data`] can borrow convert to it, and
//! [`IntoRows`] adds those that must be copied.

use faer::{Mat, MatRef};

use super::{Data, Matrix, OwnedData, SparseMatrix};
use crate::{Error, Float, Result};

macro_rules! into_data {
    ($($source:ty => |$value:ident| $data:expr;)*) => {$(
        impl<'a> From<$source> for Data<'a> {
            fn from($value: $source) -> Self {
                $data
            }
        }
    )*};
}

into_data! {
    MatRef<'a, f64> => |rows| Data::F64(rows);
    MatRef<'a, f32> => |rows| Data::F32(rows);
    &'a Mat<f64> => |rows| Data::F64(rows.as_ref());
    &'a Mat<f32> => |rows| Data::F32(rows.as_ref());
    &'a Matrix<f64> => |rows| Data::F64(rows.view());
    &'a Matrix<f32> => |rows| Data::F32(rows.view());
    &'a SparseMatrix => |rows| Data::Sparse(rows);
    &'a [String] => |rows| Data::Text(rows);
    &'a Vec<String> => |rows| Data::Text(rows);
    &'a OwnedData => |rows| rows.view();
    &'a Rows<'_> => |rows| rows.view();
}

impl<'a, T, const WIDTH: usize> From<&'a [[T; WIDTH]]> for Data<'a>
where
    MatRef<'a, T>: Into<Self>,
{
    fn from(rows: &'a [[T; WIDTH]]) -> Self {
        MatRef::from_row_major_slice(rows.as_flattened(), rows.len(), WIDTH).into()
    }
}

impl<'a, T, const WIDTH: usize, const LEN: usize> From<&'a [[T; WIDTH]; LEN]> for Data<'a>
where
    MatRef<'a, T>: Into<Self>,
{
    fn from(rows: &'a [[T; WIDTH]; LEN]) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, T, const WIDTH: usize> From<&'a Vec<[T; WIDTH]>> for Data<'a>
where
    MatRef<'a, T>: Into<Self>,
{
    fn from(rows: &'a Vec<[T; WIDTH]>) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, const LEN: usize> From<&'a [String; LEN]> for Data<'a> {
    fn from(rows: &'a [String; LEN]) -> Self {
        Self::Text(rows)
    }
}

/// Rows that are borrowed if their layout allowed it, and otherwise copied.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub enum Rows<'a> {
    Borrowed(Data<'a>),
    Copied(OwnedData),
}

impl Rows<'_> {
    /// Lends them.
    pub fn view(&self) -> Data<'_> {
        match self {
            Self::Borrowed(rows) => *rows,
            Self::Copied(rows) => rows.view(),
        }
    }
}

/// What `fit` and `predict` take: all that converts to [`Data`], and a slice, array or vector of
/// `Vec<f64>`, `Vec<f32>`, `&[f64]`, `&[f32]` or `&str`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given as rows",
    note = "pass a reference to rows of `f64` or `f32`, or to strings; for one flat slice use `Data::rows(values, width)`",
    note = "matrices of ndarray and nalgebra need the cargo feature of that name"
)]
pub trait IntoRows<'a> {
    /// The rows. It fails if they differ in length.
    fn into_rows(self) -> Result<Rows<'a>>;
}

impl<'a, T: Into<Data<'a>>> IntoRows<'a> for T {
    fn into_rows(self) -> Result<Rows<'a>> {
        Ok(Rows::Borrowed(self.into()))
    }
}

fn stack<T: Float>(rows: &[impl AsRef<[T]>]) -> Result<Matrix<T>> {
    let width = rows.first().map_or(0, |row| row.as_ref().len());
    if let Some(index) = rows.iter().position(|row| row.as_ref().len() != width) {
        let found = rows[index].as_ref().len();
        return Err(Error::Layout(format!(
            "row {index} has length {found}, but row 0 has length {width}; give every row the same columns"
        )));
    }
    let mut matrix = Matrix::zeros(rows.len(), width);
    for (index, row) in rows.iter().enumerate() {
        matrix.row_mut(index).copy_from_slice(row.as_ref());
    }
    Ok(matrix)
}

macro_rules! copied_rows {
    ($($row:ty => |$rows:ident| $data:expr;)*) => {$(
        impl<'a> IntoRows<'a> for &[$row] {
            fn into_rows(self) -> Result<Rows<'a>> {
                let $rows = self;
                Ok(Rows::Copied($data))
            }
        }

        impl<'a> IntoRows<'a> for &Vec<$row> {
            fn into_rows(self) -> Result<Rows<'a>> {
                self.as_slice().into_rows()
            }
        }

        impl<'a, const LEN: usize> IntoRows<'a> for &[$row; LEN] {
            fn into_rows(self) -> Result<Rows<'a>> {
                self.as_slice().into_rows()
            }
        }
    )*};
}

copied_rows! {
    Vec<f64> => |rows| OwnedData::F64(stack(rows)?);
    Vec<f32> => |rows| OwnedData::F32(stack(rows)?);
    &[f64] => |rows| OwnedData::F64(stack(rows)?);
    &[f32] => |rows| OwnedData::F32(stack(rows)?);
    &str => |rows| OwnedData::Text(rows.iter().map(|&text| text.into()).collect());
}
