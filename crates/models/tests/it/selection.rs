//! Folds and searches.

use mercer_models::kernels::Matrix;
use mercer_models::selection::{Evaluation, Folds, Grid, Metric, cross_validate, search};
use mercer_models::*;

use crate::{assert_near, kernel, normal, ranked, wavy};

fn held_out_once(folds: &Folds, rows: usize) -> bool {
    let mut all: Vec<usize> = folds.splits().flat_map(|split| split.test.clone()).collect();
    all.sort_unstable();
    all == Vec::from_iter(0..rows) && folds.splits().all(|split| split.train.len() + split.test.len() == rows)
}

#[test]
fn each_scheme_keeps_its_promise() {
    let classes: Vec<usize> = (0..100).map(|row| usize::from(row >= 90)).collect();
    let stratified = Folds::stratified(&classes, 5, 0).unwrap();
    assert!(
        held_out_once(&stratified, 100)
            && stratified.splits().all(|split| split.test.iter().filter(|&&row| row >= 90).count() == 2)
    );
    assert!(
        stratified == Folds::stratified(&classes, 5, 0).unwrap()
            && stratified.splits().ne(Folds::stratified(&classes, 5, 1).unwrap().splits())
    );

    let groups: Vec<usize> = (0..100).map(|row| row * row % 13).collect();
    let grouped = Folds::grouped(&groups, 3, 0).unwrap();
    assert!(
        held_out_once(&grouped, 100)
            && grouped
                .splits()
                .all(|split| split.test.iter().all(|&a| split.train.iter().all(|&b| groups[a] != groups[b])))
    );

    let times: Vec<f64> = groups.iter().map(|&group| group as f64).collect();
    let forward = Folds::forward(&times, 4).unwrap();
    assert_eq!(forward.splits().len(), 4);
    assert!(
        forward.splits().all(|split| !split.test.is_empty()
            && split.test.iter().all(|&a| split.train.iter().all(|&b| times[b] < times[a])))
    );
    assert!(
        Folds::grouped(&groups, 8, 0).is_err()
            && Folds::forward(&times, 7).is_err()
            && Folds::shuffled(3, 4, 0).is_err()
    );
}

/// Narrow rows are recomputed. Wide ones share a Gram matrix: for all folds when nothing is fitted
/// before the kernel, and otherwise for each.
#[test]
fn a_search_scores_as_separate_fits_do() {
    let context = Context::default();
    for (width, is_scaled, gammas) in
        [(3, true, Some([0.1, 1.0])), (400, false, Some([0.001, 0.003])), (400, true, None)]
    {
        let rows = normal(120, width, 0);
        let (targets, folds) = (wavy(&rows, 0), Folds::shuffled(120, 3, 0).unwrap());
        let classes = ranked(&targets, 3);
        for (name, target, metric) in
            [("svc", Target::from(&classes), Metric::Auc), ("svr", Target::from(&targets), Metric::Rmse)]
        {
            let plain = estimator(name).unwrap().with("tolerance", 1e-8).unwrap();
            let estimator = if is_scaled { Pipeline::standardized(plain).into() } else { plain };
            let grid = gammas
                .map_or(Grid::default(), |gammas| Grid::default().axis("gamma", gammas))
                .axis("C", [0.3, 3.0, 30.0]);
            let dataset = Dataset::new(&rows, target).unwrap();
            let found = search(&*estimator, &grid, &dataset, &folds, metric, &context).unwrap();
            for candidate in &found.candidates {
                let separate = cross_validate(&*candidate.estimator, &dataset, &folds, &context).unwrap();
                let expected: Vec<f64> = separate.iter().map(|fold| fold.metric(metric).unwrap()).collect();
                assert_near(&candidate.scores.iter().map(|score| score.unwrap()).collect::<Vec<_>>(), &expected, 1e-6);
                let lead = found.winner().score().unwrap() - candidate.score().unwrap();
                assert!(if metric.is_loss() { lead <= 0.0 } else { lead >= 0.0 });
            }
        }
    }
}

#[test]
fn a_held_out_row_reaches_neither_the_scaling_nor_gamma() {
    let (rows, context) = (normal(60, 2, 1), Context::default());
    let (targets, mut spoiled) = (wavy(&rows, 1), rows.clone());
    spoiled[(59, 0)] = 1e6;
    // The spoiled row is in neither side of the split, so only a leak could change the score.
    let folds = Folds::explicit(vec![selection::Split { train: (0..40).collect(), test: (40..59).collect() }]);
    for estimator in [Box::<dyn Estimator>::from(Svr::default()), Pipeline::standardized(Svr::default()).into()] {
        let score = |rows: &Matrix| {
            let dataset = Dataset::new(rows, &targets).unwrap();
            search(&*estimator, &Grid::default().axis("C", [1.0, 2.0, 4.0]), &dataset, &folds, Metric::R2, &context)
                .unwrap()
                .winner()
                .score()
        };
        assert_eq!(score(&spoiled), score(&rows));
    }
}

#[test]
fn the_default_grid_follows_the_data_and_survives_failing_candidates() {
    let (rows, context) = (normal(100, 3, 2), Context::default());
    let classes = Classes::of(&wavy(&rows, 2).iter().map(|&target| target > 0.9).collect::<Vec<_>>()).0;
    let (dataset, pipeline) = (Dataset::new(&rows, &classes).unwrap(), Pipeline::standardized(NuSvc::default()));
    let grid = Grid::suited_to(&pipeline, &dataset, &context).unwrap();
    assert_eq!(grid.axes[0], ("rbf.gamma".into(), [0.021, 0.083, 0.33, 1.3, 5.3].map(Value::from).to_vec()));
    let found = search(
        &pipeline,
        &grid,
        &dataset,
        &Folds::suited_to(&dataset, 3, 0).unwrap(),
        Metric::BalancedAccuracy,
        &context,
    )
    .unwrap();
    assert!(
        matches!(found.candidates[0].failure, Some(Error::InfeasibleNu { .. }))
            && found.winner().score().unwrap() > 0.7
    );
}

#[test]
fn parameters_are_set_by_name_with_clear_refusals() {
    let ridge: Box<dyn Estimator> = Pipeline::standardized(KernelRidge::new(kernel("rational_quadratic"))).into();
    let changed =
        ridge.with("alpha", 3.0).unwrap().with("kernel.alpha", 5.0).unwrap().with("length_scale", 2.0).unwrap();
    let inner = changed.downcast::<Pipeline>().unwrap().estimator().downcast::<KernelRidge>().unwrap();
    assert_eq!((inner.alpha, &inner.kernel), (3.0, &kernel("rational_quadratic(5, 2)")));
    let listed = estimator("ridge-cv").unwrap().with("alphas", "1,0.5").unwrap();
    assert_eq!(listed.downcast::<KernelRidgeCv>().unwrap().alphas, [1.0, 0.5]);
    assert_eq!(
        estimator("pca").unwrap().with("components", "all").unwrap().downcast::<KernelPca>().unwrap().components,
        None
    );
    // Of two kernels, the one that is read is the one that is written.
    let mapped: Box<dyn Estimator> =
        Pipeline::new(Svc::new(kernel("linear"))).step(preprocess::Nystroem::default()).into();
    let mapped = mapped.with("gamma", 2.0).unwrap();
    let last = mapped.downcast::<Pipeline>().unwrap().estimator().kernel();
    assert_eq!((mapped.kernel(), last), (Some(&kernel("rbf(2)")), Some(&kernel("linear"))));
    for (name, value, words) in [
        ("gama", "1", "rational_quadratic.length_scale"),
        ("centers", "many", "a whole number"),
        ("alpha", "x", "a number"),
    ] {
        let message = ridge.with(name, value).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

/// Held whole, these splits would take 8 TB.
#[test]
fn leave_one_out_is_made_a_split_at_a_time() {
    let rows = 1_000_000;
    let times: Vec<f64> = (0..rows).map(|row| row as f64).collect();
    let groups: Vec<usize> = (0..rows).collect();
    for folds in [Folds::shuffled(rows, rows, 0), Folds::grouped(&groups, rows, 0), Folds::forward(&times, rows - 1)] {
        let folds = folds.unwrap();
        let last = folds.split(folds.count() - 1);
        assert!(last.train.len() == rows - 1 && last.test.len() == 1 && !last.train.contains(&last.test[0]));
    }
}

#[test]
fn many_classes_are_judged_in_batches_within_the_budget() {
    let (mut rows, classes) = (normal(600, 2, 0), 60);
    let labels = ranked(&wavy(&rows, 0), classes);
    let dataset = Dataset::new(&rows, &labels).unwrap();
    let model = Svc::default().probability(true).fit_model(&dataset, &Context::default()).unwrap();
    let whole = Evaluation::of(&*model, &dataset, &Context::default()).unwrap();
    // All pairs' scores take 8.5 MB, and each class's 288 kB.
    for (memory, has_auc) in [(1_000_000, true), (200_000, false)] {
        let batched = Evaluation::of(&*model, &dataset, &Context::default().memory(memory)).unwrap();
        assert_eq!((batched.confusion(), batched.lacks_scores()), (whole.confusion(), !has_auc));
        let metrics = |evaluation: &Evaluation| [Metric::LogLoss, Metric::Auc].map(|metric| evaluation.metric(metric));
        let found: Vec<f64> = metrics(&batched).into_iter().flatten().collect();
        assert_near(&found, &metrics(&whole).map(Option::unwrap)[..1 + usize::from(has_auc)], 1e-6);
    }
    rows[(555, 1)] = f64::NAN;
    let error = Evaluation::of(&*model, &Dataset::new(&rows, &labels).unwrap(), &Context::default().memory(200_000));
    assert!(error.unwrap_err().to_string().contains("row 555"));
}
