//! The rows on one side of the pairs, and the gradients that gather on them.

use std::ops::Range;

use faer::{Mat, MatRef};
use mercer_kernels::engine::{Compiled, Loops, measure_loops};
use mercer_kernels::form::Measure;
use mercer_kernels::maps::{DIFFERENCE_STEP, add_differences};
use mercer_kernels::{AnyMap, Data, Form, Matrix, RowBuf, Shape, Spare};

use super::tape::{Effects, Step, Tape, Trace};
use crate::{Compute, Result};

/// Some rows, as each leaf of a tape sees them.
pub(super) struct Side<'a> {
    pub tape: &'a Tape,
    pub compute: &'a Compute,
    data: Data<'a>,
    range: Range<usize>,
    /// For each leaf whose gradient is wanted, the rows' images.
    pub images: Vec<Option<Images>>,
    /// For each step that is a ratio, each row's size.
    pub sizes: Vec<Vec<f64>>,
}

pub(super) struct Images {
    /// A row for each row, less `origin`, and then a 1, which makes a product give row sums too.
    pub values: Mat<f64>,
    /// Keeps the products for a squared distance from cancelling. It is zero for other measures.
    origin: Vec<f64>,
    /// The typical size of each column, for differences.
    pub column_sizes: Vec<f64>,
}

/// What gathers on one side, for one weighted sum of kernel values.
pub(super) struct Gathered {
    /// Shaped like [`Images::values`]. See [`Side::finish`] for what it holds.
    pub by_images: Vec<Mat<f64>>,
    /// The derivatives by [`Side::sizes`].
    pub by_sizes: Vec<Vec<f64>>,
    pub effects: Vec<Effects>,
}

impl Gathered {
    pub fn add(&mut self, other: &Self) {
        for (own, other) in self.by_images.iter_mut().zip(&other.by_images) {
            *own += other;
        }
        for (own, other) in self.by_sizes.iter_mut().flatten().zip(other.by_sizes.iter().flatten()) {
            *own += other;
        }
    }
}

impl<'a> Side<'a> {
    /// The rows of `data`, with images for the leaves that are `wanted`.
    pub fn new(tape: &'a Tape, wanted: &[bool], data: Data<'a>, compute: &'a Compute) -> Result<Self> {
        let mut side = Self { tape, compute, data, range: 0..data.len(), images: Vec::new(), sizes: Vec::new() };
        for (leaf, &is_wanted) in tape.leaves.iter().zip(wanted) {
            let images = is_wanted.then(|| side.through(&leaf.maps)).transpose()?.map(|rows| {
                let is_centered = matches!(leaf.measure, Measure::SquaredDistance);
                let origin = medians(rows.view(), |value| if is_centered { value } else { 0.0 });
                Images::new(&rows, origin, column_sizes(rows.view()))
            });
            side.images.push(images);
        }
        Ok(side.with_sizes())
    }

    /// Some rows of `data`, to be paired with these.
    pub fn facing<'b>(&'b self, data: Data<'b>, range: Range<usize>) -> Result<Side<'b>> {
        let mut side = Side { data, range, images: Vec::new(), sizes: Vec::new(), ..*self };
        for (leaf, own) in self.tape.leaves.iter().zip(&self.images) {
            let rows = own.as_ref().map(|_| side.through(&leaf.maps)).transpose()?;
            let like =
                |(rows, own): (Matrix, &Images)| Images::new(&rows, own.origin.clone(), own.column_sizes.clone());
            side.images.push(rows.zip(own.as_ref()).map(like));
        }
        Ok(side.with_sizes())
    }

    fn with_sizes(mut self) -> Self {
        self.sizes = vec![Vec::new(); self.tape.steps.len()];
        if self.tape.has_ratios() {
            let own = self.trace_diagonal();
            for (sizes, step) in self.sizes.iter_mut().zip(&self.tape.steps) {
                if let Step::Relative(input, ratio) = step {
                    sizes.extend(own.values[*input].iter().map(|&value| size(&**ratio, value)));
                }
            }
        }
        self
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// The rows after `maps`, as a dense matrix.
    pub fn through(&self, maps: &[AnyMap]) -> Result<Matrix> {
        let shape = maps.iter().try_fold(self.data.shape(), |shape, map| map.width(shape).map(Shape::Numbers))?;
        let width = shape.width()?;
        let what = || format!("the gradients of {} rows of {width} columns", self.len());
        self.compute.afford(32.0 * self.len() as f64 * width as f64, what, "use fewer columns")?;
        let mut images = Matrix::zeros(self.len(), width);
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        for (place, index) in self.range.clone().enumerate() {
            let out = images.row_mut(place);
            AnyMap::through(maps, self.data.row(index, &mut buffer), &mut spare, &mut |image, spare| {
                spare.with(|dense, _| out.copy_from_slice(image.dense(dense)));
            });
        }
        Ok(images)
    }

    /// Zeros to gather on.
    pub fn blank(&self) -> Gathered {
        let like = |images: &Images| Mat::zeros(images.values.nrows(), images.values.ncols());
        Gathered {
            by_images: self.images.iter().map(|images| images.as_ref().map_or_else(Mat::new, like)).collect(),
            by_sizes: self.sizes.iter().map(|sizes| vec![0.0; sizes.len()]).collect(),
            effects: vec![Effects::default(); self.sizes.len()],
        }
    }

    /// The tape run forwards on each row paired with itself.
    fn trace_diagonal(&self) -> Trace<'a> {
        let mut trace = Trace::new(self.tape, self.compute.arch());
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        let mut measure = |leaf: usize, out: &mut [f64]| {
            let leaf = &self.tape.leaves[leaf];
            if matches!(leaf.measure, Measure::SquaredDistance | Measure::L1Distance) {
                return out.fill(0.0);
            }
            let form = Form::Measure(leaf.measure.clone());
            for (out, index) in out.iter_mut().zip(self.range.clone()) {
                let row = self.data.row(index, &mut buffer);
                AnyMap::through(&leaf.maps, row, &mut spare, &mut |row, spare| *out = form.pair(row, row, spare));
            }
        };
        trace.forward(self.len(), &mut measure, &|_, ratio, _, own| {
            let (value, [by_own, by_x, by_z]) = ratio.ratio_slopes([own, size(ratio, own), size(ratio, own)]);
            (value, [by_own + (by_x + by_z) * size_slope(ratio, own), 0.0, 0.0])
        });
        trace
    }

    /// Gathers the gradient of Σ weight k(x, x), and passes that by the sizes on to the images.
    fn gather_diagonal(&self, weights: &[f64], gathered: &mut Gathered) {
        let mut trace = self.trace_diagonal();
        let mut further = vec![Vec::new(); self.sizes.len()];
        for (step, by_sizes) in self.tape.steps.iter().zip(&gathered.by_sizes) {
            if let Step::Relative(input, ratio) = step {
                let pairs = by_sizes.iter().zip(&trace.values[*input]);
                further[*input] = pairs.map(|(by_size, &own)| by_size * size_slope(&**ratio, own)).collect();
            }
        }
        trace.weights()[..weights.len()].copy_from_slice(weights);
        trace.backward(&mut gathered.effects, &further);
        for (step, adjoints) in self.tape.steps.iter().zip(&trace.adjoints) {
            let &Step::Leaf(leaf) = step else { continue };
            let measure = &self.tape.leaves[leaf].measure;
            let Some(images) = &self.images[leaf] else { continue };
            if matches!(measure, Measure::SquaredDistance | Measure::L1Distance) {
                continue;
            }
            for (place, adjoint) in adjoints.iter().enumerate() {
                let mut row = images.row(place);
                let mut gradient = vec![0.0; row.len()];
                if let Measure::Rows(function) = measure {
                    add_differences(|row| function(row, row), &mut row, &images.column_sizes, &mut gradient);
                } else if let Some(loops) = measure_loops(measure) {
                    for (out, &value) in gradient.iter_mut().zip(&row) {
                        let (mut by_x, mut by_z) = ([0.0], [0.0]);
                        loops.term_slopes(pulp::Arch::Scalar, value, &[value], &mut by_x, &mut by_z);
                        *out = by_x[0] + by_z[0];
                    }
                }
                for (column, slope) in gradient.iter().enumerate() {
                    gathered.by_images[leaf][(place, column)] += adjoint * slope;
                }
            }
        }
    }

    /// Each step's effects, and the gradient by each wanted leaf's images. The sum gains a term
    /// for each row with itself, if there are `diagonal` weights.
    ///
    /// With G the derivative by a leaf's measures, a squared distance has gathered G (Z, 1), and its
    /// gradient is 2 (diag(G 1) X - G Z). Other measures have gathered the gradient itself.
    pub fn finish(&self, mut gathered: Gathered, diagonal: &[f64]) -> (Vec<Effects>, Vec<Option<Matrix>>) {
        if self.tape.has_ratios() || !diagonal.is_empty() {
            self.gather_diagonal(diagonal, &mut gathered);
        }
        let gradient = |leaf: usize| {
            let (images, sums) = (&self.images[leaf].as_ref()?.values, &gathered.by_images[leaf]);
            let width = images.ncols() - 1;
            Some(match self.tape.leaves[leaf].measure {
                Measure::SquaredDistance => {
                    Matrix::from_fn(self.len(), width, |i, j| 2.0 * (sums[(i, width)] * images[(i, j)] - sums[(i, j)]))
                }
                _ => sums.subcols(0, width).into(),
            })
        };
        let gradients = (0..self.images.len()).map(gradient).collect();
        (gathered.effects, gradients)
    }

    /// Turns a gradient by the rows after `maps` into one by the rows before the last of them.
    pub fn pull_back(&self, maps: &[AnyMap], by_images: &Matrix) -> Result<Matrix> {
        let Some((map, before)) = maps.split_last() else { return Ok(by_images.clone()) };
        let rows = self.through(before)?;
        let (sizes, mut spare) = (column_sizes(rows.view()), Spare::default());
        let mut by_rows = Matrix::zeros(rows.nrows(), rows.ncols());
        for row in 0..rows.nrows() {
            map.pull_back(rows.row(row), &sizes, by_images.row(row), by_rows.row_mut(row), &mut spare);
        }
        Ok(by_rows)
    }

    /// The gradient by the rows themselves, from those by every leaf's images.
    pub fn by_rows(&self, by_images: Vec<Option<Matrix>>) -> Result<Matrix> {
        let mut total = Matrix::zeros(self.len(), self.data.shape().width()?);
        for (leaf, gradient) in self.tape.leaves.iter().zip(by_images) {
            let Some(mut gradient) = gradient else { continue };
            for end in (1..=leaf.maps.len()).rev() {
                gradient = self.pull_back(&leaf.maps[..end], &gradient)?;
            }
            total.values_mut().iter_mut().zip(gradient.values()).for_each(|(sum, slope)| *sum += slope);
        }
        Ok(total)
    }
}

impl Images {
    fn new(rows: &Matrix, origin: Vec<f64>, column_sizes: Vec<f64>) -> Self {
        let entry = |i, j| origin.get(j).map_or(1.0, |origin| rows[(i, j)] - origin);
        Self { values: Mat::from_fn(rows.nrows(), rows.ncols() + 1, entry), origin, column_sizes }
    }

    /// One row, without its final 1.
    pub fn row(&self, row: usize) -> Vec<f64> {
        self.values.row(row).iter().copied().take(self.origin.len()).collect()
    }
}

/// The median of `measure` in each column, over a sample of the rows.
fn medians(rows: MatRef<'_, f64>, measure: impl Fn(f64) -> f64) -> Vec<f64> {
    let median = |column: faer::ColRef<'_, f64>| {
        let step = rows.nrows().div_ceil(15).max(1);
        let mut values: Vec<f64> = (0..rows.nrows()).step_by(step).map(|row| measure(column[row])).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.get(values.len() / 2).copied().unwrap_or(0.0)
    };
    rows.col_iter().map(median).collect()
}

/// Each column's median size, or 1 where that is 0.
fn column_sizes(rows: MatRef<'_, f64>) -> Vec<f64> {
    medians(rows, f64::abs).into_iter().map(|size| if size > 0.0 { size } else { 1.0 }).collect()
}

fn size(ratio: &dyn Compiled, own: f64) -> f64 {
    Loops::<f64>::size(ratio, own)
}

/// A size is plain `f64` code, so its derivative is a difference.
fn size_slope(ratio: &dyn Compiled, own: f64) -> f64 {
    let step = DIFFERENCE_STEP * own;
    if step == 0.0 { 0.0 } else { (size(ratio, own + step) - size(ratio, own - step)) / (2.0 * step) }
}
