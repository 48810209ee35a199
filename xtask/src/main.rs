//! The project's own commands: `cargo xtask ci [STEP...]` and `cargo xtask bench [ROW...]`.

mod bench;
mod ci;
mod libsvm;
mod manual;
mod shell;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first() {
        Some((command, steps)) if command == "ci" => ci::run(steps),
        Some((command, rows)) if command == "bench" => bench::run(rows),
        _ => Err("usage: cargo xtask ci [STEP...] | cargo xtask bench [ROW...]".into()),
    };
    outcome.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
