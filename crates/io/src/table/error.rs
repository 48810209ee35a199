use super::{MAX_COLUMNS, quoted};

/// Why a table could not be turned into features. Lines are those given to
/// [`Table::push`](super::Table::push), and remedies name the program's options.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("there is no column {}; {hint}", quoted(name))]
    NoColumn { name: String, hint: String },

    #[error("more than one column is named {}; rename one", quoted(.0))]
    RepeatedName(String),

    #[error("column {} is given two roles; give it one", quoted(.0))]
    TwoRoles(String),

    #[error("line {line}, column {}: {} {problem}", quoted(column), quoted(value))]
    Cell { line: u64, column: String, value: String, problem: String },

    #[error("there are no data rows{0}")]
    NoRows(&'static str),

    #[error("no column is left as a feature{0}")]
    NoFeatures(String),

    #[error("there are {found} {what}, past the limit of {MAX_COLUMNS}; use the sparse LIBSVM format or fewer columns")]
    TooWide { found: usize, what: &'static str },

    #[error(
        "the target {} has more than {} distinct values, too many to be classes; if it is a quantity, use a \
         regression model such as svr", quoted(.0), mercer_models::MAX_CLASSES
    )]
    TooManyClasses(String),

    #[error("there is not enough memory for {rows} rows of {width} features; use fewer rows or columns")]
    OutOfMemory { rows: usize, width: usize },

    #[error("{0}")]
    Mismatch(String),
}
