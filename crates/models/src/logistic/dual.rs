//! The space of functions that exact kernel logistic regression searches.

use faer::{Mat, MatRef};
use mercer_solvers::newton::{Noise, Space};
use mercer_solvers::{MatrixError, Precision, Symmetric};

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
