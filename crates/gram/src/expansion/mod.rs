//! Kernel expansions, or weighted sums of kernel functions: the decision function of nearly every kernel model.

mod direct;
mod tiles;

use std::ops::Range;
use std::sync::OnceLock;

use mercer_kernels::{Data, Matrix, OwnedData, Row, Shape, Spare, SparseMatrix};
use pulp::Arch;
use serde::{Deserialize, Serialize};

use crate::engine::{Buffers, Engine, PerPrecision, Plan};
use crate::{Basis, Compute, Error, Result, Scratch};
use direct::Collapsed;
pub use direct::Primal;

/// The most partial sums that one task holds.
const TASK_SUMS: usize = 1 << 19;

/// f(x) = Σ_j c_j k(x, center j), for each column c of coefficients.
///
/// The centers may fall into groups, such as classes, that meet [one-vs-one](Expansion::grouped).
/// Every kernel value is then computed once however many pairs use it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct Expansion {
    basis: Basis,
    coefficients: Matrix,
    groups: Vec<usize>,
    scale: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    primal: Option<Primal>,
    #[serde(skip)]
    prepared: PerPrecision,
    #[serde(skip)]
    collapsed: OnceLock<Option<Collapsed>>,
}

#[derive(Deserialize)]
struct Saved {
    basis: Basis,
    coefficients: Matrix,
    groups: Vec<usize>,
    scale: f64,
    #[serde(default)]
    primal: Option<Primal>,
}

impl TryFrom<Saved> for Expansion {
    type Error = Error;
    fn try_from(saved: Saved) -> Result<Self> {
        let expansion = Self::grouped(saved.basis, saved.coefficients, saved.groups, saved.scale)?;
        match saved.primal {
            Some(primal) => expansion.with_primal(primal),
            None => Ok(expansion),
        }
    }
}

impl Clone for Expansion {
    fn clone(&self) -> Self {
        let (basis, coefficients, groups) = (self.basis.clone(), self.coefficients.clone(), self.groups.clone());
        Self {
            basis,
            coefficients,
            groups,
            scale: self.scale,
            primal: self.primal.clone(),
            prepared: PerPrecision::default(),
            collapsed: OnceLock::new(),
        }
    }
}

impl Expansion {
    /// One sum for each column of `coefficients`, which has a row for each center.
    /// `scale` is the size of a difference that matters in the sums.
    pub fn new(basis: Basis, coefficients: Matrix, scale: f64) -> Result<Self> {
        let groups = vec![basis.len()];
        Self::grouped(basis, coefficients, groups, scale)
    }

    /// One sum for each pair of groups, in the order (0, 1), (0, 2), ..., (1, 2), ...
    ///
    /// The centers lie in consecutive groups of these sizes. Each has a column of coefficients for
    /// each other group, in order. A single group is as in [`Expansion::new`].
    pub fn grouped(basis: Basis, coefficients: Matrix, groups: Vec<usize>, scale: f64) -> Result<Self> {
        let grouped = groups.iter().try_fold(0usize, |total, &size| total.checked_add(size));
        let outputs = groups.len().saturating_mul(coefficients.ncols());
        if coefficients.nrows() != basis.len()
            || grouped != Some(basis.len())
            || !(1..1 << 24).contains(&outputs)
            || groups.len() > 1 && groups.len() != coefficients.ncols() + 1
        {
            return Err(Error::Mismatch(
                "an expansion needs one row of coefficients and one group for each center".into(),
            ));
        }
        if !coefficients.values().iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        Ok(Self {
            basis,
            coefficients,
            groups,
            scale,
            primal: None,
            prepared: PerPrecision::default(),
            collapsed: OnceLock::new(),
        })
    }

    /// The centers and their kernel.
    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// Lets it take sparse rows of `width` columns, which is more than its centers have. After an error it
    /// is as it was.
    pub fn widen(&mut self, width: usize) -> Result<()> {
        let wrong = || mercer_kernels::Error::WrongShape { expected: self.basis.shape(), found: Shape::Numbers(width) };
        let (Some(kernel), Some(Data::Sparse(rows))) = (self.basis.kernel(), self.basis.rows()) else {
            return Err(wrong().into());
        };
        let (starts, columns, values) = rows.parts();
        let rows = SparseMatrix::from_parts(width, starts.to_vec(), columns.to_vec(), values.to_vec())?;
        let basis = Basis::new(kernel.clone(), OwnedData::Sparse(rows)).map_err(|_| wrong())?;
        let mut wide = Self::grouped(basis, self.coefficients.clone(), self.groups.clone(), self.scale)?;
        // The new columns' weights are zeros. A feature map would number its features anew, so the
        // coefficients must serve in its place.
        if let Some(Primal { map: None, weights }) = &self.primal {
            let weight = |i: usize, j: usize| if i < weights.nrows() { weights[(i, j)] } else { 0.0 };
            Compute::reserve(
                8.0 * width as f64 * weights.ncols() as f64,
                || format!("weights on {width} columns"),
                "use fewer columns",
            )?;
            wide = wide.with_primal(Primal { map: None, weights: Matrix::from_fn(width, weights.ncols(), weight) })?;
        }
        *self = wide;
        Ok(())
    }

    /// A row for each center.
    pub fn coefficients(&self) -> &Matrix {
        &self.coefficients
    }

    /// The number of centers in each group.
    pub fn groups(&self) -> &[usize] {
        &self.groups
    }

    /// The number of sums.
    pub fn outputs(&self) -> usize {
        if self.groups.len() > 1 { self.partial_sums() / 2 } else { self.partial_sums() }
    }

    /// The number of sums before pairs are joined: one for each group and column of coefficients.
    fn partial_sums(&self) -> usize {
        self.groups.len() * self.coefficients.ncols()
    }

    /// Joins each pair's two partial sums, in place: no sum is overwritten before it is read.
    fn join_pairs<'s>(&self, sums: &'s mut [f64]) -> &'s [f64] {
        let (groups, mut next) = (self.groups.len(), 0);
        for a in 0..groups {
            for b in a + 1..groups {
                sums[next] = sums[a * (groups - 1) + b - 1] + sums[b * (groups - 1) + a];
                next += 1;
            }
        }
        &sums[..self.outputs()]
    }

    /// One query's sums. Collapsed weights were joined beforehand, since far from the origin the
    /// two halves of a pair are huge and cancel.
    fn finished<'s>(&self, sums: &'s mut [f64]) -> Result<&'s [f64]> {
        let sums = if self.collapsed().is_some() { &sums[..self.outputs()] } else { self.join_pairs(sums) };
        if sums.iter().fold(true, |finite, sum| finite & sum.is_finite()) { Ok(sums) } else { Err(Error::Overflow) }
    }

    /// Each group's first output and its centers.
    fn spans(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut end = 0;
        self.groups.iter().enumerate().map(move |(group, size)| {
            end += size;
            (group * self.coefficients.ncols(), end - size..end)
        })
    }

    /// The sums for each query. They are computed in `f64`, whatever the type of the queries.
    pub fn evaluate(&self, queries: Data<'_>, compute: &Compute) -> Result<Matrix> {
        self.evaluate_with(queries, compute, self.outputs(), &|sums, out| out.copy_from_slice(sums))
    }

    /// Like [`Expansion::evaluate`], but `finish` turns each query's sums into `width` results
    /// while they are still in cache.
    pub fn evaluate_with(
        &self,
        queries: Data<'_>,
        compute: &Compute,
        width: usize,
        finish: &(dyn Fn(&[f64], &mut [f64]) + Sync),
    ) -> Result<Matrix> {
        self.evaluate_within(queries, None, compute, width, finish)
    }

    /// The choice that `choose(sums, error)` makes for each query. It must give `None` if errors of
    /// `error` in the sums could change its choice, and never for an error of 0.
    ///
    /// Nearly all choices are clear from `f32` tiles, and only the rest are computed in `f64`.
    pub fn choose(
        &self,
        queries: Data<'_>,
        compute: &Compute,
        choose: &(dyn Fn(&[f64], f64) -> Option<usize> + Sync),
    ) -> Result<Vec<usize>> {
        let given = |error: f64| {
            move |sums: &[f64], out: &mut [f64]| out[0] = choose(sums, error).map_or(-1.0, |choice| choice as f64)
        };
        // Packing the centers a second time takes as long as many queries.
        let is_batch = queries.len() >= 256 || compute.paths.large;
        let is_mixed = is_batch && !compute.paths.double_only && self.plan().is_some();
        let choices = match is_mixed.then(|| self.prepared::<f32>().bound.as_ref()).flatten() {
            None => self.evaluate_with(queries, compute, 1, &given(0.0))?.into_values(),
            Some(bound) => {
                let radii = Some(&bound.radii[..]);
                let mut choices = self.evaluate_within(queries, radii, compute, 1, &given(bound.error))?.into_values();
                let unclear: Vec<usize> = (0..choices.len()).filter(|&query| choices[query] < 0.0).collect();
                let exact = self.evaluate_within(queries.select(&unclear).view(), None, compute, 1, &given(0.0))?;
                unclear.iter().zip(exact.values()).for_each(|(&query, &choice)| choices[query] = choice);
                choices
            }
        };
        Ok(choices.into_iter().map(|choice| choice as usize).collect())
    }

    /// The plan, if the sums take tiles.
    fn plan(&self) -> Option<&Plan> {
        self.basis.plan().filter(|_| self.collapsed().is_none())
    }

    /// Evaluates queries within `radii` by `f32` tiles, and the others by `f64` ones.
    fn evaluate_within(
        &self,
        queries: Data<'_>,
        radii: Option<&[f64]>,
        compute: &Compute,
        width: usize,
        finish: &(dyn Fn(&[f64], &mut [f64]) + Sync),
    ) -> Result<Matrix> {
        self.basis.accept(queries)?;
        let (plan, outputs) = (self.plan(), self.partial_sums());
        let least = self.coefficients.ncols().clamp(32, 192);
        let step = plan.map_or(256, |plan| plan.task_rows(queries.len(), self.basis.len()).max(least));
        let step = step.min(TASK_SUMS / outputs).max(1);
        let each = match self.collapsed() {
            Some(collapsed) => 8.0 * collapsed.weights.values().len().min(1 << 12) as f64,
            None => (self.basis.cost() + self.coefficients.ncols() as f64) * self.basis.len() as f64,
        };
        let what = || format!("a result of {} rows and {width} columns", queries.len());
        Compute::reserve(8.0 * queries.len() as f64 * width as f64, what, "take the rows in batches")?;
        let mut results = Matrix::zeros(queries.len(), width);
        let tasks = (0..).step_by(step).zip(results.values_mut().chunks_mut(step * width));
        compute.try_map(each * queries.len() as f64, tasks, |(first, results)| {
            let range = first..first + results.len() / width;
            let all: Vec<usize> = (0..range.len()).collect();
            Buffers::local(|buffers| {
                buffers.with(range.len() * outputs, |sums: &mut [f64], buffers| {
                    sums.fill(0.0);
                    if let Some(plan) = plan {
                        match self.basis.load_within(plan, queries, range.clone(), radii)? {
                            Some(rows) => self.add_tiles(
                                Engine::within(plan, &rows, compute).beside_from(queries, first),
                                &all,
                                sums,
                                buffers,
                            ),
                            None => self.add_tiles::<f64>(
                                Engine::within(plan, &self.basis.load(plan, queries, range)?, compute)
                                    .beside_from(queries, first),
                                &all,
                                sums,
                                buffers,
                            ),
                        }
                    } else {
                        let mut spare = Spare::default();
                        queries.try_each_row(range, |index, row| {
                            self.basis.check(index, row, &mut spare)?;
                            self.add_directly(row, &mut sums[(index - first) * outputs..][..outputs], &mut spare);
                            Ok::<_, Error>(())
                        })?;
                    }
                    sums.chunks_mut(outputs)
                        .zip(results.chunks_mut(width))
                        .try_for_each(|(sums, out)| self.finished(sums).map(|sums| finish(sums, out)))
                })
            })
        })?;
        Ok(results)
    }

    /// Lends one row's sums to `finish`. It takes no lock and no other thread, and allocates
    /// nothing once `scratch` has seen a row as long.
    pub fn evaluate_row<R>(&self, row: Row<'_>, scratch: &mut Scratch, finish: impl FnOnce(&[f64]) -> R) -> Result<R> {
        let Scratch { rows, buffers, spare } = scratch;
        self.basis.shape().require(row.shape())?;
        self.basis.check(0, row, spare)?;
        buffers.with(self.partial_sums(), |sums: &mut [f64], buffers| {
            sums.fill(0.0);
            match self.plan() {
                Some(plan) => {
                    rows.clear(plan);
                    rows.push(plan, row, spare);
                    self.add_row(Engine::new(plan, rows, Arch::new()), sums, buffers);
                }
                None => self.add_directly(row, sums, spare),
            }
            self.finished(sums).map(finish)
        })
    }
}
