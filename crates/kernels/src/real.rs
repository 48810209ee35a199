//! The numbers that a formula is written in.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};
use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub};

use faer::MatRef;
use pulp::Simd;

use crate::Data;
use crate::engine::{Compiled, Loops};

/// Arithmetic without branches, so that a formula written in it compiles to a vectorised loop.
///
/// There is no comparison and no cast to a float: choose between values with [`Real::select`].
/// An `f64`, such as a parameter, may stand on the right of any operator.
pub trait Real:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// A constant.
    fn of(value: f64) -> Self;
    /// `positive` where `self > 0`, else `otherwise`.
    fn select(self, positive: Self, otherwise: Self) -> Self;
    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The smaller of the two.
    fn min(self, other: Self) -> Self;
    /// The larger of the two.
    fn max(self, other: Self) -> Self;
    /// The absolute value.
    fn abs(self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// e to the power `self`. Results too small to be normal numbers are 0.
    fn exp(self) -> Self;
    /// `exp(self) - 1`, accurate near 0.
    fn exp_m1(self) -> Self;
    /// The natural logarithm of a positive, finite, normal number.
    fn ln(self) -> Self;
    /// The sine, to rounding of the argument.
    fn sin(self) -> Self;
    /// The cosine, to rounding of the argument.
    fn cos(self) -> Self;

    /// `1 / self`.
    #[inline(always)]
    fn recip(self) -> Self {
        Self::of(1.0) / self
    }

    /// `ln(1 + self)`, accurate near 0.
    #[inline(always)]
    fn ln_1p(self) -> Self {
        let sum = self + 1.0;
        sum.ln() + (self - (sum - 1.0)) / sum
    }

    /// The hyperbolic tangent.
    #[inline(always)]
    fn tanh(self) -> Self {
        let grown = (Self::of(20.0).min(self) * 2.0).exp_m1();
        grown / (grown + 2.0)
    }

    /// `self` to a whole power below 65,536.
    #[inline(always)]
    fn powi(self, exponent: u32) -> Self {
        // A loop of fixed length unrolls, which leaves the caller's loop free to vectorise.
        #[inline(always)]
        fn by_squaring<T: Real, const BITS: u32>(mut base: T, exponent: u32) -> T {
            let mut power = T::of(1.0);
            for bit in 0..BITS {
                power = if exponent >> bit & 1 == 1 { power * base } else { power };
                base = base * base;
            }
            power
        }
        assert!(exponent < 1 << 16, "powi takes exponents below 65,536, not {exponent}");
        match exponent {
            ..4 => by_squaring::<_, 2>(self, exponent),
            4..64 => by_squaring::<_, 6>(self, exponent),
            _ => by_squaring::<_, 16>(self, exponent),
        }
    }
}

/// A storage precision: `f32` or `f64`.
pub trait Float:
    faer::traits::RealField
    + bytemuck::Pod
    + Debug
    + Default
    + PartialOrd
    + AddAssign
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Send
    + Sync
{
    /// Zero.
    const ZERO: Self;
    /// The largest relative error of one rounding.
    const ROUNDING: f64;
    /// The nearest value to an `f64`.
    fn narrow(value: f64) -> Self;
    /// The same value as an `f64`.
    fn widen(self) -> f64;
    /// The dot product of two slices that are whole [strips](crate::engine::STRIP) long. The compiler cannot be
    /// trusted with a short sum across lanes, so this one is spelled out.
    fn dot_vectors<S: Simd>(simd: S, left: &[Self], right: &[Self]) -> Self;
    /// This precision's loops, out of those compiled for both.
    fn loops(compiled: &dyn Compiled) -> &dyn Loops<Self>;
    /// The rows of `data`, if they are dense and in this precision.
    fn rows_of(data: Data<'_>) -> Option<MatRef<'_, Self>>;
}

/// A float as a [`Real`]. The wrapper lets an `f64` parameter meet an `f32` entry.
#[derive(Debug, Clone, Copy)]
pub struct Lane<T>(pub T);

macro_rules! operators {
    ($float:ty: $($op:ident $method:ident),*) => {$(
        impl $op for Lane<$float> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Lane(self.0.$method(other.0))
            }
        }
        impl $op<f64> for Lane<$float> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                Lane(self.0.$method(other as $float))
            }
        }
    )*};
}

/// `exp_series` is a Chebyshev fit of (e^r - 1) / r on |r| <= ln(2) / 2, highest power first.
/// `terms` is how many terms of the series for atanh and for the sine reach full precision.
macro_rules! precision {
    ($float:ty, $bits:ty, $variant:ident, pulp: [$split:ident, $splat:ident, $mul_add:ident, $add:ident, $sum:ident], exp_series: $series:expr, terms: $terms:expr) => {
        operators!($float: Add add, Sub sub, Mul mul, Div div);

        impl Neg for Lane<$float> {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                Lane(-self.0)
            }
        }

        impl Float for $float {
            const ZERO: Self = 0.0;
            const ROUNDING: f64 = <$float>::EPSILON as f64 / 2.0;
            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn dot_vectors<S: Simd>(simd: S, left: &[Self], right: &[Self]) -> Self {
                let [mut even, mut odd] = [simd.$splat(0.0); 2];
                for (left, right) in S::$split(left).0.as_chunks::<2>().0.iter().zip(S::$split(right).0.as_chunks::<2>().0) {
                    even = simd.$mul_add(left[0], right[0], even);
                    odd = simd.$mul_add(left[1], right[1], odd);
                }
                simd.$sum(simd.$add(even, odd))
            }
            fn loops(compiled: &dyn Compiled) -> &dyn Loops<Self> {
                compiled
            }
            fn rows_of(data: Data<'_>) -> Option<MatRef<'_, Self>> {
                if let Data::$variant(rows) = data { Some(rows) } else { None }
            }
        }

        impl Lane<$float> {
            const FRACTION_BITS: u32 = <$float>::MANTISSA_DIGITS - 1;
            const BIAS: $float = (<$float>::MAX_EXP - 1) as $float;
            /// Adding this rounds to a whole number and leaves it in the lowest bits.
            const SHIFTER: $float = ((1 as $bits) << Self::FRACTION_BITS) as $float;
            const UNDERFLOW: $float = (1.5 - Self::BIAS) * LN_2 as $float;

            /// sin(x + turns π), as ±sin(r) for the r within π / 2 of a multiple of π.
            #[inline(always)]
            fn sine_after(self, turns: $float) -> Self {
                let shifted = self.0.mul_add(FRAC_1_PI as $float, turns) + 1.5 * Self::SHIFTER;
                let n = shifted - 1.5 * Self::SHIFTER - turns;
                let pi_rest = ((PI - PI as $float as f64) + 1.2246467991473532e-16) as $float;
                let r = n.mul_add(-pi_rest, n.mul_add(-PI as $float, self.0)).clamp(-2.0, 2.0);
                let mut series: $float = 1.0;
                for term in 1..$terms {
                    let power = 2 * ($terms - term);
                    series = series.mul_add(r * r * (-1.0 / (power * (power + 1)) as $float), 1.0);
                }
                Lane(<$float>::from_bits((r * series).to_bits() ^ shifted.to_bits() << (<$bits>::BITS - 1)))
            }

            /// `(2^n, r, q)` with e^x = 2^n (1 + r q), by Cody and Waite's reduction x = n ln 2 + r.
            #[inline(always)]
            fn exp_parts(self) -> ($float, $float, $float) {
                let x = Lane((Self::BIAS + 1.0) * LN_2 as $float).min(self).0;
                let shifted = x.mul_add(LOG2_E as $float, Self::SHIFTER + Self::BIAS);
                let n = shifted - (Self::SHIFTER + Self::BIAS);
                let r = n.mul_add(-LN_2_HIGH as $float, x);
                let r = n.mul_add(-LN_2_LOW as $float, r);
                let mut q = $series[0] as $float;
                for &coefficient in &$series[1..] {
                    q = q.mul_add(r, coefficient as $float);
                }
                (<$float>::from_bits(shifted.to_bits() << Self::FRACTION_BITS), r, q)
            }
        }

        impl Real for Lane<$float> {
            #[inline(always)]
            fn of(value: f64) -> Self {
                Lane(value as $float)
            }
            #[inline(always)]
            fn select(self, positive: Self, otherwise: Self) -> Self {
                if self.0 > 0.0 { positive } else { otherwise }
            }
            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                Lane(self.0.mul_add(factor.0, addend.0))
            }
            #[inline(always)]
            fn min(self, other: Self) -> Self {
                if self.0 < other.0 { self } else { other }
            }
            #[inline(always)]
            fn max(self, other: Self) -> Self {
                if self.0 > other.0 { self } else { other }
            }
            #[inline(always)]
            fn abs(self) -> Self {
                Lane(self.0.abs())
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                Lane(self.0.sqrt())
            }
            #[inline(always)]
            fn exp(self) -> Self {
                let (scale, r, q) = self.exp_parts();
                let value = q.mul_add(r, 1.0) * scale;
                Lane(if self.0 < Self::UNDERFLOW { 0.0 } else { value })
            }
            #[inline(always)]
            fn exp_m1(self) -> Self {
                let (scale, r, q) = Lane(Self::UNDERFLOW).max(self).exp_parts();
                let value = (q * r).mul_add(scale, scale - 1.0);
                Lane(if scale > <$float>::MAX { scale } else { value })
            }
            #[inline(always)]
            fn ln(self) -> Self {
                // x = 2^n m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
                let low = (FRAC_1_SQRT_2 as $float).to_bits();
                let moved = self.0.to_bits().wrapping_add((1.0 as $float).to_bits() - low);
                let biased = <$float>::from_bits(moved >> Self::FRACTION_BITS | Self::SHIFTER.to_bits());
                let n = biased - (Self::SHIFTER + Self::BIAS);
                let m = <$float>::from_bits((moved & ((1 << Self::FRACTION_BITS) - 1)) + low);
                let s = (m - 1.0) / (m + 1.0);
                let mut series: $float = 0.0;
                for term in 0..$terms {
                    series = series.mul_add(s * s, 2.0 / (2 * ($terms - term) - 1) as $float);
                }
                Lane(n.mul_add(LN_2 as $float, s * series))
            }
            #[inline(always)]
            fn sin(self) -> Self {
                self.sine_after(0.0)
            }
            #[inline(always)]
            fn cos(self) -> Self {
                self.sine_after(0.5)
            }
        }
    };
}

/// ln 2 in two parts; the first has so few bits that its multiples are exact.
const LN_2_HIGH: f64 = 0.693359375;
const LN_2_LOW: f64 = -2.1219444005469057e-4;

const EXP_SERIES_F32: [f64; 6] =
    [0.0013933649996309251, 0.008369155667697397, 0.041666464925285904, 0.1666650519575811, 0.5, 1.0];
const EXP_SERIES_F64: [f64; 11] = [
    2.5105217004720745e-08,
    2.7626371065696354e-07,
    2.7557255400206422e-06,
    2.480150431378554e-05,
    0.00019841269874820627,
    0.001388888893251478,
    0.008333333333326136,
    0.041666666666573066,
    0.1666666666666667,
    0.5000000000000006,
    1.0,
];

precision! {
    f32, u32, F32, pulp: [as_simd_f32s, splat_f32s, mul_add_e_f32s, add_f32s, reduce_sum_f32s],
    exp_series: EXP_SERIES_F32, terms: 7
}
precision! {
    f64, u64, F64, pulp: [as_simd_f64s, splat_f64s, mul_add_e_f64s, add_f64s, reduce_sum_f64s],
    exp_series: EXP_SERIES_F64, terms: 11
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within_a_few_roundings<T: Float>(reach: f64)
    where
        Lane<T>: Real,
    {
        for step in -2000..=2000 {
            let x = T::narrow(reach * (f64::from(step) / 2000.0).powi(5));
            let (lane, exact) = (Lane(x), x.widen());
            let grown = T::narrow(exact.exp());
            for (name, ours, expected) in [
                ("exp", lane.exp(), exact.exp()),
                ("exp_m1", lane.exp_m1(), exact.exp_m1()),
                ("sin", lane.sin(), exact.sin()),
                ("cos", lane.cos(), exact.cos()),
                ("tanh", lane.tanh(), exact.tanh()),
                ("ln", Lane(grown).ln(), grown.widen().ln()),
                ("ln_1p", lane.abs().ln_1p(), exact.abs().ln_1p()),
            ] {
                let error = (ours.0.widen() - expected).abs();
                assert!(error <= 8.0 * T::ROUNDING * expected.abs(), "{name}({exact}): {ours:?}, not {expected}");
            }
        }
    }

    #[test]
    fn functions_match_the_standard_library() {
        within_a_few_roundings::<f32>(86.0);
        within_a_few_roundings::<f64>(707.0);
    }

    #[test]
    fn exp_keeps_its_limits() {
        assert_eq!(Lane(0.0f32).exp().0, 1.0);
        assert_eq!(Lane(-1e30f32).exp().0, 0.0);
        assert_eq!(Lane(f64::NEG_INFINITY).exp().0, 0.0);
        assert_eq!(Lane(1e5f64).exp().0, f64::INFINITY);
        assert!(Lane(f32::NAN).exp().0.is_nan());
    }

    #[test]
    fn whole_powers() {
        for exponent in 0..64 {
            assert_eq!(Lane(-2.0f64).powi(exponent).0, (-2.0f64).powi(exponent as i32));
        }
        for exponent in [64, 65, 1000, 65_535] {
            let expected = (-1.001f64).powf(f64::from(exponent));
            assert!((Lane(-1.001f64).powi(exponent).0 / expected - 1.0).abs() < 1e-10, "{exponent}");
        }
    }
}
