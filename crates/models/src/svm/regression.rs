//! ε-SVR and ν-SVR, for targets z. Here α* belongs to rows above the tube and α to rows below it.
//!
//! ```text
//! ε-SVR   min  ½ (α - α*)ᵀ K (α - α*) + ε eᵀ(α + α*) + zᵀ(α - α*)
//!         subject to  eᵀ(α - α*) = 0,                       0 ≤ αᵢ, αᵢ* ≤ C wᵢ
//! ν-SVR   min  ½ (α - α*)ᵀ K (α - α*) + zᵀ(α - α*)
//!         subject to  eᵀ(α - α*) = 0,  eᵀ(α + α*) = C ν l,  0 ≤ αᵢ, αᵢ* ≤ C wᵢ
//! ```
//!
//! Each row has two of the solver's variables, αᵢ* and -αᵢ. The prediction is Σ (αᵢ* - αᵢ) K(xᵢ, x) + b.

use mercer_kernels::{AnyKernel, Data, Matrix, Sample};
use mercer_solvers::hinge::{self, Term};
use mercer_solvers::qp::{Problem, Variable};

use super::centers;
use crate::Grid;
use crate::toolkit::training::{Training, target_scale};
use crate::toolkit::{Bounds, parameters, register};
use crate::toolkit::{Dual, Landmarks};
use crate::{Centers, Context, Dataset, Error, Fit, Head, Machine, Model, Parameters, Result};

/// The struct of a regressor: its own parameters among those that both have.
macro_rules! regressor {
    ($(#[$doc:meta])* $type:ident { $(#[doc = $help:expr])* $own:ident = $default:literal => $bounds:expr, $($more:tt)* } => $formulation:expr) => {
        parameters! {
            $(#[$doc])*
            $type {
                /// The kernel. The default is RBF with an automatic gamma.
                kernel: AnyKernel = AnyKernel::default(),
                /// The regularization parameter: the penalty on errors outside the tube.
                c: f64 = 1.0 => Bounds::POSITIVE,
                $(#[doc = $help])*
                $own: f64 = $default => $bounds,
                /// The KKT violation at which the solver stops. It shrinks with
                /// targets whose standard deviation, without outliers, is below 1, and grows past 1000.
                tolerance: f64 = 1e-3 => Bounds::POSITIVE,
                /// Whether the exact solver uses the shrinking heuristic. It changes only the speed.
                shrinking: bool = true,
                $($more)*
            }
        }

        impl $type {
            /// Fits on the same rows as `earlier`, with a warm start from its solution unless it is on centers.
            pub fn refit(&self, dataset: &Dataset<'_>, earlier: Option<&Machine>, context: &Context) -> Result<Machine> {
                self.validate()?;
                let Self { c, tolerance, shrinking, .. } = *self;
                let formulation: fn(&Self) -> (Tube, &Centers) = $formulation;
                let (tube, centers) = formulation(self);
                Trainer { c, tube, tolerance, shrinking }.fit(&self.kernel, centers, dataset, earlier, context)
            }
        }

        impl Fit for $type {
            type Model = Machine;

            fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
                self.refit(dataset, None, context)
            }
        }
    };
}

regressor! {
    /// epsilon-support vector regression (Vapnik, 1995):
    /// minimise |w|² / 2 + C Σ weight × max(0, |error| - epsilon).
    Svr {
        /// The half-width of the tube: errors up to this size have no loss.
        epsilon = 0.1 => Bounds::NON_NEGATIVE,
        /// The rows that the function is built on. M of them take time of order M a row, and memory of order M².
        centers: Centers = Centers::All,
    } => |svr| (Tube::Epsilon(svr.epsilon), &svr.centers)
}

regressor! {
    /// nu-support vector regression (Schölkopf and others, 2000), which finds epsilon itself.
    NuSvr {
        /// At most this share of rows lie outside the tube, and at least this share are support vectors.
        nu = 0.5 => Bounds::FRACTION,
    } => |svr| (Tube::Nu(svr.nu), &Centers::All)
}

register! {
    "svr", "epsilon-support vector regression", Svr, Regression,

    fn needs_only_gram(&self) -> bool {
        self.centers == Centers::All
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.refit(dataset, earlier.downcast(), context)?))
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        Grid::default().axis("epsilon", [0.03, 0.2]).axis("C", [0.1, 1.0, 10.0, 100.0])
    }
}

register! {
    "nu-svr", "nu-support vector regression", NuSvr, Regression,

    fn needs_only_gram(&self) -> bool {
        true
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.refit(dataset, earlier.downcast(), context)?))
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        Grid::default().axis("C", [0.1, 1.0, 10.0, 100.0])
    }
}

#[derive(Clone, Copy)]
enum Tube {
    Epsilon(f64),
    Nu(f64),
}

struct Trainer {
    c: f64,
    tube: Tube,
    tolerance: f64,
    shrinking: bool,
}

impl Trainer {
    fn fit(
        &self,
        kernel: &AnyKernel,
        centers: &Centers,
        dataset: &Dataset<'_>,
        earlier: Option<&Machine>,
        context: &Context,
    ) -> Result<Machine> {
        let targets = dataset.values()?;
        let rows = dataset.rows_in_use();
        if targets.ncols() != 1 {
            return Err(Error::WrongTarget("one number a row"));
        }
        let total: f64 = rows.iter().map(|&row| dataset.weight(row)).sum();
        // With nu, each side of the tube is a group whose sum is fixed, and epsilon is an offset.
        let (epsilon, side_sum) = match self.tube {
            Tube::Epsilon(epsilon) => (epsilon, 0.0),
            Tube::Nu(nu) => (0.0, self.c * nu * total / 2.0),
        };
        let guess = earlier_coefficients(earlier, dataset.len());
        // Targets are measured from a typical one, so that an offset costs the residuals no digits.
        let origin = Sample::new(Data::F64(targets), dataset.weights()).typical_moments()[0].mean;
        let scale = target_scale(dataset)?;
        if *centers != Centers::All {
            let term = |row: usize| {
                let bound = self.c * dataset.weight(row);
                Term { target: targets[(row, 0)] - origin, lower: -bound, upper: bound }
            };
            let terms: Vec<Term> = (0..dataset.len()).map(term).collect();
            let problem = hinge::Problem { epsilon, scale, ..centers::problem(&terms, self.tolerance) };
            let landmarks = Landmarks::choose(kernel, centers, dataset, context)?;
            return centers::machine(landmarks, dataset.data(), problem, origin, |_| Head::Regression, context);
        }
        let variables = rows.iter().enumerate().flat_map(|(place, &row)| {
            let target = targets[(row, 0)] - origin;
            let bound = self.c * dataset.weight(row);
            let guess = guess[row];
            let above = Variable { guess, ..Variable::new(place, target - epsilon, 0.0..=bound) };
            let group = u8::from(side_sum > 0.0);
            let below = Variable { guess, group, ..Variable::new(place, target + epsilon, -bound..=0.0) };
            [above, below]
        });
        let problem = Problem { variables: variables.collect(), sums: [side_sum, -side_sum] };
        let tolerance = self.tolerance * scale.min(1.0).max(1e-3 * scale);
        Training::with(kernel, dataset, true, context, |training| {
            let solution = Dual::solve_alone(&training.gram, &rows, &problem, tolerance, self.shrinking, context)?;
            let [above, below] = solution.offsets;
            let offset = origin + if side_sum > 0.0 { 0.5 * (above + below) } else { above };
            training.machine(
                (&rows, &Matrix::column(solution.coefficients)),
                &[offset],
                Head::Regression,
                scale,
                solution.report.usable(scale)?,
            )
        })
    }
}

/// An earlier machine's coefficient at each of `len` training rows; zeros without one.
pub(super) fn earlier_coefficients(earlier: Option<&Machine>, len: usize) -> Vec<f64> {
    let mut coefficients = vec![0.0; len];
    if let Some(earlier) = earlier {
        let centers = earlier.support().iter().zip(earlier.expansion().coefficients().iter_rows());
        centers.filter(|center| *center.0 < len).for_each(|(&row, values)| coefficients[row] = values[0]);
    }
    coefficients
}
