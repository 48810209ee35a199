//! Exact kernel ridge regression on the kernel's own features, for when its Gram matrix has too few digits.

use faer::{Mat, Par};
use mercer_solvers::Report;
use mercer_solvers::dense::product;

use crate::toolkit::coordinates::Coordinates;
use crate::toolkit::design::Design;
use crate::toolkit::training::Training;
use crate::toolkit::triangle::Triangle;
use crate::{Context, Dataset, Head, Machine, Result};

pub(super) struct Explicit<'a> {
    coordinates: &'a Coordinates,
    design: Design<'a>,
    triangle: Triangle,
    dataset: &'a Dataset<'a>,
    intercept: bool,
}

impl<'a> Explicit<'a> {
    pub fn new(
        coordinates: &'a Coordinates,
        dataset: &'a Dataset<'a>,
        intercept: bool,
        context: &'a Context,
    ) -> Result<Self> {
        let design = coordinates.design(dataset.data(), None, &context.compute)?;
        let triangle = Triangle::new(&design, dataset, Some(dataset.values()?), intercept, context)?;
        Ok(Self { coordinates, design, triangle, dataset, intercept })
    }

    /// Each row's target less its fitted value.
    fn residuals(&self, weights: &Mat<f64>, intercepts: &[f64]) -> Result<Mat<f64>> {
        let (fitted, targets) = (self.design.times(weights.as_ref())?, self.dataset.values()?);
        Ok(Mat::from_fn(targets.nrows(), targets.ncols(), |i, j| targets[(i, j)] - (fitted[(i, j)] + intercepts[j])))
    }

    /// The weighted mean squared leave-one-out error: each residual over 1 less its row's leverage.
    pub fn leave_one_out(&self, alpha: f64) -> Result<f64> {
        let (ridge, intercepts) = self.triangle.ridge(alpha)?;
        let residuals = self.residuals(&ridge.weights, &intercepts)?;
        let means = self.triangle.means();
        let total: f64 = self.dataset.all_weights().iter().sum();
        let mut error = 0.0;
        for rows in self.dataset.rows_in_use().chunks(1024) {
            let panel = self.design.panel(rows)?;
            let centered = Mat::from_fn(rows.len(), panel.ncols(), |i, j| panel[(i, j)] - means[j]);
            let whitened = product(centered.as_ref(), ridge.inverse_root.as_ref(), Par::Seq);
            for (&row, whitened) in rows.iter().zip(whitened.row_iter()) {
                let weight = self.dataset.weight(row);
                let leverage = weight * (whitened.squared_norm_l2() + f64::from(self.intercept) / total);
                error += weight * residuals.row(row).squared_norm_l2() / (1.0 - leverage).powi(2);
            }
        }
        Ok(error / total / residuals.ncols() as f64)
    }

    /// The model. It predicts by its weights, and keeps the kernel coefficients for those who read them.
    pub fn machine(&self, training: &Training<'_>, alpha: f64, head: Head) -> Result<Machine> {
        let (ridge, intercepts) = self.triangle.ridge(alpha)?;
        let coefficients = if alpha > 0.0 {
            // The system (K + alpha W⁻¹) a + b = y says that a is the weighted residual over alpha.
            let residuals = self.residuals(&ridge.weights, &intercepts)?;
            Mat::from_fn(residuals.nrows(), residuals.ncols(), |i, j| {
                self.dataset.weight(i) * residuals[(i, j)] / alpha
            })
        } else {
            self.least_norm_coefficients(&ridge.weights, &ridge.inverse_root)?
        };
        let primal = self.coordinates.primal(ridge.weights.as_ref());
        training.primal_machine(coefficients.as_ref(), primal, intercepts, head, Report::EXACT)
    }

    /// Without a penalty, a = W X (XᵀW X)⁺ w for the centered design X.
    fn least_norm_coefficients(&self, weights: &Mat<f64>, inverse_root: &Mat<f64>) -> Result<Mat<f64>> {
        let inner = product(inverse_root.transpose(), weights.as_ref(), Par::Seq);
        let directions = product(inverse_root.as_ref(), inner.as_ref(), Par::Seq);
        let (values, means) = (self.design.times(directions.as_ref())?, self.triangle.means());
        let shifts: Vec<f64> =
            directions.col_iter().map(|column| column.iter().zip(&means).map(|(a, b)| a * b).sum()).collect();
        Ok(Mat::from_fn(values.nrows(), values.ncols(), |i, j| self.dataset.weight(i) * (values[(i, j)] - shifts[j])))
    }
}
