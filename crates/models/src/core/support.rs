//! Finding the rows that a model keeps among other rows.

use foldhash::HashSet;
use mercer_kernels::{Data, OwnedData, RowBuf, Shape};

use crate::{Context, FittedPipeline, Model, Result};

impl dyn Model {
    /// The numeric rows of `data` that equal a training row that the model keeps, such as a
    /// support vector. Unlike [`Model::support`], it does not take `data` to be the training rows.
    pub fn kept_among(&self, data: Data<'_>, context: &Context) -> Result<Vec<usize>> {
        let kept = self.basis().and_then(|basis| basis.rows());
        let Some(kept) = kept.filter(|rows| rows.shape() != Shape::Text && !self.support().is_empty()) else {
            return Ok(Vec::new());
        };
        let mut current = None::<OwnedData>;
        for transform in self.downcast::<FittedPipeline>().map_or(&[][..], FittedPipeline::transforms) {
            let input = current.as_ref().map_or(data, OwnedData::view);
            transform.shapes().0.require(input.shape())?;
            current = Some(transform.apply(input, context)?);
        }
        // Single precision forgives the last bits of a step that ran on other batches in training.
        let key = |rows: Data<'_>, index: usize| -> Vec<(usize, u32)> {
            let mut buffer = RowBuf::default();
            let entries = rows.row(index, &mut buffer).entries().filter(|entry| entry.1 != 0.0);
            entries.map(|(column, value)| (column, (value as f32).to_bits())).collect()
        };
        let keys: HashSet<_> = (0..kept.len()).map(|index| key(kept, index)).collect();
        let rows = current.as_ref().map_or(data, OwnedData::view);
        Ok((0..rows.len()).filter(|&index| keys.contains(&key(rows, index))).collect())
    }
}
