//! The way back from a row and column of features to a line and a name in the file.

use mercer_io::table::quoted;
use mercer_io::{Input, Number};
use mercer_models::kernels::{Data, Error as Kernel, RowBuf};
use mercer_models::{Error as Model, gram};

use crate::error::Error;

/// Where rows came from.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub file: String,
    /// Each row's line; none for an array.
    pub lines: Vec<u64>,
    /// Each feature's name; none if features are numbered.
    pub features: Vec<String>,
    /// The number of the first feature.
    pub base: usize,
    /// Each row's place in its array, if these are only some of them.
    pub places: Vec<usize>,
    /// The row from which on they are those of another file.
    pub rest: Option<(usize, Box<Self>)>,
}

impl Origin {
    /// The origin of rows of a file that is read as `input` says.
    pub fn new(file: &str, lines: Vec<u64>, features: Vec<String>, input: &Input) -> Self {
        let base = if let Input::Libsvm { base } = input { *base as usize } else { 1 };
        Self { file: file.into(), lines, features, base, ..Self::default() }
    }

    /// The origin of rows of a table.
    pub fn of_table(file: &str, lines: Vec<u64>, features: Vec<String>) -> Self {
        Self::new(file, lines, features, &Input::Plain)
    }

    /// The origin of some of these rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        let lines = rows.iter().filter_map(|&row| self.lines.get(row).copied()).collect();
        Self {
            file: self.file.clone(),
            lines,
            features: self.features.clone(),
            base: self.base,
            places: rows.into(),
            rest: None,
        }
    }

    /// A row as its file's owner would find it.
    pub fn row(&self, row: usize) -> String {
        self.lines
            .get(row)
            .map_or_else(|| format!("row {}", self.places.get(row).unwrap_or(&row) + 1), |line| format!("line {line}"))
    }

    fn cell(&self, row: usize, column: usize) -> String {
        let column = self.features.get(column).map_or_else(|| (column + self.base).to_string(), |name| quoted(name));
        format!("{}, column {column}", self.row(row))
    }

    /// Whether an error names a row, and so must be said of the rows that it was raised on.
    pub fn is_located(error: &Model) -> bool {
        Self::default().locate(error, None).is_some()
    }

    /// An error about `data`, which are these rows, in the file's own terms.
    pub fn explain(&self, error: impl Into<Model>, data: Data<'_>) -> Error {
        let mut error: Model = error.into();
        if let (Some((first, rest)), Model::Kernel(Kernel::NotFinite { row, .. } | Kernel::Negative { row, .. })) =
            (&self.rest, &mut error)
            && *row >= *first
        {
            *row -= first;
            return rest.explain(error, data.select(&(*first..data.len()).collect::<Vec<_>>()).view());
        }
        match self.locate(&error, Some(data)) {
            Some(problem) => Error::Refused(format!("{}: {problem}", self.file)),
            None if matches!(error, Model::Kernel(Kernel::WrongShape { .. })) => {
                Error::Refused(format!("{}: {error}", self.file))
            }
            None => error.into(),
        }
    }

    fn locate(&self, error: &Model, data: Option<Data<'_>>) -> Option<String> {
        // The value in the error may have been scaled since it was read.
        let original = |row: usize, column: usize, seen: f64| {
            let data = data.filter(|data| row < data.len() && data.shape().width().is_ok_and(|width| column < width));
            Number(data.map_or(seen, |data| data.row(row, &mut RowBuf::default()).get(column)))
        };
        Some(match *error {
            Model::Kernel(Kernel::NotFinite { row, column, value }) => match original(row, column, value).0 {
                value if value.is_nan() => {
                    format!("{} has no number; fill it in or remove the row", self.cell(row, column))
                }
                value => format!(
                    "{} is {}, which is too large; correct it or remove the row",
                    self.cell(row, column),
                    Number(value)
                ),
            },
            Model::Kernel(Kernel::Negative { row, column, value }) => format!(
                "{} is {}, but the kernel takes non-negative input only; use counts or histograms, or another kernel",
                self.cell(row, column),
                original(row, column, value)
            ),
            Model::BadWeight { row, value } => {
                format!("the weight on {} is {value}; weights must be finite and not negative", self.row(row))
            }
            Model::BadTarget { row, value } => {
                format!("the target on {} is {value}; remove the row or fill in a finite number", self.row(row))
            }
            Model::Gram(gram::Error::Asymmetric { row, column, value, mirror }) => format!(
                "the precomputed matrix is not symmetric: {} is {value} and its mirror is {mirror}; give K(X, X), with \
                 rows and columns in the same order",
                self.cell(row, column)
            ),
            _ => return None,
        })
    }
}
