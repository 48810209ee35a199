//! The top of a file, and the separator that splits it best.

use std::collections::BTreeMap;

use super::dialect::Csv;
use crate::table::read::pieces::Pieces;
use crate::table::{self, MAX_COLUMNS, Options, is_missing, is_value};
use crate::{Result, Source};

/// Beside the comma, in rising order of preference: a comma also turns up within numbers and text.
const SEPARATORS: [u8; 3] = [b'|', b';', b'\t'];

/// A sample has this many rows, or fewer if they are long.
const ROWS: usize = 200;

/// One of the first rows that are not blank.
pub(super) struct Row {
    pub line: u64,
    pub last_line: u64,
    pub cells: Vec<String>,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The top of a file as one separator splits it.
pub(super) struct Sample {
    pub separator: u8,
    pub rows: Vec<Row>,
    /// The commonest number of cells, and how many rows have it.
    pub width: usize,
    agreeing: usize,
    /// Whether comments above the rows were left out.
    pub had_comments: bool,
}

impl Sample {
    pub fn read(source: &Source, separator: u8, skip: u64) -> Result<Self> {
        let dialect = Csv { separator, width: None };
        let mut pieces = Pieces::open(source, &dialect, skip, 1 << 15, ROWS)?;
        let mut rows = Vec::new();
        let mut bytes = 0;
        while rows.len() < ROWS
            && (rows.len() < 4 || bytes < 1 << 19)
            && let Some(piece) = pieces.next()?
        {
            bytes += piece.bytes();
            let found = piece.split(&dialect)?;
            for &row in found.spans.iter().filter(|&&row| !found.is_blank(row)).take(ROWS - rows.len()) {
                if row.len > MAX_COLUMNS + 1 {
                    // Spaces are tried on any text, and a long one is no table.
                    if separator == b' ' && !found.row(row).take(100).all(is_value) {
                        continue;
                    }
                    return Err(table::Error::TooWide { found: row.len, what: "columns" }.into());
                }
                let breaks = (row.first..row.first + row.len).map(|cell| found.cells.get(cell).matches('\n').count());
                let last_line = row.line + breaks.sum::<usize>() as u64;
                rows.push(Row { line: row.line, last_line, cells: found.row(row).map(String::from).collect() });
            }
        }
        Ok(Self::of(rows, separator))
    }

    /// The sample without the comments at its top. The last of them is the header if it has a word
    /// for each column, as `numpy.savetxt` writes one.
    fn of(mut rows: Vec<Row>, separator: u8) -> Self {
        let is_comment = |row: &&Row| row.cell(0).starts_with('#') && (separator == b' ' || row.cells.len() == 1);
        let comments = rows.iter().take_while(is_comment).count();
        let (width, _) = commonest_width(&rows[comments..]);
        let had_comments =
            comments > 0 && width > 1 && !rows[comments..].iter().any(|row| row.cell(0).len() > 1 && is_comment(&row));
        let last = rows.drain(..if had_comments { comments } else { 0 }).next_back();
        if let Some(mut last) = last {
            last.cells = last.cells.join(" ").trim_start_matches('#').split_whitespace().map(String::from).collect();
            if last.cells.len() == width && rows[0].cells.iter().any(|cell| is_value(cell)) {
                rows.insert(0, last);
            }
        }
        let (width, agreeing) = commonest_width(&rows);
        Self { separator, rows, width, agreeing, had_comments }
    }

    /// The separator that splits the most rows alike.
    pub fn best(source: &Source, skip: u64, options: &Options) -> Result<Self> {
        let mut best = Self::read(source, b',', skip)?;
        for separator in SEPARATORS {
            let sample = Self::read(source, separator, skip)?;
            if sample.width > 1 && (best.width <= 1 || sample.agreeing >= best.agreeing) {
                best = sample;
            }
        }
        if best.is_one_column_of_decimal_commas() {
            return Self::read(source, b';', skip);
        }
        let spaced = Self::read(source, b' ', skip)?;
        Ok(if spaced.width > 1 && spaced.splits_better_than(&best, options) { spaced } else { best })
    }

    /// The cells of the lower rows, among which no header or title is likely.
    fn lower_cells(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().skip(self.rows.len() / 2).flat_map(|row| &row.cells).map(String::as_str)
    }

    /// Whether white space, which split this sample, separates columns and is not part of their text.
    fn splits_better_than(&self, other: &Self, options: &Options) -> bool {
        let is_number = |cell: &str| is_missing(cell) || is_value(cell);
        let (numbers, cells) = (self.lower_cells().filter(|cell| is_number(cell)).count(), self.lower_cells().count());
        let is_numeric = 2 * numbers >= cells;
        if other.width <= 1 {
            // Lines of text are not all equally many words.
            let is_regular =
                !options.expects_phrases && self.rows.len() - self.agreeing <= self.rows.len().div_ceil(10);
            return (is_numeric || is_regular) && !other.lower_cells().all(is_number);
        }
        let is_list = |cell: &str| cell.contains(' ') && !is_value(cell) && cell.split_whitespace().all(is_number);
        let has_lists = self.agreeing >= other.agreeing && other.lower_cells().any(is_list);
        match other.separator {
            b'\t' => has_lists || is_numeric && self.agreeing > other.agreeing,
            _ => has_lists && numbers == cells,
        }
    }

    /// Whether one name stands right above rows such as `1,5`.
    fn is_one_column_of_decimal_commas(&self) -> bool {
        let [name, rows @ ..] = &self.rows[..] else { return false };
        let is_number = |row: &Row| row.cells.len() <= 2 && is_value(&row.cells.join(","));
        (self.separator, self.width, name.cells.len()) == (b',', 2, 1)
            && rows.first().is_some_and(|first| first.line == name.line + 1)
            && rows.iter().all(is_number)
    }

    /// The columns in which `holds` is true of at least half of the filled cells of the lower rows.
    pub fn columns_of(&self, holds: impl Fn(&str) -> bool) -> Vec<usize> {
        let is_typical = |&column: &usize| {
            let cells =
                || self.rows[self.rows.len() / 2..].iter().map(|row| row.cell(column)).filter(|cell| !is_missing(cell));
            let count = cells().filter(|cell| holds(cell)).count();
            count > 0 && 2 * count >= cells().count()
        };
        (0..self.width).filter(is_typical).collect()
    }
}

/// The commonest number of cells, and how many rows have it.
fn commonest_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|entry| entry.1).unwrap_or_default()
}
