//! The error bound of `f32` tiles against `f64`, on data whose rounding errors agree.

use mercer_gram::{Compute, Expansion, Gram, InstructionSet, Operator, Paths, Submatrix};
use mercer_kernels::registry::{self, Kind};
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, Row, Sample, Shape, SparseMatrix};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const ROWS: usize = 300;

/// Rows with few distinct ones among them, each nearly constant if `flatness` is 1, and all positive.
fn numbers(values: &[f64], (width, distinct): (usize, usize), flatness: f64, offset: f64) -> Matrix {
    let value = |row: usize, column: usize| values[(row * 31 + column * (7 + row)) % values.len()];
    Matrix::from_fn(ROWS, width, |i, j| {
        offset + flatness * value(i % distinct, 0) + (1.0 - flatness) * value(i % distinct, j)
    })
}

/// Each registered kernel that has defaults, and each way to compose them.
fn kernels() -> Vec<AnyKernel> {
    let composed =
        ["3 * rbf + linear", "rbf * polynomial(2)", "matern^3", "columns(rbf, [0])", "normalize(polynomial)"];
    let names = registry::all(Kind::Kernel).into_iter().map(|declaration| declaration.name);
    names.chain(composed).filter_map(|expression| expression.parse().ok()).collect()
}

/// The largest error as a share of its bound, over entries, sums and products; `None` without a bound.
fn worst_share(kernel: &AnyKernel, data: Data<'_>, compute: &Compute, weights: &[f64]) -> Option<f64> {
    let gram = Gram::new(kernel, data, compute).unwrap();
    let bound = Some(gram.error_bound()).filter(|bound| bound.entry.is_finite())?;
    let (all, exact) = ((0..ROWS).collect::<Vec<_>>(), gram.matrix::<f64>().unwrap());
    let (mut part, mut entries, mut sums) =
        (Submatrix::new(&gram, all.clone(), 0), vec![0.0; ROWS * ROWS], vec![0.0; ROWS]);
    part.block_f32(&all, &mut entries, ROWS).unwrap();
    part.add_product_f32(&all, &all, weights, &mut sums).unwrap();
    let vectors = Matrix::from_fn(ROWS, 9, |row, _| weights[row]);
    let products = Operator::<f32>::new(&gram, 0).unwrap().apply(vectors.view()).unwrap();
    let (expected, total) = (gram.multiply(weights).unwrap(), weights.iter().map(|weight| weight.abs()).sum());

    let of_entries = entries.iter().zip(exact.values()).map(|(&low, high)| (f64::from(low) - high, bound.entry));
    let of_sums = sums.iter().zip(&expected).map(|(low, high)| (low - high, bound.of_sum(total)));
    let of_products =
        products.iter_rows().zip(&expected).map(|(low, high)| (low[0] - high, Operator::<f32>::error(bound, total)));
    let shares = of_entries.chain(of_sums).chain(of_products).map(|(error, bound)| error.abs() / (bound + 1e-300));
    shares.max_by(f64::total_cmp)
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(0), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn the_bound_holds_for_every_kernel(
        values in prop::collection::vec(0.0..1.0, 97),
        shape in (prop::sample::select(&[1, 5, 60, 70, 600][..]), prop::sample::select(&[2, 7, ROWS][..])),
        flatness in prop::sample::select(&[0.0, 1.0][..]),
        offset in prop::sample::select(&[0.0, 100.0][..]),
        widening in prop::sample::select(&[1e-6, 1.0, 1.0, 30.0][..]),
        (is_sparse, is_avx2, is_signed) in any::<(bool, bool, bool)>(),
    ) {
        let dense = numbers(&values, shape, flatness, offset);
        let mut sparse = SparseMatrix::new(dense.ncols());
        dense.iter_rows().for_each(|row| sparse.push(Row::Dense(row)));
        let numeric = if is_sparse && shape.0 < 100 { OwnedData::Sparse(sparse) } else { OwnedData::F64(dense) };
        let word = |row: usize| (0..shape.0.min(40) + 3).map(|place| if values[(row + place * place) % 97] < 0.7 { 'a' } else { 'b' }).collect();
        let text = OwnedData::Text((0..ROWS).map(|row| word(row % shape.1)).collect());
        let instructions = if is_avx2 { InstructionSet::Avx2 } else { InstructionSet::Best };
        let compute = Compute { instructions, paths: Paths { sparse: Some(true), ..Paths::default() }, ..Compute::default() };
        // As in an SVM whose rows are all at their bound, and sorted by class.
        let weights: Vec<f64> = (0..ROWS).map(|row| if is_signed && row < ROWS / 2 { -0.7 } else { 0.7 }).collect();
        let mut bounded = 0;
        for kernel in kernels() {
            let data = if kernel.form().accept(Shape::Text).is_ok() { text.view() } else { numeric.view() };
            let mut kernel = kernel.bind(&Sample::new(data, None)).unwrap();
            if let Some(gamma) = kernel.parameters().iter().find(|setting| setting.name.ends_with("gamma")) {
                kernel = kernel.with(&gamma.name, widening * gamma.value.unwrap()).unwrap();
            }
            if let Some(share) = worst_share(&kernel, data, &compute, &weights) {
                prop_assert!(share <= 1.0, "{kernel}: the error is {share} times its bound");
                bounded += 1;
            }
        }
        prop_assert!(bounded >= 12, "only {bounded} kernels have a bound");
    }
}

#[test]
fn the_error_that_a_choice_is_told_covers_its_sums() {
    let values: Vec<f64> = (0..97).map(|step| f64::from(step * 37 % 97) / 97.0).collect();
    for (columns, gamma) in [(1, 1e-7), (1, 1.0), (6, 1e-7), (6, 1.0)] {
        let (rows, compute) = (numbers(&values, (5, 7), 0.0, 100.0), Compute::default());
        let basis =
            Gram::new(&mercer_kernels::rbf(gamma), &rows, &compute).unwrap().basis(&(0..ROWS).collect::<Vec<_>>());
        let expansion = Expansion::new(basis.unwrap(), Matrix::from_fn(ROWS, columns, |_, _| 0.7), 1.0).unwrap();
        let queries = Matrix::from_fn(ROWS, 5, |_, column| rows[(3, column)] + 0.01);
        let exact = expansion.evaluate((&queries).into(), &compute).unwrap()[(0, 0)];
        let is_covered = |sums: &[f64], error: f64| Some(usize::from(error > 0.0 && (sums[0] - exact).abs() <= error));
        assert_eq!(expansion.choose((&queries).into(), &compute, &is_covered).unwrap(), [1; ROWS]);
    }
}
