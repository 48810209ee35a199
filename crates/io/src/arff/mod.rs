//! Weka's ARFF: a schema, and then dense or sparse rows.

mod schema;
mod tokens;

use std::borrow::Cow;

pub(crate) use schema::layout;
use schema::{Attribute, Type};
use tokens::Tokens;

use crate::table::read::pieces::{Cut, Dialect, line_end};
use crate::table::read::rows::Rows;
use crate::table::{counted, quoted};
use crate::{Error, Result};

#[derive(Debug)]
struct Arff {
    attributes: Vec<Attribute>,
}

impl Dialect for Arff {
    fn cut(&self, text: &[u8], least: usize, _: bool) -> Option<Cut> {
        Some(Cut::of(&text[..line_end(text, least)?]))
    }

    fn split(&self, text: String, first_line: u64) -> Result<Rows> {
        let mut rows = Rows::default();
        for (text, line) in text.lines().map(str::trim).zip(first_line..) {
            if !text.is_empty() && !text.starts_with('%') {
                let cells = self.cells(text).map_err(|problem| Error::on_line(line, problem))?;
                rows.push(line, cells.iter().map(|cell| &**cell));
            }
        }
        Ok(rows)
    }
}

const WEIGHTED: &str = "the row has a weight in braces, which is not read; make the weights an attribute";

impl Arff {
    /// A cell for each attribute. A missing one is empty.
    fn cells<'a>(&'a self, text: &'a str) -> Result<Vec<Cow<'a, str>>, String> {
        let values = match text.strip_prefix('{') {
            Some(items) => return self.sparse(items),
            None => self.dense(text)?,
        };
        self.attributes.iter().zip(values).map(|(attribute, value)| attribute.cell(value)).collect()
    }

    fn dense<'a>(&self, text: &'a str) -> Result<Vec<Cow<'a, str>>, String> {
        let width = self.attributes.len();
        let mut values = Tokens::new(text).list(",")?;
        if values.len() == width + 1 && values[width].is_empty() {
            values.pop();
        }
        if values.len() == width {
            return Ok(values);
        }
        if values.last().is_some_and(|last| last.starts_with('{')) {
            return Err(WEIGHTED.into());
        }
        // Weka takes white space for a comma too.
        Tokens::new(text).list(", \t").ok().filter(|spaced| spaced.len() == width).ok_or_else(|| {
            let (found, declared) = (counted(values.len(), "value"), counted(width, "attribute"));
            format!("the row has {found} for {declared}; give one for each, with `?` for a missing one")
        })
    }

    /// The cells of `index value, ...}`. A value that is left out is 0, or the first level.
    fn sparse<'a>(&'a self, items: &'a str) -> Result<Vec<Cow<'a, str>>, String> {
        let omitted = |attribute: &'a Attribute| match &attribute.kind {
            Type::Number => "0",
            Type::Levels { first, .. } => first.as_str(),
            Type::Date(_) => "1970-01-01",
            Type::Words => "",
        };
        let mut cells: Vec<Cow<'_, str>> = self.attributes.iter().map(|attribute| omitted(attribute).into()).collect();
        let mut tokens = Tokens::new(items);
        let mut least = 0;
        while !tokens.skip('}') {
            if tokens.is_over() {
                return Err("the row's brace is never closed; close it".into());
            }
            let index = tokens.next(" \t,}")?;
            let Some(place) = index.parse().ok().filter(|place| (least..cells.len()).contains(place)) else {
                let last = cells.len() - 1;
                return Err(format!("{} is no index here; they rise within a row, from 0 to {last}", quoted(&index)));
            };
            cells[place] = self.attributes[place].cell(tokens.next(",}")?)?;
            least = place + 1;
            tokens.skip(',');
        }
        tokens.skip(',');
        if tokens.is_over() { Ok(cells) } else { Err(WEIGHTED.into()) }
    }
}
