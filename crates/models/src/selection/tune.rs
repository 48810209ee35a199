//! A search with the usual choices, and the fit that follows it.

use super::{Folds, Grid, Metric, Search, search};
use crate::{Context, Dataset, Error, Estimator, Model, Result};

const FOLDS: usize = 5;

/// The outcome of [`tune`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Tuned {
    /// The best candidate, fitted on all rows.
    pub model: Box<dyn Model>,
    /// Every candidate and its scores.
    pub search: Search,
    /// What the scores measure.
    pub metric: Metric,
}

/// Searches the [usual grid](Grid::suited_to) by the [usual metric](Metric::usual_for) on five
/// folds, and fits the winner on all rows.
///
/// The grid's values replace the estimator's own for `C` and the like. To hold one, or for rows that
/// come in groups or in time order, call [`search`] with a grid and folds of your own.
pub fn tune(estimator: &dyn Estimator, dataset: &Dataset<'_>, context: &Context) -> Result<Tuned> {
    if !estimator.task().is_supervised() {
        let name = estimator.name();
        return Err(Error::Unsupported(format!("`{name}` has no target, and so no score to tune; call `fit`")));
    }
    let metric = Metric::usual_for(estimator);
    let grid = Grid::suited_to(estimator, dataset, context)?;
    let folds = Folds::suited_to(dataset, dataset.len().clamp(2, FOLDS), context.seed)?;
    let search = search(estimator, &grid, dataset, &folds, metric, context)?;
    let model = search.winner().estimator.fit_model(dataset, context)?;
    Ok(Tuned { model, search, metric })
}
