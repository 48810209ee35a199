//! Puts a Gram matrix in front of the ridge, eigenvalue and logistic solvers.

use std::cell::{Cell, RefCell};

use faer::{Mat, MatMut, MatRef};
use mercer_gram::{Gram, Operator, Reuse};
use mercer_solvers::{MatrixError, Precision, Resources, Symmetric};

use crate::core::{Context, Result};
use crate::toolkit::design::Design;

/// K as a [`Symmetric`] matrix. Its tiles are stored, where that pays, in at most half of the budget.
pub struct KernelMatrix<'g> {
    gram: &'g Gram<'g>,
    /// X, where K = X Xᵀ and two products with X are quicker than one with K.
    linear: Option<Design<'g>>,
    allowance: Cell<usize>,
    stored: RefCell<Stored<'g>>,
    /// The precision of the last product, and the number of them so far.
    last: Cell<Precision>,
    products: Cell<usize>,
    /// After how many products it stores its tiles.
    patience: Cell<usize>,
}

enum Stored<'g> {
    Nothing,
    Single(Operator<'g, f32>),
    Double(Operator<'g, f64>),
}

impl<'g> KernelMatrix<'g> {
    /// Lends the matrix and a solver's resources to `solve`, inside the thread pool.
    pub fn with<R: Send>(
        gram: &Gram<'_>,
        context: &Context,
        solve: impl FnOnce(&KernelMatrix<'_>, Resources<'_>) -> Result<R> + Send,
    ) -> Result<R> {
        let n = gram.len() as f64;
        context.solving(n * n * (gram.cost() + n / 6.0), |resources| {
            let linear = Design::behind(gram);
            solve(
                &KernelMatrix {
                    gram,
                    linear,
                    allowance: Cell::new(resources.memory / 2),
                    stored: RefCell::new(Stored::Nothing),
                    last: Cell::new(Precision::Double),
                    products: Cell::new(0),
                    patience: Cell::new(context.compute.products_before_storing(gram.len(), gram.cost())),
                },
                resources,
            )
        })
    }

    /// Stores tiles from the first product on, for a solver that takes dozens.
    pub fn expect_many_products(&self) {
        self.patience.set(0);
    }
}

impl Symmetric for KernelMatrix<'_> {
    fn rows(&self) -> usize {
        self.gram.len()
    }

    fn diagonal_entries(&self) -> Vec<f64> {
        self.gram.diagonal()
    }

    fn write_columns(&self, columns: &[usize], out: MatMut<'_, f64>) -> Result<(), MatrixError> {
        let outputs = out.col_iter_mut().filter_map(|column| Some(column.try_as_col_major_mut()?.as_slice_mut()));
        Ok(self.gram.write_rows(columns, outputs.collect())?)
    }

    fn room_for(&self, columns: usize) -> Mat<f64> {
        mercer_kernels::engine::room_for(self.rows(), columns)
    }

    fn apply(&self, vectors: MatRef<'_, f64>, precision: Precision) -> Result<Mat<f64>, MatrixError> {
        if let Some(rows) = &self.linear {
            return Ok(rows.times(rows.transposed_times(vectors)?.as_ref())?.view().to_owned());
        }
        let (mut stored, before) = (self.stored.borrow_mut(), self.last.replace(precision));
        let (products, pays_after) = (self.products.replace(self.products.get() + 1), self.patience.get());
        if products == pays_after {
            *stored = Stored::Nothing;
        }
        let allowance = if products >= pays_after { self.allowance.get() } else { 0 };
        let product = loop {
            match (&*stored, precision) {
                (Stored::Single(operator), Precision::Single) => break operator.apply(vectors),
                (Stored::Double(operator), _) => break operator.apply(vectors),
                // One check in f64 between steps in f32 is not worth their tiles.
                (Stored::Single(_), _) if before == Precision::Single => {
                    break Operator::<f64>::new(self.gram, 0)?.apply(vectors);
                }
                (Stored::Single(_), _) => *stored = Stored::Nothing,
                (_, Precision::Single) => *stored = Stored::Single(Operator::new(self.gram, allowance)?),
                (_, Precision::Double) => *stored = Stored::Double(Operator::new(self.gram, allowance)?),
            }
        };
        Ok(product?.view().to_owned())
    }

    fn single_noise(&self) -> Option<f64> {
        let bound = self.linear.is_none().then(|| self.gram.mixed_precision())??;
        let n = self.rows() as f64;
        // Errors mostly add up at random, from entries that are well within their bound.
        Some(0.2 * bound.entry * n.sqrt() + 2e-9 * n * bound.magnitude)
    }

    fn product_cost(&self) -> f64 {
        self.linear.as_ref().map_or(6.0 * (self.rows() as f64).powi(2), |rows| 2.0 * rows.cost())
    }

    fn is_costly(&self) -> bool {
        self.gram.is_worth(Reuse::Always)
    }

    fn is_semidefinite(&self) -> bool {
        self.gram.kernel().is_some_and(|kernel| kernel.is_psd())
    }

    fn release(&self) {
        self.allowance.set(0);
        self.stored.replace(Stored::Nothing);
    }
}
