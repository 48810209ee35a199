//! Which threads do the work.
//!
//! Inside a rayon pool, the caller's or ours, work stays in that pool. A worker that waited on
//! another pool would meanwhile steal its own pool's jobs, each on top of the last, until its stack
//! overflowed. Outside, work goes to a pool of ours: rayon's global one hangs after `fork`.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The most threads in a pool, whatever is asked for.
const MAX_THREADS: usize = 1024;

/// Keeps a thread pool alive. Clones share it, and its threads end with the last handle that used it.
#[derive(Clone, Default)]
pub struct PoolHandle(Arc<Mutex<Option<Arc<Pool>>>>);

struct Pool {
    /// The process that built it, and its number of threads.
    key: (u32, usize),
    /// `None` only while it is dropped.
    threads: Option<ThreadPool>,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // The child of a `fork` has none of the threads, and could wait for their locks for ever.
        if self.key.0 != std::process::id() {
            std::mem::forget(self.threads.take());
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The live pool of this key, or a new one. Callers on many threads thus share one set of workers.
fn shared_pool(key: (u32, usize)) -> Option<Arc<Pool>> {
    static LIVE: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());
    let mut live = lock(&LIVE);
    live.retain(|pool| pool.strong_count() > 0);
    if let Some(pool) = live.iter().filter_map(Weak::upgrade).find(|pool| pool.key == key) {
        return Some(pool);
    }
    let builder = ThreadPoolBuilder::new().num_threads(key.1).thread_name(|index| format!("mercer-{index}"));
    let pool = Arc::new(Pool { key, threads: Some(builder.stack_size(8 << 20).build().ok()?) });
    live.push(Arc::downgrade(&pool));
    Some(pool)
}

impl PoolHandle {
    /// Runs `job` where it may use up to `threads` threads, and tells it how many it has.
    pub(super) fn install<R: Send>(&self, threads: usize, job: impl FnOnce(usize) -> R + Send) -> R {
        if threads <= 1 {
            return job(1);
        }
        if rayon::current_thread_index().is_some() {
            return job(threads.min(rayon::current_num_threads()));
        }
        let pool = self.pool(threads.min(MAX_THREADS));
        match pool.as_ref().and_then(|pool| pool.threads.as_ref()) {
            Some(pool) => pool.install(|| job(pool.current_num_threads())),
            None => job(1),
        }
    }

    /// Runs `task` on each index below `count`. It is not generic, which keeps builds short.
    pub(super) fn for_each(&self, threads: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
        self.install(threads, |threads| {
            if threads == 1 {
                (0..count).for_each(task);
            } else if threads < rayon::current_num_threads() {
                (0..threads).into_par_iter().for_each(|lane| (lane..count).step_by(threads).for_each(task));
            } else {
                (0..count).into_par_iter().with_max_len(count.div_ceil(256)).for_each(task);
            }
        });
    }

    /// `None` if the system gives no threads.
    fn pool(&self, threads: usize) -> Option<Arc<Pool>> {
        let key = (std::process::id(), threads);
        let mut held = lock(&self.0);
        if held.as_ref().is_none_or(|pool| pool.key != key) {
            *held = shared_pool(key);
        }
        held.clone()
    }
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub(super) fn faer_parallelism(threads: usize) -> faer::Par {
    if threads > 1 { faer::Par::rayon(threads) } else { faer::Par::Seq }
}
