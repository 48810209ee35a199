//! CSV that is safe to open in a spreadsheet.

use std::fmt::Write as _;
use std::io::{self, Write};

use crate::Number;

/// Writes comma-separated rows, cell by cell.
#[derive(Debug)]
pub struct Writer<W: Write> {
    inner: csv::Writer<W>,
    cell: String,
}

impl<W: Write> Writer<W> {
    /// A writer that has written nothing. It buffers, so end with [`Writer::flush`].
    pub fn new(out: W) -> Self {
        Self { inner: csv::WriterBuilder::new().flexible(true).from_writer(out), cell: String::new() }
    }

    /// Adds a cell of text. What a spreadsheet would run as a formula gets an apostrophe before it.
    pub fn text(&mut self, text: &str) -> io::Result<()> {
        let is_formula = text.trim_start().starts_with(['=', '+', '-', '@'])
            && text.len() > 1
            && !text.parse().is_ok_and(f64::is_finite);
        self.cell.clear();
        self.cell.extend([if is_formula { "'" } else { "" }, text]);
        self.inner.write_field(&self.cell).map_err(into_io)
    }

    /// Adds numbers, each of which reads back exactly.
    pub fn numbers(&mut self, values: &[f64]) -> io::Result<()> {
        values.iter().try_for_each(|&value| {
            self.cell.clear();
            write!(self.cell, "{}", Number(value)).map_err(io::Error::other)?;
            self.inner.write_field(&self.cell).map_err(into_io)
        })
    }

    /// Ends the row.
    pub fn end_row(&mut self) -> io::Result<()> {
        self.inner.write_record(None::<&[u8]>).map_err(into_io)
    }

    /// Passes on what is buffered.
    pub fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// The crate's own conversion hides the kind of the error, and with it a closed pipe.
fn into_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
