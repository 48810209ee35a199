//! The clusters' means, which are known through their products with the rows.

use faer::{Mat, MatRef, Par};
use mercer_gram::{Gram, Reuse, Submatrix};
use mercer_kernels::Matrix;
use mercer_solvers::dense::product;

use crate::Result;
use crate::toolkit::design::Design;

/// A change in how much of a row a cluster holds: (row, cluster, weight).
pub type Change = (usize, usize, f64);

/// Each row's cluster and weight, and each cluster's total weight.
#[derive(Clone, Copy)]
pub struct Members<'a> {
    pub labels: &'a [usize],
    pub weights: &'a [f64],
    pub sizes: &'a [f64],
}

/// The weighted sum of each cluster's members in feature space.
pub trait Means {
    /// The kernel values of some rows with every row.
    fn kernel_rows(&mut self, rows: &[usize]) -> Result<Matrix>;

    /// Empties every cluster.
    fn clear(&mut self);

    /// Makes the changes that lead to `members`. Returns each mean's squared length, and a bound
    /// on how far it moved.
    fn update(&mut self, changes: &[Change], members: Members<'_>) -> Result<(Vec<f64>, Vec<f64>)>;

    /// Lends `visit` the products of some ascending rows with each cluster's sum. After an
    /// infinite move they must be all of the rows.
    fn with_products(&self, rows: &[usize], visit: &mut dyn FnMut(MatRef<'_, f64>)) -> Result<()>;
}

fn units(rows: &[usize]) -> Vec<Change> {
    rows.iter().enumerate().map(|(place, &row)| (row, place, 1.0)).collect()
}

/// Sums over the whole Gram matrix, kept as their products with every row.
pub struct Exact<'a> {
    matrix: Submatrix<'a>,
    /// A row for each cluster.
    products: Matrix,
}

impl<'a> Exact<'a> {
    /// Costly kernel values are kept, in at most `allowance` bytes.
    pub fn new(gram: &'a Gram<'a>, clusters: usize, allowance: usize) -> Result<Self> {
        let mut matrix = Submatrix::new(gram, (0..gram.len()).collect(), allowance);
        matrix.prefetch_f64()?;
        Ok(Self { matrix, products: Matrix::zeros(clusters, gram.len()) })
    }
}

fn add_kernel_rows(matrix: &mut Submatrix<'_>, changes: &[Change], sums: &mut Matrix) -> Result<()> {
    let n = sums.ncols();
    if !matrix.gram().is_worth(Reuse::Cache) {
        return Ok(matrix.gram().add_rows(changes, sums.values_mut().chunks_mut(n).collect())?);
    }
    let all: Vec<usize> = (0..n).collect();
    for (cluster, sum) in sums.values_mut().chunks_mut(n).enumerate() {
        let (rows, weights): (Vec<_>, Vec<_>) =
            changes.iter().filter(|change| change.1 == cluster).map(|change| (change.0, change.2)).unzip();
        matrix.add_product_f64(&all, &rows, &weights, sum)?;
    }
    Ok(())
}

impl Means for Exact<'_> {
    fn kernel_rows(&mut self, rows: &[usize]) -> Result<Matrix> {
        let mut sums = Matrix::zeros(rows.len(), self.products.ncols());
        add_kernel_rows(&mut self.matrix, &units(rows), &mut sums).map(|()| sums)
    }

    fn clear(&mut self) {
        self.products.values_mut().fill(0.0);
    }

    fn update(&mut self, changes: &[Change], members: Members<'_>) -> Result<(Vec<f64>, Vec<f64>)> {
        add_kernel_rows(&mut self.matrix, changes, &mut self.products)?;
        let Members { labels, weights, sizes } = members;
        let mut norms = vec![0.0; sizes.len()];
        for (row, (&label, &weight)) in labels.iter().zip(weights).enumerate().filter(|member| *member.1.1 > 0.0) {
            norms[label] += weight * self.products[(label, row)] / sizes[label].powi(2);
        }
        // Every product is at hand, so there is nothing to gain from a bound.
        Ok((norms, vec![f64::INFINITY; sizes.len()]))
    }

    fn with_products(&self, _: &[usize], visit: &mut dyn FnMut(MatRef<'_, f64>)) -> Result<()> {
        visit(self.products.view().transpose());
        Ok(())
    }
}

/// Sums of the rows of Φ, where K = Φ T Tᵀ Φᵀ, or Φ Φᵀ without a whitener T.
pub struct Factored<'a> {
    design: &'a Design<'a>,
    whitener: Option<&'a Mat<f64>>,
    par: Par,
    /// A row for each cluster.
    sums: Matrix,
    /// A column for each cluster: Tᵀ times its sum, and the same of its mean.
    whitened: Mat<f64>,
    means: Mat<f64>,
}

impl<'a> Factored<'a> {
    pub fn new(design: &'a Design<'a>, whitener: Option<&'a Mat<f64>>, clusters: usize, par: Par) -> Self {
        let zeros = Mat::zeros(whitener.map_or(design.width(), Mat::ncols), clusters);
        let sums = Matrix::zeros(clusters, design.width());
        Self { design, whitener, par, sums, whitened: zeros.clone(), means: zeros }
    }

    fn whiten(&self, sums: MatRef<'_, f64>) -> Mat<f64> {
        self.whitener.map_or_else(|| sums.to_owned(), |whitener| product(whitener.transpose(), sums, self.par))
    }

    fn unwhiten(&self, whitened: MatRef<'_, f64>) -> Mat<f64> {
        self.whitener.map_or_else(|| whitened.to_owned(), |whitener| product(whitener.as_ref(), whitened, self.par))
    }

    /// The coefficients on the design's columns of the sums that `shares` weigh.
    pub fn coefficients(&self, shares: MatRef<'_, f64>) -> Result<Mat<f64>> {
        Ok(self.unwhiten(self.whiten(self.design.transposed_times(shares)?.as_ref()).as_ref()))
    }
}

impl Means for Factored<'_> {
    fn kernel_rows(&mut self, rows: &[usize]) -> Result<Matrix> {
        let mut own = Matrix::zeros(rows.len(), self.design.width());
        self.design.add_rows(&units(rows), &mut own)?;
        let coefficients = self.unwhiten(self.whiten(own.view().transpose()).as_ref());
        Ok(self.design.times(coefficients.as_ref())?.view().transpose().into())
    }

    fn clear(&mut self) {
        self.sums.values_mut().fill(0.0);
    }

    fn update(&mut self, changes: &[Change], members: Members<'_>) -> Result<(Vec<f64>, Vec<f64>)> {
        self.design.add_rows(changes, &mut self.sums)?;
        self.whitened = self.whiten(self.sums.view().transpose());
        let mean = |i, j: usize| if members.sizes[j] > 0.0 { self.whitened[(i, j)] / members.sizes[j] } else { 0.0 };
        let means = Mat::from_fn(self.whitened.nrows(), self.whitened.ncols(), mean);
        let pairs = means.col_iter().zip(self.means.col_iter());
        let found = pairs.map(|(now, before)| (now.squared_norm_l2(), (now - before).norm_l2())).unzip();
        self.means = means;
        Ok(found)
    }

    fn with_products(&self, rows: &[usize], visit: &mut dyn FnMut(MatRef<'_, f64>)) -> Result<()> {
        visit(self.design.rows_times(rows, self.unwhiten(self.whitened.as_ref()).as_ref())?.view());
        Ok(())
    }
}
