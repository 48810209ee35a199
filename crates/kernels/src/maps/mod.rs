//! Explicit feature maps: registered functions from a row to a row of numbers.

#![allow(missing_docs, reason = "a map's fields are the symbols in its formula")]

mod basis;
mod columnwise;
mod combine;
mod pull_back;
mod text;

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(crate) use basis::binomial;
pub use basis::{GaussianBasis, Monomials, PolynomialBasis};
pub use columnwise::{Circle, Divide, Identity, Pick, UnitNorm, Value};
pub use combine::{Chain, Concat, Tensor};
pub use pull_back::{DIFFERENCE_STEP, add_differences};
pub use text::{GappedWords, NearWords, Vocabulary};

use crate::registry::{Domain, Kind, tree};
use crate::{Data, Error, Matrix, OwnedData, Result, Row, RowBuf, Sample, Shape, Spare, SparseMatrix, expression};

/// The most columns that a map may make by multiplying or enumerating features.
pub const MAX_WIDTH: usize = 1 << 22;

/// The most numbers that [`AnyMap::transform`] returns as a dense matrix: 16 GiB of them.
pub const MAX_DENSE_VALUES: usize = 1 << 31;

pub(crate) const INDICES: Domain = Domain::List(&Domain::Whole(0, u32::MAX as u64));

fn within_limit(width: f64) -> Result<usize> {
    if width <= MAX_WIDTH as f64 { Ok(width as usize) } else { Err(Error::TooWide { width, limit: MAX_WIDTH }) }
}

/// The width that a map makes by repeating `input` columns. Only rows that were already too wide to be
/// dense may pass [`MAX_WIDTH`], or a few nested maps could double a small row into gigabytes.
fn repeated(input: Shape, width: usize) -> Result<usize> {
    let is_sparse = input.width().is_ok_and(|input| input > MAX_WIDTH);
    let limit = if is_sparse { SparseMatrix::MAX_WIDTH } else { MAX_WIDTH };
    if width <= limit { Ok(width) } else { Err(Error::TooWide { width: width as f64, limit }) }
}

/// A function from a row to a row of numbers. Implement it under
/// `#[typetag::serde(name = "...")]` and declare it with [`declare_map!`](crate::declare_map).
#[typetag::serde]
pub trait FeatureMap: std::any::Any + fmt::Debug + Send + Sync {
    /// The number of columns that rows of this shape become, or why the map cannot take them.
    fn width(&self, input: Shape) -> Result<usize>;

    /// Writes the image of a row whose shape [`FeatureMap::width`] accepted. Whether the image
    /// is sparse may depend on the row's storage but not on its values.
    fn apply(&self, row: Row<'_>, out: &mut RowBuf, spare: &mut Spare);

    /// The one input column that an output column depends on, if there is just one.
    fn source_column(&self, _output: usize) -> Option<usize> {
        None
    }
}

/// A shared handle to any feature map. Like a kernel, it parses from an expression.
#[derive(Clone)]
pub struct AnyMap(Arc<dyn FeatureMap>);

impl<M: FeatureMap> From<M> for AnyMap {
    fn from(map: M) -> Self {
        Self(Arc::new(map))
    }
}

impl Deref for AnyMap {
    type Target = dyn FeatureMap;
    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl AnyMap {
    /// The handle of a map that is valid and can take the rows of `sample`.
    pub fn checked(map: impl FeatureMap, sample: &Sample<'_>) -> Result<Self> {
        let map = Self::from(map);
        map.validate()?;
        map.width(sample.shape())?;
        Ok(map)
    }

    /// An error unless every part is declared and every parameter is in its domain.
    pub fn validate(&self) -> Result<()> {
        tree::complete(&mut self.tree(), Kind::Map)
    }

    fn tree(&self) -> serde_json::Value {
        serde_json::to_value(&*self.0).unwrap_or_default()
    }

    fn from_tree(mut node: serde_json::Value) -> Result<Self> {
        tree::complete(&mut node, Kind::Map)?;
        tree::build::<dyn FeatureMap>(node).map(|map| Self(map.into()))
    }

    /// Lends the image of `row` to `work`.
    pub fn with<R>(&self, row: Row<'_>, spare: &mut Spare, work: impl FnOnce(Row<'_>, &mut Spare) -> R) -> R {
        spare.with(|image, spare| {
            self.apply(row, image, spare);
            work(image.row(), spare)
        })
    }

    /// Lends the image of `row` under several maps in turn to `work`.
    pub fn through(maps: &[Self], row: Row<'_>, spare: &mut Spare, work: &mut dyn FnMut(Row<'_>, &mut Spare)) {
        match maps.split_first() {
            Some((first, rest)) => first.with(row, spare, |row, spare| Self::through(rest, row, spare, work)),
            None => work(row, spare),
        }
    }

    /// The image of every row.
    pub fn transform<'a>(&self, data: impl Into<Data<'a>>) -> Result<OwnedData> {
        let data = data.into();
        self.validate()?;
        let (len, width) = (data.len(), self.width(data.shape())?);
        let (mut dense, mut sparse, mut spare) = (Vec::new(), SparseMatrix::new(width), Spare::default());
        data.try_each_row(0..len, |index, row| {
            row.require_finite(index)?;
            self.with(row, &mut spare, |image, _| {
                match image {
                    Row::Dense(_) if len.saturating_mul(width) > MAX_DENSE_VALUES => {
                        return Err(Error::TooWide { width: width as f64, limit: MAX_DENSE_VALUES / len });
                    }
                    Row::Dense(values) => dense.extend_from_slice(values),
                    _ => sparse.push(image),
                }
                image.require_finite(index)
            })
        })?;
        Ok(if sparse.is_empty() { OwnedData::F64(Matrix::new(len, width, dense)?) } else { OwnedData::Sparse(sparse) })
    }
}

impl FromStr for AnyMap {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        Self::from_tree(expression::parse(text, Kind::Map)?)
    }
}

impl fmt::Display for AnyMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&expression::print(&self.tree()))
    }
}

impl fmt::Debug for AnyMap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for AnyMap {
    fn eq(&self, other: &Self) -> bool {
        self.tree() == other.tree()
    }
}

impl Serialize for AnyMap {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for AnyMap {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_tree(Deserialize::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
