//! The quadratic programme behind every support vector machine:
//!
//! ```text
//! minimise    1/2 βᵀ K β - targetᵀ β
//! subject to  lower ≤ β ≤ upper,  and  Σ β = a given sum over each of one or two groups.
//! ```
//!
//! In LIBSVM's terms (Chang and Lin, 2011, section 4.1), β = y α and `target` = -y p. The *residual*
//! of a variable, its target less (K β) at its row, is then -y ∇f(α). A variable that can rise is in
//! I_up, and one that can fall is in I_low. In each group, the KKT conditions are
//!
//! ```text
//! m(α) = the largest residual in I_up  ≤  M(α) = the smallest residual in I_low.
//! ```
//!
//! The *gap* is the KKT violation m(α) - M(α), not the duality gap. The residual that the free
//! variables share is the *offset*: the intercept b, or LIBSVM's -ρ.
//!
//! The method is decomposition (Joachims, "Making large-scale SVM learning practical", 1999)
//! with a large working set (Wen and others, "ThunderSVM", 2018). Each round:
//!
//! 1. keeps the free variables of the last working set and samples KKT violators to join them (`select`);
//! 2. runs second-order SMO on that set's own block (`smo`; Fan, Chen and Lin, 2005), and
//!    Newton's method where SMO zigzags (`newton`);
//! 3. updates all residuals with one product, and shrinks variables that have settled (`active`).
//!
//! It works in mixed precision: `f32` entries serve while their error bound is small (`rounding`).
//! Residuals that could decide convergence are then recomputed in `f64` (`solver`).

mod active;
mod newton;
mod problem;
mod rounding;
mod select;
mod smo;
mod solver;

use faer::MatRef;
use pulp::Arch;

pub use problem::{Problem, Variable};

use crate::{MatrixError, Observer, Precision, Report, Result};

/// Where a square block is to be written, in the precision that is wanted.
#[allow(missing_docs)]
pub enum BlockMut<'a> {
    Single(&'a mut [f32]),
    Double(&'a mut [f64]),
}

/// A symmetric matrix. Whether its entries are stored, cached or recomputed is its own business.
pub trait Matrix {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// Writes K[indices, indices] row after row, `stride` values apart. An index may repeat.
    fn block(&mut self, indices: &[usize], out: BlockMut<'_>, stride: usize) -> Result<(), MatrixError>;

    /// `out += K[rows, columns] * weights`. `rows` ascend.
    fn add_product(
        &mut self,
        precision: Precision,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<(), MatrixError>;

    /// A bound on the error of a single-precision product, for each unit of Σ |weight|, if such products
    /// are worth using.
    fn single_error(&self) -> Option<f64> {
        None
    }
}

impl Matrix for MatRef<'_, f64> {
    fn rows(&self) -> usize {
        self.nrows()
    }

    fn block(&mut self, indices: &[usize], mut out: BlockMut<'_>, stride: usize) -> Result<(), MatrixError> {
        for (i, &row) in indices.iter().enumerate() {
            for (j, &column) in indices.iter().enumerate() {
                match &mut out {
                    BlockMut::Single(out) => out[i * stride + j] = self[(row, column)] as f32,
                    BlockMut::Double(out) => out[i * stride + j] = self[(row, column)],
                }
            }
        }
        Ok(())
    }

    fn add_product(
        &mut self,
        _: Precision,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<(), MatrixError> {
        for (out, &row) in out.iter_mut().zip(rows) {
            *out += columns.iter().zip(weights).map(|(&column, weight)| self[(row, column)] * weight).sum::<f64>();
        }
        Ok(())
    }
}

/// The KKT violation at which to stop: LIBSVM's ε.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Tolerance {
    /// In the units of the targets.
    Absolute(f64),
    /// As a share of the margin, which is half of group 1's offset less group 0's. The report's
    /// gap is such a share too.
    OfMargin(f64),
}

/// How to solve.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// When to stop.
    pub tolerance: Tolerance,
    /// Whether to set aside variables that have settled at a bound (LIBSVM's `-h`). It changes only the speed.
    pub shrinking: bool,
    /// The vector instructions to use.
    pub arch: Arch,
}

impl Default for Options {
    fn default() -> Self {
        Self { tolerance: Tolerance::Absolute(1e-3), shrinking: true, arch: Arch::new() }
    }
}

/// An optimal point, or the best that was reached.
#[derive(Debug, Clone, PartialEq)]
pub struct Solution {
    /// For each row, the sum of its variables.
    pub coefficients: Vec<f64>,
    /// K times the coefficients, at each row that has a variable, even one that is fixed at 0.
    pub products: Vec<f64>,
    /// Each group's offset. Where a range of them is optimal, its middle, or its one finite end.
    pub offsets: [f64; 2],
    /// Why the solver stopped.
    pub report: Report,
}

/// Solves the problem. With an indefinite matrix the answer is a stationary point.
pub fn solve(
    matrix: &mut dyn Matrix,
    problem: &Problem,
    options: &Options,
    observer: &dyn Observer,
) -> Result<Solution> {
    solver::Solver::new(matrix, problem, options)?.run(observer)
}
