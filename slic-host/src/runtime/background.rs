//! Work that goes on beside the caller's, one piece at a time.

use std::marker::PhantomData;
use std::thread::{self, JoinHandle};

use crate::{Error, Result};

/// Whether this thread may wait for another that needs rayon's threads. One of those threads may not: all of them
/// could be doing the same.
pub(crate) fn may_block() -> bool {
    rayon::current_thread_index().is_none()
}

/// A value that is either here, or with a thread that works on it. Dropping it waits for that thread.
pub(crate) struct Background<'a, T> {
    idle: Option<T>,
    busy: Option<JoinHandle<(T, Result<()>)>>,
    borrows: PhantomData<&'a ()>,
}

impl<'a, T: Send + 'a> Background<'a, T> {
    pub fn new(value: T) -> Self {
        Self { idle: Some(value), busy: None, borrows: PhantomData }
    }

    /// Waits for the work that was started, and returns its error or the value.
    pub fn wait(&mut self) -> Result<&mut T> {
        if let Some(thread) = self.busy.take() {
            let (value, outcome) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.idle = Some(value);
            outcome?;
        }
        Ok(self.idle.as_mut().expect("a job ends at its first error"))
    }

    /// Waits, and then starts `work`. Where [waiting is not allowed](may_block), it does the work at once.
    pub fn start(&mut self, work: impl FnOnce(&mut T) -> Result<()> + Send + 'a) -> Result<()> {
        let value = self.wait()?;
        if !may_block() {
            return work(value);
        }
        let Some(mut value) = self.idle.take() else { return Ok(()) };
        let run = move || {
            let outcome = work(&mut value);
            (value, outcome)
        };
        // SAFETY: the thread borrows for `'a` at most, and is joined before `self` is gone: this crate forgets none.
        let thread = unsafe { thread::Builder::new().spawn_unchecked(run) };
        self.busy = Some(thread.map_err(|error| Error::io("start a thread", error))?);
        Ok(())
    }
}

impl<T> Drop for Background<'_, T> {
    fn drop(&mut self) {
        // The job has failed already, or it would have waited.
        drop(self.busy.take().map(JoinHandle::join));
    }
}
