//! Syncs files and folders to disk while the next are being made. A sync is mostly a wait, and thousands of them at the
//! end would take half as long as all the compressing.

use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::{io, iter, panic};

use super::commit::sync_entry;

const MOST_THREADS: usize = 16;
/// Paths that may wait for each thread before the writer does.
const BACKLOG: usize = 256;

#[derive(Debug)]
pub(super) struct Syncer {
    waiting: Option<SyncSender<PathBuf>>,
    threads: Vec<JoinHandle<io::Result<()>>>,
}

impl Syncer {
    pub(super) fn start(threads: usize) -> io::Result<Self> {
        let threads = threads.clamp(1, MOST_THREADS);
        let (sender, receiver) = mpsc::sync_channel::<PathBuf>(threads * BACKLOG);
        let (mut syncer, receiver) =
            (Self { waiting: Some(sender), threads: Vec::new() }, Arc::new(Mutex::new(receiver)));
        for receiver in iter::repeat_n(receiver, threads) {
            let next = move || receiver.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
            let work = move || iter::from_fn(next).try_for_each(|path| sync_entry(&path));
            syncer.threads.push(thread::Builder::new().spawn(work)?);
        }
        Ok(syncer)
    }

    /// A folder is synced without what is in it.
    pub(super) fn push(&mut self, path: PathBuf) -> io::Result<()> {
        // Nothing receives it only if every thread has failed.
        if self.waiting.as_ref().is_some_and(|waiting| waiting.send(path).is_ok()) { Ok(()) } else { self.finish() }
    }

    /// Waits until all is on disk.
    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.waiting = None;
        let outcomes =
            self.threads.drain(..).map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        Vec::from_iter(outcomes).into_iter().collect()
    }
}

impl Drop for Syncer {
    fn drop(&mut self) {
        // The output is being discarded, unless it has been finished.
        let _ = self.finish();
    }
}
