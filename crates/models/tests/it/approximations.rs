//! Approximate feature maps, and models on centers.

use mercer_models::gram::Gram;
use mercer_models::kernels::{AnyKernel, Data, Matrix, OwnedData, linear};
use mercer_models::preprocess::{FourierFeatures, Nystroem, TensorSketch};
use mercer_models::ridge::NystroemSums;
use mercer_models::*;

use crate::{assert_near, kernel, normal, ranked, scores, sparse, wavy};

/// The relative error of a map's dot products against the kernel, averaged over a few seeds.
fn error(step: &dyn Preprocessor, rows: &Matrix) -> f64 {
    let gram_of = |kernel: &AnyKernel, data: Data<'_>| {
        Gram::new(kernel, data, &Default::default()).unwrap().matrix::<f64>().unwrap()
    };
    let exact = gram_of(step.kernel().unwrap(), rows.into());
    let one = |seed| {
        let context = Context::default().seed(seed);
        let features = step
            .fit_transform(&Dataset::new(rows, Target::None).unwrap(), None, &context)
            .unwrap()
            .apply(rows.into(), &context)
            .unwrap();
        (gram_of(&linear(), features.view()).view() - exact.view()).norm_l2() / exact.view().norm_l2()
    };
    (0..4).map(one).sum::<f64>() / 4.0
}

#[test]
fn the_error_of_random_features_falls_with_the_root_of_their_width() {
    let rows = normal(60, 3, 0);
    for expression in
        ["rbf", "laplacian", "exponential", "matern(1.5)", "matern(2.5)", "polynomial(2)", "polynomial(3, 0.2, 0.5)"]
    {
        let [narrow, wide] = [50, 5000].map(|width| match expression.starts_with("poly") {
            true => error(&TensorSketch::default().kernel(kernel(expression)).components(width), &rows),
            false => error(&FourierFeatures::default().kernel(kernel(expression)).components(width), &rows),
        });
        assert!(wide < 0.04 && wide < narrow / 5.0, "{expression}: {narrow} and then {wide}");
    }
}

#[test]
fn the_error_of_nystroem_features_falls_to_nothing_and_sooner_with_pivots() {
    let rows = normal(300, 2, 1);
    let error = |centers: Centers| error(&Nystroem::default().centers(centers), &rows);
    let uniform = [10, 60, 300].map(|count| error(count.into()));
    assert!(uniform[1] < uniform[0] / 10.0 && uniform[2] < 1e-9, "{uniform:?}");
    assert!(error(Centers::Pivoted { pivoted: 60 }) < uniform[1] / 3.0);
    assert!(error(OwnedData::F64(rows.clone()).into()) < 1e-9);
}

#[test]
fn a_kernel_without_a_map_is_refused_by_name() {
    let (rows, context) = (normal(5, 2, 0), Context::default());
    let steps: [(&dyn Preprocessor, &str); 3] = [
        (&FourierFeatures::default().kernel(kernel("polynomial")), "`polynomial` has no random Fourier"),
        (&TensorSketch::default().kernel(kernel("rbf(1)")), "not `rbf(gamma=1)`"),
        (&Nystroem::default().kernel(kernel("sigmoid(1)")), "`sigmoid(gamma=1, coef0=0)` is not"),
    ];
    for (step, words) in steps {
        let message =
            step.fit_transform(&Dataset::new(&rows, Target::None).unwrap(), None, &context).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn maps_work_in_a_saved_pipeline_on_any_storage_and_row_by_row() {
    let rows = normal(200, 3, 2);
    let (targets, start) = (wavy(&rows, 2), || Pipeline::standardized(PrimalRidge::default().alpha(0.1)));
    for pipeline in [
        start().step(Nystroem::default()),
        start().step(FourierFeatures::default()),
        start().step(TensorSketch::default()),
    ] {
        let (model, mut bytes) =
            (pipeline.fit_model(&Dataset::new(&rows, &targets).unwrap(), &Context::default()).unwrap(), Vec::new());
        ciborium::into_writer(&model, &mut bytes).unwrap();
        let reloaded: Box<dyn Model> = ciborium::from_reader(&bytes[..]).unwrap();
        let (expected, mut scratch) = (scores(&*model, &rows), reloaded.scratch());
        assert!(expected.iter().zip(&targets).map(|(a, b)| (a - b).powi(2)).sum::<f64>() < 0.4 * 200.0);
        assert_near(&scores(&*reloaded, &sparse(&rows)), &expected, 1e-10);
        assert_near(reloaded.predict_row(rows.row(5), &mut scratch).unwrap().scores, &expected[5..6], 1e-8);
    }
}

#[test]
fn a_model_on_centers_is_its_primal_twin_on_nystroem_features() {
    let (rows, context) = (normal(400, 4, 3), Context::default());
    let (targets, weights) = (wavy(&rows, 3), (0..400).map(|row| f64::from(row % 3)).collect::<Vec<_>>());
    let classes = ranked(&targets, 3);
    for name in ["ridge", "logistic", "perceptron", "pca"] {
        let is_classifier = estimator(name).unwrap().task() == Task::Classification;
        let dataset = Dataset::new(&rows, if is_classifier { Target::from(&classes) } else { Target::from(&targets) })
            .unwrap()
            .weighted(&weights[..])
            .unwrap();
        let direct = estimator(name).unwrap().with("centers", 40.0).unwrap().fit_model(&dataset, &context).unwrap();
        let mapped = Pipeline::new(estimator(&format!("primal-{name}")).unwrap())
            .step(Nystroem::default().centers(40))
            .fit_in(&dataset, &context)
            .unwrap();
        assert_eq!(direct.support().len(), 40);
        assert_near(&scores(&*direct, &rows), &scores(&mapped, &rows), 1e-5);
    }
    let dataset = Dataset::new(&rows, &classes).unwrap();
    let [every_row, exact] = [400.into(), Centers::All]
        .map(|centers| RidgeClassifier::default().centers(centers).fit_in(&dataset, &context).unwrap());
    assert_near(&scores(&every_row, &rows), &scores(&exact, &rows), 1e-4);
}

#[test]
fn a_perceptron_on_centers_refuses_to_learn_online_or_past_the_budget() {
    let (rows, context) = (normal(4000, 4, 3), Context::default());
    let classes = ranked(&wavy(&rows, 3), 2);
    let (dataset, estimator) = (Dataset::new(&rows, &classes).unwrap(), KernelPerceptron::default().centers(40));
    let mut model = estimator.fit_in(&dataset, &context).unwrap();
    for (refusal, words) in [
        (model.update(&dataset, &context).err(), "cannot learn online"),
        (estimator.start(classes.names().to_vec(), (&rows).into(), &context).err(), "cannot learn online"),
        (estimator.fit_in(&dataset, &context.memory(1 << 20)).err(), "use fewer centers, or logistic"),
    ] {
        assert!(refusal.unwrap().to_string().contains(words));
    }
}

#[test]
fn sums_of_chunks_merge_to_the_fit_in_memory() {
    let (rows, context) = (normal(3000, 3, 4), Context::default());
    let targets = wavy(&rows, 4);
    let (dataset, mut order) = (Dataset::new(&rows, &targets).unwrap(), (0..3000).collect::<Vec<_>>());
    order.sort_by(|&a, &b| targets[a].total_cmp(&targets[b]));
    let empty = NystroemSums::new(&AnyKernel::default(), &50.into(), &dataset, true, &context).unwrap();
    let mut merged = empty.clone();
    for chunk in order.chunks(700) {
        let (mut part, mut bytes) = (empty.clone(), Vec::new());
        part.add(&dataset.select(chunk, chunk).view().unwrap(), &context).unwrap();
        ciborium::into_writer(&part, &mut bytes).unwrap();
        merged.merge(&ciborium::from_reader(&bytes[..]).unwrap()).unwrap();
    }
    let whole = KernelRidge::default().centers(50).fit_in(&dataset, &context).unwrap();
    assert_near(&scores(&merged.solve(1.0, &context).unwrap(), &rows), &scores(&whole, &rows), 1e-7);

    let unlike =
        NystroemSums::new(&AnyKernel::default(), &50.into(), &dataset, true, &context.clone().seed(1)).unwrap();
    assert!(merged.merge(&unlike).unwrap_err().to_string().contains("different centers"));
}

#[test]
fn many_rows_are_fitted_by_conjugate_gradients_to_the_same_answer() {
    let (rows, context) = (normal(90_000, 4, 5), Context::default());
    let targets = wavy(&rows, 5);
    let (dataset, ridge) = (Dataset::new(&rows, &targets).unwrap(), KernelRidge::new(kernel("rbf(0.7)")).centers(1100));
    let iterated = ridge.fit_in(&dataset, &context).unwrap();
    let mut sums = NystroemSums::new(&ridge.kernel, &ridge.centers, &dataset, true, &context).unwrap();
    sums.add(&dataset, &context).unwrap();
    let queries = normal(50, 4, 6);
    assert!(iterated.report().iterations > 0);
    assert_near(&scores(&iterated, &queries), &scores(&sums.solve(1.0, &context).unwrap(), &queries), 1e-3);
}
