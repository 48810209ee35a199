//! Puts a Gram matrix in front of the QP solver.

use mercer_gram::{Gram, Submatrix};
use mercer_solvers::qp::{self, BlockMut, Options, Problem, Solution, Tolerance};
use mercer_solvers::{MatrixError, Precision};

use crate::core::{Context, Result};

/// The dual problems on some rows of a Gram matrix. They share one cache.
pub struct Dual<'g> {
    matrix: Submatrix<'g>,
    len: usize,
}

impl<'g> Dual<'g> {
    /// The problems on `rows`, whose cache may take `allowance` bytes. A variable's row counts within them.
    pub fn new(gram: &'g Gram<'g>, rows: Vec<usize>, allowance: usize) -> Self {
        Self { len: rows.len(), matrix: Submatrix::new(gram, rows, allowance) }
    }

    /// A rough count of the multiply-adds in a solve on `len` rows.
    pub fn work(gram: &Gram<'_>, len: usize) -> f64 {
        0.25 * gram.cost() * (len as f64).powi(2)
    }

    /// Solves one of them, on the caller's threads.
    pub fn solve(
        &mut self,
        problem: &Problem,
        tolerance: Tolerance,
        shrinking: bool,
        context: &Context,
    ) -> mercer_solvers::Result<Solution> {
        let options = Options { tolerance, shrinking, arch: context.compute.arch() };
        qp::solve(self, problem, &options, context.observer())
    }

    /// Solves the only problem of a fit, with the whole memory budget.
    pub fn solve_alone(
        gram: &Gram<'_>,
        rows: &[usize],
        problem: &Problem,
        tolerance: f64,
        shrinking: bool,
        context: &Context,
    ) -> Result<Solution> {
        Ok(context.compute.install(Self::work(gram, rows.len()), |_| {
            Dual::new(gram, rows.to_vec(), context.compute.memory).solve(
                problem,
                Tolerance::Absolute(tolerance),
                shrinking,
                context,
            )
        })?)
    }
}

impl qp::Matrix for Dual<'_> {
    fn rows(&self) -> usize {
        self.len
    }

    fn block(&mut self, indices: &[usize], out: BlockMut<'_>, stride: usize) -> Result<(), MatrixError> {
        Ok(match out {
            BlockMut::Single(out) => self.matrix.block_f32(indices, out, stride),
            BlockMut::Double(out) => self.matrix.block_f64(indices, out, stride),
        }?)
    }

    fn add_product(
        &mut self,
        precision: Precision,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<(), MatrixError> {
        Ok(match precision {
            Precision::Single => self.matrix.add_product_f32(rows, columns, weights, out),
            Precision::Double => self.matrix.add_product_f64(rows, columns, weights, out),
        }?)
    }

    fn single_error(&self) -> Option<f64> {
        self.matrix.gram().mixed_precision().map(|bound| bound.of_sum(1.0))
    }
}
