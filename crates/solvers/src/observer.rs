//! How a solver says what it is doing, and how it is stopped.

use std::fmt;
use std::ops::ControlFlow;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Why a solver stopped, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stop {
    /// The gap is within the tolerance.
    Converged,
    /// Rounding in `f64` is larger than the tolerance, and the gap is down to it.
    Rounding,
    /// It ran out of iterations.
    IterationLimit,
    /// It ran out of time.
    TimeLimit,
    /// An observer cancelled it. Solvers return this as [`Error::Cancelled`].
    Cancelled,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Converged => "converged",
            Self::Rounding => "stopped at the limit of double precision",
            Self::IterationLimit => "stopped at the iteration limit",
            Self::TimeLimit => "stopped at the time limit",
            Self::Cancelled => "cancelled",
        })
    }
}

/// How a solve ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Why it stopped.
    pub stop: Stop,
    /// How far it is from optimal, in the measure that its tolerance bounds.
    pub gap: f64,
    /// The steps that it took.
    pub iterations: u64,
}

impl Report {
    /// The report of a direct method.
    pub const EXACT: Self = Self { stop: Stop::Converged, gap: 0.0, iterations: 0 };

    /// Whether the solve converged or met a limit that `observer` set. If neither, another
    /// method is worth trying.
    pub fn stands(&self, observer: &dyn Observer) -> bool {
        matches!(self.stop, Stop::Converged | Stop::TimeLimit)
            || self.stop == Stop::IterationLimit && observer.iteration_limit().is_some()
    }

    /// The report itself, unless rounding stopped the solve with a gap that shows on this `scale`.
    pub fn usable(self, scale: f64) -> Result<Self> {
        if self.stop == Stop::Rounding && self.gap > 0.05 * scale { Err(Error::IllConditioned) } else { Ok(self) }
    }

    /// One report for several solves: the worst stop and gap, and all the iterations.
    pub fn combined(reports: impl IntoIterator<Item = Self>) -> Self {
        reports.into_iter().fold(Self::EXACT, |all, next| Self {
            stop: all.stop.max(next.stop),
            gap: all.gap.max(next.gap),
            iterations: all.iterations.saturating_add(next.iterations),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} after {} iterations, gap {:.1e}", self.stop, self.iterations, self.gap)
    }
}

/// How far a solve has come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Progress {
    /// The steps so far.
    pub iterations: u64,
    /// The current gap.
    pub gap: f64,
    /// The gap at which it will stop.
    pub tolerance: f64,
}

/// Watches solvers, from whichever threads they run on, and may stop them.
pub trait Observer: Send + Sync {
    /// Called many times a second. Breaking with a limit keeps the answer so far.
    fn progress(&self, _progress: &Progress) -> ControlFlow<Stop> {
        ControlFlow::Continue(())
    }

    /// The most iterations of one solve, in place of the solver's own limit.
    fn iteration_limit(&self) -> Option<u64> {
        None
    }

    /// Whether to abandon the whole job. Asked also between pieces of work that is not a solve.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Called when `done` of the `total` parts of a job, such as "class pairs", are finished.
    fn part_done(&self, _parts: &'static str, _done: usize, _total: usize) {}
}

impl dyn Observer + '_ {
    /// Reports progress, and returns the limit that was reached, if any.
    pub fn limit_reached(&self, progress: Progress, own_limit: u64) -> Result<Option<Stop>> {
        let over = progress.iterations >= self.iteration_limit().unwrap_or(own_limit);
        match self.progress(&progress).break_value() {
            stop if stop == Some(Stop::Cancelled) || self.is_cancelled() => Err(Error::Cancelled),
            stop => Ok(stop.or(over.then_some(Stop::IterationLimit))),
        }
    }
}

/// The observer that does nothing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Unobserved;

impl Observer for Unobserved {}

/// An observer that holds solves to a number of iterations and a deadline, and passes
/// everything on to another.
#[derive(Debug, Clone, Copy, Default)]
pub struct Limits<O = Unobserved> {
    /// The most iterations of one solve.
    pub iterations: Option<u64>,
    /// When every solve stops.
    pub deadline: Option<Instant>,
    /// The observer behind this one.
    pub inner: O,
}

impl<O: Observer> Observer for Limits<O> {
    fn progress(&self, progress: &Progress) -> ControlFlow<Stop> {
        self.inner.progress(progress)?;
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_late { ControlFlow::Break(Stop::TimeLimit) } else { ControlFlow::Continue(()) }
    }

    fn iteration_limit(&self) -> Option<u64> {
        self.iterations.or(self.inner.iteration_limit())
    }

    fn is_cancelled(&self) -> bool {
        self.inner.is_cancelled()
    }

    fn part_done(&self, parts: &'static str, done: usize, total: usize) {
        self.inner.part_done(parts, done, total);
    }
}
