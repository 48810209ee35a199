//! Logistic regression in any space of functions: minimize |f|² / 2 + Σ cost × log-loss, by
//! [Newton steps](crate::newton) with a backtracking line search.

use faer::Mat;

use crate::newton::{self, Curvature, Functions, Gradient};
pub use crate::newton::{Noise, Space};
use crate::{Error, Observer, Progress, Report, Result, Stop};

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

/// The fitted functions.
#[derive(Debug, Clone)]
pub struct Solution {
    /// The functions themselves: one for two classes, and otherwise one a class.
    pub functions: Functions,
    /// Each row's cost × (its class - its probability). At the optimum these are the kernel coefficients.
    pub multipliers: Mat<f64>,
    /// How the solve ended. It counts products with the Hessian.
    pub report: Report,
}

/// Turns log-odds into probabilities, and returns the logarithm of their normalizer.
pub fn softmax(values: &mut [f64]) -> f64 {
    let top = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    values.iter_mut().for_each(|value| *value = (*value - top).exp());
    let total: f64 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
    top + total.ln()
}

impl Problem<'_> {
    /// The class of the first function: with two classes, the first has a score of 0.
    fn first(&self) -> usize {
        usize::from(self.class_count == 2)
    }

    fn functions(&self) -> usize {
        self.class_count - self.first()
    }

    /// The objective, and each function's probability at each row.
    fn evaluate(&self, space: &dyn Space, at: &Functions) -> (f64, Mat<f64>) {
        let mut probabilities = Mat::zeros(self.classes.len(), self.functions());
        let mut odds = vec![0.0; self.class_count];
        let mut objective = 0.5 * at.squared_norm(space);
        for (row, (&class, cost)) in self.classes.iter().zip(self.costs).enumerate() {
            odds[0] = 0.0;
            odds[self.first()..].iter_mut().enumerate().for_each(|(function, odds)| *odds = at.value(row, function));
            objective += cost * (-odds[class] + softmax(&mut odds));
            for (function, &share) in odds[self.first()..].iter().enumerate() {
                probabilities[(row, function)] = share;
            }
        }
        (objective, probabilities)
    }

    /// `sign` times the gradient of the loss in the scores.
    fn loss_gradient(&self, probabilities: &Mat<f64>, sign: f64) -> Mat<f64> {
        Mat::from_fn(self.classes.len(), self.functions(), |row, f| {
            sign * self.costs[row] * (probabilities[(row, f)] - f64::from(self.classes[row] == self.first() + f))
        })
    }

    /// The mean of the nonzero eigenvalues of each row's Hessian.
    fn mean_curvatures(&self, probabilities: &Mat<f64>) -> Vec<f64> {
        let rank = (self.class_count - 1) as f64;
        let rows = probabilities.row_iter().zip(self.costs);
        rows.map(|(row, cost)| cost * row.iter().map(|p| p * (1.0 - p)).sum::<f64>() / rank).collect()
    }
}

/// Adding one function to those of all classes changes no probability, and the Hessian is singular along
/// a common intercept. A gradient has only rounding there, which a Newton step would magnify without bound.
fn center_rows(gradient: &mut Mat<f64>) {
    for row in gradient.row_iter_mut() {
        let mean = row.as_ref().sum() / row.ncols() as f64;
        row.iter_mut().for_each(|value| *value -= mean);
    }
}

/// Fits the functions.
pub fn solve(space: &dyn Space, problem: Problem<'_>, observer: &dyn Observer) -> Result<Solution> {
    solve_from(space, problem, None, observer)
}

/// The same from a warm `start`, if there is one.
pub fn solve_from(
    space: &dyn Space,
    problem: Problem<'_>,
    start: Option<Functions>,
    observer: &dyn Observer,
) -> Result<Solution> {
    let Problem { costs, tolerance, .. } = problem;
    let functions = problem.functions();
    let mut current = start.unwrap_or_else(|| Functions::zero(space, costs.len(), functions));
    let (mut objective, mut probabilities) = problem.evaluate(space, &current);
    let (mut iterations, mut gap, mut stop) = (0, f64::INFINITY, None);
    while stop.is_none() {
        let weights = problem.mean_curvatures(&probabilities);
        let softmax = (functions > 1).then(|| (costs, probabilities.as_ref()));
        let curvature = Curvature { weights: &weights, softmax };
        // A score that moves by d changes its row's curvature by a factor of at most exp(d).
        let is_far = gap > 0.3;
        if is_far {
            space.update_preconditioner(&curvature)?;
        }
        let mut gradient =
            Gradient::of_loss(space, problem.loss_gradient(&probabilities, 1.0))?.penalized(space, &current);
        if functions > 1 {
            center_rows(&mut gradient.coordinates);
            center_rows(&mut gradient.intercepts);
        }
        let step = newton::step(space, &curvature, &gradient, if is_far { 1e-2 } else { 1e-3 }, &mut || {
            stop = observer.limit_reached(Progress { iterations, gap, tolerance }, 20_000)?;
            iterations += u64::from(stop.is_none());
            Ok(stop.is_none())
        })?;
        let changes =
            (0..functions).flat_map(|f| (0..costs.len()).filter(|&row| costs[row] > 0.0).map(move |row| (row, f)));
        gap = changes.fold(0.0, |most: f64, (row, f)| most.max(step.value(row, f).abs()));
        if !(objective.is_finite() && gap.is_finite()) {
            return Err(Error::Overflow);
        }
        // Over so short a step the Hessian barely changes, and rounding could hide the gain.
        let mut length = 1.0;
        loop {
            let mut trial = current.clone();
            trial.add(-length, &step);
            let evaluated = problem.evaluate(space, &trial);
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
    Ok(Solution { functions: current, multipliers: problem.loss_gradient(&probabilities, -1.0), report })
}
