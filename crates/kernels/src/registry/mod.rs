//! The list of linked kernels and feature maps, with their declared parameters.
//!
//! typetag can load a kernel by name but cannot list them, and serde knows no ranges. So each
//! kernel also declares its parameters here. Validation, the parser, help, grid search and the
//! property tests all read these declarations; none of them has a list of kernels.

pub(crate) mod tree;

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Sample};

/// How many levels deep kernels and feature maps may be nested.
pub const MAX_DEPTH: usize = 32;

/// How many feature maps one kernel or map may hold. Those in a chain each take a stack frame.
pub const MAX_MAPS: usize = 1024;

/// As much of a user's text as an error quotes.
fn abridged(text: &str) -> String {
    const KEPT: usize = 200;
    text.char_indices().nth(KEPT).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// Declares a kernel: its typetag name, its formula in words, and a [`Param`] for each field.
#[macro_export]
macro_rules! declare_kernel {
    ($($declaration:tt)*) => { $crate::declare!(Kernel, $($declaration)*); };
}

/// Declares a feature map, in the same way as [`declare_kernel!`].
#[macro_export]
macro_rules! declare_map {
    ($($declaration:tt)*) => { $crate::declare!(Map, $($declaration)*); };
}

#[doc(hidden)]
#[macro_export]
macro_rules! declare {
    ($kind:ident, $name:literal, $formula:literal $(, $param:expr)* $(,)?) => {
        $crate::inventory::submit! {
            $crate::registry::Declaration {
                kind: $crate::registry::Kind::$kind,
                name: $name,
                formula: $formula,
                params: &const { [$($param),*] },
            }
        }
    };
}

/// What is being declared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A [`Kernel`](crate::Kernel).
    Kernel,
    /// A [`FeatureMap`](crate::FeatureMap).
    Map,
}

impl Kind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Map => "feature map",
        }
    }
}

/// One linked kernel or feature map.
#[derive(Debug)]
pub struct Declaration {
    /// Which of the two it is.
    pub kind: Kind,
    /// Its name in expressions and model files.
    pub name: &'static str,
    /// Its formula, for help.
    pub formula: &'static str,
    /// Its parameters, in the order of positional arguments.
    pub params: &'static [Param],
}

inventory::collect!(Declaration);

/// One declared parameter.
#[derive(Debug, Clone, Copy)]
pub struct Param {
    /// The name of the struct's field.
    pub name: &'static str,
    /// The values that it may take.
    pub domain: Domain,
    /// What holds when it is not given.
    pub fallback: Fallback,
}

/// The values that a parameter may take.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Domain {
    /// Any finite number.
    Real,
    /// A finite number above 0.
    Positive,
    /// A finite number from 0 up.
    NonNegative,
    /// A number above 0 and at most 1.
    Fraction,
    /// A whole number in this range, ends included.
    Whole(u64, u64),
    /// One of these numbers.
    OneOf(&'static [f64]),
    /// A string.
    Text,
    /// A kernel or a feature map.
    Part(Kind),
    /// A list of one or more values.
    List(&'static Domain),
}

/// What holds when a parameter is not given.
#[derive(Debug, Clone, Copy)]
pub enum Fallback {
    /// It must be given.
    Required,
    /// This value.
    Value(f64),
    /// A value drawn from the training data. The field's type is [`Auto`].
    Auto(fn(&Sample<'_>) -> f64),
    /// A list drawn from the training data. The field is an `Option`, which is `None` until then.
    AutoList(fn(&Sample<'_>) -> Vec<f64>),
    /// It is no field but another way to give the named one, through this conversion.
    Alias(&'static str, fn(f64) -> f64),
}

impl Param {
    /// A parameter with a default.
    pub const fn new(name: &'static str, domain: Domain, default: f64) -> Self {
        Self { name, domain, fallback: Fallback::Value(default) }
    }

    /// A positive number with a default.
    pub const fn positive(name: &'static str, default: f64) -> Self {
        Self::new(name, Domain::Positive, default)
    }

    /// A whole number from `least` to `most`, with a default.
    pub const fn whole(name: &'static str, least: u64, most: u64, default: u64) -> Self {
        Self::new(name, Domain::Whole(least, most), default as f64)
    }

    /// A positive number that `rule` draws from the training data unless it is given.
    pub const fn auto(name: &'static str, rule: fn(&Sample<'_>) -> f64) -> Self {
        Self { name, domain: Domain::Positive, fallback: Fallback::Auto(rule) }
    }

    /// A parameter that must be given.
    pub const fn required(name: &'static str, domain: Domain) -> Self {
        Self { name, domain, fallback: Fallback::Required }
    }

    /// Another way to give the positive parameter `of`.
    pub const fn alias(name: &'static str, of: &'static str, convert: fn(f64) -> f64) -> Self {
        Self { name, domain: Domain::Positive, fallback: Fallback::Alias(of, convert) }
    }
}

/// A number that is given, or else drawn from the training data when the kernel is bound.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Auto(pub Option<f64>);

impl Auto {
    /// The value. Nothing evaluates a kernel before it is bound, so there is one.
    #[inline(always)]
    pub fn get(self) -> f64 {
        self.0.unwrap_or(f64::NAN)
    }
}

impl From<f64> for Auto {
    fn from(value: f64) -> Self {
        Self(Some(value))
    }
}

impl Serialize for Auto {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            // JSON values turn these into null, which would read as "automatic".
            Some(value) if !value.is_finite() => serializer.collect_str(&value),
            value => value.serialize(serializer),
        }
    }
}

/// One numeric parameter of one kernel, which may be a composition.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Setting {
    /// Its name: `rbf.gamma`, `rbf#2.gamma` for a second `rbf`, `length_scales.scales[0]` in a list.
    pub name: String,
    /// The values that it may take.
    pub domain: Domain,
    /// Its value; `None` while it is automatic.
    pub value: Option<f64>,
}

/// Everything of one kind that is linked into the program, by name.
pub fn all(kind: Kind) -> Vec<&'static Declaration> {
    let mut found: Vec<_> = inventory::iter::<Declaration>().filter(|entry| entry.kind == kind).collect();
    found.sort_by_key(|entry| entry.name);
    found
}

/// The one declaration of a name. The error suggests the nearest name.
pub fn find(kind: Kind, name: &str) -> Result<&'static Declaration> {
    let mut found = inventory::iter::<Declaration>().filter(|entry| entry.kind == kind && entry.name == name);
    match (found.next(), found.next()) {
        (Some(declaration), None) => Ok(declaration),
        (Some(_), Some(_)) => Err(Error::DuplicateTag { kind: kind.noun(), name: name.into() }),
        (None, _) => {
            let name = abridged(name);
            let hint = nearest(&name, all(kind).iter().map(|entry| entry.name));
            let hint = hint.map_or(String::new(), |near| format!(" (did you mean `{near}`?)"));
            Err(Error::Unknown { kind: kind.noun(), name, hint })
        }
    }
}

/// The candidate that `name` most resembles, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        strsim::jaro_winkler(&name, &candidate).max(strsim::normalized_damerau_levenshtein(&name, &candidate) + 0.1)
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|entry| entry.0 > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|entry| entry.1)
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real => write!(f, "a finite number"),
            Self::Positive => write!(f, "a positive number"),
            Self::NonNegative => write!(f, "a number from 0 up"),
            Self::Fraction => write!(f, "a number above 0 and at most 1"),
            Self::Whole(least, most) => write!(f, "a whole number from {least} to {most}"),
            Self::OneOf(values) => write!(f, "one of {values:?}"),
            Self::Text => write!(f, "a string in double quotes"),
            Self::Part(kind) => write!(f, "a {}", kind.noun()),
            Self::List(item) => write!(f, "a list [...] in which each item is {item}"),
        }
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.domain)?;
        match self.fallback {
            Fallback::Required => Ok(()),
            Fallback::Value(value) => write!(f, "; default {value}"),
            Fallback::Auto(_) | Fallback::AutoList(_) => write!(f, "; by default drawn from the data"),
            Fallback::Alias(of, _) => write!(f, "; in place of {of}"),
        }
    }
}
