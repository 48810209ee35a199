//! `fit` on the caller's own types, for each estimator, for a pipeline and for a boxed estimator.

use std::borrow::Cow;
use std::fmt::Display;

use mercer_kernels::{Data, IntoRows};

use super::{
    Classifier, Context, Dataset, Error, Estimator, Fit, FittedPipeline, Model, Pipeline, Predict, Result, Target, Task,
};

/// A label for each row: a slice, array or vector of any type that can be sorted and printed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of labels",
    note = "a label is `Ord + Clone + Display`: an integer, a string, a `bool` or an enum of yours, but not a float"
)]
pub trait Labels {
    /// The type of one label.
    type Label: Ord + Clone + Display;

    /// The labels in order.
    fn as_labels(&self) -> Cow<'_, [Self::Label]>;
}

macro_rules! labels_in_slices {
    ($($list:ty $(where const $len:ident)?),*) => {$(
        impl<L: Ord + Clone + Display $(, const $len: usize)?> Labels for $list {
            type Label = L;
            fn as_labels(&self) -> Cow<'_, [L]> {
                Cow::Borrowed(&self[..])
            }
        }
    )*};
}

labels_in_slices!([L], [L; LEN] where const LEN, Vec<L>, Box<[L]>);

impl<T: Labels + ?Sized> Labels for &T {
    type Label = T::Label;
    fn as_labels(&self) -> Cow<'_, [T::Label]> {
        T::as_labels(self)
    }
}

/// What an estimator of any task can be fitted to. [`Labels`] give a [`Classifier`], and whatever
/// converts to a [`Target`], such as `&[f64]`, gives the model itself.
///
/// `Which` only keeps those two implementations apart, and is always inferred.
pub trait Targets<Which> {
    /// What a fitted model `M` is returned as.
    type Fitted<M>;

    /// Has `fit` make a model of `data` and these targets, for an estimator of this task.
    #[doc(hidden)]
    fn fit_by<M: Predict>(
        self,
        task: Task,
        data: Data<'_>,
        fit: impl FnOnce(&Dataset<'_>) -> Result<M>,
    ) -> Result<Self::Fitted<M>>;
}

impl<'t, T: Into<Target<'t>>> Targets<f64> for T {
    type Fitted<M> = M;

    fn fit_by<M: Predict>(self, _: Task, data: Data<'_>, fit: impl FnOnce(&Dataset<'_>) -> Result<M>) -> Result<M> {
        let target: Target<'t> = self.into();
        fit(&Dataset::new(data, target)?)
    }
}

impl<T: Labels + ?Sized> Targets<String> for &T {
    type Fitted<M> = Classifier<M, T::Label>;

    fn fit_by<M: Predict>(
        self,
        task: Task,
        data: Data<'_>,
        fit: impl FnOnce(&Dataset<'_>) -> Result<M>,
    ) -> Result<Self::Fitted<M>> {
        match task {
            Task::Classification => {
                Classifier::of_labels(&T::as_labels(self), |classes| fit(&Dataset::new(data, classes)?))
            }
            Task::Regression => Err(Error::WrongTarget("numbers of type `f64`")),
            _ => Err(Error::WrongTarget("`Target::None`")),
        }
    }
}

/// `fit` and `fit_with` for an estimator whose task is not known from its type.
macro_rules! fit_of_any_task {
    ($fit:ident -> $model:ty) => {
        /// Fits on rows and their labels or numbers, or on rows and `Target::None`.
        pub fn fit<'a, Which, T: Targets<Which>>(
            &self,
            rows: impl IntoRows<'a>,
            targets: T,
        ) -> Result<T::Fitted<$model>> {
            self.fit_with(rows, targets, &Context::default())
        }

        /// `fit` within a context.
        pub fn fit_with<'a, Which, T: Targets<Which>>(
            &self,
            rows: impl IntoRows<'a>,
            targets: T,
            context: &Context,
        ) -> Result<T::Fitted<$model>> {
            targets.fit_by(self.task(), rows.into_rows()?.view(), |dataset| self.$fit(dataset, context))
        }
    };
}

impl Pipeline {
    fit_of_any_task!(fit_in -> FittedPipeline);
}

impl dyn Estimator {
    fit_of_any_task!(fit_model -> Box<dyn Model>);
}

/// The `fit` and `fit_with` that suit a task.
#[doc(hidden)]
#[macro_export]
macro_rules! typed_fit {
    (Classification) => {
        /// Fits on rows and their labels. `Fit::fit_in` takes weights.
        pub fn fit<'a, L: Ord + Clone + std::fmt::Display>(
            &self,
            rows: impl $crate::kernels::IntoRows<'a>,
            labels: &(impl $crate::Labels<Label = L> + ?Sized),
        ) -> $crate::Result<$crate::Classifier<<Self as $crate::Fit>::Model, L>> {
            self.fit_with(rows, labels, &$crate::Context::default())
        }

        /// `fit` within a context.
        pub fn fit_with<'a, L: Ord + Clone + std::fmt::Display>(
            &self,
            rows: impl $crate::kernels::IntoRows<'a>,
            labels: &(impl $crate::Labels<Label = L> + ?Sized),
            context: &$crate::Context,
        ) -> $crate::Result<$crate::Classifier<<Self as $crate::Fit>::Model, L>> {
            let fit = |dataset: &$crate::Dataset<'_>| $crate::Fit::fit_in(self, dataset, context);
            $crate::Targets::<String>::fit_by(labels, $crate::Task::Classification, rows.into_rows()?.view(), fit)
        }
    };
    (Regression) => {
        /// Fits on rows and their targets. `Fit::fit_in` takes weights.
        pub fn fit<'a>(
            &self,
            rows: impl $crate::kernels::IntoRows<'a>,
            targets: impl Into<$crate::Target<'a>>,
        ) -> $crate::Result<<Self as $crate::Fit>::Model> {
            self.fit_with(rows, targets, &$crate::Context::default())
        }

        /// `fit` within a context.
        pub fn fit_with<'a>(
            &self,
            rows: impl $crate::kernels::IntoRows<'a>,
            targets: impl Into<$crate::Target<'a>>,
            context: &$crate::Context,
        ) -> $crate::Result<<Self as $crate::Fit>::Model> {
            let target: $crate::Target<'a> = targets.into();
            $crate::Fit::fit_in(self, &$crate::Dataset::new(&rows.into_rows()?, target)?, context)
        }
    };
    ($unsupervised:ident) => {
        /// Fits on rows. `Fit::fit_in` takes weights.
        pub fn fit<'a>(
            &self,
            rows: impl $crate::kernels::IntoRows<'a>,
        ) -> $crate::Result<<Self as $crate::Fit>::Model> {
            self.fit_with(rows, &$crate::Context::default())
        }

        /// `fit` within a context.
        pub fn fit_with<'a>(
            &self,
            rows: impl $crate::kernels::IntoRows<'a>,
            context: &$crate::Context,
        ) -> $crate::Result<<Self as $crate::Fit>::Model> {
            $crate::Fit::fit_in(self, &$crate::Dataset::new(&rows.into_rows()?, $crate::Target::None)?, context)
        }
    };
}
