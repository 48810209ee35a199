//! The same calls on typed models, pipelines and loaded models.

use mercer::prelude::*;
use mercer::solvers::Observer;

use crate::{PENGUINS, assert_fails, assert_near, labels, rows};

fn reloaded(model: &impl Predict) -> ModelFile {
    ModelFile::from_bytes(&mercer::to_bytes(model, &Input::Plain).unwrap()).unwrap()
}

struct Cancel;

impl Observer for Cancel {
    fn is_cancelled(&self) -> bool {
        true
    }
}

#[track_caller]
fn assert_classifies(model: &impl Predict<Output = i32>) {
    let (rows, labels) = (rows(), labels());
    assert_eq!(model.predict(&rows).unwrap(), labels);
    for scores in [model.decision_function(&rows).unwrap(), model.predict_proba(&rows).unwrap()] {
        // Columns follow the labels' own order.
        let highest = |row: &[f64]| (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap();
        assert_eq!(scores.iter_rows().map(|row| [-1, 2, 10][highest(row)]).collect::<Vec<_>>(), labels);
    }
    let cancelled = Context::default().observe(Cancel);
    assert_fails(model.predict_with(&rows, &cancelled), "cancelled");
    assert_fails(model.decision_function_with(&rows, &cancelled), "cancelled");
    assert_fails(model.predict_proba_with(&rows, &cancelled), "cancelled");
}

#[test]
fn classifiers_answer_alike() {
    let (rows, labels) = (rows(), labels());
    let svc = Svc::default().probability(true);
    let model = svc.fit(&rows, &labels).unwrap();
    assert_classifies(&model);
    assert_classifies(&reloaded(&model).into_classifier().unwrap());
    assert_classifies(&mercer::estimator("logistic").unwrap().fit(&rows, &labels).unwrap());

    let pipeline = Pipeline::standardized(svc.clone());
    let model = pipeline.fit(&rows, &labels).unwrap();
    assert_classifies(&model);
    assert_classifies(&reloaded(&model).model.into_classifier().unwrap());

    let cancelled = Context::default().observe(Cancel);
    assert_fails(svc.fit_with(&rows, &labels, &cancelled), "cancelled");
    assert_fails(pipeline.fit_with(&rows, &labels, &cancelled), "cancelled");
}

#[test]
fn two_classes_have_one_score_and_more_have_one_each() {
    // The hard margin between 1 and 3 is f(x) = x - 2.
    let model = Svc::new(linear()).c(100.0).fit(&[[1.0], [3.0]], &[false, true]).unwrap();
    assert_near(model.decision_function(&[[0.0], [2.5]]).unwrap().values(), &[-2.0, 0.5], 1e-9);
    assert_fails(model.predict_proba(&[[0.0]]), "no probabilities");

    let x = [[0.0], [1.0], [2.0], [3.0]];
    let model = Svc::default().fit(&x, &["a", "b", "c", "d"]).unwrap();
    assert_eq!((model.decision_function(&x).unwrap().ncols(), model.decision_scores(&x).unwrap().ncols()), (4, 6));
}

#[test]
fn regressions_answer_alike() {
    let (x, y) = (vec![vec![0.0], vec![1.0], vec![2.0]], [1.0, 3.0, 5.0]);
    let ridge = KernelRidge::new(linear()).alpha(1e-9);
    let model = Pipeline::standardized(ridge.clone()).fit(&x, &y).unwrap();
    assert_near(&ridge.fit(&x, &y).unwrap().predict(&[vec![4.0]]).unwrap(), &[9.0], 1e-6);
    assert_near(&model.predict(&[vec![4.0]]).unwrap(), &[9.0], 1e-6);
    assert_near(&reloaded(&model).predict(&[[4.0]]).unwrap(), &[9.0], 1e-6);
    assert_near(&GaussianProcess::default().fit(&x, &y).unwrap().predict(&x).unwrap(), &y, 0.5);

    assert_fails(reloaded(&model).into_classifier::<String>(), "predicts numbers");
    assert_fails(Pipeline::new(ridge).fit(&x, &[1, 3, 5]), "`f64`");
    assert_fails(Pipeline::new(Svc::default()).fit(&x, &y), "class labels");
}

#[test]
fn labels_are_parsed_from_the_classes_of_any_model() {
    let x = [[0.0], [0.1], [5.0], [5.1]];
    let model = Svc::default().fit(&x, &["+1", "+1", "2.0", "2.0"]).unwrap();
    assert_eq!(reloaded(&model).into_classifier::<u8>().unwrap().predict(&x).unwrap(), [1, 1, 2, 2]);
    assert_fails(reloaded(&model).into_classifier::<bool>(), "`+1` cannot be parsed as `bool`");
    assert_fails(reloaded(&model).predict(&x), "into_classifier");

    let clusters = Pipeline::standardized(KernelKMeans::default().clusters(2));
    let model = clusters.fit(&x, Target::None).unwrap().into_classifier::<usize>().unwrap();
    assert_eq!(model.predict(&x).unwrap(), [0, 0, 1, 1]);
    assert_fails(clusters.fit(&x, &[0, 0, 1, 1]), "Target::None");
}

#[test]
fn a_class_without_weight_leaves_the_other_labels_in_place() {
    let weights = mercer::ClassWeights::Given([("2".to_string(), 0.0)].into());
    let model = Svc::default().class_weights(weights).fit(&rows(), &labels()).unwrap();
    assert_eq!(model.labels(), [-1, 10]);
    assert_eq!(model.predict(&rows()[1..3]).unwrap(), [10, -1]);
}

#[test]
fn tuning_fits_the_best_candidate_on_all_rows() {
    let (data, context) = (read_dataset(PENGUINS, "sex").unwrap(), Context::default());
    let dataset = data.view().unwrap();
    let tuned = tune(&data.pipeline(Svc::default()), &dataset, &context).unwrap();
    let winner = tuned.search.winner();
    assert!(winner.score().unwrap() > 0.9 && tuned.search.candidates.len() > 10);
    let expected = winner.estimator.fit_model(&dataset, &context).unwrap();
    assert_eq!(tuned.model.support(), expected.support());
    assert_fails(tune(&KernelPca::default(), &dataset, &context), "no target");
}
