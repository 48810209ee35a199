use std::path::PathBuf;

use clap::Args;
use mercer_io::ModelFile;

use crate::data::{Answers, ModelAndData};
use crate::error::Result;
use crate::options::GlobalOptions;
use crate::output::Destination;

/// Write each row's scores, which for an embedding are its new coordinates
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer transform m.mercer new.csv -o coordinates.csv")]
pub struct Transform {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    data: ModelAndData,
}

impl Transform {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (destination, context) = (Destination::new(self.output.as_deref(), self.data.paths())?, global.context());
        let queries = self.data.open(ModelFile::load(&self.data.model)?, &context)?;
        let model = &queries.file.model;
        queries.answer(&destination, &model.score_names(), |data| {
            Ok(Answers { classes: Vec::new(), numbers: vec![model.scores(data, &context)?] })
        })
    }
}
