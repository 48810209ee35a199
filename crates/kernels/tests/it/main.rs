//! Kernels against values worked out by hand, and their text form.

mod catalogue;
mod expression;
mod maps;

use mercer_kernels::AnyKernel;

fn kernel(expression: &str) -> AnyKernel {
    expression.parse().unwrap_or_else(|error| panic!("{expression}: {error}"))
}
