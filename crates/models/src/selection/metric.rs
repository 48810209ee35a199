use std::fmt;
use std::str::FromStr;

use crate::{Error, Task};

/// A measure of how good predictions are. Each takes the rows' weights into account.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    /// The share of rows that are right.
    Accuracy,
    /// The mean of the classes' recalls.
    BalancedAccuracy,
    /// The F1 score of the second class, or with more classes the mean over them.
    F1,
    /// The area under the ROC curve, or with more classes its mean for each against the rest.
    Auc,
    /// The mean of -ln P(true class). It needs probabilities.
    LogLoss,
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The share of the target's variance that is explained.
    R2,
}

impl Metric {
    const ALL: [Self; 8] =
        [Self::Accuracy, Self::BalancedAccuracy, Self::F1, Self::Auc, Self::LogLoss, Self::Rmse, Self::Mae, Self::R2];

    /// The metrics of a task.
    pub fn of_task(task: Task) -> &'static [Self] {
        match task {
            Task::Classification | Task::Novelty => &Self::ALL[..5],
            Task::Regression => &Self::ALL[5..],
            Task::Clustering | Task::Embedding => &[],
        }
    }

    /// Its name, as it is typed and printed.
    pub fn name(self) -> &'static str {
        ["accuracy", "balanced-accuracy", "f1", "auc", "log-loss", "rmse", "mae", "r2"][self as usize]
    }

    /// Whether less is better.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::LogLoss | Self::Rmse | Self::Mae)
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
