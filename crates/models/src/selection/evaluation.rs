//! Predictions beside the truth, and the metrics that follow.

use mercer_kernels::{Data, Matrix, Sample};
use mercer_solvers::Report;

use super::{Folds, Metric};
use crate::core::model::arg_max;
use crate::{Classes, Context, Dataset, Error, Estimator, Model, Result, Target};

/// A model's answers on some rows, beside the right ones.
#[derive(Debug, Clone, PartialEq)]
pub struct Evaluation {
    /// The classes of the truth and of the model; none for regression.
    names: Vec<String>,
    /// The number of classes or targets: the length of a row in the fields below.
    width: usize,
    weights: Vec<f64>,
    /// (true, predicted) for each row, or for each target of each row.
    classes: Vec<(usize, usize)>,
    values: Vec<(f64, f64)>,
    /// Each row's score and probability for each class; empty where the model has none.
    scores: Vec<f64>,
    probabilities: Vec<f64>,
    report: Report,
}

impl Evaluation {
    /// Judges a model on labelled rows. A one-class model takes the labels `normal` and `outlier`.
    pub fn of(model: &dyn Model, dataset: &Dataset<'_>, context: &Context) -> Result<Self> {
        Self::of_scores(model, &model.scores(dataset.data(), context)?, dataset, context)
    }

    /// Judges scores that `model` gave for the rows of `dataset`.
    pub fn of_scores(model: &dyn Model, scores: &Matrix, dataset: &Dataset<'_>, context: &Context) -> Result<Self> {
        if scores.nrows() != dataset.len() {
            return Err(Error::Length { what: "rows of scores", found: scores.nrows(), rows: dataset.len() });
        }
        match (dataset.target(), model.classes()) {
            (Target::Values(_), []) => Self::of_values(scores, dataset, model.report()),
            (Target::Classes(truth), own @ [_, ..]) => {
                let (names, [true_places, places]) = all_classes(truth.names(), own);
                if names.len() > 4 * crate::MAX_CLASSES {
                    return Err(Error::TooManyClasses { classes: names.len(), rows: dataset.len() });
                }
                let widen = |by_class: Matrix, absent: f64| {
                    let mut wide = vec![absent; by_class.nrows() * names.len()];
                    for (wide, row) in wide.chunks_mut(names.len()).zip(by_class.iter_rows()) {
                        places.iter().zip(row).for_each(|(&place, &value)| wide[place] = value);
                    }
                    wide
                };
                let probabilities =
                    model.has_probabilities().then(|| model.probabilities_of(scores, context)).transpose()?;
                Ok(Self {
                    classes: truth
                        .ids()
                        .iter()
                        .zip(scores.iter_rows())
                        .map(|(&id, row)| (true_places[id], places[model.decide(row)]))
                        .collect(),
                    scores: widen(model.class_scores_of(scores), f64::MIN),
                    probabilities: probabilities.map_or(Vec::new(), |probabilities| widen(probabilities, 0.0)),
                    width: names.len(),
                    names,
                    ..Self::blank(dataset, model.report())
                })
            }
            (_, []) => Err(Error::WrongTarget("numbers")),
            _ => Err(Error::WrongTarget("class labels")),
        }
    }

    /// Judges predicted numbers.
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
            names: vec![],
            width: 0,
            weights,
            classes: vec![],
            values: vec![],
            scores: vec![],
            probabilities: vec![],
            report,
        }
    }

    /// The folds of one cross-validation as one evaluation; `None` if there are none.
    pub fn pooled(folds: &[Self]) -> Option<Self> {
        folds.iter().cloned().reduce(|mut all, next| {
            all.weights.extend(next.weights);
            all.classes.extend(next.classes);
            all.values.extend(next.values);
            all.scores.extend(next.scores);
            all.probabilities.extend(next.probabilities);
            Self { report: Report::combined([all.report, next.report]), ..all }
        })
    }

    /// The best constant prediction for these rows: the commonest class, or the mean.
    pub fn constant(&self) -> Self {
        let mut constant = self.clone();
        let total: f64 = self.weights.iter().sum();
        let shares: Vec<f64> = self.class_totals().iter().map(|class| class.actual / total).collect();
        let commonest = arg_max(&shares);
        constant.classes.iter_mut().for_each(|row| row.1 = commonest);
        constant.scores.fill(0.0);
        constant.probabilities.iter_mut().zip(shares.iter().cycle()).for_each(|(value, share)| *value = *share);
        let means = self.target_moments();
        constant.values.iter_mut().zip(means.iter().cycle()).for_each(|(value, target)| value.1 = target.mean);
        constant
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.weights.len()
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
        let judged = || (usize::from(totals.len() == 2)..totals.len()).map(|class| (class, &totals[class]));
        let targets = || 0..if self.values.is_empty() { 0 } else { width };
        let error = |target: usize, size: fn(f64) -> f64| {
            let rows = self.values.iter().skip(target).step_by(width).zip(&self.weights);
            rows.map(|((actual, predicted), weight)| weight * size(actual - predicted)).sum::<f64>() / total
        };
        match metric {
            Metric::Accuracy => {
                (!totals.is_empty()).then(|| totals.iter().map(|class| class.right).sum::<f64>() / total)
            }
            Metric::BalancedAccuracy => mean(self.recalls().into_iter().flatten()),
            Metric::F1 => {
                let present = judged().filter(|(_, class)| class.actual + class.predicted > 0.0);
                mean(present.map(|(_, class)| 2.0 * class.right / (class.actual + class.predicted)))
            }
            Metric::Auc => mean(judged().filter_map(|(class, _)| self.auc(class))),
            Metric::LogLoss => (!self.probabilities.is_empty()).then(|| {
                let rows = self.probabilities.chunks(width).zip(&self.classes).zip(&self.weights);
                rows.map(|((row, class), weight)| -weight * row[class.0].max(f64::EPSILON).ln()).sum::<f64>() / total
            }),
            Metric::Rmse => mean(targets().map(|target| error(target, |error| error * error).sqrt())),
            Metric::Mae => mean(targets().map(|target| error(target, f64::abs))),
            Metric::R2 => {
                let varying = self.target_moments().into_iter().enumerate().filter(|(_, target)| target.variance > 0.0);
                mean(varying.map(|(target, moments)| 1.0 - error(target, |error| error * error) / moments.variance))
            }
        }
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
        let rows = self.scores.chunks(self.width).zip(&self.classes).zip(&self.weights);
        let mut rows: Vec<_> = rows.map(|((scores, pair), &weight)| (scores[class], pair.0 == class, weight)).collect();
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

/// The classes in either list, and the place among them of each list's own. If the truth lacks
/// some, all are sorted anew, so that the second of two does not depend on which rows were given.
fn all_classes(truth: &[String], own: &[String]) -> (Vec<String>, [Vec<usize>; 2]) {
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

/// Fits `estimator` on each split's training rows and judges it on the rest.
pub fn cross_validate(
    estimator: &dyn Estimator,
    dataset: &Dataset<'_>,
    folds: &Folds,
    context: &Context,
) -> Result<Vec<Evaluation>> {
    folds.check(dataset.len())?;
    let evaluations = folds.splits().iter().enumerate().map(|(done, split)| {
        let model = estimator.fit_model(&dataset.select(&split.train, &split.train).view()?, context)?;
        context.observer().part_done("folds", done + 1, folds.splits().len());
        Evaluation::of(&*model, &dataset.select(&split.test, &split.train).view()?, context)
    });
    evaluations.collect()
}
