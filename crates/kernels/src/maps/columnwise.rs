//! Small maps that copy, choose or rescale columns. Sparse rows stay sparse.

use std::f64::consts::TAU;

use faer::ColRef;
use serde::{Deserialize, Serialize};

use super::INDICES;
use crate::registry::Domain;
use crate::{Error, FeatureMap, Param, Result, Row, RowBuf, Shape, Spare, declare_map};

/// The row itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {}

declare_map!("identity", "x");

#[typetag::serde(name = "identity")]
impl FeatureMap for Identity {
    fn width(&self, input: Shape) -> Result<usize> {
        input.width()
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.map(row, |_, value| value);
    }

    fn source_column(&self, output: usize) -> Option<usize> {
        Some(output)
    }
}

/// One column that always holds `value`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Value {
    pub value: f64,
}

declare_map!("value", "one constant column", Param::new("value", Domain::Real, 1.0));

#[typetag::serde(name = "value")]
impl FeatureMap for Value {
    fn width(&self, _: Shape) -> Result<usize> {
        Ok(1)
    }

    fn apply(&self, _: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.fill([self.value]);
    }
}

/// x / |x|. A zero row stays zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnitNorm {}

declare_map!("unit_norm", "x / |x|; a zero row stays zero");

#[typetag::serde(name = "unit_norm")]
impl FeatureMap for UnitNorm {
    fn width(&self, input: Shape) -> Result<usize> {
        input.width()
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        // Measured against the largest value, the squares neither overflow nor vanish.
        let largest = ColRef::from_slice(row.values()).norm_max().max(f64::MIN_POSITIVE);
        out.map(row, |_, value| value / largest);
        let norm = ColRef::from_slice(out.values_mut()).norm_l2();
        let factor = if norm > 0.0 { norm.recip() } else { 0.0 };
        out.values_mut().iter_mut().for_each(|value| *value *= factor);
    }
}

/// Each column divided by its own scale.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Divide {
    pub scales: Vec<f64>,
}

declare_map!("divide", "x_k / scales[k]", Param::required("scales", Domain::List(&Domain::Positive)));

#[typetag::serde(name = "divide")]
impl FeatureMap for Divide {
    fn width(&self, input: Shape) -> Result<usize> {
        let (width, given) = (input.width()?, self.scales.len());
        if width != given {
            return Err(Error::invalid("length_scales", format!("{given} scales for {input}; give one for each")));
        }
        Ok(width)
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.map(row, |column, value| value / self.scales[column]);
    }

    fn source_column(&self, output: usize) -> Option<usize> {
        Some(output)
    }
}

/// Some of the columns, in the given order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pick {
    pub indices: Vec<usize>,
}

declare_map!("pick", "these columns, counted from 0", Param::required("indices", INDICES));

#[typetag::serde(name = "pick")]
impl FeatureMap for Pick {
    fn width(&self, input: Shape) -> Result<usize> {
        let width = input.width()?;
        match self.indices.iter().find(|&&index| index >= width) {
            Some(index) => {
                Err(Error::invalid("columns", format!("no column {index} among {input}; they count from 0")))
            }
            None => Ok(self.indices.len()),
        }
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.start(self.indices.len(), row.is_sparse());
        self.indices.iter().enumerate().for_each(|(place, &column)| out.set(place, row.get(column)));
    }

    fn source_column(&self, output: usize) -> Option<usize> {
        Some(self.indices[output])
    }
}

/// Each value as a point (cos a - 1, sin a) with a = 2π x / period. Zero stays zero.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Circle {
    pub period: f64,
}

declare_map!("circle", "(cos a - 1, sin a) for each column, a = 2 pi x_k / period", Param::positive("period", 1.0));

#[typetag::serde(name = "circle")]
impl FeatureMap for Circle {
    fn width(&self, input: Shape) -> Result<usize> {
        super::repeated(input, input.width()?.saturating_mul(2))
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.start(2 * row.width(), row.is_sparse());
        for (column, value) in row.entries() {
            // The remainder is exact, so a timestamp keeps its phase.
            let (sin, cos) = (value % self.period / self.period * TAU).sin_cos();
            out.set(2 * column, cos - 1.0);
            out.set(2 * column + 1, sin);
        }
    }

    fn source_column(&self, output: usize) -> Option<usize> {
        Some(output / 2)
    }
}
