//! Running bounds on the rounding error in a residual.

use super::smo::Scalar;

#[derive(Debug, Default)]
pub struct RoundingError {
    /// The bound on an `f32` product, for each unit of Σ |weight|.
    unit_error: f64,
    /// Σ |β|, and Σ |change| since the last update of the residuals.
    total: f64,
    moved: f64,
    /// The sum of the squares of each update's `moved`.
    squared_moves: f64,
    /// The largest error that `f32` entries can have left so far.
    single: f64,
    /// For each variable that has been in a working set, the root of its diagonal entry. An
    /// entry is at most the product of two roots, so one huge row does not inflate the bound of the others.
    roots: Vec<f64>,
    largest_root: f64,
    /// Of the coefficients times their roots: the sum of their sizes, of their squares, and of the
    /// squares of every change, whose rounding stays in the residuals too.
    terms: f64,
    squares: f64,
    squared_changes: f64,
}

impl RoundingError {
    pub fn new(unit_error: f64, values: &[f64]) -> Self {
        let mut error = Self { unit_error, roots: vec![0.0; values.len()], ..Self::default() };
        for (index, &value) in values.iter().enumerate() {
            error.record(index, 0.0, 0.0, value);
        }
        error
    }

    /// Notes that the variable `index`, whose diagonal entry is `diagonal`, went from `old` to `new`.
    pub fn record(&mut self, index: usize, diagonal: f64, old: f64, new: f64) {
        self.total += new.abs() - old.abs();
        self.moved += (new - old).abs();
        let root = diagonal.abs().sqrt();
        let old = old * std::mem::replace(&mut self.roots[index], root);
        let new = new * root;
        self.terms += new.abs() - old.abs();
        self.squares += new * new - old * old;
        self.squared_changes += (new - old) * (new - old);
        self.largest_root = self.largest_root.max(root);
    }

    /// Notes that the residuals have been updated with `f32` entries.
    ///
    /// An entry has the same error each time, so a move that is undone takes that error with it. Each
    /// update's own sums round afresh, and independently of the others'.
    pub fn updated_in_single(&mut self) {
        self.squared_moves += std::mem::take(&mut self.moved).powi(2);
        self.single = self.single.max(self.unit_error * self.total.max(self.squared_moves.sqrt()));
    }

    /// The bound on the error that `f32` entries have left. The true one is mostly a thousand times smaller.
    pub fn single(&self) -> f64 {
        self.single
    }

    /// About the error that even `f64` entries leave. Most of their errors are independent; the share of
    /// the plain sum allows for duplicate rows.
    pub fn double(&self) -> f64 {
        <f64 as Scalar>::ROUNDING
            * self.largest_root
            * (3.0 * self.squares.max(self.squared_changes).sqrt() + 0.1 * self.terms)
    }

    /// Whether every coefficient is still finite.
    pub fn is_finite(&self) -> bool {
        self.total.is_finite()
    }
}
