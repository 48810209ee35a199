//! Gradients of weighted sums of kernel values, for any kernel, from its formula alone.
//!
//! A kernel's form is run forwards over a tile on dual numbers, and the weights are carried back to
//! each leaf by the chain rule ([`tape`]). For a dot product or a squared distance, a matrix product
//! then gives the gradient by every coordinate of every row ([`pairs`]). From there it goes back
//! through the feature maps ([`side`]) to the rows, or to the [`parameters`].

mod pairs;
mod parameters;
mod side;
mod tape;

use std::ops::Range;

use mercer_kernels::{Data, Matrix};

use crate::engine::Engine;
use crate::{Basis, Compute, Error, Expansion, Result};
use pairs::{Pairs, Weights};
use side::{Gathered, Side};
use tape::Tape;

pub use parameters::Derivatives;

impl Expansion {
    /// For each sum, its gradient at each query: a row for each query, and a column for each feature.
    ///
    /// Where a sum has a kink, as the Laplacian kernel has at a center, the slopes on its two sides
    /// are averaged. Strings and precomputed matrices have no gradient.
    ///
    /// ```
    /// use mercer_gram::{Basis, Compute, Expansion};
    /// use mercer_kernels::{Matrix, OwnedData, rbf};
    ///
    /// // f(x) = 3 exp(-x² / 2), so f'(1) = -3 exp(-1 / 2).
    /// let basis = Basis::new(rbf(0.5), OwnedData::F64(Matrix::column(vec![0.0])))?;
    /// let function = Expansion::new(basis, Matrix::column(vec![3.0]), 1.0)?;
    /// let gradients = function.gradients((&[[1.0]]).into(), &Compute::default())?;
    /// assert!((gradients[0][(0, 0)] + 3.0 * (-0.5f64).exp()).abs() < 1e-14);
    /// # Ok::<(), mercer_gram::Error>(())
    /// ```
    #[doc(alias = "jacobian")]
    pub fn gradients(&self, queries: Data<'_>, compute: &Compute) -> Result<Vec<Matrix>> {
        const TASK_ROWS: usize = 192;
        let (basis, outputs) = (self.basis(), self.outputs());
        basis.accept(queries)?;
        let (Some(plan), Some(centers), Ok(width)) = (basis.plan(), basis.rows(), queries.shape().width()) else {
            return Err(Error::Mismatch("strings and precomputed matrices have no gradient; use numeric rows".into()));
        };
        let what = || format!("{outputs} gradients of {} rows of {width} columns", queries.len());
        compute.afford(
            16.0 * outputs as f64 * queries.len() as f64 * width as f64,
            what,
            "take the rows in batches",
        )?;
        let tape = Tape::new(&plan.form);
        let z = Side::new(&tape, &vec![true; tape.leaves.len()], centers, compute)?;
        let weights = Coefficients::of(self);
        let work = (basis.cost() + (outputs * width) as f64) * (basis.len() * queries.len()) as f64;
        let parts = compute.try_map(work, (0..queries.len()).step_by(TASK_ROWS), |first| {
            let range = first..queries.len().min(first + TASK_ROWS);
            let (x, gathered) = gather(basis, &z, queries, range, (&weights, outputs), &mut [])?;
            gathered.into_iter().map(|own| x.by_rows(x.finish(own, &[]).1)).collect::<Result<Vec<_>>>()
        })?;
        let gradient = |output: usize| {
            let values: Vec<f64> = parts.iter().flat_map(|part| part[output].values()).copied().collect();
            require_finite(&values)?;
            Ok(Matrix::new(queries.len(), width, values)?)
        };
        (0..outputs).map(gradient).collect()
    }
}

/// Pairs some `queries` with the centers `z` of `basis`, and gathers each of `count` sums on the queries.
fn gather<'a>(
    basis: &Basis,
    z: &'a Side<'_>,
    queries: Data<'a>,
    range: Range<usize>,
    (weights, count): (&dyn Weights, usize),
    on_z: &mut [Gathered],
) -> Result<(Side<'a>, Vec<Gathered>)> {
    let plan = basis.plan().ok_or_else(precomputed)?;
    let rows = basis.load(plan, queries, range.clone())?;
    let engine = Engine::within(plan, &rows, z.compute).beside_from(queries, range.start);
    let x = z.facing(queries, range)?;
    let mut on_x: Vec<Gathered> = (0..count).map(|_| x.blank()).collect();
    Pairs { engine, x: &x, first: 0, z, blocks: &basis.packed().blocks }.gather(weights, &mut on_x, on_z);
    Ok((x, on_x))
}

fn precomputed() -> Error {
    Error::Mismatch("a precomputed matrix has no kernel to differentiate".into())
}

fn require_finite(values: &[f64]) -> Result<()> {
    if values.iter().all(|value| value.is_finite()) { Ok(()) } else { Err(Error::Overflow) }
}

/// An expansion's sums. Each takes some runs of centers, with a column of coefficients for each run.
struct Coefficients<'a> {
    coefficients: &'a Matrix,
    runs: Vec<Vec<(Range<usize>, usize)>>,
}

impl<'a> Coefficients<'a> {
    fn of(expansion: &'a Expansion) -> Self {
        let (coefficients, groups) = (expansion.coefficients(), expansion.groups());
        let span = |group: usize| {
            let start: usize = groups[..group].iter().sum();
            start..start + groups[group]
        };
        let runs = if groups.len() > 1 {
            let pairs = (0..groups.len()).flat_map(|a| (a + 1..groups.len()).map(move |b| (a, b)));
            pairs.map(|(a, b)| vec![(span(a), b - 1), (span(b), a)]).collect()
        } else {
            (0..coefficients.ncols()).map(|column| vec![(span(0), column)]).collect()
        };
        Self { coefficients, runs }
    }
}

impl Weights for Coefficients<'_> {
    fn covers(&self, sum: usize, _: &Range<usize>, columns: &Range<usize>) -> bool {
        self.runs[sum].iter().any(|(run, _)| run.start < columns.end && columns.start < run.end)
    }

    fn write(&self, sum: usize, _: usize, columns: Range<usize>, out: &mut [f64]) {
        out.fill(0.0);
        for (run, column) in &self.runs[sum] {
            for center in run.start.max(columns.start)..run.end.min(columns.end) {
                out[center - columns.start] = self.coefficients[(center, *column)];
            }
        }
    }
}
