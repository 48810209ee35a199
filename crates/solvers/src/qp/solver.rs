//! The rounds of decomposition, and the stopping criterion.

use aligned_vec::AVec;

use super::active::{Extremes, FALLS, FREE, Moves, RISES, ShrunkSet, Subset, group_of, state_of};
use super::rounding::RoundingError;
use super::select::Selector;
use super::smo::{MAX_SIZE, Scalar, Subproblem};
use super::{Matrix, Options, Precision, Problem, Solution, Tolerance};
use crate::vectorized;
use crate::{Error, Observer, Progress, Report, Result, Stop};

pub struct Solver<'a> {
    matrix: &'a mut dyn Matrix,
    problem: &'a Problem,
    options: &'a Options,
    groups: usize,
    /// β.
    values: Vec<f64>,
    active: Subset,
    shrunk: ShrunkSet,
    selector: Selector,
    /// The last working set's block, with its rows and the size of its entries.
    block: AVec<f64>,
    block_of: (Vec<usize>, usize),
    precision: Precision,
    rounding: RoundingError,
    /// Which residuals still carry the error of `f32` entries.
    inexact: Vec<bool>,
    /// The number of variables strictly between their bounds.
    free: usize,
    /// Whether SMO used up its steps in the last round. The next then leaves more to Newton's method.
    is_zigzagging: bool,
    iterations: u64,
    /// Each counts towards our own limit, even if it takes hardly a step.
    rounds: u64,
    /// The work since the shrunk variables were last restored, in entries.
    work: f64,
}

impl<'a> Solver<'a> {
    pub fn new(matrix: &'a mut dyn Matrix, problem: &'a Problem, options: &'a Options) -> Result<Self> {
        problem.check(matrix.rows())?;
        let (Tolerance::Absolute(tolerance) | Tolerance::OfMargin(tolerance)) = options.tolerance;
        if tolerance.is_nan() || tolerance < 0.0 {
            return Err(Error::Malformed("the tolerance must not be negative"));
        }
        let values = problem.feasible_start()?;
        let entry_error = matrix.single_error();
        let precision = if entry_error.is_some() { Precision::Single } else { Precision::Double };
        let rounding = RoundingError::new(entry_error.unwrap_or(0.0), &values);
        let members = problem.variables.iter().zip(&values).enumerate();
        let mut active = Subset::of(
            problem,
            members.map(|(index, (variable, &value))| (index, variable.target, state_of(variable, value))),
        );
        active.apply(problem, matrix, precision, &Moves::of(problem, values.iter().copied().enumerate()))?;
        Ok(Self {
            groups: 1 + usize::from(problem.variables.iter().any(|variable| variable.group == 1)),
            inexact: vec![entry_error.is_some(); values.len()],
            free: active.states.iter().filter(|&&state| state & FREE == FREE).count(),
            shrunk: ShrunkSet::default(),
            selector: Selector::default(),
            block: AVec::new(0),
            block_of: (Vec::new(), 0),
            is_zigzagging: false,
            iterations: 0,
            rounds: 0,
            work: 0.0,
            matrix,
            problem,
            options,
            values,
            active,
            precision,
            rounding,
        })
    }

    pub fn run(mut self, observer: &dyn Observer) -> Result<Solution> {
        let own_limit = 100_000_000 + 2000 * self.values.len() as u64;
        let limit = observer.iteration_limit().unwrap_or(own_limit);
        let mut stalled = false;
        let stop = loop {
            let extremes = self.active.extremes(self.groups, self.options.arch)?;
            let gap = gap_of(&extremes);
            let tolerance = self.tolerance(&extremes);
            let goal = self.goal(tolerance, &extremes);
            if gap <= goal || std::mem::take(&mut stalled) {
                if !self.shrunk.is_empty() {
                    self.restore()?;
                } else if !self.refine(&extremes, tolerance, gap > goal)? {
                    break if gap.max(self.resolution(&extremes)) <= tolerance {
                        Stop::Converged
                    } else {
                        Stop::Rounding
                    };
                }
                continue;
            }
            if let Some(stop) = observer.limit_reached(
                Progress { iterations: self.iterations, gap, tolerance },
                own_limit.saturating_sub(100 * self.rounds),
            )? {
                self.restore()?;
                break stop;
            }
            if self.has_no_margin(&extremes) {
                return Err(Error::NoMargin);
            }
            // Shrinking can be wrong. Checking it costs a small share of the work since the last check.
            if !self.shrunk.is_empty() && self.work > 16.0 * (self.values.len() * self.free.max(64)) as f64 {
                self.restore()?;
                continue;
            }
            let size = self.working_set_size();
            if self.options.shrinking && self.active.len() > size.min(256) {
                self.shrunk.shrink(&mut self.active, &extremes, self.problem, &self.values, self.options.arch);
            }
            let places = self.selector.choose(&mut self.active, &extremes[..self.groups], size, self.options.arch);
            // Solving a part exactly is wasted, since the rest will move it again.
            let is_whole = places.len() == self.active.len();
            let local_goal = (gap * if is_whole { 0.01 } else { 0.1 }).max(0.9 * goal);
            let steps_per_variable = if self.is_zigzagging { 2 } else { 16 };
            let steps = (limit - self.iterations).min(steps_per_variable * places.len().max(256) as u64);
            stalled = !match self.precision {
                Precision::Single => self.round::<f32>(&places, &extremes, local_goal, steps)?,
                Precision::Double => self.round::<f64>(&places, &extremes, local_goal, steps)?,
            };
        };
        self.finish(stop)
    }

    fn tolerance(&self, extremes: &[Extremes; 2]) -> f64 {
        match self.options.tolerance {
            Tolerance::Absolute(tolerance) => tolerance,
            Tolerance::OfMargin(share) => share * margin(extremes.map(Extremes::middle)).max(0.0),
        }
    }

    /// Whether a long search has left no margin in sight, and room only for one so thin that finding
    /// it would take hours. It would be under 10⁻⁷ of the coefficients' sum times an entry.
    fn has_no_margin(&self, extremes: &[Extremes; 2]) -> bool {
        let gap = gap_of(extremes);
        matches!(self.options.tolerance, Tolerance::OfMargin(_))
            && self.iterations > 1_000_000 + 10 * self.values.len() as u64
            && self.shrunk.is_empty()
            && margin(extremes.map(Extremes::middle)) <= gap
            && gap <= 1e9 * self.rounding.double()
    }

    /// The least gap that `f64` can tell from none.
    fn resolution(&self, extremes: &[Extremes; 2]) -> f64 {
        self.rounding.double().max(8.0 * f64::EPSILON * extremes[0].middle().abs().max(extremes[1].middle().abs()))
    }

    /// The gap at which the current precision has done all that it can or needs to.
    fn goal(&mut self, tolerance: f64, extremes: &[Extremes; 2]) -> f64 {
        if self.precision == Precision::Double {
            return tolerance.max(self.resolution(extremes));
        }
        self.rounding.updated_in_single();
        // Steps in f32 help until the gap nears their real error, which is far below its bound.
        let bound = self.rounding.single();
        (tolerance - 2.0 * bound).max(0.9 * tolerance).max(bound / 400.0).max(self.resolution(extremes))
    }

    /// Room for twice the free variables, within the sizes whose block is quick to make and to solve.
    fn working_set_size(&self) -> usize {
        let count = self.values.len();
        let least = ((count as f64).sqrt() * 4.0).min(512.0) as usize;
        let chosen = (2 * self.free).clamp(least.max(64), 1024).next_multiple_of(64);
        // Beside a product with very many rows a larger block costs little, and fewer moves are undone.
        let roomy = if self.is_zigzagging { 0 } else { (self.active.len() / 32 / 64 * 64).min(MAX_SIZE) };
        // One solve of the whole is quicker when little would be left out, or when nearly all of
        // the first working set came out free, as with rows that barely resemble each other.
        let is_all_needed = self.rounds == 1 && 10 * self.free >= 9 * self.block_of.0.len();
        let whole_up_to = if is_all_needed { MAX_SIZE } else { (chosen * 3 / 2).max(256) };
        if self.active.len() <= whole_up_to.max(self.block_of.0.len()) { self.active.len() } else { chosen.max(roomy) }
    }

    /// Improves the variables at `places` in the active set, and returns whether any moved.
    fn round<T: Scalar>(&mut self, places: &[usize], extremes: &[Extremes; 2], goal: f64, steps: u64) -> Result<bool> {
        let indices = places.iter().map(|&place| self.active.variables[place]);
        let (variables, mut values): (Vec<_>, Vec<_>) =
            indices.map(|index| (self.problem.variables[index], self.values[index])).unzip();
        let residuals: Vec<f64> = places.iter().map(|&place| self.active.residuals[place]).collect();
        let rows: Vec<usize> = variables.iter().map(|variable| variable.row).collect();
        let stride = rows.len().next_multiple_of(32);
        self.block.resize(self.block.len().max(rows.len() * stride * size_of::<T>() / 8), 0.0);
        let block = &mut bytemuck::cast_slice_mut::<f64, T>(&mut self.block)[..rows.len() * stride];
        if self.block_of.0 != rows || self.block_of.1 != size_of::<T>() {
            self.matrix.block(&rows, T::block(block), stride)?;
            self.block_of = (rows.clone(), size_of::<T>());
        }

        let extremes = &extremes[..self.groups];
        let mut subproblem =
            Subproblem { block, stride, variables: &variables, values: &mut values, residuals: &residuals, extremes };
        let before = subproblem.values.to_vec();
        let allowed = steps;
        let steps = vectorized(
            self.options.arch,
            #[inline(always)]
            || subproblem.solve(goal, steps),
        );
        self.is_zigzagging = steps == allowed && allowed >= places.len() as u64;
        if self.is_zigzagging {
            subproblem.newton(&before);
        }

        // A block that covers every active variable already holds all that their residuals need.
        let is_whole = places.len() == self.active.len();
        if is_whole {
            let updated = vectorized(
                self.options.arch,
                #[inline(always)]
                || subproblem.residuals_since(&before),
            );
            places.iter().zip(updated).for_each(|(&place, residual)| self.active.residuals[place] = residual);
        }
        let mut changes = Vec::new();
        for (((&place, variable), value), diagonal) in
            places.iter().zip(&variables).zip(values).zip(block.iter().step_by(stride + 1))
        {
            let index = self.active.variables[place];
            let old = std::mem::replace(&mut self.values[index], value);
            self.rounding.record(index, diagonal.widen(), old, value);
            if value != old {
                let state = state_of(variable, value);
                let was = std::mem::replace(&mut self.active.states[place], state);
                self.free = self.free + usize::from(state & FREE == FREE) - usize::from(was & FREE == FREE);
                changes.push((index, value - old));
            }
        }
        if !self.rounding.is_finite() {
            return Err(Error::Overflow);
        }
        self.selector.adapt(changes.len());
        changes.sort_by_key(|change| change.0);
        let moves = Moves::of(self.problem, changes.iter().copied());
        if !is_whole {
            self.active.apply(self.problem, self.matrix, self.precision, &moves)?;
        }
        self.iterations += steps;
        self.rounds += 1;
        self.work += (moves.rows.len() * self.active.rows.len() + rows.len() * (rows.len() + steps as usize)) as f64;
        Ok(!changes.is_empty())
    }

    fn restore(&mut self) -> Result<()> {
        self.work = 0.0;
        self.shrunk.restore(&mut self.active, self.problem, &self.values, self.matrix, self.precision)
    }

    /// Recomputes in `f64` each residual whose `f32` error could hide a gap above the tolerance,
    /// and goes on in `f64`. Returns whether there is anything new to look at.
    fn refine(&mut self, extremes: &[Extremes; 2], tolerance: f64, is_stalled: bool) -> Result<bool> {
        // The gap is within the tolerance if every residual stays on its own side of the middle, to half of it.
        let slack = 0.5 * tolerance - self.rounding.single();
        let is_suspect = |&(index, residual, state): &(usize, f64, u8)| {
            let excess = residual - extremes[group_of(state)].middle();
            self.inexact[index] && (state & RISES != 0 && excess > slack || state & FALLS != 0 && -excess > slack)
        };
        let targets = self
            .active
            .members()
            .filter(is_suspect)
            .map(|(index, _, state)| (index, self.problem.variables[index].target, state));
        let mut suspects = Subset::of(self.problem, targets);
        let was_single = std::mem::replace(&mut self.precision, Precision::Double) == Precision::Single;
        suspects.apply(
            self.problem,
            self.matrix,
            Precision::Double,
            &Moves::of(self.problem, self.values.iter().copied().enumerate()),
        )?;
        // Nothing is shrunk, so a variable's place is its index.
        for (index, residual, _) in suspects.members() {
            (self.active.residuals[index], self.inexact[index]) = (residual, false);
        }
        Ok(suspects.len() > 0 || was_single && is_stalled)
    }

    fn finish(mut self, stop: Stop) -> Result<Solution> {
        // Rounding in the sums can leave a variable just inside its bound. Taken as free, it
        // would pin the offset to one end of its range.
        let largest = self.values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        for ((state, variable), &value) in self.active.states.iter_mut().zip(&self.problem.variables).zip(&self.values)
        {
            let slack = 1e-11 * largest.min(variable.upper - variable.lower);
            let is_near = |bound: &f64| (value - bound).abs() <= slack;
            if let Some(bound) =
                [variable.lower, variable.upper].into_iter().find(is_near).filter(|_| *state & FREE == FREE)
            {
                *state = state_of(variable, bound);
            }
        }
        let extremes = self.active.extremes(self.groups, self.options.arch)?;
        let (mut coefficients, mut products) = (vec![0.0; self.matrix.rows()], vec![0.0; self.matrix.rows()]);
        let mut free = [(0.0, 0.0); 2];
        for ((index, residual, state), variable) in self.active.members().zip(&self.problem.variables) {
            coefficients[variable.row] += self.values[index];
            products[variable.row] = variable.target - residual;
            if state & FREE == FREE {
                let (sum, count) = &mut free[group_of(state)];
                (*sum, *count) = (*sum + residual, *count + 1.0);
            }
        }
        let offsets = [0, 1]
            .map(|group| if free[group].1 > 0.0 { free[group].0 / free[group].1 } else { extremes[group].middle() });
        let mut gap = gap_of(&extremes).max(if stop == Stop::Rounding { self.resolution(&extremes) } else { 0.0 });
        if let Tolerance::OfMargin(_) = self.options.tolerance {
            // A margin that rounding could account for is none. An early limit says nothing about it.
            let least = if stop == Stop::Rounding { 1000.0 * gap } else { 0.0 };
            if stop <= Stop::Rounding && margin(offsets) <= least {
                return Err(Error::NoMargin);
            }
            gap /= margin(offsets).max(f64::MIN_POSITIVE);
        }
        Ok(Solution { coefficients, products, offsets, report: Report { stop, gap, iterations: self.iterations } })
    }
}

fn gap_of(extremes: &[Extremes; 2]) -> f64 {
    extremes[0].gap().max(extremes[1].gap())
}

fn margin(offsets: [f64; 2]) -> f64 {
    0.5 * (offsets[1] - offsets[0])
}
