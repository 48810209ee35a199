//! Newton's method in any space of functions, for |f|² / 2 + Σ loss(score of a row).
//!
//! Each step is solved roughly by preconditioned conjugate gradients (Lin, Weng and Keerthi, "Trust region
//! Newton method for logistic regression", 2008). The same steps serve weights on features and coefficients
//! on a kernel. The losses, with their line searches and tests of optimality, are [`logistic`](crate::logistic)
//! and [`hinge`](crate::hinge).

use faer::{Mat, MatRef};

use crate::dense::{add_scaled, dot};
use crate::{Error, MatrixError, Result};

/// Functions on the training rows, each given by a column of coordinates.
///
/// In a *dual* space the coordinates are kernel coefficients. Every gradient then has K as a
/// factor, which is left out: the provided methods are right as they are.
pub trait Space {
    /// The number of coordinates.
    fn dimension(&self) -> usize;
    /// The noise in K if it is a dual space, and otherwise `None`.
    fn dual_noise(&self) -> Option<Noise> {
        None
    }
    /// The values of functions at the rows.
    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError>;
    /// The gradient in the coordinates, from the gradient in the scores.
    fn pull_back(&self, by_scores: Mat<f64>) -> Result<Mat<f64>, MatrixError> {
        Ok(by_scores)
    }
    /// The gradient of |f|² / 2.
    fn penalty(&self, coordinates: MatRef<'_, f64>) -> Mat<f64> {
        coordinates.to_owned()
    }
    /// The inverse of [`Space::penalty`].
    fn inverse_penalty(&self, gradient: MatRef<'_, f64>) -> Mat<f64> {
        gradient.to_owned()
    }
    /// The Hessian of the loss times `direction`, which has scores only in a dual space.
    fn loss_hessian_times(&self, curvature: &Curvature<'_>, direction: &Functions) -> Result<Gradient, MatrixError> {
        let mut by_scores = direction.scores.clone();
        let mut values = vec![0.0; by_scores.ncols()];
        for row in 0..by_scores.nrows() {
            values.iter_mut().enumerate().for_each(|(function, value)| *value = direction.value(row, function));
            curvature.multiply(row, &mut values);
            values.iter().enumerate().for_each(|(function, &value)| by_scores[(row, function)] = value);
        }
        Gradient::of_loss(self, by_scores)
    }
    /// Lets the space fit its preconditioner to a new curvature.
    fn update_preconditioner(&self, _curvature: &Curvature<'_>) -> Result<(), MatrixError> {
        Ok(())
    }
    /// An approximate inverse of the Hessian times a gradient: coordinates, and intercepts.
    fn precondition(&self, gradient: &Gradient) -> (Mat<f64>, Mat<f64>) {
        let Gradient { coordinates, intercepts } = gradient;
        (coordinates.clone(), Mat::from_fn(1, intercepts.ncols(), |_, j| self.intercept_step() * intercepts[(0, j)]))
    }
    /// The reciprocal of a typical curvature in an intercept; 0 for a model without one.
    fn intercept_step(&self) -> f64;
}

/// How far the eigenvalues of K may be off.
#[derive(Debug, Clone, Copy, Default)]
pub struct Noise {
    /// By rounding in its products.
    pub rounding: f64,
    /// How far below zero they may lie before K counts as indefinite.
    pub tolerated: f64,
}

/// The second derivatives of each row's loss by its scores.
#[derive(Debug, Clone, Copy)]
pub struct Curvature<'a> {
    /// One number a row. With several scores, it is their mean curvature.
    pub weights: &'a [f64],
    /// With several scores, each row's cost and probabilities p: its Hessian is cost × (diag p - p pᵀ).
    pub softmax: Option<(&'a [f64], MatRef<'a, f64>)>,
}

impl Curvature<'_> {
    /// Multiplies `values`, one for each score, by the Hessian of `row`.
    pub fn multiply(&self, row: usize, values: &mut [f64]) {
        let Some((costs, probabilities)) = self.softmax else { return values[0] *= self.weights[row] };
        let probabilities = probabilities.row(row);
        let mean: f64 = values.iter().zip(probabilities.iter()).map(|(value, p)| value * p).sum();
        for (value, p) in values.iter_mut().zip(probabilities.iter()) {
            *value = costs[row] * p * (*value - mean);
        }
    }
}

/// Functions with intercepts.
#[derive(Debug, Clone)]
pub struct Functions {
    /// A column for each function.
    pub coordinates: Mat<f64>,
    /// One row.
    pub intercepts: Mat<f64>,
    /// Their values at the rows, without the intercepts.
    pub scores: Mat<f64>,
}

impl Functions {
    /// `count` functions that are zero at each of `rows` rows.
    pub fn zero(space: &dyn Space, rows: usize, count: usize) -> Self {
        let zeros = |rows| Mat::zeros(rows, count);
        Self { coordinates: zeros(space.dimension()), intercepts: zeros(1), scores: zeros(rows) }
    }

    pub(crate) fn add(&mut self, factor: f64, other: &Self) {
        add_scaled(self.coordinates.as_mut(), factor, other.coordinates.as_ref());
        add_scaled(self.intercepts.as_mut(), factor, other.intercepts.as_ref());
        add_scaled(self.scores.as_mut(), factor, other.scores.as_ref());
    }

    /// The score of one function at one row, with its intercept.
    pub fn value(&self, row: usize, function: usize) -> f64 {
        self.scores[(row, function)] + self.intercepts[(0, function)]
    }

    /// The sum of the functions' squared norms.
    pub(crate) fn squared_norm(&self, space: &dyn Space) -> f64 {
        pair(space, &space.penalty(self.coordinates.as_ref()), self)
    }
}

/// A gradient, with a column for each function.
#[derive(Debug, Clone)]
pub struct Gradient {
    /// In the coordinates.
    pub coordinates: Mat<f64>,
    /// In the intercepts: one row.
    pub intercepts: Mat<f64>,
}

impl Gradient {
    /// The gradient of a loss, from that in the scores.
    pub(crate) fn of_loss(space: &(impl Space + ?Sized), by_scores: Mat<f64>) -> Result<Self, MatrixError> {
        let intercepts = Mat::from_fn(1, by_scores.ncols(), |_, function| by_scores.col(function).sum());
        Ok(Self { coordinates: space.pull_back(by_scores)?, intercepts })
    }

    /// Adds the gradient of the penalty.
    pub(crate) fn penalized(mut self, space: &dyn Space, at: &Functions) -> Self {
        add_scaled(self.coordinates.as_mut(), 1.0, space.penalty(at.coordinates.as_ref()).as_ref());
        self
    }

    /// The derivative in the direction `along`.
    pub(crate) fn slope(&self, space: &dyn Space, along: &Functions) -> f64 {
        pair(space, &self.coordinates, along) + inner(&self.intercepts, &along.intercepts)
    }
}

pub(crate) fn inner(left: &Mat<f64>, right: &Mat<f64>) -> f64 {
    left.col_iter().zip(right.col_iter()).map(|(left, right)| dot(left, right)).sum()
}

fn pair(space: &dyn Space, gradient: &Mat<f64>, with: &Functions) -> f64 {
    inner(gradient, if space.dual_noise().is_some() { &with.scores } else { &with.coordinates })
}

/// Only a dual space needs the scores of each direction, for its inner products.
fn preconditioned(space: &dyn Space, gradient: &Gradient) -> Result<Functions> {
    let (coordinates, intercepts) = space.precondition(gradient);
    let is_dual = space.dual_noise().is_some();
    let scores = if is_dual { space.scores(coordinates.as_ref())? } else { Mat::zeros(0, coordinates.ncols()) };
    Ok(Functions { coordinates, intercepts, scores })
}

/// Solves H step = gradient until the residual's energy falls to `share` of what it was. `proceed` is asked
/// before each product.
pub(crate) fn step(
    space: &dyn Space,
    curvature: &Curvature<'_>,
    gradient: &Gradient,
    share: f64,
    proceed: &mut dyn FnMut() -> Result<bool>,
) -> Result<Functions> {
    let mut residual = gradient.clone();
    let mut descent = preconditioned(space, &residual)?;
    let mut direction = descent.clone();
    let mut step = Functions::zero(space, descent.scores.nrows(), descent.scores.ncols());
    let mut energy = residual.slope(space, &descent);
    let first = energy;
    for steps in 0.. {
        // In a dual space the energy is rᵀ K r, so rounding in it grows with the part of r that
        // K does not see. That part needs no solving, and is taken whole so that it vanishes.
        let Noise { rounding, tolerated } = space.dual_noise().unwrap_or_default();
        let [rounding, tolerated] = [rounding, tolerated].map(|noise| noise * residual.coordinates.squared_norm_l2());
        if energy < -tolerated && rounding > 0.0 {
            return Err(Error::Indefinite);
        }
        if energy <= 100.0 * rounding {
            step.add(f64::from(rounding > 0.0), &descent);
            break;
        }
        if energy <= share * first || steps == 1000 || !proceed()? {
            break;
        }
        let image = space.loss_hessian_times(curvature, &direction)?.penalized(space, &direction);
        let bend = image.slope(space, &direction);
        if bend <= 0.0 {
            break;
        }
        step.add(energy / bend, &direction);
        add_scaled(residual.coordinates.as_mut(), -energy / bend, image.coordinates.as_ref());
        add_scaled(residual.intercepts.as_mut(), -energy / bend, image.intercepts.as_ref());
        descent = preconditioned(space, &residual)?;
        let before = std::mem::replace(&mut energy, residual.slope(space, &descent));
        let mut next = descent.clone();
        next.add(energy / before, &direction);
        direction = next;
    }
    if space.dual_noise().is_none() {
        step.scores = space.scores(step.coordinates.as_ref())?;
    }
    if step.scores.is_all_finite() { Ok(step) } else { Err(Error::Overflow) }
}
