//! An estimator's parameters by name, reached through its serialised form.

use std::fmt;

use ciborium::Value as Tree;
use mercer_kernels::AnyKernel;

use crate::{ClassWeights, Error, Estimator, Result};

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
    /// The names of its own parameters, and of those of a pipeline's steps.
    pub fn parameter_names(&self) -> Vec<String> {
        let (mut tree, mut found) = (to_tree(self).unwrap_or(Tree::Null), Vec::new());
        fields(&mut tree, &mut found);
        found.into_iter().map(|field| field.0).collect()
    }

    /// A copy with several parameters changed, as by `with`. A new kernel is set first, since it
    /// would otherwise undo the changes to its own parameters.
    pub fn with_all(&self, settings: impl IntoIterator<Item = (String, Value)>) -> Result<Box<dyn Estimator>> {
        let mut settings = Vec::from_iter(settings);
        settings.sort_by_key(|setting| !setting.0.eq_ignore_ascii_case("kernel"));
        settings.into_iter().try_fold(self.duplicate()?, |estimator, (name, value)| estimator.with(&name, value))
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
}
