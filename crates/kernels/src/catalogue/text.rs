//! Kernels on strings. A letter is a Unicode scalar value.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use crate::form::feature_key;
use crate::maps::{GappedWords, NearWords, Vocabulary, binomial};
use crate::registry::{Domain, Fallback};
use crate::{AnyMap, Auto, Error, Form, Formula, Kernel, Param, Real, Result, Sample, declare_kernel};

/// The number of pairs of equal substrings of length `k`, one from each string
/// (Leslie, Eskin and Noble, "The spectrum kernel", 2002).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Spectrum {
    pub k: usize,
}

declare_kernel!("spectrum", "on strings: pairs of equal substrings of length k", Param::whole("k", 1, 256, 3));

#[typetag::serde(name = "spectrum")]
impl Kernel for Spectrum {
    fn form(&self) -> Form {
        let k = self.k;
        Form::text_features(move |text, features| {
            features.extend(text.windows(k).map(|word| (feature_key(0, word), 1.0)))
        })
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        Vocabulary::of(self.clone().into(), sample)
    }
}

/// Σ_d β_d × the number of positions at which both strings have the same substring of length
/// d, for d up to `degree` = D and β_d = 2 (D - d + 1) / (D (D + 1))
/// (Rätsch and Sonnenburg, "Accurate splice site detection for C. elegans", 2004).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WeightedDegree {
    pub degree: usize,
}

declare_kernel!(
    "weighted_degree",
    "on aligned strings: equal substrings of length 1 to degree at equal positions, short ones weighing more",
    Param::whole("degree", 1, 64, 3),
);

#[typetag::serde(name = "weighted_degree")]
impl Kernel for WeightedDegree {
    fn form(&self) -> Form {
        let degree = self.degree;
        Form::text_features(move |text, features| {
            for length in 1..=degree {
                let root = ((2 * (degree - length + 1)) as f64 / (degree * (degree + 1)) as f64).sqrt();
                features
                    .extend(text.windows(length).zip(0..).map(|(word, position)| (feature_key(position, word), root)));
            }
        })
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        Vocabulary::of(self.clone().into(), sample)
    }
}

/// Like [`Spectrum`], but a substring also counts for each word within `m` changed letters of
/// it, over an alphabet of `alphabet` letters
/// (Leslie and others, "Mismatch string kernels for discriminative protein classification", 2004).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mismatch {
    pub k: usize,
    pub m: usize,
    pub alphabet: Auto,
}

declare_kernel!(
    "mismatch",
    "on strings: words of length k within m changed letters of a substring of each",
    Param::whole("k", 1, 32, 3),
    Param::whole("m", 0, 32, 1),
    Param {
        name: "alphabet",
        domain: Domain::Whole(2, 1 << 20),
        fallback: Fallback::Auto(|sample| sample.alphabet().len().max(2) as f64),
    },
);

impl Mismatch {
    /// The number of words within `m` changes of both of two words that differ in `apart` places.
    fn shared_neighbours(&self, apart: usize) -> f64 {
        let letters = self.alphabet.get();
        let mut count = 0.0;
        // A word changes `agreed` places where the two agree. Where they differ it follows the
        // first in `first` places, the second in `second`, and neither in the rest.
        for agreed in 0..=self.k - apart {
            for first in 0..=apart {
                for second in (0..=apart - first).filter(|&second| agreed + apart - first.min(second) <= self.m) {
                    count += binomial(self.k - apart, agreed)
                        * (letters - 1.0).powi(agreed as i32)
                        * binomial(apart, first)
                        * binomial(apart - first, second)
                        * (letters - 2.0).powi((apart - first - second) as i32);
                }
            }
        }
        count
    }

    /// The kernel from features whose number does not grow with the alphabet (Kuksa, Huang and Pavlovic,
    /// "Scalable algorithms for string kernels with inexact matching", 2008); `None` if they are too many.
    ///
    /// Blank out j of the k places in every way. Two words that differ in d places then agree in
    /// C(k - d, j - d) of those ways, so weights w_j with Σ_j w_j C(k - d, j - d) = `shared[d]` give the kernel.
    fn by_blanked_words(&self, shared: &[f64]) -> Option<Form> {
        let (k, most) = (self.k, self.k.min(2 * self.m));
        if (0..=most).map(|blanks| binomial(k, blanks)).sum::<f64>() > 32.0 {
            return None;
        }
        let mut weights = vec![0.0; most + 1];
        for apart in (0..=most).rev() {
            let counted: f64 = (apart + 1..=most).map(|j| weights[j] * binomial(k - apart, j - apart)).sum();
            weights[apart] = shared[apart] - counted;
        }
        let mut masks = vec![0u64];
        let mut parts = Vec::new();
        for weight in weights {
            let own = masks.clone();
            let features = Form::text_features(move |text, features| {
                let mut kept = Vec::with_capacity(k);
                for word in text.windows(k) {
                    for &mask in &own {
                        kept.clear();
                        kept.extend((0..k).filter(|place| mask >> place & 1 == 0).map(|place| word[place]));
                        features.push((feature_key(mask, &kept), 1.0));
                    }
                }
            });
            parts.extend((weight != 0.0).then(|| features.map(&Times(weight))));
            // Each mask gains one more blank, above those that it has.
            let longer =
                |&mask: &u64| (0..k).filter(move |place| mask >> place == 0).map(move |place| mask | 1 << place);
            masks = masks.iter().flat_map(longer).collect();
        }
        Some(Form::Sum(parts))
    }
}

#[derive(Clone)]
struct Times(f64);

impl Formula for Times {
    #[inline(always)]
    fn at<T: Real>(&self, count: T) -> T {
        count * self.0
    }
}

#[typetag::serde(name = "mismatch")]
impl Kernel for Mismatch {
    fn form(&self) -> Form {
        let k = self.k;
        let shared: Vec<f64> = (0..=k).map(|apart| self.shared_neighbours(apart)).collect();
        if let Some(form) = self.by_blanked_words(&shared) {
            return form;
        }
        Form::text(move |s, t| {
            // Slide a window down each diagonal, with a bit for each of its mismatches.
            let diagonal = |s: &[char], t: &[char]| {
                let (mut window, mut apart, mut sum) = (0u64, 0, 0.0);
                for (place, (a, b)) in s.iter().zip(t).enumerate() {
                    window = window << 1 | u64::from(a != b);
                    apart = apart + (window & 1) - (window >> k & 1);
                    sum += if place + 1 >= k { shared[apart as usize] } else { 0.0 };
                }
                sum
            };
            let below: f64 = (0..s.len()).map(|start| diagonal(&s[start..], t)).sum();
            (1..t.len()).fold(below, |sum, start| sum + diagonal(s, &t[start..]))
        })
    }

    fn check(&self, sample: &Sample<'_>) -> Result<()> {
        let (found, given) = (sample.alphabet().len(), self.alphabet.get());
        if found as f64 > given {
            let problem =
                format!("the strings use {found} letters but `alphabet` is {given}; raise it or leave it out");
            return Err(Error::invalid("mismatch", problem));
        }
        Ok(())
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        // Words over letters that never occur are neighbours too, so they need coordinates.
        let used = sample.alphabet();
        let unused = ('!'..=char::MAX).filter(|letter| !used.contains(letter));
        let letters = used.iter().copied().chain(unused).take(self.alphabet.get() as usize).collect();
        AnyMap::checked(NearWords { k: self.k, m: self.m, letters }, sample)
    }
}

/// Common subsequences of length `k`, each weighted by `decay` to the power of the lengths that
/// it spans in the two strings (Lodhi and others, "Text classification using string kernels", 2002).
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subsequence {
    pub k: usize,
    pub decay: f64,
}

declare_kernel!(
    "subsequence",
    "on strings: common subsequences of length k, weighted by decay^(lengths spanned)",
    Param::whole("k", 1, 32, 2),
    Param::new("decay", Domain::Fraction, 0.5),
);

#[typetag::serde(name = "subsequence")]
impl Kernel for Subsequence {
    fn form(&self) -> Form {
        thread_local!(static TABLE: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) });
        let Self { k, decay } = *self;
        Form::text(move |s, t| {
            TABLE.with_borrow_mut(|table| {
                // Row p of the table is Lodhi's K'_p for the letters of s so far and each prefix of t.
                let width = t.len() + 1;
                table.clear();
                table.resize(k * width, 0.0);
                table[..width].fill(1.0);
                let mut sum = 0.0;
                for letter in s {
                    let matched =
                        |other: &char, shorter: f64| if letter == other { decay * decay * shorter } else { 0.0 };
                    sum += t
                        .iter()
                        .zip(&table[(k - 1) * width..])
                        .map(|(other, &shorter)| matched(other, shorter))
                        .sum::<f64>();
                    for p in (1..k).rev() {
                        let (shorter, current) = table[(p - 1) * width..].split_at_mut(width);
                        let mut running = 0.0;
                        for ((other, &shorter), current) in t.iter().zip(&*shorter).zip(&mut current[1..]) {
                            running = decay * running + matched(other, shorter);
                            *current = decay * *current + running;
                        }
                    }
                }
                sum
            })
        })
    }

    fn feature_map(&self, sample: &Sample<'_>) -> Result<AnyMap> {
        let letters = sample.alphabet().into_iter().collect();
        AnyMap::checked(GappedWords { k: self.k, decay: self.decay, letters }, sample)
    }
}
