//! `--features`, and every registered model on every kind of input.

use mercer_models::{Task, estimators};

use crate::{Folder, assert_close, assert_has};

const PARABOLA: &str = "x,y\n-2,4\n-1,1\n0,0\n1,1\n3,9\n";

#[test]
fn basis_functions_fit_a_parabola_exactly() {
    let folder = Folder::new();
    folder.write("d.csv", PARABOLA).write("new.csv", "x\n10\n");
    folder.run("train d.csv -t y --model primal-ridge --alpha 0 --features polynomial_basis(degree=2) -o m");
    assert_close(&folder.numbers("predict m new.csv", "prediction"), &[100.0], 1e-8);
    folder.fails("train d.csv -t y --model ridge --features fourier", &["primal-*"]);
    folder.fails("train d.csv -t y --model primal-ridge --kernel rbf", &["--features"]);
}

#[test]
fn a_primal_model_on_a_kernels_features_is_the_kernel_model() {
    let folder = Folder::new();
    folder.write("d.csv", PARABOLA);
    let predict = |flags: String| {
        folder.run(&format!("train d.csv -t y {flags} -o m"));
        folder.numbers("predict m d.csv", "prediction")
    };
    for (features, kernel, tolerance) in [
        ("exact", "polynomial(degree=3)", 1e-8),
        ("nystroem(5)", "laplacian --set gamma=2", 1e-8),
        ("fourier(20000)", "rbf(gamma=2)", 0.1),
        ("sketch(20000)", "polynomial(degree=2)", 0.1),
    ] {
        let primal = predict(format!("--model primal-ridge --features {features} --kernel {kernel}"));
        assert_close(&primal, &predict(format!("--model ridge --kernel {kernel}")), tolerance);
    }
    let tuned = folder.json("tune penguins.csv -t body_mass_g --features nystroem(20) --folds 2");
    assert!(tuned["model"] == "primal-ridge" && tuned["best"]["settings"]["rbf.gamma"].is_number());
}

#[test]
fn the_kernel_of_an_exact_map_can_be_set() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n-2,-8\n-1,-1\n0,0\n1,1\n3,27\n").write("new.csv", "x\n10\n");
    folder.run("train d.csv -t y --model primal-ridge --alpha 0 --features exact --set degree=3 -o m");
    assert_close(&folder.numbers("predict m new.csv", "prediction"), &[1000.0], 1e-6);
}

#[test]
fn default_scaling_leaves_a_kernel_on_counts_as_it_is() {
    let folder = Folder::new();
    folder.write("d.csv", "a,b,c,y\n1,1,0,1\n0,1,1,2\n1,0,0,4\n1,1,1,3\n1,0,1,0\n");
    for kernel in ["tanimoto", "intersection", "chi2(gamma=1)", "additive_chi2", "normalize(intersection)"] {
        let [scaled, bare] = ["", "--no-scale"].map(|flag| {
            folder.run(&format!("train d.csv -t y --model pca --kernel {kernel} {flag} -o m"));
            folder.run("transform m d.csv")
        });
        assert_eq!(scaled, bare, "{kernel}");
    }
}

#[test]
fn every_model_takes_every_kind_of_file() {
    let folder = Folder::new();
    let x = |row: u32| f64::from(row % 2) * 4.0 + f64::from(row).sin();
    let lines = |line: &dyn Fn(u32) -> String| (0..24).map(|row| line(row) + "\n").collect::<String>();
    let similarities =
        |row| (0..24).map(|other| format!("{},", (-(x(row) - x(other)).abs()).exp())).collect::<String>();
    let word = |row: u32| format!("{}{row}", ["acacacacacacacac", "gtgtgtgtgtgtgtgt"][row as usize % 2]);
    folder.write("dense.csv", format!("x,z,y\n{}", lines(&|row| format!("{},{},{}", x(row), x(row + 2), row % 2))));
    folder.write("sparse.txt", lines(&|row| format!("{} 1:{} 4:{}", row % 2, x(row), x(row + 2))));
    folder.write("text.csv", format!("s,y\n{}", lines(&|row| format!("{},{}", word(row), row % 2))));
    folder.write("gram.csv", lines(&|row| format!("{}{}", similarities(row), row % 2)));
    for entry in estimators() {
        let estimator = (entry.default)();
        let mapped = if estimator.kernel().is_some() { "" } else { "--features nystroem(24)" };
        for (file, flags) in [
            ("dense.csv", "-t y".to_string()),
            ("sparse.txt", String::new()),
            ("text.csv", format!("-t y --text s {mapped}")),
            ("gram.csv", format!("-t last --precomputed {mapped}")),
        ] {
            // On these two values, plain `gp` would classify.
            let name = if entry.name == "gp" { "gp-regressor" } else { entry.name };
            folder.run(&format!("train {file} {flags} --model {name} -o m"));
            assert_eq!(folder.run(&format!("predict m {file}")).lines().count(), 25);
            let metric = match estimator.task() {
                Task::Classification => "accuracy",
                Task::Regression => "r2",
                _ => continue,
            };
            let score = &folder.json(&format!("evaluate m {file}"))["metrics"][metric];
            assert!(crate::number(score) > 0.85, "{} on {file}: {score}", entry.name);
        }
    }
}

#[test]
fn all_components_and_a_perceptron_that_cannot_finish() {
    let folder = Folder::new();
    folder.write("xor.csv", "a,b,y\n0,0,p\n1,1,p\n0,1,q\n1,0,q\n");
    assert_eq!(folder.json("train xor.csv -t y --model pca --components all")["components"], "3");
    let said = folder.both("train xor.csv -t y --model primal-perceptron -o m").1;
    assert_has(&said, &["still had mistakes", "--epochs"]);
    assert!(!said.contains("lower C"));
}
