//! Telling the header from the data, and from titles above them.

use std::collections::HashSet;

use crate::table::{Header, is_missing, is_value};

use super::Options;
use super::sample::{Row, Sample};

/// What a row is to its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Header,
    /// Probably a header, which the user should be told.
    LikelyHeader,
    Data,
}

/// Tells a sample's header from its data and from what stands above them.
pub(super) struct Judge<'a> {
    sample: &'a Sample,
    options: &'a Options,
    /// The columns that have cells, and those of numbers or dates.
    used: Vec<usize>,
    numeric: Vec<usize>,
    expected: HashSet<String>,
}

impl<'a> Judge<'a> {
    pub fn new(sample: &'a Sample, options: &'a Options) -> Self {
        let expected = options.expected.iter().flat_map(|item| item.split(',').chain([item.as_str()]));
        let expected = expected.filter(|name| !is_value(name)).map(Header::fold).collect();
        Self { sample, options, used: sample.columns_of(|_| true), numeric: sample.columns_of(is_value), expected }
    }

    fn values(&self, row: &Row) -> usize {
        self.numeric.iter().filter(|&&column| is_value(row.cell(column))).count()
    }

    fn has_expected_name(&self, row: &Row) -> bool {
        row.cells.iter().any(|cell| !cell.is_empty() && self.expected.contains(&Header::fold(cell)))
    }

    fn role(&self, row: &Row) -> Role {
        if let Some(is_header) = self.options.header {
            return if is_header { Role::Header } else { Role::Data };
        }
        let is_word = |&&column: &&usize| !is_missing(row.cell(column)) && !is_value(row.cell(column));
        let words: Vec<usize> = self.numeric.iter().filter(is_word).copied().collect();
        if self.has_expected_name(row) || words.len() >= self.values(row).max(1) {
            return Role::Header;
        }
        let is_likely = if self.numeric.is_empty() {
            // With nothing but words to go by, a name is what does not recur in its column.
            let recurs = |&column: &usize| {
                self.sample.rows.iter().filter(|other| other.cell(column) == row.cell(column)).count() > 1
            };
            !self.options.expects_no_header && !self.used.iter().any(recurs)
        } else {
            // As in `id,2019,2020,2021`.
            words.contains(&0) || words.contains(&(self.sample.width - 1)) || self.sample.numbers_the_columns(row)
        };
        if is_likely { Role::LikelyHeader } else { Role::Data }
    }

    /// The row at which the table starts, and what that row is.
    pub fn start(&self) -> (usize, Role) {
        let Sample { rows, width, .. } = self.sample;
        // A title, a note or a row of group names leaves columns empty, as a header does only at
        // its start, above row names.
        let is_full = |row: &Row| {
            let shift = usize::from(row.cells.len() + 1 == *width && *width > 2);
            let gaps = self.used.iter().filter(|&&column| column > 0 && row.cell(column - shift).is_empty()).count();
            5 * gaps < self.used.len().max(1)
        };
        let mut full = 0;
        if self.options.skip.is_none() {
            full = rows.iter().position(is_full).unwrap_or(0);
            // A title may be as wide as the table; the header is then known by its names.
            let mut above_data =
                rows[full..].iter().take(10).take_while(|row| !is_full(row) || self.role(row) != Role::Data);
            full += above_data.position(|row| is_full(row) && self.has_expected_name(row)).unwrap_or(0);
        }
        if self.role(&rows[full]) != Role::Data {
            return (full, self.role(&rows[full]));
        }
        // The first full row is data, so the table may start above it with rows that have gaps.
        let is_data = |row: &Row| {
            row.cells.len() == *width
                && (self.values(row) > 0 || self.numeric.is_empty())
                && self.role(row) == Role::Data
        };
        let first = rows[..full].iter().rposition(|row| !is_data(row)).map_or(0, |above| above + 1);
        let is_mostly_filled =
            |row: &Row| 2 * row.cells.iter().filter(|cell| !cell.is_empty()).count() > self.used.len();
        match first.checked_sub(1).map(|above| (above, self.role(&rows[above]))) {
            Some((above, role)) if role != Role::Data && is_mostly_filled(&rows[above]) => (above, role),
            // A row with nothing but a label may as well be data, and costs less to keep than to lose.
            _ => {
                (rows[..first].iter().rposition(|row| !self.recurs_below(row)).map_or(0, |above| above + 1), Role::Data)
            }
        }
    }

    /// Whether each filled cell of a row of the table's width is found again in its column.
    fn recurs_below(&self, row: &Row) -> bool {
        let recurs = |(column, cell): (usize, &String)| {
            is_missing(cell) || self.sample.rows.iter().any(|other| other.line > row.line && other.cell(column) == cell)
        };
        row.cells.len() == self.sample.width && row.cells.iter().enumerate().all(recurs)
    }
}
