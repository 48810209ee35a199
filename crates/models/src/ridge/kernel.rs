//! Kernel ridge regression, its classifier, and its leave-one-out search.

use mercer_kernels::{AnyKernel, Data, Sample};
use mercer_solvers::ridge::{self, Hint, Solution};
use mercer_solvers::{Centered, Report, Stop};
use serde::{Deserialize, Serialize};

use super::explicit::Explicit;
use super::{alphas, nystroem};
use crate::Grid;
use crate::core::error::require;
use crate::toolkit::coordinates::Coordinates;
use crate::toolkit::forward_model;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::training::{Training, target_scale};
use crate::toolkit::{Bounds, parameters, register};
use crate::{Centers, ClassWeights, Classes, Context, Dataset, Fit, Head, Machine, Model, Parameters, Result, Summary};

parameters! {
    /// Kernel ridge regression on one or more targets: (K + alpha I) a + b = y and Σ a = 0.
    ///
    /// It chooses Cholesky or preconditioned conjugate gradients, with or without storing K, by
    /// the size of the problem and the memory budget.
    #[doc(alias("KRR", "regularized least squares", "LS-SVM", "FALKON"))]
    KernelRidge {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The regularization parameter: the weight of the penalty. With 0, a singular system gets its solution of least norm.
        alpha: f64 = 1.0 => Bounds::NON_NEGATIVE,
        /// Whether there is an intercept b, which is not penalised.
        intercept: bool = true,
        /// The rows that the function is built on. M of them take memory of order M².
        centers: Centers = Centers::All,
        /// The residual at which an iterative solve stops, as a share of the targets' spread.
        /// A direct solve, where that is quicker, is exact to rounding.
        tolerance: f64 = 1e-8 => Bounds::POSITIVE,
    }
}

register! {
    "ridge", "kernel ridge regression", KernelRidge, Regression,

    fn needs_only_gram(&self) -> bool {
        self.centers == Centers::All
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        self.validate()?;
        Ok(Box::new(self.fit_with_head(dataset, Head::Regression, None, Some(earlier), context)?))
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        alphas()
    }
}

impl Fit for KernelRidge {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        self.fit_with_head(dataset, Head::Regression, None, None, context)
    }
}

impl KernelRidge {
    fn fit_with_head(
        &self,
        dataset: &Dataset<'_>,
        head: Head,
        classes: Option<&Classes>,
        earlier: Option<&dyn Model>,
        context: &Context,
    ) -> Result<Machine> {
        dataset.afford_scores(dataset.values()?.ncols(), 8.0, context)?;
        if self.centers != Centers::All {
            return nystroem::fit(self, dataset, head, classes, context);
        }
        let (targets, weights) = (dataset.values()?, dataset.all_weights());
        let tolerance = self.relative_tolerance(dataset)?;
        Training::with(&self.kernel, dataset, self.intercept, context, |training| {
            let hint = if training.gram.kernel().is_none_or(AnyKernel::is_psd) {
                earlier.map_or(Hint::Nothing, |earlier| Hint::Earlier(earlier.report()))
            } else {
                Hint::Indefinite
            };
            let explicit = || Coordinates::of_rows(training.gram.kernel(), dataset, context);
            let solved = KernelMatrix::with(&training.gram, context, |matrix, resources| {
                let centered = Centered::new(matrix, &weights, self.intercept);
                let noise = centered.noise_floor(0.0);
                // Where even a typical row's rounding rivals the penalty, the Gram matrix is not worth trying.
                let typical_noise = 8.0 * f64::EPSILON * weights.iter().sum::<f64>() * centered.typical_entry();
                if self.alpha <= 1e3 * typical_noise
                    && let Some(coordinates) = explicit()?
                {
                    return Ok(Route::Explicit(coordinates));
                }
                let solved = ridge::solve(&centered, targets, (self.alpha, tolerance), hint, resources);
                let is_rounding_limited = |report: Report| report.stop <= Stop::Rounding && report.gap > self.tolerance;
                let has_failed = match &solved {
                    Ok(solution) => is_rounding_limited(solution.report),
                    Err(error) => matches!(error, mercer_solvers::Error::TooLarge { .. }),
                };
                if has_failed && let Some(coordinates) = explicit()? {
                    return Ok(Route::Explicit(coordinates));
                }
                let solution = solved?;
                if ridge::rivals_a_penalty(noise) {
                    solution.report.usable(1.0)?;
                }
                Ok(Route::Dual(solution))
            })?;
            match solved {
                Route::Dual(solution) => dual_machine(training, dataset, solution, head),
                Route::Explicit(coordinates) => {
                    Explicit::new(&coordinates, dataset, self.intercept, context)?.machine(training, self.alpha, head)
                }
            }
        })
    }

    /// The tolerance as a share of all the targets' spread, which an outlier may have inflated.
    pub(super) fn relative_tolerance(&self, dataset: &Dataset<'_>) -> Result<f64> {
        let targets = Sample::new(Data::F64(dataset.values()?), dataset.weights());
        let shares = targets.typical_moments().into_iter().zip(targets.moments());
        Ok(self.tolerance * shares.map(|(typical, all)| typical.variance / all.variance).fold(1.0, f64::min).sqrt())
    }
}

/// A solution from the Gram matrix, or the way to one on the kernel's features.
enum Route<S> {
    Dual(S),
    Explicit(Coordinates),
}

fn dual_machine(training: &Training<'_>, dataset: &Dataset<'_>, solution: Solution, head: Head) -> Result<Machine> {
    let Solution { coefficients, intercepts, report } = solution;
    training.dense_machine(coefficients.as_ref(), &intercepts, head, target_scale(dataset)?, report)
}

parameters! {
    /// Kernel ridge regression on targets of -1 and +1, one-vs-rest.
    RidgeClassifier {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The regularization parameter: the weight of the penalty.
        alpha: f64 = 1.0 => Bounds::NON_NEGATIVE,
        /// Whether there is an intercept, which is not penalised.
        intercept: bool = true,
        /// How much each class counts.
        class_weights: ClassWeights = ClassWeights::None,
        /// The rows that the function is built on. M of them take memory of order M².
        centers: Centers = Centers::All,
        /// The residual at which an iterative solve stops, as a share of the targets' spread.
        /// A direct solve, where that is quicker, is exact to rounding.
        tolerance: f64 = 1e-8 => Bounds::POSITIVE,
    }
}

register! {
    "ridge-classifier", "kernel ridge regression on classes", RidgeClassifier, Classification,

    fn needs_only_gram(&self) -> bool {
        self.centers == Centers::All
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        Grid::class_weights().and(alphas())
    }
}

impl Fit for RidgeClassifier {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let grouped = dataset.grouped(&self.class_weights)?;
        dataset.afford_scores(grouped.names.len() - 1, 9.0, context)?;
        let signs = grouped.signs();
        let signed = Dataset::new(dataset.data(), &signs)?.weighted(grouped.weights.as_slice())?;
        self.regression().fit_with_head(
            &signed,
            Head::Classes(grouped.names.clone()),
            Some(dataset.classes()?),
            None,
            context,
        )
    }
}

impl RidgeClassifier {
    /// The regression that it runs on the signs.
    pub(super) fn regression(&self) -> KernelRidge {
        let Self { kernel, alpha, intercept, centers, tolerance, .. } = self.clone();
        KernelRidge { kernel, alpha, intercept, centers, tolerance }
    }
}

parameters! {
    /// Kernel ridge regression at the penalty with the least leave-one-out error. The errors are
    /// exact, and all come from one eigendecomposition.
    #[doc(alias("LOOCV", "leave-one-out"))]
    KernelRidgeCv {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The values of the regularization parameter to try.
        alphas: Vec<f64> = (-12..=6).map(|step| 10f64.powf(f64::from(step) / 2.0)).collect() => Bounds::POSITIVE,
        /// Whether there is an intercept, which is not penalised.
        intercept: bool = true,
    }
}

register! { "ridge-cv", "kernel ridge regression, with alpha chosen by leaving one out", KernelRidgeCv, Regression }

impl Fit for KernelRidgeCv {
    type Model = RidgeCvModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<RidgeCvModel> {
        require(!self.alphas.is_empty(), "alphas", "at least one number", "none")?;
        let (targets, weights, in_use) = (dataset.values()?, dataset.all_weights(), dataset.rows_in_use().len());
        require(in_use > 1, "the number of rows", "at least 2, to leave one out", in_use)?;
        Training::with(&self.kernel, dataset, self.intercept, context, |training| {
            let solved = KernelMatrix::with(&training.gram, context, |matrix, resources| {
                let centered = Centered::new(matrix, &weights, self.intercept);
                if self.alphas.iter().any(|&alpha| alpha < 1e3 * centered.noise_floor(0.0))
                    && let Some(coordinates) = Coordinates::of_rows(training.gram.kernel(), dataset, context)?
                {
                    return Ok(Route::Explicit(coordinates));
                }
                Ok(Route::Dual(ridge::leave_one_out(&centered, targets, &self.alphas, resources)?))
            })?;
            let (errors, best, machine) = match solved {
                Route::Dual((errors, best, solution)) => {
                    (errors, best, dual_machine(training, dataset, solution, Head::Regression)?)
                }
                Route::Explicit(coordinates) => {
                    let explicit = Explicit::new(&coordinates, dataset, self.intercept, context)?;
                    let errors = context.compute.try_map(1e9, &self.alphas, |&alpha| explicit.leave_one_out(alpha))?;
                    let best = ridge::least_error(&errors)?;
                    (errors, best, explicit.machine(training, self.alphas[best], Head::Regression)?)
                }
            };
            Ok(RidgeCvModel { machine, alpha: self.alphas[best], errors })
        })
    }
}

/// A fitted [`KernelRidgeCv`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RidgeCvModel {
    /// The regression at the best penalty.
    pub machine: Machine,
    /// The best penalty.
    pub alpha: f64,
    /// The mean squared leave-one-out error at each penalty that was tried.
    pub errors: Vec<f64>,
}

#[typetag::serde(name = "ridge-cv")]
impl Model for RidgeCvModel {
    forward_model!(machine: all);

    fn details(&self) -> Summary {
        vec![("alpha", format!("{:.3e}, the best of {} by leaving one out", self.alpha, self.errors.len()))]
    }
}
