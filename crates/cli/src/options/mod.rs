//! Groups of flags that several commands share, and what each group becomes.

mod features;
mod folds;
mod global;
mod model;

pub use folds::FoldOptions;
pub use global::GlobalOptions;
pub use model::{ModelOptions, assignment, same_parameter};
