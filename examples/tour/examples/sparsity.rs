//! Support vector regression and kernel ridge find nearly the same curve. The first keeps a few
//! rows, and the second keeps them all.

use mercer_cli::views::Scene;
use mercer_models::kernels::{Matrix, rbf};
use mercer_models::{Context, Dataset, KernelRidge, Model, Svr};
use mercer_tour::{Result, column, show, uniform};

fn main() -> Result {
    let (mut draw, context) = (uniform(0), Context::default());
    let x = Matrix::from_fn(120, 1, |row, _| row as f64 / 15.0);
    let y: Vec<f64> = x.values().iter().map(|x| x.sin() + 0.22 * draw()).collect();

    let svr = Svr::new(rbf(0.3)).c(10.0).epsilon(0.2).fit(&x, &y)?;
    let ridge = KernelRidge::new(rbf(0.3)).alpha(0.1).fit(&x, &y)?;
    assert!(svr.support().len() < 25);
    assert_eq!(ridge.support().len(), 120);

    let mut panels = Vec::new();
    for (name, model) in [("SVR", &svr as &dyn Model), ("ridge", &ridge)] {
        let predicted = model.scores((&x).into(), &context)?;
        assert!(predicted.values().iter().zip(x.values()).all(|(value, x)| (value - x.sin()).abs() < 0.15));
        let mut panel = Scene { model, rows: Dataset::new(&x, &y)?, context: &context }.curve(&column(0), "y")?;
        panel.subtitle = format!("{name} keeps {} of 120 rows", model.support().len());
        println!("{}", panel.subtitle);
        panels.push(panel);
    }
    show("sparsity", panels)
}
