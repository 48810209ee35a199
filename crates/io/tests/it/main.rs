//! Every test of the crate, in one binary.

mod arff;
mod columns;
mod csv;
mod encoding;
mod fasta;
mod golden;
mod libsvm;
mod model_file;
mod npy;
mod record;

use std::fmt::Debug;

use mercer_io::table::{Encoding, Roles};
use mercer_io::{ReadOptions, Source, TrainingData};
use mercer_models::Task;
use mercer_models::kernels::OwnedData;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Runs a seeded property test.
fn for_all<S: Strategy<Value: Debug>>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let passes = |value| {
        test(value);
        Ok(())
    };
    runner.run(&strategy, passes).unwrap_or_else(|error| panic!("{error}"));
}

/// Bytes that are mostly `pieces`, so that they get past a parser's first check.
fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        40 => prop::sample::select(pieces).prop_map(|piece| piece.as_bytes().to_vec()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop_oneof![9 => prop::collection::vec(piece, 0..40).prop_map(|pieces| pieces.concat()), 1 => any::<Vec<u8>>()]
}

fn finite() -> impl Strategy<Value = f64> {
    prop_oneof![any::<f64>().prop_filter("finite", |value| value.is_finite()), -9.0..9.0, (-9..9).prop_map(f64::from)]
}

#[track_caller]
fn assert_fails<T: Debug>(result: mercer_io::Result<T>, phrases: &[&str]) {
    let message = result.expect_err("an error").to_string();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} are not all in: {message}");
}

/// A training table, read as the program reads it.
#[derive(Debug)]
struct Read {
    encoding: Encoding,
    rows: TrainingData,
    notes: String,
}

impl Read {
    fn with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> mercer_io::Result<Self> {
        let rows = options.read(Source::from_bytes("test.csv", bytes), &Default::default())?;
        let encoding = rows.encoding().ok_or(mercer_io::Error::Format("not a table".into()))?.clone();
        Ok(Self { notes: encoding.notes.join("\n"), encoding, rows })
    }

    fn new(bytes: impl AsRef<[u8]>, roles: &Roles, task: Task) -> mercer_io::Result<Self> {
        Self::with(bytes, &ReadOptions { roles: roles.clone(), task: Some(task), ..ReadOptions::default() })
    }

    /// A table of which nothing but the target is known.
    fn of(bytes: impl AsRef<[u8]>, target: &str) -> mercer_io::Result<Self> {
        Self::with(bytes, &ReadOptions::with_target(target))
    }

    fn names(&self) -> String {
        self.encoding.feature_names().join(" ")
    }

    fn classes(&self) -> &[String] {
        self.rows.dataset.classes.as_ref().expect("classes").names()
    }

    fn strings(&self) -> &[String] {
        let OwnedData::Text(strings) = &self.rows.dataset.data else { panic!("not text: {}", self.names()) };
        strings
    }

    /// A table of features alone.
    fn features(bytes: impl AsRef<[u8]>) -> mercer_io::Result<Self> {
        Self::new(bytes, &Roles::default(), Task::Embedding)
    }

    fn values(&self) -> Vec<f64> {
        values(&self.rows.dataset.data)
    }
}

/// What [`values`] gives in place of NaN, which would equal nothing.
const GAP: f64 = -999.0;

fn values(data: &OwnedData) -> Vec<f64> {
    let OwnedData::F64(matrix) = data else { panic!("not a matrix: {data:?}") };
    matrix.values().iter().map(|&value| if value.is_nan() { GAP } else { value }).collect()
}

fn target(name: &str) -> Roles {
    Roles { targets: vec![name.into()], ..Roles::default() }
}

/// A header, and a line for each of so many rows.
fn table(header: &str, rows: usize, line: impl Fn(usize) -> String) -> String {
    (0..rows).fold(header.to_string(), |text, row| text + &line(row) + "\n")
}
