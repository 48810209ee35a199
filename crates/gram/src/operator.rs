//! Repeated products with a whole Gram matrix.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::data::zeroed;
use mercer_kernels::form::STRIP;
use mercer_kernels::{Float, Matrix};

use crate::engine::{Block, Buffers};
use crate::gram::Source;
use crate::{Error, Gram, Result};

/// The side of a square tile.
const SIDE: usize = 8 * STRIP;

/// K as a linear operator, with entries in `T`.
///
/// Only tiles on and below the diagonal are computed, and each serves its mirror image too. They
/// are stored as far as an allowance of memory goes, and the rest are recomputed in each product,
/// which gives the same bits.
pub struct Operator<'g, T> {
    gram: &'g Gram<'g>,
    blocks: Vec<Block<T>>,
    /// The first bands of tiles, band after band; band b has b + 1 tiles.
    stored: Vec<T>,
}

fn tiles_before(band: usize) -> usize {
    band * (band + 1) / 2
}

impl<'g, T: Float> Operator<'g, T> {
    /// An operator that stores at most `allowance` bytes of tiles.
    pub fn new(gram: &'g Gram<'g>, allowance: usize) -> Result<Self> {
        let all: Vec<usize> = (0..gram.len()).collect();
        let mut operator = Self { gram, blocks: Vec::new(), stored: Vec::new() };
        let Source::Computed(engine) = gram.source::<T>() else { return Ok(operator) };
        operator.blocks = all.chunks(SIDE).map(|rows| Block::new(engine.plan, engine.rows, rows)).collect();
        let room =
            if gram.compute().paths.cache == Some(false) { 0 } else { allowance / (SIDE * SIDE * size_of::<T>()) };
        let bands = (0..=operator.blocks.len()).take_while(|&bands| tiles_before(bands) <= room).last().unwrap_or(0);
        let mut stored = zeroed(tiles_before(bands) * SIDE * SIDE);
        let places = (0..bands).flat_map(|band| (0..=band).map(move |column| (band, column)));
        gram.compute().try_map(
            gram.cost() * stored.len() as f64,
            places.zip(stored.chunks_mut(SIDE * SIDE)),
            |((band, column), tile)| {
                Buffers::local(|buffers| operator.compute_tile(band, column, tile, buffers));
                Ok::<_, Error>(())
            },
        )?;
        operator.stored = stored;
        Ok(operator)
    }

    fn span(&self, band: usize) -> std::ops::Range<usize> {
        band * SIDE..self.gram.len().min((band + 1) * SIDE)
    }

    fn compute_tile(&self, band: usize, column: usize, tile: &mut [T], buffers: &mut Buffers) {
        match self.gram.source::<T>() {
            Source::Computed(engine) => {
                engine.fill(&self.span(band).collect::<Vec<_>>(), &self.blocks[column], tile, buffers)
            }
            Source::Given(matrix) => {
                for (line, row) in tile.chunks_mut(self.span(column).len().next_multiple_of(STRIP)).zip(self.span(band))
                {
                    line.iter_mut()
                        .zip(self.span(column))
                        .for_each(|(value, column)| *value = T::narrow(matrix[(row, column)]));
                }
            }
        }
    }

    /// K times `vectors`, which has a row for each row of K.
    pub fn apply(&self, vectors: MatRef<'_, f64>) -> Result<Matrix> {
        let (n, count) = (self.gram.len(), vectors.ncols());
        assert_eq!(vectors.nrows(), n, "one row of the vectors for each row of K");
        // Scaled to at most 1, each vector survives the trip through f32.
        let scales: Vec<f64> = vectors.col_iter().map(|vector| vector.norm_max().max(f64::MIN_POSITIVE)).collect();
        let vectors = Matrix::from_fn(n, count, |i, j| T::narrow(vectors[(i, j)] / scales[j]));
        // Each task sums into its own result. Their number follows from the problem alone.
        let bands = n.div_ceil(SIDE);
        let tasks = ((1 << 20) / (n * count).max(1)).clamp(4, 32).min(bands);
        let work = (self.gram.cost() + 2.0 * count as f64) * (n * n / 2) as f64;
        let parts = self.gram.compute().try_map(work, 0..tasks, |task| {
            let mut sum = Matrix::zeros(n, count);
            let places = (0..bands).flat_map(|band| (0..=band).map(move |column| (band, column)));
            for (band, column) in places.skip(task).step_by(tasks) {
                self.gram.compute().proceed()?;
                Buffers::local(|buffers| self.add_tile(band, column, vectors.view(), &mut sum, buffers));
            }
            Ok::<_, Error>(sum)
        })?;
        let mut product: Matrix = Matrix::zeros(n, count);
        for part in &parts {
            product.values_mut().iter_mut().zip(part.values()).for_each(|(sum, value)| *sum += value);
        }
        product.values_mut().iter_mut().zip(scales.iter().cycle()).for_each(|(value, scale)| *value *= scale);
        if product.values().iter().all(|value| value.is_finite()) { Ok(product) } else { Err(Error::Overflow) }
    }

    fn add_tile(&self, band: usize, column: usize, vectors: MatRef<'_, T>, sum: &mut Matrix, buffers: &mut Buffers) {
        let (rows, columns, count) = (self.span(band), self.span(column), vectors.ncols());
        let stored = self.stored.chunks(SIDE * SIDE).nth(tiles_before(band) + column);
        buffers.with(if stored.is_some() { 0 } else { SIDE * SIDE }, |fresh: &mut [T], buffers| {
            if stored.is_none() {
                self.compute_tile(band, column, fresh, buffers);
            }
            let stride = columns.len().next_multiple_of(STRIP);
            let tile =
                MatRef::from_row_major_slice_with_stride(stored.unwrap_or(fresh), rows.len(), columns.len(), stride);
            let sides = [(tile, &rows, &columns), (tile.transpose(), &columns, &rows)];
            for (tile, to, from) in sides.into_iter().take(if band == column { 1 } else { 2 }) {
                buffers.with(to.len() * count, |part: &mut [T], _| {
                    let out = MatMut::from_row_major_slice_mut(part, to.len(), count);
                    matmul(
                        out,
                        Accum::Replace,
                        tile,
                        vectors.subrows(from.start, from.len()),
                        T::narrow(1.0),
                        Par::Seq,
                    );
                    sum.values_mut()[to.start * count..]
                        .iter_mut()
                        .zip(&*part)
                        .for_each(|(sum, value)| *sum += value.widen());
                });
            }
        });
    }
}
