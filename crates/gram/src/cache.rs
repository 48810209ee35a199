//! The kernel cache: whole columns of a submatrix, of which the least recently used is evicted first.

use mercer_kernels::Float;
use mercer_kernels::engine::zeroed;

use crate::engine::{Block, Buffers, Engine, add_scaled_rows};
use crate::gram::Source;
use crate::{Compute, Error, Gram, Result, Reuse};

/// Once this share of very costly columns is wanted, the rest are computed too. By symmetry the whole
/// matrix costs only half of its entries, which is little more than was asked for.
const COMPLETED_SHARE: f64 = 0.4;

/// Past this many bytes, a column that is not very costly is kept only once doing without it has cost
/// [`ADMISSION_COLUMNS`] whole columns. Most never do, and touching fresh memory takes longer than computing them.
const EAGER_BYTES: usize = 128 << 20;
const ADMISSION_COLUMNS: usize = 5;

/// Columns of K[rows, rows], each in a slot.
///
/// Values lie band by band of `height` rows, then slot by slot, so that one task owns all that one
/// band needs: entry (row, slot) is at `slot * height + row % height` in band `row / height`.
pub(crate) struct Cache<'g, T> {
    engine: Engine<'g, T>,
    compute: &'g Compute,
    rows: Vec<usize>,
    /// The rows of each band, packed on first use.
    blocks: Vec<Block<T>>,
    values: Vec<T>,
    /// The rows in a band.
    height: usize,
    capacity: usize,
    is_very_costly: bool,
    /// How many entries of each column were wanted while it was not held.
    misses: Vec<usize>,
    slots: Vec<Option<usize>>,
    /// For each slot in use, its column and when that was last asked for.
    owners: Vec<(usize, u64)>,
    clock: u64,
}

impl<'g, T: Float> Cache<'g, T> {
    /// An empty cache of at most `allowance` bytes; `None` if that holds no column.
    pub fn new(gram: &'g Gram<'g>, rows: &[usize], allowance: usize) -> Option<Self> {
        let Source::Computed(engine) = (allowance > 0).then(|| gram.source::<T>())? else { return None };
        let (len, height) = (rows.len(), engine.plan.block_len());
        let capacity = (allowance / size_of::<T>() / len.next_multiple_of(height)).min(len);
        (capacity > 0).then(|| Self {
            engine,
            compute: gram.compute(),
            rows: rows.to_vec(),
            blocks: Vec::new(),
            values: zeroed(capacity * len.next_multiple_of(height)),
            height,
            capacity,
            is_very_costly: gram.is_worth(Reuse::Always),
            misses: vec![0; len],
            slots: vec![None; len],
            owners: Vec::new(),
            clock: 0,
        })
    }

    /// The number of columns held.
    pub fn len(&self) -> usize {
        self.owners.len()
    }

    pub fn holds(&self, column: usize) -> bool {
        self.slots[column].is_some()
    }

    /// Writes those rows of K[indices, indices] whose columns it holds, `stride` values apart.
    pub fn read(&self, indices: &[usize], out: &mut [T], stride: usize) {
        let offset = |&row: &usize| row / self.height * self.capacity * self.height + row % self.height;
        let offsets: Vec<usize> = indices.iter().map(offset).collect();
        let tasks = indices.chunks(64).zip(out.chunks_mut(64 * stride));
        self.compute.map(50.0 * (indices.len() * indices.len()) as f64, tasks, |(columns, out)| {
            for (out, &column) in out.chunks_mut(stride).zip(columns) {
                if let Some(slot) = self.slots[column] {
                    let column = &self.values[slot * self.height..];
                    out.iter_mut().zip(&offsets).for_each(|(value, &offset)| *value = column[offset]);
                }
            }
        });
    }

    /// Computes those of `columns` that are worth keeping, given that `rows` entries of each are wanted.
    pub fn fetch(&mut self, columns: &[usize], rows: usize) -> Result<()> {
        self.clock += 1;
        let mut missing = Vec::new();
        for &column in columns {
            match self.slots[column] {
                Some(slot) => self.owners[slot].1 = self.clock,
                None => missing.push(column),
            }
        }
        missing.sort_unstable();
        missing.dedup();
        missing.iter().for_each(|&column| self.misses[column] += rows);
        if !self.is_very_costly {
            let mut room = self.len()..EAGER_BYTES / size_of::<T>() / self.rows.len();
            missing
                .retain(|&column| self.misses[column] >= ADMISSION_COLUMNS * self.rows.len() || room.next().is_some());
        }
        // For a few rows, whole columns pay only in a batch, and never if others must be evicted.
        let is_broad = 4 * rows > self.rows.len();
        if missing.is_empty() || !is_broad && rows * missing.len() <= 4 * self.rows.len() {
            return Ok(());
        }
        let may_complete = self.is_very_costly && self.capacity == self.rows.len();
        if may_complete && (self.len() + missing.len()) as f64 >= COMPLETED_SHARE * self.rows.len() as f64 {
            return self.complete();
        }
        let mut vacant: Vec<usize> = (self.len()..self.capacity).take(missing.len()).collect();
        if is_broad && vacant.len() < missing.len() {
            let mut stale: Vec<usize> = (0..self.len()).filter(|&slot| self.owners[slot].1 < self.clock).collect();
            stale.sort_by_key(|&slot| self.owners[slot].1);
            stale.truncate(missing.len() - vacant.len());
            stale.iter().for_each(|&slot| self.slots[self.owners[slot].0] = None);
            vacant.extend(stale);
        }
        missing.truncate(vacant.len());
        missing.iter().zip(&vacant).for_each(|(&column, &slot)| self.assign(column, slot));
        if self.blocks.is_empty() {
            self.blocks = Block::all(self.engine, &self.rows, self.compute);
        }
        let (engine, height, rows) = (self.engine, self.height, self.in_gram(&missing));
        let work = engine.plan.cost * (rows.len() * self.rows.len()) as f64;
        let tasks = self.blocks.iter().zip(self.values.chunks_mut(self.capacity * height));
        let filled = self.compute.try_map(work, tasks, |(block, values)| {
            Buffers::local(|buffers| {
                engine.each_tile(&rows, block, buffers, &mut |first, tile, _| {
                    for (from, &slot) in tile.chunks(block.stride()).zip(&vacant[first..]) {
                        values[slot * height..][..from.len()].copy_from_slice(from);
                    }
                });
            });
            Ok(())
        });
        filled.map(drop)
    }

    /// Computes every column that there is room for.
    pub fn fetch_all(&mut self) -> Result<()> {
        self.misses.fill(ADMISSION_COLUMNS * self.rows.len());
        self.fetch(&(0..self.rows.len()).collect::<Vec<_>>(), self.rows.len())
    }

    fn in_gram(&self, indices: &[usize]) -> Vec<usize> {
        indices.iter().map(|&index| self.rows[index]).collect()
    }

    fn assign(&mut self, column: usize, slot: usize) {
        self.owners.resize(self.len().max(slot + 1), (0, 0));
        (self.owners[slot], self.slots[column]) = ((column, self.clock), Some(slot));
    }

    /// Computes every missing column, and of those only the entries whose mirror image is not at hand.
    fn complete(&mut self) -> Result<()> {
        let (engine, height, old_slots, held) = (self.engine, self.height, self.slots.clone(), self.len());
        let missing_in =
            |first: usize| (first..old_slots.len().min(first + height)).filter(|&row| old_slots[row].is_none());
        let missing: Vec<Vec<usize>> =
            (0..old_slots.len()).step_by(height).map(|first| missing_in(first).collect()).collect();
        missing.iter().flatten().zip(held..).for_each(|(&column, slot)| self.assign(column, slot));
        let (rows, compute) = (missing.iter().map(|band| self.in_gram(band)).collect::<Vec<_>>(), self.compute);
        self.blocks = Vec::new();
        let work = engine.plan.cost * ((old_slots.len() - held) as f64).powi(2);
        let blocks = compute.map(work, &rows, |rows| (!rows.is_empty()).then(|| Block::new(engine, rows)));

        // Piece (a, b) is where band a meets the missing columns of band b. A task owns a piece and its mirror.
        let (mut known, mut pieces) = (Vec::new(), Vec::new());
        for band in self.values.chunks_mut(self.capacity * height) {
            let (old, mut rest) = band.split_at_mut(held * height);
            known.push(&*old);
            pieces.push(missing.iter().map(|new| rest.split_off_mut(..new.len() * height)).collect::<Vec<_>>());
        }
        let pairs = (0..missing.len()).flat_map(|a| (0..=a).map(move |b| (a, b)));
        let tasks: Vec<_> = pairs.map(|(a, b)| (a, b, pieces[a][b].take(), pieces[b][a].take())).collect();
        let filled = compute.try_map(work, tasks, |(a, b, piece, mirror)| {
            let (piece, mirror) = (piece.unwrap_or_default(), mirror.unwrap_or_default());
            for (piece, own, other) in [(&mut *piece, a, b), (&mut *mirror, b, a)] {
                for (place, slot) in old_slots[own * height..].iter().take(height).enumerate() {
                    let Some(from) = slot.map(|slot| &known[other][slot * height..][..height]) else { continue };
                    piece
                        .chunks_mut(height)
                        .zip(&missing[other])
                        .for_each(|(to, column)| to[place] = from[column % height]);
                }
            }
            let Some(block) = &blocks[a] else { return Ok(()) };
            let (places, stride) = (missing[a].iter().map(|row| row % height).collect::<Vec<_>>(), block.stride());
            Buffers::local(|buffers| {
                engine.each_tile(&rows[b], block, buffers, &mut |first, tile, _| {
                    for (to, from) in piece[first * height..].chunks_mut(height).zip(tile.chunks(stride)) {
                        places.iter().zip(from).for_each(|(&place, &value)| to[place] = value);
                    }
                    for (column, to) in mirror.chunks_mut(height).enumerate() {
                        let from = tile[column..].iter().step_by(stride);
                        missing[b][first..].iter().zip(from).for_each(|(row, &value)| to[row % height] = value);
                    }
                });
            });
            Ok::<_, Error>(())
        });
        filled.map(drop)
    }

    /// `out += K[rows, columns] * weights` over the columns that it holds. Returns the others with
    /// their weights. `rows` must ascend.
    pub fn add_product(
        &self,
        mut rows: &[usize],
        columns: &[usize],
        weights: &[f64],
        mut out: &mut [f64],
    ) -> (Vec<usize>, Vec<f64>) {
        let (mut held, mut others) = (Vec::new(), (Vec::new(), Vec::new()));
        for (&column, &weight) in columns.iter().zip(weights) {
            match self.slots[column] {
                Some(slot) => held.push((slot, weight)),
                None => others.extend([(column, weight)]),
            }
        }
        let (work, height, arch) = (8.0 * (rows.len() * held.len()) as f64, self.height, self.engine.arch);
        let tasks = self.values.chunks(self.capacity * height).enumerate().map(|(band, values)| {
            let count = ..rows.partition_point(|&row| row < (band + 1) * height);
            (values, rows.split_off(count).unwrap_or_default(), out.split_off_mut(count).unwrap_or_default())
        });
        self.compute.map(work, tasks, |(values, rows, out)| {
            if rows.len() * 12 < height {
                for (out, &row) in out.iter_mut().zip(rows) {
                    *out += held
                        .iter()
                        .map(|&(slot, weight)| weight * values[slot * height + row % height].widen())
                        .sum::<f64>();
                }
                return;
            }
            let first = rows[0] % height;
            let len = rows[rows.len() - 1] % height + 1 - first;
            let mut sums = aligned_vec::AVec::<f64>::from_iter(0, std::iter::repeat_n(0.0, len));
            add_scaled_rows(
                arch,
                held.iter().map(|&(slot, weight)| (&values[slot * height + first..], weight)),
                &mut sums,
            );
            out.iter_mut().zip(rows).for_each(|(out, &row)| *out += sums[row - rows[0]]);
        });
        others
    }
}
