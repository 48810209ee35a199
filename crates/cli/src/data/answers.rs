//! A model's answers as CSV, a row for each row of the data and a batch at a time.

use mercer_io::csv::Writer;
use mercer_io::table::{Encoded, Tally};
use mercer_models::kernels::{Data, Matrix, OwnedData};

use super::Origin;
use super::queries::{Queries, Rows, TableRows, chosen_columns};
use super::training::announce;
use crate::error::{Error, Result, refuse};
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
        let (features, names) = match &self.rows {
            Rows::Table(table) => (table.encoder.width(), table.names),
            Rows::Bare(..) => (1, None),
        };
        let dense = self.file.encoding().map_or(0, |_| model.shape().width().unwrap_or(0));
        let values = BATCH_VALUES.min(self.compute.memory / 64);
        let step = (values / features.max(dense).max(model.score_names().len())).clamp(1, 1 << 16);
        let labels: Vec<String> = model.classes().iter().map(|class| destination.safe(class).into_owned()).collect();
        destination.write(|out| {
            let mut csv = Writer::new(out);
            let mut has_header = false;
            let mut write = |data: OwnedData, origin: &Origin, blanks: &[u64], carried: &[String]| {
                let answers = if data.view().is_empty() { Ok(Answers::default()) } else { answer(data.view()) };
                let answers = answers.map_err(|error| origin.explain(error, data.view()))?;
                // Only now, so that a file that is refused gives no output at all.
                if !std::mem::replace(&mut has_header, true) {
                    header.iter().try_for_each(|name| csv.text(&destination.safe(name)))?;
                    names.map(|_| csv.text("name")).transpose()?;
                    csv.end_row()?;
                }
                let mut blanks = blanks.iter().peekable();
                for row in 0..data.view().len() {
                    while blanks.next_if(|&&line| line < origin.lines[row]).is_some() {
                        write_blank(&mut csv, header.len())?;
                    }
                    answers.classes.get(row).map(|&class| csv.text(&labels[class])).transpose()?;
                    answers.numbers.iter().try_for_each(|block| csv.numbers(block.row(row)))?;
                    carried.get(row).map(|name| csv.text(&destination.safe(name))).transpose()?;
                    csv.end_row()?;
                }
                blanks.try_for_each(|_| write_blank(&mut csv, header.len()))
            };
            match &self.rows {
                Rows::Table(table) => {
                    let TableRows { file, encoder, features, .. } = &**table;
                    let encoder = names.into_iter().fold(encoder.clone(), |encoder, names| encoder.carrying(names));
                    let mut origin = Origin::of_table(file.name(), Vec::new(), features.clone());
                    let mut tally = Tally::default();
                    file.for_each_batch::<Error>(&encoder, step, &mut tally, &self.compute, |batch| {
                        let Encoded { dataset, lines, blanks, carried, .. } = batch;
                        if lines.is_empty() && blanks.is_empty() {
                            return Ok(());
                        }
                        origin.lines = lines;
                        write(chosen_columns(&self.file.input, dataset.data)?, &origin, &blanks, &carried)
                    })?;
                    if !has_header {
                        return refuse(format!("{}: there are no data rows; give at least one", file.name()));
                    }
                    announce(encoder.notes(&tally));
                }
                Rows::Bare(bare, origin) => {
                    for rows in (0..bare.data.view().len()).collect::<Vec<_>>().chunks(step) {
                        write(bare.data.view().select(rows), &origin.select(rows), &[], &[])?;
                    }
                }
            }
            Ok(csv.flush()?)
        })
    }
}

fn write_blank(csv: &mut Writer<&mut Output>, width: usize) -> Result<()> {
    (0..width).try_for_each(|_| csv.text(""))?;
    Ok(csv.end_row()?)
}
