//! The typed front doors: plain slices in, and labels of the caller's own type out.

use std::fmt::Display;
use std::ops::Deref;

use mercer_kernels::{Data, Matrix};

use super::{Classes, Context, Dataset, Fit, Model, Predictions, Result};

/// A fitted classifier that answers in the label type that it was trained with.
/// It dereferences to the model itself.
#[derive(Debug, Clone)]
pub struct Classifier<M, L> {
    model: M,
    labels: Vec<L>,
}

impl<M: Model, L: Ord + Clone + Display> Classifier<M, L> {
    /// Fits `estimator` on rows and their labels.
    pub fn fit(estimator: &impl Fit<Model = M>, data: Data<'_>, labels: &[L]) -> Result<Self> {
        let (classes, mut labels) = Classes::of(labels);
        let model = estimator.fit_in(&Dataset::new(data, &classes)?, &Context::default())?;
        // A class with no weight is not in the model.
        labels.retain(|label| model.classes().contains(&label.to_string()));
        Ok(Self { model, labels })
    }

    /// The label of each row.
    pub fn predict<'a>(&self, data: impl Into<Data<'a>>) -> Result<Vec<L>> {
        Ok(match self.model.predictions(data.into(), &Context::default())? {
            Predictions::Classes(classes) => classes.into_iter().map(|class| self.labels[class].clone()).collect(),
            Predictions::Values(_) => Vec::new(),
        })
    }

    /// The raw scores of each row; see [`Model::scores`].
    pub fn decision_scores<'a>(&self, data: impl Into<Data<'a>>) -> Result<Matrix> {
        self.model.scores(data.into(), &Context::default())
    }

    /// For each row, the probability of each of [`Classifier::labels`].
    pub fn predict_proba<'a>(&self, data: impl Into<Data<'a>>) -> Result<Matrix> {
        (&self.model as &dyn Model).probabilities_of(&self.decision_scores(data)?, &Context::default())
    }

    /// The labels, in the order of the model's classes.
    pub fn labels(&self) -> &[L] {
        &self.labels
    }

    /// Gives up the model, to save it or to serve it.
    pub fn into_model(self) -> M {
        self.model
    }
}

impl<M, L> Deref for Classifier<M, L> {
    type Target = M;
    fn deref(&self) -> &M {
        &self.model
    }
}

/// The `fit` method that suits a task.
#[doc(hidden)]
#[macro_export]
macro_rules! typed_fit {
    (Classification) => {
        /// Fits on rows and their labels. `Fit::fit_in` takes weights and a context.
        pub fn fit<'a, L: Ord + Clone + std::fmt::Display>(
            &self,
            data: impl Into<$crate::kernels::Data<'a>>,
            labels: &[L],
        ) -> $crate::Result<$crate::Classifier<<Self as $crate::Fit>::Model, L>> {
            $crate::Classifier::fit(self, data.into(), labels)
        }
    };
    (Regression) => {
        /// Fits on rows and their targets. `Fit::fit_in` takes weights and a context.
        pub fn fit<'a>(
            &self,
            data: impl Into<$crate::kernels::Data<'a>>,
            targets: impl Into<$crate::Target<'a>>,
        ) -> $crate::Result<<Self as $crate::Fit>::Model> {
            $crate::Fit::fit_in(self, &$crate::Dataset::new(data, targets)?, &$crate::Context::default())
        }
    };
    ($unsupervised:ident) => {
        /// Fits on rows. `Fit::fit_in` takes weights and a context.
        pub fn fit<'a>(
            &self,
            data: impl Into<$crate::kernels::Data<'a>>,
        ) -> $crate::Result<<Self as $crate::Fit>::Model> {
            $crate::Fit::fit_in(self, &$crate::Dataset::new(data, $crate::Target::None)?, &$crate::Context::default())
        }
    };
}
