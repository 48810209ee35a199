//! What a model is built from. The built-in families use nothing else, and a model of your own can too.
//!
//! A model is a formulation: [`parameters!`] declares what the user chooses, [`Fit::train`] states the
//! problem to a solver, and [`register!`] gives it a name. It then has a typed `fit`, works in pipelines,
//! searches, model files and the program, and can be put through the `battery`.
//!
//! | To | Use |
//! |---|---|
//! | bind the kernel, and turn coefficients into a model | [`Training`], which gives a [`Machine`] |
//! | solve a box-constrained QP, as SVMs do | [`Dual`], with [`solvers::qp`](crate::solvers::qp) |
//! | solve a ridge system or an eigenproblem | [`KernelMatrix`], with [`solvers::ridge`](crate::solvers::ridge) or [`eigen`](crate::solvers::eigen) |
//! | work on M centers in place of all rows | [`Landmarks`], [`Coordinates`] and [`Design`] |
//! | minimize a logistic or hinge loss on those | [`PrimalProblem`] |
//! | do least squares on those | [`Sums`], or [`Triangle`] where they are ill-conditioned |
//!
//! `examples/custom-model` in the repository is kernel quantile regression, written this way.

#[cfg(feature = "battery")]
pub mod battery;
pub(crate) mod centers;
pub(crate) mod coordinates;
pub(crate) mod design;
pub(crate) mod dual;
pub(crate) mod kernel_matrix;
pub(crate) mod machine;
pub(crate) mod moments;
pub(crate) mod primal;
pub(crate) mod sums;
pub(crate) mod training;
pub(crate) mod triangle;

pub use centers::Landmarks;
pub use coordinates::Coordinates;
pub use design::Design;
pub use dual::Dual;
pub use kernel_matrix::KernelMatrix;
pub use machine::{Head, Machine};
pub use primal::{HingeFit, PrimalProblem};
pub use sums::{EquilibratedCholesky, Sums};
pub use training::{Training, target_scale};
pub use triangle::Triangle;

pub use crate::core::error::require;
pub use crate::core::parameters::assign;
pub use crate::core::{Bounds, Context, Dataset, Error, Fit, Grid, Parameters, Result};
pub use crate::{forward_model, parameters, register};
