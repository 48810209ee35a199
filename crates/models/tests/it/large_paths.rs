//! The iterative and matrix-free methods against the direct ones.

use mercer_models::kernels::{Data, SparseMatrix, linear};
use mercer_models::solvers::Stop;
use mercer_models::*;

use crate::{assert_near, kernel, normal, ranked, scores, wavy};

#[test]
fn ridge_is_the_same_by_cholesky_and_by_conjugate_gradients_without_the_matrix() {
    let rows = normal(900, 4, 0);
    let (targets, weights) = (wavy(&rows, 0), (0..900).map(|row| f64::from(row % 4)).collect::<Vec<_>>());
    let dataset = Dataset::new(&rows, &targets).unwrap().weighted(&weights[..]).unwrap();
    for (alpha, intercept) in [(1.0, true), (1e-3, true), (0.1, false)] {
        let fit = |memory| {
            KernelRidge::default()
                .alpha(alpha)
                .intercept(intercept)
                .fit_in(&dataset, &Context::default().memory(memory))
                .unwrap()
        };
        let (direct, iterated) = (fit(1 << 30), fit(4 << 20));
        assert!(
            direct.report().iterations == 0
                && iterated.report().iterations > 0
                && iterated.report().stop == Stop::Converged
        );
        assert_near(&scores(&iterated, &rows), &scores(&direct, &rows), 1e-7);
    }
}

#[test]
fn a_few_components_are_the_first_of_all_of_them() {
    let expressions = ["rbf", "sigmoid(0.3, 1)", "linear", "rbf(30)", "rbf(0.001)", "polynomial(3, 1, 1)"];
    for (expression, n) in
        expressions.into_iter().map(|expression| (expression, 500)).chain([("rbf", 70), ("rbf", 1250)])
    {
        let rows = normal(n, 4, 1);
        let fit = |components| KernelPca::new(kernel(expression)).components(components).fit(&rows).unwrap();
        let (few, all) = (fit(Some(6)), fit(None));
        let count = all.eigenvalues.len().min(6);
        assert!(few.report().iterations > 0 && few.report().stop == Stop::Converged, "{expression}: {}", few.report());
        assert_near(&few.eigenvalues, &all.eigenvalues[..count], 1e-9 * all.eigenvalues[0]);
        let first = kernels::Matrix::from(all.transform(&rows).unwrap().view().subcols(0, count));
        assert_near(few.transform(&rows).unwrap().values(), first.values(), 1e-6);
    }
}

/// The matrix of points spaced evenly on a circle is circulant. Its eigenvalues are the Fourier
/// coefficients of a row, and each comes twice.
#[test]
fn repeated_eigenvalues_are_all_found() {
    for (n, gamma) in [(90, 2.0), (300, 2.0), (300, 3000.0)] {
        let angle = |step: usize| std::f64::consts::TAU * step as f64 / n as f64;
        let rows = kernels::Matrix::from_fn(n, 2, |i, j| [angle(i).cos(), angle(i).sin()][j]);
        let entry = |step| (-gamma * (2.0 - 2.0 * angle(step).cos())).exp();
        let coefficient = |wave: usize| (0..n).map(|step| entry(step) * angle(wave * step).cos()).sum::<f64>();
        let model = KernelPca::new(kernels::rbf(gamma)).components(Some(6)).fit(&rows).unwrap();
        assert_near(&model.eigenvalues, &[1, 1, 2, 2, 3, 3].map(coefficient), 1e-9);
    }
}

fn double_only() -> Context {
    let mut context = Context::default();
    context.compute.paths.double_only = true;
    context
}

#[test]
fn single_precision_tiles_move_no_log_odds_by_the_tolerance() {
    let rows = normal(700, 5, 9);
    for (count, c) in [(2, 1.0), (3, 20.0), (9, 1.0), (2, 1e5)] {
        let classes = ranked(&wavy(&rows, 9), count);
        let (dataset, estimator) = (Dataset::new(&rows, &classes).unwrap(), KernelLogistic::default().c(c));
        let found = estimator.fit_in(&dataset, &Context::default()).unwrap();
        let exact = estimator.tolerance(1e-7).fit_in(&dataset, &double_only()).unwrap();
        assert_eq!(found.report().stop, Stop::Converged);
        assert_near(&scores(&found, &rows), &scores(&exact, &rows), 1e-3);
    }
}

/// The larger gamma is, the more scores are too near zero for `f32`: a few, many, and nearly all.
#[test]
fn single_precision_tiles_change_no_mistake_of_the_perceptron() {
    let rows = normal(2500, 4, 6);
    let classes = ranked(&wavy(&rows, 6), 2);
    let dataset = Dataset::new(&rows, &classes).unwrap();
    for (gamma, intercept) in [(0.01, true), (0.3, true), (3.0, true), (8.0, false), (60.0, false)] {
        let estimator = KernelPerceptron::new(kernels::rbf(gamma)).epochs(12usize).intercept(intercept);
        let mistakes = |context| estimator.fit_in(&dataset, &context).unwrap().mistakes(0);
        assert!(mistakes(Context::default()) == mistakes(double_only()), "gamma {gamma}");
    }
}

#[test]
fn single_precision_tiles_do_not_show_in_the_eigenvalues() {
    let (rows, exact) = (normal(2100, 3, 2), double_only());
    // With the smaller gamma, the later eigenvalues are lost in f32.
    for expression in ["rbf", "rbf(0.0003)"] {
        let fit = |context| {
            KernelPca::new(kernel(expression))
                .components(Some(8))
                .fit_in(&Dataset::new(&rows, Target::None).unwrap(), context)
                .unwrap()
        };
        let ratios: Vec<f64> =
            fit(&Context::default()).eigenvalues.iter().zip(fit(&exact).eigenvalues).map(|(a, b)| a / b).collect();
        assert_near(&ratios, &[1.0; 8], 1e-6);
    }
}

#[test]
fn a_million_sparse_columns() {
    let (starts, columns): (Vec<usize>, Vec<usize>) =
        ((0..=200).map(|row| 2 * row).collect(), (0..200).flat_map(|row| [row % 2, 999_999 - row]).collect());
    let rows = SparseMatrix::from_csr(1_000_000, &starts, &columns, &[1.0; 400]).unwrap();
    let targets: Vec<f64> = (0..200).map(|row| f64::from(row % 2)).collect();
    for classifier in ["svc", "logistic", "primal-logistic", "perceptron", "primal-perceptron", "ridge-classifier"] {
        let classes = ranked(&targets, 2);
        let model = estimator(classifier)
            .unwrap()
            .fit_model(&Dataset::new(&rows, &classes).unwrap(), &Context::default())
            .unwrap();
        assert_eq!(
            model.predictions(Data::from(&rows), &Context::default()).unwrap(),
            Predictions::Classes(classes.ids().to_vec()),
            "{classifier}"
        );
    }
    let (primal, twin) = (
        PrimalRidge::default().fit(&rows, &targets).unwrap(),
        KernelRidge::new(linear()).fit(&rows, &targets).unwrap(),
    );
    assert_near(&scores(&primal, &rows), &scores(&twin, &rows), 1e-9);
}

#[test]
fn billions_of_sparse_columns_take_no_memory_or_are_refused() {
    let rows = SparseMatrix::from_csr(
        4_000_000_000,
        &[0u64, 1, 2, 3, 4],
        &[0, 0, 3_999_999_999, 3_999_999_999],
        &[1.0, 2.0, 1.0, 2.0],
    )
    .unwrap();
    let (targets, context) = ([0.0, 0.0, 1.0, 1.0], Context::default());
    let classes = ranked(&targets, 2);
    for entry in estimators() {
        let estimator = [("kernel", "linear"), ("clusters", "2")]
            .into_iter()
            .fold((entry.default)(), |own, (name, value)| own.with(name, value).unwrap_or(own));
        let target =
            if estimator.task() == Task::Classification { Target::from(&classes) } else { Target::from(&targets) };
        match estimator.fit_model(&Dataset::new(&rows, target).unwrap(), &context) {
            Ok(model) => assert!(
                scores(&*model, &rows).iter().all(|score| score.is_finite()) && !entry.name.starts_with("primal")
            ),
            Err(error) => assert!(
                entry.name.starts_with("primal") && error.to_string().contains("use a kernel model"),
                "{}: {error}",
                entry.name
            ),
        }
    }
}

#[test]
fn kernel_k_means_separates_rings_with_and_without_centers() {
    let rows = kernels::Matrix::from_fn(300, 2, |i, j| {
        [0.3, 3.0][i % 2] * (i as f64 * 0.77 + j as f64 * std::f64::consts::FRAC_PI_2).sin()
    });
    for centers in [Centers::All, 60.into()] {
        let model = KernelKMeans::new(kernel("rbf(0.5)")).clusters(2).centers(centers).fit(&rows).unwrap();
        assert!((0..300).all(|row| (model.labels[row] == model.labels[0]) == (row % 2 == 0)));
        let predicted = model.predictions(Data::from(&[[0.0, 0.1], [-2.9, 0.0]]), &Context::default()).unwrap();
        assert_eq!(predicted, Predictions::Classes(model.labels[..2].to_vec()));
    }
}

/// With every row a center the two are one problem, but only the second skips rows by their bounds.
#[test]
fn k_means_on_centers_takes_the_steps_of_the_exact_one() {
    let rows = normal(400, 6, 5);
    let dataset = Dataset::new(&rows, Target::None).unwrap();
    let estimator = KernelKMeans::default().clusters(5).start_rows(vec![0, 1, 2, 3, 4]);
    let exact = estimator.fit(&rows).unwrap();
    assert!(exact.report().iterations > 8);
    for (centers, cache) in [(Centers::All, true), (400.into(), true), (400.into(), false)] {
        let mut context = Context::default();
        context.compute.paths.cost = Some(if cache { 100 } else { 1 });
        let model = estimator.clone().centers(centers).fit_in(&dataset, &context).unwrap();
        assert_eq!(model.labels, exact.labels);
        assert_near(&[model.inertia], &[exact.inertia], 1e-6);
    }
}

/// Blocks catch up a span at a time, and 2,500 rows make two spans.
#[test]
fn the_perceptron_makes_the_same_mistakes_by_scores_and_by_weights() {
    let rows = normal(2500, 3, 6);
    let classes = ranked(&wavy(&rows, 6), 2);
    let dataset = Dataset::new(&rows, &classes).unwrap();
    let mistakes = |expression| {
        KernelPerceptron::new(kernel(expression))
            .epochs(4usize)
            .fit_in(&dataset, &Context::default())
            .unwrap()
            .mistakes(0)
    };
    // The second is the linear kernel in disguise.
    assert_eq!(mistakes("linear"), mistakes("polynomial(degree=1, gamma=1, coef0=0)"));
}

#[test]
fn a_low_rank_start_finds_a_component_that_few_rows_carry() {
    let spread = normal(3300, 3, 7);
    // Seventy equal rows, far from the rest, have an eigenvalue of their own a little below 70.
    let rows = kernels::Matrix::from_fn(3300, 3, |i, j| if i < 70 { 50.0 } else { spread[(i, j)] });
    let fit = |count| KernelPca::new(kernel("rbf(3)")).components(Some(count)).fit(&rows).unwrap();
    // So many components start from random vectors alone.
    let (few, many) = (fit(10), fit(30));
    assert!(few.eigenvalues.iter().any(|value| (68.0..70.0).contains(value)), "{:?}", few.eigenvalues);
    assert_near(&few.eigenvalues, &many.eigenvalues[..10], 1e-5);
}
