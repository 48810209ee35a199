//! Rows that a model keeps, with their kernel, ready to be evaluated against new rows.

use std::ops::Range;

use aligned_vec::AVec;
use faer::MatRef;
use mercer_kernels::{AnyKernel, Data, Float, Matrix, OwnedData, Row, Shape, Spare};
use pulp::Arch;
use serde::{Deserialize, Serialize};

use crate::engine::{Block, Engine, Extent, PerPrecision, Plan, Rows};
use crate::{Compute, Error, ErrorBound, Result};

/// The functions k(·, c) for some centers c, such as support vectors, Nystroem landmarks or inducing points.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Centers")]
pub struct Basis {
    centers: Centers,
    /// `None` for a precomputed matrix.
    plan: Option<Plan>,
    blocks: PerPrecision,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Centers {
    Rows {
        kernel: AnyKernel,
        rows: OwnedData,
    },
    /// Queries are kernel values against `width` training rows, of which these are the centers.
    Precomputed {
        columns: Vec<usize>,
        width: usize,
    },
}

impl TryFrom<Centers> for Basis {
    type Error = Error;
    fn try_from(saved: Centers) -> Result<Self> {
        match saved {
            Centers::Rows { kernel, rows } => Self::new(kernel, rows),
            Centers::Precomputed { columns, width } => Self::precomputed(columns, width),
        }
    }
}

impl Serialize for Basis {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.centers.serialize(serializer)
    }
}

impl PartialEq for Basis {
    fn eq(&self, other: &Self) -> bool {
        self.centers == other.centers
    }
}

impl Clone for Basis {
    fn clone(&self) -> Self {
        Self { centers: self.centers.clone(), plan: self.plan.clone(), blocks: PerPrecision::default() }
    }
}

/// The centers in blocks, and what is known of them for the error bound.
#[derive(Debug)]
pub(crate) struct Packed<T> {
    pub blocks: Vec<Block<T>>,
    pub extents: Vec<Extent>,
}

impl<T> Packed<T> {
    /// For each leaf, `stretch` times the radius of the centers.
    pub fn radii(&self, stretch: f64) -> Vec<f64> {
        self.extents.iter().map(|extent| extent.radius * stretch).collect()
    }
}

impl Basis {
    /// The basis of a kernel without automatic parameters at these rows. There may be none.
    pub fn new(kernel: AnyKernel, rows: OwnedData) -> Result<Self> {
        kernel.bound_form()?;
        if matches!(rows, OwnedData::Precomputed(_)) || rows.view().shape() == Shape::Numbers(0) {
            return Err(Error::Mismatch("centers must be rows of features or strings".into()));
        }
        rows.view().require_finite()?;
        Self::with_paths(kernel, rows, &Compute::default())
    }

    pub(crate) fn with_paths(kernel: AnyKernel, rows: OwnedData, compute: &Compute) -> Result<Self> {
        let plan = Some(Plan::new(kernel.form(), rows.view(), compute)?);
        Ok(Self { centers: Centers::Rows { kernel, rows }, plan, blocks: PerPrecision::default() })
    }

    /// The basis that picks `columns` out of precomputed rows of `width` kernel values.
    pub fn precomputed(columns: Vec<usize>, width: usize) -> Result<Self> {
        if let Some(column) = columns.iter().find(|&&column| column >= width) {
            return Err(Error::Mismatch(format!("center {column} is not among the {width} training rows")));
        }
        Ok(Self { centers: Centers::Precomputed { columns, width }, plan: None, blocks: PerPrecision::default() })
    }

    /// The basis of some of these centers, in the order given.
    ///
    /// # Panics
    /// If one of them does not exist.
    pub fn select(&self, centers: &[usize]) -> Result<Self> {
        match &self.centers {
            Centers::Rows { kernel, rows } => Self::new(kernel.clone(), rows.view().select(centers)),
            Centers::Precomputed { columns, width } => {
                Self::precomputed(centers.iter().map(|&center| columns[center]).collect(), *width)
            }
        }
    }

    /// The number of centers.
    pub fn len(&self) -> usize {
        match &self.centers {
            Centers::Rows { rows, .. } => rows.view().len(),
            Centers::Precomputed { columns, .. } => columns.len(),
        }
    }

    /// Whether there are no centers.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What a query row must be.
    pub fn shape(&self) -> Shape {
        match &self.centers {
            Centers::Rows { rows, .. } => rows.view().shape(),
            Centers::Precomputed { width, .. } => Shape::Numbers(*width),
        }
    }

    /// The kernel; `None` for a precomputed matrix.
    pub fn kernel(&self) -> Option<&AnyKernel> {
        if let Centers::Rows { kernel, .. } = &self.centers { Some(kernel) } else { None }
    }

    /// The centers; `None` for a precomputed matrix.
    pub fn rows(&self) -> Option<Data<'_>> {
        if let Centers::Rows { rows, .. } = &self.centers { Some(rows.view()) } else { None }
    }

    /// For a precomputed matrix, the training rows that are the centers; otherwise none.
    pub fn columns(&self) -> &[usize] {
        if let Centers::Precomputed { columns, .. } = &self.centers { columns } else { &[] }
    }

    /// Roughly the multiply-adds that one kernel value takes.
    pub fn cost(&self) -> f64 {
        self.plan.as_ref().map_or(16.0, |plan| plan.cost)
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    /// The centers in blocks, none of which spans two of `groups`.
    pub(crate) fn pack<T: Float>(&self, groups: impl Iterator<Item = Range<usize>>) -> Packed<T> {
        let (Some(plan), Some(data)) = (self.plan(), self.rows()) else {
            return Packed { blocks: Vec::new(), extents: Vec::new() };
        };
        let (rows, all) = (Rows::beside(plan, data, || false), (0..data.len()).collect::<Vec<_>>());
        let engine = Engine::new(plan, &rows, Arch::new()).beside(data);
        let chunks = groups.flat_map(|group| all[group].chunks(plan.block_len()));
        let blocks = chunks.map(|chosen| Block::detached(engine, chosen)).collect();
        Packed { blocks, extents: rows.extents().collect() }
    }

    pub(crate) fn packed<T: Float>(&self) -> &Packed<T> {
        self.blocks.get::<T, _>(|| self.pack::<T>(std::iter::once(0..self.len())))
    }

    /// An error unless `queries` are of the kind and width that the centers are.
    pub fn accept(&self, queries: Data<'_>) -> Result<()> {
        if self.plan.is_some() && matches!(queries, Data::Precomputed(_)) {
            return Err(Error::Mismatch(
                "the model was trained on features, so it cannot take a precomputed matrix".into(),
            ));
        }
        Ok(self.shape().require(queries.shape())?)
    }

    /// An error unless query number `index` is finite and in the kernel's domain.
    pub(crate) fn check(&self, index: usize, row: Row<'_>, spare: &mut Spare) -> Result<()> {
        row.require_finite(index)?;
        Ok(self.plan().map_or(Ok(()), |plan| plan.form.check_domain(index, row, spare))?)
    }

    /// Some queries, checked and converted. Their engine must stand [beside](Engine::beside_from) `queries`.
    pub(crate) fn load<T: Float>(&self, plan: &Plan, queries: Data<'_>, range: Range<usize>) -> Result<Rows<T>> {
        let (mut rows, mut spare) = (Rows::room_beside(plan, queries, range.len()), Spare::default());
        queries.try_each_row(range, |index, row| {
            self.check(index, row, &mut spare).map(|()| rows.push(plan, row, &mut spare))
        })?;
        Ok(rows)
    }

    /// The kernel values of each query against each center, within the memory budget.
    pub fn cross<T: Float>(&self, queries: Data<'_>, compute: &Compute) -> Result<Matrix<T>> {
        let (rows, columns) = (queries.len(), self.len());
        let bytes = rows as f64 * columns as f64 * size_of::<T>() as f64;
        compute.afford(bytes, || format!("a {rows} x {columns} kernel matrix"), "take the rows in batches")?;
        let mut matrix = Matrix::zeros(rows, columns);
        self.fill(queries, 0..rows, matrix.values_mut(), compute)?;
        Ok(matrix)
    }

    /// Writes a row of kernel values for each query in `range`.
    ///
    /// # Panics
    /// If `out` has not one value for each of those queries and each center.
    pub fn fill<T: Float>(
        &self,
        queries: Data<'_>,
        range: Range<usize>,
        out: &mut [T],
        compute: &Compute,
    ) -> Result<()> {
        self.accept(queries)?;
        let (len, radii) = (self.len(), self.single_radii::<T>(compute));
        assert_eq!(out.len(), range.len() * len, "one value for each query and center");
        let (step, work) =
            (self.plan().map_or(64, |plan| plan.task_rows(range.len(), len)), self.cost() * out.len() as f64);
        let tasks = range.step_by(step).zip(out.chunks_mut((step * len).max(1)));
        compute
            .try_map(work, tasks, |(first, out)| self.fill_rows(queries, first, out, radii.as_deref(), compute))
            .map(drop)
    }

    /// Shows `step` the kernel values of every query, a panel of rows at a time while they are in
    /// cache, with the index of the panel's first row. Panels are shared among several states,
    /// whose number follows from the problem alone.
    pub fn fold_panels<T: Float, S: Send>(
        &self,
        queries: Data<'_>,
        compute: &Compute,
        start: impl Fn() -> S + Sync,
        step: impl Fn(&mut S, usize, MatRef<'_, T>) + Sync,
    ) -> Result<Vec<S>> {
        self.accept(queries)?;
        let (rows, len, radii) = (queries.len(), self.len().max(1), self.single_radii::<T>(compute));
        let height = self
            .plan()
            .map_or(0, |plan| plan.tile_rows::<T>())
            .max(((1 << 18) / (len * size_of::<T>())).next_multiple_of(16));
        let share = rows.div_ceil(64).next_multiple_of(height).max(height);
        compute.try_map(self.cost() * (rows * len) as f64, (0..rows).step_by(share), |start_row| {
            let (mut state, mut panel) =
                (start(), AVec::<T>::from_iter(0, std::iter::repeat_n(T::ZERO, height.min(rows) * self.len())));
            for first in (start_row..rows.min(start_row + share)).step_by(height) {
                let count = height.min(rows - first);
                self.fill_rows(queries, first, &mut panel[..count * self.len()], radii.as_deref(), compute)?;
                step(&mut state, first, MatRef::from_row_major_slice(&panel[..count * self.len()], count, self.len()));
            }
            Ok(state)
        })
    }

    /// How far queries may lie for `f32` tiles to fill an output in `T`; `None` if they may not.
    fn single_radii<T: Float>(&self, compute: &Compute) -> Option<Vec<f64>> {
        let packed = (size_of::<T>() == 4 && !compute.paths.double_only).then(|| self.packed::<f32>())?;
        let plan = self.plan()?;
        let magnitude = plan.error_bound(&packed.extents, 1.0).magnitude;
        let suits =
            |&stretch: &f64| ErrorBound { magnitude, ..plan.error_bound(&packed.extents, stretch) }.suits_entries();
        [1024.0, 4.0, 1.5, 1.0].into_iter().find(suits).map(|stretch| packed.radii(stretch))
    }

    /// Fills `out` with the kernel values of the queries from `first` on, on this thread.
    fn fill_rows<T: Float>(
        &self,
        queries: Data<'_>,
        first: usize,
        out: &mut [T],
        radii: Option<&[f64]>,
        compute: &Compute,
    ) -> Result<()> {
        let len = self.len();
        let range = first..first + out.len() / len.max(1);
        let Some(plan) = self.plan() else {
            return queries.try_each_row(range, |index, row| {
                let values = out[(index - first) * len..].iter_mut();
                values.zip(self.columns()).for_each(|(value, &column)| *value = T::narrow(row.get(column)));
                Ok(row.require_finite(index)?)
            });
        };
        let all: Vec<usize> = (0..range.len()).collect();
        let finite =
            match self.load_within(plan, queries, range.clone(), radii)? {
                Some(rows) => Engine::within(plan, &rows, compute).beside_from(queries, first).copy(
                    &all,
                    &self.packed::<f32>().blocks,
                    out,
                    len,
                ),
                None => Engine::within(plan, &self.load(plan, queries, range)?, compute)
                    .beside_from(queries, first)
                    .copy(&all, &self.packed::<f64>().blocks, out, len),
            };
        if finite { Ok(()) } else { Err(Error::Overflow) }
    }

    /// Some queries in `f32`, if there are `radii` and they lie within them.
    pub(crate) fn load_within(
        &self,
        plan: &Plan,
        queries: Data<'_>,
        range: Range<usize>,
        radii: Option<&[f64]>,
    ) -> Result<Option<Rows<f32>>> {
        let Some(radii) = radii else { return Ok(None) };
        let rows = self.load(plan, queries, range)?;
        let is_within = rows.extents().zip(radii).all(|(extent, &radius)| extent.radius <= radius);
        Ok(is_within.then_some(rows))
    }
}
