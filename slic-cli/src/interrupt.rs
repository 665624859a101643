//! Removes unfinished outputs when a signal ends the process.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGINT, SIGTERM};

/// The signal that has arrived, or 0.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static TEMPORARIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Starts to watch for signals. The process still ends by the signal, as its parent expects.
pub fn watch() -> io::Result<()> {
    let register = |signal| signal_hook::flag::register_usize(signal, SIGNAL.clone(), signal as usize);
    register(SIGINT)?;
    register(SIGTERM)?;
    // Under `nohup` standard error is no terminal, and a hangup must stay ignored.
    #[cfg(unix)]
    if io::IsTerminal::is_terminal(&io::stderr()) {
        register(signal_hook::consts::SIGHUP)?;
    }
    let watcher = thread::Builder::new().spawn(|| {
        loop {
            thread::sleep(Duration::from_millis(25));
            drop(lock_or_end());
        }
    });
    watcher.map(drop)
}

/// Makes an output, whose temporary file or folder a signal removes from then on.
pub fn track<T, E>(create: impl FnOnce() -> Result<T, E>, temporary: impl FnOnce(&T) -> &Path) -> Result<T, E> {
    let mut temporaries = lock_or_end();
    temporaries.retain(|path| path.exists());
    let output = create()?;
    temporaries.push(temporary(&output).to_owned());
    Ok(output)
}

/// Makes a signal wait for `work`, which adds to an output or renames it.
pub fn defer<T>(work: impl FnOnce() -> T) -> T {
    let _temporaries = lock_or_end();
    work()
}

/// Adds samples to an output, in pieces that a signal does not wait long for.
pub fn write_in_pieces<T, E>(samples: &[T], mut write: impl FnMut(&[T]) -> Result<(), E>) -> Result<(), E> {
    samples.chunks(1 << 24).try_for_each(|piece| defer(|| write(piece)))
}

fn lock_or_end() -> MutexGuard<'static, Vec<PathBuf>> {
    let temporaries = TEMPORARIES.lock().unwrap_or_else(PoisonError::into_inner);
    let signal = SIGNAL.load(Ordering::Relaxed) as i32;
    if signal == 0 {
        return temporaries;
    }
    for path in temporaries.iter() {
        // An output that was finished or dropped has no temporary.
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    process::exit(128 + signal)
}
