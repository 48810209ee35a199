use std::fmt;
use std::sync::Arc;

use mercer_gram::Compute;
use mercer_solvers::{Observer, Resources, Unobserved};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// What a fit or a prediction runs with: threads, memory, a seed and an observer. It is never saved.
#[derive(Clone)]
pub struct Context {
    /// The threads, the memory budget and the instruction set.
    pub compute: Compute,
    /// The seed of every random choice. The default is 0.
    pub seed: u64,
    observer: Arc<dyn Observer>,
}

impl Default for Context {
    fn default() -> Self {
        Self { compute: Compute::default(), seed: 0, observer: Arc::new(Unobserved) }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({:?}, seed {})", self.compute, self.seed)
    }
}

impl Context {
    /// Uses this many threads. Results do not depend on it.
    pub fn threads(mut self, threads: usize) -> Self {
        self.compute.threads = threads.max(1);
        self
    }

    /// Bounds all caches and stored matrices together by this many bytes.
    pub fn memory(mut self, bytes: usize) -> Self {
        self.compute.memory = bytes;
        self
    }

    /// Bounds the kernel cache alone by this many bytes, within the memory budget.
    pub fn with_cache(mut self, bytes: usize) -> Self {
        self.compute.cache = Some(bytes);
        self
    }

    /// Seeds every random choice.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Reports progress to `observer`, which may also limit or cancel the work.
    pub fn observe(mut self, observer: impl Observer + 'static) -> Self {
        let observer = Arc::new(observer);
        self.observer = observer.clone();
        self.compute.cancelled = Some(Arc::new(move || observer.is_cancelled()));
        self
    }

    /// The observer.
    pub fn observer(&self) -> &dyn Observer {
        &*self.observer
    }

    /// One of many independent random streams, which are the same on every platform.
    pub(crate) fn rng(&self, stream: u64) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(stream);
        rng
    }

    /// Runs a solver of about `work` multiply-adds.
    pub(crate) fn solving<R: Send>(&self, work: f64, job: impl FnOnce(Resources<'_>) -> R + Send) -> R {
        let as_if_large = self.compute.paths.large;
        let (seed, observer) = (self.seed, self.observer());
        // A small job needs too little memory to be worth asking the system about.
        let memory = if work > 1e8 { self.compute.grant(usize::MAX) } else { self.compute.memory };
        self.compute.install(work, |par| {
            job(Resources { par: if work > 1e8 { par } else { faer::Par::Seq }, memory, seed, observer, as_if_large })
        })
    }

    /// Runs `job(index, allowance)` for each index below `count`, and reports them as `parts`.
    ///
    /// A job may use `allowance` bytes, at most `wanted`, and so few run at once that together they
    /// stay within the budget. The allowance does not depend on the threads, so results do not.
    pub(crate) fn share_out<R: Send>(
        &self,
        parts: &'static str,
        (count, work, wanted): (usize, f64, usize),
        job: impl Fn(usize, usize) -> super::Result<R> + Sync,
    ) -> super::Result<Vec<R>> {
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        let memory = self.compute.grant(wanted.saturating_mul(count));
        let allowance = wanted.min(memory / count.clamp(1, 4));
        let lanes = memory.checked_div(allowance).unwrap_or(count).clamp(1, self.compute.threads.max(1)).min(count);
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let lane = |_| {
            let indices = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < count);
            let results = indices.map(|index| {
                let result = self.compute.proceed().map_err(Into::into).and_then(|()| job(index, allowance));
                match result {
                    Ok(_) => self.observer.part_done(parts, done.fetch_add(1, Relaxed) + 1, count),
                    Err(_) => next.store(count, Relaxed),
                }
                (index, result)
            });
            results.collect::<Vec<_>>()
        };
        let by_lane = self.compute.install(work, |_| self.compute.map(work, 0..lanes, lane));
        let mut results: Vec<_> = by_lane.into_iter().flatten().collect();
        results.sort_by_key(|result| result.0);
        results.into_iter().map(|result| result.1).collect()
    }
}
