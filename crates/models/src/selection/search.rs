//! Grid search that reuses its work.
//!
//! Candidates that share their steps and kernel form a *family*. In each fold a family's steps are
//! fitted once, a costly Gram matrix is computed once (or once for all folds, when nothing is
//! fitted before the kernel), and each fit has a warm start from the one before it.

use std::time::Duration;

use mercer_gram::{Gram, Reuse};
use mercer_kernels::{AnyKernel, Data, Matrix};

use super::clock::Instant;
use super::evaluation::mean;
use super::{Evaluation, Folds, Grid, Metric, Scorer, Split};
use crate::core::error::require;
use crate::core::pipeline::Preparation;
use crate::toolkit::coordinates::is_ill_conditioned;
use crate::{Context, Dataset, Error, Estimator, Model, Parameter, Pipeline, Result, Value};

/// The most candidates in one search.
const MAX_CANDIDATES: usize = 100_000;

/// One combination of values, and how it did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// Its value on each axis.
    pub settings: Vec<(String, Value)>,
    /// The estimator with those values.
    pub estimator: Box<dyn Estimator>,
    /// Its score in each fold; `None` where the metric is not defined or the fit failed.
    pub scores: Vec<Option<f64>>,
    /// The time of its fit and of its scoring in each fold.
    pub times: Vec<(Duration, Duration)>,
    /// Why it could not be fitted in some fold, such as an infeasible nu.
    pub failure: Option<Error>,
    /// Whether every fit converged.
    pub converged: bool,
}

impl Candidate {
    /// The mean of its scores, unless it failed.
    pub fn score(&self) -> Option<f64> {
        mean(self.scores.iter().flatten().copied()).filter(|_| self.failure.is_none())
    }
}

/// The outcome of a search.
#[derive(Debug)]
#[non_exhaustive]
pub struct Search {
    /// Every candidate, in the grid's order.
    pub candidates: Vec<Candidate>,
    /// The place of the first with the best score.
    pub best: usize,
}

impl Search {
    /// The best candidate. Fit its estimator on all rows to get the final model.
    pub fn winner(&self) -> &Candidate {
        &self.candidates[self.best]
    }
}

/// Cross-validates every candidate in `grid`. Scores are those of separate fits, to the solver's
/// tolerance, and no held-out row reaches a step or an automatic parameter.
#[doc(alias("GridSearchCV", "hyperparameter", "tune"))]
pub fn search(
    estimator: &dyn Estimator,
    grid: &Grid,
    dataset: &Dataset<'_>,
    folds: &Folds,
    metric: impl Scorer,
    context: &Context,
) -> Result<Search> {
    folds.check(dataset.len())?;
    let size = grid.size();
    require((1..=MAX_CANDIDATES).contains(&size), "the number of candidates", "from 1 to 100,000", size)?;
    metric.require_suited(estimator)?;
    let (mut candidates, mut families) = (Vec::new(), Vec::<(Shared, Vec<usize>)>::new());
    for settings in grid.candidates() {
        let estimator = estimator.with_all(settings.iter().cloned())?;
        let key = (estimator.pipeline().map(Pipeline::step_parameters), estimator.kernel().cloned());
        match families.iter_mut().find(|family| family.0 == key) {
            Some(family) => family.1.push(candidates.len()),
            None => families.push((key, vec![candidates.len()])),
        }
        candidates.push(Candidate {
            settings,
            estimator,
            scores: Vec::new(),
            times: Vec::new(),
            failure: None,
            converged: true,
        });
    }
    let mut done = 0;
    for (_, members) in &families {
        let family =
            Family { members: members.iter().map(|&member| &*candidates[member].estimator).collect(), metric: &metric };
        for trials in family.run(dataset, folds, context)? {
            for (&member, trial) in members.iter().zip(trials) {
                let candidate = &mut candidates[member];
                let trial = trial.unwrap_or_else(|error| {
                    candidate.failure.get_or_insert(error);
                    Trial::default()
                });
                candidate.scores.push(trial.score);
                candidate.times.push(trial.times);
                candidate.converged &= !trial.stopped_short;
            }
        }
        done += members.len();
        context.observer().part_done("candidates", done, candidates.len());
    }
    let losses = candidates
        .iter()
        .enumerate()
        .filter_map(|(place, candidate)| Some((place, if metric.is_loss() { 1.0 } else { -1.0 } * candidate.score()?)));
    match losses.min_by(|a, b| a.1.total_cmp(&b.1)) {
        Some((best, _)) => Ok(Search { candidates, best }),
        None if metric.name() == Metric::LogLoss.name() && candidates[0].failure.is_none() => {
            Err(Error::NoProbabilities)
        }
        None => Err(candidates
            .swap_remove(0)
            .failure
            .unwrap_or(Error::Unsupported(format!("{} is not defined on any fold; use larger folds", metric.name())))),
    }
}

#[derive(Debug, Default)]
struct Trial {
    score: Option<f64>,
    times: (Duration, Duration),
    stopped_short: bool,
}

struct Family<'a> {
    members: Vec<&'a dyn Estimator>,
    metric: &'a dyn Scorer,
}

/// What the candidates of one family share: the parameters of any steps, and the kernel.
type Shared = (Option<Vec<Parameter>>, Option<AnyKernel>);

impl Family<'_> {
    /// For each fold, each member's trial.
    fn run(&self, dataset: &Dataset<'_>, folds: &Folds, context: &Context) -> Result<Vec<Vec<Result<Trial>>>> {
        let first = self.members[0];
        let is_fixed = |kernel: &AnyKernel| {
            kernel.bound_form().is_ok() && first.pipeline().is_none_or(|pipeline| !pipeline.has_steps())
        };
        let whole = if first.kernel().is_some_and(is_fixed) {
            self.costly_gram(dataset, folds.count(), context)?
        } else {
            None
        };
        let whole = whole.map(|gram| gram.matrix::<f64>()).transpose()?;
        let dataset =
            whole.as_ref().map_or(Ok(*dataset), |whole| dataset.with_data(Data::Precomputed(whole.view())))?;
        // Folds run side by side only while a few matrices of their size fit the budget together.
        let rows = dataset.len() as f64;
        let left = context.compute.memory - whole.as_ref().map_or(0, |whole| 8 * whole.values().len());
        let context = &context.clone().memory(left);
        let in_fold = |fold: usize, allowance: usize| {
            self.in_fold(&dataset, &folds.split(fold), &context.clone().memory(allowance))
        };
        if 64.0 * rows * rows * folds.count().min(4) as f64 > left as f64 {
            return (0..folds.count()).map(|fold| in_fold(fold, left)).collect();
        }
        context.share_out("folds", (folds.count(), 1e3 * rows * rows, left), in_fold)
    }

    /// The Gram matrix of `dataset`, if the members gain from sharing it `uses` times each.
    fn costly_gram<'d>(&self, dataset: &Dataset<'d>, uses: usize, context: &Context) -> Result<Option<Gram<'d>>> {
        let Some(kernel) = self.members[0].last().kernel() else { return Ok(None) };
        let fits = 32.0 * (dataset.len() as f64).powi(2) <= context.compute.memory as f64;
        if !fits
            || self.members.len() * uses < 3
            || !kernel.is_psd()
            || !self.members.iter().all(|&member| member.last().needs_only_gram())
        {
            return Ok(None);
        }
        let gram = Gram::weighted(kernel, dataset.data(), dataset.weights(), &context.compute)?;
        // Large entries may need the kernel's own features, which a matrix does not have.
        let is_plain = || !is_ill_conditioned(gram.diagonal().into_iter().fold(0.0, f64::max), 0.0, 1.0);
        Ok((gram.is_worth(Reuse::Always) && is_plain()).then_some(gram))
    }

    fn in_fold(&self, dataset: &Dataset<'_>, split: &Split, context: &Context) -> Result<Vec<Result<Trial>>> {
        let (train, test) = (dataset.select(&split.train, &split.train), dataset.select(&split.test, &split.train));
        let test = test.view()?;
        let on_prepared = |preparation: Preparation, train: &Dataset<'_>| {
            preparation.with_input(test.data(), context, |queries| {
                let Some(gram) = self.costly_gram(train, 1, context)? else {
                    return self.fit_members(train, queries, &test, &preparation, context);
                };
                let (own, cross): (Matrix, Matrix) = (gram.matrix()?, gram.cross(queries)?);
                let context = context.clone().memory(context.compute.memory / 2);
                self.fit_members(
                    &train.with_data(Data::Precomputed(own.view()))?,
                    Data::Precomputed(cross.view()),
                    &test,
                    &preparation,
                    &context,
                )
            })
        };
        match self.members[0].pipeline() {
            Some(pipeline) => pipeline.prepare(&train.view()?, context, on_prepared),
            None => on_prepared(Preparation::default(), &train.view()?),
        }
    }

    /// Fits and scores each member in turn, with a warm start from the last that succeeded.
    fn fit_members(
        &self,
        train: &Dataset<'_>,
        queries: Data<'_>,
        test: &Dataset<'_>,
        preparation: &Preparation,
        context: &Context,
    ) -> Result<Vec<Result<Trial>>> {
        let mut earlier: Option<Box<dyn Model>> = None;
        let mut trial = |estimator: &dyn Estimator| {
            estimator.validate()?;
            let start = Instant::now();
            let model = match &earlier {
                Some(earlier) => estimator.refit_model(train, &**earlier, context)?,
                None => estimator.fit_model(train, context)?,
            };
            let fitted = start.elapsed();
            let evaluation = if model.classes().is_empty() {
                let mut scores = model.scores(queries, context)?;
                preparation.unscale(scores.values_mut());
                Evaluation::of_values(&scores, test, model.report())?
            } else {
                Evaluation::of_classes(&*model, queries, test, test.len(), context)?
            };
            let score = self.metric.score(estimator, &evaluation);
            let stopped_short = earlier.insert(model).report().stop != mercer_solvers::Stop::Converged;
            Ok(Trial { score, times: (fitted, start.elapsed() - fitted), stopped_short })
        };
        let trials = self.members.iter().map(|&member| match trial(member.last()) {
            Err(Error::Cancelled) => Err(Error::Cancelled),
            trial => Ok(trial),
        });
        trials.collect()
    }
}
