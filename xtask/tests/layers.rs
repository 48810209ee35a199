//! Holds the crates to their layers; see `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Each crate, and the workspace crates that it may name, in tests too.
const ALLOWED: [(&str, &[&str]); 8] = [
    ("kernels", &[]),
    ("solvers", &[]),
    ("gram", &["kernels"]),
    ("models", &["kernels", "gram", "solvers"]),
    ("io", &["kernels", "gram", "solvers", "models"]),
    ("mercer", &["gram", "models", "io"]),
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
            .find(|package| package["name"].as_str().unwrap().trim_start_matches("mercer-") == layer)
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

/// The source files under `folder`, with their text.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(
            |path| if path.is_dir() { sources(&path) } else { vec![(path.clone(), fs::read_to_string(path).unwrap())] },
        )
        .collect()
}

/// In `models`, the core names no other module, and the toolkit names only the core.
#[test]
fn the_core_and_the_toolkit_know_of_no_model_family() {
    let models = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/models/src");
    let macros = ["forward_model", "parameters", "register", "{forward_model"];
    for (layer, allowed) in [("core", &["core"][..]), ("toolkit", &["core", "toolkit"])] {
        for (path, text) in sources(&models.join(layer)) {
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            // A macro's `$crate` paths are its caller's.
            for line in code.filter(|line| !line.contains("$crate")) {
                let is_allowed = |rest: &str| allowed.iter().chain(&macros).any(|name| rest.starts_with(name));
                assert!(line.split("crate::").skip(1).all(is_allowed), "{}: {line}", path.display());
            }
        }
    }
}
