//! The centres of a Nystroem approximation (Williams and Seeger, 2001).

use faer::{Mat, MatRef, Par};
use mercer_gram::{Basis, Expansion, Gram};
use mercer_kernels::{AnyKernel, Data, OwnedData, Sample};
use mercer_solvers::dense::Cholesky;
use mercer_solvers::{Report, low_rank};
use serde::{Deserialize, Serialize};

use crate::core::error::{require, require_psd};
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::{Context, Dataset, Head, Machine, Result};

/// Which rows a model's function is built on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Centers {
    /// Every training row: the exact model.
    #[default]
    All,
    /// This many training rows, drawn uniformly.
    Uniform(usize),
    /// Training rows drawn by randomly pivoted Cholesky, which favours those that the others do
    /// not explain. It takes longer, and needs fewer centres for the same error.
    Pivoted {
        /// How many.
        pivoted: usize,
    },
    /// These rows.
    Given(OwnedData),
}

impl From<usize> for Centers {
    fn from(count: usize) -> Self {
        Self::Uniform(count)
    }
}

impl From<OwnedData> for Centers {
    fn from(rows: OwnedData) -> Self {
        Self::Given(rows)
    }
}

/// Centres with their kernel, and their own Gram matrix.
pub(crate) struct Landmarks {
    pub basis: Basis,
    /// Which training rows they are; none if they were given.
    pub rows: Vec<usize>,
    pub gram: Mat<f64>,
}

impl Landmarks {
    /// Binds `kernel` to all of the data, and chooses centres.
    pub fn choose(kernel: &AnyKernel, centers: &Centers, dataset: &Dataset<'_>, context: &Context) -> Result<Self> {
        let (data, in_use) = (dataset.data(), dataset.rows_in_use());
        require_psd("a Nystroem approximation", kernel, data)?;
        let count = match centers {
            Centers::All => in_use.len(),
            Centers::Uniform(count) | Centers::Pivoted { pivoted: count } => in_use.len().min(*count),
            Centers::Given(rows) => rows.view().len(),
        };
        require(count > 0, "centers", "at least 1", count)?;
        context.compute.afford(
            48.0 * (count as f64).powi(2),
            || format!("a model on {count} centres"),
            "use fewer centres",
        )?;
        let draw = |count: usize| {
            let mut rows: Vec<usize> = rand::seq::index::sample(&mut context.rng(1), in_use.len(), count)
                .into_iter()
                .map(|place| in_use[place])
                .collect();
            rows.sort_unstable();
            rows
        };
        let given =
            matches!(data, Data::Precomputed(_)).then(|| Gram::new(kernel, data, &context.compute)).transpose()?;
        data.require_finite()?;
        let kernel =
            if given.is_some() { kernel.clone() } else { kernel.bind(&Sample::new(data, dataset.weights()))? };
        let rows = match centers {
            Centers::Given(rows) => {
                return Self::of_basis(Basis::new(kernel, rows.clone())?, context).and_then(|own| own.accepting(data));
            }
            Centers::Pivoted { .. } => {
                // The factor has a row for each candidate, so those are limited too.
                let candidates = draw(
                    in_use.len().min((10 * count).max(20_000)).min(context.compute.memory / (16 * count)).max(count),
                );
                let (subset, weights) =
                    (data.select_for(&candidates, &candidates), candidates.iter().map(|&row| dataset.weight(row)));
                let weights: Vec<f64> = weights.collect();
                let gram = Gram::new(&kernel, &subset, &context.compute)?;
                let factor = KernelMatrix::with(&gram, context, |matrix, resources| {
                    Ok(low_rank::factor(matrix, &weights, count, 0.0, resources)?)
                })?;
                factor
                    .pivots
                    .iter()
                    .chain(factor.pivots.is_empty().then_some(&0))
                    .map(|&place| candidates[place])
                    .collect()
            }
            _ => draw(count),
        };
        match given {
            Some(gram) => {
                Ok(Self { basis: gram.basis(&rows)?, gram: gram.block(&rows, &rows)?.view().to_owned(), rows })
            }
            None => {
                Ok(Self { rows: rows.clone(), ..Self::of_basis(Basis::new(kernel, data.select(&rows))?, context)? })
            }
        }
    }

    /// The landmarks of a basis that has rows of its own.
    pub fn of_basis(basis: Basis, context: &Context) -> Result<Self> {
        let rows = basis.rows().ok_or(crate::Error::Inconsistent("centres are rows of features or strings"))?;
        let gram = basis.cross::<f64>(rows, &context.compute)?.view().transpose().to_owned();
        Ok(Self { basis, rows: Vec::new(), gram })
    }

    fn accepting(self, data: Data<'_>) -> Result<Self> {
        self.basis.accept(data)?;
        Ok(self)
    }

    /// Each centre's mean kernel value with the centres, which is near its mean over the data.
    pub fn origin(&self, is_centred: bool) -> Vec<f64> {
        self.gram.col_iter().map(|column| if is_centred { column.sum() / column.nrows() as f64 } else { 0.0 }).collect()
    }

    /// T with Tᵀ K T = I on the centres, so that k(x, centres) T are features whose dot products
    /// approximate the kernel. A centre that the others explain to `share` adds no column.
    pub fn whitener(&self, share: f64, par: Par) -> Result<Mat<f64>> {
        let factor = Cholesky::pivoted(self.gram.clone(), share * self.gram.norm_max(), par)?;
        let (inverse, mut whitener) =
            (factor.inverse_factor(par), Mat::zeros(self.gram.nrows(), factor.pivots().len().max(1)));
        for (column, &pivot) in inverse.col_iter().zip(factor.pivots()) {
            whitener.row_mut(pivot).copy_from(column.transpose());
        }
        Ok(whitener)
    }

    /// The machine with a row of coefficients for each centre.
    pub fn machine(
        self,
        coefficients: MatRef<'_, f64>,
        offsets: Vec<f64>,
        head: Head,
        scale: f64,
        report: Report,
    ) -> Result<Machine> {
        Machine::new(Expansion::new(self.basis, coefficients.into(), scale)?, offsets, head, self.rows, report)
    }
}
