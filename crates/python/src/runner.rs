//! Runs Rust work without the GIL, and stops it on Ctrl-C.
//!
//! Python handles signals only on its main thread, and a thread that waits for our pool cannot
//! look. So long work moves to a thread of its own, while the caller watches for signals.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use mercer_models::Context;
use mercer_models::solvers::{Limits, Observer};
use pyo3::prelude::*;

use crate::error::{Failure, Result, guarded};

/// How long a signal may wait to be noticed.
const PATIENCE: Duration = Duration::from_millis(50);

/// The process's settings; 0 stands for the default.
static THREADS: AtomicUsize = AtomicUsize::new(0);
static MEMORY: AtomicUsize = AtomicUsize::new(0);

/// The threads and the bytes that a call may use.
#[pyfunction]
pub fn resources() -> (usize, usize) {
    let compute = configured().compute;
    (compute.threads, compute.memory)
}

#[pyfunction]
pub fn set_resources(threads: usize, memory: usize) {
    THREADS.store(threads, Relaxed);
    MEMORY.store(memory, Relaxed);
}

fn configured() -> Context {
    let mut context = Context::default();
    for (setting, slot) in [(&THREADS, &mut context.compute.threads), (&MEMORY, &mut context.compute.memory)] {
        *slot = Some(setting.load(Relaxed)).filter(|&value| value > 0).unwrap_or(*slot);
    }
    context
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

/// What one call asks for beside the process's settings.
#[derive(Clone, Copy, Default)]
pub struct Runner {
    pub seed: u64,
    pub memory: Option<usize>,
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
        let mut context = configured().seed(self.seed);
        context.compute.memory = self.memory.unwrap_or(context.compute.memory);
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
