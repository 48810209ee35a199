//! LIBSVM's data files and model files, both ways.
//!
//! ```
//! use mercer_io::{Source, libsvm};
//!
//! let source = Source::from_bytes("example", "+1 1:0.5 3:2\n-1 2:1 # a comment\n");
//! let data = libsvm::read(&source, None, &Default::default())?;
//! assert_eq!((data.labels, data.rows.width(), data.base), (vec![1.0, -1.0], 3, 1));
//! # Ok::<(), mercer_io::Error>(())
//! ```

mod data;
mod export;
mod import;
mod line;

pub use data::{LibsvmData, MAX_LINE_BYTES, read, write};
pub use export::export;
pub use import::import;
pub use line::MAX_INDEX;
