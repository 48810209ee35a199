//! Mercer's native module for Python, with the kernels of `acme-kernels` linked in.

use acme_kernels as _;
use pyo3::prelude::*;

#[pymodule]
fn acme_mercer(module: &Bound<'_, PyModule>) -> PyResult<()> {
    mercer_python::register(module)
}
