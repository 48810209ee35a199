//! Dates as people write them, read as days since 1970-01-01 UTC.

use jiff::civil::{Date, Time};
use serde::{Deserialize, Serialize};

use super::cell::{Readings, UNREADABLE};

/// How to read 01/02/2024.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DateOrder {
    /// As the first of February.
    DayFirst,
    /// As the second of January.
    MonthFirst,
}

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

#[derive(Clone, Copy)]
enum Part {
    /// Four digits.
    Year(i16),
    /// One or two digits.
    Small(i8),
    /// A month's name.
    Month(i8),
}

/// The place of a name, or of its first three or more letters, among `names`.
fn find_name(names: &str, word: &str) -> Option<usize> {
    let is_start = |name: &str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.split(' ').position(|name| word.len() >= 3 && is_start(name))
}

fn part(word: &str) -> Option<Part> {
    if !word.starts_with(|letter: char| letter.is_ascii_digit()) {
        return find_name(MONTHS, word).map(|month| Part::Month(month as i8 + 1));
    }
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ordinal| word.strip_suffix(ordinal)).unwrap_or(word);
    match digits.len() {
        4 => digits.parse().ok().map(Part::Year),
        1 | 2 => digits.parse().ok().map(Part::Small),
        _ => None,
    }
}

/// The cell as a date, with or without a time of day.
pub(super) fn date(cell: &str) -> Readings {
    let is_plausible = (6..=48).contains(&cell.len()) && cell.bytes().any(|byte| byte.is_ascii_digit());
    is_plausible.then(|| read(cell)).flatten().unwrap_or(UNREADABLE)
}

fn read(cell: &str) -> Option<Readings> {
    use Part::{Month, Small, Year};
    let (text, time) = match cell.find(':') {
        Some(colon) => {
            let start = cell[..colon].rfind([' ', 'T'])?;
            (&cell[..start], time_of_day(&cell[start + 1..])?)
        }
        None => (cell, 0.0),
    };
    let words = text.split([' ', '-', '/', '.', ',', '年', '月', '日']).filter(|word| !word.is_empty());
    let mut parts: Vec<Part> =
        words.filter(|word| find_name(WEEKDAYS, word).is_none()).map(part).collect::<Option<_>>()?;
    if let [Small(_) | Month(_), _, last @ Small(_)] = &mut parts[..]
        && let Small(year) = *last
        // 1.2.10 and 1-2-10 are more often a version or a code.
        && (text.len() >= 8 || text.contains('/'))
    {
        *last = Year(i16::from(year) + if year < 50 { 2000 } else { 1900 });
    }
    let days = |year, month, day| {
        let since = Date::new(year, month, day).ok()?.duration_since(Date::constant(1970, 1, 1));
        Some(since.as_secs_f64() / 86_400.0 + time)
    };
    Some(match parts[..] {
        [Small(first), Small(second), Year(year)] if !text.contains('.') => {
            [days(year, second, first), days(year, first, second)]
        }
        [Year(year), Small(month) | Month(month), Small(day)]
        | [Small(day), Small(month) | Month(month), Year(year)]
        | [Month(month), Small(day), Year(year)] => [days(year, month, day); 2],
        [Month(month), Year(year)] | [Year(year), Month(month)] => [days(year, month, 1); 2],
        [Year(year @ 1800..2200), Small(month)] if text.len() == 7 => [days(year, month, 1); 2],
        _ => UNREADABLE,
    })
}

/// `9:30`, `9:30:15.5 PM` or `21:30+02:00`, in days after midnight UTC.
pub(super) fn time_of_day(text: &str) -> Option<f64> {
    let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != ':' && letter != '.');
    let (clock, rest) = text.split_at(end.unwrap_or(text.len()));
    let mut fields = clock.splitn(3, ':');
    let (mut hour, minute): (i8, i8) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let second = fields.next().map_or(Ok(0.0), str::parse::<f64>).ok().filter(|&second| second < 61.0)?;
    let rest = rest.trim().to_ascii_uppercase();
    let mut zone = rest.as_str();
    for (half, start) in [("AM", 0), ("PM", 12)] {
        if let Some(after) = zone.strip_prefix(half).filter(|_| hour <= 12) {
            (hour, zone) = (hour % 12 + start, after.trim_start());
        }
    }
    let offset = match zone.trim_start_matches("UTC").trim_start_matches("GMT").replace(':', "").as_str() {
        "" | "Z" => 0,
        offset if offset.starts_with(['+', '-']) && offset.len() == 3 => 60 * offset.parse::<i32>().ok()?,
        offset if offset.starts_with(['+', '-']) && offset.len() == 5 => {
            offset.parse::<i32>().ok().map(|digits| digits / 100 * 60 + digits % 100)?
        }
        _ => return None,
    };
    let since = Time::new(hour, minute, 0, 0).ok()?.duration_since(Time::midnight());
    Some((since.as_secs_f64() + second - 60.0 * f64::from(offset)) / 86_400.0)
}
