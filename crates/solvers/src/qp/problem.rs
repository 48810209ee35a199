//! A problem as data, and a feasible point to start from.

use std::ops::RangeInclusive;

use crate::{Error, Result};

/// One unknown. Two may share a row of the matrix, as in regression.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Variable {
    /// Its row of the matrix.
    pub row: usize,
    /// Its linear term.
    pub target: f64,
    /// Its least value, which may be infinite.
    pub lower: f64,
    /// Its greatest value, which may be infinite.
    pub upper: f64,
    /// Which of the two sums it counts towards: 0 or 1.
    pub group: u8,
    /// Where to start, for a warm start. It is moved as far as is needed to be feasible.
    pub guess: f64,
}

impl Variable {
    /// A variable of group 0 that starts at 0.
    pub fn new(row: usize, target: f64, bounds: RangeInclusive<f64>) -> Self {
        Self { row, target, lower: *bounds.start(), upper: *bounds.end(), group: 0, guess: 0.0 }
    }

    /// `value` moved by `step` within the bounds. A move that all but reaches a bound
    /// lands on it exactly, or rounding would leave free variables of no size.
    pub(super) fn moved(&self, value: f64, step: f64) -> f64 {
        let (end, slack) = (value + step, 64.0 * f64::EPSILON * value.abs().max(step.abs()));
        match step > 0.0 {
            true if end >= self.upper - slack => self.upper,
            false if end <= self.lower + slack => self.lower,
            _ => end,
        }
    }
}

/// The variables, in ascending order of row, and the sum of each group.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs)]
pub struct Problem {
    pub variables: Vec<Variable>,
    pub sums: [f64; 2],
}

impl Problem {
    /// The problem whose variables sum to 0.
    pub fn new(variables: Vec<Variable>) -> Self {
        Self { variables, sums: [0.0; 2] }
    }

    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let variables = &self.variables;
        if !variables.is_sorted_by_key(|v| v.row) || variables.last().is_none_or(|last| last.row >= rows) {
            return Err(Error::Malformed("there must be variables, in ascending order of row, within the matrix"));
        }
        let is_sound = |v: &Variable| v.group < 2 && v.lower <= v.upper && v.target.is_finite() && v.guess.is_finite();
        if !variables.iter().all(is_sound) || !self.sums.iter().all(|sum| sum.is_finite()) || variables.len() >> 31 > 0
        {
            return Err(Error::Malformed(
                "groups are 0 or 1, bounds are in order, and targets, guesses and sums are finite",
            ));
        }
        Ok(())
    }

    /// The guesses, moved into the bounds and then onto the sums.
    pub(super) fn feasible_start(&self) -> Result<Vec<f64>> {
        let mut values: Vec<f64> =
            self.variables.iter().map(|v| v.moved(0.0, v.guess).clamp(v.lower, v.upper)).collect();
        for (group, sum) in (0..).zip(self.sums) {
            let members = || self.variables.iter().enumerate().filter(|(_, v)| v.group == group);
            let mut missing = sum - members().map(|(index, _)| values[index]).sum::<f64>();
            let size = sum.abs() + members().map(|(index, _)| values[index].abs()).sum::<f64>();
            // First move variables that are already in use, so that a warm start stays sparse.
            for in_use_only in [true, false] {
                for (index, variable) in members() {
                    if missing.abs() > 1e-14 * size && (values[index] != 0.0 || !in_use_only) {
                        let value = variable.moved(values[index], missing);
                        missing -= value - std::mem::replace(&mut values[index], value);
                    }
                }
            }
            if missing.abs() > 1e-9 * size {
                return Err(Error::Infeasible);
            }
        }
        Ok(values)
    }
}
