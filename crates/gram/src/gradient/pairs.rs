//! Runs a tape over tiles of pairs, and gathers gradients on both of their sides.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::engine::measure_loops;
use mercer_kernels::form::Measure;
use mercer_kernels::maps::add_differences;

use super::side::{Gathered, Images, Side};
use super::tape::{Step, Trace, combine, dot};
use crate::engine::{Block, Buffers, Engine};

/// The rows of a tile: enough for faer's product, and few enough to stay in the second cache.
const TILE_ROWS: usize = 48;

/// The weights of one or more sums of kernel values.
pub(super) trait Weights {
    /// Whether the sum has a weight on any pair of these rows and columns.
    fn covers(&self, sum: usize, rows: &Range<usize>, columns: &Range<usize>) -> bool;
    /// Writes the sum's weights for one row.
    fn write(&self, sum: usize, row: usize, columns: Range<usize>, out: &mut [f64]);
}

/// Every row of `x` with every row of `z`.
pub(super) struct Pairs<'a> {
    pub engine: Engine<'a, f64>,
    pub x: &'a Side<'a>,
    /// The engine's number for the first row of `x`.
    pub first: usize,
    pub z: &'a Side<'a>,
    /// The rows of `z`, in order.
    pub blocks: &'a [Block<f64>],
}

impl Pairs<'_> {
    /// Adds to what has gathered on `x` for each sum, and on `z` unless `on_z` is empty.
    pub fn gather(&self, weights: &dyn Weights, on_x: &mut [Gathered], on_z: &mut [Gathered]) {
        let mut trace = Trace::new(self.x.tape, self.engine.arch);
        let mut start = 0;
        for block in self.blocks {
            let columns = start..start + block.len;
            start = columns.end;
            for top in (0..self.x.len()).step_by(TILE_ROWS) {
                let rows = top..self.x.len().min(top + TILE_ROWS);
                let sums: Vec<usize> = (0..on_x.len()).filter(|&sum| weights.covers(sum, &rows, &columns)).collect();
                if !sums.is_empty() {
                    self.forward(&mut trace, &rows, block, columns.start);
                }
                for sum in sums {
                    for (row, line) in rows.clone().zip(trace.weights().chunks_mut(block.len)) {
                        weights.write(sum, row, columns.clone(), line);
                    }
                    trace.backward(&mut on_x[sum].effects, &[]);
                    self.gather_tile(&mut trace, (&rows, &mut on_x[sum]), (&columns, on_z.get_mut(sum)));
                }
            }
        }
    }

    fn forward(&self, trace: &mut Trace<'_>, rows: &Range<usize>, block: &Block<f64>, first_column: usize) {
        let own: Vec<usize> = rows.clone().map(|row| self.first + row).collect();
        let mut measure = |leaf: usize, out: &mut [f64]| {
            Buffers::local(|buffers| {
                buffers.with(own.len() * block.stride(), |padded: &mut [f64], buffers| {
                    self.engine.leaf(leaf, &own, block, padded, buffers);
                    for (out, line) in out.chunks_mut(block.len).zip(padded.chunks(block.stride())) {
                        out.copy_from_slice(&line[..block.len]);
                    }
                })
            })
        };
        trace.forward(own.len() * block.len, &mut measure, &|step, ratio, entry, value| {
            let x_size = self.x.sizes[step][rows.start + entry / block.len];
            let z_size = self.z.sizes[step][first_column + entry % block.len];
            ratio.ratio_slopes([value, x_size, z_size])
        });
    }

    fn gather_tile(
        &self,
        trace: &mut Trace<'_>,
        (rows, on_x): (&Range<usize>, &mut Gathered),
        (columns, mut on_z): (&Range<usize>, Option<&mut Gathered>),
    ) {
        for (index, step) in self.x.tape.steps.iter().enumerate() {
            let adjoints = &mut trace.adjoints[index];
            if let Step::Relative(..) = step {
                let [_, by_x, by_z] = &trace.slopes[index];
                for (entry, adjoint) in adjoints.iter().enumerate() {
                    on_x.by_sizes[index][rows.start + entry / columns.len()] += adjoint * by_x[entry];
                    if let Some(on_z) = &mut on_z {
                        on_z.by_sizes[index][columns.start + entry % columns.len()] += adjoint * by_z[entry];
                    }
                }
            }
            let &Step::Leaf(leaf) = step else { continue };
            let (Some(x), Some(z)) = (&self.x.images[leaf], &self.z.images[leaf]) else { continue };
            let measure = &self.x.tape.leaves[leaf].measure;
            if let Measure::SquaredDistance = measure {
                // Rows that meet add nothing, but the products would leave their rounding.
                combine(self.engine.arch, adjoints, &trace.values[index], |a, d2| if d2 > 0.0 { a } else { 0.0 });
            }
            let tile = Tile { adjoints, x, rows: rows.clone(), z, columns: columns.clone() };
            let by_x = on_x.by_images[leaf].subrows_mut(rows.start, rows.len());
            let by_z = on_z.as_mut().map(|on_z| on_z.by_images[leaf].subrows_mut(columns.start, columns.len()));
            match measure {
                Measure::Dot | Measure::SquaredDistance => tile.by_products(by_x, by_z),
                Measure::Rows(function) => tile.by_differences(&**function, by_x, by_z),
                _ => tile.by_terms(measure, self.engine.arch, by_x, by_z),
            }
        }
    }
}

/// The derivatives by one leaf's measures of some pairs, row after row.
struct Tile<'a> {
    adjoints: &'a [f64],
    x: &'a Images,
    rows: Range<usize>,
    z: &'a Images,
    columns: Range<usize>,
}

impl Tile<'_> {
    fn by_products(&self, by_x: MatMut<'_, f64>, by_z: Option<MatMut<'_, f64>>) {
        let (rows, columns) = (&self.rows, &self.columns);
        let tile = MatRef::from_row_major_slice(self.adjoints, rows.len(), columns.len());
        matmul(by_x, Accum::Add, tile, self.z.values.subrows(columns.start, columns.len()), 1.0, Par::Seq);
        if let Some(by_z) = by_z {
            matmul(by_z, Accum::Add, tile.transpose(), self.x.values.subrows(rows.start, rows.len()), 1.0, Par::Seq);
        }
    }

    fn by_terms(
        &self,
        measure: &Measure,
        arch: pulp::Arch,
        mut by_x: MatMut<'_, f64>,
        mut by_z: Option<MatMut<'_, f64>>,
    ) {
        let Some(loops) = measure_loops(measure) else { return };
        let len = self.columns.len();
        let (mut x_slopes, mut z_slopes, mut z_sums) = (vec![0.0; len], vec![0.0; len], vec![0.0; len]);
        for coordinate in 0..by_x.ncols() - 1 {
            let zs = &self.z.values.col_as_slice(coordinate)[self.columns.clone()];
            z_sums.fill(0.0);
            for (place, adjoints) in self.adjoints.chunks(len).enumerate() {
                let x = self.x.values[(self.rows.start + place, coordinate)];
                loops.term_slopes(arch, x, zs, &mut x_slopes, &mut z_slopes);
                by_x[(place, coordinate)] += dot(adjoints, &x_slopes);
                combine(arch, &mut z_slopes, adjoints, |a, b| a * b);
                combine(arch, &mut z_sums, &z_slopes, |a, b| a + b);
            }
            if let Some(by_z) = &mut by_z {
                z_sums.iter().enumerate().for_each(|(place, sum)| by_z[(place, coordinate)] += sum);
            }
        }
    }

    /// A closure cannot run on dual numbers, so it is differenced.
    fn by_differences(
        &self,
        function: &dyn Fn(&[f64], &[f64]) -> f64,
        by_x: MatMut<'_, f64>,
        by_z: Option<MatMut<'_, f64>>,
    ) {
        let tile = MatRef::from_row_major_slice(self.adjoints, self.rows.len(), self.columns.len());
        let xs: Vec<Vec<f64>> = self.rows.clone().map(|row| self.x.row(row)).collect();
        let zs: Vec<Vec<f64>> = self.columns.clone().map(|row| self.z.row(row)).collect();
        // A kernel is symmetric, so the two sides differ only in the tile's direction.
        for (out, tile, own, others) in [(Some(by_x), tile, &xs, &zs), (by_z, tile.transpose(), &zs, &xs)] {
            let Some(mut out) = out else { continue };
            for (place, row) in own.iter().enumerate() {
                let sum = |row: &[f64]| {
                    others.iter().zip(tile.row(place).iter()).map(|(other, weight)| weight * function(row, other)).sum()
                };
                let mut gradient = vec![0.0; row.len()];
                add_differences(sum, &mut row.clone(), &self.z.column_sizes, &mut gradient);
                gradient.iter().enumerate().for_each(|(column, slope)| out[(place, column)] += slope);
            }
        }
    }
}
