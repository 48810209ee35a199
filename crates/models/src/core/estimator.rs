//! What every estimator can do, and the list of them.

use std::any::Any;
use std::fmt::Debug;

use mercer_kernels::AnyKernel;

use crate::selection::Grid;
use crate::{Context, Dataset, Error, Model, Result, Task};

/// The parameters of a model that is yet to be fitted.
#[typetag::serde]
pub trait Estimator: Any + Debug + Send + Sync {
    /// What kind of answer its model gives.
    fn task(&self) -> Task;

    /// Its kernel, if it has one.
    fn kernel(&self) -> Option<&AnyKernel>;

    /// Fits a model.
    fn fit_model(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Box<dyn Model>>;

    /// Fits the same model, starting from an earlier one on the same rows where that helps.
    fn refit_model(&self, dataset: &Dataset<'_>, _earlier: &dyn Model, context: &Context) -> Result<Box<dyn Model>> {
        self.fit_model(dataset, context)
    }

    /// Whether it fits the same model from its kernel's Gram matrix as from the rows, so that a
    /// search may compute that matrix once for many fits.
    fn needs_only_gram(&self) -> bool {
        false
    }

    /// Values of its own parameters that are worth searching on these data.
    fn grid(&self, _dataset: &Dataset<'_>) -> Grid {
        Grid::default()
    }
}

/// An estimator whose model has a known type.
pub trait Fit {
    /// The fitted model.
    type Model: Model;

    /// Fits a model on weighted rows, within a context.
    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Self::Model>;
}

/// An estimator that is known by name, to the program's `--model` and to the battery of tests.
#[derive(Debug)]
pub struct Registration {
    /// Its name.
    pub name: &'static str,
    /// What it is, in a line.
    pub summary: &'static str,
    /// Makes one with default parameters.
    pub default: fn() -> Box<dyn Estimator>,
}

inventory::collect!(Registration);

/// Every registered estimator, by name.
pub fn estimators() -> Vec<&'static Registration> {
    let mut all: Vec<_> = inventory::iter::<Registration>().collect();
    all.sort_by_key(|entry| entry.name);
    all
}

/// The registered estimator of this name, with default parameters.
pub fn estimator(name: &str) -> Result<Box<dyn Estimator>> {
    let all = estimators();
    let valid = || all.iter().map(|entry| entry.name).collect::<Vec<_>>().join(", ");
    let found = all.iter().find(|entry| entry.name.eq_ignore_ascii_case(&name.replace('_', "-")));
    found.map(|entry| (entry.default)()).ok_or_else(|| Error::Unknown {
        kind: "model",
        name: name.into(),
        valid: valid(),
    })
}

/// Registers a [`Fit`] type under a name, implements [`Estimator`] for it with any further
/// methods, and gives it the typed `fit` of its task. Unless it is `primal`, it has a `kernel`
/// field and gets `new`.
macro_rules! register {
    (primal $name:literal, $summary:literal, $type:ident, $task:ident $(, $($method:item)+)?) => {
        $crate::core::estimator::register! {
            @any $name, $summary, $type, $task,
            fn kernel(&self) -> Option<&mercer_kernels::AnyKernel> {
                None
            }
            $($($method)+)?
        }
    };
    ($name:literal, $summary:literal, $type:ident, $task:ident $(, $($method:item)+)?) => {
        $crate::core::estimator::register! {
            @any $name, $summary, $type, $task,
            fn kernel(&self) -> Option<&mercer_kernels::AnyKernel> {
                Some(&self.kernel)
            }
            $($($method)+)?
        }

        impl $type {
            /// The estimator with this kernel and default parameters.
            pub fn new(kernel: impl Into<mercer_kernels::AnyKernel>) -> Self {
                Self { kernel: kernel.into(), ..Self::default() }
            }
        }
    };
    (@any $name:literal, $summary:literal, $type:ident, $task:ident, $($method:item)+) => {
        inventory::submit! {
            $crate::Registration { name: $name, summary: $summary, default: || Box::new($type::default()) }
        }

        #[typetag::serde(name = $name)]
        impl $crate::Estimator for $type {
            fn task(&self) -> $crate::Task {
                $crate::Task::$task
            }

            fn fit_model(&self, dataset: &$crate::Dataset<'_>, context: &$crate::Context) -> $crate::Result<Box<dyn $crate::Model>> {
                Ok(Box::new($crate::Fit::fit_in(self, dataset, context)?))
            }

            $($method)+
        }

        impl $type {
            $crate::core::typed::typed_fit!($task);
        }
    };
}

/// Declares an estimator's struct from its fields and their defaults, with a setter for each.
macro_rules! parameters {
    ($(#[$doc:meta])* $type:ident { $($(#[$field_doc:meta])* $field:ident: $field_type:ty = $default:expr,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub struct $type {
            $($(#[$field_doc])* pub $field: $field_type,)*
        }

        impl Default for $type {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $type {
            $(
                $(#[$field_doc])*
                pub fn $field(mut self, $field: $crate::core::estimator::setting!($field, $field_type)) -> Self {
                    self.$field = $field.into();
                    self
                }
            )*
        }
    };
}

/// What a setter takes: the field's own type, so that a literal needs no suffix, or for centres
/// anything that gives them.
macro_rules! setting {
    (centers, $type:ty) => { impl Into<$type> };
    ($field:ident, $type:ty) => { $type };
}

pub(crate) use {parameters, register, setting};

impl dyn Estimator {
    /// The estimator's own type, if it is an `E`.
    pub fn downcast<E: Estimator>(&self) -> Option<&E> {
        (self as &dyn Any).downcast_ref()
    }

    /// The name of the estimator, or of the one at the end of a pipeline.
    pub fn name(&self) -> &'static str {
        self.downcast::<crate::Pipeline>().map_or(self.typetag_name(), |pipeline| pipeline.estimator().name())
    }
}

impl<E: Estimator> From<E> for Box<dyn Estimator> {
    fn from(estimator: E) -> Self {
        Box::new(estimator)
    }
}
