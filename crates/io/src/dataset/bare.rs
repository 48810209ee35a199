//! The formats without column names: LIBSVM text and .npy arrays.

use mercer_models::gram::Compute;
use mercer_models::kernels::{Matrix, OwnedData};
use mercer_models::{OwnedDataset, Task};

use super::Labels;
#[cfg(feature = "libsvm")]
use crate::libsvm::LibsvmData;
use crate::table::Header;
use crate::{Error, Note, Result, Setting, Source};

/// Rows with whatever targets came with them.
#[derive(Debug)]
#[non_exhaustive]
pub struct BareRows {
    /// The features.
    pub data: OwnedData,
    /// The targets.
    pub labels: Labels,
    /// Each row's line; none for an array.
    pub lines: Vec<u64>,
    /// Each feature's number in the file, if some columns are not features.
    pub feature_names: Vec<String>,
}

impl BareRows {
    /// The rows of a LIBSVM file.
    #[cfg(feature = "libsvm")]
    pub fn libsvm(file: LibsvmData) -> Self {
        let labels = Labels::Numbers(Matrix::column(file.labels));
        Self { data: OwnedData::Sparse(file.rows), labels, lines: file.lines, feature_names: Vec::new() }
    }

    /// The kernel values of a LIBSVM file against the training rows with these serial numbers.
    #[cfg(feature = "libsvm")]
    pub fn precomputed(file: LibsvmData, serials: &[u32], compute: &Compute) -> Result<Self> {
        let data = OwnedData::F64(file.kernel_values(serials, compute)?);
        Ok(Self { data, feature_names: serials.iter().map(u32::to_string).collect(), ..Self::libsvm(file) })
    }

    /// An array whose targets are its columns `targets`, or are in the file `labels`.
    #[cfg(feature = "npy")]
    pub fn npy(source: &Source, targets: &[String], labels: Option<&Source>, compute: &Compute) -> Result<Self> {
        let array = crate::npy::read(source, compute)?;
        let mut feature_names = Vec::new();
        let (rows, labels) = source.naming(|| match (targets, labels) {
            ([], None) => Ok((array, Labels::None)),
            ([], Some(labels)) => Labels::read(labels, array.nrows(), compute).map(|labels| (array, labels)),
            (_, None) => {
                let header = Header::numbered(array.ncols());
                let targets = header.find_all(targets)?;
                let rest: Vec<usize> = (0..array.ncols()).filter(|column| !targets.contains(column)).collect();
                feature_names = rest.iter().map(|&column| header.names[column].clone()).collect();
                let copy = |columns: &[usize]| {
                    Matrix::from_fn(array.nrows(), columns.len(), |row, column| array[(row, columns[column])])
                };
                Ok((copy(&rest), Labels::Numbers(copy(&targets))))
            }
            _ => Err(Error::Format("give a target column or a file of labels, not both".into())),
        })?;
        Ok(Self { data: OwnedData::F64(rows), labels, lines: Vec::new(), feature_names })
    }

    /// The rows with their targets as `task` needs them, and any note on those. A label that is
    /// another spelling of one of `known` takes that name.
    pub fn into_dataset(self, task: Task, known: &[String]) -> Result<(OwnedDataset, Vec<Note>)> {
        let mut dataset = OwnedDataset { data: self.data, classes: None, values: None, weights: None };
        if !task.is_supervised() {
            return Ok((dataset, Vec::new()));
        }
        if let Labels::None = self.labels {
            let problem = "there are no targets; name a column, such as `last`, or give a file of labels";
            return Err(Error::Format(problem.into()).advising(Setting::Labels));
        }
        if let Some((row, value)) = self.labels.first_not_finite() {
            let place = self.lines.get(row).map_or(format!("row {}", row + 1), |line| format!("line {line}"));
            return Err(Error::Format(format!(
                "the target on {place} is {value}; remove the row or fill in a finite number"
            )));
        }
        if task == Task::Regression {
            let problem = "the labels are not all numbers; correct them, or use a classifier";
            let not_numbers = || Error::Format(problem.into()).advising(Setting::Classification);
            dataset.values = Some(self.labels.numbers().ok_or_else(not_numbers)?);
            return Ok((dataset, Vec::new()));
        }
        let (classes, note) = self.labels.classes(known)?;
        dataset.classes = Some(classes);
        Ok((dataset, note.into_iter().collect()))
    }
}
