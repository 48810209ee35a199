//! What holds of a model on any data.

use mercer_kernels::Matrix;
use mercer_solvers::Stop;

use super::Gap;
use super::cases::{Case, Rows, distance, scores, training};
use crate::core::model::arg_max;
use crate::core::{Context, Error, Estimator, Kind, Model, Parameter, Predictions, Result, Value};

/// A context that takes the methods of many rows, and keeps every kernel value or none.
fn as_if_large(cost: u32) -> Context {
    let mut context = Context::default();
    context.compute.paths.large = true;
    context.compute.paths.cost = Some(cost);
    context.compute.paths.gemm = Some(cost > 100);
    context
}

fn to_bytes(model: &dyn Model) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ciborium::into_writer(model, &mut bytes).map_err(|error| Error::Unsupported(error.to_string()))?;
    Ok(bytes)
}

pub fn convergence(case: &Case) -> Gap {
    // With the tolerance so tight, rounding may come first; the gap must then be small all the same.
    let report = case.model()?.report();
    Ok(Some(f64::from(!(report.stop == Stop::Converged || report.stop == Stop::Rounding && report.gap < 1e-6))))
}

pub fn reloading(case: &Case) -> Gap {
    let model = case.model()?;
    let reloaded: Box<dyn Model> =
        ciborium::from_reader(&to_bytes(model)?[..]).map_err(|error| Error::Unsupported(error.to_string()))?;
    reloaded.check()?;
    let gap = distance(&scores(&*reloaded, &case.queries)?, &scores(model, &case.queries)?);
    Ok(Some(gap.max(f64::from(reloaded.summary() != model.summary()))))
}

pub fn batches(case: &Case) -> Gap {
    let (model, queries) = (case.model()?, case.queries.view());
    let (mut parts, mut singles, mut scratch) = (Vec::new(), Vec::new(), model.scratch());
    for (first, count) in [(0, 7), (7, 0), (7, 13)] {
        parts.extend(scores(model, queries.subrows(first, count))?);
    }
    for row in case.queries.iter_rows() {
        singles.extend_from_slice(model.predict_row(row, &mut scratch)?.scores);
    }
    let whole = scores(model, queries)?;
    Ok(Some(distance(&parts, &whole).max(distance(&singles, &whole))))
}

pub fn labels(case: &Case) -> Gap {
    let (model, context) = (case.model()?, as_if_large(1));
    // Rows on the way from each query to the next cross the decision boundaries.
    let between = |i: usize, j: usize| {
        let (share, from) = ((i % 30) as f64 / 30.0, i / 30);
        (1.0 - share) * case.queries[(from, j)] + share * case.queries[(from + 1, j)]
    };
    let queries = Matrix::from_fn(30 * (case.queries.nrows() - 1), 3, between);
    let Predictions::Classes(labels) = model.predictions((&queries).into(), &context)? else { return Ok(None) };
    let (mut scratch, mut faults) = (model.scratch(), 0.0);
    for (row, label) in queries.iter_rows().zip(labels) {
        let alone = model.predict_row(row, &mut scratch)?;
        let is_right = match alone.probabilities {
            Some(chances) => alone.class == Some(arg_max(chances)) && (chances.iter().sum::<f64>() - 1.0).abs() < 1e-9,
            None => alone.class == Some(label),
        };
        faults += f64::from(!is_right || model.decide(alone.scores) != label);
    }
    Ok(Some(faults))
}

pub fn large_inputs(case: &Case) -> Gap {
    let (expected, mut gap) = (scores(case.model()?, &case.queries)?, 0.0);
    for cost in [1, 1000] {
        let model = case.estimator.fit_model(&case.training.view()?, &as_if_large(cost))?;
        gap = distance(&scores(&*model, &case.queries)?, &expected).max(gap);
    }
    Ok(Some(gap / expected.iter().fold(1.0, |most, score| score.abs().max(most))))
}

pub fn threads(case: &Case) -> Gap {
    let scores = |threads: usize| {
        let context = as_if_large(100).threads(threads);
        case.estimator.fit_model(&case.training.view()?, &context)?.scores((&case.queries).into(), &context)
    };
    Ok(Some(distance(scores(1)?.values(), scores(3)?.values())))
}

/// Other values of a parameter's type.
fn alternatives(kind: Kind, value: &Value) -> Vec<Value> {
    match (kind, value) {
        (Kind::Flag, Value::Flag(flag)) => vec![Value::Flag(!flag)],
        (Kind::Number, Value::Number(number)) => [0.5 * number + 0.01, 1e-3 * number].map(Value::from).into(),
        (Kind::Choice(words), _) => words.iter().map(|&word| word.into()).collect(),
        (Kind::List(item), _) => {
            alternatives(*item, &Value::Number(0.5)).into_iter().map(|item| Value::List(vec![item])).collect()
        }
        (Kind::Kernel, _) => vec!["matern".into()],
        (Kind::ClassWeights, _) => vec!["balanced".into(), "none".into()],
        (Kind::Interval, _) => vec!["gamma:5:6".into()],
        (Kind::Text, _) => vec!["gamma".into()],
        _ => [1.0, 20.0].map(Value::from).into(),
    }
}

/// Whether some other value of `parameter` is refused, or gives a model that is saved differently.
pub fn takes_effect(estimator: &dyn Estimator, parameter: &Parameter) -> Result<bool> {
    // A tolerance shows only where a solver iterates, and shrinking only on some hundreds of rows.
    let (training, context) = (training(estimator.task(), Rows::Tame, 400), as_if_large(1));
    let saved = |estimator: &dyn Estimator| to_bytes(&*estimator.fit_model(&training.view()?, &context)?);
    let before = saved(estimator)?;
    for value in alternatives(parameter.kind, &parameter.value).into_iter().filter(|value| *value != parameter.value) {
        if saved(&*estimator.with(parameter.name, value)?).map_or(true, |after| after != before) {
            return Ok(true);
        }
    }
    Ok(false)
}
