//! Short ways to call faer with explicit parallelism. Its operators and high-level solvers use
//! rayon's global pool, and copy their input.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::{llt, llt_pivoting};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::householder;
use faer::linalg::matmul::dot::inner_prod;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Col, ColRef, Conj, Mat, MatMut, MatRef, Par};

use crate::{Error, Observer, Resources, Result};

/// faer splits a product with one vector by the number of threads, which would show in the last bits.
fn steady(par: Par, rows: usize, columns: usize) -> Par {
    if rows.min(columns) > 1 { par } else { Par::Seq }
}

/// `out += factor * left * right`.
pub fn add_product(out: MatMut<'_, f64>, factor: f64, left: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) {
    if out.ncols() > 1 || out.nrows() < 64 || left.nrows() * left.ncols() < 1 << 20 {
        let par = steady(par, out.nrows(), out.ncols());
        return matmul(out, Accum::Add, left, right, factor, par);
    }
    // A large product with one vector is halved by its shape alone, and so can be shared out.
    let half = (out.nrows() / 2).next_multiple_of(16);
    let ((top, bottom), (upper, lower)) = (out.split_at_row_mut(half), left.split_at_row(half));
    let [first, second] =
        [(top, upper), (bottom, lower)].map(|(out, left)| move || add_product(out, factor, left, right, par));
    #[cfg(feature = "threads")]
    if par != Par::Seq {
        rayon::join(first, second);
        return;
    }
    first();
    second();
}

/// `left * right`.
pub fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>, par: Par) -> Mat<f64> {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    add_product(out.as_mut(), 1.0, left, right, par);
    out
}

/// Adds `rowsᵀ * rows` to the lower triangle of `out`.
pub fn add_squares(out: MatMut<'_, f64>, rows: MatRef<'_, f64>, par: Par) {
    add_scaled_squares(out, 1.0, rows, par);
}

fn add_scaled_squares(out: MatMut<'_, f64>, factor: f64, rows: MatRef<'_, f64>, par: Par) {
    let (whole, par) = (BlockStructure::Rectangular, steady(par, out.nrows(), out.ncols()));
    triangular::matmul(
        out,
        BlockStructure::TriangularLower,
        Accum::Add,
        rows.transpose(),
        whole,
        rows,
        whole,
        factor,
        par,
    );
}

/// The dot product of two columns.
pub fn dot(left: ColRef<'_, f64>, right: ColRef<'_, f64>) -> f64 {
    inner_prod(left.transpose(), Conj::No, right, Conj::No)
}

/// `out += factor * other`, entry by entry.
pub fn add_scaled(out: MatMut<'_, f64>, factor: f64, other: MatRef<'_, f64>) {
    faer::zip!(out, other).for_each(|faer::unzip!(out, other)| *out += factor * *other);
}

/// Adds `shift` to the diagonal.
pub fn shift_diagonal(matrix: MatMut<'_, f64>, shift: f64) {
    matrix.diagonal_mut().column_vector_mut().iter_mut().for_each(|entry| *entry += shift);
}

/// The eigenvalues of a symmetric matrix, largest first, and their vectors. It reads the lower triangle.
pub fn eigenpairs(matrix: MatRef<'_, f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let n = matrix.nrows();
    let scale = (0..n).map(|j| matrix.col(j).subrows(j, n - j).norm_max()).fold(f64::MIN_POSITIVE, f64::max);
    // Negated, so that faer's ascending order is ours.
    let negated = Mat::from_fn(n, n, |i, j| -matrix[(i.max(j), i.min(j))] / scale);
    if !negated.is_all_finite() {
        return Err(Error::Overflow);
    }
    let (mut values, mut vectors) = (Col::zeros(n), Mat::zeros(n, n));
    let mut memory =
        MemBuffer::new(self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, Default::default()));
    self_adjoint_evd(
        negated.as_ref(),
        values.as_diagonal_mut(),
        Some(vectors.as_mut()),
        Par::Seq,
        MemStack::new(&mut memory),
        Default::default(),
    )
    .map_err(|_| Error::Overflow)?;
    Ok((values.iter().map(|value| -value * scale).collect(), vectors))
}

/// Like [`eigenpairs`], for a matrix so large that `observer` may cancel the wait.
///
/// faer's solver cannot be interrupted. So it runs on a thread of its own, which a cancelled caller
/// leaves to finish alone.
pub fn watched_eigenpairs(matrix: Mat<f64>, observer: &dyn Observer) -> Result<(Vec<f64>, Mat<f64>)> {
    use std::sync::{Arc, mpsc};
    let (matrix, (sender, receiver)) = (Arc::new(matrix), mpsc::channel());
    let shared = Arc::clone(&matrix);
    let solve = move || sender.send(eigenpairs((*shared).as_ref())).is_ok();
    let is_worth_a_thread = cfg!(feature = "threads") && matrix.nrows() >= 800;
    if !is_worth_a_thread || std::thread::Builder::new().name("mercer-eigen".into()).spawn(solve).is_err() {
        return eigenpairs((*matrix).as_ref());
    }
    while !observer.is_cancelled() {
        match receiver.recv_timeout(std::time::Duration::from_millis(50)) {
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            received => return received.unwrap_or(Err(Error::Overflow)),
        }
    }
    Err(Error::Cancelled)
}

/// As many orthonormal columns as `block` has, which span its own.
pub(crate) fn orthonormal(mut block: Mat<f64>) -> Mat<f64> {
    let (rows, columns) = block.shape();
    let (mut factors, mut basis) = (Mat::zeros(columns.min(16), columns), Mat::identity(rows, columns));
    let needs = qr_in_place_scratch::<f64>(rows, columns, factors.nrows(), Par::Seq, Default::default());
    let applying = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<f64>;
    let mut memory = MemBuffer::new(needs.or(applying(rows, factors.nrows(), columns)));
    let stack = MemStack::new(&mut memory);
    qr_in_place(block.as_mut(), factors.as_mut(), Par::Seq, stack, Default::default());
    householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
        block.as_ref(),
        factors.as_ref(),
        Conj::No,
        basis.as_mut(),
        Par::Seq,
        stack,
    );
    basis
}

/// A = L Lᵀ on some rows and columns of a symmetric matrix A, called the pivots.
#[derive(Debug, Clone)]
pub struct Cholesky {
    /// L is the leading lower triangle.
    factor: Mat<f64>,
    pivots: Vec<usize>,
}

impl Cholesky {
    /// Factors all of a matrix in place, from its lower triangle; `None` unless it is positive definite.
    pub fn new(matrix: Mat<f64>, par: Par) -> Option<Self> {
        Self::unless_cancelled(matrix, par, &crate::Unobserved).ok()?
    }

    /// The same for a matrix so large that the observer may cancel it.
    pub fn watched(matrix: Mat<f64>, resources: Resources<'_>) -> Result<Option<Self>> {
        Self::unless_cancelled(matrix, resources.par, resources.observer)
    }

    /// The right-looking blocked algorithm, with faer on each diagonal block. faer's own blocks are too
    /// narrow for its matrix product once the matrix leaves the cache.
    fn unless_cancelled(mut matrix: Mat<f64>, par: Par, observer: &dyn Observer) -> Result<Option<Self>> {
        let n = matrix.nrows();
        let block = if n > 2000 { 384 } else { n.max(1) };
        let mut memory = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(block, par, Default::default()));
        for first in (0..n).step_by(block) {
            if observer.is_cancelled() {
                return Err(Error::Cancelled);
            }
            let size = block.min(n - first);
            let rest = matrix.submatrix_mut(first, first, n - first, n - first);
            let (mut corner, _, mut below, trailing) = rest.split_at_mut(size, size);
            let stack = MemStack::new(&mut memory);
            if llt::factor::cholesky_in_place(corner.rb_mut(), Default::default(), par, stack, Default::default())
                .is_err()
            {
                return Ok(None);
            }
            solve_lower_triangular_in_place(
                corner.rb(),
                below.rb_mut().transpose_mut(),
                steady(par, 2, n - first - size),
            );
            add_scaled_squares(trailing, -1.0, below.rb().transpose(), par);
        }
        Ok(Some(Self { factor: matrix, pivots: (0..n).collect() }))
    }

    /// Factors a positive semi-definite matrix, largest pivot first, for as long as the pivots
    /// exceed both `least` and rounding. The rows that are left depend on those before them.
    pub fn pivoted(mut matrix: Mat<f64>, least: f64, par: Par) -> Result<Self> {
        let n = matrix.nrows();
        matrix
            .diagonal_mut()
            .column_vector_mut()
            .iter_mut()
            .filter(|entry| **entry < 0.0)
            .for_each(|entry| *entry = 0.0);
        if matrix.diagonal().column_vector().norm_max() <= least {
            return Ok(Self { factor: matrix, pivots: Vec::new() });
        }
        let (mut pivots, mut inverse) = (vec![0usize; n], vec![0; n]);
        let mut memory =
            MemBuffer::new(llt_pivoting::factor::cholesky_in_place_scratch::<usize, f64>(n, par, Default::default()));
        let stack = MemStack::new(&mut memory);
        let factored = llt_pivoting::factor::cholesky_in_place(
            matrix.as_mut(),
            &mut pivots,
            &mut inverse,
            par,
            stack,
            Default::default(),
        );
        let rank = factored.map_err(|_| Error::Overflow)?.0.rank;
        pivots.truncate((0..rank).take_while(|&i| matrix[(i, i)].powi(2) > least).count());
        Ok(Self { factor: matrix, pivots })
    }

    /// The rows that were factored, in order.
    pub fn pivots(&self) -> &[usize] {
        &self.pivots
    }

    fn lower(&self) -> MatRef<'_, f64> {
        self.factor.submatrix(0, 0, self.pivots.len(), self.pivots.len())
    }

    /// The squares of L's diagonal: what each pivot had that those before it did not explain.
    pub fn remainders(&self) -> impl Iterator<Item = f64> {
        self.lower().diagonal().column_vector().iter().map(|root| root * root)
    }

    /// L⁻¹ times the pivots' rows of `vectors`.
    pub fn whiten(&self, vectors: MatRef<'_, f64>, par: Par) -> Mat<f64> {
        let mut out = Mat::from_fn(self.pivots.len(), vectors.ncols(), |i, j| vectors[(self.pivots[i], j)]);
        solve_lower_triangular_in_place(self.lower(), out.as_mut(), steady(par, 2, vectors.ncols()));
        out
    }

    /// L⁻ᵀ times `vectors`, spread over the pivots' rows with zeros in the others.
    pub fn unwhiten(&self, mut vectors: Mat<f64>, par: Par) -> Mat<f64> {
        let (mut out, par) = (Mat::zeros(self.factor.nrows(), vectors.ncols()), steady(par, 2, vectors.ncols()));
        solve_upper_triangular_in_place(self.lower().transpose(), vectors.as_mut(), par);
        for (mut out, vector) in out.col_iter_mut().zip(vectors.col_iter()) {
            self.pivots.iter().zip(vector.iter()).for_each(|(&row, &value)| out[row] = value);
        }
        out
    }

    /// A solution x of A x = `vectors`, which is zero outside the pivots.
    pub fn solve(&self, vectors: MatRef<'_, f64>, par: Par) -> Mat<f64> {
        self.unwhiten(self.whiten(vectors, par), par)
    }

    /// L⁻¹.
    pub fn inverse_factor(&self, par: Par) -> Mat<f64> {
        let mut inverse = Mat::zeros(self.pivots.len(), self.pivots.len());
        invert_lower_triangular(inverse.as_mut(), self.lower(), par);
        inverse
    }

    /// The lower triangle of (L Lᵀ)⁻¹.
    pub fn into_inverse(self, par: Par) -> Mat<f64> {
        let (root, mut inverse) = (self.inverse_factor(par), self.factor);
        inverse.truncate(root.nrows(), root.nrows());
        let (lower, upper) = (BlockStructure::TriangularLower, BlockStructure::TriangularUpper);
        triangular::matmul(
            inverse.as_mut(),
            lower,
            Accum::Replace,
            root.transpose(),
            upper,
            root.as_ref(),
            lower,
            1.0,
            par,
        );
        inverse
    }
}
