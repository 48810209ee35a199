//! The built-in kernels. Each is a struct whose fields are its parameters; `.into()` makes it
//! an [`AnyKernel`].

#![allow(missing_docs, reason = "a kernel's fields are the symbols in its formula")]

mod coordinatewise;
mod dot;
mod stationary;
mod text;

pub use coordinatewise::{AdditiveChi2, Anova, Chi2, Intersection};
pub use dot::{Constant, Cosine, Linear, Polynomial, Sigmoid, Tanimoto};
pub use stationary::{Exponential, Laplacian, Matern, Periodic, RationalQuadratic, Rbf};
pub use text::{Mismatch, Spectrum, Subsequence, WeightedDegree};

use crate::{AnyKernel, Auto, Param};

/// The gamma of kernels that scale a squared distance or a dot product.
const GAMMA: Param = Param::auto("gamma", |sample| sample.total_variance().recip());

/// x · z.
pub fn linear() -> AnyKernel {
    Linear {}.into()
}

/// (gamma x · z + coef0)^degree.
#[doc(alias = "poly")]
pub fn polynomial(degree: u32, gamma: impl Into<Auto>, coef0: f64) -> AnyKernel {
    Polynomial { degree, gamma: gamma.into(), coef0 }.into()
}

/// exp(-gamma |x - z|²). `Auto(None)` draws gamma from the data.
#[doc(alias("Gaussian kernel", "squared exponential", "radial basis function"))]
pub fn rbf(gamma: impl Into<Auto>) -> AnyKernel {
    Rbf { gamma: gamma.into() }.into()
}

/// The RBF kernel with an automatic gamma.
impl Default for AnyKernel {
    fn default() -> Self {
        Rbf::default().into()
    }
}
