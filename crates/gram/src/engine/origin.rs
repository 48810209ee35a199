//! The point that rows are measured from. Distances do not depend on it, but digits and sparsity do.

use mercer_kernels::engine::vectorized;
use mercer_kernels::form::Measure;
use mercer_kernels::{AnyMap, Data, Matrix, Row, RowBuf, Spare};
use pulp::Arch;

use super::plan::{Layout, Leaf};

/// Whether rows with this many values each are quicker through an inverted index than dense.
pub(super) fn is_sparse(width: usize, stored: usize) -> bool {
    width > 16 + 5 * stored
}

/// The value that most rows have in each column, where dense rows are sparse about it. Standardizing
/// moves the zeros of a one-hot column, but leaves them equal.
pub(super) struct Background {
    /// Empty if all are zero.
    pub values: Vec<f64>,
    /// In how many columns a typical row has another value.
    pub departures: usize,
}

impl Background {
    /// The background of a sample, if it makes the rows sparse. Only distances allow one that is not zero.
    pub fn of(data: Data<'_>, measure: &Measure) -> Option<Self> {
        let may_shift = match measure {
            Measure::SquaredDistance | Measure::L1Distance => true,
            Measure::Dot => false,
            _ => return None,
        };
        let (width, count) = (data.shape().width().ok()?, data.len().min(31));
        let mut buffers = [RowBuf::default(), RowBuf::default()];
        let differing = |a: &[f64], b: &[f64]| a.iter().zip(b).filter(|(a, b)| a != b).count();
        // Most data are ruled out by two rows alone.
        let [first, last] = buffers.each_mut();
        let apart = differing(data.row(data.len().checked_sub(1)?, last).values(), data.row(0, first).values());
        if !is_sparse(width, apart / 4) {
            return None;
        }
        let mut sample = Matrix::zeros(count, width);
        for place in 0..count {
            sample.row_mut(place).copy_from_slice(data.row(place * data.len() / count, first).values());
        }
        let median = |column: usize| {
            let mut values: Vec<f64> = sample.iter_rows().map(|row| row[column]).collect();
            *values.select_nth_unstable_by(count / 2, f64::total_cmp).1
        };
        let mut values: Vec<f64> = (0..width).map(|column| if may_shift { median(column) } else { 0.0 }).collect();
        let departures = sample.iter_rows().map(|row| differing(row, &values)).sum::<usize>() / count;
        if values.iter().all(|&value| value == 0.0) {
            values.clear();
        }
        is_sparse(width, departures).then_some(Self { values, departures })
    }
}

/// For `f32`, the mean of a sample, which keeps the most digits of typical rows. For `f64`, the
/// point of each column's range that is nearest to zero, which removes an offset and costs no row
/// a digit. That is nearly always zero, and is then left empty.
pub(super) fn origins(leaf: &Leaf, data: Data<'_>, arch: Arch) -> [Vec<f64>; 2] {
    let (mut buffer, mut dense, mut spare) = (RowBuf::default(), RowBuf::default(), Spare::default());
    let mut visit = |index: usize, take: &mut dyn FnMut(&[f64])| {
        let mut take = |row: Row<'_>, _: &mut Spare| take(row.dense(&mut dense));
        AnyMap::through(&leaf.maps, data.row(index, &mut buffer), &mut spare, &mut take)
    };
    let (mut mean, sampled) = (vec![0.0; leaf.width], data.len().min(32 + data.len() / 64));
    for index in (0..sampled).map(|step| step * data.len() / sampled) {
        let share = (sampled as f64).recip();
        visit(index, &mut |row| mean.iter_mut().zip(row).for_each(|(mean, value)| *mean += value * share));
    }
    if leaf.layout == Layout::Gemm {
        let mut variance = 0.0;
        for index in (0..sampled).map(|step| step * data.len() / sampled) {
            visit(index, &mut |row| variance += row.iter().zip(&mean).map(|(x, mean)| (x - mean).powi(2)).sum::<f64>());
        }
        dither(&mut mean, 0.1 * (variance / (sampled * leaf.width).max(1) as f64).sqrt());
    }
    let mut nearest = Vec::new();
    for index in 0..data.len() {
        let mut is_zero = true;
        visit(index, &mut |row| {
            nearest.extend_from_slice(if index == 0 { row } else { &[] });
            is_zero = vectorized(
                arch,
                #[inline(always)]
                || {
                    nearest.iter_mut().zip(row).fold(true, |is_zero, (nearest, &value)| {
                        *nearest = 0f64.max(nearest.min(value)).min(nearest.max(value));
                        is_zero & (*nearest == 0.0)
                    })
                },
            );
        });
        if is_zero {
            return [mean, Vec::new()];
        }
    }
    [mean, nearest]
}

/// Moves each coordinate of an origin by another share of `size`. Equal columns would otherwise give
/// a dot product equal terms, whose rounding errors add up in place of cancelling.
fn dither(origin: &mut [f64], size: f64) {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    for (column, value) in origin.iter_mut().enumerate() {
        *value += size * ((column as f64 * GOLDEN_RATIO).fract() - 0.5);
    }
}
