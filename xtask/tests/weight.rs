//! Bounds what a program that depends on Mercer has to compile; see `docs/rust.md`.

use std::collections::BTreeSet;
use std::process::Command;

/// Each crate, as `name version`, that building this selection compiles.
fn crates(selection: &str) -> BTreeSet<String> {
    let arguments = format!("tree --locked --edges normal,build --prefix none {selection}");
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let lines = String::from_utf8(output.stdout).unwrap();
    lines.lines().map(|line| line.split(' ').take(2).collect::<Vec<_>>().join(" ")).collect()
}

fn has(crates: &BTreeSet<String>, name: &str) -> bool {
    crates.iter().any(|entry| entry.split(' ').next() == Some(name))
}

#[test]
fn loading_and_predicting_needs_at_most_100_crates() {
    let lean = crates("--package mercer --no-default-features");
    assert!(has(&lean, "mercer-io") && !has(&lean, "rayon"));
    assert!(lean.len() <= 100, "{} crates: {lean:?}", lean.len());
}

#[test]
fn threads_are_on_by_default() {
    for package in ["mercer", "mercer-gram", "mercer-solvers", "mercer-models", "mercer-io", "mercer-cli"] {
        assert!(has(&crates(&format!("--package {package}")), "rayon"), "{package}");
    }
}

#[test]
fn nothing_needs_a_c_compiler() {
    let all = crates("--workspace --all-features");
    assert!(has(&all, "pyo3") && !has(&all, "cc") && !has(&all, "cmake"));
}
