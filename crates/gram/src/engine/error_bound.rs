//! A bound on the error of `f32` entries, found before any tile is computed.
//!
//! Each leaf gives probes: values that it can take, each with its error. A formula maps a probe
//! to a new value, and to the change that the error makes in it. So the bound follows any
//! formula, a user's included, without knowing its derivative.

use mercer_kernels::Float;
use mercer_kernels::engine::Compiled;
use mercer_kernels::form::Measure;
use pulp::Arch;

use super::plan::{Layout, Leaf, Node, Plan};
use super::{Extent, cancellation};
use crate::ErrorBound;
use crate::precision::{UNIT, dithered_summation, summation};

/// The sizes that `f32` holds with room to spare for sums and coefficients.
const RANGE: std::ops::RangeInclusive<f64> = 1e-24..=1e24;

/// Pairs of (value, error).
type Probes = Vec<(f64, f64)>;

/// Sizes from `top` down to a millionth of a millionth of it, then zero.
fn geometric(top: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(top), |size| Some(size * 0.6)).take(55).chain([0.0])
}

/// The largest value and the largest error, if `f32` can hold the values.
fn largest(probes: &Probes) -> Option<ErrorBound> {
    let mut bound = ErrorBound { magnitude: 0.0, entry: 0.0 };
    for &(value, error) in probes {
        if !(value.is_finite() && error.is_finite()) {
            return None;
        }
        bound = ErrorBound { magnitude: bound.magnitude.max(value.abs()), entry: bound.entry.max(error) };
    }
    (bound.magnitude == 0.0 || RANGE.contains(&bound.magnitude)).then_some(bound)
}

impl Plan {
    /// The bound for columns of each leaf's extent, and rows `stretch` times as far from its origin.
    pub fn error_bound(&self, extents: &[Extent], stretch: f64) -> ErrorBound {
        self.probes(&self.root, extents, stretch).as_ref().and_then(largest).unwrap_or(ErrorBound::UNKNOWN)
    }

    fn probes(&self, node: &Node, extents: &[Extent], stretch: f64) -> Option<Probes> {
        let probes = match node {
            Node::Constant(value) => vec![(*value, UNIT * value.abs())],
            Node::Leaf(leaf) => leaf_probes(&self.leaves[*leaf], extents[*leaf], stretch)?,
            Node::Relative(..) => return None,
            Node::Mapped(inner, formula) => mapped_probes(&self.probes(inner, extents, stretch)?, &**formula),
            Node::Sum(parts) | Node::Product(parts) => {
                let parts = parts.iter().map(|part| largest(&self.probes(part, extents, stretch)?));
                let all = parts.collect::<Option<Vec<_>>>()?.into_iter().reduce(|a, b| {
                    let (magnitude, inherited) = match node {
                        Node::Sum(_) => (a.magnitude + b.magnitude, a.entry + b.entry),
                        _ => (a.magnitude * b.magnitude, a.entry * b.magnitude + b.entry * a.magnitude),
                    };
                    ErrorBound { magnitude, entry: inherited + UNIT * magnitude }
                })?;
                geometric(all.magnitude).map(|value| (value, all.entry)).collect()
            }
        };
        largest(&probes).map(|_| probes)
    }
}

/// Each error is what the formula makes of its input's, plus its own. That is measured by running it
/// in `f32` too, since a formula may cancel digits inside.
fn mapped_probes(probes: &Probes, formula: &dyn Compiled) -> Probes {
    let mut single: Vec<f32> = probes.iter().map(|probe| probe.0 as f32).collect();
    let inputs = single.iter().zip(probes).flat_map(|(&value, probe)| [value.into(), f64::from(value) + probe.1]);
    let mut double: Vec<f64> = inputs.collect();
    f32::loops(formula).map(Arch::new(), &mut single);
    f64::loops(formula).map(Arch::new(), &mut double);
    let own: Vec<f64> =
        single.iter().zip(double.chunks(2)).map(|(&low, high)| (f64::from(low) - high[0]).abs()).collect();
    let probe = |(place, pair): (usize, &[f64])| {
        // One probe's own error may be small by luck, so it takes the worst of its neighbours'.
        let nearby = own[place.saturating_sub(4)..own.len().min(place + 5)].iter().copied().max_by(f64::total_cmp);
        (pair[0], (pair[1] - pair[0]).abs() + 1.5 * nearby.unwrap_or(0.0) + UNIT * pair[0].abs())
    };
    double.chunks(2).enumerate().map(probe).collect()
}

fn leaf_probes(leaf: &Leaf, Extent { radius, terms }: Extent, stretch: f64) -> Option<Probes> {
    // Storing two rows in f32 changes their difference by at most this much.
    let stored = 2.0 * UNIT * radius;
    // A distance that is expanded as |x|² + |z|² - 2 x · z carries the error of those larger terms.
    let summed = |value: f64, norms: f64| {
        let norms = norms.min(value / cancellation::<f32>()).max(value);
        match leaf.layout {
            Layout::Strips => summation(terms) * value,
            // The origin of these rows is dithered.
            Layout::Gemm => (dithered_summation(terms) + UNIT) * norms,
            _ => (summation(terms) + 3.0 * UNIT) * norms,
        }
    };
    let span = radius * (1.0 + stretch);
    Some(match leaf.measure {
        _ if leaf.layout == Layout::Table => return None,
        Measure::Dot | Measure::TextFeatures(_) => {
            let top = radius * radius * stretch;
            let error = (summation(terms) + 2.0 * UNIT) * top;
            geometric(top).chain(geometric(-top)).map(|value| (value, error)).collect()
        }
        Measure::SquaredDistance => {
            let error =
                |r: f64| (2.0 * r + stored) * stored + 2.0 * UNIT * r * r + summed(r * r, 2.0 * radius * radius);
            geometric(span).map(|r| (r * r, error(r))).collect()
        }
        Measure::L1Distance => {
            // An L1 norm is at most this many times the Euclidean one.
            let root = (2.0 * terms as f64).min(leaf.width as f64).sqrt();
            geometric(span * root).map(|r| (r, stored * root + UNIT * r + summed(r, 2.0 * radius * root))).collect()
        }
        Measure::Terms(_) | Measure::Rows(_) | Measure::Text(_) => return None,
    })
}
