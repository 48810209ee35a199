//! What one cell may mean: nothing, a number, or a number with a unit. Nothing here allocates.

use serde::{Deserialize, Serialize};

use super::date::{date, time_of_day};

/// A cell's value under each [`Decimal`] mark. Which one holds is decided from the whole file.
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

/// What programs write for "no value". pandas reads these as NaN too, so a model answers alike for
/// a file and for the data frame of that file.
const GAPS: [&str; 18] = [
    "NA", "?", "NaN", "nan", "N/A", "n/a", "None", "NULL", "null", "#N/A", "#NA", "#N/A N/A", "<NA>", "-NaN", "-nan",
    "NaT", "n.a.", "\\N",
];

/// The cell without the spaces around it.
#[inline]
pub(super) fn trimmed(cell: &str) -> &str {
    let bytes = cell.as_bytes();
    if bytes.first().is_some_and(u8::is_ascii_graphic) && bytes.last().is_some_and(u8::is_ascii_graphic) {
        return cell;
    }
    cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0')
}

/// Whether a trimmed cell has no value in any column. Case matters here: `Na` is sodium.
#[inline]
pub(super) fn is_gap(cell: &str) -> bool {
    cell.is_empty() || cell.len() <= 8 && !cell.as_bytes()[0].is_ascii_digit() && GAPS.contains(&cell)
}

/// Whether a trimmed cell is empty, or a mark for a missing number in any letter case.
#[inline]
pub fn is_missing(cell: &str) -> bool {
    cell.is_empty()
        || cell.len() <= 8
            && !cell.as_bytes()[0].is_ascii_digit()
            && GAPS.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// Whether a trimmed cell can be read as a number or a date, as a column's name seldom can.
pub fn is_value(cell: &str) -> bool {
    !is_missing(cell) && (number(cell) != UNREADABLE || date(cell).is_some() || quantity(cell).is_some())
}

/// ASCII for a full-width letter, an odd space or the minus sign.
pub(super) fn narrow(letter: char) -> char {
    match letter {
        '\u{ff01}'..='\u{ff5e}' => char::from((letter as u32 - 0xfee0) as u8),
        '−' => '-',
        _ if letter.is_whitespace() => ' ',
        _ => letter,
    }
}

/// The cell as a number.
#[inline]
pub(super) fn number(cell: &str) -> Readings {
    match fast_float2::parse::<f64, _>(cell) {
        Ok(value) => [Some(value), under_comma(cell, value)],
        Err(_) if !cell.ends_with(char::is_numeric) => UNREADABLE,
        Err(_) => [grouped(cell, '.', ','), grouped(cell, ',', '.')],
    }
}

/// What a cell that is `value` as it stands would be if points grouped thousands.
#[inline]
pub(super) fn under_comma(cell: &str, value: f64) -> Option<f64> {
    match cell.bytes().position(|byte| byte == b'.') {
        None => Some(value),
        Some(point) if cell.len() - point == 4 && point <= 4 => grouped(cell, ',', '.'),
        Some(_) => None,
    }
}

/// A number with this decimal mark, whose thousands may be grouped by `group`, spaces or apostrophes.
fn grouped(cell: &str, mark: char, group: char) -> Option<f64> {
    let mut bare = [0; 64];
    let mut len = 0;
    // The digits since the last separator, the separators so far, and whether the mark has passed.
    let (mut digits, mut separators, mut is_fraction) = (0, 0, false);
    for letter in cell.chars().map(narrow) {
        if !is_fraction && (letter == group || matches!(letter, ' ' | '\'' | '’')) {
            // Groups of two are how lakhs and crores are written.
            let is_sound = match separators {
                0 => (1..=3).contains(&digits) && bare[len - digits] != b'0',
                _ => digits == 3 || digits == 2 && group == ',',
            };
            is_sound.then_some(())?;
            digits = 0;
            separators += 1;
            continue;
        }
        let byte = match letter {
            _ if letter == mark => b'.',
            '0'..='9' | '+' | '-' | 'e' | 'E' => letter as u8,
            _ => return None,
        };
        is_fraction |= letter == mark;
        digits += usize::from(!is_fraction && byte.is_ascii_digit());
        *bare.get_mut(len)? = byte;
        len += 1;
    }
    (separators == 0 || digits == 3).then(|| fast_float2::parse(&bare[..len]).ok())?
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
