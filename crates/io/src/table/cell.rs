//! What one cell may mean: nothing, a number, or a level of a category.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::date::{date, time_of_day};

/// A cell's value under each of two conventions, in the order of [`Decimal`] or of
/// [`DateOrder`](super::DateOrder). Which one holds is decided from the whole file.
pub(super) type Readings = [Option<f64>; 2];

pub(super) const UNREADABLE: Readings = [None, None];

/// The decimal mark. The other one may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Whether a trimmed cell is empty, or one of the usual marks for a missing number.
#[inline]
pub fn is_missing(cell: &str) -> bool {
    const MARKS: [&str; 11] = ["na", "n/a", "n.a.", "nan", "nat", "null", "none", "?", "#n/a", "<na>", "\\n"];
    cell.is_empty()
        || cell.len() <= 4
            && !cell.as_bytes()[0].is_ascii_digit()
            && MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// Whether a mark for a missing number may prove to be a level: `NA` beside `EU`, or `None`.
pub(super) fn may_be_level(mark: &str) -> bool {
    mark == "NA" || mark.eq_ignore_ascii_case("none")
}

/// Whether a trimmed cell can be read as a number or a date, as a column's name seldom can.
pub fn is_value(cell: &str) -> bool {
    !is_missing(cell) && (number(cell) != UNREADABLE || date(cell) != UNREADABLE || quantity(cell).is_some())
}

/// The text with composed accents, and ASCII for full-width letters, odd spaces and the minus sign.
pub(super) fn plain(text: &str) -> String {
    let narrow = |letter: char| match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((letter as u32 - 0xfee0) as u8),
        '−' => '-',
        _ if letter.is_whitespace() => ' ',
        _ => letter,
    };
    text.nfc().map(narrow).collect()
}

/// The cell as a number.
#[inline]
pub(super) fn number(cell: &str) -> Readings {
    match fast_float2::parse::<f64, _>(cell) {
        Ok(value) => match cell.bytes().position(|byte| byte == b'.') {
            None => [Some(value); 2],
            Some(point) if cell.len() - point == 4 => [Some(value), grouped(cell, ',', '.')],
            Some(_) => [Some(value), None],
        },
        Err(_) if !cell.ends_with(char::is_numeric) => UNREADABLE,
        Err(_) => {
            let cell = plain(cell);
            [grouped(&cell, '.', ','), grouped(&cell, ',', '.')]
        }
    }
}

/// A number with this decimal mark, whose thousands may be grouped by `group`, spaces or apostrophes.
fn grouped(cell: &str, mark: char, group: char) -> Option<f64> {
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let groups = || whole.split([group, ' ', '\'', '’']);
    if let Some(last) = groups().skip(1).last() {
        let first = groups().next()?.trim_start_matches(['+', '-']);
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        // Groups of two are how lakhs and crores are written.
        let is_sound = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && last.len() == 3
            && groups().skip(1).all(|part| is_digits(part) && (part.len() == 3 || part.len() == 2 && group == ','));
        is_sound.then_some(())?;
    }
    let point = if cell.contains(mark) { "." } else { "" };
    fast_float2::parse(groups().chain([point, fraction]).collect::<String>()).ok()
}

/// The cell as a number with a unit: `$5`, `12%`, `39.1 mm`, or a time of day such as `9:30`.
pub(super) fn quantity(cell: &str) -> Option<(Readings, &str)> {
    const CURRENCIES: [char; 6] = ['$', '€', '£', '¥', '₹', '₩'];
    if let Some((_, minutes)) = cell.split_once(':') {
        let has_minutes = minutes.bytes().take_while(u8::is_ascii_digit).count() == 2;
        return time_of_day(cell).filter(|_| has_minutes).map(|days| ([Some(24.0 * days); 2], "hours"));
    }
    let (sign, unsigned) = cell.strip_prefix('-').map_or((1.0, cell), |rest| (-1.0, rest));
    let (readings, unit) = match unsigned.strip_prefix(CURRENCIES) {
        Some(rest) => {
            (number(rest.trim_start()).map(|value| Some(sign * value?)), &unsigned[..unsigned.len() - rest.len()])
        }
        None if unsigned.starts_with(|letter: char| letter.is_ascii_digit()) => {
            let digits = cell.trim_end_matches(|letter: char| !letter.is_ascii_digit());
            (number(digits), cell[digits.len()..].trim_start())
        }
        None => return None,
    };
    let is_unit = unit.len() <= 12
        && unit.starts_with(|letter: char| letter == '%' || !letter.is_ascii_punctuation() || letter == '$');
    (is_unit && readings != UNREADABLE).then_some((readings, unit))
}

/// What the spellings of one level have in common: `Red`, `RED` and `red.`, or `2` and `2.0`.
///
/// Case is kept in codes, where it tells levels apart: those of one or two letters, such as the
/// genotypes `Aa` and `AA`, and those with a capital after a small letter.
pub(super) fn level_key(cell: &str) -> String {
    let text = plain(cell);
    let text = match text.split_once('.') {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => whole,
        Some((word, "")) if !word.is_empty() => word,
        _ => &text,
    };
    let is_short = text.chars().filter(|letter| letter.is_alphabetic()).count() < 3 && !text.eq_ignore_ascii_case("no");
    let is_mixed = text.chars().zip(text.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    if is_short || is_mixed { text.into() } else { text.to_lowercase() }
}
