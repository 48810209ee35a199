//! Each kind of data file, in training and in prediction.

use std::fs::File;

use serde_json::json;

use crate::{Folder, LINE, TWO_POINTS, assert_close, assert_has};

const SALES: &str = "id,price,shop,day,sold\n7,1.5,north,2024-01-01,yes\n3,,south,2024-01-20,no\n9,4.5,south,2024-01-25,no\n4,2,north,2024-01-03,\n";

#[test]
fn what_training_does_to_a_table_is_said_once_and_stored() {
    let folder = Folder::new();
    let notes = folder.write("sales.csv", SALES).both("train sales.csv -t sold -o m").1;
    let stored = folder.json("inspect m");
    assert_eq!(stored["features"], json!(["price", "shop=north", "shop=south", "day"]));
    assert_eq!(stored["steps"][1], "standardise 2 columns");
    assert_eq!(json!(notes.lines().map(|line| &line["note: ".len()..]).collect::<Vec<_>>()), stored["notes"]);
    for phrase in
        ["one-hot encoded: `shop`", "days: `day`", "left out `id`", "1 row without a target", "1 missing cell"]
    {
        assert_eq!(notes.matches(phrase).count(), 1, "{phrase}: {notes}");
    }
}

#[test]
fn prediction_matches_columns_by_name_and_keeps_every_row() {
    let folder = Folder::new();
    folder.write("sales.csv", SALES).run("train sales.csv -t sold -o m");
    folder.write("clean.csv", "price,shop,day\n3,north,2024-01-13\n,,\n2.5,west,2025-01-01\n");
    folder.write("other.csv", "Day;note;SHOP;Price\r\n13.01.2024;x;North;\r\n;;;\r\n01.01.2025;y;west;2,5\r\n");
    let (text, notes) = folder.both("predict m other.csv --scores");
    assert_eq!(text, folder.run("predict m clean.csv --scores"), "the mean training price is 3");
    assert_eq!((text.lines().count(), text.lines().nth(2)), (4, Some(",")));
    assert_has(&notes, &["1 missing cell", "unseen in training", "`SHOP` (1)", "1 date outside"]);
    folder.write("short.csv", "price,day\n3,2024-01-13\n").fails("predict m short.csv", &["no column `shop`"]);
    folder.write("empty.csv", "price,shop,day\n").fails("predict m empty.csv", &["no data rows"]);
}

#[test]
fn an_empty_line_in_a_single_column_is_a_row() {
    let folder = Folder::new();
    folder.write("train.csv", TWO_POINTS).write("new.csv", "x\n0\n\n4\n\n").run("train train.csv -t y -o m");
    assert_eq!(folder.run("predict m new.csv"), "prediction\na\n\"\"\nb\n");
}

#[test]
fn files_without_a_header_go_by_place() {
    let folder = Folder::new();
    folder.write("train.csv", "a,1\nb,3\n").write("bare.csv", "5\n0\n").write("wide.csv", "1,2,3\n");
    folder.run(&format!("train train.csv -t 1 {LINE} -o m"));
    assert_close(&folder.numbers("transform m bare.csv", "score"), &[3.0, -2.0], 1e-6);
    assert_eq!(folder.json("evaluate m train.csv")["metrics"]["accuracy"], 1.0);
    folder.fails("predict m wide.csv", &["3 where training had 2"]);
}

#[test]
fn standard_input_reads_as_a_file_does() {
    let folder = Folder::new();
    let input = File::open(folder.0.path().join("penguins.csv")).unwrap();
    let piped = folder.mercer("train - -t species").stdin(input).output().unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), folder.run("train penguins.csv -t species"));
}

#[test]
fn text_gets_a_normalised_spectrum() {
    let folder = Folder::new();
    folder.write(
        "train.csv",
        "good,excellent value\nbad,\"terrible, terrible\"\ngood,most excellent\nbad,how terrible\n",
    );
    folder.write("new.csv", "terribly slow\nit excels\n").run("train train.csv -t 1 --text 2 -C 10 -o m");
    assert_has(&folder.run("inspect m"), &["normalize(", "spectrum(k=5)"]);
    assert_eq!(folder.run("predict m new.csv"), "prediction\nbad\ngood\n");
}

#[test]
fn fractional_labels_are_classes() {
    let folder = Folder::new();
    folder.write("a.csv", "x,y\n0,0.2\n5,0.7\n9,1.5\n").write("a.txt", "0.2 1:0\n0.7 1:5\n1.5 1:9\n");
    for train in ["train a.csv -t y -o m", "train a.txt -o m"] {
        assert_eq!(folder.json(train)["classes"], json!(["0.2", "0.7", "1.5"]));
    }
}

#[test]
fn the_index_base_and_the_width_are_stored_with_the_model() {
    let folder = Folder::new();
    folder.write("train.txt", "1 0:5 2:7\n-1 1:1\n").write("new.txt", "1 1:4 2:7\n").write("short.txt", "1 1:4\n");
    folder.run(&format!("train train.txt {LINE} -o m"));
    // The score is (2 (5, -1, 7) . x - 73) / 75.
    assert_close(&folder.numbers("transform m new.txt", "score"), &[17.0 / 75.0], 1e-6);
    assert_close(&folder.numbers("transform m short.txt", "score"), &[-81.0 / 75.0], 1e-6);
    folder.write("dense.csv", "0,4,7\n");
    assert_close(&folder.numbers("transform m dense.csv", "score"), &[17.0 / 75.0], 1e-6);
}

#[test]
fn a_dense_model_scores_sparse_rows_alike() {
    let folder = Folder::new();
    folder.write("a.csv", "p,q,y\n0,2,1\n5,0,2\n9,1,1\n0,0,2\n").run("train a.csv -t y -o m");
    assert_eq!(folder.run("convert a.csv -t y"), "1 2:2\n2 1:5\n1 1:9 2:1\n2\n");
    folder.run("convert a.csv -t y -o a.txt");
    assert_eq!(folder.run("transform m a.txt"), folder.run("transform m a.csv"));
    folder.write("wide.txt", "1 3:1\n").fails("predict m wide.txt", &["wide.txt", "expected 2 columns"]);
}

#[test]
fn converted_files_can_share_a_models_numbering() {
    let folder = Folder::new();
    folder.write("a.csv", "c,y\nred,no\nblue,yes\n").write("b.csv", "c,y\nred,yes\n").run("train a.csv -t y -o m");
    assert_eq!(folder.run("convert b.csv --like m"), "1 2:1\n");
    folder.fails("convert penguins.csv -t body_mass_g,year", &["give one --target"]);
    folder.fails("convert penguins.csv -t species", &["line 5, column `bill_length_mm` has no number"]);
}

fn npy(shape: &str, values: &[f64]) -> Vec<u8> {
    let header = format!("{:63}\n", format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape})}}"));
    b"\x93NUMPY\x01\x00\x40\x00"
        .iter()
        .copied()
        .chain(header.bytes())
        .chain(values.iter().flat_map(|value| value.to_le_bytes()))
        .collect()
}

#[test]
fn arrays_take_their_targets_from_a_column_or_a_file() {
    let folder = Folder::new();
    folder.write("x.npy", npy("2, 1", &[1.0, 3.0])).write("xy.npy", npy("2, 2", &[1.0, 0.0, 3.0, 1.0]));
    folder.write("y.npy", npy("2,", &[0.0, 1.0])).write("y.txt", "label\ncat\ndog\n");
    for data in ["x.npy --labels y.npy", "x.npy --labels y.txt", "xy.npy -t last"] {
        folder.run(&format!("train {data} {LINE} -o m"));
        assert_close(&folder.numbers("transform m x.npy", "score"), &[-1.0, 1.0], 1e-6);
        assert_eq!(folder.json(&format!("evaluate m {data}"))["metrics"]["accuracy"], 1.0);
    }
    folder.fails("train x.npy", &["--labels"]);
    folder
        .write("long.txt", "1\n0\n1\n")
        .fails("train x.npy --labels long.txt", &["long.txt: there are 3 rows", "have 2"]);
    folder.write("gap.npy", npy("2,", &[0.0, f64::NAN])).fails("train x.npy --labels gap.npy", &["gap.npy: row 2"]);
    folder.run("train xy.npy --labels y.npy -o wide");
    folder.fails("plot model wide x.npy --labels y.npy -o p.svg", &["x.npy: expected 2 columns"]);
    let header = b"\x93NUMPY\x01\x00\x37\x00{'descr': '|S3', 'fortran_order': False, 'shape': (2,)}";
    folder.write("words.npy", [&header[..], b"catdog"].concat()).run("train x.npy --labels words.npy -o m");
    assert_eq!(folder.column("predict m x.npy", "prediction"), ["cat", "dog"]);
    folder.write("nan.npy", npy("2, 1", &[1.0, f64::NAN])).fails("predict m nan.npy", &["row 2, column 1"]);
}

#[test]
fn a_file_of_labels_has_the_classes_that_a_column_would() {
    let folder = Folder::new();
    folder.write("x.npy", npy("4, 1", &[1.0, 1.0, 1.0, 3.0])).write("y.txt", "cat\nCat.\ncat\ndog\n");
    let (report, notes) = folder.both("train x.npy --labels y.txt -o m");
    assert_has(&report, &["classes: cat, dog\n"]);
    assert_has(&notes, &["read `Cat.` as `cat`"]);
}

#[test]
fn precomputed_matrices_come_in_every_format() {
    let folder = Folder::new();
    folder.write("k.csv", "1,3,-1\n3,9,1\n").write("k.npy", npy("2, 3", &[1.0, 3.0, -1.0, 3.0, 9.0, 1.0]));
    // Rows may be shuffled and left out: these are the third and the first of x = 1, 7, 3.
    folder.write("k.txt", "1 0:3 1:3 2:21 3:9\n-1 0:1 1:1 2:7 3:3\n");
    folder.write("q.csv", "5,15\n").write("q.txt", "0 0:1 1:5 2:35 3:15\n").write("q3.csv", "5,35,15\n");
    for (data, queries) in
        [("k.csv -t last", "q.csv"), ("k.npy -t last", "q.csv"), ("k.txt", "q.txt"), ("k.txt", "q3.csv")]
    {
        folder.run(&format!("train {data} --precomputed -C 10 -o m"));
        assert_close(&folder.numbers(&format!("transform m {queries}"), "score"), &[3.0], 1e-3);
    }
    folder
        .write("odd.csv", "1,3,-1\n4,9,1\n")
        .fails("train odd.csv -t last --precomputed -o m", &["symmetric", "line"]);
}
