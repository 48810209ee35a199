//! Telling the quotes that enclose a cell from those that are part of its text.
//!
//! A CSV parser takes any quote at the start of a cell to run to the next one, so two messages that
//! start with a quote would swallow the rows between them. Rows are therefore cut here, by a search
//! for quotes alone, and a cell that starts with a stray one is quoted properly for the parser.

use memchr::{memchr, memchr_iter};

use crate::table::read::pieces::{Cut, line_end, line_start};

/// How far to look for rows that start as a line within quotes does.
const NEIGHBOURHOOD: usize = 4096;

struct Text<'a> {
    bytes: &'a [u8],
    separator: u8,
    is_all: bool,
}

/// See [`Dialect::cut`](crate::table::read::pieces::Dialect::cut).
pub(super) fn cut(bytes: &[u8], least: usize, is_all: bool, separator: u8) -> Option<Cut> {
    let text = Text { bytes, separator, is_all };
    let mut end = text.row_end(least)?;
    let mut cut = Cut { len: 0, text: Vec::with_capacity(end), fault: None };
    let mut at = 0;
    while let Some(quote) = memchr(b'"', &bytes[at..end]).map(|place| at + place) {
        at = quote + 1;
        let Some(start) = text.cell_start(quote) else { continue };
        let close = text.closing(quote);
        if close.is_none() && !is_all {
            return None;
        }
        let reach = match close {
            Some(close) if close >= end => text.row_end(close)?,
            _ => end,
        };
        let is_closed = close.is_some_and(|close| text.ends_cell(close + 1));
        // Spaces before a quote would hide it from the parser.
        if start < quote {
            cut.text.extend(&bytes[cut.len..start]);
            cut.len = quote;
        }
        if let Some(close) = close.filter(|&close| is_closed && !text.swallows_rows(quote, close)) {
            (at, end) = (close + 1, reach);
            continue;
        }
        // As in `"Yes, sir" he said`, where the comma is text. A tab never is.
        let own = close.filter(|&close| !text.is_seldom_text() && memchr(b'\n', &bytes[quote..close]).is_none());
        at = (own.unwrap_or(quote)..end).find(|&place| text.is_boundary(bytes[place]))?;
        let cell = &bytes[quote..at];
        cut.text.extend(&bytes[cut.len..quote]);
        // Prose and ditto marks have stray quotes. Before a single word, one is rather a sign of damage.
        let is_text = text.is_seldom_text() || cell.contains(&b' ') || cell.len() == 1;
        if !(is_closed || own.is_some() || is_text) {
            let problem = "a quote is never closed; close it, and write a quote within text as two";
            cut.fault.get_or_insert((cut.text.len(), problem));
        }
        cut.text.push(b'"');
        cut.text.extend(cell.iter().flat_map(|byte| std::iter::repeat_n(byte, if *byte == b'"' { 2 } else { 1 })));
        cut.text.push(b'"');
        cut.len = at;
    }
    cut.text.extend(&bytes[cut.len..end]);
    Some(Cut { len: end, ..cut })
}

impl Text<'_> {
    /// The end of the first line from `from` on that is not empty. Empty ones go with the row below.
    fn row_end(&self, from: usize) -> Option<usize> {
        let mut ends = memchr_iter(b'\n', &self.bytes[from..]).map(|place| from + place);
        let end = ends.find(|&end| end > 0 && self.bytes[end - 1] != b'\n').map(|end| end + 1);
        end.or((self.is_all && self.bytes.ends_with(b"\n")).then_some(self.bytes.len()))
    }

    fn is_boundary(&self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || self.separator == b' ' && byte == b'\t'
    }

    /// Whether the separator is a sign that text seldom holds.
    fn is_seldom_text(&self) -> bool {
        matches!(self.separator, b'\t' | b'|')
    }

    /// The start of the cell, if only spaces come before this quote in it.
    fn cell_start(&self, quote: usize) -> Option<usize> {
        let before = self.bytes[..quote].iter().rposition(|&byte| byte != b' ' || self.separator == b' ');
        before.map_or(Some(0), |before| self.is_boundary(self.bytes[before]).then_some(before + 1))
    }

    /// Whether only spaces come between `from` and the end of a cell.
    fn ends_cell(&self, from: usize) -> bool {
        let next = self.bytes[from..].iter().find(|&&byte| byte != b' ' || self.separator == b' ');
        next.is_some_and(|&byte| self.is_boundary(byte))
    }

    /// The next quote that is not doubled.
    fn closing(&self, quote: usize) -> Option<usize> {
        let mut at = quote + 1;
        loop {
            at += memchr(b'"', &self.bytes[at..])?;
            if self.bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    /// Whether the lines from one quote to another are each a whole row, as with ditto marks or inches.
    fn swallows_rows(&self, quote: usize, close: usize) -> bool {
        if memchr(b'\n', &self.bytes[quote..close]).is_none() {
            return false;
        }
        let start = line_start(self.bytes, quote);
        let end = line_end(self.bytes, close).unwrap_or(self.bytes.len());
        let width = |line: &[u8]| memchr_iter(self.separator, line).count();
        let mut spanned = lines(&self.bytes[start..end]);
        let first = spanned.next().unwrap_or_default();
        if width(first) == 0 || !spanned.clone().all(|line| width(line) == width(first)) {
            return false;
        }
        // Lines of prose can have as many commas as a row by chance, but hardly also start as rows do.
        let above = lines(&self.bytes[start.saturating_sub(NEIGHBOURHOOD)..start]);
        let below = lines(&self.bytes[end..self.bytes.len().min(end + NEIGHBOURHOOD)]);
        let neighbours = above.chain([first]).chain(below);
        let is_number = |line| fast_float2::parse::<f64, _>(self.first_cell(line)).is_ok();
        let is_like_a_row = |line| {
            is_number(line) && is_number(first)
                || neighbours.clone().any(|other| self.first_cell(other) == self.first_cell(line))
        };
        // Any further quote shows a writer that knew how to quote.
        let are_alone = memchr_iter(b'"', &self.bytes[start..end]).count() == 2;
        self.is_seldom_text() || are_alone && spanned.all(is_like_a_row)
    }

    fn first_cell<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        &line[..memchr(self.separator, line).unwrap_or(line.len())]
    }
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    bytes.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
}
