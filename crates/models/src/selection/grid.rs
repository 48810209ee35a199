use crate::Value;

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
}
