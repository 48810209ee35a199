//! Kernels of x - z. See Rasmussen and Williams, *Gaussian Processes for Machine Learning*, 4.2.

use serde::{Deserialize, Serialize};

use super::GAMMA;
use crate::maps::Circle;
use crate::registry::Domain;
use crate::{Auto, Form, Formula, Kernel, Param, Real, Spectrum, declare_kernel};

const LENGTH_SCALE: Param = Param::auto("length_scale", |sample| sample.total_variance().sqrt());

/// exp(-gamma |x - z|²). The automatic gamma is 1 / the sum of the column variances.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[doc(alias("Gaussian kernel", "squared exponential"))]
pub struct Rbf {
    pub gamma: Auto,
}

fn gamma_of_sigma(sigma: f64) -> f64 {
    0.5 / (sigma * sigma)
}

impl Rbf {
    /// exp(-|x - z|² / (2 sigma²)).
    pub fn sigma(sigma: f64) -> Self {
        Self { gamma: gamma_of_sigma(sigma).copysign(sigma).into() }
    }
}

declare_kernel!(
    "rbf",
    "exp(-gamma |x - z|^2), with gamma = 1 / (2 sigma^2)",
    GAMMA,
    Param::alias("sigma", "gamma", gamma_of_sigma),
);

impl Formula for Rbf {
    #[inline(always)]
    fn at<T: Real>(&self, d2: T) -> T {
        (d2 * -self.gamma.get()).exp()
    }
}

#[typetag::serde(name = "rbf")]
impl Kernel for Rbf {
    fn form(&self) -> Form {
        Form::radial(self)
    }

    fn spectrum(&self) -> Option<Spectrum> {
        Some(Spectrum::Normal { scale: (2.0 * self.gamma.get()).sqrt() })
    }
}

/// exp(-gamma |x - z|₁). The automatic gamma is 1 / the sum of the columns' standard deviations.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Laplacian {
    pub gamma: Auto,
}

declare_kernel!(
    "laplacian",
    "exp(-gamma sum |x_k - z_k|), on the L1 distance",
    Param::auto("gamma", |sample| sample.total(|column| column.variance.sqrt()).recip()),
);

#[typetag::serde(name = "laplacian")]
impl Kernel for Laplacian {
    fn form(&self) -> Form {
        Form::manhattan(&Rbf { gamma: self.gamma })
    }

    fn spectrum(&self) -> Option<Spectrum> {
        Some(Spectrum::Cauchy { scale: self.gamma.get() })
    }
}

/// exp(-gamma |x - z|₂). The automatic gamma is the root of the RBF kernel's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Exponential {
    pub gamma: Auto,
}

declare_kernel!(
    "exponential",
    "exp(-gamma |x - z|), on the Euclidean distance",
    Param::auto("gamma", |sample| sample.total_variance().sqrt().recip()),
);

impl Formula for Exponential {
    #[inline(always)]
    fn at<T: Real>(&self, d2: T) -> T {
        (d2.sqrt() * -self.gamma.get()).exp()
    }
}

#[typetag::serde(name = "exponential")]
impl Kernel for Exponential {
    fn form(&self) -> Form {
        Form::radial(self)
    }

    fn spectrum(&self) -> Option<Spectrum> {
        Some(Spectrum::Student { scale: self.gamma.get(), freedom: 1.0 })
    }
}

/// p(s) exp(-s) with s = sqrt(2 nu) |x - z| / length_scale, where p is 1, 1 + s or
/// 1 + s + s²/3 for nu = 1/2, 3/2 or 5/2.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Matern {
    pub nu: f64,
    pub length_scale: Auto,
}

declare_kernel!(
    "matern",
    "p(s) exp(-s), s = sqrt(2 nu) |x - z| / length_scale, p = 1, 1 + s or 1 + s + s^2/3",
    Param::new("nu", Domain::OneOf(&[0.5, 1.5, 2.5]), 1.5),
    LENGTH_SCALE,
);

impl Formula for Matern {
    #[inline(always)]
    fn at<T: Real>(&self, d2: T) -> T {
        let s = d2.sqrt() * ((2.0 * self.nu).sqrt() / self.length_scale.get());
        let (linear, square) = (f64::from(self.nu > 1.0), f64::from(self.nu > 2.0) / 3.0);
        // Multiplied in this order, a huge s meets the zero before it can overflow.
        let decay = (-s).exp();
        (decay * s).mul_add(s * square + linear, decay)
    }
}

#[typetag::serde(name = "matern")]
impl Kernel for Matern {
    fn form(&self) -> Form {
        Form::radial(self)
    }

    fn spectrum(&self) -> Option<Spectrum> {
        Some(Spectrum::Student { scale: self.length_scale.get().recip(), freedom: 2.0 * self.nu })
    }
}

/// (1 + |x - z|² / (2 alpha length_scale²))^-alpha.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RationalQuadratic {
    pub alpha: f64,
    pub length_scale: Auto,
}

declare_kernel!(
    "rational_quadratic",
    "(1 + |x - z|^2 / (2 alpha length_scale^2))^-alpha",
    Param::positive("alpha", 1.0),
    LENGTH_SCALE,
);

impl Formula for RationalQuadratic {
    #[inline(always)]
    fn at<T: Real>(&self, d2: T) -> T {
        ((d2 * (gamma_of_sigma(self.length_scale.get()) / self.alpha)).ln_1p() * -self.alpha).exp()
    }
}

#[typetag::serde(name = "rational_quadratic")]
impl Kernel for RationalQuadratic {
    fn form(&self) -> Form {
        Form::radial(self)
    }
}

/// exp(-2 Σ sin²(π (x_k - z_k) / period) / length_scale²).
///
/// The sum is by coordinate: one sine of the Euclidean distance is not positive semi-definite.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Periodic {
    pub period: f64,
    pub length_scale: f64,
}

declare_kernel!(
    "periodic",
    "exp(-2 sum sin^2(pi (x_k - z_k) / period) / length_scale^2), in the columns' own units",
    Param::positive("period", 1.0),
    Param::positive("length_scale", 1.0),
);

#[typetag::serde(name = "periodic")]
impl Kernel for Periodic {
    fn form(&self) -> Form {
        // A chord of the unit circle is twice the sine of half its angle, so this is the RBF
        // kernel on the circle: sines once a row in place of once a pair.
        Form::radial(&Rbf::sigma(self.length_scale)).after(Circle { period: self.period }).original_units()
    }
}
