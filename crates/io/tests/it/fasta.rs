//! FASTA.

use crate::{Read, assert_fails, for_all, soup, table};

#[test]
fn the_sequence_is_the_text_and_the_name_gives_the_label() {
    for [first, second] in
        [["s1 on", "s2 off"], ["s1|on", "s2|off"], ["s1 class=on", "s2 class=off"], ["on_1", "off_2"], ["on", "off"]]
    {
        let read = Read::of(format!("; two genes\r\n>{first}\r\nACGT\r\nacg\r\n\r\n>{second}\r\nTT AA"), "").unwrap();
        assert_eq!(read.strings(), ["ACGTACG", "TTAA"]);
        assert_eq!(read.classes(), ["off", "on"]);
        assert_eq!(read.rows.lines, [2, 6]);
    }
}

#[test]
fn records_stay_whole_across_pieces() {
    let read = Read::of(table("", 9000, |row| format!(">s{row} {}\n{1}\n{1}", row % 2, "ACGT".repeat(9))), "").unwrap();
    assert!(read.strings().iter().all(|sequence| sequence.len() == 72));
    assert_eq!((read.strings().len(), read.rows.lines[8999]), (9000, 26_998));
}

#[test]
fn names_without_a_class_or_a_sequence_are_refused() {
    assert_fails(Read::of(">s1\nAC\n>s2\nGT\n>s3\nGG\n", ""), &["label of its own"]);
    assert_fails(Read::of(">a x\nAC\n>b y\n>c y\nGG\n", ""), &["line 3", "`b` has no sequence"]);
}

#[test]
fn no_bytes_cause_a_panic() {
    for_all(1000, soup(&[">", "\n", "\n>", " ", "|", "_", "A", "1", "=", ";", "é"]), |bytes| {
        _ = Read::of([b">a b\nAC\n", &bytes[..]].concat(), "");
    });
}
