//! Data for a fitted model, read as its training data were.

use std::path::{Path, PathBuf};

use clap::Args;
use mercer_io::csv::CsvFile;
use mercer_io::table::{Encoded, Encoder, Encoding, Guess, Roles, Survey, Tally};
use mercer_io::{Format, Input, ModelFile, Source, libsvm};
use mercer_models::kernels::{self, OwnedData, Shape};
use mercer_models::{Context, OwnedDataset, Task};

use super::matrix::{Bare, columns};
use super::{FileOptions, Origin};
use crate::console;
use crate::error::{InFile, Result, refuse};

#[derive(Debug, Args)]
pub struct ModelAndData {
    /// A model from `mercer train -o`
    #[arg(value_name = "MODEL", help_heading = None)]
    pub model: PathBuf,

    /// CSV, TSV, LIBSVM or .npy data, gzipped or not; - for standard input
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
}

#[derive(Debug)]
pub(super) enum Rows {
    Table { file: Box<CsvFile>, survey: Box<Survey>, encoder: Box<Encoder>, features: Vec<String> },
    Matrix(Bare),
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
        let (source, format) = self.file.open(&self.path, context)?;
        let is_numeric = model.model.shape() != Shape::Text && model.encoding().is_none_or(Encoding::is_numeric);
        let rows = match format {
            Format::Csv => self.table(&model, source, task, weights)?,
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
                let rows = Bare::npy(&source, &self.target, &self.file, context)?;
                let data = chosen_columns(&model.input, rows.data)?;
                let (expected, found) = (model.model.shape(), data.view().shape());
                if found != expected {
                    return Err(rows.origin.explain(kernels::Error::WrongShape { expected, found }, data.view()));
                }
                Rows::Matrix(Bare { data, ..rows })
            }
            Format::Libsvm => Rows::Matrix(self.libsvm(&mut model, &source, context)?),
        };
        Ok(Queries { file: model, rows })
    }

    fn table(&self, model: &ModelFile, source: Source, task: Option<Task>, weights: Option<&str>) -> Result<Rows> {
        let trained = model.encoding();
        let is_stored = task.is_some() && self.target.is_empty();
        let targets = trained.filter(|_| is_stored).map_or(&self.target[..], Encoding::targets).to_vec();
        if task.is_some() && targets.is_empty() {
            return refuse("the model does not know which column holds the truth; give --target COLUMN");
        }
        let trained_names = trained.iter().flat_map(|trained| &trained.header().names);
        let expected = trained_names.chain(&targets).chain(&self.ignore).cloned().collect();
        let mut file = self.file.table(source, expected, trained.is_some_and(|trained| !trained.header().is_named))?;
        let name = file.name().to_string();
        let header =
            trained.map_or(Ok(file.header().clone()), |trained| trained.align(file.header())).in_file(&name)?;
        let mut roles = Roles {
            targets,
            keeps_unlabelled: true,
            weights: weights.map(String::from),
            ignore: self.ignore.clone(),
            guess: Guess::Nothing,
            ..self.file.roles()
        };
        if trained.is_none() && model.model.shape() == Shape::Text {
            let taken =
                header.find_all(&[&roles.targets, &roles.ignore, roles.weights.as_slice()].concat()).in_file(&name)?;
            let rest: Vec<_> = header.names.iter().enumerate().filter(|entry| !taken.contains(&entry.0)).collect();
            let [(_, text)] = rest[..] else {
                return refuse("the model takes one column of strings; leave out the rest with --ignore");
            };
            roles.text = Some(text.clone());
        }
        let survey = file.survey(Survey::new(header, &roles).in_file(&name)?)?;
        console::notes(file.notes());
        let encoding = trained.cloned().map_or_else(|| Encoding::learn(&survey, Task::Embedding), Ok).in_file(&name)?;
        if encoding.shape() != model.model.shape() && !matches!(model.input, Input::Serials(_)) {
            return refuse(format!(
                "{name} has {}, but the model takes {}; give those of training, and name any others with --target or --ignore",
                encoding.shape(),
                model.model.shape()
            ));
        }
        let encoder = Encoder::labelled(&encoding, &survey, task.unwrap_or(Task::Embedding), model.model.classes())
            .in_file(&name)?;
        Ok(Rows::Table {
            file: file.into(),
            survey: survey.into(),
            encoder: encoder.into(),
            features: encoding.feature_names(),
        })
    }

    fn libsvm(&self, model: &mut ModelFile, source: &Source, context: &Context) -> Result<Bare> {
        let width = model.model.shape().width()?;
        if model.model.basis().is_some_and(|basis| basis.kernel().is_none()) {
            let file = libsvm::read(source, Some(0), &context.compute)?;
            let serials = if let Input::Serials(serials) = &model.input {
                serials.clone()
            } else {
                (1..=width.min(file.rows.width()) as u32).collect()
            };
            return Bare::precomputed(source, file, &serials, context);
        }
        let trained = if let Input::Libsvm { base } = model.input { base } else { 1 };
        let mut file = libsvm::read(source, self.file.index_base.or(Some(trained)), &context.compute)?;
        file.widen(width)?;
        model.widen(file.rows.width()).map_err(|error| error.in_file(source.name()))?;
        if file.rows.width() > width {
            console::notes([format!("indices from {} up were always zero in training", width + file.base as usize)]);
        }
        Ok(Bare::libsvm(source, file))
    }
}

/// Of kernel values against all training rows, those that the model takes.
pub(super) fn chosen_columns(input: &Input, data: OwnedData) -> Result<OwnedData> {
    let (Input::Serials(serials), OwnedData::F64(values)) = (input, &data) else { return Ok(data) };
    if let Some(serial) = serials.iter().find(|&&serial| serial as usize > values.ncols()) {
        return refuse(format!("there is no kernel value in column {serial}; give one for each training row"));
    }
    Ok(OwnedData::F64(columns(values, &serials.iter().map(|&serial| serial as usize - 1).collect::<Vec<_>>())))
}

impl Queries {
    /// All rows that are not blank, with their targets if they were opened with them.
    pub fn into_dataset(self, task: Task, context: &Context) -> Result<(ModelFile, OwnedDataset, Origin)> {
        let (dataset, origin) = match self.rows {
            Rows::Table { file, survey, encoder, features } => {
                let mut tally = Tally::default();
                let Encoded { dataset, lines, .. } = file.encode(&encoder, &survey, &mut tally, &context.compute)?;
                console::notes(encoder.notes(&tally));
                let data = chosen_columns(&self.file.input, dataset.data)?;
                (OwnedDataset { data, ..dataset }, Origin::of_table(file.name(), lines, features))
            }
            Rows::Matrix(rows) => rows.into_dataset(task)?,
        };
        Ok((self.file, dataset, origin))
    }

    /// The name of `column` and its cell in each row that is not blank. Without a column, they are
    /// those of the target, if the file has it.
    pub fn labels(&self, column: Option<&str>) -> Result<Option<(String, Vec<String>)>> {
        let (file, survey) = match (&self.rows, column) {
            (Rows::Table { file, survey, .. }, _) => (file, survey),
            (Rows::Matrix(rows), None) => return Ok(rows.labels.words().map(|words| ("label".into(), words))),
            (Rows::Matrix(rows), Some(_)) => {
                return refuse(format!(
                    "{} is not a table, so its labels colour it; leave out --color",
                    rows.origin.file
                ));
            }
        };
        let trained = self.file.encoding().map_or(&[][..], Encoding::targets);
        let places = match column {
            Some(column) => file.header().find_all(&[column.into()]).in_file(file.name())?,
            None => file.header().find_all(&[&survey.target_names(), trained].concat()).unwrap_or_default(),
        };
        let (Some(&place), mut cells) = (places.first(), Vec::new()) else { return Ok(None) };
        for table in file.tables(usize::MAX)? {
            let table = table?;
            cells.extend((0..table.len()).filter(|&row| !table.is_blank(row)).map(|row| table.cell(row, place).into()));
        }
        Ok(Some((file.header().names[place].clone(), cells)))
    }
}
