//! From a file of rows to features, in two steps.
//!
//! A [`TableFile`] cuts its text into pieces that end where rows do. On all threads, the format's
//! dialect splits each piece into cells, and each cell is parsed once, into a chunk of columns.
//!
//! 1. A [`Survey`] counts what each column holds, in bounded memory. An
//!    [`Encoding`](super::Encoding) is learned from it.
//! 2. An [`Encoder`], which is an encoding matched to this file, turns chunks into features. They
//!    are those of the first step if they could be held, and otherwise the file is read again.

mod chunk;
mod conventions;
mod distinct;
mod encoder;
mod file;
mod ids;
pub(crate) mod labels;
mod learn;
pub(crate) mod pieces;
mod plain;
mod profile;
pub(crate) mod rows;
mod survey;

pub use encoder::{Encoded, Encoder};
pub(crate) use file::Layout;
pub use file::{Hold, Options, TableFile};
pub use labels::looks_like_quantity;
pub(crate) use survey::Declared;
pub use survey::{Guess, Roles, Survey};

/// How many levels of a category get a feature of their own. Rarer ones share one.
const MAX_LEVELS: usize = 100;
