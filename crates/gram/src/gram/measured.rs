//! Rows whose distances or dot products are measured once, for many kernels.

use std::sync::Arc;

use mercer_kernels::{AnyKernel, Data, Form};

use super::Gram;
use crate::engine::{Plan, Table};
use crate::{Compute, Result, Reuse};

/// The source of the Gram matrices of one kernel at many settings of its parameters.
///
/// On wide rows an entry's cost is nearly all in a distance or a dot product, which no parameter
/// changes. Those are kept, so that each further matrix costs only its formulas.
pub struct Measured<'a> {
    data: Data<'a>,
    tables: Vec<Table>,
    compute: Compute,
}

impl<'a> Measured<'a> {
    /// Measures the rows of `first` as its kernel does, where that pays and fits `allowance` bytes.
    pub fn new(first: &Gram<'a>, allowance: usize) -> Result<Self> {
        let (data, compute, mut tables) = (first.data, &first.compute, Vec::new());
        if let Some((kernel, plan)) = first.bound.as_ref().filter(|_| first.is_worth(Reuse::Cache)) {
            for measure in plan.plain_measures().take(allowance / size_of::<f64>() / data.len() / data.len()) {
                let plan = Plan::new(Form::Measure(measure.clone()), data, compute)?;
                // A distance may overflow where the kernel's value does not. It is then not kept.
                if let Ok(table) = Gram::of_plan(kernel.clone(), plan, data, compute).matrix() {
                    tables.push((measure, Arc::new(table)));
                }
            }
        }
        Ok(Self { data, tables, compute: compute.clone() })
    }

    /// The Gram matrix of a kernel without automatic parameters, on the same rows.
    pub fn gram(&self, kernel: &AnyKernel) -> Result<Gram<'a>> {
        if self.tables.is_empty() {
            return Gram::new(kernel, self.data, &self.compute);
        }
        let plan = Plan::with_tables(kernel.bound_form()?, self.data, self.tables.clone(), &self.compute)?;
        Ok(Gram::of_plan(kernel.clone(), plan, self.data, &self.compute))
    }
}
