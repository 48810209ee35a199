//! Gram matrices, and products with them, for any kernel on dense, sparse or string data.
//!
//! ```
//! use mercer_gram::{Compute, Gram};
//! use mercer_kernels::rbf;
//!
//! let rows = [[0.0, 0.0], [1.0, 0.0], [0.0, 2.0]];
//! let gram = Gram::new(&rbf(0.5), &rows, &Compute::default())?;
//!
//! let k = gram.matrix::<f64>()?;
//! assert!((k[(0, 1)] - (-0.5f64).exp()).abs() < 1e-15);
//!
//! // K times a vector, without storing K.
//! let product = gram.multiply(&[1.0, 0.0, 0.0])?;
//! assert_eq!(product, k.row(0));
//! # Ok::<(), mercer_gram::Error>(())
//! ```
//!
//! - [`Gram`] is a kernel bound to training data, or a precomputed matrix.
//! - [`Submatrix`] is some of its rows and columns with a cache, as the SVM solver needs them.
//! - [`Operator`] multiplies by all of it again and again, as iterative methods do.
//! - [`Measured`] makes many of them on the same rows, as fitting a kernel's parameters does.
//! - [`Basis`] and [`Expansion`] own some rows and evaluate new ones against them: prediction.
//! - [`Expansion::gradients`] and [`Derivatives`] differentiate sums of kernel values, by rows and by parameters.
//! - [`Diagnosis`] says whether a matrix is a valid Gram matrix.

mod basis;
mod cache;
mod compute;
#[cfg(feature = "conformance")]
pub mod conformance;
mod cost;
mod diagnosis;
mod engine;
mod error;
mod expansion;
mod gradient;
mod gram;
mod operator;
mod precision;
mod submatrix;

pub use basis::Basis;
pub use compute::{Compute, InstructionSet, Paths, PoolHandle};
pub use cost::Reuse;
pub use diagnosis::{Diagnosis, clip_to_psd};
pub use engine::Scratch;
pub use error::{Error, Result};
pub use expansion::{Expansion, Primal};
pub use gradient::Derivatives;
pub use gram::{Gram, Measured};
pub use operator::Operator;
pub use precision::ErrorBound;
pub use submatrix::Submatrix;
