//! The flags of cross-validation, which become folds.

use clap::Args;
use mercer_models::selection::Folds;

use crate::data::TrainingSet;
use crate::error::Result;

const DEFAULT_FOLDS: usize = 5;

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Cross-validation")]
pub struct FoldOptions {
    /// The number of folds [default: 5]
    #[arg(long, value_name = "K")]
    folds: Option<usize>,

    /// Keep rows with the same value in this column in one fold; it is not a feature
    #[arg(long, value_name = "COLUMN", conflicts_with = "time")]
    pub group: Option<String>,

    /// Test each period of this column on a model of those before it; it is not a feature
    #[arg(long, value_name = "COLUMN")]
    pub time: Option<String>,
}

impl FoldOptions {
    /// Whether any of these flags was given.
    pub fn is_given(&self) -> bool {
        self.folds.is_some() || self.group.is_some() || self.time.is_some()
    }

    /// The folds of a training set that was read with these options.
    pub fn folds(&self, set: &TrainingSet, seed: u64) -> Result<Folds> {
        let dataset = set.view()?;
        let folds = |count| match (&self.group, &self.time) {
            (Some(_), _) => Folds::grouped(&set.groups, count, seed),
            (_, Some(_)) => Folds::forward(&set.times, count),
            _ => Folds::suited_to(&dataset, count, seed),
        };
        // Unless a number was asked for, few rows, groups or times make for fewer folds.
        let counts = self.folds.map_or(2..=DEFAULT_FOLDS, |count| count..=count);
        let least = *counts.start();
        Ok(counts.rev().find_map(|count| folds(count).ok()).map_or_else(|| folds(least), Ok)?)
    }
}
