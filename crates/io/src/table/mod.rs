//! Tables, and how their columns become features.
//!
//! A model of a table stores an [`Encoding`]: the columns that it reads, what each holds, and how
//! training wrote numbers and dates. A service applies it through a [`RecordEncoder`]:
//!
//! ```
//! use mercer_io::table::{Encoding, RecordEncoder, Value};
//!
//! let encoding = Encoding::of_numbers(&["width".into(), "height".into()], Vec::new());
//! let mut encoder = RecordEncoder::new(&encoding, ["Height", "width"])?;
//! let record = encoder.encode([Value::from(2.5), Value::from("1,000.5")])?;
//! assert_eq!(record.row().values(), [1000.5, 2.5]);
//! # Ok::<(), mercer_io::table::Error>(())
//! ```
//!
//! A missing number becomes NaN, for [`Impute`](mercer_models::preprocess::Impute) to fill in.
//! The readers' features add `TableFile`, which learns an encoding from a file and applies it.

mod cell;
mod date;
mod encoding;
mod error;
mod header;
mod level;
#[cfg(feature = "read")]
pub(crate) mod read;
mod record;
mod rule;
mod tally;

pub use cell::{Decimal, is_missing, is_value};
pub use date::DateOrder;
pub use encoding::{Encoding, Feature, Kind};
pub use error::Error;
pub use header::Header;
#[cfg(feature = "read")]
pub use read::{Encoded, Encoder, Guess, Hold, Options, Roles, Survey, TableFile, looks_like_quantity};
pub use record::{Record, RecordEncoder, Value};
pub use tally::Tally;

/// The most columns that a table may have, and the most features that they may become.
pub const MAX_COLUMNS: usize = 100_000;

/// The longest row of a file.
pub const MAX_ROW_BYTES: usize = 8 << 20;

type Result<T, E = Error> = std::result::Result<T, E>;

/// A count with its noun, which takes an `s` unless there is one.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A user's text in backticks, cut short if it is long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("`{}...`", &text[..end]),
        None => format!("`{text}`"),
    }
}

/// The first few items, and the number of the rest.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let first = items.by_ref().take(12).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}
