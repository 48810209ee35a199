//! Against values from scikit-learn, which `../reference/make.py` wrote.

use std::collections::HashMap;
use std::sync::LazyLock;

use mercer_models::kernels::{Data, linear, rbf};
use mercer_models::selection::{Evaluation, Metric};
use mercer_models::*;

use crate::{assert_near, distance, scores};

static REFERENCE: LazyLock<HashMap<String, Vec<f64>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("../reference/scikit-learn.json")).unwrap());
static LABELS: LazyLock<Classes> =
    LazyLock::new(|| Classes::of(&REFERENCE["labels"].iter().map(|&label| label as u8).collect::<Vec<_>>()).0);

fn rows(name: &str) -> Data<'static> {
    Data::rows(&REFERENCE[name], 3).unwrap()
}

/// Fits a model that is written as `name parameter=value ...` on the weighted rows.
fn fit(recipe: &str) -> (Box<dyn Model>, Dataset<'static>) {
    let mut words = recipe.split(' ');
    let defaults = [("gamma", 0.5), ("tolerance", 1e-9)].into_iter();
    let start = defaults.fold(estimator(words.next().unwrap()).unwrap(), |estimator, (name, value)| {
        estimator.with(name, value).unwrap_or(estimator)
    });
    let estimator = words
        .map(|word| word.split_once('=').unwrap())
        .fold(start, |estimator, (name, value)| estimator.with(name, value).unwrap());
    let target =
        if estimator.task() == Task::Classification { Target::from(&*LABELS) } else { Target::from(&REFERENCE["y"]) };
    let dataset = Dataset::new(rows("x"), target).unwrap().weighted(&REFERENCE["weights"][..]).unwrap();
    (estimator.fit_model(&dataset, &Context::default()).unwrap(), dataset)
}

#[test]
fn scores_agree() {
    let recipes: Vec<&String> = REFERENCE.keys().filter(|name| name.contains('=')).collect();
    assert_eq!(recipes.len(), 10);
    for recipe in recipes {
        // LIBSVM, inside scikit-learn, keeps kernel values in single precision.
        let (gap, is_svm) = (
            distance(&scores(&*fit(recipe).0, rows("queries")), &REFERENCE[recipe]),
            recipe.contains("sv") || recipe.contains("one-class"),
        );
        assert!(gap < if is_svm { 2e-5 } else { 1e-7 }, "{recipe}: off by {gap:e}");
    }
}

#[test]
fn probabilities_and_metrics_agree() {
    let context = Context::default();
    let logistic = fit("logistic C=2 kernel=linear").0;
    let probabilities =
        logistic.probabilities_of(&logistic.scores(rows("queries"), &context).unwrap(), &context).unwrap();
    assert_near(probabilities.values(), &REFERENCE["probabilities"], 1e-7);
    for (recipe, expected) in [("primal-logistic C=2", "class metrics"), ("primal-ridge alpha=3", "value metrics")] {
        let (model, dataset) = fit(recipe);
        let evaluation = Evaluation::of(&*model, &dataset, &context).unwrap();
        let found: Vec<f64> =
            Metric::of_task(model.task()).iter().map(|&metric| evaluation.metric(metric).unwrap()).collect();
        assert_near(&found, &REFERENCE[expected], 1e-7);
        let (metric, chance) =
            if model.task() == Task::Regression { (Metric::R2, 0.0) } else { (Metric::BalancedAccuracy, 1.0 / 3.0) };
        assert_near(evaluation.constant().metric(metric).as_slice(), &[chance], 1e-12);
    }
}

#[test]
fn kernel_pca_agrees() {
    let model = KernelPca::new(rbf(0.5)).components(Some(3)).fit(rows("x")).unwrap();
    assert_near(&model.eigenvalues, &REFERENCE["eigenvalues"], 1e-10);
    assert_near(&scores(&model, rows("queries")), &REFERENCE["pca"], 1e-10);
}

#[test]
fn the_gaussian_process_agrees() {
    let (model, context) = (
        GaussianProcess::new(2.0 * rbf(0.5))
            .fit_kernel(false)
            .fit_noise(false)
            .fit(rows("x"), &REFERENCE["y"])
            .unwrap(),
        Context::default(),
    );
    assert_near(&scores(&model, rows("queries")), &REFERENCE["gp mean"], 1e-10);
    assert_near(
        model.latent_deviations(rows("queries"), &context).unwrap().unwrap().values(),
        &REFERENCE["gp deviation"],
        1e-10,
    );
    assert_near(model.covariance(rows("queries"), &context).unwrap().values(), &REFERENCE["gp covariance"], 1e-10);
    assert_near(&[model.log_likelihood], &REFERENCE["gp likelihood"], 1e-10);
}

#[test]
fn k_means_with_a_linear_kernel_is_plain_k_means() {
    // The second is the same kernel, by way of its Gram matrix.
    for kernel in [linear(), 1.0 * linear()] {
        let model = KernelKMeans::new(kernel).clusters(4).start_rows(vec![3, 10, 20, 50]).fit(rows("x")).unwrap();
        assert_near(&model.labels.iter().map(|&label| label as f64).collect::<Vec<_>>(), &REFERENCE["kmeans"], 0.0);
        assert_near(&[model.inertia], &REFERENCE["inertia"], 1e-9);
        assert_eq!(
            model.predictions(rows("x"), &Context::default()).unwrap(),
            Predictions::Classes(model.labels.clone())
        );
    }
}
