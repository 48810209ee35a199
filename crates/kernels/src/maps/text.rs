//! The feature maps of the string kernels. Each has coordinates for the words or letters of
//! the strings that it was built on, and ignores others.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::within_limit;
use crate::engine::text_features;
use crate::form::{FeaturesFn, Measure};
use crate::registry::{Domain, Kind};
use crate::{
    AnyKernel, AnyMap, Error, FeatureMap, Form, Param, Result, Row, RowBuf, Sample, Shape, Spare, declare_map,
};

const K: Param = Param::required("k", Domain::Whole(1, 32));
const LETTERS: Param = Param::required("letters", Domain::Text);

/// The features of a kernel made by [`Form::text_features`], one column for each key seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Vocabulary {
    kernel: AnyKernel,
    keys: Vec<u64>,
    #[serde(skip)]
    extract: OnceLock<Option<Arc<FeaturesFn>>>,
}

declare_map!(
    "vocabulary",
    "a string kernel's features, one column for each of the keys",
    Param::required("kernel", Domain::Part(Kind::Kernel)),
    Param::required("keys", Domain::List(&Domain::Whole(0, u64::MAX))),
);

impl Vocabulary {
    /// The map for the features that occur in `sample`.
    pub fn of(kernel: AnyKernel, sample: &Sample<'_>) -> Result<AnyMap> {
        let mut map = Self { kernel, keys: Vec::new(), extract: OnceLock::new() };
        let mut keys = BTreeSet::new();
        sample.each_row(|row, _| keys.extend(map.features(row).iter().map(|feature| feature.0)));
        // Strings too short to have a feature still get one column, of zeros.
        map.keys = if keys.is_empty() { vec![0] } else { keys.into_iter().collect() };
        AnyMap::checked(map, sample)
    }

    fn extract(&self) -> Option<&FeaturesFn> {
        let find = || {
            if let Form::Measure(Measure::TextFeatures(extract)) = self.kernel.form() { Some(extract) } else { None }
        };
        self.extract.get_or_init(find).as_deref()
    }

    fn features(&self, row: Row<'_>) -> Vec<(u64, f64)> {
        let mut features = Vec::new();
        if let Some(extract) = self.extract() {
            text_features(extract, &row.text().chars().collect::<Vec<_>>(), &mut features);
        }
        features
    }
}

impl std::fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Vocabulary({}, {} keys)", self.kernel, self.keys.len())
    }
}

#[typetag::serde(name = "vocabulary")]
impl FeatureMap for Vocabulary {
    fn width(&self, input: Shape) -> Result<usize> {
        input.require_text()?;
        if self.extract().is_none() || !self.keys.is_sorted() {
            return Err(Error::invalid("vocabulary", "it needs a kernel made of text features, and ascending keys"));
        }
        Ok(self.keys.len())
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        out.start(self.keys.len(), true);
        for (key, value) in self.features(row) {
            if let Ok(column) = self.keys.binary_search(&key) {
                out.set(column, value);
            }
        }
    }
}

/// The number of words of length `k`. Strings without any letter get one column, of zeros.
fn word_count(letters: &str, k: usize) -> f64 {
    (letters.chars().count().max(1) as f64).powi(k as i32)
}

/// For each word of length `k` over `letters`, the substrings within `m` changes of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NearWords {
    pub k: usize,
    pub m: usize,
    pub letters: String,
}

declare_map!(
    "near_words",
    "for each word of length k over the letters, the substrings within m changes of it",
    K,
    Param::required("m", Domain::Whole(0, 32)),
    LETTERS,
);

#[typetag::serde(name = "near_words")]
impl FeatureMap for NearWords {
    fn width(&self, input: Shape) -> Result<usize> {
        input.require_text()?;
        within_limit(word_count(&self.letters, self.k))
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        fn count_near(rest: &[char], letters: &[char], prefix: usize, changes: usize, counts: &mut [f64]) {
            let Some((next, rest)) = rest.split_first() else { return counts[prefix] += 1.0 };
            for (digit, letter) in letters.iter().enumerate() {
                if let Some(changes) = changes.checked_sub(usize::from(letter != next)) {
                    count_near(rest, letters, prefix * letters.len() + digit, changes, counts);
                }
            }
        }
        let [text, letters] = [row.text(), &self.letters].map(|text| text.chars().collect::<Vec<_>>());
        out.start(word_count(&self.letters, self.k) as usize, false);
        text.windows(self.k).for_each(|word| count_near(word, &letters, 0, self.m, out.values_mut()));
    }
}

/// For each word of length `k` over `letters`, the sum of decay^span over its occurrences as a
/// subsequence.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GappedWords {
    pub k: usize,
    pub decay: f64,
    pub letters: String,
}

declare_map!(
    "gapped_words",
    "for each word of length k over the letters, decay^span summed over its occurrences with gaps",
    K,
    Param::required("decay", Domain::Fraction),
    LETTERS,
);

#[typetag::serde(name = "gapped_words")]
impl FeatureMap for GappedWords {
    fn width(&self, input: Shape) -> Result<usize> {
        input.require_text()?;
        within_limit(word_count(&self.letters, self.k))
    }

    fn apply(&self, row: Row<'_>, out: &mut RowBuf, _: &mut Spare) {
        let base = word_count(&self.letters, 1) as usize;
        // `open[p]` weighs each word of length p by the span from its start to the current letter.
        let mut open: Vec<Vec<f64>> = (0..=self.k).map(|length| vec![0.0; base.pow(length as u32)]).collect();
        open[0][0] = 1.0;
        for next in row.text().chars() {
            let digit = self.letters.chars().position(|letter| letter == next);
            for length in (1..=self.k).rev() {
                let (shorter, longer) = open[length - 1..].split_at_mut(1);
                if length < self.k {
                    longer[0].iter_mut().for_each(|weight| *weight *= self.decay);
                }
                if let Some(digit) = digit {
                    for (prefix, weight) in shorter[0].iter().enumerate() {
                        longer[0][prefix * base + digit] += self.decay * weight;
                    }
                }
            }
        }
        out.fill(open[self.k].iter().copied());
    }
}
