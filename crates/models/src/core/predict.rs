//! `predict` and its kin, which are the same on every kind of model.

use std::any::type_name;
use std::fmt::Display;
use std::ops::Deref;
use std::str::FromStr;

use mercer_kernels::{IntoRows, Matrix};

use super::{Classes, Context, Error, Model, Predictions, Result, Task};

/// The answers of a fitted model, a pipeline or a loaded file for many rows.
///
/// Each method has a form `_with` that takes a [`Context`], to limit threads or to cancel.
pub trait Predict {
    /// A row's prediction: the label of a [`Classifier`], and otherwise `f64`.
    type Output;

    /// The model behind it.
    fn as_model(&self) -> &dyn Model;

    /// [`Predict::predict`] within a context.
    fn predict_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Vec<Self::Output>>;

    /// Each row's label or number. A model that has classes but is not yet a [`Classifier`] becomes
    /// one by [`Predict::into_classifier`].
    fn predict<'a>(&self, rows: impl IntoRows<'a>) -> Result<Vec<Self::Output>> {
        self.predict_with(rows, &Context::default())
    }

    /// A row of scores for each row, as in scikit-learn. Two classes have one score, positive for the
    /// second, and more have one each. Any other model gives its [raw scores](Model::scores): its
    /// targets, its coordinates, or a number that is positive for normal rows.
    fn decision_function<'a>(&self, rows: impl IntoRows<'a>) -> Result<Matrix> {
        self.decision_function_with(rows, &Context::default())
    }

    /// [`Predict::decision_function`] within a context.
    fn decision_function_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Matrix> {
        let model = self.as_model();
        let scores = scores(model, rows, context)?;
        let is_multiclass = model.task() == Task::Classification && model.classes().len() > 2;
        Ok(if is_multiclass { model.class_scores_of(&scores) } else { scores })
    }

    /// For each row, the probability of each class, in the order of [`Model::classes`].
    fn predict_proba<'a>(&self, rows: impl IntoRows<'a>) -> Result<Matrix> {
        self.predict_proba_with(rows, &Context::default())
    }

    /// [`Predict::predict_proba`] within a context.
    fn predict_proba_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Matrix> {
        let model = self.as_model();
        if !model.has_probabilities() {
            return Err(Error::NoProbabilities);
        }
        model.probabilities_of(&scores(model, rows, context)?, context)
    }

    /// The same model, predicting labels of type `L`, which are parsed from the names of its classes.
    /// `String` always works, and `usize` does for clusters.
    fn into_classifier<L: FromStr + Clone>(self) -> Result<Classifier<Self, L>>
    where
        Self: Sized,
    {
        let names = self.as_model().classes();
        if names.is_empty() {
            return Err(Error::Unsupported("this model predicts numbers, not labels; call `predict` on it".into()));
        }
        let labels = names.iter().map(|name| parse_label(name)).collect::<Result<_>>()?;
        Ok(Classifier { model: self, labels })
    }
}

fn parse_label<L: FromStr>(name: &str) -> Result<L> {
    // A file may spell the label 1 as `1.0`. Past 2^53 such a spelling no longer names one integer.
    let respelt = || name.parse::<f64>().ok().filter(|number| number.abs() < 9e15)?.to_string().parse().ok();
    name.parse().ok().or_else(respelt).ok_or_else(|| {
        let wanted = type_name::<L>();
        Error::Unsupported(format!("the class `{name}` cannot be parsed as `{wanted}`; ask for `String` labels"))
    })
}

fn scores<'a>(model: &dyn Model, rows: impl IntoRows<'a>, context: &Context) -> Result<Matrix> {
    let rows = rows.into_rows()?;
    // An empty list has no width to check.
    if rows.view().is_empty() {
        return Ok(Matrix::zeros(0, model.score_names().len()));
    }
    model.scores(rows.view(), context)
}

impl Predict for dyn Model {
    type Output = f64;

    fn as_model(&self) -> &dyn Model {
        self
    }

    fn predict_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Vec<f64>> {
        if !self.classes().is_empty() {
            return Err(Error::Unsupported(
                "this model predicts labels; give them a type first, as in `into_classifier::<String>()`".into(),
            ));
        }
        let count = self.score_names().len();
        if count > 1 {
            return Err(Error::Unsupported(format!(
                "this model predicts {count} numbers for each row; call `decision_function`"
            )));
        }
        Ok(scores(self, rows, context)?.into_values())
    }
}

impl<M: Model> Predict for M {
    type Output = f64;

    fn as_model(&self) -> &dyn Model {
        self
    }

    fn predict_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Vec<f64>> {
        self.as_model().predict_with(rows, context)
    }
}

impl Predict for Box<dyn Model> {
    type Output = f64;

    fn as_model(&self) -> &dyn Model {
        &**self
    }

    fn predict_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Vec<f64>> {
        self.as_model().predict_with(rows, context)
    }
}

/// A fitted model that answers in labels of the caller's own type. It dereferences to the model itself.
#[derive(Debug, Clone)]
pub struct Classifier<M, L> {
    model: M,
    labels: Vec<L>,
}

impl<M: Predict, L: Clone> Classifier<M, L> {
    /// Has `fit` make a model of the classes of `labels`.
    pub(super) fn of_labels(labels: &[L], fit: impl FnOnce(&Classes) -> Result<M>) -> Result<Self>
    where
        L: Ord + Display,
    {
        let (classes, mut labels) = Classes::of(labels);
        let model = fit(&classes)?;
        let kept = model.as_model().classes();
        // A class with no weight is not in the model.
        if kept != classes.names() {
            let label = |name| Some(labels[Classes::find(classes.names(), name)?].clone());
            let found = kept.iter().map(String::as_str).map(label).collect::<Option<_>>();
            labels = found.ok_or(Error::Inconsistent("its classes are those of training"))?;
        }
        Ok(Self { model, labels })
    }

    /// The label of each row.
    pub fn predict<'a>(&self, rows: impl IntoRows<'a>) -> Result<Vec<L>> {
        Predict::predict(self, rows)
    }

    /// For each row, the probability of each of [`Classifier::labels`].
    pub fn predict_proba<'a>(&self, rows: impl IntoRows<'a>) -> Result<Matrix> {
        Predict::predict_proba(self, rows)
    }

    /// The [raw scores](Model::scores) of each row. An SVM has one for each pair of classes, where
    /// [`Predict::decision_function`] has one for each class.
    pub fn decision_scores<'a>(&self, rows: impl IntoRows<'a>) -> Result<Matrix> {
        scores(self.as_model(), rows, &Context::default())
    }

    /// The labels, in the order of the model's classes.
    pub fn labels(&self) -> &[L] {
        &self.labels
    }

    /// Gives up the model.
    pub fn into_model(self) -> M {
        self.model
    }
}

impl<M: Predict, L: Clone> Predict for Classifier<M, L> {
    type Output = L;

    fn as_model(&self) -> &dyn Model {
        self.model.as_model()
    }

    fn predict_with<'a>(&self, rows: impl IntoRows<'a>, context: &Context) -> Result<Vec<L>> {
        let rows = rows.into_rows()?;
        if rows.view().is_empty() {
            return Ok(Vec::new());
        }
        match self.as_model().predictions(rows.view(), context)? {
            Predictions::Classes(classes) => Ok(classes.into_iter().map(|class| self.labels[class].clone()).collect()),
            Predictions::Values(_) => Err(Error::Inconsistent("a model with classes predicts them")),
        }
    }
}

impl<M, L> Deref for Classifier<M, L> {
    type Target = M;
    fn deref(&self) -> &M {
        &self.model
    }
}
