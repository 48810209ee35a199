/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why kernel values could not be computed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Kernel(#[from] mercer_kernels::Error),

    #[error(
        "a precomputed training matrix must be square, not {rows} x {columns}; give the kernel \
         value of every training row with every other"
    )]
    NotSquare { rows: usize, columns: usize },

    #[error(
        "the precomputed matrix is not symmetric: entry ({row}, {column}) is {value} and its mirror \
         is {mirror}; give K(X, X), with rows and columns in the same order"
    )]
    Asymmetric { row: usize, column: usize, value: f64, mirror: f64 },

    #[error("the kernel's values overflow or are undefined on these data; rescale the data or change its parameters")]
    Overflow,

    #[error(
        "{what} needs {:.0} MiB, but the memory budget is {:.0} MiB; {remedy}, or raise the budget",
        needed / MIB, *budget as f64 / MIB
    )]
    OverBudget { what: String, needed: f64, budget: usize, remedy: &'static str },

    #[error("{what} needs {:.0} MiB, which the system will not give this process; {remedy}", needed / MIB)]
    OutOfMemory { what: String, needed: f64, remedy: &'static str },

    #[error("{0}")]
    Mismatch(String),

    #[error("the eigenvalues did not converge; rescale the data")]
    NoEigenvalues,

    #[error("cancelled")]
    Cancelled,
}

const MIB: f64 = (1 << 20) as f64;
