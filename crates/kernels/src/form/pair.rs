//! A form's value on one pair of rows, in plain `f64`: the reference that tiles are tested against.

use std::cmp::Ordering;

use pulp::Arch;

use super::loops::measure_loops;
use super::{ColumnNeed, FeaturesFn, Form, Measure};
use crate::{Error, Float, Result, Row, Spare};

impl Form {
    /// An error if `row`, called row `index`, is outside the form's domain.
    pub fn check_domain(&self, index: usize, row: Row<'_>, spare: &mut Spare) -> Result<()> {
        match self {
            Self::After(inner, map) if inner.has_domain() => {
                map.with(row, spare, |row, spare| inner.check_domain(index, row, spare)).map_err(|error| match error {
                    Error::Negative { row, column, value } => {
                        Error::Negative { row, column: map.source_column(column).unwrap_or(column), value }
                    }
                    other => other,
                })
            }
            Self::After(..) => Ok(()),
            _ => {
                if let Self::Needs(_, ColumnNeed::NonNegative) = self {
                    row.require_non_negative(index)?;
                }
                self.parts().iter().try_for_each(|part| part.check_domain(index, row, spare))
            }
        }
    }

    fn has_domain(&self) -> bool {
        matches!(self, Self::Needs(_, ColumnNeed::NonNegative)) || self.parts().iter().any(Self::has_domain)
    }

    /// The value for two rows of a shape that the form [accepts](Form::accept).
    pub fn pair(&self, x: Row<'_>, z: Row<'_>, spare: &mut Spare) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Measure(measure) => measure.pair(x, z, spare),
            Self::Mapped(inner, formula) => {
                let mut value = [inner.pair(x, z, spare)];
                f64::loops(&**formula).map(Arch::Scalar, &mut value);
                value[0]
            }
            Self::Relative(..) => self.pair_and_own(x, z, spare)[0],
            Self::Sum(parts) => parts.iter().map(|part| part.pair(x, z, spare)).sum(),
            Self::Product(parts) => parts.iter().map(|part| part.pair(x, z, spare)).product(),
            Self::After(inner, map) => {
                map.with(x, spare, |x, spare| map.with(z, spare, |z, spare| inner.pair(x, z, spare)))
            }
            Self::Needs(inner, _) | Self::Indefinite(inner) => inner.pair(x, z, spare),
        }
    }

    /// k(x, z), k(x, x) and k(z, z) in one walk of the tree. A ratio needs all three of the form inside
    /// it, and three walks at each level would take exponential time.
    fn pair_and_own(&self, x: Row<'_>, z: Row<'_>, spare: &mut Spare) -> [f64; 3] {
        match self {
            Self::Constant(_) | Self::Measure(_) => [(x, z), (x, x), (z, z)].map(|(x, z)| self.pair(x, z, spare)),
            Self::Mapped(inner, formula) => {
                let mut values = inner.pair_and_own(x, z, spare);
                f64::loops(&**formula).map(Arch::Scalar, &mut values);
                values
            }
            Self::Relative(inner, ratio) => {
                let ratio = f64::loops(&**ratio);
                let mut values = inner.pair_and_own(x, z, spare);
                let [x_size, z_size] = [ratio.size(values[1]), ratio.size(values[2])];
                ratio.relate(Arch::Scalar, &mut values[..2], x_size, &[z_size, x_size]);
                ratio.relate(Arch::Scalar, &mut values[2..], z_size, &[z_size]);
                values
            }
            Self::Sum(parts) | Self::Product(parts) => {
                let combine = |a: f64, b: f64| if matches!(self, Self::Sum(_)) { a + b } else { a * b };
                let parts = parts.iter().map(|part| part.pair_and_own(x, z, spare));
                parts.reduce(|all, next| [0, 1, 2].map(|i| combine(all[i], next[i]))).unwrap_or_default()
            }
            Self::After(inner, map) => {
                map.with(x, spare, |x, spare| map.with(z, spare, |z, spare| inner.pair_and_own(x, z, spare)))
            }
            Self::Needs(inner, _) | Self::Indefinite(inner) => inner.pair_and_own(x, z, spare),
        }
    }
}

impl Measure {
    pub(crate) fn pair(&self, x: Row<'_>, z: Row<'_>, spare: &mut Spare) -> f64 {
        let letters = |row: Row<'_>| row.text().chars().collect::<Vec<_>>();
        let term = |x, z| measure_loops(self).map_or(0.0, |loops| f64::loops(loops).term(x, z));
        match self {
            Self::Rows(function) => spare.with(|a, spare| spare.with(|b, _| function(x.dense(a), z.dense(b)))),
            Self::Text(function) => function(&letters(x), &letters(z)),
            Self::TextFeatures(extract) => {
                let [x, z] = [x, z].map(|row| {
                    let mut features = Vec::new();
                    text_features(&**extract, &letters(row), &mut features);
                    features
                });
                merge_entries(x, z).map(|(x, z)| term(x, z)).sum()
            }
            _ if !x.is_sparse() && !z.is_sparse() => {
                measure_loops(self).map_or(0.0, |loops| f64::loops(loops).sum_pair(Arch::new(), x.values(), z.values()))
            }
            _ => {
                let (stored, sum) = merge_entries(x.entries(), z.entries())
                    .fold((0, 0.0), |(stored, sum), (x, z)| (stored + 1, sum + term(x, z)));
                sum + (x.width() - stored) as f64 * term(0.0, 0.0)
            }
        }
    }
}

/// The pair of values for each key that either of two ascending lists has, with zero for a gap.
pub fn merge_entries<K: Ord + Copy, T: Float>(
    x: impl IntoIterator<Item = (K, T)>,
    z: impl IntoIterator<Item = (K, T)>,
) -> impl Iterator<Item = (T, T)> {
    let (mut x, mut z) = (x.into_iter().peekable(), z.into_iter().peekable());
    std::iter::from_fn(move || {
        let order = match (x.peek(), z.peek()) {
            (Some(a), Some(b)) => a.0.cmp(&b.0),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        let value = |entry: Option<(K, T)>| entry.map_or(T::ZERO, |entry| entry.1);
        Some((value(x.next_if(|_| order.is_le())), value(z.next_if(|_| order.is_ge()))))
    })
}

/// Fills `features` with those of a string, in ascending order of key and each key once.
pub fn text_features(extract: &FeaturesFn, letters: &[char], features: &mut Vec<(u64, f64)>) {
    features.clear();
    extract(letters, features);
    features.sort_unstable_by_key(|feature| feature.0);
    features.dedup_by(|later, kept| {
        let same = later.0 == kept.0;
        if same {
            kept.1 += later.1;
        }
        same
    });
}

/// A key for the feature "`word` in `slot`", such as a position. Two features share a key with
/// probability 2⁻⁶⁴. Saved vocabularies hold these keys, so the function must never change.
pub fn feature_key(slot: u64, word: &[char]) -> u64 {
    // The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
    let mix = |state: u64| {
        let state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        state ^ state >> 31
    };
    word.iter().fold(mix(slot), |state, &letter| mix(state ^ u64::from(letter)))
}
