//! Runs the shell commands in the README and the manual. Their Rust and Python run as tests.

use std::fs;
use std::path::Path;

use crate::Result;
use crate::shell::{self, command, path_with, root};

/// A page's `sh` fences as one script. Commands that build or install are left out, except that
/// running the program through cargo runs the one that is already built.
fn script_of(page: &str) -> String {
    let fences: String = page.split("\n```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let script = fences.replace("cargo run --release --bin mercer --", "mercer");
    script.split_inclusive('\n').filter(|line| !line.starts_with("cargo ") && !line.starts_with("pip ")).collect()
}

/// Runs each page in a scratch folder that holds the example data, with `mercer` on the path.
pub fn run() -> Result {
    shell::cargo(&format!("build {} --bins --examples", crate::ci::RUST))?;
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
            .env("PATH", path_with(root().join("target/debug"))?);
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
