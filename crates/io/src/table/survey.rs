//! The first pass over a file: which column has which role, and what each holds.

use super::cell::{is_missing, may_be_level};
use super::profile::Profile;
use super::{DateOrder, Decimal, Error, Header, MAX_COLUMNS, Result, Table};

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
    /// The order of day and month, if it is not to be inferred.
    pub dates: Option<DateOrder>,
}

/// How much is guessed about columns that were given no role.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Guess {
    /// Their types, and which of them are row ids.
    #[default]
    TypesAndIds,
    /// Their types.
    Types,
    /// Nothing: they are numbers.
    Nothing,
}

/// One column as the user described it and as it was found.
#[derive(Debug, Clone, Default)]
pub(super) struct Column {
    /// Whether it is ignored, or has a role other than that of a feature.
    pub is_taken: bool,
    pub is_categorical: bool,
    pub is_numeric: bool,
    pub is_kept: bool,
    pub profile: Profile,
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
    rows: usize,
}

impl Survey {
    /// A survey of no rows yet. It fails if a role names a column that is not there.
    pub fn new(header: Header, roles: &Roles) -> Result<Self> {
        if header.names.len() > MAX_COLUMNS {
            return Err(Error::TooWide { found: header.names.len(), what: "columns" });
        }
        let one = |name: &Option<String>| match header.find_all(name.as_slice())?[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => Err(Error::Mismatch(format!("`{}` is several columns; give one", name.as_slice().concat()))),
        };
        let (targets, weights, text) = (header.find_all(&roles.targets)?, one(&roles.weights)?, one(&roles.text)?);
        let (group, time) = (one(&roles.group)?, one(&roles.time)?);
        let mut columns = vec![Column::default(); header.names.len()];
        let two_roles = |column: usize| Err(Error::TwoRoles(header.names[column].clone()));
        for &column in targets.iter().chain(&weights).chain(&text).chain(&group).chain(&time) {
            if std::mem::replace(&mut columns[column].is_taken, true) {
                return two_roles(column);
            }
        }
        header.find_all(&roles.ignore)?.into_iter().for_each(|column| columns[column].is_taken = true);
        header.find_all(&roles.categorical)?.into_iter().for_each(|column| columns[column].is_categorical = true);
        header.find_all(&roles.numeric)?.into_iter().for_each(|column| columns[column].is_numeric = true);
        header.find_all(&roles.keep)?.into_iter().for_each(|column| columns[column].is_kept = true);
        for (place, column) in columns.iter_mut().enumerate() {
            if column.is_categorical && column.is_numeric || column.is_kept && column.is_taken {
                return two_roles(place);
            }
            column.profile.wants_levels = column.is_categorical || targets == [place];
        }
        Ok(Self { header, roles: roles.clone(), columns, targets, weights, group, time, text, rows: 0 })
    }

    /// Counts some more rows, which must be as wide as the header.
    pub fn add(&mut self, table: &Table) {
        for row in (0..table.len()).filter(|&row| !table.is_blank(row)) {
            self.rows += 1;
            // A row that will be skipped has no say.
            let is_absent = |cell: &str| is_missing(cell) && !may_be_level(cell);
            if self.targets.iter().any(|&target| is_absent(table.cell(row, target))) && !self.roles.keeps_unlabelled {
                continue;
            }
            for (place, column) in self.columns.iter_mut().enumerate() {
                if self.text != Some(place) {
                    column.profile.add(table.line(row), table.cell(row, place));
                }
            }
        }
    }

    /// The number of rows that are not blank.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// How many features the rows so far will have at least: one for each column that is plainly
    /// no row id, date or blank.
    pub fn least_width(&self) -> usize {
        let profiles =
            self.columns.iter().filter(|column| !column.is_taken && self.text.is_none()).map(|column| &column.profile);
        profiles
            .filter(|profile| profile.dates.count == 0 && (profile.has_fractions || !profile.is_nearly_unique()))
            .count()
    }

    /// The names of the target columns, as the file has them.
    pub fn target_names(&self) -> Vec<String> {
        self.targets.iter().map(|&column| self.header.names[column].clone()).collect()
    }
}
