//! Reports, built once for both people and programs.

use std::io::Write;

use mercer_io::{Number, printable};
use mercer_models::selection::{Evaluation, Metric};
use mercer_models::{Model, Task, solvers};
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::output::Destination;

/// A confusion matrix of more classes is unreadable as text, and is left to the JSON.
const MOST_CLASSES_SHOWN: usize = 30;

/// The same findings as aligned text and as one JSON object.
#[derive(Debug, Default)]
pub struct Report {
    text: String,
    json: Map<String, Value>,
}

/// A figure to about four significant digits; a whole number in full.
pub fn figure(value: f64) -> String {
    match value.abs() {
        size if size != 0.0 && !(1e-3..1e9).contains(&size) => format!("{value:.3e}"),
        size if size >= 1000.0 => format!("{value:.0}"),
        size if size >= 10.0 => format!("{value:.2}"),
        _ => format!("{value:.4}"),
    }
}

impl Report {
    /// Adds `name: value` to the text, and the value under `name` in snake case to the JSON.
    pub fn fact(&mut self, name: &str, value: impl Into<Value>) {
        fn show(value: &Value) -> String {
            match value {
                Value::String(text) => text.clone(),
                Value::Array(items) => items.iter().map(show).collect::<Vec<_>>().join(", "),
                Value::Bool(flag) => if *flag { "yes" } else { "no" }.into(),
                Value::Number(number) if number.is_f64() => number.as_f64().map(figure).unwrap_or_default(),
                other => other.to_string(),
            }
        }
        let value = value.into();
        self.line(&format!("{name}: {}", show(&value)));
        self.data(name, value);
    }

    /// Adds to the JSON alone.
    pub fn data(&mut self, name: &str, value: impl Into<Value>) {
        self.json.insert(name.replace([' ', '-'], "_"), value.into());
    }

    /// Adds to the text alone.
    pub fn line(&mut self, line: &str) {
        self.text += &printable(line);
        self.text.push('\n');
    }

    /// Adds a table to the text, between empty lines. Its first `words` columns are set left.
    pub fn table(&mut self, words: usize, rows: impl IntoIterator<Item = Vec<String>>) {
        let escape = |row: Vec<String>| row.iter().map(|cell| printable(cell).into_owned()).collect::<Vec<_>>();
        let (rows, mut widths): (Vec<_>, Vec<usize>) = (rows.into_iter().map(escape).collect(), Vec::new());
        for row in &rows {
            widths.resize(widths.len().max(row.len()), 0);
            widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.chars().count().clamp(*width, 80));
        }
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.line("");
        }
        for row in rows {
            let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
                if column < words { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            };
            self.line(row.iter().zip(&widths).enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end());
        }
        self.line("");
    }

    /// Adds what a model says about itself.
    pub fn model(&mut self, model: &dyn Model) {
        let mut steps = Vec::new();
        // A primal model holds its weights as a row for each score, under the linear kernel.
        let is_primal = model.support().is_empty()
            && model.basis().is_some_and(|basis| {
                basis.len() == model.score_names().len()
                    && basis.kernel().is_some_and(|kernel| kernel.form().is_linear())
            });
        for (name, value) in model.summary() {
            match name {
                "classes" => self.fact(name, model.classes()),
                "rows kept" if is_primal => {}
                "solver" if model.report() == solvers::Report::EXACT => {
                    self.fact(name, "converged, by a direct method")
                }
                "rows kept" => self.fact(name, model.basis().map(|basis| basis.len())),
                "step" => {
                    self.line(&format!("step: {value}"));
                    steps.push(value);
                }
                _ => self.fact(name, value),
            }
        }
        self.data("steps", steps);
    }

    /// Adds the metrics beside those of a constant prediction, then each class's recall and the
    /// confusion matrix.
    pub fn evaluation(&mut self, evaluation: &Evaluation, task: Task) {
        let constant = evaluation.constant();
        let metrics = Metric::of_task(task).iter();
        let scores: Vec<_> =
            metrics.filter_map(|&metric| Some((metric, evaluation.metric(metric)?, constant.metric(metric)))).collect();
        let key = |metric: Metric| metric.name().replace('-', "_");
        self.data("metrics", Map::from_iter(scores.iter().map(|score| (key(score.0), score.1.into()))));
        self.data("constant", Map::from_iter(scores.iter().map(|score| (key(score.0), score.2.into()))));
        // The R² of the mean is 0 but for rounding.
        let baseline = |metric, value: f64| figure(if metric == Metric::R2 { 0.0 } else { value });
        let rows = scores.iter().map(|&(metric, own, constant)| {
            vec![metric.to_string(), figure(own), constant.map(|value| baseline(metric, value)).unwrap_or_default()]
        });
        self.table(1, [["metric", "model", "constant"].map(String::from).into()].into_iter().chain(rows));
        if !evaluation.class_names().is_empty() {
            self.classes(evaluation);
        }
    }

    fn classes(&mut self, evaluation: &Evaluation) {
        let (names, recalls, confusion) = (evaluation.class_names(), evaluation.recalls(), evaluation.confusion());
        self.data("recall", Map::from_iter(names.iter().cloned().zip(recalls.iter().map(|&recall| recall.into()))));
        self.data("confusion", json!({ "classes": names, "counts": confusion.iter_rows().collect::<Vec<_>>() }));
        let shown = if names.len() <= MOST_CLASSES_SHOWN { names.len() } else { 0 };
        let corner = if shown > 0 { "true \\ predicted" } else { "class" };
        let head = [corner].into_iter().chain(names[..shown].iter().map(String::as_str)).chain(["recall"]);
        let count = |&weight: &f64| if weight.fract() == 0.0 { Number(weight).to_string() } else { figure(weight) };
        let rows = names.iter().zip(confusion.iter_rows()).zip(recalls).map(|((name, counts), recall)| {
            let counts = counts[..shown].iter().map(count);
            [name.clone()].into_iter().chain(counts).chain([recall.map_or("-".into(), figure)]).collect()
        });
        self.table(1, [head.map(String::from).collect()].into_iter().chain(rows));
    }

    /// Writes one of the two forms to standard output.
    pub fn print(self, as_json: bool) -> Result<()> {
        let text = if as_json { format!("{:#}", Value::Object(self.json)) } else { self.text };
        Destination::STANDARD.write(|out| Ok(writeln!(out, "{}", text.trim_end())?))
    }
}
