//! Robust moments, which a few outliers do not set.
//!
//! A value is an *outlier* if it lies over six times as far from the middle as nine tenths of the
//! values do, not counting those at the middle itself. Outliers are left out only where they would more
//! than double the standard deviation, so that ordinary data, skewed ones too, get their plain moments.

use super::{Moments, Sample};
use crate::form::Measure;
use crate::{AnyMap, Data, Row, RowBuf, Shape, Spare};

const BULK: f64 = 0.9;
const FENCE: f64 = 6.0;

/// Outliers are a tenth of the weight at most. To hold three quarters of the variance, they must raise
/// the kurtosis past 5.6, so a column below this has none that matter.
const LEAST_KURTOSIS: f64 = 4.0;

/// The least value with `share` of the weight at or below it, among (value, weight); 0 if there are none.
fn quantile(mut entries: &mut [(f64, f64)], share: f64) -> f64 {
    let mut wanted = share * entries.iter().map(|entry| entry.1).sum::<f64>();
    while !entries.is_empty() {
        let (below, pivot, above) = entries.select_nth_unstable_by(entries.len() / 2, |a, b| a.0.total_cmp(&b.0));
        let weight: f64 = below.iter().map(|entry| entry.1).sum();
        if weight >= wanted && !below.is_empty() {
            entries = below;
        } else if weight + pivot.1 >= wanted || above.is_empty() {
            return pivot.0;
        } else {
            wanted -= weight + pivot.1;
            entries = above;
        }
    }
    0.0
}

/// The distance from the middle past which outliers lie, from (distance, weight).
fn fence(distances: impl Iterator<Item = (f64, f64)>) -> f64 {
    FENCE * quantile(&mut distances.filter(|entry| entry.0 > 0.0).collect::<Vec<_>>(), BULK)
}

/// Whether outliers took a variance from `typical` to `plain`. The latter may have overflowed.
fn is_inflated(plain: f64, typical: f64) -> bool {
    plain > 4.0 * typical || plain.is_nan()
}

impl Moments {
    /// Whether outliers could have set the moments of a column with this least and greatest value. A tenth
    /// of the weight holds three quarters of the variance only if some of it lies 2.7 deviations out.
    pub fn may_have_outliers(self, range: [f64; 2]) -> bool {
        range.iter().any(|extreme| (extreme - self.mean).powi(2) > 7.0 * self.variance) || self.variance.is_infinite()
    }

    /// These moments of a column or, if outliers set them, those of its other values. `entries` are the
    /// column as (value, weight), or a sample of it that includes its extremes.
    pub fn or_typical(self, entries: &mut [(f64, f64)]) -> Self {
        let median = quantile(entries, 0.5);
        let fence = fence(entries.iter().map(|&(value, weight)| ((value - median).abs(), weight)));
        let (values, weights): (Vec<f64>, Vec<f64>) =
            entries.iter().copied().filter(|entry| (entry.0 - median).abs() <= fence).unzip();
        if values.len() == entries.len() {
            return self;
        }
        let column = Data::F64(faer::MatRef::from_column_major_slice(&values, values.len(), 1));
        let typical = Sample::new(column, Some(&weights)).moments().pop();
        typical.filter(|typical| typical.variance > 0.0 && is_inflated(self.variance, typical.variance)).unwrap_or(self)
    }
}

impl Sample<'_> {
    /// The moments of each dense column in order, without that column's outliers.
    pub fn typical_moments(&self) -> Vec<Moments> {
        let mut moments = self.moments();
        let inverses: Vec<f64> = moments.iter().map(|column| column.variance.recip()).collect();
        let (mut fourths, mut total) = (vec![0.0; moments.len()], 0.0);
        self.each_row(|row, weight| {
            total += weight;
            for (((fourth, column), inverse), value) in
                fourths.iter_mut().zip(&moments).zip(&inverses).zip(row.values())
            {
                *fourth += weight * ((value - column.mean).powi(2) * inverse).powi(2);
            }
        });
        for (place, (column, fourth)) in moments.iter_mut().zip(fourths).enumerate() {
            if column.variance != 0.0 && (fourth > LEAST_KURTOSIS * total || !column.variance.is_finite()) {
                *column = column.or_typical(&mut self.column(place));
            }
        }
        moments
    }

    /// (value, weight) for each row that has weight.
    fn column(&self, column: usize) -> Vec<(f64, f64)> {
        // Reading one value where it lies saves converting its whole row.
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        let in_use = (0..self.data.len()).filter(|&row| weight(row) > 0.0);
        match (self.data, &self.maps[..]) {
            (Data::F64(rows), []) => in_use.map(|row| (rows[(row, column)], weight(row))).collect(),
            (Data::F32(rows), []) => in_use.map(|row| (rows[(row, column)].into(), weight(row))).collect(),
            _ => self.measure_rows(|row, _| row.get(column)),
        }
    }

    /// The moments without the rows that are outliers as a whole, by Euclidean distance.
    pub(super) fn moments_of_typical_rows(&self) -> Vec<Moments> {
        let plain = self.moments();
        let Some(weights) = self.weights_without_outliers() else { return plain };
        let typical = Sample { weights: Some(&weights), ..self.clone() }.moments();
        let [plain_total, typical_total] = [&plain, &typical].map(|all| all.iter().map(|column| column.variance).sum());
        if is_inflated(plain_total, typical_total) { typical } else { plain }
    }

    /// Each row's weight, or 0 for an outlier; `None` if there is none.
    fn weights_without_outliers(&self) -> Option<Vec<f64>> {
        if self.shape == Shape::Text {
            return None;
        }
        let mut weights = self.weights.map_or_else(|| vec![1.0; self.data.len()], <[f64]>::to_vec);
        let in_use: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
        // The row of median norm stands for the middle. It serves sparse rows as well as dense ones.
        let norms = self.measure_rows(|row, spare| Measure::Dot.pair(row, row, spare));
        let median = quantile(&mut norms.clone(), 0.5);
        let index = in_use[norms.iter().position(|entry| entry.0 == median)?];
        let (mut middle, mut buffer) = (RowBuf::default(), RowBuf::default());
        AnyMap::through(&self.maps, self.data.row(index, &mut buffer), &mut Spare::default(), &mut |row, _| {
            middle.map(row, |_, value| value);
        });
        let distances = self.measure_rows(|row, spare| Measure::SquaredDistance.pair(row, middle.row(), spare).sqrt());
        let fence = fence(distances.iter().copied());
        let mut found = false;
        for (&row, _) in in_use.iter().zip(&distances).filter(|(_, distance)| distance.0 > fence) {
            weights[row] = 0.0;
            found = true;
        }
        found.then_some(weights)
    }

    /// (measure, weight) for each row that has weight.
    fn measure_rows(&self, measure: impl Fn(Row<'_>, &mut Spare) -> f64) -> Vec<(f64, f64)> {
        let (mut entries, mut spare) = (Vec::with_capacity(self.data.len()), Spare::default());
        self.each_row(|row, weight| entries.push((measure(row, &mut spare), weight)));
        entries
    }
}
