//! Repeated products with a whole Gram matrix.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::engine::{STRIP, vectorized, zeroed};
use mercer_kernels::{Float, Matrix};
use pulp::Arch;

use crate::engine::{Block, Buffers, add_dots, add_scaled_rows};
use crate::gram::Source;
use crate::{Error, ErrorBound, Gram, Result};

/// The side of a square tile.
const SIDE: usize = 8 * STRIP;

/// Up to this many vectors meet a tile one by one, and more in a matrix product.
const FEW_VECTORS: usize = 7;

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
    /// Where they start in `stored`: at a cache line, since a load across two takes twice as long.
    start: usize,
}

fn tiles_before(band: usize) -> usize {
    band * (band + 1) / 2
}

/// The (band, column) of each tile in the first bands, in the order of storage.
fn places(bands: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..bands).flat_map(|band| (0..=band).map(move |column| (band, column)))
}

impl<'g, T: Float> Operator<'g, T> {
    /// An operator that stores at most `allowance` bytes of tiles.
    pub fn new(gram: &'g Gram<'g>, allowance: usize) -> Result<Self> {
        let all: Vec<usize> = (0..gram.len()).collect();
        let mut operator = Self { gram, blocks: Vec::new(), stored: Vec::new(), start: 0 };
        let Source::Computed(engine) = gram.source::<T>() else { return Ok(operator) };
        operator.blocks = gram
            .compute()
            .map(30.0 * gram.cost() * all.len() as f64, all.chunks(SIDE), |rows| Block::new(engine, rows));
        let tile_bytes = SIDE * SIDE * size_of::<T>();
        let useful = tiles_before(operator.blocks.len()).saturating_mul(tile_bytes);
        let room = gram.compute().grant_cache(allowance.min(useful)) / tile_bytes;
        let bands = (0..=operator.blocks.len()).take_while(|&bands| tiles_before(bands) <= room).last().unwrap_or(0);
        let mut stored: Vec<T> = zeroed(tiles_before(bands) * SIDE * SIDE + STRIP);
        operator.start = stored.as_ptr().align_offset(64).min(STRIP);
        gram.compute().try_map(
            gram.cost() * stored.len() as f64,
            places(bands).zip(stored[operator.start..].chunks_exact_mut(SIDE * SIDE)),
            |((band, column), tile)| {
                Buffers::local(|buffers| operator.compute_tile(band, column, tile, buffers));
                Ok::<_, Error>(())
            },
        )?;
        operator.stored = stored;
        Ok(operator)
    }

    /// The bound on the error in an entry of its product with a vector of L1 norm `total`, under `bound`.
    pub fn error(bound: ErrorBound, total: f64) -> f64 {
        bound.of_product(SIDE, total)
    }

    fn span(&self, band: usize) -> Range<usize> {
        band * SIDE..self.gram.len().min((band + 1) * SIDE)
    }

    fn compute_tile(&self, band: usize, column: usize, tile: &mut [T], buffers: &mut Buffers) {
        match self.gram.source::<T>() {
            Source::Computed(engine) => {
                engine.fill(&self.span(band).collect::<Vec<_>>(), &self.blocks[column], tile, buffers)
            }
            Source::Given(matrix) => {
                for (tile_row, row) in
                    tile.chunks_mut(self.span(column).len().next_multiple_of(STRIP)).zip(self.span(band))
                {
                    tile_row[self.span(column).len()..].fill(T::ZERO);
                    tile_row
                        .iter_mut()
                        .zip(self.span(column))
                        .for_each(|(value, column)| *value = T::narrow(matrix[(row, column)]));
                }
            }
        }
    }

    /// K times `vectors`, which has a row for each row of K.
    pub fn apply(&self, vectors: MatRef<'_, f64>) -> Result<Matrix> {
        let (n, count) = vectors.shape();
        let (mut product, scales) =
            self.sum_over_tiles(vectors, n, |tile, [rows, columns], vectors, sum, buffers| {
                if count <= FEW_VECTORS {
                    return add_both_ways(self.gram.compute().arch(), tile, [rows, columns], vectors, sum, buffers);
                }
                let tile = unpadded(tile, columns.len());
                let sides = [(tile, &rows, &columns), (tile.transpose(), &columns, &rows)];
                for (tile, to, from) in sides.into_iter().take(if rows == columns { 1 } else { 2 }) {
                    with_product(tile, vectors.view().subrows(from.start, from.len()), buffers, |part| {
                        add_scaled_rows(
                            self.gram.compute().arch(),
                            [(part, 1.0)],
                            &mut sum.values_mut()[to.start * count..],
                        );
                    });
                }
            })?;
        product.values_mut().iter_mut().zip(scales.iter().cycle()).for_each(|(value, scale)| *value *= scale);
        Ok(product)
    }

    /// vᵀ K v for each column v of `vectors`, at half the cost of their product.
    pub fn quadratic_forms(&self, vectors: MatRef<'_, f64>) -> Result<Vec<f64>> {
        let (forms, scales) = self.sum_over_tiles(vectors, 1, |tile, [rows, columns], vectors, sum, buffers| {
            let times = if rows == columns { 1.0 } else { 2.0 };
            with_product(
                unpadded(tile, columns.len()),
                vectors.view().subrows(columns.start, columns.len()),
                buffers,
                |part| {
                    for (part, row) in part.chunks(vectors.ncols()).zip(rows.clone()) {
                        sum.values_mut()
                            .iter_mut()
                            .zip(part.iter().zip(vectors.row(row)))
                            .for_each(|(sum, (&a, &b))| *sum += times * (a * b).widen());
                    }
                },
            );
        })?;
        Ok(forms.values().iter().zip(scales).map(|(form, scale)| form * scale * scale).collect())
    }

    /// Lets `add` put each tile's share into a sum of `height` rows, and returns that with the
    /// scales that the vectors were divided by, to survive the trip through `f32`.
    fn sum_over_tiles(
        &self,
        vectors: MatRef<'_, f64>,
        height: usize,
        add: impl Fn(&[T], [Range<usize>; 2], &Matrix<T>, &mut Matrix, &mut Buffers) + Sync,
    ) -> Result<(Matrix, Vec<f64>)> {
        let (n, count, compute) = (self.gram.len(), vectors.ncols(), self.gram.compute());
        assert_eq!(vectors.nrows(), n, "one row of the vectors for each row of K");
        let scales: Vec<f64> = vectors.col_iter().map(|vector| vector.norm_max().max(f64::MIN_POSITIVE)).collect();
        let vectors = Matrix::from_fn(n, count, |i, j| T::narrow(vectors[(i, j)] / scales[j]));
        // Each task has a sum of its own. Their number follows from the problem alone.
        let bands = n.div_ceil(SIDE);
        let tasks = ((1 << 19) / (height * count).max(1)).clamp(4, 32).min(tiles_before(bands));
        let parts =
            compute.try_map((self.gram.cost() + 2.0 * count as f64) * (n * n / 2) as f64, 0..tasks, |task| {
                let mut sum = Matrix::zeros(height, count);
                for (place, (band, column)) in places(bands).enumerate().skip(task).step_by(tasks) {
                    compute.proceed()?;
                    let (stored, spans) = (
                        self.stored[self.start..].chunks_exact(SIDE * SIDE).nth(place),
                        [self.span(band), self.span(column)],
                    );
                    Buffers::local(|buffers| {
                        buffers.with(SIDE * SIDE, |fresh: &mut [T], buffers| {
                            match stored {
                                None => self.compute_tile(band, column, fresh, buffers),
                                // A matrix product jumps about its input, which is slow unless that is in cache.
                                Some(stored) if count > FEW_VECTORS => fresh.copy_from_slice(stored),
                                Some(_) => {}
                            }
                            let len = spans[0].len() * spans[1].len().next_multiple_of(STRIP);
                            let tile = &stored.filter(|_| count <= FEW_VECTORS).unwrap_or(fresh)[..len];
                            add(tile, spans, &vectors, &mut sum, buffers);
                        });
                    });
                }
                Ok::<_, Error>(sum)
            })?;
        let mut total: Matrix = Matrix::zeros(height, count);
        for part in &parts {
            total.values_mut().iter_mut().zip(part.values()).for_each(|(sum, value)| *sum += value);
        }
        if total.values().iter().all(|value| value.is_finite()) { Ok((total, scales)) } else { Err(Error::Overflow) }
    }
}

/// A tile's rows of `columns` values, without their padding.
fn unpadded<T>(tile: &[T], columns: usize) -> MatRef<'_, T> {
    let stride = columns.next_multiple_of(STRIP);
    MatRef::from_row_major_slice_with_stride(tile, tile.len() / stride, columns, stride)
}

/// Adds to `sums` the products of a tile and of its mirror image with a few vectors. Reading the
/// tile takes most of the time, so all are made from a few rows while those are in the first cache.
fn add_both_ways<T: Float>(
    arch: Arch,
    tile: &[T],
    [rows, columns]: [Range<usize>; 2],
    vectors: &Matrix<T>,
    sums: &mut Matrix,
    buffers: &mut Buffers,
) {
    const ROWS: usize = 16;
    let (count, stride) = (vectors.ncols(), columns.len().next_multiple_of(STRIP));
    buffers.with(2 * count * stride, |memory: &mut [T], _| {
        memory.fill(T::ZERO);
        let (across, mirrored) = memory.split_at_mut(count * stride);
        for (own, across) in across.chunks_mut(stride).enumerate() {
            let vector = vectors.values()[columns.start * count..columns.end * count].chunks_exact(count);
            across.iter_mut().zip(vector).for_each(|(value, row)| *value = row[own]);
        }
        for (first, tile_rows) in rows.clone().step_by(ROWS).zip(tile.chunks(ROWS * stride)) {
            for (own, (across, mirrored)) in across.chunks(stride).zip(mirrored.chunks_mut(stride)).enumerate() {
                add_dots(arch, tile_rows, across, 1.0, &mut sums.values_mut()[first * count + own..], count);
                let factors = &vectors.values()[first * count + own..];
                vectorized(
                    arch,
                    #[inline(always)]
                    || add_transposed_product(tile_rows, (factors, count), mirrored),
                );
            }
        }
        for (own, mirrored) in mirrored.chunks(stride).enumerate().filter(|_| rows != columns) {
            let sums = sums.values_mut()[columns.start * count..columns.end * count].chunks_exact_mut(count);
            sums.zip(mirrored).for_each(|(row, value)| row[own] += value.widen());
        }
    });
}

/// `sums += factors[i * step] * row i`. A strip of the sums stays in registers through all the rows.
#[inline(always)]
fn add_transposed_product<T: Float>(tile_rows: &[T], (factors, step): (&[T], usize), sums: &mut [T]) {
    let (strips, sums) = (tile_rows.as_chunks::<STRIP>().0, sums.as_chunks_mut::<STRIP>().0);
    let (width, height) = (sums.len(), strips.len() / sums.len());
    for (place, sums) in sums.iter_mut().enumerate() {
        let mut lanes = *sums;
        for row in 0..height {
            let (strip, factor) = (&strips[row * width + place], factors[row * step]);
            for lane in 0..STRIP {
                lanes[lane] += strip[lane] * factor;
            }
        }
        *sums = lanes;
    }
}

/// Lends `tile * vectors`, row after row, to `consume`.
fn with_product<T: Float>(
    tile: MatRef<'_, T>,
    vectors: MatRef<'_, T>,
    buffers: &mut Buffers,
    consume: impl FnOnce(&[T]),
) {
    buffers.with(tile.nrows() * vectors.ncols(), |part: &mut [T], _| {
        let out = match vectors.ncols() {
            // faer's quick path for one vector wants it seen as a column.
            1 => MatMut::from_column_major_slice_mut(part, tile.nrows(), 1),
            count => MatMut::from_row_major_slice_mut(part, tile.nrows(), count),
        };
        matmul(out, Accum::Replace, tile, vectors, T::narrow(1.0), Par::Seq);
        consume(part);
    });
}
