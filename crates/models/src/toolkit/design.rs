//! A matrix with a row for each sample and a column for each feature, used only through products.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use mercer_gram::{Basis, Compute, Expansion, Gram, Reuse};
use mercer_kernels::{AnyMap, Data, Float, Matrix, OwnedData, Row, RowBuf};
use mercer_solvers::Precision;
use mercer_solvers::dense::{add_scaled, product};

use crate::core::error::consistent;
use crate::core::{Error, Result};

/// X: the rows themselves, their features, or their kernel values against some centers. Its columns may
/// then be [rotated](Design::rotated).
pub struct Design<'a> {
    data: Data<'a>,
    basis: Option<&'a Basis>,
    /// X in `f64`, where that is quicker than `data`: widened rows, features, or [kept](Design::kept) kernel values.
    stored: Option<OwnedData>,
    /// The number of columns before any rotation.
    width: usize,
    rotation: Option<&'a Matrix>,
    compute: &'a Compute,
}

/// Changes one row's values in place, given the row's index.
pub type Adjust<'a> = &'a (dyn Fn(usize, &mut [f64]) + Sync);

impl<'a> Design<'a> {
    /// Numeric rows, which are checked.
    pub fn of_rows(data: Data<'a>, compute: &'a Compute) -> Result<Self> {
        if let Data::Precomputed(_) = data {
            return Err(Error::Unsupported("a primal model needs numeric features, not a precomputed matrix".into()));
        }
        let width = data.shape().width()?;
        afford_weights(width, 1, compute)?;
        data.require_finite()?;
        let stored = match data {
            Data::F32(rows) => Some(OwnedData::F64(Matrix::from_fn(rows.nrows(), width, |i, j| rows[(i, j)].into()))),
            _ => None,
        };
        Ok(Self { data, basis: None, stored, width, rotation: None, compute })
    }

    /// The image of the rows under `map`, which is stored; without one, the rows themselves.
    pub fn of_features(data: Data<'a>, map: Option<&AnyMap>, compute: &'a Compute) -> Result<Self> {
        let Some(map) = map else { return Self::of_rows(data, compute) };
        let (rows, width) = (data.len(), map.width(data.shape())?);
        compute.afford(
            8.0 * rows as f64 * width as f64,
            || format!("{width} features of {rows} rows"),
            "take fewer rows at a time",
        )?;
        Ok(Self { data, basis: None, stored: Some(map.transform(data)?), width, rotation: None, compute })
    }

    /// X `rotation`, if there is one.
    pub fn rotated(self, rotation: Option<&'a Matrix>) -> Result<Self> {
        let fits = rotation.is_none_or(|rotation| rotation.nrows() == self.width && rotation.ncols() > 0);
        consistent(fits, "one row of a rotation for each column").map(|()| Self { rotation, ..self })
    }

    fn rotate(&self, vectors: MatRef<'_, f64>) -> Option<Mat<f64>> {
        self.rotation.map(|rotation| product(rotation.view(), vectors, Par::Seq))
    }

    /// X where the Gram matrix is X Xᵀ, and two products with X are quicker than one with it.
    pub fn behind(gram: &'a Gram<'a>) -> Option<Self> {
        gram.kernel().filter(|kernel| kernel.form().is_linear())?;
        let design = Self::of_rows(gram.data(), gram.compute()).ok()?;
        (design.cost() < 3.0 * (gram.len() as f64).powi(2)).then_some(design)
    }

    /// The kernel values of `data` against `basis`.
    pub fn of_kernel(data: Data<'a>, basis: &'a Basis, compute: &'a Compute) -> Self {
        Self { data, basis: Some(basis), stored: None, width: basis.len(), rotation: None, compute }
    }

    /// Keeps kernel values for many products, if they fit half of the budget and take longer to
    /// compute than to read.
    pub fn kept(self) -> Result<Self> {
        let bytes = (self.rows() * self.width).saturating_mul(size_of::<f64>());
        let fits = || 2 * bytes as u128 <= self.compute.memory as u128 && self.compute.grant_cache(bytes) == bytes;
        match self.basis {
            Some(basis) if self.compute.is_worth(Reuse::Stream, basis.cost()) && fits() => {
                Ok(Self { stored: Some(OwnedData::F64(basis.cross(self.data, self.compute)?)), ..self })
            }
            _ => Ok(self),
        }
    }

    /// The centers, if X is computed from them in each product.
    fn computed(&self) -> Option<&'a Basis> {
        self.basis.filter(|_| self.stored.is_none())
    }

    /// X itself before any rotation, if it is not computed in each product.
    pub fn values(&self) -> Data<'_> {
        self.stored.as_ref().map_or(self.data, OwnedData::view)
    }

    /// Lends the design of some ascending `rows` to `work`.
    pub fn with_rows<R>(&self, rows: &[usize], work: impl FnOnce(&Design<'_>) -> R) -> R {
        if rows.len() == self.rows() {
            return work(self);
        }
        let chosen = self.values().select(rows);
        let Self { width, rotation, compute, .. } = *self;
        work(&Design { data: chosen.view(), basis: self.computed(), stored: None, width, rotation, compute })
    }

    /// The rows that are `needed`, or all rows if it would take longer to copy those than to read the others.
    pub(crate) fn rows_to_read(&self, needed: impl Fn(usize) -> bool) -> Vec<usize> {
        let rows: Vec<usize> = (0..self.rows()).filter(|&row| needed(row)).collect();
        let most = if self.computed().is_some() { 0.8 } else { 0.2 };
        if rows.len() as f64 > most * self.rows() as f64 { (0..self.rows()).collect() } else { rows }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.data.len()
    }

    /// The number of columns.
    pub fn width(&self) -> usize {
        self.rotation.map_or(self.width, Matrix::ncols)
    }

    /// Roughly the multiply-adds in a product with one vector.
    pub fn cost(&self) -> f64 {
        match (self.computed(), self.values()) {
            (Some(basis), _) => basis.cost() * (self.rows() * self.width) as f64,
            (None, Data::Sparse(rows)) => 40.0 * rows.parts().2.len() as f64 + 8.0 * self.width as f64,
            (None, _) => 8.0 * (self.rows() * self.width) as f64,
        }
    }

    /// Some rows of X.
    pub fn panel(&self, rows: &[usize]) -> Result<Matrix> {
        let mut panel = Matrix::zeros(rows.len(), self.width());
        self.write_panel(rows, panel.values_mut()).map(|()| panel)
    }

    /// Writes some rows of X, one after the other.
    pub fn write_panel(&self, rows: &[usize], out: &mut [f64]) -> Result<()> {
        let Some(rotation) = self.rotation else { return self.write_unrotated(rows, out) };
        let height = ((1 << 20) / self.width).clamp(1, 256);
        let tasks = rows.chunks(height).zip(out.chunks_mut(height * rotation.ncols()));
        let rotated = self.compute.try_map((rows.len() * rotation.values().len()) as f64, tasks, |(rows, out)| {
            let mut panel = Matrix::zeros(rows.len(), self.width);
            self.write_unrotated(rows, panel.values_mut()).map(|()| multiply(panel.view(), rotation.view(), out))
        });
        rotated.map(drop)
    }

    /// The median of each column over a sample of `rows`. Unlike the mean, it ignores an outlier.
    pub fn typical_row(&self, rows: &[usize]) -> Result<Vec<f64>> {
        let sample = self.panel(&rows.iter().copied().step_by(rows.len().div_ceil(63)).collect::<Vec<_>>())?;
        let median = |column: faer::ColRef<'_, f64>| {
            let mut values: Vec<f64> = column.iter().copied().collect();
            *values.select_nth_unstable_by(sample.nrows() / 2, f64::total_cmp).1
        };
        Ok(sample.view().col_iter().map(median).collect())
    }

    fn write_unrotated(&self, rows: &[usize], out: &mut [f64]) -> Result<()> {
        match (self.computed(), self.values(), rows) {
            (Some(basis), data, &[first, .., last]) if rows.is_sorted_by(|a, b| a + 1 == *b) => {
                basis.fill(data, first..last + 1, out, self.compute)?
            }
            (Some(basis), data, _) => basis.fill(data.select(rows).view(), 0..rows.len(), out, self.compute)?,
            (None, data, _) => {
                let (mut buffer, mut dense) = (RowBuf::default(), RowBuf::default());
                for (&row, out) in rows.iter().zip(out.chunks_mut(self.width.max(1))) {
                    out.copy_from_slice(data.row(row, &mut buffer).dense(&mut dense));
                }
            }
        }
        Ok(())
    }

    /// Adds `weight` times a row of X to a row of `sums`, for each (row, group, weight).
    pub fn add_rows(&self, terms: &[(usize, usize, f64)], sums: &mut Matrix) -> Result<()> {
        let mut buffer = RowBuf::default();
        for terms in terms.chunks(1024) {
            self.compute.proceed()?;
            // Terms that follow one another and share a row compute it once.
            let by_row = || terms.chunk_by(|a, b| a.0 == b.0);
            let rows: Vec<usize> = by_row().map(|terms| terms[0].0).collect();
            let is_made = self.computed().is_some() || self.rotation.is_some();
            let panel = is_made.then(|| self.panel(&rows)).transpose()?;
            for (place, &(row, group, weight)) in
                by_row().enumerate().flat_map(|(place, terms)| std::iter::repeat(place).zip(terms))
            {
                let sums = sums.row_mut(group);
                match panel
                    .as_ref()
                    .map_or_else(|| self.values().row(row, &mut buffer), |panel| panel.row(place).into())
                {
                    Row::Dense(values) => add_times(sums, weight, values),
                    row => row.entries().for_each(|(column, value)| sums[column] += weight * value),
                }
            }
        }
        Ok(())
    }

    /// X `vectors`.
    pub fn times(&self, vectors: MatRef<'_, f64>) -> Result<Matrix> {
        self.rows_times(&(0..self.rows()).collect::<Vec<_>>(), vectors)
    }

    /// Some ascending rows of X, times `vectors`.
    pub fn rows_times(&self, rows: &[usize], vectors: MatRef<'_, f64>) -> Result<Matrix> {
        let rotated = self.rotate(vectors);
        let vectors = rotated.as_ref().map_or(vectors, Mat::as_ref);
        let (count, is_all) = (vectors.ncols(), rows.len() == self.rows());
        if let Some(basis) = self.computed() {
            let chosen = (!is_all).then(|| self.data.select(rows));
            let queries = chosen.as_ref().map_or(self.data, OwnedData::view);
            return Ok(Expansion::new(basis.clone(), vectors.into(), 1.0)?.evaluate(queries, self.compute)?);
        }
        let (mut out, by_feature) = (Matrix::zeros(rows.len(), count), Matrix::from(vectors));
        let step = if is_all { self.share() } else { self.panel_height() };
        let tasks = rows.chunks(step).zip(out.values_mut().chunks_mut(step * count));
        self.compute.try_map(self.cost() * rows.len() as f64 / self.rows() as f64, tasks, |(rows, out)| {
            match self.values() {
                Data::F64(all) if is_all => multiply(all.subrows(rows[0], rows.len()), vectors, out),
                Data::F64(all) => multiply(Matrix::gather(all, rows).view(), vectors, out),
                Data::Sparse(all) => {
                    for (&row, out) in rows.iter().zip(out.chunks_mut(count)) {
                        all.row(row)
                            .entries()
                            .for_each(|(column, value)| add_times(out, value, by_feature.row(column)));
                    }
                }
                _ => unreachable!("rows of numbers are dense or sparse"),
            }
            Ok::<_, Error>(())
        })?;
        Ok(out)
    }

    /// Xᵀ `vectors`.
    pub fn transposed_times(&self, vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let copy: Adjust<'_> =
            &|row, output| output.iter_mut().zip(vectors.row(row).iter()).for_each(|(to, from)| *to = *from);
        self.pass(None, vectors.ncols(), copy, Precision::Double)
    }

    /// Xᵀ adjust(X `vectors`), in one pass: each panel of X serves both products while it is in
    /// cache. Without `vectors`, `adjust` starts from `count` zeros.
    pub fn pass(
        &self,
        vectors: Option<MatRef<'_, f64>>,
        count: usize,
        adjust: Adjust<'_>,
        precision: Precision,
    ) -> Result<Mat<f64>> {
        afford_weights(self.width, count, self.compute)?;
        let given = vectors;
        let rotated = vectors.and_then(|vectors| self.rotate(vectors));
        let vectors = rotated.as_ref().map(Mat::as_ref).or(vectors);
        let fits_single = vectors.is_some_and(|vectors| (1e-15..1e15).contains(&vectors.norm_max()));
        let parts = match (self.computed(), self.values()) {
            (Some(basis), ..) if precision == Precision::Single && fits_single => {
                self.kernel_pass::<f32>(basis, vectors, count, adjust)?
            }
            (Some(basis), ..) => self.kernel_pass::<f64>(basis, vectors, count, adjust)?,
            (None, Data::F64(rows)) => {
                self.compute.try_map(self.cost(), (0..self.rows()).step_by(self.share()), |start| {
                    let (mut sum, end, height) =
                        (Matrix::zeros(self.width, count), self.rows().min(start + self.share()), self.panel_height());
                    for first in (start..end).step_by(height) {
                        add_panel(&mut sum, first, rows.subrows(first, height.min(end - first)), vectors, adjust);
                    }
                    Ok::<_, Error>(sum)
                })?
            }
            (None, Data::Sparse(rows)) => {
                let mut outputs = given.map_or(Ok(Matrix::zeros(self.rows(), count)), |vectors| self.times(vectors))?;
                let mut sum = Matrix::zeros(self.width, count);
                for row in 0..self.rows() {
                    adjust(row, outputs.row_mut(row));
                    rows.row(row)
                        .entries()
                        .for_each(|(column, value)| add_times(sum.row_mut(column), value, outputs.row(row)));
                }
                vec![sum]
            }
            _ => unreachable!("rows of numbers are dense or sparse"),
        };
        let mut total = Mat::zeros(self.width, count);
        parts.iter().for_each(|part| add_scaled(total.as_mut(), 1.0, part.view()));
        Ok(self
            .rotation
            .map_or_else(|| total.clone(), |rotation| product(rotation.view().transpose(), total.as_ref(), Par::Seq)))
    }

    fn kernel_pass<T: Float>(
        &self,
        basis: &Basis,
        vectors: Option<MatRef<'_, f64>>,
        count: usize,
        adjust: Adjust<'_>,
    ) -> Result<Vec<Matrix>> {
        let vectors = vectors.map(|vectors| Mat::from_fn(self.width, count, |i, j| T::narrow(vectors[(i, j)])));
        let step = |sum: &mut Matrix, first, panel: MatRef<'_, T>| {
            add_panel(sum, first, panel, vectors.as_ref().map(Mat::as_ref), adjust)
        };
        Ok(basis.fold_panels(self.data, self.compute, || Matrix::zeros(self.width, count), step)?)
    }

    /// The rows of one parallel task.
    fn share(&self) -> usize {
        self.rows().div_ceil(16).max(256)
    }

    /// As many dense rows as stay in cache.
    fn panel_height(&self) -> usize {
        (32768 / self.width).max(32)
    }

    /// How unusual each row is, as a cheap stand-in for its leverage: the reciprocal of its mean
    /// kernel value with some of the centers. Without centers all rows are alike.
    pub fn leverage_scores(&self) -> Result<Vec<f64>> {
        let Some(centers) = self.basis.filter(|basis| basis.kernel().is_some() && self.rotation.is_none()) else {
            return Ok(vec![1.0; self.rows()]);
        };
        let densities = match self.computed() {
            Some(_) => {
                let probes: Vec<usize> = (0..centers.len()).step_by(centers.len().div_ceil(256)).collect();
                let probed = centers.select(&probes)?;
                Expansion::new(probed, Matrix::column(vec![1.0; probes.len()]), 1.0)?
                    .evaluate(self.data, self.compute)?
            }
            None => self.times(Mat::ones(self.width, 1).as_ref())?,
        };
        let densities = densities.into_values();
        let mean = (densities.iter().map(|density| density.abs()).sum::<f64>() / densities.len() as f64)
            .max(f64::MIN_POSITIVE);
        Ok(densities.iter().map(|density| 1.0 / (density.abs() / mean + 0.05)).collect())
    }

    /// For each column of stored rows, the weighted sum of its squares about its mean, one of `means`.
    pub fn column_squares(&self, weights: &[f64], means: faer::RowRef<'_, f64>) -> Vec<f64> {
        // A zero that is not stored adds its weight times the mean's square.
        let mut absent = vec![weights.iter().sum::<f64>(); self.width];
        let (mut squares, mut buffer) = (vec![0.0; self.width], RowBuf::default());
        for (row, weight) in weights.iter().enumerate() {
            for (column, value) in self.values().row(row, &mut buffer).entries() {
                squares[column] += weight * (value - means[column]).powi(2);
                absent[column] -= weight;
            }
        }
        (0..self.width).map(|column| squares[column] + absent[column].max(0.0) * means[column].powi(2)).collect()
    }

    /// The weighted mean of each column, as one row.
    pub fn means(&self, weights: &[f64]) -> Result<Mat<f64>> {
        let total: f64 = weights.iter().sum();
        Ok(self
            .pass(None, 1, &|row, output| output[0] = weights[row] / total, Precision::Double)?
            .transpose()
            .to_owned())
    }
}

/// An error unless a few copies of `count` weights a column fit the budget. Sparse rows can have
/// billions of columns and be tiny.
pub(crate) fn afford_weights(width: usize, count: usize, compute: &Compute) -> Result<()> {
    let what = || format!("a weight for each of {width} columns");
    Ok(compute.afford(24.0 * width as f64 * count as f64, what, "use a kernel model, which needs none")?)
}

fn add_times(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// Writes `left * right` row after row.
fn multiply<T: Float>(left: MatRef<'_, T>, right: MatRef<'_, T>, out: &mut [T]) {
    let out = faer::MatMut::from_row_major_slice_mut(out, left.nrows(), right.ncols());
    matmul(out, Accum::Replace, left, right, T::narrow(1.0), Par::Seq);
}

fn add_panel<T: Float>(
    sum: &mut Matrix,
    first: usize,
    panel: MatRef<'_, T>,
    vectors: Option<MatRef<'_, T>>,
    adjust: Adjust<'_>,
) {
    let count = sum.ncols();
    let (mut outputs, mut output, mut part) =
        (Matrix::zeros(panel.nrows(), count), vec![0.0; count], vec![T::ZERO; sum.values().len()]);
    if let Some(vectors) = vectors {
        multiply(panel, vectors, outputs.values_mut());
    }
    for (row, stored) in (first..).zip(outputs.values_mut().chunks_mut(count)) {
        output.iter_mut().zip(&*stored).for_each(|(wide, value)| *wide = value.widen());
        adjust(row, &mut output);
        stored.iter_mut().zip(&output).for_each(|(value, &wide)| *value = T::narrow(wide));
    }
    multiply(panel.transpose(), outputs.view(), &mut part);
    sum.values_mut().iter_mut().zip(part).for_each(|(sum, value)| *sum += value.widen());
}
