//! Rows whose cells have each been parsed once, column by column.

use foldhash::{HashMap, HashSet};

use super::labels::is_never_a_label;
use super::plain;
use super::profile::Evidence;
use super::rows::{Rows, Span, Strings};
use crate::table::cell::{is_gap, under_comma};

/// What is wanted of a column's cells.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Want {
    Nothing,
    /// Their values if all are plain numbers, and otherwise their text.
    Values,
    /// The same if they are plainly measurements, and otherwise their text, which may name classes.
    Target,
    Text,
}

/// What is wanted of a file's rows.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Plan {
    pub columns: Vec<Want>,
    /// The columns without which a row is skipped, each with whether only an empty cell is missing.
    pub targets: Vec<(usize, bool)>,
    /// Whether a row of empty cells is data.
    pub keeps_blanks: bool,
}

/// The cells of one column in a chunk.
#[derive(Debug, Clone)]
pub(super) enum Cells {
    Unread,
    /// Finite numbers as a program writes them, with NaN for gaps, and what they show of the decimal mark.
    Numbers(Vec<f64>, Evidence),
    Text(Dictionary),
}

/// The distinct cells of a column in the order in which they appear, and each row's place among them.
#[derive(Debug, Clone, Default)]
pub(super) struct Dictionary {
    pub distinct: Strings,
    pub codes: Vec<u32>,
}

impl Dictionary {
    fn of<'a>(cells: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let mut distinct = Strings::default();
        let mut places: HashMap<&str, u32> = HashMap::default();
        let mut codes = Vec::with_capacity(cells.len());
        for cell in cells {
            codes.push(*places.entry(cell).or_insert_with(|| {
                distinct.push(cell);
                distinct.len() as u32 - 1
            }));
        }
        distinct.text.shrink_to_fit();
        Self { distinct, codes }
    }

    pub fn get(&self, row: usize) -> &str {
        self.distinct.get(self.codes[row] as usize)
    }

    /// For each distinct cell, its first row and its number of rows.
    pub fn occurrences(&self) -> Vec<(usize, usize)> {
        let mut found = vec![(0, 0); self.distinct.len()];
        for (row, &code) in self.codes.iter().enumerate().rev() {
            found[code as usize] = (row, found[code as usize].1 + 1);
        }
        found
    }
}

/// Consecutive rows of a file.
#[derive(Debug, Clone)]
pub(super) struct Chunk {
    pub columns: Vec<Cells>,
    /// The line of each row, and those of the blank rows between them.
    pub lines: Vec<u64>,
    pub blanks: Vec<u64>,
    /// How many rows were left out for want of a target.
    pub unlabelled: usize,
}

impl Chunk {
    /// Parses some of `rows`. `places` says where in a row each column of the plan is, if anywhere.
    pub fn parse(rows: &Rows, spans: &[Span], places: &[usize], plan: &Plan) -> Self {
        let mut chunk = Self { columns: Vec::new(), lines: Vec::new(), blanks: Vec::new(), unlabelled: 0 };
        let mut kept = Vec::with_capacity(spans.len());
        for &row in spans {
            let is_absent = |&(column, is_declared): &(usize, bool)| {
                let cell = rows.cell(row, places[column]);
                cell.is_empty() || !is_declared && is_never_a_label(cell)
            };
            if !plan.keeps_blanks && rows.is_blank(row) {
                chunk.blanks.push(row.line);
            } else if plan.targets.iter().any(is_absent) {
                chunk.unlabelled += 1;
            } else {
                kept.push(row);
            }
        }
        chunk.lines = kept.iter().map(|row| row.line).collect();
        let parse = |(&want, &place): (&Want, &usize)| {
            let text = || Cells::Text(Dictionary::of(kept.iter().map(|&row| rows.cell(row, place))));
            match want {
                Want::Nothing => Cells::Unread,
                Want::Values => numbers(rows, &kept, place).unwrap_or_else(text),
                Want::Target if are_measurements(rows, &kept, place) => {
                    numbers(rows, &kept, place).unwrap_or_else(text)
                }
                Want::Target | Want::Text => text(),
            }
        };
        chunk.columns = plan.columns.iter().zip(places).map(parse).collect();
        chunk
    }

    /// The text of a column that was wanted as text.
    pub fn text(&self, column: usize) -> &Dictionary {
        let Cells::Text(dictionary) = &self.columns[column] else { unreachable!("the plan wanted its text") };
        dictionary
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let cells = self.columns.iter().map(|cells| match cells {
            Cells::Unread => 0,
            Cells::Numbers(values, _) => 8 * values.len(),
            Cells::Text(dictionary) => dictionary.distinct.bytes() + 4 * dictionary.codes.len(),
        });
        cells.sum::<usize>() + size_of::<Cells>() * self.columns.len() + 8 * (self.lines.len() + self.blanks.len())
    }
}

/// Whether a column starts with too many different fractions to be classes.
fn are_measurements(rows: &Rows, spans: &[Span], place: usize) -> bool {
    let cells = spans.iter().take(256).map(|&row| rows.cell(row, place)).filter(|cell| cell.contains('.'));
    let values: HashSet<u64> =
        cells.filter_map(|cell| Some(fast_float2::parse::<f64, _>(cell).ok()?.to_bits())).collect();
    values.len() > 128
}

/// The column as numbers, if it has some and nothing else but gaps.
fn numbers(rows: &Rows, spans: &[Span], place: usize) -> Option<Cells> {
    let mut values = vec![f64::NAN; spans.len()];
    let mut evidence = Evidence::default();
    let (mut count, mut points, mut ambiguous) = (0, 0, 0);
    for (&row, value) in spans.iter().zip(&mut values) {
        let (text, len) = rows.text_from(row, place);
        match text.first_chunk().and_then(|window| plain::parse(window, len)) {
            // The first that is ambiguous goes the long way, to become the example.
            Some(plain) if evidence.example.is_some() || !plain.is_ambiguous => {
                *value = plain.value;
                count += 1;
                points += usize::from(plain.has_point);
                ambiguous += usize::from(plain.is_ambiguous);
            }
            _ => *value = any_number(rows.cell(row, place), row.line, &mut evidence)?,
        }
    }
    evidence.count += count;
    evidence.only[0] += points - ambiguous;
    evidence.ambiguous += ambiguous;
    (evidence.count > 0).then_some(Cells::Numbers(values, evidence))
}

/// A finite number as a program writes it, or NaN for a gap.
fn any_number(cell: &str, line: u64, evidence: &mut Evidence) -> Option<f64> {
    let Some(value) = fast_float2::parse::<f64, _>(cell).ok().filter(|value| value.is_finite()) else {
        return is_gap(cell).then_some(f64::NAN);
    };
    evidence.add([Some(value), under_comma(cell, value)], 1, line, cell);
    Some(value)
}
