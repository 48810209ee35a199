//! A principal submatrix of a Gram matrix, with a cache of its columns where that pays.

use mercer_kernels::Float;

use crate::cache::Cache;
use crate::engine::Buffers;
use crate::{Gram, Result, Reuse};

/// K[rows, rows] for some rows, such as those of two classes. Indices count within them.
///
/// It answers the two questions that a working-set solver asks: a small square block, and a
/// product with a few columns. Costly columns are kept, within an allowance of memory.
#[doc(alias = "kernel cache")]
pub struct Submatrix<'g> {
    gram: &'g Gram<'g>,
    rows: Vec<usize>,
    allowance: usize,
    single: Option<Cache<'g, f32>>,
    double: Option<Cache<'g, f64>>,
    /// The `f64` entries computed while the cache held `f32` ones.
    uncached_doubles: usize,
}

impl<'g> Submatrix<'g> {
    /// The submatrix of `rows`, whose cache may take `allowance` bytes.
    pub fn new(gram: &'g Gram<'g>, rows: Vec<usize>, allowance: usize) -> Self {
        let allowance = gram.compute().grant_cache(allowance.min(Self::useful_memory(gram, rows.len())));
        Self { gram, rows, allowance, single: None, double: None, uncached_doubles: 0 }
    }

    /// The most memory that a submatrix of `len` rows can put to use.
    pub fn useful_memory(gram: &Gram<'_>, len: usize) -> usize {
        let block = gram.plan().filter(|_| gram.is_worth(Reuse::Cache)).map(|plan| plan.block_len());
        block.map_or(0, |block| len.next_multiple_of(block).saturating_mul(len).saturating_mul(size_of::<f64>()))
    }

    /// The whole matrix that this is a part of.
    pub fn gram(&self) -> &'g Gram<'g> {
        self.gram
    }

    fn in_gram(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.rows[index]).collect()
    }

    /// Writes K[indices, indices] in single precision, with rows `stride` apart.
    pub fn block_f32(&mut self, indices: &[usize], out: &mut [f32], stride: usize) -> Result<()> {
        self.with_single(|own, cache| own.block(cache, indices, out, stride))
    }

    /// Writes K[indices, indices] in double precision, with rows `stride` apart.
    pub fn block_f64(&mut self, indices: &[usize], out: &mut [f64], stride: usize) -> Result<()> {
        self.with_double(|own, cache| own.block(cache, indices, out, stride))
    }

    /// `out += K[rows, columns] * weights` with `f32` entries. `rows` must ascend.
    pub fn add_product_f32(
        &mut self,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        self.with_single(|own, cache| own.add_product(cache, rows, columns, weights, out))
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
        if self.single.as_ref().is_some_and(|cache| self.uncached_doubles > 2 * cache.len() * self.rows.len()) {
            self.single = None;
        }
        self.with_double(|own, cache| own.add_product(cache, rows, columns, weights, out))
    }

    /// Computes as many `f64` columns as the cache holds, for a caller that will want them all.
    pub fn prefetch_f64(&mut self) -> Result<()> {
        self.with_double(|_, cache| cache.map_or(Ok(()), Cache::fetch_all))
    }

    fn with_single(&mut self, work: impl FnOnce(&Self, Option<&mut Cache<'g, f32>>) -> Result<()>) -> Result<()> {
        let mut cache = self.single.take().or_else(|| Cache::new(self.gram, &self.rows, self.allowance));
        let result = work(self, cache.as_mut());
        self.single = cache;
        result
    }

    fn with_double(&mut self, work: impl FnOnce(&Self, Option<&mut Cache<'g, f64>>) -> Result<()>) -> Result<()> {
        let allowance = if self.single.is_none() { self.allowance } else { 0 };
        let mut cache = self.double.take().or_else(|| Cache::new(self.gram, &self.rows, allowance));
        let result = work(self, cache.as_mut());
        self.double = cache;
        result
    }

    fn block<T: Float>(
        &self,
        mut cache: Option<&mut Cache<'g, T>>,
        indices: &[usize],
        out: &mut [T],
        stride: usize,
    ) -> Result<()> {
        let is_very_costly = self.gram.is_worth(Reuse::Always);
        if let Some(cache) = cache.as_mut().filter(|_| is_very_costly && indices.len() >= self.rows.len()) {
            cache.fetch_all()?;
        }
        // With few of its columns cached, or cheap entries, a block is computed sooner than it is pieced together.
        let cached = |cache: &Cache<'g, T>| indices.iter().filter(|&&row| cache.holds(row)).count();
        let Some(cache) = cache.filter(|cache| self.gram.is_worth(Reuse::Gather) && 4 * cached(cache) >= indices.len())
        else {
            return self.gram.square::<T, T>(&self.in_gram(indices), out, stride, is_very_costly);
        };
        // An entry is known if its row or its column is cached.
        let (known, unknown): (Vec<usize>, Vec<usize>) = (0..indices.len()).partition(|&i| cache.holds(indices[i]));
        cache.read(indices, out, stride);
        let rows: Vec<usize> = unknown.iter().map(|&i| self.rows[indices[i]]).collect();
        Buffers::local(|buffers| {
            buffers.with(rows.len() * rows.len(), |fresh: &mut [T], _| {
                self.gram.square::<T, T>(&rows, fresh, rows.len(), is_very_costly)?;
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
        cache: Option<&mut Cache<'g, T>>,
        rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        let Some(cache) = cache else {
            return self.gram.add_product::<T>(&self.in_gram(rows), &self.in_gram(columns), weights, out);
        };
        cache.fetch(columns, rows.len())?;
        let (columns, weights) = cache.add_product(rows, columns, weights, out);
        self.add_product::<T>(None, rows, &columns, &weights, out)
    }
}
