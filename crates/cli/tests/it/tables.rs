//! Tables as people keep them, from training to prediction.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::{Folder, assert_close, number};

fn table(header: &str, rows: usize, line: impl Fn(usize) -> String) -> String {
    (0..rows).fold(header.to_string(), |text, row| text + &line(row) + "\n")
}

fn accuracy(folder: &Folder, command: &str) -> f64 {
    number(&folder.json(command)["metrics"]["accuracy"])
}

#[test]
fn passengers_credits_and_messages_need_no_flag_but_the_target() {
    let folder = Folder::new();
    let passenger = |row: usize| {
        let ticket =
            if row.is_multiple_of(4) { format!("PC {}", 170 + row / 8) } else { (3400 + row / 2 * 17).to_string() };
        let (age, cabin) = if row.is_multiple_of(5) {
            (String::new(), format!("C{row}"))
        } else {
            ((row % 61).to_string(), String::new())
        };
        let sex = ["male", "female"][row % 3 / 2];
        format!("{},{},\"Lee{row}, Mrs. Ann (Jo Day)\",{sex},{age},{ticket},{cabin}", row + 1, row % 3 / 2)
    };
    folder.write("ship.csv", table("PassengerId,Survived,Name,Sex,Age,Ticket,Cabin\n", 150, passenger));
    let credit = |row: usize| {
        format!("A1{} {} A3{} A4{} {} {}", row % 4, 6 + row % 5 * 6, row % 3, row % 7, 900 + row * 37, 1 + row % 4 / 2)
    };
    folder.write("credit.data", table("", 120, credit));
    let message = |row: usize| {
        let quote = if row % 9 == 1 { "\"" } else { "" };
        [format!("ham\t{quote}see you, at {row} or so"), format!("spam\t{quote}win a prize of {row} now")][row % 2]
            .clone()
    };
    folder.write("messages.txt", table("", 60, message));
    for (data, rows) in [("ship.csv -t Survived", 150), ("credit.data -t last", 120), ("messages.txt -t 1", 60)] {
        let report = folder.json(&format!("train {data}"));
        assert!(report["rows"] == rows && number(&report["metrics"]["accuracy"]) > 0.95, "{data}: {report}");
    }
}

#[test]
fn a_blank_that_means_no_decides_the_class() {
    let folder = Folder::new();
    folder.write("d.csv", table("member,y\n", 20, |row| ["yes,a", ",b"][row % 2].into())).run("train d.csv -t y -o m");
    assert_eq!(accuracy(&folder, "train d.csv -t y"), 1.0);
    assert_eq!(folder.write("new.csv", "member\n\"\"\nyes\n").column("predict m new.csv", "prediction"), ["b", "a"]);
}

#[test]
fn prediction_has_a_row_for_a_sum_and_for_a_total() {
    let folder = Folder::new();
    folder.write("d.csv", "op,x,y\nsum,1,a\nmax,2,b\nsum,1,a\nmax,2,b\n").run("train d.csv -t y -C 10 -o m");
    folder.write("sum.csv", "op,x\nmax,1\nmax,1\nsum,2\n").write("total.csv", "x,op\n2,max\n1,sum\nTotal,\n");
    assert_eq!(folder.column("predict m sum.csv", "prediction").iter().filter(|label| label.len() == 1).count(), 3);
    assert_eq!(folder.column("predict m total.csv", "prediction"), ["b", "a", "\"\""]);
}

#[test]
fn a_later_file_follows_training_unless_it_declares_its_own_way() {
    let folder = Folder::new();
    folder
        .write("d.csv", "x;day;y\n0,5;13/01/2024;1\n2000,5;20/02/2024;9\n")
        .run("train d.csv -t y --model ridge -o m");
    let predict = |text: &str, flags: &str| {
        folder.write("new.csv", text).numbers(&format!("predict m new.csv {flags}"), "prediction")
    };
    let expected = predict("x,day\n1250,2024-02-01\n2.5,2024-01-14\n", "");
    assert_eq!(predict("x;day\n1.250;01/02/2024\n2,5;14/01/2024\n", ""), expected);
    assert_eq!(predict("x\tday\n1,250\t02/01/2024\n2.5\t01/14/2024\n", ""), expected);
    assert_eq!(predict("x;day\n1250;02/01/2024\n2,5;01/14/2024\n", "--dates month-first"), expected);
    folder.fails("predict m new.csv", &["line 3", "`01/14/2024`", "--dates"]);
}

#[test]
fn a_header_of_numbers_is_known_again() {
    let folder = Folder::new();
    folder.write("d.csv", table("0,1,label\n", 8, |row| format!("{row}.5,{}.5,{}", row % 3, ["B", "M"][row / 4])));
    assert_eq!(folder.json("train d.csv -t last -o m")["classes"], json!(["B", "M"]));
    assert_eq!(folder.write("new.csv", "0,1\n7.5,1.5\n").column("predict m new.csv", "prediction"), ["M"]);
}

#[test]
fn the_program_adds_its_flags_to_what_the_library_says() {
    let folder = Folder::new();
    folder.write("d.csv", "x;y\n1.234;a\n").fails("train d.csv -t y", &["two ways", "--decimal point"]);
    folder
        .write("d.csv", b"x,y\n1,\xe9\n2,\xe8\n")
        .fails("train d.csv -t y --encoding utf-8", &["line 2", "--encoding"]);
    folder.write("d.csv", table("x,note,y\n", 9, |row| format!("{row}.5,we met on day {row},{}", row % 2)));
    folder.fails("train d.csv -t y", &["`note` holds text", "--text"]);
}

#[test]
fn arff_and_fasta_files_name_their_own_targets() {
    let folder = Folder::new();
    let schema = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n";
    folder.write("d.arff", table(schema, 10, |row| format!("{row},{}", ["a", "b"][row / 5]))).run("train d.arff -o m");
    assert_eq!(accuracy(&folder, "evaluate m d.arff"), 1.0);
    assert_eq!(
        folder.write("new.arff", format!("{schema}9,?\n{{1 ?}}\n")).column("predict m new.arff", "prediction"),
        ["b", "a"]
    );
    folder.run("train d.arff --model pca -o m");
    assert_eq!(folder.json("inspect m")["features"], json!(["x"]));

    let sequence = |row: usize| ["ATATATATTA", "GCGGCCGCGC"][row % 2].repeat(2 + row);
    folder.write("d.fa", table("", 8, |row| format!(">s{row} {}\n{}", ["at", "gc"][row % 2], sequence(row))));
    folder.write("d.csv", table("dna,kind\n", 8, |row| format!("{},{}", sequence(row), ["at", "gc"][row % 2])));
    for data in ["d.fa", "d.csv -t kind --text dna"] {
        folder.write("new.fa", ">q1\nGCGGCC\nGCGC\n>q2\nATATATAT\n").run(&format!("train {data} -o m"));
        assert_eq!(folder.run("predict m new.fa"), "prediction,name\ngc,q1\nat,q2\n");
        assert_eq!(accuracy(&folder, "evaluate m d.fa"), 1.0);
    }
}

#[test]
fn short_strings_get_a_kernel_that_sees_them() {
    let folder = Folder::new();
    folder.write("d.csv", "word,y\ncat,a\ncats,a\ndog,b\ndogs,b\n").run("train d.csv -t y --text word -o m");
    assert_eq!((accuracy(&folder, "evaluate m d.csv"), accuracy(&folder, "train d.csv -t y --text word")), (1.0, 1.0));
}

#[test]
fn a_libsvm_row_with_the_label_nan_is_predicted() {
    let folder = Folder::new();
    folder.write("d.txt", "1 1:1\n2 1:5\n").write("new.txt", "nan 1:5\nNaN 1:1\n").run("train d.txt -o m");
    assert_eq!(folder.column("predict m new.txt", "prediction"), ["2", "1"]);
    folder.fails("evaluate m new.txt", &["line 1", "NaN"]);
}

/// Each `table-*` model was saved by a release that read its columns otherwise than today's does.
#[test]
fn models_of_an_older_reading_score_files_as_they_did() {
    let folder = Folder::new();
    for name in ["levels", "short-dates", "dotted-dates", "decimal-comma", "two-marks"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../io/tests/golden/table-{name}"));
        let [model, data, json] =
            ["model", "csv", "json"].map(|extension| fs::read(path.with_extension(extension)).unwrap());
        let stored: Value = serde_json::from_slice(&json).unwrap();
        let expected: Vec<f64> = stored["numbers"].as_array().unwrap().iter().map(|row| number(&row[0])).collect();
        assert_close(
            &folder.write("m", model).write("d.csv", data).numbers("predict m d.csv", "prediction"),
            &expected,
            1e-9,
        );
    }
}
