//! What there is to see of a model, a Gram matrix or a search, as figures.

mod gram;
mod model;
mod search;

use mercer_models::kernels::AnyKernel;

pub(crate) use gram::gram_matrix;
pub use model::{Column, Scene};
pub(crate) use search::heat_map;

/// A kernel's expression with three digits for each parameter.
pub(crate) fn brief(kernel: &AnyKernel) -> String {
    let settings = kernel.parameters();
    let round = |value: f64| format!("{value:.2e}").parse().ok().filter(|_| value.fract() != 0.0);
    let rounded = settings.iter().filter_map(|setting| Some((setting.name.as_str(), round(setting.value?)?)));
    kernel.with_all(&rounded.collect::<Vec<_>>()).unwrap_or_else(|_| kernel.clone()).to_string()
}

/// At most `most` evenly spaced places below `len`.
pub(crate) fn evenly_spaced(len: usize, most: usize) -> Vec<usize> {
    let count = len.min(most);
    (0..count).map(|place| place * len / count).collect()
}
