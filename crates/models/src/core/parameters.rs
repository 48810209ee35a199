//! Declared parameters: each has a name, a type, bounds and a default. Validation, the program's flags and
//! help, searches, Python and the battery all read these declarations.

use std::fmt;

use super::error::require;
use super::{Error, Kind, ParameterType, Result, Value};

/// The interval that a numeric parameter must lie in.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Bounds {
    /// The least and the greatest value, which are both allowed.
    pub range: [f64; 2],
    /// The interval in words, to follow "must be".
    pub words: &'static str,
}

impl Bounds {
    /// Finite and above 0.
    pub const POSITIVE: Self = Self::new(0f64.next_up(), f64::MAX, "a positive number");
    /// Above 0, or infinite.
    pub const POSITIVE_OR_INFINITE: Self = Self::new(0f64.next_up(), f64::INFINITY, "a positive number");
    /// Finite and not negative.
    pub const NON_NEGATIVE: Self = Self::new(0.0, f64::MAX, "a number from 0 up");
    /// Above 0 and at most 1.
    pub const FRACTION: Self = Self::new(0f64.next_up(), 1.0, "above 0 and at most 1");
    /// Between 0 and 1, and neither.
    pub const PROPER_FRACTION: Self = Self::new(0f64.next_up(), 1f64.next_down(), "above 0 and below 1");
    /// A count of one or more.
    pub const AT_LEAST_ONE: Self = Self::new(1.0, f64::MAX, "at least 1");

    /// From `least` to `most`, both included.
    pub const fn new(least: f64, most: f64, words: &'static str) -> Self {
        Self { range: [least, most], words }
    }

    /// An error unless each number in the parameter `name` is within the bounds.
    pub fn require(self, name: &str, value: &impl ParameterType) -> Result<()> {
        let [least, most] = self.range;
        match value.numbers().into_iter().find(|number| !(least..=most).contains(number)) {
            Some(number) => require(false, &written(name), self.words, number),
            None => Ok(()),
        }
    }
}

/// A field's name as the manual writes it: `c` is `C`.
fn written(name: &str) -> String {
    if name == "c" { "C".into() } else { name.into() }
}

/// One declared parameter, with its value.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Parameter {
    /// The name of its field.
    pub name: &'static str,
    /// What it means.
    pub help: &'static str,
    /// Its type.
    pub kind: Kind,
    /// The interval of its numbers, if it has one.
    pub bounds: Option<Bounds>,
    /// Its value unless it is set.
    pub default: Value,
    /// Its value now.
    pub value: Value,
}

impl Parameter {
    /// The declaration of a field that holds `value`.
    pub fn new<T: ParameterType>(
        name: &'static str,
        help: &'static str,
        bounds: Option<Bounds>,
        default: &T,
        value: &T,
    ) -> Self {
        Self { name, help: help.trim(), kind: T::KIND, bounds, default: default.to_value(), value: value.to_value() }
    }

    /// Whether `name` is a spelling of this one's, in any letter case and with `-` for `_`.
    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(&name.replace('-', "_"))
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, self.bounds) {
            (Kind::Number, Some(bounds)) => write!(f, "{}: {}", written(self.name), bounds.words)?,
            (kind, Some(bounds)) => write!(f, "{}: {kind} ({})", self.name, bounds.words)?,
            (kind, None) => write!(f, "{}: {kind}", self.name)?,
        }
        write!(f, "; default {}", self.default)
    }
}

/// Anything with declared parameters. [`parameters!`](crate::parameters) implements it.
pub trait Parameters {
    /// Each parameter, with its value.
    fn parameters(&self) -> Vec<Parameter> {
        Vec::new()
    }

    /// Sets the parameter with exactly this name. It is `false` if there is none, and an error if the
    /// value is of another type.
    fn assign(&mut self, _name: &str, _value: &Value) -> Result<bool> {
        Ok(false)
    }

    /// An error unless every parameter is within its bounds.
    fn validate(&self) -> Result<()> {
        Ok(())
    }
}

/// Sets the field `name` from a value, for an implementation of [`Parameters::assign`].
pub fn assign<T: ParameterType>(field: &mut T, name: &str, value: &Value) -> Result<bool> {
    let wrong = || Error::BadParameter { name: written(name), expected: T::KIND.to_string(), found: value.to_string() };
    *field = T::from_value(value)?.ok_or_else(wrong)?;
    Ok(true)
}

/// Declares an estimator or a step: a struct whose fields are its parameters, each with its help, its
/// default and any bounds. It gets `Default`, [`Parameters`] and a setter for each field.
///
/// ```
/// use mercer_models::toolkit::{Bounds, Parameters, parameters};
///
/// parameters! {
///     /// A mean that is shrunk towards zero.
///     Shrunk {
///         /// The share of the mean that is kept.
///         share: f64 = 0.9 => Bounds::FRACTION,
///     }
/// }
///
/// let error = Shrunk::default().share(2.0).validate().unwrap_err();
/// assert_eq!(error.to_string(), "`share` must be above 0 and at most 1, not 2");
/// ```
#[macro_export]
macro_rules! parameters {
    (
        $(#[$attribute:meta])*
        $type:ident { $($(#[doc = $help:expr])* $field:ident: $field_type:ty = $default:expr $(=> $bounds:expr)?,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub struct $type {
            $(
                $(#[doc = $help])*
                #[doc = concat!("\n Default: `", stringify!($default), "`.")]
                pub $field: $field_type,
            )*
        }

        impl Default for $type {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $type {
            $(
                $(#[doc = $help])*
                #[must_use]
                pub fn $field(mut self, $field: $crate::setter_type!($field, $field_type)) -> Self {
                    self.$field = $field.into();
                    self
                }
            )*
        }

        impl $crate::Parameters for $type {
            fn parameters(&self) -> Vec<$crate::Parameter> {
                let default = Self::default();
                vec![$($crate::Parameter::new(
                    stringify!($field),
                    concat!($($help),*),
                    None $(.or(Some($bounds)))?,
                    &default.$field,
                    &self.$field,
                )),*]
            }

            fn assign(&mut self, name: &str, value: &$crate::Value) -> $crate::Result<bool> {
                match name {
                    $(stringify!($field) => $crate::toolkit::assign(&mut self.$field, name, value),)*
                    _ => Ok(false),
                }
            }

            fn validate(&self) -> $crate::Result<()> {
                $($($crate::Bounds::require($bounds, stringify!($field), &self.$field)?;)?)*
                Ok(())
            }
        }
    };
}

/// What a setter takes: the field's own type, so that a literal needs no suffix, or for centers
/// anything that gives them.
#[doc(hidden)]
#[macro_export]
macro_rules! setter_type {
    (centers, $type:ty) => { impl Into<$type> };
    ($field:ident, $type:ty) => { $type };
}
