//! How a kernel describes itself.
//!
//! A [`Form`] is a small tree. Its leaves measure a pair of rows, and its branches combine and
//! map what the leaves give. The constructors are generic, so each has already compiled its
//! formula into a loop over a tile: the Gram engine makes one virtual call a tile and none an entry.

pub(crate) mod loops;
pub(crate) mod pair;
pub(crate) mod slopes;

use std::fmt;
use std::sync::Arc;

use loops::Compiled;
pub use pair::feature_key;

use crate::{AnyMap, Real, Result, Shape};

/// A function of one number, such as a squared distance, written once for every precision.
pub trait Formula: Clone + Send + Sync + 'static {
    /// The value at `statistic`. Mark it `#[inline(always)]` so that it joins the vectorised loop.
    fn at<T: Real>(&self, statistic: T) -> T;
}

/// A function of one coordinate of each of two rows, to be summed over the coordinates.
pub trait Term: Clone + Send + Sync + 'static {
    /// `sum` plus the term for `x` and `z`. Mark it `#[inline(always)]`.
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T;
}

/// A function of k(x, z) and of a size for each row that follows from k(x, x).
pub trait Ratio: Clone + Send + Sync + 'static {
    /// The size of a row x, from k(x, x). It is computed once a row.
    fn size(&self, own: f64) -> f64;
    /// The value, from k(x, z) and the two sizes. Mark it `#[inline(always)]`.
    fn at<T: Real>(&self, value: T, x_size: T, z_size: T) -> T;
}

/// A function of two dense rows.
pub type RowsFn = dyn Fn(&[f64], &[f64]) -> f64 + Send + Sync;
/// A function of two strings.
pub type TextFn = dyn Fn(&[char], &[char]) -> f64 + Send + Sync;
/// Appends a string's features as (key, value). Values with equal keys are added up.
pub type FeaturesFn = dyn Fn(&[char], &mut Vec<(u64, f64)>) + Send + Sync;

/// A number measured on a pair of rows.
#[derive(Clone)]
pub enum Measure {
    /// x · z.
    Dot,
    /// The sum of (x_k - z_k)².
    SquaredDistance,
    /// The sum of |x_k - z_k|.
    L1Distance,
    /// The sum of a [`Term`].
    Terms(Arc<dyn Compiled>),
    /// Any function of two rows.
    Rows(Arc<RowsFn>),
    /// Any function of two strings.
    Text(Arc<TextFn>),
    /// The dot product of two strings' features.
    TextFeatures(Arc<FeaturesFn>),
}

/// What a kernel needs of a column. A later variant is stricter about scaling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ColumnNeed {
    /// It may be centered and rescaled.
    Any,
    /// Negative values are refused, and the kernel is defined on counts or shares, so it keeps its units too.
    NonNegative,
    /// It must stay in its own units.
    OriginalUnits,
}

/// A kernel's description of how to compute it. Build one with the constructors.
#[derive(Clone)]
pub enum Form {
    /// The same value for every pair.
    Constant(f64),
    /// A measure of the pair.
    Measure(Measure),
    /// A [`Formula`] of another form.
    Mapped(Box<Form>, Arc<dyn Compiled>),
    /// A [`Ratio`] of another form.
    Relative(Box<Form>, Arc<dyn Compiled>),
    /// The sum of one or more forms.
    Sum(Vec<Form>),
    /// The product of one or more forms.
    Product(Vec<Form>),
    /// Another form, on rows that went through a feature map.
    After(Box<Form>, AnyMap),
    /// Another form, which needs something of its columns.
    Needs(Box<Form>, ColumnNeed),
    /// Another form, which is not positive semi-definite.
    Indefinite(Box<Form>),
}

impl Form {
    /// A formula of the dot product.
    pub fn dot(formula: &impl Formula) -> Self {
        Self::Measure(Measure::Dot).map(formula)
    }

    /// A formula of the squared Euclidean distance.
    pub fn radial(formula: &impl Formula) -> Self {
        Self::Measure(Measure::SquaredDistance).map(formula)
    }

    /// A formula of the L1 distance.
    pub fn manhattan(formula: &impl Formula) -> Self {
        Self::Measure(Measure::L1Distance).map(formula)
    }

    /// The sum of a term over the coordinates.
    pub fn terms(term: &impl Term) -> Self {
        Self::Measure(Measure::Terms(Arc::new(loops::OfTerm(term.clone()))))
    }

    /// Any function of two rows: the easy way in, at the cost of one call an entry.
    pub fn rows(function: impl Fn(&[f64], &[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self::Measure(Measure::Rows(Arc::new(function)))
    }

    /// Any function of two strings.
    pub fn text(function: impl Fn(&[char], &[char]) -> f64 + Send + Sync + 'static) -> Self {
        Self::Measure(Measure::Text(Arc::new(function)))
    }

    /// The dot product of features that are extracted once a string; see [`feature_key`].
    pub fn text_features(extract: impl Fn(&[char], &mut Vec<(u64, f64)>) + Send + Sync + 'static) -> Self {
        Self::Measure(Measure::TextFeatures(Arc::new(extract)))
    }

    /// A formula of this form's value.
    pub fn map(self, formula: &impl Formula) -> Self {
        Self::Mapped(Box::new(self), Arc::new(loops::OfFormula(formula.clone())))
    }

    /// This form's value relative to each row's value with itself.
    pub fn relative(self, ratio: &impl Ratio) -> Self {
        Self::Relative(Box::new(self), Arc::new(loops::OfRatio(ratio.clone())))
    }

    /// This form on rows that went through `map`.
    pub fn after(self, map: impl Into<AnyMap>) -> Self {
        Self::After(Box::new(self), map.into())
    }

    /// Refuses negative input, and keeps default scaling away from it.
    pub fn non_negative(self) -> Self {
        Self::Needs(Box::new(self), ColumnNeed::NonNegative)
    }

    /// Keeps default scaling away from the input.
    pub fn original_units(self) -> Self {
        Self::Needs(Box::new(self), ColumnNeed::OriginalUnits)
    }

    /// Says that the kernel is not positive semi-definite. Compositions inherit that.
    pub fn indefinite(self) -> Self {
        Self::Indefinite(Box::new(self))
    }

    /// The forms directly below this one.
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Constant(_) | Self::Measure(_) => &[],
            Self::Sum(parts) | Self::Product(parts) => parts,
            Self::Mapped(inner, _)
            | Self::Relative(inner, _)
            | Self::After(inner, _)
            | Self::Needs(inner, _)
            | Self::Indefinite(inner) => std::slice::from_ref(inner),
        }
    }

    /// Whether no part is marked indefinite.
    pub fn is_psd(&self) -> bool {
        !matches!(self, Self::Indefinite(_)) && self.parts().iter().all(Self::is_psd)
    }

    /// Whether this is the plain dot product.
    pub fn is_linear(&self) -> bool {
        matches!(self, Self::Measure(Measure::Dot))
    }

    /// An error unless the form can take rows of this shape.
    pub fn accept(&self, shape: Shape) -> Result<()> {
        match self {
            Self::Measure(Measure::Text(_) | Measure::TextFeatures(_)) => shape.require_text(),
            Self::Measure(_) => shape.width().map(drop),
            Self::After(inner, map) => inner.accept(Shape::Numbers(map.width(shape)?)),
            _ => self.parts().iter().try_for_each(|part| part.accept(shape)),
        }
    }

    /// The strictest need that any part has of each of `width` columns.
    pub fn column_needs(&self, width: usize) -> Result<Vec<ColumnNeed>> {
        let own = if let Self::Needs(_, need) = self { *need } else { ColumnNeed::Any };
        let mut needs = vec![own; width];
        let mut raise = |column: usize, need: ColumnNeed| needs[column] = needs[column].max(need);
        if let Self::After(inner, map) = self {
            let mapped = inner.column_needs(map.width(Shape::Numbers(width))?)?;
            for (output, need) in mapped.into_iter().enumerate().filter(|&(_, need)| need != ColumnNeed::Any) {
                match map.source_column(output) {
                    Some(column) => raise(column, need),
                    None => (0..width).for_each(|column| raise(column, need)),
                }
            }
        } else {
            for part in self.parts() {
                part.column_needs(width)?.into_iter().enumerate().for_each(|(column, need)| raise(column, need));
            }
        }
        Ok(needs)
    }
}

impl fmt::Debug for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Form").field(&self.parts()).finish()
    }
}
