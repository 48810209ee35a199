//! Standard error: notes, warnings and progress.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use mercer_io::printable;
use mercer_models::solvers::{Observer, Progress, Report, Stop};

/// Writes one line, such as `note: ...`, in which no user's text can control the terminal.
pub fn say(level: &str, message: &dyn Display) {
    clear_progress();
    _ = writeln!(io::stderr(), "{level}: {}", printable(&message.to_string()));
}

/// Says what was guessed, filled in or left out.
pub fn notes(lines: impl IntoIterator<Item = impl Display>) {
    lines.into_iter().for_each(|line| say("note", &line));
}

/// Warns if a solver did not reach its tolerance.
pub fn warn_if_short(report: Report) {
    let remedy = match report.stop {
        Stop::Converged | Stop::Cancelled => return,
        Stop::Rounding => "rescale the data, lower C or raise --tolerance",
        Stop::IterationLimit => "raise --max-iterations, lower C or rescale the data",
        Stop::TimeLimit => "raise --time-limit",
        _ => "raise --tolerance",
    };
    say("warning", &format!("the solver {report}, so the model may be inexact; {remedy}"));
}

/// The bar on show, if any.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

fn bar() -> MutexGuard<'static, Option<ProgressBar>> {
    BAR.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the bar away until there is more progress.
pub fn clear_progress() {
    if let Some(bar) = bar().take() {
        bar.finish_and_clear();
    }
}

/// Shows progress if standard error is a terminal.
#[derive(Debug, Clone, Copy)]
pub struct ProgressDisplay {
    is_shown: bool,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        Self { is_shown: io::stderr().is_terminal() }
    }

    fn update(&self, change: impl FnOnce(&ProgressBar)) {
        if self.is_shown {
            change(bar().get_or_insert_with(|| {
                let bar = ProgressBar::no_length().with_style(style("{spinner} {elapsed} {wide_msg}"));
                bar.enable_steady_tick(Duration::from_millis(150));
                bar
            }));
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

impl Observer for ProgressDisplay {
    fn progress(&self, progress: &Progress) -> ControlFlow<Stop> {
        self.update(|bar| bar.set_message(format!("gap {:.1e}, to reach {:.1e}", progress.gap, progress.tolerance)));
        ControlFlow::Continue(())
    }

    fn part_done(&self, parts: &'static str, done: usize, total: usize) {
        self.update(|bar| {
            // Parts within larger parts would make the bar jump back and forth.
            let size = |parts: &str| ["", "class pairs", "folds"].iter().take_while(|&&name| name != parts).count();
            if total > 1 && size(parts) >= size(&bar.prefix()) {
                if bar.prefix() != parts {
                    bar.set_style(style("{bar:24} {pos}/{len} {prefix}, {elapsed} {wide_msg}"));
                    bar.set_prefix(parts);
                }
                bar.set_length(total as u64);
                bar.set_position(done as u64);
            }
        });
    }
}
