//! Data files.

use std::io::{BufRead, Read, Write};

use mercer_models::gram::Compute;
use mercer_models::kernels::{Data, Matrix, SparseMatrix};

use super::line::{Rows, write_line};
use crate::{Error, Result, Source};

/// The longest line.
pub const MAX_LINE_BYTES: u64 = 64 << 20;

/// Text is read in blocks, and each block is parsed in pieces on all threads.
const BLOCK_BYTES: u64 = 4 << 20;
const PIECE_BYTES: usize = 128 << 10;

/// The contents of a data file.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct LibsvmData {
    /// The features, as wide as the largest index needs.
    pub rows: SparseMatrix,
    /// Each row's label or target. Rows that are only to be predicted may have NaN.
    pub labels: Vec<f64>,
    /// Each row's line.
    pub lines: Vec<u64>,
    /// The index of column 0.
    pub base: u32,
}

/// Reads a data file. Without a `base`, indices count from 0 if that index occurs, and else from 1.
pub fn read(source: &Source, base: Option<u32>, compute: &Compute) -> Result<LibsvmData> {
    source.naming(|| {
        let mut parsed = Rows::of_data();
        read_rows(&mut source.text()?, 1, &mut parsed, compute)?;
        if parsed.lines.is_empty() {
            return Err(Error::Format("there are no data rows; give at least one".into()));
        }
        let (rows, base) = parsed.take_matrix(base)?;
        Ok(LibsvmData { rows, labels: parsed.heads, lines: parsed.lines, base })
    })
}

/// Adds the remaining lines, each with `heads` numbers before its items, to `rows`.
pub(super) fn read_rows(text: &mut impl BufRead, heads: usize, rows: &mut Rows, compute: &Compute) -> Result<()> {
    let mut block = Vec::new();
    let block_bytes = BLOCK_BYTES.min(compute.memory as u64 / 16 + 1);
    while text.take(block_bytes).read_to_end(&mut block)? > 0 {
        text.take(MAX_LINE_BYTES).read_until(b'\n', &mut block)?;
        let (mut pieces, mut rest) = (Vec::new(), &block[..]);
        while let Some(end) = rest.get(PIECE_BYTES..).and_then(|tail| memchr::memchr(b'\n', tail)) {
            let piece;
            (piece, rest) = rest.split_at(PIECE_BYTES + end + 1);
            pieces.push(piece);
        }
        pieces.push(rest);
        let is_data = rows.is_data;
        let parsed = compute.map(32.0 * block.len() as f64, pieces, |piece| Rows::parse(piece, heads, is_data));
        parsed.into_iter().try_for_each(|piece| rows.append(piece))?;
        if !block.ends_with(b"\n") {
            let problem = format!("the line is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20);
            return Err(Error::on_line(rows.line_count + 1, problem));
        }
        compute.proceed()?;
        // Within the budget there is nothing to ask the system for: the rows are held already.
        if rows.bytes() > compute.memory {
            let what = || format!("the text up to line {}", rows.line_count);
            compute.afford(rows.bytes() as f64, what, "use fewer rows")?;
        }
        block.clear();
    }
    Ok(())
}

/// Writes dense or sparse rows with a label each, indices counting from `base`. Every value
/// reads back exactly.
pub fn write(out: &mut impl Write, rows: Data<'_>, labels: &[f64], base: u32) -> Result<()> {
    rows.shape().width()?;
    rows.require_finite()?;
    if !matches!(rows, Data::Precomputed(_))
        && labels.len() == rows.len()
        && labels.iter().all(|label| label.is_finite())
    {
        return Ok(rows.try_each_row(0..rows.len(), |index, row| write_line(out, &labels[index..=index], row, base))?);
    }
    Err(Error::Format("LIBSVM data are features with one finite label a row".into()))
}

impl LibsvmData {
    /// Adds columns of zeros until there are at least `width`.
    pub fn widen(&mut self, width: usize) -> Result<()> {
        if width > self.rows.width() {
            let (starts, indices, values) = self.rows.parts();
            self.rows = SparseMatrix::from_parts(width, starts.into(), indices.into(), values.into())?;
        }
        Ok(())
    }

    /// The serial number that each row of a precomputed training file has at index 0.
    pub fn serials(&self) -> Result<Vec<u32>> {
        let serial = |(row, &line): (usize, &u64)| match self.rows.row(row).get(0) {
            serial if self.base == 0 && serial.fract() == 0.0 && (1.0..self.rows.width() as f64).contains(&serial) => {
                Ok(serial as u32)
            }
            _ => {
                Err(Error::on_line(line, "a precomputed row starts with `0:serial`, from 1 to the last index; add it"))
            }
        };
        self.lines.iter().enumerate().map(serial).collect()
    }

    /// Each row's precomputed kernel values against the training rows with these serial numbers.
    pub fn kernel_values(&self, serials: &[u32], compute: &Compute) -> Result<Matrix> {
        let (rows, last) = (self.rows.len(), self.rows.width() - 1 + self.base as usize);
        if let Some(serial) = serials.iter().find(|&&serial| serial == 0 || serial as usize > last) {
            return Err(Error::Format(format!(
                "there is no kernel value at index {serial}; give one for each training row"
            )));
        }
        let what = || format!("a {rows} x {} kernel matrix", serials.len());
        compute.afford(8.0 * rows as f64 * serials.len() as f64, what, "use fewer rows")?;
        Ok(Matrix::from_fn(rows, serials.len(), |row, column| {
            self.rows.row(row).get((serials[column] - self.base) as usize)
        }))
    }
}
