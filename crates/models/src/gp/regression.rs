//! The estimator for regression (Rasmussen and Williams, algorithm 2.1 and section 5.4).

use mercer_gram::Expansion;
use mercer_kernels::AnyKernel;

use super::evidence::{Evidence, Observations};
use super::hyperparameters::{Hyperparameters, Request, Space};
use super::sample::median;
use super::search::{Position, Search};
use super::sparse::Bound;
use super::{GaussianProcessModel, Likelihood, basis_of, bound_kernel, inducing};
use crate::core::error::require;
use crate::toolkit::centers::Landmarks;
use crate::toolkit::training::target_scale;
use crate::toolkit::{parameters, register};
use crate::{Bounds, Centers, Context, Dataset, Error, Fit, Head, Machine, Parameters, Result};

parameters! {
    /// Regression with a Gaussian process prior of mean zero, whose covariance is the kernel.
    /// A [standardising pipeline](crate::Pipeline::standardized) centers the target for it.
    #[doc(alias = "kriging")]
    GaussianProcess {
        /// The covariance. The default is `1 * rbf`, so that the amplitude is fitted too.
        kernel: AnyKernel = 1.0 * AnyKernel::default(),
        /// The variance of the white noise in a target of weight 1. A noise of 0 stays 0.
        alpha: f64 = 0.1 => Bounds::NON_NEGATIVE,
        /// Whether to fit the kernel's continuous parameters by the marginal likelihood.
        fit_kernel: bool = true,
        /// Parameters that keep their values even so. A name is a full one, like `rbf#2.gamma`, or
        /// bare, like `gamma` or `scales`, for all that have it.
        held: Vec<String> = Vec::new(),
        /// Whether to fit the noise in the same way.
        fit_noise: bool = true,
        /// (name, low, high), or as text name:low:high, for any fitted parameter, or for `noise`.
        bounds: Vec<(String, f64, f64)> = Vec::new(),
        /// Whether to try starts that are drawn from the data beside the given values.
        screen: bool = true,
        /// A known variance that is added to the noise and never fitted: one for all rows, or one for each.
        known_noise: Vec<f64> = Vec::new() => Bounds::NON_NEGATIVE,
        /// The inducing points. M of them give a sparse variational model, in memory of order M².
        centers: Centers = Centers::All,
    }
}

register! { "gp", "Gaussian process regression", GaussianProcess, Regression }

impl GaussianProcess {
    /// The rows in use, and the hyperparameters to be fitted on them.
    fn prepare(&self, dataset: &Dataset<'_>, has_gradient: bool, context: &Context) -> Result<(Observations, Space)> {
        dataset.values()?;
        if self.known_noise.len() > 1 && self.known_noise.len() != dataset.len() {
            return Err(Error::Length { what: "known noises", found: self.known_noise.len(), rows: dataset.len() });
        }
        let ((kernel, is_used), rows) = (bound_kernel(&self.kernel, dataset, context)?, dataset.rows_in_use());
        let (held, bounds) = (&self.held, &self.bounds);
        let request = Request { fit_kernel: self.fit_kernel && is_used, fit_noise: self.fit_noise, held, bounds };
        let space = Space::new(Hyperparameters { kernel, noise: self.alpha }, &request)?;
        let weight = median(rows.iter().take(1000).map(|&row| dataset.weight(row)));
        let space = space.with_noise_floor(rows.len().min(100_000), weight * target_scale(dataset)?.powi(2));
        if self.centers == Centers::All {
            let copies = if space.free.is_empty() && is_used && !has_gradient { 1.0 } else { 3.0 };
            context.solving(0.0, |resources| resources.afford(rows.len(), copies))?;
        } else {
            let has_noise = self.alpha > 0.0 || self.known_noise.iter().copied().reduce(f64::min) > Some(0.0);
            require(has_noise, "alpha", "positive for a model on centers", self.alpha)?;
        }
        Ok((Observations::of(dataset, &self.known_noise, &rows), space))
    }

    /// The log marginal likelihood at the given kernel and noise, which are not fitted, with its
    /// derivatives by the parameters of these [full names](AnyKernel::parameters).
    pub fn likelihood(&self, dataset: &Dataset<'_>, names: &[&str], context: &Context) -> Result<Likelihood> {
        self.validate()?;
        let (observations, Space { given, .. }) = self.prepare(dataset, true, context)?;
        if self.centers == Centers::All {
            return Evidence::new(&observations, &given.kernel, 0.0, context)?.likelihood(&given, names);
        }
        let landmarks = inducing::choose(&given.kernel, &self.centers, &observations, context)?;
        Ok(Bound::new(&observations, &landmarks, given.noise, context)?.likelihood(names, false)?.0)
    }

    fn fit_exact(
        &self,
        dataset: &Dataset<'_>,
        observations: &Observations,
        space: &Space,
        context: &Context,
    ) -> Result<GaussianProcessModel> {
        let position = match space.free.len() {
            0 => Position::from(Vec::new()),
            _ => Search::new(space, observations, context)?.run(observations.len(), self.screen)?,
        };
        let (Hyperparameters { kernel, noise }, rows) = (space.at(&position.point)?, dataset.rows_in_use());
        let evidence = Evidence::new(observations, &kernel, space.jitter, context)?;
        let posterior = evidence.posterior(evidence.prior(&kernel)?, noise)?;
        let basis = basis_of(kernel, observations, &rows, dataset)?;
        let offsets = vec![0.0; posterior.coefficients.ncols()];
        let expansion = Expansion::new(basis, posterior.coefficients.as_ref().into(), target_scale(dataset)?)?;
        let machine = Machine::new(expansion, offsets, Head::Regression, rows, position.report)?;
        let model =
            GaussianProcessModel::new(machine, noise, posterior.log_likelihood, space.on_bounds(&position.point));
        Ok(model.exact(posterior.factor, &evidence))
    }

    fn fit_sparse(
        &self,
        dataset: &Dataset<'_>,
        observations: &Observations,
        space: &Space,
        context: &Context,
    ) -> Result<GaussianProcessModel> {
        let (position, landmarks) = match space.free.len() {
            0 => (Vec::new().into(), inducing::choose(&space.given.kernel, &self.centers, observations, context)?),
            _ => inducing::fit(&Search::new(space, observations, context)?, &self.centers, self.screen)?,
        };
        let noise = space.at(&position.point)?.noise;
        let bound = Bound::new(observations, &landmarks, noise, context)?;
        let (coefficients, explainer, value) = (bound.coefficients(), bound.explainer()?, bound.value);
        // The centers were chosen among the rows in use, and are now counted among all.
        let in_use = dataset.rows_in_use();
        let rows: Vec<usize> = landmarks.rows.iter().map(|&place| in_use[place]).collect();
        let basis = match landmarks.basis.rows() {
            Some(_) => landmarks.basis,
            None => mercer_gram::Basis::precomputed(rows.clone(), dataset.len())?,
        };
        let (landmarks, offsets) = (Landmarks { basis, rows, gram: landmarks.gram }, vec![0.0; coefficients.ncols()]);
        let machine = landmarks.machine(
            coefficients.as_ref(),
            offsets,
            Head::Regression,
            target_scale(dataset)?,
            position.report,
        )?;
        let model = GaussianProcessModel::new(machine, noise, value, space.on_bounds(&position.point));
        Ok(model.sparse(explainer, observations))
    }
}

impl Fit for GaussianProcess {
    type Model = GaussianProcessModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<GaussianProcessModel> {
        let (observations, space) = self.prepare(dataset, false, context)?;
        match self.centers {
            Centers::All => self.fit_exact(dataset, &observations, &space, context),
            _ => self.fit_sparse(dataset, &observations, &space, context),
        }
    }
}
