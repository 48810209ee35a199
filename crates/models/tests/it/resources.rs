//! Threads, memory and cancellation.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use mercer_models::gram::{self, Compute};
use mercer_models::kernels::{AnyKernel, Data, rbf};
use mercer_models::solvers::Observer;
use mercer_models::*;
use rayon::prelude::*;

use crate::{assert_near, kernel, normal, ranked, wavy};

/// Notes the name of each thread that asks whether to go on.
#[derive(Clone, Default)]
struct Threads(Arc<Mutex<std::collections::BTreeSet<String>>>);

impl Observer for Threads {
    fn is_cancelled(&self) -> bool {
        self.0.lock().unwrap().insert(std::thread::current().name().unwrap_or_default().into());
        false
    }
}

#[test]
fn prediction_inside_a_rayon_loop_stays_in_the_callers_pool() {
    let (rows, queries) = (normal(1500, 2, 0), normal(200, 2, 1));
    let model = KernelRidge::default().fit(&rows, &wavy(&rows, 0)).unwrap();
    let (expected, threads) = (model.predict(&queries).unwrap(), Threads::default());
    let context = Context::default().threads(8).observe(threads.clone());
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(256 << 10).thread_name(|i| format!("host-{i}"));
    pool.build().unwrap().install(|| {
        (0..2000)
            .into_par_iter()
            .for_each(|_| assert_eq!(model.scores((&queries).into(), &context).unwrap().values(), expected));
    });
    assert!(threads.0.lock().unwrap().iter().all(|name| name.starts_with("host-")));
}

#[test]
fn our_threads_end_with_their_context() {
    struct Farewell(std::sync::mpsc::Sender<()>);
    impl Drop for Farewell {
        fn drop(&mut self) {
            self.0.send(()).unwrap();
        }
    }
    thread_local!(static FAREWELL: std::cell::OnceCell<Farewell> = const { std::cell::OnceCell::new() });
    let (sender, receiver) = std::sync::mpsc::channel();
    // No other test asks for eleven threads.
    let context = Context::default().threads(11);
    context.compute.install(f64::MAX, |_| FAREWELL.with(|cell| _ = cell.set(Farewell(sender))));
    assert!(receiver.try_recv().is_err());
    drop(context);
    receiver.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
}

#[test]
fn memory_that_the_system_will_not_give_is_an_error() {
    let rows = normal(3_000_000, 1, 0);
    let compute = Compute { memory: usize::MAX, ..Compute::default() };
    let matrix = gram::Gram::new(&rbf(1.0), &rows, &compute).unwrap().matrix::<f64>();
    assert!(matches!(matrix, Err(gram::Error::OutOfMemory { .. })));
    assert!(compute.grant(usize::MAX) < 1 << 48);
}

#[test]
fn a_thousand_classes_are_held_to_the_budget() {
    let rows = normal(20_000, 2, 0);
    let classes = Classes::of(&(0..20_000).map(|row| row % 1000).collect::<Vec<_>>()).0;
    let (dataset, context) = (Dataset::new(&rows, &classes).unwrap(), Context::default().memory(50 << 20));
    for entry in estimators().into_iter().filter(|entry| (entry.default)().task() == Task::Classification) {
        let refused = (entry.default)().fit_model(&dataset, &context);
        assert!(matches!(refused, Err(Error::Gram(gram::Error::OverBudget { .. }))), "{}", entry.name);
    }
}

#[test]
fn the_cache_has_a_bound_of_its_own() {
    let rows = normal(400, 100, 0);
    let classes = ranked(&wavy(&rows, 0), 2);
    let dataset = Dataset::new(&rows, &classes).unwrap();
    let context = Context::default().with_cache(1000);
    assert_eq!((context.compute.grant_cache(1 << 20), context.compute.grant(1 << 20)), (1000, 1 << 20));
    let [bounded, free] =
        [context, Context::default()].map(|context| Svc::default().tolerance(1e-7).fit_in(&dataset, &context).unwrap());
    assert_near(bounded.intercepts(), free.intercepts(), 1e-6);
}

/// Cancels once it has been asked this many times.
struct CancelsAfter(usize, Arc<AtomicUsize>);

impl Observer for CancelsAfter {
    fn is_cancelled(&self) -> bool {
        self.1.fetch_add(1, Relaxed) >= self.0
    }
}

#[test]
fn slow_kernel_values_are_cancelled_one_by_one() {
    let strings: Vec<String> =
        (0..30).map(|row| (0..150).map(|place| char::from(b'a' + (row * place % 7) as u8)).collect()).collect();
    let classes = Classes::of(&(0..30).map(|row| row % 2).collect::<Vec<_>>()).0;
    let dataset = Dataset::new(Data::Text(&strings), &classes).unwrap();
    for expression in ["subsequence", "normalize(subsequence)"] {
        // A fit that asked only between tiles would be over before it had asked a hundred times.
        let context = Context::default().observe(CancelsAfter(100, Arc::default()));
        assert!(matches!(Svc::new(kernel(expression)).fit_in(&dataset, &context), Err(Error::Cancelled)));
    }
}

#[test]
fn a_large_eigendecomposition_is_cancelled() {
    let matrix = mercer_models::kernels::faer::Mat::from_fn(900, 900, |i, j| (-(i.abs_diff(j) as f64)).exp());
    let cancelled = solvers::dense::watched_eigenpairs(matrix, &CancelsAfter(0, Arc::default()));
    assert!(matches!(cancelled, Err(solvers::Error::Cancelled)));
}

#[test]
fn deeply_nested_normalisation_takes_linear_time() {
    let nested = (0..28).fold(kernel("polynomial(2, 1, 1)"), |inner, _| AnyKernel::normalize(inner));
    assert_near(&[nested.eval(&[1.0, 0.0], &[1.0, 1.0]).unwrap()], &[4.0 / 6.0], 1e-12);
    let model = Svc::new(nested).c(10.0).fit(&[[1.0, 0.0], [0.0, 1.0]], &[0, 1]).unwrap();
    assert_eq!(model.predict(&[[0.9, 0.1]]).unwrap(), [0]);
}
