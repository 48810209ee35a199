//! The flags that describe training data, which become a training set.

use std::path::{Path, PathBuf};

use clap::Args;
use mercer_io::dataset::SurveyedTable;
use mercer_io::table::{Guess, Hold, Roles};
use mercer_io::{Input, Note, ReadOptions, Setting, TrainingData};
use mercer_models::kernels::{AnyKernel, OwnedData};
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::selection::Folds;
use mercer_models::{Context, Dataset, Estimator, OwnedDataset, Preprocessor, Task};

use super::{FileOptions, Origin};
use crate::console;
use crate::error::{Error, Result, refuse, with_flags};

#[derive(Debug, Args)]
pub struct DataOptions {
    /// CSV, TSV, ARFF, FASTA, LIBSVM or .npy data, gzipped or not; - for standard input
    #[arg(value_name = "DATA", help_heading = None)]
    pub path: PathBuf,

    /// The column to predict, by name, by place from 1, or `last`; several for regression
    #[arg(short, long, value_name = "COLUMN", help_heading = "Columns")]
    pub target: Vec<String>,

    /// The weight of each row: k counts as k copies
    #[arg(long, value_name = "COLUMN", help_heading = "Columns")]
    pub weights: Option<String>,

    /// Learn from this column's strings alone; the default kernel is a normalised spectrum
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

    /// Says so if the target was taken for a quantity.
    fn remark_on(&self, task: Task) {
        let is_guessed = self.task.is_none() && task == Task::Regression && !self.has_no_model;
        console::notes(is_guessed.then_some("the target is taken for a quantity; --model svc takes it for classes"));
    }

    /// An error in reading, with a remedy that suits the command.
    fn explain(&self, error: mercer_io::Error) -> Error {
        match (error.kind(), error.setting(), self.has_no_model) {
            (mercer_io::Error::Format(_), Some(Setting::Target), true) => {
                Error::Refused("name the second variable with --target COLUMN".into())
            }
            (mercer_io::Error::Format(_), Some(Setting::Target), false) => Error::Refused(
                "say what to predict with --target COLUMN, or choose a model that needs none, such as one-class".into(),
            ),
            _ => error.into(),
        }
    }
}

/// Writes notes to standard error, and gives them as they were written.
pub(super) fn announce(notes: impl IntoIterator<Item = Note>) -> Vec<String> {
    let notes = with_flags(notes);
    console::notes(&notes);
    notes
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
    /// A kernel that suits the rows, if they are strings.
    pub string_kernel: Option<AnyKernel>,
}

impl TrainingSet {
    /// Says on standard error what was guessed, filled in or left out in reading `file`, and stores that.
    fn new(data: TrainingData, file: &str) -> Self {
        let TrainingData {
            dataset, task, mut input, notes, string_kernel, feature_names, lines, groups, times, ..
        } = data;
        let notes = announce(notes);
        if let Input::Table(encoding) = &mut input {
            encoding.notes = notes;
        }
        let origin = Origin::new(file, lines, feature_names, &input);
        Self { dataset, task, input, origin, groups, times, string_kernel }
    }

    /// The kernel that was typed, or else the default for these rows.
    pub fn kernel(&self, expression: Option<&str>) -> Result<AnyKernel> {
        Ok(expression.map(str::parse).transpose()?.or_else(|| self.string_kernel.clone()).unwrap_or_default())
    }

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

impl DataOptions {
    /// The files that are read, which no output may replace.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [self.path.as_path()].into_iter().chain(self.file.labels.as_deref())
    }

    /// Reads all rows, and says on standard error what was guessed, filled in or left out.
    pub fn load(&self, purpose: Purpose<'_>, context: &Context) -> Result<TrainingSet> {
        let options = self.read_options(purpose, context)?;
        let source = self.file.source(&self.path, context)?;
        let data = options.read(source.clone(), &context.compute).map_err(|error| purpose.explain(error))?;
        purpose.remark_on(data.task);
        Ok(TrainingSet::new(data, source.name()))
    }

    /// Like [`DataOptions::load`], but leaves a table in its file if `must_stream`, or if it would
    /// pass the memory budget.
    pub fn load_or_survey(&self, purpose: Purpose<'_>, must_stream: bool, context: &Context) -> Result<Loaded> {
        let (options, compute) = (self.read_options(purpose, context)?, &context.compute);
        let source = self.file.source(&self.path, context)?;
        let format = options.format_of(&source)?;
        let data = if format.is_table() && !self.precomputed {
            let hold = if must_stream { Hold::Nothing } else { Hold::IfRoom };
            let mut table =
                options.survey(source.clone(), format, hold, compute).map_err(|error| purpose.explain(error))?;
            if must_stream || table.file.afford(&table.encoder, compute).is_err() {
                purpose.remark_on(table.task);
                table.file.release();
                table.encoding.notes = announce(table.notes.drain(..));
                return Ok(Loaded::Surveyed(table.into()));
            }
            table.read(compute)?
        } else if must_stream {
            return refuse("only a table of features, such as a CSV file, can be streamed; leave out --stream");
        } else {
            options.read(source.clone(), compute).map_err(|error| purpose.explain(error))?
        };
        purpose.remark_on(data.task);
        Ok(Loaded::Whole(TrainingSet::new(data, source.name()).into()))
    }

    /// These flags as the library takes them.
    pub(super) fn read_options(&self, purpose: Purpose<'_>, context: &Context) -> Result<ReadOptions> {
        let options = self.file.read_options(context)?;
        let roles = Roles {
            targets: self.target.clone(),
            weights: self.weights.clone(),
            group: purpose.group.map(String::from),
            time: purpose.time.map(String::from),
            text: self.text.clone(),
            categorical: self.categorical.clone(),
            numeric: self.numeric.clone(),
            keep: self.keep.clone(),
            ignore: self.ignore.clone(),
            guess: purpose.guess,
            ..options.roles
        };
        Ok(ReadOptions { roles, task: purpose.task, is_precomputed: self.precomputed, ..options })
    }
}
