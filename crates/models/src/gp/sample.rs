//! Samples of the rows on which a likelihood sees structure at every scale.

use mercer_kernels::{Data, RowBuf};
use rand::seq::SliceRandom;

use crate::{Context, Result};

/// How many rows are joined by their nearest neighbours, and by how many.
const ANCHORS: usize = 12;
const NEIGHBOURS: usize = 4;

/// An order of the rows, any beginning of which is a sample.
///
/// It is random, since every kth row would alias a cycle. But a few random rows are all far apart,
/// and quick variation looks like noise on them. So some come with their nearest neighbours.
pub(super) struct Sampling {
    pub order: Vec<usize>,
    /// Pairs of rows: some that are near, and as many at random.
    pub pairs: Vec<(usize, usize)>,
}

impl Sampling {
    pub fn new(data: Data<'_>, context: &Context) -> Result<Self> {
        let mut shuffled: Vec<usize> = (0..data.len()).collect();
        shuffled.shuffle(&mut context.rng(2));
        let (mut order, mut pairs) = (Vec::new(), Vec::new());
        let is_numeric = !matches!(data, Data::Precomputed(_)) && data.shape().width().is_ok();
        for (place, &anchor) in shuffled.iter().enumerate().take(ANCHORS) {
            context.compute.proceed()?;
            let nearest = if is_numeric { nearest(data, anchor, &shuffled[..data.len().min(50_000)]) } else { vec![] };
            pairs.extend(nearest.first().map(|&other| (anchor, other)));
            pairs.push((anchor, shuffled[(place + ANCHORS + 1) % data.len()]));
            order.push(anchor);
            order.extend(nearest);
        }
        order.extend(shuffled);
        let mut is_new = vec![true; data.len()];
        order.retain(|&row| std::mem::take(&mut is_new[row]));
        Ok(Self { order, pairs })
    }
}

/// The `candidates` that are nearest to row `anchor` without being equal to it, nearest first.
fn nearest(data: Data<'_>, anchor: usize, candidates: &[usize]) -> Vec<usize> {
    let form = mercer_kernels::Form::Measure(mercer_kernels::form::Measure::SquaredDistance);
    let (mut own, mut other, mut spare) = (RowBuf::default(), RowBuf::default(), Default::default());
    let anchor = data.row(anchor, &mut own);
    let mut nearest: Vec<(f64, usize)> = Vec::new();
    for &row in candidates {
        let distance = form.pair(anchor, data.row(row, &mut other), &mut spare);
        let place = nearest.partition_point(|known| known.0 <= distance);
        if distance > 0.0 && place < NEIGHBOURS {
            nearest.insert(place, (distance, row));
            nearest.truncate(NEIGHBOURS);
        }
    }
    nearest.into_iter().map(|known| known.1).collect()
}

pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// The value that `share` of them lie below; 0 if there are none.
pub(super) fn quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.get((share * values.len() as f64) as usize).or(values.last()).copied().unwrap_or(0.0)
}
