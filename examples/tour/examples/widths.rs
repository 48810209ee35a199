//! The RBF kernel at three widths: too wide to bend, about right, and so narrow that it memorises.

use mercer_cli::views::Scene;
use mercer_models::kernels::rbf;
use mercer_models::{Classes, Context, Dataset, Svc};
use mercer_tour::{Result, accuracy, column, rings, show};

fn main() -> Result {
    let ((points, labels), (new_points, new_labels)) = (rings(120, 0.6, 1), rings(2000, 0.6, 2));
    let (classes, context) = (Classes::from_text(&labels), Context::default());
    let (mut scores, mut panels) = (Vec::new(), Vec::new());
    for gamma in [0.003, 0.5, 50.0] {
        let model = Svc::new(rbf(gamma)).c(10.0).fit(&points, &labels)?;
        let (seen, new) =
            (accuracy(&model.predict(&points)?, &labels), accuracy(&model.predict(&new_points)?, &new_labels));
        let scene = Scene { model: &*model, rows: Dataset::new(&points, &classes)?, context: &context };
        let mut panel = scene.regions(&column(0), Some(&column(1)))?;
        panel.subtitle = format!("gamma {gamma}: {seen:.2} right in training, {new:.2} on new rows");
        println!("{}", panel.subtitle);
        scores.push((seen, new));
        panels.push(panel);
    }
    let [wide, right, narrow] = scores[..] else { unreachable!() };
    assert!(wide.0 < right.0 && right.0 < narrow.0, "narrower kernels fit the training rows better");
    assert!(right.1 > wide.1 + 0.05 && right.1 > narrow.1 + 0.05, "the middle width is best on new rows");
    show("widths", panels)
}
