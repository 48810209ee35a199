//! The sparse variational Gaussian process (Titsias, 2009), whose centers are its inducing points.
//!
//! With L Lᵀ the centers' Gram matrix, V = L⁻¹ K(centers, rows), P the rows' precisions, B = I + V P Vᵀ
//! and m = B⁻¹ V P y, the log likelihood is at least
//!
//! F = (ln |P / 2π| - ln |B| - yᵀ P y + mᵀ B m - Σ p_i (k_ii - |v_i|²)) / 2.
//!
//! One pass over the rows gives F, and a second gives its gradient, so memory is of order M².

use std::f64::consts::TAU;
use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
use mercer_gram::{Derivatives, Gram};
use mercer_kernels::{Data, Matrix};
use mercer_solvers::dense::{Cholesky, add_product, add_scaled, dot, product, shift_diagonal, watched_eigenpairs};

use super::evidence::{Likelihood, Observations, noise_levels};
use crate::toolkit::centers::Landmarks;
use crate::toolkit::design::Design;
use crate::toolkit::sums::Sums;
use crate::{Context, Dataset, Error, Result};

/// The share by which each center's own variance is raised, so that two that nearly meet stay apart.
const JITTER: f64 = 1e-7;
/// The rows of one panel, and the most tasks that panels are shared among.
const PANEL: usize = 768;
const TASKS: usize = 8;

/// The bound at one kernel, one noise and one set of centers.
pub(super) struct Bound<'a> {
    dataset: Dataset<'a>,
    landmarks: &'a Landmarks,
    context: &'a Context,
    precisions: Vec<f64>,
    /// L⁻¹.
    whitener: Mat<f64>,
    /// V P Vᵀ.
    scatter: Mat<f64>,
    /// The factor of B.
    factor: Cholesky,
    mean: Mat<f64>,
    /// Σ p_i k_ii.
    prior_total: f64,
    /// k_ii.
    variances: Vec<f64>,
    pub value: f64,
}

/// `task` of each of a few runs of panels, which follow from the number of rows alone. Each task
/// gets a context of one thread.
fn share_panels<R: Send>(
    rows: usize,
    centers: usize,
    context: &Context,
    task: impl Fn(&mut dyn Iterator<Item = Range<usize>>, &Context) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (share, alone) = (rows.div_ceil(TASKS).max(256), context.clone().threads(1));
    context.compute.try_map((rows * centers) as f64 * (centers + 50) as f64, (0..rows).step_by(share), |start| {
        let end = rows.min(start + share);
        let height = (end - start).div_ceil((end - start).div_ceil(PANEL));
        task(&mut (start..end).step_by(height).map(|first| first..end.min(first + height)), &alone)
    })
}

impl<'a> Bound<'a> {
    pub fn new(
        observations: &'a Observations,
        landmarks: &'a Landmarks,
        noise: f64,
        context: &'a Context,
    ) -> Result<Self> {
        let (dataset, count) = (observations.rows.view()?, landmarks.basis.len());
        let bytes = 8.0 * (2 * TASKS + 8) as f64 * (count as f64).powi(2);
        context.compute.afford(bytes, || format!("a Gaussian process on {count} centers"), "use fewer centers")?;
        let targets = dataset.values()?;
        let levels = noise_levels(noise, &dataset.all_weights(), &observations.known_noise);
        let precisions: Vec<f64> = levels.iter().map(|level| level.recip()).collect();
        let singular = || Error::SingularCovariance { noise: levels.iter().copied().fold(f64::INFINITY, f64::min) };
        let mut gram = landmarks.gram.clone();
        for entry in gram.diagonal_mut().column_vector_mut().iter_mut() {
            // A center without variance has no covariance either, so any value will do.
            *entry = if *entry > 0.0 { *entry * (1.0 + JITTER) } else { 1.0 };
        }
        let whitener = Cholesky::new(gram, Par::Seq).ok_or_else(singular)?.inverse_factor(Par::Seq);

        // Whitening each panel first keeps the sums from squaring the centers' condition number.
        let blank = Sums::new(vec![0.0; count], targets.ncols(), context)?;
        let parts = share_panels(dataset.len(), count, context, |panels, context| {
            let (mut sums, mut variances) = (blank.clone(), Vec::new());
            for panel in panels {
                let (rows, places) = (Vec::from_iter(panel.clone()), Vec::from_iter(0..panel.len()));
                let values = Design::of_kernel(dataset.data(), &landmarks.basis, &context.compute).panel(&rows)?;
                let (mut whitened, whole) = (Matrix::zeros(rows.len(), count), BlockStructure::Rectangular);
                let (out, lower) = (whitened.view_mut().transpose_mut(), BlockStructure::TriangularLower);
                matmul(out, whole, Accum::Replace, &whitener, lower, values.view().transpose(), whole, 1.0, Par::Seq);
                let design = Design::of_rows((&whitened).into(), &context.compute).map_err(|_| singular())?;
                let own = targets.subrows(panel.start, panel.len());
                sums.add(&design, &places, |place| precisions[panel.start + place], Some(own), context)?;
                variances.extend(prior_variances(landmarks, dataset.data(), &rows, context)?);
            }
            Ok((sums, variances))
        })?;
        let (mut sums, mut variances) = (blank, Vec::new());
        for (part, own) in parts {
            add_scaled(sums.products.view_mut(), 1.0, part.products.view());
            variances.extend(own);
        }

        let (scatter, projections) = sums.scatter(false);
        let mut inner = scatter.clone();
        shift_diagonal(inner.as_mut(), 1.0);
        let factor = Cholesky::new(inner, Par::Seq).ok_or_else(singular)?;
        let whitened = factor.whiten(projections.as_ref(), Par::Seq);
        let prior_total: f64 = precisions.iter().zip(&variances).map(|(precision, own)| precision * own).sum();
        let squares: f64 = targets.row_iter().zip(&precisions).map(|(row, own)| own * row.squared_norm_l2()).sum();
        let spread = levels.iter().map(|level| (TAU * level).ln()).chain(factor.remainders().map(f64::ln)).sum::<f64>();
        let unexplained = prior_total - scatter.diagonal().column_vector().sum();
        let value = -0.5 * (targets.ncols() as f64 * (spread + unexplained) + squares - whitened.squared_norm_l2());
        if !value.is_finite() {
            return Err(singular());
        }
        let mean = factor.unwhiten(whitened, Par::Seq);
        Ok(Self {
            dataset,
            landmarks,
            context,
            precisions,
            whitener,
            scatter,
            factor,
            mean,
            prior_total,
            variances,
            value,
        })
    }

    /// The posterior mean's coefficients on the centers: L⁻ᵀ m.
    pub fn coefficients(&self) -> Mat<f64> {
        product(self.whitener.transpose(), self.mean.as_ref(), Par::Seq)
    }

    /// R with Rᵀ R = L⁻ᵀ (I - B⁻¹) L⁻¹, so that the data explain |R k(centers, x)|² of a variance.
    pub fn explainer(&self) -> Result<Matrix> {
        let (values, mut vectors) = watched_eigenpairs(self.scatter.clone(), self.context.observer())?;
        for (mut vector, value) in vectors.col_iter_mut().zip(values) {
            vector *= faer::Scale((value.max(0.0) / (1.0 + value.max(0.0))).sqrt());
        }
        Ok(product(vectors.transpose(), self.whitener.as_ref(), Par::Seq).as_ref().into())
    }

    /// L⁻ᵀ `matrix` L⁻¹.
    fn unwhitened(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        self.context.solving(2.0 * (matrix.nrows() as f64).powi(3), |resources| {
            let half = product(matrix, self.whitener.as_ref(), resources.par);
            product(self.whitener.transpose(), half.as_ref(), resources.par)
        })
    }

    /// The bound with its derivatives by the noise and by these parameters of the kernel, and by the
    /// centers if they are to move.
    ///
    /// With a the coefficients, r the residuals and H = L⁻ᵀ (I - B⁻¹) L⁻¹, the derivative is
    /// P (K H + r aᵀ) by K(rows, centers), -p_i / 2 by k_ii, and -L⁻ᵀ (B - 2 I + B⁻¹ + m mᵀ) L⁻¹ / 2 by the
    /// centers' Gram matrix.
    pub fn likelihood(&self, names: &[&str], moves_centers: bool) -> Result<(Likelihood, Matrix)> {
        let (basis, targets) = (&self.landmarks.basis, self.dataset.values()?);
        let (count, outputs, coefficients) = (basis.len(), targets.ncols() as f64, self.coefficients());
        let inverse = self.factor.clone().into_inverse(Par::Seq);
        let explained =
            Mat::from_fn(count, count, |i, j| outputs * (f64::from(i == j) - inverse[(i.max(j), i.min(j))]));
        let explainer = self.unwhitened(explained.as_ref());
        let kernel = basis.kernel().filter(|_| moves_centers || !names.is_empty());
        let derivatives = kernel.map(|kernel| Derivatives::new(kernel, names)).transpose()?;
        let width = if moves_centers { basis.shape().width()? } else { 0 };
        let blank = (vec![0.0; names.len()], Matrix::zeros(count, width), 0.0);
        // How fast each row's log precision falls with the noise.
        let rate = |row: usize| self.precisions[row] / self.dataset.weight(row);

        let parts = share_panels(self.dataset.len(), count, self.context, |panels, context| {
            let (mut by_kernel, mut by_centers, mut by_noise) = blank.clone();
            for panel in panels {
                let rows = Vec::from_iter(panel.clone());
                let values = Design::of_kernel(self.dataset.data(), basis, &context.compute).panel(&rows)?;
                let mut residuals = targets.subrows(panel.start, panel.len()).to_owned();
                add_product(residuals.as_mut(), -1.0, values.view(), coefficients.as_ref(), Par::Seq);
                let mut weights = product(explainer.as_ref(), values.view().transpose(), Par::Seq);
                for (place, row) in panel.clone().enumerate() {
                    let misfit = residuals.row(place).squared_norm_l2() + outputs * self.variances[row];
                    by_noise += 0.5 * rate(row) * (self.precisions[row] * misfit - outputs);
                    // The first row's rate is taken for all below, by a trace, which loses no digits.
                    let own = dot(weights.col(place), values.view().row(place).transpose());
                    by_noise -= 0.5 * (rate(row) - rate(0)) * self.precisions[row] * own;
                }
                let Some(derivatives) = &derivatives else { continue };
                add_product(weights.as_mut(), 1.0, coefficients.as_ref(), residuals.transpose(), Par::Seq);
                for (place, precision) in self.precisions[panel.clone()].iter().enumerate() {
                    weights.col_as_slice_mut(place).iter_mut().for_each(|weight| *weight *= precision);
                }
                let diagonal: Vec<f64> = self.precisions[panel].iter().map(|own| -0.5 * outputs * own).collect();
                let (queries, moving) = (self.dataset.data().select(&rows), moves_centers.then_some(&mut by_centers));
                let own = derivatives.of_cross(
                    basis,
                    queries.view(),
                    (weights.transpose(), &diagonal),
                    moving,
                    &context.compute,
                )?;
                by_kernel.iter_mut().zip(own).for_each(|(sum, slope)| *sum += slope);
            }
            Ok((by_kernel, by_centers, by_noise))
        })?;

        let mut inner = Mat::from_fn(count, count, |i, j| outputs * self.scatter[(i, j)] - explained[(i, j)]);
        let (mut by_kernel, mut by_centers, _) = blank;
        let mut by_noise = -0.5 * rate(0) * inner.diagonal().column_vector().sum();
        if let Some((derivatives, centers)) = derivatives.as_ref().zip(basis.rows()) {
            add_product(inner.as_mut(), 1.0, self.mean.as_ref(), self.mean.transpose(), Par::Seq);
            // Twice the derivative: the centers stand on both sides of their Gram matrix.
            let mut weights = -self.unwhitened(inner.as_ref());
            weights.diagonal_mut().column_vector_mut().iter_mut().for_each(|weight| *weight *= 1.0 + JITTER);
            let moving = moves_centers.then_some(&mut by_centers);
            let twice =
                derivatives.of_cross(basis, centers, (weights.transpose(), &[]), moving, &self.context.compute)?;
            by_kernel = twice.iter().map(|slope| 0.5 * slope).collect();
        }
        for part in parts {
            by_kernel.iter_mut().zip(part.0).for_each(|(sum, slope)| *sum += slope);
            add_scaled(by_centers.view_mut(), 1.0, part.1.view());
            by_noise += part.2;
        }
        let rounding = 30.0 * f64::EPSILON * (outputs * self.prior_total + self.value.abs());
        Ok((Likelihood { value: self.value, by_kernel, by_noise, by_entries: None, rounding }, by_centers))
    }
}

/// k(x, x) for some training rows.
fn prior_variances(landmarks: &Landmarks, data: Data<'_>, rows: &[usize], context: &Context) -> Result<Vec<f64>> {
    match (data, landmarks.basis.kernel()) {
        (Data::Precomputed(matrix), _) => Ok(rows.iter().map(|&row| matrix[(row, row)]).collect()),
        (_, Some(kernel)) => Ok(Gram::new(kernel, &data.select(rows), &context.compute)?.diagonal()),
        _ => Err(Error::Inconsistent("rows of features have a kernel")),
    }
}
