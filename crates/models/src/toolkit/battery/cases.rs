//! The estimators and the data that the battery tries.

use std::sync::OnceLock;

use mercer_kernels::{Data, Matrix, OwnedData};
use rand::RngExt;

use crate::core::{Classes, Context, Estimator, Model, OwnedDataset, Pipeline, Result, Task};

/// A way to set an estimator up.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Variant {
    Plain,
    Standardized,
    Centers,
    Probabilities,
}

impl Variant {
    pub const ALL: [Self; 4] = [Self::Plain, Self::Standardized, Self::Centers, Self::Probabilities];

    /// `None` if the estimator has no such variant.
    pub fn of(self, estimator: &dyn Estimator) -> Result<Option<Box<dyn Estimator>>> {
        let has = |name: &str| estimator.parameters().iter().any(|parameter| parameter.is_named(name));
        let tight = if has("tolerance") { estimator.with("tolerance", 1e-9)? } else { estimator.duplicate() };
        match self {
            Self::Plain => Ok(Some(tight)),
            Self::Standardized => Ok(Some(Pipeline::standardized(tight).into())),
            Self::Centers => has("centers").then(|| tight.with("centers", 16.0)).transpose(),
            Self::Probabilities => has("probability").then(|| tight.with("probability", true)).transpose(),
        }
    }
}

/// What is hard about the rows.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Rows {
    /// Nothing.
    Tame,
    /// One value is 10,000 deviations out.
    Outlier,
    /// Every column is shifted by a million.
    Offset,
    /// The columns' sizes span eight powers of ten.
    Units,
    /// A class has one row in 40.
    RareClass,
}

impl Rows {
    pub(super) const HOSTILE: [Self; 4] = [Self::Outlier, Self::Offset, Self::Units, Self::RareClass];

    /// Tame rows, made hard in this way. Only training rows get an outlier or a rare class.
    pub(super) fn distort(self, rows: &Matrix, is_training: bool) -> Matrix {
        Matrix::from_fn(rows.nrows(), rows.ncols(), |i, j| match self {
            Self::Outlier if is_training && (i, j) == (7, 0) => -1e4,
            Self::Offset => rows[(i, j)] + 1e6,
            Self::Units => rows[(i, j)] * [1.0, 1e-3, 1e5][j],
            Self::RareClass if is_training && is_rare(i) => 0.3 * rows[(i, j)] + 6.0,
            _ => rows[(i, j)],
        })
    }
}

pub fn is_rare(row: usize) -> bool {
    row % 40 == 5
}

/// Seeded standard normal numbers.
pub fn normal(rows: usize, seed: u64) -> Matrix {
    let mut rng = Context::default().seed(seed).rng(0);
    Matrix::from_fn(rows, 3, |_, _| rng.sample(rand_distr::StandardNormal))
}

/// Normal rows with some zeros, so that sparse storage leaves values out.
pub fn features(rows: usize) -> Matrix {
    let dense = normal(rows, 1);
    Matrix::from_fn(rows, 3, |i, j| if (i + j) % 7 == 0 { 0.0 } else { dense[(i, j)] })
}

/// `count` rows for `task`. The target is a smooth function with noise, or its thirds as classes.
pub fn training(task: Task, rows: Rows, count: usize) -> OwnedDataset {
    let (tame, noise) = (features(count), normal(count, 1001));
    let target = |row: usize| (1.5 * tame[(row, 0)]).sin() + 0.5 * tame[(row, 2)] + 0.2 * noise[(row, 0)];
    let targets: Vec<f64> = (0..count).map(target).collect();
    let class = |(row, value): (usize, &f64)| match rows {
        Rows::RareClass if is_rare(row) => 3,
        _ => targets.iter().filter(|&other| other < value).count() * 3 / count,
    };
    let classes = (task == Task::Classification)
        .then(|| Classes::of(&targets.iter().enumerate().map(class).collect::<Vec<_>>()).0);
    let values = (task == Task::Regression).then(|| Matrix::column(targets));
    OwnedDataset { data: OwnedData::F64(rows.distort(&tame, true)), classes, values, weights: None }
}

/// An estimator with data to try it on.
pub struct Case {
    pub estimator: Box<dyn Estimator>,
    pub variant: Variant,
    pub training: OwnedDataset,
    pub queries: Matrix,
    fitted: OnceLock<Box<dyn Model>>,
}

impl Case {
    /// Enough rows for every iterative method to be possible.
    pub const ROWS: usize = 135;

    pub fn new(estimator: Box<dyn Estimator>, variant: Variant, rows: Rows) -> Self {
        let training = training(estimator.task(), rows, Self::ROWS);
        Self { estimator, variant, training, queries: rows.distort(&normal(20, 2), false), fitted: OnceLock::new() }
    }

    pub fn fit(&self, training: &OwnedDataset) -> Result<Box<dyn Model>> {
        self.estimator.fit_model(&training.view()?, &Context::default())
    }

    /// The model of the case's own rows.
    pub fn model(&self) -> Result<&dyn Model> {
        if let Some(model) = self.fitted.get() {
            return Ok(&**model);
        }
        let model = self.fit(&self.training)?;
        Ok(&**self.fitted.get_or_init(|| model))
    }

    /// How far the scores of a model of `training` at `queries` are from those of the case's own.
    pub fn gap<'q>(&self, training: &OwnedDataset, queries: impl Into<Data<'q>>) -> Result<f64> {
        Ok(distance(&scores(&*self.fit(training)?, queries)?, &scores(self.model()?, &self.queries)?))
    }

    pub fn rows(&self, rows: impl IntoIterator<Item = usize>) -> Result<OwnedDataset> {
        let rows: Vec<usize> = rows.into_iter().collect();
        Ok(self.training.view()?.select(&rows, &rows))
    }

    pub fn with_data(&self, data: OwnedData) -> OwnedDataset {
        OwnedDataset { data, ..self.training.clone() }
    }

    pub fn with_weights(&self, weight: impl Fn(usize) -> f64) -> OwnedDataset {
        OwnedDataset { weights: Some((0..Self::ROWS).map(weight).collect()), ..self.training.clone() }
    }
}

pub fn scores<'a>(model: &dyn Model, data: impl Into<Data<'a>>) -> Result<Vec<f64>> {
    Ok(model.scores(data.into(), &Context::default())?.into_values())
}

/// The largest difference; infinite if the lengths differ or a value is NaN.
pub fn distance(found: &[f64], expected: &[f64]) -> f64 {
    let gaps = found.iter().zip(expected).map(|(a, b)| if (a - b).is_nan() { f64::INFINITY } else { (a - b).abs() });
    gaps.fold(if found.len() == expected.len() { 0.0 } else { f64::INFINITY }, f64::max)
}
