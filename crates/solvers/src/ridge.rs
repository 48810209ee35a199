//! Kernel ridge systems: minimise Σ weight (y - K α - b)² + λ αᵀ K α.
//!
//! With M the [`Centered`] matrix, α = S γ where (M + λ I) γ = P S y. Centering eliminates the
//! unpenalised intercept b, and makes Σ α = 0.

use faer::{Mat, MatRef, Par};

use crate::dense::{Cholesky, add_product, add_scaled, add_squares, dot, product, shift_diagonal, watched_eigenpairs};
use crate::{Centered, Error, Precision, Report, Resources, Result, Stop, cg};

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

/// A direct method has no tolerance. It has converged if rounding leaves its fitted values right to
/// this share of the targets' spread.
const DIRECT_ACCURACY: f64 = 1e-5;

/// Whether rounding in a kernel matrix, whose eigenvalues it moves by `noise`, could pass for an ordinary
/// penalty. Below that, a system that rounding decides is one whose penalty was as good as zero.
pub fn rivals_a_penalty(noise: f64) -> bool {
    noise > 1e-6
}

/// Solves by preconditioned conjugate gradients, to a relative residual of `tolerance`, where that is
/// quicker or the matrix does not fit the memory, and otherwise by Cholesky. A singular or indefinite
/// system is solved through its eigenvalues, which gives the least-squares answer of least norm.
///
/// The gap is a share of the targets' spread, and includes what rounding does to a fitted value.
pub fn solve(
    matrix: &Centered<'_>,
    targets: MatRef<'_, f64>,
    (lambda, tolerance): (f64, f64),
    hint: Hint,
    resources: Resources<'_>,
) -> Result<Solution> {
    let n = matrix.rows();
    let right = matrix.project(matrix.weigh(targets));
    let fits = resources.afford(n, 1.0);
    // The steps that take as long as a Cholesky factorisation.
    let steps = (n as f64).powi(3) / 6.0 / (matrix.matrix.product_cost() * (1.0 + targets.ncols() as f64 / 8.0));
    let steps = if resources.as_if_large { steps.max(200.0) } else { steps };
    let is_promising = match hint {
        Hint::Nothing | Hint::Indefinite => steps > 40.0,
        Hint::Earlier(report) => steps > 40.0 && (1.0..0.6 * steps).contains(&(report.iterations as f64)),
    };
    if hint != Hint::Indefinite && lambda > 100.0 * matrix.noise_floor(0.0) && (is_promising || fits.is_err()) {
        let iterations = if fits.is_ok() { steps as u64 } else { 5000 };
        let is_single = !matrix.matrix.is_costly() && matrix.single_noise().is_some_and(|noise| noise < 0.1 * lambda);
        let precision = if is_single { Precision::Single } else { Precision::Double };
        let options = cg::Options { tolerance, iterations, precision };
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
    match by_cholesky(matrix, targets, lambda, resources)? {
        Some(solution) => Ok(solution),
        None => Spectral::new(matrix, right.as_ref(), resources)?.solution(matrix, targets, lambda),
    }
}

/// Factors A = S K S + λ I as it is, and eliminates the intercept afterwards. Centering first would
/// spread the rounding of one huge row over all the others. `None` if A is singular to rounding.
fn by_cholesky(
    matrix: &Centered<'_>,
    targets: MatRef<'_, f64>,
    lambda: f64,
    resources: Resources<'_>,
) -> Result<Option<Solution>> {
    let mut whole = matrix.uncentered()?;
    shift_diagonal(whole.as_mut(), lambda);
    let least = 8.0 * f64::EPSILON * matrix.rows() as f64;
    let is_sound = |factor: &Cholesky| factor.remainders().zip(&matrix.diagonal).all(|(rest, own)| rest > least * own);
    let Some(factor) = Cholesky::watched(whole, resources)?.filter(is_sound) else { return Ok(None) };
    let right = matrix.project(matrix.weigh(targets));
    let mut solved = factor.solve(right.as_ref(), resources.par);
    let mut intercepts = means(matrix, targets);
    if matrix.axis.norm_max() > 0.0 {
        // With u the axis, A γ + t u = P S y and uᵀ γ = 0.
        let image = factor.solve(matrix.axis.as_mat(), Par::Seq);
        let length = matrix.roots().iter().map(|root| root * root).sum::<f64>().sqrt();
        for (j, intercept) in intercepts.iter_mut().enumerate() {
            let shift = dot(image.col(0), right.col(j)) / dot(image.col(0), matrix.axis.as_ref());
            add_scaled(solved.subcols_mut(j, 1), -shift, image.as_ref());
            *intercept += shift / length;
        }
    }
    let report = with_rounding(Report::EXACT, matrix, right.as_ref(), solved.as_ref());
    Ok(Some(Solution { coefficients: matrix.weigh(solved.as_ref()), intercepts, report }))
}

/// Adds to a report the rounding in a typical fitted value, Σ_j α_j k(x, x_j), whose terms may be far
/// larger than their sum.
fn with_rounding(report: Report, matrix: &Centered<'_>, right: MatRef<'_, f64>, solved: MatRef<'_, f64>) -> Report {
    let total_weight: f64 = matrix.roots().iter().map(|root| root * root).sum();
    let mut rounding = 0.0;
    for (right, solved) in right.col_iter().zip(solved.col_iter()).filter(|column| column.0.norm_max() > 0.0) {
        let terms: f64 = solved.iter().zip(&matrix.diagonal).map(|(value, own)| value * value * own).sum();
        let spread = right.norm_l2() / total_weight.sqrt();
        rounding = f64::max(rounding, f64::EPSILON * (terms * matrix.typical_entry()).sqrt() / spread);
    }
    let stop = if rounding > DIRECT_ACCURACY { report.stop.max(Stop::Rounding) } else { report.stop };
    Report { stop, gap: report.gap.max(rounding), ..report }
}

/// The weighted mean of each target, or zeros if nothing is centered.
fn means(matrix: &Centered<'_>, targets: MatRef<'_, f64>) -> Vec<f64> {
    let mean =
        |target: faer::ColRef<'_, f64>| target.iter().zip(matrix.axis.iter()).map(|(y, root)| y * root * root).sum();
    targets.col_iter().map(mean).collect()
}

fn finish(matrix: &Centered<'_>, targets: MatRef<'_, f64>, solved: Mat<f64>, report: Report) -> Result<Solution> {
    let solved = matrix.project(solved);
    let report = with_rounding(report, matrix, matrix.project(matrix.weigh(targets)).as_ref(), solved.as_ref());
    let coefficients = matrix.weigh(solved.as_ref());
    let scores = matrix.mean_scores(coefficients.as_ref())?;
    let intercepts = means(matrix, targets).iter().zip(scores).map(|(target, score)| target - score).collect();
    Ok(Solution { coefficients, intercepts, report })
}

/// The weighted mean squared leave-one-out error at each of `lambdas`, and the solution at the best.
///
/// With G = P (M + λ I)⁻¹ P, the error of row i left out is (G S y)_i / G_ii, so one
/// eigendecomposition serves every λ (Rifkin and Lippert, "Notes on regularized least squares", 2007).
pub fn leave_one_out(
    matrix: &Centered<'_>,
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
    let best = least_error(&errors)?;
    // So near the rounding, a smaller penalty might have won had its errors been right.
    if rivals_a_penalty(spectral.floor) && lambdas[best] < 100.0 * spectral.floor {
        return Err(Error::IllConditioned);
    }
    Ok((errors, best, spectral.solution(matrix, targets, lambdas[best])?))
}

/// The place of the least leave-one-out error.
pub fn least_error(errors: &[f64]) -> Result<usize> {
    let best = (0..errors.len()).filter(|&j| errors[j].is_finite()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]));
    best.ok_or(Error::Malformed("leaving one out needs two rows and a positive penalty"))
}

/// The system in its eigenvectors.
struct Spectral {
    values: Vec<f64>,
    vectors: Mat<f64>,
    along: Mat<f64>,
    floor: f64,
}

impl Spectral {
    fn new(matrix: &Centered<'_>, right: MatRef<'_, f64>, resources: Resources<'_>) -> Result<Self> {
        resources.afford(matrix.rows(), 6.0)?;
        let (values, vectors) = watched_eigenpairs(matrix.whole()?, resources.observer)?;
        let (floor, vectors) = (matrix.noise_floor(values[0].max(-values[values.len() - 1])), matrix.project(vectors));
        Ok(Self { along: product(vectors.transpose(), right, resources.par), values, vectors, floor })
    }

    fn inverse(&self, index: usize, lambda: f64) -> f64 {
        let shifted = self.values[index] + lambda;
        if shifted.abs() > self.floor { shifted.recip() } else { 0.0 }
    }

    /// The solution, whose gap is the share of the targets that lies in directions which had to be
    /// dropped. Without a penalty those are no part of the problem.
    fn solution(&self, matrix: &Centered<'_>, targets: MatRef<'_, f64>, lambda: f64) -> Result<Solution> {
        let mut gap = 0.0;
        for along in self.along.col_iter().filter(|along| lambda > 0.0 && along.norm_max() > 0.0) {
            let dropped = (0..along.nrows()).filter(|&i| self.inverse(i, lambda) == 0.0).map(|i| along[i].powi(2));
            gap = f64::max(gap, dropped.sum::<f64>().sqrt() / along.norm_l2());
        }
        let stop = if gap > DIRECT_ACCURACY { Stop::Rounding } else { Stop::Converged };
        finish(matrix, targets, self.solve(lambda), Report { stop, gap, iterations: 0 })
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
    matrix: &'a Centered<'a>,
    lambda: f64,
    factor: Mat<f64>,
    core: Cholesky,
    par: Par,
}

impl<'a> Preconditioned<'a> {
    fn new(matrix: &'a Centered<'a>, lambda: f64, resources: Resources<'_>) -> Result<Self> {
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
