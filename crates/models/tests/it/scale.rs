//! Wild values, huge columns, offsets, wide kernels and rare classes must not decide a model.

use mercer_models::gram::Gram;
use mercer_models::hypothesis::{hsic, mmd};
use mercer_models::kernels::{AnyKernel, Data, Matrix, Sample, linear, rbf};
use mercer_models::preprocess::{Impute, Nystroem, Standardize};
use mercer_models::ridge::{NystroemSums, StreamingRidge};
use mercer_models::solvers::{self, Limits, Stop, Unobserved};
use mercer_models::*;

use crate::{assert_near, kernel, normal, ranked, scores, wavy};

fn r2(found: &[f64], truth: &[f64]) -> f64 {
    let mean = truth.iter().sum::<f64>() / truth.len() as f64;
    let squares = |errors: &mut dyn Iterator<Item = f64>| errors.map(|error| error * error).sum::<f64>();
    1.0 - squares(&mut found.iter().zip(truth).map(|(a, b)| a - b)) / squares(&mut truth.iter().map(|y| y - mean))
}

fn fit<'a>(
    estimator: impl Into<Box<dyn Estimator>>,
    rows: &'a Matrix,
    target: impl Into<Target<'a>>,
) -> Result<Box<dyn Model>> {
    estimator.into().fit_model(&Dataset::new(rows, target)?, &Context::default())
}

fn is_ill_conditioned<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Solver(solvers::Error::IllConditioned)))
}

/// Normal rows whose last column is `factor` times as large, and a target that follows the first.
fn with_huge_column(rows: usize, columns: usize, factor: f64) -> (Matrix, Vec<f64>) {
    let (plain, noise) = (normal(rows, columns, 1), normal(rows, 1, 2));
    let huge = Matrix::from_fn(rows, columns, |i, j| plain[(i, j)] * if j + 1 == columns { factor } else { 1.0 });
    (huge, (0..rows).map(|row| plain[(row, 0)] + 0.1 * noise[(row, 0)]).collect())
}

#[test]
fn a_wild_target_does_not_set_the_tolerance_of_svr() {
    let rows = Matrix::from_fn(300, 1, |row, _| row as f64 / 50.0 - 3.0);
    let sine: Vec<f64> = rows.values().iter().map(|x| x.sin()).collect();
    for (place, wild) in [(0, 1e8), (117, -1e20), (299, 1e200)] {
        let mut targets = sine.clone();
        targets[place] = wild;
        let estimators: [Box<dyn Estimator>; 3] =
            [Svr::default().into(), NuSvr::default().into(), Pipeline::standardized(Svr::default()).into()];
        for estimator in estimators {
            let model = fit(estimator, &rows, &targets).unwrap();
            assert!(r2(&scores(&*model, &rows), &sine) > 0.98 && model.report().stop == Stop::Converged, "{wild}");
        }
    }
}

#[test]
fn a_wild_value_sets_no_width_scale_or_fill() {
    let clean = normal(200, 2, 3);
    let mut rows = clean.clone();
    rows[(7, 0)] = -1e9;
    for expression in ["rbf", "laplacian", "exponential", "matern", "polynomial"] {
        let automatic = |rows: &Matrix| {
            let bound = kernel(expression).bind(&Sample::new(rows.into(), None)).unwrap();
            bound.parameters().iter().filter_map(|setting| setting.value).collect::<Vec<_>>()
        };
        assert_near(&automatic(&rows), &automatic(&clean), 0.02);
    }
    rows[(9, 0)] = f64::NAN;
    let targets: Vec<f64> = clean.iter_rows().map(|row| row[0].sin()).collect();
    let pipeline = Pipeline::new(Svr::default()).step(Impute {}).step(Standardize::default());
    assert!(r2(&scores(&*fit(pipeline, &rows, &targets).unwrap(), &clean), &targets) > 0.95);

    let mut streaming = StreamingRidge::new(&KernelRidge::default().centers(40)).unwrap();
    (streaming.impute, streaming.standardize) = (true, Some(Standardize::default()));
    let model = streaming.fit(|visit| visit(&Dataset::new(&rows, &targets)?), &Context::default()).unwrap();
    assert!(r2(&scores(&model, &clean), &targets) > 0.9);
}

#[test]
fn rare_flags_and_skewed_columns_keep_their_plain_moments() {
    let values = normal(500, 2, 4);
    let rows = Matrix::from_fn(500, 3, |i, j| match j {
        0 => f64::from(i % 100 == 0),
        1 => values[(i, 0)].exp(),
        _ => f64::from(i % 12 == 0) * 1e4 * values[(i, 1)].exp(),
    });
    let sample = Sample::new((&rows).into(), None);
    assert_eq!(sample.typical_moments(), sample.moments());
}

#[test]
fn tests_see_past_a_wild_value_a_huge_column_and_an_offset() {
    let (context, automatic) = (Context::default(), AnyKernel::default());
    let p = |kernel: &AnyKernel, first: &Matrix, second: &Matrix| {
        mmd(kernel, first.into(), second.into(), 999, &context).map(|found| found.p_value)
    };
    let mut first = normal(101, 1, 0);
    first[(100, 0)] = -999.0;
    let wider = Matrix::column(normal(100, 1, 1).values().iter().map(|x| 3.0 * x).collect());
    assert!(p(&automatic, &first, &wider).unwrap() < 0.01);

    let (huge, targets) = with_huge_column(200, 2, 1e6);
    let half =
        |side: usize, shift: f64| Matrix::from_fn(100, 2, |i, j| huge[(100 * side + i, j)] + shift * f64::from(j == 0));
    assert!(p(&automatic, &half(0, 0.0), &half(1, 1.5)).unwrap() < 0.01);
    let dependence = hsic((&automatic, (&huge).into()), (&automatic, Data::rows(&targets, 1).unwrap()), 999, &context);
    assert!(dependence.unwrap().p_value < 0.01);

    let [near, far] = [(0, 0.0), (1, 1.0)]
        .map(|(seed, shift)| Matrix::column(normal(100, 1, seed).values().iter().map(|x| 1e9 + shift + x).collect()));
    assert!(p(&linear(), &near, &far).unwrap() < 0.01);
    assert!(is_ill_conditioned(p(&kernel("polynomial(2, 1, 1)"), &near, &far)));
}

/// Once a column is huge its weight is as good as free, so making it larger still changes nothing.
#[test]
fn a_huge_column_hides_no_other_from_a_dot_product_kernel() {
    let estimators = |expression: &str| -> Vec<Box<dyn Estimator>> {
        let ridge = KernelRidge::new(kernel(expression));
        vec![
            ridge.clone().into(),
            ridge.clone().intercept(false).into(),
            ridge.clone().alpha(0.0).into(),
            ridge.centers(50).into(),
            KernelRidgeCv::new(kernel(expression)).into(),
            PrimalRidge::default().into(),
            Pipeline::new(PrimalRidge::default()).step(Nystroem::default().kernel(kernel(expression))).into(),
        ]
    };
    for (expression, factor) in [("linear", 1e5), ("linear", 1e7), ("linear", 1e11), ("polynomial(2, 1, 1)", 1e5)] {
        let ((moderate, targets), (huge, _)) = (with_huge_column(200, 3, 100.0), with_huge_column(200, 3, factor));
        for (number, estimator) in estimators(expression).into_iter().enumerate() {
            let fitted = |rows: &Matrix| scores(&*fit(estimator.duplicate(), rows, &targets).unwrap(), rows);
            let found = fitted(&huge);
            assert!(r2(&found, &targets) > 0.985, "{expression} {factor} #{number}: {}", r2(&found, &targets));
            assert_near(&found, &fitted(&moderate), 1e-3);
        }
    }
}

#[test]
fn the_same_with_more_columns_than_rows_in_chunks_and_after_saving() {
    let (wide, targets) = with_huge_column(60, 150, 1e8);
    let fitted = |rows: &Matrix| scores(&KernelRidge::new(linear()).fit(rows, &targets).unwrap(), rows);
    assert_near(&fitted(&wide), &fitted(&with_huge_column(60, 150, 1e3).0), 1e-5);

    let (rows, targets) = with_huge_column(200, 3, 1e7);
    let (dataset, context) = (Dataset::new(&rows, &targets).unwrap(), Context::default());
    let mut sums = NystroemSums::new(&linear(), &20.into(), &dataset, true, &context).unwrap();
    sums.add(&dataset, &context).unwrap();
    let exact = KernelRidge::new(linear()).fit(&rows, &targets).unwrap();
    assert_near(&scores(&sums.solve(1.0, &context).unwrap(), &rows), &scores(&exact, &rows), 1e-9);

    // The kernel coefficients are the residuals over alpha.
    let residuals: Vec<f64> = targets.iter().zip(scores(&exact, &rows)).map(|(y, fitted)| y - fitted).collect();
    assert_near(exact.expansion().coefficients().values(), &residuals, 1e-9);
    let mut bytes = Vec::new();
    ciborium::into_writer(&exact, &mut bytes).unwrap();
    assert_eq!(scores(&ciborium::from_reader::<Machine, _>(&bytes[..]).unwrap(), &rows), scores(&exact, &rows));
}

#[test]
fn logistic_regression_and_pca_see_past_a_huge_column() {
    let ((moderate, targets), (huge, _)) = (with_huge_column(200, 3, 1e3), with_huge_column(200, 3, 1e9));
    let classes = ranked(&targets, 2);
    let logistic = KernelLogistic::new(linear()).tolerance(1e-6);
    let estimators: [Box<dyn Estimator>; 3] =
        [logistic.clone().into(), logistic.centers(20).into(), PrimalLogistic::default().tolerance(1e-6).into()];
    for estimator in estimators {
        let fitted = |rows: &Matrix| scores(&*fit(estimator.duplicate(), rows, &classes).unwrap(), rows);
        assert_near(&fitted(&huge), &fitted(&moderate), 1e-4);
    }
    let pca = KernelPca::new(linear()).components(Some(3));
    let expected = pca.fit(&moderate).unwrap().eigenvalues;
    for model in [pca.fit(&huge), pca.centers(20).fit(&huge), PrimalPca::default().components(Some(3)).fit(&huge)] {
        assert_near(&model.unwrap().eigenvalues[1..], &expected[1..], 1e-4);
    }
}

#[test]
fn linear_logistic_regression_keeps_its_kernel_coefficients() {
    let rows = normal(80, 3, 5);
    let classes = ranked(&wavy(&rows, 5), 2);
    let model = KernelLogistic::new(linear()).c(2.0).tolerance(1e-9).fit(&rows, classes.ids()).unwrap();
    let chances = model.predict_proba(&rows).unwrap();
    let expected: Vec<f64> = (0..80).map(|row| 2.0 * (classes.ids()[row] as f64 - chances[(row, 1)])).collect();
    assert_eq!(model.support().len(), 80);
    assert_near(model.expansion().coefficients().values(), &expected, 1e-8);
}

#[test]
fn what_rounding_would_decide_is_refused() {
    let (rows, targets) = with_huge_column(200, 3, 1e8);
    let (mixed, classes) = (kernel("linear + rbf(1)"), ranked(&targets, 2));
    let given = Gram::new(&linear(), &rows, &Default::default()).unwrap().matrix::<f64>().unwrap();
    assert!(is_ill_conditioned(KernelRidge::default().fit(Data::Precomputed(given.view()), &targets)));
    assert!(is_ill_conditioned(KernelRidge::new(mixed.clone()).fit(&rows, &targets)));
    assert!(is_ill_conditioned(KernelRidge::new(mixed.clone()).centers(50).fit(&rows, &targets)));
    assert!(is_ill_conditioned(KernelRidgeCv::new(mixed.clone()).fit(&rows, &targets)));
    assert!(is_ill_conditioned(KernelLogistic::new(mixed).fit(&rows, classes.ids())));
    assert!(is_ill_conditioned(Svc::new(linear()).fit(&rows, classes.ids())));
    assert!(is_ill_conditioned(Svr::new(linear()).fit(&rows, &targets)));
}

#[test]
fn a_one_class_gap_is_never_below_the_true_one() {
    for seed in 0..40 {
        let (noise, offset) = (normal(60, 3, seed), [30.0, 100.0][seed as usize % 2]);
        let rows = Matrix::from_fn(60, 3, |i, j| offset + noise[(i, j)]);
        let weights: Vec<f64> = (0..60).map(|row| 1.0 + (row % 2) as f64).collect();
        let dataset = Dataset::new(&rows, Target::None).unwrap().weighted(&weights[..]).unwrap();
        let estimator = OneClassSvm::new(kernel("polynomial(4, 0.3, 0)")).nu([0.1, 0.5, 0.35][seed as usize % 3]);
        let model = estimator.fit_in(&dataset, &Context::default()).unwrap();
        let mut coefficients = vec![0.0; 60];
        model
            .support()
            .iter()
            .zip(model.expansion().coefficients().values())
            .for_each(|(&row, &value)| coefficients[row] = value);
        let sums = Gram::new(&estimator.kernel, &rows, &Default::default()).unwrap().multiply(&coefficients).unwrap();
        let falling = (0..60).filter(|&row| coefficients[row] > 1e-9).map(|row| sums[row]).fold(f64::MIN, f64::max);
        let rising = (0..60)
            .filter(|&row| coefficients[row] < weights[row] - 1e-9)
            .map(|row| sums[row])
            .fold(f64::MAX, f64::min);
        let report = model.report();
        assert!(
            falling - rising <= report.gap && report.stop == Stop::Rounding,
            "{} against {report}",
            falling - rising
        );
    }
}

#[test]
fn a_wide_kernel_still_finds_outliers() {
    let rows = normal(400, 2, 6);
    let model = OneClassSvm::new(rbf(1e-7)).nu(0.1).fit(&rows).unwrap();
    let outliers = model.labels(&rows).unwrap().iter().filter(|&&label| label == "outlier").count();
    assert!((36..=40).contains(&outliers), "{outliers}");
}

#[test]
fn every_class_gets_centers() {
    let plain = normal(10_000, 3, 7);
    let is_rare = |row: usize| row % 500 == 3;
    let rows = Matrix::from_fn(10_000, 3, |i, j| plain[(i, j)] + 6.0 * f64::from(is_rare(i)));
    let classes = Classes::of(&(0..10_000).map(is_rare).collect::<Vec<_>>()).0;
    let (dataset, rare) = (Dataset::new(&rows, &classes).unwrap(), (3..10_000).step_by(500).collect::<Vec<_>>());
    let ridge = RidgeClassifier::default().centers(100);
    let streamed = StreamingRidge::new(&ridge).unwrap().fit(|visit| visit(&dataset), &Context::default()).unwrap();
    let models = [
        fit(ridge.clone(), &rows, &classes).unwrap(),
        fit(ridge.centers(Centers::Pivoted { pivoted: 30 }), &rows, &classes).unwrap(),
        Box::new(streamed),
    ];
    for (number, model) in models.iter().enumerate() {
        let found = model.predictions(Data::from(&rows).select(&rare).view(), &Context::default()).unwrap();
        assert_eq!(found, Predictions::Classes(vec![1; 20]), "#{number}");
    }
    // At its default C even the exact logistic regression doubts a class so rare, so that is the reference.
    let chances = |estimator: KernelLogistic| {
        let model = fit(estimator, &rows, &classes).unwrap();
        let scores = model.scores(Data::from(&rows).select(&rare).view(), &Context::default()).unwrap();
        model.probabilities_of(&scores, &Context::default()).unwrap()
    };
    let (exact, on_centers) = (chances(KernelLogistic::default()), chances(KernelLogistic::default().centers(100)));
    assert!(
        exact.values().iter().zip(on_centers.values()).all(|(a, b)| (a - b).abs() < 0.01),
        "{exact:?} {on_centers:?}"
    );
}

#[test]
fn default_scaling_leaves_counts_alone() {
    let rows = [[1.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 1.0], [1.0, 0.0, 0.0]];
    let dataset_classes = Classes::of(&[0, 1, 0, 1]).0;
    let dataset = Dataset::new(&rows, &dataset_classes).unwrap();
    for name in ["tanimoto", "chi2", "additive_chi2", "intersection"] {
        let (svc, context) = (Svc::new(kernel(name)), Context::default());
        let scaled = Pipeline::standardized(svc.clone()).fit_in(&dataset, &context).unwrap();
        assert_eq!(scores(&scaled, &rows), scores(&svc.fit_in(&dataset, &context).unwrap(), &rows));
    }
}

#[test]
fn k_means_finds_two_circles_from_every_seed() {
    let noise = normal(1000, 2, 8);
    let rows = Matrix::from_fn(1000, 2, |i, j| {
        let angle = std::f64::consts::TAU * (i / 2) as f64 / 500.0;
        [1.0, 0.4][i % 2] * [angle.cos(), angle.sin()][j] + 0.05 * noise[(i, j)]
    });
    let dataset = Dataset::new(&rows, Target::None).unwrap();
    for (seed, centers) in (0..30).map(|seed| (seed, if seed % 3 == 0 { 100.into() } else { Centers::All })) {
        let estimator = KernelKMeans::new(rbf(5.0)).clusters(2).centers(centers);
        let labels = estimator.fit_in(&dataset, &Context::default().seed(seed)).unwrap().labels;
        assert!((0..1000).all(|row| (labels[row] == labels[0]) == (row % 2 == 0)), "seed {seed}");
    }
}

#[test]
fn k_means_heeds_the_time_limit_and_gives_every_cluster() {
    let rows = normal(300, 2, 9);
    let late = Context::default().observe(Limits {
        iterations: None,
        deadline: Some(std::time::Instant::now()),
        inner: Unobserved,
    });
    let model = KernelKMeans::default().starts(usize::MAX).fit_in(&Dataset::new(&rows, Target::None).unwrap(), &late);
    assert_eq!(model.unwrap().report().stop, Stop::TimeLimit);
    let three_points = Matrix::from_fn(30, 1, |row, _| (row % 3) as f64);
    let refused = KernelKMeans::default().clusters(5).fit(&three_points);
    assert!(matches!(refused, Err(Error::TooFewClusters { wanted: 5, found: 3 })));
}
