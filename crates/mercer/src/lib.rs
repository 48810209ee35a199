//! Kernel methods: support vector machines, ridge and logistic regression, PCA, Gaussian processes,
//! clustering and hypothesis tests.
//!
//! ```
//! use mercer::prelude::*;
//!
//! let rows = vec![vec![0.0, 0.0], vec![1.0, 1.0], vec![0.0, 1.0], vec![1.0, 0.0]];
//! let model = Svc::new(rbf(1.0)).c(10.0).fit(&rows, &["same", "same", "differ", "differ"])?;
//! assert_eq!(model.predict(&[[0.9, 0.1], [0.9, 0.8]])?, ["differ", "same"]);
//! # Ok::<(), mercer::Error>(())
//! ```
//!
//! An estimator such as [`Svc`] holds parameters, and its `fit` gives a model. Every model, loaded
//! or not, has the methods of [`Predict`]. A [`Pipeline`] puts steps such as scaling first,
//! [`selection`] cross-validates and tunes, a [`ModelFile`] is a saved model, and a
//! [`RecordPredictor`] serves one.
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `threads` | on | work on every core |
//! | `csv`, `arff`, `fasta`, `libsvm`, `npy`, `gzip` | on | those formats in `read_dataset` |
//! | `save` | on | `save`, which writes a model file whole or not at all |
//! | `ndarray`, `nalgebra` | off | their matrices and vectors as input, without a copy |
//! | `battery`, `conformance` | off | the test suites for a model, and a kernel, of your own |
//!
//! With none of them it still fits, loads and predicts, and builds for WebAssembly.

pub use mercer_gram as gram;
#[doc(inline)]
pub use mercer_io as io;
#[cfg(feature = "save")]
pub use mercer_io::save;
// This error holds those of all the layers, so that one `?` serves for everything.
pub use mercer_io::{Error, Input, ModelFile, RecordPrediction, RecordPredictor, Result, table, to_bytes};
#[cfg(feature = "read")]
pub use mercer_io::{ReadOptions, TrainingData, read_dataset};
pub use mercer_models::Error as ModelError;
pub use mercer_models::*;

/// What most programs need: `use mercer::prelude::*`.
pub mod prelude {
    #[cfg(feature = "read")]
    pub use mercer_io::read_dataset;
    #[cfg(feature = "save")]
    pub use mercer_io::save;
    pub use mercer_io::{Input, ModelFile, RecordPredictor};
    pub use mercer_models::kernels::{AnyKernel, Data, IntoRows, Matrix, linear, polynomial, rbf};
    pub use mercer_models::selection::{Folds, Grid, Metric, cross_validate, search, tune};
    pub use mercer_models::{
        Classes, Classifier, Context, Dataset, Estimator, Fit, GaussianProcess, KernelKMeans, KernelLogistic,
        KernelPca, KernelPerceptron, KernelRidge, KernelRidgeCv, Model, NuSvc, NuSvr, OneClassSvm, Pipeline, Predict,
        RidgeClassifier, Svc, Svr, Target,
    };
}
