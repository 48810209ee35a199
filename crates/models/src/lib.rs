//! Kernel machines: estimators, fitted models, pipelines, cross-validation and metrics.
//!
//! ```
//! use mercer_models::kernels::{Data, rbf};
//! use mercer_models::Svc;
//!
//! let rows = Data::rows(&[0.0, 0.0, 1.0, 1.0, 0.0, 1.0, 1.0, 0.0], 2)?;
//! let model = Svc::new(rbf(1.0)).c(10.0).fit(rows, &["same", "same", "differ", "differ"])?;
//! assert_eq!(model.predict(&[[0.9, 0.1], [0.9, 0.8]])?, ["differ", "same"]);
//! # Ok::<(), mercer_models::Error>(())
//! ```
//!
//! An estimator holds parameters, and fitting it gives a model of another type. Each has a typed
//! `fit`, as above. Each is also an [`Estimator`] trait object that takes a [`Dataset`] and a
//! [`Context`] and gives a [`Model`] trait object, which is how pipelines, searches, model files
//! and the program handle them all alike.

mod centers;
mod classes;
mod context;
mod dataset;
mod design;
mod error;
mod estimator;
mod gaussian_process;
pub mod hypothesis;
mod kernel_matrix;
mod kmeans;
mod logistic;
mod machine;
mod model;
mod pca;
mod perceptron;
mod pipeline;
pub mod preprocess;
pub mod ridge;
pub mod selection;
mod settings;
mod sums;
mod support;
pub mod svm;
pub mod table;
mod training;
mod typed;

pub use centers::Centers;
pub use classes::{ClassWeights, Classes, MAX_CLASSES};
pub use context::Context;
pub use dataset::{Dataset, OwnedDataset, Target};
pub use error::{Error, Result};
pub use estimator::{Estimator, Fit, Registration, estimator, estimators};
pub use gaussian_process::{GaussianProcess, GaussianProcessModel};
pub use kmeans::{KMeansModel, KernelKMeans};
pub use logistic::{KernelLogistic, PrimalLogistic};
pub use machine::{Head, Machine};
pub use model::{Model, Prediction, Predictions, Scratch, Summary, Task};
pub use pca::{KernelPca, PcaModel, PrimalPca};
pub use perceptron::{KernelPerceptron, PerceptronModel, PrimalPerceptron};
pub use pipeline::{FittedPipeline, Pipeline, Preprocessor, Transform};
pub use ridge::{KernelRidge, KernelRidgeCv, PrimalRidge, RidgeClassifier};
pub use settings::Value;
pub use svm::{NuSvc, NuSvr, OneClassSvm, Svc, Svr};
pub use typed::Classifier;

pub use {mercer_gram as gram, mercer_kernels as kernels, mercer_solvers as solvers};
