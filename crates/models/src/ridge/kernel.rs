//! Kernel ridge regression, its classifier, and its leave-one-out search.

use mercer_kernels::AnyKernel;
use mercer_solvers::Centred;
use mercer_solvers::ridge::{self, Hint};
use serde::{Deserialize, Serialize};

use super::{alphas, nystroem};
use crate::core::error::{require, require_non_negative, require_positive};
use crate::core::estimator::{parameters, register};
use crate::core::model::forward_model;
use crate::selection::Grid;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::training::{Training, target_scale};
use crate::{Centers, ClassWeights, Context, Dataset, Fit, Head, Machine, Model, Result, Summary};

parameters! {
    /// Kernel ridge regression on one or more targets: (K + alpha I) a + b = y and Σ a = 0.
    ///
    /// It chooses Cholesky or preconditioned conjugate gradients, with or without storing K, by
    /// the size of the problem and the memory budget.
    KernelRidge {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The penalty. Default 1. With 0, a singular system gets its solution of least norm.
        alpha: f64 = 1.0,
        /// Whether there is an intercept b, which is not penalised. Default true.
        intercept: bool = true,
        /// The rows that the function is built on. M of them take memory of order M².
        centers: Centers = Centers::All,
    }
}

register! {
    "ridge", "kernel ridge regression", KernelRidge, Regression,

    fn needs_only_gram(&self) -> bool {
        self.centers == Centers::All
    }

    fn refit_model(&self, dataset: &Dataset<'_>, earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        Ok(Box::new(self.fit_with_head(dataset, Head::Regression, Some(earlier), context)?))
    }

    fn grid(&self, _: &Dataset<'_>) -> Grid {
        alphas()
    }
}

impl Fit for KernelRidge {
    type Model = Machine;

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        self.fit_with_head(dataset, Head::Regression, None, context)
    }
}

impl KernelRidge {
    fn fit_with_head(
        &self,
        dataset: &Dataset<'_>,
        head: Head,
        earlier: Option<&dyn Model>,
        context: &Context,
    ) -> Result<Machine> {
        require_non_negative("alpha", self.alpha)?;
        if self.centers != Centers::All {
            return nystroem::fit(self, dataset, head, context);
        }
        let (targets, weights) = (dataset.values()?, dataset.all_weights());
        Training::with(&self.kernel, dataset, self.intercept, context, |training| {
            let hint = if training.gram.kernel().is_none_or(AnyKernel::is_psd) {
                earlier.map_or(Hint::Nothing, |earlier| Hint::Earlier(earlier.report()))
            } else {
                Hint::Indefinite
            };
            let solution = KernelMatrix::with(&training.gram, context, |matrix, resources| {
                Ok(ridge::solve(&Centred::new(matrix, &weights, self.intercept), targets, self.alpha, hint, resources)?)
            })?;
            training.dense_machine(
                solution.coefficients.as_ref(),
                &solution.intercepts,
                head,
                target_scale(dataset)?,
                solution.report,
            )
        })
    }
}

parameters! {
    /// Kernel ridge regression on targets of -1 and +1, each class against the rest.
    RidgeClassifier {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The penalty. Default 1.
        alpha: f64 = 1.0,
        /// Whether there is an intercept, which is not penalised. Default true.
        intercept: bool = true,
        /// How much each class counts.
        class_weights: ClassWeights = ClassWeights::None,
        /// The rows that the function is built on. M of them take memory of order M².
        centers: Centers = Centers::All,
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

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        let grouped = dataset.grouped(&self.class_weights)?;
        let (signs, Self { kernel, alpha, intercept, centers, .. }) = (grouped.signs(), self.clone());
        let signed = Dataset::new(dataset.data(), &signs)?.weighted(grouped.weights.as_slice())?;
        KernelRidge { kernel, alpha, intercept, centers }.fit_with_head(
            &signed,
            Head::Classes(grouped.names.clone()),
            None,
            context,
        )
    }
}

parameters! {
    /// Kernel ridge regression at the penalty with the least leave-one-out error. The errors are
    /// exact, and all come from one eigendecomposition.
    KernelRidgeCv {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The penalties to try. The default is 1e-6 to 1000, two a decade.
        alphas: Vec<f64> = (-12..=6).map(|step| 10f64.powf(f64::from(step) / 2.0)).collect(),
        /// Whether there is an intercept, which is not penalised. Default true.
        intercept: bool = true,
    }
}

register! { "ridge-cv", "kernel ridge regression, with alpha chosen by leaving one out", KernelRidgeCv, Regression }

impl Fit for KernelRidgeCv {
    type Model = RidgeCvModel;

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<RidgeCvModel> {
        require(!self.alphas.is_empty(), "alphas", "at least one number", "none")?;
        self.alphas.iter().try_for_each(|&alpha| require_positive("alphas", alpha))?;
        let (targets, weights, in_use) = (dataset.values()?, dataset.all_weights(), dataset.rows_in_use().len());
        require(in_use > 1, "the number of rows", "at least 2, to leave one out", in_use)?;
        Training::with(&self.kernel, dataset, self.intercept, context, |training| {
            let (errors, best, solution) = KernelMatrix::with(&training.gram, context, |matrix, resources| {
                Ok(ridge::leave_one_out(
                    &Centred::new(matrix, &weights, self.intercept),
                    targets,
                    &self.alphas,
                    resources,
                )?)
            })?;
            let machine = training.dense_machine(
                solution.coefficients.as_ref(),
                &solution.intercepts,
                Head::Regression,
                target_scale(dataset)?,
                solution.report,
            )?;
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
