//! Ridge regression on M centers: (Φᵀ W Φ + alpha K) β = Φᵀ W y, where Φ holds the rows' kernel
//! values against the centers and K the centers' own, or their like in better [`Coordinates`].

use faer::{Mat, MatRef};
use mercer_gram::Basis;
use mercer_kernels::AnyKernel;
use mercer_solvers::dense::{add_product, add_scaled, dot, product, shift_diagonal};
use mercer_solvers::ridge::Solution;
use mercer_solvers::{Precision, Report, cg};
use serde::{Deserialize, Serialize};

use super::KernelRidge;
use crate::core::error::{consistent, require_non_negative};
use crate::toolkit::centers::Landmarks;
use crate::toolkit::coordinates::Coordinates;
use crate::toolkit::design::Design;
use crate::toolkit::sums::{EquilibratedCholesky, Sums};
use crate::toolkit::training::target_scale;
use crate::{Centers, Classes, Context, Dataset, Error, Head, Machine, Result};

/// The sums from which Nystroem ridge regression is solved, gathered a chunk of rows at a time.
///
/// Their size depends on the centers alone. They serialise, and sums over the same centers merge,
/// so the rows may lie in a file larger than memory or on many machines.
///
/// ```
/// use mercer_models::kernels::rbf;
/// use mercer_models::ridge::NystroemSums;
/// use mercer_models::{Context, Dataset};
///
/// let context = Context::default();
/// let first = Dataset::new(&[[0.0], [1.0], [2.0]], &[0.0, 1.0, 4.0])?;
/// let second = Dataset::new(&[[3.0], [4.0]], &[9.0, 16.0])?;
///
/// let mut here = NystroemSums::new(&rbf(0.05), &3.into(), &first, true, &context)?;
/// let mut there = here.clone();
/// here.add(&first, &context)?;
/// there.add(&second, &context)?;
/// here.merge(&there)?;
/// assert!((here.solve(1e-9, &context)?.predict(&[[3.0]])?[0] - 9.0).abs() < 0.5);
/// # Ok::<(), mercer_models::Error>(())
/// ```
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NystroemSums {
    basis: Basis,
    #[serde(default)]
    coordinates: Coordinates,
    intercept: bool,
    sums: Sums,
}

impl NystroemSums {
    /// Empty sums. The centers, the kernel's automatic parameters and the number of targets are
    /// drawn from `sample`, which should stand for all of the rows; it is not added.
    pub fn new(
        kernel: &AnyKernel,
        centers: &Centers,
        sample: &Dataset<'_>,
        intercept: bool,
        context: &Context,
    ) -> Result<Self> {
        let landmarks = Landmarks::choose(kernel, centers, sample, context)?;
        // The penalty and the weight of the rows are not known yet.
        Self::on(landmarks, sample, sample.values()?.ncols(), intercept, (0.0, 1.0), context)
    }

    /// Empty sums for this many `targets`, and rows like those of `sample` whose (total weight, penalty) is known.
    pub(super) fn on(
        landmarks: Landmarks,
        sample: &Dataset<'_>,
        targets: usize,
        intercept: bool,
        weight_and_alpha: (f64, f64),
        context: &Context,
    ) -> Result<Self> {
        if landmarks.basis.rows().is_none() {
            return Err(Error::Unsupported("a precomputed matrix cannot be taken in chunks; fit it whole".into()));
        }
        let coordinates = Coordinates::of_centers(&landmarks, sample.len(), weight_and_alpha, context)?;
        let sums = Sums::new(coordinates.origin(&landmarks, intercept, context)?, targets, context)?;
        Ok(Self { basis: landmarks.basis, coordinates, intercept, sums })
    }

    /// The centers and their kernel.
    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    fn check(&self) -> Result<()> {
        let (products, width) = (&self.sums.products, self.coordinates.count(self.basis.len()));
        consistent(
            self.sums.origin.len() == width && products.nrows() == products.ncols() && products.nrows() > width + 1,
            "one sum a pair of centers",
        )
    }

    /// Adds a chunk of rows. After an error the sums are as they were.
    pub fn add(&mut self, chunk: &Dataset<'_>, context: &Context) -> Result<()> {
        self.check()?;
        let targets = chunk.values()?;
        if targets.ncols() != self.sums.targets() {
            return Err(Error::Unsupported(format!(
                "the sums are for {} targets, not {}",
                self.sums.targets(),
                targets.ncols()
            )));
        }
        self.basis.accept(chunk.data())?;
        chunk.data().require_finite()?;
        let design = self.coordinates.design(chunk.data(), Some(&self.basis), &context.compute)?;
        let mut sums = self.sums.clone();
        sums.add(&design, &chunk.rows_in_use(), |row| chunk.weight(row), Some(targets), context)?;
        self.sums = sums;
        Ok(())
    }

    /// Adds sums that were gathered elsewhere, over the same centers.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.check().and(other.check())?;
        let (own, theirs) = (&mut self.sums, &other.sums);
        if self.basis != other.basis
            || self.coordinates != other.coordinates
            || own.origin != theirs.origin
            || own.targets() != theirs.targets()
        {
            let problem = "these sums are over different centers, kernels or targets; make one empty set and give each worker a copy";
            return Err(Error::Unsupported(problem.into()));
        }
        add_scaled(own.products.view_mut(), 1.0, theirs.products.view());
        Ok(())
    }

    /// The regression on the rows so far, with this penalty.
    pub fn solve(&self, alpha: f64, context: &Context) -> Result<Machine> {
        require_non_negative("alpha", alpha).and(self.check())?;
        if self.sums.weight() == 0.0 {
            return Err(Error::NoWeight);
        }
        let landmarks = Landmarks::of_basis(self.basis.clone(), context)?;
        let problem = Problem {
            landmarks: &landmarks,
            coordinates: &self.coordinates,
            alpha,
            intercept: self.intercept,
            context,
        };
        let solution = problem.by_sums(&self.sums)?;
        // The targets' spread is not kept, so the scale of its scores is not known.
        self.coordinates.machine(landmarks, solution, Head::Regression, 0.0)
    }
}

struct Problem<'a> {
    landmarks: &'a Landmarks,
    coordinates: &'a Coordinates,
    alpha: f64,
    intercept: bool,
    context: &'a Context,
}

impl Problem<'_> {
    fn by_sums(&self, sums: &Sums) -> Result<Solution> {
        self.coordinates.require_digits(self.landmarks, sums.weight(), self.alpha)?;
        let (scatter, cross) = sums.scatter(self.intercept);
        let coefficients = self.penalised(scatter)?.solve(cross.as_ref());
        Ok(Solution {
            intercepts: sums.intercepts(coefficients.as_ref(), self.intercept),
            coefficients,
            report: Report::EXACT,
        })
    }

    fn penalised(&self, mut scatter: Mat<f64>) -> Result<EquilibratedCholesky> {
        match self.coordinates.metric(self.landmarks) {
            Some(gram) => add_scaled(scatter.as_mut(), self.alpha, gram),
            None => shift_diagonal(scatter.as_mut(), self.alpha),
        }
        self.context
            .solving((scatter.nrows() as f64).powi(3), |resources| EquilibratedCholesky::new(scatter, resources.par))
    }
}

/// Fits in memory: from the sums where those are cheap, and otherwise by conjugate gradients,
/// whose steps each cost one pass of kernel values in place of M of them.
pub(super) fn fit(
    ridge: &KernelRidge,
    dataset: &Dataset<'_>,
    head: Head,
    classes: Option<&Classes>,
    context: &Context,
) -> Result<Machine> {
    let KernelRidge { alpha, intercept, .. } = *ridge;
    let landmarks = Landmarks::choose_by_class(&ridge.kernel, &ridge.centers, dataset, classes, context)?;
    let weight = dataset.all_weights().iter().sum();
    let coordinates = Coordinates::of_centers(&landmarks, dataset.len(), (weight, alpha), context)?;
    let problem = Problem { landmarks: &landmarks, coordinates: &coordinates, alpha, intercept, context };
    let design = coordinates.design(dataset.data(), Some(&landmarks.basis), &context.compute)?;
    let targets = dataset.values()?;
    let (rows, count) = (dataset.len() as f64, design.width() as f64);
    let pass = landmarks.basis.cost() + 4.0 * targets.ncols() as f64;
    let is_large = rows * count * count > 1e11 && rows > 40.0 * count && count > 35.0 * pass;
    let mut iterated = None;
    if coordinates == Coordinates::Kernel && (is_large || context.compute.paths.large) {
        let iterations = if is_large { (2.0 * count / pass) as u64 } else { 100 };
        let options =
            cg::Options { tolerance: ridge.relative_tolerance(dataset)?, iterations, precision: Precision::Single };
        iterated = iterate(&problem, &design, dataset, options)?;
    }
    let solution = match iterated {
        Some(solved) => solved,
        None => {
            let mut sums = Sums::new(coordinates.origin(&landmarks, intercept, context)?, targets.ncols(), context)?;
            sums.add(&design, &dataset.rows_in_use(), |row| dataset.weight(row), Some(targets), context)?;
            problem.by_sums(&sums)?
        }
    };
    coordinates.machine(landmarks, solution, head, target_scale(dataset)?)
}

/// The normal equations, preconditioned by those of a sample of the rows, in the manner of Rudi,
/// Carratino and Rosasco, "FALKON" (2017).
struct NormalEquations<'a> {
    design: &'a Design<'a>,
    gram: MatRef<'a, f64>,
    alpha: f64,
    weights: &'a [f64],
    /// The columns' means as a row, or zeros without an intercept.
    means: Mat<f64>,
    preconditioner: EquilibratedCholesky,
}

impl cg::System for NormalEquations<'_> {
    fn apply(&self, vectors: MatRef<'_, f64>, precision: Precision) -> mercer_solvers::Result<Mat<f64>> {
        let shifts = product(self.means.as_ref(), vectors, faer::Par::Seq);
        let center = |row: usize, scores: &mut [f64]| {
            scores.iter_mut().enumerate().for_each(|(j, score)| *score = self.weights[row] * (*score - shifts[(0, j)]))
        };
        let mut images = self
            .design
            .pass(Some(vectors), vectors.ncols(), &center, precision)
            .map_err(|error| mercer_solvers::Error::Matrix(error.into()))?;
        add_product(images.as_mut(), self.alpha, self.gram, vectors, faer::Par::Seq);
        Ok(images)
    }

    fn precondition(&self, vectors: MatRef<'_, f64>) -> Mat<f64> {
        self.preconditioner.solve(vectors)
    }

    // This norm is about that of the error in the fitted values.
    fn size(&self, residuals: MatRef<'_, f64>, preconditioned: MatRef<'_, f64>) -> Vec<f64> {
        residuals.col_iter().zip(preconditioned.col_iter()).map(|(a, b)| dot(a, b).abs().sqrt()).collect()
    }
}

/// The solution; `None` if conjugate gradients did not reach it.
fn iterate(
    problem: &Problem<'_>,
    design: &Design<'_>,
    dataset: &Dataset<'_>,
    options: cg::Options,
) -> Result<Option<Solution>> {
    let Problem { landmarks, alpha, intercept, context, .. } = *problem;
    let (targets, weights, count) = (dataset.values()?, dataset.all_weights(), dataset.values()?.ncols());
    let (total, centered) = (weights.iter().sum::<f64>(), f64::from(intercept));
    let target_means: Vec<f64> = targets
        .col_iter()
        .map(|target| centered * target.iter().zip(&weights).map(|(y, weight)| y * weight).sum::<f64>() / total)
        .collect();
    // One pass gives the right-hand sides and, in a last column, the means.
    let first_pass = |row: usize, scores: &mut [f64]| {
        (0..count).for_each(|j| scores[j] = weights[row] * (targets[(row, j)] - target_means[j]));
        scores[count] = centered * weights[row] / total;
    };
    let right_sides = design.pass(None, count + 1, &first_pass, Precision::Double)?;
    let scatter =
        Sums::sampled_scatter(design, right_sides.col_as_slice(count).to_vec(), &weights, 8 * design.width(), context)?;
    let (means, preconditioner) = (right_sides.subcols(count, 1).transpose().to_owned(), problem.penalised(scatter)?);
    let system =
        NormalEquations { design, gram: landmarks.gram.as_ref(), alpha, weights: &weights, means, preconditioner };
    let (coefficients, report) = match context.solving(design.cost(), |resources| {
        cg::solve(&system, right_sides.subcols(0, count), options, resources.observer)
    }) {
        Err(mercer_solvers::Error::Indefinite) => return Ok(None),
        solved => solved?,
    };
    let shifts = product(system.means.as_ref(), coefficients.as_ref(), faer::Par::Seq);
    let intercepts = target_means.iter().zip(shifts.row(0).iter()).map(|(mean, shift)| mean - shift).collect();
    Ok(report.stands(context.observer()).then_some(Solution { coefficients, intercepts, report }))
}
