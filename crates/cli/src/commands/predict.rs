use std::path::PathBuf;

use clap::Args;
use mercer_io::ModelFile;
use mercer_io::table::{listed, quoted};
use mercer_models::kernels::Data;
use mercer_models::{Classes, Context, Error, Model, Predictions, Task};

use crate::data::{Answers, ModelAndData};
use crate::error::{Result, refuse};
use crate::options::GlobalOptions;
use crate::output::Destination;

const EXAMPLES: &str = "\
Examples:
  mercer predict m.mercer new.csv -o predictions.csv
  mercer predict m.mercer new.csv --proba --positive fraud --threshold 0.2";

/// Write a CSV row of predictions for each row of the data
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Predict {
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Add the raw scores
    #[arg(long)]
    scores: bool,

    /// Add each class's probability, and predict the most probable class
    #[arg(long)]
    proba: bool,

    /// Predict this class whenever its probability reaches --threshold
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    positive: Option<String>,

    /// The probability at which --positive is predicted
    #[arg(long, value_name = "P", requires = "positive", default_value_t = 0.5, value_parser = probability)]
    threshold: f64,

    /// Add the standard deviation of a new observation, for a model that has one
    #[arg(long)]
    std: bool,

    /// Add the standard deviation of the function itself, without the noise
    #[arg(long)]
    latent_std: bool,

    #[command(flatten)]
    data: ModelAndData,
}

fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("give a number from 0 to 1")
}

impl Predict {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let destination = Destination::new(self.output.as_deref(), self.data.paths())?;
        let (file, context) = (ModelFile::load(&self.data.model)?, global.context());
        if (self.proba || self.positive.is_some()) && !file.model.has_probabilities() {
            return refuse("this model has no probabilities; train a classifier with --proba");
        }
        let classes = file.model.classes();
        let find = |label: &String| {
            let valid = listed(classes.iter().map(|class| quoted(class)));
            Classes::find(classes, label).ok_or(Error::Unknown { kind: "class", name: label.clone(), valid })
        };
        let (positive, header) = (self.positive.as_ref().map(find).transpose()?, self.header(&file));
        let queries = self.data.open(file, &context)?;
        queries.answer(&destination, &header, |data| self.answer(&*queries.file.model, positive, data, &context))
    }

    fn header(&self, file: &ModelFile) -> Vec<String> {
        let (model, scores) = (&file.model, file.model.score_names());
        let targets =
            file.encoding().map(|encoding| encoding.targets()).filter(|targets| targets.len() == scores.len());
        let by_target = |stem: &str| match (scores.len(), targets) {
            (count, _) if count == 1 || !model.classes().is_empty() => vec![stem.to_string()],
            (_, Some(targets)) => targets.iter().map(|target| format!("{stem}_{target}")).collect(),
            (count, None) => (1..=count).map(|number| format!("{stem}_{number}")).collect(),
        };
        let mut header = if model.task() == Task::Embedding { scores.clone() } else { by_target("prediction") };
        header.extend(model.classes().iter().filter(|_| self.proba).map(|class| format!("probability_{class}")));
        header.extend(scores.iter().filter(|_| self.scores).cloned());
        header.extend(by_target("std").into_iter().filter(|_| self.std));
        header.extend(by_target("latent_std").into_iter().filter(|_| self.latent_std));
        header
    }

    fn answer(
        &self,
        model: &dyn Model,
        positive: Option<usize>,
        data: Data<'_>,
        context: &Context,
    ) -> Result<Answers, Error> {
        let mut answers = Answers::default();
        if self.scores || self.proba || positive.is_some() {
            let scores = model.scores(data, context)?;
            if self.proba || positive.is_some() {
                let probabilities = model.probabilities_of(&scores, context)?;
                answers.classes = probabilities.iter_rows().map(|row| self.choose(row, positive)).collect();
                answers.numbers.extend(self.proba.then_some(probabilities));
            } else if model.classes().is_empty() {
                answers.numbers.push(scores.clone());
            } else {
                answers.classes = scores.iter_rows().map(|row| model.decide(row)).collect();
            }
            answers.numbers.extend(self.scores.then_some(scores));
        } else {
            match model.predictions(data, context)? {
                Predictions::Classes(classes) => answers.classes = classes,
                Predictions::Values(values) => answers.numbers.push(values),
            }
        }
        let none = |flag: &str| Error::Unsupported(format!("this model has no standard deviations; leave out {flag}"));
        if self.std {
            answers.numbers.push(model.deviations(data, context)?.ok_or_else(|| none("--std"))?);
        }
        if self.latent_std {
            answers.numbers.push(model.latent_deviations(data, context)?.ok_or_else(|| none("--latent-std"))?);
        }
        Ok(answers)
    }

    /// The positive class if it reaches the threshold, and otherwise the most probable other one.
    fn choose(&self, probabilities: &[f64], positive: Option<usize>) -> usize {
        let others = (0..probabilities.len()).filter(|&class| Some(class) != positive);
        let likeliest =
            || others.reduce(|best, class| if probabilities[class] > probabilities[best] { class } else { best });
        positive.filter(|&class| probabilities[class] >= self.threshold).or_else(likeliest).unwrap_or(0)
    }
}
