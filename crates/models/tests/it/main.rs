//! Models against closed forms, scikit-learn, LIBSVM and each other.

mod approximations;
mod battery;
mod gp;
mod hard_cases;
mod hypothesis;
mod kernel_trick;
mod large_paths;
mod optimality;
mod precision;
mod reference;
mod resources;
mod scale;
mod selection;
mod stream;
mod svm_centers;

use mercer_models::kernels::{AnyKernel, Data, Matrix, Row, SparseMatrix};
use mercer_models::{Classes, Context, Model};
use proptest::test_runner::{Config, RngSeed};
use rand::{RngExt, SeedableRng};

fn kernel(expression: &str) -> AnyKernel {
    expression.parse().unwrap()
}

/// Seeded standard normal numbers.
fn normal(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
    Matrix::from_fn(rows, columns, |_, _| rng.sample(rand_distr::StandardNormal))
}

/// A smooth function of each row, with noise.
fn wavy(rows: &Matrix, seed: u64) -> Vec<f64> {
    let noise = normal(rows.nrows(), 1, seed + 1000);
    rows.iter_rows()
        .zip(noise.values())
        .map(|(row, noise)| (1.5 * row[0]).sin() + 0.5 * row[row.len() - 1] + 0.2 * noise)
        .collect()
}

/// `count` classes of equal size, by the rank of each value.
fn ranked(values: &[f64], count: usize) -> Classes {
    let class = |value: &f64| values.iter().filter(|&other| other < value).count() * count / values.len();
    Classes::of(&values.iter().map(class).collect::<Vec<_>>()).0
}

fn sparse(rows: &Matrix) -> SparseMatrix {
    let mut sparse = SparseMatrix::new(rows.ncols());
    rows.iter_rows().for_each(|row| sparse.push(Row::Dense(row)));
    sparse
}

fn scores<'a>(model: &dyn Model, data: impl Into<Data<'a>>) -> Vec<f64> {
    model.scores(data.into(), &Context::default()).unwrap().into_values()
}

/// The largest difference; infinite if the lengths differ or a value is NaN.
fn distance(found: &[f64], expected: &[f64]) -> f64 {
    let gaps = found.iter().zip(expected).map(|(a, b)| if (a - b).is_nan() { f64::INFINITY } else { (a - b).abs() });
    gaps.fold(if found.len() == expected.len() { 0.0 } else { f64::INFINITY }, f64::max)
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let (gap, shown) = (distance(found, expected), found.len().min(expected.len()).min(6));
    assert!(gap <= tolerance, "off by {gap:e}: {:?}..., not {:?}...", &found[..shown], &expected[..shown]);
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, max_shrink_iters: 20, ..Config::default() }
}
