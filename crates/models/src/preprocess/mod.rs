//! Steps for a [`Pipeline`](crate::Pipeline).

mod scale;

pub use scale::{ColumnScale, Scaling, Standardize};
