//! Gradients against differences of the kernel's value on single pairs.

use mercer_kernels::registry::Domain;
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, RowBuf, Spare};
use proptest::prelude::*;

use super::Outcome;
use crate::{Basis, Compute, Derivatives, Expansion, Gram, Measured};

const STEP: f64 = 1e-6;

/// The weight of one pair. The weights have both signs and no pattern.
fn weight(i: usize, j: usize) -> f64 {
    ((1 + 7 * i + 3 * j * j) as f64).sin()
}

/// Σ weight k(x_i, z_j) over the pairs that `counts`, and the sum of the terms' sizes.
fn total(kernel: &AnyKernel, x: Data<'_>, z: Data<'_>, counts: impl Fn(usize, usize) -> bool) -> (f64, f64) {
    let (form, mut spare) = (kernel.form(), Spare::default());
    let (mut x_row, mut z_row) = (RowBuf::default(), RowBuf::default());
    let pairs = (0..x.len()).flat_map(|i| (0..z.len()).map(move |j| (i, j))).filter(|&(i, j)| counts(i, j));
    let terms = pairs.map(|(i, j)| weight(i, j) * form.pair(x.row(i, &mut x_row), z.row(j, &mut z_row), &mut spare));
    terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()))
}

/// Compares the derivative by the logarithm of a variable with the differences on either side,
/// given the total at any factor on the variable. At a kink it may lie anywhere between them.
fn agrees(what: &str, slope: f64, at: impl Fn(f64) -> (f64, f64)) -> Outcome {
    let (middle, size) = at(1.0);
    let (above, below) = ((at(1.0 + STEP).0 - middle) / STEP, (middle - at(1.0 - STEP).0) / STEP);
    let allowed = 1e-4 * (size + above.abs()) + 1e-200;
    prop_assert!(
        (above.min(below) - allowed..=above.max(below) + allowed).contains(&slope),
        "gradient by {what}: {slope}, but the differences are {below} and {above}"
    );
    Ok(())
}

pub(super) fn check(kernel: &AnyKernel, data: Data<'_>) -> Outcome {
    // The last row repeats the first.
    let centers = data.select(&Vec::from_iter((0..data.len().min(6) - 1).chain([data.len() - 1])));
    let queries = match &centers {
        OwnedData::F64(rows) => {
            let moved = |i: usize, j: usize| rows[(i, j)] * 0.9 + 0.01 * (1 + i + j) as f64 * rows.view().norm_max();
            OwnedData::F64(Matrix::from_fn(rows.nrows(), rows.ncols(), moved))
        }
        other => other.clone(),
    };
    let basis = Basis::new(kernel.clone(), centers.clone())?;
    check_parameters(kernel, &basis, queries.view(), centers.view())?;
    match (&queries, &centers) {
        (OwnedData::F64(queries), OwnedData::F64(centers)) => check_rows(kernel, basis, queries, centers),
        _ => Ok(()),
    }
}

fn check_parameters(kernel: &AnyKernel, basis: &Basis, queries: Data<'_>, centers: Data<'_>) -> Outcome {
    let is_continuous = |domain| matches!(domain, Domain::Positive | Domain::NonNegative | Domain::Real);
    let settings: Vec<_> = kernel.parameters().into_iter().filter(|own| is_continuous(own.domain)).collect();
    let derivatives = Derivatives::new(kernel, &Vec::from_iter(settings.iter().map(|own| own.name.as_str())))?;
    let (compute, n) = (Compute::default(), centers.len());
    let (weights, diagonal) = (Matrix::from_fn(n, n, weight), Vec::from_iter((0..n).map(|i| weight(i, i))));
    let measured = Measured::new(&Gram::new(kernel, centers, &compute)?, usize::MAX)?;
    let of_triangle = derivatives.of_lower_triangle(&measured, weights.view())?;
    let of_cross = derivatives.of_cross(basis, queries, (weights.view(), &diagonal), None, &compute)?;
    for (place, setting) in settings.iter().enumerate() {
        let value = setting.value.unwrap_or(0.0);
        let at = |factor: f64| kernel.with(&setting.name, value * factor).unwrap_or_else(|_| kernel.clone());
        agrees(&setting.name, value * of_triangle[place], |factor| {
            total(&at(factor), centers, centers, |i, j| i >= j)
        })?;
        agrees(&format!("{}, on new rows", setting.name), value * of_cross[place], |factor| {
            let cross = total(&at(factor), queries, centers, |_, _| true);
            let own = total(&at(factor), queries, queries, |i, j| i == j);
            (cross.0 + own.0, cross.1 + own.1)
        })?;
    }
    Ok(())
}

fn check_rows(kernel: &AnyKernel, basis: Basis, queries: &Matrix, centers: &Matrix) -> Outcome {
    let (compute, (n, width)) = (Compute::default(), centers.view().shape());
    let (weights, mut by_centers) = (Matrix::from_fn(n, n, weight), Matrix::zeros(n, width));
    Derivatives::new(kernel, &[])?.of_cross(
        &basis,
        queries.into(),
        (weights.view(), &[]),
        Some(&mut by_centers),
        &compute,
    )?;
    // Sum number i has the weights of query number i.
    let by_queries =
        Expansion::new(basis, weights.view().transpose().into(), 1.0)?.gradients(queries.into(), &compute)?;
    for (row, column) in (0..n).flat_map(|row| (0..width).map(move |column| (row, column))) {
        let moved = |rows: &Matrix, factor: f64| {
            Matrix::from_fn(n, width, |i, j| rows[(i, j)] * if (i, j) == (row, column) { factor } else { 1.0 })
        };
        agrees(
            &format!("query {row}, column {column}"),
            queries[(row, column)] * by_queries[row][(row, column)],
            |factor| total(kernel, (&moved(queries, factor)).into(), centers.into(), |i, _| i == row),
        )?;
        agrees(
            &format!("center {row}, column {column}"),
            centers[(row, column)] * by_centers[(row, column)],
            |factor| total(kernel, queries.into(), (&moved(centers, factor)).into(), |_, j| j == row),
        )?;
    }
    Ok(())
}
