use std::path::PathBuf;

use clap::Args;
use mercer_models::selection::{Candidate, Evaluation, Grid, Metric, Search, cross_validate, search};
use mercer_models::{Context, Estimator, Task, Value};
use serde_json::{Map, json};

use crate::console;
use crate::data::{DataOptions, Purpose, TrainingSet};
use crate::error::{Result, refuse};
use crate::options::{FoldOptions, GlobalOptions, ModelOptions, assignment, same_parameter};
use crate::output::{Destination, Picture};
use crate::report::{Report, figure};
use crate::views::heat_map;

const EXAMPLES: &str = "\
Examples:
  mercer tune penguins.csv --target species -o m.mercer
  mercer tune penguins.csv --target sex --grid C=1,3,10 --grid gamma=0.01,0.1 --metric auc --plot scores.png
  mercer tune sales.csv --target revenue --model ridge --time date --json";

/// The table shows the best candidates, and the JSON has them all.
const ROWS_SHOWN: usize = 10;

/// Search parameters by cross-validation, then fit and save the best
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Tune {
    /// Fit the best candidate on all rows, and save it here
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,

    /// Values to try for a parameter of the model or its kernel, in place of the usual ones; may be repeated
    #[arg(long, value_name = "NAME=V1,V2,...", value_parser = assignment)]
    grid: Vec<(String, String)>,

    /// One of accuracy, balanced-accuracy, f1, auc, log-loss, rmse, mae, r2, or a model's own loss [default: balanced-accuracy or r2]
    #[arg(long)]
    metric: Option<Metric>,

    /// Draw the scores as a heat map: a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    folds: FoldOptions,
    #[command(flatten)]
    data: DataOptions,
}

impl Tune {
    pub fn run(mut self, global: &GlobalOptions) -> Result<()> {
        let destination = Destination::new(self.output.as_deref(), self.data.paths())?;
        let picture = self.plot.as_deref().map(|path| Picture::new(path, self.data.paths())).transpose()?;
        let place = |path: &Option<PathBuf>| std::path::absolute(path.as_ref()?).ok();
        if self.plot.is_some() && place(&self.plot) == place(&self.output) {
            return refuse("-o and --plot name the same file; give each its own");
        }
        let (task, group, time) = (self.model.task()?, self.folds.group.as_deref(), self.folds.time.as_deref());
        if task.is_some_and(|task| !task.is_supervised()) {
            return refuse("a model without a target has no score to tune; use `mercer train`");
        }
        let mut set = self.data.load(Purpose { task, group, time, ..Purpose::default() }, &global.context())?;
        self.model.settle_target(&mut set);
        self.model.proba |= self.metric == Some(Metric::LogLoss) && set.task == Task::Classification;
        let (pipeline, dataset, context) =
            (self.model.pipeline(&set)?, set.view()?, self.model.limit(global.context()));
        let metric = self.metric.unwrap_or(Metric::usual_for(&*pipeline));
        let grid = self.grid(&*pipeline, &set, &context)?;
        let folds = self.folds.folds(&set, context.seed)?;

        context.observer().part_done("candidates", 0, grid.size());
        let found = search(&*pipeline, &grid, &dataset, &folds, metric, &context)
            .map_err(|error| set.explain_in_folds(error, &*pipeline, &folds, &context))?;
        remark_on(&found);
        let best = &*found.winner().estimator;
        let evaluations = cross_validate(best, &dataset, &folds, &self.model.limit(global.context()))?;

        let mut report = Report::default();
        report.fact("model", best.name());
        report.fact("rows", dataset.len());
        report.fact("validation", folds.scheme());
        report.fact("metric", metric.name());
        add_candidates(&mut report, &grid, &found, metric);
        if let Some(pooled) = Evaluation::pooled(&evaluations) {
            report.evaluation(&pooled, set.task);
        }
        picture.map(|picture| picture.save(&heat_map(&grid, &found, metric))).transpose()?;
        if self.output.is_none() {
            console::notes(["no model was saved; -o MODEL fits the best on all rows and saves it"]);
            return report.print(global.json);
        }
        let model = self.model.fit(best, &set, global.context())?;
        report.model(&*model);
        if destination.save(&*model, &set.input)? { report.print(global.json) } else { Ok(()) }
    }

    /// The usual values of each parameter that is neither fixed nor given values, then those given.
    fn grid(&self, pipeline: &dyn Estimator, set: &TrainingSet, context: &Context) -> Result<Grid> {
        let (fixed, mut given, mut bound) = (self.model.fixed(), Grid::default(), pipeline.duplicate());
        for (name, values) in &self.grid {
            if fixed.iter().chain(given.axes.iter().map(|axis| &axis.0)).any(|other| same_parameter(other, name)) {
                return refuse(format!("`{name}` is given twice; give it once, by a flag or by --grid"));
            }
            let values = split(values);
            if values.iter().any(|value| value.trim().is_empty()) {
                return refuse(format!("--grid has an empty value for `{name}`; write it as {name}=V1,V2"));
            }
            // With a value, an automatic parameter gets no range of its own, under whichever name.
            bound = bound.with(name, values[0])?;
            given = given.axis(name, values);
        }
        let (own, varies_kernel) =
            (bound.parameter_names(), given.axes.iter().any(|axis| same_parameter(&axis.0, "kernel")));
        let is_own = |name: &str| own.iter().any(|own| same_parameter(own, name));
        if let Some(name) = fixed.iter().find(|name| varies_kernel && !is_own(name)) {
            return refuse(format!("each kernel of --grid would undo `--set {name}`; give it as --grid {name}=VALUE"));
        }
        let mut usual = Grid::suited_to(&*bound, &set.view()?, context).map_err(|error| set.explain(error))?;
        let taken = || fixed.iter().chain(given.axes.iter().map(|axis| &axis.0));
        usual
            .axes
            .retain(|(name, _)| !taken().any(|other| same_parameter(other, name)) && (!varies_kernel || is_own(name)));
        Ok(usual.and(given))
    }
}

/// The items of a list, which may be kernels with commas of their own. There is at least one.
fn split(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter: char| {
        depth += i32::from("([".contains(letter)) - i32::from(")]".contains(letter));
        letter == ',' && depth == 0
    };
    list.split(is_separator).collect()
}

fn remark_on(found: &Search) {
    let (all, failed) = (found.candidates.len(), found.candidates.iter().filter_map(|one| one.failure.as_ref()));
    if let Some(first) = failed.clone().next() {
        console::notes([format!("{} of {all} candidates could not be fitted; in the first, {first}", failed.count())]);
    }
    let short = found.candidates.iter().filter(|candidate| !candidate.converged).count();
    console::notes((short > 0).then(|| format!("{short} of {all} candidates stopped before they converged")));
}

/// The parameters whose best value is the least or the greatest of three or more numbers.
fn on_edge<'a>(grid: &Grid, best: &'a Candidate) -> Vec<&'a (String, Value)> {
    let number = |value: &Value| if let Value::Number(number) = value { Some(*number) } else { None };
    let is_edge = |values: &[Value], chosen: &Value| {
        let (numbers, chosen) = (values.iter().map(number).collect::<Option<Vec<f64>>>()?, number(chosen)?);
        Some(numbers.len() > 2 && (numbers.iter().all(|&x| x <= chosen) || numbers.iter().all(|&x| x >= chosen)))
    };
    let settings = best.settings.iter().zip(&grid.axes);
    settings.filter(|(setting, axis)| is_edge(&axis.1, &setting.1) == Some(true)).map(|pair| pair.0).collect()
}

fn add_candidates(report: &mut Report, grid: &Grid, found: &Search, metric: Metric) {
    let mut ranked: Vec<(f64, &Candidate)> =
        found.candidates.iter().filter_map(|one| Some((one.score()?, one))).collect();
    ranked.sort_by(|a, b| if metric.is_loss() { a.0.total_cmp(&b.0) } else { b.0.total_cmp(&a.0) });
    let head = grid.axes.iter().map(|axis| axis.0.clone()).chain([metric.to_string(), "sd of folds".into()]);
    let rows = ranked.iter().take(ROWS_SHOWN).map(|&(mean, candidate)| {
        let squares: Vec<f64> = candidate.scores.iter().flatten().map(|score| (score - mean).powi(2)).collect();
        let spread = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
        candidate.settings.iter().map(|setting| setting.1.to_string()).chain([mean, spread].map(figure)).collect()
    });
    report.line(&format!("the best {} of {} candidates:", rows.len(), found.candidates.len()));
    report.table(grid.axes.len(), [head.collect()].into_iter().chain(rows));

    let value = |value: &Value| match value {
        Value::Number(number) if number.is_finite() => json!(number),
        Value::Flag(flag) => json!(flag),
        other => json!(other.to_string()),
    };
    let object = |one: &Candidate| {
        let settings = Map::from_iter(one.settings.iter().map(|setting| (setting.0.clone(), value(&setting.1))));
        let failure = one.failure.as_ref().map(ToString::to_string);
        json!({ "settings": settings, "score": one.score(), "folds": one.scores, "converged": one.converged, "failure": failure })
    };
    report.data("candidates", found.candidates.iter().map(object).collect::<Vec<_>>());
    report.data("best", object(found.winner()));

    let edges = on_edge(grid, found.winner());
    for (name, value) in &edges {
        console::notes([format!(
            "the best {name}, {value}, is on the edge of the grid; try past it with --grid {name}=..."
        )]);
    }
    report.data("on edge", edges.iter().map(|setting| setting.0.clone()).collect::<Vec<_>>());
    report.line("the best, with its folds pooled:");
}
