//! The column side of tiles.

use aligned_vec::AVec;
use mercer_kernels::Float;
use mercer_kernels::form::{Measure, STRIP};

use super::plan::{Layout, Plan};
use super::rows::{Rows, Store};
use super::{dense, sparse::Index};
use crate::Compute;

/// A copy of up to [`Plan::block_len`] rows, laid out to be the columns of tiles.
#[derive(Debug)]
pub(crate) struct Block<T> {
    pub len: usize,
    pub(super) parts: Vec<Part<T>>,
    pub(super) sizes: Vec<Vec<T>>,
}

/// The columns as one leaf needs them.
#[derive(Debug)]
pub(super) enum Part<T> {
    Strips(AVec<T>),
    Indexed(Store<T>, Index<T>),
    Transposed(Store<T>, faer::Mat<T>),
    Copied(Store<T>),
}

impl<T: Float> Block<T> {
    /// The block of these rows, of which there is at least one.
    pub fn new(plan: &Plan, rows: &Rows<T>, chosen: &[usize]) -> Self {
        let parts = plan.leaves.iter().zip(&rows.stores).map(|(leaf, store)| match (leaf.layout, &leaf.measure) {
            (Layout::Strips, _) => Part::Strips(dense::strips(store, leaf.width, chosen)),
            (Layout::Gemm, _) => {
                let copy = store.gather(leaf, chosen);
                let transposed = dense::transposed(&copy, leaf.width);
                Part::Transposed(copy, transposed)
            }
            (Layout::Letters, _) | (_, Measure::Rows(_)) => Part::Copied(store.gather(leaf, chosen)),
            (Layout::Sparse, _) => {
                let copy = store.gather(leaf, chosen);
                let index = Index::new(&copy, chosen.len());
                Part::Indexed(copy, index)
            }
        });
        let sizes =
            rows.sizes.iter().take(plan.sizers.len()).map(|sizes| chosen.iter().map(|&row| sizes[row]).collect());
        Self { len: chosen.len(), parts: parts.collect(), sizes: sizes.collect() }
    }

    /// These rows as consecutive blocks, built in parallel if there is a `compute`.
    pub fn all(plan: &Plan, rows: &Rows<T>, chosen: &[usize], compute: Option<&Compute>) -> Vec<Self> {
        let (blocks, build) = (chosen.chunks(plan.block_len()), |chosen| Self::new(plan, rows, chosen));
        match compute {
            Some(compute) => compute.map(30.0 * plan.cost * chosen.len() as f64, blocks, build),
            None => blocks.map(build).collect(),
        }
    }

    /// The length of a tile's line: `len`, padded to whole strips. The padding is meaningless.
    pub fn stride(&self) -> usize {
        self.len.next_multiple_of(STRIP)
    }
}
