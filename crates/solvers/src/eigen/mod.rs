//! The largest eigenpairs of a centered Gram matrix.
//!
//! A few are found by a block Krylov method: the search space grows by the residuals of the best
//! Ritz vectors, which is block Lanczos with full reorthogonalisation and a thick restart. faer's
//! partial solver takes one vector at a time, so it would compute the matrix many times as often.
//! A small matrix is first tried with a `filter`.

mod filter;

use faer::{ColRef, Mat, MatRef, Par};
use rand::RngExt;

use crate::dense::{add_product, add_squares, eigenpairs, product, watched_eigenpairs};
use crate::{Centered, Precision, Progress, Report, Resources, Result, Stop};
use filter::Filtered;

/// Eigenvalues that stand clear of rounding, largest first, with their vectors.
#[derive(Debug, Clone)]
pub struct Eigenpairs {
    /// The eigenvalues, all positive. There may be fewer than were asked for.
    pub values: Vec<f64>,
    /// A unit column for each.
    pub vectors: Mat<f64>,
    /// The most negative eigenvalue that was met, if the matrix is indefinite. A Krylov method
    /// gives only a bound on it.
    pub negative: Option<f64>,
    /// How the search ended. The gap is the largest residual, as a share of its eigenvalue.
    pub report: Report,
    /// Whether rounding in the matrix hid an eigenvalue that was asked for, or could change the last one's
    /// sixth digit. The matrix may just have no more.
    pub is_rounding_limited: bool,
}

/// The `count` largest eigenpairs, each with a residual of at most `tolerance` times its eigenvalue.
pub fn largest(matrix: &Centered<'_>, count: usize, tolerance: f64, resources: Resources<'_>) -> Result<Eigenpairs> {
    let n = matrix.rows();
    let (width, fits) = (block_width(count.min(n)), resources.afford(n, 2.0).is_ok());
    let is_small = n <= SMALL
        && !resources.as_if_large
        && 8 * width <= n + 64
        && fits
        && matrix.matrix.product_cost() > (n * n) as f64;
    let filtered = (is_small && matrix.matrix.is_semidefinite()).then(|| filtered(matrix, count, tolerance, resources));
    let mut pairs = if let Some(pairs) = filtered.transpose()?.flatten() {
        pairs
    } else if 8 * width > n {
        resources.afford(n, 5.0)?;
        let (values, vectors) = watched_eigenpairs(matrix.whole()?, resources.observer)?;
        Eigenpairs { negative: Some(values[n - 1]), values, vectors, report: Report::EXACT, is_rounding_limited: false }
    } else {
        krylov(matrix, first_block(matrix, width, resources)?, count, tolerance, resources)?
    };
    let floor = matrix.noise_floor(pairs.values[0].max(-pairs.negative.unwrap_or(0.0)));
    pairs.values.truncate(count.min(pairs.values.partition_point(|&value| value > floor)));
    pairs.vectors.truncate(n, pairs.values.len());
    let is_rounding_limited =
        pairs.values.len() < count.min(n) || pairs.values.last().is_some_and(|last| 1e-6 * last < floor);
    Ok(Eigenpairs { negative: pairs.negative.filter(|&lowest| lowest < -floor), is_rounding_limited, ..pairs })
}

/// Up to this many rows, the whole matrix is made and filtered.
const SMALL: usize = 1200;

/// A residual as a share of its eigenvalue, or of the least one that `noise` allows to be found.
fn relative_residual(residual: ColRef<'_, f64>, value: f64, noise: f64, tolerance: f64) -> f64 {
    residual.norm_l2() / value.max(noise / tolerance).max(f64::MIN_POSITIVE)
}

/// The pairs of a small matrix; `None` if another method had better start afresh.
fn filtered(
    matrix: &Centered<'_>,
    count: usize,
    tolerance: f64,
    resources: Resources<'_>,
) -> Result<Option<Eigenpairs>> {
    let (whole, width) = (matrix.whole()?, block_width(count));
    let gap = |values: &[f64], residuals: MatRef<'_, f64>| {
        let noise = matrix.noise_floor(values[0]);
        residuals
            .col_iter()
            .zip(values)
            .map(|(residual, &value)| relative_residual(residual, value, noise, tolerance))
            .fold(0.0, f64::max)
    };
    let (block, goal) = (random_block(matrix, width, resources), (count, tolerance, matrix.noise_floor(0.0)));
    let par = if whole.nrows().pow(2) * width > 2_000_000 { resources.par } else { Par::Seq };
    let Some(Filtered { values, vectors, gap, rounds }) = filter::refine(whole.as_ref(), block, goal, gap, par)? else {
        return Ok(None);
    };
    if gap <= tolerance {
        let report = Report { stop: Stop::Converged, gap, iterations: rounds };
        return Ok(Some(Eigenpairs { values, vectors, negative: None, report, is_rounding_limited: false }));
    }
    let (rows, ones) = (whole.nrows(), vec![1.0; whole.nrows()]);
    // It is centered already, but still has the rounding of the matrix that it came from.
    let mut plain = Centered::new(&whole, &ones, false);
    plain.magnitude = matrix.magnitude;
    (8 * width <= rows).then(|| krylov(&plain, vectors, count, tolerance, resources)).transpose()
}

/// A few vectors more than are wanted speed convergence, and whole SIMD vectors of them cost no more.
fn block_width(count: usize) -> usize {
    (count + 6).next_multiple_of(16)
}

/// An orthonormal basis of a search space, with the matrix times it and their product.
struct Subspace {
    basis: Mat<f64>,
    images: Mat<f64>,
    projected: Mat<f64>,
}

fn append(to: &mut Mat<f64>, columns: MatRef<'_, f64>) {
    let old = to.ncols();
    to.resize_with(columns.nrows(), old + columns.ncols(), |_, _| 0.0);
    to.subcols_mut(old, columns.ncols()).copy_from(columns);
}

impl Subspace {
    fn new(matrix: &Centered<'_>, capacity: usize) -> Self {
        Self {
            basis: matrix.matrix.room_for(capacity),
            images: matrix.matrix.room_for(capacity),
            projected: Mat::new(),
        }
    }

    /// An orthonormal basis of what `block` adds to the space. Twice is enough for rounding.
    fn orthonormalize(&self, mut block: Mat<f64>, par: Par) -> Result<Mat<f64>> {
        for column in block.col_iter_mut() {
            let length = column.norm_l2().max(f64::MIN_POSITIVE);
            column.iter_mut().for_each(|entry| *entry /= length);
        }
        for _ in 0..2 {
            let along = product(self.basis.transpose(), block.as_ref(), par);
            add_product(block.as_mut(), -1.0, self.basis.as_ref(), along.as_ref(), par);
            let (values, vectors) = eigenpairs(product(block.transpose(), block.as_ref(), par).as_ref())?;
            let scaled = Mat::from_fn(values.len(), values.partition_point(|&value| value > 1e-12), |i, j| {
                vectors[(i, j)] / values[j].sqrt()
            });
            block = product(block.as_ref(), scaled.as_ref(), par);
        }
        Ok(block)
    }

    fn extend(&mut self, block: MatRef<'_, f64>, images: MatRef<'_, f64>, par: Par) {
        let old = self.basis.ncols();
        append(&mut self.basis, block);
        append(&mut self.images, images);
        let (size, fresh) = (self.basis.ncols(), product(self.basis.transpose(), images, par));
        self.projected.resize_with(size, size, |i, j| fresh[(i.min(j), i.max(j) - old)]);
    }

    /// The vectors with these coordinates, and their images.
    fn combine(&self, coordinates: MatRef<'_, f64>, par: Par) -> [Mat<f64>; 2] {
        [&self.basis, &self.images].map(|matrix| product(matrix.as_ref(), coordinates, par))
    }
}

/// Short random vectors.
fn random_block(matrix: &Centered<'_>, width: usize, resources: Resources<'_>) -> Mat<f64> {
    let (n, mut rng) = (matrix.rows(), resources.rng());
    Mat::from_fn(n, width, |_, _| 0.01 * (rng.random::<f64>() - 0.5) / (n as f64).sqrt())
}

/// The first block: random vectors, to which a large matrix adds the leading ones of a low-rank
/// factor. That costs a fraction of a product, and saves about two.
fn first_block(matrix: &Centered<'_>, width: usize, resources: Resources<'_>) -> Result<Mat<f64>> {
    let (n, par) = (matrix.rows(), resources.par);
    resources.afford(n, 6.0 * width as f64 / n as f64)?;
    let mut block = random_block(matrix, width, resources);
    let rank = (n / 50).min(200).min(resources.memory / (32 * n));
    if rank >= 4 * width && matrix.matrix.product_cost() > (n * n) as f64 {
        let factor = matrix.low_rank(rank, 0.0, resources)?.0;
        if factor.ncols() > 0 {
            let mut core = Mat::zeros(factor.ncols(), factor.ncols());
            add_squares(core.as_mut(), factor.as_ref(), par);
            let (values, vectors) = eigenpairs(core.as_ref())?;
            let count = width.min(values.partition_point(|&value| value > 1e-10 * values[0].abs()));
            let scaled = Mat::from_fn(values.len(), count, |i, j| vectors[(i, j)] / values[j].sqrt());
            add_product(block.subcols_mut(0, count), 1.0, factor.as_ref(), scaled.as_ref(), par);
        }
    }
    Ok(block)
}

fn krylov(
    matrix: &Centered<'_>,
    first: Mat<f64>,
    count: usize,
    tolerance: f64,
    resources: Resources<'_>,
) -> Result<Eigenpairs> {
    let (n, width, par) = (matrix.rows(), block_width(count), resources.par);
    let capacity = (6 * width).max(200).min(resources.memory / (64 * n)).max(3 * width);
    let mut space = Subspace::new(matrix, capacity);
    let mut block = space.orthonormalize(first, par)?;
    let (mut iterations, mut lowest) = (0, 0.0f64);
    loop {
        space.extend(block.as_ref(), matrix.apply(block.as_ref(), Precision::Double)?.as_ref(), par);
        iterations += 1;
        let (values, coordinates) = eigenpairs(space.projected.as_ref())?;
        let [vectors, images] = space.combine(coordinates.subcols(0, width), par);
        let residuals = Mat::from_fn(n, width, |i, j| images[(i, j)] - values[j] * vectors[(i, j)]);
        let noise = matrix.noise_floor(values[0]);
        lowest = lowest.min(values[values.len() - 1]);
        let share = |j: usize| relative_residual(residuals.col(j), values[j], noise, tolerance);
        let gap = (0..count).map(share).fold(0.0, f64::max);
        // The first space is a guess, so small residuals there prove nothing.
        let wanted: Vec<usize> = (0..width).filter(|&j| iterations == 1 || share(j) > tolerance).collect();
        let limit = resources.observer.limit_reached(Progress { iterations, gap, tolerance }, 500)?;
        if gap > tolerance || iterations == 1 {
            if space.basis.ncols() + wanted.len() > capacity {
                let [kept, images] = space.combine(coordinates.subcols(0, 2 * width), par);
                space = Subspace::new(matrix, capacity);
                space.extend(kept.as_ref(), images.as_ref(), par);
            }
            block = space.orthonormalize(Mat::from_fn(n, wanted.len(), |i, j| residuals[(i, wanted[j])]), par)?;
            if limit.is_none() && block.ncols() > 0 {
                continue;
            }
        }
        let stop = if gap <= tolerance { Stop::Converged } else { limit.unwrap_or(Stop::Rounding) };
        return Ok(Eigenpairs {
            values,
            vectors,
            negative: Some(lowest),
            report: Report { stop, gap, iterations },
            is_rounding_limited: false,
        });
    }
}
