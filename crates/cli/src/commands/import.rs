use std::path::PathBuf;

use clap::Args;
use mercer_io::{Source, libsvm};

use crate::error::Result;
use crate::options::GlobalOptions;
use crate::output::Destination;

/// Turn a LIBSVM model into a Mercer model that predicts the same
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer import train.txt.model -o m.mercer")]
pub struct Import {
    /// A model from svm-train
    file: PathBuf,

    /// Save the model here
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// The index of the first feature [default: 0 if a support vector has that index, or else 1]
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..=1))]
    index_base: Option<u32>,
}

impl Import {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (destination, compute) = (Destination::new(Some(&self.output), [&*self.file])?, global.context().compute);
        let imported = libsvm::import(&Source::open(&self.file, compute.memory)?, self.index_base, &compute)?;
        destination.save(&*imported.model, &imported.input).map(drop)
    }
}
