//! Sums of squares and products: all that least squares and PCA need to know of the rows.

use faer::{Mat, MatRef, Par};
use mercer_kernels::Matrix;
use mercer_solvers::dense::{Cholesky, add_squares};
use serde::{Deserialize, Serialize};

use crate::core::{Context, Result};
use crate::toolkit::design::Design;

/// The lower triangle of Σ weight z zᵀ, where z is a row's features less an origin, then its
/// targets, then 1. Sums over the same origin add up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sums {
    /// A point near the features' mean, which keeps centering from cancelling digits.
    pub(crate) origin: Vec<f64>,
    pub(crate) products: Matrix,
}

impl Sums {
    /// Empty sums about `origin`, with this many targets.
    pub fn new(origin: Vec<f64>, targets: usize, context: &Context) -> Result<Self> {
        let (width, size) = (origin.len(), origin.len() + targets + 1);
        context.compute.afford(
            40.0 * (size as f64).powi(2),
            || format!("a model on {width} features or centers"),
            "use fewer of them",
        )?;
        Ok(Self { origin, products: Matrix::zeros(size, size) })
    }

    fn width(&self) -> usize {
        self.origin.len()
    }

    /// The number of targets.
    pub fn targets(&self) -> usize {
        self.products.nrows() - self.width() - 1
    }

    /// The total weight.
    pub fn weight(&self) -> f64 {
        self.products.values().last().copied().unwrap_or(0.0)
    }

    /// Adds some `rows` of the design, each with `weight(row)` and its row of `targets`.
    pub fn add(
        &mut self,
        design: &Design<'_>,
        rows: &[usize],
        weight: impl Fn(usize) -> f64 + Sync,
        targets: Option<MatRef<'_, f64>>,
        context: &Context,
    ) -> Result<()> {
        let (width, size) = (self.width(), self.products.nrows());
        let height = ((1 << 18) / size).max(1024);
        context.solving((rows.len() * size * size) as f64, |resources| {
            let [mut panel, mut scaled] = [width, size].map(|columns| Matrix::zeros(height.min(rows.len()), columns));
            for rows in rows.chunks(height) {
                context.compute.proceed()?;
                design.write_panel(rows, &mut panel.values_mut()[..rows.len() * width])?;
                let tasks = rows.chunks(128).zip(scaled.values_mut().chunks_mut(128 * size)).enumerate();
                context.compute.map(20.0 * (rows.len() * size) as f64, tasks, |(task, (rows, outputs))| {
                    for ((place, &row), output) in (128 * task..).zip(rows).zip(outputs.chunks_mut(size)) {
                        let (root, (own, rest)) = (weight(row).sqrt(), output.split_at_mut(width));
                        own.iter_mut()
                            .zip(panel.row(place).iter().zip(&self.origin))
                            .for_each(|(out, (value, origin))| *out = root * (value - origin));
                        let targets = targets.iter().flat_map(|targets| targets.row(row).iter()).chain(&[1.0]);
                        rest.iter_mut().zip(targets).for_each(|(out, value)| *out = root * value);
                    }
                });
                // Seen transposed, the row-major matrix has the column order that faer likes.
                add_squares(
                    self.products.view_mut().transpose_mut(),
                    scaled.view().subrows(0, rows.len()),
                    resources.par,
                );
            }
            Ok(())
        })
    }

    fn product(&self, i: usize, j: usize) -> f64 {
        self.products[(i.min(j), i.max(j))]
    }

    /// The mean of feature or target number `index`, with features counted first.
    pub fn mean(&self, index: usize) -> f64 {
        self.origin.get(index).unwrap_or(&0.0) + self.product(index, self.products.nrows() - 1) / self.weight()
    }

    /// The features' sums of products with themselves and with the targets: about the mean if
    /// `center`, and otherwise about the origin.
    pub fn scatter(&self, center: bool) -> (Mat<f64>, Mat<f64>) {
        let (width, last) = (self.width(), self.products.nrows() - 1);
        let totals: Vec<f64> =
            (0..last).map(|i| if center { self.product(i, last) / self.weight().sqrt() } else { 0.0 }).collect();
        let entry = |i, j| self.product(i, j) - totals[i] * totals[j];
        (Mat::from_fn(width, width, entry), Mat::from_fn(width, self.targets(), |i, j| entry(i, width + j)))
    }

    /// The intercepts that go with these weights on the features.
    pub fn intercepts(&self, weights: MatRef<'_, f64>, has_intercept: bool) -> Vec<f64> {
        let intercept = |j: usize| {
            self.mean(self.width() + j) - (0..self.width()).map(|i| self.mean(i) * weights[(i, j)]).sum::<f64>()
        };
        (0..weights.ncols()).map(|j| if has_intercept { intercept(j) } else { 0.0 }).collect()
    }

    /// An estimate of the features' scatter from about `count` rows, taken with chances that follow
    /// their weight and [leverage](Design::leverage_scores), and weighted to make up for it.
    pub fn sampled_scatter(
        design: &Design<'_>,
        origin: Vec<f64>,
        weights: &[f64],
        count: usize,
        context: &Context,
    ) -> Result<Mat<f64>> {
        let mut sums = Self::new(origin, 0, context)?;
        sums.add_sample(design, weights, &design.leverage_scores()?, count, context)?;
        Ok(sums.scatter(false).0)
    }

    /// Adds such a sample, given the `leverages`. If no more than `count` rows have weight, it adds them all.
    pub fn add_sample(
        &mut self,
        design: &Design<'_>,
        weights: &[f64],
        leverages: &[f64],
        count: usize,
        context: &Context,
    ) -> Result<()> {
        let mut sample: Vec<usize> = (0..design.rows()).filter(|&row| weights[row] > 0.0).collect();
        let importance = |row: usize| leverages[row] * weights[row];
        let step = sample.iter().map(|&row| importance(row)).sum::<f64>() / count as f64;
        let takes_all = sample.len() <= count;
        let chance = |row: usize| if takes_all { 1.0 } else { (importance(row) / step).min(1.0) };
        let mut owed = 0.5;
        sample.retain(|&row| {
            owed = owed % 1.0 + chance(row);
            owed >= 1.0
        });
        self.add(design, &sample, |row| weights[row] / chance(row), None, context)
    }
}

/// A positive semi-definite matrix, scaled to a unit diagonal and factored, so that the units of
/// the features do not decide which of them count as dependent.
pub struct EquilibratedCholesky {
    scales: Vec<f64>,
    pub(crate) factor: Cholesky,
}

impl EquilibratedCholesky {
    /// Factors a matrix from its lower triangle.
    pub fn new(matrix: Mat<f64>, par: Par) -> Result<Self> {
        Self::truncated(matrix, 0.0, par)
    }

    /// The same, where a feature that the others explain to `share` counts as dependent.
    pub fn truncated(mut matrix: Mat<f64>, share: f64, par: Par) -> Result<Self> {
        let scales: Vec<f64> = (0..matrix.nrows())
            .map(|i| if matrix[(i, i)] > 0.0 { matrix[(i, i)].sqrt().recip() } else { 0.0 })
            .collect();
        for (j, outer) in scales.iter().enumerate() {
            matrix.col_as_slice_mut(j).iter_mut().zip(&scales).for_each(|(entry, scale)| *entry *= scale * outer);
        }
        Ok(Self { scales, factor: Cholesky::pivoted(matrix, share, par)? })
    }

    /// The least that a feature has which the others do not explain; 0 if one is dependent.
    pub fn least_pivot(&self) -> f64 {
        let pivots = self.factor.remainders().zip(self.factor.pivots());
        let least = pivots.map(|(remainder, &pivot)| remainder / self.scales[pivot].powi(2)).reduce(f64::min);
        least.filter(|_| self.factor.pivots().len() == self.scales.len()).unwrap_or(0.0)
    }

    /// T with Tᵀ A T = I, and a column for each feature that is not dependent.
    pub fn whitener(&self, par: Par) -> Mat<f64> {
        let inverse = self.factor.inverse_factor(par);
        let mut whitener = Mat::zeros(self.scales.len(), inverse.ncols().max(1));
        for (column, &pivot) in inverse.col_iter().zip(self.factor.pivots()) {
            whitener
                .row_mut(pivot)
                .iter_mut()
                .zip(column.iter())
                .for_each(|(to, from)| *to = self.scales[pivot] * from);
        }
        whitener
    }

    /// A solution that is zero on the dependent features.
    pub fn solve(&self, vectors: MatRef<'_, f64>) -> Mat<f64> {
        let scaled = |vectors: MatRef<'_, f64>| {
            Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| self.scales[i] * vectors[(i, j)])
        };
        scaled(self.factor.solve(scaled(vectors).as_ref(), Par::Seq).as_ref())
    }
}
