//! Gradients across many tiles, and through what the conformance suite's small cases do not reach.

use mercer_gram::{Basis, Compute, Expansion, conformance};
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, SparseMatrix};

fn rows(count: usize, width: usize, phase: f64) -> Matrix {
    Matrix::from_fn(count, width, |i, j| (phase + (i * width + j) as f64).powi(2).sin())
}

#[test]
fn compositions_have_the_gradients_of_their_values() {
    for expression in [
        "normalize(length_scales(polynomial(2, 1), [1, 2, 3]) + normalize(linear + 1))",
        "length_scales(2 * periodic(3) * columns(matern(2.5, 1), [2, 0]) + cosine, [1, 2, 3])",
        "length_scales(length_scales(laplacian(1), [2, 1, 1]) + tanimoto, [1, 2, 3])",
        "mapped(length_scales(rbf(0.1), [1, 2, 3]), polynomial_basis(1))^2",
    ] {
        conformance::check_kernel(&expression.parse().unwrap()).unwrap();
    }
}

#[test]
fn pairs_of_groups_have_gradients_on_wide_sparse_and_distant_rows() {
    let (kernel, compute): (AnyKernel, _) = ("rbf(0.02) + matern(1.5, 9)".parse().unwrap(), Compute::default());
    let expansion = |offset: f64, width: usize| {
        let centers = Matrix::from_fn(600, width, |i, j| offset + rows(1, 1, (i * width + j) as f64)[(0, 0)]);
        let basis = Basis::new(kernel.clone(), OwnedData::F64(centers)).unwrap();
        Expansion::grouped(basis, rows(600, 2, 0.5), vec![100, 290, 210], 1.0).unwrap()
    };
    for width in [3, 70] {
        let (near, queries) = (expansion(0.0, width), rows(250, width, 0.3));
        let shifted = |column: Option<usize>, step: f64| {
            Matrix::from_fn(250, width, |i, j| {
                queries[(i, j)] + if column.is_none_or(|own| own == j) { step } else { 0.0 }
            })
        };
        let mut sparse = SparseMatrix::new(width);
        queries.iter_rows().for_each(|row| sparse.push(Row::Dense(row)));
        let found = [
            near.gradients((&queries).into(), &compute).unwrap(),
            near.gradients((&sparse).into(), &compute).unwrap(),
            expansion(1e6, width).gradients((&shifted(None, 1e6)).into(), &compute).unwrap(),
        ];
        let [above, below] =
            [1e-5, -1e-5].map(|step| near.evaluate((&shifted(Some(2), step)).into(), &compute).unwrap());
        for (row, pair) in (0..250).flat_map(|row| (0..3).map(move |pair| (row, pair))) {
            let expected = (above[(row, pair)] - below[(row, pair)]) / 2e-5;
            assert!(found.iter().all(|own| (own[pair][(row, 2)] - expected).abs() < 1e-7), "{width}, {row}, {pair}");
        }
    }
}

#[test]
fn strings_have_no_gradient() {
    let words = ["ab".to_string()];
    let basis = Basis::new("spectrum(1)".parse().unwrap(), OwnedData::Text(words.to_vec())).unwrap();
    let expansion = Expansion::new(basis, Matrix::column(vec![1.0]), 1.0).unwrap();
    assert!(
        expansion.gradients(Data::Text(&words), &Compute::default()).unwrap_err().to_string().contains("no gradient")
    );
}
