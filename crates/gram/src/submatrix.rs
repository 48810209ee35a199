//! A principal submatrix of a Gram matrix, with a cache of its columns where that pays.

use mercer_kernels::Float;
use mercer_kernels::data::zeroed;
use mercer_kernels::form::vectorized;

use crate::engine::{Block, Buffers, Engine};
use crate::gram::Source;
use crate::{Gram, Result};

/// K[rows, rows] for some rows, such as those of two classes. Indices count within them.
///
/// It answers the two questions that a working-set solver asks: a small square block, and a
/// product with a few columns. Costly columns are kept, within an allowance of memory.
pub struct Submatrix<'g> {
    gram: &'g Gram<'g>,
    rows: Vec<usize>,
    allowance: usize,
    single: Option<Cache<f32>>,
    double: Option<Cache<f64>>,
    /// The `f64` entries computed while the cache held `f32` ones.
    uncached_doubles: usize,
}

impl<'g> Submatrix<'g> {
    /// The submatrix of `rows`, whose cache may take `allowance` bytes.
    pub fn new(gram: &'g Gram<'g>, rows: Vec<usize>, allowance: usize) -> Self {
        let allowance = allowance.min(Self::useful_memory(gram, rows.len()));
        Self { gram, rows, allowance, single: None, double: None, uncached_doubles: 0 }
    }

    /// The most memory that a submatrix of `len` rows can put to use.
    pub fn useful_memory(gram: &Gram<'_>, len: usize) -> usize {
        let block = gram.plan().filter(|_| gram.is_costly()).map(|plan| plan.block_len());
        block.map_or(0, |block| len.next_multiple_of(block).saturating_mul(len).saturating_mul(size_of::<f64>()))
    }

    /// The whole matrix that this is a part of.
    pub fn gram(&self) -> &'g Gram<'g> {
        self.gram
    }

    fn in_gram(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.rows[index]).collect()
    }

    /// Writes K[indices, indices] in single precision, as lines of `stride` values.
    pub fn block_f32(&self, indices: &[usize], out: &mut [f32], stride: usize) -> Result<()> {
        self.block(self.single.as_ref(), indices, out, stride)
    }

    /// Writes K[indices, indices] in double precision, as lines of `stride` values.
    pub fn block_f64(&self, indices: &[usize], out: &mut [f64], stride: usize) -> Result<()> {
        self.block(self.double.as_ref(), indices, out, stride)
    }

    /// `out += K[rows, columns] * weights` with `f32` entries. `rows` must ascend.
    pub fn add_product_f32(
        &mut self,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let mut cache = self.single.take().or_else(|| Cache::new(self));
        let result = self.add_product(cache.as_mut(), rows, columns, weights, out);
        self.single = cache;
        result
    }

    /// `out += K[rows, columns] * weights` with `f64` entries. `rows` must ascend.
    pub fn add_product_f64(
        &mut self,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        // Checking an f32 solution takes a product or two, which is not worth a new cache.
        self.uncached_doubles += rows.len() * columns.len();
        if self.single.as_ref().is_some_and(|cache| self.uncached_doubles > 2 * cache.owners.len() * self.rows.len()) {
            self.single = None;
        }
        let mut cache = self.double.take().or_else(|| if self.single.is_none() { Cache::new(self) } else { None });
        let result = self.add_product(cache.as_mut(), rows, columns, weights, out);
        self.double = cache;
        result
    }

    fn block<T: Float>(&self, cache: Option<&Cache<T>>, indices: &[usize], out: &mut [T], stride: usize) -> Result<()> {
        // With few of its columns cached, a block is computed sooner than it is pieced together.
        let is_known =
            |cache: &&Cache<T>| 4 * indices.iter().filter(|&&row| cache.slots[row].is_some()).count() >= indices.len();
        let Some(cache) = cache.filter(is_known) else {
            let rows = self.in_gram(indices);
            return self.gram.copy::<T, T>(&rows, &rows, out, stride, false);
        };
        // An entry is known if its row or its column is cached.
        let (known, unknown): (Vec<usize>, Vec<usize>) =
            (0..indices.len()).partition(|&i| cache.slots[indices[i]].is_some());
        let offsets: Vec<usize> = indices.iter().map(|&row| cache.offset(row)).collect();
        for &i in &known {
            let column = &cache.values[cache.slots[indices[i]].unwrap_or(0) * cache.line..];
            out[i * stride..].iter_mut().zip(&offsets).for_each(|(value, &offset)| *value = column[offset]);
        }
        let rows: Vec<usize> = unknown.iter().map(|&i| self.rows[indices[i]]).collect();
        Buffers::local(|buffers| {
            buffers.with(rows.len() * rows.len(), |fresh: &mut [T], _| {
                self.gram.copy::<T, T>(&rows, &rows, fresh, rows.len(), false)?;
                for (&i, fresh) in unknown.iter().zip(fresh.chunks(rows.len().max(1))) {
                    unknown.iter().zip(fresh).for_each(|(&j, &value)| out[i * stride + j] = value);
                }
                Ok::<_, crate::Error>(())
            })
        })?;
        for unknown in unknown.chunks(16) {
            for &j in &known {
                unknown.iter().for_each(|&i| out[i * stride + j] = out[j * stride + i]);
            }
        }
        Ok(())
    }

    fn add_product<T: Float>(
        &self,
        cache: Option<&mut Cache<T>>,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let (Some(cache), Source::Computed(engine)) = (cache, self.gram.source::<T>()) else {
            return self.gram.add_product::<T>(&self.in_gram(rows), &self.in_gram(columns), weights, out);
        };
        // Evicting a whole column to serve a few rows would cost more than it saves.
        cache.fetch(self, engine, columns, 4 * rows.len() > self.rows.len())?;
        let (mut cached, mut direct) = (Vec::new(), (Vec::new(), Vec::new()));
        for (&column, &weight) in columns.iter().zip(weights) {
            match cache.slots[column] {
                Some(slot) => cached.push((slot, weight)),
                None => direct.extend([(column, weight)]),
            }
        }
        cache.add_product(self.gram, rows, &cached, out);
        self.add_product::<T>(None, rows, &direct.0, &direct.1, out)
    }
}

/// Whole columns of a submatrix, each in a slot.
///
/// Values lie block by block, then slot by slot, so that one task owns all that one block of
/// rows needs: entry (row, slot) is at `offset(row) + slot * line`.
struct Cache<T> {
    blocks: Vec<Block<T>>,
    values: Vec<T>,
    line: usize,
    capacity: usize,
    slots: Vec<Option<usize>>,
    /// For each slot in use, its column and when that was last asked for.
    owners: Vec<(usize, u64)>,
    clock: u64,
}

impl<T: Float> Cache<T> {
    fn new(matrix: &Submatrix<'_>) -> Option<Self> {
        let Source::Computed(engine) = (matrix.allowance > 0).then(|| matrix.gram.source::<T>())? else { return None };
        let (len, line) = (matrix.rows.len(), engine.plan.block_len());
        let capacity = (matrix.allowance / size_of::<T>() / len.next_multiple_of(line)).min(len);
        (capacity > 0).then(|| Self {
            blocks: Block::all(engine.plan, engine.rows, &matrix.rows, Some(matrix.gram.compute())),
            values: zeroed(capacity * len.next_multiple_of(line)),
            line,
            capacity,
            slots: vec![None; len],
            owners: Vec::new(),
            clock: 0,
        })
    }

    fn offset(&self, row: usize) -> usize {
        row / self.line * self.capacity * self.line + row % self.line
    }

    /// Computes as many of `columns` as there is room for.
    fn fetch(&mut self, matrix: &Submatrix<'_>, engine: Engine<'_, T>, columns: &[usize], evict: bool) -> Result<()> {
        self.clock += 1;
        let mut missing = Vec::new();
        for &column in columns {
            match self.slots[column] {
                Some(slot) => self.owners[slot].1 = self.clock,
                None => missing.push(column),
            }
        }
        let mut vacant: Vec<usize> = (self.owners.len()..self.capacity).take(missing.len()).collect();
        if evict && vacant.len() < missing.len() {
            let mut stale: Vec<usize> =
                (0..self.owners.len()).filter(|&slot| self.owners[slot].1 < self.clock).collect();
            stale.sort_by_key(|&slot| self.owners[slot].1);
            stale.truncate(missing.len() - vacant.len());
            stale.iter().for_each(|&slot| self.slots[self.owners[slot].0] = None);
            vacant.extend(stale);
        }
        missing.truncate(vacant.len());
        for (&column, &slot) in missing.iter().zip(&vacant) {
            self.owners.resize(self.owners.len().max(slot + 1), (0, 0));
            (self.owners[slot], self.slots[column]) = ((column, self.clock), Some(slot));
        }
        let (rows, line) = (matrix.in_gram(&missing), self.line);
        let work = engine.plan.cost * (rows.len() * matrix.rows.len()) as f64;
        let tasks = self.blocks.iter().zip(self.values.chunks_mut(self.capacity * line));
        let filled = matrix.gram.compute().try_map(work, tasks, |(block, values)| {
            Buffers::local(|buffers| {
                engine.each_tile(&rows, block, buffers, &mut |first, tile, _| {
                    for (from, &slot) in tile.chunks(block.stride()).zip(&vacant[first..]) {
                        values[slot * line..][..from.len()].copy_from_slice(from);
                    }
                });
            });
            Ok(())
        });
        filled.map(drop)
    }

    fn add_product(&self, gram: &Gram<'_>, mut rows: &[usize], columns: &[(usize, f64)], mut out: &mut [f64]) {
        let (work, line, arch) = (8.0 * (rows.len() * columns.len()) as f64, self.line, gram.compute().arch());
        let tasks = self.values.chunks(self.capacity * line).enumerate().map(|(block, values)| {
            let count = ..rows.partition_point(|&row| row < (block + 1) * line);
            (values, rows.split_off(count).unwrap_or_default(), out.split_off_mut(count).unwrap_or_default())
        });
        gram.compute().map(work, tasks, |(values, rows, out)| {
            if rows.len() * 12 < line {
                for (out, &row) in out.iter_mut().zip(rows) {
                    *out += columns
                        .iter()
                        .map(|&(slot, weight)| weight * values[slot * line + row % line].widen())
                        .sum::<f64>();
                }
                return;
            }
            let mut sums = vec![0.0; rows[rows.len() - 1] % line + 1];
            vectorized(
                arch,
                #[inline(always)]
                || {
                    for &(slot, weight) in columns {
                        sums.iter_mut()
                            .zip(&values[slot * line..])
                            .for_each(|(sum, value)| *sum += weight * value.widen());
                    }
                },
            );
            out.iter_mut().zip(rows).for_each(|(out, &row)| *out += sums[row % line]);
        });
    }
}
