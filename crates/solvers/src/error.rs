/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A matrix's own failure, which a solver passes on.
pub type MatrixError = Box<dyn std::error::Error + Send + Sync>;

/// Why a solver has no answer at all. One that merely stops short says so in its report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Matrix(#[from] MatrixError),

    #[error("the problem is not well formed: {0}")]
    Malformed(&'static str),

    #[error("no point satisfies both the bounds and the sums")]
    Infeasible,

    #[error("the two groups have no margin between them")]
    NoMargin,

    #[error("the numbers overflowed; rescale the data or change the parameters")]
    Overflow,

    #[error("the kernel matrix is not positive semi-definite, which this model needs; choose another kernel")]
    Indefinite,

    #[error(
        "this needs the whole {rows} x {rows} matrix and {:.0} MiB, more than the memory at hand; use a Nystroem \
         approximation (2000 centers, say), fewer rows or a larger memory budget",
        needed / 1048576.0
    )]
    TooLarge { rows: usize, needed: f64 },

    #[error(
        "the kernel's values are so large that rounding in them would decide the model; standardise the columns, \
         remove outliers, or regularise more"
    )]
    IllConditioned,

    #[error("cancelled")]
    Cancelled,
}
