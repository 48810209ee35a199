use mercer_kernels::Moments;
use serde::{Deserialize, Serialize};

/// The map from x to (x - shift) / scale.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct ColumnScale {
    pub shift: f64,
    pub scale: f64,
}

impl ColumnScale {
    /// The map that changes nothing.
    pub const NONE: Self = Self { shift: 0.0, scale: 1.0 };

    /// The map to mean 0 and variance 1. A column that is constant, to rounding, is only centered.
    pub fn standard(column: Moments) -> Self {
        let spread = column.variance.sqrt();
        Self { shift: column.mean, scale: if spread > 4.0 * f64::EPSILON * column.mean.abs() { spread } else { 1.0 } }
    }

    /// The scaled value.
    pub fn apply(&self, value: f64) -> f64 {
        (value - self.shift) / self.scale
    }

    /// The value in its own units.
    pub fn invert(&self, value: f64) -> f64 {
        value * self.scale + self.shift
    }

    pub(crate) fn is_sound(&self) -> bool {
        self.shift.is_finite() && self.scale.is_finite() && self.scale > 0.0
    }
}
