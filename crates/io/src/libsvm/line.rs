//! One line: some numbers, then `index:value` items. Data files and model files share it.

use std::io::{self, Write};

use mercer_models::kernels::{Row, SparseMatrix};

use crate::table::quoted;
use crate::{Error, Number, Result, Setting};

/// The largest index, as in LIBSVM.
pub const MAX_INDEX: u32 = i32::MAX as u32;

/// Parsed lines, with indices as they were written.
#[derive(Debug, Default)]
pub(super) struct Rows {
    /// The numbers before the items of each row.
    pub heads: Vec<f64>,
    pub lines: Vec<u64>,
    ends: Vec<u64>,
    indices: Vec<u32>,
    values: Vec<f64>,
    /// The first line with index 0, and the largest index.
    pub zero: Option<u64>,
    largest: u32,
    /// The lines seen, those that are empty or comments included.
    pub line_count: u64,
    /// Whether the number before the items is a label, which need not be finite.
    pub is_data: bool,
}

/// Where a line goes wrong, and how.
type Fault = (usize, &'static str);

fn is_space(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn skip_spaces(line: &[u8], mut at: usize) -> usize {
    while line.get(at).is_some_and(|&byte| is_space(byte)) {
        at += 1;
    }
    at
}

/// The number that fills the token at `at`, and the start of the next token.
#[inline]
fn number(line: &[u8], at: usize) -> Option<(f64, usize)> {
    let (value, len) = fast_float2::parse_partial::<f64, _>(&line[at..]).ok()?;
    let is_whole = line.get(at + len).is_none_or(|&byte| is_space(byte) || byte == b'#');
    is_whole.then(|| (value, skip_spaces(line, at + len)))
}

impl Rows {
    /// No rows of a data file yet.
    pub fn of_data() -> Self {
        Self { is_data: true, ..Self::default() }
    }

    /// Parses whole lines that each start with `heads` numbers. Lines count from 1 within `text`.
    pub fn parse(text: &[u8], heads: usize, is_data: bool) -> Result<Self> {
        let items = memchr::memchr_iter(b':', text).count();
        let mut rows =
            Self { indices: Vec::with_capacity(items), values: Vec::with_capacity(items), is_data, ..Self::default() };
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text) {
            let line = &text[std::mem::replace(&mut start, end + 1)..end];
            rows.line_count += 1;
            rows.push(line, heads).map_err(|(at, problem)| {
                let token = line[at..].split(|&byte| is_space(byte)).next().unwrap_or_default();
                let problem = format!("{} {problem}", quoted(&String::from_utf8_lossy(token)));
                Error::Syntax { line: rows.line_count, column: Some(at + 1), problem }
            })?;
        }
        Ok(rows)
    }

    fn push(&mut self, line: &[u8], heads: usize) -> Result<(), Fault> {
        let is_over = |at: usize| line.get(at).is_none_or(|&byte| byte == b'#');
        let mut at = skip_spaces(line, 0);
        if is_over(at) {
            return Ok(());
        }
        for _ in 0..heads {
            let (value, next) = number(line, at)
                .filter(|found| self.is_data || found.0.is_finite())
                .ok_or((at, "is not a finite number; a line is one label, then index:value items"))?;
            self.heads.push(value);
            at = next;
        }
        if line[at..].starts_with(b"qid:") {
            at = skip_spaces(line, at + line[at..].iter().take_while(|&&byte| !is_space(byte)).count());
        }
        let (first, first_item) = (self.indices.len(), at);
        while !is_over(at) {
            let (mut index, mut colon) = (0u64, at);
            while let Some(digit @ 0..=9) = line.get(colon).map(|byte| byte.wrapping_sub(b'0')) {
                index = 10 * index + u64::from(digit);
                colon += 1;
                if index > MAX_INDEX.into() {
                    return Err((at, "has an index past the limit of 2147483647; renumber the features"));
                }
            }
            if colon == at || line.get(colon) != Some(&b':') {
                return Err((at, "is not an item such as 3:0.5; correct it"));
            }
            let (value, next) =
                number(line, colon + 1).filter(|found| found.0.is_finite()).ok_or_else(|| {
                    match line[at..].iter().take_while(|&&byte| !is_space(byte)).any(|&byte| byte == b',') {
                        true => (at, "has a comma in its value; write decimal points, and spaces between items"),
                        false => (at, "has a value that is not a finite number; correct it, or leave it out for 0"),
                    }
                })?;
            self.indices.push(index as u32);
            self.values.push(value);
            at = next;
        }
        let (indices, values) = (&mut self.indices[first..], &mut self.values[first..]);
        if !indices.is_sorted_by(|a, b| a < b) {
            let mut items: Vec<_> = indices.iter().copied().zip(values.iter().copied()).zip(0..).collect();
            items.sort_by_key(|item| item.0.0);
            if let Some(pair) = items.windows(2).find(|pair| pair[0].0.0 == pair[1].0.0) {
                let mut starts = (first_item..line.len())
                    .filter(|&at| !is_space(line[at]) && (at == first_item || is_space(line[at - 1])));
                return Err((
                    starts.nth(pair[1].1).unwrap_or(first_item),
                    "repeats an index of its line; keep one, or add them up",
                ));
            }
            items.into_iter().enumerate().for_each(|(place, item)| (indices[place], values[place]) = item.0);
        }
        self.zero = self.zero.or((indices.first() == Some(&0)).then_some(self.line_count));
        self.largest = self.largest.max(indices.last().copied().unwrap_or(0));
        self.ends.push(self.indices.len() as u64);
        self.lines.push(self.line_count);
        Ok(())
    }

    /// Adds the outcome of parsing the text that comes next.
    pub fn append(&mut self, next: Result<Self>) -> Result<()> {
        let (lines, items) = (self.line_count, self.indices.len() as u64);
        let next = next.map_err(|error| match error {
            Error::Syntax { line, column, problem } => Error::Syntax { line: lines + line, column, problem },
            error => error,
        })?;
        // The machine may have less to give than the budget allows.
        let (rows, values) = (next.lines.len(), next.values.len());
        let room = [
            self.heads.try_reserve(next.heads.len()),
            self.lines.try_reserve(rows),
            self.ends.try_reserve(rows),
            self.indices.try_reserve(values),
            self.values.try_reserve(values),
        ];
        if room.iter().any(Result::is_err) {
            return Err(Error::on_line(lines + 1, "the memory has run out; use fewer rows"));
        }
        self.heads.extend(next.heads);
        self.lines.extend(next.lines.iter().map(|line| lines + line));
        self.ends.extend(next.ends.iter().map(|end| items + end));
        self.indices.extend(next.indices);
        self.values.extend(next.values);
        self.zero = self.zero.or(next.zero.map(|line| lines + line));
        self.largest = self.largest.max(next.largest);
        self.line_count += next.line_count;
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        12 * self.indices.len() + 8 * (self.heads.len() + 2 * self.ends.len())
    }

    /// Takes out the items as a matrix of at least one column, and says which index became
    /// column 0: `base`, or else 0 if it occurs and 1 if not.
    pub fn take_matrix(&mut self, base: Option<u32>) -> Result<(SparseMatrix, u32)> {
        let base = base.unwrap_or(u32::from(self.zero.is_none())).min(1);
        if let (Some(line), 1) = (self.zero, base) {
            let problem = "index 0 occurs, but indices are taken to start at 1; set the base to 0 here if only this \
                           file counts from 0, or when making the model if all do";
            return Err(Error::on_line(line, problem).advising(Setting::IndexBase));
        }
        let (mut indices, values) = (std::mem::take(&mut self.indices), std::mem::take(&mut self.values));
        indices.iter_mut().for_each(|index| *index -= base);
        let starts = std::iter::once(0).chain(self.ends.drain(..)).collect();
        Ok((SparseMatrix::from_parts((self.largest + 1 - base).max(1) as usize, starts, indices, values)?, base))
    }
}

/// Writes some numbers, then the row's non-zero values.
pub(super) fn write_line(out: &mut impl Write, heads: &[f64], row: Row<'_>, base: u32) -> io::Result<()> {
    for (place, &head) in heads.iter().enumerate() {
        write!(out, "{}{}", if place == 0 { "" } else { " " }, Number(head))?;
    }
    for (column, value) in row.entries().filter(|entry| entry.1 != 0.0) {
        write!(out, " {}:{}", column + base as usize, Number(value))?;
    }
    writeln!(out)
}
