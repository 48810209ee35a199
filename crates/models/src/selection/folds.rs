//! Ways to split rows for validation.

use rand::seq::SliceRandom;

use crate::core::error::require;
use crate::{Context, Dataset, Error, Result};

/// The rows to train on and the rows to judge by.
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
    splits: Vec<Split>,
}

fn require_enough(count: usize, available: usize, what: &str) -> Result<()> {
    require((2..=available).contains(&count), "folds", &format!("from 2 to the number of {what}, {available}"), count)
}

impl Folds {
    /// Splits that the caller made.
    pub fn explicit(splits: Vec<Split>) -> Self {
        Self { scheme: format!("{} given splits", splits.len()), splits }
    }

    /// Each row is held out in its own fold.
    fn assigned(scheme: String, count: usize, fold_of: &[usize]) -> Self {
        let split = |fold| {
            let (test, train) = (0..fold_of.len()).partition(|&row| fold_of[row] == fold);
            Split { train, test }
        };
        Self { scheme, splits: (0..count).map(split).collect() }
    }

    /// Deals shuffled rows out in turn, stratum after stratum.
    fn dealt(scheme: &str, strata: &[usize], count: usize, seed: u64) -> Result<Self> {
        require_enough(count, strata.len(), "rows")?;
        let mut order: Vec<usize> = (0..strata.len()).collect();
        order.shuffle(&mut Context::default().seed(seed).rng(0));
        order.sort_by_key(|&row| strata[row]);
        let mut fold_of = vec![0; strata.len()];
        order.into_iter().enumerate().for_each(|(turn, row)| fold_of[row] = turn % count);
        Ok(Self::assigned(format!("{count} {scheme} folds, seed {seed}"), count, &fold_of))
    }

    /// `count` folds of shuffled rows.
    pub fn shuffled(rows: usize, count: usize, seed: u64) -> Result<Self> {
        Self::dealt("shuffled", &vec![0; rows], count, seed)
    }

    /// `count` folds of shuffled rows, each with its share of each class.
    pub fn stratified(classes: &[usize], count: usize, seed: u64) -> Result<Self> {
        Self::dealt("shuffled, stratified", classes, count, seed)
    }

    /// Stratified folds if the target is classes, and otherwise shuffled ones.
    pub fn suited_to(dataset: &Dataset<'_>, count: usize, seed: u64) -> Result<Self> {
        match dataset.classes() {
            Ok(classes) => Self::stratified(classes.ids(), count, seed),
            Err(_) => Self::shuffled(dataset.len(), count, seed),
        }
    }

    /// `count` folds of about equal size that keep each group whole.
    pub fn grouped<G: Ord>(groups: &[G], count: usize, seed: u64) -> Result<Self> {
        let mut rows: Vec<usize> = (0..groups.len()).collect();
        rows.sort_by_key(|&row| &groups[row]);
        let mut members: Vec<&[usize]> = rows.chunk_by(|&a, &b| groups[a] == groups[b]).collect();
        require_enough(count, members.len(), "groups")?;
        members.shuffle(&mut Context::default().seed(seed).rng(0));
        members.sort_by_key(|rows| std::cmp::Reverse(rows.len()));
        let (mut sizes, mut fold_of) = (vec![0; count], vec![0; groups.len()]);
        for rows in members {
            let lightest = (0..count).min_by_key(|&fold| sizes[fold]).unwrap_or(0);
            sizes[lightest] += rows.len();
            rows.iter().for_each(|&row| fold_of[row] = lightest);
        }
        Ok(Self::assigned(format!("{count} folds of whole groups, seed {seed}"), count, &fold_of))
    }

    /// Cuts time into `count + 1` periods, and judges each but the first by a model of all that
    /// came before it. Rows of one time stay together.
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
        let splits =
            cuts.windows(2).map(|cut| Split { train: rows[..cut[0]].to_vec(), test: rows[cut[0]..cut[1]].to_vec() });
        Ok(Self { scheme: format!("{count} forward splits in time"), splits: splits.collect() })
    }

    /// The scheme, in words.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The splits.
    pub fn splits(&self) -> &[Split] {
        &self.splits
    }

    /// An error unless there are splits, each with rows on both sides, all below `rows`.
    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let is_sound = |side: &[usize]| !side.is_empty() && side.iter().all(|&row| row < rows);
        if self.splits.is_empty() || !self.splits.iter().all(|split| is_sound(&split.train) && is_sound(&split.test)) {
            return Err(Error::Unsupported(format!("each split needs training and test rows, numbered below {rows}")));
        }
        Ok(())
    }
}
