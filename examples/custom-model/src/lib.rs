//! Kernel quantile regression (Takeuchi, Le, Sears and Smola, "Nonparametric quantile estimation", 2006).
//!
//! It minimises |f|² / 2 + C Σ weight × pinball(y - f(x) - b). The dual is
//!
//! ```text
//! minimise    1/2 βᵀ K β - yᵀ β
//! subject to  C weight (tau - 1) ≤ β ≤ C weight tau,  and  Σ β = 0.
//! ```

use mercer_models::kernels::{AnyKernel, Matrix};
use mercer_models::solvers::qp::{Problem, Variable};
use mercer_models::toolkit::*;

parameters! {
    /// Predicts the value that a share `tau` of the targets lie below.
    Quantile {
        /// The kernel.
        kernel: AnyKernel = AnyKernel::default(),
        /// The quantile. 0.5 is the median.
        tau: f64 = 0.5 => Bounds::PROPER_FRACTION,
        /// The regularization parameter: the weight of the loss.
        c: f64 = 1.0 => Bounds::POSITIVE,
        /// The KKT violation at which the solver stops, as a share of the targets' spread.
        tolerance: f64 = 1e-3 => Bounds::POSITIVE,
    }
}

register! {
    "quantile", "kernel quantile regression", Quantile, Regression,

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        Grid::default().axis("C", [0.1, 1.0, 10.0, 100.0])
    }

    // Squared error would favour the mean, so a search scores by the pinball loss.
    fn loss(&self, truth: f64, predicted: f64) -> Option<f64> {
        Some(f64::max(self.tau * (truth - predicted), (self.tau - 1.0) * (truth - predicted)))
    }
}

impl Fit for Quantile {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let targets = dataset.values()?;
        require(targets.ncols() == 1, "the number of targets", "1", targets.ncols())?;
        let rows = dataset.rows_in_use();
        let variable = |(place, &row): (usize, &usize)| {
            let cost = self.c * dataset.weight(row);
            Variable::new(place, targets[(row, 0)], cost * (self.tau - 1.0)..=cost * self.tau)
        };
        let problem = Problem::new(rows.iter().enumerate().map(variable).collect());
        let scale = target_scale(dataset)?;
        Training::with(&self.kernel, dataset, true, context, |training| {
            let solution = Dual::solve_alone(&training.gram, &rows, &problem, self.tolerance * scale, true, context)?;
            let coefficients = Matrix::column(solution.coefficients);
            let report = solution.report.usable(scale)?;
            training.machine((&rows, &coefficients), &solution.offsets[..1], Head::Regression, scale, report)
        })
    }
}
