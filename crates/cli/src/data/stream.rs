//! A table that is fed to a fit a chunk at a time.

use mercer_io::Input;
use mercer_io::table::Tally;
use mercer_models::ridge::{StreamingRidge, Visit};
use mercer_models::{Context, FittedPipeline};

use super::Origin;
use super::training::SurveyedTable;
use crate::console;
use crate::error::{Error, InFile, Result};

/// A chunk has about this many features, or fewer if its text is long.
const CHUNK_VALUES: usize = 1 << 20;

impl SurveyedTable {
    /// Fits in passes over the file, and gives the model, how it reads files, and the number of rows.
    pub fn stream(self, ridge: &StreamingRidge, context: &Context) -> Result<(FittedPipeline, Input, usize)> {
        let Self { file, mut encoding, encoder, .. } = self;
        let mut origin = Origin::of_table(file.name(), Vec::new(), encoding.feature_names());
        let (mut tally, mut rows) = (Tally::default(), 0);
        let pass = |visit: Visit<'_>| {
            (tally, rows) = (Tally::default(), 0);
            for table in file.tables(CHUNK_VALUES / encoder.width().max(1))? {
                let encoded = encoder.encode(&table?, &mut tally).in_file(file.name())?;
                (rows, origin.lines) = (rows + encoded.lines.len(), encoded.lines);
                match encoded.dataset.view() {
                    // Other chunks may have rows that count.
                    Err(mercer_models::Error::NoWeight) => {}
                    _ if origin.lines.is_empty() => {}
                    chunk => chunk
                        .and_then(|chunk| visit(&chunk))
                        .map_err(|error| origin.explain(error, encoded.dataset.data.view()))?,
                }
            }
            Ok::<_, Error>(())
        };
        let model = ridge.fit(pass, context)?;
        let notes = encoder.notes(&tally);
        console::notes(&notes);
        encoding.notes.extend(notes);
        Ok((model, Input::Table(encoding), rows))
    }
}
