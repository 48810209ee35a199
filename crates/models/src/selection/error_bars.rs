//! How well a model's error bars describe new observations.

use std::f64::consts::TAU;

use mercer_kernels::Matrix;

use crate::{Context, Dataset, Error, Model, Result};

/// The half-width of a normal distribution's central 95%, in standard deviations.
const HALF_WIDTH: f64 = 1.959963984540054;

/// A model's normal predictive distributions beside the truth. Both figures are means over the rows,
/// by their weights, and over the targets.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[doc(alias = "calibration")]
pub struct ErrorBars {
    /// The share of targets that lie in their 95% intervals.
    pub coverage: f64,
    /// The log predictive density of a target, in its own units. Higher is better.
    pub log_density: f64,
}

impl ErrorBars {
    /// `None` for a model without [deviations](Model::deviations), or of a precomputed matrix.
    pub fn of(model: &dyn Model, dataset: &Dataset<'_>, context: &Context) -> Result<Option<Self>> {
        if model.basis().is_some_and(|basis| basis.kernel().is_none()) {
            return Ok(None);
        }
        let Some(deviations) = model.deviations(dataset.data(), context)? else { return Ok(None) };
        Self::of_predictions(&model.scores(dataset.data(), context)?, &deviations, dataset).map(Some)
    }

    fn of_predictions(means: &Matrix, deviations: &Matrix, dataset: &Dataset<'_>) -> Result<Self> {
        let truth = dataset.values()?;
        if truth.shape() != means.view().shape() {
            return Err(Error::WrongTarget("as many numbers as it predicts"));
        }
        let (mut covered, mut log_density, mut total) = (0.0, 0.0, 0.0);
        for row in dataset.rows_in_use() {
            for target in 0..truth.ncols() {
                let deviation = deviations[(row, target)].max(f64::MIN_POSITIVE);
                let distance = (truth[(row, target)] - means[(row, target)]).abs() / deviation;
                covered += dataset.weight(row) * f64::from(distance <= HALF_WIDTH);
                log_density -= dataset.weight(row) * (0.5 * (distance * distance + TAU.ln()) + deviation.ln());
                total += dataset.weight(row);
            }
        }
        Ok(Self { coverage: covered / total, log_density: log_density / total })
    }
}
