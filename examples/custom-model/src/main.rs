//! The whole `mercer` program, with `--model quantile` linked in.

use acme_quantile as _;

fn main() -> std::process::ExitCode {
    mercer_cli::run()
}
