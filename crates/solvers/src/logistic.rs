//! Logistic regression in any space of functions: minimise |f|² / 2 + Σ cost × log-loss.
//!
//! It is Newton's method, with each step solved roughly by conjugate gradients (Lin, Weng and
//! Keerthi, "Trust region Newton method for logistic regression", 2008, with a line search). One
//! product with the data a step serves weights on features and coefficients on a kernel alike.

use faer::{Mat, MatRef};

use crate::dense::{add_scaled, dot};
use crate::{Error, MatrixError, Observer, Progress, Report, Result, Stop};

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
    /// An approximate inverse of the Hessian times a gradient.
    fn precondition(&self, gradient: MatRef<'_, f64>) -> Mat<f64> {
        gradient.to_owned()
    }
    /// The same for an intercept; 0 for a model without one.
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

/// Each row's class, and the weight of its loss: C times its own.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Problem<'a> {
    pub classes: &'a [usize],
    pub class_count: usize,
    pub costs: &'a [f64],
    /// The solver stops when a Newton step changes no score by more than this.
    pub tolerance: f64,
}

/// Functions with intercepts: one for two classes, and otherwise one a class.
#[derive(Debug, Clone)]
pub struct Functions {
    /// A column for each function.
    pub coordinates: Mat<f64>,
    /// One row.
    pub intercepts: Mat<f64>,
    /// Their values at the rows, without the intercepts.
    pub scores: Mat<f64>,
}

/// The fitted functions.
#[derive(Debug, Clone)]
pub struct Solution {
    /// The functions themselves.
    pub functions: Functions,
    /// Each row's cost × (its class - its probability). At the optimum these are the kernel coefficients.
    pub multipliers: Mat<f64>,
    /// How the solve ended. It counts products with the data.
    pub report: Report,
}

impl Functions {
    fn add(&mut self, factor: f64, other: &Self) {
        add_scaled(self.coordinates.as_mut(), factor, other.coordinates.as_ref());
        add_scaled(self.intercepts.as_mut(), factor, other.intercepts.as_ref());
        add_scaled(self.scores.as_mut(), factor, other.scores.as_ref());
    }

    fn value(&self, row: usize, function: usize) -> f64 {
        self.scores[(row, function)] + self.intercepts[(0, function)]
    }
}

/// A gradient in the coordinates and in the intercepts.
struct Gradient(Mat<f64>, Mat<f64>);

struct Solver<'a> {
    space: &'a dyn Space,
    problem: Problem<'a>,
    functions: usize,
}

fn inner(left: &Mat<f64>, right: &Mat<f64>) -> f64 {
    left.col_iter().zip(right.col_iter()).map(|(left, right)| dot(left, right)).sum()
}

/// Turns log-odds into probabilities, and returns the logarithm of their normaliser.
pub fn softmax(values: &mut [f64]) -> f64 {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    values.iter_mut().for_each(|value| *value = (*value - top).exp());
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    top + total.ln()
}

impl Solver<'_> {
    /// The class of the first function: with two classes, the first has a score of 0.
    fn first(&self) -> usize {
        self.problem.class_count - self.functions
    }

    fn pair(&self, gradient: &Mat<f64>, with: &Functions) -> f64 {
        inner(gradient, if self.space.dual_noise().is_some() { &with.scores } else { &with.coordinates })
    }

    fn slope(&self, gradient: &Gradient, along: &Functions) -> f64 {
        self.pair(&gradient.0, along) + inner(&gradient.1, &along.intercepts)
    }

    /// The objective, and each function's probability at each row.
    fn evaluate(&self, at: &Functions) -> (f64, Mat<f64>) {
        let Problem { classes, class_count, costs, .. } = self.problem;
        let (mut probabilities, mut odds) = (Mat::zeros(classes.len(), self.functions), vec![0.0; class_count]);
        let mut objective = 0.5 * self.pair(&self.space.penalty(at.coordinates.as_ref()), at);
        for (row, (&class, cost)) in classes.iter().zip(costs).enumerate() {
            odds[0] = 0.0;
            odds[self.first()..].iter_mut().enumerate().for_each(|(function, odds)| *odds = at.value(row, function));
            objective += cost * (-odds[class] + softmax(&mut odds));
            odds[self.first()..]
                .iter()
                .enumerate()
                .for_each(|(function, &share)| probabilities[(row, function)] = share);
        }
        (objective, probabilities)
    }

    /// `sign` times the gradient of the loss in the scores.
    fn loss_gradient(&self, probabilities: &Mat<f64>, sign: f64) -> Mat<f64> {
        let Problem { classes, costs, .. } = self.problem;
        Mat::from_fn(classes.len(), self.functions, |row, f| {
            sign * costs[row] * (probabilities[(row, f)] - f64::from(classes[row] == self.first() + f))
        })
    }

    fn gradient(&self, by_scores: Mat<f64>, at: &Functions) -> Result<Gradient> {
        let by_intercepts = Mat::from_fn(1, self.functions, |_, function| by_scores.col(function).sum());
        let mut by_coordinates = self.space.pull_back(by_scores)?;
        add_scaled(by_coordinates.as_mut(), 1.0, self.space.penalty(at.coordinates.as_ref()).as_ref());
        Ok(Gradient(by_coordinates, by_intercepts))
    }

    fn hessian_times(&self, probabilities: &Mat<f64>, direction: &Functions) -> Result<Gradient> {
        let rows = probabilities.nrows();
        let means: Vec<f64> = (0..rows)
            .map(|row| (0..self.functions).map(|f| probabilities[(row, f)] * direction.value(row, f)).sum())
            .collect();
        let curved = |row: usize, f: usize| {
            self.problem.costs[row] * probabilities[(row, f)] * (direction.value(row, f) - means[row])
        };
        self.gradient(Mat::from_fn(rows, self.functions, curved), direction)
    }

    fn preconditioned(&self, gradient: &Gradient) -> Result<Functions> {
        let coordinates = self.space.precondition(gradient.0.as_ref());
        let intercepts =
            Mat::from_fn(1, self.functions, |_, function| self.space.intercept_step() * gradient.1[(0, function)]);
        Ok(Functions { scores: self.space.scores(coordinates.as_ref())?, coordinates, intercepts })
    }

    fn zero(&self) -> Functions {
        let zeros = |rows| Mat::zeros(rows, self.functions);
        Functions {
            coordinates: zeros(self.space.dimension()),
            intercepts: zeros(1),
            scores: zeros(self.problem.classes.len()),
        }
    }

    /// Solves H step = gradient until the residual's energy falls to `share` of what it was.
    fn newton_step(
        &self,
        probabilities: &Mat<f64>,
        mut residual: Gradient,
        share: f64,
        proceed: &mut dyn FnMut() -> Result<bool>,
    ) -> Result<Functions> {
        let (mut step, mut direction) = (self.zero(), self.preconditioned(&residual)?);
        let mut energy = self.slope(&residual, &direction);
        let (first, mut steps) = (energy, 0);
        let mut descent = direction.clone();
        loop {
            // In a dual space the energy is rᵀ K r, so rounding in it grows with the part of r that
            // K does not see. That part needs no solving, and is taken whole so that it vanishes.
            let Noise { rounding, tolerated } = self.space.dual_noise().unwrap_or_default();
            let [rounding, tolerated] = [rounding, tolerated].map(|noise| noise * residual.0.squared_norm_l2());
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
            let image = self.hessian_times(probabilities, &direction)?;
            let curvature = self.slope(&image, &direction);
            if curvature <= 0.0 {
                break;
            }
            step.add(energy / curvature, &direction);
            add_scaled(residual.0.as_mut(), -energy / curvature, image.0.as_ref());
            add_scaled(residual.1.as_mut(), -energy / curvature, image.1.as_ref());
            descent = self.preconditioned(&residual)?;
            let (before, mut next) = (energy, descent.clone());
            energy = self.slope(&residual, &descent);
            next.add(energy / before, &direction);
            (direction, steps) = (next, steps + 1);
        }
        Ok(step)
    }
}

/// Fits the functions.
pub fn solve(space: &dyn Space, problem: Problem<'_>, observer: &dyn Observer) -> Result<Solution> {
    let solver = Solver { space, problem, functions: if problem.class_count == 2 { 1 } else { problem.class_count } };
    let (rows, tolerance) = (problem.classes.len(), problem.tolerance);
    let mut current = solver.zero();
    let (mut objective, mut probabilities) = solver.evaluate(&current);
    let (mut iterations, mut gap, mut stop) = (0, f64::INFINITY, None);
    while stop.is_none() {
        let gradient = solver.gradient(solver.loss_gradient(&probabilities, 1.0), &current)?;
        let step = solver.newton_step(&probabilities, gradient, if gap > 0.3 { 1e-2 } else { 1e-3 }, &mut || {
            stop = observer.limit_reached(Progress { iterations, gap, tolerance }, 20_000)?;
            iterations += u64::from(stop.is_none());
            Ok(stop.is_none())
        })?;
        let changes = (0..solver.functions)
            .flat_map(|f| (0..rows).filter(|&row| problem.costs[row] > 0.0).map(move |row| (row, f)));
        gap = changes.fold(0.0, |most: f64, (row, f)| most.max(step.value(row, f).abs()));
        if !(step.scores.is_all_finite() && objective.is_finite()) {
            return Err(Error::Overflow);
        }
        // Over so short a step the Hessian barely changes, and rounding could hide the gain.
        let mut length = 1.0;
        loop {
            let mut trial = current.clone();
            trial.add(-length, &step);
            let evaluated = solver.evaluate(&trial);
            if evaluated.0 < objective || length * gap < 0.2 {
                (current, (objective, probabilities)) = (trial, evaluated);
                break;
            }
            length *= 0.5;
        }
        let resolution = 1e3 * f64::EPSILON * current.scores.norm_max();
        stop = stop.or((gap <= tolerance).then_some(Stop::Converged)).or((gap <= resolution).then_some(Stop::Rounding));
    }
    let report = Report { stop: stop.unwrap_or(Stop::Converged), gap, iterations };
    Ok(Solution { functions: current, multipliers: solver.loss_gradient(&probabilities, -1.0), report })
}
