use std::path::PathBuf;

use clap::Args;
use mercer_models::selection::{Evaluation, cross_validate};
use mercer_models::{Context, Estimator};

use crate::console;
use crate::data::{DataOptions, Origin, Purpose, TrainingSet};
use crate::error::{Error, Result, refuse};
use crate::options::{FoldOptions, GlobalOptions, ModelOptions};
use crate::output::Destination;
use crate::report::Report;

const EXAMPLES: &str = "\
Examples:
  mercer train penguins.csv --target species
  mercer train penguins.csv --target species --kernel 'rbf(gamma=0.1)' -C 10 --proba -o m.mercer
  mercer train sales.csv --target revenue --model svr --time date
  mercer train sensors.csv --model one-class --nu 0.01 -o m.mercer";

/// Fit a model and save it or, without -o, cross-validate it
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Train {
    /// Save the model here; it is cross-validated too only with --folds, --group or --time
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    folds: FoldOptions,
    #[command(flatten)]
    data: DataOptions,
}

impl Train {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let destination = Destination::new(self.output.as_deref(), self.data.paths())?;
        let (group, time) = (self.folds.group.as_deref(), self.folds.time.as_deref());
        let set = self
            .data
            .load(Purpose { task: self.model.task()?, group, time, ..Purpose::default() }, &global.context())?;
        let (pipeline, dataset) = (self.model.pipeline(&set)?, set.view()?);

        let mut report = Report::default();
        report.fact("model", pipeline.estimator().name());
        report.fact("rows", dataset.len());
        if self.folds.is_given() && !set.task.is_supervised() {
            return refuse("a model without a target cannot be cross-validated; leave out --folds, --group and --time");
        }
        if self.folds.is_given() || self.output.is_none() && set.task.is_supervised() {
            self.validate(&pipeline, &set, &self.model.limit(global.context()), &mut report)?;
            if self.output.is_none() {
                return report.print(global.json);
            }
        }

        let model =
            pipeline.fit_model(&dataset, &self.model.limit(global.context())).map_err(|error| set.explain(error))?;
        if self.model.proba && !model.has_probabilities() {
            return refuse(format!(
                "`{}` has no probabilities; leave out --proba, or use svc",
                pipeline.estimator().name()
            ));
        }
        console::warn_if_short(model.report());
        report.model(&*model);
        if self.output.is_none() {
            console::notes(["the model was not saved; -o MODEL saves it"]);
        } else if !destination.save(&*model, &set.input)? {
            return Ok(());
        }
        report.print(global.json)
    }

    fn validate(
        &self,
        pipeline: &dyn Estimator,
        set: &TrainingSet,
        context: &Context,
        report: &mut Report,
    ) -> Result<()> {
        let (dataset, folds) = (set.view()?, self.folds.folds(set, context.seed)?);
        let evaluations = cross_validate(pipeline, &dataset, &folds, context).map_err(|error| match error {
            // A fold numbers its rows anew, and may lack a class that the file has. A fit on all
            // rows meets a fault of the file itself at once, and on the right row.
            error if Origin::is_located(&error) || matches!(error, mercer_models::Error::OneClass(_)) => {
                match pipeline.fit_model(&dataset, context) {
                    Err(error) => set.explain(error),
                    Ok(_) => Error::Refused(format!(
                        "in one of {}, {error}; or save the model with -o, without folds",
                        folds.scheme()
                    )),
                }
            }
            error => error.into(),
        })?;
        report.fact("validation", folds.scheme());
        if let Some(pooled) = Evaluation::pooled(&evaluations) {
            console::warn_if_short(pooled.report());
            report.evaluation(&pooled, set.task);
        }
        Ok(())
    }
}
