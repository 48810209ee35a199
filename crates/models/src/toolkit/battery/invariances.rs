//! Ways to give the same problem, which must give the same model.

use mercer_gram::Gram;
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, SparseMatrix};

use super::Gap;
use super::cases::{Case, Variant, distance, features, scores};
use crate::core::Context;

const ROWS: usize = Case::ROWS;

/// Centers are drawn by row number, so renumbering the rows changes them.
fn unless_drawn(case: &Case, gap: impl FnOnce() -> Gap) -> Gap {
    if case.variant == Variant::Centers { Ok(None) } else { gap() }
}

pub fn row_order(case: &Case) -> Gap {
    unless_drawn(case, || case.gap(&case.rows((0..ROWS).map(|row| (row * 7 + 3) % ROWS))?, &case.queries).map(Some))
}

pub fn weights(case: &Case) -> Gap {
    unless_drawn(case, || {
        let copies = case.fit(&case.rows((0..ROWS).flat_map(|row| vec![row; 1 + row % 3]).rev())?)?;
        let weighted = case.fit(&case.with_weights(|row| 1.0 + (row % 3) as f64))?;
        Ok(Some(distance(&scores(&*weighted, &case.queries)?, &scores(&*copies, &case.queries)?)))
    })
}

pub fn zero_weight(case: &Case) -> Gap {
    let weighted = case.fit(&case.with_weights(|row| f64::from(row % 4 > 0)))?;
    let without = case.fit(&case.rows((0..ROWS).filter(|row| row % 4 > 0))?)?;
    let gap = distance(&scores(&*weighted, &case.queries)?, &scores(&*without, &case.queries)?);
    Ok(Some(gap.max(f64::from(weighted.support().iter().any(|row| row % 4 == 0)))))
}

pub fn storage(case: &Case) -> Gap {
    if case.variant == Variant::Standardized {
        // Sparse rows are not standardised.
        return Ok(None);
    }
    // Columns of zeros keep the rows sparse enough to be indexed.
    let both = |rows: &Matrix| {
        let wide = Matrix::from_fn(rows.nrows(), 100, |i, j| if j % 40 == 0 { rows[(i, j / 40)] } else { 0.0 });
        let mut sparse = SparseMatrix::new(100);
        wide.iter_rows().for_each(|row| sparse.push(Row::Dense(row)));
        [OwnedData::F64(wide), OwnedData::Sparse(sparse)]
    };
    let (expected, mut gap) = (scores(case.model()?, &case.queries)?, 0.0);
    for data in both(&features(ROWS)) {
        let model = case.fit(&case.with_data(data))?;
        for queries in both(&case.queries) {
            gap = distance(&scores(&*model, &queries)?, &expected).max(gap);
        }
    }
    Ok(Some(gap))
}

pub fn single_precision(case: &Case) -> Gap {
    let narrow = |rows: &Matrix| Matrix::from_fn(rows.nrows(), 3, |i, j| rows[(i, j)] as f32);
    let rows = narrow(&features(ROWS));
    let double = case.fit(&case.with_data(OwnedData::F64(Matrix::from_fn(ROWS, 3, |i, j| rows[(i, j)].into()))))?;
    let single = case.fit(&case.with_data(OwnedData::F32(rows)))?;
    Ok(Some(distance(&scores(&*single, &narrow(&case.queries))?, &scores(&*double, &case.queries)?)))
}

pub fn constant_column(case: &Case) -> Gap {
    let widen = |rows: &Matrix| Matrix::from_fn(rows.nrows(), 4, |i, j| if j < 3 { rows[(i, j)] } else { 1000.0 });
    case.gap(&case.with_data(OwnedData::F64(widen(&features(ROWS)))), &widen(&case.queries)).map(Some)
}

pub fn input_kinds(case: &Case) -> Gap {
    if case.estimator.kernel().is_none() || case.variant == Variant::Standardized {
        return Ok(None);
    }
    let words = |rows: &Matrix| {
        OwnedData::Text(rows.iter_rows().map(|row| format!("{:.2} {:.1}", row[0] + 9.0, row[2])).collect())
    };
    let inputs = [
        ("normalize(spectrum(2)) + 0.3 * subsequence", words(&features(ROWS)), words(&case.queries)),
        (
            "0.5 * matern + columns(polynomial(2), [0, 2])",
            OwnedData::F64(features(ROWS)),
            OwnedData::F64(case.queries.clone()),
        ),
    ];
    let (context, mut gap) = (Context::default(), 0.0);
    for (expression, rows, queries) in inputs {
        let kernel: AnyKernel = expression.parse()?;
        let mut estimator = case.estimator.with("kernel", kernel.clone())?;
        // A matrix has no parameters to fit.
        if estimator.parameters().iter().any(|parameter| parameter.is_named("fit_kernel")) {
            estimator = estimator.with("fit_kernel", false)?;
        }
        let gram = Gram::new(&kernel, &rows, &context.compute)?;
        let (own, cross) = (gram.matrix()?, gram.cross::<f64>(&queries)?);
        let given = estimator.fit_model(&case.with_data(OwnedData::Precomputed(own)).view()?, &context)?;
        let computed = estimator.fit_model(&case.with_data(rows).view()?, &context)?;
        gap = distance(&scores(&*computed, &queries)?, &scores(&*given, Data::Precomputed(cross.view()))?).max(gap);
    }
    Ok(Some(gap))
}
