//! Working set selection.
//!
//! The very worst KKT violators tend to be neighbours. Moving a few of them then satisfies the rest, and
//! the round does little. So violators are sampled at random, the worse the likelier (Duffield, Lund and
//! Thorup, "Priority sampling", 2007), and from a wider range while few of those sampled move.

use pulp::Arch;

use super::active::{CHOSEN, Extremes, FALLS, FREE, RISES, SECOND_GROUP, Subset};
use crate::vectorized;

/// The last working set, and memory for choosing the next.
#[derive(Debug, Default)]
pub struct Selector {
    /// The variables of the last working set, newest first.
    previous: Vec<usize>,
    /// How far the sampled range goes beyond [`LEAST_RANGE`].
    widening: f32,
    /// The samples drawn so far. Their count is their only seed, so a solve can be repeated.
    samples: u32,
    keys: Vec<u64>,
    candidates: Vec<u64>,
}

/// The key of a variable that may not be chosen.
const INELIGIBLE: u64 = u64::MAX;

/// Sampling takes in at least the violators within this share of the gap from the worst.
const LEAST_RANGE: f32 = 0.45;

/// It widens while less than this share of a working set moves.
const WANTED_SHARE: f32 = 0.33;

impl Selector {
    /// Notes that `moved` variables of the last working set moved.
    pub fn adapt(&mut self, moved: usize) {
        let shortfall = WANTED_SHARE - moved as f32 / self.previous.len().max(1) as f32;
        self.widening = (self.widening + shortfall).clamp(0.0, 1.0 - LEAST_RANGE);
    }

    /// About `size` places in `active`: group 0 and then group 1, each ascending.
    pub fn choose(&mut self, active: &mut Subset, extremes: &[Extremes], size: usize, arch: Arch) -> Vec<usize> {
        let mut chosen: Vec<usize> = Vec::with_capacity(size);
        if active.len() <= size {
            chosen.extend(0..active.len());
        } else {
            // Without some of the free variables, successive sets would undo each other's work.
            let places = self.previous.iter().filter_map(|index| active.variables.binary_search(index).ok());
            let kept: Vec<usize> = places.filter(|&place| active.states[place] & FREE == FREE).take(size / 2).collect();
            for &place in &kept {
                active.states[place] |= CHOSEN;
            }
            let ends =
                (0..).zip(extremes).filter(|(_, extremes)| extremes.gap() > 0.0).flat_map(|(group, extremes)| {
                    let scale = (extremes.gap() * f64::from(LEAST_RANGE + self.widening)).recip();
                    [(RISES, extremes.max_up, -scale), (FALLS, extremes.min_low, scale)]
                        .map(|end| (group * SECOND_GROUP, end))
                });
            let ends: Vec<_> = ends.collect();
            for (done, &(group, (direction, best, scale))) in ends.iter().enumerate() {
                self.keys.resize(active.len(), 0);
                self.samples = self.samples.wrapping_add(1);
                let seed = scramble(self.samples);
                vectorized(
                    arch,
                    #[inline(always)]
                    || rank(&mut self.keys, &active.residuals, &active.states, (direction, group), (best, scale), seed),
                );
                let count = (size - kept.len()).saturating_sub(chosen.len()).div_ceil(ends.len() - done);
                for &key in self.smallest(count.max(1)) {
                    chosen.push(key as u32 as usize);
                    active.states[key as u32 as usize] |= CHOSEN;
                }
            }
            chosen.extend(kept);
            for &place in &chosen {
                active.states[place] &= !CHOSEN;
            }
        }
        self.previous = chosen.iter().map(|&place| active.variables[place]).collect();
        chosen.sort_unstable_by_key(|&place| (u64::from(active.states[place] & SECOND_GROUP) << 32) | place as u64);
        chosen
    }

    /// Up to `count` of the smallest keys. A threshold guessed from a sample first cuts the
    /// candidates down to not many more; a poor guess only makes the working set smaller.
    fn smallest(&mut self, count: usize) -> &[u64] {
        const STEP: usize = 17;
        let rank = count * 3 / (2 * STEP) + 4;
        let mut threshold = INELIGIBLE - 1;
        self.candidates.clear();
        self.candidates.extend(self.keys.iter().step_by(STEP));
        if rank < self.candidates.len() {
            threshold = threshold.min(*self.candidates.select_nth_unstable(rank).1);
        }
        self.candidates.clear();
        for keys in self.keys.chunks(256) {
            let (mut passed, mut found) = ([0; 256], 0);
            for &key in keys {
                passed[found % 256] = key;
                found += usize::from(key <= threshold);
            }
            self.candidates.extend_from_slice(&passed[..found]);
        }
        if count < self.candidates.len() {
            self.candidates.select_nth_unstable(count);
            self.candidates.truncate(count);
        }
        &self.candidates
    }
}

/// A multiplicative hash, which vectorises.
#[inline(always)]
fn scramble(value: u32) -> u32 {
    let mixed = value.wrapping_mul(0x9E37_79B1);
    (mixed ^ (mixed >> 15)).wrapping_mul(0x85EB_CA6B)
}

/// Each key holds a variable's priority, above its place. The worst violators come first, then those
/// within a distance of 1 in random order, and then the others by distance.
#[inline(always)]
fn rank(
    keys: &mut [u64],
    residuals: &[f64],
    states: &[u8],
    (direction, group): (u8, u8),
    (best, scale): (f64, f64),
    seed: u32,
) {
    for (place, ((key, residual), state)) in keys.iter_mut().zip(residuals).zip(states).enumerate() {
        let distance = (((residual - best) * scale) as f32).abs();
        let uniform = (1 + (scramble(place as u32 ^ seed) >> 8) as i32) as f32;
        let weight = if distance == 0.0 { 1e9 } else { (1.0 - distance) * (1.0 - distance) };
        let priority = if distance < 0.999 { uniform / weight } else { 1e15 * distance };
        let is_eligible = state & (direction | SECOND_GROUP | CHOSEN) == direction | group;
        *key = if is_eligible { (u64::from(priority.to_bits()) << 32) | place as u64 } else { INELIGIBLE };
    }
}
