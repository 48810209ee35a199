//! Training on a table that is not held in memory.

use crate::{Folder, assert_close, assert_has, number};

/// Rows sorted by target, with gaps, a rare level, and a long stretch without weight.
fn sorted(rows: u32) -> String {
    let line = |row: u32| {
        let (y, wave) = (f64::from(row) / f64::from(rows), f64::from(row).sin());
        let x = if row.is_multiple_of(7) { String::new() } else { format!("{:.4}", 100.0 * y + wave) };
        format!("{x},{wave:.3},{},{},{y}\n", if row < 3 { "rare" } else { "usual" }, u32::from(row < rows / 4))
    };
    format!("x,z,c,w,y\n{}", (0..rows).map(line).collect::<String>())
}

#[test]
fn a_table_past_the_budget_is_streamed_to_the_same_model() {
    let folder = Folder::new();
    folder.write("big.csv", sorted(160_000)).write("few.csv", sorted(50));
    let train = "train big.csv -t y --weights w --model ridge --centers 12";
    folder.run(&format!("{train} -o whole"));
    assert_has(&folder.both(&format!("{train} --memory 1MB -o streamed")).1, &["streamed", "22858 missing cells"]);
    let [whole, streamed] =
        ["whole", "streamed"].map(|m| folder.numbers(&format!("predict {m} few.csv"), "prediction"));
    assert_close(&streamed, &whole, 1e-7);
}

#[test]
fn classes_and_strings_stream_too() {
    let folder = Folder::new();
    for flags in ["--class-weight balanced", "--text island"] {
        let train = format!("train penguins.csv -t species --model ridge-classifier --centers 30 {flags}");
        let [whole, streamed] = ["", "--stream"].map(|stream| {
            assert_eq!(number(&folder.json(&format!("{train} {stream} -o m"))["rows"]), 344.0);
            folder.numbers("transform m penguins.csv", "score_Gentoo")
        });
        assert_close(&streamed, &whole, 1e-7);
    }
}

#[test]
fn what_cannot_stream_is_refused() {
    let folder = Folder::new();
    folder.fails("train penguins.csv -t sex --model ridge-classifier --stream", &["number of centers"]);
    folder.write("d.txt", "1 1:1\n2 1:2\n").fails("train d.txt --model ridge --centers 1 --stream", &["only a table"]);
    folder.write("d.csv", "x,y\n1,1\n-2,2\n");
    folder.fails("train d.csv -t y --model ridge --centers 1 --kernel chi2 --stream", &["line 3", "-2"]);
}
