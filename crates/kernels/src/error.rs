use crate::Shape;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a kernel could not be built, or could not be applied to some data.
///
/// Rows and columns count from 0.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "unknown {kind} `{name}`{hint}. `mercer kernels` lists those that are linked in; one from \
         another crate needs that crate as a dependency and `use that_crate as _;` in the program"
    )]
    Unknown { kind: &'static str, name: String, hint: String },

    #[error("two linked crates both register the {kind} `{name}`; rename one, as in `acme.{name}`")]
    DuplicateTag { kind: &'static str, name: String },

    #[error("`{owner}` has no parameter `{name}`; {valid}")]
    UnknownParameter { owner: String, name: String, valid: String },

    #[error("`{name}` of `{owner}` must be {expected}, not {found}")]
    BadParameter { owner: String, name: String, expected: String, found: String },

    #[error("`{owner}`: {problem}")]
    Invalid { owner: String, problem: String },

    #[error("kernel expression, at character {position}: {problem}")]
    Syntax { position: usize, problem: String },

    #[error("the kernel is nested more than {limit} levels deep; flatten it")]
    TooDeep { limit: usize },

    #[error("`{kernel}` has automatic parameters; give them values or bind it to data first")]
    Unbound { kernel: String },

    #[error("the kernel works on {expected}, but the data are {found}; choose a kernel for {found}")]
    WrongKind { expected: &'static str, found: &'static str },

    #[error("expected {expected}, but the data have {found}; give the same columns as in training")]
    WrongShape { expected: Shape, found: Shape },

    #[error("the data have no {what}; give at least one")]
    Empty { what: &'static str },

    #[error("row {row}, column {column} is {value}; remove the row or fill in a finite number")]
    NotFinite { row: usize, column: usize, value: f64 },

    #[error(
        "row {row}, column {column} is {value}, but the kernel takes non-negative input only; \
         use counts or histograms, or another kernel"
    )]
    Negative { row: usize, column: usize, value: f64 },

    #[error("{0}")]
    Layout(String),

    #[error("`{kernel}` has no finite feature map; use the kernel itself or a Nystroem map")]
    NoFeatureMap { kernel: String },

    #[error(
        "the feature map would have {width:.4e} columns, past the limit of {limit}; \
         lower the degree or use the kernel itself"
    )]
    TooWide { width: f64, limit: usize },
}

impl Error {
    /// A kernel's or feature map's own complaint about its parameters or its data.
    pub fn invalid(owner: &str, problem: impl Into<String>) -> Self {
        Self::Invalid { owner: owner.into(), problem: problem.into() }
    }
}
