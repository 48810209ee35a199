//! What the examples share: seeded data, and a place for their pictures.
//!
//! Run one with `cargo run -p mercer-tour --example rings`. Those that draw take a folder for the
//! picture as their argument: the manual's are made with `-- docs/images`.

use std::f64::consts::TAU;
use std::path::PathBuf;

use mercer_cli::figure::{Figure, Format, Panel};
use mercer_cli::views::Column;
use mercer_models::kernels::Matrix;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The result of an example.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A source of seeded uniform numbers from -1 to 1.
pub fn uniform(seed: u64) -> impl FnMut() -> f64 {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    move || rng.random_range(-1.0..1.0)
}

/// Points on rings of radius 1 and 2, each up to `noise` off its ring, and their labels.
pub fn rings(count: usize, noise: f64, seed: u64) -> (Matrix, Vec<&'static str>) {
    let (mut draw, mut points) = (uniform(seed), Matrix::zeros(count, 2));
    for row in 0..count {
        let (radius, angle) = ((1 + row % 2) as f64 + noise * draw(), TAU * draw());
        points.row_mut(row).copy_from_slice(&[radius * angle.cos(), radius * angle.sin()]);
    }
    (points, (0..count).map(|row| ["inner", "outer"][row % 2]).collect())
}

/// The share of labels that agree.
pub fn accuracy(predicted: &[&str], truth: &[&str]) -> f64 {
    predicted.iter().zip(truth).filter(|(a, b)| a == b).count() as f64 / truth.len() as f64
}

/// The feature at this place, as the axis `x1`, `x2` and so on.
pub fn column(place: usize) -> Column {
    Column { place, name: format!("x{}", place + 1), is_date: false }
}

/// Draws the panels, and saves them as `NAME.png` if the example was given a folder.
pub fn show(name: &str, panels: Vec<Panel>) -> Result {
    let bytes = Figure(panels).draw(Format::Png)?;
    if let Some(folder) = std::env::args_os().nth(1) {
        std::fs::write(PathBuf::from(folder).join(format!("{name}.png")), bytes)?;
    }
    Ok(())
}

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/manual.rs"));
