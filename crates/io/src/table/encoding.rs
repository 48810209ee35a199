//! What a model remembers of its training table.

use std::fmt;

use foldhash::HashSet;
use mercer_models::kernels::{Matrix, OwnedData, Row, Shape};
use serde::{Deserialize, Serialize};

use super::cell::trimmed;
use super::{DateOrder, Decimal, Error, Header, RecordEncoder, Result, counted, quoted};

/// The columns that a model reads, and the features that each becomes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub(super) header: Header,
    pub(super) features: Vec<Feature>,
    pub(super) targets: Vec<String>,
    /// The decimal mark of the training file as a whole, if it showed.
    pub(super) decimal: Option<Decimal>,
    /// What was guessed, filled in or left out in training, for people to read.
    pub notes: Vec<String>,
}

/// One column that a model reads.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    /// Its name in the training file.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

/// What a column holds. Model files may lack the fields that have a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A number.
    #[non_exhaustive]
    Number {
        /// What was written beside each, such as `$` or `mm`; usually nothing.
        unit: String,
        /// The decimal mark in training, if it showed.
        #[serde(default)]
        decimal: Option<Decimal>,
    },
    /// One of some levels. Each level is a feature that is 0 or 1.
    #[non_exhaustive]
    Category {
        /// The levels, each in its commonest spelling.
        levels: Vec<String>,
        /// Whether one more feature stands for all other levels.
        is_pooled: bool,
        /// Whether one more feature stands for a missing cell. If not, such a cell is imputed.
        #[serde(default)]
        has_missing: bool,
    },
    /// A date, as days since 1970-01-01 UTC.
    #[non_exhaustive]
    Date {
        /// The order of dates such as 01/02/2024 in training, if it showed.
        order: Option<DateOrder>,
        /// The same for dates such as 01.02.2024, which are otherwise day first.
        #[serde(default)]
        dotted_order: Option<DateOrder>,
        /// The earliest training date.
        first: f64,
        /// The latest training date.
        last: f64,
    },
    /// A string for a string kernel. It is the only feature.
    Text,
}

impl Kind {
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Category { levels, is_pooled, has_missing } => {
                levels.len() + usize::from(*is_pooled) + usize::from(*has_missing)
            }
            _ => 1,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number { unit, .. } if unit.is_empty() => write!(f, "number"),
            Self::Number { unit, .. } => write!(f, "number in {unit}"),
            Self::Category { levels, is_pooled, has_missing } => {
                match is_pooled {
                    true => write!(f, "the commonest {} levels, and the rest pooled", levels.len())?,
                    false => write!(f, "{}", counted(levels.len(), "level"))?,
                }
                write!(f, "{}", if *has_missing { ", or missing" } else { "" })
            }
            Self::Date { .. } => write!(f, "date"),
            Self::Text => write!(f, "text"),
        }
    }
}

impl Encoding {
    /// The encoding of named columns that all hold plain numbers, for a model that was not
    /// trained from a file.
    pub fn of_numbers(features: &[String], targets: Vec<String>) -> Self {
        let header = Header::named(features.iter().chain(&targets));
        let kind = Kind::Number { unit: String::new(), decimal: None };
        let feature = |name: &String| Feature { name: name.clone(), kind: kind.clone() };
        let features = header.names[..features.len()].iter().map(feature).collect();
        Self { header, features, targets, decimal: None, notes: Vec::new() }
    }

    /// The columns that are read, in the order of their features.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// The names of the target columns.
    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    /// The header of the training file.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// What an encoded row is.
    pub fn shape(&self) -> Shape {
        match &self.features[..] {
            [Feature { kind: Kind::Text, .. }] => Shape::Text,
            features => Shape::Numbers(features.iter().map(|feature| feature.kind.width()).sum()),
        }
    }

    /// Whether every column is a number, so that a bare matrix can stand for a table.
    pub fn is_numeric(&self) -> bool {
        self.features.iter().all(|feature| matches!(feature.kind, Kind::Number { .. }))
    }

    /// A name for each feature: the column's, or `column=level`.
    pub fn feature_names(&self) -> Vec<String> {
        let names = |Feature { name, kind }: &Feature| match kind {
            Kind::Category { levels, is_pooled, has_missing } => {
                let more = [is_pooled.then_some("(other)"), has_missing.then_some("(missing)")];
                let levels = levels.iter().map(String::as_str).chain(more.into_iter().flatten());
                levels.map(|level| format!("{name}={level}")).collect()
            }
            _ => vec![name.clone()],
        };
        self.features.iter().flat_map(names).collect()
    }

    /// The one-hot features, which [`Standardize`](mercer_models::preprocess::Standardize) should leave alone.
    pub fn indicators(&self) -> Vec<usize> {
        let kinds = self.features.iter().flat_map(|feature| std::iter::repeat_n(&feature.kind, feature.kind.width()));
        kinds.enumerate().filter(|entry| matches!(entry.1, Kind::Category { .. })).map(|entry| entry.0).collect()
    }

    /// The header of a new file, in the names of the training file.
    ///
    /// If either file has no header, columns go by place: the new file must have those of the
    /// training file, with or without its targets, or just those that are read.
    pub fn align(&self, header: &Header) -> Result<Header> {
        if header.is_named && self.header.is_named {
            return Ok(header.clone());
        }
        let all = self.header.names.clone();
        let unlabelled = all.iter().filter(|name| !self.targets.contains(name)).cloned().collect();
        let read = self.features.iter().map(|feature| feature.name.clone()).collect();
        let names = [all, unlabelled, read].into_iter().find(|names: &Vec<String>| names.len() == header.names.len());
        names.map(|names| Header { names, is_named: true, ..*header }).ok_or_else(|| {
            Error::Mismatch(format!(
                "without a header, columns go by place, but there are {} where training had {}; give the same \
                 columns, with or without the target",
                header.names.len(),
                self.header.names.len()
            ))
        })
    }

    /// The place in `header` of each column that is read.
    pub(super) fn places(&self, header: &Header) -> Result<Vec<usize>> {
        let index = header.index();
        let trained: HashSet<&String> = self.header.names.iter().collect();
        let mut is_read = vec![false; header.names.len()];
        let mut places = Vec::new();
        for Feature { name, .. } in &self.features {
            let place = index.find(name)?;
            // Loose matching must not let one column stand in for a namesake that is absent.
            let found = &header.names[place];
            if std::mem::replace(&mut is_read[place], true) || found != name && trained.contains(found) {
                let hint = format!("{} was another column in training", quoted(found));
                return Err(Error::NoColumn { name: name.clone(), hint, setting: None });
            }
            places.push(place);
        }
        Ok(places)
    }

    /// One row of features from (column name, raw value) pairs in any order. Extra ones are ignored.
    /// For many records, prepare a [`RecordEncoder`].
    pub fn encode_record<'a>(&self, record: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<OwnedData> {
        let (names, values): (Vec<_>, Vec<_>) = record.into_iter().unzip();
        let mut encoder = RecordEncoder::new(self, names)?;
        if values.iter().all(|value| trimmed(value).is_empty()) && !self.reads_blank_rows() {
            return Err(Error::NoRows("; every value is blank"));
        }
        Ok(match encoder.encode(values)?.row() {
            Row::Text(text) => OwnedData::Text(vec![text.into()]),
            row => OwnedData::F64(Matrix::from_fn(1, row.values().len(), |_, column| row.values()[column])),
        })
    }

    /// Whether a row of empty cells says something, because each of them is a level.
    pub(super) fn reads_blank_rows(&self) -> bool {
        self.features.iter().all(|feature| matches!(feature.kind, Kind::Category { has_missing: true, .. }))
    }
}
