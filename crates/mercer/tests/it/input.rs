//! Every way to hold the same rows gives the same model.

use mercer::kernels::SparseMatrix;
use mercer::prelude::*;
use nalgebra::{DMatrix, DVector};
use ndarray::{Array1, Array2, ShapeBuilder, s};

use crate::{assert_fails, assert_near, labels, rows};

/// Fits and predicts on `given`, and compares with the same on plain arrays.
#[track_caller]
fn assert_same<'a>(given: impl IntoRows<'a> + Copy, tolerance: f64) {
    let (rows, labels) = (rows(), labels());
    let pipeline = Pipeline::standardized(Svc::default().tolerance(1e-9));
    let expected = pipeline.fit(&rows, &labels).unwrap().decision_function(&rows).unwrap();
    let found = pipeline.fit(given, &labels).unwrap().decision_function(given).unwrap();
    assert_near(found.values(), expected.values(), tolerance);

    let ridge = RidgeClassifier::new(rbf(0.1));
    let expected = ridge.fit(&rows, &labels).unwrap().decision_function(&rows).unwrap();
    let found = ridge.fit(given, &labels).unwrap().decision_function(given).unwrap();
    assert_near(found.values(), expected.values(), tolerance);
}

#[test]
fn nested_vectors_are_rows() {
    let rows = rows();
    assert_same(&rows.iter().map(|row| row.to_vec()).collect::<Vec<_>>(), 1e-9);
    assert_same(&rows.iter().map(|row| &row[..]).collect::<Vec<_>>()[..], 1e-9);
    let narrow: Vec<[f32; 3]> = rows.iter().map(|row| row.map(|value| value as f32)).collect();
    assert_same(&narrow, 1e-4);
    assert_same(&narrow.iter().map(|row| row.to_vec()).collect::<Vec<_>>(), 1e-4);
}

#[test]
fn ragged_rows_are_refused_and_no_rows_get_no_answers() {
    let ragged = vec![vec![0.0, 1.0], vec![1.0, 0.0], vec![1.0]];
    assert_fails(Svc::default().fit(&ragged, &[0, 1, 0]), "row 2 has length 1, but row 0 has length 2");
    let (model, none) = (KernelLogistic::default().fit(&ragged[..2], &[0, 1]).unwrap(), &ragged[..0]);
    assert_fails(model.predict(&ragged), "row 2");
    assert_fails(model.predict(&ragged[2..]), "2 columns");
    assert_fails(Svc::default().fit(none, &[0; 0]), "no rows");
    assert_eq!((model.predict(none).unwrap().len(), model.predict_proba(none).unwrap().nrows()), (0, 0));
    assert!(model.predict(&SparseMatrix::new(2)).unwrap().is_empty());
}

#[test]
fn strings_are_rows_however_they_are_held() {
    let words = ["aaaa", "aaab", "bbbb", "bbba"];
    let svc = Svc::new("spectrum(2)".parse::<AnyKernel>().unwrap());
    let model = svc.fit(&words, &['a', 'a', 'b', 'b']).unwrap();
    assert_eq!(model.predict(&["baaa", "abbb"]).unwrap(), ['a', 'b']);
    assert_eq!(
        model.decision_function(&words.map(String::from)).unwrap(),
        model.decision_function(&words[..]).unwrap()
    );
}

#[test]
fn ndarray_is_read_in_any_memory_order() {
    let rows = rows();
    let by_rows = Array2::from_shape_fn((30, 3), |(i, j)| rows[i][j]);
    assert_same(&by_rows, 1e-9);
    assert_same(&Array2::from_shape_fn((30, 3).f(), |(i, j)| rows[i][j]), 1e-9);
    assert_same(by_rows.mapv(|value| value as f32).view(), 1e-4);
    let spread =
        Array2::from_shape_fn((60, 6), |(i, j)| if i % 2 + j % 2 == 0 { rows[i / 2][j / 2] } else { f64::NAN });
    assert_same(spread.slice(s![..;2, ..;2]), 1e-9);
    let reversed = Array2::from_shape_fn((30, 3), |(i, j)| rows[29 - i][2 - j]);
    assert_same(reversed.slice(s![..;-1, ..;-1]), 1e-9);
    let upside_down = Array2::from_shape_fn((30, 3), |(i, j)| rows[29 - i][j]);
    assert_same(upside_down.slice(s![..;-1, ..]), 1e-9);
}

#[test]
fn nalgebra_is_read_in_any_memory_order() {
    let rows = rows();
    assert_same(&DMatrix::from_fn(30, 3, |i, j| rows[i][j]), 1e-9);
    let transposed = DMatrix::from_fn(3, 30, |j, i| rows[i][j]);
    assert_same(&nalgebra::DMatrixView::from_slice_with_strides(transposed.as_slice(), 30, 3, 3, 1), 1e-9);
    let padded = DMatrix::from_fn(32, 4, |i, j| if i >= 2 && j >= 1 { rows[i - 2][j - 1] } else { f64::NAN });
    assert_same(&padded.view((2, 1), (30, 3)), 1e-9);
}

#[test]
fn their_vectors_are_targets_and_labels_and_scores_convert_back() {
    let (rows, labels) = (rows(), labels());
    let table = Array2::from_shape_fn((30, 3), |(i, j)| rows[i][j]);
    let y = table.column(1).to_vec();
    let ridge = KernelRidge::default();
    let expected = ridge.fit(&rows, &y).unwrap().predict(&rows).unwrap();
    assert_near(&ridge.fit(&rows, &table.column(1)).unwrap().predict(&rows).unwrap(), &expected, 1e-9);
    assert_near(&ridge.fit(&rows, &DVector::from_vec(y)).unwrap().predict(&rows).unwrap(), &expected, 1e-9);

    let scores = ridge.fit(&rows, &table).unwrap().decision_function(&rows).unwrap();
    assert_near(&Array2::from(scores.clone()).column(1).to_vec(), &expected, 1e-6);
    assert_near(DMatrix::from(scores).column(1).as_slice(), &expected, 1e-6);

    let backwards = Array1::from_iter(labels.iter().rev().copied());
    assert_eq!(Svc::default().fit(&rows, &backwards.slice(s![..;-1])).unwrap().predict(&rows).unwrap(), labels);
    let pipeline = Pipeline::standardized(Svc::default());
    assert_eq!(pipeline.fit(&rows, &DVector::from_vec(labels.clone())).unwrap().predict(&rows).unwrap(), labels);
}
