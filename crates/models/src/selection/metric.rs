use std::fmt;
use std::str::FromStr;

use super::Evaluation;
use crate::core::error::require;
use crate::{Error, Estimator, Result, Task};

/// What a [search](super::search()) scores its candidates by. [`Metric`] has the usual ones.
pub trait Scorer: Sync {
    /// Its name, for messages.
    fn name(&self) -> &str;

    /// Whether less is better.
    fn is_loss(&self) -> bool;

    /// The score of `estimator` on one fold; `None` where it is not defined.
    fn score(&self, estimator: &dyn Estimator, evaluation: &Evaluation) -> Option<f64>;

    /// An error if it cannot score this estimator at all.
    fn require_suited(&self, _estimator: &dyn Estimator) -> Result<()> {
        Ok(())
    }
}

impl Scorer for Metric {
    fn name(&self) -> &str {
        Self::name(*self)
    }

    fn is_loss(&self) -> bool {
        Self::is_loss(*self)
    }

    fn score(&self, estimator: &dyn Estimator, evaluation: &Evaluation) -> Option<f64> {
        match self {
            Self::Loss => evaluation.mean_loss(|truth, predicted| estimator.loss(truth, predicted).unwrap_or(f64::NAN)),
            _ => evaluation.metric(*self),
        }
    }

    fn require_suited(&self, estimator: &dyn Estimator) -> Result<()> {
        let mut suitable = Self::of_task(estimator.task()).to_vec();
        suitable.extend(estimator.loss(0.0, 0.0).map(|_| Self::Loss));
        let names: Vec<&str> = suitable.iter().map(|&metric| metric.name()).collect();
        require(suitable.contains(self), "metric", &format!("one that suits the model ({})", names.join(", ")), self)
    }
}

/// A measure of how good predictions are. Each takes the rows' weights into account.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// The share of rows that are right.
    Accuracy,
    /// The mean of the classes' recalls.
    BalancedAccuracy,
    /// The F1 score of the second class, or with more classes the mean over them.
    F1,
    /// The area under the ROC curve, or with more classes its one-vs-rest mean.
    Auc,
    /// The mean of -ln P(true class). It needs probabilities.
    LogLoss,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share of the target's variance that is explained.
    R2,
    /// The mean of the estimator's own [loss](Estimator::loss), such as a quantile's.
    Loss,
}

impl Metric {
    const ALL: [Self; 9] = [
        Self::Accuracy,
        Self::BalancedAccuracy,
        Self::F1,
        Self::Auc,
        Self::LogLoss,
        Self::Rmse,
        Self::Mae,
        Self::R2,
        Self::Loss,
    ];

    /// The metrics of a task.
    pub fn of_task(task: Task) -> &'static [Self] {
        match task {
            Task::Classification | Task::Novelty => &Self::ALL[..5],
            Task::Regression => &Self::ALL[5..8],
            Task::Clustering | Task::Embedding => &[],
        }
    }

    /// The one that a search uses unless it is told otherwise.
    pub fn usual_for(estimator: &dyn Estimator) -> Self {
        match estimator.task() {
            _ if estimator.loss(0.0, 0.0).is_some() => Self::Loss,
            Task::Regression => Self::R2,
            _ => Self::BalancedAccuracy,
        }
    }

    /// Its name, as it is typed and printed.
    pub fn name(self) -> &'static str {
        ["accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "rmse", "mae", "r2", "loss"][self as usize]
    }

    /// Whether less is better.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::LogLoss | Self::Rmse | Self::Mae | Self::Loss)
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Metric {
    type Err = Error;
    fn from_str(name: &str) -> Result<Self, Error> {
        let found =
            Self::ALL.into_iter().find(|metric| metric.name().eq_ignore_ascii_case(&name.replace(['_', ' '], "-")));
        found.ok_or_else(|| Error::Unknown {
            kind: "metric",
            name: name.into(),
            valid: Self::ALL.map(Self::name).join(", "),
        })
    }
}
