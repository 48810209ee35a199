//! Support vector machines. Each formulation is data for [`mercer_solvers::qp`], or on centers for
//! [`mercer_solvers::hinge`].
//!
//! The duals stand at the heads of `classifier/mod.rs` (C-SVC, ν-SVC), `regression.rs` (ε-SVR, ν-SVR) and
//! `one_class.rs`, in the notation of Chang and Lin, "LIBSVM: a library for support vector machines"
//! (2011), section 2. There e is a vector of ones, and l the number of rows. A row's weight wᵢ scales
//! its upper bound, and l is then the total weight.

mod calibration;
mod centers;
mod classifier;
mod one_class;
mod pairwise;
mod regression;

pub use calibration::Sigmoid;
pub use classifier::{NuSvc, Svc};
pub use one_class::OneClassSvm;
pub use pairwise::{SvcModel, Ties};
pub use regression::{NuSvr, Svr};
