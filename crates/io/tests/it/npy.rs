//! Arrays, built here byte by byte from the format's description.

use mercer_io::{Source, npy};
use mercer_models::kernels::Matrix;
use proptest::prelude::*;

use crate::{assert_fails, finite, for_all, soup};

fn file(header: &[u8], values: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header, values].concat()
}

fn header(kind: &str, is_fortran: bool, shape: &str) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    format!("{{'descr': '{kind}', 'fortran_order': {order}, 'shape': ({shape}), }}\n").into_bytes()
}

fn read(bytes: &[u8]) -> mercer_io::Result<Matrix> {
    npy::read(&Source::from_bytes("test.npy", bytes), &Default::default())
}

#[test]
fn types_and_orders_give_the_same_matrix() {
    let expected = Matrix::new(2, 3, vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).unwrap();
    let (by_row, by_column) = ([1, 2, 3, 4, 5, 6u8], [1, 4, 2, 5, 3, 6u8]);
    for (kind, is_fortran, values) in [
        ("|u1", false, by_row.to_vec()),
        ("<f2", false, [0x3c00, 0x4000, 0x4200, 0x4400, 0x4500, 0x4600].map(u16::to_le_bytes).concat()),
        ("<f4", false, by_row.map(|value| f32::from(value).to_le_bytes()).concat()),
        (">f8", true, by_column.map(|value| f64::from(value).to_be_bytes()).concat()),
        ("<i8", true, by_column.map(|value| i64::from(value).to_le_bytes()).concat()),
    ] {
        assert_eq!(read(&file(&header(kind, is_fortran, "2, 3"), &values)).unwrap(), expected, "{kind}");
    }
}

#[test]
fn a_vector_reads_back_as_a_column() {
    for_all(50, prop::collection::vec(finite(), 1..9), |values| {
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let array = file(&header("<f8", false, &format!("{},", values.len())), &bytes);
        assert_eq!(read(&array).unwrap(), Matrix::column(values));
    });
}

#[test]
fn a_column_of_strings_is_words() {
    let words = |kind, shape, values: &[u8]| {
        let source = Source::from_bytes("test.npy", file(&header(kind, false, shape), values));
        npy::read_words(&source, &Default::default())
    };
    let letters = ['n', 'ö', 'y', '\0'].map(|letter| u32::from(letter).to_le_bytes()).concat();
    assert_eq!(words("<U2", "2,", &letters).unwrap().unwrap(), ["nö", "y"]);
    assert_eq!(words("|S2", "2, 1", b"noy\0").unwrap().unwrap(), ["no", "y"]);
    assert_fails(words("<U2", "3,", &letters), &["fewer values"]);
    for (kind, shape) in [("<U1", "2, 2"), ("<f8", "2,"), ("<U99999999999999", "2,")] {
        assert_eq!(words(kind, shape, &letters).unwrap(), None);
    }
}

#[test]
fn long_integers_stay_two_labels() {
    let labels = [1i64 << 53, (1 << 53) + 1].map(i64::to_le_bytes).concat();
    let labels = Some(Source::from_bytes("y.npy", file(&header("<i8", false, "2,"), &labels)));
    let rows = Source::from_bytes("x.npy", file(&header("|u1", false, "2,"), &[1, 2]));
    let data = mercer_io::ReadOptions { labels, ..Default::default() }.read(rows, &Default::default()).unwrap();
    assert_eq!(data.dataset.classes.unwrap().names(), ["9007199254740992", "9007199254740993"]);
}

#[test]
fn no_flipped_bit_of_a_gzipped_array_gives_other_numbers() {
    let values: Vec<u8> = (0..40).flat_map(|value| f64::from(value).sqrt().to_le_bytes()).collect();
    let packed = crate::csv::gzip(file(&header("<f8", false, "20, 2"), &values));
    let clean = read(&packed).unwrap();
    for bit in 0..8 * packed.len() {
        let mut damaged = packed.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        assert!(read(&damaged).ok().is_none_or(|found| found == clean), "bit {bit}");
    }
}

#[test]
fn what_is_no_matrix_is_refused() {
    let refusal = |kind, shape: &str| read(&file(&header(kind, false, shape), &[0; 64]));
    assert_fails(refusal("<f8", "2, 2, 2"), &["reshape"]);
    assert_fails(refusal("<f8", "100000, 100"), &["fewer values"]);
    assert_fails(refusal("<f8", "999999999, 999999999"), &["memory budget"]);
    assert_fails(refusal("<f8", "99999999999, 99999999999"), &["header"]);
    assert_fails(refusal("<f8", &"(".repeat(200)), &["header"]);
    assert_fails(refusal("|O", "2,"), &["astype"]);
    assert_fails(refusal("<M8[D]", "2,"), &["dates", "CSV"]);
    assert_fails(read(b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), &["header"]);
}

#[test]
fn no_bytes_cause_a_panic() {
    const PIECES: &[&str] =
        &["0", "1", "99999", ",", " ", "-", "+", "'", "<", "f", "U", "S", "8", ".", "e", "L", ")", "\\"];
    let clean = header("<f8", false, "2, 3");
    for_all(2000, (soup(PIECES), 0..clean.len(), 0..6usize), |(bytes, place, len)| {
        _ = read(&bytes);
        _ = read(&file(&[&clean[..place], &bytes[..bytes.len().min(len)], &clean[place..]].concat(), &[0; 48]));
    });
}
