//! The marginal likelihood, and its maximisation over a kernel's parameters.
//!
//! With A = K + noise and a = A⁻¹ y, the derivative in a parameter t is Σ_ij M_ij ∂A_ij/∂t, where
//! M = (a aᵀ - A⁻¹) / 2. That sum is differenced in t with M held fixed. So a parameter costs two
//! passes over K and no array of derivatives, and every kernel has gradients without writing any.

use std::cell::RefCell;

use argmin::core::{CostFunction, Executor, Gradient, State, TerminationReason};
use argmin::solver::linesearch::MoreThuenteLineSearch;
use argmin::solver::quasinewton::LBFGS;
use faer::{ColRef, Mat, MatRef};
use mercer_gram::{Gram, Measured};
use mercer_kernels::AnyKernel;
use mercer_kernels::registry::Domain;
use mercer_solvers::dense::{Cholesky, add_product, dot, eigenpairs, product};
use mercer_solvers::{Progress, Report, Stop, Symmetric};

use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::{Context, Dataset, Error, Result};

/// The factor of K + noise / weight.
pub(super) fn factor(gram: &Gram<'_>, noise: f64, weights: &[f64], context: &Context) -> Result<Cholesky> {
    KernelMatrix::with(gram, context, |matrix, resources| {
        let mut whole = matrix.whole().map_err(mercer_solvers::Error::Matrix)?;
        weights.iter().enumerate().for_each(|(row, weight)| whole[(row, row)] += noise / weight);
        let singular = || {
            Error::Unsupported(format!(
                "with a noise of {noise:e} the covariance is not positive definite; raise `alpha`"
            ))
        };
        Cholesky::new(whole, resources.par).ok_or_else(singular)
    })
}

pub(super) struct Posterior {
    pub factor: Cholesky,
    pub coefficients: Mat<f64>,
    pub log_likelihood: f64,
}

/// Training rows, all of positive weight.
pub(super) struct Evidence<'a> {
    dataset: Dataset<'a>,
    weights: Vec<f64>,
    measured: Measured<'a>,
    context: &'a Context,
}

impl<'a> Evidence<'a> {
    /// The evidence for kernels like `kernel`, whose distances may take `allowance` bytes.
    pub fn new(dataset: Dataset<'a>, kernel: &AnyKernel, allowance: usize, context: &'a Context) -> Result<Self> {
        dataset.values()?;
        let measured = Measured::new(&Gram::new(kernel, dataset.data(), &context.compute)?, allowance)?;
        Ok(Self { weights: dataset.all_weights(), dataset, measured, context })
    }

    pub fn posterior(&self, kernel: &AnyKernel, noise: f64) -> Result<Posterior> {
        let (targets, factor) =
            (self.dataset.values()?, factor(&self.measured.gram(kernel)?, noise, &self.weights, self.context)?);
        let whitened = factor.whiten(targets, faer::Par::Seq);
        let spread: f64 = factor.remainders().map(|rest| (std::f64::consts::TAU * rest).ln()).sum();
        let log_likelihood = -0.5 * (whitened.squared_norm_l2() + targets.ncols() as f64 * spread);
        Ok(Posterior { coefficients: factor.unwhiten(whitened, faer::Par::Seq), factor, log_likelihood })
    }

    /// The lower triangle of -2 M, with its diagonal halved so that the triangle stands for half of all.
    fn sensitivity(&self, posterior: Posterior) -> Mat<f64> {
        let Posterior { factor, coefficients, .. } = posterior;
        self.context.solving((self.weights.len() as f64).powi(3), |resources| {
            let (mut matrix, count) = (factor.into_inverse(resources.par), coefficients.ncols() as f64);
            add_product(matrix.as_mut(), -1.0 / count, coefficients.as_ref(), coefficients.transpose(), resources.par);
            matrix.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry *= 0.5);
            matrix
        })
    }

    /// The sum over the lower triangle of `sensitivity` times the Gram matrix of `kernel`.
    fn contract(&self, sensitivity: &Mat<f64>, kernel: &AnyKernel) -> Result<f64> {
        const BAND: usize = 128;
        let (gram, n) = (self.measured.gram(kernel)?, self.weights.len());
        let all: Vec<usize> = (0..n).collect();
        let parts = self.context.compute.try_map(gram.cost() * (n * n) as f64, all.chunks(BAND), |band| {
            let block = gram.block(band, &all[band[0]..])?;
            let column = |(&j, line): (&usize, &[f64])| {
                dot(sensitivity.col(j).subrows(j, n - j), ColRef::from_slice(&line[j - band[0]..]))
            };
            Ok::<_, Error>(band.iter().zip(block.iter_rows()).map(column).sum::<f64>())
        })?;
        Ok(parts.iter().sum())
    }

    /// The kernel and noise of greatest likelihood near the given ones.
    pub fn maximise(
        &self,
        kernel: &AnyKernel,
        noise: f64,
        is_free: impl Fn(&String) -> bool,
        fit_noise: bool,
    ) -> Result<(AnyKernel, f64, Report)> {
        let is_smooth = |domain| matches!(domain, Domain::Positive | Domain::NonNegative | Domain::Real);
        let free =
            kernel.parameters().into_iter().filter(|setting| is_smooth(setting.domain) && is_free(&setting.name));
        let free: Vec<(String, f64)> =
            free.filter_map(|setting| Some((setting.name, setting.value.filter(|&value| value > 0.0)?))).collect();
        let (fit_noise, n) = (fit_noise && noise > 0.0, self.weights.len());
        let count = free.len() + usize::from(fit_noise);
        if count == 0 {
            return Ok((kernel.clone(), noise, Report::EXACT));
        }
        let family = Family { kernel, noise, free: &free, fit_noise };
        let mut frame = Frame { origin: vec![0.0; count], axes: Mat::identity(count, count) };
        // A quarter of the rows costs a 64th as much. Its optimum and its curvature there leave
        // few steps for all of them.
        if n > 1000 {
            let rows: Vec<usize> = (0..n).step_by(4).collect();
            let part = self.dataset.select(&rows, &rows);
            let search = Search {
                evidence: &Evidence::new(part.view()?, kernel, self.context.compute.memory / 16, self.context)?,
                family,
                frame,
                state: RefCell::default(),
            };
            frame = search.frame_at(search.run()?.0)?;
        }
        let (best, report) = Search { evidence: self, family, frame, state: RefCell::default() }.run()?;
        family.model_at(&best).map(|(kernel, noise)| (kernel, noise, report))
    }
}

/// Models by unbounded coordinates: each parameter is its starting value times
/// exp(REACH sin(coordinate / REACH)). Unlike tanh, the sine has no flat tail to get lost on.
#[derive(Clone, Copy)]
struct Family<'a> {
    kernel: &'a AnyKernel,
    noise: f64,
    free: &'a [(String, f64)],
    fit_noise: bool,
}

/// The optimiser's own coordinates u, which stand for origin + axes u.
struct Frame {
    origin: Vec<f64>,
    axes: Mat<f64>,
}

fn times(matrix: MatRef<'_, f64>, vector: &[f64]) -> Vec<f64> {
    product(matrix, ColRef::from_slice(vector).as_mat(), faer::Par::Seq).col_as_slice(0).to_vec()
}

struct Search<'a> {
    evidence: &'a Evidence<'a>,
    family: Family<'a>,
    frame: Frame,
    state: RefCell<SearchState>,
}

/// ln(100,000).
const REACH: f64 = 11.512925464970229;

/// The gradient of the mean log-likelihood of a row at which the search stops.
const TOLERANCE: f64 = 1e-5;

#[derive(Debug, Clone, Default)]
struct Point {
    at: Vec<f64>,
    cost: f64,
    gradient: Vec<f64>,
}

#[derive(Default)]
struct SearchState {
    last: Point,
    best: Option<Point>,
    evaluations: u64,
    /// How many times in a row the last point was asked for again.
    repeats: u32,
    stop: Option<Stop>,
    error: Option<Error>,
}

impl Family<'_> {
    fn model_at(&self, at: &[f64]) -> Result<(AnyKernel, f64)> {
        let factor = |place: usize| (REACH * (at[place] / REACH).sin()).exp();
        let changes: Vec<_> =
            self.free.iter().enumerate().map(|(place, (name, value))| (name.as_str(), value * factor(place))).collect();
        Ok((self.kernel.with_all(&changes)?, self.noise * if self.fit_noise { factor(self.free.len()) } else { 1.0 }))
    }
}

impl Search<'_> {
    /// The negative log-likelihood of a row, on average, with its gradient.
    fn point(&self, at: &[f64]) -> Result<Point> {
        const STEP: f64 = 1e-4;
        let (evidence, (kernel, noise)) = (self.evidence, self.family.model_at(at)?);
        let posterior = evidence.posterior(&kernel, noise)?;
        let rows = evidence.weights.len() as f64;
        let cost = -posterior.log_likelihood / rows / posterior.coefficients.ncols() as f64;
        let sensitivity = evidence.sensitivity(posterior);
        let by_noise: f64 =
            evidence.weights.iter().enumerate().map(|(row, weight)| sensitivity[(row, row)] / weight).sum();
        let slope = |place: usize| {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = at.to_vec();
                moved[place] += step;
                let (kernel, noise) = self.family.model_at(&moved)?;
                if place < self.family.free.len() {
                    evidence.contract(&sensitivity, &kernel)
                } else {
                    Ok(noise * by_noise)
                }
            });
            Ok((above? - below?) / (2.0 * STEP * rows))
        };
        Ok(Point { at: at.to_vec(), cost, gradient: (0..at.len()).map(slope).collect::<Result<_>>()? })
    }

    /// The frame about `origin` in which the cost curves about equally in every direction.
    fn frame_at(&self, origin: Vec<f64>) -> Result<Frame> {
        const STEP: f64 = 0.05;
        let (count, base) = (origin.len(), self.point(&origin)?.gradient);
        let mut curvature = Mat::identity(count, count);
        for place in 0..count {
            let mut moved = origin.clone();
            moved[place] += STEP;
            if let Ok(point) = self.point(&moved) {
                (0..count).for_each(|other| curvature[(other, place)] = (point.gradient[other] - base[other]) / STEP);
            }
        }
        let (values, vectors) = eigenpairs(curvature.as_ref())?;
        Ok(Frame { origin, axes: Mat::from_fn(count, count, |i, j| vectors[(i, j)] / values[j].max(2e-3).sqrt()) })
    }

    /// The point at the frame's coordinates `local`, which the optimiser asks for twice. An error ends its run.
    fn visit(&self, local: &[f64]) -> Result<Point, argmin::core::Error> {
        let at: &[f64] = &times(self.frame.axes.as_ref(), local)
            .iter()
            .zip(&self.frame.origin)
            .map(|(a, b)| a + b)
            .collect::<Vec<_>>();
        let mut state = self.state.borrow_mut();
        // On a flat likelihood the optimiser can divide by zero or stop moving. The best point stands.
        state.repeats = if state.last.at == at { state.repeats + 1 } else { 0 };
        if state.repeats > 20 || !at.iter().all(|coordinate| coordinate.is_finite()) {
            return Err(argmin::core::Error::msg("lost"));
        }
        if state.last.at != at {
            let gap = state.best.as_ref().map_or(f64::INFINITY, gap_of);
            let progress = Progress { iterations: state.evaluations, gap, tolerance: TOLERANCE };
            let limit = self.evidence.context.observer().limit_reached(progress, 1000);
            state.stop = limit
                .as_ref()
                .ok()
                .copied()
                .flatten()
                .or((gap <= TOLERANCE).then_some(Stop::Converged))
                .filter(|_| state.best.is_some());
            if state.stop.is_some() {
                return Err(argmin::core::Error::msg("stopped"));
            }
            state.evaluations += 1;
            state.last = match (limit.map_err(Error::from).and_then(|_| self.point(at)), &state.best) {
                (Ok(point), _) => point,
                // A singular or overflowing covariance is a wall, which the line search backs away from.
                (Err(Error::Unsupported(_) | Error::Gram(mercer_gram::Error::Overflow)), Some(best)) => Point {
                    at: at.to_vec(),
                    cost: best.cost + 10.0,
                    gradient: at.iter().zip(&best.at).map(|(a, b)| a - b).collect(),
                },
                (Err(error), _) => {
                    state.error = Some(error);
                    return Err(argmin::core::Error::msg("failed"));
                }
            };
            if state.best.as_ref().is_none_or(|best| state.last.cost < best.cost) {
                state.best = Some(state.last.clone());
            }
        }
        Ok(state.last.clone())
    }

    fn run(&self) -> Result<(Vec<f64>, Report)> {
        let start = vec![0.0; self.frame.origin.len()];
        let optimiser = LBFGS::new(MoreThuenteLineSearch::new(), 20).with_tolerance_cost(1e-10);
        let ended =
            optimiser.and_then(|optimiser| Executor::new(self, optimiser).configure(|state| state.param(start)).run());
        let is_flat =
            ended.is_ok_and(|ended| ended.state.get_termination_reason() == Some(&TerminationReason::SolverConverged));
        let SearchState { best, evaluations, stop, error, .. } = self.state.take();
        let best =
            error.map_or(Ok(best.unwrap_or(Point { at: self.frame.origin.clone(), ..Point::default() })), Err)?;
        // A line search that finds nothing lower has met the rounding in the likelihood.
        let stop =
            stop.unwrap_or(if is_flat || gap_of(&best) < 10.0 * TOLERANCE { Stop::Converged } else { Stop::Rounding });
        Ok((best.at.clone(), Report { stop, gap: gap_of(&best), iterations: evaluations }))
    }
}

/// The cost as the optimiser sees it, and the slope of that. With far too little noise the cost is
/// in the millions, and its logarithm keeps the first step in bounds.
fn tamed(cost: f64) -> (f64, f64) {
    if cost > 5.0 { (5.0 + (cost - 4.0).ln(), 1.0 / (cost - 4.0)) } else { (cost, 1.0) }
}

fn gap_of(point: &Point) -> f64 {
    point.gradient.iter().fold(0.0, |most, slope| slope.abs().max(most))
}

impl CostFunction for &Search<'_> {
    type Param = Vec<f64>;
    type Output = f64;

    fn cost(&self, at: &Vec<f64>) -> Result<f64, argmin::core::Error> {
        self.visit(at).map(|point| tamed(point.cost).0)
    }
}

impl Gradient for &Search<'_> {
    type Param = Vec<f64>;
    type Gradient = Vec<f64>;

    fn gradient(&self, at: &Vec<f64>) -> Result<Vec<f64>, argmin::core::Error> {
        self.visit(at).map(|point| {
            times(self.frame.axes.transpose(), &point.gradient)
                .iter()
                .map(|slope| slope * tamed(point.cost).1)
                .collect()
        })
    }
}
