//! The targets of rows without column names, and the file of `--labels`.

use std::collections::BTreeSet;

use mercer_io::csv::{CsvFile, Options};
use mercer_io::table::{counted, is_missing, listed, looks_like_quantity, quoted, respelled};
use mercer_io::{Format, Number, Source, npy};
use mercer_models::Context;
use mercer_models::kernels::Matrix;

use crate::console;
use crate::error::{Result, refuse};

#[derive(Debug)]
pub enum Labels {
    None,
    Numbers(Matrix),
    Words(Vec<String>),
}

impl Labels {
    /// The labels of `rows` rows, from an array or from text with one a line.
    pub fn read(source: &Source, rows: usize, context: &Context) -> Result<Self> {
        let name = source.name();
        let labels = if source.format()? != Format::Npy {
            Self::of_words(lines(source, rows)?)
        } else if let Some(words) = npy::read_words(source, &context.compute)? {
            if let Some(row) = words.iter().position(|word| is_no_label(word)) {
                return refuse(format!("{name}: row {}: {}", row + 1, no_label(&words[row])));
            }
            Self::of_words(words)
        } else {
            Self::Numbers(npy::read(source, &context.compute)?)
        };
        let found = match &labels {
            Self::None => 0,
            Self::Words(words) => words.len(),
            Self::Numbers(numbers) => {
                if let Some(place) = numbers.values().iter().position(|value| !value.is_finite()) {
                    let (row, value) = (place / numbers.ncols(), numbers.values()[place]);
                    return refuse(format!("{name}: row {}: {}", row + 1, no_label(&value.to_string())));
                }
                numbers.nrows()
            }
        };
        if found != rows {
            let found = counted(found, "row");
            return refuse(format!("{name} has {found} of labels, but the data have {rows}; give one for each"));
        }
        Ok(labels)
    }

    fn of_words(words: Vec<String>) -> Self {
        if let Some(numbers) = words.iter().map(|word| word.parse().ok()).collect() {
            return Self::Numbers(Matrix::column(numbers));
        }
        let usual = respelled(&words);
        let changed: BTreeSet<_> = words.iter().zip(&usual).filter(|(word, usual)| word != usual).collect();
        let list = listed(changed.iter().map(|(word, usual)| format!("{} as {}", quoted(word), quoted(usual))));
        console::notes((!list.is_empty()).then(|| format!("read {list}")));
        Self::Words(usual)
    }

    /// The first of each row as text.
    pub fn words(&self) -> Option<Vec<String>> {
        match self {
            Self::None => None,
            Self::Numbers(numbers) => numbers.iter_rows().map(|row| Some(Number(*row.first()?).to_string())).collect(),
            Self::Words(words) => Some(words.clone()),
        }
    }

    /// Whether they call for regression.
    pub fn are_quantities(&self) -> bool {
        let Self::Numbers(numbers) = self else { return false };
        numbers.ncols() > 1 || looks_like_quantity(numbers.values().to_vec(), numbers.nrows())
    }
}

fn is_no_label(word: &str) -> bool {
    is_missing(word) && !word.eq_ignore_ascii_case("none")
}

fn no_label(word: &str) -> String {
    format!("{} is no label; give each row one", quoted(word))
}

/// The lines of a text that should have `rows` of them, without any header.
fn lines(source: &Source, rows: usize) -> Result<Vec<String>> {
    let options = Options { separator: Some(b','), header: Some(false), skip: Some(0), ..Options::default() };
    let file = CsvFile::open(source.clone(), &options)?;
    if file.header().names.len() > 1 {
        return refuse(format!("{} has several columns; give one label a line", file.name()));
    }
    let mut words = Vec::new();
    for table in file.tables(rows)? {
        let table = table?;
        for (line, word) in (0..table.len()).map(|row| (table.line(row), table.cell(row, 0))) {
            if is_no_label(word) {
                return refuse(format!("{}: line {line}: {}", file.name(), no_label(word)));
            }
            words.push(word.to_string());
        }
    }
    // One line too many is a header, if it is no number and no class of the other lines.
    if words.len() == rows + 1 && words[0].parse::<f64>().is_err() && !words[1..].contains(&words[0]) {
        words.remove(0);
    }
    Ok(words)
}
