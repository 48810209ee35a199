//! The `mercer` program.

fn main() -> std::process::ExitCode {
    mercer_cli::run()
}
