//! The second step: chunks become rows of features.

use mercer_models::gram::Compute;
use mercer_models::kernels::engine::zeroed;
use mercer_models::kernels::{Matrix, OwnedData};
use mercer_models::{Classes, MAX_CLASSES, OwnedDataset, Task};

use super::chunk::{Cells, Chunk, Plan, Want};
use super::labels::ClassNames;
use super::{Declared, Survey};
use crate::table::cell::is_missing;
use crate::table::level::level_key;
use crate::table::rule::{Reading, Remedy, Rule};
use crate::table::tally::Oddity;
use crate::table::{Decimal, Encoding, Error, Kind, Result, Tally, quoted};
use crate::{Note, Setting};

const FEATURE_REMEDY: Remedy =
    ("correct it or leave it empty, or train with the column as a category or without it", Some(Setting::Categorical));
const TARGET_REMEDY: Remedy = ("correct it, or use a classifier", Some(Setting::Classification));

/// An [`Encoding`] matched to the columns and conventions of one file.
#[derive(Debug, Clone)]
pub struct Encoder {
    names: Vec<String>,
    pub(super) plan: Plan,
    features: Vec<(usize, Rule)>,
    width: usize,
    /// The column of a string kernel, and the bytes of its cells.
    text: Option<(usize, usize)>,
    classes: Option<(usize, ClassNames)>,
    values: Vec<(usize, Reading)>,
    weights: Option<(usize, Reading)>,
    time: Option<(usize, Reading)>,
    group: Option<usize>,
    carried: Option<usize>,
}

/// The rows that were not skipped.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Encoded {
    /// Their features, with NaN for missing numbers, and their targets and weights.
    pub dataset: OwnedDataset,
    /// The line of each.
    pub lines: Vec<u64>,
    /// The lines of the rows among them that are blank, or are totals.
    pub blanks: Vec<u64>,
    /// The group of each, if a column has that role.
    pub groups: Vec<String>,
    /// The time of each, if a column has that role.
    pub times: Vec<f64>,
    /// The cell of each in the column that is [carried](Encoder::carrying).
    pub carried: Vec<String>,
}

/// Encoded rows but for their numeric features.
#[derive(Default)]
pub(super) struct Parts {
    strings: Vec<String>,
    ids: Vec<usize>,
    values: Vec<f64>,
    weights: Vec<f64>,
    lines: Vec<u64>,
    blanks: Vec<u64>,
    groups: Vec<String>,
    times: Vec<f64>,
    carried: Vec<String>,
    tally: Tally,
}

impl Parts {
    fn append(&mut self, next: Self) {
        self.strings.extend(next.strings);
        self.ids.extend(next.ids);
        self.values.extend(next.values);
        self.weights.extend(next.weights);
        self.lines.extend(next.lines);
        self.blanks.extend(next.blanks);
        self.groups.extend(next.groups);
        self.times.extend(next.times);
        self.carried.extend(next.carried);
        self.tally.merge(next.tally);
    }
}

/// The rows so far.
pub(super) struct Progress {
    numbers: Vec<f64>,
    parts: Parts,
}

impl Encoder {
    /// The encoder of the features, and of the survey's targets as `task` needs them. It skips rows
    /// without one. A label that is another spelling of one of `known` takes that name.
    pub fn new(encoding: &Encoding, survey: &Survey, task: Task, known: &[String]) -> Result<Self> {
        let file = survey.decimal();
        let numbers = |column, unit: &str, stored| -> Result<Reading> {
            Ok(survey.numbers(column, unit, survey.decimal_of(column, file, Some((encoding, stored)))?))
        };
        let dates = |column, stored| -> Result<Reading> {
            let [order, dotted_order] = survey.date_orders(column, stored)?;
            Ok(Reading::Date { order, dotted_order })
        };
        let mut features = Vec::new();
        let mut text = None;
        for (feature, column) in encoding.features.iter().zip(encoding.places(&survey.header)?) {
            if survey.targets.contains(&column) {
                let name = quoted(&feature.name);
                let problem =
                    format!("the model reads {name} as a feature, so it cannot be the target; train without it");
                return Err(Error::Undecided(problem, Setting::Ignore));
            }
            match (Rule::new(&feature.kind, None), &feature.kind) {
                (Some(Rule::Value { range, .. }), Kind::Number { unit, decimal }) => {
                    features.push((column, Rule::Value { reading: numbers(column, unit, *decimal)?, range }));
                }
                (Some(Rule::Value { range, .. }), &Kind::Date { order, dotted_order, .. }) => {
                    let reading = dates(column, Some((encoding, [order, dotted_order])))?;
                    features.push((column, Rule::Value { reading, range }));
                }
                (Some(rule), _) => features.push((column, rule)),
                (None, _) => text = Some((column, survey.columns[column].profile.words.bytes)),
            }
        }
        let amounts = |column: usize| match survey.columns[column].holds_dates() {
            true => Ok((column, dates(column, None)?)),
            false => Ok((column, numbers(column, survey.columns[column].profile.numbers.usual_unit().0, None)?)),
        };
        let mut encoder = Self {
            names: survey.header.names.clone(),
            plan: survey.plan(),
            width: features.iter().map(|feature| feature.1.width()).sum(),
            features,
            text,
            classes: None,
            values: Vec::new(),
            weights: survey.weights.map(amounts).transpose()?,
            time: survey.time.map(amounts).transpose()?,
            group: survey.group,
            carried: None,
        };
        match (task, &survey.targets[..]) {
            (Task::Regression, targets) => {
                for &column in targets {
                    let unit = survey.columns[column].profile.numbers.usual_unit().0;
                    encoder.values.push((column, numbers(column, unit, None)?));
                }
            }
            (Task::Classification, &[column]) => encoder.classes = Some((column, class_names(survey, column, known)?)),
            (Task::Classification, _) => {
                return Err(Error::Undecided("classes come from one column; give one target".into(), Setting::Target));
            }
            _ => {}
        }
        encoder.narrow_plan(survey);
        Ok(encoder)
    }

    /// Wants no more of each column than is encoded.
    fn narrow_plan(&mut self, survey: &Survey) {
        let wants = &mut self.plan.columns;
        wants.fill(Want::Nothing);
        let want = |column: usize, reading: &Reading| {
            let shown = &survey.columns[column].profile.numbers.evidence;
            match reading {
                Reading::Number { decimal: Decimal::Point, may_be_bare: true, .. } => Want::Values,
                Reading::Number { may_be_bare: true, .. } if shown.only[0] + shown.ambiguous == 0 => Want::Values,
                _ => Want::Text,
            }
        };
        for (column, rule) in &self.features {
            wants[*column] = if let Rule::Value { reading, .. } = rule { want(*column, reading) } else { Want::Text };
        }
        self.values.iter().for_each(|(column, reading)| wants[*column] = want(*column, reading));
        let classes = self.classes.as_ref().map(|classes| classes.0);
        let roles = [classes, survey.weights, survey.time, survey.group, self.text.map(|text| text.0)];
        roles.into_iter().flatten().for_each(|column| wants[column] = Want::Text);
    }

    /// The same encoder, which also hands over the cells of this column.
    pub fn carrying(mut self, column: usize) -> Self {
        self.plan.columns[column] = Want::Text;
        Self { carried: Some(column), ..self }
    }

    /// The number of features; 0 for text.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The memory that this many encoded rows take, each with its target and line.
    pub(super) fn bytes(&self, rows: usize) -> f64 {
        let strings = self.text.map_or(0, |text| text.1 + 32 * rows) + self.group.map_or(0, |_| 48 * rows);
        8.0 * rows as f64 * (self.width + 2) as f64 + strings as f64
    }

    /// Whether a chunk that was parsed for the survey holds all that is wanted of it.
    pub(super) fn accepts(&self, chunk: &Chunk) -> bool {
        self.plan.columns.iter().zip(&chunk.columns).all(|(want, cells)| {
            matches!((want, cells), (Want::Nothing, _) | (_, Cells::Text(_)) | (Want::Values, Cells::Numbers(..)))
        })
    }

    /// A line for each thing that was counted, and one for the classes that were spelt in two ways.
    pub fn notes(&self, tally: &Tally) -> Vec<Note> {
        self.classes.iter().filter_map(|classes| classes.1.note.clone()).chain(tally.notes(&self.names)).collect()
    }

    /// Room for `rows` rows.
    pub(super) fn start(&self, rows: usize) -> Result<Progress> {
        let len = rows.saturating_mul(self.width);
        // The machine may have less to give than the budget allows.
        Vec::<f64>::new().try_reserve_exact(len).map_err(|_| Error::OutOfMemory { rows, width: self.width })?;
        Ok(Progress { numbers: zeroed(len), parts: Parts::default() })
    }

    /// Encodes the next chunks, each on a thread and straight into its rows of the matrix.
    pub(super) fn add(&self, chunks: &[Chunk], progress: &mut Progress, compute: &Compute) -> Result<()> {
        let kept: Vec<Vec<usize>> = chunks.iter().map(|chunk| self.labelled_rows(chunk)).collect();
        let start = progress.parts.lines.len() * self.width;
        let len = kept.iter().map(Vec::len).sum::<usize>() * self.width;
        progress.numbers.resize(progress.numbers.len().max(start + len), 0.0);
        let mut rest = &mut progress.numbers[start..];
        let mut tasks = Vec::new();
        for (chunk, rows) in chunks.iter().zip(&kept) {
            let numbers;
            (numbers, rest) = rest.split_at_mut(rows.len() * self.width);
            tasks.push((chunk, rows, numbers));
        }
        for parts in compute.map(30.0 * len as f64, tasks, |(chunk, rows, numbers)| self.encode(chunk, rows, numbers)) {
            progress.parts.append(parts?);
        }
        Ok(())
    }

    pub(super) fn finish(&self, progress: Progress, tally: &mut Tally) -> crate::Result<Encoded> {
        let Progress { mut numbers, parts } = progress;
        let Parts { strings, ids, values, weights, lines, blanks, groups, times, carried, tally: counted } = parts;
        tally.merge(counted);
        numbers.truncate(lines.len() * self.width);
        let matrix = |width, values| Matrix::new(lines.len(), width, values);
        let dataset = OwnedDataset {
            data: if self.text.is_some() {
                OwnedData::Text(strings)
            } else {
                OwnedData::F64(matrix(self.width, numbers)?)
            },
            classes: self.classes.as_ref().map(|classes| Classes::new(classes.1.names.clone(), ids)).transpose()?,
            values: (!self.values.is_empty()).then(|| matrix(self.values.len(), values)).transpose()?,
            weights: self.weights.is_some().then_some(weights),
        };
        Ok(Encoded { dataset, lines, blanks, groups, times, carried })
    }

    /// The rows of a chunk that have every target.
    fn labelled_rows(&self, chunk: &Chunk) -> Vec<usize> {
        let mut rows: Vec<usize> = (0..chunk.lines.len()).collect();
        let mut require = |column: usize, is_present: &dyn Fn(&str) -> bool| {
            if let Cells::Numbers(values, _) = &chunk.columns[column] {
                return rows.retain(|&row| !values[row].is_nan());
            }
            let dictionary = chunk.text(column);
            let present: Vec<bool> = dictionary.distinct.iter().map(is_present).collect();
            if present.contains(&false) {
                rows.retain(|&row| present[dictionary.codes[row] as usize]);
            }
        };
        if let Some((column, classes)) = &self.classes {
            require(*column, &|label| classes.find(label).is_some());
        }
        self.values.iter().for_each(|target| require(target.0, &|cell| !is_missing(cell)));
        rows
    }

    /// Encodes some rows of a chunk. Their numeric features go into `numbers`, which holds zeros.
    fn encode(&self, chunk: &Chunk, rows: &[usize], numbers: &mut [f64]) -> Result<Parts> {
        let mut parts = Parts { blanks: chunk.blanks.clone(), ..Parts::default() };
        parts.lines = rows.iter().map(|&row| chunk.lines[row]).collect();
        parts.tally.unlabelled = chunk.unlabelled + chunk.lines.len() - rows.len();
        let cells = |column: usize| rows.iter().map(move |&row| chunk.text(column).get(row));
        parts.strings.extend(self.text.iter().flat_map(|text| cells(text.0)).map(String::from));
        parts.carried.extend(self.carried.into_iter().flat_map(cells).map(String::from));
        if let Some((column, classes)) = &self.classes {
            let dictionary = chunk.text(*column);
            let ids: Vec<usize> = dictionary.distinct.iter().map(|label| classes.find(label).unwrap_or(0)).collect();
            parts.ids = rows.iter().map(|&row| ids[dictionary.codes[row] as usize]).collect();
        }
        let value = |row: usize, (column, reading): &(usize, Reading), remedy: Remedy| {
            if let Cells::Numbers(values, _) = &chunk.columns[*column] {
                return Ok(values[row]);
            }
            let cell = chunk.text(*column).get(row);
            reading.value(cell).ok_or_else(|| reading.fault(Some(chunk.lines[row]), &self.names[*column], cell, remedy))
        };
        let has_roles =
            !self.values.is_empty() || self.weights.is_some() || self.time.is_some() || self.group.is_some();
        for &row in if has_roles { rows } else { &[] } {
            for target in &self.values {
                parts.values.push(value(row, target, TARGET_REMEDY)?);
            }
            for (role, amounts) in [(&self.weights, &mut parts.weights), (&self.time, &mut parts.times)] {
                amounts.extend(role.as_ref().map(|role| value(row, role, ("correct it", None))).transpose()?);
            }
            if let Some(column) = self.group {
                let cell = chunk.text(column).get(row);
                if cell.is_empty() {
                    let (line, column) = (Some(chunk.lines[row]), self.names[column].clone());
                    let problem = "is empty; give the row a group".into();
                    return Err(Error::Cell { line, column, value: cell.into(), problem, setting: None });
                }
                parts.groups.push(level_key(cell));
            }
        }
        let mut start = 0;
        for (column, rule) in &self.features {
            let features = numbers.chunks_exact_mut(self.width).map(|row| &mut row[start..start + rule.width()]);
            let counts = self.encode_column(chunk, *column, rule, rows.iter().copied().zip(features))?;
            Oddity::ALL.into_iter().for_each(|oddity| parts.tally.count(oddity, *column, counts[oddity as usize]));
            start += rule.width();
        }
        Ok(parts)
    }

    /// Writes one column's features for each row, and counts each kind of [`Oddity`].
    fn encode_column<'a>(
        &self,
        chunk: &Chunk,
        column: usize,
        rule: &Rule,
        rows: impl Iterator<Item = (usize, &'a mut [f64])>,
    ) -> Result<[usize; Oddity::ALL.len()]> {
        let mut counts = [0; Oddity::ALL.len()];
        let dictionary = match &chunk.columns[column] {
            Cells::Numbers(values, _) => {
                for (row, features) in rows {
                    features[0] = values[row];
                    counts[Oddity::Missing as usize] += usize::from(values[row].is_nan());
                }
                return Ok(counts);
            }
            _ => chunk.text(column),
        };
        let mut key = String::new();
        let entries: Vec<_> = dictionary.distinct.iter().map(|cell| rule.of_text(cell, &mut key)).collect();
        for (row, features) in rows {
            let entry = entries[dictionary.codes[row] as usize].map_err(|reading| {
                reading.fault(Some(chunk.lines[row]), &self.names[column], dictionary.get(row), FEATURE_REMEDY)
            })?;
            entry.write(features);
            entry.oddity.inspect(|&oddity| counts[oddity as usize] += 1);
        }
        Ok(counts)
    }
}

fn class_names(survey: &Survey, column: usize, known: &[String]) -> Result<ClassNames> {
    let too_many = || Error::TooManyClasses(survey.header.names[column].clone());
    let target = &survey.columns[column];
    if target.profile.is_full {
        return Err(too_many());
    }
    let counts: Vec<_> = target.profile.spellings.iter().map(|(label, &count)| (&**label, count)).collect();
    let classes = ClassNames::new(&counts, target.declared == Some(Declared::Levels), known);
    if classes.names.len() > MAX_CLASSES { Err(too_many()) } else { Ok(classes) }
}
