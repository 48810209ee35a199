//! Support vector machines on centers. The function is confined to the span of k(·, center), and the
//! primal problem is solved there by [`mercer_solvers::hinge`].

use mercer_kernels::Data;
use mercer_solvers::hinge::{Problem, Term};

use crate::toolkit::{Coordinates, EquilibratedCholesky, HingeFit, Landmarks, PrimalProblem};
use crate::{Context, Head, Machine, Result};

/// Up to this many rows, it is cheap to hold each of them to the tolerance, as the exact solver does.
const STRICT_ROWS: usize = 10_000;

/// The problem of these terms, with no tube, no sum, and scores in units of the margin.
pub(super) fn problem(terms: &[Term], tolerance: f64) -> Problem<'_> {
    Problem { terms, epsilon: 0.0, sum: 0.0, scale: 1.0, tolerance, is_strict: terms.len() <= STRICT_ROWS }
}

/// Chooses coordinates that suit `problem`, and lends the design of `data` in them to `solve`.
pub(super) fn with_design<R>(
    landmarks: &Landmarks,
    data: Data<'_>,
    problem: Problem<'_>,
    context: &Context,
    solve: impl FnOnce(PrimalProblem<'_>) -> Result<R>,
) -> Result<(Coordinates, R)> {
    let total_cost: f64 = problem.terms.iter().map(Term::cost).sum();
    // The duality gap sees every direction, so the penalty on the weakest must show beside the loss's
    // curvature, which grows as the tolerance shrinks.
    let gram = &landmarks.gram;
    let factor =
        context.solving((gram.nrows() as f64).powi(3), |own| EquilibratedCholesky::new(gram.clone(), own.par))?;
    let penalty = factor.least_pivot() * problem.tolerance * if problem.is_strict { 1e3 } else { 1e5 };
    let coordinates = Coordinates::of_centers(landmarks, data.len(), (total_cost, penalty), context)?;
    coordinates.require_digits(landmarks, total_cost / problem.scale, 1.0)?;
    let design = coordinates.design(data, Some(&landmarks.basis), &context.compute)?.kept()?;
    let solved =
        solve(PrimalProblem { design: &design, metric: coordinates.metric(landmarks), is_narrow: true, context })?;
    Ok((coordinates, solved))
}

/// The machine with one score. `head` is given the size of a difference that matters in it.
pub(super) fn machine(
    landmarks: Landmarks,
    data: Data<'_>,
    problem: Problem<'_>,
    origin: f64,
    head: impl FnOnce(f64) -> Head,
    context: &Context,
) -> Result<Machine> {
    let (coordinates, fit) = with_design(&landmarks, data, problem, context, |primal| primal.hinge(problem, None))?;
    let HingeFit { mut solution, scale, .. } = fit;
    solution.intercepts[0] += origin;
    coordinates.machine(landmarks, solution, head(scale), scale)
}
