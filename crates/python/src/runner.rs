//! Runs Rust work without the GIL, and stops it on Ctrl-C.
//!
//! Python handles signals only on its main thread, and a thread that waits for our pool cannot
//! look. So long work moves to a thread of its own, while the caller watches for signals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use mercer_models::Context;
use mercer_models::solvers::{Limits, Observer};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::error::{Failure, Result, guarded};

/// How long a signal may wait to be noticed.
const PATIENCE: Duration = Duration::from_millis(50);

/// The threads and the bytes that a call may use if Python sets neither.
#[pyfunction]
pub fn default_resources() -> (usize, usize) {
    let compute = Context::default().compute;
    (compute.threads, compute.memory)
}

/// The context under the calling thread's settings, which `mercer._config` keeps.
fn configured(py: Python<'_>) -> PyResult<Context> {
    static RESOURCES: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let (threads, memory): (usize, Option<usize>) =
        RESOURCES.import(py, "mercer._config", "resources")?.call0()?.extract()?;
    // Clones share their thread pools, which would otherwise be built anew for each call.
    static BASE: LazyLock<Context> = LazyLock::new(Context::default);
    let context = BASE.clone().threads(threads);
    Ok(match memory {
        Some(bytes) => context.memory(bytes),
        None => context,
    })
}

/// How long a job may take. Starting a thread would be felt in the first two.
#[derive(Clone, Copy)]
pub enum Length {
    /// Over before anyone could interrupt it.
    Brief,
    /// Little data, but no bound on the iterations: it stays on the caller's thread.
    Narrow,
    Long,
}

impl Length {
    /// The length of a job of about this many multiply-adds.
    pub fn of_work(work: f64) -> Self {
        if work < 1e9 { Self::Brief } else { Self::Long }
    }
}

/// What one call asks for beside its thread's settings.
#[derive(Clone, Copy, Default)]
pub struct Runner {
    pub seed: u64,
    /// A bound on the cache of kernel values, within the memory budget.
    pub cache: Option<usize>,
    pub iterations: Option<u64>,
}

impl Runner {
    pub fn seeded(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }

    pub fn run<R: Send>(
        self,
        py: Python<'_>,
        length: Length,
        job: impl FnOnce(&Context) -> Result<R> + Send,
    ) -> Result<R> {
        let mut context = configured(py)?.seed(self.seed);
        if let Some(bytes) = self.cache {
            context = context.with_cache(bytes);
        }
        if let Length::Brief = length {
            return py.detach(|| guarded(|| job(&context)));
        }
        let signals = Signals::new();
        let context = context.observe(Limits { iterations: self.iterations, deadline: None, inner: signals.clone() });
        let result = py.detach(|| match length {
            Length::Long => signals.watch(|| guarded(|| job(&context))),
            _ => guarded(|| job(&context.threads(1))),
        });
        signals.raised().map_or(result, |error| Err(error.into()))
    }
}

/// Looks for signals whenever it is asked on the caller's thread, and tells the other threads.
#[derive(Clone)]
struct Signals(Arc<SignalState>);

struct SignalState {
    caller: thread::ThreadId,
    is_cancelled: AtomicBool,
    /// When the caller last looked, and what a signal handler raised.
    seen: Mutex<(Instant, Option<PyErr>)>,
}

impl Signals {
    fn new() -> Self {
        let (caller, seen) = (thread::current().id(), Mutex::new((Instant::now(), None)));
        Self(Arc::new(SignalState { caller, is_cancelled: AtomicBool::new(false), seen }))
    }

    fn raised(&self) -> Option<PyErr> {
        self.0.seen.lock().unwrap_or_else(PoisonError::into_inner).1.take()
    }

    fn watch<R: Send>(&self, job: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            let builder = thread::Builder::new().name("mercer".into()).stack_size(8 << 20);
            builder.spawn_scoped(scope, move || sender.send(job()).is_ok()).map_err(PyErr::from)?;
            loop {
                match receiver.recv_timeout(PATIENCE) {
                    Ok(result) => return result,
                    Err(mpsc::RecvTimeoutError::Timeout) => _ = self.is_cancelled(),
                    Err(error) => return Err(Failure::value(error)),
                }
            }
        })
    }
}

impl Observer for Signals {
    fn is_cancelled(&self) -> bool {
        let state = &*self.0;
        if thread::current().id() == state.caller && !state.is_cancelled.load(Relaxed) {
            let mut seen = state.seen.lock().unwrap_or_else(PoisonError::into_inner);
            if seen.0.elapsed() >= PATIENCE {
                *seen = (Instant::now(), Python::try_attach(|py| py.check_signals().err()).flatten());
                state.is_cancelled.store(seen.1.is_some(), Relaxed);
            }
        }
        state.is_cancelled.load(Relaxed)
    }
}
