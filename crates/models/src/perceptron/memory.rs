//! The two ways to hold a perceptron's function while it is trained.

use std::ops::Range;

use faer::ColRef;
use mercer_gram::{Gram, Submatrix};
use mercer_kernels::{Data, Row, RowBuf};
use mercer_solvers::dense::dot;

use crate::Result;

/// The function so far, without its intercept, at the rows in their order of training.
pub trait Memory {
    /// Takes rows `first..` in turn, as many as suit it, adding `step(place, score)` times each to
    /// the function. Returns the next place.
    fn visit(&mut self, first: usize, step: &mut dyn FnMut(usize, f64) -> f64) -> Result<usize>;
}

/// A weight for each feature.
pub struct Weights<'a> {
    pub data: Data<'a>,
    pub order: &'a [usize],
    pub weights: Vec<f64>,
}

impl Memory for Weights<'_> {
    fn visit(&mut self, first: usize, step: &mut dyn FnMut(usize, f64) -> f64) -> Result<usize> {
        let mut buffer = RowBuf::default();
        for (place, &index) in self.order.iter().enumerate().skip(first) {
            let row = self.data.row(index, &mut buffer);
            let score = match row {
                Row::Dense(values) => dot(ColRef::from_slice(values), ColRef::from_slice(&self.weights)),
                _ => row.entries().map(|(column, value)| value * self.weights[column]).sum(),
            };
            let size = step(place, score);
            if size != 0.0 {
                row.entries().for_each(|(column, value)| self.weights[column] += size * value);
            }
        }
        Ok(self.order.len())
    }
}

/// Every row's score. A block of rows catches up on all mistakes since its last visit in one
/// product, and then follows its own one by one.
pub struct Scores<'g> {
    matrix: Submatrix<'g>,
    scores: Vec<f64>,
    /// The places and steps of the mistakes that some block has yet to see.
    log: (Vec<usize>, Vec<f64>),
    /// For each block, how many of those it has seen.
    seen: Vec<usize>,
    /// The mistakes that the current span of blocks took in together.
    shared: Range<usize>,
    /// Each block's own kernel values, once they were needed. The blocks past these share the last.
    squares: Vec<(Option<usize>, Vec<f64>)>,
}

const BLOCK: usize = 128;
/// So many rows catch up in one product, which is then large enough to share among threads.
pub const SPAN: usize = 16 * BLOCK;
const SQUARE_BYTES: usize = BLOCK * BLOCK * size_of::<f64>();

impl<'g> Scores<'g> {
    /// The most memory that `len` rows can put to use.
    pub fn useful_memory(gram: &Gram<'_>, len: usize) -> usize {
        Submatrix::useful_memory(gram, len).saturating_add(4 * Self::most_squares(len) * SQUARE_BYTES)
    }

    fn most_squares(len: usize) -> usize {
        len.div_ceil(BLOCK).min(512)
    }

    /// The rows of `order`, which start with these scores. It keeps at most `allowance` bytes.
    pub fn new(gram: &'g Gram<'g>, order: &[usize], scores: Vec<f64>, allowance: usize) -> Self {
        let squares = Self::most_squares(order.len()).min(allowance / 4 / SQUARE_BYTES).max(1);
        Self {
            matrix: Submatrix::new(gram, order.to_vec(), allowance.saturating_sub(squares * SQUARE_BYTES)),
            scores,
            log: Default::default(),
            seen: vec![0; order.len().div_ceil(BLOCK)],
            shared: 0..0,
            squares: vec![(None, Vec::new()); squares],
        }
    }
}

impl Memory for Scores<'_> {
    fn visit(&mut self, first: usize, step: &mut dyn FnMut(usize, f64) -> f64) -> Result<usize> {
        if first == 0 {
            let known = self.seen[0];
            self.log.0.drain(..known);
            self.log.1.drain(..known);
            self.seen.iter_mut().for_each(|seen| *seen -= known);
        }
        let (len, (rows, steps)) = (self.scores.len(), &self.log);
        if first.is_multiple_of(SPAN) {
            let span = first..len.min(first + SPAN);
            self.shared = self.seen[(span.end - 1) / BLOCK]..rows.len();
            let (rows, steps) = (&rows[self.shared.clone()], &steps[self.shared.clone()]);
            self.matrix.add_product_f64(&span.clone().collect::<Vec<_>>(), rows, steps, &mut self.scores[span])?;
        }
        let places: Vec<usize> = (first..len.min(first + BLOCK)).collect();
        let (scores, seen) = (&mut self.scores[first..][..places.len()], &mut self.seen[first / BLOCK]);
        let slot = (first / BLOCK).min(self.squares.len() - 1);
        let (owner, square) = &mut self.squares[slot];
        let unseen = (*seen..self.shared.start).chain(self.shared.end..rows.len());
        let (rows, steps): (Vec<usize>, Vec<f64>) = unseen.map(|entry| (rows[entry], steps[entry])).unzip();
        self.matrix.add_product_f64(&places, &rows, &steps, scores)?;
        for (offset, &place) in places.iter().enumerate() {
            let size = step(place, scores[offset]);
            if size != 0.0 {
                if owner.replace(first) != Some(first) {
                    square.resize(BLOCK * BLOCK, 0.0);
                    self.matrix.block_f64(&places, square, BLOCK)?;
                }
                scores.iter_mut().zip(&square[offset * BLOCK..]).for_each(|(score, value)| *score += size * value);
                self.log.extend([(place, size)]);
            }
        }
        *seen = self.log.0.len();
        Ok(first + places.len())
    }
}
