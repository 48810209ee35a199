//! Monomials and other basis functions.

use serde::{Deserialize, Serialize};

use super::within_limit;
use crate::engine::merge_entries;
use crate::registry::Domain;
use crate::{Error, FeatureMap, Param, Result, Row, RowBuf, Shape, Spare, declare_map};

/// n choose k, for k <= n.
pub(crate) fn binomial(n: usize, k: usize) -> f64 {
    (0..k.min(n - k)).fold(1.0, |ways, step| ways * (n - step) as f64 / (step + 1) as f64).round()
}

/// The number of monomials of exactly this degree in `width` variables.
fn count(width: usize, degree: u32) -> f64 {
    if width == 0 { f64::from(degree == 0) } else { binomial(width + degree as usize - 1, degree as usize) }
}

/// Calls `emit` with each monomial of exactly this degree, in lexicographic order, and the
/// number of ways to order its factors.
fn each_monomial(x: &[f64], degree: u32, emit: &mut dyn FnMut(f64, f64)) {
    struct Partial {
        product: f64,
        orders: f64,
        factors: u32,
        repeats: u32,
    }
    fn extend(x: &[f64], degree: u32, partial: Partial, emit: &mut dyn FnMut(f64, f64)) {
        if partial.factors == degree {
            return emit(partial.product, partial.orders);
        }
        for next in 0..x.len() {
            let (factors, repeats) = (partial.factors + 1, if next == 0 { partial.repeats + 1 } else { 1 });
            let orders = partial.orders * f64::from(factors) / f64::from(repeats);
            extend(&x[next..], degree, Partial { product: partial.product * x[next], orders, factors, repeats }, emit);
        }
    }
    extend(x, degree, Partial { product: 1.0, orders: 1.0, factors: 0, repeats: 0 }, emit);
}

/// Writes the monomials of each of `degrees`, each times `weight(degree, orders)`.
fn write_monomials(
    row: Row<'_>,
    degrees: std::ops::RangeInclusive<u32>,
    weight: impl Fn(u32, f64) -> f64,
    out: &mut RowBuf,
    spare: &mut Spare,
) {
    out.start(degrees.clone().map(|degree| count(row.width(), degree)).sum::<f64>() as usize, row.is_sparse());
    spare.with(|buffer, _| {
        let (x, mut column) = (row.dense(buffer), 0);
        for degree in degrees {
            each_monomial(x, degree, &mut |product, orders| {
                out.set(column, if product == 0.0 { 0.0 } else { product * weight(degree, orders) });
                column += 1;
            });
        }
    });
}

/// The weighted monomials whose dot product is (gamma x · z + coef0)^degree, by the
/// multinomial theorem. Lower degrees come first, and are absent when `coef0` is 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Monomials {
    pub degree: u32,
    pub gamma: f64,
    pub coef0: f64,
}

declare_map!(
    "monomials",
    "the weighted monomials whose dot product is (gamma x.z + coef0)^degree",
    Param::whole("degree", 0, 63, 2),
    Param::positive("gamma", 1.0),
    Param::new("coef0", Domain::NonNegative, 1.0),
);

impl Monomials {
    fn degrees(&self) -> std::ops::RangeInclusive<u32> {
        (if self.coef0 > 0.0 { 0 } else { self.degree })..=self.degree
    }
}

#[typetag::serde(name = "monomials")]
impl FeatureMap for Monomials {
    fn width(&self, input: Shape) -> Result<usize> {
        let width = input.width()?;
        within_limit(self.degrees().map(|degree| count(width, degree)).sum())
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, spare: &mut Spare) {
        let mut shares = [0.0; 64];
        for degree in self.degrees() {
            shares[degree as usize] = binomial(self.degree as usize, degree as usize)
                * self.gamma.powi(degree as i32)
                * self.coef0.powi((self.degree - degree) as i32);
        }
        write_monomials(row, self.degrees(), |degree, orders| (shares[degree as usize] * orders).sqrt(), out, spare);
    }
}

/// Every monomial of degree 1 to `degree`, unweighted. A model's intercept stands for degree 0.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PolynomialBasis {
    pub degree: u32,
}

declare_map!("polynomial_basis", "every monomial of degree 1 to degree", Param::whole("degree", 1, 63, 2));

#[typetag::serde(name = "polynomial_basis")]
impl FeatureMap for PolynomialBasis {
    fn width(&self, input: Shape) -> Result<usize> {
        let width = input.width()?;
        within_limit((1..=self.degree).map(|degree| count(width, degree)).sum())
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, spare: &mut Spare) {
        write_monomials(row, 1..=self.degree, |_, _| 1.0, out, spare);
    }
}

/// exp(-|x - c|² / (2 sigma²)) for each center c.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GaussianBasis {
    pub centers: Vec<Vec<f64>>,
    pub sigma: f64,
}

declare_map!(
    "gaussian_basis",
    "exp(-|x - c|^2 / (2 sigma^2)) for each of the centers",
    Param::required("centers", Domain::List(&Domain::List(&Domain::Real))),
    Param::positive("sigma", 1.0),
);

#[typetag::serde(name = "gaussian_basis")]
impl FeatureMap for GaussianBasis {
    fn width(&self, input: Shape) -> Result<usize> {
        let width = input.width()?;
        match self.centers.iter().find(|center| center.len() != width) {
            Some(center) => {
                Err(Error::invalid("gaussian_basis", format!("a center has {} values for {input}", center.len())))
            }
            None => Ok(self.centers.len()),
        }
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.fill(self.centers.iter().map(|center| {
            let pairs = merge_entries(row.entries(), Row::Dense(center).entries());
            (-0.5 * pairs.map(|(x, c)| ((x - c) / self.sigma).powi(2)).sum::<f64>()).exp()
        }));
    }
}
