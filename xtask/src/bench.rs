//! `cargo xtask bench`: builds Mercer, fetches the peers, and hands over to `benches/compare/run.py`.

use crate::Result;
use crate::shell::{self, Venv, cargo};

pub fn run(arguments: &[String]) -> Result {
    cargo("build --release --package mercer-benches --package mercer-cli --bins --examples")?;
    let venv = Venv::with("bench-venv", "benches/requirements.txt")?;
    if arguments.iter().any(|argument| argument.contains("python")) {
        venv.install_mercer()?;
    }
    let mut script = venv.command("python", "benches/compare/run.py")?;
    // A BLAS that is pinned to an older CPU would slow the peers and flatter us.
    shell::run(script.args(arguments).env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE"))
}
