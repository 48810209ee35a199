//! How many different values a column has, in bounded memory.

use foldhash::HashMap;

/// Up to this many values are counted exactly.
const CAPACITY: usize = 512;

/// Distinct sampling (Gibbons, 2001): counts every occurrence of the values whose hash ends in
/// `level` zero bits, and raises the level when those are too many. The order of the values does
/// not matter.
#[derive(Debug, Clone, Default)]
pub(super) struct Distinct {
    counts: HashMap<u64, usize>,
    level: u32,
}

/// SplitMix64's finaliser, a bijection that is the same on every platform.
#[inline]
fn mix(key: u64) -> u64 {
    let key = key.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let key = (key ^ (key >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let key = (key ^ (key >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    key ^ (key >> 31)
}

impl Distinct {
    #[inline]
    fn add(&mut self, key: u64, times: usize) {
        if self.level > 0 && mix(key).trailing_zeros() < self.level {
            return;
        }
        *self.counts.entry(key).or_default() += times;
        while self.counts.len() > CAPACITY {
            self.level += 1;
            self.counts.retain(|&key, _| mix(key).trailing_zeros() >= self.level);
        }
    }

    #[inline]
    pub fn add_number(&mut self, value: f64, times: usize) {
        self.add((value + 0.0).to_bits(), times);
    }

    pub fn add_text(&mut self, text: &str, times: usize) {
        self.add(u64::from(crc32fast::hash(text.as_bytes())), times);
    }

    /// The number of different values: exact while they are few, and then within about a tenth.
    pub fn count(&self) -> usize {
        self.counts.len() << self.level
    }

    /// The different values as a share of all; exactly 1 if none repeats.
    pub fn share(&self) -> f64 {
        self.counts.len().max(1) as f64 / self.counts.values().sum::<usize>().max(1) as f64
    }

    /// The number of different values, if there are `total` in all.
    pub fn count_among(&self, total: usize) -> usize {
        (self.share() * total as f64).round() as usize
    }

    /// The numbers, if they are few enough to have all been kept.
    pub fn numbers(&self) -> Option<Vec<f64>> {
        (self.level == 0).then(|| self.counts.keys().map(|&bits| f64::from_bits(bits)).collect())
    }

    pub fn bytes(&self) -> usize {
        17 * self.counts.capacity()
    }
}
