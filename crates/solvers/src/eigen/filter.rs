//! The leading eigenvectors of a small semi-definite matrix, by Chebyshev-filtered subspace
//! iteration (Zhou, Saad, Tiago and Chelikowsky, 2006).
//!
//! It takes more products than a Krylov method, but its projected problem stays the size of one
//! block. On a small matrix, solving that problem is what takes the time.

use faer::{Mat, MatRef, Par};

use crate::Result;
use crate::dense::{add_product, eigenpairs, orthonormal, product};

/// A spectrum that needs more products than this is too flat for the method.
const MOST_PRODUCTS: f64 = 100.0;

/// The most that one filter may favour the first vector over the last that is wanted. The digits
/// that this costs must be left when the vectors are made orthogonal again.
const LARGEST_SPREAD: f64 = 1e7;

/// Ritz pairs, largest first.
pub struct Filtered {
    pub values: Vec<f64>,
    pub vectors: Mat<f64>,
    /// What the `gap` function made of them.
    pub gap: f64,
    pub rounds: u64,
}

/// Refines `block` until `gap(values, residuals)` of its first `count` pairs is within `tolerance`, or
/// that seems far off. `None` if the matrix has an eigenvalue below `-noise`.
pub fn refine(
    matrix: MatRef<'_, f64>,
    mut block: Mat<f64>,
    (count, tolerance, noise): (usize, f64, f64),
    gap: impl Fn(&[f64], MatRef<'_, f64>) -> f64,
    par: Par,
) -> Result<Option<Filtered>> {
    // Random vectors say nothing of where the spectrum lies, but their images do.
    block = product(matrix, block.as_ref(), par);
    let (mut products, mut rounds) = (1, 0);
    loop {
        let basis = orthonormal(block);
        let images = product(matrix, basis.as_ref(), par);
        let (values, coordinates) = eigenpairs(product(basis.transpose(), images.as_ref(), Par::Seq).as_ref())?;
        let [vectors, images] = [basis, images].map(|side| product(side.as_ref(), coordinates.as_ref(), Par::Seq));
        let last = values[values.len() - 1];
        if last < -noise {
            return Ok(None);
        }
        let residuals = Mat::from_fn(vectors.nrows(), count, |i, j| images[(i, j)] - values[j] * vectors[(i, j)]);
        let gap = gap(&values, residuals.as_ref());
        // The polynomial stays within ±1 from 0 to `last`, and beyond grows by e^growth a degree.
        let growth = |value: f64| (2.0 * value / last - 1.0).acosh();
        let (first, wanted) = (growth(values[0]), growth(values[count - 1]));
        let needed = (gap / tolerance).ln() / wanted + 1.0;
        rounds += 1;
        if gap <= tolerance || last <= noise || rounds > 1 && products as f64 + needed > MOST_PRODUCTS {
            return Ok(Some(Filtered { values, vectors, gap, rounds }));
        }
        let degree = needed.min(LARGEST_SPREAD.ln() / (first - wanted)).min(100.0 / first);
        let degree = (degree as usize).clamp(1, 4 * rounds as usize);
        // T₁ = S v and Tₖ₊₁ = 2 S Tₖ - Tₖ₋₁, where S = 2 A / last - I.
        block = Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| 2.0 / last * images[(i, j)] - vectors[(i, j)]);
        let mut before = vectors;
        for _ in 1..degree {
            faer::zip!(&mut before, &block).for_each(|faer::unzip!(next, now)| *next = -2.0 * *now - *next);
            add_product(before.as_mut(), 4.0 / last, matrix, block.as_ref(), par);
            std::mem::swap(&mut before, &mut block);
        }
        products += degree;
    }
}
