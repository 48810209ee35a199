//! Principal component analysis, in feature space (Schölkopf, Smola and Müller, 1998) and on the
//! features themselves.
//!
//! It solves K̃ a = λ a for the centered Gram matrix K̃. Component j of a row is Σᵢ aᵢⱼ k̃(xᵢ, x) / √λⱼ.

mod covariance;

use faer::Mat;
use mercer_gram::Reuse;
use mercer_kernels::{AnyKernel, IntoRows, Matrix, linear};
use mercer_solvers::eigen::Eigenpairs;
use mercer_solvers::ridge::Solution;
use mercer_solvers::{Centered, Symmetric, eigen};
use serde::{Deserialize, Serialize};

use crate::core::error::{consistent, require};
use crate::toolkit::centers::Landmarks;
use crate::toolkit::coordinates::Coordinates;
use crate::toolkit::design::Design;
use crate::toolkit::forward_model;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::training::Training;
use crate::toolkit::{Bounds, parameters, register};
use crate::{Centers, Context, Dataset, Error, Fit, Head, KernelRidge, Machine, Model, PrimalRidge, Result, Summary};
use covariance::Request;

const TOLERANCE: f64 = 1e-10;
const PREIMAGE_ALPHA: f64 = 1e-3;

parameters! {
    /// Kernel PCA. Components whose eigenvalue is negative or lost in rounding are dropped. Each
    /// component's sign makes its largest score on the training rows positive.
    KernelPca {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// How many components to keep; `None` keeps all.
        components: Option<usize> = Some(2) => Bounds::AT_LEAST_ONE,
        /// Whether to center in feature space. Without it, and with all components,
        /// the dot products of the scores are the kernel's values.
        centered: bool = true,
        /// Whether to learn pre-images: a regression from scores back to rows.
        preimages: bool = false,
        /// The regularization parameter of that regression. The linear kernel needs none.
        preimage_alpha: f64 = PREIMAGE_ALPHA => Bounds::POSITIVE,
        /// The rows that the components are built on. M of them take memory of order M².
        centers: Centers = Centers::All,
        /// The largest residual of an eigenvector, as a share of its eigenvalue.
        tolerance: f64 = TOLERANCE => Bounds::POSITIVE,
    }
}

register! { "pca", "kernel principal component analysis", KernelPca, Embedding }

parameters! {
    /// PCA by the covariance of the features.
    PrimalPca {
        /// How many components to keep; `None` keeps all.
        components: Option<usize> = Some(2) => Bounds::AT_LEAST_ONE,
        /// Whether to center the features.
        centered: bool = true,
    }
}

register! { primal "primal-pca", "principal component analysis of the features themselves", PrimalPca, Embedding }

/// +1 or -1, whichever makes the entry of largest size positive. Near ties go to the first.
fn sign_of(scores: impl Iterator<Item = f64>) -> f64 {
    scores.fold(0.0, |best: f64, score| if score.abs() > best.abs() * (1.0 + 1e-9) { score } else { best }).signum()
}

impl Fit for KernelPca {
    type Model = PcaModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<PcaModel> {
        let needs_penalty = self.preimages && !self.kernel.form().is_linear();
        let unset = "left unset, unless `preimages` is on and the kernel is not linear";
        require(needs_penalty || self.preimage_alpha == PREIMAGE_ALPHA, "preimage_alpha", unset, self.preimage_alpha)?;
        let request = Request {
            dataset,
            count: self.components.unwrap_or(usize::MAX),
            centered: self.centered,
            tolerance: self.tolerance,
            context,
        };
        let mut model = if self.centers == Centers::All {
            Training::with(&self.kernel, dataset, self.centered, context, |training| exact(training, request))?
        } else {
            self.on_centers(request)?
        };
        if self.preimages {
            model.preimage = Some(self.learn_preimages(&model, dataset, context)?);
        }
        Ok(model)
    }
}

/// From the Gram matrix or, if that has too few digits and the kernel has a feature map, from its features.
fn exact(training: &Training<'_>, request: Request<'_>) -> Result<PcaModel> {
    let Request { dataset, context, .. } = request;
    let weights = &dataset.all_weights();
    let total_weight: f64 = weights.iter().sum();
    KernelMatrix::with(&training.gram, context, |matrix, resources| {
        let centered = Centered::new(matrix, weights, request.centered);
        let pairs = eigen::largest(&centered, request.count, request.tolerance, resources)?;
        // Centering takes one dimension from the rows.
        let has_all = pairs.values.len() + usize::from(request.centered) >= dataset.rows_in_use().len();
        if pairs.is_rounding_limited
            && !has_all
            && let Some(coordinates) = Coordinates::of_rows(training.gram.kernel(), dataset, context)?
        {
            return explicit(training, &coordinates, &pairs, request);
        }
        if pairs.values.is_empty() {
            return Err(Error::NoComponents);
        }
        // A row's score is its entry of the eigenvector, times the eigenvalue's root, over its own.
        let roots = centered.roots();
        let in_use = || (0..roots.len()).filter(|&i| roots[i] > 0.0);
        let factors: Vec<f64> = (0..pairs.values.len())
            .map(|j| sign_of(in_use().map(|i| pairs.vectors[(i, j)] / roots[i])) / pairs.values[j].sqrt())
            .collect();
        let vectors = centered.weigh(centered.project(pairs.vectors.clone()).as_ref());
        // A last column of the weights gives the squared length of the mean.
        let coefficients = Mat::from_fn(roots.len(), factors.len() + 1, |i, j| {
            factors.get(j).map_or(weights[i], |factor| factor * vectors[(i, j)])
        });
        let mut means = centered.mean_scores(coefficients.as_ref())?;
        let trace = matrix.diagonal_entries().iter().zip(weights).map(|(own, weight)| own * weight).sum::<f64>()
            - means.pop().unwrap_or(0.0);
        let offsets: Vec<f64> = means.iter().map(|mean| -mean).collect();
        let scale = (pairs.values[means.len() - 1] / total_weight).sqrt();
        let machine = training.dense_machine(
            coefficients.subcols(0, means.len()),
            &offsets,
            Head::Embedding,
            scale,
            pairs.report,
        )?;
        Ok(PcaModel {
            machine,
            eigenvalues: pairs.values,
            negative_eigenvalue: pairs.negative,
            trace,
            total_weight,
            preimage: None,
        })
    })
}

fn explicit(
    training: &Training<'_>,
    coordinates: &Coordinates,
    known: &Eigenpairs,
    request: Request<'_>,
) -> Result<PcaModel> {
    let Request { dataset, context, .. } = request;
    let design = coordinates.design(dataset.data(), None, &context.compute)?;
    request.model(&design, request.by_qr(&design, known)?, |axes, offsets, scores| {
        // An axis is the sum of the centered rows, each times its weight and score over the eigenvalue.
        let coefficient = |i: usize, j: usize| dataset.weight(i) * scores[(i, j)] / axes.eigenvalues[j];
        let coefficients = Mat::from_fn(scores.nrows(), scores.ncols(), coefficient);
        let primal = coordinates.primal(axes.directions.as_ref());
        training.primal_machine(coefficients.as_ref(), primal, offsets, Head::Embedding, axes.report)
    })
}

impl KernelPca {
    fn on_centers(&self, request: Request<'_>) -> Result<PcaModel> {
        let Request { dataset, context, .. } = request;
        let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
        let coordinates = Coordinates::of_centers(&landmarks, dataset.len(), (0.0, 1.0), context)?;
        let basis = landmarks.basis.clone();
        let design = coordinates.design(dataset.data(), Some(&basis), &context.compute)?;
        // It takes two passes, which only very costly values are worth keeping for.
        let design = if context.compute.is_worth(Reuse::Always, basis.cost()) { design.kept()? } else { design };
        let origin = coordinates.origin(&landmarks, self.centered, context)?;
        let axes = request.by_sums(&design, coordinates.metric(&landmarks).map(|_| &landmarks), origin)?;
        request.model(&design, axes, |axes, intercepts, _| {
            let solution = Solution { coefficients: axes.directions.clone(), intercepts, report: axes.report };
            coordinates.machine(landmarks, solution, Head::Embedding, 0.0)
        })
    }

    /// A regression from scores to rows (Bakir, Weston and Schölkopf, "Learning to find pre-images", 2004).
    fn learn_preimages(&self, model: &PcaModel, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        if !dataset.data().is_dense() {
            return Err(Error::Unsupported("pre-images need dense numeric rows".into()));
        }
        let rows = Design::of_rows(dataset.data(), &context.compute)?.panel(&(0..dataset.len()).collect::<Vec<_>>())?;
        let scores = model.scores((&rows).into(), context)?;
        let backwards = Dataset::new(&scores, &rows)?.weighted(dataset.weights())?;
        if self.kernel.form().is_linear() {
            return PrimalRidge::default().alpha(0.0).fit_in(&backwards, context);
        }
        let centers =
            model.basis().filter(|_| self.centers != Centers::All).map_or(Centers::All, |basis| basis.len().into());
        KernelRidge::default().alpha(self.preimage_alpha).centers(centers).fit_in(&backwards, context)
    }
}

impl Fit for PrimalPca {
    type Model = PcaModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<PcaModel> {
        let design = Design::of_rows(dataset.data(), &context.compute)?;
        // With many features the kernel form is the smaller problem, or needs no matrix at all.
        if design.width() > 500 && (design.width() > dataset.len() || !dataset.data().is_dense()) {
            let model = KernelPca::new(linear())
                .components(self.components)
                .centered(self.centered)
                .fit_in(dataset, context)?;
            return Ok(PcaModel { machine: model.machine.into_primal(context)?, ..model });
        }
        let origin =
            design.means(&dataset.all_weights())?.row(0).iter().map(|mean| mean * f64::from(self.centered)).collect();
        let request = Request {
            dataset,
            count: self.components.unwrap_or(usize::MAX),
            centered: self.centered,
            tolerance: TOLERANCE,
            context,
        };
        request.model(&design, request.by_sums(&design, None, origin)?, |axes, offsets, _| {
            Machine::linear(axes.directions.as_ref(), offsets, Head::Embedding, axes.report)
        })
    }
}

/// Principal components. Its scores are a row's coordinates along them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PcaModel {
    /// The projection.
    pub machine: Machine,
    /// The eigenvalues of the centered Gram matrix, largest first.
    pub eigenvalues: Vec<f64>,
    /// The most negative eigenvalue that was met and dropped, if the kernel is indefinite.
    pub negative_eigenvalue: Option<f64>,
    trace: f64,
    total_weight: f64,
    preimage: Option<Machine>,
}

impl PcaModel {
    /// The coordinates of rows, old or new.
    pub fn transform<'a>(&self, data: impl IntoRows<'a>) -> Result<Matrix> {
        self.scores(data.into_rows()?.view(), &Context::default())
    }

    /// Rows whose coordinates are about these, if pre-images were learned.
    #[doc(alias = "pre-image")]
    pub fn inverse_transform<'a>(&self, scores: impl IntoRows<'a>) -> Result<Matrix> {
        let missing = || Error::Unsupported("this model has no pre-images; fit it with `preimages` on".into());
        self.preimage.as_ref().ok_or_else(missing)?.scores(scores.into_rows()?.view(), &Context::default())
    }

    /// The variance of the training rows along each component.
    pub fn explained_variance(&self) -> Vec<f64> {
        self.eigenvalues.iter().map(|value| value / self.total_weight).collect()
    }

    /// Each component's share of the variance in feature space.
    pub fn explained_variance_ratio(&self) -> Vec<f64> {
        self.eigenvalues.iter().map(|value| value / self.trace).collect()
    }
}

#[typetag::serde(name = "pca")]
impl Model for PcaModel {
    forward_model!(machine: shape, scores, score_row, answers);

    fn check(&self) -> Result<()> {
        self.preimage.iter().chain([&self.machine]).try_for_each(Machine::check)?;
        consistent(self.eigenvalues.len() == self.machine.offsets().len(), "one eigenvalue a component")
    }

    fn details(&self) -> Summary {
        let list =
            |values: &[f64]| values.iter().take(10).map(|value| format!("{value:.6}")).collect::<Vec<_>>().join(", ");
        let mut details =
            vec![("components", self.eigenvalues.len().to_string()), ("eigenvalues", list(&self.eigenvalues))];
        match self.negative_eigenvalue {
            Some(value) => {
                details.push(("dropped", format!("negative eigenvalues down to {value:.6}: the kernel is indefinite")))
            }
            None => details.push(("shares of variance", list(&self.explained_variance_ratio()))),
        }
        details
    }
}
