//! One file a command. Each has a struct of flags with a `run` method.

use clap::Subcommand;

use crate::error::Result;
use crate::options::GlobalOptions;

mod check;
mod completions;
mod convert;
mod evaluate;
mod export;
mod gram;
mod hypothesis;
mod import;
mod inspect;
mod kernels;
mod models;
mod plot;
mod predict;
mod train;
mod transform;
mod tune;

#[derive(Debug, Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Command {
    Train(train::Train),
    Tune(tune::Tune),
    Predict(predict::Predict),
    Evaluate(evaluate::Evaluate),
    Transform(transform::Transform),
    Inspect(inspect::Inspect),
    Plot(plot::Plot),
    Mmd(hypothesis::Mmd),
    Hsic(hypothesis::Hsic),
    Kernels(kernels::Kernels),
    Models(models::Models),
    Gram(gram::GramMatrix),
    Check(check::Check),
    Convert(convert::Convert),
    Import(import::Import),
    Export(export::Export),
    Completions(completions::Completions),
}

impl Command {
    pub fn run(self, global: &GlobalOptions) -> Result<()> {
        match self {
            Self::Train(command) => command.run(global),
            Self::Tune(command) => command.run(global),
            Self::Plot(command) => command.run(global),
            Self::Mmd(command) => command.run(global),
            Self::Hsic(command) => command.run(global),
            Self::Predict(command) => command.run(global),
            Self::Evaluate(command) => command.run(global),
            Self::Transform(command) => command.run(global),
            Self::Inspect(command) => command.run(global),
            Self::Kernels(command) => command.run(global),
            Self::Models(command) => command.run(global),
            Self::Gram(command) => command.run(global),
            Self::Check(command) => command.run(global),
            Self::Convert(command) => command.run(global),
            Self::Import(command) => command.run(global),
            Self::Export(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
