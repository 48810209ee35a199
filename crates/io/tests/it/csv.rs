//! The ways in which one table gets saved.

use std::io::Write;

use flate2::write::GzEncoder;
use mercer_io::csv::{CsvFile, MAX_ROW_BYTES, Options, Writer};
use mercer_io::table::{Encoder, Guess, Roles, Survey, Tally};
use mercer_io::{Format, Source};
use mercer_models::Task;
use proptest::prelude::*;

use crate::{GAP, Read, assert_fails, finite, for_all, soup, target, values};

const CLEAN: &str = "size,colour,day,ripe\n1234.5,red,2024-01-31,yes\n,blue,1970-01-02,no\n2,red,1969-12-31,yes\n";
const FEATURES: [f64; 12] = [1234.5, 0.0, 1.0, 19753.0, GAP, 1.0, 0.0, 1.0, 2.0, 0.0, 1.0, -1.0];

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn ripeness(bytes: impl AsRef<[u8]>) -> mercer_io::Result<Read> {
    Read::new(bytes, &target("ripe"), Task::Classification)
}

#[test]
fn every_usual_way_to_save_a_table_reads_as_the_clean_one() {
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        CLEAN.into(),
        CLEAN.trim_end().into(),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n,,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(",red", ", \"red\""),
        CLEAN.replace("1234.5", "\"1,234.5\""),
        CLEAN.replace("1234.5", "１２３４.５"),
        CLEAN.replace("\n,blue", "\nNA,blue"),
        CLEAN.replace("2,red,", "2.0,RED.,").replace("31,yes\n,", "31,Yes\n,"),
        CLEAN.replace("size,colour,day,ripe", "Size,Colour,Day,RIPE"),
        semicolons.replace("1234.5", "1234,5"),
        semicolons.replace("1234.5", "1.234,5"),
        semicolons.replace("1234.5", "1\u{a0}234,5"),
        format!("sep=;\n{semicolons}"),
        format!("\u{feff}{CLEAN}"),
        format!("Harvest, by day\n\n{CLEAN}"),
        format!("Harvest,,,\nRows,3,,\n,,,\n{CLEAN}"),
        format!("Fruit,,When,\n{CLEAN}"),
        format!("# Apples, pears, plums, figs\n{CLEAN}"),
        format!("```csv\n{CLEAN}```\n"),
        format!("{CLEAN}Total,,,2\n,,,\n"),
        format!("{CLEAN}7,green,2000-01-01,\n"),
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([gzip(CLEAN), utf16]) {
        let shown = String::from_utf8_lossy(&bytes);
        let read = ripeness(&bytes).unwrap_or_else(|error| panic!("{error}\n{shown}"));
        assert_eq!(read.values(), FEATURES, "{shown}");
        assert_eq!(read.rows.dataset.classes.unwrap().ids(), [1, 0, 1], "{shown}");
        assert_eq!(Source::from_bytes("", &bytes).format().unwrap(), Format::Csv);
    }
}

#[test]
fn a_first_row_of_data_is_not_lost_to_the_header() {
    for (text, rows) in [
        ("1,2\n3,4\n", 2),
        ("0,1\n0.5,1\n0.7,0\n", 3),
        ("1.5\n2.5\n", 2),
        ("a,1,2\nb,3,4\n", 2),
        ("1,,\n3,4,5\n6,7,8\n", 3),
        ("a,,\nb,4,5\na,7,8\n", 3),
        ("p,x\ne,x\np,y\n", 3),
        ("1,5;2,5\n3,5;4,5\n", 2),
        ("  1   2\n 30  40\n", 2),
    ] {
        let read = Read::features(text).unwrap();
        assert_eq!((read.rows.lines.len(), read.encoding.header().is_named), (rows, false), "{text}");
    }
}

#[test]
fn headers_that_other_programs_write_are_found() {
    for (text, names) in [
        (",a,b\n0,1.5,2\n1,2.5,3\n", "a b"),
        ("\"a\"\t\"b\"\n\"1\"\t1.5\t2\n\"2\"\t2.5\t3\n", "a b"),
        ("0,1,2\n0.5,1,2\n1.5,3,4\n", "0 1 2"),
        ("age,2019,2020\n30,5,6\n40,7,8\n", "age 2019 2020"),
        ("x\n1\n3\n", "x"),
        ("x\n1,5\n-3,25\n", "x"),
        ("a,,b\n1,2,3\n4,5,7\n", "a unnamed_2 b"),
    ] {
        assert_eq!(Read::features(text).unwrap().encoding.feature_names().join(" "), names, "{text}");
    }
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    let stray = CLEAN.replace("\n2,", "\ntwo,");
    assert_fails(ripeness(&stray), &["test.csv", "line 4", "`size`", "`two` is not a number"]);
    assert_fails(ripeness(stray.replace('\n', "\r\n\r\n")), &["line 7"]);
    assert_fails(ripeness(stray.replace('\n', "\r").replace("blue", "\"dark\nblue\"")), &["line 5"]);
    assert_fails(ripeness(CLEAN.replace("\n2,", "\n1e999,")), &["line 4", "not finite"]);
    assert_fails(ripeness(CLEAN.replace("1970-01-02", "1970-02-30")), &["line 3", "not a date"]);
    assert_fails(ripeness(format!("{CLEAN}3,red\n")), &["line 5", "2 cells"]);
    assert_fails(ripeness(format!("{CLEAN}3,5,red,2024-01-01,no\n")), &["line 5", "5 cells"]);
    assert_fails(ripeness(CLEAN.replace(",no", ",\"no")), &["line 3", "never closed"]);
    assert_fails(ripeness([CLEAN.as_bytes(), b"3,r\xe9d,2024-01-01,no\n"].concat()), &["line 5", "--encoding"]);
    assert_fails(ripeness(&gzip(CLEAN)[..40]), &["gzip"]);
    assert_fails(ripeness(CLEAN.replace("colour", "size")), &["more than one column is named `size`"]);
    assert_fails(ripeness(CLEAN.replace("ripe", "rip")), &["no column `ripe`", "`rip`"]);
    assert_fails(ripeness(""), &["empty"]);
    assert_fails(ripeness("size,ripe\n"), &["no data rows"]);
    assert_fails(Source::from_bytes("", b"PK\x03\x04....").format(), &["workbook"]);
}

#[test]
fn limits_are_enforced() {
    assert_fails(Read::features("1;".repeat(100_002)), &["limit of 100000"]);
    assert_fails(Read::features(format!("a\n\"{}", "x".repeat(MAX_ROW_BYTES as usize))), &["line 2", "8 MiB"]);
}

#[test]
fn another_encoding_is_read_when_named() {
    let source = Source::from_bytes("", b"caf\xe9,b\n1,2\n").encoding("windows-1252").unwrap();
    assert_eq!(CsvFile::open(source, &Options::default()).unwrap().header().names, ["café", "b"]);
}

#[test]
fn a_total_that_is_a_level_is_kept() {
    assert_eq!(Read::features("loss,x\nTotal,1\npart,5\nnone,2\nTotal,7\n").unwrap().rows.lines, [2, 3, 4, 5]);
}

#[test]
fn chunks_encode_as_the_whole_file_does() {
    let whole = ripeness(CLEAN).unwrap();
    let mut file = CsvFile::open(Source::from_bytes("", CLEAN), &Options::default()).unwrap();
    let survey = file.survey(Survey::new(file.header().clone(), &target("ripe")).unwrap()).unwrap();
    let encoder = Encoder::labelled(&whole.encoding, &survey, Task::Classification, &[]).unwrap();
    for _pass in 0..2 {
        let encode = |table| encoder.encode(&table, &mut Tally::default()).unwrap().dataset;
        let chunks: Vec<_> = file.tables(1).unwrap().map(Result::unwrap).map(encode).collect();
        assert_eq!(chunks.iter().flat_map(|chunk| values(&chunk.data)).collect::<Vec<_>>(), FEATURES);
        assert_eq!(chunks.iter().map(|chunk| chunk.classes.as_ref().unwrap().ids()[0]).collect::<Vec<_>>(), [1, 0, 1]);
    }
}

fn written(write: impl FnOnce(&mut Writer<&mut Vec<u8>>)) -> String {
    let mut bytes = Vec::new();
    write(&mut Writer::new(&mut bytes));
    String::from_utf8(bytes).unwrap()
}

#[test]
fn formulas_are_written_as_text() {
    let cells = ["=1+1", "@SUM(A1)", "-2+3", " +A1", "-1", "+1", "-", "a,b"];
    let line = written(|csv| cells.iter().try_for_each(|cell| csv.text(cell)).and_then(|()| csv.end_row()).unwrap());
    assert_eq!(line, "'=1+1,'@SUM(A1),'-2+3,' +A1,-1,+1,-,\"a,b\"\n");
}

#[test]
fn written_numbers_read_back_exactly() {
    for_all(200, prop::collection::vec([finite(), finite()], 1..8), |rows| {
        let text = written(|csv| rows.iter().for_each(|row| csv.numbers(row).and_then(|()| csv.end_row()).unwrap()));
        let read = Read::new(text, &Roles { guess: Guess::Nothing, ..Roles::default() }, Task::Embedding).unwrap();
        assert_eq!(read.values(), rows.as_flattened());
    });
}

#[test]
fn written_text_reads_back() {
    let cell = "[a-zé\"]([a-z,;\"\t\n ]{0,5}[a-z\",])?";
    for_all(200, prop::collection::vec([cell, cell], 1..6), |rows| {
        let text = written(|csv| {
            for row in &rows {
                row.iter().try_for_each(|cell| csv.text(cell)).and_then(|()| csv.end_row()).unwrap();
            }
        });
        let options = Options { separator: Some(b','), header: Some(false), ..Options::default() };
        let file = CsvFile::open(Source::from_bytes("", text), &options).unwrap();
        let table = file.tables(usize::MAX).unwrap().next().unwrap().unwrap();
        assert_eq!((0..table.len()).map(|row| [0, 1].map(|column| table.cell(row, column))).collect::<Vec<_>>(), rows);
    });
}

#[test]
fn no_bytes_cause_a_panic() {
    const PIECES: &[&str] = &[
        ",",
        ",",
        ",",
        ";",
        "\t",
        " ",
        "\n",
        "\n",
        "\n",
        "\r",
        "\"",
        "1",
        "23",
        "456",
        ".",
        "-",
        "/",
        ":",
        "e",
        "a",
        "é",
        "NA",
        "%",
        "$",
        "€",
        "２",
        "Total",
        "2024-01-31",
        "1/2/03",
        "T",
        "Jan",
        "PM",
        "+",
        "Z",
        "sep=",
        "\u{feff}",
    ];
    for_all(3000, soup(PIECES), |bytes| {
        _ = Source::from_bytes("", &bytes).format();
        for task in [Task::Classification, Task::Regression] {
            _ = Read::new(&bytes, &target("last"), task).map(|read| read.rows.dataset.view().map(drop));
        }
        _ = Read::features(&bytes);
    });
}
