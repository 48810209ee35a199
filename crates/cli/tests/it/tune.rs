//! `mercer tune`.

use serde_json::{Value, json};

use crate::{Folder, assert_close, assert_has, number};

fn names(report: &Value) -> Vec<&str> {
    report["best"]["settings"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn it_needs_no_grid_and_saves_the_model_that_train_would() {
    let folder = Folder::new();
    let report = folder.json("tune penguins.csv -t species -o tuned --plot scores.svg");
    assert_eq!(names(&report), ["C", "class_weights", "rbf.gamma"]);
    assert_eq!(report["metric"], "balanced-accuracy");
    let scores = report["candidates"].as_array().unwrap().iter().map(|one| number(&one["score"]));
    assert_eq!(scores.fold(0.0, f64::max), number(&report["best"]["score"]));
    assert_close(&[number(&report["constant"]["balanced_accuracy"])], &[1.0 / 3.0], 1e-12);
    assert!(number(&report["recall"]["Chinstrap"]) > 0.95);
    assert_has(&folder.read("scores.svg"), &["rbf.gamma", "best over class_weights"]);

    let best = &report["best"]["settings"];
    let weights = best["class_weights"].as_str().unwrap();
    let flags = format!("-C {} --set gamma={} --class-weight {weights}", best["C"], best["rbf.gamma"]);
    folder.run(&format!("train penguins.csv -t species {flags} -o trained"));
    assert_eq!(folder.run("transform tuned penguins.csv"), folder.run("transform trained penguins.csv"));
}

#[test]
fn flags_fix_parameters_and_a_grid_replaces_the_usual_values() {
    let folder = Folder::new();
    let tune = |flags: &str| folder.json(&format!("tune penguins.csv -t sex --folds 2 {flags}"));
    assert_eq!(names(&tune("-C 1")), ["rbf.gamma"]);
    assert_eq!(names(&tune("--kernel rbf(gamma=0.1)")), ["C"]);
    assert_eq!(tune("--grid gamma=0.1,0.2 --grid c=1,2,3")["candidates"].as_array().unwrap().len(), 6);
    let kernels = tune("-C 1 --grid kernel=laplacian,polynomial(degree=2,coef0=1)");
    assert_eq!(kernels["candidates"][1]["settings"], json!({ "kernel": "polynomial(degree=2,coef0=1)" }));
    folder.fails("tune penguins.csv -t sex -C 1 --grid C=1,2", &["`C` is given twice"]);
    folder.fails("tune penguins.csv -t sex --grid C=1,", &["empty value for `C`"]);
    folder.fails("tune penguins.csv -t sex --grid gama=1", &["no parameter `gama`"]);
    folder.fails("tune penguins.csv -t sex --metric r2", &["one that suits the model"]);
    folder.fails("tune penguins.csv -t sex --plot m.svg -o ./m.svg", &["the same file"]);
    folder.fails("tune penguins.csv --model pca", &["no score to tune"]);
}

#[test]
fn a_kernel_never_undoes_its_parameters() {
    let folder = Folder::new();
    let tune = "tune penguins.csv -t sex --folds 2 -C 1";
    let report = folder.json(&format!("{tune} --grid gamma=0.1,100 --grid kernel=laplacian -o m"));
    assert!(number(&report["candidates"][0]["score"]) > number(&report["candidates"][1]["score"]) + 0.1);
    assert_eq!(report["kernel"], "laplacian(gamma=0.1)");
    let report = folder.json("train penguins.csv -t sex --set gamma=0.1 --set kernel=laplacian -o m");
    assert_eq!(report["kernel"], "laplacian(gamma=0.1)");
    folder.fails(&format!("{tune} --set gamma=0.1 --grid kernel=rbf,laplacian"), &["--grid gamma=VALUE"]);
    folder.fails(&format!("{tune} --kernel linear --grid kernel=rbf"), &["`kernel` is given twice"]);
}

#[test]
fn scores_are_those_of_folds_worked_out_by_hand() {
    // Each group's line, y = x or y = x + 1, misses the other's rows by 1.
    let folder = Folder::new();
    folder.write("d.csv", "x,g,y\n0,a,0\n1,a,1\n2,a,2\n0,b,1\n1,b,2\n2,b,3\n");
    let command = "tune d.csv -t y --model primal-ridge --group g --metric rmse --grid alpha=0,1,10";
    let report = folder.json(command);
    assert_eq!(report["validation"], "2 folds of whole groups, seed 0");
    // With standardised x the slope shrinks to 3 / (3 + alpha), and x has variance 2 / 3.
    let expected = [0.0, 1.0, 10.0].map(|alpha: f64| (1.0 + (alpha / (3.0 + alpha)).powi(2) * 2.0 / 3.0).sqrt());
    assert_close(&[0, 1, 2].map(|place| number(&report["candidates"][place]["score"])), &expected, 1e-9);
    assert_has(&folder.both(command).1, &["the best alpha, 0, is on the edge"]);
}

#[test]
fn log_loss_turns_probabilities_on() {
    let folder = Folder::new();
    let report = folder.json("tune penguins.csv -t sex --metric log-loss --set gamma=0.1 --grid C=1e-4,1,1e4 -o m");
    assert_eq!((&report["best"]["settings"], &report["on_edge"]), (&json!({ "C": 1.0 }), &json!([])));
    assert_has(&folder.run("predict m penguins.csv --proba"), &["probability_male"]);
}
