//! Judging models: folds, metrics, cross-validation and search.

mod evaluation;
mod folds;
mod grid;
mod metric;
mod search;

pub use evaluation::{Evaluation, cross_validate};
pub use folds::{Folds, Split};
pub use grid::Grid;
pub use metric::Metric;
pub use search::{Candidate, Search, search};
