//! Rows of cells.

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
