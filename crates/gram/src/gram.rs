//! A kernel bound to training data.

use std::sync::OnceLock;

use faer::MatRef;
use mercer_kernels::{AnyKernel, Data, Float, Matrix, RowBuf, Sample, Spare};

use crate::engine::{Block, Buffers, Engine, PerPrecision, Plan, Rows, add_dots, copy_lines};
use crate::{Basis, Compute, Error, Result, Rounding};

/// `f32` entries are handed out only if they are right to this share of the largest.
pub(crate) const SINGLE_ACCURACY: f64 = 1e-5;

/// The Gram matrix K of some rows: K_ij = k(row i, row j). It is computed on demand.
///
/// Methods that are generic over a precision compute in it, except that `f64` takes over where
/// `f32` would be too far off.
#[derive(Debug)]
pub struct Gram<'a> {
    data: Data<'a>,
    /// `None` for a precomputed matrix.
    bound: Option<(AnyKernel, Plan)>,
    rows: PerPrecision,
    rounding: OnceLock<Rounding>,
    compute: Compute,
}

/// Where the entries of a [`Gram`] come from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a, T> {
    Computed(Engine<'a, T>),
    Given(MatRef<'a, f64>),
}

impl<'a> Gram<'a> {
    /// Binds `kernel` to `data`. This checks the input's kind, domain and finiteness, and draws
    /// automatic parameters from it. With [`Data::Precomputed`] the kernel is not used.
    pub fn new(kernel: &AnyKernel, data: impl Into<Data<'a>>, compute: &Compute) -> Result<Self> {
        Self::weighted(kernel, data.into(), None, compute)
    }

    /// Like [`Gram::new`], with automatic parameters drawn from weighted rows.
    pub fn weighted(kernel: &AnyKernel, data: Data<'a>, weights: Option<&[f64]>, compute: &Compute) -> Result<Self> {
        data.require_some()?;
        data.require_finite()?;
        let (bound, rounding) = if let Data::Precomputed(matrix) = data {
            (None, OnceLock::from(check_given(matrix)?))
        } else {
            let kernel = kernel.bind(&Sample::new(data, weights))?;
            let plan = Plan::new(kernel.form(), data, compute)?;
            (Some((kernel, plan)), OnceLock::new())
        };
        Ok(Self { data, bound, rows: PerPrecision::default(), rounding, compute: compute.clone() })
    }

    /// The number of rows, and of columns. There is at least one.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.data.len()
    }

    /// The rows.
    pub fn data(&self) -> Data<'a> {
        self.data
    }

    /// The kernel with its automatic parameters resolved; `None` for a precomputed matrix.
    pub fn kernel(&self) -> Option<&AnyKernel> {
        self.bound.as_ref().map(|bound| &bound.0)
    }

    /// The resources that it computes with.
    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    /// Roughly the multiply-adds that one entry takes.
    pub fn cost(&self) -> f64 {
        self.plan().map_or(16.0, |plan| plan.cost)
    }

    /// Whether keeping entries beats computing them again.
    pub fn is_costly(&self) -> bool {
        self.plan().is_some() && self.compute.paths.cache.unwrap_or(self.cost() > 80.0)
    }

    /// The size of the entries, and their error in `f32`.
    pub fn rounding(&self) -> Rounding {
        *self.rounding.get_or_init(|| match self.source::<f32>() {
            Source::Computed(engine) if !self.compute.paths.double_only => {
                engine.plan.rounding(&engine.rows.radii().collect::<Vec<_>>(), 1.0)
            }
            _ => Rounding::UNKNOWN,
        })
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.bound.as_ref().map(|bound| &bound.1)
    }

    pub(crate) fn source<T: Float>(&self) -> Source<'_, T> {
        match (self.plan(), self.data) {
            (Some(plan), data) => {
                let rows = self.rows.get::<T, _>(|| Rows::<T>::of(plan, data));
                Source::Computed(Engine { plan, rows, arch: self.compute.arch() })
            }
            // The matrix is symmetric, so read it along whichever way is contiguous.
            (None, Data::Precomputed(matrix)) => {
                Source::Given(if matrix.row_stride() == 1 { matrix.transpose() } else { matrix })
            }
            (None, _) => unreachable!("only a precomputed matrix has no plan"),
        }
    }

    /// k(x, x) for each row.
    pub fn diagonal(&self) -> Vec<f64> {
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        let own = |index| match (self.plan(), self.data) {
            (None, Data::Precomputed(matrix)) => matrix[(index, index)],
            (plan, data) => {
                let row = data.row(index, &mut buffer);
                plan.map_or(0.0, |plan| plan.form.pair(row, row, &mut spare))
            }
        };
        (0..self.len()).map(own).collect()
    }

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
        let mirrored = !self.plan().is_some_and(Plan::beats_mirroring);
        if size_of::<T>() == 4 && self.rounding().within(SINGLE_ACCURACY) {
            self.copy::<f32, T>(&all, &all, out, n, mirrored)?;
        } else {
            self.copy::<f64, T>(&all, &all, out, n, mirrored)?;
        }
        if mirrored {
            mirror(out, n, &self.compute);
        }
        Ok(())
    }

    /// K[rows, columns] in double precision.
    pub fn block(&self, rows: &[usize], columns: &[usize]) -> Result<Matrix> {
        let mut block = Matrix::zeros(rows.len(), columns.len());
        self.copy::<f64, f64>(rows, columns, block.values_mut(), columns.len(), false)?;
        Ok(block)
    }

    /// Writes whole `rows` of K, each into its own line, wherever those lie.
    ///
    /// # Panics
    /// If there is not one line of the full length for each row.
    pub fn write_rows(&self, rows: &[usize], lines: &mut [&mut [f64]]) -> Result<()> {
        let n = self.len();
        assert!(rows.len() == lines.len() && lines.iter().all(|line| line.len() == n), "one whole line a row");
        // Each task takes one block of columns, so that each is packed once and while in cache.
        let step = self.plan().map_or(1024, Plan::block_len);
        let mut tasks: Vec<Vec<&mut [f64]>> = (0..n.div_ceil(step)).map(|_| Vec::with_capacity(rows.len())).collect();
        lines
            .iter_mut()
            .for_each(|line| tasks.iter_mut().zip(line.chunks_mut(step)).for_each(|(task, part)| task.push(part)));
        let (source, work) = (self.source::<f64>(), self.cost() * (n * rows.len()) as f64);
        let written = self.compute.try_map(work, (0..).step_by(step).zip(tasks), |(first, mut parts)| {
            match source {
                Source::Given(matrix) => {
                    for (part, &row) in parts.iter_mut().zip(rows) {
                        part.iter_mut().zip(first..).for_each(|(value, column)| *value = matrix[(row, column)]);
                    }
                }
                Source::Computed(engine) => {
                    let block = Block::new(engine.plan, engine.rows, &(first..n.min(first + step)).collect::<Vec<_>>());
                    let mut finite = true;
                    Buffers::local(|buffers| {
                        engine.each_tile(rows, &block, buffers, &mut |place, tile, _| {
                            for (line, part) in tile.chunks(block.stride()).zip(&mut parts[place..]) {
                                finite &= copy_lines(engine.arch, line, &block, part, block.len);
                            }
                        });
                    });
                    return finite.then_some(()).ok_or(Error::Overflow);
                }
            }
            Ok(())
        });
        written.map(drop)
    }

    /// The kernel values of new rows against these: a row for each query.
    pub fn cross<'q, T: Float>(&self, queries: impl Into<Data<'q>>) -> Result<Matrix<T>> {
        self.basis(&(0..self.len()).collect::<Vec<_>>())?.cross(queries.into(), &self.compute)
    }

    /// An owned copy of some rows with the kernel, for a model to keep.
    pub fn basis(&self, rows: &[usize]) -> Result<Basis> {
        match self.kernel() {
            Some(kernel) => Basis::with_paths(kernel.clone(), self.data.select(rows), &self.compute),
            None => Basis::precomputed(rows.to_vec(), self.len()),
        }
    }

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

    /// Writes K[rows, columns], computed in `T`, as lines of `stride` values. If `lower`, the rows
    /// are the columns, and entries above the diagonal may be skipped.
    pub(crate) fn copy<T: Float, U: Float>(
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
        let step = self.plan().map_or(64, |plan| plan.task_rows(columns.len()));
        let tasks = rows.chunks(step).zip(out.chunks_mut(step * stride)).enumerate();
        match self.source::<T>() {
            Source::Given(matrix) => self.compute.try_map(work, tasks, |(_, (rows, out))| {
                for (line, &row) in out.chunks_mut(stride).zip(rows) {
                    line.iter_mut().zip(columns).for_each(|(value, &column)| *value = U::narrow(matrix[(row, column)]));
                }
                Ok(())
            }),
            Source::Computed(engine) => {
                let blocks = Block::all(engine.plan, engine.rows, columns, Some(&self.compute));
                self.compute.try_map(work, tasks, |(task, (rows, out))| {
                    let needed =
                        if lower { (task * step + rows.len()).div_ceil(engine.plan.block_len()) } else { blocks.len() };
                    engine.copy(rows, &blocks[..needed], out, stride).then_some(()).ok_or(Error::Overflow)
                })
            }
        }
        .map(drop)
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
        if scale == 0.0 {
            return Ok(());
        }
        let work = self.cost() * rows.len() as f64 * columns.len() as f64;
        let step = self.plan().map_or(64, |plan| plan.task_rows(columns.len()));
        match self.source::<T>() {
            // Each column is read as a row, which is contiguous.
            Source::Given(matrix) => {
                self.compute.try_map(work, rows.chunks(1024).zip(out.chunks_mut(1024)), |(rows, out)| {
                    for (&column, &weight) in columns.iter().zip(weights) {
                        let line = matrix.row(column);
                        out.iter_mut().zip(rows).for_each(|(sum, &row)| *sum += weight * line[row]);
                    }
                    Ok(())
                })
            }
            Source::Computed(engine) => {
                let blocks = Block::all(engine.plan, engine.rows, columns, Some(&self.compute));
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
}

/// Checks that a precomputed matrix is square and symmetric, and measures it.
fn check_given(matrix: MatRef<'_, f64>) -> Result<Rounding> {
    let (rows, columns) = matrix.shape();
    if rows != columns {
        return Err(Error::NotSquare { rows, columns });
    }
    let magnitude = matrix.norm_max();
    // Far looser than rounding, even in f32: it is there to catch the wrong matrix.
    let (row, column, gap) = crate::diagnosis::largest_asymmetry(matrix);
    if gap > 1e-3 * magnitude {
        return Err(Error::Asymmetric { row, column, value: matrix[(row, column)], mirror: matrix[(column, row)] });
    }
    // Its entries are read in f64, so f32 would save nothing.
    Ok(Rounding { magnitude, error: f64::INFINITY })
}

/// Copies the lower triangle of a square matrix over the upper one.
fn mirror<T: Float>(matrix: &mut [T], n: usize, compute: &Compute) {
    const BAND: usize = 64;
    // Split each row where its band starts and ends: what lies left is only read, and the rest
    // is only touched by the band's own task.
    let (mut lefts, mut rests) = (Vec::with_capacity(n), Vec::with_capacity(n));
    for (row, line) in matrix.chunks_mut(n).enumerate() {
        let (left, rest) = line.split_at_mut(row / BAND * BAND);
        lefts.push(&*left);
        rests.push(rest);
    }
    compute.map(8.0 * (n * n) as f64, rests.chunks_mut(BAND).enumerate(), |(band, lines)| {
        let (first, height) = (band * BAND, lines.len());
        (0..height).flat_map(|i| (i + 1..height).map(move |j| (i, j))).for_each(|(i, j)| lines[i][j] = lines[j][i]);
        let mut square = [[T::ZERO; BAND]; BAND];
        for (offset, sources) in (height..).step_by(BAND).zip(lefts[first + height..].chunks(BAND)) {
            square.iter_mut().zip(sources).for_each(|(to, from)| to.copy_from_slice(&from[first..first + BAND]));
            for (i, line) in lines.iter_mut().enumerate() {
                line[offset..][..sources.len()].iter_mut().zip(&square).for_each(|(to, from)| *to = from[i]);
            }
        }
    });
}
