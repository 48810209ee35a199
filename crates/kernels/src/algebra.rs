//! Kernels made of kernels. Each operation keeps a kernel positive semi-definite
//! (Shawe-Taylor and Cristianini, *Kernel Methods for Pattern Analysis*, section 3.4).

use std::ops::{Add, Mul};

use serde::{Deserialize, Serialize};

use crate::maps::{Chain, Concat, Divide, Identity, Monomials, Pick, Tensor, UnitNorm, Value};
use crate::registry::{Domain, Fallback, Kind};
use crate::{AnyKernel, AnyMap, Form, Formula, Kernel, Param, Ratio, Real, Result, Sample, declare_kernel};

const KERNEL: Param = Param::required("kernel", Domain::Part(Kind::Kernel));
const PARTS: Param = Param::required("parts", Domain::List(&Domain::Part(Kind::Kernel)));
const SCALES: Param = Param {
    name: "scales",
    domain: Domain::List(&Domain::Positive),
    fallback: Fallback::AutoList(|sample| sample.column_spreads()),
};

fn forms(parts: &[AnyKernel]) -> Vec<Form> {
    parts.iter().map(|part| part.form()).collect()
}

fn feature_maps(parts: &[AnyKernel], sample: &Sample<'_>) -> Result<Vec<AnyMap>> {
    parts.iter().map(|part| part.feature_map(sample)).collect()
}

#[derive(Debug, Serialize, Deserialize)]
struct Sum {
    parts: Vec<AnyKernel>,
}

declare_kernel!("sum", "a + b + ...", PARTS);

#[typetag::serde(name = "sum")]
impl Kernel for Sum {
    fn form(&self) -> Form {
        Form::Sum(forms(&self.parts))
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        AnyMap::checked(Concat { parts: feature_maps(&self.parts, sample)? }, sample)
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Product {
    parts: Vec<AnyKernel>,
}

declare_kernel!("product", "a * b * ...", PARTS);

#[typetag::serde(name = "product")]
impl Kernel for Product {
    fn form(&self) -> Form {
        Form::Product(forms(&self.parts))
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        AnyMap::checked(Tensor { parts: feature_maps(&self.parts, sample)? }, sample)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Scaled {
    factor: f64,
    kernel: AnyKernel,
}

declare_kernel!("scaled", "factor * kernel", Param::required("factor", Domain::Positive), KERNEL);

impl Formula for Scaled {
    #[inline(always)]
    fn at<T: Real>(&self, value: T) -> T {
        value * self.factor
    }
}

#[typetag::serde(name = "scaled")]
impl Kernel for Scaled {
    fn form(&self) -> Form {
        self.kernel.form().map(self)
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        let parts = vec![Value { value: self.factor.sqrt() }.into(), self.kernel.feature_map(sample)?];
        AnyMap::checked(Tensor { parts }, sample)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Power {
    kernel: AnyKernel,
    exponent: u32,
}

declare_kernel!("power", "kernel^exponent", KERNEL, Param::required("exponent", Domain::Whole(1, 63)));

impl Formula for Power {
    #[inline(always)]
    fn at<T: Real>(&self, value: T) -> T {
        value.powi(self.exponent)
    }
}

#[typetag::serde(name = "power")]
impl Kernel for Power {
    fn form(&self) -> Form {
        self.kernel.form().map(self)
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        let monomials = Monomials { degree: self.exponent, gamma: 1.0, coef0: 0.0 };
        AnyMap::checked(Chain { parts: vec![self.kernel.feature_map(sample)?, monomials.into()] }, sample)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Normalize {
    kernel: AnyKernel,
}

declare_kernel!("normalize", "k(x, z) / sqrt(k(x, x) k(z, z)); 0 where k(x, x) or k(z, z) is not positive", KERNEL);

impl Ratio for Normalize {
    fn size(&self, own: f64) -> f64 {
        if own > 0.0 { own.sqrt().recip() } else { 0.0 }
    }

    #[inline(always)]
    fn at<T: Real>(&self, value: T, x_size: T, z_size: T) -> T {
        value * (x_size * z_size)
    }
}

#[typetag::serde(name = "normalize")]
impl Kernel for Normalize {
    fn form(&self) -> Form {
        self.kernel.form().relative(self)
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        AnyMap::checked(Chain { parts: vec![self.kernel.feature_map(sample)?, UnitNorm {}.into()] }, sample)
    }
}

/// A kernel that is another kernel after the map that `$map` builds from its field.
macro_rules! kernel_after_map {
    ($name:literal, $formula:literal, $type:ident { $field:ident: $field_type:ty as $param:expr } => $map:expr) => {
        #[derive(Debug, Serialize, Deserialize)]
        struct $type {
            kernel: AnyKernel,
            $field: $field_type,
        }

        declare_kernel!($name, $formula, KERNEL, $param);

        impl $type {
            fn map(&self) -> AnyMap {
                let $field = self.$field.clone();
                $map
            }
        }

        #[typetag::serde(name = $name)]
        impl Kernel for $type {
            fn form(&self) -> Form {
                self.kernel.form().after(self.map())
            }

            fn inner_map(&self) -> Option<AnyMap> {
                Some(self.map())
            }

            fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
                let inner = self.kernel.feature_map(&sample.after(&self.map())?)?;
                AnyMap::checked(Chain { parts: vec![self.map(), inner] }, sample)
            }
        }
    };
}

kernel_after_map!(
    "length_scales", "the kernel after dividing each column by its scale, by default its standard deviation",
    LengthScales { scales: Option<Vec<f64>> as SCALES } => scales.map_or(Identity {}.into(), |scales| Divide { scales }.into())
);
kernel_after_map!(
    "columns", "the kernel on these columns only, counted from 0",
    Columns { indices: Vec<usize> as Param::required("indices", crate::maps::INDICES) } => Pick { indices }.into()
);
kernel_after_map!(
    "mapped", "the kernel after a feature map: k(map(x), map(z))",
    Mapped { map: AnyMap as Param::required("map", Domain::Part(Kind::Map)) } => map
);

impl AnyKernel {
    /// This kernel to a whole power.
    pub fn pow(self, exponent: u32) -> Self {
        Power { kernel: self, exponent }.into()
    }

    /// k(x, z) / sqrt(k(x, x) k(z, z)), and 0 for a row whose k(x, x) is 0.
    pub fn normalize(self) -> Self {
        Normalize { kernel: self }.into()
    }

    /// This kernel after dividing each column by its own length scale.
    pub fn length_scales(self, scales: impl Into<Vec<f64>>) -> Self {
        LengthScales { kernel: self, scales: Some(scales.into()) }.into()
    }

    /// This kernel with a length scale for each column, which starts as the column's standard deviation.
    #[doc(alias = "ard")]
    pub fn auto_length_scales(self) -> Self {
        LengthScales { kernel: self, scales: None }.into()
    }

    /// This kernel on some columns only, counted from 0.
    pub fn columns(self, indices: impl IntoIterator<Item = usize>) -> Self {
        Columns { kernel: self, indices: indices.into_iter().collect() }.into()
    }

    /// This kernel after a feature map.
    pub fn after(self, map: impl Into<AnyMap>) -> Self {
        Mapped { kernel: self, map: map.into() }.into()
    }
}

impl<K: Into<AnyKernel>> Add<K> for AnyKernel {
    type Output = Self;
    fn add(self, other: K) -> Self {
        // A long sum stays flat, so that it never meets the limit on nesting.
        let mut parts = self.downcast::<Sum>().map_or_else(|| vec![self.clone()], |sum| sum.parts.clone());
        parts.push(other.into());
        Sum { parts }.into()
    }
}

impl<K: Into<AnyKernel>> Mul<K> for AnyKernel {
    type Output = Self;
    fn mul(self, other: K) -> Self {
        let mut parts = self.downcast::<Product>().map_or_else(|| vec![self.clone()], |product| product.parts.clone());
        parts.push(other.into());
        Product { parts }.into()
    }
}

impl Mul<AnyKernel> for f64 {
    type Output = AnyKernel;
    fn mul(self, kernel: AnyKernel) -> AnyKernel {
        Scaled { factor: self, kernel }.into()
    }
}

impl Mul<f64> for AnyKernel {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        factor * self
    }
}
