//! The perceptron (Rosenblatt, 1958) and its kernel form (Aizerman, Braverman and Rozonoer, 1964),
//! with averaging (Freund and Schapire, 1999). Several classes are learned one-vs-rest.
//!
//! A row with yᵢ f(xᵢ) ≤ 0 is a mistake, and f then gains yᵢ wᵢ K(xᵢ, ·), where wᵢ is its weight.
//!
//! Both run one loop. They differ in their [`Representation`]: a weight for each feature, or a score for
//! each row.

mod representation;

use faer::{Mat, MatRef};
use mercer_gram::{Basis, Expansion, Gram};
use mercer_kernels::{AnyKernel, Data, Matrix};
use mercer_solvers::{Progress, Report, Stop};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::core::error::{consistent, require};
use crate::preprocess::Nystroem;
use crate::toolkit::design::Design;
use crate::toolkit::forward_model;
use crate::toolkit::{Bounds, parameters, register};
use crate::{
    Centers, ClassWeights, Classes, Context, Dataset, Error, Fit, Head, Machine, Model, Result, Summary, Transform,
};
use representation::{Representation, SPAN, Scores, Weights};

/// The struct of a perceptron: its own fields, then those that both have.
macro_rules! perceptron {
    ($(#[$doc:meta])* $type:ident { $($own:tt)* }) => {
        parameters! {
            $(#[$doc])*
            $type {
                $($own)*
                /// The most passes over the rows. It stops sooner after a pass without a mistake.
                epochs: usize = 100 => Bounds::AT_LEAST_ONE,
                /// Whether to predict with the mean of the functions at every step.
                averaged: bool = false,
                /// Whether to take the rows in one seeded random order, and not as they come.
                shuffle: bool = true,
                /// Whether there is an intercept.
                intercept: bool = true,
            }
        }

        impl $type {
            fn schedule(&self) -> Schedule {
                Schedule { epochs: self.epochs, averaged: self.averaged, shuffle: self.shuffle, intercept: self.intercept }
            }
        }
    };
}

perceptron! {
    /// The kernel perceptron. It keeps only the rows that it got wrong. A row's weight is its step.
    KernelPerceptron {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The rows that the function is built on. With M of them it learns on their Nystroem
        /// features, which take M numbers a row, and keeps no mistakes.
        centers: Centers = Centers::All,
    }
}

perceptron! {
    /// The perceptron with a weight on each feature.
    PrimalPerceptron {}
}

register! { "perceptron", "kernel perceptron", KernelPerceptron, Classification }
register! { primal "primal-perceptron", "perceptron on the features themselves", PrimalPerceptron, Classification }

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Schedule {
    epochs: usize,
    averaged: bool,
    shuffle: bool,
    intercept: bool,
}

/// What one class's perceptron has learned.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct MistakeCounts {
    /// For each row, the sum of its signed steps, and the sum of each times the visits before it.
    #[serde(with = "mercer_kernels::data::raw")]
    counts: Vec<f64>,
    #[serde(with = "mercer_kernels::data::raw")]
    lags: Vec<f64>,
    visits: u64,
}

impl MistakeCounts {
    fn coefficient(&self, row: usize, averaged: bool) -> f64 {
        self.counts[row] - if averaged { self.lags[row] / self.visits.max(1) as f64 } else { 0.0 }
    }

    /// Adds a row for each of `steps`, the signed step that it takes if wrong, and trains on those.
    fn train(
        &mut self,
        function: &mut dyn Representation,
        steps: &[f64],
        schedule: Schedule,
        context: &Context,
    ) -> Result<Report> {
        let first = self.counts.len();
        let mut bias: f64 = self.counts.iter().sum();
        self.counts.resize(first + steps.len(), 0.0);
        self.lags.resize(first + steps.len(), 0.0);
        for iterations in 1.. {
            let (mut mistakes, mut next) = (0.0, 0);
            while next < steps.len() {
                next = function.visit(next, &mut |place, score, error| {
                    let score = score + if schedule.intercept { bias } else { 0.0 };
                    if score.abs() < error {
                        return None;
                    }
                    let is_right = steps[place] * score > 0.0;
                    let step = if is_right { 0.0 } else { steps[place] };
                    self.counts[first + place] += step;
                    self.lags[first + place] += step * self.visits as f64;
                    bias += step;
                    mistakes += f64::from(!is_right);
                    self.visits += 1;
                    Some(step)
                })?;
            }
            let gap = mistakes / steps.len() as f64;
            let limit = context.observer().limit_reached(Progress { iterations, gap, tolerance: 0.0 }, u64::MAX)?;
            let limit = limit.or((iterations >= schedule.epochs as u64).then_some(Stop::IterationLimit));
            if let Some(stop) = if mistakes == 0.0 { Some(Stop::Converged) } else { limit } {
                return Ok(Report { stop, gap, iterations });
            }
        }
        unreachable!("the epochs are counted without end")
    }
}

/// A fitted kernel perceptron.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PerceptronModel {
    /// The classifier.
    pub machine: Machine,
    /// One for each score, with a row for each of the machine's; none on centers.
    tallies: Vec<MistakeCounts>,
    schedule: Schedule,
    rows_seen: usize,
}

/// Trains on some rows, after whatever was learned before.
struct Trainer<'a> {
    dataset: &'a Dataset<'a>,
    names: &'a [String],
    /// The rows in use in their order of training, and for each row of the data its class.
    order: Vec<usize>,
    ids: Vec<usize>,
    schedule: Schedule,
    context: &'a Context,
}

impl Trainer<'_> {
    fn score_count(&self) -> usize {
        if self.names.len() == 2 { 1 } else { self.names.len() }
    }

    fn train(
        &self,
        column: usize,
        mut counts: MistakeCounts,
        function: &mut dyn Representation,
    ) -> Result<(MistakeCounts, Report)> {
        let class = column + self.names.len() - self.score_count();
        let steps: Vec<f64> = self
            .order
            .iter()
            .map(|&row| self.dataset.weight(row) * if self.ids[row] == class { 1.0 } else { -1.0 })
            .collect();
        counts.train(function, &steps, self.schedule, self.context).map(|report| (counts, report))
    }

    /// `design` is that of the trainer's rows.
    fn train_primal(&self, design: &Design<'_>) -> Result<Vec<(MistakeCounts, Report)>> {
        self.context.share_out(
            "classes",
            (self.score_count(), 20.0 * design.cost(), 8 * design.width()),
            |column, _| {
                self.train(
                    column,
                    MistakeCounts::default(),
                    &mut Weights { data: design.values(), order: &self.order, weights: vec![0.0; design.width()] },
                )
            },
        )
    }

    /// The machine that `finish` makes of a weight for each column of `design` and score.
    fn on_features(
        &self,
        design: &Design<'_>,
        finish: impl FnOnce(MatRef<'_, f64>, Vec<f64>, Head, Report) -> Result<Machine>,
    ) -> Result<Machine> {
        let (tallies, reports): (Vec<MistakeCounts>, Vec<Report>) = self.train_primal(design)?.into_iter().unzip();
        // The function is the rows times their coefficients, so the rows need not be copied.
        let mut coefficients = Mat::zeros(self.dataset.len(), tallies.len());
        for (mut column, class) in coefficients.col_iter_mut().zip(&tallies) {
            for (place, &row) in self.order.iter().enumerate() {
                column[row] = class.coefficient(place, self.schedule.averaged);
            }
        }
        let (weights, offsets) = (design.transposed_times(coefficients.as_ref())?, self.offsets(coefficients.as_ref()));
        finish(weights.as_ref(), offsets, Head::Classes(self.names.to_vec()), Report::combined(reports))
    }

    /// `scores` are those of the function so far, and `earlier` its mistake counts.
    fn train_dual(
        &self,
        gram: &Gram<'_>,
        scores: Option<&Matrix>,
        earlier: &[MistakeCounts],
    ) -> Result<Vec<(MistakeCounts, Report)>> {
        let len = self.order.len();
        let plan = (self.score_count(), gram.cost() * (len * len) as f64, Scores::useful_memory(gram, len));
        self.context.share_out("classes", plan, |column, allowance| {
            let scores = self.order.iter().map(|&row| scores.map_or(0.0, |scores| scores[(row, column)])).collect();
            let mut function = Scores::new(gram, &self.order, scores, allowance);
            self.train(column, earlier.get(column).cloned().unwrap_or_default(), &mut function)
        })
    }

    /// The intercept is the weight on a feature that is always 1.
    fn offsets(&self, coefficients: MatRef<'_, f64>) -> Vec<f64> {
        coefficients.col_iter().map(|column| f64::from(self.schedule.intercept) * column.sum()).collect()
    }

    /// The model that keeps the rows of `earlier`, then those of this trainer that were ever wrong.
    fn model(
        &self,
        trained: Vec<(MistakeCounts, Report)>,
        earlier: Option<&PerceptronModel>,
        basis_of: impl FnOnce(&[usize]) -> Result<Basis>,
    ) -> Result<PerceptronModel> {
        let (old, seen) = earlier.map_or((&[][..], 0), |earlier| (earlier.support(), earlier.rows_seen));
        let (tallies, reports): (Vec<MistakeCounts>, Vec<Report>) = trained.into_iter().unzip();
        let mut wrong: Vec<usize> = (0..self.order.len())
            .filter(|place| tallies.iter().any(|class| class.counts[old.len() + place] != 0.0))
            .collect();
        wrong.sort_by_key(|&place| self.order[place]);
        let rows: Vec<usize> = wrong.iter().map(|&place| self.order[place]).collect();
        let keep = |values: &[f64]| {
            values[..old.len()].iter().copied().chain(wrong.iter().map(|place| values[old.len() + place])).collect()
        };
        let tallies: Vec<MistakeCounts> = tallies
            .iter()
            .map(|class| MistakeCounts { counts: keep(&class.counts), lags: keep(&class.lags), visits: class.visits })
            .collect();
        let support: Vec<usize> = old.iter().copied().chain(rows.iter().map(|row| seen + row)).collect();
        let coefficients = Matrix::from_fn(support.len(), tallies.len(), |row, column| {
            tallies[column].coefficient(row, self.schedule.averaged)
        });
        let offsets = self.offsets(coefficients.view());
        let expansion = Expansion::new(basis_of(&rows)?, coefficients, 1.0)?;
        let head = Head::Classes(self.names.to_vec());
        let machine = Machine::new(expansion, offsets, head, support, Report::combined(reports))?;
        Ok(PerceptronModel { machine, tallies, schedule: self.schedule, rows_seen: seen + self.dataset.len() })
    }
}

/// Lends `train` a trainer on all of a data set.
fn with_trainer<R>(
    dataset: &Dataset<'_>,
    schedule: Schedule,
    context: &Context,
    train: impl FnOnce(&Trainer<'_>) -> Result<R>,
) -> Result<R> {
    let (grouped, mut order) = (dataset.grouped(&ClassWeights::None)?, dataset.rows_in_use());
    dataset.afford_scores(grouped.names.len() - 1, 5.0, context)?;
    if schedule.shuffle {
        order.shuffle(&mut context.rng(0));
    }
    train(&Trainer { dataset, names: &grouped.names, order, ids: grouped.ids(), schedule, context })
}

impl Fit for KernelPerceptron {
    type Model = PerceptronModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<PerceptronModel> {
        with_trainer(dataset, self.schedule(), context, |trainer| {
            if self.centers != Centers::All {
                let machine = self.on_centers(trainer)?;
                return Ok(PerceptronModel {
                    machine,
                    tallies: Vec::new(),
                    schedule: trainer.schedule,
                    rows_seen: dataset.len(),
                });
            }
            let gram = Gram::weighted(&self.kernel, dataset.data(), dataset.weights(), &context.compute)?;
            // Under the linear kernel, weights make the same mistakes without the square of the rows.
            let trained = match (gram.len() > SPAN).then(|| Design::behind(&gram)).flatten() {
                Some(design) => trainer.train_primal(&design)?,
                None => trainer.train_dual(&gram, None, &[])?,
            };
            trainer.model(trained, None, |rows| Ok(gram.basis(rows)?))
        })
    }
}

impl Fit for PrimalPerceptron {
    type Model = Machine;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<Machine> {
        with_trainer(dataset, self.schedule(), context, |trainer| {
            trainer.on_features(&Design::of_rows(dataset.data(), &context.compute)?, Machine::linear)
        })
    }
}

impl KernelPerceptron {
    fn on_centers(&self, trainer: &Trainer<'_>) -> Result<Machine> {
        let Trainer { dataset, context, .. } = *trainer;
        let nystroem = Nystroem { kernel: self.kernel.clone(), centers: self.centers.clone() };
        let map = nystroem.fit_padded(false, dataset, context)?;
        let (rows, width) = (dataset.len(), map.expansion.outputs());
        context.compute.afford(
            8.0 * rows as f64 * width as f64,
            || format!("a perceptron on {rows} rows and {width} centers"),
            "use fewer centers, or logistic regression, which stores no features",
        )?;
        let features = map.apply(dataset.data(), context)?;
        trainer.on_features(&Design::of_rows(features.view(), &context.compute)?, |weights, offsets, head, report| {
            // Folded into the map, the weights predict without the features.
            let expansion = map.expansion.combined(weights, 1.0)?;
            Machine::new(expansion, offsets, head, map.rows.clone(), report)
        })
    }

    /// A model of these classes that has seen nothing, to [update](PerceptronModel::update). The
    /// kernel's automatic parameters are drawn from `sample`.
    pub fn start(&self, classes: Vec<String>, sample: Data<'_>, context: &Context) -> Result<PerceptronModel> {
        if self.centers != Centers::All {
            return Err(not_online());
        }
        require(classes.len() > 1, "the number of classes", "at least 2", classes.len())?;
        let dataset = Dataset::new(sample, crate::Target::None)?;
        let trainer = Trainer {
            dataset: &dataset,
            names: &classes,
            order: Vec::new(),
            ids: Vec::new(),
            schedule: self.schedule(),
            context,
        };
        let untrained = vec![(MistakeCounts::default(), Report::EXACT); trainer.score_count()];
        let model = trainer
            .model(untrained, None, |rows| Ok(Gram::new(&self.kernel, sample, &context.compute)?.basis(rows)?))?;
        Ok(PerceptronModel { rows_seen: 0, ..model })
    }
}

fn not_online() -> Error {
    Error::Unsupported("a perceptron on centers cannot learn online; leave `centers` unset".into())
}

impl PerceptronModel {
    /// The rows that one score's perceptron got wrong, as (row, signed count). With two classes
    /// there is one score, number 0. Rows count on through every update.
    pub fn mistakes(&self, score: usize) -> Vec<(usize, f64)> {
        let counts = self.tallies.get(score).map_or(&[][..], |class| &class.counts);
        self.support().iter().copied().zip(counts.iter().copied()).filter(|mistake| mistake.1 != 0.0).collect()
    }

    /// Learns online: one pass over more rows, in their order. After an error it is as it was.
    #[doc(alias = "partial_fit")]
    pub fn update(&mut self, dataset: &Dataset<'_>, context: &Context) -> Result<()> {
        let (basis, names, data) = (self.machine.expansion().basis(), self.classes(), dataset.data());
        let Some((kernel, kept)) = basis.kernel().zip(basis.rows()) else {
            return Err(Error::Unsupported("a model on a precomputed matrix cannot take new rows".into()));
        };
        if self.tallies.is_empty() {
            return Err(not_online());
        }
        let labels = dataset.classes()?;
        let place = |&id: &usize| {
            let name = &labels.names()[id];
            Classes::find(names, name).ok_or_else(|| Error::Unknown {
                kind: "class",
                name: name.clone(),
                valid: names.join(", "),
            })
        };
        let ids = labels.ids().iter().map(place).collect::<Result<_>>()?;
        let schedule = Schedule { epochs: 1, ..self.schedule };
        let counts = Matrix::from_fn(kept.len(), self.tallies.len(), |row, column| self.tallies[column].counts[row]);
        let scores = Expansion::new(basis.clone(), counts, 0.0)?.evaluate(data, &context.compute)?;
        let trainer = Trainer { dataset, names, order: dataset.rows_in_use(), ids, schedule, context };
        let trained = trainer.train_dual(&Gram::new(kernel, data, &context.compute)?, Some(&scores), &self.tallies)?;
        let all = |rows: &[usize]| kept.select(&(0..kept.len()).collect::<Vec<_>>()).chain(data.select(rows).view());
        *self = trainer.model(trained, Some(self), |rows| Ok(Basis::new(kernel.clone(), all(rows)?)?))?;
        Ok(())
    }
}

#[typetag::serde(name = "perceptron")]
impl Model for PerceptronModel {
    forward_model!(machine: shape, scores, score_row, answers);

    fn check(&self) -> Result<()> {
        self.machine.check()?;
        let kept = self.machine.expansion().basis().len();
        let fits = |class: &MistakeCounts| [class.counts.len(), class.lags.len(), self.support().len()] == [kept; 3];
        consistent(
            [0, self.machine.offsets().len()].contains(&self.tallies.len()) && self.tallies.iter().all(fits),
            "one count a row and score",
        )
    }

    fn details(&self) -> Summary {
        let list = |score: usize| {
            let mistakes = self.mistakes(score);
            let first: Vec<_> = mistakes.iter().take(20).map(|(row, count)| format!("({row}, {count:+})")).collect();
            first.join(" ") + if mistakes.len() > 20 { " ..." } else { "" }
        };
        (0..self.tallies.len()).map(|score| ("mistakes (row, count)", list(score))).collect()
    }
}
