//! Running programs from the root of the repository.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the repository")
}

/// A program with the words of `arguments`, to be run at the root.
pub fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    // The tasks look for what they build under `target/`.
    command.args(arguments.split_whitespace()).current_dir(root()).env("CARGO_TARGET_DIR", root().join("target"));
    command
}

pub fn run(command: &mut Command) -> Result {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let line = words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ");
    eprintln!("$ {line}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{line}` ended with {status}").into()),
        Err(error) => Err(format!("cannot run `{line}`: {error}").into()),
    }
}

pub fn cargo(arguments: &str) -> Result {
    run(&mut command("cargo", arguments))
}

/// `PATH` with `folders` first.
pub fn path_with(folders: impl IntoIterator<Item = PathBuf>) -> Result<std::ffi::OsString> {
    let rest = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(folders.into_iter().chain(std::env::split_paths(&rest)))?)
}

/// A Python virtual environment under `target/`.
pub struct Venv(PathBuf);

impl Venv {
    /// Makes the environment if there is none, and installs a file of requirements into it.
    pub fn with(name: &str, requirements: &str) -> Result<Self> {
        let venv = Self(root().join("target").join(name));
        if !venv.0.join("bin/pip").exists() {
            run(command("python3", "-m venv --clear").arg(&venv.0))?;
        }
        run(&mut venv.command("pip", &format!("install --quiet --requirement {requirements}"))?)?;
        Ok(venv)
    }

    /// One of its programs, run as if the environment were active.
    pub fn command(&self, program: &str, arguments: &str) -> Result<Command> {
        let mut command = command(self.0.join("bin").join(program), arguments);
        command.env("VIRTUAL_ENV", &self.0).env("PATH", path_with([self.0.join("bin")])?);
        Ok(command)
    }

    /// Builds the `mercer` wheel and installs it.
    pub fn install_mercer(&self) -> Result {
        run(&mut self
            .command("pip", "install --quiet --no-build-isolation --no-deps --force-reinstall ./crates/python")?)
    }
}
