//! The centers of a Nystroem approximation (Williams and Seeger, 2001).

use faer::{Mat, MatRef, Par};
use mercer_gram::{Basis, Expansion, Gram};
use mercer_kernels::{AnyKernel, Data, Sample};
use mercer_solvers::{Report, low_rank};

use super::sums::EquilibratedCholesky;
use super::{Head, Machine};
use crate::core::error::{require, require_psd};
use crate::core::{Centers, Classes, Context, Dataset, Result};
use crate::toolkit::kernel_matrix::KernelMatrix;

/// For each class of these sizes, the places among its rows of those that are drawn, `count` in all.
///
/// Half of the draws are shared equally, since a class without a center near it is never predicted.
/// The rest follow the classes' sizes.
pub(crate) fn stratified_sample(sizes: &[usize], count: usize, rng: &mut impl rand::Rng) -> Vec<Vec<usize>> {
    let count = count.min(sizes.iter().sum());
    let present = sizes.iter().filter(|&&size| size > 0).count().max(1);
    let floor = (count / (2 * present)).max(usize::from(count >= present));
    let mut left = count - sizes.iter().map(|&size| size.min(floor)).sum::<usize>();
    let mut others: usize = sizes.iter().map(|size| size.saturating_sub(floor)).sum();
    let mut places = Vec::new();
    for &size in sizes {
        let own = size.saturating_sub(floor);
        let extra = (left as u128 * own as u128).checked_div(others as u128).unwrap_or(0) as usize;
        left -= extra;
        others -= own;
        places.push(rand::seq::index::sample(rng, size, size.min(floor) + extra).into_vec());
    }
    places
}

/// Centers with their kernel, and their own Gram matrix.
pub struct Landmarks {
    /// The centers and their kernel.
    pub basis: Basis,
    /// Which training rows they are; none if they were given.
    pub rows: Vec<usize>,
    /// The kernel value of each pair of them.
    pub gram: Mat<f64>,
}

impl Landmarks {
    /// Binds `kernel` to all of the data, and chooses centers.
    pub fn choose(kernel: &AnyKernel, centers: &Centers, dataset: &Dataset<'_>, context: &Context) -> Result<Self> {
        Self::choose_by_class(kernel, centers, dataset, dataset.classes().ok(), context)
    }

    /// The same where the rows have `classes`, whatever the target of `dataset` is.
    pub fn choose_by_class(
        kernel: &AnyKernel,
        centers: &Centers,
        dataset: &Dataset<'_>,
        classes: Option<&Classes>,
        context: &Context,
    ) -> Result<Self> {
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
            || format!("a model on {count} centers"),
            "use fewer centers",
        )?;
        let class_of = |row: usize| classes.map_or(0, |classes| classes.ids()[row]);
        let mut members = vec![Vec::new(); classes.map_or(1, |classes| classes.names().len())];
        in_use.iter().for_each(|&row| members[class_of(row)].push(row));
        let sizes: Vec<usize> = members.iter().map(Vec::len).collect();
        let draw = |count: usize| {
            let places = stratified_sample(&sizes, count, &mut context.rng(1));
            let by_class =
                places.iter().zip(&members).flat_map(|(places, rows)| places.iter().map(|&place| rows[place]));
            let mut rows: Vec<usize> = by_class.collect();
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
                let subset = data.select_for(&candidates, &candidates);
                let mut drawn = vec![0.0; sizes.len()];
                candidates.iter().for_each(|&row| drawn[class_of(row)] += 1.0);
                // Each class starts with the same chance. A small one is soon explained, and is then drawn no more.
                let weights: Vec<f64> =
                    candidates.iter().map(|&row| dataset.weight(row) / drawn[class_of(row)]).collect();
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
        let rows = basis.rows().ok_or(crate::core::Error::Inconsistent("centers are rows of features or strings"))?;
        let gram = basis.cross::<f64>(rows, &context.compute)?.view().transpose().to_owned();
        Ok(Self { basis, rows: Vec::new(), gram })
    }

    /// Some of the centers, in the order given.
    pub fn select(&self, centers: &[usize]) -> Result<Self> {
        Ok(Self {
            basis: self.basis.select(centers)?,
            rows: centers.iter().filter_map(|&center| self.rows.get(center).copied()).collect(),
            gram: Mat::from_fn(centers.len(), centers.len(), |i, j| self.gram[(centers[i], centers[j])]),
        })
    }

    /// The median of k(center, center).
    pub fn typical_diagonal(&self) -> f64 {
        let mut diagonal: Vec<f64> = self.gram.diagonal().column_vector().iter().copied().collect();
        *diagonal.select_nth_unstable_by(self.gram.nrows() / 2, f64::total_cmp).1
    }

    fn accepting(self, data: Data<'_>) -> Result<Self> {
        self.basis.accept(data)?;
        Ok(self)
    }

    /// Each center's mean kernel value with the centers, which is near its mean over the data.
    pub fn origin(&self, is_centered: bool) -> Vec<f64> {
        self.gram
            .col_iter()
            .map(|column| if is_centered { column.sum() / column.nrows() as f64 } else { 0.0 })
            .collect()
    }

    /// T with Tᵀ K T = I on the centers, so that k(x, centers) T are features whose dot products
    /// approximate the kernel. A center that the others explain to `share` adds no column.
    pub fn whitener(&self, share: f64, par: Par) -> Result<Mat<f64>> {
        Ok(EquilibratedCholesky::truncated(self.gram.clone(), share, par)?.whitener(par))
    }

    /// The machine with a row of coefficients for each center.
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
