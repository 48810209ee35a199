//! The first step: which column has which role, and what each holds.

use mercer_models::gram::Compute;
use mercer_models::kernels::AnyKernel;

use super::chunk::{Cells, Chunk, Plan, Want};
use super::labels::looks_like_quantity;
use super::profile::Profile;
use crate::table::cell::number;
use crate::table::{DateOrder, Decimal, Encoding, Error, Header, Kind, MAX_COLUMNS, Result, quoted};

/// What the user has said about a file. Columns are given as [`Header::find_all`] takes them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Roles {
    /// What is to be predicted.
    pub targets: Vec<String>,
    /// Whether rows without a target count too, as they do when it is only set aside.
    pub keeps_unlabelled: bool,
    /// The weight of each row.
    pub weights: Option<String>,
    /// The group of each row, for folds.
    pub group: Option<String>,
    /// The time of each row, for folds.
    pub time: Option<String>,
    /// The one column of strings that a string kernel is to see.
    pub text: Option<String>,
    /// Columns that are categories, whatever they look like.
    pub categorical: Vec<String>,
    /// Columns that are numbers, whatever they look like.
    pub numeric: Vec<String>,
    /// Columns that are features, though they would be left out.
    pub keep: Vec<String>,
    /// Columns that are not features.
    pub ignore: Vec<String>,
    /// How much is guessed about the other columns.
    pub guess: Guess,
    /// The decimal mark, if it is not to be inferred.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year, if it is not to be inferred.
    pub dates: Option<DateOrder>,
}

/// How much is guessed about columns that were given no role.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guess {
    /// Their types, and which of them are row ids or sentences.
    #[default]
    TypesAndIds,
    /// Their types.
    Types,
    /// Nothing: they are numbers.
    Nothing,
}

/// What a format with a schema says that a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Declared {
    Number,
    /// Levels, each exactly as it is spelt. Only an empty cell is missing.
    Levels,
    Date,
    Words,
}

/// One column as the user described it and as it was found.
#[derive(Debug, Clone)]
pub(super) struct Column {
    /// Whether it is ignored, or has a role other than that of a feature.
    pub is_taken: bool,
    pub is_categorical: bool,
    pub is_numeric: bool,
    pub is_kept: bool,
    pub declared: Option<Declared>,
    pub want: Want,
    pub profile: Profile,
}

impl Column {
    /// Whether its cells are read as numbers.
    pub fn holds_numbers(&self) -> bool {
        let is_found = || self.declared.map_or_else(|| self.profile.is_numeric(), |kind| kind == Declared::Number);
        self.is_numeric || !self.is_categorical && is_found()
    }

    /// Whether they are read as dates.
    pub fn holds_dates(&self) -> bool {
        !self.is_categorical && self.declared.is_none_or(|kind| kind == Declared::Date) && self.profile.is_dates()
    }

    /// Whether one number or nothing stands for yes or no.
    pub fn holds_ticks(&self) -> bool {
        !self.is_numeric && self.declared.is_none() && self.profile.is_tick()
    }
}

/// What the columns of a file hold. Its memory does not grow with the number of rows.
#[derive(Debug, Clone)]
pub struct Survey {
    pub(super) header: Header,
    pub(super) roles: Roles,
    pub(super) columns: Vec<Column>,
    pub(super) targets: Vec<usize>,
    pub(super) weights: Option<usize>,
    pub(super) group: Option<usize>,
    pub(super) time: Option<usize>,
    pub(super) text: Option<usize>,
    /// Whether an encoding is to be learned from it.
    pub(super) is_for_training: bool,
    keeps_blanks: bool,
    pub(super) rows: usize,
    pub(super) unlabelled: usize,
}

impl Survey {
    /// A survey of no rows yet. It fails if a role names a column that is not there.
    pub(super) fn new(header: Header, declared: &[Declared], roles: &Roles) -> Result<Self> {
        if header.names.len() > MAX_COLUMNS {
            return Err(Error::TooWide { found: header.names.len(), what: "columns" });
        }
        let one = |name: &Option<String>| match header.find_all(name.as_slice())?[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => Err(Error::Mismatch(format!("{} is several columns; give one", quoted(&name.as_slice().concat())))),
        };
        let targets = header.find_all(&roles.targets)?;
        let [weights, text, group, time] =
            [one(&roles.weights)?, one(&roles.text)?, one(&roles.group)?, one(&roles.time)?];
        let column = |place: usize| Column {
            is_taken: false,
            is_categorical: false,
            is_numeric: false,
            is_kept: false,
            declared: declared.get(place).copied(),
            want: if text.is_some() { Want::Nothing } else { Want::Values },
            profile: Profile::default(),
        };
        let mut columns: Vec<Column> = (0..header.names.len()).map(column).collect();
        let two_roles = |column: usize| Err(Error::TwoRoles(header.names[column].clone()));
        let ignored = header.find_all(&roles.ignore)?;
        ignored.iter().for_each(|&column| columns[column].want = Want::Nothing);
        for &column in targets.iter().chain(&weights).chain(&text).chain(&group).chain(&time) {
            if std::mem::replace(&mut columns[column].is_taken, true) {
                return two_roles(column);
            }
            columns[column].want = Want::Text;
        }
        ignored.iter().for_each(|&column| columns[column].is_taken = true);
        header.find_all(&roles.categorical)?.into_iter().for_each(|column| columns[column].is_categorical = true);
        header.find_all(&roles.numeric)?.into_iter().for_each(|column| columns[column].is_numeric = true);
        header.find_all(&roles.keep)?.into_iter().for_each(|column| columns[column].is_kept = true);
        for (place, column) in columns.iter_mut().enumerate() {
            if column.is_categorical && column.is_numeric || column.is_kept && column.is_taken {
                return two_roles(place);
            }
            if column.want == Want::Values
                && (column.is_categorical || column.declared.is_some() && !column.holds_numbers())
            {
                column.want = Want::Text;
                column.profile.wants_levels = true;
            }
        }
        Ok(Self {
            header,
            roles: roles.clone(),
            columns,
            targets,
            weights,
            group,
            time,
            text,
            is_for_training: true,
            keeps_blanks: false,
            rows: 0,
            unlabelled: 0,
        })
    }

    /// The same survey, of only the columns that `encoding` reads or that have a role.
    pub fn for_encoding(mut self, encoding: &Encoding) -> Result<Self> {
        self.columns.iter_mut().filter(|column| !column.is_taken).for_each(|column| column.want = Want::Nothing);
        for (feature, place) in encoding.features.iter().zip(encoding.places(&self.header)?) {
            let want = if matches!(feature.kind, Kind::Number { .. }) { Want::Values } else { Want::Text };
            self.columns[place].want = self.columns[place].want.max(want);
        }
        self.is_for_training = false;
        self.keeps_blanks = encoding.reads_blank_rows() && self.roles.keeps_unlabelled;
        Ok(self)
    }

    /// The same survey for a task that may be regression, which needs no spellings of measurements.
    pub(crate) fn for_quantities(mut self) -> Self {
        for &target in &self.targets {
            let column = &mut self.columns[target];
            if !column.is_categorical && column.declared.is_none_or(|kind| kind == Declared::Number) {
                column.want = Want::Target;
            }
        }
        self
    }

    pub(super) fn plan(&self) -> Plan {
        let target = |&place: &usize| (place, self.columns[place].declared == Some(Declared::Levels));
        Plan {
            columns: self.columns.iter().map(|column| column.want).collect(),
            // A row that will be skipped has no say.
            targets: self.targets.iter().filter(|_| !self.roles.keeps_unlabelled).map(target).collect(),
            keeps_blanks: self.keeps_blanks,
        }
    }

    /// Counts some more rows.
    pub(super) fn add(&mut self, chunks: &[Chunk], compute: &Compute) {
        let rows: usize = chunks.iter().map(|chunk| chunk.lines.len()).sum();
        self.rows += rows;
        self.unlabelled += chunks.iter().map(|chunk| chunk.unlabelled).sum::<usize>();
        let work = 30.0 * (rows * self.columns.len()) as f64;
        compute.map(work, self.columns.iter_mut().enumerate(), |(place, column)| {
            chunks.iter().for_each(|chunk| column.profile.add(&chunk.columns[place], &chunk.lines));
        });
    }

    /// Starts again if a column that was read as numbers has proved to be a category, whose levels
    /// are spellings: `01` is not `1`.
    pub(super) fn restart_for_spellings(&mut self) -> bool {
        let mut must_restart = false;
        for column in self.columns.iter_mut().filter(|_| self.is_for_training && self.roles.guess != Guess::Nothing) {
            if column.profile.lacks_spellings && (!column.holds_numbers() || column.holds_ticks()) {
                column.want = Want::Text;
                column.profile.wants_levels = true;
                must_restart = true;
            }
        }
        if must_restart {
            (self.rows, self.unlabelled) = (0, 0);
            for Column { profile, .. } in &mut self.columns {
                let wants_levels = profile.wants_levels;
                *profile = Profile::default();
                profile.wants_levels = wants_levels;
            }
        }
        must_restart
    }

    /// Whether a last row that starts with a word such as `Total`, in `column`, is no data: the word
    /// stands where only a number or a date can, or a number is the sum of those above it.
    pub(super) fn is_total(&self, row: &Chunk, column: Option<usize>) -> bool {
        let is_misplaced = |column: &Column| column.holds_numbers() || column.holds_dates();
        let is_sum = |(cells, column): (&Cells, &Column)| {
            let readings = match cells {
                Cells::Numbers(values, _) => [values.first().copied(), None],
                Cells::Text(dictionary) => dictionary.distinct.iter().next().map_or([None; 2], number),
                Cells::Unread => [None; 2],
            };
            let above = &column.profile.numbers;
            // Spreadsheets show sums rounded.
            let matches = |value: f64| value > above.range.1 && (value - above.sum).abs() <= 1e-3 * value.abs();
            readings.into_iter().flatten().any(matches)
        };
        let has_truth = self.is_for_training || !self.targets.is_empty();
        column.is_some_and(|column| is_misplaced(&self.columns[column]))
            || has_truth && row.columns.iter().zip(&self.columns).any(is_sum)
    }

    /// The number of rows that count.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many features the rows so far will have at least: one for each column that is plainly
    /// no row id, date or blank.
    pub(super) fn least_width(&self) -> usize {
        let is_feature = |profile: &Profile| profile.numbers.has_fractions || profile.numbers.distinct.share() < 0.5;
        self.columns.iter().filter(|column| !column.is_taken && is_feature(&column.profile)).count()
    }

    /// Roughly the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.columns.iter().map(|column| column.profile.bytes()).sum()
    }

    /// The names of the target columns, as the file has them.
    pub fn target_names(&self) -> Vec<String> {
        self.targets.iter().map(|&column| self.header.names[column].clone()).collect()
    }

    /// Whether the target calls for regression rather than classification.
    pub fn target_is_quantity(&self) -> bool {
        let [target] = self.targets[..] else { return !self.targets.is_empty() };
        let column = &self.columns[target];
        let numbers = &column.profile.numbers;
        let is_measured =
            || numbers.distinct.numbers().is_none_or(|all| looks_like_quantity(all, numbers.evidence.count));
        column.holds_numbers() && (column.is_numeric || column.declared.is_some() || is_measured())
    }

    /// Whether no two of three or more rows have the same target.
    pub(crate) fn target_is_unique(&self) -> bool {
        self.rows > 2 && self.targets.iter().any(|&target| self.columns[target].profile.distinct() >= self.rows)
    }

    /// The usual kernel for an encoding of text: a normalised spectrum of five letters, or of fewer
    /// if the strings are short, since one that is shorter than that is like no other.
    pub fn string_kernel(&self, encoding: &Encoding) -> Option<AnyKernel> {
        let [feature] = &encoding.features[..] else { return None };
        let place = self.header.index().find(&feature.name).ok().filter(|_| feature.kind == Kind::Text)?;
        let lengths = &self.columns[place].profile.lengths;
        let few = lengths.iter().sum::<usize>() / 50;
        let shortest = (1..lengths.len()).find(|&len| lengths[..len].iter().sum::<usize>() > few);
        let k = shortest.unwrap_or(lengths.len()).div_ceil(2);
        Some(format!("spectrum(k={k})").parse::<AnyKernel>().ok()?.normalize())
    }
}
