//! Signals end the program as they would end `cat`, but leave no half-written file.
//!
//! The process dies of the signal itself and not with an exit code, since only that stops a
//! shell's loop.

use crate::{console, output};

/// Removes what is unfinished, and calls `die` before any new file can be started.
fn clean_up(die: impl FnOnce()) {
    let _no_more_files = output::remove_unfinished();
    console::clear_progress();
    die();
}

/// Watches for the signals that end a process, on a thread of its own.
#[cfg(unix)]
pub fn watch() {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU};
    let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU];
    let (report_ready, ready) = std::sync::mpsc::channel::<()>();
    // The thread installs the handlers, so that none is installed if there can be no thread.
    _ = std::thread::Builder::new().name("signals".into()).spawn(move || {
        let signals =
            signal_hook::iterator::Signals::new(fatal.into_iter().filter(|&signal| has_default_action(signal)));
        drop(report_ready);
        if let Some(signal) = signals.ok().and_then(|mut signals| signals.forever().next()) {
            clean_up(|| _ = signal_hook::low_level::emulate_default_handler(signal));
        }
    });
    _ = ready.recv();
}

/// False if the parent ignores the signal, as `nohup` does, or an embedding program handles it.
#[cfg(unix)]
#[allow(unsafe_code)]
fn has_default_action(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_DFL
    }
}

/// Watches for Ctrl-C.
#[cfg(not(unix))]
pub fn watch() {
    // If a handler is there already, it is the embedding program's to keep.
    _ = ctrlc::set_handler(|| clean_up(|| std::process::exit(130)));
}
