//! Chooses the working set.

use pulp::Arch;

use super::active::{CHOSEN, Extremes, FALLS, FREE, RISES, SECOND_GROUP, Subset};
use crate::vectorized;

/// The last working set, and memory for choosing the next.
#[derive(Debug, Default)]
pub struct Selector {
    /// The variables of the last working set, newest first.
    previous: Vec<usize>,
    keys: Vec<u64>,
    candidates: Vec<u64>,
}

/// The key of a variable that may not be chosen.
const BARRED: u64 = u64::MAX;

impl Selector {
    /// About `size` places in `active`: group 0 and then group 1, each ascending.
    pub fn choose(&mut self, active: &mut Subset, extremes: &[Extremes], size: usize, arch: Arch) -> Vec<usize> {
        let mut chosen: Vec<usize> = Vec::with_capacity(size);
        if active.len() <= size {
            chosen.extend(0..active.len());
        } else {
            // Without some of the free variables, successive sets would undo each other's work.
            let places = self.previous.iter().filter_map(|index| active.variables.binary_search(index).ok());
            let kept: Vec<usize> = places.filter(|&place| active.states[place] & FREE == FREE).take(size / 2).collect();
            kept.iter().for_each(|&place| active.states[place] |= CHOSEN);
            let ends =
                (0..).zip(extremes).filter(|(_, extremes)| extremes.gap() > 0.0).flat_map(|(group, extremes)| {
                    let scale = extremes.gap().recip();
                    [(RISES, extremes.rising, -scale), (FALLS, extremes.falling, scale)]
                        .map(|end| (group * SECOND_GROUP, end))
                });
            let ends: Vec<_> = ends.collect();
            for (done, &(group, (direction, best, scale))) in ends.iter().enumerate() {
                self.keys.resize(active.len(), 0);
                vectorized(
                    arch,
                    #[inline(always)]
                    || rank(&mut self.keys, &active.residuals, &active.states, direction, group, best, scale),
                );
                let count = (size - kept.len()).saturating_sub(chosen.len()).div_ceil(ends.len() - done);
                for &key in self.smallest(count.max(1)) {
                    chosen.push(key as u32 as usize);
                    active.states[key as u32 as usize] |= CHOSEN;
                }
            }
            chosen.extend(kept);
            chosen.iter().for_each(|&place| active.states[place] &= !CHOSEN);
        }
        self.previous = chosen.iter().map(|&place| active.variables[place]).collect();
        chosen.sort_unstable_by_key(|&place| (u64::from(active.states[place] & SECOND_GROUP) << 32) | place as u64);
        chosen
    }

    /// Up to `count` of the smallest keys. A threshold guessed from a sample first cuts the
    /// candidates down to not many more; a poor guess only makes the working set smaller.
    fn smallest(&mut self, count: usize) -> &[u64] {
        const STEP: usize = 17;
        let (rank, mut threshold) = (count * 3 / (2 * STEP) + 4, BARRED - 1);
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

/// Each key holds a variable's distance from the worst violator, above its place.
#[inline(always)]
fn rank(keys: &mut [u64], residuals: &[f64], states: &[u8], direction: u8, group: u8, best: f64, scale: f64) {
    for (place, ((key, residual), state)) in keys.iter_mut().zip(residuals).zip(states).enumerate() {
        let distance = (((residual - best) * scale) as f32).abs();
        let is_eligible = state & (direction | SECOND_GROUP | CHOSEN) == direction | group;
        *key = if is_eligible { (u64::from(distance.to_bits()) << 32) | place as u64 } else { BARRED };
    }
}
