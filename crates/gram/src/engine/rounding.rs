//! An estimate, made before any tile is computed, of how wrong `f32` entries can be.
//!
//! Each leaf gives probes: values that it can take, each with its error. A formula maps a probe
//! to a new value, and to the change that the error makes in it. So the estimate follows any
//! formula, a user's included, without knowing its derivative.

use mercer_kernels::Float;
use mercer_kernels::form::Measure;
use pulp::Arch;

use super::cancellation;
use super::plan::{Layout, Leaf, Node, Plan};

/// The size of a kernel's values on some data, and their error in `f32` tiles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rounding {
    /// About the largest absolute value.
    pub magnitude: f64,
    /// About the largest error of one entry. It is infinite where it cannot be estimated.
    pub error: f64,
}

impl Rounding {
    /// Nothing is known, so only `f64` will do.
    pub const UNKNOWN: Self = Self { magnitude: 1.0, error: f64::INFINITY };

    /// Whether `f32` entries are right to this share of the magnitude.
    pub fn within(self, share: f64) -> bool {
        self.error <= share * self.magnitude
    }

    /// A cautious bound on the error in a weighted sum of `f32` entries, from the Euclidean norm of
    /// the weights and the sum of their sizes. It allows for errors that agree, as those of
    /// duplicate rows do, and for two such sums added together.
    pub fn in_sum(self, norm: f64, total: f64) -> f64 {
        self.error * (6.0 * norm + 0.2 * total)
    }
}

const UNIT: f64 = <f32 as Float>::ROUNDING;

/// The sizes that `f32` holds with room to spare for sums and coefficients.
const RANGE: std::ops::RangeInclusive<f64> = 1e-24..=1e24;

/// Pairs of (value, error).
type Probes = Vec<(f64, f64)>;

/// Sizes from `top` down to a millionth of a millionth of it, then zero.
fn ladder(top: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(top), |size| Some(size * 0.6)).take(55).chain([0.0])
}

/// The largest value and the largest error, if `f32` can hold the values.
fn extremes(probes: &Probes) -> Option<Rounding> {
    let (magnitude, error) =
        probes.iter().try_fold((0.0, 0.0), |(magnitude, worst): (f64, f64), &(value, error)| {
            (value.is_finite() && error.is_finite()).then(|| (magnitude.max(value.abs()), worst.max(error)))
        })?;
    (magnitude == 0.0 || RANGE.contains(&magnitude)).then_some(Rounding { magnitude, error })
}

impl Plan {
    /// The rounding for columns within `radii` of each leaf's origin, and rows `stretch` times as far.
    pub fn rounding(&self, radii: &[f64], stretch: f64) -> Rounding {
        self.probes(&self.root, radii, stretch).as_ref().and_then(extremes).unwrap_or(Rounding::UNKNOWN)
    }

    fn probes(&self, node: &Node, radii: &[f64], stretch: f64) -> Option<Probes> {
        let probes = match node {
            Node::Constant(value) => vec![(*value, UNIT * value.abs())],
            Node::Leaf(leaf) => leaf_probes(&self.leaves[*leaf], radii[*leaf], stretch)?,
            Node::Relative(..) => return None,
            Node::Mapped(inner, formula) => {
                let probes = self.probes(inner, radii, stretch)?;
                let mut values: Vec<f64> = probes.iter().flat_map(|&(value, error)| [value, value + error]).collect();
                f64::loops(&**formula).map(Arch::new(), &mut values);
                values.chunks(2).map(|pair| (pair[0], (pair[1] - pair[0]).abs() + UNIT * pair[0].abs())).collect()
            }
            Node::Sum(parts) | Node::Product(parts) => {
                let parts = parts.iter().map(|part| extremes(&self.probes(part, radii, stretch)?));
                let all = parts.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| match node {
                    Node::Sum(_) => Rounding { magnitude: a.magnitude + b.magnitude, error: a.error + b.error },
                    _ => Rounding {
                        magnitude: a.magnitude * b.magnitude,
                        error: a.error * b.magnitude + b.error * a.magnitude,
                    },
                })?;
                ladder(all.magnitude).map(|value| (value, all.error)).collect()
            }
        };
        extremes(&probes).map(|_| probes)
    }
}

fn leaf_probes(leaf: &Leaf, radius: f64, stretch: f64) -> Option<Probes> {
    // Storing a row in f32 moves it by about this much.
    let moved = 0.5 * UNIT * radius;
    let expanded = |value: f64, solos: f64| match leaf.layout {
        Layout::Strips => 0.0,
        _ => UNIT * solos.min(value / cancellation::<f32>()),
    };
    let span = radius * (1.0 + stretch);
    Some(match leaf.measure {
        _ if leaf.layout == Layout::Table => return None,
        Measure::Dot | Measure::TextFeatures(_) => {
            let top = radius * radius * stretch;
            ladder(top).flat_map(|value| [(value, UNIT * top), (-value, UNIT * top)]).collect()
        }
        Measure::SquaredDistance => {
            let error =
                |r: f64| (2.0 * r + moved) * moved + 2.0 * UNIT * r * r + expanded(r * r, 2.0 * radius * radius);
            ladder(span).map(|r| (r * r, error(r))).collect()
        }
        Measure::L1Distance => {
            let spread = (leaf.width as f64).sqrt().min(64.0);
            ladder(span * spread).map(|r| (r, moved + 2.0 * UNIT * r + expanded(r, 2.0 * radius * spread))).collect()
        }
        Measure::Terms(_) | Measure::Rows(_) | Measure::Text(_) => return None,
    })
}
