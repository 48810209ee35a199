//! The threads, memory and instruction set that a computation may use.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pulp::Arch;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// The resources of a computation. Results do not depend on the number of threads.
#[derive(Clone)]
pub struct Compute {
    /// How many threads to use. The default is every core.
    pub threads: usize,
    /// The bytes that caches and stored matrices may take together. The default is 4 GiB.
    pub memory: usize,
    /// The widest vector instructions to use. The default is the best that the CPU has, unless
    /// the environment variable `MERCER_SIMD` is `avx2` or `baseline`.
    pub instructions: InstructionSet,
    /// Shortcuts to force on or off, for tests.
    pub paths: Paths,
    /// Asked between pieces of a long computation, from any thread; `true` cancels it.
    pub cancelled: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// A ceiling on vector instructions. faer's matrix products choose their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InstructionSet {
    /// What every CPU of the architecture has.
    Baseline,
    /// At most AVX2 with FMA.
    Avx2,
    /// Whatever the CPU has.
    Best,
}

/// Choices that are normally made from the problem. None changes an answer beyond its tolerance.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Paths {
    /// Never use `f32` tiles.
    pub double_only: bool,
    /// Whether to keep kernel values for reuse.
    pub cache: Option<bool>,
    /// Whether dense tiles go through faer's matrix product.
    pub gemm: Option<bool>,
    /// Whether tiles of sparse rows go through an inverted index, and not through a dense copy.
    pub sparse: Option<bool>,
}

impl Default for Compute {
    fn default() -> Self {
        // Asking for the cores reads files, which would be felt in a small fit.
        static MACHINE: OnceLock<(usize, InstructionSet)> = OnceLock::new();
        let &(threads, instructions) = MACHINE.get_or_init(|| {
            let instructions = match std::env::var("MERCER_SIMD").as_deref() {
                Ok("avx2") => InstructionSet::Avx2,
                Ok("baseline") => InstructionSet::Baseline,
                _ => InstructionSet::Best,
            };
            (std::thread::available_parallelism().map_or(1, usize::from), instructions)
        });
        let memory = usize::try_from(4u64 << 30).unwrap_or(1 << 30);
        Self { threads, memory, instructions, paths: Paths::default(), cancelled: None }
    }
}

impl fmt::Debug for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compute({} threads, {} bytes, {:?}, {:?})", self.threads, self.memory, self.instructions, self.paths)
    }
}

/// Less work than this, in multiply-adds, is done sooner than another thread can wake.
const PARALLEL_WORK: f64 = 3e6;

/// The most threads in a pool, whatever is asked for.
const MAX_THREADS: usize = 1024;

/// Our pool of this size. rayon's global pool hangs after `fork`, whose child has none of its
/// threads, so pools are ours and belong to the process that built them.
fn pool(threads: usize) -> Option<&'static ThreadPool> {
    static POOLS: Mutex<Vec<((u32, usize), &'static ThreadPool)>> = Mutex::new(Vec::new());
    let key = (std::process::id(), threads);
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    if !pools.iter().any(|entry| entry.0 == key) {
        let built = ThreadPoolBuilder::new().num_threads(threads).thread_name(|index| format!("mercer-{index}"));
        pools.push((key, Box::leak(Box::new(built.stack_size(8 << 20).build().ok()?))));
    }
    pools.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
}

impl Compute {
    /// The instruction set as pulp dispatches on it.
    pub fn arch(&self) -> Arch {
        match self.instructions {
            InstructionSet::Baseline => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        }
    }

    /// The pool, if `work` multiply-adds are worth sharing out and threads can be had.
    fn pool_for(&self, work: f64) -> Option<&'static ThreadPool> {
        if self.threads > 1 && work > PARALLEL_WORK { pool(self.threads.min(MAX_THREADS)) } else { None }
    }

    /// Runs a job of about `work` multiply-adds: in the pool if it is large, so that its many
    /// parallel steps start quickly, and otherwise on the caller's thread.
    pub fn install<R: Send>(&self, work: f64, job: impl FnOnce(faer::Par) -> R + Send) -> R {
        match self.pool_for(work) {
            Some(pool) => pool.install(|| job(faer::Par::rayon(pool.current_num_threads()))),
            None => job(faer::Par::Seq),
        }
    }

    /// `task` of each item, in order; in parallel if they come to enough `work`.
    pub fn map<I: Send, R: Send>(
        &self,
        work: f64,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> R + Sync,
    ) -> Vec<R> {
        // One copy of rayon's machinery serves every caller, which keeps builds short.
        fn run(pool: &ThreadPool, count: usize, task: &(dyn Fn(usize) + Sync)) {
            pool.install(|| (0..count).into_par_iter().with_max_len(count.div_ceil(256)).for_each(task));
        }
        let items: Vec<_> = items.into_iter().collect();
        let Some(pool) = self.pool_for(if items.len() > 1 { work } else { 0.0 }) else {
            return items.into_iter().map(task).collect();
        };
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        run(pool, slots.len(), &|index| {
            let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(&task);
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
    }

    /// Like [`Compute::map`] for tasks that can fail, and can be cancelled. The error is that of
    /// the first failing item.
    pub fn try_map<I: Send, R: Send, E: Send + From<Error>>(
        &self,
        work: f64,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> Result<R, E> + Sync,
    ) -> Result<Vec<R>, E> {
        self.map(work, items, |item| self.proceed().map_err(E::from).and_then(|()| task(item))).into_iter().collect()
    }

    /// An error once the computation is cancelled.
    pub fn proceed(&self) -> Result<()> {
        if self.cancelled.as_ref().is_some_and(|cancelled| cancelled()) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// An error unless `bytes` fit the memory budget.
    pub fn afford(&self, bytes: f64, what: impl FnOnce() -> String, remedy: &'static str) -> Result<()> {
        if bytes > self.memory as f64 {
            return Err(Error::OverBudget { what: what(), needed: bytes, budget: self.memory, remedy });
        }
        Ok(())
    }
}
