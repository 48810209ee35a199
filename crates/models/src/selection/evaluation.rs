//! Predictions beside the truth, and the metrics that follow.

use std::sync::Arc;

use mercer_kernels::{Data, Matrix, Sample};
use mercer_solvers::Report;

use super::{Folds, Metric};
use crate::core::model::arg_max;
use crate::{Classes, Context, Dataset, Error, Estimator, Model, Result, Target};

/// The most bytes of raw scores at one time. A classifier may have one for each pair of classes.
const BATCH_BYTES: usize = 32 << 20;

/// A model's answers on some rows, beside the right ones.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// The classes of the truth and of the model; none for regression. Folds share them.
    names: Arc<[String]>,
    /// The number of classes or targets: the length of a row in the fields below.
    width: usize,
    weights: Vec<f64>,
    /// (true, predicted) for each row, or for each target of each row.
    classes: Vec<(usize, usize)>,
    values: Vec<(f64, f64)>,
    ranking: Ranking,
    /// The probability that each row's true class got; empty where the model has none.
    probabilities: Vec<f64>,
    report: Report,
}

/// What the area under the ROC curve is computed from.
#[derive(Debug, Clone, PartialEq)]
enum Ranking {
    /// Each row's score for each class.
    Scores(Vec<f64>),
    /// All rows score the same.
    Tied,
    /// There are no classes, or their scores would pass the memory budget.
    Unknown,
}

impl Evaluation {
    /// Evaluates a model on labelled rows. A one-class model takes the labels `normal` and `outlier`.
    ///
    /// [`Metric::Auc`] needs a score for each row and class, and is left out if those would take
    /// more than half of the memory budget.
    pub fn of(model: &dyn Model, dataset: &Dataset<'_>, context: &Context) -> Result<Self> {
        Self::of_part(model, dataset, dataset.len(), context)
    }

    /// Evaluates rows that will be pooled with others, to `all_rows` in all.
    fn of_part(model: &dyn Model, dataset: &Dataset<'_>, all_rows: usize, context: &Context) -> Result<Self> {
        match (dataset.target(), model.classes()) {
            (Target::Values(_), []) => {
                Self::of_values(&model.scores(dataset.data(), context)?, dataset, model.report())
            }
            (_, []) => Err(Error::WrongTarget("numbers")),
            _ => Self::of_classes(model, dataset.data(), dataset, all_rows, context),
        }
    }

    /// Evaluates a model with classes on `queries`, which stand for the rows of `dataset`.
    pub(super) fn of_classes(
        model: &dyn Model,
        queries: Data<'_>,
        dataset: &Dataset<'_>,
        all_rows: usize,
        context: &Context,
    ) -> Result<Self> {
        let Target::Classes(truth) = dataset.target() else { return Err(Error::WrongTarget("class labels")) };
        let (names, [true_places, places]) = all_classes(truth.names(), model.classes());
        let width = names.len();
        if width > 4 * crate::MAX_CLASSES {
            return Err(Error::TooManyClasses { classes: width, rows: dataset.len() });
        }
        let mut evaluation = Self { names: names.into(), width, ..Self::blank(dataset, model.report()) };
        if width <= 2 || 8 * all_rows * width <= context.compute.memory / 2 {
            // A class that the model does not know ranks last.
            evaluation.ranking = Ranking::Scores(vec![f64::MIN; dataset.len() * width]);
        }
        let mut by_class = vec![0.0; places.len()];
        each_batch(model, queries, context, |first, scores| {
            let probabilities =
                model.has_probabilities().then(|| model.probabilities_of(scores, context)).transpose()?;
            for (row, scores) in (first..).zip(scores.iter_rows()) {
                let actual = true_places[truth.ids()[row]];
                evaluation.classes.push((actual, places[model.decide(scores)]));
                if let Ranking::Scores(all) = &mut evaluation.ranking {
                    model.class_scores(scores, &mut by_class);
                    for (&place, &score) in places.iter().zip(&by_class) {
                        all[row * width + place] = score;
                    }
                }
                if let Some(probabilities) = &probabilities {
                    let own = places.iter().position(|&place| place == actual);
                    evaluation.probabilities.push(own.map_or(0.0, |class| probabilities[(row - first, class)]));
                }
            }
            Ok(())
        })?;
        Ok(evaluation)
    }

    /// Evaluates predicted numbers.
    pub(crate) fn of_values(predicted: &Matrix, dataset: &Dataset<'_>, report: Report) -> Result<Self> {
        let (truth, width) = (dataset.values()?, predicted.ncols());
        if truth.ncols() != width {
            return Err(Error::Unsupported(format!(
                "the model predicts {width} targets, but {} were given",
                truth.ncols()
            )));
        }
        let values =
            predicted.values().iter().enumerate().map(|(place, &value)| (truth[(place / width, place % width)], value));
        Ok(Self { values: values.collect(), width, ..Self::blank(dataset, report) })
    }

    fn blank(dataset: &Dataset<'_>, report: Report) -> Self {
        let weights = dataset.all_weights();
        Self {
            names: Arc::default(),
            width: 0,
            weights,
            classes: vec![],
            values: vec![],
            ranking: Ranking::Unknown,
            probabilities: vec![],
            report,
        }
    }

    /// The folds of one cross-validation as one evaluation; `None` if there are none.
    pub fn pooled(folds: &[Self]) -> Option<Self> {
        let (first, rest) = folds.split_first()?;
        let mut all = first.clone();
        for next in rest {
            all.weights.extend(&next.weights);
            all.classes.extend(&next.classes);
            all.values.extend(&next.values);
            all.probabilities.extend(&next.probabilities);
            all.report = Report::combined([all.report, next.report]);
            match (&mut all.ranking, &next.ranking) {
                (Ranking::Scores(scores), Ranking::Scores(more)) => scores.extend(more),
                (Ranking::Tied, Ranking::Tied) => {}
                _ => all.ranking = Ranking::Unknown,
            }
        }
        Some(all)
    }

    /// The best constant prediction for these rows: the commonest class, or the mean.
    pub fn constant(&self) -> Self {
        let total: f64 = self.weights.iter().sum();
        let shares: Vec<f64> = self.class_totals().iter().map(|class| class.actual / total).collect();
        let commonest = arg_max(&shares);
        let means = self.target_moments();
        Self {
            names: self.names.clone(),
            weights: self.weights.clone(),
            classes: self.classes.iter().map(|row| (row.0, commonest)).collect(),
            values: self
                .values
                .iter()
                .zip(means.iter().cycle())
                .map(|(value, target)| (value.0, target.mean))
                .collect(),
            ranking: Ranking::Tied,
            probabilities: self.probabilities.iter().zip(&self.classes).map(|(_, row)| shares[row.0]).collect(),
            ..*self
        }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    /// Whether the scores behind [`Metric::Auc`] were too many for the memory budget.
    pub fn lacks_scores(&self) -> bool {
        !self.names.is_empty() && self.ranking == Ranking::Unknown
    }

    /// The classes, in the order of [`Evaluation::confusion`] and [`Evaluation::recalls`].
    pub fn class_names(&self) -> &[String] {
        &self.names
    }

    /// How the model's training ended.
    pub fn report(&self) -> Report {
        self.report
    }

    /// The weight of the rows of each true class (a row) that got each prediction (a column).
    pub fn confusion(&self) -> Matrix {
        let mut confusion = Matrix::zeros(self.names.len(), self.names.len());
        self.classes.iter().zip(&self.weights).for_each(|(&pair, weight)| confusion[pair] += weight);
        confusion
    }

    /// The share of each class's rows that were found; `None` for a class without rows.
    pub fn recalls(&self) -> Vec<Option<f64>> {
        self.class_totals().iter().map(|class| (class.actual > 0.0).then(|| class.right / class.actual)).collect()
    }

    /// The metric's value; `None` where it is not defined for this task, model or these rows.
    pub fn metric(&self, metric: Metric) -> Option<f64> {
        let total: f64 = self.weights.iter().sum();
        let (totals, width) = (self.class_totals(), self.width);
        // Two classes have one F1 score and one curve: those of the second.
        let scored = || (usize::from(totals.len() == 2)..totals.len()).map(|class| (class, &totals[class]));
        let targets = || 0..if self.values.is_empty() { 0 } else { width };
        let error = |target: usize, size: fn(f64) -> f64| {
            let rows = self.values.iter().skip(target).step_by(width).zip(&self.weights);
            rows.map(|((actual, predicted), weight)| weight * size(actual - predicted)).sum::<f64>() / total
        };
        match metric {
            Metric::Loss => None,
            Metric::Accuracy => {
                (!totals.is_empty()).then(|| totals.iter().map(|class| class.right).sum::<f64>() / total)
            }
            Metric::BalancedAccuracy => mean(self.recalls().into_iter().flatten()),
            Metric::F1 => {
                let present = scored().filter(|(_, class)| class.actual + class.predicted > 0.0);
                mean(present.map(|(_, class)| 2.0 * class.right / (class.actual + class.predicted)))
            }
            Metric::Auc => mean(scored().filter_map(|(class, _)| self.auc(class))),
            Metric::LogLoss => (!self.probabilities.is_empty()).then(|| {
                let rows = self.probabilities.iter().zip(&self.weights);
                rows.map(|(probability, weight)| -weight * probability.max(f64::EPSILON).ln()).sum::<f64>() / total
            }),
            Metric::Rmse => mean(targets().map(|target| error(target, |error| error * error).sqrt())),
            Metric::Mae => mean(targets().map(|target| error(target, f64::abs))),
            Metric::R2 => {
                let varying = self.target_moments().into_iter().enumerate().filter(|(_, target)| target.variance > 0.0);
                mean(varying.map(|(target, moments)| 1.0 - error(target, |error| error * error) / moments.variance))
            }
        }
    }

    /// The weighted mean of `loss(truth, predicted)` over the rows and targets of a regression.
    pub fn mean_loss(&self, loss: impl Fn(f64, f64) -> f64) -> Option<f64> {
        let rows = self.values.chunks(self.width.max(1)).zip(&self.weights);
        let sum: f64 =
            rows.map(|(pairs, weight)| weight * pairs.iter().map(|pair| loss(pair.0, pair.1)).sum::<f64>()).sum();
        (!self.values.is_empty()).then(|| sum / self.weights.iter().sum::<f64>() / self.width as f64)
    }

    fn class_totals(&self) -> Vec<ClassTotals> {
        let mut totals = vec![ClassTotals::default(); self.names.len()];
        for (&(actual, predicted), weight) in self.classes.iter().zip(&self.weights) {
            totals[actual].actual += weight;
            totals[predicted].predicted += weight;
            totals[actual].right += weight * f64::from(actual == predicted);
        }
        totals
    }

    fn target_moments(&self) -> Vec<mercer_kernels::Moments> {
        let truth: Vec<f64> = self.values.iter().map(|value| value.0).collect();
        let rows = Data::rows(&truth, self.width).ok().filter(|rows| !rows.is_empty());
        rows.map_or(Vec::new(), |rows| Sample::new(rows, Some(&self.weights)).moments())
    }

    /// The chance that a row of `class` outscores a row of another, with ties counting half.
    fn auc(&self, class: usize) -> Option<f64> {
        let score = |row: usize| match &self.ranking {
            Ranking::Scores(scores) => Some(scores[row * self.width + class]),
            Ranking::Tied => Some(0.0),
            Ranking::Unknown => None,
        };
        let rows = (0..self.rows()).map(|row| Some((score(row)?, self.classes[row].0 == class, self.weights[row])));
        let mut rows = rows.collect::<Option<Vec<_>>>()?;
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut area, mut inside, mut outside) = (0.0, 0.0, 0.0);
        for tied in rows.chunk_by(|a, b| a.0 == b.0) {
            let [own, others] =
                [true, false].map(|side| tied.iter().filter(|row| row.1 == side).map(|row| row.2).sum::<f64>());
            area += own * (outside + 0.5 * others);
            (inside, outside) = (inside + own, outside + others);
        }
        (inside * outside > 0.0).then(|| area / (inside * outside))
    }
}

/// Calls `visit` with the first row and the raw scores of each batch of queries, in order.
fn each_batch(
    model: &dyn Model,
    queries: Data<'_>,
    context: &Context,
    mut visit: impl FnMut(usize, &Matrix) -> Result<()>,
) -> Result<()> {
    use mercer_kernels::Error::{Negative, NotFinite};
    let classes = model.classes().len();
    // Partial sums take twice the room of the scores.
    let step = (BATCH_BYTES.min(context.compute.memory / 8) / (4 * classes * (classes + 1))).max(1);
    if queries.len() <= step {
        return visit(0, &model.scores(queries, context)?);
    }
    for first in (0..queries.len()).step_by(step) {
        let rows: Vec<usize> = (first..queries.len().min(first + step)).collect();
        let scores = model.scores(queries.select(&rows).view(), context).map_err(|mut error| {
            if let Error::Kernel(NotFinite { row, .. } | Negative { row, .. }) = &mut error {
                *row += first;
            }
            error
        })?;
        visit(first, &scores)?;
    }
    Ok(())
}

/// The classes in either list, and the place among them of each list's own. If the truth lacks
/// some, all are sorted anew, so that the second of two does not depend on which rows were given.
fn all_classes(truth: &[String], own: &[String]) -> (Vec<String>, [Vec<usize>; 2]) {
    if truth == own {
        return (truth.to_vec(), [(0..own.len()).collect(), (0..own.len()).collect()]);
    }
    if let Some(places) = own.iter().map(|name| Classes::find(truth, name)).collect() {
        return (truth.to_vec(), [(0..truth.len()).collect(), places]);
    }
    let absent = own.iter().filter(|name| Classes::find(truth, name).is_none());
    let names = Classes::from_text(&truth.iter().chain(absent).collect::<Vec<_>>()).names().to_vec();
    let places = |list: &[String]| list.iter().filter_map(|name| Classes::find(&names, name)).collect();
    let places = [places(truth), places(own)];
    (names, places)
}

#[derive(Debug, Clone, Default)]
struct ClassTotals {
    actual: f64,
    predicted: f64,
    right: f64,
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// Fits `estimator` on each split's training rows and evaluates it on the rest.
#[doc(alias = "cross_val_score")]
pub fn cross_validate(
    estimator: &dyn Estimator,
    dataset: &Dataset<'_>,
    folds: &Folds,
    context: &Context,
) -> Result<Vec<Evaluation>> {
    folds.check(dataset.len())?;
    let mut evaluations: Vec<Evaluation> = Vec::with_capacity(folds.count());
    for split in folds.splits() {
        let model = estimator.fit_model(&dataset.select(&split.train, &split.train).view()?, context)?;
        let held_out = dataset.select(&split.test, &split.train);
        let mut evaluation = Evaluation::of_part(&*model, &held_out.view()?, dataset.len(), context)?;
        if let Some(first) = evaluations.first().filter(|first| first.names == evaluation.names) {
            evaluation.names = first.names.clone();
        }
        evaluations.push(evaluation);
        context.observer().part_done("folds", evaluations.len(), folds.count());
    }
    Ok(evaluations)
}
