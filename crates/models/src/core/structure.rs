//! What a fitted model is made of, as one typed view.

use foldhash::HashSet;
use mercer_gram::Expansion;
use mercer_kernels::{AnyKernel, Data, Matrix, RowBuf, Shape};

use super::pipeline::transformed;
use super::{ColumnScale, Context, Model, Result, Transform};

/// How a model's scores become its answers.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Readout {
    /// They are the predicted targets.
    Regression,
    /// They are coordinates.
    Embedding,
    /// There is one for each class, and the highest wins. Two classes have one, positive for the second.
    OneVsRest,
    /// The same, and they are log-odds.
    Softmax,
    /// There is one for each pair of classes, and they vote.
    OneVsOne,
    /// The highest is the nearest cluster.
    Clusters,
    /// A row is normal if its score is at least `threshold`.
    #[allow(missing_docs)]
    Novelty { threshold: f64 },
}

/// A model as steps, then a kernel expansion plus intercepts, then a way to read those scores.
///
/// ```
/// use mercer_models::kernels::linear;
/// use mercer_models::{Model, Readout, Svc};
///
/// let model = Svc::new(linear()).c(10.0).fit(&[[1.0], [3.0], [9.0]], &[0, 1, 1])?;
/// let structure = model.structure();
/// assert_eq!((structure.support, structure.intercepts), (&[0, 1][..], &[-2.0][..]));
/// assert_eq!((structure.coefficients().values(), structure.readout), (&[-0.5, 0.5][..], Readout::OneVsOne));
/// # Ok::<(), mercer_models::Error>(())
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Structure<'a> {
    /// The fitted steps that a row goes through first.
    pub steps: Vec<&'a dyn Transform>,
    /// The rows that it keeps, their kernel and their coefficients.
    pub expansion: &'a Expansion,
    /// Which training rows those are; none if it does not know.
    pub support: &'a [usize],
    /// The intercept of each score.
    pub intercepts: &'a [f64],
    /// How each target was scaled, for the scores to be scaled back; none if they were not.
    pub target_scales: Vec<ColumnScale>,
    /// How the scores are read.
    pub readout: Readout,
    /// The model after the steps, whose own type has the rest, such as PCA's eigenvalues.
    pub last: &'a dyn Model,
}

impl<'a> Structure<'a> {
    /// The structure of `model`, which has no steps.
    pub fn new(
        model: &'a dyn Model,
        expansion: &'a Expansion,
        support: &'a [usize],
        intercepts: &'a [f64],
        readout: Readout,
    ) -> Self {
        Self { steps: Vec::new(), expansion, support, intercepts, target_scales: Vec::new(), readout, last: model }
    }

    /// The same structure as that of `model`, which holds the one that it came from.
    #[must_use]
    pub fn within(self, model: &'a dyn Model) -> Self {
        Self { last: model, ..self }
    }

    /// The kernel, with every parameter resolved; `None` for a precomputed matrix.
    pub fn kernel(&self) -> Option<&'a AnyKernel> {
        self.expansion.basis().kernel()
    }

    /// The support vectors or centers, as the steps made them; `None` for a precomputed matrix.
    pub fn support_vectors(&self) -> Option<Data<'a>> {
        self.expansion.basis().rows()
    }

    /// The dual coefficients: a row for each support vector.
    pub fn coefficients(&self) -> &'a Matrix {
        self.expansion.coefficients()
    }

    /// Under the linear kernel, each score's weight on each feature: a row for each score.
    pub fn weights(&self) -> Option<Matrix> {
        self.expansion.weights()
    }
}

impl dyn Model {
    /// The numeric rows of `data` that equal a training row that the model keeps, such as a
    /// support vector. Unlike [`Model::support`], it does not take `data` to be the training rows.
    pub fn kept_among(&self, data: Data<'_>, context: &Context) -> Result<Vec<usize>> {
        let structure = self.structure();
        let kept =
            structure.support_vectors().filter(|rows| rows.shape() != Shape::Text && !structure.support.is_empty());
        let Some(kept) = kept else { return Ok(Vec::new()) };
        // Single precision forgives the last bits of a step that ran on other batches in training.
        let key = |rows: Data<'_>, index: usize| -> Vec<(usize, u32)> {
            let mut buffer = RowBuf::default();
            let entries = rows.row(index, &mut buffer).entries().filter(|entry| entry.1 != 0.0);
            entries.map(|(column, value)| (column, (value as f32).to_bits())).collect()
        };
        let keys: HashSet<_> = (0..kept.len()).map(|index| key(kept, index)).collect();
        transformed(structure.steps, data, context, |rows| {
            Ok((0..rows.len()).filter(|&index| keys.contains(&key(rows, index))).collect())
        })
    }
}
