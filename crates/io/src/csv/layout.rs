//! Where a file's table starts, and what its columns are.

use std::collections::HashSet;
use std::io::Read;
use std::sync::Arc;

use super::dialect::{Csv, Width};
use super::header::{HeaderFinder, Role};
use super::sample::{Row, Sample};
use crate::table::read::Layout;
use crate::table::{Header, Options, counted, is_value};
use crate::{Error, Note, Result, Setting, Source};

/// The separator in a first line such as `sep=;`, which spreadsheets write and obey.
fn declared_separator(source: &Source) -> Option<u8> {
    let mut start = [0; 6];
    source.text().ok()?.read_exact(&mut start).ok()?;
    let is_separator = start[4].is_ascii() && !b"\"\n".contains(&start[4]);
    (start[..4].eq_ignore_ascii_case(b"sep=") && is_separator && start[5] == b'\n').then_some(start[4])
}

pub(crate) fn layout(source: &Source, options: &Options) -> Result<Layout> {
    let declared = declared_separator(source);
    let top = options.skip.unwrap_or(u64::from(declared.is_some()));
    let sample = match options.separator.or(declared) {
        Some(separator) => Sample::read(source, separator, top)?,
        None => Sample::best(source, top, options)?,
    };
    if sample.rows.is_empty() {
        return Err(Error::Format("the file is empty; give rows of data".into()));
    }
    if let Some(row) = declarations(&sample.rows).filter(|_| options.skip.is_none()) {
        let problem = "this line and the next declare the columns' types and roles, as Orange does; remove both";
        return Err(Error::on_line(row.line, problem));
    }
    let (start, role) = HeaderFinder::new(&sample, options).start();
    let row = &sample.rows[start];
    let is_at_top = start == 0 && !(sample.had_comments && row.line > top + 1);
    let mut notes = Vec::new();
    if !is_at_top {
        let lines = counted(row.line as usize - 1, "line");
        notes.push(Note::advising(format!("skipped {lines} above the table"), Setting::Skip));
    }
    if role == Role::LikelyHeader {
        notes.push(Note::advising(format!("line {} is taken for the header", row.line), Setting::NoHeader));
    }
    let (header, skip, least) = if role == Role::Data {
        let is_used = |&column: &usize| sample.rows.iter().any(|row| !row.cell(column).is_empty());
        let width =
            sample.width - usize::from(sample.width > 1 && sample.rows.len() > 20 && !is_used(&(sample.width - 1)));
        // Blank rows at the top are rows too, unless they set off a title.
        (Header::numbered(width), if is_at_top { top } else { row.line - 1 }, width)
    } else {
        let names = names(row, &sample.rows[start + 1..])?;
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        (Header::named(names), row.last_line, named)
    };
    let dialect = Csv { separator: sample.separator, width: Some(Width { least, most: header.names.len() }) };
    let header = Header { separator: sample.separator.into(), ..header };
    Ok(Layout { dialect: Arc::new(dialect), header, skip, declared: Vec::new(), notes })
}

/// The cells of a header, with an empty one above row names, where R's `write.table` has none.
fn names<'a>(header: &'a Row, below: &[Row]) -> Result<Vec<&'a str>> {
    let has_row_names = !below.is_empty()
        && below.iter().all(|data| data.cells.len() == header.cells.len() + 1)
        && below.iter().any(|data| !data.cell(header.cells.len()).is_empty());
    if has_row_names && below.iter().map(|data| data.cell(0)).collect::<HashSet<_>>().len() < below.len() {
        return Err(Error::on_line(header.line, "the header has one cell fewer than the rows; name every column"));
    }
    Ok(has_row_names.then_some("").into_iter().chain(header.cells.iter().map(String::as_str)).collect())
}

/// The second row, if it and the third are the types and roles of Orange's format. A third line
/// without any role is blank, and so not among the rows.
fn declarations(rows: &[Row]) -> Option<&Row> {
    const TYPES: [&str; 9] = ["c", "d", "s", "t", "continuous", "discrete", "string", "time", "basket"];
    const ROLES: [&str; 8] = ["class", "meta", "ignore", "weight", "c", "m", "i", "w"];
    let [_, types, third, below @ ..] = rows else { return None };
    let is_type =
        |cell: &String| cell.is_empty() || TYPES.contains(&cell.as_str()) || cell.contains(' ') && !is_value(cell);
    let is_role = |cell: &String| cell.is_empty() || ROLES.contains(&cell.as_str()) || cell.contains('=');
    let has_roles =
        third.cells.iter().all(is_role) && third.cells.iter().any(|cell| ROLES[..4].contains(&cell.as_str()));
    let is_above_numbers = |(column, cell): (usize, &String)| {
        matches!(cell.as_str(), "c" | "continuous")
            && !below.is_empty()
            && below.iter().all(|row| is_value(row.cell(column)))
    };
    let is_declaration = has_roles || types.cells.iter().enumerate().any(is_above_numbers);
    (types.cells.iter().all(is_type) && is_declaration).then_some(types)
}
