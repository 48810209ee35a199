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
//!
//! A model of your own is built from the [`toolkit`].

mod cluster;
mod core;
pub mod gp;
pub mod hypothesis;
mod logistic;
mod pca;
mod perceptron;
pub mod preprocess;
pub mod ridge;
pub mod selection;
pub mod svm;
pub mod toolkit;

pub use self::core::{
    Bounds, Centers, ClassWeights, Classes, Classifier, ColumnScale, Context, Dataset, Error, Estimator, Fit,
    FittedPipeline, Grid, Kind, Labels, MAX_CLASSES, Model, OwnedDataset, Parameter, ParameterType, Parameters,
    Pipeline, Predict, Prediction, Predictions, Preprocessor, Readout, Registration, Result, Scratch, Structure,
    Summary, Target, Targets, Task, Transform, Value, estimator, estimators,
};
pub use cluster::{KMeansModel, KernelKMeans};
pub use gp::{GaussianProcess, GaussianProcessClassifier, GaussianProcessModel};
pub use logistic::{KernelLogistic, PrimalLogistic};
pub use pca::{KernelPca, PcaModel, PrimalPca};
pub use perceptron::{KernelPerceptron, PerceptronModel, PrimalPerceptron};
pub use ridge::{KernelRidge, KernelRidgeCv, PrimalRidge, RidgeClassifier};
pub use svm::{NuSvc, NuSvr, OneClassSvm, Svc, Svr};
pub use toolkit::{Head, Machine};
pub use {mercer_gram as gram, mercer_kernels as kernels, mercer_solvers as solvers};
