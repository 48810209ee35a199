//! Starts for the search that come from the data, whatever values the kernel was given.
//!
//! Each width is tried over the whole range in which it changes the kernel on these rows, and each
//! period at the peaks of the periodogram. Every trial gets the noise and amplitude that suit it.

use faer::Mat;
use mercer_kernels::{RowBuf, Sample, Spare};

use super::evidence::{Evidence, if_defined};
use super::hyperparameters::{Role, Space};
use super::periods;
use super::sample::median;
use super::search::Search;
use crate::{Result, Target};

/// The most starts that are proposed. A period gets one more, since its multiples screen about as well.
const STARTS: usize = 2;
/// The noises that are tried, as shares of the prior variance.
const NOISE_SHARES: [f64; 3] = [1.0, 0.03, 1e-4];
/// The prior variances that are tried for log-odds.
const ODDS_VARIANCES: [f64; 2] = [2.0, 30.0];

#[derive(Clone)]
struct Trial {
    point: Vec<f64>,
    log_likelihood: f64,
}

fn better(a: Trial, b: Trial) -> Trial {
    if b.log_likelihood > a.log_likelihood { b } else { a }
}

struct Screen<'a> {
    space: &'a Space,
    search: &'a Search<'a>,
    evidence: &'a Evidence<'a>,
    /// Whether a factor on all of the amplitudes is that factor on the kernel.
    is_homogeneous: bool,
}

/// The likeliest starts on the rows of `evidence`, best first.
pub(super) fn starts(search: &Search<'_>, evidence: &Evidence<'_>) -> Result<Vec<Vec<f64>>> {
    let space = search.space;
    let screen = Screen { space, search, evidence, is_homogeneous: is_homogeneous(space, evidence)? };
    let periods = space.places(Role::Period);
    let candidates = if periods.is_empty() { Vec::new() } else { periods::candidates(search)? };
    // Until the widths are right, no other parameter's effect can be seen.
    let is_width = |&place: &usize| [".gamma", ".length_scale"].iter().any(|end| space.free[place].name.ends_with(end));
    let (widths, others): (Vec<usize>, Vec<usize>) = space.places(Role::Shape).into_iter().partition(is_width);
    let mut groups: Vec<Vec<usize>> = periods.iter().chain(&widths).map(|&place| vec![place]).collect();
    // A list of length scales moves as one.
    let (scales, owner) = (space.places(Role::ColumnScale), |place: usize| space.free[place].name.split('[').next());
    groups.extend(scales.chunk_by(|&a, &b| owner(a) == owner(b)).map(<[usize]>::to_vec));
    groups.extend(others.iter().map(|&place| vec![place]));
    // A period may show only once the widths are right.
    groups.extend(periods.iter().filter(|_| space.kernel_names().len() > 3).map(|&place| vec![place]));

    let mut best = screen.balanced(space.start())?;
    let (given, mut peaks) = (best.log_likelihood, Vec::new());
    for group in groups {
        let points = match space.free[group[0]].role {
            Role::Period => candidates
                .iter()
                .map(|own| screen.moved(&best.point, &group, own.ln() - best.point[group[0]]))
                .collect(),
            Role::ColumnScale => screen.widths(&screen.by_spread(&best.point, &group), &group)?,
            _ => screen.widths(&best.point, &group)?,
        };
        let trials = points.into_iter().map(|point| screen.balanced(point)).collect::<Result<Vec<_>>>()?;
        let height = |place: usize| trials.get(place).map_or(f64::NEG_INFINITY, |trial: &Trial| trial.log_likelihood);
        let is_peak = |&place: &usize| {
            periods.contains(&group[0]) || height(place) >= height(place + 1).max(height(place.wrapping_sub(1)))
        };
        let mut own: Vec<Trial> = (0..trials.len()).filter(is_peak).map(|place| trials[place].clone()).collect();
        own.sort_by(|a, b| b.log_likelihood.total_cmp(&a.log_likelihood));
        // Each group's best is carried on to the next, and its other peaks are rivals.
        let mut own = own.into_iter();
        // Where nothing fits, the best is a chance extreme, from which other parameters could not recover.
        match own.next() {
            Some(trial) if trial.log_likelihood > best.log_likelihood + 1.0 => best = trial,
            // It is a rival only if no other start has been found.
            trial => peaks.extend(trial.filter(|_| best.log_likelihood == given)),
        }
        peaks.extend(own);
    }
    peaks.sort_by(|a, b| b.log_likelihood.total_cmp(&a.log_likelihood));
    let least = best.log_likelihood - 0.2 * evidence.observations.count();
    let chosen = [best].into_iter().chain(peaks).take(STARTS + periods.len().min(1));
    Ok(chosen.filter(|trial| trial.log_likelihood > least).map(|trial| trial.point).collect())
}

fn is_homogeneous(space: &Space, evidence: &Evidence<'_>) -> Result<bool> {
    let (amplitudes, mut doubled) = (space.places(Role::Amplitude), space.start());
    amplitudes.iter().for_each(|&place| doubled[place] += 2f64.ln());
    let mut buffer = RowBuf::default();
    let row = evidence.dataset.data().row(0, &mut buffer);
    let variance = |point: &[f64]| space.at(point).map(|at| at.kernel.form().pair(row, row, &mut Spare::default()));
    Ok(!amplitudes.is_empty() && (variance(&doubled)? / variance(&space.start())? - 2.0).abs() < 1e-12)
}

impl Screen<'_> {
    /// `point` with `shift` added at these places, as far as the bounds allow.
    fn moved(&self, point: &[f64], places: &[usize], shift: f64) -> Vec<f64> {
        let mut point = point.to_vec();
        places.iter().for_each(|&place| point[place] += shift);
        self.space.clamped(point)
    }

    /// `point` with a whole list of length scales in proportion to the columns' spreads.
    fn by_spread(&self, point: &[f64], list: &[usize]) -> Vec<f64> {
        let (data, mut point) = (self.evidence.dataset.data(), point.to_vec());
        if data.shape().width().is_ok_and(|width| width == list.len()) {
            list.iter()
                .zip(Sample::new(data, None).column_spreads())
                .for_each(|(&place, spread)| point[place] = spread.ln());
        }
        point
    }

    /// The correlations of the sampling's pairs of rows.
    fn correlations(&self, point: &[f64]) -> Result<Vec<f64>> {
        let (form, data) = (self.space.at(point)?.kernel.form(), self.search.observations.rows.data.view());
        let (mut first, mut second, mut spare) = (RowBuf::default(), RowBuf::default(), Spare::default());
        let correlation = |&(i, j): &(usize, usize)| {
            let (x, z) = (data.row(i, &mut first), data.row(j, &mut second));
            let [both, x_own, z_own] = [(x, z), (x, x), (z, z)].map(|(a, b)| form.pair(a, b, &mut spare));
            Some(both / x_own.sqrt() / z_own.sqrt()).filter(|value| value.is_finite()).unwrap_or(0.0)
        };
        Ok(self.search.sampling.pairs.iter().map(correlation).collect())
    }

    /// Points that differ from `point` by a common factor at `places`, and from one to the next by
    /// about as much in the kernel. Halving a vast range finds where it changes, so no unit is assumed.
    fn widths(&self, point: &[f64], places: &[usize]) -> Result<Vec<Vec<f64>>> {
        const RANGE: f64 = 64.0;
        const CLOSEST: f64 = 0.5;
        const SHARE: f64 = 0.1;
        let probe = |shift: f64| self.correlations(&self.moved(point, places, shift)).map(|values| (shift, values));
        let change = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f64>();
        let (mut lower, mut above) = (probe(-RANGE)?, vec![probe(RANGE)?, probe(0.0)?]);
        let whole = change(&lower.1, &above[1].1) + change(&above[1].1, &above[0].1);
        let mut points = Vec::new();
        while let Some(upper) = above.pop() {
            let (middle, own) = (0.5 * (lower.0 + upper.0), change(&lower.1, &upper.1));
            let width = upper.0 - lower.0;
            // A wide interval with little change still hides the place where the change ends.
            if width > CLOSEST && own > SHARE * whole || width > 4.0 * CLOSEST && own > 0.1 * SHARE * whole {
                above.extend([upper, probe(middle)?]);
                continue;
            }
            if own > 0.1 * SHARE * whole {
                points.push(self.moved(point, places, middle));
            }
            lower = upper;
        }
        Ok(points)
    }

    fn trial(&self, point: Vec<f64>) -> Result<Trial> {
        let value = if_defined(self.evidence.value(&self.space.at(&point)?))?;
        Ok(Trial { point, log_likelihood: value.filter(|value| value.is_finite()).unwrap_or(f64::NEG_INFINITY) })
    }

    /// The best of a few amplitudes and noises for the kernel's shape at `point`.
    fn balanced(&self, point: Vec<f64>) -> Result<Trial> {
        self.evidence.context.compute.proceed()?;
        let amplitudes = self.space.places(Role::Amplitude);
        let mut best = Trial { point: point.clone(), log_likelihood: f64::NEG_INFINITY };
        let Some(prior) = if_defined(self.evidence.prior(&self.space.at(&point)?.kernel))? else { return Ok(best) };
        let variance = median(prior.diagonal().column_vector().iter().copied()).max(f64::MIN_POSITIVE);
        if let Target::Classes(_) = self.evidence.dataset.target() {
            for wanted in ODDS_VARIANCES.iter().take(1 + amplitudes.len()) {
                best = better(best, self.trial(self.moved(&point, &amplitudes, (wanted / variance).ln()))?);
            }
            return Ok(best);
        }
        let noise = self.space.places(Role::Noise);
        let weight = median(self.evidence.weights.iter().copied());
        for share in NOISE_SHARES.iter().take(if noise.is_empty() { 1 } else { NOISE_SHARES.len() }) {
            let shift = noise.first().map_or(0.0, |&place| (share * variance * weight).ln() - point[place]);
            best = better(best, self.rescaled(&prior, self.moved(&point, &noise, shift), &amplitudes, &noise)?);
        }
        Ok(best)
    }

    /// The trial at `point`, or with its amplitudes and noise all scaled to fit the targets.
    fn rescaled(&self, prior: &Mat<f64>, point: Vec<f64>, amplitudes: &[usize], noise: &[usize]) -> Result<Trial> {
        let level = noise.first().map_or(self.space.given.noise, |&place| point[place].exp());
        let Some(posterior) = if_defined(self.evidence.posterior(prior.clone(), level))? else {
            return Ok(Trial { point, log_likelihood: f64::NEG_INFINITY });
        };
        let (factor, places) = (posterior.misfit.max(1e-30), [amplitudes, noise].concat());
        let scaled = self.moved(&point, &places, factor.ln());
        let is_whole = places.iter().all(|&place| scaled[place] == point[place] + factor.ln());
        // Where all of the covariance scales, the gain has a closed form.
        let known = median(self.evidence.observations.known_noise.iter().copied());
        if is_whole && self.is_homogeneous && noise.len() == 1 && known < 1e-3 * level * factor.min(1.0) {
            let gain = 0.5 * self.evidence.observations.count() * (factor - 1.0 - factor.ln());
            return Ok(Trial { point: scaled, log_likelihood: posterior.log_likelihood + gain });
        }
        let own = Trial { point, log_likelihood: posterior.log_likelihood };
        Ok(if places.is_empty() { own } else { better(own, self.trial(scaled)?) })
    }
}
