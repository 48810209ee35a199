//! Kernel k-means (Dhillon, Guan and Kulis, 2004) from k-means++ starts (Arthur and Vassilvitskii, 2007).
//!
//! A cluster's mean m is never formed. All that is needed is each row's product with the sum of
//! its members, since |x - m|² = k(x, x) - 2 x · m + |m|².

use faer::{Mat, Par};
use mercer_gram::{Gram, Submatrix};
use mercer_kernels::{AnyKernel, Matrix};
use mercer_solvers::dense::product;
use mercer_solvers::{Progress, Report, Stop};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::centers::Landmarks;
use crate::design::Design;
use crate::error::{require, require_psd};
use crate::estimator::{parameters, register};
use crate::model::{arg_max, forward_model};
use crate::training::Training;
use crate::{Centers, Context, Dataset, Fit, Head, MAX_CLASSES, Machine, Model, Result, Summary};

parameters! {
    /// k-means in a kernel's feature space. A new row goes to the nearest mean.
    KernelKMeans {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The number of clusters. Default 8.
        clusters: usize = 8,
        /// How many seeded starts to try; the best is kept. Default 4.
        starts: usize = 4,
        /// The rows to start the means at, one a cluster, in place of random starts.
        start_rows: Vec<usize> = Vec::new(),
        /// The rows that the means are built on. M of them take memory of order M².
        centers: Centers = Centers::All,
    }
}

register! { "kmeans", "kernel k-means clustering", KernelKMeans, Clustering }

/// A change in how much of a row a cluster holds: (row, cluster, weight).
type Change = (usize, usize, f64);

/// Where kernel values come from.
enum Source<'a> {
    Exact(Box<Submatrix<'a>>),
    /// K = Φ T Tᵀ Φᵀ, or Φ Φᵀ without a whitener T.
    Factored(&'a Design<'a>, Option<&'a Mat<f64>>),
}

impl Source<'_> {
    /// The coefficients on the design's columns of the sums that `members` weigh.
    fn fold(design: &Design<'_>, whitener: Option<&Mat<f64>>, members: &Mat<f64>) -> Result<Mat<f64>> {
        let sums = design.transposed_times(members.as_ref())?;
        Ok(whitener.map_or(sums.clone(), |t| {
            product(t.as_ref(), product(t.transpose(), sums.as_ref(), Par::Seq).as_ref(), Par::Seq)
        }))
    }

    /// Adds to each cluster's row of `products` the kernel values of the changes in it.
    fn add(&mut self, changes: &[Change], products: &mut Matrix) -> Result<()> {
        let (clusters, n) = (products.nrows(), products.ncols());
        match self {
            Self::Exact(matrix) => {
                let all: Vec<usize> = (0..n).collect();
                for cluster in 0..clusters {
                    let (rows, weights): (Vec<_>, Vec<_>) =
                        changes.iter().filter(|change| change.1 == cluster).map(|change| (change.0, change.2)).unzip();
                    matrix.add_product_f64(&all, &rows, &weights, products.row_mut(cluster))?;
                }
            }
            Self::Factored(design, whitener) => {
                let mut members = Mat::zeros(n, clusters);
                changes.iter().for_each(|&(row, cluster, weight)| members[(row, cluster)] += weight);
                let added = design.times(Self::fold(design, *whitener, &members)?.as_ref())?;
                mercer_solvers::dense::add_scaled(products.view_mut(), 1.0, added.view().transpose());
            }
        }
        Ok(())
    }
}

/// Rows assigned to clusters.
struct Partition {
    labels: Vec<usize>,
    sizes: Vec<f64>,
    /// |m|² of each cluster.
    norms: Vec<f64>,
    inertia: f64,
    report: Report,
}

struct Job<'a> {
    settings: &'a KernelKMeans,
    weights: Vec<f64>,
    diagonal: Vec<f64>,
    context: &'a Context,
}

impl Job<'_> {
    /// Each row's nearest starting row. Each start is the best of a few draws in proportion to
    /// the squared distance from the starts before it.
    fn start(&self, source: &mut Source<'_>, attempt: usize) -> Result<Vec<usize>> {
        let (n, clusters, mut rng) = (self.weights.len(), self.settings.clusters, self.context.rng(2 + attempt as u64));
        let (mut labels, mut nearest) = (vec![0; n], vec![f64::INFINITY; n]);
        for cluster in 0..clusters {
            let mut total = 0.0;
            let shares = nearest
                .iter()
                .zip(&self.weights)
                .map(|(distance, weight)| weight * if cluster == 0 { 1.0 } else { distance.max(0.0) });
            let ladder: Vec<f64> = shares.map(|share| (total += share, total).1).collect();
            let draws = (0..if cluster == 0 { 1 } else { 2 + (clusters as f64).ln() as usize })
                .map(|_| rng.random::<f64>() * total);
            let rows: Vec<usize> = match self.settings.start_rows.get(cluster) {
                Some(&row) => vec![row],
                None => draws.map(|height| ladder.partition_point(|&step| step <= height).min(n - 1)).collect(),
            };
            let mut values = Matrix::zeros(rows.len(), n);
            source
                .add(&rows.iter().enumerate().map(|(draw, &row)| (row, draw, 1.0)).collect::<Vec<_>>(), &mut values)?;
            let distance =
                |draw: usize, row: usize| self.diagonal[row] - 2.0 * values[(draw, row)] + values[(draw, rows[draw])];
            let gains: Vec<f64> = (0..rows.len())
                .map(|draw| -(0..n).map(|row| self.weights[row] * distance(draw, row).min(nearest[row])).sum::<f64>())
                .collect();
            let best = arg_max(&gains);
            for row in 0..n {
                if distance(best, row) < nearest[row] {
                    (labels[row], nearest[row]) = (cluster, distance(best, row));
                }
            }
        }
        Ok(labels)
    }

    /// Lloyd's iteration. Only the rows that change cluster cost kernel values.
    fn settle(&self, source: &mut Source<'_>, mut labels: Vec<usize>) -> Result<Partition> {
        let (n, clusters, weights) = (labels.len(), self.settings.clusters, &self.weights);
        let mut changes: Vec<Change> =
            (0..n).filter(|&row| weights[row] > 0.0).map(|row| (row, labels[row], weights[row])).collect();
        let (mut products, mut iterations) = (Matrix::zeros(clusters, n), 0);
        loop {
            source.add(&changes, &mut products)?;
            let (mut sizes, mut norms) = (vec![0.0; clusters], vec![0.0; clusters]);
            (0..n).for_each(|row| sizes[labels[row]] += weights[row]);
            (0..n).filter(|&row| weights[row] > 0.0).for_each(|row| {
                norms[labels[row]] += weights[row] * products[(labels[row], row)] / sizes[labels[row]].powi(2)
            });
            let (mut best, mut next) = (vec![f64::NEG_INFINITY; n], labels.clone());
            for cluster in (0..clusters).filter(|&cluster| sizes[cluster] > 0.0) {
                let (twice, norm) = (2.0 / sizes[cluster], norms[cluster]);
                for ((best, next), product) in best.iter_mut().zip(&mut next).zip(products.row(cluster)) {
                    let closeness = twice * product - norm;
                    (*best, *next) = if closeness > *best { (closeness, cluster) } else { (*best, *next) };
                }
            }
            let distance = |row: usize| weights[row] * (self.diagonal[row] - best[row]);
            // An empty cluster takes the row that is worst served, unless all are served exactly.
            let worst = (0..n)
                .max_by(|&a, &b| distance(a).total_cmp(&distance(b)))
                .filter(|&row| distance(row) > 1e-9 * weights[row] * self.diagonal[row]);
            if let Some((empty, row)) = sizes.iter().position(|&size| size == 0.0).zip(worst) {
                next[row] = empty;
            }
            let moved = (0..n).filter(|&row| next[row] != labels[row] && weights[row] > 0.0);
            changes =
                moved.flat_map(|row| [(row, labels[row], -weights[row]), (row, next[row], weights[row])]).collect();
            iterations += 1;
            let gap = changes.len() as f64 / (2 * n) as f64;
            let limit = self.context.observer().limit_reached(Progress { iterations, gap, tolerance: 0.0 }, 500)?;
            if let Some(stop) = if changes.is_empty() { Some(Stop::Converged) } else { limit } {
                let (inertia, labels) = ((0..n).map(distance).sum(), if changes.is_empty() { next } else { labels });
                return Ok(Partition { labels, sizes, norms, inertia, report: Report { stop, gap, iterations } });
            }
            labels = next;
        }
    }

    fn best(&self, mut source: Source<'_>) -> Result<Partition> {
        let starts = if self.settings.start_rows.is_empty() { self.settings.starts } else { 1 };
        let mut attempt = |number| self.start(&mut source, number).and_then(|labels| self.settle(&mut source, labels));
        let first = attempt(0)?;
        (1..starts).try_fold(first, |best, number| {
            attempt(number).map(|next| if next.inertia < best.inertia { next } else { best })
        })
    }

    /// The model whose scores are 2 x · m - |m|², given how to build one from the rows' shares in 2 m.
    fn model(
        &self,
        partition: Partition,
        machine: impl FnOnce(Mat<f64>, Vec<f64>, Head, Report) -> Result<Machine>,
    ) -> Result<KMeansModel> {
        let Partition { labels, sizes, norms, inertia, report } = partition;
        let is_member = |row: usize, cluster| labels[row] == cluster && self.weights[row] > 0.0;
        let shares = Mat::from_fn(labels.len(), sizes.len(), |row, cluster| {
            if is_member(row, cluster) { 2.0 * self.weights[row] / sizes[cluster] } else { 0.0 }
        });
        // A cluster that stayed empty is never the nearest.
        let offsets = norms.iter().zip(&sizes).map(|(norm, &size)| if size > 0.0 { -norm } else { -1e300 }).collect();
        let head = Head::Clusters((0..sizes.len()).map(|cluster| cluster.to_string()).collect());
        Ok(KMeansModel { machine: machine(shares, offsets, head, report)?, inertia, sizes, labels })
    }
}

impl Fit for KernelKMeans {
    type Model = KMeansModel;

    fn fit_in(&self, dataset: &Dataset<'_>, context: &Context) -> Result<KMeansModel> {
        let (n, data, most) = (dataset.len(), dataset.data(), dataset.rows_in_use().len().min(MAX_CLASSES));
        require(
            (1..=most).contains(&self.clusters),
            "clusters",
            &format!("from 1 to {most} for these rows"),
            self.clusters,
        )?;
        require(self.starts > 0, "starts", "at least 1", 0)?;
        let fits = self.start_rows.is_empty()
            || self.start_rows.len() == self.clusters && self.start_rows.iter().all(|&row| row < n);
        require(fits, "start_rows", "one row of the data for each cluster", format!("{:?}", self.start_rows))?;
        require_psd("k-means", &self.kernel, data)?;
        context.compute.afford(
            24.0 * (n * self.clusters) as f64,
            || format!("{} clusters of {n} rows", self.clusters),
            "use fewer of either",
        )?;
        let job = |gram: &Gram<'_>| Job {
            settings: self,
            weights: dataset.all_weights(),
            diagonal: gram.diagonal(),
            context,
        };
        if self.centers != Centers::All {
            let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
            let (job, basis) = (
                job(&Gram::new(landmarks.basis.kernel().unwrap_or(&self.kernel), data, &context.compute)?),
                landmarks.basis.clone(),
            );
            let (design, whitener) =
                (Design::of_kernel(data, &basis, &context.compute), landmarks.whitener(1e-10, Par::Seq)?);
            let partition =
                context.solving(100.0 * design.cost(), |_| job.best(Source::Factored(&design, Some(&whitener))))?;
            return job.model(partition, |shares, offsets, head, report| {
                landmarks.machine(Source::fold(&design, Some(&whitener), &shares)?.as_ref(), offsets, head, 0.0, report)
            });
        }
        // Distances do not change with a shift, and nor do the differences between the scores.
        Training::with(&self.kernel, dataset, true, context, |training| {
            let (gram, job) = (&training.gram, job(&training.gram));
            // Centred rows must end as weights, since the shares of a mean do not sum to zero.
            let design = if training.is_centred() {
                Some(Design::of_rows(gram.data(), &context.compute)?)
            } else {
                Design::behind(gram)
            };
            let partition = context.solving(gram.cost() * (n * n) as f64, |resources| {
                job.best(design.as_ref().map_or_else(
                    || Source::Exact(Box::new(Submatrix::new(gram, (0..n).collect(), resources.memory / 2))),
                    |rows| Source::Factored(rows, None),
                ))
            })?;
            job.model(partition, |shares, offsets, head, report| match &design {
                Some(rows) => {
                    training.linear_machine(rows.transposed_times(shares.as_ref())?.as_ref(), &offsets, head, report)
                }
                None => training.dense_machine(shares.as_ref(), &offsets, head, 0.0, report),
            })
        })
    }
}

/// Fitted clusters. A row's scores are its squared distances to the means, negated, plus a
/// constant of the row's own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KMeansModel {
    /// The assignment of rows to clusters.
    pub machine: Machine,
    /// The weighted sum of the squared distances of the training rows to their means.
    pub inertia: f64,
    /// The total weight in each cluster.
    pub sizes: Vec<f64>,
    /// The cluster of each training row. It is not saved.
    #[serde(skip)]
    pub labels: Vec<usize>,
}

#[typetag::serde(name = "kmeans")]
impl Model for KMeansModel {
    forward_model!(machine: all);

    fn details(&self) -> Summary {
        let sizes: Vec<String> = self.sizes.iter().map(f64::to_string).collect();
        vec![("cluster sizes", sizes.join(", ")), ("inertia", format!("{:.6}", self.inertia))]
    }
}
