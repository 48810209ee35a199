//! Mixed precision: when `f32` tiles may be used, and how wrong they can be. No other module decides that.
//!
//! `f32` tiles only ever guide a computation. Whatever they could have decided wrongly is computed
//! again in `f64`: an SVM's gradients near the KKT bounds, a label near the decision boundary, a
//! permutation's statistic near the observed one, the final residual of an iterative solve.
//!
//! The bound on a sum takes the errors of all its terms to have one sign, as those of duplicate
//! rows and of a wide kernel do. It thus grows with Σ |weight|, and not with the Euclidean norm.

use mercer_kernels::Float;

use crate::{Gram, Reuse};

/// The unit roundoff of `f32`.
pub(crate) const UNIT: f64 = <f32 as Float>::ROUNDING;

/// `f32` entries are handed out only if they are right to this share of the largest.
const ENTRY_ACCURACY: f64 = 1e-5;

/// They guide a solver only if they are right to this share.
const SOLVER_ACCURACY: f64 = 1e-4;

/// They guide the choice of labels while the bound on a score is within this share of its scale.
/// Past that, so many rows are scored again that `f64` alone is quicker.
const LABEL_ACCURACY: f64 = 0.6;

/// The longest run of additions in one `f32` lane of a vectorised dot product.
pub(crate) const LANE_TERMS: usize = 16;

/// The size of a kernel's values on some data, and a bound on their error in `f32` tiles.
#[derive(Debug, Clone, Copy, PartialEq)]
#[doc(alias = "mixed precision")]
pub struct ErrorBound {
    /// About the largest absolute value.
    pub magnitude: f64,
    /// The largest error of one entry. It is infinite where it cannot be bounded.
    pub entry: f64,
}

impl ErrorBound {
    /// Nothing is known, so only `f64` will do.
    pub const UNKNOWN: Self = Self { magnitude: 1.0, entry: f64::INFINITY };

    /// The bound on Σ weight × entry as a [`Submatrix`](crate::Submatrix) sums it, where `total` is Σ |weight|.
    pub fn of_sum(self, total: f64) -> f64 {
        // The lanes are then added in a tree of up to five levels, and the weights were rounded too.
        (self.entry + (summation(LANE_TERMS) + 2.0 * UNIT) * self.magnitude) * total
    }

    /// The same where a matrix product sums a whole tile's width of `terms` in one lane.
    pub fn of_product(self, terms: usize, total: f64) -> f64 {
        (self.entry + summation(terms) * self.magnitude) * total
    }

    pub(crate) fn suits_entries(self) -> bool {
        self.entry <= ENTRY_ACCURACY * self.magnitude
    }
}

/// The error of adding `terms` numbers one after another, as a share of the sum of their sizes.
///
/// Equal terms are the worst case, since each addition then rounds the same way. An addition is off
/// by at most half an ulp of the sum so far, and over a growing sum that comes to a third of a unit a
/// term. faer starts afresh every 512 terms.
pub(crate) fn summation(terms: usize) -> f64 {
    (1.0 + terms.min(512) as f64 / 3.0 + (terms / 512) as f64) * UNIT
}

/// The same for terms that differ, whose roundings do not agree: five standard deviations.
pub(crate) fn dithered_summation(terms: usize) -> f64 {
    summation(terms).min((1.0 + (terms.min(512) as f64).sqrt() + (terms / 512) as f64) * UNIT)
}

pub(crate) fn suits_labels(score_bound: f64, scale: f64) -> bool {
    score_bound <= LABEL_ACCURACY * scale
}

impl Gram<'_> {
    /// The error bound, if `f32` tiles may guide a solver on this matrix and would save it time.
    pub fn mixed_precision(&self) -> Option<ErrorBound> {
        // On very few rows, bounding the error and checking the answer take longer than f32 saves.
        let least = if self.is_worth(Reuse::Always) { 256 } else { 64 };
        let bound = (self.len() > least || self.compute().paths.large).then(|| self.error_bound())?;
        (bound.entry <= SOLVER_ACCURACY * bound.magnitude).then_some(bound)
    }
}
