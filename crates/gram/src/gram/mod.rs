//! A kernel bound to training data.

mod entries;
mod measured;
mod products;

use std::sync::OnceLock;

use faer::MatRef;
use mercer_kernels::{AnyKernel, Data, Float, Matrix, RowBuf, Sample, Spare};

use crate::engine::{Engine, PerPrecision, Plan, Rows};
use crate::{Basis, Compute, Error, ErrorBound, Result, Reuse};

pub use measured::Measured;

/// The Gram matrix K of some rows: K_ij = k(row i, row j). It is computed on demand.
///
/// Methods that are generic over a precision compute in it, except that `f64` takes over where
/// `f32` would be too far off.
#[derive(Debug)]
#[doc(alias("kernel matrix", "covariance matrix"))]
pub struct Gram<'a> {
    data: Data<'a>,
    /// `None` for a precomputed matrix.
    bound: Option<(AnyKernel, Plan)>,
    rows: PerPrecision,
    error_bound: OnceLock<ErrorBound>,
    compute: Compute,
}

/// Where the entries of a [`Gram`] come from.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a, T> {
    Computed(Engine<'a, T>),
    Given(MatRef<'a, f64>),
}

impl<'a> Gram<'a> {
    /// Binds `kernel` to `data`. This checks the input's kind, domain and finiteness, and draws
    /// automatic parameters from it. With [`Data::Precomputed`] the kernel is not used.
    pub fn new(kernel: &AnyKernel, data: impl Into<Data<'a>>, compute: &Compute) -> Result<Self> {
        Self::weighted(kernel, data.into(), None, compute)
    }

    /// Like [`Gram::new`], with automatic parameters drawn from weighted rows.
    pub fn weighted(kernel: &AnyKernel, data: Data<'a>, weights: Option<&[f64]>, compute: &Compute) -> Result<Self> {
        data.require_some()?;
        data.require_finite()?;
        if let Data::Precomputed(matrix) = data {
            let (rows, error_bound) = (PerPrecision::default(), check_given(matrix)?.into());
            return Ok(Self { data, bound: None, rows, error_bound, compute: compute.clone() });
        }
        let kernel = kernel.bind(&Sample::new(data, weights))?;
        let plan = Plan::new(kernel.form(), data, compute)?;
        Ok(Self::of_plan(kernel, plan, data, compute))
    }

    fn of_plan(kernel: AnyKernel, plan: Plan, data: Data<'a>, compute: &Compute) -> Self {
        let (rows, error_bound) = Default::default();
        Self { data, bound: Some((kernel, plan)), rows, error_bound, compute: compute.clone() }
    }

    /// The number of rows, and of columns. There is at least one.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.data.len()
    }

    /// The rows.
    pub fn data(&self) -> Data<'a> {
        self.data
    }

    /// The kernel with its automatic parameters resolved; `None` for a precomputed matrix.
    pub fn kernel(&self) -> Option<&AnyKernel> {
        self.bound.as_ref().map(|bound| &bound.0)
    }

    /// The resources that it computes with.
    pub fn compute(&self) -> &Compute {
        &self.compute
    }

    /// Roughly the multiply-adds that one entry takes.
    pub fn cost(&self) -> f64 {
        self.plan().map_or(16.0, |plan| plan.cost)
    }

    /// Whether its entries are worth `reuse`. Those of a precomputed matrix never are.
    pub fn is_worth(&self, reuse: Reuse) -> bool {
        self.plan().is_some_and(|plan| self.compute.is_worth(reuse, plan.cost))
    }

    /// The size of the entries, and their error in `f32`.
    pub fn error_bound(&self) -> ErrorBound {
        *self.error_bound.get_or_init(|| match self.source::<f32>() {
            Source::Computed(engine) if !self.compute.paths.double_only => {
                engine.plan.error_bound(&engine.rows.extents().collect::<Vec<_>>(), 1.0)
            }
            _ => ErrorBound::UNKNOWN,
        })
    }

    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.bound.as_ref().map(|bound| &bound.1)
    }

    pub(crate) fn source<T: Float>(&self) -> Source<'_, T> {
        match (self.plan(), self.data) {
            (Some(plan), data) => {
                let rows = self.rows.get::<T, _>(|| Rows::<T>::beside(plan, data, || self.compute.is_cancelled()));
                Source::Computed(Engine::within(plan, rows, &self.compute).beside(data))
            }
            // The matrix is symmetric, so read it along whichever way is contiguous.
            (None, Data::Precomputed(matrix)) => {
                Source::Given(if matrix.row_stride() == 1 { matrix.transpose() } else { matrix })
            }
            (None, _) => unreachable!("only a precomputed matrix has no plan"),
        }
    }

    /// k(x, x) for each row. Once the computation is cancelled, slow ones are NaN.
    pub fn diagonal(&self) -> Vec<f64> {
        let (mut buffer, mut spare) = (RowBuf::default(), Spare::default());
        let own = |index| match (self.plan(), self.data) {
            (None, Data::Precomputed(matrix)) => matrix[(index, index)],
            (Some(plan), _) if plan.has_slow_entries() && self.compute.is_cancelled() => f64::NAN,
            (plan, data) => {
                let row = data.row(index, &mut buffer);
                plan.map_or(0.0, |plan| plan.form.pair(row, row, &mut spare))
            }
        };
        (0..self.len()).map(own).collect()
    }

    /// The kernel values of new rows against these: a row for each query.
    pub fn cross<'q, T: Float>(&self, queries: impl Into<Data<'q>>) -> Result<Matrix<T>> {
        self.basis(&(0..self.len()).collect::<Vec<_>>())?.cross(queries.into(), &self.compute)
    }

    /// An owned copy of some rows with the kernel, for a model to keep.
    pub fn basis(&self, rows: &[usize]) -> Result<Basis> {
        match self.kernel() {
            Some(kernel) => Basis::with_paths(kernel.clone(), self.data.select(rows), &self.compute),
            None => Basis::precomputed(rows.to_vec(), self.len()),
        }
    }
}

/// Checks that a precomputed matrix is square and symmetric, and measures it.
fn check_given(matrix: MatRef<'_, f64>) -> Result<ErrorBound> {
    let (rows, columns) = matrix.shape();
    if rows != columns {
        return Err(Error::NotSquare { rows, columns });
    }
    let magnitude = matrix.norm_max();
    // Far looser than rounding, even in f32: it is there to catch the wrong matrix.
    let (row, column, gap) = crate::diagnosis::largest_asymmetry(matrix);
    if gap > 1e-3 * magnitude {
        return Err(Error::Asymmetric { row, column, value: matrix[(row, column)], mirror: matrix[(column, row)] });
    }
    // Its entries are read in f64, so f32 would save nothing.
    Ok(ErrorBound { magnitude, entry: f64::INFINITY })
}
