//! The whole `mercer` program, with this crate's kernels linked in.

use acme_kernels as _;

fn main() -> std::process::ExitCode {
    mercer_cli::run()
}
