//! Support vector machines on centers, against the exact ones.

use mercer_models::kernels::{Data, Matrix, OwnedData};
use mercer_models::solvers::{Limits, Stop, Unobserved};
use mercer_models::{Centers, ClassWeights, Context, Dataset, Estimator, Model, OneClassSvm, Svc, Svr};

use crate::{kernel, normal, ranked, wavy};

fn scores(model: &dyn Model, rows: &Matrix) -> Vec<f64> {
    model.scores(Data::from(rows), &Context::default()).unwrap().into_values()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], allowed: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert!((found - expected).abs() <= allowed, "{what}: {found} for {expected}");
    }
}

/// Fits with and without these centers, and compares scores and any probabilities.
#[track_caller]
fn assert_exact(exact: &dyn Estimator, centers: Centers, dataset: &Dataset<'_>, allowed: f64) {
    let what = format!("{exact:?} on {centers}");
    let context = Context::default();
    let queries = normal(40, 3, 9);
    let found = exact.with("centers", centers).unwrap().fit_model(dataset, &context).unwrap();
    let expected = exact.with("tolerance", 1e-9).unwrap().fit_model(dataset, &context).unwrap();
    assert_eq!(found.report().stop, Stop::Converged, "{what}: {}", found.report());
    assert_near(&scores(&*found, &queries), &scores(&*expected, &queries), allowed, &what);
    if expected.has_probabilities() {
        let [found, expected] = [found, expected].map(|model| {
            let mut scratch = model.scratch();
            let of_row = |row| model.predict_row(row, &mut scratch).unwrap().probabilities.unwrap().to_vec();
            queries.iter_rows().flat_map(of_row).collect::<Vec<_>>()
        });
        assert_near(&found, &expected, allowed, &what);
    }
}

#[test]
fn with_every_row_a_center_they_are_the_exact_machines() {
    let rows = normal(90, 3, 1);
    let targets = wavy(&rows, 1);
    let classes = ranked(&targets, 3);
    let weights: Vec<f64> = (0..90).map(|row| 0.5 * (row % 4) as f64).collect();
    for weights in [None, Some(&weights[..])] {
        let labelled = Dataset::new(&rows, &classes).unwrap().weighted(weights).unwrap();
        let valued = Dataset::new(&rows, &targets).unwrap().weighted(weights).unwrap();
        for expression in ["rbf", "laplacian", "linear", "polynomial(2, 1, 1)"] {
            for (tolerance, allowed) in [(1e-3, 2e-2), (1e-7, 1e-5)] {
                for c in [0.01, 1.0, 300.0] {
                    let svc = Svc::new(kernel(expression)).c(c).tolerance(tolerance);
                    let svc = svc.class_weights(ClassWeights::Balanced).probability(c == 1.0);
                    assert_exact(&svc, 90.into(), &labelled, allowed);
                    for epsilon in [0.0, 0.2, 50.0] {
                        let svr = Svr::new(kernel(expression)).c(c).epsilon(epsilon).tolerance(tolerance);
                        assert_exact(&svr, 90.into(), &valued, allowed);
                    }
                }
                for nu in [0.1, 0.5].into_iter().filter(|_| expression != "linear") {
                    let one_class = OneClassSvm::new(kernel(expression)).nu(nu).tolerance(tolerance);
                    assert_exact(&one_class, 90.into(), &valued, 10.0 * allowed);
                }
            }
        }
    }
}

#[test]
fn centers_without_a_class_serve_every_pair() {
    let rows = normal(60, 3, 2);
    let classes = ranked(&wavy(&rows, 2), 4);
    let dataset = Dataset::new(&rows, &classes).unwrap();
    assert_exact(&Svc::default().tolerance(1e-7), OwnedData::F64(rows.clone()).into(), &dataset, 1e-5);
    // Three rows span the linear functions, though there are four classes.
    for centers in [Centers::Pivoted { pivoted: 3 }, Centers::Uniform(3)] {
        assert_exact(&Svc::new(kernel("linear")).tolerance(1e-7), centers, &dataset, 1e-5);
    }
}

/// Many rows are held to the duality gap alone, and take warm starts and sampled Hessians.
#[test]
fn on_many_rows_the_objective_is_within_the_tolerance_in_little_memory() {
    let rows = normal(20_000, 3, 3);
    let targets = wavy(&rows, 3);
    let labels: Vec<usize> = targets.iter().map(|&target| usize::from(target > 0.0)).collect();
    let classes = mercer_models::Classes::of(&labels).0;
    let context = Context::default().memory(1 << 20);
    type Loss<'a> = &'a dyn Fn(usize, f64) -> f64;
    let hinge: Loss<'_> = &|row, score| (1.0 - score * targets[row].signum()).max(0.0);
    let tube: Loss<'_> = &|row, score| ((targets[row] - score).abs() - 0.1).max(0.0);
    let cases: [(&dyn Estimator, _, _); 2] = [
        (&Svc::default().centers(60), Dataset::new(&rows, &classes).unwrap(), hinge),
        (&Svr::default().centers(60), Dataset::new(&rows, &targets).unwrap(), tube),
    ];
    for (estimator, dataset, loss) in cases {
        let [rough, tight] = [1e-3, 1e-8].map(|tolerance| {
            let model = estimator.with("tolerance", tolerance).unwrap().fit_model(&dataset, &context).unwrap();
            assert_eq!(model.report().stop, Stop::Converged);
            let structure = model.structure();
            let at_centers = model.scores(structure.support_vectors().unwrap(), &context).unwrap();
            let terms = structure.coefficients().values().iter().zip(at_centers.values());
            let squared_norm: f64 = terms.map(|(c, score)| c * (score - structure.intercepts[0])).sum();
            let losses = scores(&*model, &rows).into_iter().enumerate().map(|(row, score)| loss(row, score));
            (0.5 * squared_norm + losses.sum::<f64>(), model.report().gap)
        });
        let excess = (rough.0 - tight.0) / rough.0;
        assert!(0.0 < excess && excess <= rough.1 && rough.1 <= 1e-3, "{rough:?} {tight:?}");
    }
    let model =
        OneClassSvm::default().centers(60).fit_model(&Dataset::new(&rows, &targets).unwrap(), &context).unwrap();
    let outliers = scores(&*model, &rows).iter().filter(|&&score| score < -1e-9).count();
    assert!((990..=1000).contains(&outliers), "{outliers}");
}

#[test]
fn a_limit_is_reported_and_a_hard_margin_is_refused() {
    let rows = normal(200, 3, 4);
    let classes = ranked(&wavy(&rows, 4), 2);
    let dataset = Dataset::new(&rows, &classes).unwrap();
    let limited = Context::default().observe(Limits { iterations: Some(2), deadline: None, inner: Unobserved });
    let report = Svc::default().centers(20).fit_model(&dataset, &limited).unwrap().report();
    assert!(report.stop == Stop::IterationLimit && report.gap > 1e-3, "{report}");
    let error = Svc::default().centers(20).c(f64::INFINITY).fit_model(&dataset, &limited).unwrap_err();
    assert!(error.to_string().contains("finite for a model on centers"), "{error}");
}

#[test]
fn centers_that_could_find_no_outlier_are_refused() {
    let error = OneClassSvm::new(kernel("rbf(100)")).centers(20).fit(&normal(400, 3, 5)).unwrap_err();
    assert!(error.to_string().contains("a wider kernel"), "{error}");
}
