//! The scores of a search over two of its parameters.

use mercer_models::Value;
use mercer_models::selection::{Grid, Metric, Search};

use crate::figure::{Axis, Colour, Figure, Mark, Panel};
use crate::report::figure;

/// Each cell has the best score over the parameters that are not shown.
pub fn heat_map(grid: &Grid, search: &Search, metric: Metric) -> Figure {
    let mut order: Vec<usize> = (0..grid.axes.len()).collect();
    order.sort_by_key(|&axis| std::cmp::Reverse(grid.axes[axis].1.len()));
    let shown = [order.first().copied(), order.get(1).copied()];
    let [(x, columns), (y, rows)] = shown.map(|axis| {
        let (name, values) = axis.map_or(("", &[][..]), |axis| (&grid.axes[axis].0, &grid.axes[axis].1));
        let mut labels: Vec<String> = values.iter().map(Value::to_string).collect();
        labels.resize(labels.len().max(1), String::new());
        (Axis::labelled(name, &labels), labels.len())
    });
    let cell_of = |settings: &[(String, Value)]| {
        let place = |axis: usize| grid.axes[axis].1.iter().position(|value| *value == settings[axis].1);
        shown.map(|axis| axis.and_then(place).unwrap_or(0))
    };
    let (better, mut best): (fn(f64, f64) -> f64, _) =
        (if metric.is_loss() { f64::min } else { f64::max }, vec![vec![f64::NAN; columns]; rows]);
    for candidate in &search.candidates {
        let [column, row] = cell_of(&candidate.settings);
        best[row][column] = better(best[row][column], candidate.score().unwrap_or(f64::NAN));
    }

    let ramp = Axis::spanning(metric.name(), best.iter().flatten().copied());
    let shade = |&score: &f64| if score.is_nan() { Colour::GREY.pale() } else { Colour::ramp(ramp.share(score)) };
    let ink = |score: f64| if ramp.share(score) < 0.6 { Colour::WHITE } else { Colour::INK };
    let mut panel = Panel::new(format!("Cross-validated {metric}"), x, y);
    panel.add("", Mark::Cells(best.iter().rev().map(|row| row.iter().map(shade).collect()).collect()));
    for (row, scores) in best.iter().enumerate().filter(|_| columns <= 8 && rows <= 16) {
        for (column, &score) in scores.iter().enumerate() {
            let text = if score.is_nan() { "failed".into() } else { figure(score) };
            panel.add("", Mark::Text((column as f64, row as f64), text, ink(score)));
        }
    }
    let [column, row] = cell_of(&search.winner().settings).map(|place| place as f64);
    let corners = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0)];
    let outline = corners.map(|(x, y)| (column + 0.46 * x, row + 0.46 * y));
    panel.add("best", Mark::Line(outline.into(), Colour::series(4)));
    let others: Vec<&str> = order.iter().skip(2).map(|&axis| grid.axes[axis].0.as_str()).collect();
    if !others.is_empty() {
        panel.subtitle = format!("each cell is the best over {}", others.join(" and "));
    }
    panel.ramp = Some(ramp);
    Figure(vec![panel])
}
