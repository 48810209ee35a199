//! What every estimator can do, the list of them, and their parameters by name.

use std::any::Any;
use std::fmt::{self, Debug};

use ciborium::Value as Tree;
use mercer_kernels::AnyKernel;

use crate::selection::Grid;
use crate::{ClassWeights, Context, Dataset, Error, Model, Result, Task};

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
        $crate::estimator::register! {
            @any $name, $summary, $type, $task,
            fn kernel(&self) -> Option<&mercer_kernels::AnyKernel> {
                None
            }
            $($($method)+)?
        }
    };
    ($name:literal, $summary:literal, $type:ident, $task:ident $(, $($method:item)+)?) => {
        $crate::estimator::register! {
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
            $crate::typed::typed_fit!($task);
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
                pub fn $field(mut self, $field: $crate::estimator::setting!($field, $field_type)) -> Self {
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

/// The value of a parameter that is set by name.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Value {
    Number(f64),
    Flag(bool),
    /// A choice such as `balanced` or `all`, a list such as `1,10`, or a kernel expression.
    Word(String),
    Kernel(AnyKernel),
    ClassWeights(ClassWeights),
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from!(f64 => Number, bool => Flag, AnyKernel => Kernel, ClassWeights => ClassWeights);

/// Text as it is typed: a number, `true` or `false`, or else a word.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        let text = text.trim();
        text.parse()
            .map(Self::Number)
            .or(text.parse().map(Self::Flag))
            .unwrap_or_else(|_: std::str::ParseBoolError| Self::Word(text.into()))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Word(word) => write!(f, "{word}"),
            Self::Kernel(kernel) => write!(f, "{kernel}"),
            Self::ClassWeights(weights) => write!(f, "{}", format!("{weights:?}").to_lowercase()),
        }
    }
}

fn to_tree(value: &(impl serde::Serialize + ?Sized)) -> Result<Tree> {
    Tree::serialized(value).map_err(|error| Error::Unsupported(format!("the estimator cannot be serialised: {error}")))
}

/// The parameters in a serialised estimator, with those of the steps before it first.
fn fields<'t>(tree: &'t mut Tree, found: &mut Vec<(String, &'t mut Tree)>) {
    let Some([(_, Tree::Map(entries))]) = tree.as_map_mut().map(Vec::as_mut_slice) else { return };
    for (key, value) in entries {
        match key.as_text().unwrap_or_default() {
            "estimator" => fields(value, found),
            "steps" => value.as_array_mut().into_iter().flatten().for_each(|step| fields(step, found)),
            name => found.push((name.into(), value)),
        }
    }
}

impl dyn Estimator {
    /// The estimator's own type, if it is an `E`.
    pub fn downcast<E: Estimator>(&self) -> Option<&E> {
        (self as &dyn Any).downcast_ref()
    }

    /// The names of its own parameters, and of those of a pipeline's steps.
    pub fn parameter_names(&self) -> Vec<String> {
        let (mut tree, mut found) = (to_tree(self).unwrap_or(Tree::Null), Vec::new());
        fields(&mut tree, &mut found);
        found.into_iter().map(|field| field.0).collect()
    }

    /// A copy with one parameter changed.
    ///
    /// `name` is one of its own, such as `C`, or one of its kernel's, such as `gamma`. Write
    /// `kernel.alpha` for the kernel's where both have the name.
    pub fn with(&self, name: &str, value: impl Into<Value>) -> Result<Box<dyn Estimator>> {
        let value = value.into();
        let (mut tree, mut found) = (to_tree(self)?, Vec::new());
        fields(&mut tree, &mut found);
        let wanted = name.to_lowercase().replace('-', "_");
        let mut places = (0..found.len()).filter(|&place| found[place].0 == wanted);
        // In a pipeline, the kernel is the first one, as `kernel()` has it; any other name is the last.
        let Some(place) = (if wanted == "kernel" { places.next() } else { places.next_back() }) else {
            let valid = found.iter().map(|field| field.0.clone());
            let valid =
                valid.chain(self.kernel().into_iter().flat_map(AnyKernel::parameters).map(|setting| setting.name));
            let unknown = Error::UnknownParameter {
                owner: self.name().into(),
                name: name.into(),
                valid: valid.collect::<Vec<_>>().join(", "),
            };
            let (Some(kernel), Value::Number(number)) = (self.kernel(), value) else { return Err(unknown) };
            return match kernel.with(name.strip_prefix("kernel.").unwrap_or(name), number) {
                Err(mercer_kernels::Error::UnknownParameter { .. }) => Err(unknown),
                changed => self.with("kernel", changed?),
            };
        };
        let slot = &mut *found[place].1;
        let expected = match slot {
            Tree::Float(_) => "a number",
            Tree::Integer(_) | Tree::Null => "a whole number",
            Tree::Bool(_) => "true or false",
            Tree::Array(_) => "a list of numbers, such as 1,10",
            _ if wanted == "class_weights" => "none, balanced or a weight for each class",
            _ => "of the kind that its documentation gives",
        };
        let whole_or_float = |number: f64, is_float: bool| {
            if !is_float && number.fract() == 0.0 && number >= 0.0 {
                Tree::from(number as u64)
            } else {
                Tree::Float(number)
            }
        };
        let list = slot.as_array().and_then(|items| {
            let (text, is_float) = (value.to_string(), items.first().is_some_and(Tree::is_float));
            let numbers = text.trim_matches(['[', ']']).split(',').map(|item| item.trim().parse().ok());
            numbers.map(|number| Some(whole_or_float(number?, is_float))).collect()
        });
        *slot = match &value {
            _ if list.is_some() => Tree::Array(list.unwrap_or_default()),
            Value::Word(word) if word == "all" && (slot.is_integer() || slot.is_null()) => Tree::Null,
            Value::Number(number) => whole_or_float(*number, slot.is_float()),
            Value::Flag(flag) => Tree::Bool(*flag),
            Value::Word(expression) if wanted == "kernel" => to_tree(&expression.parse::<AnyKernel>()?)?,
            Value::Word(word) => Tree::Text(word.to_lowercase()),
            Value::Kernel(kernel) => kernel.validate().map_err(Error::from).and_then(|()| to_tree(kernel))?,
            Value::ClassWeights(weights) => to_tree(weights)?,
        };
        tree.deserialized().map_err(|_| Error::BadParameter {
            name: name.into(),
            expected: expected.into(),
            found: value.to_string(),
        })
    }

    /// A copy.
    pub fn duplicate(&self) -> Result<Box<dyn Estimator>> {
        to_tree(self)?
            .deserialized()
            .map_err(|error| Error::Unsupported(format!("the estimator cannot be copied: {error}")))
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
