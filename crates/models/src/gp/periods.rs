//! Periods that are worth trying. The likelihood of a period has a narrow peak among many, which no
//! climb finds from afar, so they come from the target's periodogram.

use std::f64::consts::TAU;

use mercer_kernels::RowBuf;

use super::sample::{median, quantile};
use super::search::Search;
use crate::Result;

const MOST_ROWS: usize = 1000;
const MOST_COLUMNS: usize = 8;
const MOST_FREQUENCIES: usize = 40_000;
/// How many frequencies are tried across the width of one peak.
const OVERSAMPLING: f64 = 8.0;
const PEAKS: usize = 4;

/// The periods of the strongest cycles along any one column, and their first multiples, since the
/// strongest cycle may be a harmonic.
pub(super) fn candidates(search: &Search<'_>) -> Result<Vec<f64>> {
    let (all, rows) = (&search.observations.rows, search.observations.len());
    let target = |row: usize| match (&all.values, &all.classes) {
        (Some(values), _) => values[(row, 0)],
        (_, classes) => classes.as_ref().map_or(0.0, |classes| classes.ids()[row] as f64),
    };
    let (data, mut buffer, mut peaks) = (all.data.view(), RowBuf::default(), Vec::new());
    for column in 0..data.shape().width().unwrap_or(0).min(MOST_COLUMNS) {
        search.context.compute.proceed()?;
        let mut times: Vec<f64> = (0..rows).map(|row| data.row(row, &mut buffer).get(column)).collect();
        let sample = search.sampling.order.iter().take(MOST_ROWS).map(|&row| (times[row], target(row))).collect();
        times.sort_unstable_by(f64::total_cmp);
        let gap = median(times.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0));
        let span = quantile(times.iter().copied(), 0.95) - quantile(times.iter().copied(), 0.05);
        if span > 0.0 {
            peaks.extend(peaks_of(&detrended(sample), (OVERSAMPLING * span).recip(), 0.5 / gap));
        }
    }
    peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(peaks.iter().take(PEAKS).flat_map(|peak| [1.0, 2.0, 3.0].map(|multiple| multiple * peak.1)).collect())
}

/// Points (time from the middle, value) less the line through the medians of their outer thirds,
/// with wild values drawn in.
fn detrended(mut points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let third = points.len().div_ceil(3);
    let [early, late] = [&points[..third], &points[points.len() - third..]]
        .map(|part| (median(part.iter().map(|point| point.0)), median(part.iter().map(|point| point.1))));
    let slope = if late.0 > early.0 { (late.1 - early.1) / (late.0 - early.0) } else { 0.0 };
    let middle = points[points.len() / 2].0;
    let rest: Vec<f64> = points.iter().map(|(time, value)| value - slope * (time - middle)).collect();
    let [low, high] = [0.02, 0.98].map(|share| quantile(rest.iter().copied(), share));
    let mean = rest.iter().map(|value| value.clamp(low, high)).sum::<f64>() / rest.len() as f64;
    points.iter().zip(rest).map(|(point, value)| (point.0 - middle, value.clamp(low, high) - mean)).collect()
}

/// (power, period) at each local maximum of the periodogram, over frequencies `step` apart up to `highest`.
fn peaks_of(points: &[(f64, f64)], step: f64, highest: f64) -> Vec<(f64, f64)> {
    // Each point's term turns by the same angle from one frequency to the next.
    let turns: Vec<(f64, f64)> = points.iter().map(|point| (TAU * step * point.0).sin_cos()).collect();
    let mut terms: Vec<(f64, f64)> = points.iter().map(|point| (0.0, point.1)).collect();
    let mut powers = vec![0.0];
    for _ in 0..((highest / step) as usize).min(MOST_FREQUENCIES) + 1 {
        let mut sum = (0.0, 0.0);
        for (term, (sin, cos)) in terms.iter_mut().zip(&turns) {
            *term = (term.0 * cos + term.1 * sin, term.1 * cos - term.0 * sin);
            sum = (sum.0 + term.0, sum.1 + term.1);
        }
        powers.push(sum.0 * sum.0 + sum.1 * sum.1);
    }
    let peaks = (1..powers.len() - 1).filter(|&k| powers[k] > powers[k - 1] && powers[k] >= powers[k + 1]);
    peaks.map(|k| (powers[k], (k as f64 * step).recip())).collect()
}
