//! The flags that describe training data, which become a training set.

use std::path::{Path, PathBuf};

use clap::Args;
use mercer_io::csv::CsvFile;
use mercer_io::table::{Encoded, Encoder, Encoding, Guess, Roles, Survey, Tally};
use mercer_io::{Format, Input, Source, libsvm};
use mercer_models::gram::Compute;
use mercer_models::kernels::{AnyKernel, OwnedData};
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::selection::Folds;
use mercer_models::{Context, Dataset, Estimator, OwnedDataset, Preprocessor, Task};

use super::matrix::Bare;
use super::{FileOptions, Origin};
use crate::console;
use crate::error::{Error, InFile, Result, refuse};

#[derive(Debug, Args)]
pub struct DataOptions {
    /// CSV, TSV, LIBSVM or .npy data, gzipped or not; - for standard input
    #[arg(value_name = "DATA", help_heading = None)]
    pub path: PathBuf,

    /// The column to predict, by name, by place from 1, or `last`; several for regression
    #[arg(short, long, value_name = "COLUMN", help_heading = "Columns")]
    pub target: Vec<String>,

    /// The weight of each row: k counts as k copies
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    pub weights: Option<String>,

    /// Learn from this column's strings alone; the default kernel is a normalised 5-spectrum
    #[arg(long, value_name = "COLUMN", help_heading = "Columns", conflicts_with = "precomputed")]
    text: Option<String>,

    /// Columns that are categories, whatever they look like
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    categorical: Vec<String>,

    /// Columns that are numbers, whatever they look like
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    numeric: Vec<String>,

    /// Columns that are features, though they look like row ids
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    keep: Vec<String>,

    /// Columns that are not features
    #[arg(long, value_name = "COLUMNS", help_heading = "Columns")]
    pub ignore: Vec<String>,

    /// The features are kernel values against each training row
    #[arg(long, help_heading = "Columns")]
    pub(super) precomputed: bool,

    #[command(flatten)]
    pub file: FileOptions,
}

/// What the rows are read for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Purpose<'a> {
    /// `None` leaves it to the target: regression for a quantity, and otherwise classification.
    pub task: Option<Task>,
    /// The columns by which folds are cut.
    pub group: Option<&'a str>,
    pub time: Option<&'a str>,
    pub guess: Guess,
    /// Whether the command has no `--model`, which notes must then not suggest.
    pub has_no_model: bool,
}

impl Purpose<'_> {
    /// The features as they stand: no target is needed, and no column is taken for a row id.
    pub const AS_GIVEN: Self =
        Self { task: Some(Task::Embedding), group: None, time: None, guess: Guess::Types, has_no_model: true };

    fn settle(&self, is_quantity: impl FnOnce() -> bool) -> Task {
        self.task.unwrap_or_else(|| {
            if !is_quantity() {
                return Task::Classification;
            }
            console::notes(
                (!self.has_no_model).then_some("the target is taken for a quantity; --model svc takes it for classes"),
            );
            Task::Regression
        })
    }
}

/// Training rows in memory, with all that is needed to save a model of them or to blame a line.
#[derive(Debug)]
pub struct TrainingSet {
    pub dataset: OwnedDataset,
    pub task: Task,
    /// How later files are to be read.
    pub input: Input,
    pub origin: Origin,
    /// Each row's group and time, if they were asked for.
    pub groups: Vec<String>,
    pub times: Vec<f64>,
}

impl TrainingSet {
    /// The rows, after their checks.
    pub fn view(&self) -> Result<Dataset<'_>> {
        self.dataset.view().map_err(|error| self.explain(error))
    }

    /// An error about these rows, in the file's own terms.
    pub fn explain(&self, error: impl Into<mercer_models::Error>) -> Error {
        self.origin.explain(error, self.dataset.data.view())
    }

    /// Like [`TrainingSet::explain`], for an error that `estimator` met in one of `folds`.
    pub fn explain_in_folds(
        &self,
        error: mercer_models::Error,
        estimator: &dyn Estimator,
        folds: &Folds,
        context: &Context,
    ) -> Error {
        if !Origin::is_located(&error) && !matches!(error, mercer_models::Error::OneClass(_)) {
            return error.into();
        }
        // A fold numbers its rows anew, and may lack a class that the file has. A fit on all
        // rows meets a fault of the file itself at once, and on the right row.
        match self.dataset.view().and_then(|dataset| estimator.fit_model(&dataset, context)) {
            Err(error) => self.explain(error),
            Ok(_) => Error::Refused(format!(
                "in one of {}, {error}; or save the model with `train -o`, without folds",
                folds.scheme()
            )),
        }
    }

    /// The step that scales every feature but the one-hot ones.
    pub fn standardize(&self) -> Standardize {
        Standardize {
            except: if let Input::Table(encoding) = &self.input { encoding.indicators() } else { Vec::new() },
        }
    }

    /// The rows as a model's `kernel` would see them: filled in, and scaled if asked.
    pub fn prepared(&self, kernel: &AnyKernel, is_scaled: bool, context: &Context) -> Result<OwnedData> {
        let (dataset, mut rows) = (self.view()?, self.dataset.data.clone());
        let steps: [(&dyn Preprocessor, bool); 2] =
            [(&Impute {}, matches!(self.input, Input::Table(_))), (&self.standardize(), is_scaled)];
        for (step, _) in steps.into_iter().filter(|step| step.1) {
            let transform = step.fit_transform(&dataset.with_data(rows.view())?, Some(kernel), context);
            let transform = transform.map_err(|error| self.explain(error))?;
            if !transform.is_identity() {
                rows = transform.apply(rows.view(), context).map_err(|error| self.explain(error))?;
            }
        }
        Ok(rows)
    }
}

/// Training data, in memory or ready to be streamed.
#[derive(Debug)]
pub enum Loaded {
    Whole(Box<TrainingSet>),
    Surveyed(Box<SurveyedTable>),
}

/// A table after its first pass, from which it can be loaded or streamed.
#[derive(Debug)]
pub struct SurveyedTable {
    pub file: CsvFile,
    pub survey: Survey,
    pub task: Task,
    pub encoding: Encoding,
    pub encoder: Encoder,
}

impl DataOptions {
    /// The files that are read, which no output may replace.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [self.path.as_path()].into_iter().chain(self.file.labels.as_deref())
    }

    /// Reads all rows, and says on standard error what was guessed, filled in or left out.
    pub fn load(&self, purpose: Purpose<'_>, context: &Context) -> Result<TrainingSet> {
        self.load_opened(self.file.open(&self.path, context)?, purpose, context)
    }

    fn load_opened(&self, opened: (Source, Format), purpose: Purpose<'_>, context: &Context) -> Result<TrainingSet> {
        let mut set = match opened {
            (source, Format::Csv) => self.survey(source, purpose, Some(&context.compute))?.load(context)?,
            (source, format) => self.load_matrix(&source, format, purpose, context)?,
        };
        set.dataset.data = match set.dataset.data {
            OwnedData::F64(values) if self.precomputed => OwnedData::Precomputed(values),
            data => data,
        };
        Ok(set)
    }

    /// Like [`DataOptions::load`], but leaves a table in its file if `must_stream`, or if it would
    /// pass the memory budget.
    pub fn load_or_survey(&self, purpose: Purpose<'_>, must_stream: bool, context: &Context) -> Result<Loaded> {
        let set = match self.file.open(&self.path, context)? {
            (source, Format::Csv) if !self.precomputed => {
                let table = self.survey(source, purpose, None)?;
                if must_stream
                    || table.file.afford(table.survey.rows(), table.encoder.width(), &context.compute).is_err()
                {
                    return Ok(Loaded::Surveyed(table.into()));
                }
                table.load(context)?
            }
            _ if must_stream => {
                return refuse("only a table of features, such as a CSV file, can be streamed; leave out --stream");
            }
            opened => self.load_opened(opened, purpose, context)?,
        };
        Ok(Loaded::Whole(set.into()))
    }

    pub(super) fn roles(&self, purpose: Purpose<'_>) -> Roles {
        Roles {
            targets: self.target.clone(),
            keeps_unlabelled: purpose.task.is_some_and(|task| !task.is_supervised()),
            weights: self.weights.clone(),
            group: purpose.group.map(String::from),
            time: purpose.time.map(String::from),
            text: self.text.clone(),
            categorical: self.categorical.clone(),
            numeric: self.numeric.clone(),
            keep: self.keep.clone(),
            ignore: self.ignore.clone(),
            guess: if self.precomputed { Guess::Nothing } else { purpose.guess },
            ..self.file.roles()
        }
    }

    pub(super) fn table(&self, source: Source) -> Result<CsvFile> {
        self.file.table(source, [&self.target[..], &self.ignore, self.text.as_slice()].concat(), false)
    }

    /// Makes the first pass over a table, in bounded memory, and says what was guessed. A fit that
    /// may stream gives no `budget`, since it need not hold the rows.
    fn survey(&self, source: Source, purpose: Purpose<'_>, budget: Option<&Compute>) -> Result<SurveyedTable> {
        let (roles, mut file) = (self.roles(purpose), self.table(source)?);
        if self.target.is_empty() && purpose.task.is_none_or(Task::is_supervised) {
            return refuse(if purpose.has_no_model {
                "name the second variable with --target COLUMN"
            } else {
                "say what to predict with --target COLUMN, or choose a model that needs none, such as one-class"
            });
        }
        let survey = file.survey_within(Survey::new(file.header().clone(), &roles).in_file(file.name())?, budget)?;
        let task = purpose.settle(|| survey.target_is_quantity());
        let mut encoding = Encoding::learn(&survey, task).in_file(file.name())?;
        let encoder = Encoder::labelled(&encoding, &survey, task, &[]).in_file(file.name())?;
        encoding.notes.splice(..0, file.notes().iter().cloned());
        console::notes(&encoding.notes);
        Ok(SurveyedTable { file, survey, task, encoding, encoder })
    }

    pub(super) fn require_no_columns(&self, source: &Source, format: Format, purpose: Purpose<'_>) -> Result<()> {
        let lists = [&self.categorical, &self.numeric, &self.keep, &self.ignore];
        let columns = [self.weights.as_deref(), self.text.as_deref(), purpose.group, purpose.time];
        let has_target = format == Format::Libsvm && !self.target.is_empty();
        if has_target || lists.iter().any(|list| !list.is_empty()) || columns.iter().any(Option::is_some) {
            return refuse(format!(
                "{} is not a table, so it has no columns to name; leave out the flags that name them",
                source.name()
            ));
        }
        Ok(())
    }

    pub(super) fn load_matrix(
        &self,
        source: &Source,
        format: Format,
        purpose: Purpose<'_>,
        context: &Context,
    ) -> Result<TrainingSet> {
        self.require_no_columns(source, format, purpose)?;
        let (rows, input) = if format == Format::Npy {
            (Bare::npy(source, &self.target, &self.file, context)?, Input::Plain)
        } else if self.precomputed {
            let file = libsvm::read(source, Some(0), &context.compute)?;
            let serials = file.serials().map_err(|error| error.in_file(source.name()))?;
            (Bare::precomputed(source, file, &serials, context)?, Input::Serials(serials))
        } else {
            let file = libsvm::read(source, self.file.index_base, &context.compute)?;
            let input = Input::Libsvm { base: file.base };
            (Bare::libsvm(source, file), input)
        };
        let task = purpose.settle(|| rows.labels.are_quantities());
        let (dataset, origin) = rows.into_dataset(task)?;
        Ok(TrainingSet { dataset, task, input, origin, groups: Vec::new(), times: Vec::new() })
    }
}

impl SurveyedTable {
    /// Makes the second pass, into memory.
    fn load(self, context: &Context) -> Result<TrainingSet> {
        let Self { file, survey, task, mut encoding, encoder } = self;
        let mut tally = Tally::default();
        let Encoded { dataset, lines, groups, times } = file.encode(&encoder, &survey, &mut tally, &context.compute)?;
        let notes = encoder.notes(&tally);
        console::notes(&notes);
        encoding.notes.extend(notes);
        let origin = Origin::of_table(file.name(), lines, encoding.feature_names());
        Ok(TrainingSet { dataset, task, input: Input::Table(encoding), origin, groups, times })
    }
}
