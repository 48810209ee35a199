//! Reading data: as a [`TrainingSet`] to learn from, or as [`Queries`] for a fitted model.

mod file;
mod matrix;
mod origin;
mod queries;
mod training;

pub use file::FileOptions;
pub use origin::Origin;
pub use queries::{Answers, ModelAndData};
pub use training::{DataOptions, Purpose, TrainingSet};
