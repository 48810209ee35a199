//! The formats without column names: LIBSVM text and .npy arrays.

use mercer_io::libsvm::LibsvmData;
use mercer_io::table::Header;
use mercer_io::{Number, Source, npy};
use mercer_models::kernels::{Matrix, OwnedData};
use mercer_models::{Classes, Context, OwnedDataset, Task};

use super::labels::Labels;
use super::{FileOptions, Origin};
use crate::error::{InFile, Result, refuse};

/// Rows with whatever targets came with them.
#[derive(Debug)]
pub struct Bare {
    pub data: OwnedData,
    pub labels: Labels,
    pub origin: Origin,
}

impl Bare {
    pub fn libsvm(source: &Source, file: LibsvmData) -> Self {
        let origin =
            Origin { file: source.name().into(), lines: file.lines, base: file.base as usize, ..Origin::default() };
        Self { data: OwnedData::Sparse(file.rows), labels: Labels::Numbers(Matrix::column(file.labels)), origin }
    }

    /// The kernel values of a LIBSVM file against the training rows with these serial numbers.
    pub fn precomputed(source: &Source, file: LibsvmData, serials: &[u32], context: &Context) -> Result<Self> {
        let values = file.kernel_values(serials, &context.compute).map_err(|error| error.in_file(source.name()))?;
        let mut rows = Self { data: OwnedData::F64(values), ..Self::libsvm(source, file) };
        rows.origin.features = serials.iter().map(u32::to_string).collect();
        Ok(rows)
    }

    /// An array whose targets are its columns `targets`, or are in the file `--labels`.
    pub fn npy(source: &Source, targets: &[String], options: &FileOptions, context: &Context) -> Result<Self> {
        let array = npy::read(source, &context.compute)?;
        let mut origin = Origin { file: source.name().into(), base: 1, ..Origin::default() };
        let (rows, labels) = match (targets, &options.labels) {
            ([], None) => (array, Labels::None),
            ([], Some(path)) => {
                let labels = Labels::read(&options.source(path, context)?, array.nrows(), context)?;
                (array, labels)
            }
            (_, None) => {
                let header = Header::numbered(array.ncols());
                let targets = header.find_all(targets).in_file(source.name())?;
                let rest: Vec<usize> = (0..array.ncols()).filter(|column| !targets.contains(column)).collect();
                origin.features = rest.iter().map(|&column| header.names[column].clone()).collect();
                (columns(&array, &rest), Labels::Numbers(columns(&array, &targets)))
            }
            _ => return refuse("give --target or --labels, not both"),
        };
        Ok(Self { data: OwnedData::F64(rows), labels, origin })
    }

    /// The rows with their targets as `task` needs them.
    pub fn into_dataset(self, task: Task) -> Result<(OwnedDataset, Origin)> {
        let Self { data, labels, origin } = self;
        let (mut classes, mut values) = (None, None);
        match (task, labels) {
            (Task::Classification | Task::Regression, Labels::None) => {
                return refuse(format!(
                    "{} has no targets; give --labels FILE, or a column such as --target last",
                    origin.file
                ));
            }
            (Task::Regression, Labels::Numbers(numbers)) => values = Some(numbers),
            (Task::Regression, Labels::Words(_)) => {
                return refuse("--labels are not all numbers; correct them, or use a classifier");
            }
            (Task::Classification, Labels::Words(words)) => classes = Some(Classes::from_text(&words)),
            (Task::Classification, Labels::Numbers(numbers)) => {
                if numbers.ncols() > 1 {
                    return refuse("classes come from one column; give one, or use a regression model");
                }
                if let Some(row) = numbers.values().iter().position(|value| !value.is_finite()) {
                    return Err(
                        origin.explain(mercer_models::Error::BadTarget { row, value: numbers[(row, 0)] }, data.view())
                    );
                }
                let words: Vec<String> =
                    numbers.values().iter().map(|&value| Number(value + 0.0).to_string()).collect();
                classes = Some(Classes::from_text(&words));
            }
            _ => {}
        }
        Ok((OwnedDataset { data, classes, values, weights: None }, origin))
    }
}

/// A copy of some columns.
pub fn columns(matrix: &Matrix, columns: &[usize]) -> Matrix {
    Matrix::from_fn(matrix.nrows(), columns.len(), |row, column| matrix[(row, columns[column])])
}
