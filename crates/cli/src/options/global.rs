//! The flags of every command, which become a context.

use clap::Args;
use mercer_models::Context;

use crate::console::ProgressDisplay;

#[derive(Debug, Args)]
#[command(next_help_heading = "General")]
pub struct GlobalOptions {
    /// Threads to use; results do not depend on it [default: every core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,

    /// The budget for caches and matrices, such as 500MB or 8GiB [default: 4GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = bytes)]
    memory: Option<usize>,

    /// The seed of folds and other random choices
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Write reports as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

fn bytes(text: &str) -> Result<usize, &'static str> {
    let bytes = parse_size::parse_size(text).ok().filter(|&bytes| bytes >= 1_000_000);
    bytes
        .map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
        .ok_or("give at least 1MB, with its unit, as in 500MB or 8GiB")
}

impl GlobalOptions {
    pub fn context(&self) -> Context {
        let context = Context::default().seed(self.seed).observe(ProgressDisplay::new());
        let (threads, memory) = (context.compute.threads, context.compute.memory);
        context.threads(self.threads.map_or(threads, usize::from)).memory(self.memory.unwrap_or(memory))
    }
}
