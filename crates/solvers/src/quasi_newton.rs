//! Minimises a smooth function within bounds, by a projected L-BFGS method.
//!
//! Variables that press on a bound are held there, and the others take the two-loop recursion's step
//! (Nocedal and Wright, *Numerical Optimization*, algorithm 7.4), which starts from the diagonal of
//! Gilbert and Lemaréchal (1989). The line search follows the step's projection onto the bounds, until
//! the weak Wolfe conditions hold. Variables should be of a size at which a step of 1 is large but
//! sane, as logarithms are.

use std::collections::VecDeque;

use faer::ColRef;

use crate::{Error, MatrixError, Observer, Progress, Report, Result, Stop};

/// The most steps that are remembered.
const MEMORY: usize = 60;
/// The most that one step changes a variable.
const LONGEST_STEP: f64 = 4.0;

/// A function's value and gradient at one point.
#[derive(Debug, Clone)]
pub struct Evaluation {
    /// The value.
    pub value: f64,
    /// The gradient.
    pub gradient: Vec<f64>,
    /// About how far rounding may have moved the value.
    pub rounding: f64,
}

/// The function to minimise. It gives `None` where it is not defined, and the search backs away.
pub type Objective<'a> = &'a mut dyn FnMut(&[f64]) -> Result<Option<Evaluation>, MatrixError>;

/// When to stop.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// It stops when the next step promises to gain less than this, and no slope is steeper than `slope`.
    pub gain: f64,
    /// See `gain`.
    pub slope: f64,
    /// Where rounding hides any further gain, a promise up to this still counts as converged.
    pub negligible: f64,
    /// The most evaluations, unless the observer sets its own limit.
    pub evaluations: u64,
}

/// What steps have shown of a function's curvature. That of a similar function makes a warm start.
#[derive(Debug, Clone, Default)]
pub struct Curvature {
    /// Each step, and the change in the gradient over it.
    pairs: VecDeque<(Vec<f64>, Vec<f64>)>,
    /// The diagonal of the inverse Hessian that the pairs correct; empty until there is one.
    diagonal: Vec<f64>,
}

/// Where a search ended.
#[derive(Debug, Clone)]
pub struct Minimum {
    /// The point. A variable on a bound equals it exactly.
    pub point: Vec<f64>,
    /// The value there.
    pub value: f64,
    /// Its gap is the gain that one more step promises, and its iterations are evaluations.
    pub report: Report,
    /// What it learned on the way.
    pub curvature: Curvature,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    crate::dense::dot(ColRef::from_slice(left), ColRef::from_slice(right))
}

fn largest(values: &[f64]) -> f64 {
    ColRef::from_slice(values).norm_max()
}

fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left - right).collect()
}

fn add(out: &mut [f64], factor: f64, other: &[f64]) {
    out.iter_mut().zip(other).for_each(|(out, other)| *out += factor * other);
}

impl Curvature {
    fn learn(&mut self, step: Vec<f64>, change: Vec<f64>) {
        let along = dot(&step, &change);
        if along <= 1e-12 * (dot(&step, &step) * dot(&change, &change)).sqrt() {
            return;
        }
        // The slope of a variable that is held says nothing of the curvature among the others.
        let moved: Vec<f64> = step.iter().zip(&change).map(|(&s, &y)| if s == 0.0 { 0.0 } else { y }).collect();
        self.diagonal.resize(step.len(), 1.0);
        let stretch = along / self.diagonal.iter().zip(&moved).map(|(d, y)| d * y * y).sum::<f64>();
        let length: f64 = self.diagonal.iter().zip(&step).map(|(d, s)| s * s / (stretch * d)).sum();
        for ((entry, s), y) in self.diagonal.iter_mut().zip(&step).zip(&moved) {
            let hessian = (stretch * *entry).recip();
            *entry = (hessian + y * y / along - (hessian * s).powi(2) / length).max(1e-3 * hessian).recip();
        }
        if self.pairs.len() == MEMORY {
            self.pairs.pop_front();
        }
        self.pairs.push_back((step, change));
    }

    /// The quasi-Newton step among the `free` variables.
    fn step(&self, gradient: &[f64], free: &[bool]) -> Vec<f64> {
        let masked = |values: &[f64]| -> Vec<f64> {
            values.iter().zip(free).map(|(&value, &is_free)| if is_free { value } else { 0.0 }).collect()
        };
        let mut step: Vec<f64> = masked(gradient).iter().map(|slope| -slope).collect();
        if self.pairs.is_empty() {
            let steepest = largest(&step).max(1.0);
            return step.iter().map(|value| value / steepest).collect();
        }
        let mut used = Vec::new();
        for (s, y) in self.pairs.iter().rev() {
            let (own, s, y) = (dot(s, y), masked(s), masked(y));
            let along = dot(&s, &y);
            if along > 0.1 * own {
                let share = dot(&s, &step) / along;
                add(&mut step, -share, &y);
                used.push((s, y, along, share));
            }
        }
        step.iter_mut().zip(&self.diagonal).for_each(|(value, factor)| *value *= factor);
        for (s, y, along, share) in used.iter().rev() {
            let correction = share - dot(y, &step) / along;
            add(&mut step, correction, s);
        }
        step
    }
}

struct Search<'a, 'f> {
    objective: Objective<'f>,
    bounds: &'a [(f64, f64)],
    evaluations: u64,
}

impl Search<'_, '_> {
    fn evaluate(&mut self, point: &[f64]) -> Result<Option<Evaluation>> {
        self.evaluations += 1;
        let is_finite = |at: &Evaluation| at.value.is_finite() && at.gradient.iter().all(|slope| slope.is_finite());
        Ok((self.objective)(point)?.filter(is_finite))
    }

    fn project(&self, point: &mut [f64]) {
        point.iter_mut().zip(self.bounds).for_each(|(value, &(low, high))| *value = value.min(high).max(low));
    }

    /// Whether each variable has room to move in the direction of `sign` times `vector`.
    fn has_room(&self, point: &[f64], sign: f64, vector: &[f64]) -> Vec<bool> {
        let has_room = |((&value, &(low, high)), entry): ((&f64, &(f64, f64)), &f64)| {
            (sign * entry >= 0.0 || value > low) && (sign * entry <= 0.0 || value < high)
        };
        point.iter().zip(self.bounds).zip(vector).map(has_room).collect()
    }

    /// A step downhill that leaves no bound at once, and the steepest slope that a bound does not block.
    fn direction(&self, point: &[f64], gradient: &[f64], curvature: &Curvature) -> (Vec<f64>, f64) {
        let mut free = self.has_room(point, -1.0, gradient);
        let steepest =
            gradient.iter().zip(&free).fold(0.0, |most, (slope, &own)| f64::max(most, f64::from(own) * slope.abs()));
        loop {
            let step = curvature.step(gradient, &free);
            let has_room = self.has_room(point, 1.0, &step);
            if !has_room.contains(&false) {
                return (step, steepest);
            }
            free.iter_mut().zip(has_room).for_each(|(is_free, has_room)| *is_free &= has_room);
        }
    }

    /// A lower point along `step`, if there is one that rounding does not hide.
    fn line_search(&mut self, point: &[f64], at: &Evaluation, step: &[f64]) -> Result<Option<(Vec<f64>, Evaluation)>> {
        let longest = LONGEST_STEP / largest(step);
        let (mut length, mut may_grow) = (longest.min(1.0), true);
        let mut best: Option<(Vec<f64>, Evaluation)> = None;
        for _ in 0..20 {
            let mut trial = point.to_vec();
            add(&mut trial, length, step);
            self.project(&mut trial);
            let moved = difference(&trial, point);
            let (promise, found) = (dot(&at.gradient, &moved), self.evaluate(&trial)?);
            let ceiling = best.as_ref().map_or(at.value + 1e-4 * promise.min(0.0), |best| best.1.value);
            match found {
                Some(found) if found.value < ceiling => {
                    let is_still_steep = dot(&found.gradient, &moved) < 0.7 * promise;
                    best = Some((trial, found));
                    if !(is_still_steep && may_grow && length < longest) {
                        break;
                    }
                    length = longest.min(3.0 * length);
                }
                _ if best.is_some() || (0.0..=at.rounding).contains(&-promise) => break,
                // The lowest point of the parabola through what is known.
                Some(found) if promise < 0.0 => {
                    length *= (-0.5 * promise / (found.value - at.value - promise)).clamp(0.1, 0.5);
                    may_grow = false;
                }
                _ => (length, may_grow) = (0.25 * length, false),
            }
        }
        Ok(best)
    }
}

/// A local minimum near `start`, with each variable within its (low, high) `bounds`, which may be
/// infinite. `None` if the function is not defined at the start.
pub fn minimize(
    objective: Objective<'_>,
    (start, mut curvature): (&[f64], Curvature),
    bounds: &[(f64, f64)],
    options: Options,
    observer: &dyn Observer,
) -> Result<Option<Minimum>> {
    if bounds.len() != start.len() || !bounds.iter().all(|(low, high)| low <= high) {
        return Err(Error::Malformed("each variable needs a lower bound, and an upper one that is not below it"));
    }
    let (mut search, mut point) = (Search { objective, bounds, evaluations: 0 }, start.to_vec());
    search.project(&mut point);
    let Some(mut at) = search.evaluate(&point)? else { return Ok(None) };
    // The gain that was promised when a line search last failed, unless there has been progress since.
    let mut stalled: Option<f64> = None;
    let mut gain = f64::INFINITY;
    let (stop, gap) = loop {
        let (step, steepest) = search.direction(&point, &at.gradient, &curvature);
        let gap = -0.5 * dot(&at.gradient, &step);
        // A small promise may come of curvature that it has yet to learn, so the last step must bear it out.
        let is_borne_out = gain <= 3.0 * options.gain || gap <= 1e-3 * options.gain;
        if gap <= options.gain && steepest <= options.slope && is_borne_out {
            break (Stop::Converged, gap.abs());
        }
        let progress = Progress { iterations: search.evaluations, gap, tolerance: options.gain };
        if let Some(stop) = observer.limit_reached(progress, options.evaluations)? {
            break (stop, gap);
        }
        let found = if gap > 0.0 { search.line_search(&point, &at, &step)? } else { None };
        gain = found.as_ref().map_or(0.0, |found| at.value - found.1.value);
        if let Some((next, found)) = found {
            curvature.learn(difference(&next, &point), difference(&found.gradient, &at.gradient));
            (point, at) = (next, found);
        }
        if gain > at.rounding {
            stalled = None;
        } else if stalled.is_some() || gap <= options.gain.max(at.rounding) && steepest <= 100.0 * options.slope {
            let gap = stalled.unwrap_or(gap).min(gap).abs();
            break (if gap <= options.negligible.max(options.gain) { Stop::Converged } else { Stop::Rounding }, gap);
        } else {
            // What it remembers may be at fault, so it tries once more straight downhill.
            (stalled, curvature) = (Some(gap), Curvature::default());
        }
    };
    Ok(Some(Minimum {
        point,
        value: at.value,
        report: Report { stop, gap, iterations: search.evaluations },
        curvature,
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Limits, Unobserved};

    const OPTIONS: Options = Options { gain: 1e-14, slope: 1e-6, negligible: 1e-12, evaluations: 1000 };
    const FREE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

    fn rosenbrock(x: &[f64]) -> Option<Evaluation> {
        let (mut value, mut gradient) = (0.0, vec![0.0; x.len()]);
        for i in 1..x.len() {
            let bend = x[i] - x[i - 1] * x[i - 1];
            value += 100.0 * bend * bend + (1.0 - x[i - 1]).powi(2);
            gradient[i] += 200.0 * bend;
            gradient[i - 1] -= 400.0 * bend * x[i - 1] + 2.0 * (1.0 - x[i - 1]);
        }
        Some(Evaluation { value, gradient, rounding: 1e-16 * value })
    }

    fn solve(function: impl Fn(&[f64]) -> Option<Evaluation>, start: &[f64], bounds: &[(f64, f64)]) -> Minimum {
        minimize(&mut |x| Ok(function(x)), (start, Curvature::default()), bounds, OPTIONS, &Unobserved)
            .unwrap()
            .unwrap()
    }

    #[test]
    fn it_follows_a_curved_valley() {
        let found = solve(rosenbrock, &[0.2; 10], &[FREE; 10]);
        assert_eq!(found.report.stop, Stop::Converged);
        assert!(found.point.iter().all(|x| (x - 1.0).abs() < 1e-6) && found.report.iterations < 150, "{found:?}");
    }

    #[test]
    fn a_variable_ends_exactly_on_its_bound() {
        let found = solve(rosenbrock, &[-1.2, 9.0], &[(-2.0, 0.5), (-1.0, 2.0)]);
        assert_eq!((found.point[0], found.report.stop), (0.5, Stop::Converged));
        assert!((found.point[1] - 0.25).abs() < 1e-8);
    }

    #[test]
    fn it_backs_away_from_where_the_function_is_undefined() {
        let barrier = |x: &[f64]| {
            let (value, gradient) = (100.0 * x[0] - x[0].ln(), vec![100.0 - x[0].recip()]);
            (x[0] > 0.0).then_some(Evaluation { value, gradient, rounding: 1e-15 })
        };
        assert!((solve(barrier, &[3.0], &[FREE]).point[0] - 0.01).abs() < 1e-8);
        let outside = minimize(&mut |x| Ok(barrier(x)), (&[-1.0], Curvature::default()), &[FREE], OPTIONS, &Unobserved);
        assert!(outside.unwrap().is_none());
    }

    #[test]
    fn a_wrong_gradient_or_a_limit_is_not_called_convergence() {
        let wrong = |x: &[f64]| Some(Evaluation { value: x[0], gradient: vec![-1.0], rounding: 1e-15 });
        assert_eq!(solve(wrong, &[0.0], &[FREE]).report.stop, Stop::Rounding);
        let (limits, start) = (Limits { iterations: Some(5), deadline: None, inner: Unobserved }, [-1.2, 1.0]);
        let found = minimize(&mut |x| Ok(rosenbrock(x)), (&start, Curvature::default()), &[FREE; 2], OPTIONS, &limits);
        assert_eq!(found.unwrap().unwrap().report.stop, Stop::IterationLimit);
    }
}
