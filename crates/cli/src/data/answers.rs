//! A model's answers as CSV, a row for each row of the data and a batch at a time.

use mercer_io::csv::Writer;
use mercer_io::table::Tally;
use mercer_models::kernels::{Data, Matrix, OwnedData};

use super::Origin;
use super::matrix::Bare;
use super::queries::{Queries, Rows, chosen_columns};
use crate::console;
use crate::error::{InFile, Result, refuse};
use crate::output::{Destination, Output};

/// A batch has about this many features or scores.
const BATCH_VALUES: usize = 1 << 22;

/// The cells for a batch of rows: a label each, if there are any, then blocks of numbers.
#[derive(Debug, Default)]
pub struct Answers {
    /// Places among the model's classes.
    pub classes: Vec<usize>,
    pub numbers: Vec<Matrix>,
}

impl Queries {
    /// Writes CSV under `header`, a row for each row of the data. `answer` gets them in batches,
    /// without the blank ones, which get empty cells.
    pub fn answer(
        &self,
        destination: &Destination,
        header: &[String],
        answer: impl Fn(Data<'_>) -> mercer_models::Result<Answers>,
    ) -> Result<()> {
        let model = &*self.file.model;
        let features = if let Rows::Table { encoder, .. } = &self.rows { encoder.width() } else { 1 };
        let dense = self.file.encoding().map_or(0, |_| model.shape().width().unwrap_or(0));
        let step = (BATCH_VALUES / features.max(dense).max(model.score_names().len())).clamp(1, 1 << 16);
        destination.write(|out| {
            let (mut csv, mut has_header) = (Writer::new(out), false);
            let mut write = |data: OwnedData, origin: &Origin, blanks: &mut dyn Iterator<Item = bool>| {
                let answers = if data.view().is_empty() { Ok(Answers::default()) } else { answer(data.view()) };
                let answers = answers.map_err(|error| origin.explain(error, data.view()))?;
                // Only now, so that a file that is refused gives no output at all.
                if !std::mem::replace(&mut has_header, true) {
                    header.iter().try_for_each(|name| csv.text(&destination.safe(name)))?;
                    csv.end_row()?;
                }
                let label = |class: usize| destination.safe(&model.classes()[class]).into_owned();
                write_rows(
                    &mut csv,
                    &answers,
                    &(0..model.classes().len()).map(label).collect::<Vec<_>>(),
                    header.len(),
                    blanks,
                )
            };
            match &self.rows {
                Rows::Table { file, encoder, features, .. } => {
                    let mut origin = Origin::of_table(file.name(), Vec::new(), features.clone());
                    let mut tally = Tally::default();
                    for table in file.tables(step)? {
                        let table = table?;
                        let encoded = encoder.encode(&table, &mut tally).in_file(file.name())?;
                        origin.lines = encoded.lines;
                        write(
                            chosen_columns(&self.file.input, encoded.dataset.data)?,
                            &origin,
                            &mut (0..table.len()).map(|row| table.is_blank(row)),
                        )?;
                    }
                    if !has_header {
                        return refuse(format!("{}: there are no data rows; give at least one", file.name()));
                    }
                    console::notes(encoder.notes(&tally));
                }
                Rows::Matrix(Bare { data, origin, .. }) => {
                    for rows in (0..data.view().len()).collect::<Vec<_>>().chunks(step) {
                        write(data.view().select(rows), &origin.select(rows), &mut rows.iter().map(|_| false))?;
                    }
                }
            }
            Ok(csv.flush()?)
        })
    }
}

fn write_rows(
    csv: &mut Writer<&mut Output>,
    answers: &Answers,
    labels: &[String],
    width: usize,
    blanks: &mut dyn Iterator<Item = bool>,
) -> Result<()> {
    let mut row = 0;
    for is_blank in blanks {
        if is_blank {
            (0..width).try_for_each(|_| csv.text(""))?;
        } else {
            answers.classes.get(row).map(|&class| csv.text(&labels[class])).transpose()?;
            answers.numbers.iter().try_for_each(|block| csv.numbers(block.row(row)))?;
            row += 1;
        }
        csv.end_row()?;
    }
    Ok(())
}
