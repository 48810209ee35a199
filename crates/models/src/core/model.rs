//! What every fitted model can do.

use std::any::Any;
use std::fmt::Debug;

use mercer_gram::Basis;
use mercer_kernels::{Data, Matrix, Row, Shape, Spare};
use mercer_solvers::Report;
use serde::{Deserialize, Serialize};

use super::{Context, Error, Result, Structure};
use crate::core::error::require;

/// What kind of answer a model gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Task {
    /// One of the classes that it was trained on.
    Classification,
    /// A number for each target.
    Regression,
    /// `normal` or `outlier`. Its one score is positive for normal rows.
    Novelty,
    /// The number of a cluster.
    Clustering,
    /// New coordinates.
    Embedding,
}

impl Task {
    /// Whether training needs a target.
    pub fn is_supervised(self) -> bool {
        matches!(self, Self::Classification | Self::Regression)
    }
}

/// A model's answers for many rows.
#[derive(Debug, Clone, PartialEq)]
pub enum Predictions {
    /// For each row, a place in [`Model::classes`].
    Classes(Vec<usize>),
    /// For each row, its predicted targets or its coordinates.
    Values(Matrix),
}

/// A model's answer for one row.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Prediction<'a> {
    /// A place in [`Model::classes`], if the model has classes. With probabilities, it is the most probable.
    pub class: Option<usize>,
    /// The row's scores, which for a model without classes are the prediction.
    pub scores: &'a [f64],
    /// The probability of each class, if the model has them.
    pub probabilities: Option<&'a [f64]>,
}

/// Facts about a model for people to read, as (name, value).
pub type Summary = Vec<(&'static str, String)>;

/// Working memory for [`predict_row`](trait.Model.html#method.predict_row). Keep one for each thread.
#[derive(Debug, Default)]
pub struct Scratch {
    engine: mercer_gram::Scratch,
    scores: Vec<f64>,
    probabilities: Vec<f64>,
}

/// A fitted model. It owns its data, and any number of threads may use it at once.
#[typetag::serde]
pub trait Model: Any + Debug + Send + Sync {
    /// What kind of answer it gives.
    fn task(&self) -> Task;

    /// What a row of input must be.
    fn shape(&self) -> Shape;

    /// The labels that it chooses among; none if it gives numbers.
    fn classes(&self) -> &[String];

    /// A name for each column of scores.
    fn score_names(&self) -> Vec<String>;

    /// The raw scores, a row for each row. With two classes there is one, positive for the second.
    fn scores(&self, data: Data<'_>, context: &Context) -> Result<Matrix>;

    /// Replaces `out` by one row's scores, on the caller's thread.
    fn score_row(&self, row: Row<'_>, scratch: &mut mercer_gram::Scratch, out: &mut Vec<f64>) -> Result<()>;

    /// The class that one row's scores choose.
    fn decide(&self, scores: &[f64]) -> usize;

    /// Turns one row's scores into a score for each class, highest for the likeliest.
    fn class_scores(&self, scores: &[f64], out: &mut [f64]);

    /// Whether [`Model::probabilities`] works.
    fn has_probabilities(&self) -> bool;

    /// Turns one row's scores into a probability for each class. It is called only if the model has
    /// them, with one place in `out` for each class, and takes any working memory from `spare`.
    fn write_probabilities(&self, scores: &[f64], out: &mut [f64], spare: &mut Spare) -> Result<()>;

    /// Turns one row's scores into a probability for each class.
    fn probabilities(&self, scores: &[f64], out: &mut [f64]) -> Result<()> {
        if !self.has_probabilities() {
            return Err(Error::NoProbabilities);
        }
        let classes = self.classes().len();
        require(out.len() == classes, "the length of `out`", &format!("{classes}, one for each class"), out.len())?;
        self.write_probabilities(scores, out, &mut Spare::default())
    }

    /// An error unless its parts fit together. Call it on a model that came from a file.
    fn check(&self) -> Result<()>;

    /// How its training ended.
    fn report(&self) -> Report;

    /// What it is made of.
    fn structure(&self) -> Structure<'_>;

    /// Lets a model of sparse rows take rows of `width` columns, which is more than it has. The new
    /// columns cannot simply be dropped: they still add to distances.
    fn widen(&mut self, width: usize) -> Result<()>;

    /// The rows that it keeps, and its kernel.
    fn basis(&self) -> Option<&Basis> {
        Some(self.structure().expansion.basis())
    }

    /// Which training rows it keeps, in the order of its basis; none if it does not know.
    fn support(&self) -> &[usize] {
        self.structure().support
    }

    /// Facts beside those that the other methods give.
    fn details(&self) -> Summary {
        Vec::new()
    }

    /// Like [`Model::deviations`], for the function itself: without the noise of an observation.
    fn latent_deviations(&self, _data: Data<'_>, _context: &Context) -> Result<Option<Matrix>> {
        Ok(None)
    }

    /// The standard deviation of a new observation at each row, if the model has one.
    fn deviations(&self, _data: Data<'_>, _context: &Context) -> Result<Option<Matrix>> {
        Ok(None)
    }

    /// The class or the numbers for each row.
    fn predictions(&self, data: Data<'_>, context: &Context) -> Result<Predictions> {
        let scores = self.scores(data, context)?;
        if self.classes().is_empty() {
            return Ok(Predictions::Values(scores));
        }
        Ok(Predictions::Classes(scores.iter_rows().map(|scores| self.decide(scores)).collect()))
    }
}

impl dyn Model {
    /// The model's own type, if it is an `M`.
    pub fn downcast<M: Model>(&self) -> Option<&M> {
        (self as &dyn Any).downcast_ref()
    }

    /// Working memory for `predict_row`, already grown to fit dense rows.
    pub fn scratch(&self) -> Scratch {
        let mut scratch = Scratch::default();
        if let Shape::Numbers(width @ ..=0xf_ffff) = self.shape() {
            // Buffers swap roles in nested maps, so a few rows settle them. A model that cannot
            // score this row grows them on its first real one.
            (0..3).for_each(|_| _ = self.predict_row(&vec![1.0; width], &mut scratch));
        }
        scratch
    }

    /// One row's answer, for serving: no lock, no thread pool and no allocation.
    pub fn predict_row<'r, 's>(&self, row: impl Into<Row<'r>>, scratch: &'s mut Scratch) -> Result<Prediction<'s>> {
        self.score_row(row.into(), &mut scratch.engine, &mut scratch.scores)?;
        let Scratch { engine, scores, probabilities } = scratch;
        if !self.has_probabilities() {
            let class = (!self.classes().is_empty()).then(|| self.decide(scores));
            return Ok(Prediction { class, scores, probabilities: None });
        }
        probabilities.resize(self.classes().len(), 0.0);
        self.write_probabilities(scores, probabilities, &mut engine.spare)?;
        Ok(Prediction { class: Some(arg_max(probabilities)), scores, probabilities: Some(probabilities) })
    }

    /// A score for each class from each row of raw scores.
    pub fn class_scores_of(&self, scores: &Matrix) -> Matrix {
        let mut by_class = Matrix::zeros(scores.nrows(), self.classes().len());
        (0..scores.nrows()).for_each(|row| self.class_scores(scores.row(row), by_class.row_mut(row)));
        by_class
    }

    /// A probability for each class from each row of raw scores.
    pub fn probabilities_of(&self, scores: &Matrix, context: &Context) -> Result<Matrix> {
        if !self.has_probabilities() {
            return Err(Error::NoProbabilities);
        }
        let count = self.classes().len();
        let mut probabilities = Matrix::zeros(scores.nrows(), count);
        let work = 200.0 * scores.values().len() as f64;
        context.compute.try_map(
            work,
            probabilities.values_mut().chunks_mut(128 * count).enumerate(),
            |(task, out)| {
                let mut spare = Spare::default();
                out.chunks_mut(count)
                    .enumerate()
                    .try_for_each(|(row, out)| self.write_probabilities(scores.row(128 * task + row), out, &mut spare))
            },
        )?;
        Ok(probabilities)
    }

    /// Everything that the model can say about itself.
    pub fn summary(&self) -> Summary {
        let mut summary =
            vec![("task", format!("{:?}", self.task()).to_lowercase()), ("input", self.shape().to_string())];
        if self.task() == Task::Classification {
            summary.push(("classes", self.classes().join(", ")));
        }
        if let Some(basis) = self.basis() {
            summary.push(("kernel", basis.kernel().map_or("precomputed".into(), ToString::to_string)));
            summary.push(("rows kept", basis.len().to_string()));
        }
        summary.extend(self.details());
        summary.push(("solver", self.report().to_string()));
        summary
    }
}

/// Implements the listed methods of [`Model`] by calling those of a field. `all` is each method
/// that has no default; `shape` brings `structure` and `widen`, and `answers` those that read scores.
#[macro_export]
macro_rules! forward_model {
    ($field:ident: all) => {
        $crate::forward_model!($field: shape, scores, score_row, check, answers);
    };
    ($field:ident: $($method:ident),+) => { $($crate::forward_model!(@$method $field);)+ };
    (@shape $field:ident) => {
        fn shape(&self) -> $crate::kernels::Shape { self.$field.shape() }
        fn structure(&self) -> $crate::Structure<'_> { self.$field.structure().within(self) }
        fn widen(&mut self, width: usize) -> $crate::Result<()> { self.$field.widen(width) }
    };
    (@scores $field:ident) => {
        fn scores(&self, data: $crate::kernels::Data<'_>, context: &$crate::Context) -> $crate::Result<$crate::kernels::Matrix> {
            self.$field.scores(data, context)
        }
        fn predictions(&self, data: $crate::kernels::Data<'_>, context: &$crate::Context) -> $crate::Result<$crate::Predictions> {
            self.$field.predictions(data, context)
        }
    };
    (@score_row $field:ident) => {
        fn score_row(&self, row: $crate::kernels::Row<'_>, scratch: &mut $crate::gram::Scratch, out: &mut Vec<f64>) -> $crate::Result<()> {
            self.$field.score_row(row, scratch, out)
        }
    };
    (@check $field:ident) => {
        fn check(&self) -> $crate::Result<()> { self.$field.check() }
    };
    (@answers $field:ident) => {
        fn task(&self) -> $crate::Task { self.$field.task() }
        fn classes(&self) -> &[String] { self.$field.classes() }
        fn score_names(&self) -> Vec<String> { self.$field.score_names() }
        fn decide(&self, scores: &[f64]) -> usize { self.$field.decide(scores) }
        fn class_scores(&self, scores: &[f64], out: &mut [f64]) { self.$field.class_scores(scores, out) }
        fn has_probabilities(&self) -> bool { self.$field.has_probabilities() }
        fn write_probabilities(&self, scores: &[f64], out: &mut [f64], spare: &mut $crate::kernels::Spare) -> $crate::Result<()> {
            self.$field.write_probabilities(scores, out, spare)
        }
        fn report(&self) -> $crate::solvers::Report { self.$field.report() }
    };
}

/// An error unless there are as many `scores` as the model gives for a row.
pub(crate) fn require_scores(scores: &[f64], count: usize) -> Result<()> {
    if scores.len() == count {
        return Ok(());
    }
    require(false, "the number of scores", &format!("{count}, as the model gives for one row"), scores.len())
}

/// The place of the first largest value.
pub(crate) fn arg_max(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, place| if values[place] > values[best] { place } else { best })
}
