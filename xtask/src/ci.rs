//! `cargo xtask ci`: every check, or those that are named.

use std::time::Instant;

use crate::shell::{self, Venv, cargo, command, root};
use crate::{Result, libsvm, manual};

type Step = (&'static str, fn() -> Result);

const STEPS: [Step; 8] = [
    ("format", format),
    ("clippy", clippy),
    ("test", test),
    ("docs", || {
        shell::run(command("cargo", &format!("doc {RUST} --no-deps --lib")).env("RUSTDOCFLAGS", "-D warnings"))
    }),
    ("examples", examples),
    ("manual", manual::run),
    ("python", python),
    ("package", || cargo("package --locked --workspace --allow-dirty --no-verify --quiet")),
];

/// One selection of features for all steps lets them share their builds.
const RUST: &str = "--locked --all-features";

/// The crates outside the workspace: the example wheel and the fuzz targets.
const OUTSIDE: [&str; 2] = ["examples/custom-kernel-python", "fuzz"];

pub fn run(names: &[String]) -> Result {
    if let Some(name) = names.iter().find(|name| !STEPS.iter().any(|step| step.0 == *name)) {
        return Err(format!("no step `{name}`; choose from {}", STEPS.map(|step| step.0).join(", ")).into());
    }
    for (name, step) in STEPS.iter().filter(|step| names.is_empty() || names.iter().any(|name| name == step.0)) {
        let start = Instant::now();
        step()?;
        eprintln!("== {name} passed in {:.0?}", start.elapsed());
    }
    Ok(())
}

/// Builds the programs and examples that other steps run.
pub fn build() -> Result {
    cargo(&format!("build {RUST} --bins --examples"))
}

/// Gives the crates outside the workspace its versions, so that a new release elsewhere cannot break them.
fn lock_outside() -> Result {
    for folder in OUTSIDE {
        std::fs::copy(root().join("Cargo.lock"), root().join(folder).join("Cargo.lock"))?;
    }
    Ok(())
}

fn format() -> Result {
    cargo("fmt --all --check")?;
    OUTSIDE.iter().try_for_each(|folder| cargo(&format!("fmt --manifest-path {folder}/Cargo.toml --check")))
}

fn clippy() -> Result {
    cargo(&format!("clippy {RUST} --workspace --all-targets -- -D warnings"))?;
    cargo("clippy --locked --package mercer --no-default-features -- -D warnings")?;
    lock_outside()?;
    // By default the fuzz targets compile libFuzzer, which takes a C++ compiler.
    let lint =
        |folder| cargo(&format!("clippy --manifest-path {folder}/Cargo.toml --no-default-features -- -D warnings"));
    OUTSIDE.into_iter().try_for_each(lint)
}

fn test() -> Result {
    let mut tests = command("cargo", &format!("test {RUST}"));
    if command("svm-train", "").output().is_err() {
        let [programs, library] = libsvm::fetch().map_err(|error| {
            format!("the tests compare with LIBSVM; install its `svm-train` and `svm-predict` ({error})")
        })?;
        tests.env("PATH", shell::path_with([programs])?).env("LD_LIBRARY_PATH", library);
    }
    shell::run(&mut tests)
}

/// Runs each example in a scratch folder, since some write pictures.
fn examples() -> Result {
    build()?;
    let folder = root().join("target/example-output");
    std::fs::create_dir_all(&folder)?;
    for entry in std::fs::read_dir(root().join("examples/tour/examples"))? {
        let name = entry?.path().file_stem().unwrap_or_default().to_owned();
        shell::run(command(root().join("target/debug/examples").join(name), "").current_dir(&folder))?;
    }
    Ok(())
}

fn python() -> Result {
    let venv = Venv::with("ci-venv", "crates/python/requirements-dev.txt")?;
    let run = |program, arguments| shell::run(&mut venv.command(program, arguments)?);
    run("ruff", "check")?;
    run("ruff", "format --check")?;
    venv.install_mercer()?;
    run("mypy", "--ignore-missing-imports --disallow-untyped-defs benches/compare crates/models/tests/reference")?;
    shell::run(venv.command("mypy", "")?.current_dir(root().join("crates/python")))?;
    build()?;
    lock_outside()?;
    run("pytest", "crates/python/tests")?;
    // No time is judged here. It shows that the benchmarks still run, through each interface.
    let rows =
        "benches/compare/run.py *-100x50-dense one-class-100000x50-dense --alone --through rust avx2 python program";
    shell::run(venv.command("python", rows)?.env("MERCER_BENCH_PROFILE", "debug"))
}
