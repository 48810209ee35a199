//! What one column holds, counted in bounded memory.

use foldhash::HashMap;

use super::MAX_LEVELS;
use super::chunk::Cells;
use super::distinct::Distinct;
use crate::table::cell::{Readings, UNREADABLE, is_gap, is_missing, number, quantity};
use crate::table::date::{Dates, date};

/// Spellings are remembered up to these counts, for numbers and for all cells, and up to these bytes.
const MOST_NUMBERS: usize = 2048;
const MOST_SPELLINGS: usize = 50_000;
const MOST_BYTES: usize = 1 << 20;

/// What the numbers or dates of a column say about which of two conventions they follow.
#[derive(Debug, Clone, Default)]
pub(super) struct Evidence {
    pub count: usize,
    /// How many can be read under the first convention alone, and under the second alone.
    pub only: [usize; 2],
    /// How many have a different value under each, and the first of them with its line.
    pub ambiguous: usize,
    pub example: Option<(u64, String)>,
}

impl Evidence {
    #[inline]
    pub fn add(&mut self, readings: Readings, times: usize, line: u64, cell: &str) {
        self.count += times;
        match readings {
            [Some(first), Some(second)] if first != second => {
                self.ambiguous += times;
                self.example.get_or_insert_with(|| (line, cell.into()));
            }
            [Some(_), None] => self.only[0] += times,
            [None, Some(_)] => self.only[1] += times,
            _ => {}
        }
    }

    fn merge(&mut self, later: &Self) {
        self.count += later.count;
        self.only = [self.only[0] + later.only[0], self.only[1] + later.only[1]];
        self.ambiguous += later.ambiguous;
        self.example = self.example.take().or_else(|| later.example.clone());
    }
}

/// The least and the greatest of some numbers.
#[derive(Debug, Clone, Copy)]
pub(super) struct Range(pub f64, pub f64);

impl Default for Range {
    fn default() -> Self {
        Self(f64::INFINITY, f64::NEG_INFINITY)
    }
}

impl Range {
    #[inline]
    fn add(&mut self, value: f64) {
        *self = Self(if value < self.0 { value } else { self.0 }, if value > self.1 { value } else { self.1 });
    }

    pub fn len(self) -> f64 {
        self.1 - self.0
    }
}

/// The cells that are numbers, with or without a unit.
#[derive(Debug, Clone, Default)]
pub(super) struct Numbers {
    pub evidence: Evidence,
    pub distinct: Distinct,
    pub range: Range,
    pub sum: f64,
    pub has_fractions: bool,
    /// Whether one is less than an earlier one.
    pub has_fallen: bool,
    /// The first few units, each with its number of cells, and the cells that have any.
    units: Vec<(String, usize)>,
    pub with_unit: usize,
}

impl Numbers {
    #[inline]
    fn add(&mut self, value: f64, times: usize) {
        self.has_fallen |= value < self.range.1;
        self.has_fractions |= has_fraction(value);
        self.range.add(value);
        self.sum += value * times as f64;
        self.distinct.add_number(value, times);
    }

    /// Like [`Numbers::add`] for each value that is not NaN, skipping the questions that are settled.
    fn add_all(&mut self, values: &[f64]) {
        let present = || values.iter().copied().filter(|value| !value.is_nan());
        // Past the steps of a scale, the count matters only for whole numbers: levels or row ids.
        let is_counted = match self.has_fractions {
            true => self.distinct.count() <= 20,
            false => self.distinct.count() <= 2 * MAX_LEVELS || self.distinct.share() > 0.5,
        };
        self.has_fractions = self.has_fractions || present().any(has_fraction);
        let (mut range, mut sum, mut has_fallen) = (self.range, self.sum, self.has_fallen);
        for value in present() {
            has_fallen |= value < range.1;
            range.add(value);
            sum += value;
        }
        (self.range, self.sum, self.has_fallen) = (range, sum, has_fallen);
        if is_counted {
            present().for_each(|value| self.distinct.add_number(value, 1));
        }
    }

    fn add_unit(&mut self, unit: &str, times: usize) {
        self.with_unit += times;
        if let Some(known) = self.units.iter_mut().find(|known| known.0 == unit) {
            known.1 += times;
        } else if self.units.len() < 16 {
            self.units.push((unit.into(), times));
        }
    }

    /// The commonest unit, which may be none, and how many numbers have it.
    pub fn usual_unit(&self) -> (&str, usize) {
        let units = self.units.iter().rev().map(|unit| (unit.0.as_str(), unit.1));
        units.chain([("", self.evidence.count - self.with_unit)]).max_by_key(|unit| unit.1).unwrap_or_default()
    }
}

fn has_fraction(value: f64) -> bool {
    value as i64 as f64 != value && value.abs() < 1e18
}

/// The cells that are dates.
#[derive(Debug, Clone, Default)]
pub(super) struct Calendar {
    /// Day first against month first.
    pub evidence: Evidence,
    /// Under each order, how many can be read and their range.
    pub readable: [usize; 3],
    pub ranges: [Range; 3],
    /// Of those whose order is open, how many have dots and how many dashes.
    pub dotted: usize,
    pub dashed: usize,
    /// The first that would be another date if its year came first, with its line.
    pub year_first: Option<(u64, String)>,
}

impl Calendar {
    fn add(&mut self, Dates { days, separator }: Dates, times: usize, line: u64, cell: &str) {
        self.evidence.add([days[0], days[1]], times, line, cell);
        for (order, day) in days.into_iter().enumerate() {
            day.inspect(|&day| self.ranges[order].add(day));
            self.readable[order] += times * usize::from(day.is_some());
        }
        self.dotted += times * usize::from(separator == Some('.'));
        self.dashed += times * usize::from(separator == Some('-'));
        if separator.is_some() && days[2].is_some() && days[2] != days[0] {
            self.year_first.get_or_insert_with(|| (line, cell.into()));
        }
    }
}

/// The cells that are neither numbers nor dates.
#[derive(Debug, Clone, Default)]
pub(super) struct Words {
    pub count: usize,
    pub distinct: Distinct,
    /// How many are codes of letters and digits, as `QX 104`, and how many are bounds, as `3+`.
    codes: usize,
    bounds: usize,
    /// Their bytes, the words within them, and those that do not start with a capital or a digit.
    pub bytes: usize,
    pub tokens: usize,
    pub small_tokens: usize,
}

impl Words {
    fn add(&mut self, cell: &str, times: usize) {
        self.count += times;
        self.distinct.add_text(cell, times);
        let has = |holds: fn(&u8) -> bool| cell.as_bytes().iter().any(holds);
        self.codes += times * usize::from(has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic));
        let bound = cell.trim_end_matches('+').trim_start_matches(['<', '>', '=', '≤', '≥']).trim();
        self.bounds += times * usize::from(bound.parse::<i64>().is_ok());
        self.bytes += times * cell.len();
        let (mut tokens, mut small) = (0, 0);
        for token in cell.split_ascii_whitespace() {
            tokens += 1;
            small += usize::from(token.starts_with(|letter: char| letter.is_alphabetic() && !letter.is_uppercase()));
        }
        // Chinese and Japanese have no spaces, and about two signs to a word.
        let is_sign = |letter: &char| ('\u{3040}'..='\u{9fff}').contains(letter);
        let unspaced = if cell.is_ascii() { 0 } else { cell.chars().filter(is_sign).count() / 3 };
        self.tokens += times * (tokens + unspaced);
        self.small_tokens += times * (small + unspaced);
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Profile {
    pub numbers: Numbers,
    pub dates: Calendar,
    pub words: Words,
    /// The cells without a value, and those such as `Na`, which are missing only among numbers.
    pub gaps: usize,
    marks: usize,
    /// How many cells have each length in letters, up to the last.
    pub lengths: [usize; 10],
    /// How often each of the first spellings occurs, and whether there are more.
    pub spellings: HashMap<Box<str>, usize>,
    spelling_bytes: usize,
    pub is_full: bool,
    /// Whether numbers are as worth remembering as words, and whether some came without their text.
    pub wants_levels: bool,
    pub lacks_spellings: bool,
}

impl Profile {
    /// Counts a chunk's cells, whose rows are on these lines.
    pub fn add(&mut self, cells: &Cells, lines: &[u64]) {
        match cells {
            Cells::Unread => {}
            Cells::Numbers(values, evidence) => {
                self.numbers.evidence.merge(evidence);
                self.gaps += values.len() - evidence.count;
                self.lacks_spellings = true;
                self.numbers.add_all(values);
            }
            Cells::Text(dictionary) => {
                for (cell, (row, times)) in dictionary.distinct.iter().zip(dictionary.occurrences()) {
                    self.add_text(cell, times, lines[row]);
                }
            }
        }
    }

    fn add_text(&mut self, cell: &str, times: usize, line: u64) {
        let is_number = !is_missing(cell) && self.add_value(cell, times, line);
        if is_gap(cell) {
            self.gaps += times;
        } else {
            self.marks += times * usize::from(is_missing(cell));
            self.lengths[cell.chars().take(self.lengths.len()).count() - 1] += times;
        }
        let most = if is_number && !self.wants_levels { MOST_NUMBERS } else { MOST_SPELLINGS };
        if let Some(count) = self.spellings.get_mut(cell) {
            *count += times;
        } else if self.spellings.len() < most && self.spelling_bytes < MOST_BYTES || is_gap(cell) {
            self.spelling_bytes += cell.len();
            self.spellings.insert(cell.into(), times);
        } else {
            self.is_full = true;
        }
    }

    /// Counts a cell that is not missing, and says whether it is a number or a date.
    fn add_value(&mut self, cell: &str, times: usize, line: u64) -> bool {
        let mut readings = number(cell);
        if readings == UNREADABLE {
            if let Some(dates) = date(cell) {
                self.dates.add(dates, times, line, cell);
                return true;
            }
            let Some((amount, unit)) = quantity(cell) else {
                self.words.add(cell, times);
                return false;
            };
            self.numbers.add_unit(unit, times);
            readings = amount;
        }
        self.numbers.evidence.add(readings, times, line, cell);
        self.numbers.add(readings[0].or(readings[1]).unwrap_or_default(), times);
        true
    }

    /// The number of cells with a number, a date or a word.
    fn valued(&self) -> usize {
        self.numbers.evidence.count + self.dates.evidence.count + self.words.count
    }

    /// The number of cells that are not gaps.
    pub fn filled(&self) -> usize {
        self.valued() + self.marks
    }

    /// The number of different values among the filled cells. Dates are taken to differ.
    pub fn distinct(&self) -> usize {
        let numbers = self.numbers.distinct.count_among(self.numbers.evidence.count);
        let words = self.words.distinct.count_among(self.words.count);
        if self.is_full || self.lacks_spellings {
            return numbers + words + self.dates.evidence.count;
        }
        self.spellings.keys().filter(|cell| !is_gap(cell)).count()
    }

    /// Whether numbers are the rule, so that anything else in the column is a mistake.
    ///
    /// They are not if the other cells are too regular to be slips: codes among numbers that are
    /// codes too, or the words of a scale such as `2`, `4`, `more` or `0`, `1`, `2+`.
    pub fn is_numeric(&self) -> bool {
        let Self { numbers, words, .. } = self;
        let (count, distinct) = (numbers.evidence.count, numbers.distinct.count());
        let misfits = self.valued() - numbers.usual_unit().1;
        if count == 0 || misfits == 0 {
            return count > 0;
        }
        let are_common = |cells: usize| 20 * cells >= self.valued();
        let codes = words.codes + if numbers.units.len() >= 4 { misfits - words.count } else { 0 };
        let has_codes = codes >= 3 && are_common(codes);
        let is_short_scale = distinct <= if numbers.has_fractions { 10.min(count / 3) } else { 20 };
        let has_named_steps = misfits >= 2 && (are_common(misfits) || misfits >= 2 * words.distinct.count());
        let is_capped = words.bounds == misfits && !numbers.has_fractions && distinct <= MAX_LEVELS;
        let outnumber = 2 * count >= self.valued();
        let vary_more = count > self.dates.evidence.count && distinct > 10.max(4 * words.distinct.count());
        (outnumber || vary_more) && !(has_codes || is_short_scale && has_named_steps || is_capped)
    }

    /// Whether it is one number or nothing, as a tick is. Filling it in would make it constant.
    pub fn is_tick(&self) -> bool {
        self.gaps > 0 && self.numbers.evidence.count == self.filled() && self.numbers.distinct.count() == 1
    }

    /// Whether dates are the rule.
    pub fn is_dates(&self) -> bool {
        self.dates.evidence.count > 0 && 2 * self.dates.evidence.count >= self.valued()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        let samples = self.numbers.distinct.bytes() + self.words.distinct.bytes();
        samples + self.spelling_bytes + 48 * self.spellings.capacity()
    }
}
