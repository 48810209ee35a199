//! Least squares and principal axes by orthogonal factorisations. Unlike the normal equations and a
//! Gram matrix, these do not square the condition number.
//!
//! Columns are equilibrated (scaled to unit length) wherever a rank is determined, so that their units
//! never decide which of them count as dependent. See Björck, *Numerical Methods for Least Squares
//! Problems* (1996), chapter 2.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::qr::{col_pivoting, no_pivoting};
use faer::linalg::svd::{ComputeSvdVectors, svd, svd_scratch};
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Col, Mat, MatRef, Par};

use crate::dense::{add_product, orthonormal, product};
use crate::{Error, Result};

/// An equilibrated column that others explain to this share depends on them.
const DEPENDENT: f64 = 1e-13;

/// Turns `triangle` into the R of the QR factorisation of itself with `rows` below it. RᵀR thus gains
/// rowsᵀ rows, and a matrix of any height can be factored a panel at a time.
pub fn add_rows(triangle: &mut Mat<f64>, rows: MatRef<'_, f64>) {
    let size = triangle.ncols();
    let mut stacked =
        Mat::from_fn(size + rows.nrows(), size, |i, j| if i < size { triangle[(i, j)] } else { rows[(i - size, j)] });
    let block = no_pivoting::factor::recommended_block_size::<f64>(stacked.nrows(), size);
    let needs =
        no_pivoting::factor::qr_in_place_scratch::<f64>(stacked.nrows(), size, block, Par::Seq, Default::default());
    let (mut reflectors, mut memory) = (Mat::zeros(block, size), MemBuffer::new(needs));
    let stack = MemStack::new(&mut memory);
    no_pivoting::factor::qr_in_place(stacked.as_mut(), reflectors.as_mut(), Par::Seq, stack, Default::default());
    triangle.copy_from_triangular_upper(stacked.subrows(0, size));
}

/// X = U diag(values) Vᵀ, with the largest value first.
struct Svd {
    values: Vec<f64>,
    left: Mat<f64>,
    right: Mat<f64>,
}

impl Svd {
    /// `x` has at least as many rows as columns.
    fn of(x: MatRef<'_, f64>) -> Result<Self> {
        if !x.is_all_finite() {
            return Err(Error::Overflow);
        }
        let ((rows, columns), thin) = (x.shape(), ComputeSvdVectors::Thin);
        let mut values = Col::zeros(columns);
        let mut left = Mat::zeros(rows, columns);
        let mut right = Mat::zeros(columns, columns);
        let mut memory = MemBuffer::new(svd_scratch::<f64>(rows, columns, thin, thin, Par::Seq, Default::default()));
        let (diagonal, stack) = (values.as_diagonal_mut(), MemStack::new(&mut memory));
        svd(x, diagonal, Some(left.as_mut()), Some(right.as_mut()), Par::Seq, stack, Default::default())
            .map_err(|_| Error::Overflow)?;
        Ok(Self { values: values.iter().copied().collect(), left, right })
    }
}

fn reciprocal(size: f64) -> f64 {
    if size > 0.0 { size.recip() } else { 1.0 }
}

/// The solution of a ridge problem.
#[derive(Debug, Clone)]
pub struct Ridge {
    /// A row for each feature and a column for each target.
    pub weights: Mat<f64>,
    /// G with G Gᵀ = (XᵀX + λ I)⁻¹, so that the leverage of a row x is |Gᵀ x|².
    pub inverse_root: Mat<f64>,
}

/// The w of least norm that minimises |X w - y|² + λ |w|².
pub fn ridge(x: MatRef<'_, f64>, y: MatRef<'_, f64>, lambda: f64) -> Result<Ridge> {
    let (rows, width) = x.shape();
    let root = lambda.sqrt();
    let scales: Vec<f64> = x.col_iter().map(|column| reciprocal(column.norm_l2().hypot(root))).collect();
    let stacked = |i: usize, j: usize| if i < rows { x[(i, j)] } else { root * f64::from(i - rows == j) };
    let Svd { values, left, right } =
        Svd::of(Mat::from_fn(rows + width, width, |i, j| scales[j] * stacked(i, j)).as_ref())?;
    let rank = values.partition_point(|&value| value > DEPENDENT * values[0]);
    let mut inverse_root = Mat::from_fn(width, rank, |i, j| scales[i] * right[(i, j)] / values[j]);
    if rank < width {
        // Equilibration changed what "least norm" means, so the null space is taken out in the true units.
        let null = orthonormal(Mat::from_fn(width, width - rank, |i, j| scales[i] * right[(i, rank + j)]));
        let along = product(null.transpose(), inverse_root.as_ref(), Par::Seq);
        add_product(inverse_root.as_mut(), -1.0, null.as_ref(), along.as_ref(), Par::Seq);
    }
    let along = product(left.submatrix(0, 0, rows, rank).transpose(), y, Par::Seq);
    Ok(Ridge { weights: product(inverse_root.as_ref(), along.as_ref(), Par::Seq), inverse_root })
}

/// The eigenvalues of XᵀX, largest first, and their vectors; `x` is square. The third result is how many
/// of them stand clear of rounding, even in `f32`, in columns whose lengths before centering were `sizes`.
pub fn principal_axes(x: MatRef<'_, f64>, sizes: &[f64]) -> Result<(Vec<f64>, Mat<f64>, usize)> {
    let equilibrated = Svd::of(Mat::from_fn(x.nrows(), x.ncols(), |i, j| x[(i, j)] * reciprocal(sizes[j])).as_ref())?;
    let Svd { values, right, .. } = Svd::of(x)?;
    let rank = equilibrated.values.partition_point(|&value| value > f64::from(f32::EPSILON));
    let rank = rank.min(values.partition_point(|&value| value > DEPENDENT * values[0]));
    Ok((values.iter().map(|value| value * value).collect(), right, rank))
}

/// The space that some columns span.
#[derive(Debug, Clone)]
pub struct Span {
    /// Orthonormal columns. Where the rows differ much in size, the first ones hold the large rows.
    pub basis: Mat<f64>,
    /// C with columns × C = basis.
    pub coefficients: Mat<f64>,
}

/// The span of `columns`, whatever the units of their rows.
pub fn span(columns: MatRef<'_, f64>) -> Span {
    let (rows, count) = columns.shape();
    let sizes: Vec<f64> = columns.row_iter().map(|row| row.norm_l2()).collect();
    let independent = independent(Mat::from_fn(rows, count, |i, j| columns[(i, j)] * reciprocal(sizes[i])));
    // Householder's method keeps the digits of small rows if the large ones come first (Cox and Higham, 1998).
    let mut order: Vec<usize> = (0..rows).collect();
    order.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
    let sorted = Mat::from_fn(rows, independent.len(), |i, j| columns[(order[i], independent[j])]);
    let sorted_basis = orthonormal(sorted.clone());
    let mut inverse = Mat::identity(independent.len(), independent.len());
    let triangle = product(sorted_basis.transpose(), sorted.as_ref(), Par::Seq);
    solve_upper_triangular_in_place(triangle.as_ref(), inverse.as_mut(), Par::Seq);

    let mut span =
        Span { basis: Mat::zeros(rows, independent.len()), coefficients: Mat::zeros(count, independent.len()) };
    for (&row, values) in order.iter().zip(sorted_basis.row_iter()) {
        span.basis.row_mut(row).copy_from(values);
    }
    for (&column, values) in independent.iter().zip(inverse.row_iter()) {
        span.coefficients.row_mut(column).copy_from(values);
    }
    span
}

/// As many independent columns as there are, by QR with column pivoting.
fn independent(mut matrix: Mat<f64>) -> Vec<usize> {
    let (rows, count) = matrix.shape();
    let size = rows.min(count);
    let (mut order, mut inverse) = (vec![0usize; count], vec![0; count]);
    let needs = col_pivoting::factor::qr_in_place_scratch::<usize, f64>(rows, count, 1, Par::Seq, Default::default());
    let (mut reflectors, mut memory) = (Mat::zeros(1, size), MemBuffer::new(needs));
    let (matrix_view, stack) = (matrix.as_mut(), MemStack::new(&mut memory));
    col_pivoting::factor::qr_in_place(
        matrix_view,
        reflectors.as_mut(),
        &mut order,
        &mut inverse,
        Par::Seq,
        stack,
        Default::default(),
    );
    order.truncate((0..size).take_while(|&i| matrix[(i, i)].abs() > DEPENDENT * matrix[(0, 0)].abs()).count());
    order
}
