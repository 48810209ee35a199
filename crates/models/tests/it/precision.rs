//! Answers that neither `f32`, the batch nor the number of rows may change.

use mercer_models::kernels::{Data, Matrix, rbf};
use mercer_models::*;

use crate::{assert_near, normal, ranked, scores, wavy};

/// Columns from hundredths to thousands, far from the origin, and two classes that nearly separate.
fn unscaled() -> (Matrix, Classes) {
    let plain = normal(570, 12, 0);
    let rows = Matrix::from_fn(570, 12, |i, j| 10f64.powi(j as i32 / 2 - 2) * (3.0 + plain[(i, j)] + plain[(i, 0)]));
    let values: Vec<f64> = plain.iter_rows().map(|row| row[0] + row[11] + 0.4 * row[1]).collect();
    (rows, ranked(&values, 2))
}

#[test]
fn a_label_is_the_sign_of_its_score_in_any_batch() {
    let ((rows, classes), context) = (unscaled(), Context::default());
    for (c, gamma) in [(1e4, 1e-8), (1e5, 1e-10), (100.0, 1e-7), (1.0, 1e-6)] {
        let model = Svc::new(rbf(gamma)).c(c).fit(&rows, classes.ids()).unwrap().into_model();
        // Bisection between a row of each side ends on either side of the boundary, ever closer to it.
        let sides = scores(&model, &rows);
        let [low, high] =
            [false, true].map(|side| (0..570).filter(|&row| (sides[row] > 0.0) == side).take(40).collect::<Vec<_>>());
        let mut ends = [Matrix::gather(rows.view(), &low), Matrix::gather(rows.view(), &high)];
        let mut values = Vec::new();
        for _ in 0..26 {
            let middles = Matrix::from_fn(40, 12, |i, j| 0.5 * (ends[0][(i, j)] + ends[1][(i, j)]));
            for (place, score) in scores(&model, &middles).into_iter().enumerate() {
                ends[usize::from(score > 0.0)].row_mut(place).copy_from_slice(middles.row(place));
            }
            values.extend_from_slice(middles.values());
        }
        let narrow: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        for queries in [Data::rows(&values, 12).unwrap(), Data::rows(&narrow, 12).unwrap()] {
            let signs = scores(&model, queries).iter().map(|&score| usize::from(score > 0.0)).collect();
            assert_eq!(model.predictions(queries, &context).unwrap(), Predictions::Classes(signs), "C {c}");
        }
        let widened: Vec<f64> = narrow.iter().map(|&value| value.into()).collect();
        assert_near(
            &scores(&model, Data::rows(&narrow, 12).unwrap()),
            &scores(&model, Data::rows(&widened, 12).unwrap()),
            1e-9,
        );
    }
}

#[test]
fn the_tolerance_of_pca_does_not_depend_on_the_rows() {
    for n in [300, 2000, 2001] {
        let rows = normal(n, 3, 1);
        let (pca, loose) =
            (KernelPca::default().fit(&rows).unwrap(), KernelPca::default().tolerance(1e-3).fit(&rows).unwrap());
        assert!(
            pca.report().gap <= 1e-10 && loose.report().iterations < pca.report().iterations,
            "{n}: {}",
            pca.report()
        );
    }
}

#[test]
fn ridge_on_centers_is_as_accurate_by_iteration_as_by_sums() {
    let rows = normal(3000, 4, 2);
    let targets = wavy(&rows, 2);
    let (dataset, mut large) = (Dataset::new(&rows, &targets).unwrap(), Context::default());
    large.compute.paths.large = true;
    let ridge = KernelRidge::default().centers(60);
    let (direct, iterated) = (ridge.fit(&rows, &targets).unwrap(), ridge.fit_in(&dataset, &large).unwrap());
    assert!(direct.report().iterations == 0 && iterated.report().iterations > 0);
    assert_near(&scores(&iterated, &rows), &scores(&direct, &rows), 1e-6);
    assert!(ridge.tolerance(1e-3).fit_in(&dataset, &large).unwrap().report().iterations < iterated.report().iterations);
}

#[test]
fn a_class_that_comes_with_probabilities_is_the_most_probable() {
    let rows = normal(300, 2, 3);
    let noisy: Vec<f64> = wavy(&rows, 3).iter().zip(normal(300, 1, 4).values()).map(|(a, b)| a + b).collect();
    let model = Svc::default().probability(true).fit(&rows, ranked(&noisy, 4).ids()).unwrap().into_model();
    let (model, mut overruled) = (&model as &dyn Model, 0);
    let mut scratch = model.scratch();
    for row in rows.iter_rows() {
        let prediction = model.predict_row(row, &mut scratch).unwrap();
        let (class, chances) = (prediction.class.unwrap(), prediction.probabilities.unwrap());
        assert!(chances.iter().all(|&chance| chance <= chances[class]));
        overruled += usize::from(model.decide(prediction.scores) != class);
    }
    assert!(overruled > 0, "the vote and the probabilities never differ here");
}

#[test]
fn answers_of_the_wrong_shape_are_refused() {
    let rows = normal(40, 2, 5);
    let classes = ranked(&wavy(&rows, 5), 2);
    let logistic = KernelLogistic::default().fit(&rows, classes.ids()).unwrap().into_model();
    let svc = Svc::default().probability(true).fit(&rows, classes.ids()).unwrap().into_model();
    for model in [&logistic as &dyn Model, &svc] {
        for (scores, places) in [(1, 0), (1, 1), (1, 3), (0, 2), (3, 2)] {
            assert!(matches!(
                model.probabilities(&vec![0.5; scores], &mut vec![0.0; places]),
                Err(Error::BadParameter { .. })
            ));
        }
    }
    assert!(logistic.predict(&rows).unwrap_err().to_string().contains("labels"));
    assert!(
        KernelRidge::default().fit(&rows, &rows).unwrap().predict(&rows).unwrap_err().to_string().contains("2 numbers")
    );
}
