//! What one column holds, counted in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::cell::{Readings, UNREADABLE, is_missing, level_key, may_be_level, number, quantity};
use super::date::date;

/// Distinct cells are remembered up to these counts, for what seems a number and for the rest.
const MOST_NUMBERS: usize = 256;
const MOST_WORDS: usize = 50_000;

/// The cells of one sort in a column, and what they say about the convention that they follow.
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
    fn add(&mut self, readings: Readings, line: u64, cell: &str) {
        self.count += 1;
        match readings {
            [Some(first), Some(second)] if first != second => {
                self.ambiguous += 1;
                self.example.get_or_insert_with(|| (line, cell.into()));
            }
            [Some(_), None] => self.only[0] += 1,
            [None, Some(_)] => self.only[1] += 1,
            _ => {}
        }
    }
}

/// One level of a category, with all of its spellings.
#[derive(Debug)]
pub(super) struct Level<'a> {
    /// The commonest first.
    pub spellings: Vec<&'a str>,
    pub count: usize,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Profile {
    /// Numbers, with or without a unit.
    pub numbers: Evidence,
    pub dates: Evidence,
    pub words: usize,
    /// The earliest and latest date under each convention.
    pub spans: [Option<(f64, f64)>; 2],
    /// How many numbers have a unit, the first unit, and whether there are others.
    pub with_unit: usize,
    unit: String,
    has_other_units: bool,
    pub has_fractions: bool,
    /// The last number, and whether they have failed to count up from 0 or 1.
    previous: Option<f64>,
    breaks_count: bool,
    /// Whether numbers are as worth remembering as words.
    pub wants_levels: bool,
    seen: HashMap<Box<str>, usize>,
    pub distinct_values: usize,
    pub distinct_words: usize,
    /// How many cells were looked up in `seen` before it was full, and whether it is.
    looked_up: usize,
    pub is_full: bool,
}

/// Each label in the commonest spelling of its class, as if they were the target of a table.
pub fn respelled(labels: &[String]) -> Vec<String> {
    let mut profile = Profile { wants_levels: true, ..Profile::default() };
    labels.iter().for_each(|label| profile.add(0, label));
    let levels = profile.levels();
    let usual =
        |label: &String| levels.get(&level_key(label)).map_or(&**label, |level| level.spellings[0]).nfc().collect();
    labels.iter().map(usual).collect()
}

impl Profile {
    #[inline]
    pub fn add(&mut self, line: u64, cell: &str) {
        if is_missing(cell) {
            if may_be_level(cell) {
                *self.seen.entry(cell.into()).or_default() += 1;
            }
            return;
        }
        let is_word = !self.add_value(line, cell);
        self.words += usize::from(is_word);
        if self.is_full && self.words == 0 {
            return;
        }
        self.looked_up += usize::from(!self.is_full);
        let (distinct, most) = match is_word {
            true => (&mut self.distinct_words, MOST_WORDS),
            false => (&mut self.distinct_values, if self.wants_levels { MOST_WORDS } else { MOST_NUMBERS }),
        };
        if let Some(count) = self.seen.get_mut(cell) {
            *count += 1;
        } else if *distinct < most {
            *distinct += 1;
            self.seen.insert(cell.into(), 1);
        } else {
            self.is_full = true;
        }
    }

    /// Counts the cell if it is a number or a date.
    #[inline]
    fn add_value(&mut self, line: u64, cell: &str) -> bool {
        let mut readings = number(cell);
        if readings == UNREADABLE {
            let days = date(cell);
            if days != UNREADABLE {
                self.dates.add(days, line, cell);
                for (span, day) in self.spans.iter_mut().zip(days) {
                    *span = day.map(|day| span.map_or((day, day), |span| (span.0.min(day), span.1.max(day)))).or(*span);
                }
                return true;
            }
            let Some((amount, unit)) = quantity(cell) else { return false };
            if self.with_unit == 0 {
                self.unit = unit.into();
            }
            self.with_unit += 1;
            self.has_other_units |= self.unit != unit;
            readings = amount;
        }
        self.numbers.add(readings, line, cell);
        let value = readings[0].or(readings[1]).unwrap_or_default();
        self.has_fractions |= value as i64 as f64 != value;
        self.breaks_count |= self.previous.map_or(value != 0.0 && value != 1.0, |previous| value != previous + 1.0);
        self.previous = Some(value);
        true
    }

    /// The number of cells that are not missing.
    pub fn filled(&self) -> usize {
        self.numbers.count + self.dates.count + self.words
    }

    /// Whether the cells are 0, 1, 2, ... or 1, 2, 3, ...
    pub fn counts_up(&self) -> bool {
        !self.breaks_count && self.numbers.count == self.filled()
    }

    /// Whether at most one cell in ten repeats an earlier one.
    pub fn is_nearly_unique(&self) -> bool {
        10 * (self.distinct_values + self.distinct_words) >= 9 * self.looked_up
    }

    /// Whether numbers are the rule, so that anything else in the column is a mistake.
    pub fn is_numeric(&self) -> bool {
        // A few phrases such as `1st` and `2nd`, or `1 year` and `2 years`, are levels.
        let are_phrases = self.has_other_units && !self.usual_unit().is_empty() && self.distinct_values <= 20;
        let outnumber = 2 * self.numbers.count >= self.filled();
        let vary_more = self.numbers.count > self.dates.count && self.distinct_values > 10.max(4 * self.distinct_words);
        self.numbers.count > 0 && !are_phrases && (outnumber || vary_more)
    }

    /// The unit that most numbers have, or nothing.
    pub fn usual_unit(&self) -> &str {
        if 2 * self.with_unit > self.numbers.count { &self.unit } else { "" }
    }

    /// Whether dates are the rule.
    pub fn is_dates(&self) -> bool {
        self.dates.count > 0 && 2 * self.dates.count >= self.filled()
    }

    /// The distinct numbers that were remembered.
    pub fn distinct_numbers(&self) -> Vec<f64> {
        self.seen.keys().map(|cell| number(cell)).filter_map(|readings| readings[0].or(readings[1])).collect()
    }

    /// The levels by their keys.
    pub fn levels(&self) -> BTreeMap<String, Level<'_>> {
        // Beside `EU` or `APAC`, `NA` is North America or Namibia.
        let is_region = |cell: &str| {
            matches!(cell, "EMEA" | "APAC")
                || cell.len() == 2 && cell.bytes().all(|byte| byte.is_ascii_uppercase()) && !matches!(cell, "NA" | "NO")
        };
        let has_regions = self.seen.keys().any(|cell| is_region(cell));
        let is_level = |cell: &str| if cell == "NA" { has_regions } else { self.words > 0 || !is_missing(cell) };
        let mut cells: Vec<_> = self.seen.iter().filter(|entry| is_level(entry.0)).collect();
        // Between equally common spellings the plainer wins: the shorter, or the one in small letters.
        cells.sort_unstable_by_key(|&(cell, count)| (Reverse(count), cell.len(), Reverse(cell)));
        let mut levels = BTreeMap::new();
        for (cell, count) in cells {
            let level = levels.entry(level_key(cell)).or_insert(Level { spellings: Vec::new(), count: 0 });
            level.spellings.push(&**cell);
            level.count += count;
        }
        levels
    }
}
