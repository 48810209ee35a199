//! The step that every kernel model starts with, and the one that it ends with.

use mercer_gram::{Basis, Expansion, Gram};
use mercer_kernels::{AnyKernel, Data, Matrix, Row, RowBuf, Sample};
use mercer_solvers::Report;

use crate::{Context, Dataset, Head, Machine, Result};

/// The Gram matrix of a data set, and the way back from coefficients to a model.
pub(crate) struct Training<'a> {
    pub gram: Gram<'a>,
    data: Data<'a>,
    /// What was subtracted from each row to make the Gram matrix.
    origin: Option<Vec<f64>>,
}

impl<'a> Training<'a> {
    /// Binds `kernel` to the weighted rows and lends the result to `fit`.
    ///
    /// If `has_intercept`, the coefficients will sum to zero, so that under the linear kernel a
    /// shift of the data changes only the intercept. The rows are then centred, since an offset
    /// would cost the Gram matrix most of its digits.
    pub fn with<R>(
        kernel: &AnyKernel,
        dataset: &Dataset<'_>,
        has_intercept: bool,
        context: &Context,
        fit: impl FnOnce(&Training<'_>) -> Result<R>,
    ) -> Result<R> {
        let data = dataset.data();
        let mut centred = None;
        if has_intercept && data.is_dense() && kernel.form().is_linear() {
            data.require_finite()?;
            let origin = typical_row(dataset);
            let mut rows = Matrix::zeros(data.len(), origin.len());
            data.try_each_row(0..data.len(), |index, row| {
                rows.row_mut(index)
                    .iter_mut()
                    .zip(row.values().iter().zip(&origin))
                    .for_each(|(out, (value, origin))| *out = value - origin);
                Ok::<_, crate::Error>(())
            })?;
            centred = Some((rows, origin));
        }
        let (rows, origin) = centred.unzip();
        let gram = Gram::weighted(kernel, rows.as_ref().map_or(data, Data::from), dataset.weights(), &context.compute)?;
        fit(&Training { gram, data, origin })
    }

    /// Whether the Gram matrix is that of centred rows.
    pub fn is_centred(&self) -> bool {
        self.origin.is_some()
    }

    /// The given rows, as they were before any centring.
    pub fn basis(&self, rows: &[usize]) -> Result<Basis> {
        match (&self.origin, self.gram.kernel()) {
            (Some(_), Some(kernel)) => Ok(Basis::new(kernel.clone(), self.data.select(rows))?),
            _ => Ok(self.gram.basis(rows)?),
        }
    }

    /// How much larger each of the expansion's sums is than it was on the centred rows.
    pub fn shifts(&self, expansion: &Expansion) -> Result<Vec<f64>> {
        match &self.origin {
            Some(origin) => Ok(expansion.evaluate_row(Row::Dense(origin), &mut Default::default(), <[f64]>::to_vec)?),
            None => Ok(vec![0.0; expansion.outputs()]),
        }
    }

    /// The linear machine with these weights on the features that the Gram matrix was made from.
    pub fn linear_machine(
        &self,
        weights: faer::MatRef<'_, f64>,
        offsets: &[f64],
        head: Head,
        report: Report,
    ) -> Result<Machine> {
        let shift = |column: usize| {
            self.origin
                .iter()
                .flatten()
                .zip(weights.col(column).iter())
                .map(|(origin, weight)| origin * weight)
                .sum::<f64>()
        };
        Machine::linear(
            weights,
            offsets.iter().enumerate().map(|(column, offset)| offset - shift(column)).collect(),
            head,
            report,
        )
    }

    /// Like [`Training::machine`], with a row of coefficients for every training row.
    pub fn dense_machine(
        &self,
        coefficients: faer::MatRef<'_, f64>,
        offsets: &[f64],
        head: Head,
        scale: f64,
        report: Report,
    ) -> Result<Machine> {
        self.machine((&(0..self.data.len()).collect::<Vec<_>>(), &coefficients.into()), offsets, head, scale, report)
    }

    /// The machine with a row of `coefficients` for each of `rows`. It keeps those that are not
    /// all zero. `scale` is the size of a difference that matters in its scores.
    pub fn machine(
        &self,
        (rows, coefficients): (&[usize], &Matrix),
        offsets: &[f64],
        head: Head,
        scale: f64,
        report: Report,
    ) -> Result<Machine> {
        let kept: Vec<usize> =
            (0..rows.len()).filter(|&place| coefficients.row(place).iter().any(|&value| value != 0.0)).collect();
        let support: Vec<usize> = kept.iter().map(|&place| rows[place]).collect();
        let expansion = Expansion::new(self.basis(&support)?, Matrix::gather(coefficients.view(), &kept), scale)?;
        let offsets = offsets.iter().zip(self.shifts(&expansion)?).map(|(offset, shift)| offset - shift).collect();
        Machine::new(expansion, offsets, head, support, report)
    }
}

/// The median of each column over a sample of the rows. Unlike the mean, it ignores a wild value.
fn typical_row(dataset: &Dataset<'_>) -> Vec<f64> {
    let (rows, data, mut buffer) = (dataset.rows_in_use(), dataset.data(), RowBuf::default());
    let sample: Vec<Vec<f64>> =
        rows.iter().step_by(rows.len().div_ceil(63)).map(|&row| data.row(row, &mut buffer).values().to_vec()).collect();
    let median = |column: usize| {
        let mut values: Vec<f64> = sample.iter().map(|row| row[column]).collect();
        *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1
    };
    (0..sample[0].len()).map(median).collect()
}

/// The smallest standard deviation of a target, or 1 if they are constant.
pub(crate) fn target_scale(dataset: &Dataset<'_>) -> Result<f64> {
    let moments = Sample::new(Data::F64(dataset.values()?), dataset.weights()).moments();
    Ok(moments
        .iter()
        .map(|column| column.variance.sqrt())
        .filter(|&spread| spread > 0.0)
        .reduce(f64::min)
        .unwrap_or(1.0))
}
