//! Sequential minimal optimisation (SMO) on a working set whose block is at hand.
//!
//! Working set selection is LIBSVM's (Fan, Chen and Lin, 2005). Each step takes the i in I_up with the
//! largest residual, pairs it with the j in I_low that gains the most,
//! (r_i - r_j)² / (K_ii + K_jj - 2 K_ij), and moves the two by equal amounts.

use std::ops::{Add, Div, Mul, Range, Sub};

use aligned_vec::AVec;

use super::active::Extremes;
use super::{BlockMut, Variable};

/// The most variables in a working set: a place must fit in the low bits of a [`Scalar::Key`].
pub const MAX_SIZE: usize = 2048;

/// A precision of the block.
pub trait Scalar:
    bytemuck::Pod + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// A positive number's leading bits above a place. The largest key then gives both the
    /// maximum and where it is, in a reduction that the compiler vectorises.
    type Key: Copy + Ord + Default;
    const ROUNDING: f64;
    fn of(value: f64) -> Self;
    fn widen(self) -> f64;
    fn key(self, place: u32) -> Self::Key;
    fn split(key: Self::Key) -> (f64, usize);
    fn block(values: &mut [Self]) -> BlockMut<'_>;
}

macro_rules! scalar {
    ($float:ty, $key:ty, $variant:ident) => {
        impl Scalar for $float {
            type Key = $key;
            const ROUNDING: f64 = <$float>::EPSILON as f64 / 2.0;
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn key(self, place: u32) -> $key {
                (self.to_bits() as $key & !(MAX_SIZE as $key - 1)) | place as $key
            }
            #[inline(always)]
            fn split(key: $key) -> (f64, usize) {
                (<$float>::from_bits((key & !(MAX_SIZE as $key - 1)) as _) as f64, key as usize % MAX_SIZE)
            }
            fn block(values: &mut [Self]) -> BlockMut<'_> {
                BlockMut::$variant(values)
            }
        }
    };
}

scalar!(f32, i32, Single);
scalar!(f64, i64, Double);

/// A working set: its block of the matrix, and its variables with group 0 first.
pub struct Subproblem<'a, T> {
    pub block: &'a [T],
    pub stride: usize,
    pub variables: &'a [Variable],
    pub values: &'a mut [f64],
    pub residuals: &'a [f64],
    pub extremes: &'a [Extremes],
}

/// Taken from the residual of a variable that cannot move a certain way, to rule it out.
const PENALTY: f64 = 1e18;

impl<T: Scalar> Subproblem<'_, T> {
    /// The residuals now, if the given ones are those of the values `before`.
    #[inline(always)]
    pub fn residuals_since(&self, before: &[f64]) -> Vec<f64> {
        let mut residuals = self.residuals.to_vec();
        for ((now, before), block_row) in self.values.iter().zip(before).zip(self.block.chunks(self.stride)) {
            let change = now - before;
            if change != 0.0 {
                residuals.iter_mut().zip(block_row).for_each(|(residual, entry)| *residual -= change * entry.widen());
            }
        }
        residuals
    }

    /// Steps until the gap is `goal` or `limit` steps are taken, and returns their number.
    #[inline(always)]
    pub fn solve(&mut self, goal: f64, limit: u64) -> u64 {
        let Self { block, stride, variables, residuals, extremes, .. } = *self;
        let values = &mut *self.values;
        let size = variables.len();
        let block_row = |place: usize| &block[place * stride..][..size];
        // Residuals are measured from their group's middle in units of the gap, where even f32
        // has digits to spare.
        let unit = extremes.iter().fold(0.0, |unit, extremes| extremes.gap().max(unit));
        let local = |(variable, residual): (&Variable, &f64)| {
            T::of(((residual - extremes[usize::from(variable.group)].middle()) / unit).clamp(-1e9, 1e9))
        };
        // These are aligned, since a load across two cache lines takes twice as long.
        let mut residuals = AVec::<T>::from_iter(0, variables.iter().zip(residuals).map(local));
        let diagonal = AVec::<T>::from_iter(0, (0..size).map(|place| block_row(place)[place]));
        let penalties = |variable: &Variable, value: f64| {
            let penalty = |can_move: bool| T::of(if can_move { 0.0 } else { PENALTY });
            (penalty(value < variable.upper), penalty(value > variable.lower))
        };
        let all_penalties = || variables.iter().zip(&*values).map(|(variable, &value)| penalties(variable, value));
        let mut no_rise = AVec::<T>::from_iter(0, all_penalties().map(|penalties| penalties.0));
        let mut no_fall = AVec::<T>::from_iter(0, all_penalties().map(|penalties| penalties.1));
        let border = variables.partition_point(|variable| variable.group == 0);
        let groups: Vec<Range<usize>> =
            [0..border, border..size].into_iter().filter(|group| !group.is_empty()).collect();

        // `floors` lie below each group's best rising residual, so that its key is positive.
        let (mut floors, mut pair, mut change) = ([T::of(-2.0); 2], (0, 0), T::of(0.0));
        for steps in 0..limit {
            let (mut gap, mut best) = (0.0, None);
            for (group, floor) in groups.iter().zip(&mut floors) {
                let span = || group.clone();
                let (from, to) = (&block_row(pair.0)[span()], &block_row(pair.1)[span()]);
                let (height, i) = T::split(update(&mut residuals[span()], from, to, change, &no_rise[span()], *floor));
                if height <= 0.0 {
                    continue;
                }
                let i = group.start + i;
                // Curvature at or below rounding, as between duplicates, sends a pair to its bounds (LIBSVM's τ).
                let tau = T::of((T::ROUNDING * diagonal[i].widen().abs()).max(1e-30));
                let (gain, excess) = partner(
                    &residuals[span()],
                    &no_fall[span()],
                    &diagonal[span()],
                    &block_row(i)[span()],
                    residuals[i],
                    diagonal[i],
                    tau,
                );
                let ((gain, j), excess) = (T::split(gain), T::split(excess).0);
                *floor = residuals[i] - T::of(2.0 * excess.max(goal / unit));
                gap = excess.max(gap);
                if gain > best.map_or(0.0, |(gain, _, _, _)| gain) {
                    best = Some((gain, i, group.start + j, tau));
                }
            }
            let Some((_, i, j, tau)) = best.filter(|_| gap * unit > goal) else { return steps };
            let curvature =
                (diagonal[i].widen() - block_row(i)[j].widen()) + (diagonal[j].widen() - block_row(i)[j].widen());
            let room = (variables[i].upper - values[i]).min(values[j] - variables[j].lower);
            let step = ((residuals[i] - residuals[j]).widen() * unit / curvature.max(tau.widen())).min(room);
            for (place, step) in [(i, step), (j, -step)] {
                values[place] = variables[place].moved(values[place], step);
                (no_rise[place], no_fall[place]) = penalties(&variables[place], values[place]);
            }
            (pair, change) = ((i, j), T::of(step / unit));
        }
        limit
    }
}

/// Applies the last step to the residuals, and returns the key of the best one that can rise.
#[inline(always)]
fn update<T: Scalar>(residuals: &mut [T], row_i: &[T], row_j: &[T], change: T, no_rise: &[T], floor: T) -> T::Key {
    let mut best = T::Key::default();
    let size = residuals.len();
    let (row_i, row_j, no_rise) = (&row_i[..size], &row_j[..size], &no_rise[..size]);
    for place in 0..size {
        residuals[place] = residuals[place] - change * (row_i[place] - row_j[place]);
        best = best.max((residuals[place] - floor - no_rise[place]).key(place as u32));
    }
    best
}

/// The keys of the best gain, and of the largest excess, among the variables that can fall.
#[inline(always)]
fn partner<T: Scalar>(
    residuals: &[T],
    no_fall: &[T],
    diagonal: &[T],
    block_row: &[T],
    residual_i: T,
    diagonal_i: T,
    tau: T,
) -> (T::Key, T::Key) {
    let (mut gain, mut gap) = (T::Key::default(), T::Key::default());
    let size = residuals.len();
    let (no_fall, diagonal, block_row) = (&no_fall[..size], &diagonal[..size], &block_row[..size]);
    for place in 0..size {
        let excess = residual_i - residuals[place] - no_fall[place];
        let excess = if excess > T::of(0.0) { excess } else { T::of(0.0) };
        let curvature = (diagonal_i - block_row[place]) + (diagonal[place] - block_row[place]);
        let curvature = if curvature > tau { curvature } else { tau };
        gain = gain.max((excess * excess / curvature).key(place as u32));
        gap = gap.max(excess.key(0));
    }
    (gain, gap)
}
