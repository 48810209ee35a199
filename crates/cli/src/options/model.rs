//! The flags that describe a model, which become a pipeline.

use std::time::{Duration, Instant};

use clap::Args;
use mercer_io::Input;
use mercer_models::kernels::{AnyKernel, Matrix, Shape};
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::solvers::Limits;
use mercer_models::{ClassWeights, Context, Estimator, Pipeline, Task, Value, estimator, estimators};

use crate::console::ProgressDisplay;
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

    /// The price of an error; `inf` asks for a hard margin
    #[arg(short = 'C', long = "cost", value_name = "C")]
    c: Option<f64>,

    /// The share of rows that may be errors, in nu-svc, nu-svr and one-class
    #[arg(long)]
    nu: Option<f64>,

    /// The error that is free in svr, in standard deviations of the target unless --no-scale
    #[arg(long)]
    epsilon: Option<f64>,

    /// The strength of the penalty, in models that have no C
    #[arg(long)]
    alpha: Option<f64>,

    /// How many components to find
    #[arg(long, value_name = "N")]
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

    /// Calibrate class probabilities, for `predict --proba`
    #[arg(long)]
    pub proba: bool,

    /// How close to optimal the solver must come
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

fn assignment(text: &str) -> Result<(String, String), &'static str> {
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

/// The kernel that was typed or, for strings, a normalised 5-spectrum. `None` leaves the default.
pub fn kernel_for(expression: Option<&str>, shape: Shape) -> Result<Option<AnyKernel>> {
    Ok(match (expression, shape) {
        (Some(expression), _) => Some(expression.parse()?),
        (None, Shape::Text) => Some("spectrum(k=5)".parse::<AnyKernel>()?.normalize()),
        (None, Shape::Numbers(_)) => None,
    })
}

impl ModelOptions {
    /// The task of the model that was named, if one was. It also finds mistakes in the flags
    /// that need no data.
    pub fn task(&self) -> Result<Option<Task>> {
        self.kernel.as_deref().map(str::parse::<AnyKernel>).transpose()?;
        Ok(self.model.as_deref().map(estimator).transpose()?.map(|estimator| estimator.task()))
    }

    /// The estimator with every parameter that was given, after imputation and scaling.
    pub fn pipeline(&self, set: &TrainingSet) -> Result<Pipeline> {
        let (shape, targets) = (set.dataset.data.view().shape(), set.dataset.values.as_ref().map_or(0, Matrix::ncols));
        let mut pipeline = Pipeline::new(self.estimator(targets, shape)?).scale_target(!self.no_scale);
        let mut except = Vec::new();
        if let Input::Table(encoding) = &set.input {
            pipeline = pipeline.step(Impute {});
            except = encoding.indicators();
        }
        Ok(if self.no_scale { pipeline } else { pipeline.step(Standardize { except }) })
    }

    /// The estimator alone, for rows of this shape with this many numeric targets.
    pub fn estimator(&self, targets: usize, shape: Shape) -> Result<Box<dyn Estimator>> {
        let mut estimator = estimator(self.model.as_deref().unwrap_or(["svc", "svr", "ridge"][targets.min(2)]))?;
        if self.proba && estimator.task() != Task::Classification {
            return refuse(format!("--proba is for classifiers, and `{}` is not one; leave it out", estimator.name()));
        }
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
        // A classifier without the parameter has probabilities always, or never.
        let calibrates = self.proba && estimator.parameter_names().iter().any(|name| name == "probability");
        // The kernel comes first, so that `--set gamma=...` reaches the one that was asked for.
        let changes = [
            ("kernel", kernel_for(self.kernel.as_deref(), shape)?.map(Value::from)),
            ("class_weights", self.class_weight.clone().map(Value::from)),
            ("probability", calibrates.then_some(Value::Flag(true))),
        ];
        let changes = changes.into_iter().chain(numbers.map(|(name, number)| (name, number.map(Value::from))));
        let assigned = self.set.iter().map(|(name, value)| (name.as_str(), Value::from(value.as_str())));
        for (name, value) in changes.filter_map(|(name, value)| Some((name, value?))).chain(assigned) {
            estimator = estimator.with(name, value)?;
        }
        Ok(estimator)
    }

    /// The context under the limits on iterations and on time, which starts to run now.
    pub fn limit(&self, context: Context) -> Context {
        let deadline = self.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        context.observe(Limits { iterations: self.max_iterations, deadline, inner: ProgressDisplay::new() })
    }
}
