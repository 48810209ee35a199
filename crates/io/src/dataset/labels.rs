//! The targets of rows without column names, and files of them.

use foldhash::HashMap;
use mercer_models::Classes;
use mercer_models::gram::Compute;
use mercer_models::kernels::Matrix;

use crate::table::read::labels::ClassNames;
use crate::table::{Options, TableFile, counted, is_missing, looks_like_quantity, quoted};
use crate::{Error, Format, Note, Number, Result, Setting, Source};

/// The targets of some rows.
#[derive(Debug)]
pub enum Labels {
    /// There are none.
    None,
    /// A row of numbers for each.
    Numbers(Matrix),
    /// One for each, as it was written. It may be a number.
    Words(Vec<String>),
}

impl Labels {
    /// The labels of `rows` rows, from an array or from text with one a line.
    pub fn read(source: &Source, rows: usize, compute: &Compute) -> Result<Self> {
        source.naming(|| {
            let (labels, lines) = match source.format()? {
                #[cfg(feature = "npy")]
                Format::Npy => match crate::npy::read_words(source, compute)? {
                    Some(words) => (Self::Words(words), Vec::new()),
                    None => (Self::Numbers(crate::npy::read(source, compute)?), Vec::new()),
                },
                _ => read_lines(source, rows, compute)?,
            };
            if let Some((row, label)) = labels.first_missing() {
                let place = lines.get(row).map_or(format!("row {}", row + 1), |line| format!("line {line}"));
                return Err(Error::Format(format!("{place}: {} is no label; give each row one", quoted(&label))));
            }
            let found = match &labels {
                Self::None => 0,
                Self::Numbers(numbers) => numbers.nrows(),
                Self::Words(words) => words.len(),
            };
            if found == rows { Ok(labels) } else { Err(miscounted(&counted(found, "row"), rows)) }
        })
    }

    /// The first row whose label is missing, with that label.
    fn first_missing(&self) -> Option<(usize, String)> {
        let Self::Words(words) = self else {
            return self.first_not_finite().map(|(row, value)| (row, value.to_string()));
        };
        words.iter().any(|word| is_missing(word)).then_some(())?;
        let classes = class_names(words, &[]);
        words.iter().position(|word| classes.find(word).is_none()).map(|row| (row, words[row].clone()))
    }

    /// The first row with a number that is not finite, and that number.
    pub(super) fn first_not_finite(&self) -> Option<(usize, f64)> {
        let Self::Numbers(numbers) = self else { return None };
        let place = numbers.values().iter().position(|value| !value.is_finite())?;
        Some((place / numbers.ncols(), numbers.values()[place]))
    }

    /// The first of each row as text.
    pub fn words(&self) -> Option<Vec<String>> {
        match self {
            Self::None => None,
            Self::Numbers(numbers) => {
                numbers.iter_rows().map(|row| Some(Number(row.first()? + 0.0).to_string())).collect()
            }
            Self::Words(words) => Some(words.clone()),
        }
    }

    /// Their values, if all are numbers.
    pub(super) fn numbers(&self) -> Option<Matrix> {
        match self {
            Self::None => None,
            Self::Numbers(numbers) => Some(numbers.clone()),
            Self::Words(words) => words.iter().map(|word| word.parse().ok()).collect::<Option<_>>().map(Matrix::column),
        }
    }

    /// Their classes, and a note if some were spelt in two ways.
    pub(super) fn classes(&self, known: &[String]) -> Result<(Classes, Option<Note>)> {
        if matches!(self, Self::Numbers(numbers) if numbers.ncols() > 1) {
            let problem = "classes come from one column; give one, or use a regression model";
            return Err(Error::Format(problem.into()).advising(Setting::Regression));
        }
        let words = self.words().unwrap_or_default();
        let classes = class_names(&words, known);
        let ids = words.iter().map(|word| classes.find(word).unwrap_or(usize::MAX)).collect();
        Ok((Classes::new(classes.names, ids)?, classes.note))
    }

    /// Whether they call for regression.
    pub fn are_quantities(&self) -> bool {
        self.numbers().is_some_and(|numbers| {
            let rows = numbers.nrows();
            numbers.ncols() > 1 || looks_like_quantity(numbers.into_values(), rows)
        })
    }
}

fn class_names(words: &[String], known: &[String]) -> ClassNames {
    let mut counts: HashMap<&str, usize> = HashMap::default();
    words.iter().for_each(|word| *counts.entry(word).or_default() += 1);
    ClassNames::new(&counts.into_iter().collect::<Vec<_>>(), false, known)
}

fn miscounted(found: &str, rows: usize) -> Error {
    Error::Format(format!("there are {found} of labels, but the data have {rows}; give one for each"))
}

/// The labels of a text that should have `rows` of them, without any header, and the line of each.
fn read_lines(source: &Source, rows: usize, compute: &Compute) -> Result<(Labels, Vec<u64>)> {
    let options = Options { separator: Some(b','), header: Some(false), skip: Some(0), ..Options::default() };
    let file = TableFile::open(source.clone(), Format::Csv, &options)?;
    if file.header().names.len() > 1 {
        return Err(Error::Format("there are several columns; give one label a line".into()));
    }
    let mut words: Vec<String> = Vec::new();
    let mut lines = Vec::new();
    let mut bytes = 0;
    file.for_each_row(compute, |table, row| {
        if words.len() > rows {
            return Err(miscounted(&format!("more than {} rows", words.len()), rows));
        }
        let word = table.cell(row, 0);
        bytes += word.len() + 48;
        compute.afford(bytes as f64, || format!("the text up to line {}", row.line), "use shorter labels")?;
        words.push(word.into());
        lines.push(row.line);
        Ok(())
    })?;
    // One line too many is a header, if it is no number and no class of the other lines.
    if words.len() == rows + 1 && words[0].parse::<f64>().is_err() && !words[1..].contains(&words[0]) {
        words.remove(0);
        lines.remove(0);
    }
    Ok((Labels::Words(words), lines))
}
