//! Filling in of missing values.

use mercer_gram::Scratch;
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, RowBuf, Shape};
use serde::{Deserialize, Serialize};

use crate::core::error::consistent;
use crate::toolkit::moments::RunningMoments;
use crate::{Context, Dataset, Parameters, Preprocessor, Result, Transform};

/// Replaces each NaN in dense rows by the weighted mean of its column in the training rows, outliers
/// aside, or by 0 if they have no value there. A missing one-hot category so becomes the shares of its levels.
/// Sparse rows, strings and precomputed matrices pass through.
#[derive(Debug, Clone, Default)]
pub struct Impute {}

impl Parameters for Impute {}

impl Preprocessor for Impute {
    fn fit_transform(&self, dataset: &Dataset<'_>, _: Option<&AnyKernel>, _: &Context) -> Result<Box<dyn Transform>> {
        let data = dataset.data();
        let mut columns = RunningMoments::default();
        columns.add(data, dataset);
        let mut buffer = RowBuf::default();
        let in_use = dataset.rows_in_use();
        let column = |column: usize| {
            let mut value = |row: usize| match data {
                Data::F64(rows) => rows[(row, column)],
                _ => data.row(row, &mut buffer).get(column),
            };
            in_use.iter().map(|&row| (value(row), dataset.weight(row))).collect()
        };
        Ok(Box::new(Imputation { fills: columns.typical(column).iter().map(|column| column.mean).collect() }))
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
