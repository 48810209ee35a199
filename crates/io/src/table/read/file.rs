//! A table in any format, read in parallel as often as needed.

use std::sync::{Arc, Mutex, PoisonError};

use mercer_models::gram::Compute;

use super::chunk::{Chunk, Plan};
use super::pieces::{Dialect, Pieces};
use super::rows::{Rows, Span};
use super::{Declared, Encoded, Encoder, Roles, Survey};
use crate::table::{Header, Tally, counted};
use crate::{Error, Format, Note, Result, Source};

/// What is known of a file's layout. Whatever is left out is inferred from its first rows.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// What stands between cells. A space stands for any run of spaces and tabs.
    pub separator: Option<u8>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// How many lines stand above the table.
    pub skip: Option<u64>,
    /// Names of columns that the caller will ask for. A row that has one is a header.
    pub expected: Vec<String>,
    /// The header of an earlier file. A row of its names is a header, even if they are numbers.
    pub earlier_names: Vec<String>,
    /// Whether a first row that could be either is data.
    pub expects_no_header: bool,
    /// Whether lines of several words may be one column.
    pub expects_phrases: bool,
    /// Whether the letters of a FASTA sequence keep their case. They are otherwise read as capitals.
    pub keeps_case: bool,
}

impl Options {
    /// The same options, for a file that is likely to have the columns of an earlier one.
    pub fn after(mut self, earlier: &Header) -> Self {
        self.expected.extend(earlier.names.iter().cloned());
        self.earlier_names = if earlier.is_named { earlier.names.clone() } else { Vec::new() };
        self.expects_no_header = !earlier.is_named;
        self.keeps_case = earlier.separator != '>';
        self
    }
}

/// What a format's reader finds at the top of a file.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub dialect: Arc<dyn Dialect>,
    pub header: Header,
    /// The lines above the first row of data.
    pub skip: u64,
    /// What a schema says of each column; nothing if the format has none.
    pub declared: Vec<Declared>,
    pub notes: Vec<Note>,
}

/// What a survey keeps of the rows, so that they need not be parsed again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hold {
    /// Nothing: they will be read in batches.
    Nothing,
    /// All of them, if they fit the memory budget.
    IfRoom,
    /// The same, and it fails as soon as their features cannot fit.
    All,
}

/// A CSV, ARFF or FASTA file whose columns are known.
#[derive(Debug, Clone)]
pub struct TableFile {
    source: Source,
    layout: Layout,
    /// Where in a row of the file each column of the header is.
    places: Vec<usize>,
    /// What the survey found: the rows that count, the line of a row of totals, and the chunks.
    rows: usize,
    totals: Option<u64>,
    held: Option<Vec<Chunk>>,
}

impl TableFile {
    /// Reads the top of the file.
    pub fn open(source: Source, format: Format, options: &Options) -> Result<Self> {
        let layout: Layout = source.naming(|| match format {
            #[cfg(feature = "csv")]
            Format::Csv => crate::csv::layout(&source, options),
            #[cfg(feature = "arff")]
            Format::Arff => crate::arff::layout(&source),
            #[cfg(feature = "fasta")]
            Format::Fasta => crate::fasta::layout(&source, options),
            _ => Err(format.unreadable()),
        })?;
        Ok(Self { places: (0..layout.header.names.len()).collect(), source, layout, rows: 0, totals: None, held: None })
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
    pub fn notes(&self) -> Vec<Note> {
        let totals = self.totals.map(|line| format!("skipped the row of totals on line {line}").into());
        self.layout.notes.iter().cloned().chain(totals).collect()
    }

    /// What a schema says of each column.
    pub(crate) fn declared(&self) -> &[Declared] {
        &self.layout.declared
    }

    /// Gives the columns other names.
    pub fn rename(&mut self, header: Header) {
        self.layout.header = header;
    }

    /// Makes the columns those of `header`, each from its place in the file, or empty without one.
    pub fn rearrange(&mut self, header: Header, places: &[Option<usize>]) {
        self.places = places.iter().map(|place| place.unwrap_or(usize::MAX)).collect();
        self.layout.header = header;
        self.layout.declared.clear();
    }

    /// A survey of none of its rows yet.
    pub fn start_survey(&self, roles: &Roles) -> Result<Survey> {
        self.source.naming(|| Ok(Survey::new(self.header().clone(), self.declared(), roles)?))
    }

    /// The first step: adds every row to `survey`.
    pub fn survey(&mut self, survey: Survey, hold: Hold, compute: &Compute) -> Result<Survey> {
        Self::survey_together(std::slice::from_mut(self), survey, hold, compute)
    }

    /// Like [`TableFile::survey`] for files with the same columns.
    pub fn survey_together(files: &mut [Self], mut survey: Survey, hold: Hold, compute: &Compute) -> Result<Survey> {
        let room = if hold == Hold::Nothing { 0 } else { compute.memory / 2 / files.len().max(1) };
        loop {
            for file in files.iter_mut() {
                let source = file.source.clone();
                source.naming(|| file.add_to(&mut survey, room, hold == Hold::All, compute))?;
            }
            if !survey.restart_for_spellings() {
                return Ok(survey);
            }
        }
    }

    /// Surveys the rows, and holds their chunks if those take no more than `room` bytes.
    fn add_to(&mut self, survey: &mut Survey, room: usize, must_fit: bool, compute: &Compute) -> Result<()> {
        (self.totals, self.held) = (None, None);
        let plan = survey.plan();
        let rows_before = survey.rows();
        let mut held = Some(Vec::new());
        let mut bytes = 0;
        let mut add = |chunks: Vec<Chunk>, survey: &mut Survey| {
            survey.add(&chunks, compute);
            bytes += chunks.iter().map(Chunk::bytes).sum::<usize>();
            held = held.take().filter(|_| bytes <= room);
            if let Some(held) = &mut held {
                held.extend(chunks);
            }
            compute.afford(survey.bytes() as f64, || "counting the columns' values".into(), "ignore some columns")?;
            let width = if must_fit { survey.least_width() } else { return Ok(()) };
            afford(8.0 * survey.rows() as f64 * (width + 2) as f64, survey.rows(), width, compute)
        };
        // A row that starts `Total` waits here until it is known whether it is the last.
        let mut waiting: Option<(Chunk, usize)> = None;
        let parse = |rows: Rows| {
            let total = find_total(&rows).filter(|_| self.declared().is_empty());
            let (above, below) = rows.spans.split_at(total.map_or(rows.spans.len(), |total| total.0));
            let chunk = |spans: &[Span]| Chunk::parse(&rows, spans, &self.places, &plan);
            (chunk(above), total.map(|total| (chunk(below), total.1)))
        };
        self.pass::<_, Error>(usize::MAX, compute, parse, |batch| {
            let mut chunks = Vec::new();
            for (chunk, total) in batch {
                if !chunk.lines.is_empty() || total.is_some() {
                    chunks.extend(std::mem::replace(&mut waiting, total).map(|row| row.0));
                }
                chunks.push(chunk);
            }
            add(chunks, survey)
        })?;
        if let Some((row, place)) = waiting {
            let column = self.places.iter().position(|&own| own == place);
            match row.lines.first() {
                Some(&line) if survey.rows() > rows_before + 1 && survey.is_total(&row, column) => {
                    self.totals = Some(line)
                }
                _ => add(vec![row], survey)?,
            }
        }
        self.rows = survey.rows() - rows_before;
        self.held = held;
        Ok(())
    }

    /// Lets go of any rows that the survey has held.
    pub fn release(&mut self) {
        self.held = None;
    }

    /// An error unless the surveyed rows fit the memory budget once they are encoded.
    pub fn afford(&self, encoder: &Encoder, compute: &Compute) -> Result<()> {
        self.source.naming(|| afford(encoder.bytes(self.rows), self.rows, encoder.width(), compute))
    }

    /// Like [`TableFile::afford`] for the rows of two files together.
    pub fn afford_with(&self, other: &Self, encoder: &Encoder, compute: &Compute) -> Result<()> {
        let rows = self.rows + other.rows;
        self.source.naming(|| afford(encoder.bytes(rows), rows, encoder.width(), compute))
    }

    /// The second step: all of the surveyed rows as features, if they fit the memory budget.
    pub fn encode(&mut self, encoder: &Encoder, tally: &mut Tally, compute: &Compute) -> Result<Encoded> {
        self.afford(encoder, compute)?;
        let room = compute.memory as f64 - encoder.bytes(self.rows);
        let is_usable = |held: &Vec<Chunk>| {
            held.iter().all(|chunk| encoder.accepts(chunk))
                && held.iter().map(Chunk::bytes).sum::<usize>() as f64 <= room
        };
        let held = self.held.take().filter(is_usable);
        self.source.naming(|| {
            let mut progress = encoder.start(self.rows)?;
            let mut add = |chunks: Vec<Chunk>| Ok(encoder.add(&chunks, &mut progress, compute)?);
            match held {
                Some(chunks) => add(chunks)?,
                None => self.pass::<_, Error>(usize::MAX, compute, |rows| self.chunk(rows, &encoder.plan), add)?,
            }
            encoder.finish(progress, tally)
        })
    }

    /// The second step in bounded memory: visits the rows in batches of up to about `rows`.
    pub fn for_each_batch<E: From<Error>>(
        &self,
        encoder: &Encoder,
        rows: usize,
        tally: &mut Tally,
        compute: &Compute,
        mut visit: impl FnMut(Encoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut flush = |chunks: &mut Vec<Chunk>| {
            let encoded = self.source.naming(|| {
                let mut progress = encoder.start(chunks.iter().map(|chunk| chunk.lines.len()).sum())?;
                encoder.add(&std::mem::take(chunks), &mut progress, compute)?;
                encoder.finish(progress, tally)
            })?;
            visit(encoded)
        };
        let mut waiting = Vec::new();
        let (mut count, mut bytes) = (0, 0);
        let parse = |rows| self.chunk(rows, &encoder.plan);
        self.pass(rows.div_ceil(4), compute, parse, |batch| {
            for chunk in batch {
                count += chunk.lines.len() + chunk.blanks.len();
                bytes += chunk.bytes();
                waiting.push(chunk);
                if 4 * count >= 3 * rows || bytes > (compute.memory / 16).min(32 << 20) {
                    flush(&mut waiting)?;
                    (count, bytes) = (0, 0);
                }
            }
            Ok::<_, E>(())
        })?;
        if waiting.is_empty() { Ok(()) } else { flush(&mut waiting) }
    }

    /// Visits the line and the cells of each row, until `visit` fails.
    pub(crate) fn for_each_row(
        &self,
        compute: &Compute,
        mut visit: impl FnMut(&Rows, Span) -> Result<()>,
    ) -> Result<()> {
        let visit = |batch: Vec<Rows>| {
            batch.iter().try_for_each(|rows| rows.spans.iter().try_for_each(|&row| visit(rows, row)))
        };
        self.source.naming(|| self.pass(usize::MAX, compute, |rows| rows, visit))
    }

    /// The rows of a piece, with any totals as a blank row.
    fn chunk(&self, mut rows: Rows, plan: &Plan) -> Chunk {
        if let Some(totals) = rows.spans.iter_mut().rfind(|row| Some(row.line) == self.totals) {
            totals.len = 0;
        }
        Chunk::parse(&rows, &rows.spans, &self.places, plan)
    }

    /// Reads the file in pieces of at most `lines` lines. Each is split and given to `parse` on some
    /// thread, and `visit` gets the results in order, a few at a time.
    fn pass<T: Send, E: From<Error>>(
        &self,
        lines: usize,
        compute: &Compute,
        parse: impl Fn(Rows) -> T + Sync,
        mut visit: impl FnMut(Vec<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let dialect = &*self.layout.dialect;
        let width = self.places.len().max(1);
        // A piece stays in a core's cache unless it needs more to have a few hundred rows. With its
        // cells and its chunk it takes up to ten times its size.
        let bytes = (512 * width).clamp(128 << 10, 4 << 20).min(compute.memory / 64).max(1 << 10);
        let count = compute.threads.saturating_mul(16).min(compute.memory / 32 / bytes).max(1);
        let open = || Pieces::open(&self.source, dialect, self.layout.skip, bytes, lines.min(bytes / width));
        // Each thread cuts its own next piece, so that reading overlaps with parsing.
        let pieces = Mutex::new((0, self.source.naming(open)?));
        let next = |_| {
            let (place, piece) = {
                let (place, pieces) = &mut *pieces.lock().unwrap_or_else(PoisonError::into_inner);
                *place += 1;
                (*place, pieces.next().transpose()?)
            };
            Some((place, piece.and_then(|piece| piece.split(dialect)).map(&parse)))
        };
        // The first piece is read alone, since for a small file it is all.
        let mut batch: Vec<(u64, Result<T>)> = next(0).into_iter().collect();
        while !batch.is_empty() {
            batch.sort_by_key(|piece| piece.0);
            visit(self.source.naming(|| {
                compute.proceed()?;
                batch.into_iter().map(|piece| piece.1).collect()
            })?)?;
            let has_ended = pieces.lock().unwrap_or_else(PoisonError::into_inner).1.has_ended();
            let work = if has_ended { 0.0 } else { 30.0 * (count * bytes) as f64 };
            batch = compute.map(work, 0..count, next).into_iter().flatten().collect();
        }
        Ok(())
    }
}

fn afford(bytes: f64, rows: usize, width: usize, compute: &Compute) -> Result<()> {
    let cells = if width == 0 { "their text".into() } else { counted(width, "feature") };
    Ok(compute.afford(bytes, || format!("a table of {rows} or more rows and {cells}"), "use fewer rows or columns")?)
}

/// The place of the last row that is not blank and of its first cell, if that is a word such as `Total`.
fn find_total(rows: &Rows) -> Option<(usize, usize)> {
    let last = rows.spans.iter().rposition(|&row| !rows.is_blank(row))?;
    let (column, cell) = rows.row(rows.spans[last]).enumerate().find(|cell| !cell.1.is_empty())?;
    let is_total = |word: &&str| word.eq_ignore_ascii_case(cell.trim_end_matches(':'));
    (rows.spans[last].len > 1 && ["total", "totals", "grand total", "sum"].iter().any(is_total))
        .then_some((last, column))
}
