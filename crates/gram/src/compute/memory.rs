//! The memory budget, and what the system will really give.

use std::fs::read_to_string;

use super::Compute;
use crate::{Error, Result};

/// The default budget on a machine that has room for it.
const DEFAULT_BUDGET: u64 = 4 << 30;

/// An allocation below this size is not tried beforehand.
const SMALL: f64 = (8 << 20) as f64;

/// 4 GiB, or half of the machine's or the container's memory if that is less.
pub(super) fn default_budget() -> usize {
    let limit = machine_memory().into_iter().chain(container_limits()).min().unwrap_or(u64::MAX);
    usize::try_from(DEFAULT_BUDGET.min(limit / 2)).unwrap_or(1 << 30)
}

fn machine_memory() -> Option<u64> {
    let text = read_to_string("/proc/meminfo").ok()?;
    let kibibytes: u64 = text.strip_prefix("MemTotal:")?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes << 10)
}

/// The limits of the process's control group and of those above it, in either version of cgroups.
fn container_limits() -> Vec<u64> {
    let mut limits = Vec::new();
    for line in read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let (root, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for group in std::path::Path::new(group).ancestors() {
            let text = read_to_string(format!("{root}{}/{file}", group.display())).unwrap_or_default();
            limits.extend(text.trim().parse::<u64>());
        }
    }
    limits
}

/// Whether the allocator would hand out this much now. The pages are never touched, so asking takes
/// microseconds. It is how a limit on the address space shows, which may be set at any time.
fn can_allocate(bytes: f64) -> bool {
    let mut block = Vec::<u8>::new();
    let is_granted = bytes < SMALL || block.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(&block);
    is_granted
}

impl Compute {
    /// An error unless `bytes` fit the memory budget, and the system will give them.
    pub fn afford(&self, bytes: f64, what: impl FnOnce() -> String, remedy: &'static str) -> Result<()> {
        if bytes > self.memory as f64 {
            return Err(Error::OverBudget { what: what(), needed: bytes, budget: self.memory, remedy });
        }
        Self::reserve(bytes, what, remedy)
    }

    /// An error unless the system will give `bytes`. It is for results, which no budget bounds.
    pub fn reserve(bytes: f64, what: impl FnOnce() -> String, remedy: &'static str) -> Result<()> {
        if can_allocate(bytes) { Ok(()) } else { Err(Error::OutOfMemory { what: what(), needed: bytes, remedy }) }
    }

    /// As much of `wanted` bytes as the budget allows and the system will give, with room to spare.
    pub fn grant(&self, wanted: usize) -> usize {
        let mut bytes = wanted.min(self.memory);
        while !can_allocate(1.5 * bytes as f64) {
            bytes /= 2;
        }
        bytes
    }

    /// The same for kernel values that are kept only to save time.
    pub fn grant_cache(&self, wanted: usize) -> usize {
        self.grant(wanted.min(self.cache.unwrap_or(usize::MAX)))
    }
}
