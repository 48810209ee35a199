//! Kernel k-means (Dhillon, Guan and Kulis, 2004) from k-means++ starts (Arthur and Vassilvitskii, 2007).
//!
//! It minimises the inertia, Σ weight × |x - m|² in feature space, where m is the mean of x's cluster.
//!
//! A cluster's mean m is never formed. All that is needed is each row's product with the sum of
//! its members, since |x - m|² = k(x, x) - 2 x · m + |m|².

mod lloyd;
mod means;
mod starts;

use mercer_gram::Gram;
use mercer_kernels::AnyKernel;
use serde::{Deserialize, Serialize};

use crate::core::error::{require, require_psd};
use crate::toolkit::centers::Landmarks;
use crate::toolkit::design::{Design, afford_weights};
use crate::toolkit::forward_model;
use crate::toolkit::training::Training;
use crate::toolkit::{Bounds, parameters, register};
use crate::{Centers, Context, Dataset, Fit, MAX_CLASSES, Machine, Model, Result, Summary};
use lloyd::Trainer;
use means::{Exact, Factored};

parameters! {
    /// k-means in a kernel's feature space. A new row goes to the nearest mean.
    KernelKMeans {
        /// The kernel. The default is RBF with an automatic gamma.
        kernel: AnyKernel = AnyKernel::default(),
        /// The number of clusters.
        clusters: usize = 8 => Bounds::AT_LEAST_ONE,
        /// How many seeded starts to try; the best is kept. With `start_rows` there is one.
        starts: usize = 4 => Bounds::AT_LEAST_ONE,
        /// The rows to start the means at, one a cluster, in place of random starts.
        start_rows: Vec<usize> = Vec::new(),
        /// The rows that the means are built on. M of them take memory of order M².
        centers: Centers = Centers::All,
    }
}

register! { "kmeans", "kernel k-means clustering", KernelKMeans, Clustering }

impl Fit for KernelKMeans {
    type Model = KMeansModel;

    fn train(&self, dataset: &Dataset<'_>, context: &Context) -> Result<KMeansModel> {
        let (n, data, most) = (dataset.len(), dataset.data(), dataset.rows_in_use().len().min(MAX_CLASSES));
        require(
            (1..=most).contains(&self.clusters),
            "clusters",
            &format!("from 1 to {most} for these rows"),
            self.clusters,
        )?;
        let fits = self.start_rows.is_empty()
            || self.start_rows.len() == self.clusters && self.start_rows.iter().all(|&row| row < n);
        require(fits, "start_rows", "one row of the data for each cluster", format!("{:?}", self.start_rows))?;
        require_psd("k-means", &self.kernel, data)?;
        context.compute.afford(
            8.0 * n as f64 * (3.0 * self.clusters as f64 + 64.0),
            || format!("{} clusters of {n} rows", self.clusters),
            "use fewer of either",
        )?;
        let trainer = |gram: &Gram<'_>| Trainer {
            settings: self,
            weights: dataset.all_weights(),
            diagonal: gram.diagonal(),
            context,
        };
        if self.centers != Centers::All {
            let landmarks = Landmarks::choose(&self.kernel, &self.centers, dataset, context)?;
            let basis = landmarks.basis.clone();
            let trainer = trainer(&Gram::new(basis.kernel().unwrap_or(&self.kernel), data, &context.compute)?);
            let design = Design::of_kernel(data, &basis, &context.compute).kept()?;
            return context.solving(100.0 * design.cost(), |resources| {
                let whitener = landmarks.whitener(1e-10, resources.par)?;
                let mut means = Factored::new(&design, Some(&whitener), self.clusters, resources.par);
                trainer.model(trainer.best(&mut means)?, |shares, offsets, head, scale, report| {
                    landmarks.machine(means.coefficients(shares.as_ref())?.as_ref(), offsets, head, scale, report)
                })
            });
        }
        // Distances do not change with a shift, and nor do the differences between the scores.
        Training::with(&self.kernel, dataset, true, context, |training| {
            let gram = &training.gram;
            let trainer = trainer(gram);
            // Centered rows must end as weights, since the shares of a mean do not sum to zero.
            let design = if training.is_centered() {
                Some(Design::of_rows(gram.data(), &context.compute)?)
            } else {
                Design::behind(gram)
            };
            let partition = context.solving(gram.cost() * (n * n) as f64, |resources| match &design {
                Some(rows) => {
                    afford_weights(rows.width(), 2 * self.clusters, &context.compute)?;
                    trainer.best(&mut Factored::new(rows, None, self.clusters, resources.par))
                }
                None => trainer.best(&mut Exact::new(gram, self.clusters, resources.memory / 2)?),
            })?;
            trainer.model(partition, |shares, offsets, head, scale, report| match &design {
                Some(_) => {
                    let (primal, offsets) = training.uncentered(shares.as_ref(), &offsets)?;
                    Machine::linear(primal.weights.view(), offsets, head, report)
                }
                None => training.dense_machine(shares.as_ref(), &offsets, head, scale, report),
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
