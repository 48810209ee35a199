//! LIBSVM's text formats. The program's tests compare them with LIBSVM's own tools.

use mercer_io::libsvm::{self, LibsvmData};
use mercer_io::{Format, ModelFile, Source};
use mercer_models::gram::Compute;
use mercer_models::kernels::{Data, RowBuf};
use mercer_models::{Context, Predictions};
use proptest::prelude::*;

use crate::{assert_fails, finite, for_all, soup};

fn read(text: impl AsRef<[u8]>, base: Option<u32>) -> mercer_io::Result<LibsvmData> {
    libsvm::read(&Source::from_bytes("test.txt", text), base, &Compute::default())
}

fn import(text: impl AsRef<[u8]>) -> mercer_io::Result<ModelFile> {
    libsvm::import(&Source::from_bytes("test.model", text), None, &Compute::default())
}

fn dense(data: &LibsvmData) -> Vec<Vec<f64>> {
    (0..data.rows.len()).map(|row| data.rows.row(row).dense(&mut RowBuf::default()).to_vec()).collect()
}

#[test]
fn the_index_base_is_inferred_or_given() {
    let training = read("1 0:5 2:7\n-1 1:1\n", None).unwrap();
    assert_eq!((training.base, dense(&training)), (0, vec![vec![5.0, 0.0, 7.0], vec![0.0, 1.0, 0.0]]));
    assert_eq!(dense(&read("1 1:4 2:7", Some(training.base)).unwrap()), [[0.0, 4.0, 7.0]]);
    assert_eq!(dense(&read("1 1:4 2:7", None).unwrap()), [[4.0, 7.0]]);
    assert_fails(read("1 1:1\n1 0:4", Some(1)), &["line 2", "base to 0"]);
}

#[test]
fn a_bad_token_is_refused_with_its_line_and_column() {
    assert_fails(read("1 1:1 2:. 3:5", None), &["test.txt: line 1, column 7: `2:.`"]);
    assert_fails(read("1 1:1\n\n1 1:nan", None), &["line 3, column 3: `1:nan`"]);
    assert_fails(read("1 4:1 2:2 4:3", None), &["column 11: `4:3` repeats"]);
    for token in ["1:", ":1", "-1:1", "1:1e999", "1:2x", "1.5:2", "7", "2147483648:1", "99999999999999999999999:1"] {
        assert_fails(read(format!("0 {token}"), None), &[&format!("column 3: `{token}`")]);
    }
    assert_fails(read("1,2 1:1", None), &["`1,2`", "one label"]);
    assert_fails(read("# nothing\n", None), &["no data rows"]);
}

#[test]
fn decimal_commas_are_a_bad_value_and_a_label_need_not_be_finite() {
    let commas = "1 1:0,5 2:1,25\n-1 1:2,5 2:3\n";
    assert_eq!(Source::from_bytes("", commas).format().unwrap(), Format::Libsvm);
    assert_fails(read(commas, None), &["line 1, column 3: `1:0,5` has a comma"]);
    assert!(read("nan 1:1\n", None).unwrap().labels[0].is_nan());
    assert_fails(crate::Read::of("1 1:1\nnan 1:2\n", ""), &["the target on line 2 is NaN"]);
}

#[test]
fn harmless_extras_read_as_the_clean_file() {
    let text = "\u{feff}# made by hand\r\n+1 qid:7 3:2\t1:0.5 # note: this\r\n\r\n  -1.0\r\n2 2:1e-310#end";
    assert_eq!(Source::from_bytes("", text).format().unwrap(), Format::Libsvm);
    let data = read(text, None).unwrap();
    assert_eq!(dense(&data), [[0.5, 0.0, 2.0], [0.0; 3], [0.0, 1e-310, 0.0]]);
    assert_eq!((data.labels, data.lines), (vec![1.0, -1.0, 2.0], vec![2, 4, 5]));
}

#[test]
fn tables_of_times_are_not_taken_for_it() {
    for text in ["2024-01-31 12:30\n2024-02-01 13:30\n", "x\tat\n1\t12:30\n2\t13:30\n", "1, 12:30, a\n2, 13:30, b\n"] {
        assert_eq!(Source::from_bytes("", text).format().unwrap(), Format::Csv, "{text}");
    }
}

#[test]
fn a_file_of_many_blocks_keeps_its_order_and_its_line_numbers() {
    let text: String = (0..300_000).map(|row| format!("{row} {}:{row}.5\n", row % 7 + 1)).collect();
    let data = read(&text, None).unwrap();
    assert!(text.len() > 4 << 20 && data.rows.len() == 300_000);
    assert!(
        (0..300_000).all(|row| data.labels[row] == row as f64 && data.rows.row(row).get(row % 7) == row as f64 + 0.5)
    );
    assert_fails(read(text + "1 x\n", None), &["line 300001,"]);
}

#[test]
fn written_data_read_back_exactly() {
    let value = || prop_oneof![Just(0.0), finite()];
    for_all(200, (prop::collection::vec(([value(), value(), value()], finite()), 1..8), 0..2u32), |(rows, base)| {
        let ((rows, labels), mut text): ((Vec<_>, Vec<_>), _) = (rows.into_iter().unzip(), Vec::new());
        libsvm::write(&mut text, Data::from(&rows[..]), &labels, base).unwrap();
        let data = read(text, Some(base)).unwrap();
        let padded = |index| std::array::from_fn(|column| data.rows.row(index).get(column));
        assert_eq!((0..data.rows.len()).map(padded).collect::<Vec<[f64; 3]>>(), rows);
        assert_eq!(data.labels, labels);
    });
}

/// Each pair's score is constant, and each class wins one vote.
const TIED: &str =
    "svm_type c_svc\nkernel_type linear\nnr_class 3\ntotal_sv 1\nrho -1 9 -1\nlabel 7 3 5\nnr_sv 1 0 0\nSV\n0 0 1:1\n";

#[test]
fn an_imported_tie_goes_to_the_first_label() {
    let model = import(TIED).unwrap().model;
    assert_eq!(model.classes(), ["7", "3", "5"]);
    assert_eq!(model.predictions(Data::from(&[[1.0]]), &Context::default()).unwrap(), Predictions::Classes(vec![0]));
}

#[test]
fn a_model_that_does_not_add_up_is_refused() {
    assert_fails(import(TIED.replace("total_sv 1", "total_sv 999999999999")), &["1 support vectors"]);
    assert_fails(import(TIED.replace("nr_class 3", "nr_class 999999999")), &["nr_class"]);
    assert_fails(import(TIED.replace("rho -1 9 -1", "rho 1")), &["line 5", "`rho`"]);
    assert_fails(import(TIED.replace("0 0 1:1", "0 1:1")), &["line 9"]);
    assert_fails(import("1 1:1\n"), &["svm-train"]);
}

#[test]
fn an_imported_model_exports_as_it_was() {
    for_all(100, ([finite(), finite(), finite()], 0.5..9.0, 1..50u32), |(numbers, gamma, index)| {
        let [rho, coefficient, a] = numbers.map(|value| mercer_io::Number(value + 0.0));
        let text = format!(
            "svm_type c_svc\nkernel_type rbf\ngamma {gamma}\nnr_class 2\ntotal_sv 2\nrho {rho}\nlabel 1 -1\nprobA {a}\n\
             probB 0.5\nnr_sv 1 1\nSV\n{coefficient} {index}:0.25\n-1 1:2 60:3\n"
        );
        let (file, mut again) = (import(&text).unwrap(), Vec::new());
        libsvm::export(&mut again, &*file.model, &file.input, false).unwrap();
        assert_eq!(String::from_utf8(again).unwrap(), text);
    });
}

#[test]
fn no_bytes_cause_a_panic() {
    const PIECES: &[&str] = &[
        " ",
        " ",
        " ",
        "\n",
        "\n",
        "\r",
        "1",
        "0",
        "1:1",
        "2:",
        ":",
        "-",
        ".",
        "e",
        "#",
        "qid:",
        "nan",
        "2147483647",
        "é",
    ];
    for_all(3000, (soup(PIECES), 0..TIED.len(), 0..4usize), |(bytes, place, len)| {
        _ = read(&bytes, None)
            .map(|data| data.serials().and_then(|serials| data.kernel_values(&serials, &Compute::default())));
        let end = TIED.len().min(place + len);
        for model in [TIED.into(), TIED.replace("linear", "precomputed").replace("1:1", "0:1")] {
            _ = import([&model.as_bytes()[..place], &bytes[..bytes.len().min(len)], &model.as_bytes()[end..]].concat());
            _ = import([model.as_bytes(), &bytes].concat());
        }
    });
}
