//! Principal component analysis, in feature space (Schölkopf, Smola and Müller, 1998) and on the
//! features themselves.

use faer::{Mat, MatRef};
use mercer_kernels::{AnyKernel, Data, Matrix, linear};
use mercer_solvers::dense::product;
use mercer_solvers::eigen::{self, Eigenpairs};
use mercer_solvers::{Centred, Resources, Symmetric};
use serde::{Deserialize, Serialize};

use crate::core::error::{consistent, require, require_positive};
use crate::core::estimator::{parameters, register};
use crate::core::model::forward_model;
use crate::toolkit::centers::Landmarks;
use crate::toolkit::design::Design;
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::sums::Sums;
use crate::toolkit::training::Training;
use crate::{Centers, Context, Dataset, Error, Fit, Head, KernelRidge, Machine, Model, PrimalRidge, Result, Summary};

parameters! {
    /// Kernel PCA. Components whose eigenvalue is negative or lost in rounding are dropped. Each
    /// component's sign makes its largest score on the training rows positive.
    KernelPca {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// How many components to keep; `None` keeps all. Default 2.
        components: Option<usize> = Some(2),
        /// Whether to centre in feature space. Default true. Without it, and with all components,
        /// the dot products of the scores are the kernel's values.
        centered: bool = true,
        /// Whether to learn a way back from scores to rows. Default false.
        preimages: bool = false,
        /// The penalty of that regression. Default 0.001. The linear kernel needs none.
        preimage_alpha: f64 = 1e-3,
        /// The rows that the components are built on. M of them take memory of order M².
        centers: Centers = Centers::All,
    }
}

register! { "pca", "kernel principal component analysis", KernelPca, Embedding }

parameters! {
    /// PCA by the covariance of the features.
    PrimalPca {
        /// How many components to keep; `None` keeps all. Default 2.
        components: Option<usize> = Some(2),
        /// Whether to centre the features. Default true.
        centered: bool = true,
    }
}

register! { primal "primal-pca", "principal component analysis of the features themselves", PrimalPca, Embedding }

fn wanted(components: Option<usize>) -> Result<usize> {
    require(components != Some(0), "components", "at least 1", 0).map(|()| components.unwrap_or(usize::MAX))
}

fn largest(matrix: &Centred<'_>, count: usize, resources: Resources<'_>) -> Result<Eigenpairs> {
    let pairs = eigen::largest(matrix, count, resources)?;
    if pairs.values.is_empty() {
        return Err(Error::NoComponents);
    }
    Ok(pairs)
}

/// +1 or -1, whichever makes the entry of largest size positive. Near ties go to the first.
fn sign_of(scores: impl Iterator<Item = f64>) -> f64 {
    scores.fold(0.0, |best: f64, score| if score.abs() > best.abs() * (1.0 + 1e-9) { score } else { best }).signum()
}

impl Fit for KernelPca {
    type Model = PcaModel;

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<PcaModel> {
        let count = wanted(self.components)?;
        let mut model = if self.centers == Centers::All {
            Training::with(&self.kernel, dataset, self.centered, context, |training| {
                self.exact(training, &dataset.all_weights(), count, context)
            })?
        } else {
            let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
            let design = Design::of_kernel(dataset.data(), &landmarks.basis, &context.compute);
            // It takes two passes, which only very costly values are worth keeping for.
            let design = if landmarks.basis.is_very_costly() { design.kept()? } else { design };
            let covariance = Covariance::new(
                &design,
                Some(&landmarks),
                landmarks.origin(self.centered),
                self.centered,
                dataset,
                count,
                context,
            )?;
            covariance.into_model(|directions, offsets, pairs| {
                landmarks.machine(directions, offsets, Head::Embedding, 0.0, pairs.report)
            })?
        };
        if self.preimages {
            model.preimage = Some(self.learn_preimages(&model, dataset, context)?);
        }
        Ok(model)
    }
}

impl KernelPca {
    fn exact(&self, training: &Training<'_>, weights: &[f64], count: usize, context: &Context) -> Result<PcaModel> {
        let total_weight: f64 = weights.iter().sum();
        let (pairs, coefficients, means, trace) = KernelMatrix::with(&training.gram, context, |matrix, resources| {
            let centred = Centred::new(matrix, weights, self.centered);
            let pairs = largest(&centred, count, resources)?;
            // A row's score is its entry of the eigenvector, times the eigenvalue's root, over its own.
            let roots = centred.roots();
            let in_use = || (0..roots.len()).filter(|&i| roots[i] > 0.0);
            let factors: Vec<f64> = (0..pairs.values.len())
                .map(|j| sign_of(in_use().map(|i| pairs.vectors[(i, j)] / roots[i])) / pairs.values[j].sqrt())
                .collect();
            let vectors = centred.weigh(centred.project(pairs.vectors.clone()).as_ref());
            // A last column of the weights gives the squared length of the mean.
            let coefficients = Mat::from_fn(roots.len(), factors.len() + 1, |i, j| {
                factors.get(j).map_or(weights[i], |factor| factor * vectors[(i, j)])
            });
            let mut means = centred.mean_scores(coefficients.as_ref(), pairs.precision)?;
            let trace = matrix.diagonal_entries().iter().zip(weights).map(|(own, weight)| own * weight).sum::<f64>()
                - means.pop().unwrap_or(0.0);
            Ok((pairs, coefficients, means, trace))
        })?;
        let (offsets, scale) =
            (means.iter().map(|mean| -mean).collect::<Vec<_>>(), (pairs.values[means.len() - 1] / total_weight).sqrt());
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
    }

    /// A regression from scores to rows (Bakir, Weston and Schölkopf, "Learning to find pre-images", 2004).
    fn learn_preimages(&self, model: &PcaModel, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        require_positive("preimage_alpha", self.preimage_alpha)?;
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

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<PcaModel> {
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
        let covariance =
            Covariance::new(&design, None, origin, self.centered, dataset, wanted(self.components)?, context)?;
        covariance.into_model(|directions, offsets, pairs| {
            Machine::linear(directions, offsets, Head::Embedding, pairs.report)
        })
    }
}

/// The principal directions of a design's columns, from their sums of products.
struct Covariance {
    pairs: Eigenpairs,
    directions: Mat<f64>,
    offsets: Vec<f64>,
    trace: f64,
    total_weight: f64,
}

impl Covariance {
    fn new(
        design: &Design<'_>,
        landmarks: Option<&Landmarks>,
        origin: Vec<f64>,
        centered: bool,
        dataset: &Dataset<'_>,
        count: usize,
        context: &Context,
    ) -> Result<Self> {
        let (mut sums, rows) = (Sums::new(origin, 0, context)?, dataset.rows_in_use());
        sums.add(design, &rows, |row| dataset.weight(row), None, context)?;
        let (pairs, mut directions, trace) = context.solving((design.width() as f64).powi(3), |resources| {
            let (mut scatter, par) = (sums.scatter(centered).0, resources.par);
            // Whitening magnifies the rounding in the sums, so nearly dependent centres are left out.
            let whitener = landmarks.map(|landmarks| landmarks.whitener(1e-8, par)).transpose()?;
            if let Some(whitener) = &whitener {
                scatter =
                    product(whitener.transpose(), product(scatter.as_ref(), whitener.as_ref(), par).as_ref(), par);
            }
            let pairs = largest(&Centred::new(&scatter, &vec![1.0; scatter.nrows()], false), count, resources)?;
            let directions = whitener
                .map_or(pairs.vectors.clone(), |whitener| product(whitener.as_ref(), pairs.vectors.as_ref(), par));
            Ok::<_, Error>((pairs, directions, scatter.diagonal_entries().iter().sum()))
        })?;
        let mean_of = |direction: faer::ColRef<'_, f64>| {
            direction.iter().enumerate().map(|(i, entry)| entry * sums.mean(i)).sum::<f64>()
        };
        let mut offsets: Vec<f64> =
            directions.col_iter().map(|direction| -f64::from(centered) * mean_of(direction)).collect();
        let scores = design.times(directions.as_ref())?;
        for (j, offset) in offsets.iter_mut().enumerate() {
            let sign = sign_of(rows.iter().map(|&row| scores[(row, j)] + *offset));
            directions.col_as_slice_mut(j).iter_mut().chain([offset]).for_each(|entry| *entry *= sign);
        }
        Ok(Self { pairs, directions, offsets, trace, total_weight: sums.weight() })
    }

    fn into_model(
        self,
        machine: impl FnOnce(MatRef<'_, f64>, Vec<f64>, &Eigenpairs) -> Result<Machine>,
    ) -> Result<PcaModel> {
        let Self { pairs, directions, offsets, trace, total_weight } = self;
        let machine = machine(directions.as_ref(), offsets, &pairs)?;
        Ok(PcaModel {
            machine,
            eigenvalues: pairs.values,
            negative_eigenvalue: None,
            trace,
            total_weight,
            preimage: None,
        })
    }
}

/// Principal components. Its scores are a row's coordinates along them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PcaModel {
    /// The projection.
    pub machine: Machine,
    /// The eigenvalues of the centred Gram matrix, largest first.
    pub eigenvalues: Vec<f64>,
    /// The most negative eigenvalue that was met and dropped, if the kernel is indefinite.
    pub negative_eigenvalue: Option<f64>,
    trace: f64,
    total_weight: f64,
    preimage: Option<Machine>,
}

impl PcaModel {
    /// The coordinates of rows, old or new.
    pub fn transform<'a>(&self, data: impl Into<Data<'a>>) -> Result<Matrix> {
        self.scores(data.into(), &Context::default())
    }

    /// Rows whose coordinates are about these, if pre-images were learned.
    pub fn inverse_transform<'a>(&self, scores: impl Into<Data<'a>>) -> Result<Matrix> {
        let missing = || Error::Unsupported("this model has no pre-images; fit it with `preimages` on".into());
        self.preimage.as_ref().ok_or_else(missing)?.scores(scores.into(), &Context::default())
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
