//! The second pass over a file: rows of text become rows of features.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use mercer_models::kernels::{Matrix, OwnedData, Shape};
use unicode_normalization::UnicodeNormalization;

use super::cell::{is_missing, level_key};
use super::reading::Reading;
use super::{Encoding, Error, Kind, Result, Survey, Table, counted, listed, quoted};
use mercer_models::{Classes, MAX_CLASSES, OwnedDataset, Task};

/// An [`Encoding`] matched to the columns and conventions of one file.
#[derive(Debug, Clone)]
pub struct Encoder {
    names: Vec<String>,
    shape: Shape,
    features: Vec<(usize, Rule)>,
    classes: Option<(usize, Levels, Vec<String>)>,
    values: Vec<(usize, Reading)>,
    weights: Option<(usize, Reading)>,
    time: Option<(usize, Reading)>,
    group: Option<usize>,
}

#[derive(Debug, Clone)]
enum Rule {
    /// A number, which is counted if it lies outside the range.
    Value(Reading, f64, f64),
    OneHot {
        levels: Levels,
        width: usize,
        is_pooled: bool,
    },
    Text,
}

/// The place of each level, under its usual spelling and under its key.
#[derive(Debug, Clone)]
struct Levels(HashMap<String, usize>);

impl Levels {
    fn new<'a>(levels: impl Iterator<Item = (&'a str, usize)>) -> Self {
        Self(levels.flat_map(|(level, place)| [(level_key(level), place), (level.into(), place)]).collect())
    }

    fn find(&self, cell: &str) -> Option<usize> {
        self.0.get(cell).or_else(|| self.0.get(&level_key(cell))).copied()
    }
}

/// The rows of a table that were not skipped.
#[derive(Debug, Clone, PartialEq)]
pub struct Encoded {
    /// Their features, with NaN for missing cells, and their targets and weights.
    pub dataset: OwnedDataset,
    /// The line of each.
    pub lines: Vec<u64>,
    /// The group of each, if a column has that role.
    pub groups: Vec<String>,
    /// The time of each, if a column has that role.
    pub times: Vec<f64>,
}

/// The rows so far.
#[derive(Default)]
struct Parts {
    numbers: Vec<f64>,
    strings: Vec<String>,
    ids: Vec<usize>,
    values: Vec<f64>,
    weights: Vec<f64>,
    lines: Vec<u64>,
    groups: Vec<String>,
    times: Vec<f64>,
}

/// Counts of what was not as in a clean table, by column.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    unlabelled: usize,
    missing: BTreeMap<usize, usize>,
    unseen: BTreeMap<usize, usize>,
    rare: BTreeMap<usize, usize>,
    out_of_range: BTreeMap<usize, usize>,
}

impl Encoder {
    /// The encoder of features alone. It fails if the file lacks a column that is read.
    pub fn new(encoding: &Encoding, survey: &Survey) -> Result<Self> {
        let (index, decimal) = (survey.header.index(), survey.decimal());
        let numbers = |column, unit: &str| survey.numbers(column, unit, decimal, encoding);
        let trained: HashSet<&String> = encoding.header.names.iter().collect();
        let mut is_read = vec![false; survey.columns.len()];
        let mut features = Vec::new();
        for feature in &encoding.features {
            let column = index.find(&feature.name)?;
            // Loose matching must not let one column stand in for a namesake that is absent.
            let found = &survey.header.names[column];
            if std::mem::replace(&mut is_read[column], true) || *found != feature.name && trained.contains(found) {
                let hint = format!("{} was another column in training", quoted(found));
                return Err(Error::NoColumn { name: feature.name.clone(), hint });
            }
            if survey.targets.contains(&column) {
                let name = quoted(&feature.name);
                return Err(Error::Mismatch(format!(
                    "the model reads {name} as a feature, so it cannot be the target; train with --ignore {name}"
                )));
            }
            let rule = match &feature.kind {
                Kind::Number { unit } => Rule::Value(numbers(column, unit)?, f64::MIN, f64::MAX),
                Kind::Date { order, first, last } => {
                    Rule::Value(Reading::Date(survey.date_order(column, *order)?), *first, *last)
                }
                Kind::Category { levels, is_pooled } => Rule::OneHot {
                    levels: Levels::new(levels.iter().map(String::as_str).zip(0..)),
                    width: feature.kind.width(),
                    is_pooled: *is_pooled,
                },
                Kind::Text => Rule::Text,
            };
            features.push((column, rule));
        }
        let amounts = |column: usize| match &survey.columns[column].profile {
            profile if profile.is_dates() => Ok((column, Reading::Date(survey.date_order(column, None)?))),
            _ => numbers(column, "").map(|reading| (column, reading)),
        };
        Ok(Self {
            names: survey.header.names.clone(),
            shape: encoding.shape(),
            features,
            classes: None,
            values: Vec::new(),
            weights: survey.weights.map(amounts).transpose()?,
            time: survey.time.map(amounts).transpose()?,
            group: survey.group,
        })
    }

    /// The encoder that also reads the survey's targets as `task` needs them, and skips rows
    /// without one. A label that is another spelling of one of `known` takes that name.
    pub fn labelled(encoding: &Encoding, survey: &Survey, task: Task, known: &[String]) -> Result<Self> {
        let mut encoder = Self::new(encoding, survey)?;
        match (task, &survey.targets[..]) {
            (Task::Regression, targets) => {
                for &column in targets {
                    let unit = survey.columns[column].profile.usual_unit();
                    encoder.values.push((column, survey.numbers(column, unit, survey.decimal(), encoding)?));
                }
            }
            (Task::Classification, &[column]) => {
                let found = survey.columns[column].profile.levels();
                let renamed = Levels::new(known.iter().map(String::as_str).zip(0..));
                let spellings = found.values().map(|level| level.spellings[0]);
                let label =
                    |label: &str| renamed.find(label).map_or(label.nfc().collect(), |place| known[place].clone());
                let labels: Vec<String> = spellings.clone().map(label).collect();
                let classes = Classes::from_text(&labels);
                if classes.names().len() > MAX_CLASSES || survey.columns[column].profile.is_full {
                    return Err(Error::TooManyClasses(encoder.names[column].clone()));
                }
                let levels = Levels::new(spellings.zip(classes.ids().iter().copied()));
                encoder.classes = Some((column, levels, classes.names().to_vec()));
            }
            (Task::Classification, _) => {
                return Err(Error::Mismatch("classes come from one column; give one --target".into()));
            }
            _ => {}
        }
        Ok(encoder)
    }

    /// The number of features; 0 for text.
    pub fn width(&self) -> usize {
        self.shape.width().unwrap_or(0)
    }

    /// Encodes the rows that are not blank and do not lack a target. Classes are numbered alike
    /// in every table of the file.
    pub fn encode(&self, table: &Table, tally: &mut Tally) -> Result<Encoded> {
        self.encode_all([Ok(table)], table.len(), tally)
    }

    /// Like [`Encoder::encode`] for consecutive tables with about `rows` rows in all.
    pub fn encode_all<T: Borrow<Table>, E: From<Error>>(
        &self,
        tables: impl IntoIterator<Item = Result<T, E>>,
        rows: usize,
        tally: &mut Tally,
    ) -> Result<Encoded, E> {
        let width = self.width();
        let mut parts = Parts::default();
        parts.numbers.try_reserve_exact(rows.saturating_mul(width)).map_err(|_| Error::OutOfMemory { rows, width })?;
        for table in tables {
            let table = table?;
            let table = table.borrow();
            let mut filled = (0..table.len()).filter(|&row| !table.is_blank(row));
            filled.try_for_each(|row| self.push_row(table, row, &mut parts, tally))?;
        }
        let Parts { numbers, strings, ids, values, weights, lines, groups, times } = parts;
        let broken = |error: &dyn std::error::Error| Error::Mismatch(error.to_string());
        let matrix = |width, values| Matrix::new(lines.len(), width, values).map_err(|error| broken(&error));
        let classes = self.classes.as_ref().map(|classes| Classes::new(classes.2.clone(), ids));
        let dataset = OwnedDataset {
            data: if self.shape == Shape::Text {
                OwnedData::Text(strings)
            } else {
                OwnedData::F64(matrix(width, numbers)?)
            },
            classes: classes.transpose().map_err(|error| broken(&error))?,
            values: (!self.values.is_empty()).then(|| matrix(self.values.len(), values)).transpose()?,
            weights: self.weights.is_some().then_some(weights),
        };
        Ok(Encoded { dataset, lines, groups, times })
    }

    fn push_row(&self, table: &Table, row: usize, parts: &mut Parts, tally: &mut Tally) -> Result<()> {
        let class = self.classes.as_ref().map(|(column, levels, _)| levels.find(table.cell(row, *column)));
        if class == Some(None) || self.values.iter().any(|target| is_missing(table.cell(row, target.0))) {
            tally.unlabelled += 1;
            return Ok(());
        }
        parts.lines.push(table.line(row));
        parts.ids.extend(class.flatten());
        let needed = |(column, reading): &(usize, Reading)| self.value(table, row, *column, reading, "correct it");
        for (column, reading) in &self.values {
            parts.values.push(self.value(
                table,
                row,
                *column,
                reading,
                "correct it, or use a classifier such as svc",
            )?);
        }
        parts.weights.extend(self.weights.as_ref().map(needed).transpose()?);
        parts.times.extend(self.time.as_ref().map(needed).transpose()?);
        if let Some(column) = self.group {
            match table.cell(row, column) {
                "" => return Err(self.bad_cell(table, row, column, "is empty; give the row a group".into())),
                cell => parts.groups.push(level_key(cell)),
            }
        }
        if let [(column, Rule::Text)] = self.features[..] {
            parts.strings.push(table.cell(row, column).into());
        }
        self.push_features(table, row, &mut parts.numbers, tally)
    }

    fn push_features(&self, table: &Table, row: usize, out: &mut Vec<f64>, tally: &mut Tally) -> Result<()> {
        const REMEDY: &str = "correct it or leave it empty, or train with the column under --categorical or --ignore";
        for &(column, ref rule) in &self.features {
            let cell = table.cell(row, column);
            let count = |counts: &mut BTreeMap<usize, usize>| *counts.entry(column).or_default() += 1;
            match rule {
                Rule::Value(..) if is_missing(cell) => {
                    count(&mut tally.missing);
                    out.push(f64::NAN);
                }
                Rule::Value(reading, least, most) => {
                    let value = self.value(table, row, column, reading, REMEDY)?;
                    if value < *least || value > *most {
                        count(&mut tally.out_of_range);
                    }
                    out.push(value);
                }
                Rule::OneHot { levels, width, is_pooled } => {
                    let start = out.len();
                    out.resize(start + width, 0.0);
                    match levels.find(cell) {
                        Some(level) => out[start + level] = 1.0,
                        None if is_missing(cell) => {
                            count(&mut tally.missing);
                            out[start..].fill(f64::NAN);
                        }
                        None if *is_pooled => {
                            count(&mut tally.rare);
                            out[start + width - 1] = 1.0;
                        }
                        None => count(&mut tally.unseen),
                    }
                }
                Rule::Text => {}
            }
        }
        Ok(())
    }

    #[inline]
    fn value(&self, table: &Table, row: usize, column: usize, reading: &Reading, remedy: &str) -> Result<f64> {
        let cell = table.cell(row, column);
        reading
            .value(cell)
            .ok_or_else(|| self.bad_cell(table, row, column, format!("{}; {remedy}", reading.fault(cell))))
    }

    fn bad_cell(&self, table: &Table, row: usize, column: usize, problem: String) -> Error {
        let (line, value) = (table.line(row), table.cell(row, column).into());
        Error::Cell { line, column: self.names[column].clone(), value, problem }
    }

    /// A line for each thing that was counted.
    pub fn notes(&self, tally: &Tally) -> Vec<String> {
        let by_column = [
            (&tally.missing, "missing cell", "filled in from the training rows"),
            (&tally.unseen, "cell", "with a category unseen in training, which counts as none of its levels"),
            (&tally.rare, "cell", "with a rare or unseen category, pooled"),
            (&tally.out_of_range, "date", "outside the range of the training dates"),
        ];
        let lines = by_column.into_iter().filter(|entry| !entry.0.is_empty()).map(|(counts, noun, what)| {
            let columns = counts.iter().map(|(&column, count)| format!("{} ({count})", quoted(&self.names[column])));
            format!("{} {what}: {}", counted(counts.values().sum(), noun), listed(columns))
        });
        let skipped =
            (tally.unlabelled > 0).then(|| format!("skipped {} without a target", counted(tally.unlabelled, "row")));
        skipped.into_iter().chain(lines).collect()
    }
}
