//! The one-class support vector machine, for novelty and anomaly detection.
//!
//! ```text
//! min  ½ αᵀKα   subject to  eᵀα = ν l,  0 ≤ αᵢ ≤ wᵢ
//! ```
//!
//! The decision function is Σ αᵢ K(xᵢ, x) - ρ, which is negative for outliers.

use mercer_gram::{Gram, Submatrix};
use mercer_kernels::{AnyKernel, Data, Matrix, Sample};
use mercer_solvers::Stop;
use mercer_solvers::hinge::{self, Term};
use mercer_solvers::qp::{Problem, Variable};

use super::centers;
use super::regression::earlier_coefficients;
use crate::toolkit::training::Training;
use crate::toolkit::{Bounds, parameters, register, require};
use crate::toolkit::{Dual, Landmarks};
use crate::{Centers, Context, Dataset, Fit, Head, Machine, Model, Parameters, Result};

parameters! {
    /// Learns the region in which most rows lie (Schölkopf and others, "Estimating the support of a
    /// high-dimensional distribution", 2001), and calls a new row `normal` or `outlier`.
    ///
    /// As in LIBSVM, the exact model's coefficients lie between 0 and their rows' weights, and sum to nu times
    /// the total weight.
    #[doc(alias("anomaly detection", "novelty detection", "outlier detection"))]
    OneClassSvm {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// At most this share of the training rows are outliers.
        nu: f64 = 0.05 => Bounds::FRACTION,
        /// The KKT violation at which the solver stops. It shrinks with the
        /// scores when those, or their spread, are below 1.
        tolerance: f64 = 1e-3 => Bounds::POSITIVE,
        /// Whether the exact solver uses the shrinking heuristic. It changes only the speed.
        shrinking: bool = true,
        /// The rows that the function is built on. M of them take time of order M a row, and memory of order M².
        centers: Centers = Centers::All,
    }
}

register! {
    "one-class", "one-class support vector machine, for finding outliers", OneClassSvm, Novelty,

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.refit(dataset, earlier.downcast(), context)?))
    }
}

impl Fit for OneClassSvm {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        self.refit(dataset, None, context)
    }
}

impl OneClassSvm {
    fn fit_on_centers(&self, dataset: &Dataset<'_>, sum: f64, context: &Context) -> Result<Machine> {
        let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
        let term = |row: usize| Term { target: 0.0, lower: 0.0, upper: dataset.weight(row) };
        let terms: Vec<Term> = (0..dataset.len()).map(term).collect();
        let diagonal = landmarks.typical_diagonal();
        let scale = if diagonal > 0.0 { sum * diagonal } else { sum };
        let problem = hinge::Problem { sum, scale, ..centers::problem(&terms, self.tolerance) };
        let head = |scale: f64| Head::Novelty { threshold: -self.tolerance * scale };
        let machine = centers::machine(landmarks, dataset.data(), problem, 0.0, head, context)?;
        // If more than the share nu of the rows are far from every center, then ρ = 0 and no row is an outlier.
        let far_row_is_outlier = machine.decide(machine.offsets()) == 1;
        let expected = "enough for nearly every row to be near one (take more, a wider kernel or a larger nu)";
        require(far_row_is_outlier || machine.report().stop > Stop::Rounding, "centers", expected, &self.centers)?;
        Ok(machine)
    }

    /// Fits on the same rows as `earlier`, with a warm start from its solution unless it is on centers.
    pub fn refit(&self, dataset: &Dataset<'_>, earlier: Option<&Machine>, context: &Context) -> Result<Machine> {
        self.validate()?;
        let rows = dataset.rows_in_use();
        let sum = self.nu * rows.iter().map(|&row| dataset.weight(row)).sum::<f64>();
        if self.centers != Centers::All {
            return self.fit_on_centers(dataset, sum, context);
        }
        let guess = earlier_coefficients(earlier, dataset.len());
        let variable = |(place, &row): (usize, &usize)| Variable {
            guess: guess[row],
            ..Variable::new(place, 0.0, 0.0..=dataset.weight(row))
        };
        let mut problem = Problem { variables: rows.iter().enumerate().map(variable).collect(), sums: [sum, 0.0] };
        Training::with(&self.kernel, dataset, false, context, |training| {
            let densities = estimate_densities(&training.gram, &rows)?;
            if earlier.is_none() {
                start_at_lowest_densities(&mut problem, &densities);
            }
            let solve = |problem: &Problem, scale: f64| {
                Dual::solve_alone(&training.gram, &rows, problem, self.tolerance * scale, self.shrinking, context)
            };
            let mut scale = (sum * spread_of(&densities)?.unwrap_or(f64::INFINITY)).min(1.0);
            let mut solution = solve(&problem, scale)?;
            // The densities were only a guess at the scores, and one outlying probe can set them all.
            let spread = spread_of(&solution.products)?.unwrap_or(scale);
            if spread.max(solution.offsets[0].abs()) < 0.1 * scale && solution.report.stop == Stop::Converged {
                for (variable, &value) in problem.variables.iter_mut().zip(&solution.coefficients) {
                    variable.guess = value;
                }
                scale = spread.max(solution.offsets[0].abs());
                solution = solve(&problem, scale)?;
            }
            // Rows that surround the origin give w = 0. Every score is then 0, on the kernel's own scale.
            let kernel_scale =
                sum * Sample::new(Data::rows(&training.gram.diagonal(), 1)?, None).typical_moments()[0].mean;
            let vanishes = solution.offsets[0].abs() < 1e-12 * kernel_scale;
            let report = solution.report.usable(if vanishes { kernel_scale } else { spread.max(scale) })?;
            // Rows on the boundary score 0 only to the tolerance, and are not outliers.
            let head = Head::Novelty { threshold: -self.tolerance * scale };
            training.machine(
                (&rows, &Matrix::column(solution.coefficients)),
                &solution.offsets[..1],
                head,
                scale,
                report,
            )
        })
    }
}

/// The size of a difference that matters among densities. Under a wide kernel they are all nearly
/// equal, and it is their spread; where they differ only by rounding, it is their size. `None` if all are 0.
fn spread_of(densities: &[f64]) -> Result<Option<f64>> {
    let moments = Sample::new(Data::rows(densities, 1)?, None).typical_moments()[0];
    let deviation = moments.variance.sqrt();
    let spread = if deviation > 1e-12 * moments.mean.abs() { 4.0 * deviation } else { moments.mean.abs() };
    Ok((spread > 0.0).then_some(spread))
}

/// Each row's mean kernel value with a few evenly spaced rows.
fn estimate_densities(gram: &Gram<'_>, rows: &[usize]) -> Result<Vec<f64>> {
    let (all, mut densities) = ((0..rows.len()).collect::<Vec<_>>(), vec![0.0; rows.len()]);
    let probes: Vec<usize> = all.iter().copied().step_by(rows.len().div_ceil(64).max(8)).collect();
    Submatrix::new(gram, rows.to_vec(), 0).add_product_f64(
        &all,
        &probes,
        &vec![1.0 / probes.len() as f64; probes.len()],
        &mut densities,
    )?;
    Ok(densities)
}

/// Starts with α on the rows of lowest density, which is where most of it ends up.
fn start_at_lowest_densities(problem: &mut Problem, densities: &[f64]) {
    let mut order: Vec<usize> = (0..densities.len()).collect();
    order.sort_unstable_by(|&a, &b| densities[a].total_cmp(&densities[b]));
    let mut left = problem.sums[0];
    for place in order {
        problem.variables[place].guess = problem.variables[place].upper.min(left);
        left -= problem.variables[place].guess;
    }
}
