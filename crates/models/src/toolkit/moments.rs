//! The moments of dense columns that have gaps, or that come a chunk at a time.

use mercer_kernels::{Data, Moments, RowBuf};

use crate::core::Dataset;

/// Running moments (West, 1979). They are exact for a constant column, which must stay constant.
#[derive(Default)]
pub(crate) struct RunningMoments {
    weight: f64,
    columns: Vec<Column>,
}

#[derive(Clone, Copy)]
struct Column {
    /// The weight of the values that are not missing, their mean, and their squares about it.
    weight: f64,
    mean: f64,
    squares: f64,
    range: [f64; 2],
}

impl RunningMoments {
    /// Adds the rows of `data` under the weights of `chunk`, if they are dense.
    pub fn add(&mut self, data: Data<'_>, chunk: &Dataset<'_>) {
        let mut buffer = RowBuf::default();
        for index in chunk.rows_in_use().into_iter().filter(|_| data.is_dense()) {
            let (row, weight) = (data.row(index, &mut buffer), chunk.weight(index));
            let empty = Column { weight: 0.0, mean: 0.0, squares: 0.0, range: [f64::INFINITY, f64::NEG_INFINITY] };
            self.columns.resize(row.width(), empty);
            self.weight += weight;
            for (column, &value) in self.columns.iter_mut().zip(row.values()).filter(|entry| entry.1.is_finite()) {
                let step = value - column.mean;
                column.weight += weight;
                column.mean += step * (weight / column.weight);
                column.squares += weight * step * (value - column.mean);
                column.range = [column.range[0].min(value), column.range[1].max(value)];
            }
        }
    }

    /// Each column's moments, with each missing value at its mean.
    pub fn plain(&self) -> Vec<Moments> {
        self.columns
            .iter()
            .map(|column| Moments { mean: column.mean, variance: column.squares / self.weight })
            .collect()
    }

    /// The same without the outliers that would set them. `entries(column)` gives the column, or a sample of
    /// it, as (value, weight).
    pub fn typical(&self, mut entries: impl FnMut(usize) -> Vec<(f64, f64)>) -> Vec<Moments> {
        let mut moments = self.plain();
        for (place, (moments, column)) in moments.iter_mut().zip(&self.columns).enumerate() {
            let own = Moments { variance: column.squares / column.weight, ..*moments };
            if own.variance > 0.0 && own.may_have_outliers(column.range) {
                let mut entries = entries(place);
                entries.retain(|entry| entry.0.is_finite());
                entries.extend(column.range.map(|extreme| (extreme, f64::MIN_POSITIVE)));
                let typical = own.or_typical(&mut entries);
                *moments = Moments { variance: typical.variance * (column.weight / self.weight), ..typical };
            }
        }
        moments
    }
}
