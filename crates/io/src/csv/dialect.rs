//! Splitting rows into cells: by the csv-core crate, or at each separator where there is no quote.

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};

use super::quotes;
use crate::table::read::pieces::{Cut, Dialect};
use crate::table::read::rows::{Rows, Span, Strings};
use crate::table::{counted, quoted};
use crate::{Error, Result, Setting};

#[derive(Debug, Clone, Copy)]
pub(super) struct Csv {
    /// A space stands for any run of spaces and tabs.
    pub separator: u8,
    /// `None` takes rows as they come, to find out what the table is.
    pub width: Option<Width>,
}

/// How many cells a row has. Unnamed columns at the end may be left off.
#[derive(Debug, Clone, Copy)]
pub(super) struct Width {
    pub least: usize,
    pub most: usize,
}

impl Dialect for Csv {
    fn cut(&self, text: &[u8], least: usize, is_all: bool) -> Option<Cut> {
        let mut cut = quotes::cut(text, least, is_all, self.separator)?;
        cut.fault = cut.fault.filter(|_| self.width.is_some());
        if self.separator == b' ' {
            cut.text.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        Some(cut)
    }

    fn split(&self, text: String, line: u64) -> Result<Rows> {
        let is_one_column = self.width.is_some_and(|width| width.most == 1);
        let is_plain = self.separator.is_ascii()
            && self.separator != b' '
            && !is_one_column
            && memchr::memchr(b'"', text.as_bytes()).is_none();
        let mut rows = match is_plain {
            true => plain_records(text, self.separator, line),
            false => self.records(text.as_bytes(), line, is_one_column)?,
        };
        let Some(width) = self.width else { return Ok(rows) };
        let mut kept = 0;
        for place in 0..rows.spans.len() {
            let row = rows.spans[place];
            if row.len == width.most && self.separator != b' ' || self.is_row(&rows, row, width)? {
                rows.spans[kept] = row;
                kept += 1;
            }
        }
        rows.spans.truncate(kept);
        Ok(rows)
    }
}

impl Csv {
    /// The records of text in which every quote is proper. An empty line is none, unless there is
    /// only one column and a record follows.
    fn records(&self, mut text: &[u8], mut line: u64, is_one_column: bool) -> Result<Rows> {
        let mut reader = ReaderBuilder::new().delimiter(self.separator).terminator(Terminator::Any(b'\n')).build();
        let mut cells = vec![0; text.len() + 1];
        let mut bounds = Vec::with_capacity(text.len() / 4);
        let mut spans = Vec::new();
        let mut len = 0;
        bounds.push(0);
        while let Some(gap) = text.iter().position(|&byte| byte != b'\n') {
            if is_one_column {
                spans.extend((line..line + gap as u64).map(|line| Span { first: 0, len: 0, line }));
            }
            text = &text[gap..];
            reader.set_line(line + gap as u64);
            let mut row = Span { first: bounds.len() - 1, len: 0, line: reader.line() };
            loop {
                let (outcome, read, written) = reader.read_field(text, &mut cells[len..]);
                text = &text[read..];
                len += written;
                // Between two spaces is no cell, but `""` is one.
                if read > 1 || self.separator != b' ' {
                    len += 1;
                    bounds.push(len as u32);
                    row.len += 1;
                }
                if outcome != (ReadFieldResult::Field { record_end: false }) {
                    break;
                }
            }
            spans.push(row);
            line = reader.line();
        }
        cells.truncate(len);
        let text = String::from_utf8(cells).map_err(|_| Error::Format("the separator is not ASCII".into()))?;
        Ok(Rows { cells: Strings { text, bounds }, spans })
    }

    /// Whether a record is a row of the table. It is an error if it seems one but does not fit.
    fn is_row(&self, rows: &Rows, row: Span, width: Width) -> Result<bool> {
        let first = rows.cell(row, 0);
        // Stray spaces, a comment, or the fence that ends a table copied from Markdown.
        let is_aside = matches!(first, "" | "```") || first.starts_with("# ");
        if width.most > 1 && (row.len <= 1 && is_aside || self.separator == b' ' && first == "#") {
            return Ok(false);
        }
        let has_excess = rows.row(row).skip(width.most).any(|cell| !cell.is_empty());
        if !has_excess && (row.len >= width.least || rows.is_blank(row)) {
            return Ok(true);
        }
        let (first, found) = (quoted(first), counted(row.len, "cell"));
        let problem = format!("the row that starts {first} has {found}, but the table has {}", width.most);
        Err(if has_excess {
            let remedy = "put text that contains the separator in quotes, or set the separator";
            Error::on_line(row.line, format!("{problem}; {remedy}")).advising(Setting::Separator)
        } else {
            Error::on_line(row.line, format!("{problem}; complete the row, or remove it if it is not data"))
        })
    }
}

/// A bit for each separator and line end in a block. It compiles to a few vector instructions.
#[inline]
fn ends_in(block: &[u8; 64], separator: u8) -> u64 {
    let flags = block.map(|byte| u8::from(byte == separator) | u8::from(byte == b'\n'));
    // The product gathers the lowest bit of each byte in the highest byte.
    let packed =
        flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    packed.enumerate().fold(0, |mask, (place, bits)| mask | bits << (8 * place))
}

/// The records of text without quotes, whose cells stay where they are. A parser's step for each
/// byte would take longer than all the rest of reading.
fn plain_records(text: String, separator: u8, line: u64) -> Rows {
    let bytes = text.as_bytes();
    let mut bounds = Vec::with_capacity(text.len() / 4);
    bounds.push(0);
    let (blocks, rest) = bytes.as_chunks();
    let mut last = [!separator; 64];
    last[..rest.len()].copy_from_slice(rest);
    let mut spans = Vec::new();
    let mut row = Span { first: 0, len: 0, line };
    for (block, start) in blocks.iter().chain([&last]).zip((0u32..).step_by(64)) {
        let mut ends = ends_in(block, separator);
        while ends != 0 {
            let place = ends.trailing_zeros();
            ends &= ends - 1;
            bounds.push(start + place + 1);
            if block[place as usize % 64] == b'\n' {
                row.len = bounds.len() - 1 - row.first;
                if bounds[row.first] != start + place {
                    spans.push(row);
                }
                row = Span { first: bounds.len() - 1, len: 0, line: row.line + 1 };
            }
        }
    }
    Rows { cells: Strings { text, bounds }, spans }
}
