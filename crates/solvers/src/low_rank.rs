//! Randomly pivoted Cholesky: K ≈ F Fᵀ from a few of K's columns.
//!
//! Each pivot is sampled at random in proportion to the diagonal of K - F Fᵀ (Chen, Epperly,
//! Tropp and Webber, "Randomly pivoted Cholesky", 2022). Pivots are drawn in blocks, so that the
//! work is matrix products.

use faer::Mat;
use rand::RngExt;

use crate::dense::{Cholesky, add_product};
use crate::{Progress, Resources, Result, Symmetric};

/// A factor and the columns that it was built from.
#[derive(Debug, Clone)]
pub struct LowRank {
    /// F, with a column for each pivot.
    pub factor: Mat<f64>,
    /// The chosen columns.
    pub pivots: Vec<usize>,
    /// The weighted trace of K - F Fᵀ.
    pub remainder: f64,
}

/// Factors a positive semi-definite matrix until the rank is `most` or the weighted trace of the
/// remainder is down to `enough`.
pub fn factor(
    matrix: &dyn Symmetric,
    weights: &[f64],
    most: usize,
    enough: f64,
    resources: Resources<'_>,
) -> Result<LowRank> {
    let (n, par, mut rng) = (matrix.rows(), resources.par, resources.rng());
    let mut residual_diagonal = matrix.diagonal_entries();
    // What is left of a row is rounding once it is this small beside the row's own entry.
    let least: Vec<f64> = residual_diagonal.iter().map(|own| 1e-13 * own).collect();
    let (mut factor, mut pivots) = (matrix.room_for(most.min(n)), Vec::new());
    let mut columns = matrix.room_for(most.min(96));
    loop {
        let mut remainder = 0.0;
        let shares = residual_diagonal.iter().zip(&least).zip(weights);
        let shares = shares.map(|((&own, &least), weight)| if own > least.max(0.0) { own * weight } else { 0.0 });
        let mut cdf = Vec::with_capacity(n);
        for share in shares {
            remainder += share;
            cdf.push(remainder);
        }
        let rank = pivots.len();
        if rank >= most.min(n) || remainder <= enough {
            return Ok(LowRank { factor, pivots, remainder });
        }
        resources.observer.limit_reached(Progress { iterations: 0, gap: remainder, tolerance: enough }, u64::MAX)?;
        let mut draw = || {
            let level = rng.random::<f64>() * remainder;
            cdf.partition_point(|&step| step <= level).min(n - 1)
        };
        let mut drawn: Vec<usize> = (0..(most / 8).clamp(1, 96).min(most - rank)).map(|_| draw()).collect();
        drawn.sort_unstable();
        drawn.dedup();

        columns.resize_with(n, drawn.len(), |_, _| 0.0);
        matrix.write_columns(&drawn, columns.as_mut())?;
        let known = Mat::from_fn(rank, drawn.len(), |i, j| factor[(drawn[j], i)]);
        add_product(columns.as_mut(), -1.0, factor.as_ref(), known.as_ref(), par);
        // Pivots of one block may explain each other; those that add little are dropped.
        let core = Mat::from_fn(drawn.len(), drawn.len(), |i, j| columns[(drawn[i], j)]);
        let threshold = 1e-6 * core.norm_max();
        let core = Cholesky::pivoted(core, threshold, faer::Par::Seq)?;
        let mixing = core.unwhiten(Mat::identity(core.pivots().len(), core.pivots().len()), faer::Par::Seq);
        factor.resize_with(n, rank + mixing.ncols(), |_, _| 0.0);
        add_product(factor.subcols_mut(rank, mixing.ncols()), 1.0, columns.as_ref(), mixing.as_ref(), par);
        for column in rank..factor.ncols() {
            residual_diagonal
                .iter_mut()
                .zip(factor.col_as_slice(column))
                .for_each(|(own, entry)| *own -= entry * entry);
        }
        // A block that gave nothing is not drawn again, so the loop ends whatever the matrix is.
        drawn.iter().filter(|_| core.pivots().is_empty()).for_each(|&row| residual_diagonal[row] = 0.0);
        pivots.extend(core.pivots().iter().map(|&place| drawn[place]));
        pivots[rank..].iter().for_each(|&row| residual_diagonal[row] = 0.0);
    }
}
