//! Logistic regression, binary and multinomial: minimise |f|² / 2 + C Σ weight × log-loss.
//!
//! With a kernel, f = Σ a_j k(·, x_j) and |f|² = aᵀ K a (Zhu and Hastie, 2005).

use faer::{Mat, MatRef, Par};
use mercer_kernels::AnyKernel;
use mercer_solvers::dense::{Cholesky, add_product, add_scaled, product, shift_diagonal};
use mercer_solvers::logistic::{self, Functions, Noise, Problem, Space};
use mercer_solvers::{MatrixError, Precision, Report, Symmetric};

use crate::core::error::{require_positive, require_psd};
use crate::core::estimator::{parameters, register};
use crate::selection::Grid;
use crate::toolkit::centers::Landmarks;
use crate::toolkit::design::Design;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::sums::{Balanced, Sums};
use crate::toolkit::training::Training;
use crate::{Centers, ClassWeights, Context, Dataset, Fit, Head, Machine, Result};

/// The struct of a logistic regression: its own fields, then those that both have.
macro_rules! logistic {
    ($(#[$doc:meta])* $type:ident { $($own:tt)* }) => {
        parameters! {
            $(#[$doc])*
            $type {
                $($own)*
                /// The price of the loss. Default 1.
                c: f64 = 1.0,
                /// Whether there is an intercept, which is not penalised. Default true.
                intercept: bool = true,
                /// How much each class counts.
                class_weights: ClassWeights = ClassWeights::None,
                /// It stops when a Newton step changes no score by more than this. Default 0.001.
                tolerance: f64 = 1e-3,
            }
        }

        impl $type {
            fn job<'a>(&self, dataset: &Dataset<'_>, context: &'a Context) -> Result<Job<'a>> {
                require_positive("C", self.c).and(require_positive("tolerance", self.tolerance))?;
                let grouped = dataset.grouped(&self.class_weights)?;
                let (rows, classes) = (dataset.len(), grouped.names.len());
                let what = || format!("logistic regression on {rows} rows of {classes} classes");
                context.compute.afford(64.0 * (rows * (classes - 1)) as f64, what, "use fewer of either")?;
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

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let job = self.job(dataset, context)?;
        require_psd("logistic regression", &self.kernel, dataset.data())?;
        if self.centers != Centers::All {
            let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
            let design = Design::of_kernel(dataset.data(), &landmarks.basis, &context.compute).kept()?;
            let (coefficients, offsets, report) = job.on_design(&design, Some(landmarks.gram.as_ref()), true)?;
            return landmarks.machine(coefficients.as_ref(), offsets, job.head(), 1.0, report);
        }
        Training::with(&self.kernel, dataset, self.intercept, context, |training| {
            let (functions, report) = KernelMatrix::with(&training.gram, context, |matrix, resources| {
                let diagonal = matrix.diagonal_entries();
                let typical = (diagonal.iter().sum::<f64>() / diagonal.len() as f64).max(f64::MIN_POSITIVE);
                // A precomputed matrix promises nothing. A small one is checked outright; in a
                // large one the solver stops at the first negative curvature that it meets.
                if training.gram.kernel().is_none()
                    && matrix.rows() <= 3000
                    && resources.afford(matrix.rows(), 2.0).is_ok()
                {
                    let mut whole = matrix.whole().map_err(mercer_solvers::Error::Matrix)?;
                    shift_diagonal(whole.as_mut(), 1e-5 * typical * (diagonal.len() as f64).sqrt());
                    Cholesky::new(whole, resources.par).ok_or(mercer_solvers::Error::Indefinite)?;
                }
                matrix.expect_many_products();
                // No coefficient exceeds its row's cost, which bounds what f32 entries do to a score.
                let cost = (job.costs.iter().map(|cost| cost * cost).sum::<f64>() / job.costs.len() as f64).sqrt();
                let single = (matrix.rows() > 500).then(|| matrix.single_noise()).flatten();
                let single = single.filter(|noise| noise * cost <= 0.5 * self.tolerance);
                let double = f64::EPSILON * diagonal.iter().sum::<f64>();
                let rounding = single.unwrap_or(double);
                job.solve(&Dual {
                    matrix,
                    precision: if single.is_some() { Precision::Single } else { Precision::Double },
                    noise: Noise { rounding, tolerated: (1e9 * double).max(100.0 * rounding) },
                    intercept_step: f64::from(self.intercept) * typical,
                })
            })?;
            let offsets: Vec<f64> = functions.intercepts.row(0).iter().copied().collect();
            // The coefficients sum to zero only to the tolerance, which is not enough to undo centring.
            if training.is_centred() {
                let weights = Design::of_rows(training.gram.data(), &context.compute)?
                    .transposed_times(functions.coordinates.as_ref())?;
                return training.linear_machine(weights.as_ref(), &offsets, job.head(), report);
            }
            training.dense_machine(functions.coordinates.as_ref(), &offsets, job.head(), 1.0, report)
        })
    }
}

impl Fit for PrimalLogistic {
    type Model = Machine;

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let (job, design) = (self.job(dataset, context)?, Design::of_rows(dataset.data(), &context.compute)?);
        let is_narrow = design.width() <= if dataset.data().is_dense() { 1000 } else { 100 };
        let (weights, offsets, report) = job.on_design(&design, None, is_narrow)?;
        Machine::linear(weights.as_ref(), offsets, job.head(), report)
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

/// A typical p (1 - p), for a guess at the Hessian before anything is fitted.
const CURVATURE: f64 = 0.05;

impl Job<'_> {
    fn head(&self) -> Head {
        Head::Logistic(self.names.clone())
    }

    fn solve(&self, space: &dyn Space) -> Result<(Functions, Report)> {
        let problem = Problem {
            classes: &self.ids,
            class_count: self.names.len(),
            costs: &self.costs,
            tolerance: self.tolerance,
        };
        Ok(logistic::solve(space, problem, self.context.observer())?)
    }

    /// The weights on a design's columns under the penalty wᵀ `metric` w, and the offsets.
    fn on_design(
        &self,
        design: &Design<'_>,
        metric: Option<MatRef<'_, f64>>,
        precondition: bool,
    ) -> Result<(Mat<f64>, Vec<f64>, Report)> {
        let width = design.width();
        let means = if self.intercept { design.means(&self.costs)? } else { Mat::zeros(1, width) };
        self.context.solving(100.0 * design.cost(), |resources| {
            let guess_hessian = || {
                let curvatures: Vec<f64> = self.costs.iter().map(|cost| CURVATURE * cost).collect();
                let origin = means.row(0).iter().copied().collect();
                let mut hessian =
                    Sums::sampled_scatter(design, origin, &curvatures, (8 * width).max(4000), self.context)?;
                match metric {
                    Some(metric) => add_scaled(hessian.as_mut(), 1.0, metric),
                    None => shift_diagonal(hessian.as_mut(), 1.0),
                }
                Balanced::new(hessian, resources.par)
            };
            let hessian = precondition.then(guess_hessian).transpose()?;
            let step = if precondition { (CURVATURE * self.costs.iter().sum::<f64>()).recip() } else { 0.1 };
            let (functions, report) = self.solve(&Primal {
                design,
                means: means.as_ref(),
                metric,
                hessian,
                intercept_step: f64::from(self.intercept) * step,
            })?;
            let mut offsets = functions.intercepts;
            add_product(offsets.as_mut(), -1.0, means.as_ref(), functions.coordinates.as_ref(), Par::Seq);
            Ok((functions.coordinates, offsets.row(0).iter().copied().collect(), report))
        })
    }
}

/// Functions by their kernel coefficients.
struct Dual<'a> {
    matrix: &'a dyn Symmetric,
    precision: Precision,
    noise: Noise,
    intercept_step: f64,
}

impl Space for Dual<'_> {
    fn dimension(&self) -> usize {
        self.matrix.rows()
    }

    fn dual_noise(&self) -> Option<Noise> {
        Some(self.noise)
    }

    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        self.matrix.apply(coordinates, self.precision)
    }

    fn intercept_step(&self) -> f64 {
        self.intercept_step
    }
}

/// Functions by their weights on the centred columns of a design.
struct Primal<'a> {
    design: &'a Design<'a>,
    means: MatRef<'a, f64>,
    metric: Option<MatRef<'a, f64>>,
    hessian: Option<Balanced>,
    intercept_step: f64,
}

impl Space for Primal<'_> {
    fn dimension(&self) -> usize {
        self.design.width()
    }

    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        let (scores, shifts) = (self.design.times(coordinates)?, product(self.means, coordinates, Par::Seq));
        Ok(Mat::from_fn(scores.nrows(), scores.ncols(), |i, j| scores[(i, j)] - shifts[(0, j)]))
    }

    fn pull_back(&self, by_scores: Mat<f64>) -> Result<Mat<f64>, MatrixError> {
        let mut gradient = self.design.transposed_times(by_scores.as_ref())?;
        let totals = Mat::from_fn(1, by_scores.ncols(), |_, j| by_scores.col(j).sum());
        add_product(gradient.as_mut(), -1.0, self.means.transpose(), totals.as_ref(), Par::Seq);
        Ok(gradient)
    }

    fn penalty(&self, coordinates: MatRef<'_, f64>) -> Mat<f64> {
        self.metric.map_or_else(|| coordinates.to_owned(), |metric| product(metric, coordinates, Par::Seq))
    }

    fn precondition(&self, gradient: MatRef<'_, f64>) -> Mat<f64> {
        self.hessian.as_ref().map_or_else(|| gradient.to_owned(), |hessian| hessian.solve(gradient))
    }

    fn intercept_step(&self) -> f64 {
        self.intercept_step
    }
}
