//! Gaussian processes: their search, gradients, error bars, inducing points and classes.

use std::f64::consts::TAU;

use mercer_models::gram::Gram;
use mercer_models::kernels::{AnyKernel, Data, Matrix, OwnedData};
use mercer_models::solvers::Stop;
use mercer_models::{Context, Dataset, Error, Fit, GaussianProcess, GaussianProcessClassifier, Model, Pipeline};

use crate::{assert_near, kernel, normal, ranked, scores, wavy};

fn parameter(model: &dyn Model, name: &str) -> f64 {
    let fitted = model.basis().unwrap().kernel().unwrap().parameters();
    fitted.iter().find(|setting| setting.name.ends_with(name)).unwrap().value.unwrap()
}

/// A sine of this period at x = 0, 1, 2, ..., with noise of this deviation.
fn sine(len: usize, period: f64, noise: f64) -> (Matrix, Vec<f64>) {
    let errors = normal(len, 1, 1);
    let targets = (0..len).map(|x| (TAU * x as f64 / period).sin() + noise * errors[(x, 0)]).collect();
    (Matrix::from_fn(len, 1, |x, _| x as f64), targets)
}

fn root_mean_square(found: &[f64], expected: &[f64]) -> f64 {
    (found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / found.len() as f64).sqrt()
}

#[test]
fn the_gaussian_process_finds_which_column_matters_and_how_noisy_it_is() {
    let (rows, noise) = (normal(200, 2, 3), normal(200, 1, 4));
    let targets: Vec<f64> = (0..200).map(|row| (2.0 * rows[(row, 0)]).sin() + 0.1 * noise[(row, 0)]).collect();
    let model =
        GaussianProcess::new(kernel("1 * length_scales(rbf(0.5), [1, 1]) + 1 * linear")).fit(&rows, &targets).unwrap();
    let fitted = model.basis().unwrap().kernel().unwrap().parameters();
    let value = |name: &str| fitted.iter().find(|setting| setting.name.ends_with(name)).unwrap().value.unwrap();
    assert!(value("scales[1]") > 20.0 * value("scales[0]") && value("scaled#2.factor") < 0.01, "{fitted:?}");
    assert_near(&[model.noise], &[0.01], 0.003);

    let (queries, context) = (Data::from(&[[0.1, 0.0], [4.5, 0.0]]), Context::default());
    let (draws, covariance) =
        (model.samples(queries, 20_000, &context).unwrap(), model.covariance(queries, &context).unwrap());
    for (row, mean) in scores(&model, queries).into_iter().enumerate() {
        let variance = draws.row(row).iter().map(|draw| (draw - mean).powi(2)).sum::<f64>() / 20_000.0;
        assert_near(&[variance / covariance[(row, row)]], &[1.0], 0.05);
    }
}

#[test]
fn the_gaussian_process_recovers_from_a_start_with_far_too_little_noise() {
    let rows = normal(80, 1, 8);
    let fit = |alpha| GaussianProcess::default().alpha(alpha).fit(&rows, &wavy(&rows, 8)).unwrap().log_likelihood;
    assert_near(&[fit(2e-6)], &[fit(0.1)], 1e-3);
}

#[test]
fn quick_cycles_are_not_taken_for_noise_whatever_the_units_and_outliers() {
    for (len, period, unit, offset) in [(200, 25.0, 1.0, 0.0), (1040, 8.0, 1.0, 0.0), (300, 9.0, 1e-6, 1e3)] {
        let (rows, targets) = sine(len, period, 0.1);
        let rows = Matrix::from_fn(len, 1, |i, _| if i == 7 { 1e9 } else { offset + unit * rows[(i, 0)] });
        for start in ["1 * rbf", "1000 * rational_quadratic(1, 1e4)"] {
            let model = GaussianProcess::new(kernel(start)).fit(&rows, &targets).unwrap();
            assert_eq!(model.report().stop, Stop::Converged);
            assert_near(&[model.noise], &[0.01], 0.004);
        }
    }
}

#[test]
fn a_period_is_found_from_afar() {
    let (rows, targets) = sine(150, 7.3, 0.3);
    let model = GaussianProcess::new(kernel("1 * periodic(40)")).fit(&rows, &targets).unwrap();
    assert_near(&[parameter(&model, "period")], &[7.3], 0.03);
}

#[test]
fn exact_data_converge_to_next_to_no_noise() {
    for len in [10, 200] {
        let (rows, targets) = sine(len, len as f64, 0.0);
        let model = GaussianProcess::default().fit(&rows, &targets).unwrap();
        assert_eq!(model.report().stop, Stop::Converged);
        assert!(model.noise < 1e-9 && model.on_bounds.is_empty() && parameter(&model, "factor") > 0.5, "{model:?}");
    }
}

#[test]
fn parameters_are_held_bounded_or_refused_by_name() {
    let (rows, process) = (normal(60, 2, 1), GaussianProcess::new(kernel("1 * rbf(3)")));
    let fit = |process: GaussianProcess| process.fit(&rows, &wavy(&rows, 1));
    assert_eq!(parameter(&fit(process.clone().held(vec!["gamma".into()])).unwrap(), "gamma"), 3.0);
    let bounded = fit(process.clone().bounds(vec![("gamma".into(), 2.0, 5.0), ("noise".into(), 1e-9, 9.0)])).unwrap();
    assert_eq!((parameter(&bounded, "gamma"), &bounded.on_bounds[..]), (2.0, &["rbf.gamma".to_string()][..]));
    assert!(matches!(fit(process.clone().held(vec!["gama".into()])), Err(Error::UnknownParameter { .. })));
    assert!(matches!(fit(process.bounds(vec![("gamma".into(), 5.0, 2.0)])), Err(Error::BadParameter { .. })));

    let targets: Vec<f64> = wavy(&rows, 1).iter().map(|value| value + 3.0).collect();
    let from_zero = GaussianProcess::new(kernel("polynomial(2, 1, 0)")).fit(&rows, &targets).unwrap();
    assert!(parameter(&from_zero, "coef0") > 0.5);
}

#[test]
fn gradients_of_the_likelihood_match_differences() {
    let (rows, context) = (normal(90, 2, 2), Context::default());
    let (values, classes) = (Matrix::from_fn(90, 2, |i, j| wavy(&rows, j as u64)[i]), ranked(&wavy(&rows, 0), 3));
    let weights: Vec<f64> = (0..90).map(|row| 1.0 + (row % 3) as f64).collect();
    let regression = Dataset::new(&rows, &values).unwrap().weighted(&weights[..]).unwrap();
    let classification = Dataset::new(&rows, &classes).unwrap().weighted(&weights[..]).unwrap();
    let start = kernel("2 * length_scales(rational_quadratic(2, 1), [1, 3]) + 0.3 * periodic(4) * polynomial(1, 1)");
    let settings: Vec<_> = start.parameters().into_iter().filter(|own| !own.name.ends_with("degree")).collect();
    let names: Vec<&str> = settings.iter().map(|own| own.name.as_str()).collect();
    for model in ["exact", "sparse", "classes"] {
        let likelihood = |kernel: AnyKernel, noise: f64| {
            let process = GaussianProcess::new(kernel.clone()).alpha(noise).known_noise(vec![0.05]);
            match model {
                "exact" => process.likelihood(&regression, &names, &context),
                "sparse" => process.centers(OwnedData::F64(normal(12, 2, 5))).likelihood(&regression, &names, &context),
                _ => GaussianProcessClassifier::new(kernel).likelihood(&classification, &names, &context),
            }
            .unwrap()
        };
        let found = likelihood(start.clone(), 0.2);
        let check = |name: &str, slope: f64, at: &dyn Fn(f64) -> f64| {
            let expected = (at(1e-5) - at(-1e-5)) / 2e-5;
            assert!(
                (slope - expected).abs() < 1e-4 * (1.0 + expected.abs()),
                "{model}, {name}: {slope}, not {expected}"
            );
        };
        for (own, &slope) in settings.iter().zip(&found.by_kernel) {
            let moved = |step: f64| start.with(&own.name, own.value.unwrap() + step).unwrap();
            check(&own.name, slope, &|step| likelihood(moved(step), 0.2).value);
        }
        if model != "classes" {
            check("noise", found.by_noise, &|step| likelihood(start.clone(), 0.2 + step).value);
        }
    }
}

#[test]
fn error_bars_cover_new_observations_in_their_own_units() {
    let (rows, queries, context) = (normal(1500, 2, 1), normal(4000, 2, 2), Context::default());
    let [targets, truth] =
        [(&rows, 1), (&queries, 2)].map(|(own, seed)| Vec::from_iter(wavy(own, seed).iter().map(|y| 50.0 * y)));
    for (process, len) in [(GaussianProcess::default(), 300), (GaussianProcess::default().centers(40), 1500)] {
        let dataset = Dataset::new(rows.view().subrows(0, len), &targets[..len]).unwrap();
        let model = Pipeline::standardized(process).fit_in(&dataset, &context).unwrap();
        let [whole, latent] = [Model::deviations, Model::latent_deviations]
            .map(|ask| ask(&model, (&queries).into(), &context).unwrap().unwrap().into_values());
        let means = scores(&model, &queries);
        let covered = (0..4000).filter(|&row| (means[row] - truth[row]).abs() < 1.96 * whole[row]).count();
        assert_near(&[covered as f64 / 4000.0], &[0.95], 0.02);
        assert_near(&[(whole[0].powi(2) - latent[0].powi(2)).sqrt()], &[10.0], 1.0);
    }
}

#[test]
fn with_every_row_a_center_the_sparse_model_is_the_exact_one() {
    let (rows, queries, context) = (normal(70, 2, 1), normal(9, 2, 2), Context::default());
    let process = GaussianProcess::new(kernel("2 * matern(1.5, 1)")).fit_kernel(false).fit_noise(false);
    let [exact, sparse, few] = [process.clone(), process.clone().centers(70), process.centers(10)]
        .map(|process| process.fit(&rows, &wavy(&rows, 1)).unwrap());
    assert_near(&[sparse.log_likelihood], &[exact.log_likelihood], 1e-3);
    assert!(few.log_likelihood < exact.log_likelihood - 1.0);
    assert_near(&scores(&sparse, &queries), &scores(&exact, &queries), 1e-5);
    let [expected, found] = [exact, sparse].map(|model| model.covariance((&queries).into(), &context).unwrap());
    assert_near(found.values(), expected.values(), 1e-5);
}

#[test]
fn a_sparse_fit_learns_in_a_budget_that_no_row_by_center_matrix_fits() {
    let (rows, queries) = (normal(20_000, 3, 1), normal(500, 3, 2));
    let (targets, context) = (wavy(&rows, 1), Context::default().memory(3 << 20));
    let process = GaussianProcess::new(1.0 * mercer_models::kernels::rbf(0.5).auto_length_scales()).centers(25);
    let model = process.fit_in(&Dataset::new(&rows, &targets).unwrap(), &context).unwrap();
    assert_eq!(model.report().stop, Stop::Converged);
    assert_near(&[model.noise, root_mean_square(&scores(&model, &queries), &wavy(&queries, 2))], &[0.04, 0.2], 0.015);
    assert!(parameter(&model, "scales[1]") > 20.0 * parameter(&model, "scales[0]"));
}

#[test]
fn a_precomputed_matrix_has_variances_given_its_diagonal_even_after_reloading() {
    let (rows, queries, context) = (normal(50, 2, 1), normal(9, 2, 2), Context::default());
    let (kernel, targets) = (kernel("rbf(0.5) + linear"), wavy(&rows, 1));
    let gram = Gram::new(&kernel, &rows, &context.compute).unwrap();
    let (matrix, cross) = (gram.matrix::<f64>().unwrap(), gram.cross::<f64>(&queries).unwrap());
    let diagonal = Gram::new(&kernel, &queries, &context.compute).unwrap().diagonal();
    let exact = GaussianProcess::new(kernel).fit_kernel(false);
    for process in [exact.clone(), exact.centers(15)] {
        let mut bytes = Vec::new();
        ciborium::into_writer(&process.fit(Data::Precomputed(matrix.view()), &targets).unwrap(), &mut bytes).unwrap();
        let given: mercer_models::GaussianProcessModel = ciborium::from_reader(&bytes[..]).unwrap();
        let expected = process.fit(&rows, &targets).unwrap().variances((&queries).into(), &context).unwrap();
        assert_near(
            &given.variances_given(Data::Precomputed(cross.view()), &diagonal, &context).unwrap(),
            &expected,
            1e-5,
        );
        assert!(given.deviations(Data::Precomputed(cross.view()), &context).is_err());
    }
}

#[test]
fn probabilities_are_averaged_over_the_posterior() {
    let (rows, context) = (normal(120, 2, 1), Context::default());
    let classes = ranked(&wavy(&rows, 1), 2);
    let model = GaussianProcessClassifier::default().fit_in(&Dataset::new(&rows, &classes).unwrap(), &context).unwrap();
    let queries = Data::from(&[[1.0, 1.0], [0.2, -0.5], [-3.0, 3.0], [90.0, 90.0]]);
    let latent = model.latent(queries, None, &context).unwrap();
    let found = (&model as &dyn Model).probabilities_of(&model.scores(queries, &context).unwrap(), &context).unwrap();
    for row in 0..4 {
        let at = |z: f64| latent.means[(row, 0)] + z * latent.variances[(row, 0)].sqrt();
        let nodes = (-8000..8000).map(|node| f64::from(node) / 1000.0);
        let expected: f64 = nodes.map(|z| (-0.5 * z * z).exp() / TAU.sqrt() / (1.0 + (-at(z)).exp()) / 1000.0).sum();
        assert_near(&[found[(row, 1)]], &[expected], 1e-7);
    }
    assert!(found[(0, 1)] > 0.95 && (found[(3, 1)] - 0.5).abs() < 1e-6, "{found:?}");
}
