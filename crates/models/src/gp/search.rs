//! The search for the hyperparameters of greatest likelihood.
//!
//! The likelihood has many local maxima, so the given values compete with those that
//! [screening](super::screen) finds. Each climbs on a sample of the rows. A third of the rows costs a
//! 27th as much, so the winner goes on to samples three times as large, with the curvature that it has
//! learned, and few steps are left for all of the rows.

use mercer_solvers::Report;
use mercer_solvers::quasi_newton::{Curvature, Evaluation, Minimum, Options, minimize};

use super::evidence::{Evidence, Likelihood, Observations, if_defined};
use super::hyperparameters::{Role, Space};
use super::sample::Sampling;
use super::screen;
use crate::{Context, Result};

/// Up to this many rows, every start climbs on all of them.
const FEW_ROWS: usize = 400;
/// The gain in log likelihood that is not worth a step: for each value at the end, and in all on a sample.
const TOLERANCE: f64 = 1e-7;
const SAMPLE_TOLERANCE: f64 = 0.01;

/// Where a climb starts or ends.
#[derive(Clone)]
pub(super) struct Position {
    pub point: Vec<f64>,
    pub curvature: Curvature,
    pub report: Report,
}

impl From<Vec<f64>> for Position {
    fn from(point: Vec<f64>) -> Self {
        Self { point, curvature: Curvature::default(), report: Report::EXACT }
    }
}

impl From<Minimum> for Position {
    fn from(found: Minimum) -> Self {
        Self { point: found.point, curvature: found.curvature, report: found.report }
    }
}

/// A function for [`climb`]: the likelihood at a point, and its gradient by the coordinates.
pub(super) type Objective<'a> = &'a dyn Fn(&[f64]) -> Result<(Likelihood, Vec<f64>)>;

/// How far one climb goes.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    /// The gain in log likelihood that is not worth a step.
    pub tolerance: f64,
    /// The steepest slope that may be left.
    pub slope: f64,
    pub evaluations: u64,
}

impl Effort {
    pub fn to_within(tolerance: f64) -> Self {
        Self { tolerance, slope: 3.0 * tolerance.sqrt(), evaluations: 1000 }
    }
}

/// Climbs the log likelihood of `count` values; `None` if it is not defined at the start. The
/// optimiser sees its negative mean, whose curvature carries over from sample to sample.
pub(super) fn climb(
    objective: Objective<'_>,
    count: f64,
    from: Position,
    bounds: &[(f64, f64)],
    Effort { tolerance, slope, evaluations }: Effort,
    context: &Context,
) -> Result<Option<Minimum>> {
    let mut cost = |point: &[f64]| {
        Ok(if_defined(objective(point))?.map(|(likelihood, gradient)| Evaluation {
            value: -likelihood.value / count,
            gradient: gradient.iter().map(|slope| -slope / count).collect(),
            rounding: likelihood.rounding / count,
        }))
    };
    // No data can tell apart two models whose likelihoods are within a factor of e^0.5.
    let options = Options { gain: tolerance / count, slope: slope / count, negligible: 0.5 / count, evaluations };
    let found = minimize(&mut cost, (&from.point, from.curvature), bounds, options, context.observer())?;
    Ok(found.map(|found| Minimum { report: Report { gap: found.report.gap * count, ..found.report }, ..found }))
}

/// The bounds for a climb on a sample. A sample may see no use in a column or a term that all the
/// rows do need, and a parameter that has run off to switch it off has no slope to come back by.
fn near(space: &Space, point: &[f64]) -> Vec<(f64, f64)> {
    let ranges = space.free.iter().zip(point).map(|(own, coordinate)| {
        let radius = if own.role == Role::ColumnScale { 2.5 } else { 6.0 };
        (own.range().0.max(coordinate - radius), own.range().1.min(coordinate + radius))
    });
    ranges.collect()
}

pub(super) struct Search<'a> {
    pub space: &'a Space,
    pub observations: &'a Observations,
    pub sampling: Sampling,
    pub context: &'a Context,
}

impl<'a> Search<'a> {
    pub fn new(space: &'a Space, observations: &'a Observations, context: &'a Context) -> Result<Self> {
        let sampling = Sampling::new(observations.rows.data.view(), context)?;
        Ok(Self { space, observations, sampling, context })
    }

    /// The first `size` rows of the sampling.
    pub fn sample(&self, size: usize) -> Result<Observations> {
        self.observations.select(&self.sampling.order[..size])
    }

    fn with_evidence<R>(&self, size: usize, work: impl FnOnce(&Evidence<'_>) -> Result<R>) -> Result<R> {
        let sample = (size < self.observations.len()).then(|| self.sample(size)).transpose()?;
        let observations = sample.as_ref().unwrap_or(self.observations);
        work(&Evidence::new(observations, &self.space.given.kernel, self.space.jitter, self.context)?)
    }

    /// The likeliest hyperparameters for an exact model of `rows` of the rows. Without `screens` it
    /// climbs from the given values alone.
    pub fn run(&self, rows: usize, screens: bool) -> Result<Position> {
        let (space, mut starts) = (self.space, vec![self.space.start()]);
        let screened = rows.min((rows / 3).clamp(100, 500));
        if screens {
            starts.extend(self.with_evidence(screened, |evidence| screen::starts(self, evidence))?);
        }
        let mut sizes = vec![rows];
        while let Some(&size) = sizes.last().filter(|&&size| size > FEW_ROWS && size / 3 >= screened) {
            sizes.push(size / 3);
        }
        let mut field: Vec<Position> = starts.iter().cloned().map(Position::from).collect();
        let mut evaluations = 0;
        for (round, &size) in sizes.iter().rev().enumerate() {
            let is_last = size == self.observations.len();
            field = self.with_evidence(size, |evidence| {
                if round > 0 {
                    // A sample may have led a good start astray.
                    field.extend(starts.get(1).cloned().map(Position::from));
                    field = vec![self.likeliest(evidence, &field)?];
                }
                self.climb_each(evidence, &field, is_last)
            })?;
            evaluations += field.iter().map(|position| position.report.iterations).sum::<u64>();
        }
        // If the likelihood was nowhere defined, the posterior at the start will say why.
        let best = field.into_iter().next().unwrap_or_else(|| space.start().into());
        Ok(Position { report: Report { iterations: evaluations, ..best.report }, ..best })
    }

    fn likeliest(&self, evidence: &Evidence<'_>, field: &[Position]) -> Result<Position> {
        let mut best = (f64::NEG_INFINITY, field.first().cloned().unwrap_or_else(|| self.space.start().into()));
        for position in field.iter().filter(|_| field.len() > 1) {
            match if_defined(evidence.value(&self.space.at(&position.point)?))? {
                Some(value) if value > best.0 => best = (value, position.clone()),
                _ => {}
            }
        }
        Ok(best.1)
    }

    /// Where each position climbs to, with the likeliest first. An earlier one wins a tie.
    fn climb_each(&self, evidence: &Evidence<'_>, field: &[Position], is_last: bool) -> Result<Vec<Position>> {
        let (space, names, count) = (self.space, self.space.kernel_names(), evidence.observations.count());
        let objective = |point: &[f64]| {
            let likelihood = evidence.likelihood(&space.at(point)?, &names)?;
            let gradient = space.gradient(point, &likelihood.by_kernel, likelihood.by_noise);
            Ok((likelihood, gradient))
        };
        // Few rows are cheap, so they are solved nearly to rounding.
        let rows = evidence.weights.len() as f64;
        let tolerance = if is_last { TOLERANCE * count * (rows / 700.0).min(1.0).powi(3) } else { SAMPLE_TOLERANCE };
        let mut ends: Vec<Minimum> = Vec::new();
        for from in field {
            let bounds = if is_last { space.ranges() } else { near(space, &from.point) };
            let Some(end) =
                climb(&objective, count, from.clone(), &bounds, Effort::to_within(tolerance), self.context)?
            else {
                continue;
            };
            let leads = ends.first().is_some_and(|best| end.value < best.value - tolerance.max(1e-8) / count);
            ends.insert(if leads { 0 } else { ends.len() }, end);
        }
        Ok(ends.into_iter().map(Position::from).collect())
    }
}
