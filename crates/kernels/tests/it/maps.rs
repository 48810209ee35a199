use std::f64::consts::SQRT_2;

use mercer_kernels::{AnyMap, Data, Error, OwnedData, Sample};

use crate::kernel;

fn assert_image(map: &AnyMap, row: [f64; 2], expected: &[f64]) {
    let OwnedData::F64(image) = map.transform(&[row]).unwrap() else { panic!("dense rows stay dense") };
    let is_close = image.values().iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-12);
    assert!(is_close && image.ncols() == expected.len(), "{map}: {image:?}");
}

#[test]
fn the_degree_two_map_is_the_one_in_the_textbooks() {
    let map =
        kernel("polynomial(degree=2, gamma=1, coef0=0)").feature_map(&Sample::new(Data::from(&[[0.0, 0.0]]), None));
    assert_image(&map.unwrap(), [2.0, 3.0], &[4.0, SQRT_2 * 6.0, 9.0]);
}

#[test]
fn basis_functions() {
    assert_image(&"polynomial_basis(2)".parse().unwrap(), [2.0, 3.0], &[2.0, 3.0, 4.0, 6.0, 9.0]);
    assert_image(&"gaussian_basis([[2, 3], [5, 7]], sigma=5)".parse().unwrap(), [2.0, 3.0], &[1.0, (-0.5f64).exp()]);
}

#[test]
fn a_map_too_wide_is_refused_with_its_width() {
    let refused = kernel("polynomial(degree=4, gamma=1)").feature_map(&Sample::new(Data::from(&[[0.0; 784]]), None));
    // 788 choose 4.
    assert!(matches!(refused, Err(Error::TooWide { width: 15_943_435_565.0, .. })), "{refused:?}");
}
