//! The levels of a category, and which spellings are one level.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::cell::narrow;

/// Replaces `key` by what the spellings of one level have in common: `Red`, `RED` and `red.`, or
/// `2` and `2.0`.
///
/// Case is kept in codes, where it tells levels apart: those of one or two letters, such as the
/// genotypes `Aa` and `AA`, and those with a capital after a small letter.
fn write_key(cell: &str, key: &mut String) {
    let letters = || cell.nfc().map(narrow);
    let is_no = cell.strip_suffix('.').unwrap_or(cell).eq_ignore_ascii_case("no");
    let is_short = letters().filter(|letter| letter.is_alphabetic()).nth(2).is_none() && !is_no;
    let is_mixed = || letters().zip(letters().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    key.clear();
    if is_short || is_mixed() {
        key.extend(letters());
    } else {
        // Greek has two small sigmas for one capital.
        key.extend(letters().flat_map(char::to_lowercase).map(|letter| if letter == 'ς' { 'σ' } else { letter }));
    }
    match key.split_once('.') {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => key.truncate(whole.len()),
        Some((word, "")) if !word.is_empty() => key.truncate(word.len()),
        _ => {}
    }
}

/// See [`write_key`].
pub(super) fn level_key(cell: &str) -> String {
    let mut key = String::new();
    write_key(cell, &mut key);
    key
}

/// The place of each level.
#[derive(Debug, Clone, Default)]
pub(super) struct Levels {
    exact: HashMap<String, usize>,
    by_key: HashMap<String, usize>,
    /// The levels that are numbers, by the bits of their values.
    by_value: HashMap<u64, usize>,
    longest: usize,
}

impl Levels {
    pub fn new(names: &[String]) -> Self {
        let mut levels = Self::default();
        for (place, name) in names.iter().enumerate() {
            levels.exact.insert(name.clone(), place);
            levels.by_key.entry(level_key(name)).or_insert(place);
            if let Ok(value) = name.parse::<f64>() {
                levels.by_value.entry((value + 0.0).to_bits()).or_insert(place);
            }
            levels.longest = levels.longest.max(name.len());
        }
        levels
    }

    /// The most bytes of a cell that can be another spelling of a level.
    fn longest_spelling(&self) -> usize {
        4 * self.longest + 8
    }

    /// The capacity with which `key` never grows in [`Levels::find`].
    pub fn key_capacity(&self) -> usize {
        3 * self.longest_spelling()
    }

    /// The level that is spelt just so.
    pub fn find_exact(&self, cell: &str) -> Option<usize> {
        self.exact.get(cell).copied()
    }

    /// The level that a cell spells. `key` is working memory.
    pub fn find(&self, cell: &str, key: &mut String) -> Option<usize> {
        if let Some(place) = self.find_exact(cell) {
            return Some(place);
        }
        (cell.len() <= self.longest_spelling()).then(|| write_key(cell, key))?;
        self.by_key.get(key).copied()
    }

    /// The level that is this number.
    pub fn find_number(&self, value: f64) -> Option<usize> {
        self.by_value.get(&(value + 0.0).to_bits()).copied()
    }
}
