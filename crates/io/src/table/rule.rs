//! How one cell becomes features. Files and single records share these rules.

use super::cell::{UNREADABLE, is_gap, is_missing, number, quantity};
use super::date::date;
use super::level::Levels;
use super::tally::Oddity;
use super::{DateOrder, Decimal, Error, Kind, quoted};
use crate::Setting;

/// How the cells of a column become numbers.
#[derive(Debug, Clone)]
pub(super) enum Reading {
    Number {
        decimal: Decimal,
        /// Whether training settled the mark. If not, a cell that only the other mark fits is read too.
        is_settled: bool,
        unit: String,
        /// Whether a number may lack the unit.
        may_be_bare: bool,
    },
    Date {
        order: Option<DateOrder>,
        dotted_order: Option<DateOrder>,
    },
}

impl Reading {
    /// Numbers without a unit, under a mark that is settled.
    pub fn bare(decimal: Decimal) -> Self {
        Self::Number { decimal, is_settled: true, unit: String::new(), may_be_bare: true }
    }

    /// The finite value of a cell that is not missing.
    pub fn value(&self, cell: &str) -> Option<f64> {
        let value = match self {
            Self::Number { decimal, is_settled, unit, may_be_bare } => {
                let readings = match number(cell) {
                    UNREADABLE => quantity(cell).filter(|found| found.1 == unit)?.0,
                    readings => may_be_bare.then_some(readings)?,
                };
                let is_open = |point| readings[1].is_some_and(|comma| comma != point) && cell.contains(',');
                match (decimal, is_settled) {
                    (_, true) => readings[*decimal as usize],
                    (Decimal::Point, false) if readings[0].is_some_and(is_open) => None,
                    (_, false) => readings[*decimal as usize].or(readings[0]).or(readings[1]),
                }
            }
            Self::Date { order, dotted_order } => {
                let found = date(cell)?;
                let is_dotted = found.separator == Some('.');
                match (if is_dotted { dotted_order.or(Some(DateOrder::DayFirst)) } else { *order }, found.days) {
                    (Some(order), days) => days[order as usize],
                    (None, [Some(day_first), Some(month_first), _]) if day_first != month_first => None,
                    // Dashes are ISO 8601's, so 24-01-31 may well start with its year.
                    (None, [Some(day_first), _, Some(year_first)])
                        if day_first != year_first && found.separator == Some('-') =>
                    {
                        None
                    }
                    (None, days) => days.into_iter().flatten().next(),
                }
            }
        };
        value.filter(|value| value.is_finite())
    }

    /// The error for a cell that has no value. `remedy` is what to do about one that is no number
    /// or date under any convention.
    pub fn fault(&self, line: Option<u64>, column: &str, cell: &str, remedy: Remedy) -> Error {
        let unreadable = |problem: &str| (format!("{problem}; {}", remedy.0), remedy.1);
        let (problem, setting) = match self {
            _ if is_missing(cell) => unreadable("is a missing value"),
            Self::Number { unit, .. } if !unit.is_empty() => {
                unreadable(&format!("is not a number in {}, as the column is", quoted(unit)))
            }
            Self::Number { decimal, .. } => match number(cell) {
                UNREADABLE if quantity(cell).is_some() => unreadable("has a unit, where a bare number is expected"),
                UNREADABLE => unreadable("is not a number"),
                readings if readings.iter().flatten().any(|value| !value.is_finite()) => unreadable("is not finite"),
                [Some(_), Some(_)] => {
                    ("can be read in two ways; write it without separators".into(), Some(Setting::Decimal))
                }
                _ => {
                    let mark = ["point", "comma"][*decimal as usize];
                    (format!("does not fit the column's decimal {mark}; correct it"), Some(Setting::Decimal))
                }
            },
            Self::Date { order, .. } => match (date(cell), order) {
                (None, _) => unreadable("is not a date such as 2024-01-31"),
                (_, None) => {
                    ("leaves the order of its parts open; write it as 2024-01-31".into(), Some(Setting::Dates))
                }
                _ => {
                    let problem = "has day and month in another order than the column's; write it as 2024-01-31";
                    (problem.into(), Some(Setting::Dates))
                }
            },
        };
        Error::Cell { line, column: column.into(), value: cell.into(), problem, setting }
    }
}

/// What to do about a cell, and the option that would help.
pub(super) type Remedy = (&'static str, Option<Setting>);

/// What one cell puts among its column's features, which start as zeros.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    place: usize,
    /// NaN fills them all.
    value: f64,
    pub oddity: Option<Oddity>,
}

impl Entry {
    const MISSING: Self = Self { place: 0, value: f64::NAN, oddity: Some(Oddity::Missing) };

    #[inline]
    pub fn write(self, features: &mut [f64]) {
        if self.value.is_nan() { features.fill(f64::NAN) } else { features[self.place] = self.value }
    }
}

/// How one column becomes numeric features.
#[derive(Debug, Clone)]
pub(super) enum Rule {
    /// One number, which is counted as odd outside `range`.
    Value { reading: Reading, range: (f64, f64) },
    /// A feature for each level, and the places of those for the other levels and for a missing cell.
    OneHot { levels: Levels, width: usize, other: Option<usize>, missing: Option<usize> },
}

impl Rule {
    /// The rule that follows the conventions of training alone; `None` for text. `file` is the
    /// decimal mark of the training file as a whole.
    pub fn new(kind: &Kind, file: Option<Decimal>) -> Option<Self> {
        Some(match *kind {
            Kind::Number { ref unit, decimal } => {
                let reading = Reading::Number {
                    decimal: decimal.or(file).unwrap_or(Decimal::Point),
                    is_settled: decimal.is_some(),
                    unit: unit.clone(),
                    // Without its sign, 12% could be 12 or 0.12.
                    may_be_bare: unit != "%",
                };
                Self::Value { reading, range: (f64::MIN, f64::MAX) }
            }
            Kind::Date { order, dotted_order, first, last } => {
                Self::Value { reading: Reading::Date { order, dotted_order }, range: (first, last) }
            }
            Kind::Category { ref levels, is_pooled, has_missing } => Self::OneHot {
                levels: Levels::new(levels),
                width: kind.width(),
                other: is_pooled.then_some(levels.len()),
                missing: has_missing.then(|| kind.width() - 1),
            },
            Kind::Text => return None,
        })
    }

    /// The number of features.
    pub fn width(&self) -> usize {
        if let Self::OneHot { width, .. } = self { *width } else { 1 }
    }

    /// The entry of a trimmed cell, or the reading that fails on it. `key` is working memory.
    pub fn of_text(&self, cell: &str, key: &mut String) -> Result<Entry, &Reading> {
        match self {
            Self::Value { .. } if is_missing(cell) => Ok(Entry::MISSING),
            Self::Value { reading, .. } => reading.value(cell).map(|value| self.of_number(value)).ok_or(reading),
            // `None` is no spelling of the level `none`, where gaps are a level themselves.
            Self::OneHot { levels, missing: Some(_), .. } if is_gap(cell) => {
                Ok(self.of_level(levels.find_exact(cell), true))
            }
            Self::OneHot { levels, .. } => Ok(self.of_level(levels.find(cell, key), is_missing(cell))),
        }
    }

    /// The entry of a number, which is missing if it is NaN.
    #[inline]
    pub fn of_number(&self, value: f64) -> Entry {
        match self {
            Self::Value { .. } if value.is_nan() => Entry::MISSING,
            Self::Value { range, .. } => {
                Entry { place: 0, value, oddity: (value < range.0 || value > range.1).then_some(Oddity::OutOfRange) }
            }
            Self::OneHot { levels, .. } => self.of_level(levels.find_number(value), value.is_nan()),
        }
    }

    /// The entry of `true` or `false`.
    pub fn of_flag(&self, flag: bool, key: &mut String) -> Entry {
        let Self::OneHot { levels, .. } = self else { return self.of_number(f64::from(flag)) };
        let spellings = if flag { ["true", "yes", "T", "Y", "1"] } else { ["false", "no", "F", "N", "0"] };
        self.of_level(spellings.iter().find_map(|spelling| levels.find(spelling, key)), false)
    }

    fn of_level(&self, level: Option<usize>, is_missing: bool) -> Entry {
        let Self::OneHot { other, missing, .. } = *self else { return Entry::MISSING };
        let (place, oddity) = match (level, is_missing) {
            (Some(level), _) => (Some(level), None),
            (None, true) if missing.is_none() => return Entry::MISSING,
            (None, true) => (missing, None),
            (None, false) => (other, Some(if other.is_some() { Oddity::Rare } else { Oddity::Unseen })),
        };
        Entry { place: place.unwrap_or(0), value: f64::from(place.is_some()), oddity }
    }
}
