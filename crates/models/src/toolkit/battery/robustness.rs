//! What hard and bad data may not do to a model.

use mercer_kernels::{Matrix, OwnedData};

use super::Gap;
use super::cases::{Case, Rows, Variant, features, is_rare, scores, training};
use crate::core::{Context, Error, Estimator, Predictions, Task};

const ROWS: usize = Case::ROWS;

/// How far the scores move if the training rows and the queries are distorted alike.
fn distorted(case: &Case, rows: Rows) -> Gap {
    case.gap(&training(case.estimator.task(), rows, ROWS), &rows.distort(&case.queries, false)).map(Some)
}

pub fn offset(case: &Case) -> Gap {
    distorted(case, Rows::Offset)
}

pub fn units(case: &Case) -> Gap {
    if case.variant == Variant::Standardized { distorted(case, Rows::Units) } else { Ok(None) }
}

/// 1 less the correlation of the first scores with and without the outlier. A linear model has to follow it.
pub fn outlier(case: &Case) -> Gap {
    if case.estimator.kernel().is_none() {
        return Ok(None);
    }
    let wild = case.fit(&training(case.estimator.task(), Rows::Outlier, ROWS))?;
    let mut columns = Vec::new();
    for model in [&*wild, case.model()?] {
        let scores = model.scores((&features(ROWS)).into(), &Context::default())?;
        let mean = scores.view().col(0).sum() / ROWS as f64;
        columns.push(faer::Col::from_fn(ROWS, |row| scores[(row, 0)] - mean));
    }
    let product = mercer_solvers::dense::dot(columns[0].as_ref(), columns[1].as_ref());
    Ok(Some(1.0 - product.abs() / (columns[0].norm_l2() * columns[1].norm_l2())))
}

/// How many more of the rare rows the exact model finds.
pub fn rare_class(case: &Case) -> Gap {
    if case.variant != Variant::Centers || case.estimator.task() != Task::Classification {
        return Ok(None);
    }
    let (training, context) = (training(Task::Classification, Rows::RareClass, ROWS), Context::default());
    let rare = training.data.view().select(&(0..ROWS).filter(|&row| is_rare(row)).collect::<Vec<_>>());
    let found = |estimator: &dyn Estimator| match estimator
        .fit_model(&training.view()?, &context)?
        .predictions(rare.view(), &context)?
    {
        Predictions::Classes(classes) => Ok::<_, Error>(classes.iter().filter(|&&class| class == 3).count() as f64),
        Predictions::Values(_) => Ok(f64::NAN),
    };
    Ok(Some(found(&*case.estimator.with("centers", "all")?)? - found(&*case.estimator)?))
}

pub fn degenerate_data(case: &Case) -> Gap {
    let ids = training(Task::Classification, Rows::Tame, ROWS).view()?.classes()?.ids().to_vec();
    let tame = features(ROWS);
    let trainings = [
        case.rows((0..3).filter_map(|class| ids.iter().position(|&id| id == class)))?,
        case.rows([0])?,
        case.with_data(OwnedData::F64(Matrix::from_fn(ROWS, 3, |i, j| tame[(i % 5, j)]))),
        case.with_data(OwnedData::F64(Matrix::zeros(ROWS, 3))),
    ];
    let mut fits: Vec<_> = trainings.iter().map(|training| case.fit(training)).collect();
    if case.estimator.kernel().is_some() {
        fits.push(
            case.estimator.with("kernel", "sigmoid(1, 1)")?.fit_model(&case.training.view()?, &Context::default()),
        );
    }
    let mut faults = 0.0;
    for fit in fits {
        faults += f64::from(match fit {
            Ok(model) => !scores(&*model, &case.queries)?.iter().all(|score| score.is_finite()),
            Err(error) => matches!(error, Error::Solver(_) | Error::Gram(_) | Error::Inconsistent(_)),
        });
    }
    Ok(Some(faults))
}

pub fn bad_input(case: &Case) -> Gap {
    let mut spoiled = features(ROWS);
    spoiled[(7, 2)] = f64::NAN;
    let model = case.model()?;
    let outcomes = [
        (case.fit(&case.with_data(OwnedData::F64(spoiled.clone()))).map(drop), "row 7, column 2 is NaN"),
        (scores(model, &spoiled).map(drop), "row 7, column 2 is NaN"),
        (model.predict_row(spoiled.row(7), &mut model.scratch()).map(drop), "column 2 is NaN"),
        (scores(model, &[[1.0, 2.0]]).map(drop), "expected 3 columns, but the data have 2"),
        (model.predict_row("text", &mut model.scratch()).map(drop), "expected 3 columns"),
    ];
    let faults = outcomes
        .iter()
        .filter(|(outcome, words)| !outcome.as_ref().is_err_and(|error| error.to_string().contains(words)));
    Ok(Some(faults.count() as f64))
}
