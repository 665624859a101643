//! Progress and cancelling, for work that runs without the GIL.

use std::fmt::Display;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use crate::errors::Result;

/// How long a job goes without taking the GIL to see whether Ctrl-C was pressed.
pub const PATIENCE: Duration = Duration::from_millis(50);

/// Lets Python run its signal handlers and the caller's callback between a job's steps.
pub struct Watcher {
    callback: Option<Py<PyAny>>,
    last: Instant,
    /// What either of them raised, which cancels the job.
    raised: Option<PyErr>,
}

impl Watcher {
    pub fn new(callback: Option<Py<PyAny>>) -> Self {
        Self { callback, last: Instant::now(), raised: None }
    }

    pub fn step(&mut self, stage: impl Display, fraction: f64) -> ControlFlow<()> {
        if self.raised.is_none() && (self.callback.is_some() || self.last.elapsed() > PATIENCE) {
            let outcome = Python::attach(|py| {
                py.check_signals()?;
                let Some(callback) = &self.callback else { return Ok(()) };
                callback.call1(py, (stage.to_string(), fraction)).map(drop)
            });
            self.raised = outcome.err();
            self.last = Instant::now();
        }
        if self.raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// What was raised, or else the job's own outcome.
    pub fn outcome<T>(self, outcome: Result<T>) -> Result<T> {
        self.raised.map_or(outcome, |raised| Err(raised.into()))
    }
}
