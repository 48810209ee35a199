//! The trait that a kernel implements, and the handle through which kernels are used.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::registry::{self, Kind, tree};
use crate::{AnyMap, Error, Form, Result, Row, Sample, Spare, expression};

/// A kernel function. Implement it under `#[typetag::serde(name = "...")]`, and declare the same
/// name and the struct's fields with [`declare_kernel!`](crate::declare_kernel).
///
/// ```
/// use mercer_kernels::{AnyKernel, Form, Formula, Kernel, Param, Real, declare_kernel};
///
/// #[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
/// struct Cauchy { scale: f64 }
///
/// impl Formula for Cauchy {
///     #[inline(always)]
///     fn at<T: Real>(&self, d2: T) -> T { (d2 / (self.scale * self.scale) + 1.0).recip() }
/// }
///
/// #[typetag::serde(name = "acme.cauchy")]
/// impl Kernel for Cauchy {
///     fn form(&self) -> Form { Form::radial(self) }
/// }
///
/// declare_kernel!("acme.cauchy", "1 / (1 + |x - z|^2 / scale^2)", Param::positive("scale", 1.0));
///
/// let kernel: AnyKernel = "acme.cauchy(scale=5)".parse()?;
/// assert_eq!(kernel.eval(&[0.0, 0.0], &[3.0, 4.0])?, 0.5);
/// # Ok::<(), mercer_kernels::Error>(())
/// ```
#[typetag::serde]
pub trait Kernel: Any + fmt::Debug + Send + Sync {
    /// How to compute the kernel.
    fn form(&self) -> Form;

    /// A map phi with phi(x) · phi(z) = k(x, z) on rows like those of `sample`, if a finite one exists.
    fn feature_map(&self, _sample: &Sample<'_>) -> Result<AnyMap> {
        Err(Error::NoFeatureMap { kernel: self.typetag_name().into() })
    }

    /// Refuses training data that the parameters do not suit.
    fn check(&self, _sample: &Sample<'_>) -> Result<()> {
        Ok(())
    }

    /// The map that rows go through before they reach the kernels inside this one.
    fn inner_map(&self) -> Option<AnyMap> {
        None
    }

    /// The Fourier transform of a stationary kernel, from which random features are drawn.
    fn spectrum(&self) -> Option<Spectrum> {
        None
    }
}

/// The distribution of the frequencies w for which k(x, z) = E cos(w · (x - z)).
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Spectrum {
    /// Independent normal coordinates with this standard deviation.
    Normal { scale: f64 },
    /// Independent Cauchy coordinates.
    Cauchy { scale: f64 },
    /// A multivariate Student's t.
    Student { scale: f64, freedom: f64 },
}

/// A shared handle to any kernel. It parses from an expression and prints as one, and
/// `+`, `*` and the methods in [`algebra`](crate::algebra) compose it.
#[derive(Clone)]
pub struct AnyKernel(Arc<dyn Kernel>);

impl<K: Kernel> From<K> for AnyKernel {
    fn from(kernel: K) -> Self {
        Self(Arc::new(kernel))
    }
}

impl Deref for AnyKernel {
    type Target = dyn Kernel;
    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl AnyKernel {
    /// The kernel's own type, if it is a `K`.
    pub fn downcast<K: Kernel>(&self) -> Option<&K> {
        (&*self.0 as &dyn Any).downcast_ref()
    }

    /// The kernel as a tree of names and parameters, `{"rbf": {"gamma": 2.0}}`.
    pub(crate) fn tree(&self) -> Value {
        // A kernel that cannot be serialised becomes null, which no declaration accepts.
        serde_json::to_value(&*self.0).unwrap_or_default()
    }

    pub(crate) fn from_tree(mut node: Value) -> Result<Self> {
        tree::complete(&mut node, Kind::Kernel)?;
        tree::build::<dyn Kernel>(node).map(|kernel| Self(kernel.into()))
    }

    /// An error unless every part is declared, once, and every parameter is in its domain.
    pub fn validate(&self) -> Result<()> {
        Self::from_tree(self.tree()).map(drop)
    }

    /// The form of a valid kernel that has no automatic parameter left.
    pub fn bound_form(&self) -> Result<Form> {
        let mut node = self.tree();
        tree::complete(&mut node, Kind::Kernel)?;
        if tree::has_automatic(&node) {
            return Err(Error::Unbound { kernel: self.to_string() });
        }
        Ok(self.form())
    }

    /// Checks the kernel against training rows, and gives each automatic parameter its value.
    pub fn bind(&self, sample: &Sample<'_>) -> Result<Self> {
        let mut node = self.tree();
        tree::complete(&mut node, Kind::Kernel)?;
        self.form().accept(sample.shape())?;
        tree::bind(&mut node, sample)?;
        Self::from_tree(node)
    }

    /// The value for one pair of rows or strings. For many pairs, use `mercer-gram`.
    pub fn eval<'a>(&self, x: impl Into<Row<'a>>, z: impl Into<Row<'a>>) -> Result<f64> {
        let (form, x, z) = (self.bound_form()?, x.into(), z.into());
        form.accept(x.shape())?;
        x.shape().require(z.shape())?;
        let mut spare = Spare::default();
        for (index, row) in [x, z].into_iter().enumerate() {
            row.require_finite(index)?;
            form.check_domain(index, row, &mut spare)?;
        }
        Ok(form.pair(x, z, &mut spare))
    }

    /// Whether the kernel promises positive semi-definite Gram matrices.
    pub fn is_psd(&self) -> bool {
        self.form().is_psd()
    }

    /// Every numeric parameter, in the order in which the kernel prints.
    pub fn parameters(&self) -> Vec<registry::Setting> {
        tree::settings(&self.tree())
    }

    /// The same kernel with one parameter changed. `name` is as in [`AnyKernel::parameters`];
    /// a bare name such as `gamma` will do where only one part has it.
    pub fn with(&self, name: &str, value: f64) -> Result<Self> {
        self.with_all(&[(name, value)])
    }

    /// The same kernel with several parameters changed.
    pub fn with_all(&self, changes: &[(&str, f64)]) -> Result<Self> {
        let mut node = self.tree();
        tree::set(&mut node, changes)?;
        Self::from_tree(node)
    }
}

impl FromStr for AnyKernel {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Self::from_tree(expression::parse(text, Kind::Kernel)?)
    }
}

impl fmt::Display for AnyKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&expression::print(&self.tree()))
    }
}

impl fmt::Debug for AnyKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for AnyKernel {
    fn eq(&self, other: &Self) -> bool {
        self.tree() == other.tree()
    }
}

impl Serialize for AnyKernel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AnyKernel {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_tree(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
