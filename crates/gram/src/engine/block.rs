//! The column side of tiles.

use aligned_vec::AVec;
use mercer_kernels::Float;
use mercer_kernels::engine::STRIP;
use mercer_kernels::form::Measure;

use super::plan::Layout;
use super::rows::Store;
use super::{Engine, dense, sparse::Index};
use crate::Compute;

/// Up to [`Plan::block_len`](super::Plan::block_len) rows, laid out to be the columns of tiles.
#[derive(Debug)]
pub(crate) struct Block<T> {
    pub len: usize,
    /// Which of the engine's rows these are; none if the block is detached.
    pub(super) own: Vec<usize>,
    pub(super) parts: Vec<Part<T>>,
    pub(super) sizes: Vec<Vec<T>>,
}

/// The columns as one leaf needs them.
#[derive(Debug)]
pub(super) enum Part<T> {
    Strips(AVec<T>),
    Indexed(Store<T>, Index<T>),
    Copied(Store<T>),
    /// Nothing: the leaf reads the block's own rows where they lie.
    InPlace,
}

impl<T: Float> Block<T> {
    /// The block of some of an engine's rows, at least one, for tiles of that same engine.
    pub fn new(engine: Engine<'_, T>, chosen: &[usize]) -> Self {
        Self::build(engine, chosen, chosen.to_vec())
    }

    /// A block that holds all that it needs, for tiles against other rows.
    pub fn detached(engine: Engine<'_, T>, chosen: &[usize]) -> Self {
        Self::build(engine, chosen, Vec::new())
    }

    fn build(engine: Engine<'_, T>, chosen: &[usize], own: Vec<usize>) -> Self {
        let Engine { plan, rows, .. } = engine;
        let parts = plan.leaves.iter().zip(&rows.stores).map(|(leaf, store)| match (leaf.layout, &leaf.measure) {
            (Layout::Strips, _) => Part::Strips(dense::strips(store, leaf.width, chosen)),
            (Layout::Gemm, _) if dense::is_run(&own) => Part::InPlace,
            (Layout::Gemm, _) => Part::Copied(engine.wide(store, leaf).gather(chosen)),
            (Layout::Table, _) => Part::InPlace,
            (Layout::Letters, _) | (_, Measure::Rows(_)) => Part::Copied(store.gather(leaf, chosen)),
            (Layout::Sparse, _) => {
                let copy = store.gather(leaf, chosen);
                let index = Index::new(&copy, chosen.len());
                Part::Indexed(copy, index)
            }
        });
        let sizes =
            rows.sizes.iter().take(plan.sizers.len()).map(|sizes| chosen.iter().map(|&row| sizes[row]).collect());
        Self { len: chosen.len(), parts: parts.collect(), sizes: sizes.collect(), own }
    }

    /// These rows as consecutive blocks.
    pub fn all(engine: Engine<'_, T>, chosen: &[usize], compute: &Compute) -> Vec<Self> {
        let work = 30.0 * engine.plan.cost * chosen.len() as f64;
        compute.map(work, chosen.chunks(engine.plan.block_len()), |chosen| Self::new(engine, chosen))
    }

    /// The length of a tile's row: `len`, padded to whole strips. The padding is meaningless.
    pub fn stride(&self) -> usize {
        self.len.next_multiple_of(STRIP)
    }
}
