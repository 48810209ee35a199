//! Coordinates for functions, chosen so that a solver loses no digits that the data have.
//!
//! A Gram matrix squares the condition number of the features behind it, and sums of squares of kernel
//! values square it again. One column that is 10⁷ times the others, or a large offset under a
//! polynomial kernel, then hides every other column in rounding. A kernel with a finite feature map can
//! be solved on those features instead, and any other on centers that were made orthonormal first.

use faer::{Mat, MatRef, Par};
use mercer_gram::{Basis, Compute, Expansion, Primal};
use mercer_kernels::{AnyKernel, AnyMap, Data, Matrix, Sample};
use mercer_solvers::dense::product;
use mercer_solvers::least_squares::{Span, span};
use mercer_solvers::ridge::{Solution, rivals_a_penalty};
use serde::{Deserialize, Serialize};

use super::centers::Landmarks;
use super::design::Design;
use super::{Head, Machine};
use crate::core::{Context, Dataset, Result};

/// Past this size of k(x, x), the columns are taken to be unscaled.
const LARGE_ENTRY: f64 = 1e4;

/// The most coordinates on explicit features, whose factorisations take time in the cube of it.
const MOST_COORDINATES: usize = 2000;

/// How a function is written as a vector, and so what the columns of its [`Design`] are.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Coordinates {
    /// By its coefficients on the centers. Its squared norm is cᵀ K c.
    #[default]
    Kernel,
    /// By its coordinates along orthonormal functions, whose coefficients on the centers are these columns.
    Whitened(Matrix),
    /// By its weights on the kernel's own features, or on orthonormal combinations of them.
    Explicit {
        /// The feature map; `None` for the rows themselves.
        map: Option<AnyMap>,
        /// The combinations, as columns; `None` for the features themselves.
        rotation: Option<Matrix>,
        /// Each coordinate's coefficients on the centers, if there are any.
        dual: Option<Matrix>,
    },
}

/// Whether kernel values up to `largest`, on rows of this total weight, leave too few digits beside `penalty`.
pub(crate) fn is_ill_conditioned(largest: f64, weight: f64, penalty: f64) -> bool {
    largest > LARGE_ENTRY || penalty < 1e-10 * weight * largest
}

/// The kernel's feature map on `rows` and its width, if it has one and their image fits the budget.
fn feature_map(kernel: &AnyKernel, rows: Data<'_>, len: usize, compute: &Compute) -> Option<(Option<AnyMap>, usize)> {
    // A map of strings knows only the words of its sample, and a normalized kernel counts the others too.
    rows.shape().width().ok()?;
    let (map, width) = if kernel.form().is_linear() {
        (None, rows.shape().width().ok()?)
    } else {
        let map = kernel.feature_map(&Sample::new(rows, None)).ok()?;
        let width = map.width(rows.shape()).ok()?;
        (Some(map), width)
    };
    let size = width.min(rows.len());
    let stored = if map.is_some() { len } else { 0 };
    let bytes = 8.0 * width as f64 * (stored + 6 * size) as f64;
    (size <= MOST_COORDINATES && bytes <= compute.memory as f64 / 2.0).then_some((map, width))
}

/// The span of the features of some of `rows`.
fn span_of(map: &Option<AnyMap>, rows: Data<'_>, chosen: &[usize], compute: &Compute) -> Result<Span> {
    Ok(span(Design::of_features(rows, map.as_ref(), compute)?.panel(chosen)?.view().transpose()))
}

impl Coordinates {
    /// Explicit coordinates for the exact model of `dataset`, if its bound kernel has affordable ones.
    pub fn of_rows(kernel: Option<&AnyKernel>, dataset: &Dataset<'_>, context: &Context) -> Result<Option<Self>> {
        let (data, compute) = (dataset.data(), &context.compute);
        let Some((map, width)) = kernel.and_then(|kernel| feature_map(kernel, data, data.len(), compute)) else {
            return Ok(None);
        };
        // With more features than rows, the function lies in the rows' span.
        let span = (width > data.len()).then(|| span_of(&map, data, &dataset.rows_in_use(), compute)).transpose()?;
        if span.as_ref().is_some_and(|span| span.basis.ncols() == 0) {
            return Ok(None);
        }
        Ok(Some(Self::Explicit { map, rotation: span.map(|span| span.basis.as_ref().into()), dual: None }))
    }

    /// Coordinates on centers, for `len` rows at a time of this total `weight`, under this `penalty`.
    pub fn of_centers(
        landmarks: &Landmarks,
        len: usize,
        (weight, penalty): (f64, f64),
        context: &Context,
    ) -> Result<Self> {
        let gram = &landmarks.gram;
        let needs_care = is_ill_conditioned(gram.norm_max(), weight, penalty);
        if let Some(explicit) = Self::explicit(landmarks, len, needs_care, context)? {
            return Ok(explicit);
        }
        if !needs_care {
            return Ok(Self::Kernel);
        }
        let whitener =
            context.solving((gram.nrows() as f64).powi(3), |resources| landmarks.whitener(1e-14, resources.par))?;
        Ok(Self::Whitened(whitener.as_ref().into()))
    }

    /// Explicit coordinates on centers, if the kernel has affordable ones. They are taken where they are
    /// fewer than the centers, and so also the smaller problem, or else only if there is a need.
    pub fn explicit(landmarks: &Landmarks, len: usize, needs_care: bool, context: &Context) -> Result<Option<Self>> {
        let Some((kernel, rows)) = landmarks.basis.kernel().zip(landmarks.basis.rows()) else { return Ok(None) };
        let needs_care = needs_care || landmarks.gram.norm_max() > LARGE_ENTRY;
        let found = feature_map(kernel, rows, len, &context.compute);
        let Some((map, width)) = found.filter(|found| needs_care || found.1 <= rows.len()) else { return Ok(None) };
        let Span { basis, coefficients } = span_of(&map, rows, &(0..rows.len()).collect::<Vec<_>>(), &context.compute)?;
        if basis.ncols() == 0 || !coefficients.is_all_finite() {
            return Ok(None);
        }
        // Plain columns stay apart where they can, so that an outlier in one spoils no other.
        let (rotation, dual) = match (&map, basis.ncols() == width) {
            (None, true) => (None, product(coefficients.as_ref(), basis.transpose(), Par::Seq)),
            _ => (Some(basis.as_ref().into()), coefficients),
        };
        Ok(Some(Self::Explicit { map, rotation, dual: Some(dual.as_ref().into()) }))
    }

    /// The number of coordinates on `centers` centers.
    pub fn count(&self, centers: usize) -> usize {
        self.to_coefficients().map_or(centers, Matrix::ncols)
    }

    fn to_coefficients(&self) -> Option<&Matrix> {
        match self {
            Self::Kernel => None,
            Self::Whitened(whitener) => Some(whitener),
            Self::Explicit { dual, .. } => dual.as_ref(),
        }
    }

    /// An error if rounding in the centers' kernel values, summed over rows of this weight, outweighs `penalty`.
    pub fn require_digits(&self, landmarks: &Landmarks, weight: f64, penalty: f64) -> Result<()> {
        let noise = 8.0 * f64::EPSILON * weight * landmarks.typical_diagonal();
        if matches!(self, Self::Whitened(_)) && rivals_a_penalty(noise) && noise > 0.1 * penalty {
            return Err(mercer_solvers::Error::IllConditioned.into());
        }
        Ok(())
    }

    /// The value of each coordinate's function at each row. Explicit coordinates need no `basis`.
    pub fn design<'a>(&'a self, data: Data<'a>, basis: Option<&'a Basis>, compute: &'a Compute) -> Result<Design<'a>> {
        let on_centers = || {
            Ok::<_, crate::core::Error>(Design::of_kernel(
                data,
                basis.ok_or(crate::core::Error::Inconsistent("coordinates have centers"))?,
                compute,
            ))
        };
        match self {
            Self::Kernel => on_centers(),
            Self::Whitened(whitener) => on_centers()?.rotated(Some(whitener)),
            Self::Explicit { map, rotation, .. } => {
                Design::of_features(data, map.as_ref(), compute)?.rotated(rotation.as_ref())
            }
        }
    }

    /// A point near the mean of the design's rows, or zeros unless `is_centered`.
    pub fn origin(&self, landmarks: &Landmarks, is_centered: bool, context: &Context) -> Result<Vec<f64>> {
        let (basis, count) = (&landmarks.basis, landmarks.basis.len());
        match (self, basis.rows()) {
            (Self::Kernel, _) => Ok(landmarks.origin(is_centered)),
            (_, Some(centers)) if is_centered => {
                self.design(centers, Some(basis), &context.compute)?.typical_row(&(0..count).collect::<Vec<_>>())
            }
            _ => Ok(vec![0.0; self.count(count)]),
        }
    }

    /// The machine whose functions have the solution's coefficients as their coordinates.
    pub fn machine(&self, landmarks: Landmarks, solution: Solution, head: Head, scale: f64) -> Result<Machine> {
        let expansion = self.expansion(landmarks.basis, solution.coefficients.as_ref(), scale)?;
        Machine::new(expansion, solution.intercepts, head, landmarks.rows, solution.report)
    }

    /// The matrix of the squared norm; `None` for the identity.
    pub fn metric<'a>(&self, landmarks: &'a Landmarks) -> Option<MatRef<'a, f64>> {
        matches!(self, Self::Kernel).then(|| landmarks.gram.as_ref())
    }

    /// The weights on the kernel's features of the functions with these coordinates, if they are explicit.
    pub fn primal(&self, coordinates: MatRef<'_, f64>) -> Option<Primal> {
        let Self::Explicit { map, rotation, .. } = self else { return None };
        Some(Primal { map: map.clone(), weights: through(rotation.as_ref(), coordinates).as_ref().into() })
    }

    /// The coefficients on the centers of the functions with these coordinates.
    pub fn coefficients(&self, coordinates: MatRef<'_, f64>) -> Matrix {
        through(self.to_coefficients(), coordinates).as_ref().into()
    }

    /// The functions with these coordinates, as an expansion on the centers.
    pub fn expansion(&self, basis: Basis, coordinates: MatRef<'_, f64>, scale: f64) -> Result<Expansion> {
        let expansion = Expansion::new(basis, self.coefficients(coordinates), scale)?;
        Ok(match self.primal(coordinates) {
            Some(primal) => expansion.with_primal(primal)?,
            None => expansion,
        })
    }
}

fn through(matrix: Option<&Matrix>, vectors: MatRef<'_, f64>) -> Mat<f64> {
    matrix.map_or_else(|| vectors.to_owned(), |matrix| product(matrix.view(), vectors, Par::Seq))
}
