//! What a model is built from.

pub(crate) mod centers;
pub(crate) mod coordinates;
pub(crate) mod design;
pub(crate) mod kernel_matrix;
pub(crate) mod machine;
pub(crate) mod moments;
pub(crate) mod sums;
pub(crate) mod training;
pub(crate) mod triangle;
