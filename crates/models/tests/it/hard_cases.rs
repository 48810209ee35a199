//! Small inputs with known answers, on which other libraries have gone wrong.

use mercer_models::gram::Gram;
use mercer_models::kernels::{AnyKernel, Data, Matrix, linear, polynomial, rbf};
use mercer_models::solvers::{Limits, Observer, Stop, Unobserved};
use mercer_models::svm::{SvcModel, Ties};
use mercer_models::*;

use crate::{assert_near, kernel, normal, ranked, scores, wavy};

fn column(values: &[f64]) -> Data<'_> {
    Data::rows(values, 1).unwrap()
}

/// Runs a case at the default tolerance and at a tight one, with the error that each allows.
fn at_both_tolerances(case: impl Fn(f64, f64)) {
    case(1e-3, 2e-3);
    case(1e-8, 1e-6);
}

fn weighted_svc(svc: &Svc, data: Data<'_>, labels: &[u8], weights: &[f64]) -> SvcModel {
    svc.fit_in(&Dataset::new(data, &Classes::of(labels).0).unwrap().weighted(weights).unwrap(), &Context::default())
        .unwrap()
}

#[test]
fn large_kernel_values() {
    let rows = [[3.0, 30001.0], [4.0, 30001.0]];
    let model = Svc::new(polynomial(2, 1.0, 0.0)).fit(&rows, &[0, 1]).unwrap();
    assert_near(&scores(&*model, &rows), &[-1.0, 1.0], 1e-6);
    assert!(model.report().iterations < 10);
}

#[test]
fn shifted_data() {
    for shift in [0.0, 1e5, 1.7e9] {
        at_both_tolerances(|tolerance, error| {
            let x = [1.0, 2.0, 3.0, 4.0].map(|x| x + shift);
            let model = Svc::new(linear()).c(10.0).tolerance(tolerance).fit(column(&x), &[0, 0, 1, 1]).unwrap();
            assert_near(&scores(&*model, column(&x)), &[-3.0, -1.0, 1.0, 3.0], error);
        });
    }
}

#[test]
fn large_scale_with_overlapping_classes() {
    at_both_tolerances(|tolerance, error| {
        let x = [0.0, 1000.0, 2000.0, 3000.0];
        let model = Svc::new(linear()).tolerance(tolerance).fit(column(&x), &[0, 1, 0, 1]).unwrap();
        assert_near(&scores(&*model, column(&x)), &[-1.0, -1.0 / 3.0, 1.0 / 3.0, 1.0], error);
        assert!(model.report().iterations < 100_000);
    });
}

#[test]
fn one_wild_row_does_not_spoil_the_others() {
    let rows = normal(300, 2, 0);
    let labels = ranked(&wavy(&rows, 0), 2);
    let fit = |rows: &Matrix, labels: &[usize]| {
        scores(&*Svc::new(linear()).tolerance(1e-4).fit(rows, labels).unwrap(), &[[0.0, 0.0], [1.0, -1.0]])
    };
    // It lies far on its own side, so the answer is as without it.
    let wild = Matrix::new(301, 2, [rows.values(), &[1e9, 1e9]].concat()).unwrap();
    assert_near(&fit(&wild, &[labels.ids(), &[1]].concat()), &fit(&rows, labels.ids()), 1e-3);
}

#[test]
fn zero_weight() {
    let x = [9.0, 0.0, 1.0, 3.0, 4.0];
    let given = Matrix::from_fn(5, 5, |i, j| x[i] * x[j]);
    for data in [column(&x), Data::Precomputed(given.view())] {
        let model = weighted_svc(&Svc::new(linear()).c(10.0), data, &[1, 0, 0, 1, 1], &[0.0, 1.0, 1.0, 1.0, 1.0]);
        assert_eq!(model.support(), [2, 3]);
        assert_near(&scores(&model, data), &[7.0, -2.0, -1.0, 1.0, 2.0], 1e-6);
    }
}

#[test]
fn a_weight_is_copies_also_for_gamma_and_balancing() {
    at_both_tolerances(|tolerance, error| {
        for (class_weights, expected) in [(ClassWeights::None, -0.394012), (ClassWeights::Balanced, -0.838312)] {
            let svc = Svc::default().tolerance(tolerance).class_weights(class_weights);
            let model = weighted_svc(&svc, column(&[0.0, 1.0, 2.0, 6.0]), &[0, 0, 1, 1], &[1.0, 1.0, 1.0, 5.0]);
            assert_near(&scores(&model, &[[1.5]]), &[expected], error);
        }
    });
}

#[test]
fn a_class_of_one_row_among_many_is_calibrated_with_caution() {
    let rows = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0, 5.0];
    let model = Svc::new(linear()).c(10.0).probability(true).fit(column(&rows), &[0, 0, 0, 0, 0, 0, 1]).unwrap();
    let chances = model.predict_proba(column(&[0.5, 5.0])).unwrap();
    assert!(chances[(0, 1)] < 0.2 && (0.5..0.7).contains(&chances[(1, 1)]), "{chances:?}");
}

#[test]
fn probabilities_are_refused_on_one_row_a_class_and_never_fall_with_the_margin() {
    let svc = Svc::new(linear()).probability(true);
    assert!(matches!(svc.fit(column(&[0.0, 5.0, 10.0]), &[0, 1, 2]), Err(Error::TooFewToCalibrate(_))));
    let line: Vec<f64> = (-20..20).map(f64::from).collect();
    for seed in 0..20 {
        // Labels that have nothing to do with the rows make held-out scores point the wrong way.
        let model = svc.fit(&normal(8, 1, seed), &[0, 1, 0, 1, 0, 1, 0, 1]).unwrap();
        let (margins, chances) = (scores(&*model, column(&line)), model.predict_proba(column(&line)).unwrap());
        assert!(
            (1..line.len()).all(|i| (margins[i] - margins[i - 1]) * (chances[(i, 1)] - chances[(i - 1, 1)]) >= 0.0)
        );
    }
}

#[test]
fn tied_vote() {
    let rows = [[5.0, 3.0], [4.0, 0.0], [1.0, 3.0], [5.0, 0.0], [0.0, 1.0], [4.0, 5.0]];
    let fit = |ties| Svc::new(linear()).tolerance(1e-8).ties(ties).fit(&rows, &[0, 0, 1, 1, 2, 2]).unwrap();
    let (model, query) = (fit(Ties::Score), [[1.0, 0.0]]);
    assert_eq!((model.predict(&query).unwrap(), fit(Ties::First).predict(&query).unwrap()), (vec![1], vec![0]));
    // One vote each, and sums of -2/3, 2/3 and 0, each squeezed to s / (3 (|s| + 1)).
    let by_class = (&*model as &dyn Model).class_scores_of(&model.decision_scores(&query).unwrap());
    assert_near(by_class.values(), &[1.0 - 2.0 / 15.0, 1.0 + 2.0 / 15.0, 1.0], 1e-6);
}

#[test]
fn row_order_does_not_flip_the_score() {
    for (x, labels) in [([3.0, 1.0], [1, 0]), ([1.0, 3.0], [0, 1])] {
        assert_near(
            &scores(&*Svc::new(linear()).fit(column(&x), &labels).unwrap(), &[[0.0], [5.0]]),
            &[-2.0, 3.0],
            1e-9,
        );
    }
}

#[test]
fn one_class_with_small_nu_and_on_the_boundary() {
    let x = [0.0, 1.0, 2.0, 3.0, 4.0];
    for nu in [1e-4, 0.1] {
        at_both_tolerances(|tolerance, error| {
            let (model, total) =
                (OneClassSvm::new(rbf(0.1)).nu(nu).tolerance(tolerance).fit(column(&x)).unwrap(), 5.0 * nu);
            let shares: Vec<f64> = model
                .expansion()
                .coefficients()
                .values()
                .iter()
                .chain(model.offsets())
                .map(|value| value / total)
                .collect();
            assert_near(&shares, &[0.5, 0.5, -0.600948], error);
            assert_eq!((model.support(), model.labels(column(&x)).unwrap()), (&[0, 4][..], vec!["normal"; 5]));
            assert_eq!(model.labels(&[[4.1]]).unwrap(), ["outlier"]);
        });
    }
}

#[test]
fn small_targets() {
    let y = [0.0, 1e-4, 2e-4, 3e-4];
    let model = Svr::new(linear()).epsilon(0.0).fit(column(&[0.0, 1.0, 2.0, 3.0]), &y).unwrap();
    assert_near(&model.predict(column(&[0.0, 1.0, 2.0, 3.0])).unwrap(), &y, 1e-7);
}

#[test]
fn nu_svr() {
    let x = [0.0, 1.0, 2.0, 3.0];
    let model = NuSvr::new(linear()).nu(0.25).fit(column(&x), &[0.0, 2.0, 4.0, 6.0]).unwrap();
    assert_near(&model.predict(column(&x)).unwrap(), &[0.75, 2.25, 3.75, 5.25], 1e-6);
    assert_near(&[model.expansion().coefficients().view().norm_l1()], &[1.0], 1e-9);
}

#[test]
fn a_regression_target_is_not_classes() {
    let labels: Vec<u32> = (0..50_000).collect();
    assert!(Svc::default().fit(&normal(50_000, 1, 0), &labels).unwrap_err().to_string().contains("regression"));
}

#[test]
fn a_constant_column_and_the_default_polynomial() {
    let rows = [[0.0, 1000.0], [1.0, 1000.0], [2.0, 1000.0], [3.0, 1000.0]];
    assert_eq!(Svc::default().c(10.0).fit(&rows, &[0, 1, 1, 0]).unwrap().predict(&rows).unwrap(), [0, 1, 1, 0]);
    let x = column(&[-2.0, -1.0, 1.0, 2.0]);
    assert_eq!(
        Svc::new(kernel("polynomial(degree=2, gamma=1)")).fit(x, &[0, 0, 1, 1]).unwrap().predict(x).unwrap(),
        [0, 0, 1, 1]
    );
}

#[test]
fn margins_that_do_not_exist_are_errors() {
    let (x, hard) = (column(&[0.0, 1.0, 3.0, 4.0]), Svc::new(linear()).c(f64::INFINITY));
    assert_near(&scores(&*hard.fit(x, &[0, 0, 1, 1]).unwrap(), x), &[-2.0, -1.0, 1.0, 2.0], 1e-6);
    assert!(matches!(hard.fit(x, &[0, 1, 0, 1]), Err(Error::Inseparable(..))));
    assert!(matches!(NuSvc::default().nu(0.6).fit(x, &[0, 1, 1, 1]), Err(Error::InfeasibleNu { most: 0.5, .. })));
    assert!(matches!(NuSvc::new(linear()).fit(x, &[0, 1, 1, 0]), Err(Error::NoMargin { .. })));
    let rows = normal(2000, 4, 3);
    let labels = ranked(&wavy(&rows, 3), 2);
    assert!(matches!(hard.fit(&rows, labels.ids()), Err(Error::Inseparable(..))));
    assert!(matches!(NuSvc::new(linear()).nu(0.02).fit(&rows, labels.ids()), Err(Error::NoMargin { .. })));
}

#[test]
fn an_intercept_that_is_not_unique_is_the_middle_of_its_interval_or_its_end() {
    // w = 0.02, and any b from -1.02 to 0.94 is optimal.
    assert_near(Svc::new(linear()).c(0.01).fit(column(&[1.0, 3.0]), &[0, 1]).unwrap().intercepts(), &[-0.04], 1e-12);
    // The same where the bounds are thirds and sevenths, whose sums do not round alike.
    for seed in 0..20 {
        let (rows, labels) = (normal(50, 1, seed), (0..50).map(|row| row < 21).collect::<Vec<_>>());
        let model = Svc::new(linear()).c(1e-3).class_weights(ClassWeights::Balanced).fit(&rows, &labels).unwrap();
        let margins = scores(&*model, &rows);
        let room = |side: bool| {
            (0..50)
                .filter(|&row| labels[row] == side)
                .map(|row| 1.0 - margins[row] * if side { 1.0 } else { -1.0 })
                .fold(2.0, f64::min)
        };
        assert_near(&[room(true)], &[room(false)], 1e-9);
    }
    // Every row is at its bound, so rho is at least the largest sum, 12.
    assert_near(OneClassSvm::new(linear()).nu(1.0).fit(column(&[1.0, 3.0])).unwrap().offsets(), &[-12.0], 1e-12);
}

#[test]
fn bad_parameters_and_targets_are_typed_errors() {
    let x = column(&[0.0, 1.0]);
    for c in [-1.0, 0.0, f64::NAN] {
        assert!(matches!(Svc::default().c(c).fit(x, &[0, 1]), Err(Error::BadParameter { .. })));
    }
    assert!(matches!(Svc::default().fit(x, &["a", "a"]), Err(Error::OneClass(_))));
    assert!(matches!(Svc::default().fit(x, &[0, 1, 1]), Err(Error::Length { .. })));
    assert!(matches!(Svc::default().fit(column(&[]), &[0; 0]), Err(Error::Kernel(kernels::Error::Empty { .. }))));
    assert!(matches!(Svr::default().fit(x, &[0.0, f64::INFINITY]), Err(Error::BadTarget { row: 1, .. })));
    assert!(matches!(KernelLogistic::new(kernel("sigmoid")).fit(x, &[0, 1]), Err(Error::Indefinite { .. })));
    let indefinite = Matrix::new(2, 2, vec![1.0, 2.0, 2.0, 1.0]).unwrap();
    assert!(
        KernelLogistic::default()
            .fit(Data::Precomputed(indefinite.view()), &[0, 1])
            .unwrap_err()
            .to_string()
            .contains("semi-definite")
    );
}

#[test]
fn a_fit_that_stops_short_says_so() {
    struct Cancels;
    impl Observer for Cancels {
        fn is_cancelled(&self) -> bool {
            true
        }
    }
    let rows = normal(600, 3, 0);
    let classes = ranked(&wavy(&rows, 0), 2);
    let fit = |context: Context| Svc::default().fit_in(&Dataset::new(&rows, &classes).unwrap(), &context);
    let limited = |iterations, deadline| {
        fit(Context::default().observe(Limits { iterations, deadline, inner: Unobserved })).unwrap().report()
    };
    let (counted, timed) = (limited(Some(7), None), limited(None, Some(std::time::Instant::now())));
    assert_eq!((counted.stop, counted.iterations, timed.stop), (Stop::IterationLimit, 7, Stop::TimeLimit));
    assert!(counted.gap > 0.1 && matches!(fit(Context::default().observe(Cancels)), Err(Error::Cancelled)));
}

#[test]
fn scaling_the_target_scales_the_predictions() {
    let rows = normal(100, 2, 0);
    let [small, plain, large] = [1e-6, 1.0, 1e6].map(|unit| {
        let targets: Vec<f64> = wavy(&rows, 0).iter().map(|target| unit * (target + 50.0)).collect();
        let model = Pipeline::standardized(Svr::default())
            .fit_in(&Dataset::new(&rows, &targets).unwrap(), &Context::default())
            .unwrap();
        scores(&model, &rows).iter().map(|score| score / unit).collect::<Vec<_>>()
    });
    assert_near(&[small, large].concat(), &[plain.clone(), plain].concat(), 3e-3);
}

#[test]
fn default_scaling_respects_the_kernels_domain() {
    let rows = [[1.0, 0.0], [2.0, 6.0], [4.0, 12.0], [9.0, 18.0]];
    let pipeline = Pipeline::standardized(Svc::new(kernel("columns(chi2, [0]) * columns(periodic(12), [1])")));
    let model =
        pipeline.fit_in(&Dataset::new(&rows, &Classes::of(&[0, 1, 0, 1]).0).unwrap(), &Context::default()).unwrap();
    let kept = model.basis().unwrap().rows().unwrap();
    let Data::F64(kept) = kept else { panic!("dense rows") };
    assert_near(&[kept[(1, 0)], kept[(1, 1)]], &[4.0, 12.0], 1e-12);
}

#[test]
fn ridge_has_an_unpenalised_intercept() {
    let (x, y, expected) =
        (column(&[0.0, 1.0, 2.0]), [99.0, 100.0, 101.0], [99.0 + 1.0 / 3.0, 100.0, 100.0 + 2.0 / 3.0]);
    assert_near(&KernelRidge::new(linear()).fit(x, &y).unwrap().predict(x).unwrap(), &expected, 1e-10);
    assert_near(&PrimalRidge::default().fit(x, &y).unwrap().predict(x).unwrap(), &expected, 1e-10);
}

#[test]
fn ridge_on_timestamps() {
    let x = [0.0, 1.0, 2.0, 3.0].map(|x| 1.7e9 + x);
    let model = KernelRidge::new(rbf(1.0)).alpha(1e-3).intercept(false).fit(column(&x), &[0.0, 1.0, 1.0, 0.0]).unwrap();
    assert_near(&model.predict(column(&x)).unwrap(), &[0.000316, 0.999180, 0.999180, 0.000316], 1e-6);
}

#[test]
fn singular_and_indefinite_ridge_systems() {
    // Without a penalty, two rows at one point are fitted by their mean.
    let x = column(&[0.0, 0.0, 1.0]);
    assert_near(
        &KernelRidge::new(rbf(1.0)).alpha(0.0).fit(x, &[1.0, 3.0, 5.0]).unwrap().predict(x).unwrap(),
        &[2.0, 2.0, 5.0],
        1e-9,
    );
    // K + I = [[1, 3], [3, 1]], so the coefficients are (5, 1) / 8.
    let given = Matrix::new(2, 2, vec![0.0, 3.0, 3.0, 0.0]).unwrap();
    let model = KernelRidge::default().intercept(false).fit(Data::Precomputed(given.view()), &[1.0, 2.0]).unwrap();
    assert_near(model.expansion().coefficients().values(), &[0.625, 0.125], 1e-12);
    // Two copies of a column share its weight.
    let twice = PrimalRidge::default().alpha(0.0).fit(&[[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]], &[1.0, 3.0, 5.0]).unwrap();
    assert_near(twice.weights().unwrap().values(), &[1.0, 1.0], 1e-12);
}

#[test]
fn least_squares_on_high_powers() {
    let x: Vec<f64> = (0..40).map(|i| 2.0 + f64::from(i) / 40.0).collect();
    let y: Vec<f64> = x.iter().map(|x| (x - 2.5).powi(7) * 128.0).collect();
    let basis = preprocess::Features::new(kernels::maps::PolynomialBasis { degree: 7 });
    let model = Pipeline::new(PrimalRidge::default().alpha(0.0))
        .step(basis)
        .fit_in(&Dataset::new(column(&x), &y).unwrap(), &Context::default());
    assert_near(&scores(&model.unwrap(), column(&x)), &y, 1e-6);
}

#[test]
fn pca_drops_and_reports_negative_eigenvalues() {
    let model = KernelPca::new(kernel("sigmoid(1)")).components(None).fit(column(&[-1.0, 0.5, 2.0, 4.0])).unwrap();
    assert_near(
        &[&model.eigenvalues[..], model.negative_eigenvalue.as_slice()].concat(),
        &[2.542377, 0.033274, -0.471342],
        1e-6,
    );
}

#[test]
fn pca_finds_the_rank_of_shifted_data() {
    let x = [0.0, 1.0, 3.0].map(|x| 1000000.1 + x);
    let given = Matrix::from_fn(3, 3, |i, j| x[i] * x[j]);
    for data in [column(&x), Data::Precomputed(given.view())] {
        assert_near(&KernelPca::new(linear()).components(None).fit(data).unwrap().eigenvalues, &[14.0 / 3.0], 1e-3);
    }
}

#[test]
fn preimages() {
    let x = [10.0, 11.0, 12.0];
    let model = KernelPca::new(linear()).components(Some(1)).preimages(true).fit(column(&x)).unwrap();
    assert_near(model.inverse_transform(&model.transform(column(&x)).unwrap()).unwrap().values(), &x, 1e-9);
    let rows = normal(200, 2, 0);
    let model = KernelPca::new(rbf(0.1)).components(Some(5)).preimages(true).fit(&rows).unwrap();
    assert_near(
        model.inverse_transform(&model.transform(&[[0.3, -0.6]]).unwrap()).unwrap().values(),
        &[0.3, -0.6],
        0.02,
    );
}

#[test]
fn uncentered_pca_reproduces_the_gram_matrix() {
    let rows = normal(12, 3, 0);
    let gram_of = |kernel: AnyKernel, rows: &Matrix| {
        Gram::new(&kernel, rows, &Default::default()).unwrap().matrix::<f64>().unwrap()
    };
    let embedded =
        KernelPca::new(rbf(0.5)).components(None).centered(false).fit(&rows).unwrap().transform(&rows).unwrap();
    assert_near(gram_of(linear(), &embedded).values(), gram_of(rbf(0.5), &rows).values(), 1e-10);
}

#[test]
fn precomputed_nystroem() {
    let given = Gram::new(&rbf(1.0), column(&[0.0, 1.0, 2.0]), &Default::default()).unwrap().matrix::<f64>().unwrap();
    let (data, context) = (Data::Precomputed(given.view()), Context::default());
    let map =
        preprocess::Nystroem::default().centers(2).fit(&Dataset::new(data, Target::None).unwrap(), &context).unwrap();
    let features = map.apply(data, &context).unwrap();
    assert_eq!((features.view().len(), features.view().shape()), (3, kernels::Shape::Numbers(2)));
}

#[test]
fn what_cannot_fit_the_budget_is_refused_with_the_way_out() {
    let rows = normal(200_000, 2, 0);
    let targets = wavy(&rows, 0);
    let errors = [
        KernelRidge::default().alpha(0.0).fit(&rows, &targets).map(drop),
        KernelRidgeCv::default().fit(&rows, &targets).map(drop),
        GaussianProcess::default().fit(&rows, &targets).map(drop),
        KernelPca::default().components(None).fit(&rows).map(drop),
    ];
    for message in errors.map(|error| error.unwrap_err().to_string()) {
        assert!(message.contains("MiB") && message.contains("centers"), "{message}");
    }
}
