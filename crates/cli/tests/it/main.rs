//! The program as its users run it, in one test binary.

mod features;
mod files;
mod gp;
mod hypothesis;
mod kernels;
mod libsvm;
mod manners;
mod models;
mod plot;
mod stream;
mod tables;
mod tune;

use std::fs;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A scratch folder with `penguins.csv`, in which commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("penguins.csv", include_str!("../../../../examples/data/penguins.csv"));
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.path().join(name)).unwrap()).into()
    }

    /// A program with arguments that are split at spaces.
    fn program(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    fn mercer(&self, arguments: &str) -> Command {
        self.program(env!("CARGO_BIN_EXE_mercer"), arguments)
    }

    /// The standard output and standard error of a run that succeeds.
    #[track_caller]
    fn both(&self, arguments: &str) -> (String, String) {
        let Output { status, stdout, stderr } = self.mercer(arguments).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(status.success(), "mercer {arguments}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> String {
        self.both(arguments).0
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// One column of a run's CSV, below its header.
    #[track_caller]
    fn column(&self, arguments: &str, name: &str) -> Vec<String> {
        let text = self.run(arguments);
        let place = text.lines().next().unwrap().split(',').position(|cell| cell == name).expect(name);
        text.lines().skip(1).map(|line| line.split(',').nth(place).unwrap().into()).collect()
    }

    #[track_caller]
    fn numbers(&self, arguments: &str, name: &str) -> Vec<f64> {
        self.column(arguments, name).iter().map(|cell| cell.parse().unwrap()).collect()
    }

    #[track_caller]
    fn fails(&self, arguments: &str, phrases: &[&str]) {
        assert_refused(&self.mercer(arguments).output().unwrap(), phrases);
    }
}

/// A failure is one line that starts `error:`, a code of 1, and no output.
#[track_caller]
fn assert_refused(output: &Output, phrases: &[&str]) {
    let stderr = String::from_utf8_lossy(&output.stderr);
    let errors: Vec<_> = stderr.lines().filter(|line| !line.starts_with("note: ")).collect();
    assert!(output.status.code() == Some(1) && output.stdout.is_empty() && errors.len() == 1, "{output:?}");
    assert_has(errors[0], &[&["error: "], phrases].concat());
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{phrases:?} are not all in: {text}");
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(agree, "{found:?} is not {expected:?}");
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

/// Under `LINE`, the hard margin of these rows has the score x - 2.
const TWO_POINTS: &str = "x,y\n1,a\n3,b\n";
const LINE: &str = "--kernel linear -C inf --no-scale --tolerance 1e-9";
