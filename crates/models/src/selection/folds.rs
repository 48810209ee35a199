//! Ways to split rows for validation.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::seq::SliceRandom;

use crate::core::error::require;
use crate::{Context, Dataset, Error, Result};

/// The rows to train on and the held-out rows.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Split {
    pub train: Vec<usize>,
    pub test: Vec<usize>,
}

/// Splits, with the name of their scheme for reports.
#[derive(Debug, Clone, PartialEq)]
pub struct Folds {
    scheme: String,
    plan: Plan,
}

/// What the splits are made from when they are asked for. Held whole, those of leave-one-out
/// would take memory of the order of the rows squared.
#[derive(Debug, Clone, PartialEq)]
enum Plan {
    Given(Vec<Split>),
    /// The fold in which each row is held out.
    Assigned {
        count: usize,
        fold_of: Vec<usize>,
    },
    /// The rows in order of time, and the end of each period among them.
    Forward {
        rows: Vec<usize>,
        cuts: Vec<usize>,
    },
}

fn require_enough(count: usize, available: usize, what: &str) -> Result<()> {
    require((2..=available).contains(&count), "folds", &format!("from 2 to the number of {what}, {available}"), count)
}

impl Folds {
    /// Splits that the caller made.
    pub fn explicit(splits: Vec<Split>) -> Self {
        Self { scheme: format!("{} given splits", splits.len()), plan: Plan::Given(splits) }
    }

    /// Assigns shuffled rows to folds in turn, stratum after stratum.
    fn round_robin(scheme: &str, strata: &[usize], count: usize, seed: u64) -> Result<Self> {
        require_enough(count, strata.len(), "rows")?;
        let mut order: Vec<usize> = (0..strata.len()).collect();
        order.shuffle(&mut Context::default().seed(seed).rng(0));
        order.sort_by_key(|&row| strata[row]);
        let mut fold_of = vec![0; strata.len()];
        order.into_iter().enumerate().for_each(|(turn, row)| fold_of[row] = turn % count);
        Ok(Self { scheme: format!("{count} {scheme} folds, seed {seed}"), plan: Plan::Assigned { count, fold_of } })
    }

    /// `count` folds of shuffled rows.
    pub fn shuffled(rows: usize, count: usize, seed: u64) -> Result<Self> {
        Self::round_robin("shuffled", &vec![0; rows], count, seed)
    }

    /// `count` folds of shuffled rows, each with its share of each class.
    pub fn stratified(classes: &[usize], count: usize, seed: u64) -> Result<Self> {
        Self::round_robin("shuffled, stratified", classes, count, seed)
    }

    /// Stratified folds if the target is classes, and otherwise shuffled ones.
    pub fn suited_to(dataset: &Dataset<'_>, count: usize, seed: u64) -> Result<Self> {
        match dataset.classes() {
            Ok(classes) => Self::stratified(classes.ids(), count, seed),
            Err(_) => Self::shuffled(dataset.len(), count, seed),
        }
    }

    /// `count` folds of about equal size that keep each group whole.
    #[doc(alias = "GroupKFold")]
    pub fn grouped<G: Ord>(groups: &[G], count: usize, seed: u64) -> Result<Self> {
        let mut rows: Vec<usize> = (0..groups.len()).collect();
        rows.sort_by_key(|&row| &groups[row]);
        let mut members: Vec<&[usize]> = rows.chunk_by(|&a, &b| groups[a] == groups[b]).collect();
        require_enough(count, members.len(), "groups")?;
        members.shuffle(&mut Context::default().seed(seed).rng(0));
        members.sort_by_key(|rows| Reverse(rows.len()));
        let mut by_size: BinaryHeap<_> = (0..count).map(|fold| Reverse((0, fold))).collect();
        let mut fold_of = vec![0; groups.len()];
        for rows in members {
            let Reverse((size, smallest)) = by_size.pop().unwrap_or_default();
            by_size.push(Reverse((size + rows.len(), smallest)));
            rows.iter().for_each(|&row| fold_of[row] = smallest);
        }
        Ok(Self {
            scheme: format!("{count} folds of whole groups, seed {seed}"),
            plan: Plan::Assigned { count, fold_of },
        })
    }

    /// Cuts time into `count + 1` periods, and tests each but the first on a model of all that
    /// came before it. Rows of one time stay together.
    #[doc(alias = "TimeSeriesSplit")]
    pub fn forward(times: &[f64], count: usize) -> Result<Self> {
        if let Some(row) = times.iter().position(|time| !time.is_finite()) {
            return Err(Error::Unsupported(format!("row {row} has no time; remove it or give it one")));
        }
        let mut rows: Vec<usize> = (0..times.len()).collect();
        rows.sort_by(|&a, &b| times[a].total_cmp(&times[b]));
        let changes: Vec<usize> =
            (1..rows.len()).filter(|&place| times[rows[place]] > times[rows[place - 1]]).collect();
        require_enough(count, changes.len(), "distinct times less one")?;
        let (mut cuts, mut least) = (Vec::new(), 0);
        for period in 1..=count {
            let nearest = changes.partition_point(|&place| place < period * rows.len() / (count + 1));
            least = nearest.clamp(least, changes.len() - 1 - (count - period)) + 1;
            cuts.push(changes[least - 1]);
        }
        cuts.push(rows.len());
        Ok(Self { scheme: format!("{count} forward splits in time"), plan: Plan::Forward { rows, cuts } })
    }

    /// The scheme, in words.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The number of splits.
    pub fn count(&self) -> usize {
        match &self.plan {
            Plan::Given(splits) => splits.len(),
            Plan::Assigned { count, .. } => *count,
            Plan::Forward { cuts, .. } => cuts.len() - 1,
        }
    }

    /// One split.
    ///
    /// # Panics
    /// If there are not so many.
    pub fn split(&self, fold: usize) -> Split {
        assert!(fold < self.count(), "there is no fold {fold} among {}", self.count());
        match &self.plan {
            Plan::Given(splits) => splits[fold].clone(),
            Plan::Assigned { fold_of, .. } => {
                let mut split = Split { train: Vec::with_capacity(fold_of.len()), test: Vec::new() };
                for (row, &own) in fold_of.iter().enumerate() {
                    if own == fold { &mut split.test } else { &mut split.train }.push(row);
                }
                split
            }
            Plan::Forward { rows, cuts } => {
                Split { train: rows[..cuts[fold]].to_vec(), test: rows[cuts[fold]..cuts[fold + 1]].to_vec() }
            }
        }
    }

    /// The splits, made one at a time.
    pub fn splits(&self) -> impl ExactSizeIterator<Item = Split> {
        (0..self.count()).map(|fold| self.split(fold))
    }

    /// An error unless there are splits, each with rows on both sides, all below `rows`.
    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let is_side = |side: &[usize]| !side.is_empty() && side.iter().all(|&row| row < rows);
        let is_sound = match &self.plan {
            Plan::Given(splits) => {
                !splits.is_empty() && splits.iter().all(|split| is_side(&split.train) && is_side(&split.test))
            }
            Plan::Assigned { fold_of: own, .. } | Plan::Forward { rows: own, .. } => own.len() <= rows,
        };
        if !is_sound {
            return Err(Error::Unsupported(format!("each split needs training and test rows, numbered below {rows}")));
        }
        Ok(())
    }
}
