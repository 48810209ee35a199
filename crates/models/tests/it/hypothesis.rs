//! The two-sample and independence tests.

use mercer_models::Context;
use mercer_models::gram::Gram;
use mercer_models::hypothesis::{Outcome, hsic, mmd};
use mercer_models::kernels::{AnyKernel, Matrix, rbf};

use crate::{assert_near, normal};

fn two_sample(first: &Matrix, second: &Matrix, seed: u64) -> Outcome {
    mmd(&rbf(0.5), first.into(), second.into(), 99, &Context::default().seed(seed)).unwrap()
}

fn independence(x: &Matrix, y: &Matrix, seed: u64) -> Outcome {
    hsic((&rbf(0.5), x.into()), (&rbf(0.5), y.into()), 99, &Context::default().seed(seed)).unwrap()
}

fn gram(kernel: &AnyKernel, left: &Matrix, right: &Matrix) -> Matrix {
    Gram::new(kernel, right, &Default::default()).unwrap().cross(left).unwrap()
}

/// Two values, which makes a Gram matrix of rank 2.
fn signs(rows: &Matrix) -> Matrix {
    Matrix::from_fn(rows.nrows(), 1, |i, _| rows[(i, 0)].signum())
}

#[test]
fn the_statistics_are_those_of_their_definitions() {
    let (x, y) = (normal(150, 3, 0), normal(220, 3, 1));
    let mean = |a: &Matrix, b: &Matrix, own: f64| {
        (gram(&rbf(0.5), a, b).view().sum() - own) / ((a.nrows() * b.nrows()) as f64 - own)
    };
    assert_near(
        &[two_sample(&x, &y, 0).statistic],
        &[mean(&x, &x, 150.0) + mean(&y, &y, 220.0) - 2.0 * mean(&x, &y, 0.0)],
        1e-13,
    );

    let centering = Matrix::from_fn(150, 150, |i, j| f64::from(i == j) - 1.0 / 150.0);
    for y in [normal(150, 3, 2), signs(&x)] {
        let [k, l] = [&x, &y].map(|rows| gram(&rbf(0.5), rows, rows).view() * centering.view());
        assert_near(
            &[independence(&x, &y, 0).statistic],
            &[(k * l).diagonal().column_vector().sum() / (150.0 * 150.0)],
            1e-12,
        );
    }
}

#[test]
fn both_hold_their_level() {
    let tests: [fn(&Matrix, &Matrix, u64) -> Outcome; 3] =
        [two_sample, independence, |x, y, seed| independence(x, &signs(y), seed)];
    for test in tests {
        let p_values: Vec<f64> =
            (0..400).map(|seed| test(&normal(30, 3, 2 * seed), &normal(30, 3, 2 * seed + 1), seed).p_value).collect();
        // Three standard deviations of each count, were the p-values uniform.
        for (level, slack) in [(0.05, 13.0), (0.5, 30.0)] {
            assert_near(&[p_values.iter().filter(|&&p| p <= level).count() as f64], &[400.0 * level], slack);
        }
    }
}

#[test]
fn both_find_a_difference_that_means_and_correlations_miss() {
    let (x, noise) = (normal(400, 2, 0), normal(400, 2, 1));
    let wider = Matrix::from_fn(400, 2, |i, j| 1.4 * noise[(i, j)]);
    let dependent = Matrix::from_fn(400, 2, |i, j| x[(i, j)].abs() + noise[(i, j)]);
    assert_eq!([two_sample(&x, &wider, 0).p_value, independence(&x, &dependent, 0).p_value], [0.01; 2]);
    // Where nothing varies, every permutation ties.
    let flat = Matrix::zeros(400, 2);
    assert_eq!([two_sample(&flat, &flat, 0).p_value, independence(&x, &flat, 0).p_value], [1.0; 2]);
}
