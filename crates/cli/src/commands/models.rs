use clap::Args;
use mercer_models::{Parameter, Registration, estimators};
use serde_json::json;

use crate::error::Result;
use crate::options::GlobalOptions;
use crate::report::Report;

/// List the models, with their parameters
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer train data.csv --target y --model ridge --set intercept=false")]
pub struct Models {}

impl Models {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (all, mut report) = (estimators(), Report::default());
        let lines = |entry: &&Registration| {
            let line = |parameter: Parameter| vec![String::new(), format!("  {parameter}")];
            [vec![entry.name.into(), entry.summary.into()]]
                .into_iter()
                .chain((entry.default)().parameters().into_iter().map(line))
        };
        report.table(2, all.iter().flat_map(lines));
        let object = |entry: &&Registration| {
            let object = |own: Parameter| json!({ "name": own.name, "description": own.to_string(), "help": own.help, "default": own.default.to_string() });
            let parameters: Vec<_> = (entry.default)().parameters().into_iter().map(object).collect();
            json!({ "name": entry.name, "summary": entry.summary, "parameters": parameters })
        };
        report.data("models", all.iter().map(object).collect::<Vec<_>>());
        report.print(global.json)
    }
}
