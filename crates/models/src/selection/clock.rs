use std::time::Duration;

/// The standard `Instant` where there is a clock. Bare WebAssembly has none, so its times are zero.
pub(super) struct Instant(Option<std::time::Instant>);

impl Instant {
    pub fn now() -> Self {
        Self(cfg!(not(all(target_family = "wasm", target_os = "unknown"))).then(std::time::Instant::now))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.map_or(Duration::ZERO, |start| start.elapsed())
    }
}
