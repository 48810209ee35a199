//! Sums over tiles of kernel values.

use std::ops::Range;

use aligned_vec::AVec;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::Float;

use super::Expansion;
use crate::basis::Packed;
use crate::engine::{Buffers, Engine, add_dots};
use crate::precision::suits_labels;

/// Up to this many columns of coefficients are summed by dot products, and more by faer.
const FEW_COLUMNS: usize = 4;

/// `f32` tiles serve queries up to this many times as far out as the centers.
const STRETCH: f64 = 4.0;

/// The coefficients of one block of centers.
#[derive(Debug)]
struct Weights<T> {
    /// The partial sums that they add to. Columns of zeros at either end are left out.
    outputs: Range<usize>,
    /// Column after column, padded, if those are few; otherwise row after row.
    values: AVec<T>,
}

/// The blocks of centers in one precision, with their coefficients.
#[derive(Debug)]
pub(super) struct Prepared<T> {
    packed: Packed<T>,
    weights: Vec<Weights<T>>,
    /// `None` unless `f32` sums are accurate enough to choose most labels.
    pub bound: Option<SumBound>,
}

/// The largest error of a sum in `f32`, for queries within a radius of each leaf's origin.
#[derive(Debug)]
pub(super) struct SumBound {
    pub radii: Vec<f64>,
    pub error: f64,
}

impl Expansion {
    /// Not generic, so that the tile engine is compiled here and not again in every caller.
    pub(super) fn add_row(&self, engine: Engine<'_, f64>, sums: &mut [f64], buffers: &mut Buffers) {
        self.add_tiles(engine, &[0], sums, buffers);
    }

    pub(super) fn add_tiles<T: Float>(
        &self,
        engine: Engine<'_, T>,
        rows: &[usize],
        sums: &mut [f64],
        buffers: &mut Buffers,
    ) {
        let (prepared, outputs) = (self.prepared::<T>(), self.partial_sums());
        let blocks = prepared.packed.blocks.iter().zip(&prepared.weights);
        for (block, Weights { outputs: used, values: weights }) in blocks.filter(|block| !block.1.outputs.is_empty()) {
            let (stride, height, output, count) = (block.stride(), rows.len(), used.start, used.len());
            if count <= FEW_COLUMNS {
                engine.each_tile(rows, block, buffers, &mut |first, tile, _| {
                    for (column, weights) in weights.chunks(stride).enumerate() {
                        add_dots(
                            engine.arch,
                            tile,
                            weights,
                            1.0,
                            &mut sums[first * outputs + output + column..],
                            outputs,
                        );
                    }
                });
                continue;
            }
            // With many columns this is a matrix product, which wants all the rows at once.
            buffers.with(height * (stride + count), |memory: &mut [T], buffers| {
                let (tile, part) = memory.split_at_mut(height * stride);
                engine.fill(rows, block, tile, buffers);
                let tile = MatRef::from_row_major_slice_with_stride(tile, height, block.len, stride);
                let weights = MatRef::from_column_major_slice(&weights[..count * block.len], count, block.len);
                matmul(
                    MatMut::from_column_major_slice_mut(part, count, height),
                    Accum::Replace,
                    weights,
                    tile.transpose(),
                    T::narrow(1.0),
                    Par::Seq,
                );
                for (sums, part) in sums[output..].chunks_mut(outputs).zip(part.chunks(count)) {
                    sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += value.widen());
                }
            });
        }
    }

    pub(super) fn prepared<T: Float>(&self) -> &Prepared<T> {
        self.prepared.get::<T, _>(|| {
            let packed = self.basis.pack::<T>(self.spans().map(|span| span.1));
            let block_len = self.basis.plan().map_or(1, |plan| plan.block_len());
            let firsts =
                self.spans().flat_map(|(output, span)| span.step_by(block_len).map(move |first| (output, first)));
            let weights = firsts.zip(&packed.blocks).map(|((output, first), block)| {
                let own = self.coefficients.view().subrows(first, block.len);
                let is_used = |&column: &usize| own.col(column).iter().any(|&value| value != 0.0);
                let start = (0..own.ncols()).find(is_used).unwrap_or(0);
                let count = (0..own.ncols()).rfind(is_used).map_or(0, |last| last + 1 - start);
                let mut values = AVec::new(0);
                values.resize(count * block.stride(), T::ZERO);
                let (along, across) = if count <= FEW_COLUMNS { (1, block.stride()) } else { (count, 1) };
                for center in 0..block.len {
                    let places = values.iter_mut().skip(center * along).step_by(across);
                    places
                        .zip(&self.coefficients.row(first + center)[start..][..count])
                        .for_each(|(to, &from)| *to = T::narrow(from));
                }
                Weights { outputs: output + start..output + start + count, values }
            });
            let weights = weights.collect();
            let bound = (size_of::<T>() == 4).then(|| self.sum_bound(&packed)).flatten();
            Prepared { packed, weights, bound }
        })
    }

    fn sum_bound<T>(&self, packed: &Packed<T>) -> Option<SumBound> {
        let plan = self.basis.plan()?;
        let coefficients = self.coefficients.view();
        let columns = self.spans().flat_map(|(_, span)| coefficients.subrows(span.start, span.len()).col_iter());
        // The sum of a pair of groups has a part from each.
        let total = columns.map(|column| column.norm_l1()).fold(0.0, f64::max) * self.groups.len().min(2) as f64;
        let bound = plan.error_bound(&packed.extents, STRETCH);
        let error = if coefficients.ncols() <= FEW_COLUMNS {
            bound.of_sum(total)
        } else {
            bound.of_product(plan.block_len(), total)
        };
        let is_in_range = (1e-12..1e12).contains(&total);
        (is_in_range && suits_labels(error, self.scale)).then(|| SumBound { radii: packed.radii(STRETCH), error })
    }
}
