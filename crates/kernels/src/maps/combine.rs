//! Maps made of maps: the feature side of the kernel algebra.

use serde::{Deserialize, Serialize};

use super::within_limit;
use crate::registry::{Domain, Kind};
use crate::{AnyMap, FeatureMap, Param, Result, Row, RowBuf, Shape, Spare, declare_map};

const PARTS: Param = Param::required("parts", Domain::List(&Domain::Part(Kind::Map)));

/// Leaves in `out` the images of `row` under all parts, folded by `join(so_far, next, out)`.
fn fold(parts: &[AnyMap], row: Row<'_>, out: &mut RowBuf, spare: &mut Spare, join: fn(Row<'_>, Row<'_>, &mut RowBuf)) {
    parts[0].apply(row, out, spare);
    for part in &parts[1..] {
        spare.with(|so_far, spare| {
            so_far.map(out.row(), |_, value| value);
            part.with(row, spare, |next, _| join(so_far.row(), next, out));
        });
    }
}

/// The parts side by side: the map of a sum of kernels.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Concat {
    pub parts: Vec<AnyMap>,
}

declare_map!("concat", "the parts side by side", PARTS);

#[typetag::serde(name = "concat")]
impl FeatureMap for Concat {
    fn width(&self, input: Shape) -> Result<usize> {
        super::repeated(input, self.parts.iter().map(|part| part.width(input)).sum::<Result<usize>>()?)
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, spare: &mut Spare) {
        fold(&self.parts, row, out, spare, |left, right, out| {
            out.start(left.width() + right.width(), left.is_sparse() || right.is_sparse());
            left.entries().for_each(|(column, value)| out.set(column, value));
            right.entries().for_each(|(column, value)| out.set(left.width() + column, value));
        });
    }
}

/// Every product of one feature from each part: the map of a product of kernels.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tensor {
    pub parts: Vec<AnyMap>,
}

declare_map!("tensor", "every product of one feature from each part", PARTS);

#[typetag::serde(name = "tensor")]
impl FeatureMap for Tensor {
    fn width(&self, input: Shape) -> Result<usize> {
        within_limit(self.parts.iter().map(|part| Ok(part.width(input)? as f64)).product::<Result<f64>>()?)
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, spare: &mut Spare) {
        fold(&self.parts, row, out, spare, |left, right, out| {
            out.start(left.width() * right.width(), left.is_sparse() || right.is_sparse());
            for (i, a) in left.entries() {
                right.entries().for_each(|(j, b)| out.set(i * right.width() + j, a * b));
            }
        });
    }
}

/// The parts one after another.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Chain {
    pub parts: Vec<AnyMap>,
}

declare_map!("chain", "the parts one after another", PARTS);

#[typetag::serde(name = "chain")]
impl FeatureMap for Chain {
    fn width(&self, input: Shape) -> Result<usize> {
        self.parts.iter().try_fold(input, |shape, part| part.width(shape).map(Shape::Numbers))?.width()
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, spare: &mut Spare) {
        AnyMap::through(&self.parts, row, spare, &mut |image, _| out.map(image, |_, value| value));
    }

    fn source_column(&self, output: usize) -> Option<usize> {
        self.parts.iter().rev().try_fold(output, |column, part| part.source_column(column))
    }
}
