//! A kernel from another crate works wherever a built-in one does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;
use std::process::Command;

use acme_kernels::{Cauchy, Gaussian};
use mercer_io::{Input, ModelFile};
use mercer_kernels::{AnyKernel, Data, Matrix};
use mercer_models::preprocess::Impute;
use mercer_models::{Classes, Context, Dataset, Estimator, Pipeline, Svc};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

/// Counts each thread's allocations. Growing and zeroing go through `alloc` too.
struct Counting;

#[allow(unsafe_code)]
// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `System` made this allocation.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn acme_mercer(folder: &Path, arguments: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_acme-mercer"))
        .current_dir(folder)
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn both_kernels_conform_and_follow_their_formulas() {
    for name in ["acme.cauchy", "acme.gaussian"] {
        mercer_gram::conformance::check(name).unwrap();
    }
    let value = |kernel: AnyKernel| kernel.eval(&[0.0, 0.0], &[3.0, 4.0]).unwrap();
    assert!((value(Cauchy { scale: 10.0 }.into()) - 0.8).abs() < 1e-15);
    assert!((value(Gaussian { scale: 10.0 }.into()) - 0.778_800_783_071_404_9).abs() < 1e-15);
}

#[test]
fn the_program_trains_with_it_and_predicts_in_a_new_process() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.csv"), "x,y\n0,near\n2,far\n").unwrap();
    std::fs::write(folder.path().join("new.csv"), "x\n4\n").unwrap();
    assert!(acme_mercer(folder.path(), "kernels").contains("acme.gaussian"));
    acme_mercer(folder.path(), "train a.csv -t y --kernel acme.cauchy(scale=2) -C inf --no-scale -o m");
    let answer = acme_mercer(folder.path(), "predict m new.csv --scores");
    // The score is 2 (k(x, 0) - k(x, 2)), which at 4 is 2 (1/5 - 1/2).
    let score: f64 = answer.strip_prefix("prediction,score\nfar,").unwrap().trim().parse().unwrap();
    assert!((score + 0.6).abs() < 1e-6, "{score}");
}

/// Three classes of rings, with a model of them that has been saved.
fn rings() -> (Matrix, Vec<u8>) {
    let rows = Matrix::from_fn(300, 2, |i, j| (1 + i % 3) as f64 * (i as f64 + 1.57 * j as f64).sin());
    let classes = Classes::of(&(0..300).map(|row| row % 3).collect::<Vec<_>>()).0;
    let pipeline = Pipeline::standardized(Svc::new(Cauchy { scale: 0.5 })).step(Impute {});
    let model = pipeline.fit_model(&Dataset::new(&rows, &classes).unwrap(), &Context::default()).unwrap();
    (rows, mercer_io::to_bytes(&*model, &Input::Plain).unwrap())
}

#[test]
fn eight_threads_share_a_reloaded_model_without_allocating() {
    let (rows, bytes) = rings();
    let model = ModelFile::from_bytes(&bytes).unwrap().model;
    let batch = model.scores(Data::from(&rows), &Context::default()).unwrap();
    let serve = || {
        let at_start = ALLOCATIONS.get();
        let mut scratch = model.scratch();
        let when_ready = ALLOCATIONS.get();
        assert!(when_ready > at_start, "the counter sees the scratch being made");
        for (index, row) in rows.iter_rows().enumerate() {
            let prediction = model.predict_row(row, &mut scratch).unwrap();
            assert_eq!(prediction.class, Some(index % 3));
            assert!(prediction.scores.iter().zip(batch.row(index)).all(|(a, b)| (a - b).abs() < 1e-9));
        }
        assert_eq!(ALLOCATIONS.get(), when_ready);
    };
    std::thread::scope(|scope| (0..8).for_each(|_| _ = scope.spawn(serve)));
}

#[test]
fn wide_rows_and_many_classes_do_not_allocate_either() {
    let rows = Matrix::from_fn(240, 100, |i, j| ((i * (j + 1)) as f64).sin());
    let labels: Vec<usize> = (0..240).map(|row| row % 12).collect();
    for kernel in ["acme.cauchy(scale=9) + normalize(polynomial)", "linear"] {
        let model = Svc::new(kernel.parse::<mercer_models::kernels::AnyKernel>().unwrap()).fit(&rows, &labels).unwrap();
        let model: &dyn mercer_models::Model = &*model;
        let mut scratch = model.scratch();
        let when_ready = ALLOCATIONS.get();
        assert!(rows.iter_rows().all(|row| model.predict_row(row, &mut scratch).is_ok()));
        assert_eq!(ALLOCATIONS.get(), when_ready, "{kernel}");
    }
}

#[test]
fn a_program_without_the_kernel_says_how_to_link_it() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("m"), rings().1).unwrap();
    assert!(acme_mercer(folder.path(), "inspect m").contains("acme.cauchy(scale=0.5)"));
    let output =
        Command::new(env!("CARGO_BIN_EXE_stock-mercer")).current_dir(&folder).args(["inspect", "m"]).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(message.contains("unknown kernel `acme.cauchy`") && message.contains("use that_crate as _;"), "{message}");
}
