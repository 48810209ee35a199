//! Model files from earlier builds must load and score as they did.
//!
//! `MERCER_WRITE_GOLDEN=1 cargo test -p mercer-io golden` writes those that are missing. It never
//! replaces one: a file that stops loading means that users' files have too.

use std::fs;
use std::path::{Path, PathBuf};

use mercer_io::table::Roles;
use mercer_io::{Input, ModelFile};
use mercer_models::kernels::{AnyKernel, Matrix, OwnedData, Row, SparseMatrix};
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::{Context, Estimator, Pipeline, Predictions, estimator, estimators};
use serde::{Deserialize, Serialize};

use crate::{Read, target};

/// What lies beside each model file.
#[derive(Debug, Serialize, Deserialize)]
struct Expected {
    queries: Vec<Query>,
    /// For each query, its scores and then any probabilities.
    numbers: Vec<Vec<f64>>,
    labels: Vec<Option<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Query {
    Record(Vec<(String, String)>),
    Row(Vec<f64>),
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden")
}

fn answer(file: &ModelFile, query: &Query) -> (Vec<f64>, Option<String>) {
    let (model, context) = (&file.model, Context::default());
    let row = match query {
        Query::Record(cells) => {
            file.encoding().unwrap().encode_record(cells.iter().map(|cell| (&*cell.0, &*cell.1))).unwrap()
        }
        Query::Row(values) => OwnedData::F64(Matrix::new(1, values.len(), values.clone()).unwrap()),
    };
    let scores = model.scores(row.view(), &context).unwrap();
    let probabilities = model.probabilities_of(&scores, &context).map(Matrix::into_values).unwrap_or_default();
    let label = match model.predictions(row.view(), &context).unwrap() {
        Predictions::Classes(classes) => Some(model.classes()[classes[0]].clone()),
        Predictions::Values(_) => None,
    };
    ([scores.into_values(), probabilities].concat(), label)
}

/// One row of a table with a number with gaps, a category, a date and a target.
fn cells(row: usize) -> [String; 4] {
    let size = if row % 11 == 5 { String::new() } else { format!("{}.5", row % 3 * 4 + row % 5) };
    [size, ["red", "blue"][row % 2].into(), format!("2024-03-{:02}", row * 7 % 28 + 1), (row % 3).to_string()]
}

/// A model of the table, with its encoding, and three records for it.
fn fit_on_table(estimator: Box<dyn Estimator>, roles: &Roles) -> (ModelFile, Vec<Query>) {
    const NAMES: [&str; 4] = ["size", "colour", "day", "y"];
    let text = (0..36).fold(NAMES.join(","), |text, row| text + "\n" + &cells(row).join(","));
    let read = Read::new(text, roles, estimator.task()).unwrap();
    let estimator = estimator.with("probability", true).unwrap_or(estimator);
    let scale = Standardize { except: read.encoding.indicators() };
    let pipeline = Pipeline::new(estimator).step(Impute {}).step(scale).scale_target(true);
    let model = pipeline.fit_model(&read.rows.dataset.view().unwrap(), &Context::default()).unwrap();
    let record = |row| Query::Record(NAMES.map(String::from).into_iter().zip(cells(row)).collect());
    (ModelFile { input: Input::Table(read.encoding), model }, [36, 38, 40].map(record).into())
}

/// A classifier on six rows of numbers, and two queries.
fn fit_on_rows(kernel: &str, data: OwnedData, input: Input) -> (ModelFile, Vec<Query>) {
    let model = mercer_models::Svc::new(kernel.parse::<AnyKernel>().unwrap()).fit(&data, &[0, 1, 0, 1, 1, 0]).unwrap();
    let queries = [0.3, 0.9].map(|ratio: f64| Query::Row((0..6).map(|power| ratio.powi(power)).collect()));
    (ModelFile { input, model: Box::new(model.into_model()) }, queries.into())
}

fn fit(name: &str) -> (ModelFile, Vec<Query>) {
    let square = Matrix::from_fn(6, 6, |i, j| (1.0 - i.abs_diff(j) as f64 / 3.0).max(0.0));
    match name {
        "input-text" => {
            let svc = estimator("svc").unwrap().with("kernel", "spectrum(k=2)").unwrap();
            fit_on_table(svc, &Roles { text: Some("day".into()), ..target("y") })
        }
        "gp-centers" => {
            let sparse = estimator("gp").unwrap().with("kernel", "1 * length_scales(rbf)").unwrap();
            fit_on_table(sparse.with("centers", 8.0).unwrap(), &target("y"))
        }
        "input-sparse" => {
            let mut rows = SparseMatrix::new(6);
            square.iter_rows().for_each(|row| rows.push(Row::Dense(row)));
            fit_on_rows("0.5 * rbf + polynomial(degree=2)", OwnedData::Sparse(rows), Input::Libsvm { base: 1 })
        }
        "input-precomputed" => fit_on_rows("linear", OwnedData::Precomputed(square), Input::Serials((1..=6).collect())),
        "explicit-weights" => {
            let ridge = estimator("ridge").unwrap().with("kernel", "polynomial(degree=2)").unwrap();
            let (file, queries) = fit_on_table(ridge.with("alpha", 1e-12).unwrap(), &target("y"));
            assert!(file.model.structure().expansion.primal().is_some());
            (file, queries)
        }
        name => fit_on_table(estimator(name).unwrap(), &target("y")),
    }
}

#[test]
fn golden_files_score_as_they_did() {
    let registered = estimators().into_iter().map(|entry| entry.name);
    for name in registered.chain(["gp-centers", "input-text", "input-sparse", "input-precomputed", "explicit-weights"])
    {
        let path = folder().join(format!("{name}.model"));
        if !path.exists() {
            assert!(
                std::env::var_os("MERCER_WRITE_GOLDEN").is_some(),
                "`{name}` has no golden file; set MERCER_WRITE_GOLDEN=1"
            );
            let (file, queries) = fit(name);
            let (numbers, labels) = queries.iter().map(|query| answer(&file, query)).unzip();
            let expected = serde_json::to_string(&Expected { queries, numbers, labels }).unwrap();
            fs::write(path.with_extension("json"), expected + "\n").unwrap();
            file.save(path).unwrap();
        }
    }
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension().is_some_and(|extension| extension == "model")) {
        let file = ModelFile::load(&path).unwrap_or_else(|error| panic!("{error}"));
        let expected: Expected = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
        for (place, query) in expected.queries.iter().enumerate() {
            let ((numbers, label), stored) = (answer(&file, query), &expected.numbers[place]);
            // Another CPU rounds differently.
            let agree = numbers.len() == stored.len() && numbers.iter().zip(stored).all(|(a, b)| (a - b).abs() < 1e-9);
            assert!(
                agree && label == expected.labels[place],
                "{}: {label:?} {numbers:?}, not {stored:?}",
                path.display()
            );
        }
    }
}
