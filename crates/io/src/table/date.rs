//! Dates as people write them, read as days since 1970-01-01 UTC. Nothing here allocates.

use serde::{Deserialize, Serialize};

/// How to read 01/02/03.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DateOrder {
    /// As 1 February 2003.
    DayFirst,
    /// As 2 January 2003.
    MonthFirst,
    /// As 3 February 2001.
    YearFirst,
}

/// A cell that is a date under at least one order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Dates {
    /// Its value under each [`DateOrder`].
    pub days: [Option<f64>; 3],
    /// What stands between its parts, if they are bare numbers whose order is open.
    pub separator: Option<char>,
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
    if word.len() < 3 || word.as_bytes()[0].is_ascii_digit() {
        return None;
    }
    names.split(' ').position(|name| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word)))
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

/// `None` for a day that the Gregorian calendar lacks. This is all that a service needs of a
/// calendar, so it does not have to build a library for it.
fn days_since_1970(year: i16, month: i8, day: i8) -> Option<f64> {
    // Years start in March here, so that a leap day comes last (Hinnant's `days_from_civil`).
    let first_of = |month: i32| {
        let year = i32::from(year) - i32::from(month < 3);
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        365 * year + leap_days + (153 * ((month + 9) % 12) + 2) / 5 - 719_468
    };
    let days = first_of(month.into()) + i32::from(day) - 1;
    ((1..=12).contains(&month) && day >= 1 && days < first_of(i32::from(month) + 1)).then_some(days.into())
}

/// The cell as a date, with or without a time of day.
pub(super) fn date(cell: &str) -> Option<Dates> {
    use Part::{Month, Small, Year};
    if !(6..=48).contains(&cell.len()) || !cell.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if let Some(days) = compact(cell) {
        return Some(Dates { days: [Some(days); 3], separator: None });
    }
    let (text, time) = match cell.find(':') {
        Some(colon) => {
            let start = cell[..colon].rfind([' ', 'T'])?;
            (&cell[..start], time_of_day(&cell[start + 1..])?)
        }
        None => (cell, 0.0),
    };
    let mut parts = [Small(0); 3];
    let mut count = 0;
    for word in text.split([' ', '-', '/', '.', ',', '年', '月', '日']) {
        if !word.is_empty() && find_name(WEEKDAYS, word).is_none() {
            *parts.get_mut(count)? = part(word)?;
            count += 1;
        }
    }
    let on = |year, month, day| Some(days_since_1970(year, month, day)? + time);
    let full = |year: i8| i16::from(year) + if year < 50 { 2000 } else { 1900 };
    // 1.2.10 and 1-2-10 are more often a version or a code.
    let may_be_short = text.len() >= 8 || text.contains('/');
    let open = text.chars().find(|letter| matches!(letter, '-' | '/' | '.'));
    let has_one_mark = || text.matches(['-', '/', '.']).count() == 1;
    let (days, separator) = match parts[..count] {
        // As `15.5 6`, which is two numbers.
        [Small(_), Small(_), Small(_) | Year(_)] if has_one_mark() => return None,
        [Small(a), Small(b), Year(year)] => ([on(year, b, a), on(year, a, b), None], open),
        [Small(a), Small(b), Small(c)] if may_be_short => {
            ([on(full(c), b, a), on(full(c), a, b), on(full(a), b, c)], open)
        }
        [Small(a), Month(month), Small(c)] if may_be_short => {
            ([on(full(c), month, a), on(full(c), month, a), on(full(a), month, c)], None)
        }
        [Month(month), Small(day), Small(year)] if may_be_short => ([on(full(year), month, day); 3], None),
        [Year(year), Small(month) | Month(month), Small(day)]
        | [Small(day), Month(month), Year(year)]
        | [Month(month), Small(day), Year(year)] => ([on(year, month, day); 3], None),
        [Month(month), Year(year)] | [Year(year), Month(month)] => ([on(year, month, 1); 3], None),
        [Year(year @ 1800..2200), Small(month)] if text.len() == 7 => ([on(year, month, 1); 3], None),
        _ => return None,
    };
    (days != [None; 3]).then_some(Dates { days, separator })
}

/// ISO 8601's basic format: `20240131T0930` or `20240131T093015.5Z`.
fn compact(cell: &str) -> Option<f64> {
    let (day, time) = (cell.get(..8)?, cell.get(8..)?.strip_prefix('T')?);
    let (clock, zone) = split_clock(time);
    day.bytes().all(|byte| byte.is_ascii_digit()).then_some(())?;
    let days = days_since_1970(day[..4].parse().ok()?, day[4..6].parse().ok()?, day[6..].parse().ok()?)?;
    Some(days + clock_time(clock.get(..2)?, clock.get(2..4)?, clock.get(4..).filter(|rest| !rest.is_empty()), zone)?)
}

/// `9:30`, `9:30:15.5 PM` or `21:30+02:00`, in days after midnight UTC.
pub(super) fn time_of_day(text: &str) -> Option<f64> {
    let (clock, rest) = split_clock(text);
    let mut fields = clock.splitn(3, ':');
    clock_time(fields.next()?, fields.next()?, fields.next(), rest)
}

fn split_clock(text: &str) -> (&str, &str) {
    let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != ':' && letter != '.');
    text.split_at(end.unwrap_or(text.len()))
}

/// `rest` is AM or PM, a zone, or both.
fn clock_time(hour: &str, minute: &str, second: Option<&str>, rest: &str) -> Option<f64> {
    fn after<'a>(text: &'a str, word: &str) -> Option<&'a str> {
        text.get(..word.len()).filter(|start| start.eq_ignore_ascii_case(word)).map(|_| text[word.len()..].trim_start())
    }
    let mut hour: u8 = hour.parse().ok()?;
    let second = second.map_or(Ok(0.0), str::parse::<f64>).ok().filter(|&second| second < 61.0)?;
    let mut zone = rest.trim();
    for (half, start) in [("AM", 0), ("PM", 12)] {
        if let Some(rest) = after(zone, half).filter(|_| hour <= 12) {
            hour = hour % 12 + start;
            zone = rest;
        }
    }
    let zone = ["UTC", "GMT", "Z"].iter().find_map(|name| after(zone, name)).unwrap_or(zone);
    let minute = minute.parse::<u8>().ok().filter(|&minute| minute < 60 && hour < 24)?;
    let seconds = 3600.0 * f64::from(hour) + 60.0 * f64::from(minute) + second;
    Some((seconds - 60.0 * offset_minutes(zone)?) / 86_400.0)
}

/// Nothing, `+02`, `-0530` or `+05:30`.
fn offset_minutes(zone: &str) -> Option<f64> {
    if zone.is_empty() {
        return Some(0.0);
    }
    let digits = zone.strip_prefix(['+', '-'])?;
    let hours: u8 = digits.get(..2)?.parse().ok()?;
    let minutes: u8 = match digits[2..].trim_start_matches(':') {
        "" => 0,
        minutes if minutes.len() == 2 => minutes.parse().ok()?,
        _ => return None,
    };
    Some((60.0 * f64::from(hours) + f64::from(minutes)) * if zone.starts_with('-') { -1.0 } else { 1.0 })
}
