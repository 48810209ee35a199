//! A model from another crate is a full citizen.

use std::process::Command;

use acme_quantile::Quantile;
use mercer_io::{Input, ModelFile};
use mercer_models::kernels::Matrix;
use mercer_models::selection::{Evaluation, Folds, Grid, Metric, Scorer, search};
use mercer_models::toolkit::battery::Battery;
use mercer_models::{Context, Dataset, Estimator};

/// sin x plus noise that is spread evenly over [0, 1), so that the quantile tau is sin x + tau.
fn data() -> (Matrix, Vec<f64>) {
    let x = Matrix::from_fn(600, 1, |row, _| row as f64 / 100.0);
    let y = x.values().iter().zip(0..).map(|(x, row)| x.sin() + (f64::from(row) * 0.618_033_988_75).fract()).collect();
    (x, y)
}

#[test]
fn it_finds_the_quantile_and_is_saved() {
    let (x, y) = data();
    let model = Quantile::default().tau(0.9).c(10.0).fit(&x, &y).unwrap();
    let loaded = ModelFile::from_bytes(&mercer_io::to_bytes(&model, &Input::Plain).unwrap()).unwrap().model;
    let predicted = loaded.scores((&[[1.0], [4.0]]).into(), &Context::default()).unwrap();
    for (predicted, x) in predicted.values().iter().zip([1f64, 4.0]) {
        assert!((predicted - (x.sin() + 0.9)).abs() < 0.05, "{predicted} at {x}");
    }
    let refusal = Quantile::default().tau(1.0).fit(&x, &y).unwrap_err();
    assert_eq!(refusal.to_string(), "`tau` must be above 0 and below 1, not 1");
}

#[test]
fn it_passes_the_battery() {
    Battery::new(Quantile::default().tau(0.7)).run().unwrap();
}

/// How far the share of the targets below their prediction is from 0.8.
struct Miscoverage;

impl Scorer for Miscoverage {
    fn name(&self) -> &str {
        "miscoverage"
    }

    fn is_loss(&self) -> bool {
        true
    }

    fn score(&self, _: &dyn Estimator, evaluation: &Evaluation) -> Option<f64> {
        Some((evaluation.mean_loss(|truth, predicted| f64::from(truth < predicted))? - 0.8).abs())
    }
}

#[test]
fn it_is_searched_by_its_own_loss_or_by_any_other() {
    let (x, y) = data();
    let (dataset, context) = (Dataset::new(&x, &y).unwrap(), Context::default());
    let (estimator, folds) = (Quantile::default().tau(0.9), Folds::shuffled(600, 3, 0).unwrap());
    let by_c =
        search(&estimator, &Grid::default().axis("C", [1e-3, 10.0]), &dataset, &folds, Metric::Loss, &context).unwrap();
    // The least pinball loss on uniform noise is tau (1 - tau) / 2.
    assert!(by_c.best == 1 && (by_c.winner().score().unwrap() - 0.045).abs() < 0.003);
    let by_tau =
        search(&estimator, &Grid::default().axis("tau", [0.5, 0.8, 0.95]), &dataset, &folds, Miscoverage, &context);
    assert_eq!(by_tau.unwrap().best, 1);
}

#[test]
fn the_program_lists_tunes_and_runs_it() {
    let ((x, y), folder) = (data(), tempfile::tempdir().unwrap());
    let lines: String = x.values().iter().zip(&y).map(|(x, y)| format!("{x},{y}\n")).collect();
    std::fs::write(folder.path().join("wave.csv"), format!("x,y\n{lines}")).unwrap();
    let run = |arguments: &str| {
        let output = Command::new(env!("CARGO_BIN_EXE_quantile-mercer"))
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(run("models").contains("tau: above 0 and below 1; default 0.5"));
    assert!(
        run("tune wave.csv --target y --model quantile --set tau=0.9 --json -o q.mercer")
            .contains(r#""metric": "loss""#)
    );
    let predicted = run("predict q.mercer wave.csv");
    let below = predicted.lines().skip(1).zip(&y).filter(|(line, y)| **y < line.parse().unwrap()).count();
    assert!((525..=555).contains(&below), "{below}");
}
