//! Every registered estimator passes the battery, but for the exemptions listed here.

use mercer_models::kernels::{Matrix, OwnedData};
use mercer_models::toolkit::battery::{Battery, Invariant, Rows};
use mercer_models::{Context, OwnedDataset, Task, estimators};

use crate::{normal, ranked, wavy};

const PERCEPTRONS: &[&str] = &["perceptron", "primal-perceptron"];

/// (estimators, invariant, why it does not hold).
const EXEMPTIONS: &[(&[&str], Invariant, &str)] = &[
    (PERCEPTRONS, Invariant::RowOrder, "it learns from one row after another"),
    (PERCEPTRONS, Invariant::Weights, "a weight is one longer step, and copies are several steps"),
    (PERCEPTRONS, Invariant::Convergence, "it never stops making mistakes on classes that overlap"),
    (&["primal-perceptron"], Invariant::ConstantColumn, "each step adds the whole row to the weights"),
    (&["primal-perceptron"], Invariant::Offset, "each step adds the whole row to the weights"),
    (&["kmeans"], Invariant::RowOrder, "its random starts are drawn by row number"),
    (&["kmeans"], Invariant::Weights, "its random starts are drawn by row number"),
    (&["kmeans"], Invariant::Outlier, "a cluster of its own for a wild row is the least inertia"),
    (&["gp-classifier"], Invariant::InputKinds, "a precomputed matrix lacks the k(x, x) that its probabilities need"),
    (&["gp"], Invariant::Weights, "copies are further observations of the noise, so the likelihood differs"),
];

fn run(task: Task) {
    let mut failures = Vec::new();
    for entry in estimators().into_iter().filter(|entry| (entry.default)().task() == task) {
        let mut battery = match entry.name {
            "kmeans" => Battery::new((entry.default)().with("clusters", 3.0).unwrap()),
            "perceptron" | "primal-perceptron" => Battery::new((entry.default)().with("shuffle", false).unwrap()),
            // It stops at a gradient, which bounds its scores less tightly.
            "gp" | "gp-classifier" => Battery::new((entry.default)()).accuracy(1e-4),
            "nu-svc" => {
                let reason = "one column leaves a very thin margin, and dividing by it magnifies rounding";
                Battery::new((entry.default)()).exempt_on(Rows::Units, Invariant::Convergence, reason).exempt_on(
                    Rows::Units,
                    Invariant::LargeInputs,
                    reason,
                )
            }
            _ => Battery::new((entry.default)()),
        };
        for &(_, invariant, reason) in EXEMPTIONS.iter().filter(|exemption| exemption.0.contains(&entry.name)) {
            battery = battery.exempt(invariant, reason);
        }
        failures.extend(battery.run().err());
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn classifiers() {
    run(Task::Classification);
}

#[test]
fn regressions() {
    run(Task::Regression);
}

#[test]
fn models_without_a_target() {
    [Task::Novelty, Task::Clustering, Task::Embedding].into_iter().for_each(run);
}

/// The battery forces threads on few rows. Here they come by themselves, and faer's own are among them.
#[test]
fn threads_do_not_change_a_bit_on_many_rows() {
    let rows = normal(1300, 3, 5);
    for entry in estimators() {
        let estimator = (entry.default)();
        let count = if entry.name.starts_with("gp") || entry.name == "ridge-cv" { 500 } else { 1300 };
        let targets = wavy(&rows, 5)[..count].to_vec();
        let training = OwnedDataset {
            data: OwnedData::F64(rows.view().subrows(0, count).into()),
            classes: (estimator.task() == Task::Classification).then(|| ranked(&targets, 3)),
            values: (estimator.task() == Task::Regression).then(|| Matrix::column(targets)),
            weights: None,
        };
        let [one, three] = [1, 3].map(|threads| {
            let context = Context::default().threads(threads);
            estimator.fit_model(&training.view().unwrap(), &context).unwrap().scores((&rows).into(), &context).unwrap()
        });
        assert!(one == three, "{}", entry.name);
    }
}
