//! Finding the separator, the header and the first row of data, from the top of a file.

use std::collections::{BTreeMap, HashSet};

use mercer_models::table::{Header, counted, is_missing, is_value};

use super::Options;
use super::records::Records;
use crate::{Error, Result, Source};

/// In order of preference: a comma also turns up within numbers and text.
const SEPARATORS: [u8; 4] = [b'\t', b';', b'|', b','];

#[derive(Debug, Clone)]
pub(super) struct Layout {
    pub separator: u8,
    pub header: Header,
    /// The lines above the first row of data, the header included.
    pub skip: u64,
    /// How many cells a row must have. Unnamed columns at the end may be left off.
    pub least_cells: usize,
    pub notes: Vec<String>,
}

/// One of the first rows that are not blank.
struct Row {
    line: u64,
    last_line: u64,
    cells: Vec<String>,
}

impl Row {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }
}

/// The top of a file as one separator splits it.
struct Sample {
    separator: u8,
    rows: Vec<Row>,
    /// The commonest number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
    /// Why reading stopped early.
    error: Option<Error>,
}

impl Sample {
    fn read(source: &Source, separator: u8, skip: u64) -> Result<Self> {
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
    fn best(source: &Source, skip: u64) -> Result<Self> {
        let mut best = Self::read(source, b',', skip)?;
        for separator in SEPARATORS.into_iter().rev().skip(1) {
            let mut sample = Self::read(source, separator, skip)?;
            if let Some(error @ Error::Table(_)) = sample.error.take_if(|error| matches!(error, Error::Table(_))) {
                return Err(error);
            }
            if sample.width > 1 && (best.width <= 1 || sample.agreeing >= best.agreeing) {
                best = sample;
            }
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

    /// The columns in which `holds` is true of at least half of the filled cells of the lower rows.
    fn columns_of(&self, holds: impl Fn(&str) -> bool) -> Vec<usize> {
        let is_typical = |&column: &usize| {
            let cells =
                || self.rows[self.rows.len() / 2..].iter().map(|row| row.cell(column)).filter(|cell| !is_missing(cell));
            let count = cells().filter(|cell| holds(cell)).count();
            count > 0 && 2 * count >= cells().count()
        };
        (0..self.width).filter(is_typical).collect()
    }

    /// The row at which the table starts, and whether that row is a header.
    fn start(&self, options: &Options) -> (usize, bool) {
        let (used, numeric) = (self.columns_of(|_| true), self.columns_of(is_value));
        let expected = options.expected.iter().flat_map(|item| item.split(',').chain([item.as_str()]));
        let expected: HashSet<String> = expected.filter(|name| !is_value(name)).map(Header::fold).collect();
        let values = |row: &Row| numeric.iter().filter(|&&column| is_value(row.cell(column))).count();
        let is_header = |row: &Row| {
            let is_word = |column: usize| !is_missing(row.cell(column)) && !is_value(row.cell(column));
            let words = numeric.iter().filter(|&&column| is_word(column)).count();
            let is_corner = |column: usize| numeric.contains(&column) && is_word(column);
            row.cells.iter().any(|cell| !cell.is_empty() && expected.contains(&Header::fold(cell)))
                || words >= values(row) && (words > 0 || numeric.is_empty())
                // As in `id,2019,2020,2021`.
                || is_corner(0)
                || is_corner(self.width - 1)
                || self.numbers_the_columns(row)
        };
        // A title, a note or a row of group names leaves columns empty, as a header does only at
        // its start, above row names.
        let is_full = |row: &Row| {
            let gaps = used.iter().filter(|&&column| column > 0 && row.cell(column).is_empty()).count();
            row.cells.len() + 1 >= self.width && 5 * gaps < used.len().max(1)
        };
        let full = if options.skip.is_some() { 0 } else { self.rows.iter().position(is_full).unwrap_or(0) };
        if options.header == Some(true) || options.header.is_none() && is_header(&self.rows[full]) {
            return (full, true);
        }
        // The first full row is data, so the table may start above it with rows that have gaps.
        let is_data =
            |row: &Row| row.cells.len() == self.width && (values(row) > 0 || numeric.is_empty()) && !is_header(row);
        let first = self.rows[..full].iter().rposition(|row| !is_data(row)).map_or(0, |above| above + 1);
        let is_gappy_header =
            |row: &Row| is_header(row) && 2 * row.cells.iter().filter(|cell| !cell.is_empty()).count() > used.len();
        match first.checked_sub(1) {
            Some(above) if options.header.is_none() && is_gappy_header(&self.rows[above]) => (above, true),
            _ => (first, false),
        }
    }

    /// Whether a row is `0,1,2,...` above fractions, as pandas heads a frame without names.
    fn numbers_the_columns(&self, row: &Row) -> bool {
        let names = row.cells.iter().skip_while(|cell| cell.is_empty());
        let has_fractions = |other: &Row| other.cells.iter().any(|cell| cell.contains('.'));
        self.width > 1
            && names.zip(0..).all(|(name, number): (_, usize)| *name == number.to_string())
            && self.rows.len() > 1
            && self.rows[1..].iter().all(has_fractions)
    }
}

/// The separator in a first line such as `sep=;`, which spreadsheets write and obey.
fn declared_separator(source: &Source) -> Option<u8> {
    use std::io::Read;
    let mut start = [0; 6];
    source.text().ok()?.read_exact(&mut start).ok()?;
    (start[..4].eq_ignore_ascii_case(b"sep=") && start[5] == b'\n').then_some(start[4])
}

impl Layout {
    pub fn find(source: &Source, options: &Options) -> Result<Self> {
        let declared = declared_separator(source);
        let top = options.skip.unwrap_or(u64::from(declared.is_some()));
        let mut sample = match options.separator.or(declared) {
            Some(separator) => Sample::read(source, separator, top)?,
            None => Sample::best(source, top)?,
        };
        if let Some(error) = sample.error.take() {
            return Err(error);
        }
        if sample.rows.is_empty() {
            return Err(Error::Format("the file is empty; give rows of data".into()));
        }
        let (start, is_named) = sample.start(options);
        let row = &sample.rows[start];
        let mut notes = Vec::new();
        if start > 0 {
            notes.push(format!(
                "skipped {} above the table; --skip sets how many",
                counted(row.line as usize - 1, "line")
            ));
        }
        let (header, skip, least_cells) = if is_named {
            // R's write.table has no cell above its row names.
            let below = &sample.rows[start + 1..];
            let has_row_names = !below.is_empty()
                && below.iter().all(|data| data.cells.len() == row.cells.len() + 1)
                && below.iter().any(|data| !data.cell(row.cells.len()).is_empty());
            if has_row_names && below.iter().map(|data| data.cell(0)).collect::<HashSet<_>>().len() < below.len() {
                return Err(Error::on_line(row.line, "the header has one cell fewer than the rows; name every column"));
            }
            let names: Vec<&str> =
                has_row_names.then_some("").into_iter().chain(row.cells.iter().map(String::as_str)).collect();
            let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
            (Header::named(names), row.last_line, named)
        } else {
            let is_used = |&column: &usize| sample.rows.iter().any(|row| !row.cell(column).is_empty());
            let width =
                sample.width - usize::from(sample.width > 1 && sample.rows.len() > 20 && !is_used(&(sample.width - 1)));
            // Blank rows at the top are rows too, unless they set off a title.
            (Header::numbered(width), if start == 0 { top } else { row.line - 1 }, width)
        };
        let header = Header { separator: sample.separator.into(), ..header };
        Ok(Self { separator: sample.separator, header, skip, least_cells, notes })
    }
}
