//! When a kernel value is kept, and when it is computed again. No other module holds such a threshold.
//!
//! An entry's *cost* is roughly its multiply-adds. Keeping it pays once that passes the cost of
//! storing it and reading it back, which depends on how it will be read.

use crate::Compute;

/// A way to use a kernel value again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reuse {
    /// From a stored rows-by-centers matrix, read in order many times.
    Stream,
    /// As its mirror image, while a whole matrix is written.
    Mirror,
    /// From a cache of columns or tiles, or from a table of distances.
    Cache,
    /// Picked out of cached columns one entry at a time.
    Gather,
    /// In any way at all: it is computed once, in one precision, even if it is needed only twice.
    Always,
}

impl Reuse {
    /// The cost above which it pays. Each was measured on AVX2 and AVX-512.
    fn break_even(self) -> f64 {
        match self {
            Self::Stream => 40.0,
            Self::Mirror => 60.0,
            Self::Cache => 80.0,
            Self::Gather => 200.0,
            Self::Always => 300.0,
        }
    }
}

impl Compute {
    /// Whether an entry of this cost is worth `reuse`.
    pub fn is_worth(&self, reuse: Reuse, cost: f64) -> bool {
        self.paths.cost.map_or(cost, f64::from) > reuse.break_even()
    }

    /// After how many products with a whole Gram matrix its tiles are stored. A cheap entry is
    /// computed almost as soon as it is read back, so a large matrix of them pays only over many.
    pub fn products_before_storing(&self, rows: usize, cost: f64) -> usize {
        if self.is_worth(Reuse::Cache, cost) || rows < 3000 && !self.paths.large { 0 } else { 12 }
    }
}
