//! What every estimator can do, and the list of them.

use std::any::Any;
use std::fmt::Debug;

use dyn_clone::DynClone;
use mercer_kernels::AnyKernel;

use super::{Context, Dataset, Error, Grid, Model, Parameters, Pipeline, Result, Task, Value};

/// The parameters of a model that is yet to be fitted.
pub trait Estimator: Parameters + DynClone + Any + Debug + Send + Sync {
    /// The name that it is registered under, or that of the estimator at the end of a pipeline.
    fn name(&self) -> &'static str;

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

    /// The loss by which one of its predictions should be judged, if the usual metrics would mislead.
    fn loss(&self, _truth: f64, _predicted: f64) -> Option<f64> {
        None
    }

    /// Itself, if it is a pipeline.
    fn pipeline(&self) -> Option<&Pipeline> {
        None
    }
}

dyn_clone::clone_trait_object!(Estimator);

/// An estimator whose model has a known type.
pub trait Fit: Parameters {
    /// The fitted model.
    type Model: Model;

    /// Solves the estimator's problem. Its parameters are within their bounds: callers use [`Fit::fit_in`].
    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Self::Model>;

    /// Fits a model on weighted rows, within a context.
    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Self::Model> {
        self.validate()?;
        self.train(dataset, context)
    }
}

/// An estimator that is known by name, to the program, Python and the battery.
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
#[macro_export]
macro_rules! register {
    (primal $name:literal, $summary:literal, $type:ident, $task:ident $(, $($method:item)+)?) => {
        $crate::register! {
            @any $name, $summary, $type, $task,
            fn kernel(&self) -> Option<&$crate::kernels::AnyKernel> {
                None
            }
            $($($method)+)?
        }
    };
    ($name:literal, $summary:literal, $type:ident, $task:ident $(, $($method:item)+)?) => {
        $crate::register! {
            @any $name, $summary, $type, $task,
            fn kernel(&self) -> Option<&$crate::kernels::AnyKernel> {
                Some(&self.kernel)
            }
            $($($method)+)?
        }

        impl $type {
            /// The estimator with this kernel and default parameters.
            pub fn new(kernel: impl Into<$crate::kernels::AnyKernel>) -> Self {
                Self { kernel: kernel.into(), ..Self::default() }
            }
        }
    };
    (@any $name:literal, $summary:literal, $type:ident, $task:ident, $($method:item)+) => {
        $crate::kernels::inventory::submit! {
            $crate::Registration { name: $name, summary: $summary, default: || Box::new($type::default()) }
        }

        impl $crate::Estimator for $type {
            fn name(&self) -> &'static str {
                $name
            }

            fn task(&self) -> $crate::Task {
                $crate::Task::$task
            }

            fn fit_model(&self, dataset: &$crate::Dataset<'_>, context: &$crate::Context) -> $crate::Result<Box<dyn $crate::Model>> {
                Ok(Box::new($crate::Fit::fit_in(self, dataset, context)?))
            }

            $($method)+
        }

        impl $type {
            $crate::typed_fit!($task);
        }
    };
}

impl dyn Estimator {
    /// The estimator's own type, if it is an `E`.
    pub fn downcast<E: Estimator>(&self) -> Option<&E> {
        (self as &dyn Any).downcast_ref()
    }

    /// The estimator at the end of a pipeline, or this one.
    pub fn last(&self) -> &dyn Estimator {
        self.pipeline().map_or(self, |pipeline| pipeline.estimator().last())
    }

    /// A copy.
    pub fn duplicate(&self) -> Box<dyn Estimator> {
        dyn_clone::clone_box(self)
    }

    /// The names of its own parameters, and of those of a pipeline's steps.
    pub fn parameter_names(&self) -> Vec<String> {
        self.parameters().iter().map(|parameter| parameter.name.into()).collect()
    }

    /// A copy with one parameter changed.
    ///
    /// `name` is one of its own, such as `C`, or one of its kernel's, such as `gamma`. Write
    /// `kernel.alpha` for the kernel's where both have the name.
    pub fn with(&self, name: &str, value: impl Into<Value>) -> Result<Box<dyn Estimator>> {
        self.with_all([(name.into(), value.into())])
    }

    /// A copy with several parameters changed, as by `with`. A new kernel is set first, since it
    /// would otherwise undo the changes to its own parameters.
    pub fn with_all(&self, settings: impl IntoIterator<Item = (String, Value)>) -> Result<Box<dyn Estimator>> {
        let mut settings = Vec::from_iter(settings);
        settings.sort_by_key(|setting| !setting.0.eq_ignore_ascii_case("kernel"));
        let mut copy = self.duplicate();
        for (name, value) in settings {
            copy.set(&name, &value)?;
        }
        Ok(copy)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<()> {
        if self.assign(&name.to_lowercase().replace('-', "_"), value)? {
            return Ok(());
        }
        if let (Some(kernel), Value::Number(number)) = (self.kernel(), value) {
            match kernel.with(name.strip_prefix("kernel.").unwrap_or(name), *number) {
                Err(mercer_kernels::Error::UnknownParameter { .. }) => {}
                changed => return self.assign("kernel", &changed?.into()).map(drop),
            }
        }
        let mut valid = self.parameter_names();
        valid.extend(self.kernel().into_iter().flat_map(AnyKernel::parameters).map(|setting| setting.name));
        Err(Error::UnknownParameter { owner: self.name().into(), name: name.into(), valid: valid.join(", ") })
    }
}

impl<E: Estimator> From<E> for Box<dyn Estimator> {
    fn from(estimator: E) -> Self {
        Box::new(estimator)
    }
}
