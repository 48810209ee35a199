use mercer_kernels::{AnyKernel, Error, linear, polynomial, rbf};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::kernel;

#[test]
fn operators_and_text_agree() {
    let built = (0.5 * rbf(2.0) + linear() * polynomial(2, 1.0, 1.0).pow(2)).normalize().columns([0, 2]);
    let text =
        "columns(normalize(0.5 * rbf(gamma=2) + linear() * polynomial(degree=2, gamma=1, coef0=1)^2), indices=[0, 2])";
    assert_eq!((built.to_string().as_str(), &built), (text, &kernel(text)));
    assert_eq!(kernel("rbf * 2 + 1"), kernel("sum([scaled(2, rbf), constant(1)])"));
}

#[test]
fn mistakes_are_named_with_their_remedy() {
    for (text, words) in [
        ("rbf(degree=3)", "no parameter `degree`; it takes gamma, sigma"),
        ("rbf(gama=1)", "no parameter `gama`; it takes gamma, sigma"),
        ("rfb", "did you mean `rbf`?"),
        ("RBF(gamma=1)", "did you mean `rbf`?"),
        ("poly(degree=2)", "did you mean `polynomial`?"),
        ("rbf(gamma=-1)", "`gamma` of `rbf` must be a positive number, not -1"),
        ("rbf(gamma=nan)", "cannot be `nan`"),
        ("rbf(gamma=1, sigma=1)", "not both"),
        ("polynomial(degree=2.5)", "a whole number"),
        ("matern(nu=1)", "one of [0.5, 1.5, 2.5]"),
        ("constant(-1)", "from 0 up"),
        ("-2 * rbf", "`factor` of `scaled` must be a positive number"),
        ("rbf - linear", "not a kernel"),
        ("rbf(gamma=1", "character 12: expected `,` or `)`"),
        ("", "expected a kernel"),
    ] {
        let message = text.parse::<AnyKernel>().unwrap_err().to_string();
        assert!(message.contains(words), "{text}: {message}");
    }
    assert!(rbf(f64::NAN).validate().is_err() && rbf(f64::INFINITY).validate().is_err());
}

#[test]
fn nesting_is_limited_and_length_is_not() {
    let nested =
        |depth: usize| format!("{}linear{}", "normalize(".repeat(depth), ")".repeat(depth)).parse::<AnyKernel>();
    assert!(nested(31).is_ok());
    assert!(matches!((nested(32), nested(100_000)), (Err(Error::TooDeep { .. }), Err(Error::TooDeep { .. }))));
    assert_eq!((1..200).fold(linear(), |sum, _| sum + linear()).eval(&[1.0], &[1.0]), Ok(200.0));
}

#[test]
fn parameters_are_set_by_name() {
    let sum = kernel("rbf(1) + 2 * length_scales(rbf, [1, 3])");
    let names: Vec<String> = sum.parameters().into_iter().map(|setting| setting.name).collect();
    assert_eq!(
        names,
        ["rbf.gamma", "scaled.factor", "rbf#2.gamma", "length_scales.scales[0]", "length_scales.scales[1]"]
    );
    let changed = sum.with_all(&[("factor", 4.0), ("rbf#2.sigma", 0.5), ("scales[1]", 7.0)]).unwrap();
    assert_eq!(changed, kernel("rbf(1) + 4 * length_scales(rbf(2), [1, 7])"));
    assert!(sum.with("gamma", 1.0).unwrap_err().to_string().contains("rbf.gamma, rbf.sigma"));
}

#[test]
fn a_long_expression_works_or_gets_a_short_error() {
    let chain = |length: usize| format!("mapped(linear, chain([{}]))", "identity,".repeat(length));
    assert_eq!(kernel(&chain(1000)).eval(&[2.0], &[3.0]), Ok(6.0));
    let sum = kernel(&vec!["rbf(1)"; 50_000].join("+"));
    assert_eq!(sum.eval(&[2.0], &[2.0]), Ok(50_000.0));

    let list = format!("[{}]", "1,".repeat(100_000));
    let texts = [chain(100_000), "x".repeat(100_000), format!("rbf(gamma={list})"), list];
    let errors = texts.iter().map(|text| text.parse::<AnyKernel>()).chain([sum.with("gamma", 2.0)]);
    for (error, phrase) in errors.zip(["limit of 1024", "unknown", "positive", "not a kernel", "no parameter"]) {
        let message = error.unwrap_err().to_string();
        assert!(message.contains(phrase) && message.len() < 600, "{message:.700}");
    }
}

const TOKENS: &[&str] = &[
    "rbf",
    "linear",
    "sum",
    "normalize",
    "columns",
    "gamma=",
    "(",
    ")",
    "[",
    "]",
    ",",
    "+",
    "*",
    "^",
    "2",
    "1e308",
    "-",
    ".",
    "\"",
    "é",
    " ",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_parses_back_from_its_print_or_is_refused(tokens in prop::collection::vec(prop::sample::select(TOKENS), 0..8), noise in ".{0,20}") {
        for text in [tokens.concat(), noise] {
            if let Ok(parsed) = text.parse::<AnyKernel>() {
                prop_assert_eq!(kernel(&parsed.to_string()), parsed);
            }
        }
    }
}
