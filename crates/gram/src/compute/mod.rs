//! The threads, memory and instruction set that a computation may use.

mod memory;
#[cfg_attr(not(feature = "threads"), path = "no_pool.rs")]
mod pool;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pulp::Arch;

use crate::{Error, Result};
pub use pool::PoolHandle;

/// The resources of a computation. Results do not depend on the number of threads.
#[derive(Clone)]
pub struct Compute {
    /// How many threads to use. The default is every core. Inside a rayon pool, they are that pool's.
    /// Without the feature `threads` there is only the caller's.
    pub threads: usize,
    /// The bytes that caches and stored matrices may take together. The default is 4 GiB, or half
    /// of the machine's or the container's memory if that is less.
    pub memory: usize,
    /// The most of those bytes that the kernel cache may take; `None` sets no bound of its own.
    pub cache: Option<usize>,
    /// The widest vector instructions to use. The default is the best that the CPU has, unless
    /// the environment variable `MERCER_SIMD` is `avx2` or `baseline`.
    pub instructions: InstructionSet,
    /// Shortcuts to force on or off, for tests.
    pub paths: Paths,
    /// Asked between pieces of a long computation, from any thread; `true` cancels it.
    pub cancelled: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// Our threads, once they were needed.
    pub pool: PoolHandle,
}

/// A ceiling on vector instructions. faer's matrix products choose their own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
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
    /// The multiply-adds that an entry is taken to cost, in deciding whether to [reuse](crate::Reuse) it.
    pub cost: Option<u32>,
    /// Take the methods of large inputs, however small this one is: threads, mixed precision and
    /// iterative solvers.
    pub large: bool,
    /// Whether dense tiles go through faer's matrix product.
    pub gemm: Option<bool>,
    /// Whether tiles of sparse rows go through an inverted index, and not through a dense copy.
    pub sparse: Option<bool>,
}

impl Default for Compute {
    fn default() -> Self {
        // Asking for the cores reads files, which would be felt in a small fit.
        static MACHINE: OnceLock<(usize, usize, InstructionSet)> = OnceLock::new();
        let &(threads, memory, instructions) = MACHINE.get_or_init(|| {
            let instructions = match std::env::var("MERCER_SIMD").as_deref() {
                Ok("avx2") => InstructionSet::Avx2,
                Ok("baseline") => InstructionSet::Baseline,
                _ => InstructionSet::Best,
            };
            (pool::cores(), memory::default_budget(), instructions)
        });
        Self {
            threads,
            memory,
            cache: None,
            instructions,
            paths: Paths::default(),
            cancelled: None,
            pool: PoolHandle::default(),
        }
    }
}

impl fmt::Debug for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Compute({} threads, {} bytes, {:?}, {:?})", self.threads, self.memory, self.instructions, self.paths)
    }
}

/// Less work than this, in multiply-adds, is done sooner than another thread can wake.
const PARALLEL_WORK: f64 = 3e6;

impl Compute {
    /// The same resources with a kernel cache of at most `bytes`.
    pub fn with_cache(self, bytes: usize) -> Self {
        Self { cache: Some(bytes), ..self }
    }

    /// The instruction set as pulp dispatches on it.
    pub fn arch(&self) -> Arch {
        match self.instructions {
            InstructionSet::Baseline => Arch::Scalar,
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
            _ => Arch::new(),
        }
    }

    /// The threads that `work` multiply-adds are worth.
    fn threads_for(&self, work: f64) -> usize {
        if work > PARALLEL_WORK || self.paths.large { self.threads } else { 1 }
    }

    /// Runs a job of about `work` multiply-adds: in the pool if it is large, so that its many
    /// parallel steps start quickly, and otherwise on the caller's thread.
    pub fn install<R: Send>(&self, work: f64, job: impl FnOnce(faer::Par) -> R + Send) -> R {
        self.pool.install(self.threads_for(work), |threads| job(pool::faer_parallelism(threads)))
    }

    /// `task` of each item, in order; in parallel if they come to enough `work`.
    pub fn map<I: Send, R: Send>(
        &self,
        work: f64,
        items: impl IntoIterator<Item = I>,
        task: impl Fn(I) -> R + Sync,
    ) -> Vec<R> {
        let items: Vec<_> = items.into_iter().collect();
        if items.len() <= 1 || self.threads_for(work) <= 1 {
            return items.into_iter().map(task).collect();
        }
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.pool.for_each(self.threads, slots.len(), &|index| {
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
        let results = self.map(work, items, |item| self.proceed().map_err(E::from).and_then(|()| task(item)));
        // A task that was cancelled halfway leaves NaN, and would be taken for an overflow.
        self.proceed()?;
        results.into_iter().collect()
    }

    /// Whether the computation is cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.as_ref().is_some_and(|cancelled| cancelled())
    }

    /// An error once the computation is cancelled.
    pub fn proceed(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}
