//! Gaussian processes from the command line.

use crate::{Folder, assert_close, assert_has, number};

/// 8 cycles of a sine of `time`, times 100, with noise of deviation 10, and a column that does not matter.
fn sine(rows: usize, seed: f64) -> String {
    let line = |row: usize| {
        let random = |stream: f64| ((row as f64 + seed) * (12.9898 + stream)).sin().abs() * 43758.5453 % 1.0;
        let noise = (1..=12).map(|stream| random(f64::from(stream))).sum::<f64>() - 6.0;
        let time = 8000.0 * random(0.0);
        format!("{time},{},{}\n", random(13.0), 100.0 * (std::f64::consts::TAU * time / 1000.0).sin() + 10.0 * noise)
    };
    (0..rows).map(line).fold("time,idle,y\n".into(), |text, line| text + &line)
}

#[test]
fn error_bars_are_for_new_observations_unless_the_functions_are_asked_for() {
    let folder = Folder::new();
    folder.write("a.csv", sine(400, 1.0)).write("b.csv", sine(2000, 1000.0));
    for centers in ["", " --centers 60"] {
        folder.run(&format!("train a.csv -t y --ignore idle --model gp -o m{centers}"));
        let judged = folder.json("evaluate m b.csv");
        assert_close(&[number(&judged["coverage"])], &[0.95], 0.025);
        // That of the noise alone is -(1 + ln(2 pi 10²)) / 2.
        assert_close(&[number(&judged["log_predictive_density"])], &[-3.72], 0.1);
        let [whole, latent] =
            ["std", "latent_std"].map(|name| folder.numbers("predict m b.csv --std --latent-std", name)[0]);
        assert_close(&[(whole * whole - latent * latent).sqrt()], &[10.0], 1.0);
    }
}

#[test]
fn length_scales_need_no_list_and_are_shown_by_name_in_the_columns_units() {
    let folder = Folder::new();
    folder.write("a.csv", sine(300, 1.0)).run("train a.csv -t y --model gp --kernel 1*length_scales(rbf) -o m");
    let scales = &folder.json("inspect m")["length_scales"][0];
    assert!((200.0..500.0).contains(&number(&scales["time"])) && number(&scales["idle"]) > 5.0, "{scales}");
    assert_has(&folder.run("inspect m"), &["length scale", "time"]);
}

#[test]
fn a_class_target_makes_it_a_classifier() {
    let folder = Folder::new();
    folder.run("train penguins.csv -t species --model gp -o m");
    assert!(number(&folder.json("evaluate m penguins.csv")["metrics"]["accuracy"]) > 0.99);
    assert!(folder.numbers("predict m penguins.csv --proba", "probability_Adelie")[0] > 0.5);
    folder.write("a.csv", "x,y\n1,0\n2,0\n4,0\n7,1\n8,1\n9.5,1\n");
    for (model, task) in [("gp", "classification"), ("gp-regressor", "regression"), ("gp --alpha 1", "regression")] {
        folder.run(&format!("train a.csv -t y -o m --model {model}"));
        assert_eq!(folder.json("inspect m")["task"], task);
    }
}
