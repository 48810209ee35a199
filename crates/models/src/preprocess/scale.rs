//! Centering and rescaling of columns.

use mercer_gram::Scratch;
use mercer_kernels::form::ColumnNeed;
use mercer_kernels::{AnyKernel, Data, Matrix, Moments, OwnedData, Row, RowBuf, Sample, Shape};
use serde::{Deserialize, Serialize};

use crate::core::error::consistent;
use crate::{ColumnScale, Context, Dataset, Error, Estimator, Parameters, Pipeline, Preprocessor, Result, Transform};

/// Gives each dense column mean 0 and variance 1, leaving out the few outliers that would set those.
/// A kernel on counts or histograms, or a periodic one, gets its columns as they are. Sparse rows, strings
/// and precomputed matrices pass through.
#[derive(Debug, Clone, Default)]
#[doc(alias("StandardScaler", "z-score"))]
pub struct Standardize {
    /// Columns to leave as they are, such as one-hot indicators.
    pub except: Vec<usize>,
}

impl Standardize {
    /// The scaling of columns with these moments, for `kernel`.
    pub fn scaling(&self, moments: &[Moments], kernel: Option<&AnyKernel>) -> Result<Scaling> {
        let mut needs = kernel
            .map_or(Ok(vec![ColumnNeed::Any; moments.len()]), |kernel| kernel.form().column_needs(moments.len()))?;
        self.except
            .iter()
            .filter(|&&column| column < moments.len())
            .for_each(|&column| needs[column] = ColumnNeed::OriginalUnits);
        let columns = moments.iter().zip(needs).map(|(&column, need)| match need {
            ColumnNeed::Any => ColumnScale::standard(column),
            ColumnNeed::NonNegative | ColumnNeed::OriginalUnits => ColumnScale::NONE,
        });
        let columns: Vec<_> = columns.collect();
        match columns.iter().position(|column| !column.is_sound()) {
            Some(column) => Err(Error::Unsupported(format!(
                "the variance of column {column} overflows; divide the column by a constant"
            ))),
            None => Ok(Scaling { columns }),
        }
    }
}

impl Pipeline {
    /// The program's default: standardised columns and, for regression, a standardised target.
    pub fn standardized(estimator: impl Into<Box<dyn Estimator>>) -> Self {
        Self::new(estimator).step(Standardize::default()).scale_target(true)
    }
}

impl Parameters for Standardize {}

impl Preprocessor for Standardize {
    fn fit_transform(
        &self,
        dataset: &Dataset<'_>,
        next: Option<&AnyKernel>,
        _: &Context,
    ) -> Result<Box<dyn Transform>> {
        if !dataset.data().is_dense() {
            return Ok(Box::new(Scaling { columns: Vec::new() }));
        }
        dataset.data().require_finite()?;
        next.map(AnyKernel::validate).transpose()?;
        Ok(Box::new(self.scaling(&Sample::new(dataset.data(), dataset.weights()).typical_moments(), next)?))
    }
}

/// A fitted [`Standardize`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    /// The map of each column.
    pub columns: Vec<ColumnScale>,
}

impl Scaling {
    fn write(&self, values: &[f64], out: &mut [f64]) {
        out.iter_mut()
            .zip(values.iter().zip(&self.columns))
            .for_each(|(out, (&value, column))| *out = column.apply(value));
    }
}

#[typetag::serde(name = "scaling")]
impl Transform for Scaling {
    fn shapes(&self) -> (Shape, Shape) {
        (Shape::Numbers(self.columns.len()), Shape::Numbers(self.columns.len()))
    }

    fn apply(&self, data: Data<'_>, _: &Context) -> Result<OwnedData> {
        let (mut scaled, mut dense) = (Matrix::zeros(data.len(), self.columns.len()), RowBuf::default());
        data.try_each_row(0..data.len(), |index, row| {
            self.write(row.dense(&mut dense), scaled.row_mut(index));
            row.require_finite(index)
        })?;
        Ok(OwnedData::F64(scaled))
    }

    fn apply_row(&self, row: Row<'_>, scratch: &mut Scratch, out: &mut RowBuf) -> Result<()> {
        out.start(self.columns.len(), false);
        scratch.spare.with(|dense, _| self.write(row.dense(dense), out.values_mut()));
        Ok(())
    }

    fn is_identity(&self) -> bool {
        self.columns.iter().all(|column| *column == ColumnScale::NONE)
    }

    fn check(&self) -> Result<()> {
        consistent(self.columns.iter().all(ColumnScale::is_sound), "scales are finite and positive")
    }

    fn describe(&self) -> String {
        format!("standardise {} columns", self.columns.iter().filter(|&column| *column != ColumnScale::NONE).count())
    }
}
