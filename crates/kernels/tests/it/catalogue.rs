use mercer_kernels::form::ColumnNeed::{Any, NonNegative, OriginalUnits};
use mercer_kernels::registry::{self, Kind};
use mercer_kernels::{Data, Error, Sample};

use crate::kernel;

/// At x = (1, 2) and z = (4, 6): x.z = 16, |x - z| = 5 and the L1 distance is 7.
const ON_NUMBERS: &[(&str, f64)] = &[
    ("linear", 16.0),
    ("polynomial(degree=2, gamma=0.5)", 81.0),
    ("sigmoid(gamma=0.05, coef0=0.2)", 0.7615941559557649),
    ("cosine", 0.9922778767136677),
    ("tanimoto", 16.0 / 41.0),
    ("constant(2.5)", 2.5),
    ("rbf(gamma=0.04)", 0.36787944117144233),
    ("rbf(sigma=5)", 0.6065306597126334),
    ("laplacian(1)", 0.0009118819655545162),
    ("exponential(1)", 0.006737946999085467),
    ("matern(0.5, 5)", 0.36787944117144233),
    ("matern(1.5, 5)", 0.4833577245965077),
    ("matern(2.5, 5)", 0.5239941088318203),
    ("rational_quadratic(alpha=2, length_scale=2.5)", 0.25),
    ("periodic(period=12, length_scale=1)", 0.0820849986238988),
    ("chi2(1)", 0.0223707718561656),
    ("additive_chi2", 4.6),
    ("intersection", 3.0),
    ("anova(gamma=0.1, degree=2)", 0.3702310894477501),
    ("sum([linear, constant])", 17.0),
    ("product([linear, intersection])", 48.0),
    ("scaled(0.5, linear)", 8.0),
    ("power(intersection, 3)", 27.0),
    ("normalize(linear)", 0.9922778767136677),
    ("length_scales(linear, [1, 2])", 7.0),
    ("columns(linear, [1])", 12.0),
    ("mapped(linear, polynomial_basis(2))", 16.0 + 16.0 + 48.0 + 144.0),
];

const ON_STRINGS: &[(&str, &str, &str, f64)] = &[
    ("spectrum(2)", "abab", "babb", 3.0),
    // Three equal letters at 2/3 each, and one equal pair at 1/3.
    ("weighted_degree(2)", "acgt", "acct", 7.0 / 3.0),
    // "aa" and "ab" are both within one change of "aa", "ab", "ac" and "ad".
    ("mismatch(k=2, m=1, alphabet=4)", "aa", "ab", 4.0),
    // Lodhi's example: only "ca" is shared.
    ("subsequence(k=2, decay=0.5)", "cat", "car", 0.0625),
    ("subsequence(k=2, decay=0.5)", "cat", "cat", 2.0 * 0.0625 + 0.015625),
];

#[test]
fn every_kernel_has_its_literal_value() {
    let on_numbers = ON_NUMBERS.iter().map(|&(text, value)| (text, kernel(text).eval(&[1.0, 2.0], &[4.0, 6.0]), value));
    let on_strings = ON_STRINGS.iter().map(|&(text, s, t, value)| (text, kernel(text).eval(s, t), value));
    let mut tested = Vec::new();
    for (text, found, expected) in on_numbers.chain(on_strings) {
        let found = found.unwrap();
        assert!((found - expected).abs() <= 1e-12 * expected, "{text}: {found}, not {expected}");
        tested.push(kernel(text).typetag_name());
    }
    let untested: Vec<_> =
        registry::all(Kind::Kernel).iter().map(|entry| entry.name).filter(|name| !tested.contains(name)).collect();
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn periodic_sums_by_coordinate() {
    let rows = [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]];
    assert!(rows.iter().all(|x| rows.iter().all(|z| kernel("periodic").eval(x, z) == Ok(1.0))));
}

#[test]
fn zero_rows_are_defined() {
    for (text, with_itself) in [("cosine", 0.0), ("normalize(linear)", 0.0), ("tanimoto", 1.0), ("additive_chi2", 0.0)]
    {
        assert_eq!(kernel(text).eval(&[0.0, 0.0], &[1.0, 2.0]), Ok(0.0), "{text}");
        assert_eq!(kernel(text).eval(&[0.0, 0.0], &[0.0, 0.0]), Ok(with_itself), "{text}");
    }
}

#[test]
fn histogram_kernels_refuse_negative_input() {
    for text in ["chi2(1)", "additive_chi2", "intersection", "tanimoto", "linear + columns(tanimoto, [1])"] {
        assert_eq!(
            kernel(text).eval(&[1.0, 1.0], &[1.0, -2.0]),
            Err(Error::Negative { row: 1, column: 1, value: -2.0 }),
            "{text}"
        );
    }
    assert!(kernel("columns(tanimoto, [0])").eval(&[1.0, 1.0], &[1.0, -2.0]).is_ok());
}

#[test]
fn compositions_inherit_what_each_column_needs() {
    let form = kernel("rbf + columns(chi2, [2]) * columns(periodic, [0])").form();
    assert_eq!(form.column_needs(3).unwrap(), [OriginalUnits, Any, NonNegative]);
}

#[test]
fn automatic_gamma_follows_weighted_variances_and_ignores_a_constant_column() {
    let rows = [[0.0, 1000.0], [1.0, 1000.0], [2.0, 1000.0], [3.0, 1000.0]];
    let sample = Sample::new(Data::from(&rows), None);
    assert_eq!(kernel("rbf").bind(&sample).unwrap(), kernel("rbf(0.8)"));
    // Each part sees the rows as they reach it.
    let bound = kernel("rbf + length_scales(rbf, [0.5, 1])").bind(&sample).unwrap();
    assert_eq!(bound, kernel("rbf(0.8) + length_scales(rbf(0.2), [0.5, 1])"));

    let weighted = Sample::new(Data::from(&[[0.0], [1.0], [2.0], [6.0]]), Some(&[1.0, 1.0, 1.0, 5.0]));
    assert!((kernel("rbf").bind(&weighted).unwrap().parameters()[0].value.unwrap() - 64.0 / 391.0).abs() < 1e-15);
    assert!(matches!(kernel("rbf").eval(&[0.0], &[1.0]), Err(Error::Unbound { .. })));
}
