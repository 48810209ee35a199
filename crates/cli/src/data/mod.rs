//! Reading data: as a [`TrainingSet`] to learn from, or as [`Queries`](queries::Queries) for a fitted model.

mod answers;
mod file;
mod origin;
mod pooled;
mod queries;
mod stream;
mod training;

pub use answers::Answers;
pub use file::FileOptions;
pub use origin::Origin;
pub use queries::ModelAndData;
pub use stream::stream;
pub use training::{DataOptions, Loaded, Purpose, TrainingSet};
