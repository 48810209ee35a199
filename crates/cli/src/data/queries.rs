//! Data for a fitted model, read as its training data were.

use std::path::{Path, PathBuf};

use clap::Args;
use mercer_io::dataset::BareRows;
use mercer_io::table::{Encoded, Encoder, Encoding, Guess, Header, Hold, Roles, TableFile, Tally};
use mercer_io::{Format, Input, ModelFile, ReadOptions, Source, libsvm};
use mercer_models::gram::Compute;
use mercer_models::kernels::{self, Matrix, OwnedData, Shape};
use mercer_models::{Context, OwnedDataset, Task};

use super::training::announce;
use super::{FileOptions, Origin};
use crate::console;
use crate::error::{InFile, Result, refuse};

/// The columns of a FASTA file.
const NAME: usize = 0;
const LABEL: usize = 1;
const SEQUENCE: usize = 2;

#[derive(Debug, Args)]
pub struct ModelAndData {
    /// A model from `mercer train -o`
    #[arg(value_name = "MODEL", help_heading = None)]
    pub model: PathBuf,

    /// CSV, TSV, ARFF, FASTA, LIBSVM or .npy data, gzipped or not; - for standard input
    #[arg(value_name = "DATA", help_heading = None)]
    pub path: PathBuf,

    /// The column of true values, if the model does not know its name
    #[arg(short, long, value_name = "COLUMN", help_heading = "Columns")]
    pub target: Vec<String>,

    /// Columns to leave out, for a model that knows no column names
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    pub ignore: Vec<String>,

    #[command(flatten)]
    pub file: FileOptions,
}

/// A model, and a file that has been found to suit it.
#[derive(Debug)]
pub struct Queries {
    pub file: ModelFile,
    pub(super) rows: Rows,
    pub(super) compute: Compute,
}

#[derive(Debug)]
pub(super) enum Rows {
    Table(Box<TableRows>),
    Bare(Box<BareRows>, Origin),
}

#[derive(Debug)]
pub(super) struct TableRows {
    pub file: TableFile,
    pub encoder: Encoder,
    pub features: Vec<String>,
    /// The columns that were named as targets, or are so by the format.
    targets: Vec<String>,
    /// The column that names each row, if the format has one.
    pub names: Option<usize>,
}

impl ModelAndData {
    /// The files that are read, which no output may replace.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [self.model.as_path(), &self.path].into_iter().chain(self.file.labels.as_deref())
    }

    /// Opens the data for `model`, to be answered row for row.
    pub fn open(&self, model: ModelFile, context: &Context) -> Result<Queries> {
        self.open_for(model, None, None, context)
    }

    /// Reads the rows that have a target, with their weights from the column `weights`.
    pub fn labelled(
        &self,
        model: ModelFile,
        weights: Option<&str>,
        context: &Context,
    ) -> Result<(ModelFile, OwnedDataset, Origin)> {
        let task = if model.model.classes().is_empty() { Task::Regression } else { Task::Classification };
        self.open_for(model, Some(task), weights, context)?.into_dataset(task, context)
    }

    fn open_for(
        &self,
        mut model: ModelFile,
        task: Option<Task>,
        weights: Option<&str>,
        context: &Context,
    ) -> Result<Queries> {
        let (options, compute) = (self.file.read_options(context)?, &context.compute);
        let source = self.file.source(&self.path, context)?;
        let format = options.format_of(&source)?;
        let is_numeric = model.model.shape() != Shape::Text && model.encoding().is_none_or(Encoding::is_numeric);
        let rows = match format {
            _ if format.is_table() => {
                let file = self.open_table(&model, source, format, &options)?;
                let roles = Roles { weights: weights.map(String::from), ..options.roles };
                Rows::Table(self.table(&model, file, format, roles, task, compute)?.into())
            }
            _ if !is_numeric => {
                return refuse(format!(
                    "the model reads categories, dates or text, which {} cannot hold; give a table",
                    source.name()
                ));
            }
            _ if weights.is_some() || !self.ignore.is_empty() => {
                return refuse(format!(
                    "{} is not a table, so it has no columns to name; leave out --weights and --ignore",
                    source.name()
                ));
            }
            Format::Npy => {
                let mut rows = BareRows::npy(&source, &self.target, options.labels.as_ref(), compute)?;
                let origin = Origin::of_table(source.name(), Vec::new(), rows.feature_names.clone());
                rows.data = chosen_columns(&model.input, rows.data)?;
                let (expected, found) = (model.model.shape(), rows.data.view().shape());
                if found != expected {
                    return Err(origin.explain(kernels::Error::WrongShape { expected, found }, rows.data.view()));
                }
                Rows::Bare(rows.into(), origin)
            }
            _ => {
                let (rows, input) = self.libsvm(&mut model, &source, compute)?;
                let origin = Origin::new(source.name(), rows.lines.clone(), rows.feature_names.clone(), &input);
                Rows::Bare(rows.into(), origin)
            }
        };
        Ok(Queries { file: model, rows, compute: compute.clone() })
    }

    /// The table, with its columns under the names that they had in training.
    fn open_table(
        &self,
        model: &ModelFile,
        source: Source,
        format: Format,
        options: &ReadOptions,
    ) -> Result<TableFile> {
        let trained = model.encoding();
        let mut layout = options.layout.clone();
        layout.keeps_case = true;
        layout.expected = [&self.target[..], &self.ignore].concat();
        layout.expects_phrases = trained.is_none_or(|trained| trained.features().len() == 1);
        if let Some(trained) = trained {
            layout = layout.after(trained.header());
        }
        let mut file = TableFile::open(source, format, &layout)?;
        let Some(trained) = trained else { return Ok(file) };
        let header = match format {
            Format::Fasta if trained.shape() == Shape::Text && trained.header().separator != '>' => {
                let label = trained.targets().first().map_or("(label)", String::as_str);
                Header::named(["(name)", label, &trained.features()[0].name])
            }
            _ => trained.align(file.header()).in_file(file.name())?,
        };
        file.rename(header);
        Ok(file)
    }

    fn table(
        &self,
        model: &ModelFile,
        mut file: TableFile,
        format: Format,
        roles: Roles,
        task: Option<Task>,
        compute: &Compute,
    ) -> Result<TableRows> {
        let trained = model.encoding();
        let name = file.name().to_string();
        let names = file.header().names.clone();
        let mut roles = Roles { keeps_unlabelled: true, guess: Guess::Nothing, ..roles };
        (roles.targets, roles.ignore) = (self.target.clone(), self.ignore.clone());
        if task.is_some() && roles.targets.is_empty() {
            roles.targets = match (trained.map_or(&[][..], Encoding::targets), format) {
                ([], Format::Fasta) => vec![names[LABEL].clone()],
                ([], Format::Arff) => names.last().cloned().into_iter().collect(),
                ([], _) => return refuse("the model does not know which column holds the truth; give --target COLUMN"),
                (stored, _) => stored.to_vec(),
            };
        }
        if trained.is_none() && model.model.shape() == Shape::Text {
            let taken = [&roles.targets, &roles.ignore, roles.weights.as_slice()].concat();
            let taken = file.header().find_all(&taken).in_file(&name)?;
            let rest: Vec<usize> = (0..names.len()).filter(|place| !taken.contains(place)).collect();
            roles.text = Some(match (&rest[..], format) {
                (_, Format::Fasta) => names[SEQUENCE].clone(),
                (&[text], _) => names[text].clone(),
                _ => return refuse("the model takes one column of strings; leave out the rest with --ignore"),
            });
        }
        let survey = match trained {
            Some(trained) => file.start_survey(&roles)?.for_encoding(trained).in_file(&name)?,
            None => file.start_survey(&roles)?,
        };
        let survey = file.survey(survey, if task.is_some() { Hold::All } else { Hold::Nothing }, compute)?;
        announce(file.notes());
        let encoding = match trained {
            Some(trained) => trained.clone(),
            None => survey.learn(Task::Embedding).in_file(&name)?.0,
        };
        if encoding.shape() != model.model.shape() && !matches!(model.input, Input::Serials(_)) {
            return refuse(format!(
                "{name} has {}, but the model takes {}; give those of training, and name any others with --target or --ignore",
                encoding.shape(),
                model.model.shape()
            ));
        }
        let encoder =
            Encoder::new(&encoding, &survey, task.unwrap_or(Task::Embedding), model.model.classes()).in_file(&name)?;
        let names = (format == Format::Fasta).then_some(NAME);
        Ok(TableRows { file, encoder, features: encoding.feature_names(), targets: survey.target_names(), names })
    }

    /// The rows of a LIBSVM file, and how its indices were read.
    fn libsvm(&self, model: &mut ModelFile, source: &Source, compute: &Compute) -> Result<(BareRows, Input)> {
        let width = model.model.shape().width()?;
        if model.model.basis().is_some_and(|basis| basis.kernel().is_none()) {
            let file = libsvm::read(source, Some(0), compute)?;
            let serials = if let Input::Serials(serials) = &model.input {
                serials.clone()
            } else {
                (1..=width.min(file.rows.width()) as u32).collect()
            };
            return Ok((
                BareRows::precomputed(file, &serials, compute).in_file(source.name())?,
                Input::Serials(serials),
            ));
        }
        let trained = if let Input::Libsvm { base } = model.input { base } else { 1 };
        let mut file = libsvm::read(source, self.file.index_base.or(Some(trained)), compute)?;
        file.widen(width)?;
        model.widen(file.rows.width()).in_file(source.name())?;
        let base = file.base;
        if file.rows.width() > width {
            console::notes([format!("indices from {} up were always zero in training", width + base as usize)]);
        }
        Ok((BareRows::libsvm(file), Input::Libsvm { base }))
    }
}

/// Of kernel values against all training rows, those that the model takes.
pub(super) fn chosen_columns(input: &Input, data: OwnedData) -> Result<OwnedData> {
    let (Input::Serials(serials), OwnedData::F64(values)) = (input, &data) else { return Ok(data) };
    if let Some(serial) = serials.iter().find(|&&serial| serial as usize > values.ncols()) {
        return refuse(format!("there is no kernel value in column {serial}; give one for each training row"));
    }
    let value = |row: usize, column: usize| values[(row, serials[column] as usize - 1)];
    Ok(OwnedData::F64(Matrix::from_fn(values.nrows(), serials.len(), value)))
}

impl Queries {
    /// All rows that are not blank, with their targets if they were opened with them.
    pub fn into_dataset(self, task: Task, context: &Context) -> Result<(ModelFile, OwnedDataset, Origin)> {
        let (dataset, origin) = match self.rows {
            Rows::Table(table) => {
                let TableRows { mut file, encoder, features, .. } = *table;
                let mut tally = Tally::default();
                let Encoded { dataset, lines, .. } = file.encode(&encoder, &mut tally, &context.compute)?;
                announce(encoder.notes(&tally));
                let data = chosen_columns(&self.file.input, dataset.data)?;
                (OwnedDataset { data, ..dataset }, Origin::of_table(file.name(), lines, features))
            }
            Rows::Bare(rows, origin) => {
                let (dataset, notes) = rows.into_dataset(task, self.file.model.classes()).in_file(&origin.file)?;
                announce(notes);
                (dataset, origin)
            }
        };
        Ok((self.file, dataset, origin))
    }

    /// The name of `column` and its cell in each row that is not blank. Without a column, they are
    /// those of the target, if the file has it.
    pub fn labels(&self, column: Option<&str>) -> Result<Option<(String, Vec<String>)>> {
        let TableRows { file, encoder, targets, .. } = match (&self.rows, column) {
            (Rows::Table(table), _) => &**table,
            (Rows::Bare(rows, _), None) => return Ok(rows.labels.words().map(|words| ("label".into(), words))),
            (Rows::Bare(_, origin), Some(_)) => {
                return refuse(format!("{} is not a table, so its labels colour it; leave out --color", origin.file));
            }
        };
        let trained = self.file.encoding().map_or(&[][..], Encoding::targets);
        let places = match column {
            Some(column) => file.header().find_all(&[column.into()]).in_file(file.name())?,
            None => file.header().find_all(&[targets, trained].concat()).unwrap_or_default(),
        };
        let Some(&place) = places.first() else { return Ok(None) };
        let encoded = file.clone().encode(&encoder.clone().carrying(place), &mut Tally::default(), &self.compute)?;
        Ok(Some((file.header().names[place].clone(), encoded.carried)))
    }
}
