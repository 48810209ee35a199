//! The declarations above `@data`.

use std::borrow::Cow;
use std::io::{BufRead, Read};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::fmt::strtime::BrokenDownTime;

use super::Arff;
use super::tokens::Tokens;
use crate::table::read::{Declared, Layout};
use crate::table::{self, Header, MAX_COLUMNS, MAX_ROW_BYTES, quoted};
use crate::{Error, Result, Setting, Source};

#[derive(Debug)]
pub(super) struct Attribute {
    name: String,
    pub kind: Type,
}

#[derive(Debug)]
pub(super) enum Type {
    Number,
    Levels {
        first: String,
        all: HashSet<String>,
    },
    /// The pattern as `strftime` has it, if one is declared.
    Date(Option<String>),
    Words,
}

pub(crate) fn layout(source: &Source) -> Result<Layout> {
    let mut text = source.text()?;
    let mut attributes = Vec::new();
    let mut bytes = Vec::new();
    let mut line = 0;
    loop {
        bytes.clear();
        line += 1;
        if text.by_ref().take(MAX_ROW_BYTES as u64).read_until(b'\n', &mut bytes)? == 0 {
            return Err(Error::Format("there is no line `@data`; add it, and the rows below it".into()));
        }
        if !bytes.ends_with(b"\n") {
            return Err(Error::on_line(
                line,
                format!("the line is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20),
            ));
        }
        // Old files have comments in other encodings.
        if bytes.trim_ascii().first().is_none_or(|&byte| byte == b'%') {
            continue;
        }
        let not_text = |_| Error::on_line(line, "the text is not UTF-8; name its encoding").advising(Setting::Encoding);
        let mut tokens = Tokens::new(str::from_utf8(&bytes).map_err(not_text)?);
        let at_line = |problem| Error::on_line(line, problem);
        match tokens.next(" \t").map_err(at_line)?.to_lowercase().as_str() {
            "@relation" => {}
            "@attribute" => attributes.push(Attribute::parse(tokens).map_err(at_line)?),
            "@data" if !attributes.is_empty() => break,
            other => {
                return Err(at_line(format!(
                    "{} is not ARFF, which has @relation, each @attribute and then @data; remove it",
                    quoted(other)
                )));
            }
        }
        if attributes.len() > MAX_COLUMNS {
            return Err(table::Error::TooWide { found: attributes.len(), what: "or more columns" }.into());
        }
    }
    let declared = attributes.iter().map(|attribute| match attribute.kind {
        Type::Number => Declared::Number,
        Type::Levels { .. } => Declared::Levels,
        Type::Date(_) => Declared::Date,
        Type::Words => Declared::Words,
    });
    Ok(Layout {
        header: Header::named(attributes.iter().map(|attribute| &attribute.name)),
        declared: declared.collect(),
        dialect: Arc::new(Arff { attributes }),
        skip: line,
        notes: Vec::new(),
    })
}

impl Attribute {
    /// From what follows `@attribute`.
    fn parse(mut tokens: Tokens<'_>) -> Result<Self, String> {
        let name = tokens.next(" \t{")?.into_owned();
        if tokens.skip('{') {
            let levels: Vec<String> = tokens.list(",}")?.iter().map(|level| level.trim().into()).collect();
            if !tokens.skip('}') {
                return Err(format!("the levels of {} lack their closing brace; put them on one line", quoted(&name)));
            }
            return Ok(Self {
                name,
                kind: Type::Levels { first: levels[0].clone(), all: levels.into_iter().collect() },
            });
        }
        let kind = match tokens.next(" \t[")?.to_lowercase().as_str() {
            "numeric" | "real" | "integer" => Type::Number,
            "string" => Type::Words,
            "date" if tokens.is_over() => Type::Date(None),
            "date" => Type::Date(Some(strftime_pattern(&tokens.next("")?)?)),
            other => {
                let remedy = "declare it as numeric, string, date or a list of levels";
                return Err(format!("{} has the type {}, which is not read; {remedy}", quoted(&name), quoted(other)));
            }
        };
        Ok(Self { name, kind })
    }

    /// A value as a table's cell, if it is of this type.
    pub fn cell<'a>(&self, value: Cow<'a, str>) -> Result<Cow<'a, str>, String> {
        let misfit = |what: &str| format!("{} is not {what} of {}; correct one", quoted(&value), quoted(&self.name));
        match &self.kind {
            _ if value.is_empty() => Ok(value),
            Type::Levels { all, .. } if !all.contains(value.trim()) => Err(misfit("among the declared levels")),
            Type::Date(Some(pattern)) => {
                Ok(iso_date(&value, pattern).ok_or_else(|| misfit("in the date format"))?.into())
            }
            _ => Ok(value),
        }
    }
}

/// A pattern of Java's `SimpleDateFormat`, in the terms of `strftime`.
fn strftime_pattern(java: &str) -> Result<String, String> {
    let mut pattern = String::new();
    for (part, is_literal) in java.split('\'').zip([false, true].into_iter().cycle()) {
        let letters: Vec<char> = part.chars().collect();
        for run in letters.chunk_by(|a, b| a == b) {
            match (run[0], run.len()) {
                (sign, _) if is_literal || !sign.is_ascii_alphabetic() => {
                    pattern += &run.iter().collect::<String>().replace('%', "%%");
                }
                (letter, len) => {
                    pattern += match (letter, len) {
                        ('y', 2) => "%y",
                        ('y', _) => "%Y",
                        ('M', ..3) => "%m",
                        ('M', 3) => "%b",
                        ('M', _) => "%B",
                        ('d', _) => "%d",
                        ('E', ..4) => "%a",
                        ('E', _) => "%A",
                        ('H', _) => "%H",
                        ('h', _) => "%I",
                        ('a', _) => "%p",
                        ('m', _) => "%M",
                        ('s', _) => "%S",
                        ('S', _) => "%f",
                        ('X', 3) => "%:z",
                        ('Z' | 'X', _) => "%z",
                        _ => return Err(format!("`{letter}` in a date format is not read; use yyyy-MM-dd HH:mm:ss")),
                    }
                }
            }
        }
    }
    Ok(pattern)
}

/// A date in ISO 8601 and UTC. What the pattern lacks is that of 1970-01-01 00:00.
fn iso_date(text: &str, pattern: &str) -> Option<String> {
    let parts = BrokenDownTime::parse(pattern, text).ok()?;
    let day =
        jiff::civil::Date::new(parts.year().unwrap_or(1970), parts.month().unwrap_or(1), parts.day().unwrap_or(1));
    let offset = jiff::SignedDuration::from_secs(parts.offset().map_or(0, |offset| offset.seconds().into()));
    Some(day.ok()?.to_datetime(parts.to_time().ok()?).checked_sub(offset).ok()?.to_string())
}
