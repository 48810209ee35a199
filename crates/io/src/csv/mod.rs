//! Delimited text as people save it, read in tables of bounded size as often as needed.
//!
//! ```
//! use mercer_io::csv::{CsvFile, Options};
//! use mercer_io::table::{Encoder, Encoding, Roles, Survey, Tally};
//! use mercer_models::Task;
//!
//! let source = mercer_io::Source::from_bytes("prices.csv", "size;price\n1,5;10\n2,5;20\n4;30\n");
//! let mut file = CsvFile::open(source, &Options::default())?;
//!
//! let roles = Roles { targets: vec!["price".into()], ..Roles::default() };
//! let survey = file.survey(Survey::new(file.header().clone(), &roles)?)?;
//! let encoding = Encoding::learn(&survey, Task::Regression)?;
//! let encoder = Encoder::labelled(&encoding, &survey, Task::Regression, &[])?;
//!
//! let mut tally = Tally::default();
//! for table in file.tables(2)? {
//!     let chunk = encoder.encode(&table?, &mut tally)?.dataset;
//!     assert!(chunk.view()?.len() <= 2);
//! }
//! # Ok::<(), mercer_io::Error>(())
//! ```

mod header;
mod layout;
mod records;
mod sample;
mod write;

use crate::table::{Encoded, Encoder, Header, Survey, Table, Tally, counted, quoted};
use mercer_models::gram::Compute;

use crate::{Error, Result, Source};
use layout::Layout;
use records::Records;
pub use write::Writer;

/// The longest row.
pub const MAX_ROW_BYTES: u64 = 8 << 20;

/// A table ends at about this size, however few rows it has.
const TABLE_BYTES: usize = 4 << 20;

/// What is known of a file. Whatever is left out is inferred from its first rows.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// What stands between cells. A space stands for any run of spaces.
    pub separator: Option<u8>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// How many lines stand above the table.
    pub skip: Option<u64>,
    /// Names of columns that the caller will ask for. A row that has one is a header.
    pub expected: Vec<String>,
    /// Whether a first row that could be either is data.
    pub expects_no_header: bool,
}

/// A file whose separator and header are known.
#[derive(Debug, Clone)]
pub struct CsvFile {
    source: Source,
    layout: Layout,
}

impl CsvFile {
    /// Reads the top of the file.
    pub fn open(source: Source, options: &Options) -> Result<Self> {
        Ok(Self { layout: source.naming(|| Layout::find(&source, options))?, source })
    }

    /// Its name in messages.
    pub fn name(&self) -> &str {
        self.source.name()
    }

    /// Its columns.
    pub fn header(&self) -> &Header {
        &self.layout.header
    }

    /// What was skipped above the table and, after a survey, below it.
    pub fn notes(&self) -> &[String] {
        &self.layout.notes
    }

    /// The rows from the start, in tables of at most about `rows` rows and a few megabytes.
    ///
    /// A row of empty cells is kept. An empty line is no row, unless there is only one column.
    pub fn tables(&self, rows: usize) -> Result<Tables<'_>> {
        let records = self.source.naming(|| Records::open(&self.source, self.layout.separator, self.layout.skip))?;
        Ok(Tables { file: self, records: Some(records), rows: rows.max(1), has_seen_total: false, totals: None })
    }

    /// The first pass: adds every row to `survey`.
    pub fn survey(&mut self, survey: Survey) -> Result<Survey> {
        self.survey_within(survey, None)
    }

    /// Like [`CsvFile::survey`]. With a `budget`, it gives up as soon as the rows so far are too
    /// many for [`CsvFile::encode`].
    pub fn survey_within(&mut self, mut survey: Survey, budget: Option<&Compute>) -> Result<Survey> {
        let mut tables = self.tables(usize::MAX)?;
        for table in &mut tables {
            survey.add(&table?);
            budget.map(|compute| self.afford(survey.rows(), survey.least_width(), compute)).transpose()?;
        }
        let note = tables.totals.map(|line| format!("skipped the row of totals on line {line}"));
        self.layout.notes.extend(note.filter(|note| !self.layout.notes.contains(note)));
        Ok(survey)
    }

    /// The second pass: all of the surveyed rows as features, if they fit the memory budget.
    pub fn encode(&self, encoder: &Encoder, survey: &Survey, tally: &mut Tally, compute: &Compute) -> Result<Encoded> {
        self.afford(survey.rows(), encoder.width(), compute)?;
        self.source.naming(|| encoder.encode_all(self.tables(usize::MAX)?, survey.rows(), tally))
    }

    /// An error unless this many encoded rows, each with its target and line, fit the memory budget.
    pub fn afford(&self, rows: usize, width: usize, compute: &Compute) -> Result<()> {
        let what = || format!("a table of {rows} or more rows and {}", counted(width, "feature"));
        self.source
            .naming(|| Ok(compute.afford(8.0 * rows as f64 * (width + 2) as f64, what, "use fewer rows or columns")?))
    }
}

/// One pass over a [`CsvFile`].
pub struct Tables<'a> {
    file: &'a CsvFile,
    /// `None` after the end or an error.
    records: Option<Records>,
    rows: usize,
    has_seen_total: bool,
    /// The line of a row of totals that was dropped.
    totals: Option<u64>,
}

impl Tables<'_> {
    fn read(&mut self, mut records: Records) -> Result<Table> {
        let layout = &self.file.layout;
        let width = layout.header.names.len();
        let mut table = Table::new(width);
        // `Total` opens a row of totals only if it does so once, in the last row.
        let mut total = None;
        while records.advance()? {
            let is_blank = || records.cells().all(|cell| cell.trim().is_empty());
            if records.len() != width {
                // Stray spaces, or the fence that ends a table copied from Markdown.
                if records.len() <= 1 && records.cells().all(|cell| matches!(cell.trim(), "" | "```")) {
                    continue;
                }
                let has_excess = records.cells().skip(width).any(|cell| !cell.trim().is_empty());
                if has_excess || records.len() < layout.least_cells && !is_blank() {
                    return Err(ragged(&records, layout));
                }
            }
            if width == 1 {
                (records.line - records.gap..records.line).for_each(|line| table.push(line, []));
            }
            table.push(records.line, records.cells());
            let row = table.len() - 1;
            if let Some(first) = (0..width).map(|column| table.cell(row, column)).find(|cell| !cell.is_empty()) {
                let is_first_total = width > 1 && is_total(first) && !std::mem::replace(&mut self.has_seen_total, true);
                total = (is_first_total && records.line > layout.skip + 2).then_some(row);
            }
            if table.len() >= self.rows && total.is_none() || table.bytes() >= TABLE_BYTES << u8::from(total.is_some())
            {
                self.records = Some(records);
                return Ok(table);
            }
        }
        if let Some(row) = total {
            self.totals = Some(table.line(row));
            table.truncate(row);
        }
        Ok(table)
    }
}

impl Iterator for Tables<'_> {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Self::Item> {
        let (records, file) = (self.records.take()?, self.file);
        Some(file.source.naming(|| self.read(records))).filter(|table| !table.as_ref().is_ok_and(Table::is_empty))
    }
}

fn is_total(cell: &str) -> bool {
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(cell.trim_end_matches(':')))
}

fn ragged(records: &Records, layout: &Layout) -> Error {
    let (found, width) = (records.len(), layout.header.names.len());
    let remedy = match found < width {
        true => "complete the row, or remove it if it is not data",
        false => "put text that contains the separator in quotes, or give --separator or --skip",
    };
    let first = quoted(records.cells().next().unwrap_or_default());
    Error::on_line(
        records.line,
        format!("the row that starts {first} has {}, but the table has {width}; {remedy}", counted(found, "cell")),
    )
}
