//! A table that is fed to a fit a batch at a time.

use mercer_io::Input;
use mercer_io::dataset::SurveyedTable;
use mercer_io::table::{Encoded, Tally};
use mercer_models::ridge::{StreamingRidge, Visit};
use mercer_models::{Context, FittedPipeline};

use super::Origin;
use super::training::announce;
use crate::error::Result;

/// A batch has about this many features, or fewer if its text is long.
const BATCH_VALUES: usize = 1 << 20;

/// Fits in passes over the file, and gives the model, how it reads files, and the number of rows.
pub fn stream(
    table: SurveyedTable,
    ridge: &StreamingRidge,
    context: &Context,
) -> Result<(FittedPipeline, Input, usize)> {
    let SurveyedTable { file, mut encoding, encoder, .. } = table;
    let mut origin = Origin::of_table(file.name(), Vec::new(), encoding.feature_names());
    let mut tally = Tally::default();
    let mut rows = 0;
    let step = BATCH_VALUES.min(context.compute.memory / 32) / encoder.width().max(1);
    let pass = |visit: Visit<'_>| {
        (tally, rows) = (Tally::default(), 0);
        file.for_each_batch(&encoder, step, &mut tally, &context.compute, |Encoded { dataset, lines, .. }| {
            rows += lines.len();
            origin.lines = lines;
            match dataset.view() {
                // Other batches may have rows that count.
                Err(mercer_models::Error::NoWeight) => Ok(()),
                _ if origin.lines.is_empty() => Ok(()),
                batch => {
                    batch.and_then(|batch| visit(&batch)).map_err(|error| origin.explain(error, dataset.data.view()))
                }
            }
        })
    };
    let model = ridge.fit(pass, context)?;
    encoding.notes.extend(announce(encoder.notes(&tally)));
    Ok((model, Input::Table(encoding), rows))
}
