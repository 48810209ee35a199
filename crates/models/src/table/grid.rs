//! Column names, and rows of cells.

use foldhash::HashMap;
use mercer_kernels::registry::nearest;
use serde::{Deserialize, Serialize};

use super::cell::plain;
use super::{Error, Result, listed, quoted};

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
        let folded: String = plain(name).to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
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
                     header, say --header",
                    names.len()
                ),
                Some(near) => format!("the nearest name is {}", quoted(near)),
                None => format!("the columns are {}", listed(names.iter().map(|name| quoted(name)))),
            };
            Error::NoColumn { name: name.into(), hint }
        })?;
        place.ok_or_else(|| Error::RepeatedName(name.into()))
    }
}

/// Some rows of a file, as text.
#[derive(Debug, Clone, PartialEq)]
pub struct Table {
    width: usize,
    text: String,
    /// Where each cell starts in `text`, and where the last one ends.
    bounds: Vec<usize>,
    lines: Vec<u64>,
}

impl Table {
    /// A table without rows.
    pub fn new(width: usize) -> Self {
        Self { width, text: String::new(), bounds: vec![0], lines: Vec::new() }
    }

    /// Adds the row from `line` of its file, cut or padded to the table's width. Cells are trimmed.
    pub fn push<'a>(&mut self, line: u64, cells: impl IntoIterator<Item = &'a str>) {
        for cell in cells.into_iter().chain(std::iter::repeat("")).take(self.width) {
            self.text.push_str(cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0'));
            self.bounds.push(self.text.len());
        }
        self.lines.push(line);
    }

    /// Keeps the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.lines.truncate(rows);
        self.bounds.truncate(self.len() * self.width + 1);
        self.text.truncate(self.bounds[self.bounds.len() - 1]);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.text.len() + 8 * (self.bounds.len() + self.lines.len())
    }

    /// One cell.
    #[inline]
    pub fn cell(&self, row: usize, column: usize) -> &str {
        let place = row * self.width + column;
        &self.text[self.bounds[place]..self.bounds[place + 1]]
    }

    /// The line of the file on which a row starts.
    pub fn line(&self, row: usize) -> u64 {
        self.lines[row]
    }

    /// Whether every cell of a row is empty.
    pub fn is_blank(&self, row: usize) -> bool {
        self.bounds[row * self.width] == self.bounds[(row + 1) * self.width]
    }
}
