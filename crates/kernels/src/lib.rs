//! Kernel functions: what a kernel is, a catalogue of them, their algebra and their feature maps.
//!
//! ```
//! use mercer_kernels::{AnyKernel, polynomial, rbf};
//!
//! let kernel = 0.5 * rbf(2.0) + polynomial(2, 1.0, 1.0);
//! let value = kernel.eval(&[1.0, 0.0], &[1.0, 1.0])?;
//! assert!((value - (0.5 * (-2.0f64).exp() + 4.0)).abs() < 1e-12);
//!
//! // The same kernel as text, which is how the program and Python take it.
//! let parsed: AnyKernel = "0.5 * rbf(gamma=2) + polynomial(degree=2, gamma=1)".parse()?;
//! assert_eq!(parsed, kernel);
//! # Ok::<(), mercer_kernels::Error>(())
//! ```
//!
//! A kernel describes itself once, as a [`Form`], and declares its parameters once, with
//! [`declare_kernel!`]. The built-in kernels in [`catalogue`] take the same route as yours.

pub mod algebra;
pub mod catalogue;
pub mod data;
mod dual;
mod error;
mod expression;
pub mod form;
mod kernel;
pub mod maps;
mod real;
pub mod registry;
mod sample;

pub use catalogue::{linear, polynomial, rbf};
pub use data::{Data, IntoRows, Matrix, OwnedData, Row, RowBuf, Shape, Spare, SparseMatrix};
pub use error::{Error, Result};
pub use form::{Form, Formula, Ratio, Term};
pub use kernel::{AnyKernel, Kernel, Spectrum};
pub use maps::{AnyMap, FeatureMap};
pub use real::{Float, Real};
pub use registry::{Auto, Param};
pub use sample::{Moments, Sample};

/// What Mercer's other crates need to evaluate forms quickly. It may change in any release.
#[doc(hidden)]
pub mod engine {
    pub use crate::data::matrix::{room_for, zeroed};
    pub use crate::form::loops::{Compiled, Loops, STRIP, map_values, measure_loops, vectorized};
    pub use crate::form::pair::{merge_entries, text_features};
    pub use crate::form::slopes::Slopes;
}

pub use faer;
#[doc(hidden)]
pub use inventory;
