//! Measures on dense rows.

use aligned_vec::AVec;
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use mercer_kernels::Float;
use mercer_kernels::form::Loops;
use mercer_kernels::form::STRIP;
use mercer_kernels::form::vectorized;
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

/// The rows coordinate by coordinate, which is how faer reads them without repacking each time.
pub fn transposed<T: Float>(store: &Store<T>, width: usize) -> Mat<T> {
    let len = store.solos.len();
    // A stride that is a power of two would crowd a few sets of the cache.
    let mut out = Mat::zeros(len.next_multiple_of(STRIP) + STRIP / 2, width);
    for (coordinates, lanes) in
        (0..width).step_by(64).flat_map(|first| (0..len).step_by(16).map(move |lane| (first, lane)))
    {
        let values = &store.values[lanes * width..];
        for coordinate in coordinates..width.min(coordinates + 64) {
            let column = out.col_as_slice_mut(coordinate)[lanes..].iter_mut().take(16);
            column.zip(values.chunks_exact(width)).for_each(|(to, row)| *to = row[coordinate]);
        }
    }
    out
}

/// Dot products by faer, expanded into squared distances if the leaf measures those.
pub fn by_gemm<T: Float>(
    (leaf, loops): (&Leaf, &dyn Loops<T>),
    arch: Arch,
    (x, rows): (&Store<T>, &[usize]),
    (z, transposed): (&Store<T>, &Mat<T>),
    out: &mut [T],
    buffers: &mut Buffers,
) {
    let (width, len, stride) = (leaf.width, z.solos.len(), out.len() / rows.len());
    let mut multiply = |x: &[T]| {
        let dots = MatMut::from_column_major_slice_mut(out, stride, rows.len());
        let x = MatRef::from_column_major_slice(x, width, rows.len());
        matmul(dots, Accum::Replace, transposed.subrows(0, stride), x, T::narrow(1.0), Par::Seq);
    };
    if rows.is_sorted_by(|a, b| a + 1 == *b) {
        multiply(&x.values[rows[0] * width..][..rows.len() * width]);
    } else {
        buffers.with(rows.len() * width, |gathered: &mut [T], _| {
            gathered.chunks_mut(width).zip(rows).for_each(|(to, &row)| to.copy_from_slice(x.dense(row, width)));
            multiply(gathered);
        });
    }
    for (line, &row) in out.chunks_mut(stride).zip(rows) {
        if leaf.is_distance() {
            vectorized(
                arch,
                #[inline(always)]
                || {
                    expand(&mut line[..len], x.solos[row], &z.solos, |column| {
                        loops.sum_pair(arch, x.dense(row, width), z.dense(column, width))
                    })
                },
            );
        }
    }
}

/// Turns a line of values c into the distances x_solo + z_solo - 2 c, and takes `exact(column)`
/// in place of those that cancelled.
#[inline(always)]
pub fn expand<T: Float>(line: &mut [T], x_solo: T, z_solos: &[T], exact: impl Fn(usize) -> f64) {
    let share = T::narrow(cancellation::<T>());
    // Written so that NaN, from norms that overflowed, counts as cancelled.
    let is_sound = |distance: T, z_solo: T| distance >= share * (x_solo + z_solo);
    for (first, (line, z_solos)) in
        (0..).step_by(2 * STRIP).zip(line.chunks_mut(2 * STRIP).zip(z_solos.chunks(2 * STRIP)))
    {
        let mut sound = true;
        for (value, &z_solo) in line.iter_mut().zip(z_solos) {
            *value = x_solo + z_solo - (*value + *value);
            sound &= is_sound(*value, z_solo);
        }
        if !sound {
            for (place, (value, &z_solo)) in line.iter_mut().zip(z_solos).enumerate() {
                if !is_sound(*value, z_solo) {
                    *value = T::narrow(exact(first + place));
                }
            }
        }
    }
}
