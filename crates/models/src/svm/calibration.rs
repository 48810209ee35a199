//! Probabilities from one-vs-one decision values: Platt scaling, then pairwise coupling.

use mercer_kernels::RowBuf;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::pairwise::pairs;
use crate::Result;

/// Platt scaling: P(second class | score) = 1 / (1 + exp(-(slope × score + offset))).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
#[doc(alias = "Platt scaling")]
pub struct Sigmoid {
    pub slope: f64,
    pub offset: f64,
}

fn logistic(odds: f64) -> f64 {
    1.0 / (1.0 + (-odds).exp())
}

impl Sigmoid {
    /// The probability of the second class, kept a little away from 0 and 1.
    pub fn probability(&self, score: f64) -> f64 {
        logistic(self.slope * score + self.offset).clamp(1e-7, 1.0 - 1e-7)
    }

    pub(super) fn is_finite(&self) -> bool {
        self.slope.is_finite() && self.offset.is_finite()
    }

    /// Platt's fit (1999) by damped Newton steps. The first `negatives` scores are of the first class.
    ///
    /// The slope is never negative: scores that say nothing give the classes' shares.
    pub(super) fn fit(scores: &[f64], negatives: usize, weights: &[f64]) -> Self {
        let unit = weights.len() as f64 / weights.iter().sum::<f64>();
        let [first, second] =
            [&weights[..negatives], &weights[negatives..]].map(|side| unit * side.iter().sum::<f64>());
        // Targets a little short of 0 and 1 keep the slope finite when the classes separate.
        let targets = [1.0 / (first + 2.0), (second + 1.0) / (second + 2.0)];
        let base = (first * targets[0] + second * targets[1]) / (first + second);
        let flat = Self { slope: 0.0, offset: (base / (1.0 - base)).ln() };
        // Newton's method works on standardised scores, whatever their scale and offset.
        let mean = scores.iter().sum::<f64>() / scores.len() as f64;
        let spread = (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / scores.len() as f64).sqrt();
        let rows = || {
            scores.iter().zip(weights).enumerate().map(|(row, (score, weight))| {
                ((score - mean) / spread, targets[usize::from(row >= negatives)], unit * weight)
            })
        };
        let loss = |fit: Self| -> f64 {
            let row_loss = |odds: f64, target: f64| odds.max(0.0) + (-odds.abs()).exp().ln_1p() - target * odds;
            rows().map(|(score, target, weight)| weight * row_loss(fit.slope * score + fit.offset, target)).sum()
        };
        let mut fit = flat;
        for _ in 0..100 {
            let (mut g, mut h) = ([0.0; 2], [1e-12, 0.0, 1e-12]);
            for (score, target, weight) in rows() {
                let p = logistic(fit.slope * score + fit.offset);
                let (error, curve) = (weight * (p - target), weight * p * (1.0 - p));
                g = [g[0] + error * score, g[1] + error];
                h = [h[0] + curve * score * score, h[1] + curve * score, h[2] + curve];
            }
            let determinant = h[0] * h[2] - h[1] * h[1];
            let step = [(h[2] * g[0] - h[1] * g[1]) / determinant, (h[0] * g[1] - h[1] * g[0]) / determinant];
            let mut trials = (0..30)
                .map(|halvings| 0.5f64.powi(halvings))
                .map(|size| Self { slope: fit.slope - size * step[0], offset: fit.offset - size * step[1] });
            let (current, gain) = (loss(fit), g[0] * step[0] + g[1] * step[1]);
            match trials.find(|&trial| gain > 1e-12 * current && loss(trial) < current) {
                Some(better) => fit = better,
                None => break,
            }
        }
        if fit.slope > 0.0 {
            Self { slope: fit.slope / spread, offset: fit.offset - fit.slope * mean / spread }
        } else {
            flat
        }
    }
}

/// Each row's decision value from a fit without it, over stratified folds. The first `negatives` rows are of
/// the first class, and `refit` gives all rows' values under weights that are 0 in one fold.
pub(super) fn held_out_scores(
    training_scores: &[f64],
    negatives: usize,
    weights: &[f64],
    rng: &mut impl rand::Rng,
    mut refit: impl FnMut(&[f64]) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    const FOLDS: usize = 5;
    let len = weights.len();
    let mut order: Vec<usize> = (0..len).collect();
    order[..negatives].shuffle(rng);
    order[negatives..].shuffle(rng);
    // A class's only row keeps its training score. Platt's targets hold its probability to 2/3.
    order.retain(|&place| if place < negatives { negatives > 1 } else { len - negatives > 1 });
    let mut scores = training_scores.to_vec();
    for fold in 0..FOLDS.min(order.len()) {
        let held_out = || order.iter().skip(fold).step_by(FOLDS);
        let mut weights = weights.to_vec();
        held_out().for_each(|&place| weights[place] = 0.0);
        let part = refit(&weights)?;
        held_out().for_each(|&place| scores[place] = part[place]);
    }
    Ok(scores)
}

/// Class probabilities from each pair's probability of its second class.
///
/// It minimises Σ (r_ji p_i - r_ij p_j)² one class at a time: the second method of Wu, Lin and
/// Weng, "Probability estimates for multi-class classification by pairwise coupling" (2004). It
/// stops where LIBSVM does, so that imported models give the same figures.
pub(super) fn couple(mut seconds: impl Iterator<Item = f64>, p: &mut [f64], memory: &mut RowBuf) {
    let count = p.len();
    if count == 2 {
        let second = seconds.next().unwrap_or(0.5);
        return p.copy_from_slice(&[1.0 - second, second]);
    }
    memory.start((count + 1) * count, false);
    let (q, qp) = memory.values_mut().split_at_mut(count * count);
    for ((a, b), second) in pairs(count).zip(seconds) {
        q[a * count + a] += second * second;
        q[b * count + b] += (1.0 - second) * (1.0 - second);
        q[a * count + b] = -second * (1.0 - second);
        q[b * count + a] = q[a * count + b];
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    p.fill(1.0 / count as f64);
    qp.iter_mut().zip(q.chunks(count)).for_each(|(value, row)| *value = dot(row, p));
    for _ in 0..count.max(100) {
        let level = dot(p, qp);
        if qp.iter().all(|value| (value - level).abs() < 0.005 / count as f64) {
            break;
        }
        for (class, row) in q.chunks(count).enumerate() {
            let change = (dot(p, qp) - qp[class]) / row[class];
            p[class] += change;
            p.iter_mut().for_each(|value| *value /= 1.0 + change);
            qp.iter_mut().zip(row).for_each(|(value, entry)| *value = (*value + change * entry) / (1.0 + change));
        }
    }
}
