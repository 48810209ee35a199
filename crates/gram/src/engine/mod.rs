//! The tile engine: everything else in the crate is a loop around [`Engine::each_tile`].
//!
//! A tile is the kernel values of some *rows* against one [`Block`] of *columns*. The two sides
//! are stored differently:
//!
//! - [`Rows`] are converted once and then addressed by index, so any subset costs nothing.
//! - A [`Block`] is a few hundred rows, laid out so that they fill vector lanes. It is the
//!   side that is small or reused: the variables that moved, or the support vectors.

mod block;
mod dense;
mod error_bound;
mod origin;
mod plan;
mod rows;
mod scratch;
mod sparse;
mod tile;

pub(crate) use block::Block;
pub(crate) use dense::is_run;
pub(crate) use plan::{Plan, Table};
pub(crate) use rows::{Extent, Rows};
pub use scratch::Scratch;
pub(crate) use scratch::{Buffers, PerPrecision};
pub(crate) use tile::{Engine, add_dots, add_scaled_rows};

use mercer_kernels::Float;

/// An expanded distance such as |x|² + |z|² - 2 x · z is recomputed directly when it is below
/// this share of |x|² + |z|², since by then most of its digits have cancelled.
fn cancellation<T: Float>() -> f64 {
    if size_of::<T>() == 4 { 1.0 / 64.0 } else { 1.0 / 4096.0 }
}
