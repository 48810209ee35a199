//! Rust's errors and panics as Python exceptions.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mercer_models::{Error, gram, kernels, solvers};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pyo3::import_exception!(numpy.linalg, LinAlgError);
pyo3::create_exception!(mercer._native, NoComponents, PyValueError, "The rows do not differ under the kernel.");
pyo3::create_exception!(mercer._native, IllConditioned, PyValueError, "Rounding would decide the model.");

/// An exception to be. Unlike `PyErr`, it can be made from each crate's error by `?`.
pub struct Failure(PyErr);

impl Failure {
    pub fn value(message: impl ToString) -> Self {
        Self(PyValueError::new_err(message.to_string()))
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Gram(gram::Error::OverBudget { .. } | gram::Error::OutOfMemory { .. })
            | Error::Solver(solvers::Error::TooLarge { .. }) => {
                let remedy = "In Python, `mercer.set_config(memory=...)` sets the budget, and `NystroemRidge`, \
                              `Nystroem` or `n_centers` approximate";
                Self(PyMemoryError::new_err(format!("{error}. {remedy}")))
            }
            Error::SingularCovariance { .. } => Self(LinAlgError::new_err(error.to_string())),
            Error::NoComponents => Self(NoComponents::new_err(error.to_string())),
            Error::Solver(solvers::Error::IllConditioned) => Self(IllConditioned::new_err(error.to_string())),
            error => Self::value(error),
        }
    }
}

impl From<gram::Error> for Failure {
    fn from(error: gram::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<kernels::Error> for Failure {
    fn from(error: kernels::Error) -> Self {
        Self::value(error)
    }
}

impl From<mercer_io::table::Error> for Failure {
    fn from(error: mercer_io::table::Error) -> Self {
        Self::value(error)
    }
}

impl From<mercer_io::Error> for Failure {
    fn from(error: mercer_io::Error) -> Self {
        match error.kind() {
            mercer_io::Error::Io(cause) => Self(std::io::Error::new(cause.kind(), error.to_string()).into()),
            _ => Self::value(error),
        }
    }
}

/// Runs `job`, and turns a panic into a `RuntimeError`. PyO3's own `PanicException` is no
/// `Exception`, so it would pass every handler and end a search or a worker.
pub fn guarded<R>(job: impl FnOnce() -> Result<R>) -> Result<R> {
    catch_unwind(AssertUnwindSafe(job)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        let message = format!("a fault in Mercer or in a kernel; please report it: {}", message.unwrap_or("unknown"));
        Err(PyRuntimeError::new_err(message).into())
    })
}
