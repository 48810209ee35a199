//! Two of scikit-learn's kernels that the catalogue leaves out, because they are indefinite.

use mercer_models::kernels::registry::Domain;
use mercer_models::kernels::{Form, Kernel, Param, Real, Term, declare_kernel};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
struct NegatedChi2 {}

impl Term for NegatedChi2 {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        sum - (x + z).select((x - z) * (x - z) / (x + z), T::of(0.0))
    }
}

#[typetag::serde(name = "sklearn.additive_chi2")]
impl Kernel for NegatedChi2 {
    fn form(&self) -> Form {
        Form::terms(self).non_negative().indefinite()
    }
}

declare_kernel!("sklearn.additive_chi2", "-sum (x_k - z_k)^2 / (x_k + z_k); non-negative input; indefinite");

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct FractionalPolynomial {
    degree: f64,
    gamma: f64,
    coef0: f64,
}

#[typetag::serde(name = "sklearn.polynomial")]
impl Kernel for FractionalPolynomial {
    fn form(&self) -> Form {
        let Self { degree, gamma, coef0 } = *self;
        Form::rows(move |x, z| (gamma * x.iter().zip(z).map(|(x, z)| x * z).sum::<f64>() + coef0).powf(degree))
            .indefinite()
    }
}

declare_kernel!(
    "sklearn.polynomial",
    "(gamma x.z + coef0)^degree for a degree that is not whole; indefinite",
    Param::positive("degree", 2.5),
    Param::positive("gamma", 1.0),
    Param::new("coef0", Domain::Real, 1.0),
);
