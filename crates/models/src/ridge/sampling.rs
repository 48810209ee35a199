//! Samples of rows that go by a chunk at a time.

use mercer_kernels::{OwnedData, RowBuf};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::{Classes, Context, Dataset, Result};

/// A sample has at most this many rows, and about this many values.
pub(super) const SAMPLE_ROWS: usize = 10_000;
pub(super) const SAMPLE_VALUES: usize = 1 << 20;

/// Reservoir sampling: a uniform sample of dense features and targets, from rows whose number
/// is not known (Vitter, 1985).
#[derive(Default)]
pub(super) struct Reservoir {
    /// Each row's features, then its targets; and its weight.
    rows: Vec<(Vec<f64>, f64)>,
    seen: usize,
    rng: Option<ChaCha8Rng>,
}

impl Reservoir {
    pub fn add(&mut self, chunk: &Dataset<'_>, context: &Context) {
        let (data, mut buffer) = (chunk.data(), RowBuf::default());
        let width = if data.is_dense() { data.shape().width().unwrap_or(0) } else { 0 };
        let capacity = (SAMPLE_VALUES / 4 / width.max(1)).clamp(100, SAMPLE_ROWS);
        let rng = self.rng.get_or_insert_with(|| context.rng(3));
        for row in chunk.rows_in_use() {
            self.seen += 1;
            let place = if self.seen <= capacity { self.seen - 1 } else { rng.random_range(0..self.seen) };
            if place < capacity {
                let mut values = data.row(row, &mut buffer).values()[..width].to_vec();
                values.extend(chunk.values().iter().flat_map(|targets| targets.row(row).iter()));
                self.rows.resize(self.rows.len().max(place + 1), Default::default());
                self.rows[place] = (values, chunk.weight(row));
            }
        }
    }

    /// One feature or target, as (value, weight).
    pub fn column(&self, column: usize) -> Vec<(f64, f64)> {
        self.rows.iter().filter_map(|(values, weight)| Some((*values.get(column)?, *weight))).collect()
    }
}

/// Picks rows out of a pass, by their places among those of their class that have weight.
#[derive(Default)]
pub(super) struct RowPicker {
    /// For each class, the places that are still to come, last first, and how many rows have gone by.
    classes: Vec<(Vec<usize>, usize)>,
    pub rows: Option<OwnedData>,
    pub weights: Vec<f64>,
    /// The number of each row that was picked.
    pub numbers: Vec<usize>,
}

impl RowPicker {
    pub fn new(mut places: Vec<Vec<usize>>) -> Self {
        places.iter_mut().for_each(|places| places.sort_unstable_by(|a, b| b.cmp(a)));
        Self { classes: places.into_iter().map(|places| (places, 0)).collect(), ..Self::default() }
    }

    /// Takes a chunk whose first row has the number `first`. Without `classes`, all rows are of one.
    pub fn add(&mut self, first: usize, chunk: &Dataset<'_>, classes: Option<&Classes>) -> Result<()> {
        let mut rows = chunk.rows_in_use();
        rows.retain(|&row| {
            let (places, passed) = &mut self.classes[classes.map_or(0, |classes| classes.ids()[row])];
            *passed += 1;
            places.pop_if(|place| *place < *passed).is_some()
        });
        if !rows.is_empty() {
            let earlier = self.rows.take().unwrap_or_else(|| chunk.data().select(&[]));
            self.rows = Some(earlier.chain(chunk.data().select(&rows).view())?);
            self.weights.extend(rows.iter().map(|&row| chunk.weight(row)));
            self.numbers.extend(rows.iter().map(|row| first + row));
        }
        Ok(())
    }
}
