//! The search for a partition: Lloyd's iteration from several starts.

use faer::Mat;
use mercer_solvers::{Progress, Report, Stop};

use super::means::{Change, Means, Members};
use super::{KMeansModel, KernelKMeans};
use crate::core::model::arg_max;
use crate::{Context, Error, Head, Machine, Result};

/// Rows assigned to clusters.
pub(super) struct Partition {
    labels: Vec<usize>,
    sizes: Vec<f64>,
    /// |m|² of each cluster.
    norms: Vec<f64>,
    inertia: f64,
    report: Report,
}

impl Partition {
    /// With the heaviest cluster first, and of equals the tightest, so that neither rounding nor the
    /// order of the rows chooses among numberings. Only exact twins go by their first rows.
    fn renumbered(mut self, weights: &[f64], diagonal: &[f64]) -> Self {
        let mut first = vec![usize::MAX; self.sizes.len()];
        let mut inertias: Vec<f64> = self.sizes.iter().zip(&self.norms).map(|(size, norm)| -size * norm).collect();
        for row in (0..weights.len()).rev().filter(|&row| weights[row] > 0.0) {
            first[self.labels[row]] = row;
            inertias[self.labels[row]] += weights[row] * diagonal[row];
        }
        let total: f64 = self.sizes.iter().sum();
        let rounded = |share: f64| (1e7 * share).round() as i64;
        let mut order: Vec<usize> = (0..first.len()).collect();
        order
            .sort_by_key(|&own| (rounded(-self.sizes[own] / total), rounded(inertias[own] / self.inertia), first[own]));
        let mut numbers = vec![0; order.len()];
        for (number, &cluster) in order.iter().enumerate() {
            numbers[cluster] = number;
        }
        self.labels = self.labels.iter().map(|&cluster| numbers[cluster]).collect();
        self.sizes = order.iter().map(|&cluster| self.sizes[cluster]).collect();
        self.norms = order.iter().map(|&cluster| self.norms[cluster]).collect();
        self
    }
}

pub(super) struct Trainer<'a> {
    pub settings: &'a KernelKMeans,
    pub weights: Vec<f64>,
    pub diagonal: Vec<f64>,
    pub context: &'a Context,
}

impl Trainer<'_> {
    /// Lloyd's iteration. Only the rows that change cluster move the means, and only those that
    /// the means' moves could have changed are looked at (Hamerly, "Making k-means even faster", 2010).
    fn lloyd(&self, means: &mut dyn Means, mut labels: Vec<usize>) -> Result<Partition> {
        let (n, clusters, weights) = (labels.len(), self.settings.clusters, &self.weights);
        let mut changes: Vec<Change> =
            (0..n).filter(|&row| weights[row] > 0.0).map(|row| (row, labels[row], weights[row])).collect();
        // Hamerly's bound: how much further each row's second nearest mean is than its nearest, at the least.
        let mut slacks = vec![0.0; n];
        let mut distances = vec![0.0; n];
        let mut iterations = 0;
        let mut limit = None;
        means.clear();
        loop {
            let mut sizes = vec![0.0; clusters];
            labels.iter().zip(weights).for_each(|(&label, weight)| sizes[label] += weight);
            let (norms, moves) = means.update(&changes, Members { labels: &labels, weights, sizes: &sizes })?;
            let empty = sizes.iter().position(|&size| size == 0.0);
            let furthest = moves.iter().copied().fold(0.0, f64::max);
            slacks.iter_mut().zip(&labels).for_each(|(slack, &label)| *slack -= moves[label] + furthest);
            // The last round looks at every row, and so does one that must fill a cluster.
            let is_full_pass = changes.is_empty() || empty.is_some() || limit.is_some();
            let rows: Vec<usize> = (0..n).filter(|&row| is_full_pass || slacks[row] <= 0.0).collect();
            let mut next = labels.clone();
            let factors: Vec<f64> = sizes.iter().map(|size| 2.0 / size).collect();
            means.with_products(&rows, &mut |products| {
                for (&row, products) in rows.iter().zip(products.row_iter()) {
                    let (mut best, mut second) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
                    for cluster in (0..clusters).filter(|&cluster| sizes[cluster] > 0.0) {
                        let score = factors[cluster] * products[cluster] - norms[cluster];
                        second = second.max(score.min(best));
                        (best, next[row]) = if score > best { (score, cluster) } else { (best, next[row]) };
                    }
                    let length = |score: f64| (self.diagonal[row] - score).max(0.0).sqrt();
                    distances[row] = weights[row] * (self.diagonal[row] - best);
                    slacks[row] = (length(second) - length(best)).min(f64::MAX);
                }
            })?;
            if let Some(empty) = empty {
                // An empty cluster takes the row that is furthest from its mean, unless all lie on theirs.
                let worst = arg_max(&distances);
                if distances[worst] > 1e-9 * weights[worst] * self.diagonal[worst] {
                    (next[worst], slacks[worst]) = (empty, 0.0);
                }
            }
            let moved = rows.iter().copied().filter(|&row| next[row] != labels[row] && weights[row] > 0.0);
            changes =
                moved.flat_map(|row| [(row, labels[row], -weights[row]), (row, next[row], weights[row])]).collect();
            let gap = changes.len() as f64 / (2 * n) as f64;
            if limit.is_none() {
                iterations += 1;
                limit = self.context.observer().limit_reached(Progress { iterations, gap, tolerance: 0.0 }, 500)?;
            }
            let stop = limit
                .filter(|&stop| stop == Stop::TimeLimit || !changes.is_empty())
                .or(changes.is_empty().then_some(Stop::Converged));
            if let Some(stop) = stop.filter(|_| rows.len() == n) {
                let (inertia, labels) = (distances.iter().sum(), if changes.is_empty() { next } else { labels });
                return Ok(Partition { labels, sizes, norms, inertia, report: Report { stop, gap, iterations } });
            }
            labels = next;
        }
    }

    /// The partition of least inertia among the starts.
    pub fn best(&self, means: &mut dyn Means) -> Result<Partition> {
        let starts = if self.settings.start_rows.is_empty() { self.settings.starts } else { 1 };
        let mut attempt = |number| self.start(means, number).and_then(|labels| self.lloyd(means, labels));
        let mut best = attempt(0)?;
        for number in 1..starts {
            if best.report.stop == Stop::TimeLimit {
                break;
            }
            let next = attempt(number)?;
            // A time limit cuts the whole search short, whichever start met it.
            let limit = Some(next.report.stop).filter(|&stop| stop == Stop::TimeLimit);
            best = if next.inertia < best.inertia { next } else { best };
            best.report.stop = limit.unwrap_or(best.report.stop);
        }
        match best.sizes.iter().filter(|&&size| size > 0.0).count() {
            found if found < self.settings.clusters && best.report.stop == Stop::Converged => {
                Err(Error::TooFewClusters { wanted: self.settings.clusters, found })
            }
            _ if self.settings.start_rows.is_empty() => Ok(best.renumbered(&self.weights, &self.diagonal)),
            _ => Ok(best),
        }
    }

    /// The model whose scores are 2 x · m - |m|², given how to build one from the rows' shares in 2 m.
    pub fn model(
        &self,
        partition: Partition,
        machine: impl FnOnce(Mat<f64>, Vec<f64>, Head, f64, Report) -> Result<Machine>,
    ) -> Result<KMeansModel> {
        let Partition { labels, sizes, norms, inertia, report } = partition;
        let is_member = |row: usize, cluster| labels[row] == cluster && self.weights[row] > 0.0;
        let shares = Mat::from_fn(labels.len(), sizes.len(), |row, cluster| {
            if is_member(row, cluster) { 2.0 * self.weights[row] / sizes[cluster] } else { 0.0 }
        });
        // A cluster that stayed empty is never the nearest.
        let offsets = norms.iter().zip(&sizes).map(|(norm, &size)| if size > 0.0 { -norm } else { -1e300 }).collect();
        let head = Head::Clusters((0..sizes.len()).map(|cluster| cluster.to_string()).collect());
        // Scores are squared distances, so what matters in them is on the scale of a typical one.
        let scale = inertia.max(0.0) / sizes.iter().sum::<f64>();
        Ok(KMeansModel { machine: machine(shares, offsets, head, scale, report)?, inertia, sizes, labels })
    }
}
