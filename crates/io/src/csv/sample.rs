//! The top of a file, and the separator that splits it best.

use std::collections::BTreeMap;

use crate::table::{is_missing, is_value};

use super::records::Records;
use crate::{Error, Result, Source};

/// In order of preference: a comma also turns up within numbers and text.
const SEPARATORS: [u8; 4] = [b'\t', b';', b'|', b','];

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
    /// Why reading stopped early.
    pub error: Option<Error>,
}

impl Sample {
    pub fn read(source: &Source, separator: u8, skip: u64) -> Result<Self> {
        let (mut records, mut rows, mut error) = (Records::open(source, separator, skip)?, Vec::new(), None);
        while rows.len() < 200 && (rows.len() < 4 || records.bytes() < 1 << 19) {
            match records.advance() {
                Ok(true) => {}
                outcome => {
                    error = outcome.err();
                    break;
                }
            }
            if records.cells().any(|cell| !cell.trim().is_empty()) {
                let breaks: usize = records.cells().map(|cell| cell.matches('\n').count()).sum();
                let cells = records.cells().map(|cell| cell.trim().into()).collect();
                rows.push(Row { line: records.line, last_line: records.line + breaks as u64, cells });
            }
        }
        let mut counts = BTreeMap::new();
        rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
        let (width, agreeing) = counts.into_iter().max_by_key(|entry| entry.1).unwrap_or_default();
        Ok(Self { separator, rows, width, agreeing, error })
    }

    /// The separator that splits the most rows alike.
    pub fn best(source: &Source, skip: u64) -> Result<Self> {
        let mut best = Self::read(source, b',', skip)?;
        for separator in SEPARATORS.into_iter().rev().skip(1) {
            let mut sample = Self::read(source, separator, skip)?;
            if let Some(error) = sample.error.take_if(|error| matches!(error, Error::Table(_))) {
                return Err(error);
            }
            if sample.width > 1 && (best.width <= 1 || sample.agreeing >= best.agreeing) {
                best = sample;
            }
        }
        if best.is_one_column_of_decimal_commas() {
            return Self::read(source, b';', skip);
        }
        if best.width > 1 {
            return Ok(best);
        }
        // Spaces separate columns only of numbers: otherwise they are part of one column's text.
        let spaced = Self::read(source, b' ', skip)?;
        let cells = || spaced.rows.iter().skip(spaced.rows.len() / 2).flat_map(|row| &row.cells);
        let is_numeric = 2 * cells().filter(|cell| cell.parse::<f64>().is_ok()).count() >= cells().count();
        let is_whole = || best.rows.last().is_some_and(|row| is_value(row.cell(0)));
        Ok(if spaced.width > 1 && is_numeric && !is_whole() { spaced } else { best })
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

    /// Whether a row is `0,1,2,...`, as pandas heads a frame without names, and is unlikely to be data.
    pub fn numbers_the_columns(&self, row: &Row) -> bool {
        let names = row.cells.iter().skip_while(|cell| cell.is_empty());
        let has_fractions = |other: &Row| other.cells.iter().any(|cell| cell.contains('.'));
        names.zip(0..).all(|(name, number): (_, usize)| *name == number.to_string())
            && self.rows.len() > 1
            && (self.width > 4 || self.width > 2 && self.rows[1..].iter().all(has_fractions))
    }
}
