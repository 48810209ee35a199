//! Weighted sums of kernel functions: the prediction of nearly every kernel model.

mod direct;

use std::ops::Range;
use std::sync::OnceLock;

use aligned_vec::AVec;
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::{Data, Float, Matrix, Row, Spare};
use pulp::Arch;
use serde::{Deserialize, Serialize};

use crate::basis::Packed;
use crate::engine::{Buffers, Engine, PerPrecision, Plan, add_dots};
use crate::{Basis, Compute, Error, Result, Scratch};
use direct::Collapsed;

/// `f32` tiles serve `f32` queries while their error stays within this share of the sums' scale.
const SCORE_ACCURACY: f64 = 1e-4;

/// `f32` tiles steer the choices of queries up to this many times as far out as the centres.
const STEERING_STRETCH: f64 = 4.0;

/// Up to this many columns of coefficients are summed by dot products, and more by faer.
const FEW_COLUMNS: usize = 4;

/// f(x) = Σ_j c_j k(x, centre j), for each column c of coefficients.
///
/// The centres may fall into groups, such as classes, that meet [one against one](Expansion::grouped).
/// Every kernel value is then computed once however many pairs use it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct Expansion {
    basis: Basis,
    coefficients: Matrix,
    groups: Vec<usize>,
    scale: f64,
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
}

impl TryFrom<Saved> for Expansion {
    type Error = Error;
    fn try_from(saved: Saved) -> Result<Self> {
        Self::grouped(saved.basis, saved.coefficients, saved.groups, saved.scale)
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
            prepared: PerPrecision::default(),
            collapsed: OnceLock::new(),
        }
    }
}

/// The coefficients of one block of centres.
#[derive(Debug)]
struct Weights<T> {
    /// The partial sums that they add to. Columns of zeros at either end are left out.
    outputs: Range<usize>,
    /// A padded line for each column if those are few, and otherwise row after row.
    values: AVec<T>,
}

/// The blocks of centres in one precision, with their coefficients.
#[derive(Debug)]
struct Prepared<T> {
    packed: Packed<T>,
    weights: Vec<Weights<T>>,
    /// How far queries may lie for sums in `f32` to be accurate.
    reach: Option<Vec<f64>>,
    /// How far they may lie for those sums to steer, and a cautious bound on their error there.
    steering: Option<(Vec<f64>, f64)>,
}

impl Expansion {
    /// One sum for each column of `coefficients`, which has a row for each centre.
    /// `scale` is the size of a difference that matters in the sums.
    pub fn new(basis: Basis, coefficients: Matrix, scale: f64) -> Result<Self> {
        let groups = vec![basis.len()];
        Self::grouped(basis, coefficients, groups, scale)
    }

    /// One sum for each pair of groups, in the order (0, 1), (0, 2), ..., (1, 2), ...
    ///
    /// The centres lie in consecutive groups of these sizes. Each has a column of coefficients for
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
                "an expansion needs one row of coefficients and one group for each centre".into(),
            ));
        }
        if !coefficients.values().iter().all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        Ok(Self { basis, coefficients, groups, scale, prepared: PerPrecision::default(), collapsed: OnceLock::new() })
    }

    /// The centres and their kernel.
    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// A row for each centre.
    pub fn coefficients(&self) -> &Matrix {
        &self.coefficients
    }

    /// The number of centres in each group.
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

    /// Each group's first output and its centres.
    fn spans(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut end = 0;
        self.groups.iter().enumerate().map(move |(group, size)| {
            end += size;
            (group * self.coefficients.ncols(), end - size..end)
        })
    }

    /// The sums for each query. `f32` queries get `f32` tiles where those are accurate enough.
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
        let reach = self.single(compute, matches!(queries, Data::F32(_))).and_then(|single| single.reach.as_deref());
        self.evaluate_within(queries, reach, compute, width, finish)
    }

    /// The choice that `choose(sums, doubt)` makes for each query. It must give `None` if errors of
    /// `doubt` in the sums could change its choice, and never for a doubt of 0.
    ///
    /// Nearly all choices are clear from `f32` tiles, and only the rest are computed in `f64`.
    pub fn choose(
        &self,
        queries: Data<'_>,
        compute: &Compute,
        choose: &(dyn Fn(&[f64], f64) -> Option<usize> + Sync),
    ) -> Result<Vec<usize>> {
        let given = |doubt: f64| {
            move |sums: &[f64], out: &mut [f64]| out[0] = choose(sums, doubt).map_or(-1.0, |choice| choice as f64)
        };
        // Packing the centres a second time takes as long as many queries.
        let single = self.single(compute, queries.len() >= 256);
        let steering = single.filter(|single| single.reach.is_none() || !matches!(queries, Data::F32(_)));
        let choices = match steering.and_then(|single| single.steering.as_ref()) {
            None => self.evaluate_with(queries, compute, 1, &given(0.0))?.into_values(),
            Some((reach, doubt)) => {
                let mut choices = self.evaluate_within(queries, Some(reach), compute, 1, &given(*doubt))?.into_values();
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

    /// The centres in `f32`, if they are `wanted` and may be used.
    fn single(&self, compute: &Compute, wanted: bool) -> Option<&Prepared<f32>> {
        (wanted && !compute.paths.double_only && self.plan().is_some()).then(|| self.prepared())
    }

    /// Evaluates queries within `reach` by `f32` tiles, and the others by `f64` ones.
    fn evaluate_within(
        &self,
        queries: Data<'_>,
        reach: Option<&[f64]>,
        compute: &Compute,
        width: usize,
        finish: &(dyn Fn(&[f64], &mut [f64]) + Sync),
    ) -> Result<Matrix> {
        self.basis.accept(queries)?;
        let (plan, outputs, arch) = (self.plan(), self.partial_sums(), compute.arch());
        let least = self.coefficients.ncols().clamp(32, 192);
        let step = plan.map_or(256, |plan| plan.task_rows(queries.len(), self.basis.len()).max(least));
        let each = match self.collapsed() {
            Some(collapsed) => 8.0 * collapsed.weights.values().len().min(1 << 12) as f64,
            None => (self.basis.cost() + self.coefficients.ncols() as f64) * self.basis.len() as f64,
        };
        let mut results = Matrix::zeros(queries.len(), width);
        let tasks = (0..).step_by(step).zip(results.values_mut().chunks_mut(step * width));
        compute.try_map(each * queries.len() as f64, tasks, |(first, results)| {
            let range = first..first + results.len() / width;
            let all: Vec<usize> = (0..range.len()).collect();
            Buffers::local(|buffers| {
                buffers.with(range.len() * outputs, |sums: &mut [f64], buffers| {
                    sums.fill(0.0);
                    if let Some(plan) = plan {
                        match self.basis.load_within(plan, queries, range.clone(), reach)? {
                            Some(rows) => self.add_tiles(
                                Engine::new(plan, &rows, arch).beside_from(queries, first),
                                &all,
                                sums,
                                buffers,
                            ),
                            None => self.add_tiles::<f64>(
                                Engine::new(plan, &self.basis.load(plan, queries, range)?, arch)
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
                            self.add_directly(row, &mut sums[(index - first) * outputs..][..outputs]);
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
                None => self.add_directly(row, sums),
            }
            self.finished(sums).map(finish)
        })
    }

    /// Not generic, so that the tile engine is compiled here and not again in every caller.
    fn add_row(&self, engine: Engine<'_, f64>, sums: &mut [f64], buffers: &mut Buffers) {
        self.add_tiles(engine, &[0], sums, buffers);
    }

    fn add_tiles<T: Float>(&self, engine: Engine<'_, T>, rows: &[usize], sums: &mut [f64], buffers: &mut Buffers) {
        let (prepared, outputs) = (self.prepared::<T>(), self.partial_sums());
        let blocks = prepared.packed.blocks.iter().zip(&prepared.weights);
        for (block, Weights { outputs: used, values: weights }) in blocks.filter(|block| !block.1.outputs.is_empty()) {
            let (stride, height, output, count) = (block.stride(), rows.len(), used.start, used.len());
            if count <= FEW_COLUMNS {
                engine.each_tile(rows, block, buffers, &mut |first, tile, _| {
                    for (column, weights) in weights.chunks(stride).enumerate() {
                        add_dots(
                            engine.arch,
                            tile,
                            weights,
                            1.0,
                            &mut sums[first * outputs + output + column..],
                            outputs,
                        );
                    }
                });
                continue;
            }
            // With many columns this is a matrix product, which wants all the rows at once.
            buffers.with(height * (stride + count), |memory: &mut [T], buffers| {
                let (tile, part) = memory.split_at_mut(height * stride);
                engine.fill(rows, block, tile, buffers);
                let tile = MatRef::from_row_major_slice_with_stride(tile, height, block.len, stride);
                let weights = MatRef::from_column_major_slice(&weights[..count * block.len], count, block.len);
                matmul(
                    MatMut::from_column_major_slice_mut(part, count, height),
                    Accum::Replace,
                    weights,
                    tile.transpose(),
                    T::narrow(1.0),
                    Par::Seq,
                );
                for (sums, part) in sums[output..].chunks_mut(outputs).zip(part.chunks(count)) {
                    sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += value.widen());
                }
            });
        }
    }

    fn prepared<T: Float>(&self) -> &Prepared<T> {
        self.prepared.get::<T, _>(|| {
            let packed = self.basis.pack::<T>(self.spans().map(|span| span.1));
            let block_len = self.basis.plan().map_or(1, |plan| plan.block_len());
            let firsts =
                self.spans().flat_map(|(output, span)| span.step_by(block_len).map(move |first| (output, first)));
            let weights = firsts.zip(&packed.blocks).map(|((output, first), block)| {
                let own = self.coefficients.view().subrows(first, block.len);
                let is_used = |&column: &usize| own.col(column).iter().any(|&value| value != 0.0);
                let start = (0..own.ncols()).find(is_used).unwrap_or(0);
                let count = (0..own.ncols()).rfind(is_used).map_or(0, |last| last + 1 - start);
                let mut lines = AVec::new(0);
                lines.resize(count * block.stride(), T::ZERO);
                let (along, across) = if count <= FEW_COLUMNS { (1, block.stride()) } else { (count, 1) };
                for center in 0..block.len {
                    let places = lines.iter_mut().skip(center * along).step_by(across);
                    places
                        .zip(&self.coefficients.row(first + center)[start..][..count])
                        .for_each(|(to, &from)| *to = T::narrow(from));
                }
                Weights { outputs: output + start..output + start + count, values: lines }
            });
            let weights = weights.collect();
            // Errors of entries are nearly independent, so they add up as a Euclidean norm.
            let coefficients = self.coefficients.view();
            let columns = self.spans().flat_map(|(_, span)| coefficients.subrows(span.start, span.len()).col_iter());
            let (norm, total) = columns
                .fold((0.0, 0.0), |(norm, total), column| (column.norm_l2().max(norm), column.norm_l1().max(total)));
            let fits = size_of::<T>() == 4 && (1e-12..1e12).contains(&norm);
            let reach = fits.then(|| {
                self.basis.single_reach(&packed.radii, |rounding| rounding.error * norm <= SCORE_ACCURACY * self.scale)
            });
            let steering = self.basis.plan().filter(|_| fits).map(|plan| {
                let doubt = plan.rounding(&packed.radii, STEERING_STRETCH).in_sum(norm, total);
                (packed.radii.iter().map(|radius| radius * STEERING_STRETCH).collect(), doubt)
            });
            let steering = steering.filter(|steering| steering.1 <= 0.1 * self.scale);
            Prepared { packed, weights, reach: reach.flatten(), steering }
        })
    }
}
