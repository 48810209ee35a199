//! The primal and the dual representation of a perceptron's decision function while it is trained.

use std::ops::Range;

use faer::ColRef;
use mercer_gram::{ErrorBound, Gram, Submatrix};
use mercer_kernels::{Data, Row, RowBuf};
use mercer_solvers::dense::dot;

use crate::Result;

/// Given a row's place, its score and a bound on that score's error, the step to take. It answers `None`,
/// and does nothing, if the error could change the step.
pub type UpdateRule<'a> = &'a mut dyn FnMut(usize, f64, f64) -> Option<f64>;

/// The function so far, without its intercept, at the rows in their order of training.
pub trait Representation {
    /// Takes rows `first..` in turn, as many as suit it, adding its step times each to the
    /// function. Returns the next place.
    fn visit(&mut self, first: usize, rule: UpdateRule<'_>) -> Result<usize>;
}

/// The primal: a weight for each feature.
pub struct Weights<'a> {
    pub data: Data<'a>,
    pub order: &'a [usize],
    pub weights: Vec<f64>,
}

impl Representation for Weights<'_> {
    fn visit(&mut self, first: usize, rule: UpdateRule<'_>) -> Result<usize> {
        let mut buffer = RowBuf::default();
        for (place, &index) in self.order.iter().enumerate().skip(first) {
            let row = self.data.row(index, &mut buffer);
            let score = match row {
                Row::Dense(values) => dot(ColRef::from_slice(values), ColRef::from_slice(&self.weights)),
                _ => row.entries().map(|(column, value)| value * self.weights[column]).sum(),
            };
            let size = rule(place, score, 0.0).unwrap_or(0.0);
            if size != 0.0 {
                row.entries().for_each(|(column, value)| self.weights[column] += size * value);
            }
        }
        Ok(self.order.len())
    }
}

/// The dual: every row's score. A block of rows catches up on all mistakes since its last visit in one
/// product, and then follows its own one by one.
///
/// The products take `f32` entries while few scores are too near zero for them, and each of those
/// is computed again in `f64`. So the mistakes are the same.
pub struct Scores<'g> {
    matrix: Submatrix<'g>,
    scores: Vec<f64>,
    mixed: Option<MixedPrecision>,
    /// The places and steps of the mistakes that some block has yet to see.
    log: (Vec<usize>, Vec<f64>),
    /// For each block, how many of those it has seen.
    seen: Vec<usize>,
    /// The mistakes that the current span of blocks took in together.
    shared: Range<usize>,
    /// Each block's diagonal block of K, once they were needed. The blocks past these share the last.
    diagonal_blocks: Vec<(Option<usize>, Vec<f64>)>,
}

/// What is needed to bound the error of scores that were summed in `f32`, and to recompute them.
struct MixedPrecision {
    bound: ErrorBound,
    /// The scores at the start, and each row's sum of steps since.
    start: Vec<f64>,
    totals: Vec<f64>,
    /// The sum of the totals' sizes.
    size: f64,
    /// How many more scores may be recomputed before `f64` is the quicker way.
    recompute_budget: f64,
}

impl MixedPrecision {
    fn record(&mut self, place: usize, step: f64) {
        // A row's steps all have one sign.
        self.totals[place] += step;
        self.size += step.abs();
    }

    /// The exact scores at `places`.
    fn exact(&self, matrix: &mut Submatrix<'_>, places: &[usize]) -> Result<Vec<f64>> {
        let (rows, totals): (Vec<usize>, Vec<f64>) =
            self.totals.iter().copied().enumerate().filter(|total| total.1 != 0.0).unzip();
        let mut scores: Vec<f64> = places.iter().map(|&place| self.start[place]).collect();
        matrix.add_product_f64(places, &rows, &totals, &mut scores)?;
        Ok(scores)
    }
}

const BLOCK: usize = 128;
/// So many rows catch up in one product, which is then large enough to share among threads.
pub const SPAN: usize = 16 * BLOCK;
const BLOCK_BYTES: usize = BLOCK * BLOCK * size_of::<f64>();

impl<'g> Scores<'g> {
    /// The most memory that `len` rows can put to use.
    pub fn useful_memory(gram: &Gram<'_>, len: usize) -> usize {
        Submatrix::useful_memory(gram, len).saturating_add(4 * Self::most_diagonal_blocks(len) * BLOCK_BYTES)
    }

    fn most_diagonal_blocks(len: usize) -> usize {
        len.div_ceil(BLOCK).min(512)
    }

    /// The rows of `order`, which start with these scores. It keeps at most `allowance` bytes.
    pub fn new(gram: &'g Gram<'g>, order: &[usize], scores: Vec<f64>, allowance: usize) -> Self {
        let diagonal_blocks = Self::most_diagonal_blocks(order.len()).min(allowance / 4 / BLOCK_BYTES).max(1);
        let totals = vec![0.0; order.len()];
        Self {
            mixed: gram.mixed_precision().map(|bound| MixedPrecision {
                bound,
                start: scores.clone(),
                totals,
                size: 0.0,
                recompute_budget: 16.0,
            }),
            matrix: Submatrix::new(gram, order.to_vec(), allowance.saturating_sub(diagonal_blocks * BLOCK_BYTES)),
            scores,
            log: Default::default(),
            seen: vec![0; order.len().div_ceil(BLOCK)],
            shared: 0..0,
            diagonal_blocks: vec![(None, Vec::new()); diagonal_blocks],
        }
    }

    /// Adds the mistakes at these places of the log to the scores of `places`.
    fn catch_up(&mut self, places: Range<usize>, entries: impl Iterator<Item = usize>) -> Result<()> {
        let (rows, steps): (Vec<usize>, Vec<f64>) = entries.map(|entry| (self.log.0[entry], self.log.1[entry])).unzip();
        let add = if self.mixed.is_some() { Submatrix::add_product_f32 } else { Submatrix::add_product_f64 };
        Ok(add(&mut self.matrix, &places.clone().collect::<Vec<_>>(), &rows, &steps, &mut self.scores[places])?)
    }

    /// A block's own kernel values.
    fn diagonal_block(&mut self, places: Range<usize>) -> Result<Vec<f64>> {
        let (places, mut square) = (places.collect::<Vec<_>>(), vec![0.0; BLOCK * BLOCK]);
        if self.mixed.is_none() {
            return Ok(self.matrix.block_f64(&places, &mut square, BLOCK).map(|()| square)?);
        }
        let mut narrow = vec![0.0; BLOCK * BLOCK];
        self.matrix.block_f32(&places, &mut narrow, BLOCK)?;
        square.iter_mut().zip(narrow).for_each(|(wide, value)| *wide = value.into());
        Ok(square)
    }

    /// The step at `place`, whose score is up to date.
    fn step(&mut self, place: usize, rule: UpdateRule<'_>) -> Result<f64> {
        let Some(mixed) = &mut self.mixed else { return Ok(rule(place, self.scores[place], 0.0).unwrap_or(0.0)) };
        let error = mixed.bound.of_sum(mixed.size);
        mixed.recompute_budget += 1.0 / 256.0;
        let step = match rule(place, self.scores[place], error) {
            Some(step) => step,
            None if mixed.recompute_budget >= 1.0 => {
                mixed.recompute_budget -= 1.0;
                rule(place, mixed.exact(&mut self.matrix, &[place])?[0], 0.0).unwrap_or(0.0)
            }
            None => {
                self.scores = mixed.exact(&mut self.matrix, &(0..self.scores.len()).collect::<Vec<_>>())?;
                self.mixed = None;
                self.log = Default::default();
                self.shared = 0..0;
                self.seen.fill(0);
                self.diagonal_blocks.iter_mut().for_each(|square| square.0 = None);
                return self.step(place, rule);
            }
        };
        mixed.record(place, step);
        Ok(step)
    }
}

impl Representation for Scores<'_> {
    fn visit(&mut self, first: usize, rule: UpdateRule<'_>) -> Result<usize> {
        if first == 0 {
            let known = self.seen[0];
            self.log.0.drain(..known);
            self.log.1.drain(..known);
            self.seen.iter_mut().for_each(|seen| *seen -= known);
        }
        let len = self.scores.len();
        let logged = self.log.0.len();
        let block = first / BLOCK;
        if first.is_multiple_of(SPAN) {
            let span = first..len.min(first + SPAN);
            self.shared = self.seen[(span.end - 1) / BLOCK]..logged;
            self.catch_up(span, self.shared.clone())?;
        }
        let places = first..len.min(first + BLOCK);
        let slot = block.min(self.diagonal_blocks.len() - 1);
        self.catch_up(places.clone(), (self.seen[block]..self.shared.start).chain(self.shared.end..logged))?;
        for place in places.clone() {
            let size = self.step(place, rule)?;
            if size != 0.0 {
                if self.diagonal_blocks[slot].0.replace(first) != Some(first) {
                    self.diagonal_blocks[slot].1 = self.diagonal_block(places.clone())?;
                }
                let values = &self.diagonal_blocks[slot].1[(place - first) * BLOCK..];
                self.scores[places.clone()].iter_mut().zip(values).for_each(|(score, value)| *score += size * value);
                self.log.extend([(place, size)]);
            }
        }
        self.seen[block] = self.log.0.len();
        Ok(places.end)
    }
}
