//! Products with parts of a Gram matrix, which store none of it.

use mercer_kernels::Float;

use super::{Gram, Source};
use crate::engine::{Block, Buffers, Engine, add_dots, add_scaled_rows};
use crate::{Error, Result};

impl Gram<'_> {
    /// K times `weights`, in double precision and without storing K.
    pub fn multiply(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let n = self.len();
        if weights.len() != n {
            return Err(Error::Mismatch(format!("{} weights for {n} rows; give one for each", weights.len())));
        }
        let (all, mut product) = ((0..n).collect::<Vec<_>>(), vec![0.0; n]);
        self.add_product::<f64>(&all, &all, weights, &mut product)?;
        if product.iter().all(|value| value.is_finite()) { Ok(product) } else { Err(Error::Overflow) }
    }

    /// `out += K[rows, columns] * weights`, with tiles in `T` and sums across tiles in `f64`.
    pub(crate) fn add_product<T: Float>(
        &self,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let scale = weights.iter().fold(0.0, |largest: f64, weight| largest.max(weight.abs()));
        if scale == 0.0 || rows.is_empty() {
            return Ok(());
        }
        let work = self.cost() * rows.len() as f64 * columns.len() as f64;
        let step = self.plan().map_or(64, |plan| plan.task_rows(rows.len(), columns.len()));
        match self.source::<T>() {
            // Each column is read as a row, which is contiguous.
            Source::Given(matrix) => {
                self.compute.try_map(work, rows.chunks(1024).zip(out.chunks_mut(1024)), |(rows, out)| {
                    for (&column, &weight) in columns.iter().zip(weights) {
                        let entries = matrix.row(column);
                        out.iter_mut().zip(rows).for_each(|(sum, &row)| *sum += weight * entries[row]);
                    }
                    Ok(())
                })
            }
            Source::Computed(engine) if engine.plan.prefers_transposed(rows.len(), columns.len()) => {
                return self.add_transposed(engine, rows, columns, weights, out);
            }
            Source::Computed(engine) => {
                let blocks = Block::all(engine, columns, &self.compute);
                let padded = blocks.iter().map(Block::stride).sum();
                let scaled = weights.iter().map(|weight| T::narrow(weight / scale)).chain(std::iter::repeat(T::ZERO));
                let weights = aligned_vec::AVec::<T>::from_iter(0, scaled.take(padded));
                self.compute.try_map(work, rows.chunks(step).zip(out.chunks_mut(step)), |(rows, out)| {
                    Buffers::local(|buffers| {
                        for (block, weights) in blocks.iter().zip(weights.chunks(engine.plan.block_len())) {
                            engine.each_tile(rows, block, buffers, &mut |first, tile, _| {
                                add_dots(engine.arch, tile, weights, scale, &mut out[first..], 1);
                            });
                        }
                    });
                    Ok(())
                })
            }
        }
        .map(drop)
    }

    /// The same product from tiles of K[columns, rows], so that only the few rows are packed.
    fn add_transposed<T: Float>(
        &self,
        engine: Engine<'_, T>,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let blocks = Block::all(engine, rows, &self.compute);
        // Each task has sums of its own, so there are not too many.
        let step = engine.plan.task_rows(columns.len(), rows.len());
        let step = columns.len().div_ceil(64).next_multiple_of(step);
        let (work, tasks) = (self.cost() * (rows.len() * columns.len()) as f64, columns.chunks(step));
        let parts = self.compute.try_map(work, tasks.zip(weights.chunks(step)), |(columns, weights)| {
            let mut sums = vec![0.0; rows.len()];
            for (block, sums) in blocks.iter().zip(sums.chunks_mut(engine.plan.block_len())) {
                Buffers::local(|buffers| {
                    engine.each_tile(columns, block, buffers, &mut |first, tile, _| {
                        add_scaled_rows(
                            engine.arch,
                            tile.chunks(block.stride()).zip(weights[first..].iter().copied()),
                            sums,
                        );
                    });
                });
            }
            Ok::<_, Error>(sums)
        })?;
        add_scaled_rows(engine.arch, parts.iter().map(|part| (&part[..], 1.0)), out);
        Ok(())
    }
}
