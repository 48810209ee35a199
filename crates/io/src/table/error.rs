use super::{MAX_COLUMNS, quoted};
use crate::Setting;

/// Why a table or a record could not be turned into features.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("there is no column {}; {hint}", quoted(name))]
    NoColumn { name: String, hint: String, setting: Option<Setting> },

    #[error("more than one column is named {}; rename one", quoted(.0))]
    RepeatedName(String),

    #[error("column {} is given two roles; give it one", quoted(.0))]
    TwoRoles(String),

    /// A record has no line.
    #[error(
        "{}column {}: {} {problem}",
        line.map_or(String::new(), |line| format!("line {line}, ")), quoted(column), quoted(value)
    )]
    Cell { line: Option<u64>, column: String, value: String, problem: String, setting: Option<Setting> },

    #[error("there are no data rows{0}")]
    NoRows(&'static str),

    #[error("there are {found} {what}, past the limit of {MAX_COLUMNS}; use the sparse LIBSVM format or fewer columns")]
    TooWide { found: usize, what: &'static str },

    #[error(
        "the target {} has more than {} distinct values, too many to be classes; if it is a quantity, use a \
         regression model", quoted(.0), mercer_models::MAX_CLASSES
    )]
    TooManyClasses(String),

    #[error("there is not enough memory for {rows} rows of {width} features; use fewer rows or columns")]
    OutOfMemory { rows: usize, width: usize },

    #[error("{0}")]
    Mismatch(String),

    /// What only the user can settle.
    #[error("{0}")]
    Undecided(String, Setting),
}

impl Error {
    /// The option that would mend it, if there is one.
    pub fn setting(&self) -> Option<Setting> {
        match *self {
            Self::NoColumn { setting, .. } | Self::Cell { setting, .. } => setting,
            Self::TooManyClasses(_) => Some(Setting::Regression),
            Self::Undecided(_, setting) => Some(setting),
            _ => None,
        }
    }
}
