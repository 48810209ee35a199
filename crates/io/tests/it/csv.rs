//! The ways in which one table gets saved.

use std::io::Write;

use flate2::write::GzEncoder;
use mercer_io::csv::Writer;
use mercer_io::table::{Encoded, Guess, Hold, MAX_ROW_BYTES, Options, Roles, TableFile, Tally};
use mercer_io::{Format, ReadOptions, Setting, Source};
use mercer_models::{Context, Task};
use proptest::prelude::*;

use crate::{GAP, Read, assert_fails, finite, for_all, soup, table, target, values};

const CLEAN: &str = "size,colour,day,ripe\n1234.5,red,2024-01-31,yes\n,blue,1970-01-02,no\n2,red,1969-12-31,yes\n";
const FEATURES: [f64; 12] = [1234.5, 0.0, 1.0, 19753.0, GAP, 1.0, 0.0, 1.0, 2.0, 0.0, 1.0, -1.0];

pub fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(text.as_ref()).unwrap();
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
    assert_fails(ripeness([CLEAN.as_bytes(), b"3,r\xe9d,2024-01-01,no\n"].concat()), &["line 5", "encoding"]);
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
    assert_fails(Read::features(format!("a\n\"{}", "x".repeat(MAX_ROW_BYTES))), &["line 2", "8 MiB"]);
}

#[test]
fn another_encoding_is_read_when_named_and_only_if_it_fits() {
    let open = |label| {
        let source = Source::from_bytes("", b"caf\xe9 ,b\n1,2\n").encoding(label).unwrap();
        TableFile::open(source, Format::Csv, &Options::default())
    };
    assert_eq!(open("windows-1252").unwrap().header().names, ["café", "b"]);
    for label in ["utf-8", "shift_jis"] {
        assert_eq!(open(label).unwrap_err().setting(), Some(Setting::Encoding), "{label}");
    }
}

#[test]
fn a_last_row_is_dropped_only_if_it_is_a_total() {
    let lines = |text| Read::features(text).unwrap().rows.lines;
    assert_eq!(lines("loss,x\nTotal,1\npart,5\nnone,2\nTotal,7\n"), [2, 3, 4, 5]);
    assert_eq!(lines("op,x\nmin,1\nmax,5\nmin,2\nsum,7\n"), [2, 3, 4, 5]);
    assert_eq!(lines("op,x\nmin,1\nmax,5\nmin,2\nSum,8\n"), [2, 3, 4]);
}

#[test]
fn a_stray_quote_swallows_no_row() {
    let messages = [
        "see you at the station",
        "\"win a free prize now",
        "ok then see you",
        "\"call now to claim it",
        "fine by me too",
    ];
    let inches = [
        "a pipe of 3 feet",
        "\"a pipe of some length",
        "a longer pipe of steel",
        "a short pipe of 5\"",
        "no pipe at all",
    ];
    for (separator, messages) in ['\t', ',', ';', '|'].into_iter().flat_map(|one| [(one, messages), (one, inches)]) {
        let text = table("", 5, |row| format!("{}{separator}{}", ["ham", "spam"][row % 2], messages[row]));
        assert_eq!(Read::of(&text, "1").unwrap().strings(), messages, "{text}");
    }
    let ditto = Read::features("n,town,x\n1,Ely,5\n2,\",6\n3,\",7\n").unwrap();
    assert_eq!((ditto.names(), ditto.rows.lines), ("n town=\" town=Ely x".into(), vec![2, 3, 4]));
    let address = Read::features("n,address\n1,\"Main St\nEly, UK\"\n2, \"a, \"\"b\"\"\"\n").unwrap();
    assert_eq!(address.names(), "n address=a, \"b\" address=Main St\nEly, UK");
}

#[test]
fn white_space_separates_columns() {
    for (text, names, first) in [
        (
            "18.0  8 \t\"ford torino\"\n15.5   6\t\"amc rebel\"\n",
            "1 2 3=amc rebel 3=ford torino",
            &[18.0, 8.0, 0.0, 1.0][..],
        ),
        ("K1 6 L2 M1\nK2 9 L2 M1\nK1 3 L2 M1\n", "1=K1 1=K2 2 3=L2 4=M1", &[1.0, 0.0, 6.0, 1.0, 1.0]),
        ("# made today\n# u v\n1.5e+00 2.0e+00\n3.5e+00 4.0e+00\n# the end\n", "u v", &[1.5, 2.0]),
        ("# u v\n1.5,2\n3.5,4\n", "u v", &[1.5, 2.0]),
        ("\"s\" \"x\"\n\"1\" \"\" 1.5\n\"2\" \"a b\" 2\n", "s=a b s=(missing) x", &[0.0, 1.0, 1.5]),
        ("1\t2\t3\n4\t\t5\t6\n7\t8\t9\n", "1 2 3", &[1.0, 2.0, 3.0]),
        ("a b\t1\nc d\t2\n", "1=a b 1=c d 2", &[1.0, 0.0, 1.0]),
    ] {
        let read = Read::features(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        assert_eq!((&*read.names(), &read.values()[..first.len()]), (names, first), "{text}");
    }
}

#[test]
fn a_header_of_numbers_is_no_row() {
    let rows = |header: &str| {
        let text = table(header, 12, |row| format!("{}.5,{},{}", row % 5, 40 - row % 7, ["B", "M"][row % 2]));
        Read::of(text, "last").unwrap().rows.lines.len()
    };
    for header in ["1,2,3\n", "0,1,label\n", "2019,2020,class\n", "7,3,0\n"] {
        assert_eq!(rows(header), 12, "{header}");
    }
    for first in ["1,2,B\n", "2.5,37,rare\n", "3,38,rare\n"] {
        assert_eq!(rows(first), 13, "{first}");
    }
}

#[test]
fn a_format_that_is_not_read_is_named() {
    for (text, name) in [
        ("a\tb\nc\td\n\tclass\n1\tx\n2\ty\n", "Orange"),
        ("[{\"a\": 1},\n{\"a\": 2}]", "JSON"),
        ("{\"a\": 1, \"b\": 2}\n{\"a\": 2, \"b\": 2}\n", "JSON"),
        ("<?xml version=\"1.0\"?>\n<a/>", "XML"),
        ("@r1\nACGT\n+\nIIII\n", "FASTQ"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 5\n", "Matrix Market"),
    ] {
        assert_fails(Read::of(text, "last"), &[name]);
    }
}

/// A small budget makes the pieces small, and has the file read twice.
#[test]
fn pieces_threads_and_batches_do_not_change_the_rows() {
    let count = |row: usize| if row < 5900 { (row % 3).to_string() } else { "3+".into() };
    let note = |row: usize| ["\"two\nlines\"", "\"stray one", "", "\"a,\"\"b\"\"\""][row % 4];
    let text = table("x,count,note,y\n", 6000, |row| format!("{row}.5,{},{},{}", count(row), note(row), row % 2));
    let source = Source::from_bytes("", text + "Total,,,3000\n\n");
    let options = ReadOptions::with_target("y");
    let whole = options.read(source.clone(), &Context::default().compute).unwrap();
    assert_eq!((whole.feature_names.len(), whole.lines.len(), whole.lines[5999]), (9, 6000, 7501));
    assert!(values(&whole.dataset.data).chunks(9).zip(0..).all(|(row, number)| row[0] == f64::from(number) + 0.5));
    for threads in [1, 3] {
        let compute = Context::default().threads(threads).memory(600_000).compute;
        let again = options.read(source.clone(), &compute).unwrap();
        assert!(again.dataset == whole.dataset && again.lines == whole.lines && again.input == whole.input);

        let table = options.survey(source.clone(), Format::Csv, Hold::Nothing, &compute).unwrap();
        let mut rows = Vec::new();
        let visit = |batch: Encoded| {
            assert!(batch.lines.len() <= 100);
            rows.extend(values(&batch.dataset.data));
            Ok::<_, mercer_io::Error>(())
        };
        table.file.for_each_batch(&table.encoder, 100, &mut Tally::default(), &compute, visit).unwrap();
        assert_eq!(rows, values(&whole.dataset.data));
    }
}

#[test]
fn long_text_is_refused_past_the_budget_unless_it_is_ignored() {
    let source =
        Source::from_bytes("", table("x,s,y\n", 3000, |row| format!("{row}.5,{row}{},{}", "z".repeat(999), row % 2)));
    let read = |roles| {
        ReadOptions { roles, ..Default::default() }.read(source.clone(), &Context::default().memory(2_000_000).compute)
    };
    assert_fails(read(Roles { text: Some("s".into()), ..target("y") }), &["memory budget"]);
    assert_eq!(read(Roles { ignore: vec!["s".into()], ..target("y") }).unwrap().lines.len(), 3000);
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
fn decimals_of_every_length_are_rounded_as_the_standard_library_does() {
    let usual = "-?[0-9]{1,9}(\\.[0-9]{0,21})?";
    // These lie at and next to ties between floats.
    let close =
        "(9007199\\.25474099[0-9]{1,4}|0\\.0{0,19}[0-9]|33554432\\.00000000372[0-9]?|1\\.00000000000000011[01][0-9]?)";
    let cells = prop::collection::vec(prop_oneof![4 => usual, 1 => close, 1 => "[+ ][0-9]\\.[0-9]e-?[0-9]"], 1000);
    for_all(20, cells, |cells| {
        let text = table("x,z\n", cells.len(), |row| format!("{},7", cells[row]));
        let read = Read::new(text, &Roles { guess: Guess::Nothing, ..Roles::default() }, Task::Embedding).unwrap();
        for (cell, row) in cells.iter().zip(read.values().chunks(2)) {
            assert_eq!(row[0].to_bits(), cell.trim().parse::<f64>().unwrap().to_bits(), "{cell}");
        }
    });
}

#[test]
fn a_long_target_of_measurements_keeps_its_values_and_its_gaps() {
    let cell = |row: usize| if row % 100 == 7 { "NA".into() } else { format!("{row}.25") };
    let text = table("x,y\n", 600, |row| format!("{},{}", row % 9, cell(row)));
    let expected: Vec<f64> = (0..600).filter(|row| row % 100 != 7).map(|row| f64::from(row) + 0.25).collect();
    assert_eq!(Read::of(&text, "y").unwrap().rows.dataset.values.unwrap().values(), expected);
    assert_eq!(Read::new(&text, &target("y"), Task::Classification).unwrap().classes().len(), 594);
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
        for column in 0..2 {
            let roles = Roles { text: Some((column + 1).to_string()), ..Roles::default() };
            let (format, task) = (Some(Format::Csv), Some(Task::Embedding));
            let read =
                Read::with(&text, &ReadOptions { format, task, roles, layout: options.clone(), ..Default::default() });
            assert_eq!(read.unwrap().strings(), rows.iter().map(|row| row[column].clone()).collect::<Vec<_>>());
        }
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
        "#",
        "|",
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
