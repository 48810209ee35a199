use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::error::Result;
use crate::output::Destination;

/// Write a script that completes commands and flags in a shell
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  source <(mercer completions bash)")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // Into memory first, since the generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Cli::command(), "mercer", &mut script);
        Destination::STANDARD.write(|out| Ok(out.write_all(&script)?))
    }
}
