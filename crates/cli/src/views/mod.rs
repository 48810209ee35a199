//! What there is to see of a model, a Gram matrix or a search, as figures.

mod gram;
mod model;
mod search;

pub use gram::gram_matrix;
pub use model::{Column, Scene};
pub(crate) use search::heat_map;

/// At most `most` evenly spaced places below `len`.
pub(crate) fn evenly_spaced(len: usize, most: usize) -> Vec<usize> {
    let count = len.min(most);
    (0..count).map(|place| place * len / count).collect()
}
