//! A scale for each column.

use super::Sample;
use crate::maps::Pick;

/// The most columns that get a scale each. It keeps the time for very wide sparse rows in bounds.
const MOST_COLUMNS: usize = 20_000;

impl Sample<'_> {
    /// Each column's standard deviation without its outliers, or 1 where that is 0. There are none
    /// for strings, or for more than 20,000 columns.
    pub fn column_spreads(&self) -> Vec<f64> {
        let Some(width) = self.shape.width().ok().filter(|&width| width <= MOST_COLUMNS) else { return Vec::new() };
        if self.data.is_dense() {
            let spread = |variance: f64| if variance > 0.0 { variance.sqrt() } else { 1.0 };
            return self.typical_moments().iter().map(|column| spread(column.variance)).collect();
        }
        // The moments of sparse rows leave out empty columns, so each is looked at alone.
        let alone = |column: usize| self.after(&Pick { indices: vec![column] }.into());
        (0..width).map(|column| alone(column).map_or(1.0, |own| own.total_variance().sqrt())).collect()
    }
}
