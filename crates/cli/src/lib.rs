//! The `mercer` program as a library, so that a crate with kernels of its own can have its own.
//!
//! ```
//! use std::process::ExitCode;
//!
//! // In a real `main`: `use my_kernels as _;` and then `mercer_cli::run()`.
//! assert_eq!(mercer_cli::run_with(["mercer", "kernels"]), ExitCode::SUCCESS);
//! ```
//!
//! Each command is one file in `commands`, built from shared parts: `options` turns flags into a
//! context, a pipeline and folds; `data` reads files for training or for a fitted model; `report`
//! and `output` write results; and `console` is all that goes to standard error. [`views`]
//! says what a plot shows, and [`figure`] draws it.

mod commands;
mod console;
mod data;
mod error;
pub mod figure;
mod options;
mod output;
mod report;
mod signals;
pub mod views;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

const EXAMPLES: &str = "\
Examples:
  mercer train penguins.csv --target species                    cross-validate
  mercer train penguins.csv --target species -C 10 -o m.mercer  fit and save
  mercer tune penguins.csv --target species -o m.mercer         search, fit and save
  mercer evaluate m.mercer held-out.csv
  mercer predict m.mercer new.csv -o predictions.csv";

/// Kernel machines on your files: train, evaluate, save and predict.
#[derive(Debug, Parser)]
#[command(name = "mercer", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    global: options::GlobalOptions,
}

/// Runs the program on the process's arguments, and makes a signal such as Ctrl-C end it cleanly.
pub fn run() -> ExitCode {
    signals::watch();
    run_with(std::env::args_os())
}

/// Runs the program on these arguments, of which the first is its name.
///
/// The code is 0 for success, 1 for a failure and 2 for a mistake in the command line.
pub fn run_with(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
        }
    };
    let outcome = cli.command.run(&cli.global);
    console::clear_progress();
    match outcome {
        Err(error) if !error.is_closed_pipe() => {
            console::say("error", &error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
