//! The fitted one-vs-one classifier.

use mercer_gram::Expansion;
use mercer_kernels::{Data, Matrix, Row, Shape, Spare};
use mercer_solvers::Report;
use serde::{Deserialize, Serialize};

use super::calibration::{Sigmoid, couple};
use crate::core::error::consistent;
use crate::core::model::require_scores;
use crate::{
    Context, Error, Kind, MAX_CLASSES, Model, ParameterType, Predictions, Readout, Result, Structure, Summary, Task,
    Value,
};

/// How a tied vote is settled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ties {
    /// For the class with the largest sum of signed pairwise scores.
    Score,
    /// For the earliest class, as in LIBSVM. A score of exactly 0 votes for the later of its pair.
    First,
}

impl ParameterType for Ties {
    const KIND: Kind = Kind::Choice(&["score", "first"]);

    fn to_value(&self) -> Value {
        if *self == Self::Score { "score" } else { "first" }.into()
    }

    fn from_value(value: &Value) -> Result<Option<Self>> {
        Ok([Self::Score, Self::First].into_iter().find(|ties| value.is_word(&ties.to_value().to_string())))
    }
}

/// The pairs of classes in order: (0, 1), (0, 2), ..., (1, 2), ...
pub(super) fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..count).flat_map(move |a| (a + 1..count).map(move |b| (a, b)))
}

/// The column of coefficients in which a vector of class `own` faces class `other`.
pub(super) fn coefficient_column(own: usize, other: usize) -> usize {
    other - usize::from(other > own)
}

/// A support vector classifier. Its decision function has a score for each pair of classes, in the
/// order (0, 1), (0, 2), ..., (1, 2), ..., which is positive for the second of the two.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SvcModel {
    classes: Vec<String>,
    expansion: Expansion,
    intercepts: Vec<f64>,
    sigmoids: Option<Vec<Sigmoid>>,
    ties: Ties,
    pub(super) support: Vec<usize>,
    pub(super) reports: Vec<Report>,
}

impl SvcModel {
    /// A classifier from its parts.
    ///
    /// The expansion has a group of centers for each class, and a column of coefficients for each
    /// other class, in order. `intercepts` and `sigmoids` have an entry for each pair.
    pub fn new(
        classes: Vec<String>,
        expansion: Expansion,
        intercepts: Vec<f64>,
        sigmoids: Option<Vec<Sigmoid>>,
        ties: Ties,
    ) -> Result<Self> {
        let model = Self { classes, expansion, intercepts, sigmoids, ties, support: Vec::new(), reports: Vec::new() };
        model.check().map(|()| model)
    }

    /// The support vectors, grouped by class, with their signed coefficients y α (LIBSVM's `sv_coef`).
    pub fn expansion(&self) -> &Expansion {
        &self.expansion
    }

    /// Each pair's intercept b.
    pub fn intercepts(&self) -> &[f64] {
        &self.intercepts
    }

    /// Each pair's Platt scaling, if it has probabilities.
    pub fn sigmoids(&self) -> Option<&[Sigmoid]> {
        self.sigmoids.as_deref()
    }

    /// How it settles a tied vote.
    pub fn ties(&self) -> Ties {
        self.ties
    }

    /// How each pair's solve ended.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }

    /// One pair's coefficient at each of `rows`, which ascend within each of the two classes.
    pub(super) fn pair_coefficients(&self, (a, b): (usize, usize), rows: &[usize], negatives: usize) -> Vec<f64> {
        let (groups, mut coefficients) = (self.expansion.groups(), vec![0.0; rows.len()]);
        for (own, other, span) in [(a, b, 0..negatives), (b, a, negatives..rows.len())] {
            for (center, row) in self.support.iter().enumerate().skip(groups[..own].iter().sum()).take(groups[own]) {
                if let Ok(place) = rows[span.clone()].binary_search(row) {
                    coefficients[span.start + place] =
                        self.expansion.coefficients()[(center, coefficient_column(own, other))];
                }
            }
        }
        coefficients
    }

    fn finish(&self, sums: &[f64], out: &mut [f64]) {
        out.iter_mut()
            .zip(sums.iter().zip(&self.intercepts))
            .for_each(|(out, (sum, intercept))| *out = sum + intercept);
    }

    /// The place of the pair (class, class + 1).
    fn first_pair(&self, class: usize) -> usize {
        class * (2 * self.classes.len() - class - 1) / 2
    }

    /// Against each other class, whether `class` wins, and the score in its favour.
    fn pairwise_results(&self, scores: &[f64], class: usize) -> impl Iterator<Item = (bool, f64)> {
        let count = self.classes.len();
        let second_wins = |score: f64| score > 0.0 || score == 0.0 && self.ties == Ties::First;
        let as_second = (0..class).map(move |a| scores[self.first_pair(a) + class - a - 1]);
        let as_first = scores[self.first_pair(class)..][..count - class - 1].iter();
        as_second
            .map(move |score| (second_wins(score), score))
            .chain(as_first.map(move |&score| (!second_wins(score), -score)))
    }

    /// A class's votes, and the sum of the scores in its favour.
    fn votes(&self, scores: &[f64], class: usize) -> (usize, f64) {
        self.pairwise_results(scores, class)
            .fold((0, 0.0), |(votes, sum), (wins, score)| (votes + usize::from(wins), sum + score))
    }
}

#[typetag::serde(name = "svc")]
impl Model for SvcModel {
    fn task(&self) -> Task {
        Task::Classification
    }

    fn shape(&self) -> Shape {
        self.expansion.basis().shape()
    }

    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn score_names(&self) -> Vec<String> {
        match &self.classes[..] {
            [_, _] => vec!["score".into()],
            names => pairs(names.len()).map(|(a, b)| format!("score_{}_vs_{}", names[b], names[a])).collect(),
        }
    }

    fn scores(&self, data: Data<'_>, context: &Context) -> Result<Matrix> {
        let bytes = 8.0 * data.len() as f64 * self.intercepts.len().saturating_sub(64) as f64;
        context.compute.afford(
            bytes,
            || format!("{} scores for each of {} rows", self.intercepts.len(), data.len()),
            "take the rows in batches",
        )?;
        Ok(self
            .expansion
            .evaluate_with(data, &context.compute, self.intercepts.len(), &|sums, out| self.finish(sums, out))?)
    }

    fn score_row(&self, row: Row<'_>, scratch: &mut mercer_gram::Scratch, out: &mut Vec<f64>) -> Result<()> {
        out.resize(self.intercepts.len(), 0.0);
        Ok(self.expansion.evaluate_row(row, scratch, |sums| self.finish(sums, out))?)
    }

    // Votes are counted as the scores come, since all pairs' scores for all rows can be huge.
    fn predictions(&self, data: Data<'_>, context: &Context) -> Result<Predictions> {
        let winners = self.expansion.choose(data, &context.compute, &|sums, error| {
            let mut scores = vec![0.0; self.intercepts.len()];
            self.finish(sums, &mut scores);
            let winner = self.decide(&scores);
            // Only a class that clearly beats all others is safe from errors in the scores.
            (error == 0.0 || self.pairwise_results(&scores, winner).all(|(_, score)| score > error)).then_some(winner)
        })?;
        Ok(Predictions::Classes(winners))
    }

    fn decide(&self, scores: &[f64]) -> usize {
        let (count, mut best) = (self.classes.len(), (0, (0, f64::NEG_INFINITY)));
        // A class that beats all others, as one nearly always does, is found in one pass that keeps each pair's winner.
        let candidate = (1..count)
            .fold(0, |held, next| if scores[self.first_pair(held) + next - held - 1] > 0.0 { next } else { held });
        if self.votes(scores, candidate).0 == count - 1 {
            return candidate;
        }
        for class in 0..count {
            let (votes, sum) = self.votes(scores, class);
            let rank = (votes, if self.ties == Ties::Score { sum } else { 0.0 });
            if rank > best.1 {
                best = (class, rank);
            }
        }
        best.0
    }

    /// With more than two classes: the votes, plus the summed scores squeezed to within a third
    /// of a vote, as in scikit-learn.
    fn class_scores(&self, scores: &[f64], out: &mut [f64]) {
        for (class, out) in out.iter_mut().enumerate() {
            let (votes, sum) = self.votes(scores, class);
            *out = if scores.len() == 1 { sum } else { votes as f64 + sum / (3.0 * (sum.abs() + 1.0)) };
        }
    }

    fn has_probabilities(&self) -> bool {
        self.sigmoids.is_some()
    }

    fn write_probabilities(&self, scores: &[f64], out: &mut [f64], spare: &mut Spare) -> Result<()> {
        let sigmoids = self.sigmoids().ok_or(Error::NoProbabilities)?;
        require_scores(scores, sigmoids.len())?;
        let seconds = sigmoids.iter().zip(scores).map(|(sigmoid, &score)| sigmoid.probability(score));
        spare.with(|memory, _| couple(seconds, out, memory));
        Ok(())
    }

    fn check(&self) -> Result<()> {
        let count = self.classes.len();
        consistent((2..=MAX_CLASSES).contains(&count), "a classifier has from 2 to 1000 classes")?;
        let (expansion, pairs) = (&self.expansion, count * (count - 1) / 2);
        consistent(
            expansion.groups().len() == count && expansion.coefficients().ncols() == count - 1,
            "one group of vectors a class",
        )?;
        consistent(
            self.intercepts.len() == pairs && self.intercepts.iter().all(|value| value.is_finite()),
            "one finite intercept a pair",
        )?;
        consistent(
            self.sigmoids().is_none_or(|all| all.len() == pairs && all.iter().all(Sigmoid::is_finite)),
            "one sigmoid a pair",
        )?;
        consistent(
            self.support.is_empty() || self.support.len() == expansion.basis().len(),
            "one row number a support vector",
        )
    }

    fn report(&self) -> Report {
        Report::combined(self.reports.iter().copied())
    }

    fn structure(&self) -> Structure<'_> {
        Structure::new(self, &self.expansion, &self.support, &self.intercepts, Readout::OneVsOne)
    }

    fn widen(&mut self, width: usize) -> Result<()> {
        Ok(self.expansion.widen(width)?)
    }

    fn details(&self) -> Summary {
        let ties = if self.ties == Ties::Score { "by summed score" } else { "to the earliest class" };
        vec![("tied votes", ties.into()), ("probabilities", if self.has_probabilities() { "yes" } else { "no" }.into())]
    }
}
