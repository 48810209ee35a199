//! Mercer's files: models, CSV, LIBSVM data and models, and NumPy matrices.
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
//! Readers take a [`Source`], and only parse: what a table's columns mean is decided in
//! [`table`]. Writers take any `Write`, such as an [`AtomicFile`].

mod atomic;
pub mod csv;
mod error;
pub mod libsvm;
mod model_file;
pub mod npy;
mod source;
pub mod table;
mod text;

pub use atomic::AtomicFile;
pub use error::{Error, Result};
pub use model_file::{FORMAT_VERSION, Input, ModelFile, save, to_bytes};
pub use source::{Format, Source};
pub use text::{Number, printable};
