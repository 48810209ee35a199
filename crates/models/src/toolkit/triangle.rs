//! The QR factor of a design: what [`Sums`](super::sums::Sums) know of the rows, without squaring them.

use faer::{Mat, MatRef, Par};
use mercer_solvers::dense::product;
use mercer_solvers::least_squares::{self, Ridge, add_rows};

use super::design::Design;
use crate::core::{Context, Dataset, Result};

/// R with RᵀR = Σ weight z zᵀ, where z is 1, then a row's features less an origin, then its targets.
/// Past its first row and column, it is the factor of the centered rows.
pub struct Triangle {
    factor: Mat<f64>,
    /// Zeros if nothing is centered. The constant is then 0 too.
    origin: Vec<f64>,
    is_centered: bool,
}

impl Triangle {
    /// Factors the weighted rows of `design`, which are those of `dataset`, with any `targets`.
    pub fn new(
        design: &Design<'_>,
        dataset: &Dataset<'_>,
        targets: Option<MatRef<'_, f64>>,
        is_centered: bool,
        context: &Context,
    ) -> Result<Self> {
        let (width, rows) = (design.width(), dataset.rows_in_use());
        let size = 1 + width + targets.map_or(0, |targets| targets.ncols());
        context.compute.afford(
            120.0 * (size as f64).powi(2),
            || format!("least squares on {width} features"),
            "use fewer of them",
        )?;
        let origin = if is_centered { design.typical_row(&rows)? } else { vec![0.0; width] };
        let mut factor = Mat::zeros(size, size);
        // Without the constant, an empty first column would make faer shift the others up a row.
        factor[(0, 0)] = f64::from(!is_centered);
        for rows in rows.chunks((2 * size).max(1024)) {
            context.compute.proceed()?;
            let panel = design.panel(rows)?;
            let entry = |place: usize, column: usize| match (column.checked_sub(1), targets) {
                (None, _) => f64::from(is_centered),
                (Some(column), Some(targets)) if column >= width => targets[(rows[place], column - width)],
                (Some(column), _) => panel[(place, column)] - origin[column],
            };
            let roots: Vec<f64> = rows.iter().map(|&row| dataset.weight(row).sqrt()).collect();
            add_rows(&mut factor, Mat::from_fn(rows.len(), size, |i, j| roots[i] * entry(i, j)).as_ref());
        }
        Ok(Self { factor, origin, is_centered })
    }

    /// The square factor of the features.
    fn features(&self) -> MatRef<'_, f64> {
        self.factor.submatrix(1, 1, self.origin.len(), self.origin.len())
    }

    /// The mean of each feature and then of each target; zeros if nothing is centered.
    pub fn means(&self) -> Vec<f64> {
        let mean = |column: usize| {
            self.origin.get(column).unwrap_or(&0.0) + self.factor[(0, 1 + column)] / self.factor[(0, 0)]
        };
        (0..self.factor.ncols() - 1).map(|column| if self.is_centered { mean(column) } else { 0.0 }).collect()
    }

    /// The ridge regression of the targets on the features, and its intercepts.
    pub fn ridge(&self, alpha: f64) -> Result<(Ridge, Vec<f64>)> {
        let width = self.origin.len();
        let targets = self.factor.subrows(1, width).split_at_col(1 + width).1;
        let ridge = least_squares::ridge(self.features(), targets, alpha)?;
        let means = self.means();
        let shifts = product(MatRef::from_row_major_slice(&means[..width], 1, width), ridge.weights.as_ref(), Par::Seq);
        let intercepts = means[width..].iter().zip(shifts.row(0).iter()).map(|(mean, shift)| mean - shift).collect();
        Ok((ridge, intercepts))
    }

    /// The eigenvalues of the features' scatter, their vectors, and how many stand clear of rounding.
    pub fn principal_axes(&self) -> Result<(Vec<f64>, Mat<f64>, usize)> {
        let root = self.factor[(0, 0)];
        let size = |(column, mean): (faer::ColRef<'_, f64>, f64)| column.norm_l2().hypot(mean * root);
        let sizes: Vec<f64> = self.features().col_iter().zip(self.means()).map(size).collect();
        Ok(least_squares::principal_axes(self.features(), &sizes)?)
    }
}
