//! Holds the crates to their layers; see `docs/architecture.md`.

use std::process::Command;

use serde_json::Value;

/// Each crate, and the workspace crates that it may name, in tests too.
const ALLOWED: [(&str, &[&str]); 7] = [
    ("kernels", &[]),
    ("solvers", &[]),
    ("gram", &["kernels"]),
    ("models", &["kernels", "gram", "solvers"]),
    ("io", &["kernels", "gram", "solvers", "models"]),
    ("cli", &["kernels", "gram", "solvers", "models", "io"]),
    ("python", &["kernels", "gram", "solvers", "models", "io"]),
];

#[test]
fn dependencies_point_down_and_carry_versions() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    for (layer, allowed) in ALLOWED {
        let package = metadata["packages"]
            .as_array()
            .unwrap()
            .iter()
            .find(|package| package["name"] == format!("mercer-{layer}"))
            .unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let name = dependency["name"].as_str().unwrap();
            if dependency["path"].is_string() {
                assert!(
                    allowed.contains(&name.trim_start_matches("mercer-")) && dependency["req"] != "*",
                    "{layer} depends on {name}"
                );
            }
            let is_front_end = ["clap", "plotters", "pyo3", "indicatif"].contains(&name);
            assert!(!is_front_end || ["cli", "python"].contains(&layer), "{layer} depends on {name}");
        }
    }
}
