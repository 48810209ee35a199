//! Support vector machines. Each formulation is data for the one solver, [`mercer_solvers::qp`].
//!
//! See Chang and Lin, "LIBSVM: a library for support vector machines" (2011), section 2.

mod calibration;
mod classifier;
mod one_class;
mod pairwise;
mod regression;

pub use calibration::Sigmoid;
pub use classifier::{NuSvc, Svc};
pub use one_class::OneClassSvm;
pub use pairwise::{SvcModel, Ties};
pub use regression::{NuSvr, Svr};
