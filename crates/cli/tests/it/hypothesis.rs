//! `mercer mmd` and `mercer hsic`.

use crate::{Folder, assert_close, assert_has, number};

#[test]
fn mmd_matches_columns_by_name_and_scales_both_samples_together() {
    let folder = Folder::new();
    folder.write("a.csv", "x,c\n0,red\n2,red\n").write("b.csv", "c,extra,X\nblue,1,4\nblue,1,6\n");
    folder.write("a.txt", "1 1:0\n1 1:2\n").write("b.txt", "1 1:4 3:1\n1 1:6 3:1\n");
    let statistic = |flags: &str| number(&folder.json(&format!("mmd {flags} --kernel linear"))["statistic"]);
    // Within the samples x gives 0 and 24, and between them 5; its pooled variance is 5, and the
    // two levels add 2.
    let found = ["a.csv b.csv --no-scale", "a.csv b.csv", "a.txt b.txt"].map(statistic);
    assert_close(&found, &[16.0, 14.0 / 5.0 + 2.0, 15.0], 1e-9);
    folder.write("c.csv", "x,other\n1,2\n3,4\n").fails("mmd a.csv c.csv", &["c.csv", "`c`"]);
    folder.fails("mmd a.csv b.txt", &["different formats"]);
    folder.write("d.csv", "x,c\n1,red\n-1,red\n").fails("mmd a.csv d.csv --kernel chi2", &["d.csv: line 3"]);
}

#[test]
fn mmd_finds_a_difference_in_strings_but_none_in_row_ids() {
    let folder = Folder::new();
    let file = |rows: usize, word: &str| {
        let lines = (1..=rows).map(|row| format!("{row},{},{}\n", row % 5, word.repeat(2 + row % 3)));
        format!("id,x,s\n{}", lines.collect::<String>())
    };
    folder.write("a.csv", file(60, "acgt")).write("b.csv", file(200, "ttga"));
    assert_eq!(folder.json("mmd a.csv b.csv --text s --permutations 99")["p_value"], 0.01);
    assert!(number(&folder.json("mmd a.csv b.csv --ignore s")["p_value"]) > 0.5);
    assert_has(&folder.both("mmd a.csv b.csv --ignore s").1, &["row ids", "`id`"]);
}

#[test]
fn hsic_under_linear_kernels_is_the_squared_correlation() {
    let folder = Folder::new();
    let pairs: Vec<(f64, f64)> = (0..40).map(f64::from).map(|i| (i + 0.5, (i - 19.5).powi(2) + i / 1000.0)).collect();
    folder.write("d.csv", format!("x,y\n{}", pairs.iter().map(|(x, y)| format!("{x},{y}\n")).collect::<String>()));
    let mean = |of: &dyn Fn(f64, f64) -> f64| pairs.iter().map(|&(x, y)| of(x, y)).sum::<f64>() / 40.0;
    let (mx, my) = (mean(&|x, _| x), mean(&|_, y| y));
    let expected =
        mean(&|x, y| (x - mx) * (y - my)).powi(2) / (mean(&|x, _| (x - mx).powi(2)) * mean(&|_, y| (y - my).powi(2)));
    let linear = folder.json("hsic d.csv -t y --kernel linear --target-kernel linear");
    assert_close(&[number(&linear["statistic"])], &[expected], 1e-12);
    assert!(number(&linear["p_value"]) > 0.5);
    assert_eq!(folder.json("hsic d.csv -t y")["p_value"], 0.001);
    assert_eq!(folder.json("hsic penguins.csv -t species --text island --permutations 19")["p_value"], 0.05);
    folder.fails("hsic d.csv", &["--target"]);
}
