use std::path::PathBuf;

use clap::Args;
use mercer_io::{ModelFile, libsvm};

use crate::error::Result;
use crate::output::Destination;

/// Write a model for LIBSVM's svm-predict
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer export m.mercer -o train.txt.model")]
pub struct Export {
    /// A model from `mercer train -o`
    model: PathBuf,

    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Accept that LIBSVM gives a tied vote to the earliest class, not to the best score
    #[arg(long)]
    libsvm_ties: bool,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let (destination, file) =
            (Destination::new(self.output.as_deref(), [&*self.model])?, ModelFile::load(&self.model)?);
        destination.write(|out| Ok(libsvm::export(out, &*file.model, &file.input, self.libsvm_ties)?))
    }
}
