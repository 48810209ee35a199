use std::path::PathBuf;

use clap::Args;
use mercer_io::table::{Encoding, Feature, Kind, listed};
use mercer_io::{Input, ModelFile};
use mercer_models::FittedPipeline;
use mercer_models::preprocess::Scaling;
use serde_json::{Map, Value, json};

use crate::error::Result;
use crate::options::GlobalOptions;
use crate::report::{Report, figure};

/// Show what a model is, and which columns it reads
#[derive(Debug, Args)]
#[command(after_help = "Example:\n  mercer inspect m.mercer --json")]
pub struct Inspect {
    /// A model from `mercer train -o`
    model: PathBuf,
}

impl Inspect {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        let (file, mut report) = (ModelFile::load(&self.model)?, Report::default());
        report.model(&*file.model);
        match &file.input {
            Input::Libsvm { base } => report.fact("index base", *base),
            Input::Table(encoding) => columns(encoding, &mut report),
            _ => {}
        }
        length_scales(&file, &mut report);
        report.print(global.json)
    }
}

fn columns(encoding: &Encoding, report: &mut Report) {
    if !encoding.targets().is_empty() {
        report.fact("target", encoding.targets());
    }
    let row = |Feature { name, kind }: &Feature| match kind {
        Kind::Category { levels, .. } => vec![name.clone(), format!("{kind}: {}", listed(levels.iter().cloned()))],
        _ => vec![name.clone(), kind.to_string()],
    };
    report.table(2, [vec!["column".into(), "read as".into()]].into_iter().chain(encoding.features().iter().map(row)));
    encoding.notes.iter().for_each(|note| report.line(&format!("in training: {note}")));
    report.data("columns", json!(encoding.features()));
    report.data("features", encoding.feature_names());
    report.data("notes", &encoding.notes[..]);
}

/// A feature's name, and how many of its own units make one of the kernel's.
type Column = (String, f64);

/// Shows each list of length scales in the kernel by feature, in the features' own units.
fn length_scales(file: &ModelFile, report: &mut Report) {
    let Some((kernel, Ok(width))) = file.model.basis().and_then(|basis| Some((basis.kernel()?, basis.shape().width())))
    else {
        return;
    };
    if !kernel.parameters().iter().any(|setting| setting.name.starts_with("length_scales")) {
        return;
    }
    let names = file.encoding().map(Encoding::feature_names).filter(|names| names.len() == width);
    let names = names.unwrap_or_else(|| (1..=width).map(|place| format!("feature {place}")).collect());
    let mut columns: Vec<Column> = names.into_iter().map(|name| (name, 1.0)).collect();
    for step in file.model.downcast::<FittedPipeline>().map_or(&[][..], FittedPipeline::transforms) {
        if let Some(scaling) = (&**step as &dyn std::any::Any).downcast_ref::<Scaling>() {
            columns.iter_mut().zip(&scaling.columns).for_each(|(column, own)| column.1 *= own.scale);
        }
    }
    let mut lists = Vec::new();
    find_lists(&json!(kernel), &columns, &mut lists);
    for list in &lists {
        let rows = list.iter().map(|(name, scale)| vec![name.clone(), figure(*scale)]);
        report.table(1, [vec!["feature".into(), "length scale".into()]].into_iter().chain(rows));
    }
    let by_name = |list: Vec<Column>| list.into_iter().map(|(name, scale)| (name, scale.into())).collect::<Map<_, _>>();
    report.data("length_scales", lists.into_iter().map(by_name).collect::<Vec<_>>());
}

/// Walks a kernel's serialised tree, whose root sees `columns`. Behind a feature map they have no names.
fn find_lists(node: &Value, columns: &[Column], lists: &mut Vec<Vec<Column>>) {
    let numbers = |list: &Value| Vec::from_iter(list.as_array().into_iter().flatten().filter_map(Value::as_f64));
    if let Some(own) = node.get("length_scales") {
        let scaled = |factor: f64| -> Vec<Column> {
            let pairs = columns.iter().zip(numbers(&own["scales"]));
            pairs.map(|((name, unit), scale)| (name.clone(), unit * scale * factor)).collect()
        };
        lists.push(scaled(own_length(&own["kernel"])));
        find_lists(&own["kernel"], &scaled(1.0), lists);
    } else if let Some(own) = node.get("columns") {
        let picked = numbers(&own["indices"]).into_iter().filter_map(|index| columns.get(index as usize).cloned());
        find_lists(&own["kernel"], &picked.collect::<Vec<_>>(), lists);
    } else if node.get("mapped").is_none() {
        let parts = node.as_object().into_iter().flat_map(Map::values).chain(node.as_array().into_iter().flatten());
        parts.for_each(|part| find_lists(part, columns, lists));
    }
}

/// A stationary kernel's own length, which multiplies the scales around it; 1 for any other kernel.
fn own_length(kernel: &Value) -> f64 {
    let Some((name, own)) = kernel.as_object().and_then(|node| node.iter().next()) else { return 1.0 };
    let length = match name.as_str() {
        "rbf" => own["gamma"].as_f64().map(|gamma| (0.5 / gamma).sqrt()),
        "exponential" | "laplacian" => own["gamma"].as_f64().map(f64::recip),
        "matern" | "rational_quadratic" => own["length_scale"].as_f64(),
        "scaled" => Some(own_length(&own["kernel"])),
        _ => None,
    };
    length.unwrap_or(1.0)
}
