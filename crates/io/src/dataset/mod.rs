//! From a file in any format to training rows.
//!
//! ```
//! use mercer_io::{ReadOptions, Source};
//! use mercer_models::{Context, Estimator, estimator};
//!
//! let source = Source::from_bytes("fruit.csv", "size;colour;ripe\n1,5;red;yes\n;green;no\n2,5;red;yes\n");
//! let data = ReadOptions::with_target("ripe").read(source, &Default::default())?;
//! assert_eq!(data.feature_names, ["size", "colour=green", "colour=red"]);
//!
//! let model = data.pipeline(estimator("svc")?).fit_model(&data.view()?, &Context::default())?;
//! let bytes = mercer_io::to_bytes(&*model, &data.input)?;
//! # Ok::<(), mercer_io::Error>(())
//! ```

mod bare;
mod labels;
mod table;

use std::path::Path;

pub use bare::BareRows;
pub use labels::Labels;
use mercer_models::gram::Compute;
use mercer_models::kernels::{AnyKernel, OwnedData};
use mercer_models::preprocess::{Impute, Standardize};
use mercer_models::{Dataset, Estimator, OwnedDataset, Pipeline, Task};
pub use table::SurveyedTable;

use crate::table::{Encoding, Hold, Options, Roles};
use crate::{Error, Format, Input, Note, Result, Setting, Source};

/// Reads a file of any format for training, as the program does with no flag but the target.
///
/// `target` is a column's name, its place from 1, or `last`. It is empty for a file that names its
/// own, as ARFF, FASTA and LIBSVM files do. [`ReadOptions`] overrides what is guessed.
pub fn read_dataset(path: impl AsRef<Path>, target: &str) -> Result<TrainingData> {
    let compute = Compute::default();
    ReadOptions::with_target(target).read(Source::open(path, compute.memory)?, &compute)
}

/// What is known of a file. Whatever is left out is inferred.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    /// Its format.
    pub format: Option<Format>,
    /// How a table is laid out.
    pub layout: Options,
    /// What its columns are for, the target among them.
    pub roles: Roles,
    /// What is to be learned. `None` is regression for a quantity, and otherwise classification.
    pub task: Option<Task>,
    /// The index of the first feature in a LIBSVM file.
    pub index_base: Option<u32>,
    /// The targets of an array: another array, or text with one a line.
    pub labels: Option<Source>,
    /// Whether the features are kernel values against each training row.
    pub is_precomputed: bool,
}

/// Training rows in memory, with all that is needed to save a model of them or to blame a line.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TrainingData {
    /// The features, with NaN for a missing number, and the targets and weights.
    pub dataset: OwnedDataset,
    /// What is to be learned.
    pub task: Task,
    /// How later files are to be read. Save it with the model.
    pub input: Input,
    /// What was guessed, filled in or left out.
    pub notes: Vec<Note>,
    /// A kernel that suits the rows, if they are strings.
    pub string_kernel: Option<AnyKernel>,
    /// Each feature's name; none if features are known by their numbers.
    pub feature_names: Vec<String>,
    /// Each row's line; none for an array.
    pub lines: Vec<u64>,
    /// Each row's group, if a column has that role.
    pub groups: Vec<String>,
    /// Each row's time, if a column has that role.
    pub times: Vec<f64>,
}

impl TrainingData {
    /// The rows, after their checks.
    pub fn view(&self) -> Result<Dataset<'_>> {
        Ok(self.dataset.view()?)
    }

    /// The encoding of a table.
    pub fn encoding(&self) -> Option<&Encoding> {
        if let Input::Table(encoding) = &self.input { Some(encoding) } else { None }
    }

    /// The estimator after the steps that the rows need: missing numbers are filled in, and all
    /// but one-hot features are standardised, as is a quantity that is the target.
    pub fn pipeline(&self, estimator: impl Into<Box<dyn Estimator>>) -> Pipeline {
        let pipeline = Pipeline::new(estimator.into()).scale_target(true);
        match self.encoding() {
            Some(encoding) => pipeline.step(Impute {}).step(Standardize { except: encoding.indicators() }),
            None => pipeline.step(Standardize::default()),
        }
    }
}

impl ReadOptions {
    /// Options that give nothing but the target, as [`read_dataset`] takes it.
    pub fn with_target(target: &str) -> Self {
        let targets = Some(target).filter(|target| !target.is_empty()).map(String::from).into_iter().collect();
        Self { roles: Roles { targets, ..Roles::default() }, ..Self::default() }
    }

    /// The format that was given, or else that of the contents.
    pub fn format_of(&self, source: &Source) -> Result<Format> {
        let format = self.format.map_or_else(|| source.format(), Ok)?;
        if self.labels.is_some() && format != Format::Npy {
            let problem = "a file of labels is for .npy data, and this file holds its own; leave it out";
            return Err(Error::Format(problem.into()).advising(Setting::Labels).in_file(source.name()));
        }
        Ok(format)
    }

    /// Reads all rows.
    pub fn read(&self, source: Source, compute: &Compute) -> Result<TrainingData> {
        let format = self.format_of(&source)?;
        let mut data = match format.is_table() {
            true => self.survey(source, format, Hold::All, compute)?.read(compute)?,
            false => source.naming(|| self.read_bare(&source, format, compute))?,
        };
        data.dataset.data = match data.dataset.data {
            OwnedData::F64(values) if self.is_precomputed => OwnedData::Precomputed(values),
            rows => rows,
        };
        Ok(data)
    }

    /// An error if a role names a column, in a format that has none.
    pub fn require_no_columns(&self, format: Format) -> Result<()> {
        let roles = &self.roles;
        let lists = [&roles.categorical, &roles.numeric, &roles.keep, &roles.ignore];
        let columns = [&roles.weights, &roles.text, &roles.group, &roles.time];
        let has_target = format == Format::Libsvm && !roles.targets.is_empty();
        if has_target || lists.iter().any(|list| !list.is_empty()) || columns.iter().any(|column| column.is_some()) {
            return Err(Error::Format("this is not a table, so it has no columns to name; name none".into()));
        }
        Ok(())
    }

    fn read_bare(&self, source: &Source, format: Format, compute: &Compute) -> Result<TrainingData> {
        self.require_no_columns(format)?;
        let (mut rows, input): (BareRows, Input) = match format {
            #[cfg(feature = "npy")]
            Format::Npy => (BareRows::npy(source, &self.roles.targets, self.labels.as_ref(), compute)?, Input::Plain),
            #[cfg(feature = "libsvm")]
            Format::Libsvm if self.is_precomputed => {
                let file = crate::libsvm::read(source, Some(0), compute)?;
                let serials = file.serials()?;
                (BareRows::precomputed(file, &serials, compute)?, Input::Serials(serials))
            }
            #[cfg(feature = "libsvm")]
            Format::Libsvm => {
                let file = crate::libsvm::read(source, self.index_base, compute)?;
                let input = Input::Libsvm { base: file.base };
                (BareRows::libsvm(file), input)
            }
            _ => return Err(format.unreadable()),
        };
        let task = self.settle(|| rows.labels.are_quantities());
        let (lines, feature_names) = (rows.lines.clone(), std::mem::take(&mut rows.feature_names));
        let (dataset, notes) = rows.into_dataset(task, &[])?;
        let (groups, times) = (Vec::new(), Vec::new());
        Ok(TrainingData { dataset, task, input, notes, string_kernel: None, feature_names, lines, groups, times })
    }

    fn settle(&self, is_quantity: impl FnOnce() -> bool) -> Task {
        self.task.unwrap_or_else(|| if is_quantity() { Task::Regression } else { Task::Classification })
    }
}
