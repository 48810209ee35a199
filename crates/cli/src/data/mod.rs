//! Reading data: as a [`TrainingSet`] to learn from, or as [`Queries`] for a fitted model.

mod file;
mod labels;
mod matrix;
mod origin;
mod pooled;
mod queries;
mod stream;
mod training;

pub use file::FileOptions;
pub use origin::Origin;
pub use queries::{Answers, ModelAndData};
pub use training::{DataOptions, Loaded, Purpose, TrainingSet};
