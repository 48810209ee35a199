//! Formulas compiled a third time, on dual numbers, into loops that give their derivatives.

use pulp::Arch;

use super::loops::{OfFormula, OfRatio, OfTerm, vectorized};
use super::{Formula, Ratio, Term};
use crate::dual::Dual;
use crate::real::Lane;

/// The derivatives of one formula; what the Gram engine calls for gradients.
///
/// As with [`Loops`](crate::engine::Loops), a formula has only the loop of its kind.
#[allow(unused_variables)]
pub trait Slopes {
    /// Writes a [`Formula`] of each statistic, and its derivative there.
    fn map_slopes(&self, arch: Arch, statistics: &[f64], values: &mut [f64], slopes: &mut [f64]) {}

    /// A [`Ratio`] of k(x, z) and the two sizes, and its derivative by each of the three.
    fn ratio_slopes(&self, arguments: [f64; 3]) -> (f64, [f64; 3]) {
        (arguments[0], [1.0, 0.0, 0.0])
    }

    /// Writes the derivatives of a [`Term`] by x and by z, for one x and many z.
    fn term_slopes(&self, arch: Arch, x: f64, zs: &[f64], by_x: &mut [f64], by_z: &mut [f64]) {}
}

impl<F: Formula> Slopes for OfFormula<F> {
    fn map_slopes(&self, arch: Arch, statistics: &[f64], values: &mut [f64], slopes: &mut [f64]) {
        #[inline(always)]
        fn body(formula: &impl Formula, statistics: &[f64], values: &mut [f64], slopes: &mut [f64]) {
            for ((&statistic, value), slope) in statistics.iter().zip(values).zip(slopes) {
                let dual = formula.at(Dual::variable(Lane(statistic)));
                *value = dual.value.0;
                *slope = dual.slope.0;
            }
        }
        vectorized(
            arch,
            #[inline(always)]
            || body(&self.0, statistics, values, slopes),
        );
    }
}

impl<F: Ratio> Slopes for OfRatio<F> {
    fn ratio_slopes(&self, arguments: [f64; 3]) -> (f64, [f64; 3]) {
        let duals = [0, 1, 2].map(|variable| {
            let [value, x_size, z_size] = [0, 1, 2]
                .map(|place| Dual { value: Lane(arguments[place]), slope: Lane(f64::from(place == variable)) });
            self.0.at(value, x_size, z_size)
        });
        (duals[0].value.0, duals.map(|dual| dual.slope.0))
    }
}

impl<F: Term> Slopes for OfTerm<F> {
    fn term_slopes(&self, arch: Arch, x: f64, zs: &[f64], by_x: &mut [f64], by_z: &mut [f64]) {
        #[inline(always)]
        fn body(term: &impl Term, x: f64, zs: &[f64], by_x: &mut [f64], by_z: &mut [f64]) {
            let zero = Dual::constant(Lane(0.0));
            for ((&z, by_x), by_z) in zs.iter().zip(by_x).zip(by_z) {
                *by_x = term.add(zero, Dual::variable(Lane(x)), Dual::constant(Lane(z))).slope.0;
                *by_z = term.add(zero, Dual::constant(Lane(x)), Dual::variable(Lane(z))).slope.0;
            }
        }
        vectorized(
            arch,
            #[inline(always)]
            || body(&self.0, x, zs, by_x, by_z),
        );
    }
}
