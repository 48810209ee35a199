//! The chain rule through a feature map.

use std::any::Any;
use std::f64::consts::TAU;

use faer::ColRef;

use super::{AnyMap, Circle, Divide, FeatureMap, Pick, UnitNorm};
use crate::{Row, Spare};

/// The step of a central difference that balances its rounding and its truncation, as a share of
/// the variable's size.
pub const DIFFERENCE_STEP: f64 = 6e-6;

impl AnyMap {
    /// The map's own type, if it is an `M`.
    pub fn downcast<M: FeatureMap>(&self) -> Option<&M> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// Turns a function's gradient by the image of `row` into its gradient by `row`.
    ///
    /// It is exact for the maps inside the catalogue's kernels. Any other is differenced, with steps
    /// in proportion to each value or to `sizes`, the typical size of each column, if that is larger.
    pub fn pull_back(&self, row: &[f64], sizes: &[f64], by_image: &[f64], by_row: &mut [f64], spare: &mut Spare) {
        by_row.fill(0.0);
        if let Some(Divide { scales }) = self.downcast() {
            for ((out, slope), scale) in by_row.iter_mut().zip(by_image).zip(scales) {
                *out = slope / scale;
            }
        } else if let Some(Pick { indices }) = self.downcast() {
            for (&column, slope) in indices.iter().zip(by_image) {
                by_row[column] += slope;
            }
        } else if let Some(Circle { period }) = self.downcast() {
            for ((out, value), slopes) in by_row.iter_mut().zip(row).zip(by_image.chunks(2)) {
                let (sin, cos) = (value % period / period * TAU).sin_cos();
                *out = (cos * slopes[1] - sin * slopes[0]) * TAU / period;
            }
        } else if self.downcast::<UnitNorm>().is_some() {
            // Only the part of the gradient across the row counts. A zero row has none.
            let norm = ColRef::from_slice(row).norm_l2();
            if norm > 0.0 {
                let along: f64 = row.iter().zip(by_image).map(|(value, slope)| value / norm * slope).sum();
                for ((out, value), slope) in by_row.iter_mut().zip(row).zip(by_image) {
                    *out = (slope - along * value / norm) / norm;
                }
            }
        } else {
            let along = |moved: &[f64]| {
                let dot = |image: Row<'_>| image.entries().map(|(column, value)| value * by_image[column]).sum();
                self.with(Row::Dense(moved), spare, |image, _| dot(image))
            };
            add_differences(along, &mut row.to_vec(), sizes, by_row);
        }
    }
}

/// Adds the gradient of `function` at `row` to `gradient`, by central differences. Steps are as in
/// [`AnyMap::pull_back`]. `row` ends as it began.
pub fn add_differences(mut function: impl FnMut(&[f64]) -> f64, row: &mut [f64], sizes: &[f64], gradient: &mut [f64]) {
    for (column, out) in gradient.iter_mut().enumerate() {
        let value = row[column];
        let step = DIFFERENCE_STEP * value.abs().max(sizes[column]);
        let [above, below] = [value + step, value - step].map(|moved| {
            row[column] = moved;
            function(row)
        });
        row[column] = value;
        *out += (above - below) / (2.0 * step);
    }
}
