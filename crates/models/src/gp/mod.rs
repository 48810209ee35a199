//! Gaussian process regression (Rasmussen and Williams, *Gaussian Processes for Machine
//! Learning*, algorithm 2.1 and section 5.4).

mod likelihood;

use std::sync::OnceLock;

use faer::Mat;
use mercer_gram::{Basis, Expansion, Gram};
use mercer_kernels::{AnyKernel, Data, Matrix};
use mercer_solvers::dense::{Cholesky, add_product, eigenpairs, product};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::core::error::{consistent, require_non_negative, require_psd};
use crate::toolkit::forward_model;
use crate::toolkit::training::target_scale;
use crate::toolkit::{parameters, register};
use crate::{Context, Dataset, Error, Fit, Head, Machine, Model, Result, Summary};
use likelihood::{Evidence, factor};

parameters! {
    /// Regression with a Gaussian process prior of mean zero, whose covariance is the kernel.
    /// A [standardising pipeline](crate::Pipeline::standardized) centres the target for it.
    GaussianProcess {
        /// The covariance. The default is `1 * rbf`, so that the amplitude is fitted too.
        kernel: AnyKernel = 1.0 * AnyKernel::default(),
        /// The variance of the noise in a target of weight 1. Default 0.1.
        alpha: f64 = 0.1,
        /// Whether to fit the kernel's positive parameters by the marginal likelihood, from
        /// their given values and within a factor of 100,000 of them. Default true.
        fit_kernel: bool = true,
        /// Parameters that keep their values even so, named as in [`AnyKernel::parameters`].
        held: Vec<String> = Vec::new(),
        /// Whether to fit the noise in the same way. Default true.
        fit_noise: bool = true,
    }
}

register! { "gp", "Gaussian process regression", GaussianProcess, Regression }

impl Fit for GaussianProcess {
    type Model = GaussianProcessModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<GaussianProcessModel> {
        require_non_negative("alpha", self.alpha)?;
        require_psd("a Gaussian process", &self.kernel, dataset.data())?;
        let (rows, whole) =
            (dataset.rows_in_use(), Gram::weighted(&self.kernel, dataset.data(), dataset.weights(), &context.compute)?);
        let remedy = "use fewer rows, or kernel ridge with `--centers`";
        let copies = if self.fit_kernel || self.fit_noise { 3.0 } else { 1.0 };
        let bytes = 8.0 * copies * (rows.len() as f64).powi(2);
        context.compute.afford(bytes, || format!("a Gaussian process on {} rows", rows.len()), remedy)?;
        let (in_use, start) = (dataset.select(&rows, &rows), whole.kernel().unwrap_or(&self.kernel));
        let spare = if copies > 1.0 { context.compute.memory - bytes as usize } else { 0 };
        let evidence = Evidence::new(in_use.view()?, start, spare, context)?;
        let is_free = |name: &String| self.fit_kernel && whole.kernel().is_some() && !self.held.contains(name);
        let (kernel, noise, report) = evidence.maximise(start, self.alpha, is_free, self.fit_noise)?;
        let posterior = evidence.posterior(&kernel, noise)?;
        let basis =
            if whole.kernel().is_some() { Basis::new(kernel, in_use.data.clone())? } else { whole.basis(&rows)? };
        let (count, scale) = (posterior.coefficients.ncols(), target_scale(dataset)?);
        let expansion = Expansion::new(basis, posterior.coefficients.as_ref().into(), scale)?;
        Ok(GaussianProcessModel {
            weights: rows.iter().map(|&row| dataset.weight(row)).collect(),
            machine: Machine::new(expansion, vec![0.0; count], Head::Regression, rows, report)?,
            noise,
            log_likelihood: posterior.log_likelihood,
            factor: OnceLock::from(posterior.factor),
        })
    }
}

/// A posterior. Its scores are the mean, and its deviations those of the function, without the noise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GaussianProcessModel {
    /// The posterior mean, with the fitted kernel.
    pub machine: Machine,
    /// The variance of the noise.
    pub noise: f64,
    /// The log marginal likelihood of the training targets.
    pub log_likelihood: f64,
    #[serde(with = "mercer_kernels::data::raw")]
    weights: Vec<f64>,
    /// The factor of K + noise, which is rebuilt on first use after loading.
    #[serde(skip)]
    factor: OnceLock<Cholesky>,
}

impl GaussianProcessModel {
    /// The queries' prior Gram matrix, and L⁻¹ K(training, queries) for blocks of them.
    fn each_block<'q>(
        &self,
        queries: Data<'q>,
        block: usize,
        context: &Context,
        mut visit: impl FnMut(usize, Mat<f64>) + Send,
    ) -> Result<Gram<'q>> {
        let (basis, compute) = (self.machine.expansion().basis(), &context.compute);
        let Some((kernel, rows)) = basis.kernel().zip(basis.rows()) else {
            return Err(Error::Unsupported(
                "a precomputed matrix lacks k(x, x) for new rows, so only the mean is known".into(),
            ));
        };
        basis.accept(queries)?;
        let prior = Gram::new(kernel, queries, compute)?;
        if self.factor.get().is_none() {
            compute.afford(
                8.0 * (rows.len() as f64).powi(2),
                || format!("the deviations of a model on {} rows", rows.len()),
                "ask for the mean only",
            )?;
            _ = self.factor.set(factor(&Gram::new(kernel, rows, compute)?, self.noise, &self.weights, context)?);
        }
        context.solving((rows.len() * rows.len() * queries.len()) as f64, |resources| {
            for first in (0..queries.len()).step_by(block) {
                let mut cross = Matrix::zeros(block.min(queries.len() - first), rows.len());
                basis.fill(queries, first..first + cross.nrows(), cross.values_mut(), compute)?;
                self.factor
                    .get()
                    .into_iter()
                    .for_each(|factor| visit(first, factor.whiten(cross.view().transpose(), resources.par)));
            }
            Ok(prior)
        })
    }

    /// The posterior covariance of the function at the queries.
    pub fn covariance(&self, queries: Data<'_>, context: &Context) -> Result<Matrix> {
        let (count, rows) = (queries.len(), self.weights.len());
        context.compute.afford(
            16.0 * count as f64 * (count + rows) as f64,
            || format!("the covariance of {count} rows"),
            "ask for deviations only",
        )?;
        let mut explained = Mat::new();
        let mut covariance =
            self.each_block(queries, count.max(1), context, |_, block| explained = block)?.matrix::<f64>()?;
        context.solving((count * count * rows) as f64, |resources| {
            add_product(covariance.view_mut(), -1.0, explained.transpose(), explained.as_ref(), resources.par)
        });
        Ok(covariance)
    }

    /// `count` seeded draws of the function at the queries: a row for each query, and for each
    /// target in turn a column for each draw.
    pub fn samples(&self, queries: Data<'_>, count: usize, context: &Context) -> Result<Matrix> {
        let (means, mut rng) = (self.scores(queries, context)?, context.rng(0));
        // The covariance is often singular, so its root comes from its eigenvalues.
        let (values, vectors) = eigenpairs(self.covariance(queries, context)?.view())?;
        let noise = Mat::from_fn(values.len(), means.ncols() * count, |i, _| {
            values[i].max(0.0).sqrt() * rng.sample::<f64, _>(rand_distr::StandardNormal)
        });
        let draws = product(vectors.as_ref(), noise.as_ref(), faer::Par::Seq);
        Ok(Matrix::from_fn(draws.nrows(), draws.ncols(), |i, j| means[(i, j / count)] + draws[(i, j)]))
    }
}

#[typetag::serde(name = "gp")]
impl Model for GaussianProcessModel {
    forward_model!(machine: shape, scores, score_row, answers);

    fn check(&self) -> Result<()> {
        self.machine.check()?;
        consistent(self.weights.len() == self.machine.expansion().basis().len(), "one weight a row")
    }

    fn deviations(&self, data: Data<'_>, context: &Context) -> Result<Option<Matrix>> {
        let mut explained = vec![0.0; data.len()];
        let note = |first: usize, block: Mat<f64>| {
            explained[first..]
                .iter_mut()
                .zip(block.col_iter())
                .for_each(|(out, column)| *out = column.squared_norm_l2())
        };
        let prior = if data.is_empty() { Vec::new() } else { self.each_block(data, 1024, context, note)?.diagonal() };
        Ok(Some(Matrix::from_fn(data.len(), self.machine.offsets().len(), |row, _| {
            (prior[row] - explained[row]).max(0.0).sqrt()
        })))
    }

    fn details(&self) -> Summary {
        vec![
            ("noise variance", format!("{:.6e}", self.noise)),
            ("log marginal likelihood", format!("{:.6}", self.log_likelihood)),
        ]
    }
}
