use clap::Args;
use mercer_models::kernels::registry::{self, Declaration, Kind};
use serde_json::json;

use crate::error::Result;
use crate::options::GlobalOptions;
use crate::report::Report;

/// List the kernels and feature maps, with their parameters
#[derive(Debug, Args)]
#[command(after_help = "Example of a combination:\n  --kernel '0.5 * rbf(gamma=2) + polynomial(degree=2)'")]
pub struct Kernels {}

impl Kernels {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let mut report = Report::default();
        for (kind, title) in [(Kind::Kernel, "kernels"), (Kind::Map, "feature maps")] {
            let all = registry::all(kind);
            report.line(&format!("{title}:"));
            let lines = |entry: &&Declaration| {
                let parameters = entry.params.iter().map(|param| vec![String::new(), format!("  {param}")]);
                [vec![entry.name.into(), entry.formula.into()]].into_iter().chain(parameters)
            };
            report.table(2, all.iter().flat_map(lines));
            let object = |entry: &&Declaration| {
                let parameters =
                    entry.params.iter().map(|param| json!({ "name": param.name, "description": param.to_string() }));
                json!({ "name": entry.name, "formula": entry.formula, "parameters": parameters.collect::<Vec<_>>() })
            };
            report.data(title, all.iter().map(object).collect::<Vec<_>>());
        }
        report.print(global.json)
    }
}
