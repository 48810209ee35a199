//! Measures on dense rows.

use aligned_vec::AVec;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::Float;
use mercer_kernels::form::STRIP;
use mercer_kernels::form::vectorized;
use pulp::Arch;

use super::plan::Leaf;
use super::rows::{Store, sum_over};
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

/// Dot products by faer, expanded into squared distances if the leaf measures those.
pub fn by_gemm<T: Float>(
    leaf: &Leaf,
    arch: Arch,
    (x, rows): (&Store<T>, &[usize]),
    z: &Store<T>,
    out: &mut [T],
    buffers: &mut Buffers,
) {
    let (width, len, stride) = (leaf.width, z.solos.len(), out.len() / rows.len());
    let mut multiply = |x: &[T]| {
        let dots = MatMut::from_row_major_slice_mut(out, rows.len(), stride).subcols_mut(0, len);
        let x = MatRef::from_row_major_slice(x, rows.len(), width);
        let z = MatRef::from_row_major_slice(&z.values, len, width);
        matmul(dots.transpose_mut(), Accum::Replace, z, x.transpose(), T::narrow(1.0), Par::Seq);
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
        line[len..].fill(T::ZERO);
        if leaf.is_distance() {
            vectorized(
                arch,
                #[inline(always)]
                || {
                    expand(
                        &mut line[..len],
                        x.solos[row],
                        &z.solos,
                        #[inline(always)]
                        |column| sum_over(x.dense(row, width), z.dense(column, width), |x, z| (x - z) * (x - z)),
                    )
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
