//! Newton's method on the free variables of a working set.
//!
//! With a large C and a matrix of low rank, the objective is a long, flat valley that SMO crosses
//! in millions of tiny steps. Newton's direction runs along it to the next bound. That variable
//! then leaves the factorisation, and the rest go on (an active-set method).

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::ldlt::{factor, solve, update};
use faer::{Col, Mat, Par};

use super::smo::{Scalar, Subproblem};

impl<T: Scalar> Subproblem<'_, T> {
    /// Minimises over the free variables. The residuals are those of the values `before`.
    ///
    /// Stopping part of the way would leave ever more variables free, and later rounds ever slower.
    pub fn newton(&mut self, before: &[f64]) {
        let Self { block, stride, variables, .. } = *self;
        let entry = |i: usize, j: usize| block[i * stride + j].widen();
        let is_free =
            |&place: &usize| variables[place].lower < self.values[place] && self.values[place] < variables[place].upper;
        let free: Vec<usize> = (0..variables.len()).filter(is_free).collect();
        let size = free.len();
        if size < 2 {
            return;
        }
        let current = self.residuals_since(before);
        let residual = |i: usize| current[i] - self.extremes[usize::from(variables[i].group)].middle();
        let mut residuals = Col::from_fn(size, |i| residual(free[i]));
        let matrix = Mat::from_fn(size, size, |i, j| entry(free[j], free[i]));
        // A ridge just above rounding makes a singular block definite. Its flat directions then
        // dominate the step, which is what is wanted.
        let ridge = (8.0 * T::ROUNDING * (size as f64).sqrt()).max(1e-11) * matrix.norm_max();
        let mut factors = Mat::from_fn(size, size, |i, j| matrix[(i, j)] + if i == j { ridge } else { 0.0 });
        let needs = factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default());
        let mut memory = MemBuffer::new(needs.or(update::delete_rows_and_cols_clobber_scratch::<f64>(size, 1)));
        let stack = MemStack::new(&mut memory);
        let factored =
            factor::cholesky_in_place(factors.as_mut(), Default::default(), Par::Seq, stack, Default::default());
        if factored.is_err() || (0..size).any(|i| factors[(i, i)] <= 0.0) {
            return;
        }

        let mut members: Vec<usize> = (0..size).collect();
        loop {
            let count = members.len();
            let group = |i: usize| usize::from(variables[free[members[i]]].group);
            let mut solved =
                Mat::from_fn(count, 3, |i, j| if j == 2 { residuals[members[i]] } else { f64::from(group(i) == j) });
            let current = factors.submatrix(0, 0, count, count);
            solve::solve_in_place(current, current.diagonal(), solved.as_mut(), Par::Seq, stack);
            let mut direction = Col::zeros(size);
            members.iter().zip(keeping_sums(&solved, group)).for_each(|(&member, step)| direction[member] = step);

            // An exact line search, so that the objective falls however rough the direction is.
            let curved = crate::dense::product(matrix.as_ref(), direction.as_mat(), Par::Seq);
            let dot = |other: &[f64]| direction.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
            let (slope, curvature) =
                (residuals.iter().zip(direction.iter()).map(|(a, b)| a * b).sum::<f64>(), dot(curved.col_as_slice(0)));
            let room = |member: usize| {
                let (variable, step) = (&variables[free[member]], direction[member]);
                if step == 0.0 {
                    f64::INFINITY
                } else {
                    (if step > 0.0 { variable.upper } else { variable.lower } - self.values[free[member]]) / step
                }
            };
            let (blocker, room) = members
                .iter()
                .map(|&member| room(member))
                .enumerate()
                .fold((0, f64::INFINITY), |least, next| if next.1 < least.1 { next } else { least });
            let length = if curvature > 0.0 { room.min(slope / curvature) } else { room };
            if !(slope > 0.0 && length.is_finite()) {
                return;
            }
            for &member in members.iter().filter(|&&member| direction[member] != 0.0) {
                self.values[free[member]] =
                    variables[free[member]].moved(self.values[free[member]], length * direction[member]);
            }
            residuals
                .iter_mut()
                .zip(curved.col_as_slice(0))
                .for_each(|(residual, curved)| *residual -= length * curved);
            if length < room || count == 2 {
                return;
            }
            update::delete_rows_and_cols_clobber(
                factors.submatrix_mut(0, 0, count, count),
                &mut [blocker],
                Par::Seq,
                stack,
            );
            members.remove(blocker);
        }
    }
}

/// From the columns A⁻¹ 1₀, A⁻¹ 1₁ and A⁻¹ r, the Newton step that keeps each group's sum.
fn keeping_sums(solved: &Mat<f64>, group: impl Fn(usize) -> usize) -> Vec<f64> {
    let (mut sums, mut sizes) = ([[0.0; 3]; 2], [0.0; 2]);
    for i in 0..solved.nrows() {
        sizes[group(i)] += 1.0;
        (0..3).for_each(|j| sums[group(i)][j] += solved[(i, j)]);
    }
    // Two equations for the groups' offsets. An empty group's is 0.
    (0..2).filter(|&group| sizes[group] == 0.0).for_each(|group| sums[group][group] = 1.0);
    let [[a, b, p], [c, d, q]] = sums;
    let offsets = [(p * d - b * q) / (a * d - b * c), (a * q - p * c) / (a * d - b * c)];
    let mut step: Vec<f64> = solved.row_iter().map(|row| row[2] - offsets[0] * row[0] - offsets[1] * row[1]).collect();
    // The terms above are huge and cancel, so take out what rounding left of the sums.
    let mut left = [0.0; 2];
    step.iter().enumerate().for_each(|(i, step)| left[group(i)] += step);
    step.iter_mut().enumerate().for_each(|(i, step)| *step -= left[group(i)] / sizes[group(i)]);
    step
}
