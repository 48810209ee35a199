//! Support vector machines in the primal. With the residual r = target - f(row) - b, minimize
//!
//! ```text
//! |f|² / 2 + sum × b + Σ [upper × max(0, r - epsilon) - lower × max(0, -r - epsilon)]
//! ```
//!
//! Its dual has a multiplier α between `lower` and `upper` for each row, with Σ α = `sum`.
//!
//! It is the augmented Lagrangian method. Each kink is rounded over some width, about the last multipliers,
//! and [Newton steps](crate::newton) with an exact line search minimize that smooth loss. The multipliers then
//! move and the width shrinks, which leads to the optimum of the hinge itself. Only rows within the width
//! have curvature, so the later steps read few rows beyond one product for the scores.

use faer::Mat;

use crate::dense::add_scaled;
use crate::newton::{self, Curvature, Functions, Gradient, Space, inner};
use crate::{Error, Observer, Progress, Report, Result, Stop};

/// One row's target, and the bounds of its multiplier. They are both 0 for a row that has no say.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Term {
    pub target: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Term {
    /// The steepest slope of its loss.
    pub fn cost(&self) -> f64 {
        self.upper.max(-self.lower)
    }
}

/// The problem in the [module's](self) symbols.
#[derive(Debug, Clone, Copy)]
pub struct Problem<'a> {
    /// One for each row.
    pub terms: &'a [Term],
    /// Residuals up to this size are free.
    pub epsilon: f64,
    /// What the multipliers sum to. Only a one-class machine has more than 0.
    pub sum: f64,
    /// The size of a difference that matters in the scores. With a `sum` it need only bound that, which is
    /// then read off the scores.
    pub scale: f64,
    /// The largest duality gap that is left, as a share of the objective, and of `scale` × Σ |α|.
    pub tolerance: f64,
    /// Whether the tolerance also bounds each row's KKT violation, in units of `scale`, and the relative
    /// distance of f from the function of the multipliers.
    pub is_strict: bool,
}

/// The fitted function.
#[derive(Debug, Clone)]
pub struct Solution {
    /// The function itself.
    pub function: Functions,
    /// The size of a difference that matters in its scores.
    pub scale: f64,
    /// How the solve ended. It counts products with the Hessian.
    pub report: Report,
}

/// The smoothed loss at the current function.
struct Smoothed<'a> {
    problem: Problem<'a>,
    /// They are updated in place, so that those near a kink keep their digits.
    residuals: Vec<f64>,
    /// The multipliers about which the kinks are rounded.
    anchors: Vec<f64>,
    /// The reciprocal of the width.
    sharpness: f64,
}

/// How far the multipliers are from agreeing with the residuals.
#[derive(Default)]
struct Slackness {
    /// The rows' share of the duality gap.
    gap: f64,
    /// The largest KKT violation.
    violation: f64,
    /// The hinge loss itself.
    loss: f64,
    /// Σ |α|.
    mass: f64,
    /// What smoothing takes off the loss: Σ (α - anchor)² / (2 × curvature).
    proximal: f64,
}

impl Smoothed<'_> {
    /// The multiplier of `row` at this residual, and its derivative, which is the loss's curvature.
    #[inline]
    fn at(&self, row: usize, residual: f64) -> (f64, f64) {
        let term = self.problem.terms[row];
        let curvature = term.cost() * self.sharpness;
        let above = self.anchors[row] + curvature * (residual - self.problem.epsilon);
        let below = self.anchors[row] + curvature * (residual + self.problem.epsilon);
        let free = above.max(0.0) + below.min(0.0);
        let is_curved = (term.lower < free) & (free < term.upper) & ((above >= 0.0) | (below <= 0.0));
        (free.max(term.lower).min(term.upper), curvature * f64::from(is_curved))
    }

    /// Each row's multiplier and curvature.
    fn derivatives(&self) -> (Vec<f64>, Vec<f64>) {
        self.residuals.iter().enumerate().map(|(row, &residual)| self.at(row, residual)).unzip()
    }

    fn slackness(&self, multipliers: &[f64]) -> Slackness {
        let epsilon = self.problem.epsilon;
        let mut total = Slackness::default();
        for (row, term) in self.problem.terms.iter().enumerate().filter(|entry| entry.1.cost() > 0.0) {
            let alpha = multipliers[row];
            let residual = self.residuals[row];
            let loss = term.upper * (residual - epsilon).max(0.0) - term.lower * (-residual - epsilon).max(0.0);
            total.loss += loss;
            total.gap += loss - alpha * residual + epsilon * alpha.abs();
            total.mass += alpha.abs();
            total.proximal += 0.5 * (alpha - self.anchors[row]).powi(2) / (term.cost() * self.sharpness);
            if alpha < term.upper {
                total.violation = total.violation.max(residual - if alpha >= 0.0 { epsilon } else { -epsilon });
            }
            if alpha > term.lower {
                total.violation = total.violation.max(if alpha > 0.0 { epsilon } else { -epsilon } - residual);
            }
        }
        total
    }

    /// Moves the residuals to the minimum along a line, and returns the length of that step.
    ///
    /// A unit step adds `change(row)` to each residual. The objective first falls at the rate `descent`, and
    /// its penalty has the second derivative `bend`. A slope below `precision` counts as 0.
    fn advance(&mut self, change: impl Fn(usize) -> f64, descent: f64, bend: f64, precision: f64) -> f64 {
        let before = self.derivatives().0;
        let (mut low, mut high, mut length) = (0.0, f64::INFINITY, 1.0);
        // The slope is piecewise linear and rises, so Newton's method within a bracket ends at its zero.
        for _ in 0..100 {
            let mut slope = length * bend - descent;
            let mut second = bend;
            for (row, (residual, before)) in self.residuals.iter().zip(&before).enumerate() {
                let change = change(row);
                let (multiplier, curvature) = self.at(row, residual + length * change);
                slope += (multiplier - before) * change;
                second += curvature * change * change;
            }
            *(if slope < 0.0 { &mut low } else { &mut high }) = length;
            if slope.abs() <= precision || high - low <= 1e-15 * low {
                break;
            }
            length = match length - slope / second {
                next if low < next && next < high => next,
                _ if high.is_finite() => 0.5 * (low + high),
                _ => 4.0 * length,
            };
        }
        self.residuals.iter_mut().enumerate().for_each(|(row, residual)| *residual += length * change(row));
        length
    }

    /// Makes the multipliers feasible, so that they bound the optimum. Returns the change in the intercept.
    fn balance(&mut self) -> f64 {
        let (multipliers, curvatures) = self.derivatives();
        let excess = multipliers.iter().sum::<f64>() - self.problem.sum;
        let precision = 1e-10 * multipliers.iter().map(|alpha| alpha.abs()).sum::<f64>();
        if excess.abs() <= precision {
            return 0.0;
        }
        let curvature: f64 = curvatures.iter().sum();
        let shift = if curvature > 0.0 { excess / curvature } else { excess.signum() / self.sharpness };
        shift * self.advance(|_| -shift, excess * shift, 0.0, precision * shift.abs())
    }

    /// The change in the intercept that is best for the hinge itself. Like LIBSVM, it takes the middle of
    /// an interval of equally good ones.
    fn best_shift(&self) -> f64 {
        let Problem { terms, epsilon, sum, .. } = self.problem;
        let sides = terms
            .iter()
            .zip(&self.residuals)
            .flat_map(|(term, residual)| [(residual - epsilon, term.upper), (residual + epsilon, -term.lower)]);
        let mut kinks: Vec<(f64, f64)> = sides.filter(|kink| kink.1 > 0.0).collect();
        kinks.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total: f64 = terms.iter().map(|term| term.upper).sum();
        let mut slope = sum - total;
        for (place, &(shift, rise)) in kinks.iter().enumerate() {
            slope += rise;
            if slope > 1e-12 * total {
                return shift;
            } else if slope >= -1e-12 * total {
                return 0.5 * (shift + kinks.get(place + 1).map_or(shift, |next| next.0));
            }
        }
        0.0
    }

    /// The size of a difference that matters. A one-class machine's scores matter by their distance from
    /// its boundary, and by the boundary's distance from 0, which is the score of a far row.
    fn scale(&self, intercept: f64) -> f64 {
        let Problem { terms, sum, scale, .. } = self.problem;
        if sum == 0.0 {
            return scale;
        }
        let distances: f64 = terms.iter().zip(&self.residuals).map(|(term, r)| term.cost() * r.abs()).sum();
        (distances / terms.iter().map(Term::cost).sum::<f64>()).min(intercept.abs()).max(1e-7 * scale)
    }
}

fn residuals(terms: &[Term], function: &Functions) -> Vec<f64> {
    terms.iter().enumerate().map(|(row, term)| term.target - function.value(row, 0)).collect()
}

/// `part / whole`, where nothing is no share of nothing.
fn share(part: f64, whole: f64) -> f64 {
    if part <= 0.0 { 0.0 } else { (part / whole).min(f64::MAX) }
}

/// Fits the function, from a warm `start` if there is one. The space must have an intercept, and not be dual.
pub fn solve(
    space: &dyn Space,
    problem: Problem<'_>,
    start: Option<Functions>,
    observer: &dyn Observer,
) -> Result<Solution> {
    let Problem { terms, sum, tolerance, is_strict, .. } = problem;
    let is_warm = start.is_some();
    let mut current = start.unwrap_or_else(|| Functions::zero(space, terms.len(), 1));
    // Anchors halfway between the bounds round each kink evenly, which biases the function least.
    let level = if sum > 0.0 { sum / terms.iter().map(Term::cost).sum::<f64>() } else { 0.5 };
    let anchors = terms.iter().map(|term| level * (term.lower + term.upper)).collect();
    let mut loss = Smoothed { problem, residuals: residuals(terms, &current), anchors, sharpness: 0.0 };
    // A cold start has every row within the width, so that its first step is least squares.
    let width = if is_warm { 0.3 * loss.scale(current.intercepts[(0, 0)]) } else { 4.0 * problem.scale };
    loss.sharpness = width.recip();

    // The gradient of the loss follows the multipliers' changes, which are 0 in most rows.
    let mut multipliers = vec![0.0; terms.len()];
    let mut loss_gradient = Mat::zeros(space.dimension(), 1);
    let (mut iterations, mut stalls, mut stop) = (0, 0, None);
    let mut anchored_slack = f64::INFINITY;
    let mut report = loop {
        current.intercepts[(0, 0)] += loss.balance();
        let (next, weights) = loss.derivatives();
        let changes = Mat::from_fn(terms.len(), 1, |row, _| multipliers[row] - next[row]);
        add_scaled(loss_gradient.as_mut(), 1.0, space.pull_back(changes)?.as_ref());
        multipliers = next;
        let intercepts = Mat::full(1, 1, sum - multipliers.iter().sum::<f64>());
        let gradient = Gradient { coordinates: loss_gradient.clone(), intercepts }.penalized(space, &current);

        // The duality gap is |f - Σ α φ(row)|² / 2 plus the rows' slackness.
        let distance = 0.5 * inner(&gradient.coordinates, &space.inverse_penalty(gradient.coordinates.as_ref()));
        let slackness = loss.slackness(&multipliers);
        let scale = loss.scale(current.intercepts[(0, 0)]);
        let objective = 0.5 * current.squared_norm(space) + slackness.loss;
        if !(objective + distance).is_finite() {
            return Err(Error::Overflow);
        }
        let size = if sum > 0.0 { scale * sum } else { objective.min(scale * slackness.mass) };
        let mut slack = share(slackness.gap, size);
        let mut gap = share(slackness.gap + distance, size);
        if is_strict {
            slack = slack.max(slackness.violation / scale);
            gap = gap.max(slack).max(share(distance, size).sqrt());
        }
        let reached = (gap <= tolerance).then_some(Stop::Converged).or(stop);
        if let Some(stop) = reached.or((stalls > 30).then_some(Stop::Rounding)) {
            break Report { stop, gap, iterations };
        }

        let curvature = Curvature { weights: &weights, softmax: None };
        space.update_preconditioner(&curvature)?;
        let step = newton::step(space, &curvature, &gradient, 1e-2, &mut || {
            stop = observer.limit_reached(Progress { iterations, gap, tolerance }, 20_000)?;
            iterations += u64::from(stop.is_none());
            Ok(stop.is_none())
        })?;
        let descent = gradient.slope(space, &step);
        let mut length = 0.0;
        if descent > 0.0 {
            length = loss.advance(|row| step.value(row, 0), descent, step.squared_norm(space), 1e-3 * descent);
            current.add(-length, &step);
        }

        // The anchors move once the smoothing is further from the hinge than the function is from its
        // minimum (Rockafellar, 1976), and rest while only the minimum is in the way of the tolerance.
        let is_idle = length * descent <= 1e-28 * objective;
        stalls += usize::from(is_idle);
        if slack > 0.7 * tolerance && (is_idle || descent <= slackness.proximal) {
            loss.anchors = loss.derivatives().0;
            // A narrow width makes the anchors converge faster and Newton's method slower, so it shrinks only
            // while they are slow.
            if loss.sharpness * scale > 1e7 {
                stalls += 1;
            } else if slack > 0.03 * anchored_slack || anchored_slack.is_infinite() {
                loss.sharpness *= 3.0;
            }
            anchored_slack = slack;
        }
    };
    let scale = loss.scale(current.intercepts[(0, 0)]);
    if is_strict {
        // The residuals were summed step by step. Rounding may have parted them from the function's own.
        current.scores = space.scores(current.coordinates.as_ref())?;
        let pairs = residuals(terms, &current).into_iter().zip(&loss.residuals);
        report.gap = pairs.fold(report.gap, |gap, (own, summed)| gap.max((own - summed).abs() / scale));
        if report.gap > tolerance {
            report.stop = report.stop.max(Stop::Rounding);
        }
    }
    current.intercepts[(0, 0)] += loss.best_shift();
    Ok(Solution { function: current, scale, report })
}
