use crate::{Error, Result, Shape};

/// One borrowed sample.
#[derive(Debug, Clone, Copy)]
pub enum Row<'a> {
    /// Every value.
    Dense(&'a [f64]),
    /// Some values; the rest are zero.
    Sparse {
        /// The number of columns.
        width: usize,
        /// The columns that have a value, strictly ascending and below `width`.
        indices: &'a [u32],
        /// Their values.
        values: &'a [f64],
    },
    /// A string.
    Text(&'a str),
}

impl<'a> Row<'a> {
    /// What kind of row this is.
    pub fn shape(self) -> Shape {
        match self {
            Self::Text(_) => Shape::Text,
            _ => Shape::Numbers(self.width()),
        }
    }

    /// The number of columns; 0 for a string.
    pub fn width(self) -> usize {
        match self {
            Self::Sparse { width, .. } => width,
            _ => self.values().len(),
        }
    }

    /// Whether zeros are left out.
    pub fn is_sparse(self) -> bool {
        matches!(self, Self::Sparse { .. })
    }

    /// The stored values; none for a string.
    pub fn values(self) -> &'a [f64] {
        match self {
            Self::Dense(values) | Self::Sparse { values, .. } => values,
            Self::Text(_) => &[],
        }
    }

    /// The string; empty for numbers.
    pub fn text(self) -> &'a str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// The stored values with their columns, in ascending order.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (usize, f64)> + Clone + 'a {
        self.values().iter().enumerate().map(move |(place, &value)| match self {
            Self::Sparse { indices, .. } => (indices[place] as usize, value),
            _ => (place, value),
        })
    }

    /// The value in one column.
    pub fn get(self, column: usize) -> f64 {
        match self {
            Self::Sparse { indices, values, .. } => {
                indices.binary_search(&(column as u32)).map_or(0.0, |place| values[place])
            }
            _ => self.values()[column],
        }
    }

    /// Every value, zeros included, using `buffer` if the row is sparse.
    pub fn dense<'b>(self, buffer: &'b mut RowBuf) -> &'b [f64]
    where
        'a: 'b,
    {
        if !self.is_sparse() {
            return self.values();
        }
        buffer.start(self.width(), false);
        self.entries().for_each(|(column, value)| buffer.set(column, value));
        &buffer.values
    }

    /// An error that names the first entry that is NaN or infinite, calling this row `row`.
    #[inline]
    pub fn require_finite(self, row: usize) -> Result<()> {
        match self.first(|value| !value.is_finite()) {
            Some((column, value)) => Err(Error::NotFinite { row, column, value }),
            None => Ok(()),
        }
    }

    /// An error that names the first negative entry, calling this row `row`.
    pub fn require_non_negative(self, row: usize) -> Result<()> {
        match self.first(|value| value < 0.0) {
            Some((column, value)) => Err(Error::Negative { row, column, value }),
            None => Ok(()),
        }
    }

    #[inline]
    fn first(self, is_bad: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
        // A pass without an early exit vectorises, and nearly every row is fine.
        let any = |values: &[f64]| values.iter().fold(false, |any, &value| any | is_bad(value));
        let any = match self.values() {
            long if long.len() >= 64 => crate::engine::vectorized(
                pulp::Arch::new(),
                #[inline(always)]
                || any(long),
            ),
            short => any(short),
        };
        if any { self.entries().find(|&(_, value)| is_bad(value)) } else { None }
    }
}

impl<'a> From<&'a [f64]> for Row<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::Dense(values)
    }
}

impl<'a> From<&'a Vec<f64>> for Row<'a> {
    fn from(values: &'a Vec<f64>) -> Self {
        Self::Dense(values)
    }
}

impl<'a, const WIDTH: usize> From<&'a [f64; WIDTH]> for Row<'a> {
    fn from(values: &'a [f64; WIDTH]) -> Self {
        Self::Dense(values)
    }
}

impl<'a> From<&'a str> for Row<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

/// A reusable row of numbers, written the same way whether it is dense or sparse.
#[derive(Debug, Clone, Default)]
pub struct RowBuf {
    sparse_width: Option<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl RowBuf {
    /// Starts a row of `width` zeros.
    pub fn start(&mut self, width: usize, sparse: bool) {
        self.sparse_width = sparse.then_some(width);
        self.indices.clear();
        self.values.clear();
        if !sparse {
            self.values.resize(width, 0.0);
        }
    }

    /// Sets one column. Columns must be set in ascending order.
    #[inline]
    pub fn set(&mut self, column: usize, value: f64) {
        if self.sparse_width.is_none() {
            self.values[column] = value;
        } else if value != 0.0 {
            debug_assert!(self.indices.last().is_none_or(|&last| (last as usize) < column));
            self.indices.push(column as u32);
            self.values.push(value);
        }
    }

    /// Becomes the dense row of these values.
    #[inline]
    pub fn fill(&mut self, values: impl IntoIterator<Item = f64>) {
        self.start(0, false);
        self.values.extend(values);
    }

    /// Becomes `row` with `change(column, value)` in place of each stored value.
    pub fn map(&mut self, row: Row<'_>, change: impl Fn(usize, f64) -> f64) {
        if let Row::Dense(values) = row {
            return self.fill(values.iter().enumerate().map(|(column, &value)| change(column, value)));
        }
        self.start(row.width(), row.is_sparse());
        row.entries().for_each(|(column, value)| self.set(column, change(column, value)));
    }

    /// The stored values, to change.
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// The row that was written.
    pub fn row(&self) -> Row<'_> {
        match self.sparse_width {
            Some(width) => Row::Sparse { width, indices: &self.indices, values: &self.values },
            None => Row::Dense(&self.values),
        }
    }
}

/// Row buffers kept for reuse, so that nested maps stop allocating after the first row.
#[derive(Debug, Default)]
pub struct Spare(Vec<RowBuf>);

impl Spare {
    /// Lends a buffer, and the remaining ones, to `work`.
    pub fn with<R>(&mut self, work: impl FnOnce(&mut RowBuf, &mut Self) -> R) -> R {
        let mut buffer = self.take();
        let result = work(&mut buffer, self);
        self.give(buffer);
        result
    }

    /// Takes a buffer out.
    pub fn take(&mut self) -> RowBuf {
        self.0.pop().unwrap_or_default()
    }

    /// Gives a buffer back.
    pub fn give(&mut self, buffer: RowBuf) {
        self.0.push(buffer);
    }
}
