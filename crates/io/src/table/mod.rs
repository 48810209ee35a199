//! Tables of raw text, and how their columns become features.
//!
//! ```
//! use mercer_models::kernels::{Matrix, OwnedData};
//! use mercer_io::table::{Encoding, Header, Roles, Survey, Table};
//! use mercer_models::Task;
//!
//! let mut table = Table::new(3);
//! table.push(2, ["1.5", "red", "yes"]);
//! table.push(3, ["2.5", "blue", "no"]);
//!
//! let roles = Roles { targets: vec!["ripe".into()], ..Roles::default() };
//! let mut survey = Survey::new(Header::named(["size", "colour", "ripe"]), &roles)?;
//! survey.add(&table);
//! let encoding = Encoding::learn(&survey, Task::Classification)?;
//!
//! assert_eq!(encoding.feature_names(), ["size", "colour=blue", "colour=red"]);
//! let row = encoding.encode_record([("Colour", "red"), ("size", "4")])?;
//! assert_eq!(row, OwnedData::F64(Matrix::new(1, 3, vec![4.0, 0.0, 1.0])?));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A file is read twice, in [`Table`]s of any size. The first pass fills a [`Survey`], from which
//! an [`Encoding`] is learned and later saved with the model. The second goes through an
//! [`Encoder`], which is an encoding matched to one file's columns and its way of writing numbers
//! and dates. Missing cells become NaN, for [`Impute`](mercer_models::preprocess::Impute) to fill in.

mod cell;
mod date;
mod encoder;
mod encoding;
mod error;
mod header;
mod learn;
mod profile;
mod reading;
mod rows;
mod survey;

pub use cell::{Decimal, is_missing, is_value};
pub use date::DateOrder;
pub use encoder::{Encoded, Encoder, Tally};
pub use encoding::{Encoding, Feature, Kind};
pub use error::Error;
pub use header::Header;
pub use learn::looks_like_quantity;
pub use profile::respelled;
pub use rows::Table;
pub use survey::{Guess, Roles, Survey};

/// The most columns that a table may have, and the most features that they may become.
pub const MAX_COLUMNS: usize = 100_000;

/// How many levels of a category get a feature of their own. Rarer ones share one.
const MAX_LEVELS: usize = 100;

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
