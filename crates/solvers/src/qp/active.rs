//! The active set, and the variables that shrinking has taken out of it (Joachims, 1999).

use pulp::Arch;

use super::{Matrix, Precision, Problem, Variable};
use crate::vectorized;
use crate::{Error, Result};

/// Flags of a variable's state. `RISES` is membership of I_up, and `FALLS` of I_low.
pub const RISES: u8 = 1;
pub const FALLS: u8 = 2;
pub const FREE: u8 = RISES | FALLS;
pub const SECOND_GROUP: u8 = 4;
pub const CHOSEN: u8 = 8;

pub fn state_of(variable: &Variable, value: f64) -> u8 {
    (u8::from(value < variable.upper) * RISES)
        | (u8::from(value > variable.lower) * FALLS)
        | (variable.group * SECOND_GROUP)
}

pub fn group_of(state: u8) -> usize {
    usize::from(state & SECOND_GROUP != 0)
}

/// The two sides of one group's KKT condition.
#[derive(Debug, Clone, Copy)]
pub struct Extremes {
    /// m(α): the largest residual in I_up.
    pub max_up: f64,
    /// M(α): the smallest residual in I_low.
    pub min_low: f64,
}

impl Extremes {
    pub const NONE: Self = Self { max_up: f64::NEG_INFINITY, min_low: f64::INFINITY };

    /// The KKT violation, m(α) - M(α).
    pub fn gap(self) -> f64 {
        (self.max_up - self.min_low).max(0.0)
    }

    /// The middle of the two, or the one that exists.
    pub fn middle(self) -> f64 {
        match (self.max_up.is_finite(), self.min_low.is_finite()) {
            (true, true) => 0.5 * (self.max_up + self.min_low),
            (true, false) => self.max_up,
            (false, true) => self.min_low,
            (false, false) => 0.0,
        }
    }
}

/// Changes in the coefficients of some rows.
#[derive(Debug, Default)]
pub struct Moves {
    pub rows: Vec<usize>,
    /// The negated changes, which is what residuals change by.
    pub weights: Vec<f64>,
}

impl Moves {
    /// The moves of (variable, change) pairs in ascending order. Two variables of one row are merged.
    pub fn of(problem: &Problem, changes: impl Iterator<Item = (usize, f64)>) -> Self {
        let mut moves = Self::default();
        for (row, change) in
            changes.filter(|entry| entry.1 != 0.0).map(|(index, change)| (problem.variables[index].row, change))
        {
            let earlier = if moves.rows.pop_if(|last| *last == row).is_some() { moves.weights.pop() } else { None };
            let weight = earlier.unwrap_or(0.0) - change;
            if weight != 0.0 {
                moves.rows.push(row);
                moves.weights.push(weight);
            }
        }
        moves
    }
}

/// Some variables in ascending order, packed side by side with their residuals and states.
#[derive(Debug, Default)]
pub struct Subset {
    pub variables: Vec<usize>,
    pub residuals: Vec<f64>,
    pub states: Vec<u8>,
    /// Their rows, each once.
    pub rows: Vec<usize>,
}

impl Subset {
    pub fn len(&self) -> usize {
        self.variables.len()
    }

    pub fn of(problem: &Problem, members: impl Iterator<Item = (usize, f64, u8)>) -> Self {
        let mut subset = Self::default();
        (subset.variables, subset.residuals, subset.states) = members.collect();
        subset.rows = subset.variables.iter().map(|&index| problem.variables[index].row).collect();
        subset.rows.dedup();
        subset
    }

    pub fn members(&self) -> impl Iterator<Item = (usize, f64, u8)> + Clone {
        self.variables
            .iter()
            .zip(&self.residuals)
            .zip(&self.states)
            .map(|((&index, &residual), &state)| (index, residual, state))
    }

    /// Brings the residuals up to date with `moves`.
    pub fn apply(
        &mut self,
        problem: &Problem,
        matrix: &mut dyn Matrix,
        precision: Precision,
        moves: &Moves,
    ) -> Result<()> {
        if moves.rows.is_empty() || self.rows.is_empty() {
            return Ok(());
        }
        if self.rows.len() == self.len() {
            matrix.add_product(precision, &self.rows, &moves.rows, &moves.weights, &mut self.residuals)?;
        } else {
            let (mut changes, mut place) = (vec![0.0; self.rows.len()], 0);
            matrix.add_product(precision, &self.rows, &moves.rows, &moves.weights, &mut changes)?;
            for (residual, &index) in self.residuals.iter_mut().zip(&self.variables) {
                place += usize::from(self.rows[place] != problem.variables[index].row);
                *residual += changes[place];
            }
        }
        Ok(())
    }

    /// Each group's extremes.
    pub fn extremes(&self, groups: usize, arch: Arch) -> Result<[Extremes; 2]> {
        let mut extremes = [Extremes::NONE; 2];
        for (group, extremes) in extremes.iter_mut().enumerate().take(groups) {
            let (max_up, min_low, finite) = vectorized(
                arch,
                #[inline(always)]
                || ordered_extremes(&self.residuals, &self.states, group as u8 * SECOND_GROUP),
            );
            if !finite {
                return Err(Error::Overflow);
            }
            let value = |key: i64| f64::from_bits(ordered(key) as u64);
            *extremes = Extremes { max_up: value(max_up), min_low: value(min_low) };
        }
        Ok(extremes)
    }
}

/// Turns a float's bits into an integer of the same order, and back. The compiler vectorises the
/// maximum of integers, but not that of floats.
#[inline(always)]
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

#[inline(always)]
fn ordered_extremes(residuals: &[f64], states: &[u8], group: u8) -> (i64, i64, bool) {
    let [lowest, highest] = [f64::NEG_INFINITY, f64::INFINITY].map(|end| ordered(end.to_bits() as i64));
    let (mut max_up, mut min_low, mut largest) = (lowest, highest, 0);
    for (residual, &state) in residuals.iter().zip(states) {
        let key = ordered(residual.to_bits() as i64);
        max_up = max_up.max(if state & (RISES | SECOND_GROUP) == RISES | group { key } else { lowest });
        min_low = min_low.min(if state & (FALLS | SECOND_GROUP) == FALLS | group { key } else { highest });
        largest = largest.max(residual.abs().to_bits());
    }
    (max_up, min_low, largest < f64::INFINITY.to_bits())
}

/// Variables that were shrunk together, with the values that the others had at the time.
#[derive(Debug)]
struct Generation {
    shrunk: Subset,
    others: Vec<(usize, f64)>,
}

/// The variables that were shrunk. Their residuals are stale until they are restored.
#[derive(Debug, Default)]
pub struct ShrunkSet(Vec<Generation>);

impl ShrunkSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Shrinks the variables that are at a bound and are in no violating pair, if
    /// there are enough of them to be worth the repacking.
    pub fn shrink(
        &mut self,
        active: &mut Subset,
        extremes: &[Extremes; 2],
        problem: &Problem,
        values: &[f64],
        arch: Arch,
    ) {
        let [first, second] = *extremes;
        let is_needed = |residual: f64, state: u8| {
            let pick = |first: f64, second: f64| if state & SECOND_GROUP == 0 { first } else { second };
            (state & RISES != 0) & (residual >= pick(first.min_low, second.min_low))
                | (state & FALLS != 0) & (residual <= pick(first.max_up, second.max_up))
        };
        let needed: usize = vectorized(
            arch,
            #[inline(always)]
            || {
                active
                    .residuals
                    .iter()
                    .zip(&active.states)
                    .map(|(&residual, &state)| usize::from(is_needed(residual, state)))
                    .sum()
            },
        );
        if 5 * needed > 4 * active.len() {
            return;
        }
        let [kept, shrunk] = [true, false]
            .map(|side| Subset::of(problem, active.members().filter(|member| is_needed(member.1, member.2) == side)));
        self.0
            .push(Generation { shrunk, others: kept.variables.iter().map(|&index| (index, values[index])).collect() });
        *active = kept;
    }

    /// Brings every variable back, updating each from the coefficients that changed since it left
    /// (LIBSVM's gradient reconstruction).
    pub fn restore(
        &mut self,
        active: &mut Subset,
        problem: &Problem,
        values: &[f64],
        matrix: &mut dyn Matrix,
        precision: Precision,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let mut residuals = vec![0.0; values.len()];
        let mut collect =
            |subset: &Subset| subset.members().for_each(|(index, residual, _)| residuals[index] = residual);
        collect(active);
        for Generation { mut shrunk, others } in self.0.drain(..) {
            let moves = Moves::of(problem, others.into_iter().map(|(index, then)| (index, values[index] - then)));
            shrunk.apply(problem, matrix, precision, &moves)?;
            collect(&shrunk);
        }
        let states = problem.variables.iter().zip(values).map(|(variable, &value)| state_of(variable, value));
        *active = Subset::of(problem, states.enumerate().map(|(index, state)| (index, residuals[index], state)));
        Ok(())
    }
}
