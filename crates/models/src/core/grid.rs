//! The candidates of a search.

use super::Value;

/// Values to try for some parameters; every combination is a candidate.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Grid {
    /// Each parameter's name and values. The last axis varies fastest.
    pub axes: Vec<(String, Vec<Value>)>,
}

impl Grid {
    /// Adds a parameter of the estimator or of its kernel, or replaces its values.
    pub fn axis<V: Into<Value>>(mut self, name: &str, values: impl IntoIterator<Item = V>) -> Self {
        self.axes.retain(|axis| !axis.0.eq_ignore_ascii_case(name));
        self.axes.push((name.into(), values.into_iter().map(Into::into).collect()));
        self
    }

    /// These axes, then those of `other`, which replace any of the same name.
    pub fn and(self, other: Self) -> Self {
        other.axes.into_iter().fold(self, |grid, (name, values)| grid.axis(&name, values))
    }

    pub(crate) fn class_weights() -> Self {
        Self::default().axis("class_weights", ["none", "balanced"])
    }

    /// The number of candidates, or `usize::MAX` if there are more.
    pub fn size(&self) -> usize {
        self.axes.iter().fold(1, |size, axis| axis.1.len().saturating_mul(size))
    }

    /// Every combination, as (name, value) for each axis.
    pub fn candidates(&self) -> Vec<Vec<(String, Value)>> {
        self.axes.iter().fold(vec![Vec::new()], |heads, (name, values)| {
            let extend = |head: &Vec<_>| {
                values
                    .iter()
                    .map(|value| [head.clone(), vec![(name.clone(), value.clone())]].concat())
                    .collect::<Vec<_>>()
            };
            heads.iter().flat_map(extend).collect()
        })
    }
}
