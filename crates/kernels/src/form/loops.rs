//! Formulas compiled into loops over a tile, for each precision and instruction set.
//!
//! Each loop is written once over plain numbers. pulp's dispatch compiles it again for AVX2 and
//! AVX-512, and the compiler vectorises it, provided that the formula is inlined.

use pulp::{Arch, Simd, WithSimd};

use super::slopes::Slopes;
use super::{Formula, Measure, Ratio, Term};
use crate::real::Lane;
use crate::{Float, Real};

/// How many rows one strip holds. A strip stores them coordinate by coordinate, so that one
/// coordinate of all of them loads as whole vectors.
pub const STRIP: usize = 32;

/// Runs `work` compiled for `arch`. Mark the closure `#[inline(always)]`.
///
/// Unlike pulp's own bound, `FnOnce` here keeps the compiler from calling the closure through a
/// shim, which would be compiled for the baseline.
#[inline(always)]
pub fn vectorized<R>(arch: Arch, work: impl FnOnce() -> R) -> R {
    arch.dispatch(work)
}

/// The loops of one formula in one precision; what the Gram engine calls.
///
/// A formula has only the loops of its kind. The others leave their output alone.
#[allow(unused_variables)]
pub trait Loops<T>: Send + Sync {
    /// Replaces each value by a [`Formula`] of it.
    fn map(&self, arch: Arch, values: &mut [T]) {}

    /// A [`Ratio`]'s size for a row.
    fn size(&self, own: f64) -> f64 {
        own
    }

    /// Replaces each k(x, z) by a [`Ratio`] of it, for one x and many z.
    fn relate(&self, arch: Arch, values: &mut [T], x_size: T, z_sizes: &[T]) {}

    /// A [`Term`] of one coordinate.
    fn term(&self, x: T, z: T) -> T {
        x
    }

    /// A [`Term`] of one coordinate, for one x and many z.
    fn terms(&self, arch: Arch, x: T, zs: &[T], out: &mut [T]) {}

    /// Sums a [`Term`] over one pair of dense rows.
    fn sum_pair(&self, arch: Arch, x: &[T], z: &[T]) -> f64 {
        0.0
    }

    /// Sums a [`Term`] for the `rows` of the row-major `x` against each row in `strips`.
    /// `out` has a line for each of `rows`, with an entry for each row in `strips`.
    fn sum_terms(&self, arch: Arch, x: &[T], width: usize, rows: &[usize], strips: &[T], out: &mut [T]) {}
}

/// A formula's loops in both precisions, and its derivatives. [`Float::loops`] picks a precision.
pub trait Compiled: Loops<f32> + Loops<f64> + Slopes {}

impl<L: Loops<f32> + Loops<f64> + Slopes> Compiled for L {}

pub(super) struct OfFormula<F>(pub F);
pub(super) struct OfRatio<F>(pub F);
pub(super) struct OfTerm<F>(pub F);

impl<T: Float, F: Formula> Loops<T> for OfFormula<F>
where
    Lane<T>: Real,
{
    fn map(&self, arch: Arch, values: &mut [T]) {
        // Arguments, unlike a closure's captures, tell the compiler that stores miss the parameters.
        #[inline(always)]
        fn body<T: Float>(formula: &impl Formula, values: &mut [T])
        where
            Lane<T>: Real,
        {
            for value in values {
                *value = formula.at(Lane(*value)).0;
            }
        }
        vectorized(
            arch,
            #[inline(always)]
            || body(&self.0, values),
        );
    }
}

impl<T: Float, F: Ratio> Loops<T> for OfRatio<F>
where
    Lane<T>: Real,
{
    fn size(&self, own: f64) -> f64 {
        self.0.size(own)
    }

    fn relate(&self, arch: Arch, values: &mut [T], x_size: T, z_sizes: &[T]) {
        vectorized(
            arch,
            #[inline(always)]
            move || {
                for (value, &z_size) in values.iter_mut().zip(z_sizes) {
                    *value = self.0.at(Lane(*value), Lane(x_size), Lane(z_size)).0;
                }
            },
        );
    }
}

impl<T: Float, F: Term> Loops<T> for OfTerm<F>
where
    Lane<T>: Real,
{
    #[inline(always)]
    fn term(&self, x: T, z: T) -> T {
        self.0.add(Lane(T::ZERO), Lane(x), Lane(z)).0
    }

    fn terms(&self, arch: Arch, x: T, zs: &[T], out: &mut [T]) {
        vectorized(
            arch,
            #[inline(always)]
            move || {
                for (out, &z) in out.iter_mut().zip(zs) {
                    *out = self.term(x, z);
                }
            },
        );
    }

    fn sum_pair(&self, arch: Arch, x: &[T], z: &[T]) -> f64 {
        let ((x_strips, x_rest), (z_strips, z_rest)) = (x.as_chunks::<STRIP>(), z.as_chunks::<STRIP>());
        vectorized(
            arch,
            #[inline(always)]
            || {
                let mut total = 0.0;
                if !x_strips.is_empty() {
                    let mut sums = [T::ZERO; STRIP];
                    for (x, z) in x_strips.iter().zip(z_strips) {
                        for lane in 0..STRIP {
                            sums[lane] = self.0.add(Lane(sums[lane]), Lane(x[lane]), Lane(z[lane])).0;
                        }
                    }
                    total = sums.iter().map(|sum| sum.widen()).sum();
                }
                x_rest.iter().zip(z_rest).fold(total, |total, (&x, &z)| total + self.term(x, z).widen())
            },
        )
    }

    fn sum_terms(&self, arch: Arch, x: &[T], width: usize, rows: &[usize], strips: &[T], out: &mut [T]) {
        arch.dispatch(SumTerms {
            term: &self.0,
            x,
            width,
            rows,
            strips: strips.as_chunks().0,
            out: out.as_chunks_mut().0,
        });
    }
}

struct SumTerms<'a, T, F> {
    term: &'a F,
    x: &'a [T],
    width: usize,
    rows: &'a [usize],
    strips: &'a [[T; STRIP]],
    out: &'a mut [[T; STRIP]],
}

impl<T: Float, F: Term> WithSimd for SumTerms<'_, T, F>
where
    Lane<T>: Real,
{
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, _: S) {
        // As many rows at once as keep their sums in half of the vector registers.
        let at_once = const { S::REGISTER_COUNT / 2 * size_of::<S::f32s>() / size_of::<[T; STRIP]>() };
        let mut done = 0;
        if at_once >= 4 {
            done = self.sweep::<4>(done);
        } else if at_once >= 2 {
            done = self.sweep::<2>(done);
        }
        self.sweep::<1>(done);
    }
}

impl<T: Float, F: Term> SumTerms<'_, T, F>
where
    Lane<T>: Real,
{
    #[inline(always)]
    fn add(&self, sums: &mut [T; STRIP], x: T, zs: &[T; STRIP]) {
        for lane in 0..STRIP {
            sums[lane] = self.term.add(Lane(sums[lane]), Lane(x), Lane(zs[lane])).0;
        }
    }

    /// Does the rows from `first` on, `ROWS` at a time, and returns the first that is left.
    #[inline(always)]
    fn sweep<const ROWS: usize>(&mut self, mut first: usize) -> usize {
        let (width, line) = (self.width, self.strips.len() / self.width);
        while first + ROWS <= self.rows.len() {
            let x = |row: usize| &self.x[self.rows[first + row % ROWS] * width..][..width];
            let xs = [x(0), x(1), x(2), x(3)];
            for place in 0..line {
                let strip = &self.strips[place * width..][..width];
                // Named sums stay in registers; an array indexed by row would live in memory.
                let [mut a, mut b, mut c, mut d] = [[T::ZERO; STRIP]; 4];
                for coordinate in 0..width {
                    let zs = strip[coordinate];
                    self.add(&mut a, xs[0][coordinate], &zs);
                    if ROWS > 1 {
                        self.add(&mut b, xs[1][coordinate], &zs);
                    }
                    if ROWS > 2 {
                        self.add(&mut c, xs[2][coordinate], &zs);
                        self.add(&mut d, xs[3][coordinate], &zs);
                    }
                }
                let at = |row: usize| (first + row) * line + place;
                self.out[at(0)] = a;
                if ROWS > 1 {
                    self.out[at(1)] = b;
                }
                if ROWS > 2 {
                    (self.out[at(2)], self.out[at(3)]) = (c, d);
                }
            }
            first += ROWS;
        }
        first
    }
}

#[derive(Clone)]
struct Product;
#[derive(Clone)]
struct SquaredDifference;
#[derive(Clone)]
struct AbsoluteDifference;

impl Term for Product {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        x.mul_add(z, sum)
    }
}

impl Term for SquaredDifference {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        (z - x).mul_add(z - x, sum)
    }
}

impl Term for AbsoluteDifference {
    #[inline(always)]
    fn add<T: Real>(&self, sum: T, x: T, z: T) -> T {
        sum + (z - x).abs()
    }
}

/// Replaces each value by a formula of it, in a vectorised loop.
pub fn map_values(formula: &impl Formula, arch: Arch, values: &mut [f64]) {
    OfFormula(formula.clone()).map(arch, values);
}

/// The loops of a measure that is a sum over coordinates or features.
pub fn measure_loops(measure: &Measure) -> Option<&dyn Compiled> {
    match measure {
        Measure::Dot | Measure::TextFeatures(_) => Some(&OfTerm(Product)),
        Measure::SquaredDistance => Some(&OfTerm(SquaredDifference)),
        Measure::L1Distance => Some(&OfTerm(AbsoluteDifference)),
        Measure::Terms(loops) => Some(&**loops),
        Measure::Rows(_) | Measure::Text(_) => None,
    }
}
