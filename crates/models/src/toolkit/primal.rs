//! Puts a design in front of the Newton solvers.
//!
//! Products with many rows are what costs, so two things spare them. A fit starts from one on a quarter of
//! its rows, and each Newton step is preconditioned by the Hessian of a few rows for each column, sampled by
//! their curvature.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use faer::{Mat, MatRef, Par};
use mercer_solvers::dense::{add_product, add_scaled, product};
use mercer_solvers::hinge::{self, Term};
use mercer_solvers::newton::{Curvature, Functions, Gradient, Space};
use mercer_solvers::ridge::Solution;
use mercer_solvers::{MatrixError, Precision, Report, logistic};

use super::design::Design;
use super::sums::{EquilibratedCholesky, Sums};
use crate::core::{Context, Result};

/// A warm start is fitted on one row in so many.
const THINNING: usize = 4;

/// Problems for the weights w on a design's columns, under the penalty wᵀ `metric` w / 2.
#[derive(Clone, Copy)]
pub struct PrimalProblem<'a> {
    /// The columns.
    pub design: &'a Design<'a>,
    /// `None` for the identity.
    pub metric: Option<MatRef<'a, f64>>,
    /// Whether there are few enough columns for a Hessian to be factored.
    pub is_narrow: bool,
    /// What the fit runs with.
    pub context: &'a Context,
}

/// A fitted support vector machine.
pub struct HingeFit {
    /// The weights and the intercept.
    pub solution: Solution,
    /// Each row's score.
    pub scores: Vec<f64>,
    /// The size of a difference that matters in them.
    pub scale: f64,
}

impl PrimalProblem<'_> {
    /// Logistic regression, and the rows' multipliers.
    pub fn logistic(&self, problem: logistic::Problem<'_>, has_intercept: bool) -> Result<(Solution, Mat<f64>)> {
        let start = self.warm_start(problem.costs, &|row| problem.classes[row], |part, rows| {
            let classes: Vec<usize> = rows.iter().map(|&row| problem.classes[row]).collect();
            let costs: Vec<f64> = rows.iter().map(|&row| problem.costs[row]).collect();
            let rough = logistic::Problem { classes: &classes, costs: &costs, tolerance: 1.0, ..problem };
            Ok(part.logistic(rough, has_intercept)?.0)
        })?;
        self.context.solving(100.0 * self.design.cost(), |resources| {
            let space = Weights::new(*self, problem.costs, has_intercept, resources.par)?;
            let start = start.as_ref().map(|start| space.functions(start)).transpose()?;
            let fitted = logistic::solve_from(&space, problem, start, resources.observer)?;
            Ok((space.solution(fitted.functions, fitted.report), fitted.multipliers))
        })
    }

    /// A support vector machine, from the solution of a similar one if there is an `earlier`.
    pub fn hinge(&self, problem: hinge::Problem<'_>, earlier: Option<&Solution>) -> Result<HingeFit> {
        let terms = problem.terms;
        let costs: Vec<f64> = terms.iter().map(Term::cost).collect();
        let solve_part = |part: PrimalProblem<'_>, rows: &[usize]| {
            // A one-class machine's function grows with its total cost, which must therefore be kept.
            let kept = rows.iter().map(|&row| costs[row]).sum::<f64>() / costs.iter().sum::<f64>();
            let factor = if problem.sum > 0.0 { kept.recip() } else { 1.0 };
            let scaled = |term: Term| Term { lower: factor * term.lower, upper: factor * term.upper, ..term };
            let terms: Vec<Term> = rows.iter().map(|&row| scaled(terms[row])).collect();
            Ok(part
                .hinge(hinge::Problem { terms: &terms, tolerance: 0.03, is_strict: false, ..problem }, None)?
                .solution)
        };
        let start = match earlier {
            Some(_) => None,
            None => self.warm_start(&costs, &|row| usize::from(terms[row].upper > 0.0), solve_part)?,
        };
        self.context.solving(100.0 * self.design.cost(), |resources| {
            let mut space = Weights::new(*self, &costs, true, resources.par)?;
            if problem.sum > 0.0 {
                // The intercept is in the objective, so the origin matters.
                space.shift.fill(0.0);
            }
            let factored =
                |metric: MatRef<'_, f64>| EquilibratedCholesky::truncated(metric.to_owned(), 1e-14, resources.par);
            space.factored_metric = self.metric.map(factored).transpose()?;
            let start = earlier.or(start.as_ref()).map(|start| space.functions(start)).transpose()?;
            let hinge::Solution { function, scale, report } = hinge::solve(&space, problem, start, resources.observer)?;
            let scores = (0..terms.len()).map(|row| function.value(row, 0)).collect();
            Ok(HingeFit { solution: space.solution(function, report.usable(1.0)?), scores, scale })
        })
    }

    /// What `solve` makes of some rows of each class, if there are enough rows for that to pay.
    fn warm_start(
        &self,
        costs: &[f64],
        class_of: &dyn Fn(usize) -> usize,
        solve: impl FnOnce(PrimalProblem<'_>, &[usize]) -> Result<Solution>,
    ) -> Result<Option<Solution>> {
        let enough = if self.context.compute.paths.large { 100 } else { THINNING * sample_size(self.design) };
        if !self.is_narrow || costs.len() < enough {
            return Ok(None);
        }
        let mut seen = Vec::new();
        let mut rows = Vec::new();
        for row in (0..costs.len()).filter(|&row| costs[row] > 0.0) {
            let class = class_of(row);
            seen.resize(seen.len().max(class + 1), 0);
            rows.extend((seen[class] % THINNING == 0).then_some(row));
            seen[class] += 1;
        }
        if 2 * rows.len() > costs.len() {
            return Ok(None);
        }
        let Self { metric, is_narrow, context, .. } = *self;
        self.design
            .with_rows(&rows, |design| solve(PrimalProblem { design, metric, is_narrow, context }, &rows).map(Some))
    }
}

/// How many rows estimate a Hessian.
fn sample_size(design: &Design<'_>) -> usize {
    (8 * design.width()).max(4000)
}

/// An approximate Hessian, with the intercept eliminated.
enum Preconditioner {
    /// `means` is one row: the mean of the shifted columns, weighted by curvature.
    Factored {
        factor: EquilibratedCholesky,
        means: Mat<f64>,
    },
    Diagonal(Vec<f64>),
}

/// Functions by their weights on the columns of a design, less `shift`.
struct Weights<'a> {
    problem: PrimalProblem<'a>,
    has_intercept: bool,
    par: Par,
    /// A typical row, or zeros without an intercept.
    origin: Vec<f64>,
    /// One row, which is the origin unless the loss forbids that.
    shift: Mat<f64>,
    leverages: Vec<f64>,
    factored_metric: Option<EquilibratedCholesky>,
    preconditioner: RefCell<Preconditioner>,
    intercept_step: Cell<f64>,
    /// That of the products with the Hessian. Scores and gradients are always in `f64`.
    precision: Cell<Precision>,
}

impl<'a> Weights<'a> {
    fn new(problem: PrimalProblem<'a>, costs: &[f64], has_intercept: bool, par: Par) -> Result<Self> {
        let PrimalProblem { design, is_narrow, .. } = problem;
        let origin = match (has_intercept, is_narrow) {
            (false, _) => vec![0.0; design.width()],
            (true, false) => design.means(costs)?.row(0).iter().copied().collect(),
            (true, true) => {
                design.typical_row(&(0..costs.len()).filter(|&row| costs[row] > 0.0).collect::<Vec<_>>())?
            }
        };
        let shift = Mat::from_fn(1, origin.len(), |_, column| origin[column]);
        // A hundredth of the diagonal, at a typical curvature of 0.05, scales down a huge column and does not slow
        // the rest (Hsia, Chiang and Lin, 2018).
        let squares = if is_narrow { vec![0.0; origin.len()] } else { design.column_squares(costs, shift.row(0)) };
        let is_sampled = is_narrow && costs.len() > sample_size(design);
        Ok(Self {
            problem,
            has_intercept,
            par,
            origin,
            shift,
            leverages: if is_sampled { design.leverage_scores()? } else { vec![1.0; costs.len()] },
            factored_metric: None,
            preconditioner: Preconditioner::Diagonal(squares.iter().map(|squares| 1.0 + 5e-4 * squares).collect())
                .into(),
            intercept_step: Cell::new(0.1 * f64::from(has_intercept)),
            precision: Cell::new(Precision::Double),
        })
    }

    fn functions(&self, solution: &Solution) -> Result<Functions> {
        let coordinates = solution.coefficients.clone();
        let mut intercepts = Mat::from_fn(1, coordinates.ncols(), |_, function| solution.intercepts[function]);
        add_product(intercepts.as_mut(), 1.0, self.shift.as_ref(), coordinates.as_ref(), Par::Seq);
        let scores = self.scores(coordinates.as_ref()).map_err(mercer_solvers::Error::Matrix)?;
        Ok(Functions { coordinates, intercepts, scores })
    }

    /// The intercepts that the functions have on the columns themselves.
    fn unshifted(&self, functions: &Functions) -> Vec<f64> {
        let shifts = product(self.shift.as_ref(), functions.coordinates.as_ref(), Par::Seq);
        (0..shifts.ncols()).map(|function| functions.intercepts[(0, function)] - shifts[(0, function)]).collect()
    }

    fn solution(&self, functions: Functions, report: Report) -> Solution {
        Solution { intercepts: self.unshifted(&functions), coefficients: functions.coordinates, report }
    }

    /// Like [`Design::pass`] on the shifted columns and a column of ones, where only `rows` count.
    fn pass(
        &self,
        rows: &[usize],
        vectors: Option<MatRef<'_, f64>>,
        count: usize,
        adjust: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Result<Gradient> {
        let design = self.problem.design;
        // The totals are summed afterwards, in the rows' order, so that threads change no bit.
        let outputs: Vec<AtomicU64> = (0..rows.len() * count).map(|_| AtomicU64::new(0)).collect();
        let record = |place: usize, output: &mut [f64]| {
            adjust(rows[place], output);
            outputs[place * count..].iter().zip(output).for_each(|(kept, value)| kept.store(value.to_bits(), Relaxed));
        };
        let precision = if vectors.is_some() { self.precision.get() } else { Precision::Double };
        let mut coordinates = match rows {
            [] => Mat::zeros(design.width(), count),
            _ => design.with_rows(rows, |part| part.pass(vectors, count, &record, precision))?,
        };
        let total = |function: usize| -> f64 {
            outputs.iter().skip(function).step_by(count).map(|kept| f64::from_bits(kept.load(Relaxed))).sum()
        };
        let intercepts = Mat::from_fn(1, count, |_, function| total(function));
        add_product(coordinates.as_mut(), -1.0, self.shift.transpose(), intercepts.as_ref(), Par::Seq);
        Ok(Gradient { coordinates, intercepts })
    }
}

impl Space for Weights<'_> {
    fn dimension(&self) -> usize {
        self.origin.len()
    }

    fn scores(&self, coordinates: MatRef<'_, f64>) -> Result<Mat<f64>, MatrixError> {
        let scores = self.problem.design.times(coordinates)?;
        let shifts = product(self.shift.as_ref(), coordinates, Par::Seq);
        Ok(Mat::from_fn(scores.nrows(), scores.ncols(), |i, j| scores[(i, j)] - shifts[(0, j)]))
    }

    fn pull_back(&self, by_scores: Mat<f64>) -> Result<Mat<f64>, MatrixError> {
        let rows = self.problem.design.rows_to_read(|row| by_scores.row(row).iter().any(|&value| value != 0.0));
        let copy = |row: usize, output: &mut [f64]| {
            output.iter_mut().zip(by_scores.row(row).iter()).for_each(|(to, from)| *to = *from);
        };
        Ok(self.pass(&rows, None, by_scores.ncols(), copy)?.coordinates)
    }

    fn penalty(&self, coordinates: MatRef<'_, f64>) -> Mat<f64> {
        self.problem.metric.map_or_else(|| coordinates.to_owned(), |metric| product(metric, coordinates, Par::Seq))
    }

    fn inverse_penalty(&self, gradient: MatRef<'_, f64>) -> Mat<f64> {
        self.factored_metric.as_ref().map_or_else(|| gradient.to_owned(), |factor| factor.solve(gradient))
    }

    fn loss_hessian_times(&self, curvature: &Curvature<'_>, direction: &Functions) -> Result<Gradient, MatrixError> {
        let rows = self.problem.design.rows_to_read(|row| curvature.weights[row] > 0.0);
        let intercepts = self.unshifted(direction);
        let bend = |row: usize, output: &mut [f64]| {
            output.iter_mut().zip(&intercepts).for_each(|(value, intercept)| *value += intercept);
            curvature.multiply(row, output);
        };
        Ok(self.pass(&rows, Some(direction.coordinates.as_ref()), intercepts.len(), bend)?)
    }

    fn update_preconditioner(&self, curvature: &Curvature<'_>) -> Result<(), MatrixError> {
        let PrimalProblem { design, metric, is_narrow, context } = self.problem;
        if !is_narrow {
            return Ok(());
        }
        let mut sums = Sums::new(self.origin.clone(), 0, context)?;
        sums.add_sample(design, curvature.weights, &self.leverages, sample_size(design), context)?;
        let is_centered = self.has_intercept && sums.weight() > 0.0;
        let width = design.width();
        let means = Mat::from_fn(1, width, |_, j| if is_centered { sums.mean(j) - self.shift[(0, j)] } else { 0.0 });
        let mut hessian = sums.scatter(is_centered).0;
        match metric {
            Some(metric) => add_scaled(hessian.as_mut(), 1.0, metric),
            // Rounding in the sums may hide the identity. No direction must be dropped for that.
            None => (0..width)
                .for_each(|j| hessian[(j, j)] += 1.0 + 8.0 * width as f64 * f64::EPSILON * sums.products[(j, j)]),
        }
        let factor = EquilibratedCholesky::new(hessian, self.par)?;
        // Errors of 1e-7 in kernel values must be small beside the weakest direction. They only bend a step.
        let suits_single =
            |metric: MatRef<'_, f64>| factor.least_pivot() > 1e-12 * sums.weight() * metric.norm_max().powi(2);
        self.precision.set(if metric.is_some_and(suits_single) { Precision::Single } else { Precision::Double });
        self.intercept_step.set(if is_centered { sums.weight().recip() } else { 0.0 });
        self.preconditioner.replace(Preconditioner::Factored { factor, means });
        Ok(())
    }

    fn intercept_step(&self) -> f64 {
        self.intercept_step.get()
    }

    fn precondition(&self, gradient: &Gradient) -> (Mat<f64>, Mat<f64>) {
        let Gradient { mut coordinates, intercepts: by_intercepts } = gradient.clone();
        let mut intercepts = Mat::from_fn(1, coordinates.ncols(), |_, j| self.intercept_step() * by_intercepts[(0, j)]);
        match &*self.preconditioner.borrow() {
            Preconditioner::Factored { factor, means } => {
                add_product(coordinates.as_mut(), -1.0, means.transpose(), by_intercepts.as_ref(), Par::Seq);
                coordinates = factor.solve(coordinates.as_ref());
                add_product(intercepts.as_mut(), -1.0, means.as_ref(), coordinates.as_ref(), Par::Seq);
            }
            Preconditioner::Diagonal(diagonal) => {
                for column in coordinates.col_iter_mut() {
                    column.iter_mut().zip(diagonal).for_each(|(value, entry)| *value /= entry);
                }
            }
        }
        (coordinates, intercepts)
    }
}
