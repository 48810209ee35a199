//! A Gram matrix as a heat map, beside its eigenvalues.

use mercer_io::table::counted;
use mercer_models::Result;
use mercer_models::gram::Diagnosis;
use mercer_models::kernels::Matrix;

use crate::figure::{Axis, Colour, Figure, Mark, Panel, Ticks};

/// The figure of a square matrix. `labels` has the class of each row, in runs, or is empty.
pub fn gram_matrix(matrix: &Matrix, labels: &[&str], subtitle: &str) -> Result<Figure> {
    let (diagnosis, len) = (Diagnosis::of_matrix(matrix.view())?, matrix.nrows() as f64);
    let (mut end, ramp) = (0.0, Axis::spanning("kernel value", matrix.values().iter().copied()));
    let middles = labels.chunk_by(|a, b| a == b).map(|run| {
        end += run.len() as f64;
        (end - run.len() as f64 / 2.0, run[0].to_string())
    });
    let mut ticks: Vec<_> = middles.collect();
    if ticks.is_empty() {
        ticks = vec![(0.5, "1".into()), (len - 0.5, len.to_string())];
    }
    let [mut across, mut down] = ["row", "row"].map(|name| Axis::spanning(name, [0.0, len]));
    down.ticks = Ticks::Given(ticks.iter().map(|(place, label)| (len - place, label.clone())).collect());
    across.ticks = Ticks::Given(ticks);
    // Few shades make for long runs of one, and so for a small SVG.
    let shade = |&value: &f64| Colour::ramp((ramp.share(value) * 48.0).round() / 48.0);
    let mut heat = Panel::new("Gram matrix", across, down);
    heat.add("", Mark::Cells(matrix.iter_rows().map(|row| row.iter().map(shade).collect()).collect()));
    (heat.subtitle, heat.ramp) = (subtitle.into(), Some(ramp));
    Ok(Figure(vec![heat, spectrum(&diagnosis)]))
}

fn spectrum(diagnosis: &Diagnosis) -> Panel {
    let [positive, negative] = [1.0, -1.0].map(|sign| {
        let ranked = (1..).map(f64::from).zip(&diagnosis.eigenvalues);
        let clear = ranked.filter(|&(_, value)| sign * value > diagnosis.tolerance);
        clear.map(|(rank, value)| (rank, value.abs().log10())).collect::<Vec<_>>()
    });
    let powers = positive.iter().chain(&negative).flat_map(|point| [point.1.floor(), point.1.ceil()]);
    let (mut sizes, count) = (Axis::around("size of eigenvalue", powers), diagnosis.eigenvalues.len());
    sizes.ticks = Ticks::Powers;
    let mut panel = Panel::new("Spectrum", Axis::around("rank", [1.0, count as f64]), sizes);
    panel.subtitle = format!(
        "{}; {} zero to rounding",
        counted(negative.len(), "negative eigenvalue"),
        count - positive.len() - negative.len()
    );
    panel.add(if negative.is_empty() { "" } else { "positive" }, Mark::Dots(positive, 0));
    if !negative.is_empty() {
        panel.add("negative", Mark::Dots(negative, 4));
    }
    panel
}
