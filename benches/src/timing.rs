//! Times a step in the same way as `compare/timing.py` times the peers.

use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Timings {
    pub seconds: BTreeMap<&'static str, f64>,
    /// The most memory that the first step took beyond its input, in MiB.
    pub memory: f64,
    pub note: String,
    pub repeat_for: f64,
}

/// A line of Linux's account of this process, in MiB; 0 elsewhere.
fn status(field: &str) -> f64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().next()?.parse().ok());
    kib.unwrap_or(0.0) / 1024.0
}

impl Timings {
    /// Records the best of as many runs as start within `repeat_for` seconds, and at most 50.
    /// The first run warms up, so it is the only one only if it takes over 2.5 seconds.
    pub fn time<R, E>(&mut self, name: &'static str, mut step: impl FnMut() -> Result<R, E>) -> Result<R, E> {
        // This resets the peak.
        _ = fs::write("/proc/self/clear_refs", "5");
        let (before, start, mut best, mut runs) = (status("VmRSS:"), Instant::now(), f64::INFINITY, 0);
        loop {
            let run = Instant::now();
            let result = step()?;
            (best, runs) = (best.min(run.elapsed().as_secs_f64()), runs + 1);
            if runs == 1 && self.seconds.is_empty() {
                self.memory = status("VmHWM:") - before;
            }
            if runs == 50 || start.elapsed().as_secs_f64() > if runs == 1 { 2.5 } else { self.repeat_for } {
                self.seconds.insert(name, best);
                return Ok(result);
            }
        }
    }
}
