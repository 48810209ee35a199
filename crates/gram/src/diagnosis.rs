//! Whether a matrix is a valid Gram matrix, and how to make it one.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::matmul::matmul;
use faer::{Accum, Col, Mat, MatRef, Par};
use mercer_kernels::{AnyKernel, Data, Matrix};

use crate::{Compute, Error, Gram, Result};

/// What the eigenvalues of a matrix say about it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The largest |K_ij - K_ji|.
    pub asymmetry: f64,
    /// The eigenvalues of (K + Kᵀ) / 2, largest first.
    pub eigenvalues: Vec<f64>,
    /// How far below zero rounding alone could take an eigenvalue.
    pub tolerance: f64,
    /// If the matrix is not positive semi-definite, a unit vector v with vᵀ K v < 0.
    pub witness: Option<Vec<f64>>,
}

impl Diagnosis {
    /// Diagnoses a kernel on some rows, or a precomputed matrix.
    pub fn of_kernel<'a>(kernel: &AnyKernel, data: impl Into<Data<'a>>, compute: &Compute) -> Result<Self> {
        let data = data.into();
        let n = data.len();
        compute.afford(
            48.0 * (n as f64).powi(2),
            || format!("the spectrum of {n} rows"),
            "check a sample of the rows",
        )?;
        if let Data::Precomputed(matrix) = data {
            return Self::of_matrix(matrix);
        }
        // Every entry is computed, since mirroring would hide an asymmetric kernel.
        let all: Vec<usize> = (0..n).collect();
        Self::of_matrix(Gram::new(kernel, data, compute)?.block(&all, &all)?.view())
    }

    /// Diagnoses a square matrix.
    pub fn of_matrix(matrix: MatRef<'_, f64>) -> Result<Self> {
        let (values, vectors) = eigenpairs(matrix)?;
        let tolerance = 16.0 * f64::EPSILON * matrix.nrows() as f64 * values.norm_max();
        let witness = (values[0] < -tolerance).then(|| vectors.col(0).iter().copied().collect());
        let eigenvalues = values.iter().rev().copied().collect();
        Ok(Self { asymmetry: largest_asymmetry(matrix).2, eigenvalues, tolerance, witness })
    }

    /// The smallest eigenvalue.
    pub fn smallest(&self) -> f64 {
        self.eigenvalues[self.eigenvalues.len() - 1]
    }

    /// Whether the matrix is symmetric and positive semi-definite, to rounding.
    pub fn is_valid(&self) -> bool {
        self.witness.is_none() && self.asymmetry <= self.tolerance
    }
}

/// The nearest positive semi-definite matrix in the Frobenius norm: the symmetric part with its
/// negative eigenvalues set to zero (Higham, 1988).
pub fn clip_to_psd(matrix: MatRef<'_, f64>) -> Result<Matrix> {
    let (values, vectors) = eigenpairs(matrix)?;
    let n = matrix.nrows();
    let root = Mat::from_fn(n, n, |i, j| vectors[(i, j)] * values[j].max(0.0).sqrt());
    let mut clipped = Matrix::zeros(n, n);
    matmul(clipped.view_mut(), Accum::Replace, &root, root.transpose(), 1.0, Par::Seq);
    Ok(clipped)
}

/// The eigenvalues of the symmetric part, ascending, and their vectors.
fn eigenpairs(matrix: MatRef<'_, f64>) -> Result<(Col<f64>, Mat<f64>)> {
    let (n, columns) = matrix.shape();
    Data::F64(matrix).require_some()?;
    Data::F64(matrix).require_finite()?;
    if n != columns {
        return Err(Error::NotSquare { rows: n, columns });
    }
    let scale = matrix.norm_max().max(f64::MIN_POSITIVE);
    let symmetric = Mat::from_fn(n, n, |i, j| 0.5 * (matrix[(i, j)] / scale + matrix[(j, i)] / scale));
    let (mut values, mut vectors) = (Col::zeros(n), Mat::zeros(n, n));
    let mut memory =
        MemBuffer::new(self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, Default::default()));
    let (diagonal, stack) = (values.as_diagonal_mut(), MemStack::new(&mut memory));
    self_adjoint_evd(symmetric.as_ref(), diagonal, Some(vectors.as_mut()), Par::Seq, stack, Default::default())
        .map_err(|_| Error::NoEigenvalues)?;
    values.iter_mut().for_each(|value| *value *= scale);
    Ok((values, vectors))
}

/// The entry of a square matrix that differs most from its mirror image, and by how much.
pub(crate) fn largest_asymmetry(matrix: MatRef<'_, f64>) -> (usize, usize, f64) {
    const BAND: usize = 32;
    let (n, mut worst) = (matrix.nrows(), (0, 0, 0.0));
    for first in (0..n).step_by(BAND) {
        for j in 0..n.min(first + BAND) {
            for i in first..n.min(first + BAND) {
                let gap = (matrix[(i, j)] - matrix[(j, i)]).abs();
                if gap > worst.2 {
                    worst = (i, j, gap);
                }
            }
        }
    }
    worst
}
