//! Axes: their ranges, and where their ticks fall.

use jiff::Timestamp;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

/// What is written along an axis.
#[derive(Debug, Clone, PartialEq)]
pub enum Ticks {
    /// Round numbers.
    Numbers,
    /// Dates, for values that are days since 1970.
    Dates,
    /// Powers of ten, for values that are their exponents.
    Powers,
    /// These words at these values.
    Given(Vec<(f64, String)>),
}

/// A named range of values.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub(super) name: String,
    pub(super) range: (f64, f64),
    /// What is written along it.
    pub ticks: Ticks,
}

impl Axis {
    /// The axis from the least to the greatest of the finite `values`.
    pub fn spanning(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let ends = values.into_iter().filter(|value| value.is_finite()).map(|value| (value, value));
        let (least, most) = ends.reduce(|all, next| (all.0.min(next.0), all.1.max(next.1))).unwrap_or_default();
        // Ticks need a range that is well above the rounding of its ends.
        let size = least.abs().max(most.abs());
        let room = if most - least > (1e-12 * size).max(1e-280) { 0.0 } else { (0.05 * size).max(0.5) };
        Self { name: name.into(), range: (least - room, most + room), ticks: Ticks::Numbers }
    }

    /// Like [`Axis::spanning`], with a margin at each end.
    pub fn around(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        let axis = Self::spanning(name, values);
        Self { range: (axis.at(-0.05), axis.at(1.05)), ..axis }
    }

    /// The axis with `labels` at 0, 1, 2 and so on.
    pub fn labelled(name: impl Into<String>, labels: &[String]) -> Self {
        let ticks = labels.iter().enumerate().map(|(place, label)| (place as f64, label.clone())).collect();
        Self { name: name.into(), range: (-0.5, labels.len() as f64 - 0.5), ticks: Ticks::Given(ticks) }
    }

    /// The value at this share of its length.
    pub fn at(&self, share: f64) -> f64 {
        self.range.0 + share * (self.range.1 - self.range.0)
    }

    /// The share of its length at which a value lies.
    pub fn share(&self, value: f64) -> f64 {
        (value - self.range.0) / (self.range.1 - self.range.0)
    }

    /// Each tick's share of the length, and its text.
    pub(super) fn marks(&self) -> Vec<(f64, String)> {
        let (least, most) = self.range;
        let round = |count: usize| {
            // plotters rounds to absolute digits, so it is given a range of about 1 to 10.
            let unit = 10f64.powf((most - least).log10().floor());
            let origin = 10.0 * unit * (least / (10.0 * unit)).floor();
            let points = RangedCoordf64::from((least - origin) / unit..(most - origin) / unit).key_points(count);
            points.into_iter().map(|point| origin + point * unit).collect::<Vec<f64>>()
        };
        let marks: Vec<(f64, String)> = match &self.ticks {
            Ticks::Given(ticks) => ticks.clone(),
            Ticks::Numbers => numbers(round(8)),
            Ticks::Dates => round(5).into_iter().map(|days| (days, date(days, most - least < 5.0))).collect(),
            Ticks::Powers => {
                let whole = round(8).into_iter().filter(|power| (power - power.round()).abs() < 1e-6);
                whole.map(|power| (power, format!("1e{}", power.round() as i32))).collect()
            }
        };
        marks.into_iter().map(|(value, text)| (self.share(value), text)).collect()
    }
}

/// Evenly spaced values, with just the digits that tell them apart.
fn numbers(values: Vec<f64>) -> Vec<(f64, String)> {
    let step = if let [first, second, ..] = values[..] { second - first } else { 1.0 };
    let size = values.iter().fold(step, |size, value| size.max(value.abs()));
    let order = |value: f64| (1.001 * value).log10().floor();
    let text = |value: f64| match value {
        _ if value.abs() < 1e-3 * step => "0".into(),
        _ if (1e-3..1e7).contains(&size) => format!("{value:.*}", -order(step) as usize),
        _ => format!("{value:.*e}", (order(size) - order(step)) as usize),
    };
    values.into_iter().map(|value| (value, text(value))).collect()
}

fn date(days: f64, with_time: bool) -> String {
    let format = if with_time { "%m-%d %H:%M" } else { "%Y-%m-%d" };
    Timestamp::from_second((days * 86_400.0).round() as i64).map_or(String::new(), |at| at.strftime(format).to_string())
}
