//! Parses a kernel expression, then prints, binds and evaluates it.

#![no_main]

use mercer_models::kernels::{AnyKernel, RowBuf, Sample, Shape};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(kernel) = text.parse::<AnyKernel>() else { return };
    let printed = kernel.to_string();
    let again: AnyKernel = printed.parse().expect("what is printed parses");
    assert_eq!(again.to_string(), printed);
    _ = (kernel.parameters(), kernel.is_psd());
    for rows in [Shape::Numbers(3), Shape::Text].into_iter().flat_map(mercer_fuzz::queries) {
        let rows = rows.view();
        if let Ok(bound) = kernel.bind(&Sample::new(rows, None)) {
            _ = bound.eval(rows.row(0, &mut RowBuf::default()), rows.row(1, &mut RowBuf::default()));
        }
    }
});
