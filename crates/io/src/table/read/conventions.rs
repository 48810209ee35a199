//! Which decimal mark and which order of dates a column follows.
//!
//! Training settles them from the cells, and stores them. A later file is read by what is stored.
//! Its own cells are heard only if it has another separator, or if each has just one reading.

use super::Survey;
use super::profile::{Calendar, Evidence};
use crate::Setting;
use crate::table::rule::Reading;
use crate::table::{DateOrder, Decimal, Encoding, Error, Result};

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

/// The stored convention, unless no cell needs it and so none can be misread without it.
fn as_stored(own: &Evidence, stored: usize) -> usize {
    if own.ambiguous == 0 && own.only[stored] == 0 && own.only[1 - stored] > 0 { 1 - stored } else { stored }
}

fn sum<'a>(evidence: impl Iterator<Item = &'a Evidence>) -> [usize; 2] {
    evidence.fold([0, 0], |sum, evidence| [sum[0] + evidence.only[0], sum[1] + evidence.only[1]])
}

impl Calendar {
    fn fits(&self, order: DateOrder) -> bool {
        self.readable[order as usize] == self.evidence.count
    }

    /// Whether dates that can all be read year first, and also otherwise, may be meant so. Dashes
    /// suggest it unless it spreads them over decades; other marks, only if it draws them together.
    fn may_be_year_first(&self, other: DateOrder) -> bool {
        let [year_first, other] = [DateOrder::YearFirst, other].map(|order| self.ranges[order as usize].len());
        if self.dashed > 0 { year_first < 15.0 * 365.0 || year_first < 2.0 * other } else { 4.0 * year_first < other }
    }

    pub(super) fn is_dotted(&self) -> bool {
        2 * self.dotted > self.evidence.count
    }
}

impl Survey {
    /// The file's decimal mark, if it was given or shows.
    pub(super) fn decimal(&self) -> Option<Decimal> {
        let numeric = self.columns.iter().filter(|column| column.holds_numbers());
        let numbers = numeric.map(|column| &column.profile.numbers.evidence);
        let only = sum(numbers.clone());
        let ambiguous: usize = numbers.map(|evidence| evidence.ambiguous).sum();
        // A slip or two, such as `4,5` among many `1.234`, must not decide for them all.
        let shown = majority(only).filter(|&mark| only[mark] >= 5 || 2 * only[mark] >= ambiguous);
        self.roles.decimal.or(shown.map(|mark| DECIMALS[mark]))
    }

    /// A column's decimal mark; `None` if nothing shows it. `file` is [`Survey::decimal`], and
    /// `trained` the encoding with the mark that it stores for this column.
    pub(super) fn decimal_of(
        &self,
        column: usize,
        file: Option<Decimal>,
        trained: Option<(&Encoding, Option<Decimal>)>,
    ) -> Result<Option<Decimal>> {
        let own = &self.columns[column].profile.numbers.evidence;
        if self.roles.decimal.is_some() || self.columns[column].declared.is_some() {
            return Ok(self.roles.decimal.or(Some(Decimal::Point)));
        }
        let separator = self.header.separator;
        let trained = trained.filter(|trained| trained.0.header.separator == separator);
        if let Some((_, Some(stored))) = trained {
            return Ok(Some(DECIMALS[as_stored(own, stored as usize)]));
        }
        let shown = convention(own, file.map(|mark| mark as usize)).map(|mark| DECIMALS[mark]);
        match (shown.or(trained.and_then(|trained| trained.0.decimal)), &own.example) {
            // Only where semicolons hint at decimal commas is 1.234 in doubt.
            (None, Some(example)) if separator == ';' || example.1.contains(',') => {
                Err(self.ambiguous(column, example, "set the decimal mark", Setting::Decimal))
            }
            (None, Some(_)) => Ok(Some(Decimal::Point)),
            (decimal, _) => Ok(decimal),
        }
    }

    /// How to read a column as numbers in `unit`, which a file may leave off throughout unless that
    /// leaves 12% and 0.12 in doubt.
    pub(super) fn numbers(&self, column: usize, unit: &str, decimal: Option<Decimal>) -> Reading {
        let decimal = decimal.unwrap_or(Decimal::Point);
        if unit.is_empty() || self.columns[column].profile.numbers.with_unit == 0 && unit != "%" {
            return Reading::bare(decimal);
        }
        Reading::Number { decimal, is_settled: true, unit: unit.into(), may_be_bare: false }
    }

    /// The order of a column's dates, and of those with dots; `None` where it makes no difference.
    /// `trained` is the encoding with the two that it stores.
    pub(super) fn date_orders(
        &self,
        column: usize,
        trained: Option<(&Encoding, [Option<DateOrder>; 2])>,
    ) -> Result<[Option<DateOrder>; 2]> {
        if self.roles.dates.is_some() {
            return Ok([self.roles.dates; 2]);
        }
        let dates = &self.columns[column].profile.dates;
        let style = usize::from(dates.is_dotted());
        let mut orders = trained.map_or([None; 2], |trained| trained.1);
        let is_same_dialect = trained.is_some_and(|trained| trained.0.header.separator == self.header.separator);
        orders[style] = match orders[style] {
            Some(DateOrder::YearFirst) if dates.fits(DateOrder::YearFirst) => orders[style],
            Some(DateOrder::YearFirst) => self.shown_order(column, None)?,
            Some(stored) if is_same_dialect => Some(ORDERS[as_stored(&dates.evidence, stored as usize)]),
            None if dates.is_dotted() && trained.is_some() => self.shown_order(column, Some(DateOrder::DayFirst))?,
            stored => self.shown_order(column, stored)?,
        };
        Ok(orders)
    }

    /// The order that a column's cells show, or else those of the file, or else `stored`.
    fn shown_order(&self, column: usize, stored: Option<DateOrder>) -> Result<Option<DateOrder>> {
        let dates = &self.columns[column].profile.dates;
        let ask = |example| Err(self.ambiguous(column, example, "set the order of dates", Setting::Dates));
        if let Some(example) = dates.year_first.as_ref().filter(|_| dates.fits(DateOrder::YearFirst)) {
            match ORDERS.into_iter().find(|&order| dates.fits(order)) {
                None => return Ok(Some(DateOrder::YearFirst)),
                Some(other) if stored.is_none() && dates.may_be_year_first(other) => return ask(example),
                Some(_) => {}
            }
        }
        let own = &dates.evidence;
        if dates.is_dotted() {
            return Ok(convention(own, None).map(|order| ORDERS[order]).or(stored).or(Some(DateOrder::DayFirst)));
        }
        let others = self.columns.iter().map(|other| &other.profile.dates).filter(|other| !other.is_dotted());
        let file = own.example.as_ref().and_then(|_| majority(sum(others.map(|other| &other.evidence))));
        match (convention(own, file).map(|order| ORDERS[order]).or(stored), &own.example) {
            (None, Some(example)) => ask(example),
            (order, _) => Ok(order),
        }
    }

    fn ambiguous(&self, column: usize, (line, value): &(u64, String), remedy: &str, setting: Setting) -> Error {
        Error::Cell {
            line: Some(*line),
            column: self.header.names[column].clone(),
            value: value.clone(),
            problem: format!("can be read in two ways, and no other cell settles it; {remedy}"),
            setting: Some(setting),
        }
    }
}
