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
use mercer_gram::{Gram, Operator};
use mercer_kernels::{AnyKernel, Data, Float, Matrix};
use mercer_solvers::{Symmetric, low_rank};
use rand::seq::SliceRandom;

use crate::core::error::{require, require_psd};
use crate::toolkit::kernel_matrix::KernelMatrix;
use crate::{Context, Error, Result};

/// The result of a permutation test.
#[derive(Debug, Clone, PartialEq)]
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

/// The share of the statistics that reach the first, to within `noise`.
fn p_value(statistics: &[f64], noise: f64) -> f64 {
    statistics.iter().filter(|&&statistic| statistic >= statistics[0] - noise).count() as f64 / statistics.len() as f64
}

/// For each permutation from 0 to `last`, Σ vᵀ K v over the columns v of `vectors` with their rows permuted.
fn permuted_forms<T: Float>(
    gram: &Gram<'_>,
    vectors: MatRef<'_, f64>,
    last: usize,
    context: &Context,
) -> Result<Vec<f64>> {
    let ((n, rank), memory) = (vectors.shape(), context.compute.memory);
    let batch = ((memory / (64 * n)).min(1024) / rank).max(1);
    let (numbers, mut forms) = ((0..=last).collect::<Vec<_>>(), Vec::new());
    let operator = Operator::<T>::new(gram, if last >= batch && gram.is_costly() { memory / 2 } else { 0 })?;
    for numbers in numbers.chunks(batch) {
        let mut permuted = Matrix::zeros(numbers.len() * rank, n);
        context.compute.map(
            100.0 * permuted.values().len() as f64,
            numbers.iter().zip(permuted.values_mut().chunks_mut(rank * n)),
            |(&number, lines)| {
                let order = permutation(n, number, context);
                for (line, vector) in lines.chunks_mut(n).zip(vectors.col_iter()) {
                    line.iter_mut().zip(&order).for_each(|(entry, &row)| *entry = vector[row]);
                }
            },
        );
        forms.extend(
            operator.quadratic_forms(permuted.view().transpose())?.chunks(rank).map(|parts| parts.iter().sum::<f64>()),
        );
    }
    Ok(forms)
}

/// The permutations' forms, each after `finish(number, form)`, with the rounding in them. `f32` tiles serve
/// where that is far below the statistics' own spread.
fn statistics(
    gram: &Gram<'_>,
    vectors: MatRef<'_, f64>,
    last: usize,
    context: &Context,
    finish: impl Fn(usize, f64) -> f64 + Sync,
) -> Result<(Vec<f64>, f64)> {
    let finish_all = |forms: Vec<f64>| {
        context.compute.map(100.0 * (last * gram.len()) as f64, forms.into_iter().enumerate(), |(number, form)| {
            finish(number, form)
        })
    };
    let (rounding, mass) = (gram.rounding(), vectors.squared_norm_l2());
    if gram.len() > 300 && rounding.within(1e-5) {
        let (statistics, noise) =
            (finish_all(permuted_forms::<f32>(gram, vectors, last, context)?), 8.0 * rounding.error * mass);
        let (least, most) = statistics[1..]
            .iter()
            .fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
        if noise < 1e-3 * (most - least) {
            return Ok((statistics, noise));
        }
    }
    let magnitude = gram.diagonal().into_iter().fold(0.0, f64::max);
    Ok((
        finish_all(permuted_forms::<f64>(gram, vectors, last, context)?),
        64.0 * f64::EPSILON * magnitude * mass * (gram.len() as f64).sqrt(),
    ))
}

fn require_sizes(rows: usize, permutations: usize) -> Result<()> {
    require(rows > 1, "the number of rows in a sample", "at least 2", rows)?;
    require((1..=10_000_000).contains(&permutations), "permutations", "from 1 to 10,000,000", permutations)
}

/// Tests whether two samples share a distribution, by the unbiased estimate of the squared maximum
/// mean discrepancy (Gretton and others, "A kernel two-sample test", 2012). Automatic parameters
/// are drawn from both samples together.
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
    require_psd("the test", kernel, pooled)?;
    let gram = Gram::new(kernel, pooled, &context.compute)?;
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
    let (all, noise) = statistics(&gram, contrast.as_ref(), permutations, context, unbiased)?;
    let statistic = unbiased(0, permuted_forms::<f64>(&gram, contrast.as_ref(), 0, context)?[0]);
    Ok(Outcome { statistic, p_value: p_value(&all, noise), kernels: gram.kernel().into_iter().cloned().collect() })
}

/// Tests whether paired rows are independent, by the Hilbert-Schmidt independence criterion
/// tr(K H L H) / n² (Gretton and others, "A kernel statistical test of independence", 2007).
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
    require_psd("the test", x.0, x.1).and(require_psd("the test", y.0, y.1))?;
    let grams = [Gram::new(x.0, x.1, &context.compute)?, Gram::new(y.0, y.1, &context.compute)?];
    let kernels = grams.iter().filter_map(Gram::kernel).cloned().collect();
    let outcome = |sum: f64, (all, noise): (Vec<f64>, f64)| Outcome {
        statistic: sum / (n * n) as f64,
        p_value: p_value(&all, noise),
        kernels,
    };
    // Where one matrix is G Gᵀ for a narrow G, as it is for labels or one column, each statistic
    // is a few products with the other, and nothing of size n² is stored.
    let bytes = 16.0 * (n as f64).powi(2);
    let rank = if bytes > context.compute.memory as f64 { 256 } else { 24 };
    for (narrow, other) in [(&grams[1], &grams[0]), (&grams[0], &grams[1])] {
        if let Some(factor) = centred_factor(narrow, rank, context)? {
            let sum = permuted_forms::<f64>(other, factor.as_ref(), 0, context)?[0];
            return Ok(outcome(sum, statistics(other, factor.as_ref(), permutations, context, |_, form| form)?));
        }
    }
    context.compute.afford(bytes, || format!("the independence test on {n} rows"), "use a sample of the rows")?;
    let (mut centred, other) = (grams[0].matrix::<f64>()?, grams[1].matrix::<f64>()?);
    let means: Vec<f64> = centred.iter_rows().map(|row| row.iter().sum::<f64>() / n as f64).collect();
    let overall = means.iter().sum::<f64>() / n as f64;
    (0..n).for_each(|i| {
        centred.row_mut(i).iter_mut().zip(&means).for_each(|(entry, mean)| *entry += overall - means[i] - mean)
    });
    let numbers: Vec<usize> = (0..=permutations).collect();
    let sums = context.compute.try_map(8.0 * (n * n * numbers.len()) as f64, numbers.chunks(4), |numbers| {
        Ok::<_, Error>(
            numbers
                .iter()
                .map(|&number| matched_sum(&centred, &other, &permutation(n, number, context)))
                .collect::<Vec<_>>(),
        )
    })?;
    let noise = 64.0 * f64::EPSILON * centred.view().norm_l2() * other.view().norm_l2();
    Ok(outcome(sums[0][0], (sums.concat(), noise)))
}

/// H G for a G of at most `rank` columns with G Gᵀ = K to rounding, if there is one.
fn centred_factor(gram: &Gram<'_>, rank: usize, context: &Context) -> Result<Option<Mat<f64>>> {
    KernelMatrix::with(gram, context, |matrix, resources| {
        let enough = 1e-11 * matrix.diagonal_entries().iter().sum::<f64>();
        let found = low_rank::factor(matrix, &vec![1.0; gram.len()], rank, enough, resources)?;
        let means: Vec<f64> = found.factor.col_iter().map(|column| column.sum() / gram.len() as f64).collect();
        let centred = || Mat::from_fn(gram.len(), means.len(), |i, j| found.factor[(i, j)] - means[j]);
        Ok((found.remainder <= enough && !means.is_empty()).then(centred))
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
