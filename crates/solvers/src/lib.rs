//! Numerical solvers for kernel methods. They see matrices through small traits and never hear
//! of kernels.
//!
//! ```
//! use mercer_solvers::qp::{self, Options, Problem, Variable};
//! use mercer_solvers::{Stop, Unobserved};
//!
//! // The dual of a linear SVM on the points x = 1 and x = 3, with classes -1 and +1.
//! let gram = faer::mat![[1.0, 3.0], [3.0, 9.0]];
//! let problem = Problem::new(vec![Variable::new(0, -1.0, -1.0..=0.0), Variable::new(1, 1.0, 0.0..=1.0)]);
//! let solution = qp::solve(&mut gram.as_ref(), &problem, &Options::default(), &Unobserved)?;
//!
//! assert_eq!(solution.report.stop, Stop::Converged);
//! assert_eq!((solution.coefficients, solution.offsets[0]), (vec![-0.5, 0.5], -2.0));
//! # Ok::<(), mercer_solvers::Error>(())
//! ```
//!
//! Every solver returns a [`Report`] of why it stopped, and tells an [`Observer`] how it is doing.

pub mod cg;
pub mod dense;
pub mod eigen;
mod error;
pub mod hinge;
pub mod least_squares;
pub mod logistic;
pub mod low_rank;
pub mod newton;
mod observer;
pub mod qp;
pub mod quasi_newton;
pub mod ridge;
mod symmetric;

pub use error::{Error, MatrixError, Result};
pub use observer::{Limits, Observer, Progress, Report, Stop, Unobserved};
pub use symmetric::{Centered, Precision, Resources, Symmetric};

/// Runs an `#[inline(always)]` closure compiled for `arch`. The `FnOnce` bound keeps the compiler
/// from calling it through a shim, which would be compiled for the baseline.
#[inline(always)]
fn vectorized<R>(arch: pulp::Arch, work: impl FnOnce() -> R) -> R {
    arch.dispatch(work)
}
