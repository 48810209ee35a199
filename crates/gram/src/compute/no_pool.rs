//! `pool.rs` for a build without the feature `threads`: all work stays on the caller's thread.

/// Stands in for a thread pool.
#[derive(Clone, Default)]
pub struct PoolHandle(());

impl PoolHandle {
    pub(super) fn install<R>(&self, _threads: usize, job: impl FnOnce(usize) -> R) -> R {
        job(1)
    }

    pub(super) fn for_each(&self, _threads: usize, count: usize, task: &dyn Fn(usize)) {
        (0..count).for_each(task);
    }
}

pub(super) fn cores() -> usize {
    1
}

pub(super) fn faer_parallelism(_threads: usize) -> faer::Par {
    faer::Par::Seq
}
