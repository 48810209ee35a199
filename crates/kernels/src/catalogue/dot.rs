//! Kernels built on the dot product.

use serde::{Deserialize, Serialize};

use super::GAMMA;
use crate::form::Measure;
use crate::maps::{Identity, Monomials, UnitNorm, Value};
use crate::registry::Domain;
use crate::{AnyMap, Auto, Error, Form, Formula, Kernel, Param, Ratio, Real, Result, Sample, declare_kernel};

/// x · z.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Linear {}

declare_kernel!("linear", "x.z");

#[typetag::serde(name = "linear")]
impl Kernel for Linear {
    fn form(&self) -> Form {
        Form::Measure(Measure::Dot)
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        AnyMap::checked(Identity {}, sample)
    }
}

/// (gamma x · z + coef0)^degree. A negative `coef0` makes it indefinite.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Polynomial {
    pub degree: u32,
    pub gamma: Auto,
    pub coef0: f64,
}

declare_kernel!(
    "polynomial",
    "(gamma x.z + coef0)^degree; indefinite if coef0 < 0",
    Param::whole("degree", 0, 65_535, 3),
    GAMMA,
    Param::new("coef0", Domain::Real, 1.0),
);

impl Formula for Polynomial {
    #[inline(always)]
    fn at<T: Real>(&self, dot: T) -> T {
        dot.mul_add(T::of(self.gamma.get()), T::of(self.coef0)).powi(self.degree)
    }
}

#[typetag::serde(name = "polynomial")]
impl Kernel for Polynomial {
    fn form(&self) -> Form {
        if self.coef0 < 0.0 { Form::dot(self).indefinite() } else { Form::dot(self) }
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        if self.coef0 < 0.0 {
            return Err(Error::NoFeatureMap { kernel: "polynomial(coef0 < 0)".into() });
        }
        AnyMap::checked(Monomials { degree: self.degree, gamma: self.gamma.get(), coef0: self.coef0 }, sample)
    }
}

/// tanh(gamma x · z + coef0). It is not positive semi-definite.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sigmoid {
    pub gamma: Auto,
    pub coef0: f64,
}

declare_kernel!("sigmoid", "tanh(gamma x.z + coef0); indefinite", GAMMA, Param::new("coef0", Domain::Real, 0.0));

impl Formula for Sigmoid {
    #[inline(always)]
    fn at<T: Real>(&self, dot: T) -> T {
        (dot * self.gamma.get() + self.coef0).tanh()
    }
}

#[typetag::serde(name = "sigmoid")]
impl Kernel for Sigmoid {
    fn form(&self) -> Form {
        Form::dot(self).indefinite()
    }
}

/// x · z / (|x| |z|), and 0 if either row is zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cosine {}

declare_kernel!("cosine", "x.z / (|x| |z|); 0 for a zero row");

#[typetag::serde(name = "cosine")]
impl Kernel for Cosine {
    fn form(&self) -> Form {
        Form::Measure(Measure::Dot).after(UnitNorm {})
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        AnyMap::checked(UnitNorm {}, sample)
    }
}

/// x · z / (|x|² + |z|² - x · z), and 1 for two zero rows. On bits it is Jaccard's index.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tanimoto {}

declare_kernel!("tanimoto", "x.z / (|x|^2 + |z|^2 - x.z); 1 for two zero rows; non-negative input");

impl Ratio for Tanimoto {
    fn size(&self, own: f64) -> f64 {
        own
    }

    #[inline(always)]
    fn at<T: Real>(&self, dot: T, x_size: T, z_size: T) -> T {
        let union = x_size + z_size - dot;
        union.select(dot / union, T::of(1.0))
    }
}

#[typetag::serde(name = "tanimoto")]
impl Kernel for Tanimoto {
    fn form(&self) -> Form {
        Form::Measure(Measure::Dot).relative(self).non_negative()
    }
}

/// The same value for every pair of rows or strings.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Constant {
    pub value: f64,
}

declare_kernel!("constant", "value", Param::new("value", Domain::NonNegative, 1.0));

#[typetag::serde(name = "constant")]
impl Kernel for Constant {
    fn form(&self) -> Form {
        Form::Constant(self.value)
    }

    fn feature_map(&self, _: &Sample<'_>) -> Result<AnyMap> {
        Ok(Value { value: self.value.sqrt() }.into())
    }
}
