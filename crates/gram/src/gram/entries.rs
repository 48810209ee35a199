//! Writes out entries of a Gram matrix.

use mercer_kernels::engine::vectorized;
use mercer_kernels::{Float, Matrix};

use super::{Gram, Source};
use crate::engine::{Block, Buffers, Plan, add_scaled_rows, is_run};
use crate::{Compute, Error, Result, Reuse};

impl Gram<'_> {
    /// The whole matrix. It is exactly symmetric.
    pub fn matrix<T: Float>(&self) -> Result<Matrix<T>> {
        let n = self.len();
        let bytes = (n as f64).powi(2) * size_of::<T>() as f64;
        self.compute.afford(bytes, || format!("a Gram matrix of {n} rows"), "use fewer rows")?;
        let mut matrix = Matrix::zeros(n, n);
        self.fill(matrix.values_mut())?;
        Ok(matrix)
    }

    /// Writes the whole matrix into `out`, whatever the memory budget.
    ///
    /// # Panics
    /// If `out` has not one value for each entry.
    pub fn fill<T: Float>(&self, out: &mut [T]) -> Result<()> {
        let n = self.len();
        assert_eq!(out.len(), n * n, "one value for each entry");
        let all: Vec<usize> = (0..n).collect();
        let mirrored = self.is_worth(Reuse::Mirror) || !self.plan().is_some_and(Plan::is_exactly_symmetric);
        if size_of::<T>() == 4 && self.error_bound().suits_entries() {
            self.square::<f32, T>(&all, out, n, mirrored)
        } else {
            self.square::<f64, T>(&all, out, n, mirrored)
        }
    }

    /// K[rows, columns] in double precision.
    pub fn block(&self, rows: &[usize], columns: &[usize]) -> Result<Matrix> {
        let mut block = Matrix::zeros(rows.len(), columns.len());
        self.copy::<f64, f64>(rows, columns, block.values_mut(), columns.len(), false)?;
        Ok(block)
    }

    /// Writes whole `rows` of K, each into its own slice, wherever those lie.
    ///
    /// # Panics
    /// If there is not one slice of the full length for each row.
    pub fn write_rows(&self, rows: &[usize], mut outputs: Vec<&mut [f64]>) -> Result<()> {
        assert_eq!(rows.len(), outputs.len(), "one output a row");
        let mirrored = self.is_worth(Reuse::Always) && rows.len() == self.len() && is_run(rows);
        self.sweep(rows, &mut outputs, mirrored, |place, values, parts| parts[place].copy_from_slice(values))?;
        if mirrored {
            mirror(outputs, &self.compute);
        }
        Ok(())
    }

    /// Adds `weight` times a whole row of K to one of `outputs`, for each (row, output, weight). Terms that
    /// follow one another and share a row compute it once.
    ///
    /// # Panics
    /// If an output is missing or not of the full length.
    pub fn add_rows(&self, terms: &[(usize, usize, f64)], mut outputs: Vec<&mut [f64]>) -> Result<()> {
        let by_row: Vec<_> = terms.chunk_by(|a, b| a.0 == b.0).collect();
        let (rows, arch) = (by_row.iter().map(|terms| terms[0].0).collect::<Vec<_>>(), self.compute.arch());
        self.sweep(&rows, &mut outputs, false, |place, values, parts| {
            by_row[place]
                .iter()
                .for_each(|&(_, output, weight)| add_scaled_rows(arch, [(values, weight)], parts[output]));
        })
    }

    /// Shows `take` each of `rows`, by its place, a block of columns at a time, with those columns
    /// of `outputs`. If `lower`, `rows` are all of them, and entries above the diagonal may be skipped.
    fn sweep(
        &self,
        rows: &[usize],
        outputs: &mut [&mut [f64]],
        lower: bool,
        take: impl Fn(usize, &[f64], &mut [&mut [f64]]) + Sync,
    ) -> Result<()> {
        let n = self.len();
        assert!(outputs.iter().all(|output| output.len() == n), "whole rows");
        // Each task takes one block of columns, so that each is packed once and while in cache.
        let step = self.plan().map_or(1024, Plan::block_len);
        let mut tasks: Vec<Vec<&mut [f64]>> =
            (0..n.div_ceil(step)).map(|_| Vec::with_capacity(outputs.len())).collect();
        for output in outputs {
            tasks.iter_mut().zip(output.chunks_mut(step)).for_each(|(task, part)| task.push(part));
        }
        let (source, work) = (self.source::<f64>(), self.cost() * (n * (rows.len() + 30)) as f64);
        let swept = self.compute.try_map(work, (0..).step_by(step).zip(tasks), |(first, mut parts)| {
            let (columns, mut finite) = ((first..n.min(first + step)).collect::<Vec<_>>(), true);
            match source {
                Source::Given(matrix) => {
                    let mut values = vec![0.0; columns.len()];
                    for (place, &row) in rows.iter().enumerate() {
                        values.iter_mut().zip(&columns).for_each(|(value, &column)| *value = matrix[(row, column)]);
                        take(place, &values, &mut parts);
                    }
                }
                Source::Computed(engine) => Buffers::local(|buffers| {
                    let (block, skipped) = (Block::new(engine, &columns), if lower { first } else { 0 });
                    engine.each_tile(&rows[skipped..], &block, buffers, &mut |place, tile, _| {
                        for (place, tile_row) in (skipped + place..).zip(tile.chunks(block.stride())) {
                            let values = &tile_row[..block.len];
                            finite &= vectorized(
                                engine.arch,
                                #[inline(always)]
                                || values.iter().fold(true, |finite, value| finite & value.is_finite()),
                            );
                            take(place, values, &mut parts);
                        }
                    });
                }),
            }
            finite.then_some(()).ok_or(Error::Overflow)
        });
        swept.map(drop)
    }

    /// Writes K[rows, rows], computed in `T`, with rows `stride` apart. If `mirrored`, it
    /// computes one half and copies the other.
    pub(crate) fn square<T: Float, U: Float>(
        &self,
        rows: &[usize],
        out: &mut [U],
        stride: usize,
        mirrored: bool,
    ) -> Result<()> {
        self.copy::<T, U>(rows, rows, out, stride, mirrored)?;
        if mirrored && !rows.is_empty() {
            mirror(out.chunks_mut(stride).take(rows.len()).collect(), &self.compute);
        }
        Ok(())
    }

    /// Writes K[rows, columns], computed in `T`, with rows `stride` apart. If `lower`, the rows
    /// are the columns, and entries above the diagonal may be skipped.
    fn copy<T: Float, U: Float>(
        &self,
        rows: &[usize],
        columns: &[usize],
        out: &mut [U],
        stride: usize,
        lower: bool,
    ) -> Result<()> {
        if columns.is_empty() {
            return Ok(());
        }
        let work = self.cost() * rows.len() as f64 * columns.len() as f64;
        let step = self.plan().map_or(64, |plan| plan.task_rows(rows.len(), columns.len()));
        let tasks = rows.chunks(step).zip(out.chunks_mut(step * stride)).enumerate();
        match self.source::<T>() {
            Source::Given(matrix) => self.compute.try_map(work, tasks, |(_, (rows, out))| {
                for (output, &row) in out.chunks_mut(stride).zip(rows) {
                    output
                        .iter_mut()
                        .zip(columns)
                        .for_each(|(value, &column)| *value = U::narrow(matrix[(row, column)]));
                }
                Ok(())
            }),
            Source::Computed(engine) => {
                let blocks = Block::all(engine, columns, &self.compute);
                self.compute.try_map(work, tasks, |(task, (rows, out))| {
                    let needed =
                        if lower { (task * step + rows.len()).div_ceil(engine.plan.block_len()) } else { blocks.len() };
                    engine.copy(rows, &blocks[..needed], out, stride).then_some(()).ok_or(Error::Overflow)
                })
            }
        }
        .map(drop)
    }
}

/// Copies the lower triangle of a square matrix over the upper one.
fn mirror<T: Float>(outputs: Vec<&mut [T]>, compute: &Compute) {
    const BAND: usize = 64;
    let n = outputs.len();
    // Split each row where its band starts and ends: what lies left is only read, and the rest
    // is only touched by the band's own task.
    let (mut lefts, mut rests) = (Vec::with_capacity(n), Vec::with_capacity(n));
    for (row, output) in outputs.into_iter().enumerate() {
        let (left, rest) = output.split_at_mut(row / BAND * BAND);
        lefts.push(&*left);
        rests.push(rest);
    }
    compute.map(8.0 * (n * n) as f64, rests.chunks_mut(BAND).enumerate(), |(band, outputs)| {
        let (first, height) = (band * BAND, outputs.len());
        (0..height).flat_map(|i| (i + 1..height).map(move |j| (i, j))).for_each(|(i, j)| outputs[i][j] = outputs[j][i]);
        let mut square = [[T::ZERO; BAND]; BAND];
        for (offset, sources) in (height..).step_by(BAND).zip(lefts[first + height..].chunks(BAND)) {
            square.iter_mut().zip(sources).for_each(|(to, from)| to.copy_from_slice(&from[first..first + BAND]));
            for (i, output) in outputs.iter_mut().enumerate() {
                output[offset..][..sources.len()].iter_mut().zip(&square).for_each(|(to, from)| *to = from[i]);
            }
        }
    });
}
