//! ARFF, dense and sparse.

use mercer_models::Task;

use crate::{GAP, Read, assert_fails, for_all, soup};

const SCHEMA: &str = "% Fruit\n@RELATION fruit\n\n@ATTRIBUTE 'net mass' REAL % grams\n@attribute grade {1, 2,NA}\n\
                      @attribute\tripe\t{'not yet', none}\n@DATA\n";

fn read(rows: &str) -> mercer_io::Result<Read> {
    Read::of(format!("{SCHEMA}{rows}"), "")
}

#[test]
fn declared_types_are_obeyed_in_dense_and_sparse_rows() {
    for rows in [
        "1.5,1,'not yet'\n% a comment\n0, NA, none\n?,?,\"not yet\"\n4,2,?\n",
        "1.5 1 'not yet' % a comment\n0\tNA\tnone\n\n? ? 'not yet'\n",
        "{0 1.5}\n{1 NA, 2 none}\n{0 ?,1 ?}\n",
    ] {
        let read = read(rows).unwrap();
        assert_eq!(read.names(), "net mass grade=1 grade=NA grade=(missing)");
        assert_eq!(read.values(), [1.5, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, GAP, 0.0, 0.0, 1.0]);
        assert_eq!(read.classes(), ["none", "not yet"]);
    }
}

#[test]
fn a_numeric_target_is_a_quantity_and_dates_follow_their_format() {
    let text = "@relation r\n@attribute at date \"dd/MM/yyyy HH:mm\"\n@attribute on date yyyyMM\n@attribute y numeric\n\
                @data\n'01/02/1970 06:00',197002,0\n'02/01/1970 00:00',197001,1\n";
    let read = Read::of(text, "").unwrap();
    assert_eq!((read.rows.task, read.values()), (Task::Regression, vec![31.25, 31.0, 1.0, 0.0]));
}

#[test]
fn strings_are_learned_from() {
    let text = "@relation r\n@attribute s string\n@attribute y {0,1}\n@data\n'it\\'s a fine day, really',0\n'we go\\nhome at once',1\n";
    assert_eq!(Read::of(text, "").unwrap().strings(), ["it's a fine day, really", "we go\nhome at once"]);
}

#[test]
fn what_breaks_the_schema_is_refused_with_its_line() {
    for (rows, phrase) in [
        ("1,3,none\n", "`3` is not among the declared levels of `grade`"),
        ("one,1,none\n", "`one` is not a number"),
        ("1,1\n", "2 values for 3 attributes"),
        ("1,1,none,{5}\n", "weight"),
        ("{2 none, 1 2}\n", "`1` is no index"),
        ("{0 1\n", "never closed"),
        ("1,1,'none\n", "never closed"),
    ] {
        assert_fails(read(rows), &["line 8", phrase]);
    }
    assert_fails(Read::of(SCHEMA.replace("REAL", "relational"), ""), &["line 4", "`relational`"]);
    assert_fails(Read::of(SCHEMA.replace("@DATA\n", ""), ""), &["@data"]);
}

#[test]
fn no_bytes_cause_a_panic() {
    const PIECES: &[&str] = &[",", ",", " ", "\n", "{", "}", "'", "\\", "%", "?", "1", "2", "none", "é", "date ", "yy"];
    for_all(1500, soup(PIECES), |bytes| {
        _ = Read::of([SCHEMA.as_bytes(), &bytes].concat(), "");
        _ = Read::of([b"@relation r\n@attribute a ", &bytes[..], b"\n@attribute b real\n@data\n1,1\n"].concat(), "");
    });
}
