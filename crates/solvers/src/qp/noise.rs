//! Running estimates of the rounding error in a residual.

use super::smo::Scalar;

/// The sum of some sizes and of their squares.
#[derive(Debug, Default)]
struct Sizes {
    sum: f64,
    squares: f64,
    /// The sum of the squares of every change, whose rounding stays in the residuals too.
    travel: f64,
}

impl Sizes {
    fn replace(&mut self, old: f64, new: f64) {
        self.sum += new.abs() - old.abs();
        self.squares += new * new - old * old;
        self.travel += (new - old) * (new - old);
    }

    /// How large a sum of errors in these proportions can be. Independent errors add up as a
    /// Euclidean norm; the small share of the plain sum allows for duplicate rows, whose errors agree.
    fn spread(&self) -> f64 {
        3.0 * self.squares.max(self.travel).sqrt() + 0.1 * self.sum
    }
}

#[derive(Debug, Default)]
pub struct Noise {
    /// The error of one `f32` entry.
    entry: f64,
    /// The coefficients.
    values: Sizes,
    /// The largest error that `f32` entries can have left so far.
    single: f64,
    /// For each variable that has been in a working set, the root of its diagonal entry. An
    /// entry is at most the product of two roots, so one huge row does not condemn the others.
    roots: Vec<f64>,
    largest_root: f64,
    /// The coefficients times their roots.
    terms: Sizes,
}

impl Noise {
    pub fn new(entry: f64, values: &[f64]) -> Self {
        let mut noise = Self { entry, roots: vec![0.0; values.len()], ..Self::default() };
        values.iter().enumerate().for_each(|(index, &value)| noise.record(index, 0.0, 0.0, value));
        noise
    }

    /// Notes that the variable `index`, whose diagonal entry is `own`, went from `old` to `new`.
    pub fn record(&mut self, index: usize, own: f64, old: f64, new: f64) {
        let root = own.abs().sqrt();
        self.values.replace(old, new);
        self.terms.replace(old * std::mem::replace(&mut self.roots[index], root), new * root);
        self.largest_root = self.largest_root.max(root);
    }

    /// Notes that the residuals have been updated with `f32` entries.
    pub fn steered(&mut self) {
        self.single = self.single.max(self.entry * self.values.spread());
    }

    /// A cautious bound on the error that `f32` entries have left; the true one is mostly far smaller.
    pub fn single(&self) -> f64 {
        self.single
    }

    /// The error that even `f64` entries leave.
    pub fn double(&self) -> f64 {
        <f64 as Scalar>::ROUNDING * self.largest_root * self.terms.spread()
    }

    /// Whether every coefficient is still finite.
    pub fn is_finite(&self) -> bool {
        self.values.sum.is_finite()
    }
}
