//! The two-sample and independence tests.

use mercer_models::hypothesis::{self, Outcome};
use mercer_models::kernels::AnyKernel;
use pyo3::prelude::*;

use crate::arrays::Rows;
use crate::error::Result;
use crate::kernel::Kernel;
use crate::runner::{Length, Runner};

/// The statistic, the p-value and the kernels that were used.
type Answer = (f64, f64, Vec<Kernel>);

fn answer(outcome: Outcome) -> Answer {
    (outcome.statistic, outcome.p_value, outcome.kernels.into_iter().map(Kernel).collect())
}

/// A precomputed matrix has no kernel, and the one in its place is not used.
fn or_default(kernel: Option<&Kernel>) -> AnyKernel {
    kernel.map_or_else(AnyKernel::default, |kernel| kernel.0.clone())
}

#[pyfunction]
pub fn mmd(
    py: Python<'_>,
    kernel: Option<&Kernel>,
    pooled: Rows<'_>,
    first_len: usize,
    permutations: usize,
    seed: u64,
) -> Result<Answer> {
    let data = pooled.data_or_gram(kernel.is_none())?;
    Runner::seeded(seed).run(py, Length::Long, |context| {
        Ok(answer(hypothesis::mmd_pooled(&or_default(kernel), data, first_len, permutations, context)?))
    })
}

#[pyfunction]
pub fn hsic(
    x_kernel: Option<&Kernel>,
    x: Rows<'_>,
    y_kernel: Option<&Kernel>,
    y: Rows<'_>,
    permutations: usize,
    seed: u64,
    py: Python<'_>,
) -> Result<Answer> {
    let (x, y) = (x.data_or_gram(x_kernel.is_none())?, y.data_or_gram(y_kernel.is_none())?);
    Runner::seeded(seed).run(py, Length::Long, |context| {
        Ok(answer(hypothesis::hsic((&or_default(x_kernel), x), (&or_default(y_kernel), y), permutations, context)?))
    })
}
