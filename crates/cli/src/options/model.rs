//! The flags that describe a model, which become a pipeline.

use std::time::{Duration, Instant};

use clap::Args;
use mercer_io::Input;
use mercer_io::dataset::SurveyedTable;
use mercer_models::kernels::{AnyKernel, Matrix};
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::ridge::StreamingRidge;
use mercer_models::solvers::{Limits, Report, Stop};
use mercer_models::{ClassWeights, Context, Estimator, Model, Pipeline, Task, Value, estimator, estimators};

use super::features::FeatureStep;
use crate::console::{self, ProgressDisplay};
use crate::data::TrainingSet;
use crate::error::{Result, refuse};

#[derive(Debug, Args)]
#[command(next_help_heading = "Model", allow_negative_numbers = true)]
pub struct ModelOptions {
    #[arg(long, value_name = "NAME", help = model_help(false), long_help = model_help(true))]
    model: Option<String>,

    /// A kernel such as 'rbf(gamma=0.1)'; `mercer kernels` lists them [default: rbf]
    #[arg(long, value_name = "EXPR", conflicts_with = "precomputed")]
    kernel: Option<String>,

    /// A feature map before the model: one from `mercer kernels`, such as 'polynomial_basis(degree=3)', or
    /// that of --kernel as exact, nystroem(N), fourier(N) or sketch(N). The default model is then a primal one
    #[arg(long, value_name = "MAP")]
    features: Option<FeatureStep>,

    /// The regularization parameter: the penalty on errors; `inf` asks for a hard margin
    #[arg(short = 'C', long = "cost", value_name = "C")]
    c: Option<f64>,

    /// The share of rows that may be errors, in nu-svc, nu-svr and one-class
    #[arg(long)]
    nu: Option<f64>,

    /// The half-width of svr's tube, in standard deviations of the target unless --no-scale
    #[arg(long)]
    epsilon: Option<f64>,

    /// The regularization parameter, in models that have no C
    #[arg(long)]
    alpha: Option<f64>,

    /// How many components to find, or `all`
    #[arg(long, value_name = "N", value_parser = components)]
    components: Option<u32>,

    /// How many clusters to find
    #[arg(long, value_name = "N")]
    clusters: Option<u32>,

    /// The most passes over the rows
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,

    /// Approximate the kernel on this many rows
    #[arg(long, value_name = "N")]
    centers: Option<u32>,

    /// `balanced`, or factors such as spam=5,ham=1
    #[arg(long, value_name = "WEIGHTS", value_parser = class_weights)]
    class_weight: Option<ClassWeights>,

    /// Calibrate class probabilities by Platt scaling, for `predict --proba`
    #[arg(long)]
    pub proba: bool,

    /// The solver's stopping tolerance: for an SVM, the KKT violation
    #[arg(long)]
    tolerance: Option<f64>,

    /// Any parameter of the model or of its kernel, such as gamma=0.1; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,

    /// Leave columns and regression targets in their own units
    #[arg(long)]
    no_scale: bool,

    /// Stop each solve after this many iterations, and keep what it has
    #[arg(long, value_name = "N")]
    max_iterations: Option<u64>,

    /// Stop solving after this long, and keep what there is
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
}

fn model_help(is_long: bool) -> String {
    let entries = estimators().into_iter().map(|entry| match is_long {
        true => format!("\n  {:<18}{}", entry.name, entry.summary),
        false => format!(" {}", entry.name),
    });
    format!("The model [default: svc; svr for a quantity; ridge for several]. One of:{}", entries.collect::<String>())
}

fn components(text: &str) -> Result<u32, &'static str> {
    // A model finds no more than there are.
    if text == "all" { Ok(u32::MAX) } else { text.parse().or(Err("give a whole number, or `all`")) }
}

/// Whether two names are spellings of one parameter.
pub fn same_parameter(first: &str, second: &str) -> bool {
    first.replace('-', "_").eq_ignore_ascii_case(&second.replace('-', "_"))
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("write it as NAME=VALUE")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds from 0 up")
}

fn class_weights(text: &str) -> Result<ClassWeights, &'static str> {
    let factor = |item: &str| {
        let (name, factor) = item.rsplit_once('=')?;
        Some((name.trim().to_string(), factor.trim().parse().ok()?))
    };
    match text.to_lowercase().as_str() {
        "none" => Ok(ClassWeights::None),
        "balanced" => Ok(ClassWeights::Balanced),
        _ => text
            .split(',')
            .map(factor)
            .collect::<Option<_>>()
            .map(ClassWeights::Given)
            .ok_or("give `balanced`, or CLASS=FACTOR,..."),
    }
}

impl ModelOptions {
    /// The task of the model that was named, if one was. It also finds mistakes in the flags
    /// that need no data.
    pub fn task(&self) -> Result<Option<Task>> {
        self.kernel.as_deref().map(str::parse::<AnyKernel>).transpose()?;
        let named = self.name(1).filter(|_| !self.follows_the_target());
        Ok(named.map(estimator).transpose()?.map(|estimator| estimator.task()))
    }

    /// Whether the model is `gp`, which is a classifier on a class target, with no flag that only regression has.
    fn follows_the_target(&self) -> bool {
        let is_gp = self.model.as_deref().is_some_and(|name| name.eq_ignore_ascii_case("gp"));
        is_gp && self.alpha.is_none() && self.centers.is_none()
    }

    /// Under `gp`, a target of more than two different numbers is a quantity, however few and whole they are.
    pub fn settle_target(&self, set: &mut TrainingSet) {
        let classes = set.dataset.classes.as_ref().filter(|own| self.follows_the_target() && own.names().len() > 2);
        let Some(classes) = classes else { return };
        if let Ok(numbers) = classes.names().iter().map(|name| name.parse()).collect::<Result<Vec<f64>, _>>() {
            set.dataset.values = Some(Matrix::column(classes.ids().iter().map(|&class| numbers[class]).collect()));
            (set.dataset.classes, set.task) = (None, Task::Regression);
        }
    }

    /// The registered name of the model that was named, for this many numeric targets.
    fn name(&self, targets: usize) -> Option<&str> {
        match self.model.as_deref()? {
            _ if self.follows_the_target() && targets == 0 => Some("gp-classifier"),
            name if name.eq_ignore_ascii_case("gp-regressor") => Some("gp"),
            name => Some(name),
        }
    }

    /// The estimator with every parameter that was given, after imputation, scaling and any feature map.
    pub fn pipeline(&self, set: &TrainingSet) -> Result<Box<dyn Estimator>> {
        let targets = set.dataset.values.as_ref().map_or(0, Matrix::ncols);
        let mut pipeline =
            Pipeline::new(self.estimator(targets, set.string_kernel.as_ref())?).scale_target(!self.no_scale);
        if let Input::Table(_) = set.input {
            pipeline = pipeline.step(Impute {});
        }
        if !self.no_scale {
            pipeline = pipeline.step(set.standardize());
        }
        if let Some(features) = &self.features {
            pipeline = features.add_to(pipeline, self.kernel_or(set.string_kernel.as_ref())?);
        }
        self.assign(pipeline.into())
    }

    /// The same as [`ModelOptions::pipeline`] for a table that is streamed; an error if this model
    /// cannot be. Before the table is known, leave it out to learn just that.
    pub fn streaming(&self, table: Option<&SurveyedTable>) -> Result<(&'static str, StreamingRidge)> {
        if self.features.is_some() || self.proba {
            return refuse("a streamed fit has no feature map and no probabilities; leave out --features and --proba");
        }
        let encoding = table.map(|table| &table.encoding);
        let targets = encoding.map_or(2, |encoding| encoding.targets().len());
        let estimator = self.assign(self.estimator(targets, table.and_then(|table| table.string_kernel.as_ref()))?)?;
        let mut ridge = StreamingRidge::new(&*estimator)?;
        (ridge.impute, ridge.scale_target) = (true, !self.no_scale);
        ridge.standardize = encoding.filter(|_| !self.no_scale).map(|table| Standardize { except: table.indicators() });
        Ok((estimator.name(), ridge))
    }

    /// The kernel that was typed, or else that for strings. `None` leaves the model's default.
    fn kernel_or(&self, for_strings: Option<&AnyKernel>) -> Result<Option<AnyKernel>> {
        Ok(self.kernel.as_deref().map(str::parse).transpose()?.or_else(|| for_strings.cloned()))
    }

    /// The estimator alone, for this many numeric targets. Rows that are strings come with a kernel.
    fn estimator(&self, targets: usize, string_kernel: Option<&AnyKernel>) -> Result<Box<dyn Estimator>> {
        let defaults = match self.features {
            Some(_) => ["primal-logistic", "primal-ridge", "primal-ridge"],
            None => ["svc", "svr", "ridge"],
        };
        let mut estimator = estimator(self.name(targets).unwrap_or(defaults[targets.min(2)]))?;
        let name = estimator.name();
        if self.proba && estimator.task() != Task::Classification {
            return refuse(format!("--proba is for classifiers, and `{name}` is not one; leave it out"));
        }
        let kernel = self.kernel_or(string_kernel.filter(|_| self.features.is_none()))?;
        let is_mapped = self.features.as_ref().is_some_and(FeatureStep::takes_kernel);
        match (estimator.kernel().is_some(), is_mapped, kernel) {
            (true, true, _) => {
                return refuse(format!(
                    "these --features stand for the kernel, and `{name}` has its own; use a primal-* model"
                ));
            }
            (false, false, Some(_)) => {
                return refuse(format!(
                    "`{name}` has no kernel, so it takes neither --kernel nor strings; give --features nystroem, or use a kernel model"
                ));
            }
            (true, false, Some(kernel)) => estimator = estimator.with("kernel", kernel)?,
            _ => {}
        }
        // A classifier without the parameter has probabilities always, or never.
        if self.proba && estimator.parameter_names().iter().any(|name| name == "probability") {
            estimator = estimator.with("probability", true)?;
        }
        Ok(self.flags().try_fold(estimator, |estimator, (name, value)| estimator.with(name, value))?)
    }

    /// The parameters that have flags of their own, and were given.
    fn flags(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let numbers = [
            ("C", self.c),
            ("nu", self.nu),
            ("epsilon", self.epsilon),
            ("alpha", self.alpha),
            ("tolerance", self.tolerance),
        ];
        let counts = [
            ("components", self.components),
            ("clusters", self.clusters),
            ("epochs", self.epochs),
            ("centers", self.centers),
        ];
        let numbers = numbers.into_iter().chain(counts.map(|(name, count)| (name, count.map(f64::from))));
        let weights = self.class_weight.clone().map(|weights| ("class_weights", weights.into()));
        numbers.filter_map(|(name, number)| Some((name, number?.into()))).chain(weights)
    }

    /// Applies `--set`. It comes last, so that `gamma=...` reaches the kernel that was asked for.
    fn assign(&self, estimator: Box<dyn Estimator>) -> Result<Box<dyn Estimator>> {
        Ok(estimator.with_all(self.set.iter().map(|(name, value)| (name.clone(), value.as_str().into())))?)
    }

    /// The names of the parameters that flags have fixed.
    pub fn fixed(&self) -> Vec<String> {
        let flags = self.flags().map(|flag| flag.0).chain(self.kernel.as_ref().map(|_| "kernel"));
        flags.chain(self.set.iter().map(|set| set.0.as_str())).map(String::from).collect()
    }

    /// Fits on all rows, and warns if the solver stopped short.
    pub fn fit(&self, estimator: &dyn Estimator, set: &TrainingSet, context: Context) -> Result<Box<dyn Model>> {
        let model = estimator.fit_model(&set.view()?, &self.limit(context)).map_err(|error| set.explain(error))?;
        if self.proba && !model.has_probabilities() {
            return refuse(format!("`{}` has no probabilities; leave out --proba, or use svc", estimator.name()));
        }
        self.warn_if_short(estimator, model.report());
        Ok(model)
    }

    /// Warns if `estimator` did not converge.
    pub fn warn_if_short(&self, estimator: &dyn Estimator, report: Report) {
        let has_epochs =
            self.max_iterations.is_none() && estimator.parameter_names().iter().any(|name| name == "epochs");
        if has_epochs && report.stop == Stop::IterationLimit {
            console::notes(["the last epoch still had mistakes, as it will if the classes overlap; if they do not, \
                             raise --epochs or use a more flexible kernel"]);
        } else {
            console::warn_if_short(report);
        }
    }

    /// The context under the limits on iterations and on time, which starts to run now.
    pub fn limit(&self, context: Context) -> Context {
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        context.observe(Limits { iterations: self.max_iterations, deadline, inner: ProgressDisplay::new() })
    }
}
