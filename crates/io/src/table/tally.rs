//! Counts of what was not as in a clean table.

use std::collections::BTreeMap;

use super::{counted, listed, quoted};
use crate::Note;

/// Why a cell is worth a note.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Oddity {
    Missing,
    Unseen,
    Rare,
    OutOfRange,
}

impl Oddity {
    pub const ALL: [Self; 4] = [Self::Missing, Self::Unseen, Self::Rare, Self::OutOfRange];

    /// What is counted, and what is said of it.
    fn wording(self) -> (&'static str, &'static str) {
        match self {
            Self::Missing => ("missing cell", "filled in from the training rows"),
            Self::Unseen => ("cell", "with a category unseen in training, which counts as none of its levels"),
            Self::Rare => ("cell", "with a rare or unseen category, pooled"),
            Self::OutOfRange => ("date", "outside the range of the training dates"),
        }
    }
}

/// How many rows were skipped, and how many cells of each column were missing or unfamiliar.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub(super) unlabelled: usize,
    cells: BTreeMap<(Oddity, usize), usize>,
}

impl Tally {
    pub(super) fn count(&mut self, oddity: Oddity, column: usize, cells: usize) {
        if cells > 0 {
            *self.cells.entry((oddity, column)).or_default() += cells;
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        self.unlabelled += other.unlabelled;
        for ((oddity, column), cells) in other.cells {
            self.count(oddity, column, cells);
        }
    }

    /// A line for each thing that was counted, in a table whose columns have these names.
    pub fn notes(&self, names: &[String]) -> Vec<Note> {
        let mut notes = Vec::new();
        if self.unlabelled > 0 {
            notes.push(format!("skipped {} without a target", counted(self.unlabelled, "row")).into());
        }
        for oddity in Oddity::ALL {
            let counts = self.cells.range((oddity, 0)..=(oddity, usize::MAX));
            let total = counts.clone().map(|entry| entry.1).sum();
            let columns = counts.map(|(&(_, column), count)| format!("{} ({count})", quoted(&names[column])));
            let (noun, what) = oddity.wording();
            notes.extend((total > 0).then(|| format!("{} {what}: {}", counted(total, noun), listed(columns)).into()));
        }
        notes
    }
}
