//! The step that every kernel model starts with, and the one that it ends with.

use mercer_gram::{Basis, Expansion, Gram, Primal};
use mercer_kernels::{AnyKernel, Data, Matrix, Row, Sample};
use mercer_solvers::Report;

use super::design::Design;
use super::{Head, Machine};
use crate::core::{Context, Dataset, Result};

/// The Gram matrix of a data set, and the way back from coefficients to a model.
pub struct Training<'a> {
    /// The kernel, bound to the rows.
    pub gram: Gram<'a>,
    data: Data<'a>,
    /// What was subtracted from each row to make the Gram matrix.
    origin: Option<Vec<f64>>,
}

impl<'a> Training<'a> {
    /// Binds `kernel` to the weighted rows and lends the result to `fit`.
    ///
    /// If `has_intercept`, the coefficients will sum to zero, so that under the linear kernel a
    /// shift of the data changes only the intercept. The rows are then centered, since an offset
    /// would cost the Gram matrix most of its digits.
    pub fn with<R>(
        kernel: &AnyKernel,
        dataset: &Dataset<'_>,
        has_intercept: bool,
        context: &Context,
        fit: impl FnOnce(&Training<'_>) -> Result<R>,
    ) -> Result<R> {
        let data = dataset.data();
        let mut centered = None;
        if has_intercept && data.is_dense() && kernel.form().is_linear() {
            let origin = Design::of_features(data, None, &context.compute)?.typical_row(&dataset.rows_in_use())?;
            let mut rows = Matrix::zeros(data.len(), origin.len());
            data.try_each_row(0..data.len(), |index, row| {
                rows.row_mut(index)
                    .iter_mut()
                    .zip(row.values().iter().zip(&origin))
                    .for_each(|(out, (value, origin))| *out = value - origin);
                Ok::<_, crate::core::Error>(())
            })?;
            centered = Some((rows, origin));
        }
        let (rows, origin) = centered.unzip();
        let gram = Gram::weighted(kernel, rows.as_ref().map_or(data, Data::from), dataset.weights(), &context.compute)?;
        fit(&Training { gram, data, origin })
    }

    /// Whether the Gram matrix is that of centered rows.
    pub fn is_centered(&self) -> bool {
        self.origin.is_some()
    }

    /// The given rows, as they were before any centering.
    pub fn basis(&self, rows: &[usize]) -> Result<Basis> {
        match (&self.origin, self.gram.kernel()) {
            (Some(_), Some(kernel)) => Ok(Basis::new(kernel.clone(), self.data.select(rows))?),
            _ => Ok(self.gram.basis(rows)?),
        }
    }

    /// How much larger each of the expansion's sums is than it was on the centered rows.
    pub fn shifts(&self, expansion: &Expansion) -> Result<Vec<f64>> {
        match &self.origin {
            Some(origin) => Ok(expansion.evaluate_row(Row::Dense(origin), &mut Default::default(), <[f64]>::to_vec)?),
            None => Ok(vec![0.0; expansion.outputs()]),
        }
    }

    /// The weights on the rows themselves of the linear functions with these coefficients on the centered
    /// rows, and the offsets that then go with `offsets`.
    pub fn uncentered(&self, coefficients: faer::MatRef<'_, f64>, offsets: &[f64]) -> Result<(Primal, Vec<f64>)> {
        let weights = Design::of_rows(self.gram.data(), self.gram.compute())?.transposed_times(coefficients)?;
        let origin = self.origin.as_deref().unwrap_or_default();
        let shifted = |(offset, weights): (&f64, faer::ColRef<'_, f64>)| {
            offset - origin.iter().zip(weights.iter()).map(|(origin, weight)| origin * weight).sum::<f64>()
        };
        let offsets = offsets.iter().zip(weights.col_iter()).map(shifted).collect();
        Ok((Primal { map: None, weights: weights.as_ref().into() }, offsets))
    }

    /// The machine that predicts by `primal`, which is on the rows as they were before any centering. It
    /// keeps a row of `coefficients` for each training row.
    pub fn primal_machine(
        &self,
        coefficients: faer::MatRef<'_, f64>,
        primal: Option<Primal>,
        offsets: Vec<f64>,
        head: Head,
        report: Report,
    ) -> Result<Machine> {
        let (mut expansion, support) = self.expansion(&(0..self.data.len()).collect::<Vec<_>>(), coefficients, 0.0)?;
        if let Some(primal) = primal {
            expansion = expansion.with_primal(primal)?;
        }
        Machine::new(expansion, offsets, head, support, report)
    }

    /// The expansion on those of `rows` whose coefficients are not all zero, and which they are.
    fn expansion(
        &self,
        rows: &[usize],
        coefficients: faer::MatRef<'_, f64>,
        scale: f64,
    ) -> Result<(Expansion, Vec<usize>)> {
        let kept: Vec<usize> =
            (0..rows.len()).filter(|&place| coefficients.row(place).iter().any(|&value| value != 0.0)).collect();
        let support: Vec<usize> = kept.iter().map(|&place| rows[place]).collect();
        Ok((Expansion::new(self.basis(&support)?, Matrix::gather(coefficients, &kept), scale)?, support))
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
        let (expansion, support) = self.expansion(rows, coefficients.view(), scale)?;
        let offsets = offsets.iter().zip(self.shifts(&expansion)?).map(|(offset, shift)| offset - shift).collect();
        Machine::new(expansion, offsets, head, support, report)
    }
}

/// The smallest standard deviation of a target without its outliers, or 1 if they are constant.
pub fn target_scale(dataset: &Dataset<'_>) -> Result<f64> {
    let moments = Sample::new(Data::F64(dataset.values()?), dataset.weights()).typical_moments();
    Ok(moments
        .iter()
        .map(|column| column.variance.sqrt())
        .filter(|&spread| spread > 0.0)
        .reduce(f64::min)
        .unwrap_or(1.0))
}
