//! Training, predicting and evaluating.

use mercer_io::{Input, ModelFile};
use mercer_models::kernels::{Data, linear};
use mercer_models::{Predictions, Svc, Task, estimators};
use serde_json::json;

use crate::{Folder, LINE, TWO_POINTS, assert_close, assert_has, number};

#[test]
fn penguins_are_cross_validated_with_no_preparation() {
    let folder = Folder::new();
    let report = folder.json("train penguins.csv --target species");
    assert!(number(&report["metrics"]["accuracy"]) > 0.97 && number(&report["recall"]["Chinstrap"]) > 0.9);
    assert_close(&[number(&report["constant"]["accuracy"])], &[152.0 / 344.0], 1e-12);
    assert_eq!(report["validation"], "5 shuffled, stratified folds, seed 0");
    assert_eq!(folder.json("train penguins.csv --target species --threads 1"), report);
    assert_ne!(folder.json("train penguins.csv --target species --seed 1")["metrics"], report["metrics"]);
}

#[test]
fn every_registered_model_is_saved_and_answers_each_row() {
    let folder = Folder::new();
    for entry in estimators() {
        let target = if (entry.default)().task() == Task::Regression { "body_mass_g" } else { "sex" };
        folder.run(&format!("train penguins.csv -t {target} --model {} -o m", entry.name));
        for command in ["predict m penguins.csv --scores", "transform m penguins.csv"] {
            let text = folder.run(command);
            let widths: Vec<_> = text.lines().map(|line| line.split(',').count()).collect();
            assert_eq!(widths, vec![widths[0]; 345], "{}", entry.name);
        }
    }
}

#[test]
fn scores_and_metrics_are_those_worked_out_by_hand() {
    let folder = Folder::new();
    folder.write("train.csv", TWO_POINTS).write("test.csv", "y,x,w\na,0,1\na,2.5,3\nb,5,1\nb,2.25,1\n");
    folder.run(&format!("train train.csv -t y {LINE} -o m"));
    assert_close(&folder.numbers("predict m test.csv --scores", "score"), &[-2.0, 0.5, 3.0, 0.25], 1e-6);
    assert_eq!(folder.run("predict m test.csv"), "prediction\na\nb\nb\nb\n");
    let report = folder.json("evaluate m test.csv");
    assert_eq!(report["confusion"], json!({ "classes": ["a", "b"], "counts": [[1.0, 1.0], [0.0, 2.0]] }));
    assert_eq!([&report["metrics"]["accuracy"], &report["metrics"]["auc"], &report["recall"]["a"]], [0.75, 0.75, 0.5]);
    assert_eq!(folder.json("evaluate m test.csv --weights w")["metrics"]["accuracy"], 0.5);
}

#[test]
fn a_quantity_gets_a_regression_that_ignores_its_units() {
    let folder = Folder::new();
    let r2 = |scale: f64| {
        let rows = (0..60).map(|row| format!("{},{}\n", f64::from(row) / 10.0, scale * (f64::from(row) / 10.0).sin()));
        let report = folder.write("sine.csv", format!("x,y\n{}", rows.collect::<String>())).json("train sine.csv -t y");
        assert_eq!(report["model"], "svr");
        number(&report["metrics"]["r2"])
    };
    assert!(r2(1.0) > 0.95);
    assert_close(&[r2(1e6), r2(1e-6)], &[r2(1.0); 2], 1e-4);
}

#[test]
fn several_targets_deviations_coordinates_and_clusters_get_their_columns() {
    let folder = Folder::new();
    folder.write("a.csv", "x,up,down\n0,99,1\n1,100,0\n2,101,-1\n");
    folder.run("train a.csv -t up,down --kernel linear --alpha 1 --no-scale -o m");
    assert_close(&folder.numbers("predict m a.csv", "prediction_down"), &[2.0 / 3.0, 0.0, -2.0 / 3.0], 1e-9);

    folder.write("far.csv", "x\n1\n50\n").run("train a.csv -t up --ignore down --model gp -o m");
    assert!(matches!(folder.numbers("predict m far.csv --std", "std")[..], [near, far] if near < far));

    folder.run("train a.csv --ignore up,down --model pca --components 1 --kernel linear --no-scale -o m");
    let sizes: Vec<_> = folder.numbers("transform m far.csv", "component_1").into_iter().map(f64::abs).collect();
    assert_close(&sizes, &[0.0, 49.0], 1e-9);
    folder.fails("evaluate m a.csv", &["mercer transform"]);

    folder.write("b.csv", "0\n0.1\n9\n9.1\n").run("train b.csv --model kmeans --clusters 2 -o m");
    assert!(matches!(&folder.column("predict m b.csv", "prediction")[..], [a, b, c, d] if a == b && b != c && c == d));
}

#[test]
fn probabilities_have_a_column_a_class_and_can_set_the_label() {
    let folder = Folder::new();
    folder.run("train penguins.csv -t sex -o plain");
    folder.fails("predict plain penguins.csv --proba", &["--proba"]);
    folder.run("train penguins.csv -t sex --proba -o m");
    let [female, male] = ["female", "male"]
        .map(|class| folder.numbers("predict m penguins.csv --proba", &format!("probability_{class}")));
    assert!(female.iter().zip(&male).all(|(a, b)| (a + b - 1.0).abs() < 1e-12));
    let expected: Vec<_> = male.iter().map(|&chance| if chance >= 0.1 { "male" } else { "female" }).collect();
    assert_eq!(folder.column("predict m penguins.csv --positive male --threshold 0.1", "prediction"), expected);
    assert_ne!(folder.column("predict m penguins.csv", "prediction"), expected);
    folder.fails("predict m penguins.csv --positive man", &["`man`", "`male`"]);
    folder.fails("predict m penguins.csv --std", &["--std"]);
}

#[test]
fn one_class_needs_no_target_and_is_judged_against_a_normal_label() {
    let folder = Folder::new();
    let penguins = folder.read("penguins.csv");
    folder.write(
        "gentoo.csv",
        penguins.lines().filter(|line| !line.starts_with(['A', 'C'])).collect::<Vec<_>>().join("\n"),
    );
    folder.run("train gentoo.csv --model one-class --ignore species -o m");
    let labels = folder.column("predict m gentoo.csv", "prediction");
    let alarms = labels.iter().filter(|&label| label == "outlier").count();
    assert!(alarms <= 6 && alarms + labels.iter().filter(|&label| label == "normal").count() == 124);
    let report = folder.json("evaluate m penguins.csv -t species --normal Gentoo");
    assert!(number(&report["metrics"]["auc"]) > 0.99);
    assert_close(&[number(&report["false_alarm_rate"])], &[alarms as f64 / 124.0], 1e-12);
    folder.fails("evaluate m penguins.csv -t species", &["--normal", "`Gentoo`"]);
    folder.fails("evaluate m penguins.csv -t island --normal Biscoe", &["as a feature"]);
}

#[test]
fn groups_and_times_cut_the_folds_and_are_not_features() {
    let folder = Folder::new();
    // Chinstraps live on one island, so no model that is judged on them has seen one.
    let report = folder.json("train penguins.csv -t species --group island");
    assert_eq!(
        (&report["validation"], &report["recall"]["Chinstrap"]),
        (&json!("3 folds of whole groups, seed 0"), &json!(0.0))
    );
    assert_eq!(folder.json("train penguins.csv -t species --time year -o m")["validation"], "2 forward splits in time");
    assert!(!folder.run("inspect m").contains("year"));
    folder.fails("train penguins.csv -t species --time year --folds 3", &["folds"]);
}

#[test]
fn weights_count_as_copies() {
    let folder = Folder::new();
    folder.write("w.csv", "x,y,w\n0,0,1\n1,0,1\n2,1,1\n6,1,5\n").write("q.csv", "x\n1.5\n");
    for (flag, score) in
        [("", -0.394012), ("--class-weight balanced", -0.838312), ("--class-weight 0=2,1=0.66666667", -0.838312)]
    {
        folder.run(&format!("train w.csv -t y --weights w --no-scale --set tolerance=1e-8 {flag} -o m"));
        assert_close(&folder.numbers("predict m q.csv --scores", "score"), &[score], 1e-5);
    }
}

#[test]
fn a_solver_that_stops_short_says_so() {
    let folder = Folder::new();
    let train = |flags: &str| folder.both(&format!("train penguins.csv -t sex -C 1000 -o m {flags}")).1;
    assert!(!train("").contains("warning"));
    assert_has(&train("--max-iterations 3"), &["warning:", "--max-iterations"]);
    assert_has(&train("--time-limit 0"), &["warning:", "--time-limit"]);
}

#[test]
fn mistakes_get_one_message() {
    let folder = Folder::new();
    folder.fails("train absent.csv -t y", &["absent.csv"]);
    folder.fails("train penguins.csv", &["--target"]);
    folder.fails("train penguins.csv -t specis", &["`species`"]);
    folder.fails("train penguins.csv -t species -C -1", &["`C`", "-1"]);
    folder.fails("train penguins.csv -t species --nu 0.1", &["`svc` has no parameter `nu`"]);
    folder.fails("train penguins.csv -t species --model tree", &["`tree`", "svc"]);
    folder.fails("train penguins.csv -t species --kernel rbf(gama=1)", &["`gama`", "gamma"]);
    folder.fails("train penguins.csv -t species --model svr", &["line 2", "`Adelie`", "classifier"]);
    folder.fails("predict penguins.csv penguins.csv", &["not a Mercer model"]);
    folder.write("one.csv", "x,y\n1,a\n2,a\n").fails("train one.csv -t y", &["only one class"]);
    folder.write("w.csv", "x,y,w\n1,a,1\n\n2,b,-1\n").fails("train w.csv -t y --weights w", &["line 4", "-1"]);
    folder.write("minus.csv", "c,x,y\nu,1,a\nv,2,b\nu,3,a\n\nv,-4,b\nu,5,a\nv,6,b\n");
    folder.fails("train minus.csv -t y --kernel chi2", &["minus.csv: line 6, column `x` is -4"]);
    let distinct = (0..50_000).fold("x,y\n".to_string(), |text, row| text + &format!("{},{row}.5\n", row % 9));
    folder.write("many.csv", distinct).fails("train many.csv -t y --model svc", &["regression"]);
}

#[test]
fn models_pass_between_rust_and_the_program() {
    let folder = Folder::new();
    let bare = Svc::new(linear()).c(10.0).fit(&[[1.0], [3.0]], &["a", "b"]).unwrap().into_model();
    mercer_io::save(&bare, &Input::Plain, folder.0.path().join("bare")).unwrap();
    folder.write("train.csv", TWO_POINTS).write("plain.csv", "0\n7\n");
    assert_eq!(folder.run("predict bare plain.csv"), "prediction\na\nb\n");
    assert_eq!(folder.json("evaluate bare train.csv -t y")["metrics"]["accuracy"], 1.0);
    folder.fails("predict bare train.csv", &["2 columns", "--target"]);

    folder.run(&format!("train train.csv -t y {LINE} -o m"));
    let file = ModelFile::load(folder.0.path().join("m")).unwrap();
    assert_eq!(file.predict_record([("x", "2.5")]).unwrap(), Predictions::Classes(vec![1]));
    // In another process, the scores are the same to the bit.
    let scores = file.model.scores(Data::from(&[[0.0], [7.0]]), &Default::default()).unwrap();
    assert_eq!(folder.numbers("transform m plain.csv", "score"), scores.values());
}

#[test]
fn f1_is_of_the_second_class_even_if_the_file_has_no_other() {
    let folder = Folder::new();
    folder.write("d.csv", TWO_POINTS).write("b.csv", "x,y\n1,b\n3,b\n3,b\n");
    folder.run(&format!("train d.csv -t y {LINE} -o m"));
    let report = folder.json("evaluate m b.csv");
    // Two of three are found, with no false alarm.
    assert_close(&[number(&report["metrics"]["f1"]), number(&report["recall"]["b"])], &[0.8, 2.0 / 3.0], 1e-12);
}
