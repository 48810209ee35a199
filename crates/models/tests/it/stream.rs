//! A fit from chunks against the same pipeline in memory.

use mercer_models::kernels::Matrix;
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::ridge::{StreamingRidge, Visit};
use mercer_models::{
    ClassWeights, Classes, Context, Dataset, Estimator, KernelRidge, Model, Pipeline, RidgeClassifier,
};

use crate::{assert_near, kernel, normal, scores};

const ROWS: usize = 12_000;

/// More rows than the sample for automatic parameters takes, sorted by the first column, with
/// gaps in the second and one rare value in the third.
fn sorted_rows() -> Matrix {
    let noise = normal(ROWS, 2, 1);
    Matrix::from_fn(ROWS, 3, |i, j| match j {
        0 => 1e3 + i as f64 / 1000.0,
        1 if i % 9 == 0 => f64::NAN,
        1 => noise[(i, 0)].abs() * (1.0 + i as f64 / 3000.0),
        _ => f64::from(i == 2),
    })
}

fn chunks(dataset: &Dataset<'_>, size: usize, visit: Visit<'_>) -> mercer_models::Result<()> {
    let all: Vec<usize> = (0..dataset.len()).collect();
    all.chunks(size).try_for_each(|rows| visit(&dataset.select(rows, rows).view()?))
}

#[track_caller]
fn assert_same(estimator: impl Estimator, dataset: &Dataset<'_>) {
    let (context, step) = (Context::default().seed(5), Standardize { except: vec![2] });
    let mut ridge = StreamingRidge::new(&estimator).unwrap();
    (ridge.impute, ridge.standardize, ridge.scale_target) = (true, Some(step.clone()), true);
    let pipeline = Pipeline::new(estimator).step(Impute {}).step(step).scale_target(true);
    let whole = pipeline.fit_model(dataset, &context).unwrap();
    for size in [7, 5000] {
        let streamed = ridge.fit(|visit| chunks(dataset, size, visit), &context).unwrap();
        assert_eq!((streamed.support(), streamed.classes()), (whole.support(), whole.classes()));
        assert_near(&scores(&streamed, dataset.data()), &scores(&*whole, dataset.data()), 1e-7);
    }
}

#[test]
fn regression_from_chunks_is_that_in_memory() {
    let (rows, weights) = (sorted_rows(), (0..ROWS).map(|i| (i % 3) as f64).collect::<Vec<_>>());
    let targets = Matrix::from_fn(ROWS, 2, |i, j| 50.0 * j as f64 + rows[(i, 0)].sin());
    let dataset = Dataset::new(&rows, &targets).unwrap().weighted(&weights[..]).unwrap();
    assert_same(KernelRidge::default().centers(15), &dataset);
    assert_same(KernelRidge::new(kernel("laplacian + chi2")).centers(15).intercept(false), &dataset);
}

#[test]
fn classification_from_chunks_is_that_in_memory() {
    let (rows, classes) = (sorted_rows(), Classes::of(&(0..ROWS).map(|i| i.isqrt() / 40).collect::<Vec<_>>()).0);
    for weights in [ClassWeights::Balanced, ClassWeights::Given([("1".to_string(), 0.0)].into())] {
        let classifier = RidgeClassifier::default().centers(15).class_weights(weights);
        assert_same(classifier, &Dataset::new(&rows, &classes).unwrap());
    }
}

#[test]
fn a_source_that_runs_dry_is_an_error() {
    let mut once = Some(Dataset::new(&[[0.0], [1.0]], &[0.0, 1.0]).unwrap());
    let ridge = StreamingRidge::new(&KernelRidge::default().centers(1)).unwrap();
    let error = ridge.fit(|visit| once.take().iter().try_for_each(visit), &Context::default()).unwrap_err();
    assert!(error.to_string().contains("changed between"), "{error}");
}
