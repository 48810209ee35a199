//! Kernel ridge systems: minimise Σ weight (y - K α - b)² + λ αᵀ K α.
//!
//! With M the [`Centred`] matrix, α = S γ where (M + λ I) γ = P S y. Centring eliminates the
//! unpenalised intercept b, and makes Σ α = 0.

use faer::{Mat, MatRef, Par};

use crate::dense::{Cholesky, add_product, add_scaled, add_squares, eigenpairs, product, shift_diagonal};
use crate::{Centred, Error, Precision, Report, Resources, Result, cg};

/// The coefficients and intercept of each target.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Solution {
    pub coefficients: Mat<f64>,
    pub intercepts: Vec<f64>,
    pub report: Report,
}

/// What the caller knows of a system, which helps to choose a method.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hint {
    /// It is probably positive semi-definite.
    Nothing,
    /// It may well not be.
    Indefinite,
    /// The same matrix with a larger penalty was solved like this.
    Earlier(Report),
}

/// The relative residual at which conjugate gradients stop.
const TOLERANCE: f64 = 1e-8;

/// Solves by preconditioned conjugate gradients where that is quicker or the matrix does not fit
/// the memory, and otherwise by Cholesky. A singular or indefinite system is solved through its
/// eigenvalues, which gives the least-squares answer of least norm.
pub fn solve(
    matrix: &Centred<'_>,
    targets: MatRef<'_, f64>,
    lambda: f64,
    hint: Hint,
    resources: Resources<'_>,
) -> Result<Solution> {
    let n = matrix.rows();
    let right = matrix.project(matrix.weigh(targets));
    let fits = resources.afford(n, 1.0);
    // The steps that take as long as a Cholesky factorisation.
    let steps = (n as f64).powi(3) / 6.0 / (matrix.matrix.product_cost() * (1.0 + targets.ncols() as f64 / 8.0));
    let is_promising = match hint {
        Hint::Nothing | Hint::Indefinite => steps > 40.0,
        Hint::Earlier(report) => steps > 40.0 && (1.0..0.6 * steps).contains(&(report.iterations as f64)),
    };
    if hint != Hint::Indefinite && lambda > 100.0 * matrix.noise_floor(0.0) && (is_promising || fits.is_err()) {
        let iterations = if fits.is_ok() { steps as u64 } else { 5000 };
        let is_single = !matrix.matrix.is_costly() && matrix.single_noise().is_some_and(|noise| noise < 0.1 * lambda);
        let precision = if is_single { Precision::Single } else { Precision::Double };
        let options = cg::Options { tolerance: TOLERANCE, iterations, precision };
        let solved = Preconditioned::new(matrix, lambda, resources)
            .and_then(|system| cg::solve(&system, right.as_ref(), options, resources.observer));
        match solved {
            Ok((solved, report)) if report.stands(resources.observer) || fits.is_err() => {
                // One more product in f64 is not worth storing f64 entries for.
                if is_single {
                    matrix.matrix.release();
                }
                return finish(matrix, targets, solved, report);
            }
            Ok(_) | Err(Error::Indefinite) => {}
            Err(error) => return Err(error),
        }
    }
    fits?;
    let mut whole = matrix.whole(matrix.magnitude)?;
    shift_diagonal(whole.as_mut(), lambda);
    let sound = Cholesky::new(whole, resources.par)
        .filter(|factor| factor.remainders().all(|rest| rest > matrix.noise_floor(0.0)));
    let solved = match sound {
        Some(factor) => factor.solve(right.as_ref(), resources.par),
        None => Spectral::new(matrix, right.as_ref(), resources)?.solve(lambda),
    };
    finish(matrix, targets, solved, Report::EXACT)
}

fn finish(matrix: &Centred<'_>, targets: MatRef<'_, f64>, solved: Mat<f64>, report: Report) -> Result<Solution> {
    let coefficients = matrix.weigh(matrix.project(solved).as_ref());
    let means = targets
        .col_iter()
        .map(|target| target.iter().zip(matrix.axis.iter()).map(|(y, root)| y * root * root).sum::<f64>());
    let intercepts = means
        .zip(matrix.mean_scores(coefficients.as_ref(), Precision::Double)?)
        .map(|(target, score)| target - score)
        .collect();
    Ok(Solution { coefficients, intercepts, report })
}

/// The weighted mean squared leave-one-out error at each of `lambdas`, and the solution at the best.
///
/// With G = P (M + λ I)⁻¹ P, the error of row i left out is (G S y)_i / G_ii, so one
/// eigendecomposition serves every λ (Rifkin and Lippert, "Notes on regularized least squares", 2007).
pub fn leave_one_out(
    matrix: &Centred<'_>,
    targets: MatRef<'_, f64>,
    lambdas: &[f64],
    resources: Resources<'_>,
) -> Result<(Vec<f64>, usize, Solution)> {
    let spectral = Spectral::new(matrix, matrix.project(matrix.weigh(targets)).as_ref(), resources)?;
    let n = matrix.rows();
    let squares = Mat::from_fn(n, n, |i, j| spectral.vectors[(i, j)].powi(2));
    let diagonals = product(
        squares.as_ref(),
        Mat::from_fn(n, lambdas.len(), |i, j| spectral.inverse(i, lambdas[j])).as_ref(),
        resources.par,
    );
    let total = matrix.roots().iter().map(|root| root * root).sum::<f64>() * targets.ncols() as f64;
    let error = |(j, &lambda): (usize, &f64)| {
        let solved = spectral.solve(lambda);
        let rows = (0..n).filter(|&i| matrix.roots()[i] > 0.0);
        rows.map(|i| solved.row(i).squared_norm_l2() / diagonals[(i, j)].powi(2)).sum::<f64>() / total
    };
    let errors: Vec<f64> = lambdas.iter().enumerate().map(error).collect();
    let best = (0..errors.len()).filter(|&j| errors[j].is_finite()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]));
    let best = best.ok_or(Error::Malformed("leaving one out needs two rows and a positive penalty"))?;
    Ok((errors, best, finish(matrix, targets, spectral.solve(lambdas[best]), Report::EXACT)?))
}

/// The system in its eigenvectors.
struct Spectral {
    values: Vec<f64>,
    vectors: Mat<f64>,
    along: Mat<f64>,
    floor: f64,
}

impl Spectral {
    fn new(matrix: &Centred<'_>, right: MatRef<'_, f64>, resources: Resources<'_>) -> Result<Self> {
        resources.afford(matrix.rows(), 6.0)?;
        let (values, vectors) = eigenpairs(matrix.whole(0.0)?.as_ref())?;
        let (floor, vectors) = (matrix.noise_floor(values[0].max(-values[values.len() - 1])), matrix.project(vectors));
        Ok(Self { along: product(vectors.transpose(), right, resources.par), values, vectors, floor })
    }

    fn inverse(&self, index: usize, lambda: f64) -> f64 {
        let shifted = self.values[index] + lambda;
        if shifted.abs() > self.floor { shifted.recip() } else { 0.0 }
    }

    fn solve(&self, lambda: f64) -> Mat<f64> {
        let scaled =
            Mat::from_fn(self.along.nrows(), self.along.ncols(), |i, j| self.along[(i, j)] * self.inverse(i, lambda));
        product(self.vectors.as_ref(), scaled.as_ref(), Par::Seq)
    }
}

/// M + λ I, with (F Fᵀ + μ I)⁻¹ by Woodbury's identity as its approximate inverse
/// (Díaz and others, "Robust, randomized preconditioning for kernel ridge regression", 2023).
struct Preconditioned<'a> {
    matrix: &'a Centred<'a>,
    lambda: f64,
    factor: Mat<f64>,
    core: Cholesky,
    par: Par,
}

impl<'a> Preconditioned<'a> {
    fn new(matrix: &'a Centred<'a>, lambda: f64, resources: Resources<'_>) -> Result<Self> {
        let (n, par) = (matrix.rows(), resources.par);
        // Building the factor may take as long as a dozen steps, and a quarter of the memory.
        let most = ((16.0 * matrix.matrix.product_cost() / n as f64).sqrt() as usize)
            .min(resources.memory / (32 * n))
            .min(n / 3);
        let (factor, remainder) = matrix.low_rank(most, 100.0 * lambda, resources)?;
        let mut core = Mat::zeros(factor.ncols(), factor.ncols());
        add_squares(core.as_mut(), factor.as_ref(), par);
        // What the factor leaves out acts like a larger ridge.
        shift_diagonal(core.as_mut(), lambda + remainder / n as f64);
        Ok(Self { matrix, lambda, factor, core: Cholesky::new(core, par).ok_or(Error::Indefinite)?, par })
    }
}

impl cg::System for Preconditioned<'_> {
    fn apply(&self, vectors: MatRef<'_, f64>, precision: Precision) -> Result<Mat<f64>> {
        let mut images = self.matrix.apply(vectors, precision)?;
        add_scaled(images.as_mut(), self.lambda, vectors);
        Ok(images)
    }

    fn precondition(&self, vectors: MatRef<'_, f64>) -> Mat<f64> {
        let inner = self.core.solve(product(self.factor.transpose(), vectors, self.par).as_ref(), self.par);
        let mut out = vectors.to_owned();
        add_product(out.as_mut(), -1.0, self.factor.as_ref(), inner.as_ref(), self.par);
        out
    }

    // The plain norm, which bounds that of the error in the fitted values.
    fn size(&self, residuals: MatRef<'_, f64>, _: MatRef<'_, f64>) -> Vec<f64> {
        residuals.col_iter().map(|residual| residual.norm_l2()).collect()
    }
}
