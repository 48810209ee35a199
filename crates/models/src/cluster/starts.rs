//! Where Lloyd's iteration starts.
//!
//! k-means++ (Arthur and Vassilvitskii, 2007) puts each mean at one row. That suits blobs, but a
//! cluster such as a ring is near no single row, and Lloyd's iteration seldom finds it from there. So
//! the rows are first coarsened into a few dozen cells, and the cells are clustered many times over at
//! next to no cost (Dhillon, Guan and Kulis, "Weighted graph cuts without eigenvectors", 2007).

use faer::Mat;
use mercer_kernels::Matrix;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::lloyd::Trainer;
use super::means::Means;
use crate::Result;
use crate::core::model::arg_max;

/// How many cells there are beside those of k-means++, and how often they are clustered.
const CELLS: usize = 48;
const COARSE_STARTS: usize = 24;

/// Rows by the nearest of some seed rows.
struct Cells {
    seeds: Vec<usize>,
    /// Each row's cell, and its squared distance from that cell's seed.
    labels: Vec<usize>,
    distances: Vec<f64>,
}

/// `count` rows, sampled at random in proportion to `shares`.
fn sample_rows(shares: impl Iterator<Item = f64>, count: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let mut total = 0.0;
    let mut cdf = Vec::new();
    for share in shares {
        total += share;
        cdf.push(total);
    }
    let row = |level: f64| cdf.partition_point(|&sum| sum <= level).min(cdf.len() - 1);
    (0..count).map(|_| row(rng.random::<f64>() * total)).collect()
}

impl Trainer<'_> {
    /// Each row's cluster at the start of an attempt.
    pub(super) fn start(&self, means: &mut dyn Means, attempt: usize) -> Result<Vec<usize>> {
        let mut rng = self.context.rng(2 + attempt as u64);
        let mut cells = self.k_means_plus_plus(means, &mut rng)?;
        let clusters = self.settings.clusters;
        // The first attempt stays plain, since cells say little about data of many dimensions.
        if !self.settings.start_rows.is_empty() || attempt == 0 || !(2..=CELLS / 4).contains(&clusters) {
            return Ok(cells.labels);
        }
        let mut seeds = cells.seeds.clone();
        seeds.extend(sample_rows(self.weights.iter().copied(), CELLS, &mut rng));
        let values = means.kernel_rows(&seeds)?;
        for (cell, &seed) in seeds.iter().enumerate().skip(clusters) {
            self.add_cell(&mut cells, seed, values.row(cell));
        }
        let mut sizes = vec![0.0; seeds.len()];
        cells.labels.iter().zip(&self.weights).for_each(|(&cell, weight)| sizes[cell] += weight);
        // Two cells' mean kernel value is taken as that of each with the other's seed.
        let mut with_seeds = Mat::<f64>::zeros(seeds.len(), seeds.len());
        for (mut sums, values) in with_seeds.col_iter_mut().zip(values.iter_rows()) {
            for ((&cell, weight), value) in cells.labels.iter().zip(&self.weights).zip(values) {
                sums[cell] += weight * value;
            }
        }
        let mean =
            |cell: usize, seed: usize| if sizes[cell] > 0.0 { with_seeds[(cell, seed)] / sizes[cell] } else { 0.0 };
        let gram = Mat::from_fn(seeds.len(), seeds.len(), |i, j| 0.5 * (mean(i, j) + mean(j, i)));
        let mut best = (f64::NEG_INFINITY, Vec::new());
        for _ in 0..COARSE_STARTS {
            let found = hartigan(&gram, &sizes, clusters, &mut rng);
            best = if found.0 > best.0 || best.1.is_empty() { found } else { best };
        }
        Ok(cells.labels.iter().map(|&cell| best.1[cell]).collect())
    }

    fn distance(&self, row: usize, seed: usize, values: &[f64]) -> f64 {
        self.diagonal[row] - 2.0 * values[row] + values[seed]
    }

    /// Adds the cell of `seed`, whose kernel values with every row are `values`.
    fn add_cell(&self, cells: &mut Cells, seed: usize, values: &[f64]) {
        for row in 0..values.len() {
            let distance = self.distance(row, seed, values);
            if distance < cells.distances[row] {
                cells.labels[row] = cells.seeds.len();
                cells.distances[row] = distance;
            }
        }
        cells.seeds.push(seed);
    }

    /// A cell for each cluster. Each seed is the best of a few rows that are drawn in proportion to
    /// their squared distance from the seeds before it.
    fn k_means_plus_plus(&self, means: &mut dyn Means, rng: &mut ChaCha8Rng) -> Result<Cells> {
        let (n, clusters) = (self.weights.len(), self.settings.clusters);
        let mut cells = Cells { seeds: Vec::new(), labels: vec![0; n], distances: vec![f64::INFINITY; n] };
        for cluster in 0..clusters {
            let far = self.weights.iter().zip(&cells.distances).map(|(weight, distance)| weight * distance.max(0.0));
            let rows = match self.settings.start_rows.get(cluster) {
                Some(&row) => vec![row],
                None if cluster == 0 => sample_rows(self.weights.iter().copied(), 1, rng),
                None => sample_rows(far, 2 + (clusters as f64).ln() as usize, rng),
            };
            let values: Matrix = means.kernel_rows(&rows)?;
            let inertia = |(&seed, values): (&usize, &[f64])| -> f64 {
                (0..n).map(|row| self.weights[row] * self.distance(row, seed, values).min(cells.distances[row])).sum()
            };
            let best = arg_max(&rows.iter().zip(values.iter_rows()).map(|trial| -inertia(trial)).collect::<Vec<_>>());
            self.add_cell(&mut cells, rows[best], values.row(best));
        }
        Ok(cells)
    }
}

/// Clusters weighted points from a random partition, moving one at a time wherever that lowers the
/// inertia (Hartigan, 1975). It returns Σ |a cluster's sum|² / its weight, which rises as the inertia
/// falls, and each point's cluster.
fn hartigan(gram: &Mat<f64>, weights: &[f64], clusters: usize, rng: &mut ChaCha8Rng) -> (f64, Vec<usize>) {
    let count = weights.len();
    let mut labels: Vec<usize> = (0..count).map(|_| rng.random_range(0..clusters)).collect();
    // For each cluster: its weight, the squared length of its sum, and the sum's product with each point.
    let mut sums = vec![(0.0, 0.0, vec![0.0; count]); clusters];
    let with = |(size, square, products): &(f64, f64, Vec<f64>), point: usize, weight: f64| {
        (size + weight, square + weight * (2.0 * products[point] + weight * gram[(point, point)]))
    };
    let add = |sum: &mut (f64, f64, Vec<f64>), point: usize, weight: f64| {
        (sum.0, sum.1) = with(sum, point, weight);
        sum.2.iter_mut().zip(gram.col_as_slice(point)).for_each(|(product, value)| *product += weight * value);
    };
    let least = 1e-9 * weights.iter().sum::<f64>();
    let merit = |(size, square): (f64, f64)| if size > least { square / size } else { 0.0 };
    for (point, &label) in labels.iter().enumerate() {
        add(&mut sums[label], point, weights[point]);
    }
    for _ in 0..20 {
        let mut has_moved = false;
        for point in (0..count).filter(|&point| weights[point] > 0.0) {
            let (own, weight) = (labels[point], weights[point]);
            let change = |cluster: usize, weight: f64| {
                merit(with(&sums[cluster], point, weight)) - merit((sums[cluster].0, sums[cluster].1))
            };
            let others =
                (0..clusters).filter(|&cluster| cluster != own).map(|cluster| (change(cluster, weight), cluster));
            let best = others.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 + change(own, -weight) > 0.0);
            if let Some((_, cluster)) = best {
                add(&mut sums[own], point, -weight);
                add(&mut sums[cluster], point, weight);
                labels[point] = cluster;
                has_moved = true;
            }
        }
        if !has_moved {
            break;
        }
    }
    (sums.iter().map(|sum| merit((sum.0, sum.1))).sum(), labels)
}
