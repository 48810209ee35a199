//! The conformance suite and the registry reject kernels that are wrong on purpose.

use mercer_gram::{Compute, Gram, conformance};
use mercer_kernels::maps::Identity;
use mercer_kernels::{AnyKernel, AnyMap, Form, Kernel, Param, Result, Sample, declare_kernel, linear};
use serde::{Deserialize, Serialize};

macro_rules! kernel {
    ($name:literal, $type:ident, $form:expr $(, $method:item)?) => {
        #[derive(Debug, Serialize, Deserialize)]
        struct $type;

        declare_kernel!($name, "for a test");

        #[typetag::serde(name = $name)]
        impl Kernel for $type {
            fn form(&self) -> Form {
                $form
            }
            $($method)?
        }
    };
}

kernel!("fine", Fine, Form::rows(|x, z| (x[0] - z[0]).cos()));
kernel!("lopsided", Lopsided, Form::rows(|x, z| x[0] * z[1]));
kernel!("distance", Distance, Form::rows(|x, z| (x[0] - z[0]).abs()));
kernel!("undefined_at_zero", UndefinedAtZero, Form::rows(|x, z| x[0] * z[0] / (x[0] * z[0]).abs()));
kernel!(
    "wrong_map",
    WrongMap,
    (2.0 * linear()).form(),
    fn feature_map(&self, _: &Sample<'_>) -> Result<AnyMap> {
        Ok(Identity {}.into())
    }
);
kernel!("twin", FirstTwin, linear().form());
kernel!("twin", SecondTwin, linear().form());

#[derive(Debug, Serialize, Deserialize)]
struct Misdeclared {
    width: f64,
}

declare_kernel!("misdeclared", "for a test", Param::positive("scale", 1.0));

#[typetag::serde(name = "misdeclared")]
impl Kernel for Misdeclared {
    fn form(&self) -> Form {
        linear().form()
    }
}

#[test]
fn each_fault_is_named() {
    conformance::check("fine").unwrap();
    for (name, property) in [
        ("lopsided", "symmetry"),
        ("distance", "positive semi-definite"),
        ("undefined_at_zero", "finite values"),
        ("wrong_map", "phi(x) . phi(z)"),
        ("misdeclared", "width"),
    ] {
        let message = conformance::check(name).unwrap_err();
        assert!(message.contains(property), "{name}: {message}");
    }
}

#[test]
fn a_duplicate_tag_is_found_before_anything_is_fitted() {
    let error = Gram::new(&AnyKernel::from(FirstTwin), &[[1.0]], &Compute::default()).unwrap_err();
    assert!(error.to_string().contains("both register the kernel `twin`"), "{error}");
}
