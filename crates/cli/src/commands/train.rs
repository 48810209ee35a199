use std::path::PathBuf;

use clap::Args;
use mercer_io::Input;
use mercer_models::selection::{Evaluation, cross_validate};
use mercer_models::{Context, Estimator, Model};

use crate::console;
use crate::data::{DataOptions, Loaded, Purpose, TrainingSet, stream};
use crate::error::{Result, refuse};
use crate::options::{FoldOptions, GlobalOptions, ModelOptions};
use crate::output::Destination;
use crate::report::Report;

const EXAMPLES: &str = "\
Examples:
  mercer train penguins.csv --target species
  mercer train penguins.csv --target species --kernel 'rbf(gamma=0.1)' -C 10 --proba -o m.mercer
  mercer train sales.csv --target revenue --model svr --time date
  mercer train huge.csv --target y --model ridge --centers 1000 --stream -o m.mercer
  mercer train sensors.csv --model one-class --nu 0.01 -o m.mercer";

/// Fit a model and save it or, without -o, cross-validate it
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Train {
    /// Save the model here; it is cross-validated too only with --folds, --group or --time
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,

    /// Fit ridge or ridge-classifier with --centers in passes over a table, even if it fits in --memory
    #[arg(long, conflicts_with_all = ["folds", "group", "time"])]
    stream: bool,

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
        let (purpose, context) =
            (Purpose { task: self.model.task()?, group, time, ..Purpose::default() }, global.context());
        let loaded = match self.model.streaming(None) {
            Err(error) if self.stream => return Err(error),
            Ok(_) if !self.folds.is_given() => self.data.load_or_survey(purpose, self.stream, &context)?,
            _ => Loaded::Whole(self.data.load(purpose, &context)?.into()),
        };
        let mut report = Report::default();
        let mut set = match loaded {
            Loaded::Whole(set) => set,
            Loaded::Surveyed(table) => {
                let (name, ridge) = self.model.streaming(Some(&table))?;
                console::notes(
                    (!self.stream).then_some("the table would pass --memory, so it is streamed, without folds"),
                );
                let (model, input, rows) = stream(*table, &ridge, &context)?;
                report.fact("model", name);
                report.fact("rows", rows);
                return self.finish(&model, &input, &destination, report, global);
            }
        };
        self.model.settle_target(&mut set);
        let (pipeline, dataset) = (self.model.pipeline(&set)?, set.view()?);
        report.fact("model", pipeline.name());
        report.fact("rows", dataset.len());
        if self.folds.is_given() && !set.task.is_supervised() {
            return refuse("a model without a target cannot be cross-validated; leave out --folds, --group and --time");
        }
        if self.folds.is_given() || self.output.is_none() && set.task.is_supervised() {
            self.validate(&*pipeline, &set, &self.model.limit(global.context()), &mut report)?;
            if self.output.is_none() {
                return report.print(global.json);
            }
        }

        self.finish(&*self.model.fit(&*pipeline, &set, context)?, &set.input, &destination, report, global)
    }

    fn finish(
        &self,
        model: &dyn Model,
        input: &Input,
        destination: &Destination,
        mut report: Report,
        global: &GlobalOptions,
    ) -> Result<()> {
        report.model(model);
        if self.output.is_none() {
            console::notes(["the model was not saved; -o MODEL saves it"]);
        } else if !destination.save(model, input)? {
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
        let evaluations = cross_validate(pipeline, &dataset, &folds, context)
            .map_err(|error| set.explain_in_folds(error, pipeline, &folds, context))?;
        report.fact("validation", folds.scheme());
        if let Some(pooled) = Evaluation::pooled(&evaluations) {
            self.model.warn_if_short(pipeline, pooled.report());
            report.evaluation(&pooled, set.task);
        }
        Ok(())
    }
}
