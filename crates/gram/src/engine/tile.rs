//! Evaluates a plan's tree on one tile.

use faer::MatRef;
use mercer_kernels::engine::{measure_loops, vectorized};
use mercer_kernels::form::Measure;
use mercer_kernels::{Data, Float};
use pulp::{Arch, Simd, WithSimd};

use super::block::{Block, Part};
use super::dense::Wide;
use super::plan::{Layout, Leaf, Node, Plan};
use super::rows::{Rows, Store};
use super::{Buffers, dense, sparse};
use crate::Compute;
use crate::precision::LANE_TERMS;

/// A plan with its rows and an instruction set: all that a tile needs beside its columns.
#[derive(Clone, Copy)]
pub(crate) struct Engine<'a, T> {
    pub plan: &'a Plan,
    pub rows: &'a Rows<T>,
    pub arch: Arch,
    given: Option<MatRef<'a, T>>,
    /// Who is asked, between slow entries, whether to go on.
    watcher: Option<&'a Compute>,
}

impl<'a, T: Float> Engine<'a, T> {
    /// The engine of rows that were pushed one by one.
    pub fn new(plan: &'a Plan, rows: &'a Rows<T>, arch: Arch) -> Self {
        Self { plan, rows, arch, given: None, watcher: None }
    }

    /// The same with the instruction set of `compute`. Once that is cancelled, slow entries are NaN.
    pub fn within(plan: &'a Plan, rows: &'a Rows<T>, compute: &'a Compute) -> Self {
        Self { watcher: plan.has_slow_entries().then_some(compute), ..Self::new(plan, rows, compute.arch()) }
    }

    /// The engine of rows that were made [beside](Rows::beside) `data`.
    pub fn beside(self, data: Data<'a>) -> Self {
        self.beside_from(data, 0)
    }

    /// The same for rows that begin at row `first` of `data`.
    pub fn beside_from(self, data: Data<'a>, first: usize) -> Self {
        Self { given: T::rows_of(data).map(|rows| rows.split_at_row(first).1), ..self }
    }

    pub(super) fn wide(self, store: &'a Store<T>, leaf: &Leaf) -> Wide<'a, T> {
        let stored = || MatRef::from_row_major_slice(&store.values, store.norms.len(), leaf.width);
        Wide { values: self.given.filter(|_| store.is_given).unwrap_or_else(stored), norms: &store.norms }
    }

    /// Fills `out` with a row of [`Block::stride`] values for each of `rows`.
    pub fn fill(self, rows: &[usize], block: &Block<T>, out: &mut [T], buffers: &mut Buffers) {
        let step = self.plan.tile_rows::<T>();
        for (rows, out) in rows.chunks(step).zip(out.chunks_mut(step * block.stride())) {
            self.node(&self.plan.root, rows, block, &mut out[..rows.len() * block.stride()], buffers);
        }
    }

    /// Computes `rows` against `block` a tile at a time, and hands each to `consume` while it is
    /// in cache, with the place in `rows` of its first row.
    pub fn each_tile(
        self,
        rows: &[usize],
        block: &Block<T>,
        buffers: &mut Buffers,
        consume: &mut dyn FnMut(usize, &[T], &mut Buffers),
    ) {
        let step = self.plan.tile_rows::<T>();
        buffers.with(step.min(rows.len()) * block.stride(), |tile, buffers| {
            for (first, rows) in (0..).step_by(step).zip(rows.chunks(step)) {
                let tile = &mut tile[..rows.len() * block.stride()];
                self.node(&self.plan.root, rows, block, tile, buffers);
                consume(first, tile, buffers);
            }
        });
    }

    /// Copies `rows` against consecutive `blocks` into rows of `stride` values, in any precision.
    /// Returns whether every value is finite.
    pub fn copy<U: Float>(self, rows: &[usize], blocks: &[Block<T>], out: &mut [U], stride: usize) -> bool {
        let (mut finite, mut offset) = (true, 0);
        Buffers::local(|buffers| {
            for block in blocks {
                self.each_tile(rows, block, buffers, &mut |first, tile, _| {
                    finite &= copy_tile(self.arch, tile, block, &mut out[first * stride + offset..], stride);
                });
                offset += block.len;
            }
        });
        finite
    }

    fn node(self, node: &Node, rows: &[usize], block: &Block<T>, out: &mut [T], buffers: &mut Buffers) {
        match node {
            Node::Constant(value) => out.fill(T::narrow(*value)),
            Node::Leaf(leaf) => self.leaf(*leaf, rows, block, out, buffers),
            Node::Mapped(inner, formula) => {
                self.node(inner, rows, block, out, buffers);
                T::loops(&**formula).map(self.arch, out);
            }
            Node::Relative(inner, sizer) => {
                self.node(inner, rows, block, out, buffers);
                let ratio = T::loops(&*self.plan.sizers[*sizer].ratio);
                for (tile_row, &row) in out.chunks_mut(block.stride()).zip(rows) {
                    ratio.relate(self.arch, tile_row, self.rows.sizes[*sizer][row], &block.sizes[*sizer]);
                }
            }
            Node::Sum(parts) | Node::Product(parts) => {
                self.node(&parts[0], rows, block, out, buffers);
                for part in &parts[1..] {
                    buffers.with(out.len(), |next: &mut [T], buffers| {
                        self.node(part, rows, block, next, buffers);
                        let pairs = out.iter_mut().zip(&*next);
                        vectorized(
                            self.arch,
                            #[inline(always)]
                            || match node {
                                Node::Sum(_) => pairs.for_each(|(value, &next)| *value += next),
                                _ => pairs.for_each(|(value, &next)| *value *= next),
                            },
                        );
                    });
                }
            }
        }
    }

    /// Fills `out` with the measure of leaf number `index`.
    pub fn leaf(self, index: usize, rows: &[usize], block: &Block<T>, out: &mut [T], buffers: &mut Buffers) {
        let (leaf, x) = (&self.plan.leaves[index], &self.rows.stores[index]);
        match (&block.parts[index], measure_loops(&leaf.measure).map(T::loops), &leaf.measure) {
            (Part::Strips(strips), Some(loops), _) => {
                loops.sum_terms(self.arch, &x.values, leaf.width, rows, strips, out)
            }
            (part, Some(loops), _) if leaf.layout == Layout::Gemm => {
                let x = self.wide(x, leaf);
                let z = if let Part::Copied(z) = part { self.wide(z, leaf) } else { x.run(&block.own) };
                dense::by_gemm((leaf, loops), self.arch, (rows != block.own).then_some((x, rows)), z, out, buffers)
            }
            (Part::InPlace, ..) => self.by_pairs(rows, block, out, |row, column| leaf.table[(row, block.own[column])]),
            (Part::Indexed(z, index), Some(loops), _) => {
                sparse::measure((leaf, loops), self.arch, (x, rows), (z, index), out, buffers)
            }
            (Part::Copied(z), _, Measure::Text(function)) => {
                self.by_pairs(rows, block, out, |row, column| {
                    function(&x.letters[x.span(row)], &z.letters[z.span(column)])
                });
            }
            (Part::Copied(z), _, Measure::Rows(function)) => buffers.with(2 * leaf.width, |pair: &mut [f64], _| {
                pair.fill(0.0);
                let (x_dense, z_dense) = pair.split_at_mut(leaf.width);
                // Writing a pair and then clearing it touches only the stored values.
                self.by_pairs(rows, block, out, |row, column| {
                    x.entries(row).for_each(|(key, value)| x_dense[key as usize] = value.widen());
                    z.entries(column).for_each(|(key, value)| z_dense[key as usize] = value.widen());
                    let value = function(x_dense, z_dense);
                    x.entries(row).for_each(|(key, _)| x_dense[key as usize] = 0.0);
                    z.entries(column).for_each(|(key, _)| z_dense[key as usize] = 0.0);
                    value
                });
            }),
            _ => unreachable!("a block's part is built for its leaf's measure"),
        }
    }

    fn by_pairs(self, rows: &[usize], block: &Block<T>, out: &mut [T], mut value: impl FnMut(usize, usize) -> f64) {
        for (tile_row, &row) in out.chunks_mut(block.stride()).zip(rows) {
            tile_row[block.len..].fill(T::ZERO);
            for (column, entry) in tile_row[..block.len].iter_mut().enumerate() {
                let is_cancelled = self.watcher.is_some_and(Compute::is_cancelled);
                *entry = T::narrow(if is_cancelled { f64::NAN } else { value(row, column) });
            }
        }
    }
}

/// Copies a tile without its padding into rows of `stride` values, and returns whether all are finite.
fn copy_tile<T: Float, U: Float>(arch: Arch, tile: &[T], block: &Block<T>, out: &mut [U], stride: usize) -> bool {
    vectorized(
        arch,
        #[inline(always)]
        || {
            let mut finite = true;
            for (tile_row, out) in tile.chunks(block.stride()).zip(out.chunks_mut(stride)) {
                for (out, value) in out.iter_mut().zip(&tile_row[..block.len]) {
                    *out = U::narrow(value.widen());
                    finite &= *out * U::ZERO == U::ZERO;
                }
            }
            finite
        },
    )
}

/// `sums += weight * row`, for each row and its weight. A row may be longer than `sums`.
pub(crate) fn add_scaled_rows<'a, T: Float>(
    arch: Arch,
    rows: impl IntoIterator<Item = (&'a [T], f64)>,
    sums: &mut [f64],
) {
    vectorized(
        arch,
        #[inline(always)]
        || {
            for (tile_row, weight) in rows {
                sums.iter_mut().zip(tile_row).for_each(|(sum, value)| *sum += weight * value.widen());
            }
        },
    );
}

/// `out[i * step] += scale * (row i of tile) · weights`. The weights are zero in the padding.
pub(crate) fn add_dots<T: Float>(arch: Arch, tile: &[T], weights: &[T], scale: f64, out: &mut [f64], step: usize) {
    struct Dots<'a, T>(&'a [T], &'a [T], f64, &'a mut [f64], usize);

    impl<T: Float> WithSimd for Dots<'_, T> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            let Self(tile, weights, scale, out, step) = self;
            // Short runs bound the error of f32 sums alike for every instruction set.
            let run = if size_of::<T>() == 4 { 2 * LANE_TERMS * S::F32_LANES } else { weights.len() };
            for (first, part) in (0..).step_by(run).zip(weights.chunks(run)) {
                for (place, tile_row) in tile.chunks_exact(weights.len()).enumerate() {
                    out[place * step] += scale * T::dot_vectors(simd, &tile_row[first..][..part.len()], part).widen();
                }
            }
        }
    }
    arch.dispatch(Dots(tile, weights, scale, out, step));
}
