//! Laplace's approximation to the posterior under a logistic likelihood (Rasmussen and Williams,
//! algorithms 3.1 and 5.1).
//!
//! The posterior's mode is kernel logistic regression with C = 1 and no intercept. Around it the
//! posterior is taken as Gaussian, with precision K⁻¹ + W, where W holds each row's p (1 - p). All
//! else comes from the factor of B = I + √W K √W. With more than two classes, each has a function of
//! its own against the rest, and all have the same kernel.

use faer::{Mat, MatRef, Par};
use mercer_solvers::dense::{Cholesky, dot, product};
use mercer_solvers::logistic::{self, Noise, Problem, Space};
use mercer_solvers::{MatrixError, Report};

use crate::{Context, Dataset, Error, Result};

/// The modes of all the functions.
pub(super) struct Modes {
    /// a = K⁻¹ f, with a column for each function.
    pub coefficients: Mat<f64>,
    /// √W, in the same shape.
    pub roots: Mat<f64>,
    pub log_likelihood: f64,
    pub report: Report,
}

/// The mode of one function.
struct Mode {
    coefficients: Mat<f64>,
    /// The log loss's slopes, which are the coefficients even in directions that K barely sees.
    multipliers: Mat<f64>,
    probabilities: Vec<f64>,
    roots: Vec<f64>,
    factor: Cholesky,
    log_likelihood: f64,
    report: Report,
}

/// Functions by their coefficients on a stored K.
struct Stored<'a>(MatRef<'a, f64>, Par);

impl Space for Stored<'_> {
    fn dimension(&self) -> usize {
        self.0.nrows()
    }

    fn dual_noise(&self) -> Option<Noise> {
        let rounding = f64::EPSILON * self.0.diagonal().column_vector().sum();
        Some(Noise { rounding, tolerated: 1e9 * rounding })
    }

    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        Ok(product(self.0, coordinates, self.1))
    }

    fn intercept_step(&self) -> f64 {
        0.0
    }
}

/// The class that each function is positive for.
fn positive_classes(dataset: &Dataset<'_>) -> Result<std::ops::Range<usize>> {
    let count = dataset.classes()?.names().len();
    Ok(usize::from(count == 2)..count)
}

/// The factor of B.
pub(super) fn factor(prior: &Mat<f64>, roots: &[f64], par: Par) -> Result<Cholesky> {
    let scaled = Mat::from_fn(roots.len(), roots.len(), |i, j| f64::from(i == j) + roots[i] * prior[(i, j)] * roots[j]);
    Cholesky::new(scaled, par).ok_or(Error::Solver(mercer_solvers::Error::Indefinite))
}

fn mode(prior: &Mat<f64>, dataset: &Dataset<'_>, positive: usize, context: &Context) -> Result<Mode> {
    let classes: Vec<usize> = dataset.classes()?.ids().iter().map(|&id| usize::from(id == positive)).collect();
    let costs = dataset.all_weights();
    context.solving((costs.len() as f64).powi(3) / 3.0, |resources| {
        let problem = Problem { classes: &classes, class_count: 2, costs: &costs, tolerance: 1e-7 };
        // A limit on iterations is for the search, whose every point needs its mode.
        let logistic::Solution { functions, multipliers, report } =
            logistic::solve(&Stored(prior.as_ref(), resources.par), problem, &mercer_solvers::Unobserved)?;
        context.compute.proceed()?;
        let values = product(prior.as_ref(), functions.coordinates.as_ref(), resources.par);
        let mut log_likelihood = -0.5 * dot(functions.coordinates.col(0), values.col(0));
        let (mut probabilities, mut roots) = (Vec::new(), Vec::new());
        for ((&value, &class), cost) in values.col(0).iter().zip(&classes).zip(&costs) {
            let mut shares = [0.0, value];
            log_likelihood += cost * (shares[class] - logistic::softmax(&mut shares));
            probabilities.push(shares[1]);
            roots.push((cost * shares[0] * shares[1]).sqrt());
        }
        let factor = factor(prior, &roots, resources.par)?;
        log_likelihood -= 0.5 * factor.remainders().map(f64::ln).sum::<f64>();
        Ok(Mode {
            coefficients: functions.coordinates,
            multipliers,
            probabilities,
            roots,
            factor,
            log_likelihood,
            report,
        })
    })
}

pub(super) fn modes(prior: &Mat<f64>, dataset: &Dataset<'_>, context: &Context) -> Result<Modes> {
    let classes = positive_classes(dataset)?;
    let blank = Mat::zeros(dataset.len(), classes.len());
    let mut all = Modes { coefficients: blank.clone(), roots: blank, log_likelihood: 0.0, report: Report::EXACT };
    for (column, class) in classes.enumerate() {
        let own = mode(prior, dataset, class, context)?;
        all.coefficients.col_mut(column).copy_from(own.coefficients.col(0));
        all.roots.col_as_slice_mut(column).copy_from_slice(&own.roots);
        all.log_likelihood += own.log_likelihood;
        all.report = Report::combined([all.report, own.report]);
    }
    Ok(all)
}

/// The log likelihood, and the lower triangle of twice its derivative by K.
///
/// That is a aᵀ - R + u aᵀ + a uᵀ, with R = √W B⁻¹ √W. The last terms are for the mode's own movement:
/// u = (I - R K) s, where s is the likelihood's derivative by the mode.
pub(super) fn sensitivity(prior: &Mat<f64>, dataset: &Dataset<'_>, context: &Context) -> Result<(f64, Mat<f64>)> {
    let n = dataset.len();
    let (mut total, mut matrix) = (0.0, Mat::zeros(n, n));
    for class in positive_classes(dataset)? {
        let Mode { multipliers, probabilities, roots, factor, log_likelihood, .. } =
            mode(prior, dataset, class, context)?;
        let inverse = context.solving((n as f64).powi(3), |resources| factor.into_inverse(resources.par));
        let by_mode = Mat::from_fn(n, 1, |i, _| -0.5 * (1.0 - inverse[(i, i)]) * (1.0 - 2.0 * probabilities[i]));
        let moved = product(prior.as_ref(), by_mode.as_ref(), Par::Seq);
        let (a, moved, mut u) = (multipliers.col_as_slice(0), moved.col_as_slice(0), by_mode.col_as_slice(0).to_vec());
        for j in 0..n {
            let (inverse, out) = (inverse.col_as_slice(j), matrix.col_as_slice_mut(j));
            for i in j..n {
                let entry = roots[i] * inverse[i] * roots[j];
                out[i] -= entry;
                u[i] -= entry * moved[j];
                u[j] -= f64::from(i > j) * entry * moved[i];
            }
        }
        for j in 0..n {
            let out = matrix.col_as_slice_mut(j);
            (j..n).for_each(|i| out[i] += a[i] * (a[j] + u[j]) + u[i] * a[j]);
        }
        total += log_likelihood;
    }
    Ok((total, matrix))
}

/// The logarithm of the mean of the logistic function over a normal distribution.
///
/// It is the chance that a logistic variable lies below a normal one. The trapezoid rule runs over
/// the narrower of the two, where it converges geometrically.
pub(super) fn log_mean_probability(mean: f64, variance: f64) -> f64 {
    let (deviation, logistic) = (variance.max(0.0).sqrt(), |value: f64| (1.0 + (-value).exp()).recip());
    let term = |node: f64| {
        if deviation < 1.0 {
            (-0.5 * node * node).exp() / std::f64::consts::TAU.sqrt() * logistic(deviation * node - mean.abs())
        } else {
            let below = 0.5 * libm::erfc((mean.abs() + node) / deviation * std::f64::consts::FRAC_1_SQRT_2);
            logistic(node) * logistic(-node) * below
        }
    };
    // The smaller of the two chances is the one that has digits to lose.
    let nodes = if deviation < 1.0 { 16 } else { 60 };
    let smaller = (-nodes..=nodes).map(|node| 0.5 * term(0.5 * f64::from(node))).sum::<f64>().clamp(1e-300, 0.5);
    if mean > 0.0 { (-smaller).ln_1p() } else { smaller.ln() }
}
