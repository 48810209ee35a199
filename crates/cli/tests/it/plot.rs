//! `mercer plot`.

use crate::{Folder, LINE, assert_has};

/// The value of an attribute in each line of an SVG that has `mark`.
fn attribute(svg: &str, mark: &str, name: &str) -> Vec<f64> {
    let value = |line: &str| line.split(&format!(" {name}=\"")).nth(1)?.split('"').next()?.parse().ok();
    svg.lines().filter(|line| line.contains(mark)).filter_map(value).collect()
}

#[test]
fn regions_part_at_the_boundary_and_only_support_vectors_are_ringed() {
    let folder = Folder::new();
    folder.write("d.csv", "x,y\n0,a\n1,a\n3,b\n8,b\n").write("shuffled.csv", "x,y\n3,b\n8,b\n0,a\n1,a\n");
    folder.run(&format!("train d.csv -t y {LINE} -o m"));
    folder.run("plot model m shuffled.csv -o p.svg");
    let svg = folder.read("p.svg");
    // The last of each kind of mark is in the legend.
    let (rings, first) = (attribute(&svg, "r=\"6\"", "cx"), attribute(&svg, "fill=\"#0072B2\"", "cx"));
    assert_eq!((rings.len(), rings[1]), (3, first[1]));
    let second_region = attribute(&svg, "fill=\"#FAEAC7\"", "x");
    assert!((second_region[0] - (rings[0] + rings[1]) / 2.0).abs() <= 3.0, "{second_region:?}, {rings:?}");
}

#[test]
fn labels_and_names_stay_text() {
    let folder = Folder::new();
    folder.write("d.csv", "<script>,a&b,y\n0,1,</text><img>\n1,0,\x07\u{ffff}]]>\n2,2,</text><img>\n");
    folder.run("train d.csv -t y -o m");
    for command in ["model m d.csv", "gram d.csv -t y"] {
        folder.run(&format!("plot {command} -o p.svg"));
        let svg = folder.read("p.svg");
        assert_has(&svg, &["&lt;/text&gt;&lt;img&gt;"]);
        assert!(!["<script", "<img", "a&b", "]]>", "\x07", "\u{ffff}"].iter().any(|raw| svg.contains(raw)), "{svg}");
    }
}

#[test]
fn each_kind_of_model_has_its_picture() {
    let folder = Folder::new();
    for (model, flags, phrases) in [
        ("-t species", "-x flipper_length_mm", &["Decision regions", "9 other features", "Gentoo", "220"][..]),
        ("-t body_mass_g", "", &["predicted body_mass_g", "6000"]),
        ("-t body_mass_g --model gp", "-x bill_depth_mm", &["Regression curve", "2 deviations"]),
        ("--model pca -t species", "", &["by species", "Chinstrap"]),
        ("--model pca", "--color body_mass_g", &["by body_mass_g", "5000"]),
        ("--model kmeans --clusters 3", "", &["Clusters"]),
        ("--model one-class", "", &["outlier", "support vectors"]),
    ] {
        folder.run(&format!("train penguins.csv {model} -o m"));
        folder.run(&format!("plot model m penguins.csv {flags} -o p.svg"));
        assert_has(&folder.read("p.svg"), phrases);
    }
    folder.run("plot model m penguins.csv -o p.PNG");
    assert!(folder.read("p.PNG").contains("PNG\r\n"));
    folder.fails("plot model m penguins.csv -o p.jpg", &[".svg or .png"]);
    folder.fails("plot model m penguins.csv -x bil_length_mm -o p.svg", &["`bill_length_mm`"]);
    folder.run("train penguins.csv -t species --text island -o m");
    folder.fails("plot model m penguins.csv -o p.svg", &["numeric features", "plot gram"]);
}

#[test]
fn a_sample_of_many_rows_shows_classes_that_take_turns() {
    let folder = Folder::new();
    let rows: String = (0..8000).map(|row| format!("{},{}\n", row % 2 * 10 + row % 7, ["a", "b"][row % 2])).collect();
    folder.write("d.csv", format!("x,y\n{rows}")).run("train d.csv -t y --model primal-logistic -o m");
    folder.run("plot model m d.csv -o p.svg");
    let counts = ["#0072B2", "#E69F00"].map(|colour| folder.read("p.svg").matches(colour).count());
    assert!(counts.iter().all(|count| (1900..2100).contains(count)), "{counts:?}");
}

#[test]
fn a_spectrum_shows_negative_eigenvalues() {
    let folder = Folder::new();
    folder.write("k.csv", "1,2\n2,1\n").run("plot gram k.csv --precomputed -o p.svg");
    assert_has(&folder.read("p.svg"), &["1 negative eigenvalue;"]);
}

#[test]
fn axes_cope_with_dates_and_with_extreme_ranges() {
    let folder = Folder::new();
    for (values, tick) in [
        (["2020-01-01", "2021-01-01", "2022-06-01"], "2021-"),
        (["1e-30", "2e-30", "4e-30"], "e-30"),
        (["1000000000.5", "1000000001.5", "1000000002.5"], "1.000000001"),
    ] {
        folder.write("d.csv", format!("x,y\n{},5\n{},5\n{},5\n", values[0], values[1], values[2]));
        folder.run("train d.csv -t y --model ridge -o m");
        folder.run("plot model m d.csv -o p.svg");
        assert_has(&folder.read("p.svg"), &[tick]);
    }
}
