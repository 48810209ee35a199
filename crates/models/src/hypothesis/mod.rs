//! Kernel tests of whether two samples share a distribution, and whether two variables are
//! independent. Their p-values come from seeded permutations, and so hold at any sample size.
//!
//! ```
//! use mercer_models::hypothesis::mmd;
//! use mercer_models::kernels::{AnyKernel, Data};
//!
//! let (near, far): (Vec<f64>, Vec<f64>) = (0..20).map(|i| (f64::from(i), f64::from(i + 30))).unzip();
//! let outcome = mmd(&AnyKernel::default(), Data::rows(&near, 1)?, Data::rows(&far, 1)?, 199, &Default::default())?;
//! assert_eq!(outcome.p_value, 1.0 / 200.0);
//! # Ok::<(), mercer_models::Error>(())
//! ```

use faer::{Mat, MatRef};
use mercer_gram::{Gram, Operator, Reuse};
use mercer_kernels::form::ColumnNeed;
use mercer_kernels::{AnyKernel, Data, Float, Matrix, Sample};
use mercer_solvers::{Symmetric, low_rank};
use rand::seq::SliceRandom;

use crate::core::error::{require, require_psd};
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::toolkit::training::Training;
use crate::{Context, Dataset, Error, Result, Target};

/// The result of a permutation test.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// The statistic of the data as they are.
    pub statistic: f64,
    /// (1 + the permutations whose statistic is at least as large) / (1 + the permutations).
    pub p_value: f64,
    /// The kernels, with their automatic parameters resolved.
    pub kernels: Vec<AnyKernel>,
}

/// The order of permutation `number`. Number 0 is the data as they are.
fn permutation(len: usize, number: usize, context: &Context) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    if number > 0 {
        order.shuffle(&mut context.rng(number as u64));
    }
    order
}

/// The share of the statistics that reach the first, to within `noise`. It is an error if large kernel
/// values leave so much noise that the statistics cannot be told apart.
fn p_value(statistics: &[f64], noise: f64) -> Result<f64> {
    let spread = statistics.iter().map(|statistic| (statistic - statistics[0]).abs()).fold(0.0, f64::max);
    if noise > 0.01 * spread && noise > 1e-6 && spread > 0.0 {
        return Err(mercer_solvers::Error::IllConditioned.into());
    }
    Ok(statistics.iter().filter(|&&statistic| statistic >= statistics[0] - noise).count() as f64
        / statistics.len() as f64)
}

/// For each permutation of these `numbers`, Σ vᵀ K v over the columns v of `vectors` with their rows permuted.
fn permuted_quadratic_forms<T: Float>(
    gram: &Gram<'_>,
    vectors: MatRef<'_, f64>,
    numbers: &[usize],
    context: &Context,
) -> Result<Vec<f64>> {
    let ((n, rank), memory) = (vectors.shape(), context.compute.memory);
    let batch = ((memory / (64 * n)).min(1024) / rank).max(1);
    let mut forms = Vec::new();
    let operator =
        Operator::<T>::new(gram, if numbers.len() > batch && gram.is_worth(Reuse::Cache) { memory / 2 } else { 0 })?;
    for numbers in numbers.chunks(batch) {
        let mut permuted = Matrix::zeros(numbers.len() * rank, n);
        context.compute.map(
            100.0 * permuted.values().len() as f64,
            numbers.iter().zip(permuted.values_mut().chunks_mut(rank * n)),
            |(&number, outputs)| {
                let order = permutation(n, number, context);
                for (output, vector) in outputs.chunks_mut(n).zip(vectors.col_iter()) {
                    output.iter_mut().zip(&order).for_each(|(entry, &row)| *entry = vector[row]);
                }
            },
        );
        forms.extend(
            operator.quadratic_forms(permuted.view().transpose())?.chunks(rank).map(|parts| parts.iter().sum::<f64>()),
        );
    }
    Ok(forms)
}

/// The statistics of the permutations from 0 to `last`, which are `finish(number, form)`, and the rounding
/// in them. Those that `f32` tiles cannot tell from the first are computed again in `f64`.
fn statistics(
    gram: &Gram<'_>,
    vectors: MatRef<'_, f64>,
    last: usize,
    context: &Context,
    finish: impl Fn(usize, f64) -> f64 + Sync,
) -> Result<(Vec<f64>, f64)> {
    let finish_all = |numbers: &[usize], forms: Vec<f64>| {
        let work = 100.0 * (numbers.len() * gram.len()) as f64;
        context.compute.map(work, numbers.iter().zip(forms), |(&number, form)| finish(number, form))
    };
    let mut numbers: Vec<usize> = (0..=last).collect();
    let mut statistics = vec![0.0; numbers.len()];
    if let Some(bound) = gram.mixed_precision() {
        statistics = finish_all(&numbers, permuted_quadratic_forms::<f32>(gram, vectors, &numbers, context)?);
        let total: f64 = vectors.col_iter().map(|vector| vector.norm_l1().powi(2)).sum();
        // Both statistics may be off, and `finish` magnifies the error of a form by less than a half.
        let error = 3.0 * Operator::<f32>::error(bound, total);
        numbers.retain(|&number| (statistics[number] - statistics[0]).abs() <= error);
    }
    let exact = finish_all(&numbers, permuted_quadratic_forms::<f64>(gram, vectors, &numbers, context)?);
    numbers.iter().zip(exact).for_each(|(&number, statistic)| statistics[number] = statistic);
    let magnitude = gram.diagonal().into_iter().fold(0.0, f64::max);
    Ok((statistics, 64.0 * f64::EPSILON * magnitude * vectors.squared_norm_l2() * (gram.len() as f64).sqrt()))
}

/// A kernel whose width is automatic gets that from all columns together, so one that is far larger than
/// the rest would hide them. This divides such columns down to the size of a typical one.
fn with_comparable_columns(kernel: &AnyKernel, data: Data<'_>) -> AnyKernel {
    let is_automatic = kernel.parameters().iter().any(|setting| setting.value.is_none());
    let may_rescale =
        |width| kernel.form().column_needs(width).is_ok_and(|needs| needs.iter().all(|&need| need == ColumnNeed::Any));
    if !(is_automatic && data.is_dense() && data.shape().width().is_ok_and(may_rescale)) {
        return kernel.clone();
    }
    let spreads: Vec<f64> =
        Sample::new(data, None).typical_moments().iter().map(|column| column.variance.sqrt()).collect();
    let mut varying: Vec<f64> = spreads.iter().copied().filter(|&spread| spread > 0.0).collect();
    varying.sort_by(f64::total_cmp);
    let typical = varying.get(varying.len().saturating_sub(1) / 2).copied().unwrap_or(1.0);
    let scales: Vec<f64> =
        spreads.iter().map(|spread| if *spread > 10.0 * typical { spread / typical } else { 1.0 }).collect();
    if scales.iter().all(|&scale| scale == 1.0) { kernel.clone() } else { kernel.clone().length_scales(scales) }
}

/// Lends `test` the Gram matrix of one variable. Under the linear kernel it is that of centered rows,
/// which changes neither statistic.
fn with_gram<R>(
    kernel: &AnyKernel,
    data: Data<'_>,
    context: &Context,
    test: impl FnOnce(&Gram<'_>) -> Result<R>,
) -> Result<R> {
    require_psd("the test", kernel, data)?;
    data.require_finite()?;
    let dataset = Dataset::new(data, Target::None)?;
    Training::with(&with_comparable_columns(kernel, data), &dataset, true, context, |training| test(&training.gram))
}

fn require_sizes(rows: usize, permutations: usize) -> Result<()> {
    require(rows > 1, "the number of rows in a sample", "at least 2", rows)?;
    require((1..=10_000_000).contains(&permutations), "permutations", "from 1 to 10,000,000", permutations)
}

/// Tests whether two samples share a distribution, by the unbiased estimate of the squared maximum
/// mean discrepancy (Gretton and others, "A kernel two-sample test", 2012). Automatic parameters
/// are drawn from both samples together.
#[doc(alias("two-sample test", "maximum mean discrepancy"))]
pub fn mmd(
    kernel: &AnyKernel,
    first: Data<'_>,
    second: Data<'_>,
    permutations: usize,
    context: &Context,
) -> Result<Outcome> {
    first.require_finite().and(second.require_finite())?;
    if matches!(first, Data::Precomputed(_)) || matches!(second, Data::Precomputed(_)) {
        return Err(Error::Unsupported("a precomputed matrix must cover both samples; use `mmd_pooled`".into()));
    }
    let pooled = first.select(&(0..first.len()).collect::<Vec<_>>()).chain(second)?;
    mmd_pooled(kernel, pooled.view(), first.len(), permutations, context)
}

/// Like [`mmd`], for rows of which the first `first_len` are one sample and the rest the other.
pub fn mmd_pooled(
    kernel: &AnyKernel,
    pooled: Data<'_>,
    first_len: usize,
    permutations: usize,
    context: &Context,
) -> Result<Outcome> {
    let n = pooled.len();
    require_sizes(first_len.min(n.saturating_sub(first_len)), permutations)?;
    with_gram(kernel, pooled, context, |gram| mmd_of(gram, first_len, permutations, context))
}

fn mmd_of(gram: &Gram<'_>, first_len: usize, permutations: usize, context: &Context) -> Result<Outcome> {
    let n = gram.len();
    let (m, k) = (first_len as f64, (n - first_len) as f64);
    let contrast = Mat::from_fn(n, 1, |row, _| if row < first_len { 1.0 / m } else { -1.0 / k });
    let (diagonal, totals) = (gram.diagonal(), gram.multiply(&vec![1.0; n])?);
    let (trace, total) = (diagonal.iter().sum::<f64>(), totals.iter().sum::<f64>());
    // The form is the biased estimate. With the row totals it gives the three sums of kernel
    // values within and between the samples, and so the estimate without the diagonal.
    let unbiased = |number: usize, form: f64| {
        let order = permutation(n, number, context);
        let members = (0..n).filter(|&row| order[row] < first_len);
        let (own_trace, own_total) =
            members.fold((0.0, 0.0), |sums, row| (sums.0 + diagonal[row], sums.1 + totals[row]));
        let between = (own_total / (m * m) + (total - own_total) / (k * k) - form) / (1.0 / m + 1.0 / k).powi(2);
        let excess = |sum: f64, trace: f64, size: f64| (sum / size - trace) / (size * (size - 1.0));
        form + excess(own_total - between, own_trace, m) + excess(total - own_total - between, trace - own_trace, k)
    };
    let (all, noise) = statistics(gram, contrast.as_ref(), permutations, context, unbiased)?;
    Ok(Outcome {
        statistic: all[0],
        p_value: p_value(&all, noise)?,
        kernels: gram.kernel().into_iter().cloned().collect(),
    })
}

/// Tests whether paired rows are independent, by the Hilbert-Schmidt independence criterion
/// tr(K H L H) / n² (Gretton and others, "A kernel statistical test of independence", 2007).
#[doc(alias = "independence test")]
pub fn hsic(
    x: (&AnyKernel, Data<'_>),
    y: (&AnyKernel, Data<'_>),
    permutations: usize,
    context: &Context,
) -> Result<Outcome> {
    let n = x.1.len();
    require_sizes(n, permutations)?;
    if y.1.len() != n {
        return Err(Error::Length { what: "rows of the second variable", found: y.1.len(), rows: n });
    }
    with_gram(x.0, x.1, context, |first| {
        with_gram(y.0, y.1, context, |second| hsic_of([first, second], permutations, context))
    })
}

fn hsic_of(grams: [&Gram<'_>; 2], permutations: usize, context: &Context) -> Result<Outcome> {
    let n = grams[0].len();
    let kernels = grams.iter().filter_map(|gram| gram.kernel()).cloned().collect();
    let outcome = |(all, noise): (Vec<f64>, f64)| {
        Ok(Outcome { statistic: all[0] / (n * n) as f64, p_value: p_value(&all, noise)?, kernels })
    };
    // Where one matrix is G Gᵀ for a narrow G, as it is for labels or one column, each statistic
    // is a few products with the other, and nothing of size n² is stored.
    let bytes = 16.0 * (n as f64).powi(2);
    let rank = if bytes > context.compute.memory as f64 { 256 } else { 24 };
    for (narrow, other) in [(grams[1], grams[0]), (grams[0], grams[1])] {
        if let Some(factor) = centered_factor(narrow, rank, context)? {
            return outcome(statistics(other, factor.as_ref(), permutations, context, |_, form| form)?);
        }
    }
    context.compute.afford(bytes, || format!("the independence test on {n} rows"), "use a sample of the rows")?;
    let (mut centered, other) = (grams[0].matrix::<f64>()?, grams[1].matrix::<f64>()?);
    let means: Vec<f64> = centered.iter_rows().map(|row| row.iter().sum::<f64>() / n as f64).collect();
    let overall = means.iter().sum::<f64>() / n as f64;
    (0..n).for_each(|i| {
        centered.row_mut(i).iter_mut().zip(&means).for_each(|(entry, mean)| *entry += overall - means[i] - mean)
    });
    let numbers: Vec<usize> = (0..=permutations).collect();
    let sums = context.compute.try_map(8.0 * (n * n * numbers.len()) as f64, numbers.chunks(4), |numbers| {
        Ok::<_, Error>(
            numbers
                .iter()
                .map(|&number| matched_sum(&centered, &other, &permutation(n, number, context)))
                .collect::<Vec<_>>(),
        )
    })?;
    let noise = 64.0 * f64::EPSILON * centered.view().norm_l2() * other.view().norm_l2();
    outcome((sums.concat(), noise))
}

/// H G for a G of at most `rank` columns with G Gᵀ = K to rounding, if there is one.
fn centered_factor(gram: &Gram<'_>, rank: usize, context: &Context) -> Result<Option<Mat<f64>>> {
    KernelMatrix::with(gram, context, |matrix, resources| {
        let enough = 1e-11 * matrix.diagonal_entries().iter().sum::<f64>();
        let found = low_rank::factor(matrix, &vec![1.0; gram.len()], rank, enough, resources)?;
        let means: Vec<f64> = found.factor.col_iter().map(|column| column.sum() / gram.len() as f64).collect();
        let centered = Mat::from_fn(gram.len(), means.len(), |i, j| found.factor[(i, j)] - means[j]);
        // What is left out must be small beside the centered matrix too, which an offset or an outlier dwarfs.
        let mut squares: Vec<f64> = centered.row_iter().map(|row| row.squared_norm_l2()).collect();
        let typical = *squares.select_nth_unstable_by(gram.len() / 2, f64::total_cmp).1;
        let is_whole = found.remainder <= enough.min(1e-8 * typical * gram.len() as f64);
        Ok((is_whole && !means.is_empty()).then_some(centered))
    })
}

/// The sum of `left[i][j] * right[order[i]][order[j]]`, for symmetric matrices.
fn matched_sum(left: &Matrix, right: &Matrix, order: &[usize]) -> f64 {
    let row_sum = |(i, &row): (usize, &usize)| {
        let (own, other) = (left.row(i), right.row(row));
        let ((values, rest), (columns, last)) = (own[..i].as_chunks::<4>(), order[..i].as_chunks::<4>());
        let mut sums = [0.0; 4];
        values
            .iter()
            .zip(columns)
            .for_each(|(values, columns)| (0..4).for_each(|lane| sums[lane] += values[lane] * other[columns[lane]]));
        let below =
            sums.iter().sum::<f64>() + rest.iter().zip(last).map(|(value, &column)| value * other[column]).sum::<f64>();
        2.0 * below + own[i] * other[row]
    };
    order.iter().enumerate().map(row_sum).sum()
}
