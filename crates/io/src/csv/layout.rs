//! Where a file's table starts, and what its columns are.

use std::collections::HashSet;
use std::io::Read;

use crate::table::{Header, counted};

use super::Options;
use super::header::{Judge, Role};
use super::sample::Sample;
use crate::{Error, Result, Source};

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

/// The separator in a first line such as `sep=;`, which spreadsheets write and obey.
fn declared_separator(source: &Source) -> Option<u8> {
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
        let (start, role) = Judge::new(&sample, options).start();
        let row = &sample.rows[start];
        let mut notes = Vec::new();
        if start > 0 {
            notes.push(format!(
                "skipped {} above the table; --skip sets how many",
                counted(row.line as usize - 1, "line")
            ));
        }
        if role == Role::LikelyHeader {
            notes.push(format!("line {} is taken for the header; --no-header reads it as data", row.line));
        }
        let (header, skip, least_cells) = if role != Role::Data {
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
