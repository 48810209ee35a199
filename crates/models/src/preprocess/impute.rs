//! Filling in of missing values.

use mercer_gram::Scratch;
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, RowBuf, Shape};
use serde::{Deserialize, Serialize};

use crate::core::error::consistent;
use crate::{Context, Dataset, Preprocessor, Result, Transform};

/// Replaces each NaN in dense rows by the weighted mean of its column in the training rows, or by
/// 0 if they have no value there. A missing one-hot category so becomes the shares of its levels.
/// Sparse rows, strings and precomputed matrices pass through.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Impute {}

#[typetag::serde(name = "impute")]
impl Preprocessor for Impute {
    fn fit_transform(&self, dataset: &Dataset<'_>, _: Option<&AnyKernel>, _: &Context) -> Result<Box<dyn Transform>> {
        let data = dataset.data();
        let width = if data.is_dense() { data.shape().width()? } else { 0 };
        let (mut fills, mut totals, mut buffer) = (vec![0.0; width], vec![0.0; width], RowBuf::default());
        for index in dataset.rows_in_use() {
            let (row, weight) = (data.row(index, &mut buffer), dataset.weight(index));
            for ((mean, total), value) in fills.iter_mut().zip(&mut totals).zip(row.values()) {
                // A running mean is exact for a constant column, which must stay constant.
                if value.is_finite() {
                    *total += weight;
                    *mean += (value - *mean) * (weight / *total);
                }
            }
        }
        Ok(Box::new(Imputation { fills }))
    }
}

/// A fitted [`Impute`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Imputation {
    /// What stands in for a missing value in each column.
    #[serde(with = "mercer_kernels::data::raw")]
    pub fills: Vec<f64>,
}

impl Imputation {
    /// Writes `row` into `out`, which holds zeros.
    fn write(&self, row: Row<'_>, out: &mut [f64]) {
        row.entries().for_each(|(column, value)| out[column] = if value.is_nan() { self.fills[column] } else { value });
    }
}

#[typetag::serde(name = "imputation")]
impl Transform for Imputation {
    fn shapes(&self) -> (Shape, Shape) {
        (Shape::Numbers(self.fills.len()), Shape::Numbers(self.fills.len()))
    }

    fn apply(&self, data: Data<'_>, _: &Context) -> Result<OwnedData> {
        let (mut filled, mut buffer) = (Matrix::zeros(data.len(), self.fills.len()), RowBuf::default());
        (0..data.len()).for_each(|index| self.write(data.row(index, &mut buffer), filled.row_mut(index)));
        Ok(OwnedData::F64(filled))
    }

    fn apply_row(&self, row: Row<'_>, _: &mut Scratch, out: &mut RowBuf) -> Result<()> {
        out.start(self.fills.len(), false);
        self.write(row, out.values_mut());
        Ok(())
    }

    fn is_identity(&self) -> bool {
        self.fills.is_empty()
    }

    fn check(&self) -> Result<()> {
        consistent(self.fills.iter().all(|fill| fill.is_finite()), "imputed values are finite")
    }

    fn describe(&self) -> String {
        "fill missing values with the training mean".into()
    }
}
