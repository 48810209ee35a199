//! Which convention a column of numbers or dates follows, and the reading of its cells under it.

use super::cell::{UNREADABLE, is_missing, number, quantity};
use super::date::date;
use super::profile::Evidence;
use super::{DateOrder, Decimal, Encoding, Error, Result, Survey, quoted};

const DECIMALS: [Decimal; 2] = [Decimal::Point, Decimal::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

/// The convention that more cells allow alone.
fn majority(only: [usize; 2]) -> Option<usize> {
    (only[0] != only[1]).then_some(usize::from(only[1] > only[0]))
}

/// A column's convention, given that of the whole file. A few odd cells among many ambiguous
/// ones do not overrule the file, since that would change all of those without a word.
fn convention(own: &Evidence, file: Option<usize>) -> Option<usize> {
    let is_telling = own.only[0].max(own.only[1]) >= own.ambiguous;
    majority(own.only).filter(|_| is_telling).or(file)
}

fn sum<'a>(evidence: impl Iterator<Item = &'a Evidence>) -> [usize; 2] {
    evidence.fold([0, 0], |sum, evidence| [sum[0] + evidence.only[0], sum[1] + evidence.only[1]])
}

impl Survey {
    /// The file's decimal mark, if it was given or shows.
    pub(super) fn decimal(&self) -> Option<Decimal> {
        let numeric = self.columns.iter().map(|column| &column.profile).filter(|profile| profile.is_numeric());
        let numbers = numeric.map(|profile| &profile.numbers);
        let (only, ambiguous) = (sum(numbers.clone()), numbers.map(|evidence| evidence.ambiguous).sum::<usize>());
        // A slip or two, such as `4,5` among many `1.234`, must not decide for them all.
        let shown = majority(only).filter(|&mark| only[mark] >= 5 || 2 * only[mark] >= ambiguous);
        self.roles.decimal.or(shown.map(|mark| DECIMALS[mark]))
    }

    /// A column's order of day and month; `None` if it makes no difference.
    pub(super) fn date_order(&self, column: usize, trained: Option<DateOrder>) -> Result<Option<DateOrder>> {
        let (own, all) = (&self.columns[column].profile.dates, self.columns.iter().map(|other| &other.profile.dates));
        let shown = convention(own, own.example.as_ref().and_then(|_| majority(sum(all))));
        match (self.roles.dates.or(shown.map(|order| ORDERS[order])).or(trained), &own.example) {
            (None, Some(example)) => Err(self.ambiguous(column, example, "--dates day-first or --dates month-first")),
            (order, _) => Ok(order),
        }
    }

    /// How to read a column as numbers in `unit`. `file` is [`Survey::decimal`].
    pub(super) fn numbers(
        &self,
        column: usize,
        unit: &str,
        file: Option<Decimal>,
        trained: &Encoding,
    ) -> Result<Reading> {
        let profile = &self.columns[column].profile;
        let shown = convention(&profile.numbers, file.map(|mark| mark as usize)).map(|mark| DECIMALS[mark]);
        let separator = self.header.separator;
        let as_trained = trained.decimal.filter(|_| trained.header.separator == separator);
        let decimal = match (self.roles.decimal.or(shown).or(as_trained), &profile.numbers.example) {
            (Some(decimal), _) => decimal,
            // Only where semicolons hint at decimal commas is 1.234 in doubt.
            (None, Some(example)) if separator == ';' || example.1.contains(',') => {
                return Err(self.ambiguous(column, example, "--decimal point or --decimal comma"));
            }
            (None, _) => Decimal::Point,
        };
        // A unit may be left off throughout, unless that leaves 12% and 0.12 in doubt.
        let unit = if profile.with_unit > 0 || unit == "%" { unit } else { "" };
        Ok(Reading::Number { decimal, unit: unit.into() })
    }

    fn ambiguous(&self, column: usize, (line, value): &(u64, String), remedy: &str) -> Error {
        let problem = format!("can be read in two ways, and no other cell settles it; say {remedy}");
        Error::Cell { line: *line, column: self.header.names[column].clone(), value: value.clone(), problem }
    }
}

/// How the cells of a column become numbers.
#[derive(Debug, Clone)]
pub(super) enum Reading {
    Number { decimal: Decimal, unit: String },
    Date(Option<DateOrder>),
}

impl Reading {
    /// The finite value of a cell that is not missing.
    #[inline]
    pub fn value(&self, cell: &str) -> Option<f64> {
        let value = match self {
            Self::Number { decimal: Decimal::Point, unit } if unit.is_empty() => {
                fast_float2::parse(cell).ok().or_else(|| number(cell)[0])
            }
            Self::Number { decimal, unit } if unit.is_empty() => number(cell)[*decimal as usize],
            Self::Number { decimal, unit } => quantity(cell).filter(|found| found.1 == unit)?.0[*decimal as usize],
            Self::Date(order) => date(cell)[order.map_or(0, |order| order as usize)],
        };
        value.filter(|value| value.is_finite())
    }

    /// What is wrong with a cell that has no value.
    pub fn fault(&self, cell: &str) -> String {
        match self {
            _ if is_missing(cell) => "is a missing value".into(),
            Self::Number { unit, .. } if !unit.is_empty() => {
                format!("is not a number in {}, as the column is", quoted(unit))
            }
            Self::Number { decimal, .. } => match number(cell) {
                UNREADABLE if quantity(cell).is_some() => "has a unit, where a bare number is expected".into(),
                UNREADABLE => "is not a number".into(),
                readings if readings[*decimal as usize].is_some() => "is not finite".into(),
                _ => format!("does not fit the decimal {} of the other numbers", ["point", "comma"][*decimal as usize]),
            },
            Self::Date(_) if date(cell) == UNREADABLE => "is not a date such as 2024-01-31".into(),
            Self::Date(_) => "has day and month in another order than the other dates".into(),
        }
    }
}
