//! The symmetric matrices of ridge systems and eigenproblems.

use std::cell::OnceCell;

use faer::{Col, Mat, MatMut, MatRef, Par};

use crate::dense::{add_product, product};
use crate::low_rank::{self, LowRank};
use crate::{Error, MatrixError, Observer, Result};

/// The precision of a matrix's entries. Sums are always returned in `f64`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Precision {
    Single,
    Double,
}

/// What a solver may use.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    /// faer's parallelism.
    pub par: Par,
    /// The bytes that it may allocate.
    pub memory: usize,
    /// The seed of its random choices.
    pub seed: u64,
    /// Who watches it.
    pub observer: &'a dyn Observer,
    /// Whether to take the method of a large problem, whatever the size. It is for tests.
    pub as_if_large: bool,
}

impl Resources<'_> {
    /// An error unless `copies` square matrices of `rows` rows fit the memory.
    pub fn afford(&self, rows: usize, copies: f64) -> Result<()> {
        let needed = 8.0 * copies * (rows as f64).powi(2);
        if needed > self.memory as f64 { Err(Error::TooLarge { rows, needed }) } else { Ok(()) }
    }

    pub(crate) fn rng(&self) -> rand_chacha::ChaCha8Rng {
        rand::SeedableRng::seed_from_u64(self.seed)
    }
}

/// A symmetric matrix. Whether its entries are stored or recomputed is its own business.
pub trait Symmetric {
    /// The number of rows.
    fn rows(&self) -> usize;

    /// The diagonal.
    fn diagonal_entries(&self) -> Vec<f64>;

    /// Writes some columns into `out`.
    fn write_columns(&self, columns: &[usize], out: MatMut<'_, f64>) -> Result<(), MatrixError>;

    /// The matrix times `vectors`.
    fn apply(&self, vectors: MatRef<'_, f64>, precision: Precision) -> Result<Mat<f64>, MatrixError>;

    /// The likely error in its single-precision product with a unit vector, if it has one. It only
    /// predicts whether such products will save time: no answer rests on it.
    fn single_noise(&self) -> Option<f64> {
        None
    }

    /// The time that a product with one vector takes, in the multiply-adds of a matrix product.
    fn product_cost(&self) -> f64 {
        6.0 * (self.rows() as f64).powi(2)
    }

    /// Whether its entries cost so much that they should be computed once, in one precision.
    fn is_costly(&self) -> bool {
        false
    }

    /// Whether it is known to have no negative eigenvalue.
    fn is_semidefinite(&self) -> bool {
        false
    }

    /// Stores nothing more to speed products, since the solver needs the memory.
    fn release(&self) {}

    /// A matrix with as many rows as this one, no columns, and room for `columns`.
    fn room_for(&self, columns: usize) -> Mat<f64> {
        let mut matrix = Mat::with_capacity(self.rows(), columns);
        matrix.resize_with(self.rows(), 0, |_, _| 0.0);
        matrix
    }

    /// The whole matrix.
    fn whole(&self) -> Result<Mat<f64>, MatrixError> {
        let (n, mut whole) = (self.rows(), self.room_for(self.rows()));
        whole.resize_with(n, n, |_, _| 0.0);
        self.write_columns(&(0..n).collect::<Vec<_>>(), whole.as_mut()).map(|()| whole)
    }
}

impl Symmetric for Mat<f64> {
    fn rows(&self) -> usize {
        self.nrows()
    }

    fn diagonal_entries(&self) -> Vec<f64> {
        self.diagonal().column_vector().iter().copied().collect()
    }

    fn write_columns(&self, columns: &[usize], out: MatMut<'_, f64>) -> Result<(), MatrixError> {
        out.col_iter_mut().zip(columns).for_each(|(mut out, &column)| out.copy_from(self.col(column)));
        Ok(())
    }

    fn apply(&self, vectors: MatRef<'_, f64>, _: Precision) -> Result<Mat<f64>, MatrixError> {
        Ok(product(self.as_ref(), vectors, Par::Seq))
    }
}

/// P S K S P: the Gram matrix K of weighted rows, centered in feature space.
///
/// S holds the roots of the weights, and P removes the direction of S 1. Vectors are centered in
/// place of the matrix, which therefore need not be stored.
pub struct Centered<'a> {
    pub(crate) matrix: &'a dyn Symmetric,
    roots: Vec<f64>,
    /// S 1 at unit length, or zero if nothing is centered.
    pub(crate) axis: Col<f64>,
    /// The sizes of the diagonal entries of S K S, and the largest, which sets the size of rounding errors.
    pub(crate) diagonal: Vec<f64>,
    pub(crate) magnitude: f64,
    /// The weighted mean of each column of K, once it is known.
    means: OnceCell<Mat<f64>>,
}

impl<'a> Centered<'a> {
    /// The matrix under these weights, one a row. It is centered only if `center`.
    pub fn new(matrix: &'a dyn Symmetric, weights: &[f64], center: bool) -> Self {
        let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
        let length = weights.iter().sum::<f64>().sqrt();
        let axis = Col::from_fn(roots.len(), |i| if center { roots[i] / length } else { 0.0 });
        let diagonal: Vec<f64> =
            matrix.diagonal_entries().iter().zip(weights).map(|(own, weight)| own.abs() * weight).collect();
        let magnitude = diagonal.iter().copied().fold(0.0, f64::max);
        Self { matrix, roots, axis, diagonal, magnitude, means: OnceCell::new() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.roots.len()
    }

    /// The roots of the weights.
    pub fn roots(&self) -> &[f64] {
        &self.roots
    }

    /// An eigenvalue up to this size could be rounding in the uncentered matrix.
    pub fn noise_floor(&self, largest_eigenvalue: f64) -> f64 {
        8.0 * f64::EPSILON
            * (self.rows() as f64 * self.magnitude).max(largest_eigenvalue.abs() * (self.rows() as f64).sqrt())
    }

    /// The median diagonal entry of K over the rows that have weight.
    pub fn typical_entry(&self) -> f64 {
        let in_use = self.diagonal.iter().zip(&self.roots).filter(|entry| *entry.1 > 0.0);
        let mut entries: Vec<f64> = in_use.map(|(own, root)| own / (root * root)).collect();
        let middle = entries.len() / 2;
        if entries.is_empty() { 0.0 } else { *entries.select_nth_unstable_by(middle, f64::total_cmp).1 }
    }

    /// The likely error in a single-precision product with a unit vector, if there is one.
    pub(crate) fn single_noise(&self) -> Option<f64> {
        self.matrix
            .single_noise()
            .map(|noise| noise * self.roots.iter().fold(0.0, |most: f64, root| most.max(root * root)))
    }

    /// S times `vectors`.
    pub fn weigh(&self, vectors: MatRef<'_, f64>) -> Mat<f64> {
        Mat::from_fn(vectors.nrows(), vectors.ncols(), |i, j| self.roots[i] * vectors[(i, j)])
    }

    /// P times `vectors`.
    pub fn project(&self, mut vectors: Mat<f64>) -> Mat<f64> {
        let along = product(self.axis.transpose().as_mat(), vectors.as_ref(), Par::Seq);
        add_product(vectors.as_mut(), -1.0, self.axis.as_mat(), along.as_ref(), Par::Seq);
        vectors
    }

    /// This matrix times `vectors`.
    pub fn apply(&self, vectors: MatRef<'_, f64>, precision: Precision) -> Result<Mat<f64>> {
        let inner = self.matrix.apply(self.weigh(self.project(vectors.to_owned()).as_ref()).as_ref(), precision)?;
        Ok(self.project(self.weigh(inner.as_ref())))
    }

    /// The whole of S K S, which is not centered.
    pub(crate) fn uncentered(&self) -> Result<Mat<f64>> {
        self.matrix.release();
        let mut whole = self.matrix.whole()?;
        if self.axis.norm_max() > 0.0 {
            self.means.get_or_init(|| product(whole.as_ref(), self.shares().as_ref(), Par::Seq));
        }
        if self.roots.iter().any(|&root| root != 1.0) {
            for (j, outer) in self.roots.iter().enumerate() {
                whole.col_as_slice_mut(j).iter_mut().zip(&self.roots).for_each(|(entry, root)| *entry *= root * outer);
            }
        }
        Ok(whole)
    }

    /// The whole of this matrix.
    pub fn whole(&self) -> Result<Mat<f64>> {
        let mut whole = self.uncentered()?;
        if self.axis.norm_max() > 0.0 {
            // P A P = A - u vᵀ - v uᵀ, with v = A u - (uᵀ A u) u / 2.
            let (axis, mut means) = (self.axis.as_mat(), product(whole.as_ref(), self.axis.as_mat(), Par::Seq));
            let middle = crate::dense::dot(axis.col(0), means.col(0));
            crate::dense::add_scaled(means.as_mut(), -0.5 * middle, axis);
            add_product(whole.as_mut(), -1.0, axis, means.transpose(), Par::Seq);
            add_product(whole.as_mut(), -1.0, means.as_ref(), axis.transpose(), Par::Seq);
        }
        Ok(whole)
    }

    /// F with F Fᵀ near this matrix, of at most `most` columns, and the trace that it leaves out.
    /// It takes fewer once that is down to `enough`.
    pub(crate) fn low_rank(&self, most: usize, enough: f64, resources: Resources<'_>) -> Result<(Mat<f64>, f64)> {
        let weights: Vec<f64> = self.roots.iter().map(|root| root * root).collect();
        let LowRank { mut factor, remainder, .. } = low_rank::factor(self.matrix, &weights, most, enough, resources)?;
        for column in 0..factor.ncols() {
            factor.col_as_slice_mut(column).iter_mut().zip(&self.roots).for_each(|(entry, root)| *entry *= root);
        }
        Ok((self.project(factor), remainder))
    }

    /// Each row's share of the total weight, or zeros if nothing is centered.
    fn shares(&self) -> Mat<f64> {
        Mat::from_fn(self.rows(), 1, |i, _| self.axis[i] * self.axis[i])
    }

    /// For each column of coefficients, the weighted mean over the rows of K times it.
    pub fn mean_scores(&self, coefficients: MatRef<'_, f64>) -> Result<Vec<f64>> {
        if self.axis.norm_max() == 0.0 {
            return Ok(vec![0.0; coefficients.ncols()]);
        }
        let means = self
            .means
            .get()
            .cloned()
            .map_or_else(|| self.matrix.apply(self.shares().as_ref(), Precision::Double), Ok)?;
        Ok(product(means.transpose(), coefficients, Par::Seq).row(0).iter().copied().collect())
    }
}
