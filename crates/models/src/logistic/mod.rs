//! Logistic regression, binary and multinomial: minimise |f|² / 2 + C Σ weight × log-loss.
//!
//! With a kernel, f = Σ a_j k(·, x_j) and |f|² = aᵀ K a (Zhu and Hastie, 2005).

mod dual;

use faer::{Mat, MatRef};
use mercer_gram::Gram;
use mercer_kernels::{AnyKernel, Data};
use mercer_solvers::dense::{Cholesky, add_scaled, shift_diagonal};
use mercer_solvers::logistic::{self, Problem};
use mercer_solvers::newton::{Functions, Noise};
use mercer_solvers::ridge::{self, Solution};
use mercer_solvers::{Precision, Symmetric};

use crate::Grid;
use crate::core::error::require_psd;
use crate::toolkit::centers::Landmarks;
use crate::toolkit::coordinates::{Coordinates, is_ill_conditioned};
use crate::toolkit::design::Design;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::primal::PrimalProblem;
use crate::toolkit::training::Training;
use crate::toolkit::{Bounds, parameters, register};
use crate::{Centers, ClassWeights, Context, Dataset, Fit, Head, Machine, Result};
use dual::Dual;

/// The struct of a logistic regression: its own fields, then those that both have.
macro_rules! logistic {
    ($(#[$doc:meta])* $type:ident { $($own:tt)* }) => {
        parameters! {
            $(#[$doc])*
            $type {
                $($own)*
                /// The regularization parameter: the weight of the loss.
                c: f64 = 1.0 => Bounds::POSITIVE,
                /// Whether there is an intercept, which is not penalised.
                intercept: bool = true,
                /// How much each class counts.
                class_weights: ClassWeights = ClassWeights::None,
                /// It stops when a Newton step changes no score by more than this.
                tolerance: f64 = 1e-3 => Bounds::POSITIVE,
            }
        }

        impl $type {
            fn job<'a>(&self, dataset: &Dataset<'_>, context: &'a Context) -> Result<Job<'a>> {
                let grouped = dataset.grouped(&self.class_weights)?;
                dataset.afford_scores(grouped.names.len() - 1, 24.0, context)?;
                let costs = grouped.weights.iter().map(|weight| self.c * weight).collect();
                Ok(Job { ids: grouped.ids(), names: grouped.names, costs, intercept: self.intercept, tolerance: self.tolerance, context })
            }
        }
    };
}

logistic! {
    /// Kernel logistic regression. Its scores are log-odds, so it has probabilities without
    /// calibration. The kernel must be positive semi-definite.
    KernelLogistic {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The rows that the function is built on. M of them take memory of order M².
        centers: Centers = Centers::All,
    }
}

logistic! {
    /// Logistic regression with a weight on each feature.
    PrimalLogistic {}
}

fn grid() -> Grid {
    Grid::class_weights().axis("C", [0.1, 1.0, 10.0, 100.0, 1000.0])
}

register! {
    "logistic", "kernel logistic regression", KernelLogistic, Classification,

    fn needs_only_gram(&self) -> bool {
        self.centers == Centers::All
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        grid()
    }
}

register! {
    primal "primal-logistic", "logistic regression on the features themselves", PrimalLogistic, Classification,

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        grid()
    }
}

impl Fit for KernelLogistic {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let job = self.job(dataset, context)?;
        require_psd("logistic regression", &self.kernel, dataset.data())?;
        // The penalty is 1 beside a loss whose curvature is at most a quarter of these.
        let total_cost = 0.25 * job.costs.iter().sum::<f64>();
        if self.centers != Centers::All {
            let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
            // Coefficients on nearly dependent centers keep half of the digits, which a tight tolerance outruns.
            let penalty = if self.tolerance < 1e-7 { 0.0 } else { 1.0 };
            let coordinates = Coordinates::of_centers(&landmarks, dataset.len(), (total_cost, penalty), context)?;
            coordinates.require_digits(&landmarks, total_cost, 1.0)?;
            let design = coordinates.design(dataset.data(), Some(&landmarks.basis), &context.compute)?.kept()?;
            let solution = job.on_design(&design, coordinates.metric(&landmarks), true)?.0;
            return coordinates.machine(landmarks, solution, job.head(), 1.0);
        }
        Training::with(&self.kernel, dataset, self.intercept, context, |training| {
            let mut diagonal = training.gram.diagonal();
            let largest = diagonal.iter().copied().fold(0.0, f64::max);
            let typical = *diagonal.select_nth_unstable_by(dataset.len() / 2, f64::total_cmp).1;
            let is_narrow = self.kernel.form().is_linear() && is_narrow(dataset.data());
            if (is_narrow || is_ill_conditioned(largest, total_cost, 1.0))
                && let Some(coordinates) = Coordinates::of_rows(training.gram.kernel(), dataset, context)?
            {
                let (solution, multipliers) =
                    job.on_design(&coordinates.design(dataset.data(), None, &context.compute)?, None, true)?;
                let primal = coordinates.primal(solution.coefficients.as_ref());
                return training.primal_machine(
                    job.summing_to_zero(multipliers).as_ref(),
                    primal,
                    solution.intercepts,
                    job.head(),
                    solution.report,
                );
            }
            let noise = 8.0 * f64::EPSILON * typical;
            if ridge::rivals_a_penalty(noise * dataset.len() as f64) && noise * total_cost > 0.01 {
                return Err(mercer_solvers::Error::IllConditioned.into());
            }
            let logistic::Solution { functions, report, .. } = job.on_gram(&training.gram)?;
            let offsets: Vec<f64> = functions.intercepts.row(0).iter().copied().collect();
            // The coefficients sum to zero only to the tolerance, which is not enough to undo centering.
            if training.is_centered() {
                let (primal, offsets) = training.uncentered(functions.coordinates.as_ref(), &offsets)?;
                return training.primal_machine(
                    job.summing_to_zero(functions.coordinates).as_ref(),
                    Some(primal),
                    offsets,
                    job.head(),
                    report,
                );
            }
            training.dense_machine(functions.coordinates.as_ref(), &offsets, job.head(), 1.0, report)
        })
    }
}

/// Whether a Hessian on these columns is worth factoring.
fn is_narrow(data: Data<'_>) -> bool {
    data.shape().width().is_ok_and(|width| width <= if data.is_dense() { 1000 } else { 100 })
}

impl Fit for PrimalLogistic {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let (job, design) = (self.job(dataset, context)?, Design::of_rows(dataset.data(), &context.compute)?);
        let Solution { coefficients, intercepts, report } = job.on_design(&design, None, is_narrow(dataset.data()))?.0;
        Machine::linear(coefficients.as_ref(), intercepts, job.head(), report)
    }
}

struct Job<'a> {
    names: Vec<String>,
    ids: Vec<usize>,
    costs: Vec<f64>,
    intercept: bool,
    tolerance: f64,
    context: &'a Context,
}

impl Job<'_> {
    fn head(&self) -> Head {
        Head::Logistic(self.names.clone())
    }

    /// With an intercept, dual coefficients sum to 0. What the tolerance leaves of that sum would be
    /// multiplied by the rows' distance from the origin, so it is taken out.
    fn summing_to_zero(&self, mut coefficients: Mat<f64>) -> Mat<f64> {
        let total: f64 = self.costs.iter().sum();
        for column in coefficients.col_iter_mut().filter(|_| self.intercept) {
            let excess = column.sum() / total;
            column.iter_mut().zip(&self.costs).for_each(|(value, cost)| *value -= excess * cost);
        }
        coefficients
    }

    fn problem(&self) -> Problem<'_> {
        Problem { classes: &self.ids, class_count: self.names.len(), costs: &self.costs, tolerance: self.tolerance }
    }

    /// The kernel coefficients.
    fn on_gram(&self, gram: &Gram<'_>) -> Result<logistic::Solution> {
        KernelMatrix::with(gram, self.context, |matrix, resources| {
            let diagonal = matrix.diagonal_entries();
            let trace: f64 = diagonal.iter().sum();
            let typical = (trace / diagonal.len() as f64).max(f64::MIN_POSITIVE);
            // A precomputed matrix promises nothing. A small one is checked outright; in a
            // large one the solver stops at the first negative curvature that it meets.
            if gram.kernel().is_none() && matrix.rows() <= 3000 && resources.afford(matrix.rows(), 2.0).is_ok() {
                let mut whole = matrix.whole().map_err(mercer_solvers::Error::Matrix)?;
                shift_diagonal(whole.as_mut(), 1e-5 * typical * (diagonal.len() as f64).sqrt());
                Cholesky::new(whole, resources.par).ok_or(mercer_solvers::Error::Indefinite)?;
            }
            matrix.expect_many_products();
            let solve = |precision: Precision, rounding: f64| -> Result<logistic::Solution> {
                let noise = Noise { rounding, tolerated: (1e9 * f64::EPSILON * trace).max(100.0 * rounding) };
                let space = Dual { matrix, precision, noise, intercept_step: f64::from(self.intercept) * typical };
                let solution = logistic::solve(&space, self.problem(), self.context.observer())?;
                solution.report.usable(1.0)?;
                Ok(solution)
            };
            // No coefficient exceeds its row's cost, which says what f32 entries are likely to do to a score.
            let cost = (self.costs.iter().map(|cost| cost * cost).sum::<f64>() / self.costs.len() as f64).sqrt();
            if let Some(noise) = matrix.single_noise().filter(|noise| noise * cost <= 0.5 * self.tolerance) {
                let mut solution = solve(Precision::Single, noise)?;
                let Functions { coordinates, scores, .. } = &solution.functions;
                let mut errors =
                    matrix.apply(coordinates.as_ref(), Precision::Double).map_err(mercer_solvers::Error::Matrix)?;
                add_scaled(errors.as_mut(), -1.0, scores.as_ref());
                if errors.norm_max() <= 0.5 * self.tolerance {
                    solution.report.gap = solution.report.gap.max(errors.norm_max());
                    return Ok(solution);
                }
            }
            solve(Precision::Double, f64::EPSILON * trace)
        })
    }

    /// The weights on a design's columns under the penalty wᵀ `metric` w, and the rows' multipliers.
    fn on_design(
        &self,
        design: &Design<'_>,
        metric: Option<MatRef<'_, f64>>,
        is_narrow: bool,
    ) -> Result<(Solution, Mat<f64>)> {
        let primal = PrimalProblem { design, metric, is_narrow, context: self.context };
        let (solution, multipliers) = primal.logistic(self.problem(), self.intercept)?;
        solution.report.usable(1.0)?;
        Ok((solution, multipliers))
    }
}
