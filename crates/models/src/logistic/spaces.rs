//! The spaces of functions that the logistic solver searches.

use faer::{Mat, MatRef, Par};
use mercer_solvers::dense::{add_product, product};
use mercer_solvers::logistic::{Noise, Space};
use mercer_solvers::{MatrixError, Precision, Symmetric};

use crate::toolkit::design::Design;
use crate::toolkit::sums::EquilibratedCholesky;

/// Functions by their kernel coefficients.
pub(super) struct Dual<'a> {
    pub matrix: &'a dyn Symmetric,
    pub precision: Precision,
    pub noise: Noise,
    pub intercept_step: f64,
}

impl Space for Dual<'_> {
    fn dimension(&self) -> usize {
        self.matrix.rows()
    }

    fn dual_noise(&self) -> Option<Noise> {
        Some(self.noise)
    }

    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        self.matrix.apply(coordinates, self.precision)
    }

    fn intercept_step(&self) -> f64 {
        self.intercept_step
    }
}

/// A guess at the Hessian, to precondition with.
pub(super) enum Hessian {
    Factored(EquilibratedCholesky),
    Diagonal(Vec<f64>),
}

/// Functions by their weights on the centered columns of a design.
pub(super) struct Primal<'a> {
    pub design: &'a Design<'a>,
    pub means: MatRef<'a, f64>,
    pub metric: Option<MatRef<'a, f64>>,
    pub hessian: Hessian,
    pub intercept_step: f64,
}

impl Space for Primal<'_> {
    fn dimension(&self) -> usize {
        self.design.width()
    }

    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        let (scores, shifts) = (self.design.times(coordinates)?, product(self.means, coordinates, Par::Seq));
        Ok(Mat::from_fn(scores.nrows(), scores.ncols(), |i, j| scores[(i, j)] - shifts[(0, j)]))
    }

    fn pull_back(&self, by_scores: Mat<f64>) -> Result<Mat<f64>, MatrixError> {
        let mut gradient = self.design.transposed_times(by_scores.as_ref())?;
        let totals = Mat::from_fn(1, by_scores.ncols(), |_, j| by_scores.col(j).sum());
        add_product(gradient.as_mut(), -1.0, self.means.transpose(), totals.as_ref(), Par::Seq);
        Ok(gradient)
    }

    fn penalty(&self, coordinates: MatRef<'_, f64>) -> Mat<f64> {
        self.metric.map_or_else(|| coordinates.to_owned(), |metric| product(metric, coordinates, Par::Seq))
    }

    fn precondition(&self, gradient: MatRef<'_, f64>) -> Mat<f64> {
        match &self.hessian {
            Hessian::Factored(factor) => factor.solve(gradient),
            Hessian::Diagonal(diagonal) => {
                Mat::from_fn(gradient.nrows(), gradient.ncols(), |i, j| gradient[(i, j)] / diagonal[i])
            }
        }
    }

    fn intercept_step(&self) -> f64 {
        self.intercept_step
    }
}
