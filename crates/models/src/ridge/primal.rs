//! Ridge regression on the features themselves.

use mercer_kernels::linear;
use mercer_solvers::Report;
use mercer_solvers::dense::shift_diagonal;

use super::{KernelRidge, alphas};
use crate::Grid;
use crate::toolkit::design::Design;
use crate::toolkit::sums::{EquilibratedCholesky, Sums};
use crate::toolkit::triangle::Triangle;
use crate::toolkit::{Bounds, parameters, register};
use crate::{Context, Dataset, Fit, Head, Machine, Result};

parameters! {
    /// Ridge regression with a weight on each feature: w = (XᵀX + alpha I)⁻¹ Xᵀ y. Put it after
    /// [`Features`](crate::preprocess::Features) for regression on basis functions.
    PrimalRidge {
        /// The regularization parameter: the weight of the penalty. With 0 it is least squares, of least norm if that is not unique.
        alpha: f64 = 1.0 => Bounds::NON_NEGATIVE,
        /// Whether there is an intercept, which is not penalised.
        intercept: bool = true,
    }
}

register! {
    primal "primal-ridge", "ridge regression on the features themselves", PrimalRidge, Regression,

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        alphas()
    }
}

impl Fit for PrimalRidge {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let (design, targets, rows) =
            (Design::of_rows(dataset.data(), &context.compute)?, dataset.values()?, dataset.rows_in_use());
        let (width, size) = (design.width(), (rows.len() * design.width()) as f64);
        let work = size * width as f64;
        let by_kernel = || {
            KernelRidge::new(linear())
                .alpha(self.alpha)
                .intercept(self.intercept)
                .fit_in(dataset, context)?
                .into_primal(context)
        };
        // With more features than rows, or many sparse ones, the kernel form is the smaller problem.
        if work > 1e9 && (width > rows.len() || !dataset.data().is_dense() && self.alpha > 0.0) {
            return by_kernel();
        }
        let origin = if self.intercept {
            design.means(&dataset.all_weights())?.row(0).iter().copied().collect()
        } else {
            vec![0.0; width]
        };
        let mut sums = Sums::new(origin, targets.ncols(), context)?;
        sums.add(&design, &rows, |row| dataset.weight(row), Some(targets), context)?;
        let (mut scatter, cross) = sums.scatter(self.intercept);
        shift_diagonal(scatter.as_mut(), self.alpha);
        let normal = context.solving(work, |resources| EquilibratedCholesky::new(scatter, resources.par))?;
        let is_sound = normal.factor.remainders().filter(|&rest| rest > 1e-7).count() == width;
        let (weights, intercepts) = if is_sound {
            let weights = normal.solve(cross.as_ref());
            let intercepts = sums.intercepts(weights.as_ref(), self.intercept);
            (weights, intercepts)
        } else if width > rows.len() {
            return by_kernel();
        } else {
            // The normal equations would lose too many digits, as with high powers of one column.
            let (ridge, intercepts) =
                Triangle::new(&design, dataset, Some(targets), self.intercept, context)?.ridge(self.alpha)?;
            (ridge.weights, intercepts)
        };
        Machine::linear(weights.as_ref(), intercepts, Head::Regression, Report::EXACT)
    }
}
