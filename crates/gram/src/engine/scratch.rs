//! Memory that is reused from tile to tile.

use std::any::Any;
use std::cell::RefCell;
use std::sync::OnceLock;

use aligned_vec::AVec;
use mercer_kernels::{Float, Spare};

use super::Rows;

/// Aligned buffers kept for reuse.
#[derive(Debug, Default)]
pub(crate) struct Buffers(Vec<AVec<f64>>);

impl Buffers {
    /// Lends `len` values, with stale contents, and the remaining buffers to `work`.
    pub fn with<T: Float, R>(&mut self, len: usize, work: impl FnOnce(&mut [T], &mut Self) -> R) -> R {
        let mut buffer = self.0.pop().unwrap_or_else(|| AVec::new(0));
        let words = (len * size_of::<T>()).div_ceil(size_of::<f64>());
        if buffer.len() < words {
            buffer.resize(words, 0.0);
        }
        let result = work(&mut bytemuck::cast_slice_mut(&mut buffer)[..len], self);
        self.0.push(buffer);
        result
    }

    /// Lends this thread's buffers to `work`.
    pub fn local<R>(work: impl FnOnce(&mut Self) -> R) -> R {
        thread_local!(static LOCAL: RefCell<Buffers> = RefCell::default());
        let mut buffers = LOCAL.take();
        let result = work(&mut buffers);
        LOCAL.set(buffers);
        result
    }
}

/// Working memory for scoring one row at a time. It grows on first use and is then reused, so
/// keep one for each thread.
#[derive(Debug, Default)]
pub struct Scratch {
    pub(crate) rows: Rows<f64>,
    pub(crate) buffers: Buffers,
    /// Row buffers, which callers may borrow too.
    pub spare: Spare,
}

/// One lazily built value for `f32` and one for `f64`.
#[derive(Debug, Default)]
pub(crate) struct PerPrecision([OnceLock<Box<dyn Any + Send + Sync>>; 2]);

impl PerPrecision {
    /// The value for precision `T`. `build` must not use the thread pool: a worker that waits
    /// for others takes up their tasks, and one of those could ask for this value again.
    pub fn get<T: Float, V: Any + Send + Sync>(&self, build: impl FnOnce() -> V) -> &V {
        let value = self.0[size_of::<T>() / 8].get_or_init(|| Box::new(build()));
        value.downcast_ref().expect("each precision holds one type")
    }
}
