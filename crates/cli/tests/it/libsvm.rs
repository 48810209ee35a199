//! Models to and from LIBSVM's own programs, which must be installed (Debian: `libsvm-tools`).

use crate::{Folder, assert_close};

const ROWS: usize = 120;

/// Overlapping classes in an order that is not sorted, so that some votes tie. The test rows
/// have a feature that training lacks.
fn folder() -> Folder {
    let folder = Folder::new();
    let point = |row: usize| [1.1, 2.3, 3.7].map(|step: f64| ((step * (row * row) as f64).sin() * 64.0).round() / 32.0);
    let label = |name: &str, row: usize| {
        let [a, b, c] = point(row);
        match name {
            "many" => [7.0, 2.0, 9.0, 4.0]
                [if row.is_multiple_of(3) { row / 3 % 4 } else { usize::from(a > 0.0) + 2 * usize::from(b > 0.0) }],
            "two" => (a * b + 0.3 * c + 0.01).signum(),
            _ => 10.0 + 3.0 * a - b * c,
        }
    };
    for name in ["many", "two", "curve"] {
        let line = |row: usize, extra: &str| {
            format!("{} 1:{} 2:{} 4:{}{extra}\n", label(name, row), point(row)[0], point(row)[1], point(row)[2])
        };
        folder.write(name, (0..ROWS).map(|row| line(row, "")).collect::<String>());
        folder.write(
            &format!("{name}.test"),
            (ROWS..6 * ROWS).map(|row| line(row, [" 6:0.5", ""][row % 2])).collect::<String>(),
        );
    }
    for (name, rows) in [("gram", 0..ROWS), ("gram.test", ROWS..2 * ROWS)] {
        let entry = |row, other| (1.0 + (0..3).map(|axis| point(row)[axis] * point(other)[axis]).sum::<f64>()).powi(2);
        let entries = |row| (0..ROWS).map(|other| format!(" {}:{}", other + 1, entry(row, other))).collect::<String>();
        folder.write(
            name,
            rows.map(|row| format!("{} 0:{}{}\n", label("many", row), row + 1, entries(row))).collect::<String>(),
        );
    }
    folder
}

fn tool(folder: &Folder, program: &str, arguments: &str) {
    let output = folder
        .program(program, arguments)
        .output()
        .unwrap_or_else(|_| panic!("{program} is missing; install libsvm-tools"));
    assert!(output.status.success(), "{program} {arguments}: {output:?}");
}

/// Our model `m` and LIBSVM's model `theirs` give the same labels, values and probabilities.
fn assert_agree(folder: &Folder, data: &str, has_probabilities: bool) {
    let table = |text: String, skip| -> Vec<f64> {
        let cells = text.lines().skip(skip).flat_map(|line| line.split([' ', ',']));
        cells.map(|cell| cell.replace("normal", "1").replace("outlier", "-1").parse().unwrap()).collect()
    };
    for (theirs, ours) in [("", ""), ("-b 1", "--proba")].into_iter().take(1 + usize::from(has_probabilities)) {
        tool(folder, "svm-predict", &format!("{theirs} {data}.test theirs out"));
        let expected = table(folder.read("out"), usize::from(!theirs.is_empty()));
        assert!(expected.iter().any(|&value| value != expected[0]), "a constant prediction shows nothing");
        // svm-predict prints probabilities to six digits.
        assert_close(&table(folder.run(&format!("predict m {data}.test {ours}")), 1), &expected, 1e-6);
    }
}

#[test]
fn an_imported_model_predicts_what_svm_predict_does() {
    let folder = folder();
    for (data, flags) in [
        ("many", "-s 0 -t 2 -c 10 -b 1"),
        ("many", "-s 0 -t 0"),
        ("many", "-s 1 -t 1 -d 2 -r 1 -n 0.6 -b 1"),
        ("many", "-w7 0"),
        ("many", "-w9 0 -w4 0"),
        ("two", "-t 1 -d 64 -g 0.01 -r 1"),
        ("two", "-t 1 -d 301 -g 0.002 -r 1"),
        ("two", "-s 0 -t 3 -g 0.2 -r -0.5"),
        ("two", "-s 1 -t 2 -b 1"),
        ("two", "-s 2 -n 0.2"),
        ("curve", "-s 3 -t 1"),
        ("curve", "-s 4 -t 2 -b 1"),
        ("gram", "-s 0 -t 4 -c 0.1 -b 1"),
    ] {
        tool(&folder, "svm-train", &format!("-q {flags} {data} theirs"));
        folder.run("import theirs -o m");
        assert_agree(&folder, data, flags.contains("-b") && data != "curve");
    }
}

#[test]
fn a_degenerate_model_gives_the_one_answer_that_svm_predict_does() {
    let folder = folder();
    folder.write("one", "5 1:1\n5 2:1\n");
    // Their `rho` is infinite, NaN or absent.
    for training in ["-s 2 -n 1 two", "-w1 0 two", "-w-1 0 two", "-w1 0 -w-1 0 two", "one", "-b 1 one"] {
        tool(&folder, "svm-train", &format!("-q {training} theirs"));
        tool(&folder, "svm-predict", "two.test theirs out");
        folder.run("import theirs -o m");
        let ours = folder.column("predict m two.test", "prediction").join("\n").replace("outlier", "-1");
        assert_eq!(ours + "\n", folder.read("out"), "{training}");
    }
    assert_eq!(folder.run("predict m one --proba").lines().last(), Some("5,1"));
}

#[test]
fn svm_predict_on_an_exported_model_predicts_what_we_do() {
    let folder = folder();
    for (data, flags) in [
        ("many", "-C 10 --proba --set ties=first"),
        ("many", "--model nu-svc --nu 0.6 --kernel polynomial(degree=2) --set ties=first"),
        ("two", "--kernel sigmoid(gamma=0.2,coef0=-0.5)"),
        ("two", "--proba"),
        ("two", "--model one-class --nu 0.2"),
        ("curve", "--model svr --kernel linear"),
        ("curve", "--model nu-svr"),
        ("gram", "--precomputed -C 0.1 --set ties=first"),
    ] {
        folder.run(&format!("train {data} {flags} -o m"));
        folder.run("export m -o theirs");
        assert_agree(&folder, data, flags.contains("--proba"));
    }
}

#[test]
fn the_two_tie_rules_differ_on_these_data_so_a_default_model_is_refused() {
    let folder = folder();
    folder.run("train many -C 10 -o m");
    folder.run("train many -C 10 --set ties=first -o first");
    assert_ne!(folder.run("predict m many.test"), folder.run("predict first many.test"));
    folder.fails("export m", &["tied vote", "--libsvm-ties"]);
    assert_eq!(folder.run("export m --libsvm-ties"), folder.run("export first"));
}

#[test]
fn what_the_format_cannot_express_is_refused_with_the_reason() {
    let folder = folder();
    folder.write("a.csv", "x,y,name\n0,1,a\n5,2,b\n").write("old", "whole");
    for (training, reason) in [
        ("two --kernel laplacian", "laplacian"),
        ("a.csv -t y --ignore name", "--no-scale"),
        ("a.csv -t name --no-scale", "`a` is not a whole number"),
        ("a.csv -t y --no-scale", "categories"),
    ] {
        folder.run(&format!("train {training} -o m"));
        folder.fails("export m -o old", &["cannot express", reason]);
    }
    assert_eq!(folder.read("old"), "whole");
}

#[test]
fn a_second_file_keeps_the_numbers_of_classes_that_it_lacks() {
    let folder = Folder::new();
    folder.write("all.csv", "x,y\n5,1\n6,2\n7,other\n").write("some.csv", "x,y\n5,1\n6,2\n");
    folder.run("train all.csv -t y -o m");
    assert_eq!(folder.run("convert all.csv --like m"), "0 1:5\n1 1:6\n2 1:7\n");
    assert_eq!(folder.run("convert some.csv --like m"), "0 1:5\n1 1:6\n");
}
