use mercer_gram::{
    Compute, Diagnosis, Error, Expansion, Gram, Measured, Operator, Paths, Reuse, Submatrix, clip_to_psd,
};
use mercer_kernels::{AnyKernel, Data, Matrix, Row, SparseMatrix, rbf};

/// Numbers that look random and are the same on every run.
fn scattered(rows: usize, columns: usize) -> Matrix {
    Matrix::from_fn(rows, columns, |i, j| ((i * 7919 + j * 104_729 + i * i * j) % 1009) as f64 / 505.0 - 1.0)
}

fn sparse(rows: &Matrix) -> SparseMatrix {
    let mut sparse = SparseMatrix::new(rows.ncols());
    rows.iter_rows().for_each(|row| sparse.push(Row::Dense(row)));
    sparse
}

fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    // Unlike `f64::max`, this order lets no NaN slip by.
    let worst = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0);
    assert!(found.len() == expected.len() && worst <= tolerance, "off by {worst}");
}

#[test]
fn distances_do_not_cancel_far_from_the_origin() {
    for (t, width, with_zero) in
        [1e8, 1.7e9].into_iter().flat_map(|t| [(t, 1, false), (t, 1, true), (t, 100, false), (t, 100, true)])
    {
        let rows = Matrix::from_fn(2 + usize::from(with_zero), width, |i, j| {
            if i == 2 { 0.0 } else { t + f64::from(i == 1 && j == 0) }
        });
        for (data, kernel) in [Data::from(&rows), Data::from(&sparse(&rows))]
            .into_iter()
            .flat_map(|data| [(data, "rbf(1)"), (data, "laplacian(1)")])
        {
            let compute = Compute { paths: Paths { sparse: Some(true), ..Paths::default() }, ..Compute::default() };
            let gram = Gram::new(&kernel.parse().unwrap(), data, &compute).unwrap();
            assert_near(
                &[gram.matrix::<f64>().unwrap()[(0, 1)], gram.cross::<f64>(data).unwrap()[(1, 0)]],
                &[0.367879441171; 2],
                1e-12,
            );
            assert_near(
                &[gram.matrix::<f32>().unwrap()[(0, 1)].into(), gram.cross::<f32>(data).unwrap()[(1, 0)].into()],
                &[0.367879441171; 2],
                1e-6,
            );
        }
    }
}

#[test]
fn sparse_rows_that_barely_overlap_among_a_billion_columns() {
    let rows =
        SparseMatrix::from_csr(1_000_000_000, &[0, 2, 4], &[1, 2, 2, 999_999_999], &[1.0, 2.0, 1.0, 3.0]).unwrap();
    let value =
        |kernel: AnyKernel| Gram::new(&kernel, &rows, &Compute::default()).unwrap().matrix::<f64>().unwrap()[(0, 1)];
    // The variances sum to 11 / 4.
    assert_near(&[value(rbf(0.1)), value(AnyKernel::default())], &[0.332871084, (-4.0f64).exp()], 1e-9);
}

#[test]
fn dense_one_hot_rows_cost_what_sparse_ones_do_even_when_standardized() {
    let bits =
        Matrix::from_fn(300, 200, |i, j| if j == 0 { i as f64 / 300.0 } else { f64::from(1 + i * 7 % 199 == j) });
    let standardized = Matrix::from_fn(300, 200, |i, j| (bits[(i, j)] - 0.005) * (1.0 + j as f64 / 50.0) + 1e3);
    let (compute, mut spare) = (Compute::default(), Default::default());
    for (rows, kernel) in
        [(&bits, "tanimoto"), (&bits, "rbf(0.1)"), (&standardized, "rbf(0.1)"), (&standardized, "laplacian(0.1)")]
    {
        let kernel: AnyKernel = kernel.parse().unwrap();
        let gram = Gram::new(&kernel, rows, &compute).unwrap();
        assert_near(&[gram.cost()], &[Gram::new(&kernel, &sparse(&bits), &compute).unwrap().cost()], 2.0);
        // Queries need not be like the training rows.
        let queries = Matrix::from_fn(9, 200, |i, j| rows[(i, j)] + 0.01 * (i * j % 5) as f64);
        let form = kernel.form();
        let exact = Matrix::from_fn(9, 300, |i, j| form.pair(queries.row(i).into(), rows.row(j).into(), &mut spare));
        assert_near(gram.cross::<f64>(&queries).unwrap().values(), exact.values(), 1e-12);
        assert_near(gram.cross::<f64>(&sparse(&queries)).unwrap().values(), exact.values(), 1e-12);
    }
}

/// 1,100 rows span several tiles, blocks and tasks of every layout.
#[test]
fn every_way_to_multiply_agrees_with_single_pairs() {
    let (n, kernel) = (1100, rbf(0.3));
    let rows =
        Matrix::from_fn(n, 7, |i, j| if (i + j) % 3 == 0 { 0.0 } else { ((i * (j + 3)) % 41) as f64 / 20.0 - 1.0 });
    let (form, mut spare) = (kernel.form(), Default::default());
    let exact = Matrix::from_fn(n, n, |i, j| form.pair(rows.row(i).into(), rows.row(j).into(), &mut spare));
    let vectors = scattered(n, 6);
    let expected = Matrix::from((exact.view() * vectors.view()).as_ref());
    let [first, first_expected] =
        [&vectors, &expected].map(|matrix| matrix.iter_rows().map(|row| row[0]).collect::<Vec<_>>());
    let (all, as_sparse) = ((0..n).collect::<Vec<_>>(), sparse(&rows));
    for (data, gemm) in [
        (Data::from(&rows), false),
        (Data::from(&rows), true),
        (Data::from(&as_sparse), false),
        (Data::Precomputed(exact.view()), false),
    ] {
        let compute = Compute {
            paths: Paths { gemm: Some(gemm), sparse: Some(true), cost: Some(100), ..Paths::default() },
            ..Compute::default()
        };
        let gram = Gram::new(&kernel, data, &compute).unwrap();
        assert_near(gram.matrix::<f64>().unwrap().values(), exact.values(), 1e-12);
        assert_near(&gram.multiply(&first).unwrap(), &first_expected, 1e-10);
        let expansion = Expansion::new(gram.basis(&all).unwrap(), vectors.clone(), 1.0).unwrap();
        assert_near(expansion.evaluate(data, &compute).unwrap().values(), expected.values(), 1e-10);

        // With no memory, with some and with plenty.
        let products = [0, 2 << 20, 1 << 30].map(|allowance| {
            let mut part = Submatrix::new(&gram, all.clone(), allowance);
            let mut sums = vec![0.0; n];
            for (columns, weights) in all.chunks(300).zip(first.chunks(300)) {
                part.add_product_f32(&all, columns, weights, &mut sums).unwrap();
            }
            assert_near(&sums, &first_expected, 1e-3);
            let mut block = [0.0; 9];
            part.block_f32(&[1099, 0, 700], &mut block, 3).unwrap();
            assert_near(&block.map(f64::from), gram.block(&[1099, 0, 700], &[1099, 0, 700]).unwrap().values(), 1e-5);
            Operator::<f64>::new(&gram, allowance).unwrap().apply(vectors.view()).unwrap()
        });
        assert_near(products[0].values(), expected.values(), 1e-10);
        assert!(
            products[0] == products[1] && products[1] == products[2],
            "stored tiles give the bits of recomputed ones"
        );
        // More vectors take another path.
        let many = scattered(n, 11);
        let product = Operator::<f64>::new(&gram, 2 << 20).unwrap().apply(many.view()).unwrap();
        assert_near(product.values(), Matrix::from((exact.view() * many.view()).as_ref()).values(), 1e-10);
        let form: f64 = first.iter().zip(&first_expected).map(|(a, b)| a * b).sum();
        assert_near(
            &Operator::<f64>::new(&gram, 0).unwrap().quadratic_forms(vectors.view()).unwrap()[..1],
            &[form],
            1e-8,
        );
    }
}

/// Rows this wide are very costly: they are read in place, and halves of blocks are mirrored.
#[test]
fn wide_rows_agree_with_single_pairs_by_every_shortcut() {
    let (n, kernel, compute) = (600, "rbf(0.004) + 0.001 * linear".parse::<AnyKernel>().unwrap(), Compute::default());
    let rows = scattered(n, 320);
    let pairs = |kernel: &AnyKernel| {
        let (form, mut spare) = (kernel.form(), Default::default());
        Matrix::from_fn(n, n, |i, j| form.pair(rows.row(i).into(), rows.row(j).into(), &mut spare))
    };
    let (exact, all, by_column) = (pairs(&kernel), (0..n).collect::<Vec<_>>(), rows.view().to_owned());
    let shuffled: Vec<usize> = (0..n).map(|row| row * 7 % n).collect();
    for data in [Data::from(&rows), Data::from(&by_column)] {
        let gram = Gram::new(&kernel, data, &compute).unwrap();
        assert!(gram.is_worth(Reuse::Always));
        assert_near(gram.matrix::<f64>().unwrap().values(), exact.values(), 1e-12);
        let mut written = Matrix::zeros(n, n);
        gram.write_rows(&all, written.values_mut().chunks_mut(n).collect()).unwrap();
        assert_near(written.values(), exact.values(), 1e-12);
        gram.add_rows(&[(9, 0, 2.0), (9, 1, -1.0), (1, 1, -1.0)], written.values_mut().chunks_mut(n).collect())
            .unwrap();
        assert_near(
            written.row(0),
            &all.iter().map(|&j| exact[(0, j)] + 2.0 * exact[(9, j)]).collect::<Vec<_>>(),
            1e-12,
        );
        assert_near(written.row(1), &exact.row(9).iter().map(|value| -value).collect::<Vec<_>>(), 1e-12);

        // The cache takes a few scattered columns, then enough to complete itself around them.
        for (order, allowance) in [(&all, 1 << 30), (&shuffled, 1 << 30), (&shuffled, 1 << 20), (&shuffled, 0)] {
            let mut part = Submatrix::new(&gram, order.clone(), allowance);
            for (some_rows, step) in [(&all[..], 29), (&all[5..20], 3), (&all[..], 2)] {
                let columns: Vec<usize> = (0..n).step_by(step).collect();
                let (weights, mut sums) = (&rows.values()[..columns.len()], vec![0.0; some_rows.len()]);
                part.add_product_f64(some_rows, &columns, weights, &mut sums).unwrap();
                let expected =
                    |&i: &usize| columns.iter().zip(weights).map(|(&j, w)| w * exact[(order[i], order[j])]).sum();
                assert_near(&sums, &some_rows.iter().map(expected).collect::<Vec<f64>>(), 1e-10);
            }
            let mut block = vec![0.0; n * n];
            part.block_f64(&all, &mut block, n).unwrap();
            assert_near(&block, Matrix::from_fn(n, n, |i, j| exact[(order[i], order[j])]).values(), 1e-12);
        }

        // The first two measures are looked up, and the third is not.
        let other = "matern(length_scale=9) * polynomial(2, 0.01) + laplacian(0.01)".parse().unwrap();
        let again = Measured::new(&gram, 1 << 30).unwrap().gram(&other).unwrap();
        assert!(again.cost() < Gram::new(&other, data, &compute).unwrap().cost() / 2.0);
        assert_near(again.matrix::<f64>().unwrap().values(), pairs(&other).values(), 1e-11);
    }
}

#[test]
fn a_choice_that_single_precision_cannot_settle_is_made_in_double() {
    let (rows, compute) = ([[-1.0], [1.0]], Compute::default());
    let basis = Gram::new(&rbf(0.5), &rows, &compute).unwrap().basis(&[0, 1]).unwrap();
    let expansion = Expansion::new(basis, Matrix::column(vec![-1.0, 1.0]), 1.0).unwrap();
    // The sum has the sign of the query, however near 0 that is.
    let queries: Vec<f64> = (0..600).map(|step| (-0.96f64).powi(step)).collect();
    let unclear = std::sync::atomic::AtomicUsize::new(0);
    let sign = |sums: &[f64], error: f64| {
        let is_clear = sums[0].abs() >= error;
        unclear.fetch_add(usize::from(!is_clear), std::sync::atomic::Ordering::Relaxed);
        is_clear.then_some(usize::from(sums[0] < 0.0))
    };
    let choices = expansion.choose(Data::rows(&queries, 1).unwrap(), &compute, &sign).unwrap();
    assert_eq!(choices, (0..600).map(|step| step % 2).collect::<Vec<_>>());
    assert!((100..500).contains(&unclear.into_inner()));
}

#[test]
fn single_queries_move_to_double_when_the_coefficients_cancel() {
    let (rows, queries) = ([[0.0], [1e-4]], [0.5f32, -0.25]);
    let basis = Gram::new(&rbf(1.0), &rows, &Compute::default()).unwrap().basis(&[0, 1]).unwrap();
    let expansion = Expansion::new(basis, Matrix::column(vec![1e6, -1e6]), 1.0).unwrap();
    let exact = queries.map(f64::from).map(|x| 1e6 * ((-x * x).exp() - (-(x - 1e-4f64).powi(2)).exp()));
    assert_near(
        expansion.evaluate(Data::rows(&queries, 1).unwrap(), &Compute::default()).unwrap().values(),
        &exact,
        1e-8,
    );
}

#[test]
fn the_diagnosis_catches_the_sigmoid_and_clipping_repairs_it() {
    let (rows, compute, sigmoid) =
        ([[-1.0], [0.5], [2.0], [4.0]], Compute::default(), "sigmoid(1)".parse::<AnyKernel>().unwrap());
    assert!(Diagnosis::of_kernel(&rbf(1.0), &rows, &compute).unwrap().is_valid());
    let (diagnosis, gram) =
        (Diagnosis::of_kernel(&sigmoid, &rows, &compute).unwrap(), Gram::new(&sigmoid, &rows, &compute).unwrap());
    let witness = diagnosis.witness.as_ref().unwrap();
    let form: f64 = witness.iter().zip(gram.multiply(witness).unwrap()).map(|(a, b)| a * b).sum();
    assert!(form < -0.1 && (form - diagnosis.smallest()).abs() < 1e-12 && !diagnosis.is_valid());

    let repaired = Diagnosis::of_matrix(clip_to_psd(gram.matrix::<f64>().unwrap().view()).unwrap().view()).unwrap();
    assert!(repaired.is_valid());
    assert_near(
        &repaired.eigenvalues,
        &diagnosis.eigenvalues.iter().map(|value| value.max(0.0)).collect::<Vec<_>>(),
        1e-12,
    );
    assert_eq!(
        Diagnosis::of_matrix(Matrix::new(2, 2, vec![1.0, 0.5, 0.0, 1.0]).unwrap().view()).unwrap().asymmetry,
        0.5
    );
}

#[test]
fn bad_input_is_refused() {
    let (compute, lopsided) = (Compute::default(), scattered(3, 3));
    let message = |kernel: &str, data: Data<'_>| {
        Gram::new(&kernel.parse().unwrap(), data, &compute)
            .and_then(|gram| gram.matrix::<f64>())
            .unwrap_err()
            .to_string()
    };
    assert!(message("rbf", (&[[1.0], [f64::NAN]]).into()).contains("row 1, column 0 is NaN"));
    assert!(message("spectrum", (&[[1.0]]).into()).contains("works on strings"));
    assert!(message("polynomial(9, 1)", (&[[1e50]]).into()).contains("overflow"));
    assert!(message("rbf", Data::Precomputed(lopsided.view())).contains("not symmetric"));
    assert!(message("rbf", Data::Precomputed(lopsided.view().subrows(0, 2))).contains("square"));
    let many = scattered(100_000, 1);
    assert!(matches!(Gram::new(&rbf(1.0), &many, &compute).unwrap().matrix::<f64>(), Err(Error::OverBudget { .. })));
}
