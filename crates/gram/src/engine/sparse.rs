//! Measures on sparse rows, through an inverted index of the columns.
//!
//! For any term t, a pair's sum is that of two zero rows, plus each row's own share against
//! zero, plus t(x, z) - t(x, 0) - t(0, z) + t(0, 0) for each key that both rows have. So the
//! work grows with the keys that rows share, and never with the width.

use foldhash::{HashMap, HashMapExt};
use mercer_kernels::Float;
use mercer_kernels::engine::{Loops, merge_entries, vectorized};
use mercer_kernels::form::Measure;
use pulp::Arch;

use super::Buffers;
use super::dense::expand;
use super::plan::Leaf;
use super::rows::Store;

/// A key in at least one column of this many is stored for all of them, and then vectorises.
const DENSE_SHARE: usize = 12;

/// For each key, the columns that have it and their values.
#[derive(Debug)]
pub struct Index<T> {
    /// Each key's posting; `None` if keys are so small that they number their own.
    postings: Option<HashMap<u64, u32>>,
    /// Where each posting starts in `lanes` and `values`. One as long as the block is dense.
    starts: Vec<usize>,
    lanes: Vec<u16>,
    values: Vec<T>,
}

impl<T: Float> Index<T> {
    pub fn new(columns: &Store<T>, len: usize) -> Self {
        let is_small = columns.keys.iter().all(|&key| key < 4 * columns.keys.len() as u64);
        let mut postings = (!is_small).then(|| HashMap::with_capacity(columns.keys.len() / 2));
        let mut counts: Vec<usize> = Vec::new();
        let mut number = |&key: &u64| {
            let hashed = postings.as_mut().map(|postings| *postings.entry(key).or_insert(counts.len() as u32));
            let posting = hashed.map_or(key as usize, |posting| posting as usize);
            counts.resize(counts.len().max(posting + 1), 0);
            counts[posting] += 1;
            posting
        };
        let numbered: Vec<usize> = columns.keys.iter().map(&mut number).collect();
        let mut starts = vec![0];
        for count in counts {
            starts.push(starts[starts.len() - 1] + if count >= 8 && count * DENSE_SHARE >= len { len } else { count });
        }
        let total = starts[starts.len() - 1];
        let (mut lanes, mut values, mut next) = (vec![0; total], vec![T::ZERO; total], starts.clone());
        for column in 0..len {
            for entry in columns.span(column) {
                let posting = numbered[entry];
                let is_dense = starts[posting + 1] - starts[posting] == len;
                let place = if is_dense { starts[posting] + column } else { next[posting] };
                (lanes[place], values[place]) = (column as u16, columns.values[entry]);
                next[posting] += 1;
            }
        }
        Self { postings, starts, lanes, values }
    }

    #[inline(always)]
    fn posting(&self, key: u64) -> Option<(&[u16], &[T])> {
        let posting = match &self.postings {
            Some(postings) => *postings.get(&key)? as usize,
            None => usize::try_from(key).ok()?,
        };
        let span = *self.starts.get(posting)?..*self.starts.get(posting + 1)?;
        Some((&self.lanes[span.clone()], &self.values[span]))
    }
}

/// `sums[lane] += factor * value` over a posting.
#[inline(always)]
fn scatter<T: Float>(sums: &mut [T], factor: T, lanes: &[u16], values: &[T]) {
    if values.len() == sums.len() {
        sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor * value);
    } else {
        lanes.iter().zip(values).for_each(|(&lane, &value)| sums[usize::from(lane)] += factor * value);
    }
}

/// One leaf's measure of `rows` against indexed columns.
pub fn measure<T: Float>(
    (leaf, loops): (&Leaf, &dyn Loops<T>),
    arch: Arch,
    (x, rows): (&Store<T>, &[usize]),
    (z, index): (&Store<T>, &Index<T>),
    out: &mut [T],
    buffers: &mut Buffers,
) {
    let (len, stride) = (z.norms.len(), out.len() / rows.len());
    let by_products = !matches!(leaf.measure, Measure::L1Distance | Measure::Terms(_));
    let zeros = loops.term(T::ZERO, T::ZERO);
    out.fill(T::ZERO);
    buffers.with(2 * len, |terms: &mut [T], _| {
        vectorized(
            arch,
            #[inline(always)]
            || {
                for (sums, &row) in out.chunks_mut(stride).zip(rows) {
                    let sums = &mut sums[..len];
                    // The row gathers -1/2 of each shared key's correction: for products, x z.
                    for (key, value) in x.entries(row) {
                        let Some((lanes, values)) = index.posting(key).filter(|posting| !posting.0.is_empty()) else {
                            continue;
                        };
                        if by_products {
                            scatter(sums, value, lanes, values);
                            continue;
                        }
                        let (both, alone) = terms[..2 * values.len()].split_at_mut(values.len());
                        loops.terms(arch, value, values, both);
                        loops.terms(arch, T::ZERO, values, alone);
                        let own = loops.term(value, T::ZERO);
                        both.iter_mut().zip(&*alone).for_each(|(both, &alone)| *both = (*both - own) - (alone - zeros));
                        scatter(sums, T::narrow(-0.5), lanes, both);
                    }
                    if let Measure::Dot | Measure::TextFeatures(_) = leaf.measure {
                        continue;
                    }
                    let exact = |column| {
                        merge_entries(x.entries(row), z.entries(column))
                            .map(|(x, z)| (loops.term(x, z) - zeros).widen())
                            .sum()
                    };
                    if zeros == T::ZERO {
                        expand(sums, x.norms[row], &z.norms, exact);
                    } else {
                        let base = T::narrow(leaf.width as f64) * zeros + x.norms[row];
                        sums.iter_mut()
                            .zip(&z.norms)
                            .for_each(|(value, &norm)| *value = base + norm - (*value + *value));
                    }
                }
            },
        );
    });
}
