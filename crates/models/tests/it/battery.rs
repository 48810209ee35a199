//! Invariants that every registered estimator keeps, unless it is listed in `EXEMPTIONS`.

use mercer_models::gram::Gram;
use mercer_models::kernels::{Data, Matrix, OwnedData, RowBuf};
use mercer_models::{Context, Error, Estimator, Model, OwnedDataset, Task, estimators};

use crate::{distance, kernel, normal, ranked, scores, sparse, wavy};

/// (estimator, invariant, why it does not hold).
const EXEMPTIONS: &[(&str, &str, &str)] = &[
    ("perceptron", "row order", "it learns from one row after another"),
    ("perceptron", "weights", "a weight is one longer step, and copies are several steps"),
    ("primal-perceptron", "row order", "it learns from one row after another"),
    ("primal-perceptron", "weights", "a weight is one longer step, and copies are several steps"),
    ("kmeans", "row order", "its random starts are drawn by row number"),
    ("kmeans", "weights", "its random starts are drawn by row number"),
    ("ridge-cv", "weights", "leaving out one copy leaves the others in"),
    ("gp", "weights", "copies are further observations of the noise, so the likelihood differs"),
];

const ROWS: usize = 45;

struct Case {
    estimator: Box<dyn Estimator>,
    training: OwnedDataset,
    queries: Matrix,
}

impl Case {
    fn fit(&self, training: &OwnedDataset) -> Box<dyn Model> {
        self.estimator
            .fit_model(&training.view().unwrap(), &Context::default())
            .unwrap_or_else(|error| panic!("{}: {error}", self.estimator.name()))
    }

    fn scores(&self, training: &OwnedDataset) -> Vec<f64> {
        scores(&*self.fit(training), &self.queries)
    }

    fn rows(&self, rows: impl IntoIterator<Item = usize>) -> OwnedDataset {
        let rows: Vec<usize> = rows.into_iter().collect();
        self.training.view().unwrap().select(&rows, &rows)
    }

    fn with_data(&self, data: OwnedData) -> OwnedDataset {
        OwnedDataset { data, ..self.training.clone() }
    }

    fn with_weights(&self, weight: impl Fn(usize) -> f64) -> OwnedDataset {
        OwnedDataset { weights: Some((0..ROWS).map(weight).collect()), ..self.training.clone() }
    }
}

fn features() -> Matrix {
    let dense = normal(ROWS, 3, 1);
    Matrix::from_fn(ROWS, 3, |i, j| if (i + j) % 7 == 0 { 0.0 } else { dense[(i, j)] })
}

/// Asserts that `gap` is within `tolerance` for each estimator that is not exempt, and that each
/// exemption is needed.
fn check(invariant: &str, tolerance: f64, gap: impl Fn(&Case) -> f64) {
    let mut failures = Vec::new();
    for registration in estimators() {
        let mut estimator = (registration.default)();
        for (name, value) in [("tolerance", "1e-9"), ("clusters", "3"), ("shuffle", "false")] {
            estimator = estimator.with(name, value).unwrap_or(estimator);
        }
        let (targets, task) = (wavy(&features(), 1), estimator.task());
        let classes = (task == Task::Classification).then(|| ranked(&targets, 3));
        let values = (task == Task::Regression).then(|| Matrix::column(targets));
        let training = OwnedDataset { data: OwnedData::F64(features()), classes, values, weights: None };
        let gap = gap(&Case { estimator, training, queries: normal(20, 3, 2) });
        let is_exempt = EXEMPTIONS.iter().any(|exemption| (exemption.0, exemption.1) == (registration.name, invariant));
        // The Gaussian process stops at a gradient, which bounds its scores less tightly.
        let allowed = if registration.name == "gp" && tolerance > 1e-9 { 1e-4 } else { tolerance };
        if (gap <= allowed) == is_exempt {
            failures.push(format!("{} ({}exempt): {gap:e}", registration.name, if is_exempt { "" } else { "not " }));
        }
    }
    assert!(failures.is_empty(), "{invariant}: {failures:#?}");
}

#[test]
fn a_reloaded_model_gives_the_same_bits() {
    check("reloading", 0.0, |case| {
        let (model, mut bytes) = (case.fit(&case.training), Vec::new());
        ciborium::into_writer(&model, &mut bytes).unwrap();
        let reloaded: Box<dyn Model> = ciborium::from_reader(&bytes[..]).unwrap();
        reloaded.check().unwrap();
        assert_eq!(reloaded.summary(), model.summary());
        distance(&scores(&*reloaded, &case.queries), &scores(&*model, &case.queries))
    });
}

#[test]
fn row_order_does_not_matter() {
    check("row order", 1e-6, |case| {
        distance(&case.scores(&case.rows((0..ROWS).map(|row| (row * 7 + 3) % ROWS))), &case.scores(&case.training))
    });
}

#[test]
fn batches_and_single_rows_agree() {
    check("batch splitting", 1e-10, |case| {
        let (model, queries) = (case.fit(&case.training), case.queries.view());
        let halves = [
            scores(&*model, queries.subrows(0, 7)),
            scores(&*model, queries.subrows(7, 0)),
            scores(&*model, queries.subrows(7, 13)),
        ];
        let mut scratch = model.scratch();
        let singles: Vec<f64> = case
            .queries
            .iter_rows()
            .flat_map(|row| model.predict_row(row, &mut scratch).unwrap().scores.to_vec())
            .collect();
        distance(&halves.concat(), &scores(&*model, queries)).max(distance(&singles, &scores(&*model, queries)))
    });
}

#[test]
fn storage_does_not_matter() {
    check("dense against sparse", 1e-6, |case| {
        // Columns of zeros keep the rows sparse enough to be indexed.
        let widen = |rows: &Matrix| {
            Matrix::from_fn(rows.nrows(), 100, |i, j| if j % 40 == 0 { rows[(i, j / 40)] } else { 0.0 })
        };
        let (rows, queries) = (widen(&features()), widen(&case.queries));
        let [dense, from_sparse] = [OwnedData::F64(rows.clone()), OwnedData::Sparse(sparse(&rows))]
            .map(|data| case.fit(&case.with_data(data)));
        let (expected, sparse_queries) = (case.scores(&case.training), sparse(&queries));
        let found = [
            scores(&*dense, &queries),
            scores(&*from_sparse, &queries),
            scores(&*from_sparse, &sparse_queries),
            scores(&*dense, &sparse_queries),
        ];
        found.iter().map(|found| distance(found, &expected)).fold(0.0, f64::max)
    });
}

#[test]
fn single_precision_input_gives_nearly_the_same() {
    check("single precision", 1e-4, |case| {
        let narrow = |rows: &Matrix| Matrix::from_fn(rows.nrows(), 3, |i, j| rows[(i, j)] as f32);
        let rounded = Matrix::from_fn(ROWS, 3, |i, j| narrow(&features())[(i, j)].into());
        let from_single = case.fit(&case.with_data(OwnedData::F32(narrow(&features()))));
        distance(&scores(&*from_single, &narrow(&case.queries)), &case.scores(&case.with_data(OwnedData::F64(rounded))))
    });
}

#[test]
fn a_weight_is_that_many_copies() {
    check("weights", 1e-6, |case| {
        let copies = case.rows((0..ROWS).flat_map(|row| vec![row; 1 + row % 3]).rev());
        distance(&case.scores(&case.with_weights(|row| 1.0 + (row % 3) as f64)), &case.scores(&copies))
    });
}

#[test]
fn a_zero_weight_is_a_missing_row() {
    check("zero weight", 1e-6, |case| {
        let weighted = case.with_weights(|row| f64::from(row % 4 > 0));
        assert!(case.fit(&weighted).support().iter().all(|row| row % 4 > 0));
        distance(&case.scores(&weighted), &case.scores(&case.rows((0..ROWS).filter(|row| row % 4 > 0))))
    });
}

#[test]
fn a_constant_column_changes_nothing() {
    check("constant column", 1e-6, |case| {
        // A perceptron's dot product would see the constant, so there it is 0.
        let constant = if case.estimator.name() == "primal-perceptron" { 0.0 } else { 1000.0 };
        let widen =
            |rows: &Matrix| Matrix::from_fn(rows.nrows(), 4, |i, j| if j < 3 { rows[(i, j)] } else { constant });
        distance(
            &scores(&*case.fit(&case.with_data(OwnedData::F64(widen(&features())))), &widen(&case.queries)),
            &case.scores(&case.training),
        )
    });
}

#[test]
fn strings_compositions_and_precomputed_matrices_give_the_model_of_their_gram_matrix() {
    let words = |rows: &Matrix| {
        OwnedData::Text(rows.iter_rows().map(|row| format!("{:.2} {:.1}", row[0] + 9.0, row[2])).collect())
    };
    check("input kinds", 1e-6, |case| {
        let inputs = [
            ("normalize(spectrum(2)) + 0.3 * subsequence", words(&features()), words(&case.queries)),
            (
                "0.5 * matern + columns(polynomial(2), [0, 2])",
                OwnedData::F64(features()),
                OwnedData::F64(case.queries.clone()),
            ),
        ];
        let gaps = inputs.into_iter().filter_map(|(expression, rows, queries)| {
            let estimator = case.estimator.with("kernel", kernel(expression)).ok()?;
            let case = Case {
                estimator: estimator.with("fit_kernel", false).unwrap_or(estimator),
                training: case.with_data(rows),
                queries: Matrix::zeros(0, 0),
            };
            let gram = Gram::new(&kernel(expression), &case.training.data, &Default::default()).unwrap();
            let (own, cross) = (gram.matrix().unwrap(), gram.cross::<f64>(&queries).unwrap());
            let given = case.fit(&case.with_data(OwnedData::Precomputed(own)));
            Some(distance(
                &scores(&*case.fit(&case.training), &queries),
                &scores(&*given, Data::Precomputed(cross.view())),
            ))
        });
        gaps.fold(0.0, f64::max)
    });
}

#[test]
fn degenerate_data_give_finite_scores_or_a_clear_error() {
    check("degenerate data", 0.0, |case| {
        let ids = ranked(&wavy(&features(), 1), 3).ids().to_vec();
        let one_a_class = case.rows((0..3).map(|class| ids.iter().position(|&id| id == class).unwrap()));
        let conflicting = Matrix::from_fn(ROWS, 3, |i, j| features()[(i % 5, j)]);
        let indefinite = case
            .estimator
            .with("kernel", kernel("sigmoid(1, 1)"))
            .ok()
            .map(|estimator| (estimator, case.training.clone()));
        let trainings = [
            one_a_class,
            case.rows([0]),
            case.with_data(OwnedData::F64(conflicting)),
            case.with_data(OwnedData::F64(Matrix::zeros(ROWS, 3))),
        ];
        let fits =
            trainings.into_iter().map(|training| (case.estimator.duplicate().unwrap(), training)).chain(indefinite);
        let faults = fits.filter(|(estimator, training)| {
            match estimator.fit_model(&training.view().unwrap(), &Context::default()) {
                Ok(model) => !scores(&*model, &case.queries).iter().all(|score| score.is_finite()),
                Err(error) => matches!(error, Error::Solver(_) | Error::Gram(_) | Error::Inconsistent(_)),
            }
        });
        faults.count() as f64
    });
}

#[test]
fn bad_rows_are_refused_in_fitting_and_in_prediction() {
    check("bad input", 0.0, |case| {
        let mut spoiled = features();
        spoiled[(7, 2)] = f64::NAN;
        let (model, context) = (case.fit(&case.training), Context::default());
        let fitted = case
            .estimator
            .fit_model(&case.with_data(OwnedData::F64(spoiled.clone())).view().unwrap(), &context)
            .map(drop);
        let by_row =
            model.predict_row(Data::from(&spoiled).row(7, &mut RowBuf::default()), &mut model.scratch()).map(drop);
        let outcomes = [
            (fitted, "row 7, column 2 is NaN"),
            (model.scores((&spoiled).into(), &context).map(drop), "row 7, column 2 is NaN"),
            (by_row, "column 2 is NaN"),
            (model.scores((&[[1.0, 2.0]]).into(), &context).map(drop), "expected 3 columns, but the data have 2"),
            (model.predict_row("text", &mut model.scratch()).map(drop), "expected 3 columns"),
        ];
        outcomes
            .iter()
            .filter(|(outcome, words)| !outcome.as_ref().is_err_and(|error| error.to_string().contains(words)))
            .count() as f64
    });
}

#[test]
fn threads_do_not_change_a_bit() {
    let rows = normal(1300, 3, 5);
    check("threads", 0.0, |case| {
        let (count, targets) =
            (if matches!(case.estimator.name(), "gp" | "ridge-cv") { 500 } else { 1300 }, wavy(&rows, 5));
        let classes = case.training.classes.as_ref().map(|_| ranked(&targets[..count], 3));
        let values = case.training.values.as_ref().map(|_| Matrix::column(targets[..count].to_vec()));
        let training =
            OwnedDataset { data: OwnedData::F64(rows.view().subrows(0, count).into()), classes, values, weights: None };
        let estimator = mercer_models::estimator(case.estimator.name()).unwrap();
        let [one, three] = [1, 3].map(|threads| {
            let context = Context::default().threads(threads);
            estimator.fit_model(&training.view().unwrap(), &context).unwrap().scores((&rows).into(), &context).unwrap()
        });
        distance(one.values(), three.values())
    });
}
