//! Mercer's files: models, tables, LIBSVM data and models, and NumPy matrices.
//!
//! ```
//! use mercer_io::{Input, ModelFile};
//! use mercer_models::{Svc, kernels::rbf};
//!
//! let model = Svc::new(rbf(1.0)).fit(&[[0.0], [1.0]], &["low", "high"])?.into_model();
//! let bytes = mercer_io::to_bytes(&model, &Input::Plain)?;
//!
//! let served = ModelFile::from_bytes(&bytes)?.model;
//! let class = served.predict_row(&[0.9], &mut served.scratch())?.class;
//! assert_eq!(class.map(|class| served.classes()[class].as_str()), Some("high"));
//! # Ok::<(), mercer_io::Error>(())
//! ```
//!
//! `read_dataset` turns a file in any format into training rows. What a table's columns mean is
//! decided in [`table`]. Writers take any `Write`, such as an `AtomicFile`.
//!
//! Each reader is a cargo feature that is on by default: `csv`, `arff`, `fasta`, `libsvm`, `npy`
//! and `gzip`, as are `save`, for writing files, and `threads`.
//! Without them the crate still loads models and encodes records.

// Parts that the readers share are idle when some of them are left out.
#![cfg_attr(
    not(all(feature = "csv", feature = "arff", feature = "fasta", feature = "libsvm", feature = "npy")),
    allow(unused)
)]

mod advice;
#[cfg(feature = "arff")]
mod arff;
#[cfg(feature = "save")]
mod atomic;
#[cfg(feature = "csv")]
pub mod csv;
#[cfg(feature = "read")]
pub mod dataset;
mod error;
#[cfg(feature = "fasta")]
mod fasta;
#[cfg(feature = "read")]
mod format;
#[cfg(feature = "libsvm")]
pub mod libsvm;
mod model_file;
#[cfg(feature = "npy")]
pub mod npy;
mod serving;
#[cfg(feature = "read")]
mod source;
pub mod table;
mod text;

pub use advice::{Note, Setting};
#[cfg(feature = "save")]
pub use atomic::AtomicFile;
#[cfg(feature = "read")]
pub use dataset::{ReadOptions, TrainingData, read_dataset};
pub use error::{Error, Result};
#[cfg(feature = "read")]
pub use format::Format;
#[cfg(feature = "save")]
pub use model_file::save;
pub use model_file::{FORMAT_VERSION, Input, ModelFile, cbor, to_bytes};
pub use serving::{RecordPrediction, RecordPredictor};
#[cfg(feature = "read")]
pub use source::Source;
pub use text::{Number, printable};
