//! The same program without the line `use acme_kernels as _;`, and so without the kernels. A test
//! shows with it what someone sees who is sent a model but not the crate.

fn main() -> std::process::ExitCode {
    mercer_cli::run()
}
