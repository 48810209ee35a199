//! The native half of the Python package `mercer`. It converts arguments, releases the GIL and
//! calls the other crates; the classes that users see are in `python/mercer`.
//!
//! It is also a library: a crate that links kernels of its own calls [`register`] from its own
//! extension module, as `examples/custom-kernel-python` does.

mod arrays;
mod error;
mod estimator;
mod gp;
mod hypothesis;
mod kernel;
mod maps;
mod model;
mod pickle;
mod runner;
mod sklearn_kernels;
mod structure;
mod sums;

use pyo3::prelude::*;

/// Fills a module with everything that the package `mercer` needs of its native half.
pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("IllConditioned", module.py().get_type::<error::IllConditioned>())?;
    module.add("NoComponents", module.py().get_type::<error::NoComponents>())?;
    module.add_class::<arrays::Problem>()?;
    module.add_class::<estimator::Estimator>()?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<maps::FeatureMap>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<structure::Structure>()?;
    module.add_class::<sums::Sums>()?;
    gp::register(module)?;
    module.add_function(wrap_pyfunction!(arrays::require_finite, module)?)?;
    module.add_function(wrap_pyfunction!(hypothesis::hsic, module)?)?;
    module.add_function(wrap_pyfunction!(hypothesis::mmd, module)?)?;
    module.add_function(wrap_pyfunction!(kernel::declarations, module)?)?;
    module.add_function(wrap_pyfunction!(kernel::scaled_gamma, module)?)?;
    module.add_function(wrap_pyfunction!(runner::default_resources, module)?)
}

/// The symbol by which threadpoolctl tells this library from others whose file has the same name.
// SAFETY: no other library exports the name.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn mercer_python_module() {}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    register(module)
}
