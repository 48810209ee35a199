//! Telling the header from the data, and from titles above them.

use std::collections::HashSet;

use crate::table::{Header, Options, is_missing, is_value};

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
pub(super) struct HeaderFinder<'a> {
    sample: &'a Sample,
    options: &'a Options,
    /// The columns that have cells, and those of numbers or dates.
    used: Vec<usize>,
    numeric: Vec<usize>,
    expected: HashSet<String>,
}

impl<'a> HeaderFinder<'a> {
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
        let is_likely = if self.repeats_earlier_names(row) {
            true
        } else if self.numeric.is_empty() {
            // With nothing but words to go by, a name is what does not recur in its column.
            let recurs = |&column: &usize| {
                self.sample.rows.iter().filter(|other| other.cell(column) == row.cell(column)).count() > 1
            };
            !self.options.expects_no_header && !self.used.iter().any(recurs)
        } else {
            // As in `id,2019,2020,2021`.
            words.contains(&0) || words.contains(&(self.sample.width - 1)) || self.has_numbers_for_names(row)
        };
        if is_likely { Role::LikelyHeader } else { Role::Data }
    }

    /// Whether a row is some of an earlier header's names, in their order.
    fn repeats_earlier_names(&self, row: &Row) -> bool {
        let mut names = self.options.earlier_names.iter();
        row.cells.len() > 1 && row.cells.iter().all(|cell| names.any(|name| name == cell))
    }

    /// The steps from each of a row's numbers to the next.
    fn steps(&self, row: &Row) -> Option<Vec<f64>> {
        let cells = self.numeric.iter().map(|&column| row.cell(column)).skip_while(|cell| cell.is_empty());
        let numbers: Vec<f64> = cells.map(|cell| cell.parse().ok()).collect::<Option<_>>()?;
        Some(numbers.windows(2).map(|pair| pair[1] - pair[0]).collect())
    }

    /// Whether a row's numbers go up as those of names do: 0, 1, 2, or years, or wavelengths.
    fn counts_up(&self, row: &Row) -> bool {
        self.steps(row).is_some_and(|steps| {
            let is_even = steps.iter().all(|&step| step == if steps.len() > 2 { steps[0] } else { 1.0 });
            steps.iter().all(|&step| step > 0.0) && (is_even || steps.len() >= 12)
        })
    }

    /// Whether a row with numbers above the numbers is too unlike the rows below to be one of them.
    fn has_numbers_for_names(&self, row: &Row) -> bool {
        let below: Vec<&Row> = self.sample.rows.iter().filter(|other| other.line > row.line).collect();
        let cells = |column: usize| below.iter().map(move |other| other.cell(column));
        let words: Vec<usize> =
            self.used.iter().copied().filter(|column| self.numeric.binary_search(column).is_err()).collect();
        let is_new =
            |&column: &usize| !is_missing(row.cell(column)) && cells(column).all(|cell| cell != row.cell(column));
        if below.is_empty() || self.options.expects_no_header || !words.iter().all(is_new) {
            return false;
        }
        // What stands above a few levels and is none of them is a name, unless it is a rare class.
        let has_levels = |&column: &usize| 3 * cells(column).collect::<HashSet<_>>().len() <= 2 * below.len();
        let is_misplaced = |&column: &usize| is_value(row.cell(column)) && !cells(column).any(is_value);
        let has_fractions = |other: &Row| self.numeric.iter().any(|&column| other.cell(column).contains('.'));
        let is_whole_alone = !has_fractions(row) && below.iter().all(|other| has_fractions(other));
        let first = self.numeric.iter().map(|&column| row.cell(column)).find(|cell| !cell.is_empty());
        let is_counted_alone =
            self.counts_up(row) && 4 * below.iter().filter(|other| self.counts_up(other)).count() < below.len();
        if words.iter().any(has_levels) {
            let is_telling = matches!(first, Some("0" | "1")) && (is_whole_alone || self.numeric.len() > 1)
                || self.numeric.len() > 2
                || self.numeric.len() > 1 && is_whole_alone;
            let counts = is_counted_alone || self.numeric.len() == 1;
            return words.iter().any(|column| has_levels(column) && is_misplaced(column)) || counts && is_telling;
        }
        let is_usual = first == Some("0") || below.len() >= 5;
        is_counted_alone && is_usual && (self.numeric.len() > 4 || self.numeric.len() > 2 && is_whole_alone)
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
