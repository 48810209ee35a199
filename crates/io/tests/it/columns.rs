//! Gaps, labels, row ids, codes and sentences.

use mercer_io::Setting;
use mercer_models::Task;

use crate::{Read, assert_fails, table};

/// The features of a column `c` that goes round these cells.
fn levels(cells: &[&str]) -> String {
    Read::of(table("c,y\n", 24, |row| format!("{},{}", cells[row % cells.len()], row % 2)), "y").unwrap().names()
}

fn classes(labels: &[&str]) -> Vec<String> {
    let text = table("x,y\n", 24, |row| format!("{row}.5,{}", labels[row % labels.len()]));
    Read::of(text, "y").unwrap().classes().into()
}

/// The features of 60 rows with a measurement, a column `name` of these cells, and sorted classes.
fn beside_noise(name: &str, cell: impl Fn(usize) -> String) -> mercer_io::Result<Read> {
    let line = |row: usize| format!("{}.5,{},{}", row * 7 % 11, cell(row), ["a", "b"][row / 30]);
    Read::of(table(&if name.is_empty() { String::new() } else { format!("x,{name},y\n") }, 60, line), "last")
}

#[test]
fn a_missing_category_is_a_level_whatever_the_others_are() {
    assert_eq!(levels(&["yes", ""]), "c=yes c=(missing)");
    assert_eq!(levels(&["1", ""]), "c=1 c=(missing)");
    assert_eq!(levels(&["Ex", "Gd", "NA"]), "c=Ex c=Gd c=(missing)");
    assert_eq!(levels(&["Ex", "TA", "NA", "None", "?"]), "c=Ex c=TA c=(missing)");
    assert_eq!(levels(&["Na", "Mg", "none"]), "c=Mg c=Na c=none");
    assert_eq!(levels(&["1", "2", "na", "NULL"]), "c");
    assert_eq!(Read::of("c,y\nnone,a\nNone,b\n", "y").unwrap().values(), [1.0, 0.0, 0.0, 1.0]);
}

#[test]
fn labels_merge_only_if_they_are_one_value_spelt_twice() {
    assert_eq!(classes(&["Na", "Mg", "Ca", "NA", "?"]), ["Ca", "Mg", "Na"]);
    assert_eq!(classes(&["NA", "EU", "None"]), ["EU", "NA", "None"]);
    assert_eq!(classes(&["1.1", "1.10", "2"]), ["1.1", "1.10", "2"]);
    assert_eq!(classes(&["01", "1", "10", "9"]), ["01", "1", "9", "10"]);
    assert_eq!(classes(&["9007199254740992", "9007199254740993"]).len(), 2);
    assert_eq!(classes(&["1", "1.0", "+1", "-1", "-1.000e+00", "None"]), ["-1", "1"]);
}

#[test]
fn what_numbers_the_rows_is_left_out() {
    let counting = |row: usize| (1001 + row).to_string();
    assert_eq!(beside_noise("", counting).unwrap().names(), "1");
    for name in ["Serial No.", "specimen", "Patient"] {
        assert_eq!(beside_noise(name, counting).unwrap().names(), "x", "{name}");
    }
    assert_eq!(beside_noise("k", |row| (1 + row * 7 % 60).to_string()).unwrap().names(), "x");
    assert_eq!(beside_noise("k", |row| (row + row / 4).to_string()).unwrap().names(), "x", "a fifth is held out");
}

#[test]
fn a_time_a_count_and_a_repeated_key_are_kept() {
    for name in ["day", "Week No", "visit_count"] {
        assert_eq!(beside_noise(name, |row| (row + 1).to_string()).unwrap().names(), format!("x {name}"));
    }
    assert_eq!(beside_noise("income", |row| (row * row).to_string()).unwrap().names(), "x income");
    let curve = table("voltage,z,y\n", 50, |row| format!("{},{}.5,{}", row + 1, row % 3, 0.37 * row as f64));
    let curve = Read::of(curve, "y").unwrap();
    assert!(curve.names() == "voltage z" && curve.notes.starts_with("kept `voltage`"), "{}", curve.notes);
    for stores in [300, 3000] {
        let text = table("store_id,x,y\n", 10 * stores, |row| format!("{},{}.5,{}", row % stores, row % 7, row % 2));
        assert_eq!(Read::of(text, "y").unwrap().names(), "store_id x");
    }
}

#[test]
fn codes_and_capped_counts_are_categories_but_a_slip_is_an_error() {
    assert_eq!(levels(&["0", "1", "2", "3+"]), "c=0 c=1 c=2 c=3+");
    assert_eq!(levels(&["2", "4", "more"]), "c=2 c=4 c=more");
    let ticket =
        |row: usize| if row.is_multiple_of(4) { format!("QX {}", 104 + row) } else { (30037 + 13 * row).to_string() };
    assert_eq!(beside_noise("ticket", ticket).unwrap().names(), "x");
    assert_eq!(beside_noise("ticket", |row| ticket(row % 12)).unwrap().encoding.indicators().len(), 12);
    let slip = |cell: fn(usize) -> String| beside_noise("z", move |row| if row == 9 { "1O".into() } else { cell(row) });
    assert_fails(slip(|row| format!("{row}.25")), &["line 11", "`1O`"]);
    assert_fails(slip(|row| (row % 4).to_string()), &["line 11", "`1O`"]);
}

#[test]
fn sentences_are_learned_from_or_asked_about() {
    let message = |row: usize| format!("please call me back on line {row}");
    let text = table("label,message,\n", 40, |row| {
        format!("{},{},{}", row % 2, message(row), if row == 7 { "x" } else { "" })
    });
    let read = Read::of(text, "label").unwrap();
    assert_eq!((read.strings().len(), &*read.strings()[3]), (40, &*message(3)));
    assert_eq!(beside_noise("comment", message).unwrap_err().setting(), Some(Setting::Text));
    assert_eq!(beside_noise("name", |row| format!("Smith, Mrs. Ann Lee {row}").replace(',', "")).unwrap().names(), "x");

    let sequence = |row: usize| (0..12).map(|bit| ['a', 'c', 'g'][((row * 37) >> bit) % 3]).collect::<String>();
    let read = Read::of(table("id,dna,y\n", 30, |row| format!("{row},{},{}", sequence(row), row % 2)), "y").unwrap();
    assert_eq!((read.names(), read.rows.task), ("dna".into(), Task::Classification));
}
