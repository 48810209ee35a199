//! Two kernels added to Mercer from outside, through its public API alone.
//!
//! ```
//! use acme_kernels as _;
//! use mercer_kernels::AnyKernel;
//!
//! let kernel: AnyKernel = "acme.cauchy(scale=5) + linear".parse()?;
//! assert_eq!(kernel.eval(&[0.0, 0.0], &[3.0, 4.0])?, 0.5);
//! # Ok::<(), mercer_kernels::Error>(())
//! ```
//!
//! Each takes three things: a formula that is generic over the number type, so that it runs in
//! the same vectorised loops as the built-in kernels; a name under which it is saved; and a
//! declaration of its parameters, from which parsing, validation and help follow.

use mercer_kernels::{Form, Formula, Kernel, Param, Real, declare_kernel};
use serde::{Deserialize, Serialize};

/// 1 / (1 + |x - z|² / scale²).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cauchy {
    /// The distance at which the kernel is a half.
    pub scale: f64,
}

impl Formula for Cauchy {
    #[inline(always)]
    fn at<T: Real>(&self, d2: T) -> T {
        (d2 * self.scale.powi(-2) + 1.0).recip()
    }
}

#[typetag::serde(name = "acme.cauchy")]
impl Kernel for Cauchy {
    fn form(&self) -> Form {
        Form::radial(self)
    }
}

declare_kernel!("acme.cauchy", "1 / (1 + |x - z|^2 / scale^2)", Param::positive("scale", 1.0));

/// exp(-|x - z|² / scale²).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gaussian {
    /// The distance at which the kernel is 1 / e.
    pub scale: f64,
}

impl Formula for Gaussian {
    #[inline(always)]
    fn at<T: Real>(&self, d2: T) -> T {
        (d2 * -self.scale.powi(-2)).exp()
    }
}

#[typetag::serde(name = "acme.gaussian")]
impl Kernel for Gaussian {
    fn form(&self) -> Form {
        Form::radial(self)
    }
}

declare_kernel!("acme.gaussian", "exp(-|x - z|^2 / scale^2)", Param::positive("scale", 1.0));
