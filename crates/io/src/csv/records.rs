//! The csv crate's records, each with its true line number.

use std::io::{BufRead, BufReader, Read, Take};

use crate::table::{self, MAX_COLUMNS};
use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord, Terminator};

use super::MAX_ROW_BYTES;
use crate::source::Lines;
use crate::{Error, Result, Source};

pub(super) struct Records {
    reader: Reader<Take<BufReader<Lines>>>,
    record: StringRecord,
    separator: u8,
    skipped: u64,
    /// The line on which the current record starts, and the empty lines just above it.
    pub line: u64,
    pub gap: u64,
}

impl Records {
    /// The records after the first `skip` lines.
    pub fn open(source: &Source, separator: u8, skip: u64) -> Result<Self> {
        let (mut text, mut skipped) = (source.text()?, 0);
        while skipped < skip && text.skip_until(b'\n')? > 0 {
            skipped += 1;
        }
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(separator).terminator(Terminator::Any(b'\n'));
        let reader = builder.buffer_capacity(1 << 16).from_reader(text.take(0));
        Ok(Self { reader, record: StringRecord::new(), separator, skipped, line: 0, gap: 0 })
    }

    /// Moves to the next record, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let before = self.skipped + self.reader.position().line();
        self.reader.get_mut().set_limit(MAX_ROW_BYTES);
        let outcome = self.reader.read_record(&mut self.record);
        let after = self.skipped + self.reader.position().line();
        if self.reader.get_ref().limit() == 0 {
            let problem =
                format!("the row is longer than the limit of {} MiB; look for an unclosed quote", MAX_ROW_BYTES >> 20);
            return Err(Error::on_line(before, problem));
        }
        match outcome.map_err(csv::Error::into_kind) {
            Ok(true) => {}
            Ok(false) => return Ok(false),
            Err(ErrorKind::Io(error)) => return Err(error.into()),
            // A flexible reader of plain records has no other way to fail.
            Err(_) => {
                let problem = "the text is not UTF-8; save it as UTF-8, or give --encoding, such as windows-1252";
                return Err(Error::on_line(after - 1, problem));
            }
        }
        // The crate's own position is that of the empty lines before a record.
        let breaks = if after - before == 1 { 0 } else { self.record.as_slice().matches('\n').count() as u64 };
        if self.reader.get_ref().get_ref().get_ref().has_ended {
            let line = after - self.record.as_slice().matches('\n').count() as u64;
            return Err(Error::on_line(
                line,
                "a quote is never closed; close it, and write a quote within text as two",
            ));
        }
        self.line = after - 1 - breaks;
        self.gap = self.line - before;
        if self.record.len() > MAX_COLUMNS + 1 {
            return Err(table::Error::TooWide { found: self.record.len(), what: "columns" }.into());
        }
        Ok(true)
    }

    /// The cells of the current record.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        // A quote after a space is not one to the crate, and a run of spaces is one separator.
        fn unquote(cell: &str) -> Option<&str> {
            cell.strip_prefix(' ')?.trim().strip_prefix('"')?.strip_suffix('"')
        }
        self.record
            .iter()
            .filter(|cell| self.separator != b' ' || !cell.is_empty())
            .map(|cell| unquote(cell).unwrap_or(cell))
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        if self.separator == b' ' { self.cells().count() } else { self.record.len() }
    }

    /// The bytes read so far.
    pub fn bytes(&self) -> u64 {
        self.reader.position().byte()
    }
}
