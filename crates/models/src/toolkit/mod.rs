//! What a model is built from.

pub(crate) mod centers;
pub(crate) mod design;
pub(crate) mod kernel_matrix;
pub(crate) mod machine;
pub(crate) mod sums;
pub(crate) mod training;
