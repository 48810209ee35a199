//! The view of training data from which automatic parameters are drawn.

mod outliers;
mod spreads;

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::{AnyMap, Data, Result, Row, RowBuf, Shape, Spare};

/// Weighted training rows as one part of a kernel sees them: after the feature maps above it.
#[derive(Debug, Clone)]
pub struct Sample<'a> {
    data: Data<'a>,
    weights: Option<&'a [f64]>,
    maps: Vec<AnyMap>,
    shape: Shape,
}

/// The weighted mean and variance of one column. The variance divides by the total weight.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
}

impl<'a> Sample<'a> {
    /// The rows of `data`, each with its weight if there are any.
    ///
    /// # Panics
    /// If there is not one weight a row.
    pub fn new(data: Data<'a>, weights: Option<&'a [f64]>) -> Self {
        assert!(weights.is_none_or(|weights| weights.len() == data.len()), "one weight a row");
        Self { data, weights, maps: Vec::new(), shape: data.shape() }
    }

    /// The same rows after one more map.
    pub fn after(&self, map: &AnyMap) -> Result<Self> {
        let shape = Shape::Numbers(map.width(self.shape)?);
        let maps = self.maps.iter().chain([map]).cloned().collect();
        Ok(Self { maps, shape, ..*self })
    }

    /// What one row is.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Calls `visit` with each row that has a positive weight, and that weight.
    pub fn each_row(&self, mut visit: impl FnMut(Row<'_>, f64)) {
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        for index in 0..self.data.len() {
            let weight = self.weights.map_or(1.0, |weights| weights[index]);
            if weight > 0.0 {
                let row = self.data.row(index, &mut buffer);
                AnyMap::through(&self.maps, row, &mut spare, &mut |row, _| visit(row, weight));
            }
        }
    }

    /// The moments of each column in order. Sparse data leave out columns that are always zero.
    pub fn moments(&self) -> Vec<Moments> {
        // Sums are of differences from a value in the column: a constant column then has a
        // variance of exactly 0, and an offset costs no digits.
        #[derive(Default)]
        struct Stored {
            origin: f64,
            weight: f64,
            sum: f64,
            squares: f64,
        }
        let (mut origin, mut sums, mut squares) = (Vec::new(), Vec::new(), Vec::new());
        let mut sparse: HashMap<usize, Stored> = HashMap::default();
        let mut total = 0.0;
        self.each_row(|row, weight| {
            total += weight;
            if let Row::Dense(values) = row {
                if origin.is_empty() {
                    (origin, sums, squares) = (values.to_vec(), vec![0.0; values.len()], vec![0.0; values.len()]);
                }
                for (((value, origin), sum), square) in values.iter().zip(&origin).zip(&mut sums).zip(&mut squares) {
                    *sum += weight * (value - origin);
                    *square += weight * (value - origin) * (value - origin);
                }
            } else {
                for (column, value) in row.entries() {
                    let stored = sparse.entry(column).or_insert(Stored { origin: value, ..Stored::default() });
                    stored.weight += weight;
                    stored.sum += weight * (value - stored.origin);
                    stored.squares += weight * (value - stored.origin).powi(2);
                }
            }
        });
        let mut sparse: Vec<_> = sparse.into_iter().collect();
        sparse.sort_unstable_by_key(|entry| entry.0);
        let dense =
            (0..origin.len()).map(|j| Stored { origin: origin[j], weight: total, sum: sums[j], squares: squares[j] });
        let finish = |stored: Stored| {
            let (shift, share) = (stored.sum / stored.weight, stored.weight / total);
            let mean = stored.origin + shift;
            let variance = (stored.squares / stored.weight - shift * shift).max(0.0);
            let variance = if stored.squares.is_finite() { variance } else { f64::INFINITY };
            // The stored values, mixed with the zeros that were left out.
            Moments { mean: share * mean, variance: share * (variance + (1.0 - share) * mean * mean) }
        };
        dense.chain(sparse.into_iter().map(|entry| entry.1)).map(finish).collect()
    }

    /// The sum of `measure` over the columns, or 1 if that is 0 and so gives no scale. A few rows
    /// that lie so far out that they would more than double the spread are left out.
    pub fn total(&self, measure: impl Fn(Moments) -> f64) -> f64 {
        let total: f64 = self.moments_of_typical_rows().into_iter().map(measure).sum();
        if total > 0.0 { total } else { 1.0 }
    }

    /// The sum of the column variances: half the mean squared distance between two rows. As in
    /// [`Sample::total`], outliers do not set it.
    pub fn total_variance(&self) -> f64 {
        self.total(|column| column.variance)
    }

    /// The distinct characters of the strings, in order.
    pub fn alphabet(&self) -> Vec<char> {
        let mut letters = BTreeSet::new();
        self.each_row(|row, _| letters.extend(row.text().chars()));
        letters.into_iter().collect()
    }
}
