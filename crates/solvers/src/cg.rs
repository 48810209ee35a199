//! Preconditioned conjugate gradients, for several right-hand sides at once.
//!
//! faer has its own, but that one can neither be stopped by an observer nor mix precisions.

use faer::{Mat, MatRef};

use crate::dense::{add_scaled, dot};
use crate::{Error, Observer, Precision, Progress, Report, Result, Stop};

/// A positive definite system, with an approximate inverse.
pub trait System {
    /// The matrix times `vectors`.
    fn apply(&self, vectors: MatRef<'_, f64>, precision: Precision) -> Result<Mat<f64>>;

    /// The approximate inverse times `vectors`.
    fn precondition(&self, vectors: MatRef<'_, f64>) -> Mat<f64>;

    /// The size of each column of residuals, from it and its preconditioned form.
    fn size(&self, residuals: MatRef<'_, f64>, preconditioned: MatRef<'_, f64>) -> Vec<f64>;
}

/// When to stop, and how to start.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The size of the residual, as a share of that of the right-hand side.
    pub tolerance: f64,
    /// The most products, unless the observer says otherwise.
    pub iterations: u64,
    /// The precision of the steps. Single gives way to double when it stops making progress.
    pub precision: Precision,
}

fn column_dots(left: &Mat<f64>, right: &Mat<f64>) -> Vec<f64> {
    left.col_iter().zip(right.col_iter()).map(|(left, right)| dot(left, right)).collect()
}

/// Solves the system. Convergence is tested on the true residual, recomputed in double precision.
pub fn solve(
    system: &dyn System,
    targets: MatRef<'_, f64>,
    options: Options,
    observer: &dyn Observer,
) -> Result<(Mat<f64>, Report)> {
    let Options { tolerance, mut precision, .. } = options;
    let (mut solution, mut residuals) = (Mat::zeros(targets.nrows(), targets.ncols()), targets.to_owned());
    let mut preconditioned = system.precondition(targets);
    let scales = system.size(targets, preconditioned.as_ref());
    let gap_of = |residuals: &Mat<f64>, preconditioned: &Mat<f64>| {
        let shares = system.size(residuals.as_ref(), preconditioned.as_ref()).into_iter().zip(&scales);
        shares.map(|(size, &scale)| if scale > 0.0 { size / scale } else { 0.0 }).fold(0.0, f64::max)
    };
    let (mut gap, mut iterations, mut limit) = (gap_of(&residuals, &preconditioned), 0, None);
    while gap > tolerance && limit.is_none() {
        // Single precision gains five digits at most before its residual drifts from the true one.
        let is_far = precision == Precision::Single && tolerance < 3e-6 * gap;
        let goal = if is_far { 3e-5 * gap } else { 0.7 * tolerance };
        let (start, mut directions, mut energies) =
            (gap, preconditioned.clone(), column_dots(&residuals, &preconditioned));
        let (mut best, mut best_at) = (gap, iterations);
        while gap > goal && limit.is_none() && (precision == Precision::Double || iterations < best_at + 10) {
            let images = system.apply(directions.as_ref(), precision)?;
            let curvatures = column_dots(&directions, &images);
            if curvatures.iter().zip(&energies).any(|(&curvature, &energy)| curvature <= 0.0 && energy > 0.0) {
                if precision == Precision::Single {
                    break;
                }
                return Err(Error::Indefinite);
            }
            for j in (0..energies.len()).filter(|&j| energies[j] > 0.0) {
                add_scaled(solution.subcols_mut(j, 1), energies[j] / curvatures[j], directions.subcols(j, 1));
                add_scaled(residuals.subcols_mut(j, 1), -energies[j] / curvatures[j], images.subcols(j, 1));
            }
            preconditioned = system.precondition(residuals.as_ref());
            let before = std::mem::replace(&mut energies, column_dots(&residuals, &preconditioned));
            directions = Mat::from_fn(preconditioned.nrows(), preconditioned.ncols(), |i, j| {
                preconditioned[(i, j)]
                    + if before[j] > 0.0 { energies[j] / before[j] * directions[(i, j)] } else { 0.0 }
            });
            (gap, iterations) = (gap_of(&residuals, &preconditioned), iterations + 1);
            if gap < best {
                (best, best_at) = (gap, iterations);
            }
            limit = observer.limit_reached(Progress { iterations, gap, tolerance }, options.iterations)?;
        }
        residuals.copy_from(targets);
        add_scaled(residuals.as_mut(), -1.0, system.apply(solution.as_ref(), Precision::Double)?.as_ref());
        if !residuals.is_all_finite() {
            return Err(Error::Overflow);
        }
        preconditioned = system.precondition(residuals.as_ref());
        gap = gap_of(&residuals, &preconditioned);
        if gap > 0.3 * start && std::mem::replace(&mut precision, Precision::Double) == Precision::Double {
            limit = limit.or(Some(Stop::Rounding));
        }
    }
    Ok((solution, Report { stop: limit.filter(|_| gap > tolerance).unwrap_or(Stop::Converged), gap, iterations }))
}
