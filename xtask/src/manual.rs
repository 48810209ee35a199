//! Runs the shell commands in the README and the manual. Their Rust and Python run as tests.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::shell::{self, command, path_with, root};

/// How the manual runs a program through cargo. What is left without these is the program's name.
const THROUGH_CARGO: [&str; 2] = ["cargo run --release --bin ", "cargo run --release -p mercer-tour --example "];

/// What installs Mercer or runs these very checks.
const LEFT_OUT: [&str; 2] = ["cargo install --path crates/cli\n", "cargo xtask ci\n"];

/// A page's `sh` fences as one script, which runs the programs that are already built.
fn script_of(page: &str) -> String {
    let fences = page.split("\n```sh\n").skip(1).filter_map(|rest| rest.split("```").next());
    let lines = fences.flat_map(|fence| fence.split_inclusive('\n')).filter(|line| !LEFT_OUT.contains(line));
    let direct = |line: &str| match THROUGH_CARGO.iter().find_map(|start| line.strip_prefix(start)) {
        Some(rest) => rest.replacen(" --", "", 1),
        None => line.into(),
    };
    lines.map(direct).collect()
}

/// Runs each page in a scratch folder that holds the example data, with the programs on the path.
pub fn run() -> Result {
    crate::ci::build()?;
    let pages = fs::read_dir(root().join("docs"))?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    for page in
        pages.iter().chain([&root().join("README.md")]).filter(|page| page.extension().is_some_and(|end| end == "md"))
    {
        let (script, folder) = (script_of(&fs::read_to_string(page)?), root().join("target/manual"));
        if script.is_empty() {
            continue;
        }
        _ = fs::remove_dir_all(&folder);
        copy(&root().join("examples/data"), &folder.join("examples/data"))?;
        let name = page.file_name().unwrap_or_default();
        fs::write(folder.join(name).with_extension("sh"), script)?;
        let mut bash = command("bash", "-e");
        bash.arg(Path::new(name).with_extension("sh"))
            .current_dir(&folder)
            .env("PATH", path_with(["target/debug", "target/debug/examples"].map(|built| root().join(built)))?);
        shell::run(bash.stdout(std::process::Stdio::null()))?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?
        .try_for_each(|entry| entry.and_then(|entry| fs::copy(entry.path(), to.join(entry.file_name()))).map(drop))?;
    Ok(())
}
