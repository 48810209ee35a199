//! Property tests that any kernel should pass, driven by its declaration.
//!
//! ```
//! // In your crate's tests, with the `conformance` feature on:
//! mercer_gram::conformance::check("rbf").unwrap();
//! ```
//!
//! Each case draws parameters from their declared domains, and data that range from a nearly
//! constant Gram matrix to nearly the identity, with duplicate and zero rows. Runs are seeded.
//! Gradients by rows and by parameters are checked against differences.

use mercer_kernels::form::ColumnNeed;
use mercer_kernels::registry::{self, Declaration, Domain, Fallback, Kind};
use mercer_kernels::{AnyKernel, Data, Matrix, OwnedData, RowBuf, Sample, Shape, Spare, SparseMatrix};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestRng, TestRunner};

mod gradients;

use crate::{Compute, Diagnosis, Gram, InstructionSet, Paths};

/// The number of columns in generated rows, and of items in generated lists.
const WIDTH: usize = 3;

type Outcome = Result<(), TestCaseError>;

/// Checks the registered kernel of this name. The error gives the property that failed and the
/// smallest failing case that was found.
pub fn check(name: &str) -> Result<(), String> {
    let declaration = registry::find(Kind::Kernel, name).map_err(|error| error.to_string())?;
    run(expressions(declaration, 2), 48)
}

/// Checks one kernel, such as a composition, on rows of three columns or on strings.
pub fn check_kernel(kernel: &AnyKernel) -> Result<(), String> {
    run(Just(kernel.to_string()).boxed(), 24)
}

/// Gradients come last: a kernel with any other fault has wrong ones too, and that would hide the cause.
fn run(expressions: BoxedStrategy<String>, cases: u32) -> Result<(), String> {
    run_one(expressions.clone(), cases, check_on)?;
    run_one(expressions, cases, gradients::check)
}

fn run_one(
    expressions: BoxedStrategy<String>,
    cases: u32,
    check: fn(&AnyKernel, Data<'_>) -> Outcome,
) -> Result<(), String> {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let numbers = vec(prop::array::uniform3(prop_oneof![1 => Just(0.0), 3 => -1.0..1.0]), 2..40);
    let strings = vec(vec(select(&['a', 'c', 'é'][..]), 0..9).prop_map(String::from_iter), 2..12);
    let outcome = runner.run(&(expressions, numbers, -2.0..1.5, strings), |(expression, numbers, spread, strings)| {
        let kernel: AnyKernel = expression.parse()?;
        check_round_trips(&kernel)?;
        let data = data_for(&kernel, &numbers, 10f64.powf(spread), strings)?;
        check(&kernel.bind(&Sample::new(data.view(), None))?, data.view())
    });
    outcome.map_err(|error| error.to_string())
}

/// Random expressions for one declaration, with parts nested up to `depth` deep.
fn expressions(declaration: &'static Declaration, depth: u32) -> BoxedStrategy<String> {
    let params = declaration.params.iter().filter(|param| !matches!(param.fallback, Fallback::Alias(..)));
    let arguments = params.map(|param| {
        let given = values(param.domain, depth).prop_map(|value| format!("{}={value},", param.name)).boxed();
        match (param.fallback, param.domain) {
            (Fallback::Required, _) => given,
            (Fallback::Auto(_), Domain::Whole(..)) => Just(String::new()).boxed(),
            _ => prop_oneof![1 => Just(String::new()), 3 => given].boxed(),
        }
    });
    arguments.collect::<Vec<_>>().prop_map(|arguments| format!("{}({})", declaration.name, arguments.concat())).boxed()
}

fn values(domain: Domain, depth: u32) -> BoxedStrategy<String> {
    let positive = (-1.0..1.0).prop_map(|exponent| 10f64.powf(exponent));
    let numbers = match domain {
        Domain::Real => (-1.0..2.0).boxed(),
        Domain::Positive => positive.boxed(),
        Domain::NonNegative => prop_oneof![1 => Just(0.0), 4 => positive].boxed(),
        Domain::Fraction => (0.1..=1.0).boxed(),
        Domain::Whole(least, most) => (least..=most.min(least + 2)).prop_map(|whole| whole as f64).boxed(),
        Domain::OneOf(choices) => select(choices).boxed(),
        Domain::Text => return Just("\"acé\"".to_string()).boxed(),
        Domain::List(item) => {
            return vec(values(*item, depth), WIDTH).prop_map(|items| format!("[{}]", items.join(","))).boxed();
        }
        // Maps that keep the width and keep non-negative input so, which suits any inner kernel.
        Domain::Part(Kind::Map) => {
            return select(&["unit_norm", "divide([1,2,3])", "polynomial_basis(1)"][..]).prop_map(String::from).boxed();
        }
        Domain::Part(Kind::Kernel) => {
            let takes_numbers = |name: &str| {
                name.parse::<AnyKernel>().map(|kernel| kernel.form().accept(Shape::Numbers(WIDTH)).is_ok())
            };
            let parts =
                registry::all(Kind::Kernel).into_iter().filter(|part| takes_numbers(part.name).unwrap_or(depth > 1));
            return select(parts.collect::<Vec<_>>()).prop_flat_map(move |part| expressions(part, depth - 1)).boxed();
        }
    };
    numbers.prop_map(|number| number.to_string()).boxed()
}

/// Data of the kernel's kind and domain, whose last row repeats the first.
fn data_for(
    kernel: &AnyKernel,
    numbers: &[[f64; WIDTH]],
    spread: f64,
    mut strings: Vec<String>,
) -> Result<OwnedData, TestCaseError> {
    if kernel.form().accept(Shape::Numbers(WIDTH)).is_err() {
        strings.push(strings[0].clone());
        return Ok(OwnedData::Text(strings));
    }
    let needs = kernel.form().column_needs(WIDTH)?;
    Ok(OwnedData::F64(Matrix::from_fn(numbers.len() + 1, WIDTH, |i, j| {
        // Values that f32 holds exactly, so that every storage has the same data.
        let value = f64::from((spread * numbers[i % numbers.len()][j]) as f32);
        if needs[j] == ColumnNeed::Any { value } else { value.abs() }
    })))
}

fn check_round_trips(kernel: &AnyKernel) -> Outcome {
    prop_assert_eq!(&kernel.to_string().parse::<AnyKernel>()?, kernel, "printing and parsing changed the kernel");
    let reloaded: AnyKernel = serde_json::from_str(&serde_json::to_string(kernel)?)?;
    prop_assert_eq!(&reloaded, kernel, "saving and loading changed the kernel");
    Ok(())
}

fn agree(property: &str, ours: impl Fn(usize, usize) -> f64, reference: &Matrix, share: f64) -> Outcome {
    let (n, allowed) = (reference.nrows(), share * reference.view().norm_max() + 1e-300);
    for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
        let (ours, expected) = (ours(i, j), reference[(i, j)]);
        prop_assert!((ours - expected).abs() <= allowed, "{property}: entry ({i}, {j}) is {ours}, not {expected}");
    }
    Ok(())
}

/// The Gram matrix of `data` under `value`, a pair at a time.
fn by_pairs(data: Data<'_>, mut value: impl FnMut(mercer_kernels::Row<'_>, mercer_kernels::Row<'_>) -> f64) -> Matrix {
    let (mut x, mut z) = (RowBuf::default(), RowBuf::default());
    Matrix::from_fn(data.len(), data.len(), |i, j| value(data.row(i, &mut x), data.row(j, &mut z)))
}

fn check_on(kernel: &AnyKernel, data: Data<'_>) -> Outcome {
    check_round_trips(kernel)?;
    let (form, mut spare) = (kernel.form(), Spare::default());
    let reference = by_pairs(data, |x, z| form.pair(x, z, &mut spare));
    prop_assert!(reference.values().iter().all(|value| value.is_finite()), "finite values");
    agree("symmetry", |i, j| reference[(j, i)], &reference, 1e-12)?;
    if kernel.is_psd() {
        let diagnosis = Diagnosis::of_matrix(reference.view())?;
        prop_assert!(
            diagnosis.smallest() >= -100.0 * diagnosis.tolerance,
            "positive semi-definite: eigenvalue {}",
            diagnosis.smallest()
        );
    }
    check_tiles(kernel, data, &reference)?;
    match kernel.feature_map(&Sample::new(data, None)) {
        Err(mercer_kernels::Error::NoFeatureMap { .. } | mercer_kernels::Error::TooWide { .. }) => Ok(()),
        map => {
            let map: mercer_kernels::AnyMap = serde_json::from_str(&serde_json::to_string(&map?)?)?;
            let dots =
                Gram::new(&mercer_kernels::linear(), &map.transform(data)?, &Compute::default())?.matrix::<f64>()?;
            agree("phi(x) . phi(z) = k(x, z)", |i, j| dots[(i, j)], &reference, 1e-9)
        }
    }
}

fn check_tiles(kernel: &AnyKernel, data: Data<'_>, reference: &Matrix) -> Outcome {
    let default = Compute::default();
    let mut storages = vec![("tile = single pair", data.select(&(0..data.len()).collect::<Vec<_>>()))];
    if let Data::F64(rows) = data {
        let mut sparse = SparseMatrix::new(WIDTH);
        (0..data.len()).for_each(|row| sparse.push(data.row(row, &mut RowBuf::default())));
        storages.push(("sparse = dense", OwnedData::Sparse(sparse)));
        storages.push((
            "f32 input = f64 input",
            OwnedData::F32(Matrix::from_fn(rows.nrows(), WIDTH, |i, j| rows[(i, j)] as f32)),
        ));
    }
    let computes = [
        Compute { paths: Paths { gemm: Some(true), sparse: Some(true), ..Paths::default() }, ..default.clone() },
        Compute {
            instructions: InstructionSet::Avx2,
            paths: Paths { sparse: Some(true), ..Paths::default() },
            ..default.clone()
        },
        Compute { instructions: InstructionSet::Baseline, ..default.clone() },
        default.clone(),
    ];
    for (property, stored) in &storages {
        for compute in &computes {
            let gram = Gram::new(kernel, stored, compute)?;
            let (whole, cross) = (gram.matrix::<f64>()?, gram.cross::<f64>(data)?);
            agree(&format!("{property}, {compute:?}"), |i, j| whole[(i, j)], reference, 1e-9)?;
            agree(&format!("{property}, new rows, {compute:?}"), |i, j| cross[(i, j)], reference, 1e-9)?;
            // f32 tiles are accurate against the largest value that such rows could give.
            let size = reference.view().norm_max();
            if (1e-30..1e30).contains(&size) {
                let (single, share) = (gram.matrix::<f32>()?, 1e-4 * (gram.error_bound().magnitude / size).max(1.0));
                agree(&format!("f32 near f64, {compute:?}"), |i, j| single[(i, j)].into(), reference, share)?;
            }
        }
    }
    // Enough rows for several tiles, which go to threads however cheap the kernel is.
    let paths = Paths { large: true, ..default.paths };
    let many = data.select(&(0..600).map(|row| row % data.len()).collect::<Vec<_>>());
    let [one, several] = [1, 3]
        .map(|threads| Gram::new(kernel, &many, &Compute { threads, paths, ..default.clone() })?.multiply(&[0.5; 600]));
    prop_assert!(one? == several?, "the same bits on any number of threads");
    Ok(())
}
