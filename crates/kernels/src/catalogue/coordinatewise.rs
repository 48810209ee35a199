//! Kernels built on a sum over coordinates, most of them for histograms.
//! See Vedaldi and Zisserman, "Efficient additive kernels via explicit feature maps" (2012).

use serde::{Deserialize, Serialize};

use super::Rbf;
use crate::{Auto, Form, Formula, Kernel, Param, Real, Term, declare_kernel};

/// exp(-gamma Σ (x_k - z_k)² / (x_k + z_k)), where 0 / 0 is 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Chi2 {
    pub gamma: Auto,
}

declare_kernel!(
    "chi2",
    "exp(-gamma sum (x_k - z_k)^2 / (x_k + z_k)); non-negative input",
    // About 1 / the mean chi-squared distance between two rows.
    Param::auto("gamma", |sample| {
        let typical =
            |column: crate::Moments| 2.0 * column.variance / (2.0 * column.mean + column.variance / column.mean);
        sample.total(|column| if column.mean > 0.0 { typical(column) } else { 0.0 }).recip()
    }),
);

impl Term for Chi2 {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        sum + (x + z).select((x - z) * (x - z) / (x + z), T::of(0.0))
    }
}

#[typetag::serde(name = "chi2")]
impl Kernel for Chi2 {
    fn form(&self) -> Form {
        Form::terms(self).map(&Rbf { gamma: self.gamma }).non_negative()
    }
}

/// Σ 2 x_k z_k / (x_k + z_k), where 0 / 0 is 0: the positive semi-definite form.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AdditiveChi2 {}

declare_kernel!("additive_chi2", "sum 2 x_k z_k / (x_k + z_k); non-negative input");

impl Term for AdditiveChi2 {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        sum + (x + z).select(x * z * 2.0 / (x + z), T::of(0.0))
    }
}

#[typetag::serde(name = "additive_chi2")]
impl Kernel for AdditiveChi2 {
    fn form(&self) -> Form {
        Form::terms(self).non_negative()
    }
}

/// Σ min(x_k, z_k).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Intersection {}

declare_kernel!("intersection", "sum min(x_k, z_k); non-negative input");

impl Term for Intersection {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        sum + x.min(z)
    }
}

#[typetag::serde(name = "intersection")]
impl Kernel for Intersection {
    fn form(&self) -> Form {
        Form::terms(self).non_negative()
    }
}

/// (Σ exp(-gamma (x_k - z_k)²))^degree: interactions among up to `degree` columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Anova {
    pub gamma: f64,
    pub degree: u32,
}

declare_kernel!(
    "anova",
    "(sum exp(-gamma (x_k - z_k)^2))^degree",
    Param::positive("gamma", 1.0),
    Param::whole("degree", 1, 63, 1),
);

impl Term for Anova {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        sum + ((x - z) * (x - z) * -self.gamma).exp()
    }
}

impl Formula for Anova {
    #[inline(always)]
    fn at<T: Real>(&self, sum: T) -> T {
        sum.powi(self.degree)
    }
}

#[typetag::serde(name = "anova")]
impl Kernel for Anova {
    fn form(&self) -> Form {
        Form::terms(self).map(self)
    }
}
