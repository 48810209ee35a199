//! The KKT conditions of each SVM, recomputed pair by pair in plain `f64`, and the
//! objective against LIBSVM's.

use std::fmt::Write;
use std::process::Command;

use mercer_models::gram::{InstructionSet, Paths};
use mercer_models::kernels::{AnyKernel, Matrix, linear, polynomial, rbf};
use mercer_models::solvers::Stop;
use mercer_models::svm::SvcModel;
use mercer_models::{Context, Dataset, Estimator, Machine, Model, Target, Task, estimator};
use proptest::prelude::*;

use crate::{assert_near, normal, ranked, scores, seeded, wavy};

const FORMULATIONS: [&str; 5] = ["svc", "nu-svc", "one-class", "svr", "nu-svr"];
const NU: f64 = 0.5;
const EPSILON: f64 = 0.1;

fn configured(name: &str, kernel: &AnyKernel, c: f64) -> Box<dyn Estimator> {
    let settings = [("C", c), ("nu", NU), ("epsilon", EPSILON)];
    let with_kernel = estimator(name).unwrap().with("kernel", kernel.clone()).unwrap();
    settings.into_iter().fold(with_kernel, |estimator, (name, value)| estimator.with(name, value).unwrap_or(estimator))
}

/// A fitted problem: each row's target, coefficient and kernel sum.
struct Solved {
    model: Box<dyn Model>,
    targets: Vec<f64>,
    coefficients: Vec<f64>,
    sums: Vec<f64>,
}

fn solve(estimator: &dyn Estimator, rows: &Matrix, signal: &[f64], context: &Context) -> mercer_models::Result<Solved> {
    let classes = ranked(signal, 2);
    let (target, targets) = match estimator.task() {
        Task::Classification => {
            (Target::from(&classes), classes.ids().iter().map(|&id| 2.0 * id as f64 - 1.0).collect())
        }
        Task::Regression => (signal.into(), signal.to_vec()),
        _ => (Target::None, vec![0.0; signal.len()]),
    };
    let model = estimator.fit_model(&Dataset::new(rows, target)?, context)?;
    let expansion =
        model.downcast::<SvcModel>().map(SvcModel::expansion).or(model.downcast().map(Machine::expansion)).unwrap();
    let mut coefficients = vec![0.0; rows.nrows()];
    model.support().iter().zip(expansion.coefficients().values()).for_each(|(&row, &value)| coefficients[row] = value);
    // With an intercept, a linear kernel may be measured from any origin; the first row is exact.
    let (form, mut spare) = (estimator.kernel().unwrap().form(), Default::default());
    let is_moved = form.is_linear() && estimator.task() != Task::Novelty;
    let rows =
        Matrix::from_fn(rows.nrows(), rows.ncols(), |i, j| rows[(i, j)] - if is_moved { rows[(0, j)] } else { 0.0 });
    let sum = |x: &[f64]| {
        model.support().iter().map(|&j| coefficients[j] * form.pair(x.into(), rows.row(j).into(), &mut spare)).sum()
    };
    Ok(Solved { sums: rows.iter_rows().map(sum).collect(), model, targets, coefficients })
}

/// The largest KKT violation, after checking the bounds and the sums.
fn kkt_gap(name: &str, c: f64, solved: &Solved) -> f64 {
    let (n, largest) =
        (solved.sums.len() as f64, solved.coefficients.iter().fold(0.0, |most: f64, value| most.max(value.abs())));
    let size: f64 = solved.coefficients.iter().map(|value| value.abs()).sum();
    // (group, residual, value, lower, upper) for each variable. nu-SVC's bound follows from its sum.
    let mut variables = Vec::new();
    for ((&target, &value), sum) in solved.targets.iter().zip(&solved.coefficients).zip(&solved.sums) {
        let bound = if name == "nu-svc" { size / (NU * n) } else { c };
        let (is_nu, tube) = (name.starts_with("nu"), if name == "svr" { EPSILON } else { 0.0 });
        match name {
            "one-class" => variables.push((false, -sum, value, 0.0, 1.0)),
            "svc" | "nu-svc" => variables.push((
                is_nu && target > 0.0,
                target - sum,
                value,
                bound * target.min(0.0),
                bound * target.max(0.0),
            )),
            _ => variables.extend([
                (false, target - tube - sum, value.max(0.0), 0.0, c),
                (is_nu, target + tube - sum, value.min(0.0), -c, 0.0),
            ]),
        }
    }
    let slack = 1e-9 * largest;
    assert!(
        variables.iter().all(|&(_, _, value, lower, upper)| (lower - slack..=upper + slack).contains(&value)),
        "bounds"
    );
    assert_near(&[solved.coefficients.iter().sum()], &[if name == "one-class" { NU * n } else { 0.0 }], 1e-9 * size);
    assert!(name != "nu-svr" || size <= c * NU * n * (1.0 + 1e-9), "the sum of sizes");
    let gap = |group: bool| {
        let members = || variables.iter().filter(move |variable| variable.0 == group);
        let rising = members()
            .filter(|variable| variable.2 < variable.4 - slack)
            .map(|variable| variable.1)
            .fold(f64::MIN, f64::max);
        rising
            - members()
                .filter(|variable| variable.2 > variable.3 + slack)
                .map(|variable| variable.1)
                .fold(f64::MAX, f64::min)
    };
    gap(false).max(gap(true))
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn every_formulation_is_optimal_on_every_path(
        (name, family, seed) in (prop::sample::select(&FORMULATIONS[..]), 0..4, 0..1000u64),
        (n, width) in (prop::sample::select(&[10, 90, 500][..]), 1..6usize),
        (log_c, log_gamma, log_scale) in (-3.0..3.0, -2.0..1.5, -4.0..4.0),
        offset in prop::sample::select(&[0.0f64, 3.0, 1e6][..]),
        (double_only, cache, gemm, shrinking, is_tight) in any::<(bool, bool, bool, bool, bool)>(),
        instructions in prop::sample::select(&[InstructionSet::Best, InstructionSet::Avx2, InstructionSet::Baseline][..]),
    ) {
        let (c, scale, plain) = (10f64.powf(log_c), 10f64.powf(log_scale), normal(n, width, seed));
        let gamma = 10f64.powf(log_gamma) / (scale * scale);
        let (kernel, c, offset) = match family {
            0 | 1 => (rbf(gamma), c, offset),
            2 if name != "one-class" => (linear(), c / (scale * scale), offset),
            _ => (polynomial(2, gamma.min(0.5 / (scale * scale)), 1.0), c, offset.min(3.0)),
        };
        let rows = Matrix::from_fn(n, width, |i, j| scale * (plain[(i, j)] + offset));
        let mut context = Context::default().memory(if is_tight { 200_000 } else { 1 << 30 });
        (context.compute.paths, context.compute.instructions) = (Paths { double_only, cost: Some(if cache { 100 } else { 1 }), gemm: Some(gemm), ..Paths::default() }, instructions);
        let estimator = configured(name, &kernel, c).with("shrinking", shrinking).unwrap();
        let solved = match solve(&*estimator, &rows, &wavy(&plain, seed), &context) {
            Err(mercer_models::Error::NoMargin { .. }) => return Err(TestCaseError::reject("the classes overlap too much for this nu")),
            solved => solved?,
        };
        let (gap, report) = (kkt_gap(name, c, &solved), solved.model.report());
        prop_assert!(report.stop == Stop::Converged && gap <= 1e-3, "gap {gap:e}; {report}");
    }
}

/// A third of these rows lie on the wrong side, so nu leaves a margin far thinner than `f32` can see.
/// Under the smoother kernel, not even `f64` can.
#[test]
fn a_very_thin_margin_is_soon_found_or_refused() {
    let (rows, noise) = (normal(700, 2, 11), normal(700, 1, 12));
    let signal: Vec<f64> = (0..700).map(|row| rows[(row, 0)] + 2.0 * noise[(row, 0)]).collect();
    let fit = |gamma| solve(&*configured("nu-svc", &rbf(gamma), 1.0), &rows, &signal, &Context::default());
    let solved = fit(2.0).unwrap();
    let (gap, report) = (kkt_gap("nu-svc", 1.0, &solved), solved.model.report());
    assert!(solved.coefficients.iter().any(|&value| value > 1e4), "the margin is thin");
    assert!(report.stop == Stop::Converged && gap <= 1e-3 && report.iterations < 300_000, "gap {gap:e}; {report}");
    assert!(matches!(fit(0.1), Err(mercer_models::Error::NoMargin { .. })));
}

/// The objective that `svm-train` prints for formulation number `kind`.
fn libsvm_objective(kind: usize, rows: &Matrix, targets: &[f64], c: f64) -> f64 {
    let (folder, mut text) = (tempfile::tempdir().unwrap(), String::new());
    for (row, target) in rows.iter_rows().zip(targets) {
        writeln!(text, "{target} 1:{} 2:{} 3:{}", row[0], row[1], row[2]).unwrap();
    }
    std::fs::write(folder.path().join("data"), text).unwrap();
    let arguments = format!("-s {kind} -g 0.5 -c {c} -n {NU} -p {EPSILON} -e 1e-6 data model");
    let output = Command::new("svm-train")
        .args(arguments.split(' '))
        .current_dir(&folder)
        .output()
        .expect("libsvm-tools must be installed");
    let printed = String::from_utf8(output.stdout).unwrap();
    printed.split("obj = ").nth(1).unwrap().split(',').next().unwrap().parse().unwrap()
}

#[test]
fn objectives_match_libsvm() {
    let rows = normal(400, 3, 7);
    for ((kind, name), c) in
        FORMULATIONS.into_iter().enumerate().flat_map(|formulation| [(formulation, 0.1), (formulation, 30.0)])
    {
        let Solved { targets, coefficients, sums, .. } =
            solve(&*configured(name, &rbf(0.5), c), &rows, &wavy(&rows, 7), &Context::default()).unwrap();
        let (linear, tube) = (f64::from(name != "nu-svc"), if name == "svr" { EPSILON } else { 0.0 });
        let terms = coefficients.iter().zip(&sums).zip(&targets);
        let ours: f64 =
            terms.map(|((value, sum), target)| value * (0.5 * sum - linear * target) + tube * value.abs()).sum();
        let theirs = libsvm_objective(kind, &rows, &targets, c);
        // nu-SVC's objective is divided by the squared margin, and so is only as exact as that.
        assert!(
            (ours / theirs - 1.0).abs() < if name == "nu-svc" { 1e-3 } else { 1e-5 },
            "{name}, C {c}: {ours}, not {theirs}"
        );
    }
}

#[test]
fn a_warm_start_gives_the_same_model_sooner() {
    let (rows, context) = (normal(700, 3, 1), Context::default());
    let (signal, classes) = (wavy(&rows, 1), ranked(&wavy(&rows, 1), 3));
    for name in FORMULATIONS {
        let near = configured(name, &rbf(0.5), 3.0);
        let target = [Target::from(&classes), Target::from(&signal)][usize::from(near.task() == Task::Regression)];
        let (dataset, wanted) = (Dataset::new(&rows, target).unwrap(), configured(name, &rbf(0.5), 3.1));
        let (earlier, cold) =
            (near.fit_model(&dataset, &context).unwrap(), wanted.fit_model(&dataset, &context).unwrap());
        let warm = wanted.refit_model(&dataset, &*earlier, &context).unwrap();
        assert_near(&scores(&*warm, &rows), &scores(&*cold, &rows), 1e-2);
        assert!(
            warm.report().iterations < cold.report().iterations,
            "{name}: {} against {}",
            warm.report(),
            cold.report()
        );
    }
}

#[test]
fn probabilities_are_calibrated_and_seeded() {
    // Unit normal classes at -1 and +1 have the log-odds 2 x.
    let labels: Vec<usize> = (0..3000).map(|row| row % 2).collect();
    let noise = normal(3000, 1, 2);
    let rows = Matrix::from_fn(3000, 1, |i, _| noise[(i, 0)] + 2.0 * labels[i] as f64 - 1.0);
    let fit = || {
        mercer_models::Svc::new(linear())
            .probability(true)
            .fit(&rows, &labels)
            .unwrap()
            .predict_proba(&[[-1.0], [0.0], [0.5]])
            .unwrap()
    };
    assert_near(fit().values(), &[0.8808, 0.1192, 0.5, 0.5, 0.2689, 0.7311], 0.03);
    assert_eq!(fit(), fit());
}
