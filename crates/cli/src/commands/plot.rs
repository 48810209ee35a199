use std::path::PathBuf;

use clap::{Args, Subcommand};
use mercer_io::table::{Header, Kind, quoted};
use mercer_io::{Input, ModelFile};
use mercer_models::gram::Gram;
use mercer_models::kernels::Shape;
use mercer_models::{Target, Task};

use crate::data::{DataOptions, ModelAndData, Purpose};
use crate::error::{InFile, Result, refuse};
use crate::figure::{Figure, Panel};
use crate::options::GlobalOptions;
use crate::output::Picture;
use crate::views::{Column, Scene, brief, evenly_spaced, gram_matrix};

const EXAMPLES: &str = "\
Examples:
  mercer plot model m.mercer penguins.csv -x bill_length_mm -y flipper_length_mm -o regions.svg
  mercer plot model pca.mercer penguins.csv --color species -o embedding.png
  mercer plot gram penguins.csv --target species --kernel 'rbf(gamma=0.5)' -o gram.png";

/// A slice through more features than this shows nothing of the model, and takes long to draw.
const MOST_FEATURES: usize = 2000;

/// Draw a model over its data, or a kernel matrix, as SVG or PNG
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
pub struct Plot {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(Debug, Subcommand)]
enum Subject {
    Model(ModelPlot),
    Gram(GramPlot),
}

/// Decision regions, clusters, a regression curve with its band, or an embedding
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
struct ModelPlot {
    /// The picture: a .svg or .png file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The feature across; features that are not drawn stay at their means [default: the first number]
    #[arg(short, long, value_name = "COLUMN")]
    x: Option<String>,

    /// The feature upwards, for regions and clusters [default: the next number]
    #[arg(short, long, value_name = "COLUMN")]
    y: Option<String>,

    /// The column that colours an embedding [default: the --target of training]
    #[arg(long, visible_alias = "colour", value_name = "COLUMN")]
    color: Option<String>,

    #[command(flatten)]
    data: ModelAndData,
}

/// A kernel matrix as a heat map, beside its spectrum; --target sorts the rows
#[derive(Debug, Args)]
#[command(after_help = EXAMPLES)]
struct GramPlot {
    /// The picture: a .svg or .png file
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The kernel [default: rbf]
    #[arg(long, value_name = "EXPR", conflicts_with = "precomputed")]
    kernel: Option<String>,

    /// Draw at most this many evenly spaced rows
    #[arg(long, value_name = "N", default_value_t = 120, value_parser = clap::value_parser!(u16).range(1..=360))]
    rows: u16,

    /// Leave columns in their own units
    #[arg(long)]
    no_scale: bool,

    #[command(flatten)]
    data: DataOptions,
}

impl Plot {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        match self.subject {
            Subject::Model(plot) => plot.run(global),
            Subject::Gram(plot) => plot.run(global),
        }
    }
}

impl ModelPlot {
    fn run(self, global: &GlobalOptions) -> Result<()> {
        let (picture, context) = (Picture::new(&self.output, self.data.paths())?, global.context());
        let file = ModelFile::load(&self.data.model)?;
        let task = file.model.task();
        match (task, &self.x, &self.y, &self.color) {
            (Task::Embedding, None, None, _) | (Task::Regression, _, None, None) => {}
            (Task::Embedding, ..) => return refuse("an embedding's axes are its components; leave out -x and -y"),
            (.., Some(_)) => return refuse("--color is for embeddings, such as pca; leave it out"),
            (Task::Regression, ..) => return refuse("a regression has its target upwards; leave out -y"),
            _ => {}
        }
        let (file, rows, origin, colours) = if task.is_supervised() {
            let (file, rows, origin) = self.data.labelled(file, None, &context)?;
            (file, rows, origin, None)
        } else {
            let queries = self.data.open(file, &context)?;
            let colours = queries.labels(self.color.as_deref())?;
            let (file, rows, origin) = queries.into_dataset(task, &context)?;
            (file, rows, origin, colours)
        };
        let explain = |error| origin.explain(error, rows.data.view());
        let scene = Scene { model: &*file.model, rows: rows.view().map_err(explain)?, context: &context };
        let target = self.data.target.first().or(file.encoding().and_then(|encoding| encoding.targets().first()));
        let target = target.map_or("target", String::as_str);
        let panel: mercer_models::Result<Panel> = match task {
            Task::Embedding => scene.embedding(colours.as_ref().map(|(name, cells)| (name.as_str(), &cells[..]))),
            Task::Regression if self.x.is_none() && file.model.shape() != Shape::Numbers(1) => scene.agreement(target),
            Task::Regression => scene.curve(&self.axes(&file)?.0, target),
            _ => self.axes(&file).map(|(x, y)| scene.regions(&x, y.as_ref()))?,
        };
        picture.save(&Figure(vec![panel.map_err(explain)?]))
    }

    /// The features that were named, or else the first that are not categories.
    fn axes(&self, file: &ModelFile) -> Result<(Column, Option<Column>)> {
        let has_rows = file.model.basis().is_none_or(|basis| basis.kernel().is_some());
        let (Shape::Numbers(width @ ..=MOST_FEATURES), true) = (file.model.shape(), has_rows) else {
            return refuse(format!(
                "only a model of up to {MOST_FEATURES} numeric features can be drawn along them; \
                 plot an embedding from --model pca, or use `mercer plot gram`"
            ));
        };
        let first = if let Input::Libsvm { base } = file.input { base as usize } else { 1 };
        let numbered = || (first..first + width).map(|number| number.to_string()).collect();
        let header = Header::named(file.encoding().map_or_else(numbered, |encoding| encoding.feature_names()));
        let indicators = file.encoding().map_or(Vec::new(), |encoding| encoding.indicators());
        let find = |name: &Option<String>| match header.find_all(name.as_slice()).in_file("the model's features")?[..] {
            [] => Ok(None),
            [place] => Ok(Some(place)),
            _ => refuse("-x and -y take one column each"),
        };
        let (x, y) = (find(&self.x)?, find(&self.y)?);
        if let Some(place) = x.filter(|_| x == y) {
            return refuse(format!("-x and -y are both {}; give two columns", quoted(&header.names[place])));
        }
        let mut free = (0..width).filter(|place| !indicators.contains(place) && ![x, y].contains(&Some(*place)));
        let Some(x) = x.or_else(|| free.next()) else {
            return refuse(
                "the model has no number to draw along; name a level, as in -x colour=red, or plot --model pca",
            );
        };
        let column = |place: usize| {
            let (name, features) = (header.names[place].clone(), file.encoding().map_or(&[][..], |all| all.features()));
            let is_date =
                features.iter().any(|feature| feature.name == name && matches!(feature.kind, Kind::Date { .. }));
            Column { place, name, is_date }
        };
        Ok((column(x), y.or_else(|| free.next()).map(column)))
    }
}

impl GramPlot {
    fn run(self, global: &GlobalOptions) -> Result<()> {
        let (picture, context) = (Picture::new(&self.output, self.data.paths())?, global.context());
        let task = self.data.target.is_empty().then_some(Task::Embedding);
        let set = self.data.load(Purpose { task, has_no_model: true, ..Purpose::default() }, &context)?;
        let dataset = set.view()?;
        let kernel = set.kernel(self.kernel.as_deref())?;
        let mut order: Vec<usize> = (0..dataset.len()).collect();
        match dataset.target() {
            Target::Classes(classes) => order.sort_by_key(|&row| classes.ids()[row]),
            Target::Values(values) => order.sort_by(|&a, &b| values[(a, 0)].total_cmp(&values[(b, 0)])),
            Target::None => {}
        }
        let rows: Vec<usize> = evenly_spaced(order.len(), self.rows.into()).into_iter().map(|at| order[at]).collect();
        let data = set.prepared(&kernel, !self.no_scale, &context)?;
        let gram = Gram::weighted(&kernel, data.view(), dataset.weights(), &context.compute)
            .map_err(|error| set.explain(error))?;
        let labels = dataset.classes().map_or(Vec::new(), |classes| {
            rows.iter().map(|&row| classes.names()[classes.ids()[row]].as_str()).collect()
        });
        let name = gram.kernel().map_or("precomputed".into(), brief);
        let subtitle = format!("{} of {} rows; {name}", rows.len(), order.len());
        picture.save(&gram_matrix(&gram.block(&rows, &rows)?, &labels, &subtitle)?)
    }
}
