//! Every test of the crate, in one binary.

mod csv;
mod encoding;
mod golden;
mod libsvm;
mod model_file;
mod npy;

use std::fmt::Debug;

use mercer_io::Source;
use mercer_io::csv::{CsvFile, Options};
use mercer_io::table::{Encoded, Encoder, Encoding, Roles, Survey, Tally};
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
    rows: Encoded,
    notes: String,
}

impl Read {
    fn new(bytes: impl AsRef<[u8]>, roles: &Roles, task: Task) -> mercer_io::Result<Self> {
        let options = Options { expected: roles.targets.clone(), ..Options::default() };
        let mut file = CsvFile::open(Source::from_bytes("test.csv", bytes), &options)?;
        let survey = file.survey(Survey::new(file.header().clone(), roles)?)?;
        let (encoding, mut tally) = (Encoding::learn(&survey, task)?, Tally::default());
        let encoder = Encoder::labelled(&encoding, &survey, task, &[])?;
        let rows = file.encode(&encoder, &survey, &mut tally, &Default::default())?;
        let notes = [file.notes(), &encoding.notes, &encoder.notes(&tally)].concat().join("\n");
        Ok(Self { encoding, rows, notes })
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
