//! Two rings that no line separates become a cone that a plane cuts, under the degree-2 map. The
//! polynomial kernel finds the same plane without ever computing that map.

use std::f64::consts::{SQRT_2, TAU};

use mercer_cli::figure::{Axis, Colour, Mark, Panel, Ticks};
use mercer_cli::views::Scene;
use mercer_models::kernels::{Matrix, linear, polynomial};
use mercer_models::{Classes, Context, Dataset, Svc};
use mercer_tour::{Result, accuracy, column, rings, show};

fn phi(x: &[f64]) -> [f64; 3] {
    [x[0] * x[0], SQRT_2 * x[0] * x[1], x[1] * x[1]]
}

fn main() -> Result {
    let (points, labels) = rings(160, 0.15, 0);
    let images = Matrix::from_fn(points.nrows(), 3, |row, place| phi(points.row(row))[place]);
    let svc = |kernel| Svc::new(kernel).c(10.0).tolerance(1e-9);

    let line = accuracy(&svc(linear()).fit(&points, &labels)?.predict(&points)?, &labels);
    let plane = svc(linear()).fit(&images, &labels)?;
    println!("a line gets {line:.2} of the points right, and a plane all of their images");
    assert!(line < 0.75);
    assert_eq!(plane.predict(&images)?, labels);

    let trick = svc(polynomial(2, 1.0, 0.0)).fit(&points, &labels)?;
    let (explicit, implicit) = (plane.decision_scores(&images)?, trick.decision_scores(&points)?);
    assert!(explicit.values().iter().zip(implicit.values()).all(|(a, b)| (a - b).abs() < 1e-6));

    // The plane's score is offset + weights · z, so four probes give it.
    let probes = plane.decision_scores(&[[0.0; 3], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])?.into_values();
    let cone = draw_cone(&images, [1, 2, 3].map(|axis| probes[axis] - probes[0]), probes[0]);
    let (classes, context) = (Classes::from_text(&labels), Context::default());
    let scene = Scene { model: &*trick, rows: Dataset::new(&points, &classes)?, context: &context };
    show("rings", vec![cone, scene.regions(&column(0), Some(&column(1)))?])
}

/// The images in perspective. Turned so that the cone stands upright, they have the coordinates
/// across = (z1 - z3) / √2, deep = z2 and height = (z1 + z3) / √2.
fn draw_cone(images: &Matrix, weights: [f64; 3], offset: f64) -> Panel {
    let turn = |z: &[f64]| [(z[0] - z[2]) / SQRT_2, z[1], (z[0] + z[2]) / SQRT_2];
    let project = |[across, deep, height]: [f64; 3]| (across + 0.2 * deep, height + 0.17 * deep);
    let [mut x, mut y] = [Axis::around("", [-3.6, 3.6]), Axis::around("height: (x1² + x2²) / √2", [0.0, 4.0])];
    (x.ticks, y.ticks) = (Ticks::Given(Vec::new()), Ticks::Given(Vec::new()));
    let mut panel = Panel::new("The rings after the map", x, y);
    panel.subtitle = "φ(x) = (x1², √2 x1 x2, x2²)".into();

    let rim = |turns: f64| project([3.4 * (TAU * turns).cos(), 3.4 * (TAU * turns).sin(), 3.4]);
    panel.add("", Mark::Line((0..=90).map(|step| rim(f64::from(step) / 90.0)).collect(), Colour::GREY));
    panel.add("cone", Mark::Line(vec![rim(0.0), (0.0, 0.0), rim(0.5)], Colour::GREY));
    let ring = |first: usize| images.iter_rows().skip(first).step_by(2).map(|z| project(turn(z))).collect();
    panel.add("inner", Mark::Dots(ring(0), 0));
    let normal = turn(&weights);
    let on_plane = |(a, d): (f64, f64)| project([a, d, -(offset + normal[0] * a + normal[1] * d) / normal[2]]);
    let corners = [(-2.8, -2.2), (2.8, -2.2), (2.8, 2.2), (-2.8, 2.2)];
    panel.add("plane", Mark::Area(corners.map(on_plane).into(), Colour::series(2)));
    panel.add("outer", Mark::Dots(ring(1), 1));
    panel
}
