//! Model selection: folds, metrics, cross-validation and hyperparameter search.

mod clock;
mod error_bars;
mod evaluation;
mod folds;
mod metric;
mod search;
mod tune;
mod usual;

pub use crate::core::Grid;
pub use error_bars::ErrorBars;
pub use evaluation::{Evaluation, cross_validate};
pub use folds::{Folds, Split};
pub use metric::{Metric, Scorer};
pub use search::{Candidate, Search, search};
pub use tune::{Tuned, tune};
