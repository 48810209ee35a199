use std::fmt;

use mercer_kernels::OwnedData;

/// Which rows a model's function is built on.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
#[doc(alias("inducing points", "landmarks"))]
pub enum Centers {
    /// Every training row: the exact model.
    #[default]
    All,
    /// This many training rows, drawn uniformly, except that a classifier gives every class some.
    Uniform(usize),
    /// Training rows drawn by randomly pivoted Cholesky, which favours those that the others do
    /// not explain. It takes longer, and needs fewer centers for the same error.
    Pivoted {
        /// How many.
        pivoted: usize,
    },
    /// These rows.
    Given(OwnedData),
}

impl From<usize> for Centers {
    fn from(count: usize) -> Self {
        Self::Uniform(count)
    }
}

impl From<OwnedData> for Centers {
    fn from(rows: OwnedData) -> Self {
        Self::Given(rows)
    }
}

impl fmt::Display for Centers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => write!(f, "all"),
            Self::Uniform(count) => write!(f, "{count}"),
            Self::Pivoted { pivoted } => write!(f, "{pivoted} pivoted"),
            Self::Given(rows) => write!(f, "{} given", rows.view().len()),
        }
    }
}
