//! Removes unfinished outputs when a signal ends the process.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, process, thread};

use signal_hook::consts::*;

/// Those by which a user, a terminal, a scheduler or a limit ends a process.
#[cfg(unix)]
const ENDING: &[c_int] = &[SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGXCPU, SIGALRM, SIGVTALRM];
#[cfg(not(unix))]
const ENDING: &[c_int] = &[SIGINT, SIGTERM];

/// The signal that has arrived, or 0.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Starts to watch for signals. The process still ends by the signal, as its parent expects.
pub fn watch() -> io::Result<()> {
    for &signal in ENDING.iter().filter(|&&signal| !is_ignored(signal)) {
        signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
    }
    // Once this is caught, a write past `ulimit -f` fails as one to a full disk does, and the error names the file.
    #[cfg(unix)]
    signal_hook::flag::register(SIGXFSZ, Arc::default())?;
    let watcher = thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(Duration::from_millis(25));
            end_if_signalled();
        }
    });
    watcher.map(drop)
}

pub fn end_if_signalled() {
    let signal = SIGNAL.load(Ordering::Relaxed) as c_int;
    if signal != 0 {
        slic_io::discard_unfinished();
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        process::exit(128 + signal)
    }
}

/// Whether the parent asked for the signal to be ignored, as `nohup` and a script's background jobs do.
#[cfg(unix)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only writes the current one into it.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}
