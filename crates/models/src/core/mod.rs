//! What every model shares: the traits, their data and their context. It knows of no model family, and
//! not of the toolkit.

#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
mod arrays;
mod centers;
pub(crate) mod classes;
mod context;
mod dataset;
pub(crate) mod error;
mod estimator;
mod grid;
pub(crate) mod model;
pub(crate) mod parameters;
pub(crate) mod pipeline;
mod predict;
mod scale;
mod structure;
mod typed;
mod value;

pub use centers::Centers;
pub use classes::{ClassWeights, Classes, MAX_CLASSES};
pub use context::Context;
pub use dataset::{Dataset, OwnedDataset, Target};
pub use error::{Error, Result};
pub use estimator::{Estimator, Fit, Registration, estimator, estimators};
pub use grid::Grid;
pub use model::{Model, Prediction, Predictions, Scratch, Summary, Task};
pub use parameters::{Bounds, Parameter, Parameters};
pub use pipeline::{FittedPipeline, Pipeline, Preprocessor, Transform};
pub use predict::{Classifier, Predict};
pub use scale::ColumnScale;
pub use structure::{Readout, Structure};
pub use typed::{Labels, Targets};
pub use value::{Kind, ParameterType, Value};
