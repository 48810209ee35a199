//! Single records, as a service gets them.

use std::fmt::Write;

use mercer_models::kernels::{Row, Shape};

use super::cell::trimmed;
use super::rule::{Entry, Reading, Rule};
use super::tally::Oddity;
use super::{Encoding, Error, Header, Result, Tally, counted};

/// One field of a record.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value. `None` and NaN convert to it.
    Missing,
    /// A number in the column's unit, or a level that is a number.
    Number(f64),
    /// 1 or 0 in a column of numbers, and otherwise a level such as `true` or `yes`.
    Flag(bool),
    /// A moment, in days since 1970-01-01 UTC.
    Days(f64),
    /// A cell as the training file would have it: a level, a string, a number or a date.
    Text(&'a str),
}

macro_rules! from_numbers {
    ($($type:ty),*) => {$(
        impl From<$type> for Value<'_> {
            fn from(number: $type) -> Self {
                let number = number as f64;
                if number.is_nan() { Self::Missing } else { Self::Number(number) }
            }
        }
    )*};
}

from_numbers!(f64, f32, i8, i16, i32, i64, u8, u16, u32, u64, usize);

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// What a model does with one field.
#[derive(Debug, Clone)]
enum Field {
    Unread,
    Text,
    /// It becomes the features from this place on.
    Features(usize, Rule),
}

/// An [`Encoding`] prepared for records with the same fields. Keep one for each thread.
///
/// Text is read by the conventions of training, whatever else the record holds. Encoding
/// allocates nothing, except for an error and to hold a string that is the longest so far.
#[derive(Debug, Clone)]
pub struct RecordEncoder {
    names: Vec<String>,
    fields: Vec<Field>,
    is_text: bool,
    /// The last record: its features or its string, and what was odd about each field.
    numbers: Vec<f64>,
    text: String,
    oddities: Vec<Option<Oddity>>,
}

/// A record as a model's input.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a>(&'a RecordEncoder);

impl RecordEncoder {
    /// An encoder for records with these fields, in this order. They match the training columns by
    /// name, and extra ones are ignored. It fails if one that the model reads is absent.
    pub fn new<S: AsRef<str>>(encoding: &Encoding, fields: impl IntoIterator<Item = S>) -> Result<Self> {
        let header = Header::named(fields);
        let mut fields = vec![Field::Unread; header.names.len()];
        let mut width = 0;
        let mut capacity = 1024;
        for (feature, place) in encoding.features.iter().zip(encoding.places(&header)?) {
            let rule = Rule::new(&feature.kind, encoding.decimal);
            if let Some(Rule::OneHot { levels, .. }) = &rule {
                capacity = capacity.max(levels.key_capacity());
            }
            fields[place] = rule.map_or(Field::Text, |rule| Field::Features(width, rule));
            width += feature.kind.width();
        }
        Ok(Self {
            oddities: vec![None; fields.len()],
            names: header.names,
            fields,
            is_text: encoding.shape() == Shape::Text,
            numbers: vec![0.0; width],
            // Filled, since a clone keeps only the room that is in use.
            text: " ".repeat(capacity),
        })
    }

    /// The names of the fields, in order.
    pub fn fields(&self) -> &[String] {
        &self.names
    }

    /// Whether the model reads the field at this place.
    pub fn reads(&self, field: usize) -> bool {
        !matches!(self.fields.get(field), None | Some(Field::Unread))
    }

    /// Encodes a value for each field.
    pub fn encode<'v, V: Into<Value<'v>>>(&mut self, values: impl IntoIterator<Item = V>) -> Result<Record<'_>> {
        self.numbers.fill(0.0);
        let mut count = 0;
        for value in values {
            match self.fields.get(count) {
                None | Some(Field::Unread) => {}
                Some(Field::Text) => write_text(value.into(), &mut self.text),
                Some(Field::Features(start, rule)) => {
                    let entry = entry(rule, value.into(), &self.names[count], &mut self.text)?;
                    entry.write(&mut self.numbers[*start..start + rule.width()]);
                    self.oddities[count] = entry.oddity;
                }
            }
            count += 1;
        }
        if count != self.fields.len() {
            let (values, fields) = (counted(count, "value"), counted(self.fields.len(), "field"));
            return Err(Error::Mismatch(format!("the record has {values} for {fields}; give one for each")));
        }
        Ok(Record(self))
    }
}

fn write_text(value: Value<'_>, text: &mut String) {
    text.clear();
    _ = match value {
        Value::Missing => Ok(()),
        Value::Number(number) | Value::Days(number) => write!(text, "{number}"),
        Value::Flag(flag) => write!(text, "{flag}"),
        Value::Text(cell) => text.write_str(trimmed(cell)),
    };
}

fn entry(rule: &Rule, value: Value<'_>, name: &str, key: &mut String) -> Result<Entry> {
    let is_date = matches!(rule, Rule::Value { reading: Reading::Date { .. }, .. });
    let problem = match value {
        Value::Text(cell) => {
            let cell = trimmed(cell);
            let fault = |reading: &Reading| reading.fault(None, name, cell, ("correct it or leave it empty", None));
            return rule.of_text(cell, key).map_err(fault);
        }
        Value::Missing => return Ok(rule.of_number(f64::NAN)),
        Value::Number(number) | Value::Days(number) if number.is_infinite() => "is not finite; correct it",
        Value::Days(days) if is_date => return Ok(rule.of_number(days)),
        Value::Days(_) => "is a date, but the column holds none",
        _ if is_date => "is not a date such as 2024-01-31",
        Value::Number(number) => return Ok(rule.of_number(number)),
        Value::Flag(flag) => return Ok(rule.of_flag(flag, key)),
    };
    write_text(value, key);
    Err(Error::Cell { line: None, column: name.into(), value: key.clone(), problem: problem.into(), setting: None })
}

impl<'a> Record<'a> {
    /// What to give to the model's `predict_row`.
    pub fn row(self) -> Row<'a> {
        if self.0.is_text { Row::Text(&self.0.text) } else { Row::Dense(&self.0.numbers) }
    }

    fn fields_that(self, holds: fn(Oddity) -> bool) -> impl Iterator<Item = &'a str> {
        let fields = self.0.names.iter().zip(&self.0.oddities);
        fields.filter(move |field| field.1.is_some_and(holds)).map(|field| field.0.as_str())
    }

    /// The fields whose category has no feature of its own, as training saw it never or seldom.
    pub fn unseen(self) -> impl Iterator<Item = &'a str> {
        self.fields_that(|oddity| matches!(oddity, Oddity::Unseen | Oddity::Rare))
    }

    /// The fields that are missing, and that the model will fill in.
    pub fn imputed(self) -> impl Iterator<Item = &'a str> {
        self.fields_that(|oddity| oddity == Oddity::Missing)
    }

    /// Counts what was odd about it, for notes on many records.
    pub fn add_to(self, tally: &mut Tally) {
        for (field, oddity) in self.0.oddities.iter().enumerate() {
            oddity.inspect(|&oddity| tally.count(oddity, field, 1));
        }
    }
}

impl<'a> From<Record<'a>> for Row<'a> {
    fn from(record: Record<'a>) -> Self {
        record.row()
    }
}
