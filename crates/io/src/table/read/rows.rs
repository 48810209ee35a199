//! Rows of cells, as a format's dialect hands them over.

use crate::table::cell::trimmed;

/// Many strings in one allocation.
#[derive(Debug, Clone)]
pub(crate) struct Strings {
    pub text: String,
    /// Where each starts in `text`, and where another would. One byte follows each, so that the text
    /// of a file without quotes can stand here as it is.
    pub bounds: Vec<u32>,
}

impl Default for Strings {
    fn default() -> Self {
        Self { text: String::new(), bounds: vec![0] }
    }
}

impl Strings {
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push('\n');
        self.bounds.push(self.text.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn get(&self, place: usize) -> &str {
        &self.text[self.bounds[place] as usize..self.bounds[place + 1] as usize - 1]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|place| self.get(place))
    }

    pub fn bytes(&self) -> usize {
        self.text.capacity() + 4 * self.bounds.capacity()
    }
}

/// Some rows of a file, as text.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rows {
    pub cells: Strings,
    /// Each row's first cell, its number of cells, and the line on which it starts.
    pub spans: Vec<Span>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub first: usize,
    pub len: usize,
    pub line: u64,
}

impl Rows {
    pub fn push<'a>(&mut self, line: u64, cells: impl IntoIterator<Item = &'a str>) {
        let first = self.cells.len();
        cells.into_iter().for_each(|cell| self.cells.push(cell));
        self.spans.push(Span { first, len: self.cells.len() - first, line });
    }

    /// One cell, trimmed. Those past the end of a row are empty.
    #[inline]
    pub fn cell(&self, row: Span, column: usize) -> &str {
        if column < row.len { trimmed(self.cells.get(row.first + column)) } else { "" }
    }

    /// The text from the start of a cell on, and the length of that cell.
    #[inline]
    pub fn text_from(&self, row: Span, column: usize) -> (&[u8], usize) {
        if column >= row.len {
            return (&[], 0);
        }
        let bounds = &self.cells.bounds[row.first + column..][..2];
        (&self.cells.text.as_bytes()[bounds[0] as usize..], (bounds[1] - bounds[0]) as usize - 1)
    }

    /// The trimmed cells of a row.
    pub fn row(&self, row: Span) -> impl Iterator<Item = &str> {
        (0..row.len).map(move |column| self.cell(row, column))
    }

    pub fn is_blank(&self, row: Span) -> bool {
        let (text, len) = self.text_from(row, 0);
        (len == 0 || !text[0].is_ascii_graphic()) && self.row(row).all(str::is_empty)
    }
}
