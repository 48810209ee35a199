//! Sums that need no tiles: those with weights on features, and of a precomputed matrix.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use mercer_kernels::{AnyMap, Data, Matrix, Row, Shape, Spare};
use serde::{Deserialize, Serialize};

use super::Expansion;
use crate::{Error, Result};

/// An expansion's sums as w · φ(x), where φ is the kernel's feature map.
///
/// In exact arithmetic w = Σ_j c_j φ(center j). Where the features differ much in size, that sum
/// cancels away the digits of the small ones, so a model that was solved for w keeps it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Primal {
    /// φ; `None` for the rows themselves.
    pub map: Option<AnyMap>,
    /// A row for each feature and a column for each sum.
    pub weights: Matrix,
}

/// Under the linear kernel each sum is one dot product, with Σ_j c_j center j.
#[derive(Debug)]
pub(super) struct Collapsed {
    /// The features in use, ascending, if the centers are sparse.
    features: Option<Vec<u32>>,
    /// A row for each feature and a column for each output.
    pub weights: Matrix,
}

impl Expansion {
    /// The same expansion, evaluated through its primal form.
    pub fn with_primal(self, primal: Primal) -> Result<Self> {
        let shape = self.basis.shape();
        let width = primal.map.as_ref().map_or(shape.width(), |map| map.width(shape))?;
        if primal.weights.view().shape() != (width, self.outputs()) || self.basis.kernel().is_none() {
            return Err(Error::Mismatch(format!(
                "an expansion needs a weight for each sum and each of {}",
                Shape::Numbers(width)
            )));
        }
        if !primal.weights.view().is_all_finite() {
            return Err(Error::Overflow);
        }
        Ok(Self { primal: Some(primal), collapsed: Default::default(), ..self })
    }

    /// The expansion whose sums are these weighted sums of its own: a column of `weights` for each.
    pub fn combined(&self, weights: MatRef<'_, f64>, scale: f64) -> Result<Self> {
        if self.groups.len() > 1 || weights.nrows() != self.outputs() {
            return Err(Error::Mismatch("an expansion is combined by one weight for each of its sums".into()));
        }
        let times = |matrix: &Matrix| {
            let mut product = Matrix::zeros(matrix.nrows(), weights.ncols());
            matmul(product.view_mut(), Accum::Replace, matrix.view(), weights, 1.0, Par::Seq);
            product
        };
        let combined = Self::new(self.basis.clone(), times(&self.coefficients), scale)?;
        match &self.primal {
            Some(primal) => combined.with_primal(Primal { map: primal.map.clone(), weights: times(&primal.weights) }),
            None => Ok(combined),
        }
    }

    /// Its primal form, if it was given one.
    pub fn primal(&self) -> Option<&Primal> {
        self.primal.as_ref()
    }

    /// The sums that need no tiles.
    pub(super) fn add_directly(&self, row: Row<'_>, sums: &mut [f64], spare: &mut Spare) {
        match self.primal.as_ref().and_then(|primal| primal.map.as_ref()) {
            Some(map) => map.with(row, spare, |features, _| self.add_features(features, sums)),
            None => self.add_features(row, sums),
        }
    }

    fn add_features(&self, row: Row<'_>, sums: &mut [f64]) {
        let add = |sums: &mut [f64], value: f64, weights: &[f64]| {
            sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
        };
        match (self.collapsed(), row) {
            (Some(Collapsed { features: None, weights }), Row::Dense(values)) => {
                let (row, out) = (
                    MatRef::from_row_major_slice(values, 1, values.len()),
                    MatMut::from_row_major_slice_mut(&mut sums[..weights.ncols()], 1, weights.ncols()),
                );
                matmul(out, Accum::Add, row, weights.view(), 1.0, Par::Seq);
            }
            (Some(Collapsed { features, weights }), _) => {
                for (feature, value) in row.entries() {
                    if let Ok(place) =
                        features.as_ref().map_or(Ok(feature), |used| used.binary_search(&(feature as u32)))
                    {
                        add(sums, value, weights.row(place));
                    }
                }
            }
            (None, _) => {
                for (output, span) in self.spans() {
                    span.for_each(|center| {
                        add(&mut sums[output..], row.get(self.basis.columns()[center]), self.coefficients.row(center))
                    });
                }
            }
        }
    }

    pub(super) fn collapsed(&self) -> Option<&Collapsed> {
        let build = || {
            if let Some(primal) = &self.primal {
                return Some(Collapsed { features: None, weights: primal.weights.clone() });
            }
            // With very many pairs of groups, the weights would dwarf the centers.
            let stored = if let Some(Data::Sparse(rows)) = self.basis.rows() {
                rows.parts().2.len()
            } else {
                self.basis.len() * self.basis.shape().width().ok()?
            };
            Collapsed::of(self, (4 * stored).max(1 << 24))
        };
        self.collapsed.get_or_init(build).as_ref()
    }

    /// Under the linear kernel, each sum's weight on each feature: a row for each sum.
    pub fn weights(&self) -> Option<Matrix> {
        if let Some(Primal { map, weights }) = &self.primal {
            return map.is_none().then(|| weights.view().transpose().into());
        }
        let Collapsed { features, weights } = Collapsed::of(self, usize::MAX)?;
        let mut all = Matrix::zeros(self.outputs(), self.basis.shape().width().ok()?);
        for (place, weights) in weights.iter_rows().enumerate() {
            let feature = features.as_ref().map_or(place, |used| used[place] as usize);
            weights.iter().enumerate().for_each(|(output, &weight)| all[(output, feature)] = weight);
        }
        Some(all)
    }
}

impl Collapsed {
    /// The weights of an expansion, if its kernel is linear and they are at most `limit` numbers.
    fn of(expansion: &Expansion, limit: usize) -> Option<Self> {
        let Expansion { basis, coefficients, .. } = expansion;
        let centers = basis.rows().filter(|_| basis.plan().is_some_and(|plan| plan.form.is_linear()))?;
        let features = if let Data::Sparse(rows) = centers {
            let mut used = rows.parts().1.to_vec();
            used.sort_unstable();
            used.dedup();
            Some(used)
        } else {
            None
        };
        let height = features.as_ref().map_or(basis.shape().width().ok()?, Vec::len);
        if height.saturating_mul(expansion.partial_sums()) > limit {
            return None;
        }
        let (mut partial, mut buffer) = (Matrix::zeros(height, expansion.partial_sums()), Default::default());
        for (output, center) in expansion.spans().flat_map(|(output, span)| span.map(move |center| (output, center))) {
            let used: Vec<_> = (output..).zip(coefficients.row(center)).filter(|entry| *entry.1 != 0.0).collect();
            for (feature, value) in centers.row(center, &mut buffer).entries() {
                let place =
                    features.as_ref().map_or(feature, |all| all.partition_point(|&other| (other as usize) < feature));
                used.iter().for_each(|&(sum, coefficient)| partial[(place, sum)] += value * coefficient);
            }
        }
        let mut weights = Matrix::zeros(height, expansion.outputs());
        (0..height)
            .for_each(|place| weights.row_mut(place).copy_from_slice(expansion.join_pairs(partial.row_mut(place))));
        Some(Self { features, weights })
    }
}
