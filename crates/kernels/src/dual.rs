//! Dual numbers: a formula that is run on them gives its derivative beside its value.

use std::ops::{Add, Div, Mul, Neg, Sub};

use crate::Real;

/// A number with its derivative by one chosen variable.
///
/// At a kink the slope is the mean of those on either side, and the root of 0 has a slope of 0. So
/// a kernel of a distance has no gradient where two rows meet.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Dual<T> {
    pub value: T,
    pub slope: T,
}

impl<T: Real> Dual<T> {
    /// The variable itself.
    #[inline(always)]
    pub fn variable(value: T) -> Self {
        Self { value, slope: T::of(1.0) }
    }

    /// A number that does not depend on the variable.
    #[inline(always)]
    pub fn constant(value: T) -> Self {
        Self { value, slope: T::of(0.0) }
    }

    /// The chain rule, for a function of `self` with this value and derivative.
    #[inline(always)]
    fn chain(self, value: T, derivative: T) -> Self {
        Self { value, slope: self.slope * derivative }
    }
}

/// `positive` or `negative` by the sign of `gap`, and their mean where it is 0.
#[inline(always)]
fn by_sign<T: Real>(gap: T, positive: T, negative: T) -> T {
    gap.select(positive, (-gap).select(negative, (positive + negative) * 0.5))
}

macro_rules! operator {
    ($op:ident $method:ident, |$a:ident, $b:ident| $with_dual:expr, $with_constant:expr) => {
        impl<T: Real> $op for Dual<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                Self { value: $a.value.$method($b.value), slope: $with_dual }
            }
        }

        impl<T: Real> $op<f64> for Dual<T> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $b: f64) -> Self {
                let $a = self;
                Self { value: $a.value.$method($b), slope: $with_constant }
            }
        }
    };
}

operator!(Add add, |a, b| a.slope + b.slope, a.slope);
operator!(Sub sub, |a, b| a.slope - b.slope, a.slope);
operator!(Mul mul, |a, b| a.slope * b.value + a.value * b.slope, a.slope * b);
operator!(Div div, |a, b| (a.slope - a.value / b.value * b.slope) / b.value, a.slope / b);

impl<T: Real> Neg for Dual<T> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        Self { value: -self.value, slope: -self.slope }
    }
}

impl<T: Real> Real for Dual<T> {
    #[inline(always)]
    fn of(value: f64) -> Self {
        Self::constant(T::of(value))
    }
    #[inline(always)]
    fn select(self, positive: Self, otherwise: Self) -> Self {
        Self {
            value: self.value.select(positive.value, otherwise.value),
            slope: self.value.select(positive.slope, otherwise.slope),
        }
    }
    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self { value: self.value.mul_add(factor.value, addend.value), slope: (self * factor).slope + addend.slope }
    }
    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self { value: self.value.min(other.value), slope: by_sign(other.value - self.value, self.slope, other.slope) }
    }
    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self { value: self.value.max(other.value), slope: by_sign(self.value - other.value, self.slope, other.slope) }
    }
    #[inline(always)]
    fn abs(self) -> Self {
        Self { value: self.value.abs(), slope: by_sign(self.value, self.slope, -self.slope) }
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        let root = self.value.sqrt();
        self.chain(root, root.select(T::of(0.5) / root, T::of(0.0)))
    }
    #[inline(always)]
    fn exp(self) -> Self {
        let value = self.value.exp();
        self.chain(value, value)
    }
    #[inline(always)]
    fn exp_m1(self) -> Self {
        let value = self.value.exp_m1();
        self.chain(value, value + 1.0)
    }
    #[inline(always)]
    fn ln(self) -> Self {
        self.chain(self.value.ln(), self.value.recip())
    }
    #[inline(always)]
    fn ln_1p(self) -> Self {
        self.chain(self.value.ln_1p(), (self.value + 1.0).recip())
    }
    #[inline(always)]
    fn sin(self) -> Self {
        self.chain(self.value.sin(), self.value.cos())
    }
    #[inline(always)]
    fn cos(self) -> Self {
        self.chain(self.value.cos(), -self.value.sin())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::real::Lane;

    fn every_operation<T: Real>(x: T) -> [T; 8] {
        [
            (x * x - x + 2.0) / (x * 3.0 + 7.0),
            (-x / 2.0 - 1.0).exp() + x.exp_m1(),
            x.abs().sqrt() * x.abs().ln(),
            x.sin().mul_add(x.cos(), x),
            x.min(x * x) + x.max(T::of(0.5)),
            x.select(x.powi(5), x.tanh()),
            x.abs().ln_1p(),
            x.recip(),
        ]
    }

    #[test]
    fn slopes_match_differences() {
        for x in [-1.7, -0.2, 0.3, 2.5f64] {
            let [above, below] = [x + 1e-6, x - 1e-6].map(|x| every_operation(Lane(x)));
            for (place, dual) in every_operation(Dual::variable(Lane(x))).into_iter().enumerate() {
                let expected = (above[place].0 - below[place].0) / 2e-6;
                assert!((dual.slope.0 - expected).abs() < 1e-7 * (1.0 + expected.abs()), "{place} at {x}: {dual:?}");
                assert_eq!(dual.value.0, every_operation(Lane(x))[place].0);
            }
        }
    }
}
