//! The values of parameters, and the Rust types that can hold one.

use std::fmt;

use mercer_kernels::AnyKernel;

use super::{Centers, ClassWeights, Result};

/// The value of a parameter that is read or set by name.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Value {
    Number(f64),
    Flag(bool),
    /// A choice such as `balanced` or `all`, a list such as `1,10`, or a kernel expression.
    Word(String),
    List(Vec<Value>),
    Kernel(AnyKernel),
    ClassWeights(ClassWeights),
    Centers(Centers),
}

macro_rules! value_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::$variant(value)
            }
        }
    )*};
}

value_from!(f64 => Number, bool => Flag, AnyKernel => Kernel, ClassWeights => ClassWeights, Centers => Centers);

/// Text as it is typed: a number, `true` or `false`, or else a word.
impl From<&str> for Value {
    fn from(text: &str) -> Self {
        let text = text.trim();
        match (text.parse(), text.to_lowercase().parse()) {
            (Ok(number), _) => Self::Number(number),
            (_, Ok(flag)) => Self::Flag(flag),
            _ => Self::Word(text.into()),
        }
    }
}

impl Value {
    /// Whether it is this word, in any letter case.
    pub fn is_word(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own.eq_ignore_ascii_case(word))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Word(word) => write!(f, "{word}"),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(",")),
            Self::Kernel(kernel) => write!(f, "{kernel}"),
            Self::ClassWeights(weights) => write!(f, "{weights}"),
            Self::Centers(centers) => write!(f, "{centers}"),
        }
    }
}

/// The type of a parameter.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Kind {
    Number,
    Whole,
    /// A whole number, or `all`.
    WholeOrAll,
    Flag,
    Text,
    /// A name with a low and a high value.
    Interval,
    /// One of these words.
    Choice(&'static [&'static str]),
    List(&'static Kind),
    Kernel,
    ClassWeights,
    Centers,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Number => "a number",
            Self::Whole => "a whole number",
            Self::WholeOrAll | Self::Centers => "a whole number, or `all`",
            Self::Flag => "true or false",
            Self::Text => "a name",
            Self::Interval | Self::List(Self::Interval) => "name:low:high, such as gamma:0.1:10",
            Self::Choice(words) => return write!(f, "one of {}", words.join(", ")),
            Self::List(Self::Text) => "a list of names, such as a,b",
            Self::List(_) => "a list of numbers, such as 1,10",
            Self::Kernel => "a kernel",
            Self::ClassWeights => "none, balanced or a weight for each class",
        })
    }
}

/// A Rust type that a field of [`parameters!`](crate::parameters) may have.
pub trait ParameterType: Sized {
    /// How it is described and typed.
    const KIND: Kind;

    /// Its value.
    fn to_value(&self) -> Value;

    /// `None` if the value is of another kind.
    fn from_value(value: &Value) -> Result<Option<Self>>;

    /// The numbers that a parameter's bounds apply to.
    fn numbers(&self) -> Vec<f64> {
        Vec::new()
    }
}

impl ParameterType for f64 {
    const KIND: Kind = Kind::Number;

    fn to_value(&self) -> Value {
        Value::Number(*self)
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(if let Value::Number(number) = value { Some(*number) } else { None })
    }

    fn numbers(&self) -> Vec<f64> {
        vec![*self]
    }
}

impl ParameterType for usize {
    const KIND: Kind = Kind::Whole;

    fn to_value(&self) -> Value {
        Value::Number(*self as f64)
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(f64::from_value(value)?
            .filter(|number| *number >= 0.0 && number.fract() == 0.0)
            .map(|number| number as usize))
    }

    fn numbers(&self) -> Vec<f64> {
        vec![*self as f64]
    }
}

impl ParameterType for Option<usize> {
    const KIND: Kind = Kind::WholeOrAll;

    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Word("all".into()), usize::to_value)
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        if value.is_word("all") { Ok(Some(None)) } else { Ok(usize::from_value(value)?.map(Some)) }
    }

    fn numbers(&self) -> Vec<f64> {
        self.iter().map(|&count| count as f64).collect()
    }
}

impl ParameterType for bool {
    const KIND: Kind = Kind::Flag;

    fn to_value(&self) -> Value {
        Value::Flag(*self)
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(if let Value::Flag(flag) = value { Some(*flag) } else { None })
    }
}

impl ParameterType for String {
    const KIND: Kind = Kind::Text;

    fn to_value(&self) -> Value {
        Value::Word(self.clone())
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(if let Value::Word(word) = value { Some(word.clone()) } else { None })
    }
}

impl<T: ParameterType> ParameterType for Vec<T> {
    const KIND: Kind = Kind::List(&T::KIND);

    fn to_value(&self) -> Value {
        Value::List(self.iter().map(T::to_value).collect())
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        let items = match value {
            Value::List(items) => items.clone(),
            Value::Word(text) => {
                // The name of an item in a kernel's list, such as `scales[0]`, ends in a bracket of its own.
                let inner = text.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(text);
                inner.split(',').filter(|_| !inner.is_empty()).map(Value::from).collect()
            }
            single => vec![single.clone()],
        };
        items.iter().map(T::from_value).collect()
    }

    fn numbers(&self) -> Vec<f64> {
        self.iter().flat_map(T::numbers).collect()
    }
}

impl ParameterType for AnyKernel {
    const KIND: Kind = Kind::Kernel;

    fn to_value(&self) -> Value {
        Value::Kernel(self.clone())
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(match value {
            Value::Kernel(kernel) => Some(kernel.clone()),
            Value::Word(expression) => Some(expression.parse()?),
            _ => None,
        })
    }
}

impl ParameterType for ClassWeights {
    const KIND: Kind = Kind::ClassWeights;

    fn to_value(&self) -> Value {
        Value::ClassWeights(self.clone())
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(match value {
            Value::ClassWeights(weights) => Some(weights.clone()),
            _ if value.is_word("none") => Some(Self::None),
            _ => value.is_word("balanced").then_some(Self::Balanced),
        })
    }
}

impl ParameterType for Centers {
    const KIND: Kind = Kind::Centers;

    fn to_value(&self) -> Value {
        Value::Centers(self.clone())
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok(match value {
            Value::Centers(centers) => Some(centers.clone()),
            _ => Option::<usize>::from_value(value)?.map(|count| count.map_or(Self::All, Self::Uniform)),
        })
    }
}
