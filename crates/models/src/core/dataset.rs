//! Training rows with their targets and weights.

use faer::MatRef;
use mercer_kernels::{Data, Matrix, OwnedData};

use super::{ClassWeights, Classes, Context, Error, MAX_CLASSES, Result};
use crate::core::classes::Grouped;

/// What a model is to learn.
#[derive(Debug, Clone, Copy)]
pub enum Target<'a> {
    /// Nothing: the model is unsupervised.
    None,
    /// A class for each row.
    Classes(&'a Classes),
    /// A row of numbers for each row.
    Values(MatRef<'a, f64>),
}

impl<'a> From<&'a Classes> for Target<'a> {
    fn from(classes: &'a Classes) -> Self {
        Self::Classes(classes)
    }
}

impl<'a> From<&'a [f64]> for Target<'a> {
    fn from(values: &'a [f64]) -> Self {
        Self::Values(MatRef::from_column_major_slice(values, values.len(), 1))
    }
}

impl<'a> From<&'a Vec<f64>> for Target<'a> {
    fn from(values: &'a Vec<f64>) -> Self {
        values.as_slice().into()
    }
}

impl<'a, const LEN: usize> From<&'a [f64; LEN]> for Target<'a> {
    fn from(values: &'a [f64; LEN]) -> Self {
        values.as_slice().into()
    }
}

impl<'a> From<&'a Matrix> for Target<'a> {
    fn from(values: &'a Matrix) -> Self {
        Self::Values(values.view())
    }
}

/// Rows with a target and weights that have been checked against them.
#[derive(Debug, Clone, Copy)]
pub struct Dataset<'a> {
    data: Data<'a>,
    target: Target<'a>,
    weights: Option<&'a [f64]>,
}

impl<'a> Dataset<'a> {
    /// Rows of equal weight. There must be some, with a finite target for each.
    pub fn new(data: impl Into<Data<'a>>, target: impl Into<Target<'a>>) -> Result<Self> {
        let dataset = Self { data: data.into(), target: target.into(), weights: None };
        dataset.data.require_some()?;
        match dataset.target {
            Target::None => {}
            Target::Classes(classes) => dataset.require_each("labels", classes.ids.len())?,
            Target::Values(values) => {
                dataset.require_each("targets", if values.ncols() == 0 { 0 } else { values.nrows() })?;
                if let Err(mercer_kernels::Error::NotFinite { row, value, .. }) = Data::F64(values).require_finite() {
                    return Err(Error::BadTarget { row, value });
                }
            }
        }
        Ok(dataset)
    }

    /// The same rows with weights. A weight of k counts as k copies of its row, and 0 as none.
    pub fn weighted(self, weights: impl Into<Option<&'a [f64]>>) -> Result<Self> {
        let weights = weights.into();
        if let Some(weights) = weights {
            self.require_each("weights", weights.len())?;
            if let Some(row) = weights.iter().position(|weight| !(*weight >= 0.0 && weight.is_finite())) {
                return Err(Error::BadWeight { row, value: weights[row] });
            }
            if weights.iter().all(|&weight| weight == 0.0) {
                return Err(Error::NoWeight);
            }
        }
        Ok(Self { weights, ..self })
    }

    fn require_each(&self, what: &'static str, found: usize) -> Result<()> {
        if found == self.len() { Ok(()) } else { Err(Error::Length { what, found, rows: self.len() }) }
    }

    /// The same targets and weights with other features, such as transformed ones.
    pub fn with_data<'b>(&self, data: Data<'b>) -> Result<Dataset<'b>>
    where
        'a: 'b,
    {
        self.require_each("transformed rows", data.len())?;
        Ok(Dataset { data, target: self.target, weights: self.weights })
    }

    /// The number of rows. There is at least one.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.data.len()
    }

    /// The features.
    pub fn data(&self) -> Data<'a> {
        self.data
    }

    /// The target.
    pub fn target(&self) -> Target<'a> {
        self.target
    }

    /// The weights, if there are any.
    pub fn weights(&self) -> Option<&'a [f64]> {
        self.weights
    }

    /// One row's weight.
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Every row's weight.
    pub(crate) fn all_weights(&self) -> Vec<f64> {
        (0..self.len()).map(|row| self.weight(row)).collect()
    }

    /// The rows with a positive weight.
    pub fn rows_in_use(&self) -> Vec<usize> {
        (0..self.len()).filter(|&row| self.weight(row) > 0.0).collect()
    }

    /// The numeric target.
    pub fn values(&self) -> Result<MatRef<'a, f64>> {
        if let Target::Values(values) = self.target { Ok(values) } else { Err(Error::WrongTarget("numbers")) }
    }

    /// The class target.
    pub fn classes(&self) -> Result<&'a Classes> {
        if let Target::Classes(classes) = self.target { Ok(classes) } else { Err(Error::WrongTarget("class labels")) }
    }

    /// The classes that have weight, of which there must be at least two and not too many.
    pub(crate) fn grouped(&self, class_weights: &ClassWeights) -> Result<Grouped> {
        let classes = self.classes()?;
        let mut members = vec![Vec::new(); classes.names.len()];
        self.rows_in_use().into_iter().for_each(|row| members[classes.ids[row]].push(row));
        let totals: Vec<f64> = members.iter().map(|rows| rows.iter().map(|&row| self.weight(row)).sum()).collect();
        let factors = class_weights.factors(&classes.names, &totals)?;
        let present = (0..members.len()).filter(|&class| totals[class] * factors[class] > 0.0);
        let (names, members): (Vec<_>, Vec<_>) =
            present.map(|class| (classes.names[class].clone(), std::mem::take(&mut members[class]))).unzip();
        match names.len() {
            0 => Err(Error::NoWeight),
            1 => Err(Error::OneClass(names[0].clone())),
            classes if classes > MAX_CLASSES || classes > 100 && 2 * classes > self.len() => {
                Err(Error::TooManyClasses { classes, rows: self.len() })
            }
            _ => Ok(Grouped {
                names,
                members,
                weights: (0..self.len()).map(|row| self.weight(row) * factors[classes.ids[row]]).collect(),
            }),
        }
    }

    /// An error unless `copies` of a number for each row and each of `columns` scores fit the memory budget.
    pub(crate) fn afford_scores(&self, columns: usize, copies: f64, context: &Context) -> Result<()> {
        let what = || format!("a model of {} rows with {columns} scores each", self.len());
        // The first score's vectors count as the data's own.
        let bytes = 8.0 * copies * self.len() as f64 * columns.saturating_sub(1) as f64;
        Ok(context.compute.afford(bytes, what, "use fewer rows, classes or targets")?)
    }

    /// A copy of `rows`, for a model that is trained on the rows `training`.
    pub fn select(&self, rows: &[usize], training: &[usize]) -> OwnedDataset {
        let pick = |classes: &Classes| Classes {
            names: classes.names.clone(),
            ids: rows.iter().map(|&row| classes.ids[row]).collect(),
        };
        OwnedDataset {
            data: self.data.select_for(rows, training),
            classes: self.classes().ok().map(pick),
            values: self.values().ok().map(|values| Matrix::gather(values, rows)),
            weights: self.weights.map(|weights| rows.iter().map(|&row| weights[row]).collect()),
        }
    }
}

/// The owned parts of a [`Dataset`]. The target is `classes`, or else `values`, or else nothing.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct OwnedDataset {
    pub data: OwnedData,
    pub classes: Option<Classes>,
    pub values: Option<Matrix>,
    pub weights: Option<Vec<f64>>,
}

impl OwnedDataset {
    /// The borrowed form, after its checks.
    pub fn view(&self) -> Result<Dataset<'_>> {
        let target = self.classes.as_ref().map(Target::from).or(self.values.as_ref().map(Target::from));
        Dataset::new(&self.data, target.unwrap_or(Target::None))?.weighted(self.weights.as_deref())
    }
}
