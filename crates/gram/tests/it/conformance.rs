//! Every registered kernel passes the conformance suite.

use mercer_gram::conformance;
use mercer_kernels::registry::{self, Kind};
use mercer_kernels::{AnyKernel, Data, Sample, Shape};

#[test]
fn every_registered_kernel_conforms() {
    let failures: Vec<String> = registry::all(Kind::Kernel)
        .iter()
        .filter_map(|kernel| Some(format!("{}: {}", kernel.name, conformance::check(kernel.name).err()?)))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn compositions_of_string_kernels_conform() {
    for expression in [
        "normalize(spectrum(2)) + 0.5 * weighted_degree(2)",
        "(mismatch(2, 1) + 1)^2 * normalize(subsequence)",
        "mapped(rbf, gapped_words(2, 0.5, \"acé\"))",
    ] {
        conformance::check_kernel(&expression.parse().unwrap()).unwrap();
    }
}

/// The suite skips a property that a kernel disclaims, so the disclaimers are pinned here.
#[test]
fn which_kernels_are_indefinite_and_which_have_a_feature_map() {
    let (numbers, strings) = ([[1.0, 2.0], [3.0, 0.0]], ["abca".to_string(), "cab".to_string()]);
    let (mut indefinite, mut with_map) = (Vec::new(), Vec::new());
    for name in registry::all(Kind::Kernel).iter().map(|declaration| declaration.name) {
        let Ok(kernel) = name.parse::<AnyKernel>() else { continue };
        let data = if kernel.form().accept(Shape::Text).is_ok() { Data::Text(&strings) } else { (&numbers).into() };
        let sample = Sample::new(data, None);
        indefinite.extend((!kernel.is_psd()).then_some(name));
        with_map.extend(kernel.bind(&sample).unwrap().feature_map(&sample).is_ok().then_some(name));
    }
    assert_eq!(indefinite, ["sigmoid"]);
    assert_eq!(
        with_map,
        ["constant", "cosine", "linear", "mismatch", "polynomial", "spectrum", "subsequence", "weighted_degree"]
    );

    let sample = Sample::new((&numbers).into(), None);
    for (expression, psd, has_map) in [
        ("polynomial(gamma=1, coef0=-1)", false, false),
        ("linear + 2 * sigmoid(1)", false, false),
        ("linear * rbf(1)", true, false),
        ("normalize(2 * linear + columns(cosine, [1]) * length_scales(linear, [1, 2]))^2", true, true),
    ] {
        let kernel: AnyKernel = expression.parse().unwrap();
        assert_eq!((kernel.is_psd(), kernel.feature_map(&sample).is_ok()), (psd, has_map), "{expression}");
    }
}
