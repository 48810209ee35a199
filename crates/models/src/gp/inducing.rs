//! Fits the hyperparameters and the inducing points of a sparse Gaussian process.
//!
//! An exact model of a sample gives the first hyperparameters. Under that kernel, pivoted Cholesky
//! chooses centers that leave little variance unexplained (Burt, Rasmussen and van der Wilk, 2020).
//! Centers and hyperparameters then climb the bound together for a while, and last the hyperparameters
//! alone climb to convergence on all of the rows.

use mercer_gram::Basis;
use mercer_kernels::form::ColumnNeed;
use mercer_kernels::{AnyKernel, Matrix, OwnedData, RowBuf, Sample};
use mercer_solvers::Report;

use super::evidence::Observations;
use super::search::{Effort, Position, Search, climb};
use super::sparse::Bound;
use crate::toolkit::centers::Landmarks;
use crate::{Centers, Context, Result};

/// The most rows of the exact model.
const EXACT_ROWS: usize = 600;
/// The most rows for each center on which the centers move, and the evaluations that they get.
const ROWS_A_CENTER: usize = 20;
const MOVES: u64 = 30;
/// The most coordinates of centers that are fitted.
const MOST_COORDINATES: usize = 100_000;
/// The gain in the bound, for each value, that is not worth a step.
const TOLERANCE: f64 = 1e-4;

/// Centers that are fit for a Gaussian process: a count of them is always pivoted.
pub(super) fn choose(
    kernel: &AnyKernel,
    centers: &Centers,
    observations: &Observations,
    context: &Context,
) -> Result<Landmarks> {
    let pivoted = if let Centers::Uniform(count) = *centers { &Centers::Pivoted { pivoted: count } } else { centers };
    Landmarks::choose(kernel, pivoted, &observations.rows.view()?, context)
}

/// The same centers under another kernel.
fn under(kernel: AnyKernel, landmarks: &Landmarks, context: &Context) -> Result<Landmarks> {
    let (basis, rows) = (&landmarks.basis, landmarks.rows.clone());
    match basis.rows() {
        Some(centers) => {
            let basis = Basis::new(kernel, centers.select(&Vec::from_iter(0..centers.len())))?;
            Ok(Landmarks { rows, ..Landmarks::of_basis(basis, context)? })
        }
        None => Ok(Landmarks { basis: basis.clone(), rows, gram: landmarks.gram.clone() }),
    }
}

/// The fitted hyperparameters, and the centers under their kernel.
pub(super) fn fit(search: &Search<'_>, centers: &Centers, screens: bool) -> Result<(Position, Landmarks)> {
    let Search { space, observations, context, .. } = *search;
    let (rows, affordable) = (observations.len(), (context.compute.memory as f64 / 48.0).sqrt() as usize);
    let mut position = search.run(rows.min(EXACT_ROWS).min(affordable.max(1)), screens)?;
    let mut evaluations = position.report.iterations;
    let mut landmarks = choose(&space.at(&position.point)?.kernel, centers, observations, context)?;
    let count = landmarks.basis.len();
    let mut sizes = vec![rows];
    while let Some(size) = sizes.last().map(|size| size / 4).filter(|&size| size >= 10 * count.max(100)) {
        sizes.push(size);
    }
    if can_move(search, centers, &landmarks)? {
        let sample = search.sample(rows.min(ROWS_A_CENTER * count.max(100)))?;
        (position, landmarks) = move_centers(search, &sample, position, landmarks)?;
        evaluations += position.report.iterations;
        sizes.retain(|&size| size == rows || size > sample.len());
    }
    let names = space.kernel_names();
    for &size in sizes.iter().rev() {
        let sample = (size < rows).then(|| search.sample(size)).transpose()?;
        let sample = sample.as_ref().unwrap_or(observations);
        // A sample of a precomputed matrix lacks the centers' columns.
        if size < rows && landmarks.basis.rows().is_none() {
            continue;
        }
        let objective = |point: &[f64]| {
            let at = space.at(point)?;
            let landmarks = under(at.kernel, &landmarks, context)?;
            let likelihood = Bound::new(sample, &landmarks, at.noise, context)?.likelihood(&names, false)?.0;
            let gradient = space.gradient(point, &likelihood.by_kernel, likelihood.by_noise);
            Ok((likelihood, gradient))
        };
        let tolerance = TOLERANCE * sample.count();
        let effort = Effort { slope: TOLERANCE.sqrt() * sample.count(), ..Effort::to_within(tolerance) };
        if let Some(end) = climb(&objective, sample.count(), position.clone(), &space.ranges(), effort, context)? {
            evaluations += end.report.iterations;
            position = end.into();
        }
    }
    let landmarks = under(space.at(&position.point)?.kernel, &landmarks, context)?;
    Ok((Position { report: Report { iterations: evaluations, ..position.report }, ..position }, landmarks))
}

/// Centers move if the kernel is being fitted, nobody gave them, and they are not too many numbers, which may take any value.
fn can_move(search: &Search<'_>, centers: &Centers, landmarks: &Landmarks) -> Result<bool> {
    let (Some(rows), Ok(width)) = (landmarks.basis.rows(), landmarks.basis.shape().width()) else { return Ok(false) };
    Ok(!search.space.kernel_names().is_empty()
        && !matches!(centers, Centers::Given(_))
        && rows.len() < search.observations.len()
        && rows.len().max(10) * width <= MOST_COORDINATES
        && !search.space.given.kernel.form().column_needs(width)?.contains(&ColumnNeed::NonNegative))
}

/// Climbs in the hyperparameters and in each center's offset from where it began.
fn move_centers(
    search: &Search<'_>,
    sample: &Observations,
    from: Position,
    landmarks: Landmarks,
) -> Result<(Position, Landmarks)> {
    let Search { space, context, .. } = *search;
    let Some(rows) = landmarks.basis.rows() else { return Ok((from, landmarks)) };
    let (count, free, names) = (rows.len(), space.free.len(), space.kernel_names());
    let mut buffer = RowBuf::default();
    let origins = Matrix::from_fn(count, rows.shape().width()?, |i, j| rows.row(i, &mut buffer).get(j));
    // A center matters to one row in `count`, so in this unit the bound curves about as in the hyperparameters.
    let spreads = Sample::new((&origins).into(), None).column_spreads();
    let units: Vec<f64> = spreads.iter().map(|spread| spread * (count as f64).sqrt()).collect();
    let landmarks_at = |kernel: AnyKernel, offsets: &[f64]| {
        let moved =
            Matrix::from_fn(count, units.len(), |i, j| origins[(i, j)] + units[j] * offsets[i * units.len() + j]);
        Landmarks::of_basis(Basis::new(kernel, OwnedData::F64(moved))?, context)
    };
    let objective = |point: &[f64]| {
        let at = space.at(point)?;
        let landmarks = landmarks_at(at.kernel, &point[free..])?;
        let (likelihood, by_centers) = Bound::new(sample, &landmarks, at.noise, context)?.likelihood(&names, true)?;
        let mut gradient = space.gradient(point, &likelihood.by_kernel, likelihood.by_noise);
        gradient.extend(by_centers.values().iter().zip(units.iter().cycle()).map(|(slope, unit)| slope * unit));
        Ok((likelihood, gradient))
    };
    let (mut start, mut bounds) = (from.point.clone(), space.ranges());
    start.resize(free + origins.values().len(), 0.0);
    bounds.resize(start.len(), (f64::NEG_INFINITY, f64::INFINITY));
    let effort = Effort { evaluations: MOVES, ..Effort::to_within(0.1 * TOLERANCE * sample.count()) };
    let Some(end) = climb(&objective, sample.count(), start.into(), &bounds, effort, context)? else {
        return Ok((from, landmarks));
    };
    let moved = landmarks_at(space.at(&end.point)?.kernel, &end.point[free..])?;
    Ok((Position { report: end.report, ..end.point[..free].to_vec().into() }, moved))
}
