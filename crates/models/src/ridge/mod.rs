//! Ridge regression: minimise Σ weight (y - f(x) - b)² + alpha |f|², with b unpenalised.
//! By the representer theorem f = Σ aᵢ k(xᵢ, ·), or on centers the same sum over those.
//!
//! The kernel and the primal form give the same function when the kernel is the dot product of
//! the features (Saunders, Gammerman and Vovk, 1998).

mod explicit;
mod kernel;
mod nystroem;
mod primal;
mod sampling;
mod stream;

pub use kernel::{KernelRidge, KernelRidgeCv, RidgeClassifier, RidgeCvModel};
pub use nystroem::NystroemSums;
pub use primal::PrimalRidge;
pub use stream::{StreamingRidge, Visit};

use crate::Grid;

fn alphas() -> Grid {
    Grid::default().axis("alpha", [10.0, 1.0, 0.1, 0.01, 0.001])
}
