use std::path::PathBuf;

use clap::Args;
use mercer_io::table::{Encoding, Feature, Kind, listed};
use mercer_io::{Input, ModelFile};
use serde_json::json;

use crate::error::Result;
use crate::options::GlobalOptions;
use crate::report::Report;

/// Show what a model is, and which columns it reads
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer inspect m.mercer --json")]
pub struct Inspect {
    /// A model from `mercer train -o`
    model: PathBuf,
}

impl Inspect {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (file, mut report) = (ModelFile::load(&self.model)?, Report::default());
        report.model(&*file.model);
        match &file.input {
            Input::Plain | Input::Serials(_) => {}
            Input::Libsvm { base } => report.fact("index base", *base),
            Input::Table(encoding) => columns(encoding, &mut report),
        }
        report.print(global.json)
    }
}

fn columns(encoding: &Encoding, report: &mut Report) {
    if !encoding.targets().is_empty() {
        report.fact("target", encoding.targets());
    }
    let row = |Feature { name, kind }: &Feature| match kind {
        Kind::Category { levels, .. } => vec![name.clone(), format!("{kind}: {}", listed(levels.iter().cloned()))],
        _ => vec![name.clone(), kind.to_string()],
    };
    report.table(2, [vec!["column".into(), "read as".into()]].into_iter().chain(encoding.features().iter().map(row)));
    encoding.notes.iter().for_each(|note| report.line(&format!("in training: {note}")));
    report.data("columns", json!(encoding.features()));
    report.data("features", encoding.feature_names());
    report.data("notes", &encoding.notes[..]);
}
