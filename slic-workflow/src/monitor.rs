//! How a job tells its caller of its progress, and learns that it should stop.

use std::io;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use slic_host::{DType, SlabSource};
use slic_io::Commit;

use crate::error::{Error, Result};

/// A wait for a lock is not worth telling until it has lasted this long.
const SILENT_WAIT: Duration = Duration::from_secs(1);

/// What a [`Session`](crate::Session)'s callback is told.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The share of the job that is done. It never falls, and may repeat.
    Progress(f64),
    /// The job has waited a second or more for another program's lock on this folder. It repeats while that lasts.
    Waiting(&'a Path),
}

pub(crate) type Callback<'a> = dyn Fn(Event<'_>) -> ControlFlow<()> + Send + Sync + 'a;

/// One job's line to the callback. Any of the job's threads may use it.
pub(crate) struct Monitor<'a> {
    callback: &'a Callback<'a>,
    state: Mutex<State>,
}

struct State {
    done: f64,
    /// The shares of the job at which the present part of it starts and ends.
    part: Range<f64>,
    is_cancelled: bool,
}

impl<'a> Monitor<'a> {
    pub fn new(callback: &'a Callback<'a>) -> Self {
        Self { callback, state: Mutex::new(State { done: 0.0, part: 0.0..1.0, is_cancelled: false }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts one of the job's `count` equal parts.
    pub fn begin_part(&self, index: usize, count: usize) -> Result<()> {
        self.state().part = index as f64 / count as f64..(index + 1) as f64 / count as f64;
        self.reach(0.0)
    }

    /// Says that this share of the present part is done. Like the other calls, it fails if the job is to stop.
    pub fn reach(&self, share: f64) -> Result<()> {
        self.progress(|state| state.part.start + share * (state.part.end - state.part.start))
    }

    /// Says that this share more of the present part is done.
    pub fn advance(&self, share: f64) -> Result<()> {
        self.progress(|state| state.done + share * (state.part.end - state.part.start))
    }

    /// Only asks whether to go on.
    pub fn check(&self) -> Result<()> {
        self.advance(0.0)
    }

    fn progress(&self, done: impl FnOnce(&State) -> f64) -> Result<()> {
        let mut state = self.state();
        state.done = done(&state).min(state.part.end).max(state.done);
        let event = Event::Progress(state.done);
        self.tell(&mut state, event)
    }

    fn tell(&self, state: &mut State, event: Event<'_>) -> Result<()> {
        state.is_cancelled = state.is_cancelled || (self.callback)(event).is_break();
        if state.is_cancelled { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Ends a job by giving its outputs their names. This is its last chance to stop.
    pub fn commit(&self, commit: Commit) -> Result<()> {
        self.state().part = 0.0..1.0;
        self.reach(1.0)?;
        let keep_waiting = |wait: &slic_io::Wait| {
            let event = if wait.elapsed() < SILENT_WAIT { Event::Progress(1.0) } else { Event::Waiting(wait.folder()) };
            self.tell(&mut self.state(), event).is_ok()
        };
        Ok(commit.finish_or_cancel(keep_waiting)?)
    }

    /// A job stops by failing wherever it is, so the error of one that was cancelled is not its cause.
    pub fn outcome<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| if self.state().is_cancelled { Error::cancelled() } else { error })
    }

    /// A source whose reads count as progress, and stop if the job is to. One pass over it is `share` of the part.
    pub fn watch<'b>(&'b self, source: Box<dyn SlabSource + 'b>, share: f64) -> Watched<'b> {
        Watched { source, monitor: self, share }
    }
}

/// See [`Monitor::watch`].
pub(crate) struct Watched<'a> {
    source: Box<dyn SlabSource + 'a>,
    monitor: &'a Monitor<'a>,
    share: f64,
}

impl SlabSource for Watched<'_> {
    fn shape(&self) -> &[usize] {
        self.source.shape()
    }

    fn dtype(&self) -> DType {
        self.source.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.monitor.advance(self.share * range.len() as f64 / self.shape()[axis] as f64)?;
        self.source.read(axis, range, out)
    }

    fn uses_rayon(&self) -> bool {
        true
    }

    fn working_memory(&self) -> u64 {
        self.source.working_memory()
    }
}
