use clap::Args;
use mercer_io::ModelFile;
use mercer_io::table::{listed, quoted};
use mercer_models::selection::{ErrorBars, Evaluation};
use mercer_models::{Classes, Model, Task};

use crate::console;
use crate::data::ModelAndData;
use crate::error::{Result, refuse};
use crate::options::GlobalOptions;
use crate::report::Report;

const EXAMPLES: &str = "\
Examples:
  mercer evaluate m.mercer held-out.csv --json
  mercer evaluate one-class.mercer labelled.csv --target status --normal ok";

/// Evaluate a model on rows whose targets are known
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Evaluate {
    /// For a one-class model, a label of normal rows; all others are outliers. May be repeated
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    normal: Vec<String>,

    /// The weight of each row in the metrics
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    weights: Option<String>,

    #[command(flatten)]
    data: ModelAndData,
}

impl Evaluate {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (file, context) = (ModelFile::load(&self.data.model)?, global.context());
        let task = file.model.task();
        if matches!(task, Task::Clustering | Task::Embedding) {
            return refuse(
                "this model predicts no target, so there is none to evaluate it on; use `mercer predict` or `mercer transform`",
            );
        }
        if task != Task::Novelty && !self.normal.is_empty() {
            return refuse("--normal is for one-class models; leave it out");
        }
        let (file, mut rows, origin) = self.data.labelled(file, self.weights.as_deref(), &context)?;
        let model = &*file.model;
        match &mut rows.classes {
            Some(truth) if task == Task::Novelty => *truth = self.normal_or_not(model, truth)?,
            Some(truth) => note_unknown(model, truth),
            None => {}
        }
        let evaluation = rows.view().and_then(|dataset| Evaluation::of(model, &dataset, &context));
        let evaluation = evaluation.map_err(|error| origin.explain(error, rows.data.view()))?;
        console::notes(evaluation.lacks_scores().then_some("auc is left out, since its scores would pass --memory"));

        let mut report = Report::default();
        report.fact("rows", evaluation.rows());
        if let (Task::Novelty, [Some(kept), _]) = (task, &evaluation.recalls()[..]) {
            report.fact("false-alarm rate", 1.0 - kept);
        }
        report.evaluation(&evaluation, task);
        let bars = rows.view().and_then(|dataset| ErrorBars::of(model, &dataset, &context));
        if let Some(bars) = bars.map_err(|error| origin.explain(error, rows.data.view()))? {
            report.fact("coverage", bars.coverage);
            report.fact("log predictive density", bars.log_density);
        }
        report.print(global.json)
    }

    /// The labels as a one-class model's own two.
    fn normal_or_not(&self, model: &dyn Model, truth: &Classes) -> Result<Classes> {
        let (names, mut ids) = (truth.names(), vec![1; truth.names().len()]);
        let labels = || listed(names.iter().map(|name| quoted(name)));
        if self.normal.is_empty() {
            let Some(own) = names.iter().map(|name| Classes::find(model.classes(), name)).collect() else {
                return refuse(format!("say which label is normal with --normal LABEL; the labels are {}", labels()));
            };
            ids = own;
        }
        for label in &self.normal {
            match Classes::find(names, label).or_else(|| names.iter().position(|name| name.eq_ignore_ascii_case(label)))
            {
                Some(class) => ids[class] = 0,
                None => {
                    return refuse(format!(
                        "no row has the label {}; give --normal one of {}",
                        quoted(label),
                        labels()
                    ));
                }
            }
        }
        Ok(Classes::new(model.classes().to_vec(), truth.ids().iter().map(|&class| ids[class]).collect())?)
    }
}

fn note_unknown(model: &dyn Model, truth: &Classes) {
    let unknown = truth.names().iter().filter(|name| Classes::find(model.classes(), name).is_none());
    let unknown = listed(unknown.map(|name| quoted(name)));
    console::notes(
        (!unknown.is_empty()).then(|| format!("classes unseen in training, whose rows count as wrong: {unknown}")),
    );
}
