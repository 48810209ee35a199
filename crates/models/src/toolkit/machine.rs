//! The fitted form that most models share: a kernel expansion plus offsets, and a way to read it.

use std::sync::LazyLock;

use faer::MatRef;
use mercer_gram::{Basis, Expansion, Primal};
use mercer_kernels::{Data, IntoRows, Matrix, OwnedData, Row, Shape, Spare, linear};
use mercer_solvers::Report;
use mercer_solvers::logistic::softmax;
use serde::{Deserialize, Serialize};

use crate::core::error::consistent;
use crate::core::model::{arg_max, require_scores};
use crate::core::{Context, Error, Model, Predict, Predictions, Readout, Result, Structure, Task};
use crate::toolkit::design::{Design, afford_weights};

/// How a machine's scores are read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Head {
    /// They are the predicted targets.
    Regression,
    /// They are coordinates.
    Embedding,
    /// The highest wins. Two classes have one score, positive for the second.
    Classes(Vec<String>),
    /// Like `Classes`, and they are log-odds.
    Logistic(Vec<String>),
    /// The highest is the nearest cluster.
    Clusters(Vec<String>),
    /// A row is normal if its score is at least `threshold`.
    Novelty {
        /// Zero, less the solver's tolerance, so that rows on the boundary are normal.
        threshold: f64,
    },
}

/// scores(x) = Σ_j c_j k(x, row j) + offsets.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Machine {
    expansion: Expansion,
    offsets: Vec<f64>,
    head: Head,
    support: Vec<usize>,
    report: Report,
}

static NOVELTY: LazyLock<[String; 2]> = LazyLock::new(|| ["normal".into(), "outlier".into()]);

impl Machine {
    /// A machine from its parts. `support` names the training row of each center, or is empty.
    pub fn new(
        expansion: Expansion,
        offsets: Vec<f64>,
        head: Head,
        support: Vec<usize>,
        report: Report,
    ) -> Result<Self> {
        let machine = Self { expansion, offsets, head, support, report };
        machine.check().map(|()| machine)
    }

    /// The linear model with a column of `weights` for each score, and a row for each feature.
    pub fn linear(weights: MatRef<'_, f64>, offsets: Vec<f64>, head: Head, report: Report) -> Result<Self> {
        let (count, rows) = (weights.ncols(), OwnedData::F64(weights.transpose().into()));
        let expansion =
            Expansion::new(Basis::new(linear(), rows)?, Matrix::from_fn(count, count, |i, j| f64::from(i == j)), 1.0)?;
        Self::new(expansion, offsets, head, Vec::new(), report)
    }

    /// Under the linear kernel, each score's weight on each feature: a row for each score.
    pub fn weights(&self) -> Option<Matrix> {
        self.expansion.weights()
    }

    /// The same linear machine, keeping its weights in place of its rows.
    pub(crate) fn into_primal(self, context: &Context) -> Result<Self> {
        afford_weights(self.shape().width()?, self.offsets.len(), &context.compute)?;
        match self.weights() {
            Some(weights) => Self::linear(weights.view().transpose(), self.offsets, self.head, self.report),
            None => Err(Error::Unsupported("a primal model needs numeric features, not a precomputed matrix".into())),
        }
    }

    /// One regression with the targets of several, each of one target, that were fitted on `rows` with one kernel.
    pub fn side_by_side(machines: &[&Self], rows: Data<'_>, context: &Context) -> Result<Self> {
        let fits = |machine: &&Self| machine.offsets.len() == 1 && machine.support.iter().all(|&row| row < rows.len());
        consistent(!machines.is_empty() && machines.iter().all(fits), "each regression has one target and its rows")?;
        let all: Vec<usize> = (0..rows.len()).collect();
        let mut coefficients = Matrix::zeros(rows.len(), machines.len());
        for (target, machine) in machines.iter().enumerate() {
            for (&row, &value) in machine.support.iter().zip(machine.expansion.coefficients().values()) {
                coefficients[(row, target)] = value;
            }
        }
        let basis = match machines[0].expansion.basis().kernel() {
            Some(kernel) => Basis::new(kernel.clone(), rows.select(&all))?,
            None => Basis::precomputed(all.clone(), rows.len())?,
        };
        let mut expansion = Expansion::new(basis, coefficients, 0.0)?;
        // A regression that was solved for its weights must keep them, and the others then need theirs.
        if let Some(map) = machines.iter().find_map(|machine| Some(machine.expansion.primal()?.map.clone())) {
            let features = Design::of_features(rows, map.as_ref(), &context.compute)?;
            let implied = features.transposed_times(expansion.coefficients().view())?;
            let weight =
                |i: usize, j: usize| machines[j].expansion.primal().map_or(implied[(i, j)], |own| own.weights[(i, 0)]);
            expansion = expansion
                .with_primal(Primal { weights: Matrix::from_fn(implied.nrows(), machines.len(), weight), map })?;
        }
        let offsets = machines.iter().map(|machine| machine.offsets[0]).collect();
        Self::new(
            expansion,
            offsets,
            Head::Regression,
            all,
            Report::combined(machines.iter().map(|machine| machine.report)),
        )
    }

    /// The rows that it keeps, with their coefficients.
    pub fn expansion(&self) -> &Expansion {
        &self.expansion
    }

    /// The intercept of each score.
    pub fn offsets(&self) -> &[f64] {
        &self.offsets
    }

    /// How its scores are read.
    pub fn head(&self) -> &Head {
        &self.head
    }

    /// The predicted target of each row, for a regression on one target.
    pub fn predict<'a>(&self, rows: impl IntoRows<'a>) -> Result<Vec<f64>> {
        Predict::predict(self, rows)
    }

    /// The label of each row, for a machine that has classes.
    pub fn labels<'a>(&self, rows: impl IntoRows<'a>) -> Result<Vec<&str>> {
        match self.predictions(rows.into_rows()?.view(), &Context::default())? {
            Predictions::Classes(classes) => {
                Ok(classes.into_iter().map(|class| self.classes()[class].as_str()).collect())
            }
            Predictions::Values(_) => Err(Error::Unsupported("this model predicts numbers, not labels".into())),
        }
    }

    fn finish(&self, sums: &[f64], out: &mut [f64]) {
        out.iter_mut().zip(sums.iter().zip(&self.offsets)).for_each(|(out, (sum, offset))| *out = sum + offset);
    }
}

#[typetag::serde(name = "machine")]
impl Model for Machine {
    fn task(&self) -> Task {
        match self.head {
            Head::Regression => Task::Regression,
            Head::Embedding => Task::Embedding,
            Head::Classes(_) | Head::Logistic(_) => Task::Classification,
            Head::Clusters(_) => Task::Clustering,
            Head::Novelty { .. } => Task::Novelty,
        }
    }

    fn shape(&self) -> Shape {
        self.expansion.basis().shape()
    }

    fn classes(&self) -> &[String] {
        match &self.head {
            Head::Regression | Head::Embedding => &[],
            Head::Classes(names) | Head::Logistic(names) | Head::Clusters(names) => names,
            Head::Novelty { .. } => &*NOVELTY,
        }
    }

    fn score_names(&self) -> Vec<String> {
        let numbered = |stem: &str| (1..=self.offsets.len()).map(|number| format!("{stem}_{number}")).collect();
        match self.head {
            Head::Embedding => numbered("component"),
            _ if self.offsets.len() == 1 => vec!["score".into()],
            Head::Regression => numbered("score"),
            _ => self.classes().iter().map(|name| format!("score_{name}")).collect(),
        }
    }

    fn scores(&self, data: Data<'_>, context: &Context) -> Result<Matrix> {
        Ok(self
            .expansion
            .evaluate_with(data, &context.compute, self.offsets.len(), &|sums, out| self.finish(sums, out))?)
    }

    fn score_row(&self, row: Row<'_>, scratch: &mut mercer_gram::Scratch, out: &mut Vec<f64>) -> Result<()> {
        out.resize(self.offsets.len(), 0.0);
        Ok(self.expansion.evaluate_row(row, scratch, |sums| self.finish(sums, out))?)
    }

    fn predictions(&self, data: Data<'_>, context: &Context) -> Result<Predictions> {
        if self.classes().is_empty() {
            return self.scores(data, context).map(Predictions::Values);
        }
        let choices = self.expansion.choose(data, &context.compute, &|sums, error| {
            let mut scores = vec![0.0; sums.len()];
            self.finish(sums, &mut scores);
            let choice = self.decide(&scores);
            let is_clear = match scores[..] {
                [score] => self.decide(&[score - error]) == self.decide(&[score + error]),
                _ => scores.iter().filter(|&score| score + 2.0 * error > scores[choice]).count() <= 1,
            };
            is_clear.then_some(choice)
        })?;
        Ok(Predictions::Classes(choices))
    }

    fn decide(&self, scores: &[f64]) -> usize {
        match self.head {
            Head::Novelty { threshold } => usize::from(scores[0] < threshold),
            _ if scores.len() < self.classes().len() => usize::from(scores[0] > 0.0),
            _ => arg_max(scores),
        }
    }

    fn class_scores(&self, scores: &[f64], out: &mut [f64]) {
        match self.head {
            Head::Novelty { .. } => out.copy_from_slice(&[scores[0], -scores[0]]),
            _ if scores.len() < out.len() => out.copy_from_slice(&[-scores[0], scores[0]]),
            _ => out.copy_from_slice(&scores[..out.len()]),
        }
    }

    fn has_probabilities(&self) -> bool {
        matches!(self.head, Head::Logistic(_))
    }

    fn write_probabilities(&self, scores: &[f64], out: &mut [f64], _: &mut Spare) -> Result<()> {
        require_scores(scores, self.offsets.len())?;
        // A lone score is the log-odds against the first class.
        out.fill(0.0);
        let skipped = out.len() - scores.len();
        out[skipped..].copy_from_slice(scores);
        softmax(out);
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let (outputs, classes) = (self.expansion.outputs(), self.classes().len());
        consistent(
            self.offsets.len() == outputs && self.offsets.iter().all(|offset| offset.is_finite()),
            "one finite offset a score",
        )?;
        consistent(
            self.support.is_empty() || self.support.len() == self.expansion.basis().len(),
            "one row number a center",
        )?;
        let fits = match self.head {
            Head::Regression | Head::Embedding => true,
            Head::Novelty { .. } => outputs == 1,
            _ => outputs == classes || (outputs, classes) == (1, 2),
        };
        consistent(fits, "one score a class")
    }

    fn report(&self) -> Report {
        self.report
    }

    fn structure(&self) -> Structure<'_> {
        let readout = match self.head {
            Head::Regression => Readout::Regression,
            Head::Embedding => Readout::Embedding,
            Head::Classes(_) => Readout::OneVsRest,
            Head::Logistic(_) => Readout::Softmax,
            Head::Clusters(_) => Readout::Clusters,
            Head::Novelty { threshold } => Readout::Novelty { threshold },
        };
        Structure::new(self, &self.expansion, &self.support, &self.offsets, readout)
    }

    fn widen(&mut self, width: usize) -> Result<()> {
        Ok(self.expansion.widen(width)?)
    }
}
