//! Measures on dense rows.

use aligned_vec::AVec;
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::Float;
use mercer_kernels::engine::{Loops, STRIP, vectorized};
use pulp::Arch;

use super::plan::Leaf;
use super::rows::Store;
use super::{Buffers, cancellation};

/// The chosen rows as strips. The last row also fills the padding, so its values are finite.
pub fn strips<T: Float>(store: &Store<T>, width: usize, chosen: &[usize]) -> AVec<T> {
    let mut strips = AVec::new(0);
    strips.resize(chosen.len().next_multiple_of(STRIP) * width, T::ZERO);
    for (strip, chosen) in strips.as_chunks_mut::<STRIP>().0.chunks_mut(width).zip(chosen.chunks(STRIP)) {
        for lane in 0..STRIP {
            let row = store.dense(chosen[lane.min(chosen.len() - 1)], width);
            strip.iter_mut().zip(row).for_each(|(lanes, &value)| lanes[lane] = value);
        }
    }
    strips
}

/// Whether there are rows, and each is the one after the last.
pub fn is_run(rows: &[usize]) -> bool {
    !rows.is_empty() && rows.is_sorted_by(|a, b| a + 1 == *b)
}

/// Rows for faer's matrix product, each of them contiguous, with their [norms](Store::norms).
#[derive(Clone, Copy)]
pub struct Wide<'a, T> {
    pub values: MatRef<'a, T>,
    pub norms: &'a [T],
}

impl<'a, T: Float> Wide<'a, T> {
    fn row(self, row: usize) -> &'a [T] {
        self.values.row(row).try_as_row_major().map_or(&[], |row| row.as_slice())
    }

    /// The rows of a [run](is_run).
    pub fn run(self, rows: &[usize]) -> Self {
        Self { values: self.values.subrows(rows[0], rows.len()), norms: &self.norms[rows[0]..][..rows.len()] }
    }

    /// A copy of some rows.
    pub fn gather(self, rows: &[usize]) -> Store<T> {
        let mut copy = Store::default();
        copy.values.reserve(rows.len() * self.values.ncols());
        rows.iter().for_each(|&row| copy.values.extend_from_slice(self.row(row)));
        copy.norms.extend(rows.iter().map(|&row| self.norms[row]));
        copy
    }
}

/// Dot products by faer, expanded into squared distances if the leaf measures those. Without
/// `rows`, it is `z` against itself, which takes half as long.
pub fn by_gemm<T: Float>(
    (leaf, loops): (&Leaf, &dyn Loops<T>),
    arch: Arch,
    rows: Option<(Wide<'_, T>, &[usize])>,
    z: Wide<'_, T>,
    out: &mut [T],
    buffers: &mut Buffers,
) {
    let (len, stride, whole) = (z.norms.len(), z.norms.len().next_multiple_of(STRIP), BlockStructure::Rectangular);
    let product = |out: MatMut<'_, T>, wanted, left: MatRef<'_, T>, right: MatRef<'_, T>| {
        matmul(out, wanted, Accum::Replace, left, whole, right.transpose(), whole, T::narrow(1.0), Par::Seq);
    };
    let mut multiply = |x: MatRef<'_, T>, wanted, buffers: &mut Buffers| {
        let mut dots = MatMut::from_column_major_slice_with_stride_mut(out, len, x.nrows(), stride);
        if leaf.width < 256 || !(8..=len * 3 / 4).contains(&x.nrows()) {
            return product(dots, wanted, z.values, x);
        }
        // faer packs the left side and streams the right, so the left should be the smaller.
        buffers.with(x.nrows() * len, |flipped: &mut [T], _| {
            let mut flipped = MatMut::from_column_major_slice_mut(flipped, x.nrows(), len);
            product(flipped.as_mut(), whole, x, z.values);
            dots.copy_from(flipped.transpose());
        });
    };
    match rows {
        Some((x, rows)) if is_run(rows) => multiply(x.run(rows).values, whole, buffers),
        Some((x, rows)) => buffers.with(rows.len() * leaf.width, |gathered: &mut [T], buffers| {
            gathered.chunks_mut(leaf.width).zip(rows).for_each(|(to, &row)| to.copy_from_slice(x.row(row)));
            multiply(MatRef::from_row_major_slice(gathered, rows.len(), leaf.width), whole, buffers);
        }),
        None => {
            multiply(z.values, BlockStructure::TriangularLower, buffers);
            (0..len).for_each(|i| (0..i).for_each(|j| out[i * stride + j] = out[j * stride + i]));
        }
    }
    for (place, values) in out.chunks_mut(stride).enumerate() {
        let (x, row) = rows.map_or((z, place), |(x, rows)| (x, rows[place]));
        values[len..].fill(T::ZERO);
        if leaf.is_distance() {
            let exact = |column| loops.sum_pair(arch, x.row(row), z.row(column));
            vectorized(
                arch,
                #[inline(always)]
                || expand(&mut values[..len], x.norms[row], z.norms, exact),
            );
        }
    }
}

/// Turns a row of dot products into the distances |x|² + |z|² - 2 x · z, and takes `exact(column)`
/// in place of those that cancelled.
#[inline(always)]
pub fn expand<T: Float>(values: &mut [T], x_norm: T, z_norms: &[T], exact: impl Fn(usize) -> f64) {
    let share = T::narrow(cancellation::<T>());
    // Written so that NaN, from norms that overflowed, counts as cancelled.
    let is_sound = |distance: T, z_norm: T| distance >= share * (x_norm + z_norm);
    for (first, (values, z_norms)) in
        (0..).step_by(2 * STRIP).zip(values.chunks_mut(2 * STRIP).zip(z_norms.chunks(2 * STRIP)))
    {
        let mut sound = true;
        for (value, &z_norm) in values.iter_mut().zip(z_norms) {
            *value = x_norm + z_norm - (*value + *value);
            sound &= is_sound(*value, z_norm);
        }
        if !sound {
            for (place, (value, &z_norm)) in values.iter_mut().zip(z_norms).enumerate() {
                if !is_sound(*value, z_norm) {
                    *value = T::narrow(exact(first + place));
                }
            }
        }
    }
}
