use serde::{Deserialize, Serialize};

use crate::{Error, Result, Row};

/// Sparse rows in compressed (CSR) form, with ascending columns in each row.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct SparseMatrix {
    width: usize,
    #[serde(with = "super::raw")]
    starts: Vec<u64>,
    #[serde(with = "super::raw")]
    indices: Vec<u32>,
    #[serde(with = "super::raw")]
    values: Vec<f64>,
}

#[derive(Deserialize)]
struct Unchecked {
    width: usize,
    #[serde(with = "super::raw")]
    starts: Vec<u64>,
    #[serde(with = "super::raw")]
    indices: Vec<u32>,
    #[serde(with = "super::raw")]
    values: Vec<f64>,
}

impl TryFrom<Unchecked> for SparseMatrix {
    type Error = Error;
    fn try_from(saved: Unchecked) -> Result<Self> {
        Self::from_parts(saved.width, saved.starts, saved.indices, saved.values)
    }
}

impl SparseMatrix {
    /// The most columns that a sparse matrix may have.
    pub const MAX_WIDTH: usize = u32::MAX as usize;

    /// A matrix without rows.
    pub fn new(width: usize) -> Self {
        Self { width, starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    /// Copies CSR arrays with indices of any integer type, as SciPy and faer hold them.
    pub fn from_csr<I: Copy + TryInto<u64>>(width: usize, starts: &[I], indices: &[I], values: &[f64]) -> Result<Self> {
        // What does not fit becomes the largest value, which `from_parts` refuses.
        let wide = |&index: &I| index.try_into().unwrap_or(u64::MAX);
        let indices = indices.iter().map(|index| wide(index).try_into().unwrap_or(u32::MAX));
        Self::from_parts(width, starts.iter().map(wide).collect(), indices.collect(), values.to_vec())
    }

    /// Takes CSR arrays: row i is the entries `starts[i]..starts[i + 1]`, in any order of columns.
    pub fn from_parts(width: usize, starts: Vec<u64>, mut indices: Vec<u32>, mut values: Vec<f64>) -> Result<Self> {
        let refuse = |problem: String| Err(Error::Layout(format!("sparse matrix: {problem}")));
        if width > Self::MAX_WIDTH {
            return refuse(format!("{width} columns are past the limit of {}", Self::MAX_WIDTH));
        }
        let spans_all = starts.first() == Some(&0) && starts.last() == Some(&(values.len() as u64));
        if !spans_all || !starts.is_sorted() || indices.len() != values.len() {
            return refuse("row starts must rise from 0 to the number of values, one index a value".into());
        }
        for (row, span) in starts.windows(2).enumerate() {
            let span = span[0] as usize..span[1] as usize;
            let (indices, values) = (&mut indices[span.clone()], &mut values[span]);
            if !indices.is_sorted_by(|a, b| a < b) {
                let mut entries: Vec<_> = indices.iter().copied().zip(values.iter().copied()).collect();
                entries.sort_by_key(|entry| entry.0);
                if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                    return refuse(format!("row {row} has column {} twice; sum the duplicates", pair[0].0));
                }
                for (place, entry) in entries.into_iter().enumerate() {
                    (indices[place], values[place]) = entry;
                }
            }
            if indices.last().is_some_and(|&last| last as usize >= width) {
                return refuse(format!("row {row} has a column outside 0..{width}"));
            }
        }
        Ok(Self { width, starts, indices, values })
    }

    /// Appends the non-zero values of a row.
    ///
    /// # Panics
    /// If the row has another width.
    pub fn push(&mut self, row: Row<'_>) {
        assert_eq!(row.width(), self.width, "a row must be as wide as its matrix");
        for (column, value) in row.entries().filter(|&(_, value)| value != 0.0) {
            self.indices.push(column as u32);
            self.values.push(value);
        }
        self.starts.push(self.values.len() as u64);
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The CSR arrays: row starts, column indices and values.
    pub fn parts(&self) -> (&[u64], &[u32], &[f64]) {
        (&self.starts, &self.indices, &self.values)
    }

    /// One row.
    pub fn row(&self, index: usize) -> Row<'_> {
        let span = self.starts[index] as usize..self.starts[index + 1] as usize;
        Row::Sparse { width: self.width, indices: &self.indices[span.clone()], values: &self.values[span] }
    }
}
