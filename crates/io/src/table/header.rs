//! Column names, and finding a column by one.

use foldhash::HashMap;
use mercer_models::kernels::registry::nearest;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::cell::narrow;
use super::{Error, Result, listed, quoted};
use crate::Setting;

/// What is known of a file before its rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The name of each column.
    pub names: Vec<String>,
    /// Whether the file gave the names. If not, they are `1`, `2` and so on.
    pub is_named: bool,
    /// What stands between cells. It is a clue to the decimal mark.
    pub separator: char,
}

impl Header {
    /// Columns with these names. One without a name is called `unnamed_3` or the like.
    pub fn named<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Self {
        let name = |(name, number): (S, usize)| match name.as_ref().trim() {
            "" => format!("unnamed_{number}"),
            name => name.into(),
        };
        Self { names: names.into_iter().zip(1..).map(name).collect(), is_named: true, separator: ',' }
    }

    /// Columns that are known by their places, counted from 1.
    pub fn numbered(width: usize) -> Self {
        Self { is_named: false, ..Self::named((1..=width).map(|number| number.to_string())) }
    }

    /// What is left of a name without its letter case, spaces and punctuation.
    pub fn fold(name: &str) -> String {
        let plain: String = name.nfc().map(narrow).collect();
        let folded: String = plain.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
        if folded.is_empty() { name.into() } else { folded }
    }

    /// The columns that a user listed: by name, by place from 1, or as `last`. An item that is not
    /// itself a name may hold several, with commas between them.
    pub fn find_all(&self, list: &[String]) -> Result<Vec<usize>> {
        if list.is_empty() {
            return Ok(Vec::new());
        }
        let (index, mut found) = (self.index(), Vec::new());
        let find = |name: &str| match index.find(name) {
            Err(error @ Error::NoColumn { .. }) => {
                let number = if name.eq_ignore_ascii_case("last") { Some(self.names.len()) } else { name.parse().ok() };
                number.filter(|number| (1..=self.names.len()).contains(number)).map(|number| number - 1).ok_or(error)
            }
            found => found,
        };
        for item in list {
            if item.contains(',') && !self.names.contains(item) {
                item.split(',').try_for_each(|name| find(name.trim()).map(|column| found.push(column)))?;
            } else {
                found.push(find(item.trim())?);
            }
        }
        Ok(found)
    }

    pub(super) fn index(&self) -> Index<'_> {
        let (mut exact, mut folded) = (HashMap::default(), HashMap::default());
        for (column, name) in self.names.iter().enumerate() {
            exact.entry(name.as_str()).and_modify(|place| *place = None).or_insert(Some(column));
            folded.entry(Self::fold(name)).and_modify(|place| *place = None).or_insert(Some(column));
        }
        Index { header: self, exact, folded }
    }
}

/// Finds columns by name. A name that several columns share has no place.
pub(super) struct Index<'a> {
    header: &'a Header,
    exact: HashMap<&'a str, Option<usize>>,
    folded: HashMap<String, Option<usize>>,
}

impl Index<'_> {
    /// The column of exactly this name, or else of another spelling of it.
    pub fn find(&self, name: &str) -> Result<usize> {
        let names = &self.header.names;
        let place = self.exact.get(name).or_else(|| self.folded.get(&Header::fold(name))).ok_or_else(|| {
            let hint = match nearest(name, names.iter().map(String::as_str)) {
                _ if !self.header.is_named => format!(
                    "the file has no header, so give a place from 1 to {}, or `last`; if the first row is a \
                     header, say so",
                    names.len()
                ),
                Some(near) => format!("the nearest name is {}", quoted(near)),
                None => format!("the columns are {}", listed(names.iter().map(|name| quoted(name)))),
            };
            Error::NoColumn { name: name.into(), hint, setting: (!self.header.is_named).then_some(Setting::Header) }
        })?;
        place.ok_or_else(|| Error::RepeatedName(name.into()))
    }
}
