//! Cutting a file into pieces that can be parsed apart.

use std::fmt::Debug;
use std::io::{BufRead, BufReader, Read};

use memchr::{memchr, memchr_iter, memrchr};

use super::rows::Rows;
use crate::source::Lines;
use crate::table::MAX_ROW_BYTES;
use crate::{Error, Result, Setting, Source};

/// How a format writes rows.
pub(crate) trait Dialect: Debug + Send + Sync {
    /// Takes whole rows from the start of `text`, up to the first row end at or after `least`.
    /// `None` asks for more text, of which there is none if `is_all`.
    fn cut(&self, text: &[u8], least: usize, is_all: bool) -> Option<Cut>;

    /// The cells of what was cut, which starts on `line`.
    fn split(&self, text: String, line: u64) -> Result<Rows>;
}

/// Whole rows.
#[derive(Debug)]
pub(crate) struct Cut {
    /// How many bytes they took.
    pub len: usize,
    /// What to split, with the same lines.
    pub text: Vec<u8>,
    /// Where they cannot be read, and why.
    pub fault: Option<(usize, &'static str)>,
}

impl Cut {
    pub fn of(text: &[u8]) -> Self {
        Self { len: text.len(), text: text.into(), fault: None }
    }
}

/// The place after the first line end from `from` on.
pub(crate) fn line_end(text: &[u8], from: usize) -> Option<usize> {
    memchr(b'\n', text.get(from..)?).map(|place| from + place + 1)
}

/// The start of the line on which `place` lies.
pub(crate) fn line_start(text: &[u8], place: usize) -> usize {
    memrchr(b'\n', &text[..place]).map_or(0, |end| end + 1)
}

fn count_lines(text: &[u8]) -> u64 {
    memchr_iter(b'\n', text).count() as u64
}

/// A [`Cut`] and its place in the file.
#[derive(Debug)]
pub(crate) struct Piece {
    cut: Cut,
    line: u64,
    /// Whether a decoder has put U+FFFD for any bytes that it could not read.
    is_decoded: bool,
}

impl Piece {
    pub fn bytes(&self) -> usize {
        self.cut.len
    }

    pub fn split(self, dialect: &dyn Dialect) -> Result<Rows> {
        let at = |above: &[u8], problem| Error::on_line(self.line + count_lines(above), problem);
        let text = String::from_utf8(self.cut.text).map_err(|error| {
            let problem = "the text is not UTF-8; save it as UTF-8, or name its encoding, such as windows-1252";
            at(&error.as_bytes()[..error.utf8_error().valid_up_to()], problem).advising(Setting::Encoding)
        })?;
        if let Some(place) = self.is_decoded.then(|| text.find('\u{fffd}')).flatten() {
            let problem = "the text is not in the encoding that was named; name another";
            return Err(at(&text.as_bytes()[..place], problem).advising(Setting::Encoding));
        }
        match self.cut.fault {
            Some((place, problem)) => Err(at(&text.as_bytes()[..place], problem)),
            None => dialect.split(text, self.line),
        }
    }
}

/// One pass over a file. Where pieces end does not depend on the number of threads.
pub(crate) struct Pieces<'a> {
    dialect: &'a dyn Dialect,
    reader: BufReader<Lines>,
    is_decoded: bool,
    /// What has been read, and is cut up to `start`, which lies on `line`.
    buffer: Vec<u8>,
    start: usize,
    line: u64,
    has_ended: bool,
    /// A piece ends with the row that reaches this many bytes or lines.
    most_bytes: usize,
    most_lines: usize,
}

impl<'a> Pieces<'a> {
    /// The pieces after the first `skip` lines, each of about so many bytes or lines at most.
    pub fn open(source: &Source, dialect: &'a dyn Dialect, skip: u64, bytes: usize, lines: usize) -> Result<Self> {
        let mut reader = source.text()?;
        let mut line = 1;
        while line <= skip && reader.skip_until(b'\n')? > 0 {
            line += 1;
        }
        Ok(Self {
            dialect,
            reader,
            is_decoded: source.is_decoded(),
            buffer: Vec::new(),
            start: 0,
            line,
            has_ended: false,
            most_bytes: bytes,
            most_lines: lines.max(1),
        })
    }

    /// Reads until `len` bytes are at hand, or the file ends.
    fn fill(&mut self, len: usize) -> Result<()> {
        if self.buffer.len() - self.start < len && !self.has_ended {
            self.buffer.drain(..std::mem::take(&mut self.start));
            let wanted = len + (1 << 12) - self.buffer.len();
            self.buffer.reserve_exact(wanted);
            self.has_ended = self.reader.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? < wanted;
        }
        Ok(())
    }

    /// Whether all that is left to cut has been read.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The next piece. There is none after an error.
    pub fn next(&mut self) -> Result<Option<Piece>> {
        self.cut().inspect_err(|_| (self.start, self.has_ended) = (self.buffer.len(), true))
    }

    fn cut(&mut self) -> Result<Option<Piece>> {
        let mut wanted = self.most_bytes;
        loop {
            self.fill(wanted)?;
            let text = &self.buffer[self.start..];
            if text.is_empty() {
                return Ok(None);
            }
            let usual = &text[..self.most_bytes.min(text.len())];
            let has_many_lines = count_lines(usual) > self.most_lines as u64;
            let least = has_many_lines.then(|| memchr_iter(b'\n', usual).nth(self.most_lines - 1)).flatten();
            let least = least.unwrap_or(usual.len() - 1);
            let limit = line_start(text, least) + MAX_ROW_BYTES;
            let is_last_try = self.has_ended || text.len() > limit;
            if let Some(cut) = self.dialect.cut(text, least, is_last_try).filter(|cut| cut.len <= limit) {
                let piece = Piece { line: self.line, is_decoded: self.is_decoded, cut };
                self.line += count_lines(&text[..piece.cut.len]);
                self.start += piece.cut.len;
                return Ok(Some(piece));
            }
            if is_last_try {
                let problem = format!("the row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20);
                return Err(Error::on_line(self.line + count_lines(&text[..least]), problem));
            }
            wanted = (2 * text.len()).min(limit + 1);
        }
    }
}
