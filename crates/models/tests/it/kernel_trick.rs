//! A linear method on phi(X) and its kernel twin on K are the same model.

use mercer_models::kernels::{AnyKernel, Matrix};
use mercer_models::preprocess::Features;
use mercer_models::*;
use proptest::prelude::*;

use crate::{assert_near, distance, kernel, normal, ranked, scores, seeded, wavy};

const KERNELS: &[&str] = &[
    "linear",
    "polynomial(2, 1, 0)",
    "polynomial(3, 0.3, 1)",
    "cosine + 0.5 * columns(linear, [0])^2",
    "normalize(polynomial(2, 0.5, 2)) * linear",
];

/// The largest difference between the twins' scores on new rows, as a share of their size.
fn gap(kernel: &AnyKernel, primal: impl Estimator, twin: impl Estimator, dataset: &Dataset<'_>) -> f64 {
    let (context, queries) = (Context::default(), normal(10, 3, 99));
    let primal = scores(
        &Pipeline::new(primal).step(Features::of_kernel(kernel.clone())).fit_in(dataset, &context).unwrap(),
        &queries,
    );
    distance(&scores(&*twin.fit_model(dataset, &context).unwrap(), &queries), &primal)
        / primal.iter().fold(1.0, |most: f64, score| most.max(score.abs()))
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn each_linear_method_equals_its_twin(
        expression in prop::sample::select(KERNELS),
        (n, seed, class_count) in (8..300usize, 0..1000u64, 2..5usize),
        (log_penalty, intercept, averaged) in (-2.0..2.0, any::<bool>(), any::<bool>()),
    ) {
        let (rows, kernel, penalty) = (normal(n, 3, seed), kernel(expression), 10f64.powf(log_penalty));
        let (targets, weights) = (wavy(&rows, seed), (0..n).map(|row| 0.5 + (row % 3) as f64).collect::<Vec<_>>());
        let classes = ranked(&targets, class_count);
        let [values, labelled] = [Target::from(&targets), Target::from(&classes)].map(|target| Dataset::new(&rows, target).unwrap().weighted(&weights[..]).unwrap());

        let primal = PrimalRidge::default().alpha(penalty).intercept(intercept);
        prop_assert!(gap(&kernel, primal, KernelRidge::new(kernel.clone()).alpha(penalty).intercept(intercept), &values) < 1e-8, "ridge");

        let primal = PrimalLogistic::default().c(penalty).intercept(intercept).tolerance(1e-6);
        prop_assert!(gap(&kernel, primal, KernelLogistic::new(kernel.clone()).c(penalty).intercept(intercept).tolerance(1e-6), &labelled) < 1e-5, "logistic");

        let primal = PrimalPerceptron::default().epochs(5).intercept(intercept).averaged(averaged);
        prop_assert!(gap(&kernel, primal, KernelPerceptron::new(kernel.clone()).epochs(5).intercept(intercept).averaged(averaged), &labelled) < 1e-9, "perceptron");

        // Both fix signs by the same rule, and random rows have no equal eigenvalues.
        let primal = PrimalPca::default().components(Some(3)).centered(intercept);
        prop_assert!(gap(&kernel, primal, KernelPca::new(kernel.clone()).components(Some(3)).centered(intercept), &values) < 1e-7, "PCA");
    }
}

#[test]
fn the_perceptron_keeps_its_mistakes_as_signed_counts() {
    // By hand, with the score w x + b: rows 0, 1 | 0, 1 | 0 | 0, 1 | 0, 1 | 0 | 0, 1 | 0 are wrong.
    let model = KernelPerceptron::new(kernel("linear")).shuffle(false).fit(&[[1.0], [2.0], [5.0]], &[0, 1, 1]).unwrap();
    assert_eq!(model.mistakes(0), [(0, -8.0), (1, 5.0)]);
    assert_eq!((model.support(), scores(&*model, &[[0.0], [1.0]])), (&[0, 1][..], vec![-3.0, -1.0]));
}

#[test]
fn averaging_is_the_mean_over_steps() {
    // After each of the two steps the score is -x - 1, and then x.
    let model = KernelPerceptron::new(kernel("linear"))
        .shuffle(false)
        .epochs(1)
        .averaged(true)
        .fit(&[[1.0], [2.0]], &[0, 1])
        .unwrap();
    assert_eq!(scores(&*model, &[[0.0], [7.0]]), [-0.5, -0.5]);
}

#[test]
fn online_updates_equal_one_pass_over_all_rows() {
    let (rows, context) = (normal(700, 3, 4), Context::default());
    let classes = ranked(&wavy(&rows, 4), 3);
    let (dataset, perceptron) = (
        Dataset::new(&rows, &classes).unwrap(),
        KernelPerceptron::new(kernel("rbf(1)")).shuffle(false).epochs(1).averaged(true),
    );
    let (whole, mut online) = (
        perceptron.fit_in(&dataset, &context).unwrap(),
        perceptron.start(classes.names().to_vec(), dataset.data(), &context).unwrap(),
    );
    for chunk in [0..1, 1..400, 400..700].map(Vec::from_iter) {
        online.update(&dataset.select(&chunk, &chunk).view().unwrap(), &context).unwrap();
    }
    assert_eq!(online.mistakes(1), whole.mistakes(1));
    assert_near(&scores(&online, &rows), &scores(&whole, &rows), 1e-10);
}

#[test]
fn leaving_one_out_is_exact() {
    let (rows, context) = (normal(25, 2, 6), Context::default());
    let (targets, weights) = (
        Matrix::from_fn(25, 2, |i, j| wavy(&rows, j as u64)[i]),
        (0..25).map(|row| 1.0 + f64::from(row % 2)).collect::<Vec<_>>(),
    );
    for intercept in [true, false] {
        let dataset = Dataset::new(&rows, &targets).unwrap().weighted(&weights[..]).unwrap();
        let model = KernelRidgeCv::new(kernel("rbf(0.5)"))
            .alphas(vec![1e-4, 0.1, 100.0])
            .intercept(intercept)
            .fit_in(&dataset, &context)
            .unwrap();
        let ridge = |alpha| KernelRidge::new(kernel("rbf(0.5)")).alpha(alpha).intercept(intercept);
        let error = |alpha, out: usize| {
            let rest: Vec<usize> = (0..25).filter(|&row| row != out).collect();
            let predicted = scores(
                &ridge(alpha).fit_in(&dataset.select(&rest, &rest).view().unwrap(), &context).unwrap(),
                rows.view().subrows(out, 1),
            );
            weights[out] * predicted.iter().zip(targets.row(out)).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
                / (2.0 * 37.0)
        };
        assert_near(&model.errors, &[1e-4, 0.1, 100.0].map(|alpha| (0..25).map(|out| error(alpha, out)).sum()), 1e-8);
        assert_near(&scores(&model, &rows), &scores(&ridge(0.1).fit_in(&dataset, &context).unwrap(), &rows), 1e-9);
    }
}
