//! Values that a `fork` must not share.
//!
//! A forked child has a copy of its parent's memory, but none of its other threads. To use a thread pool, a lock or a
//! GPU that it inherited could hang, and so could dropping one.

use std::process;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::prelude::*;

use crate::errors::Result;
use crate::threads::without_gil;

/// A value that only the process that made it can reach or drop.
pub struct ProcessBound<T> {
    process: u32,
    value: Option<T>,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { process: process::id(), value: Some(value) }
    }

    /// `None` in a forked child.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.process == process::id())
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if self.get().is_none() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A value that each process makes for itself. The lock is only held together with the GIL, so no fork finds it held.
pub struct PerProcess<T>(Mutex<Option<ProcessBound<Arc<T>>>>);

impl<T: Send + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// This process's value. If it has none yet, `make` runs without the GIL.
    pub fn get(&self, py: Python<'_>, make: impl FnOnce() -> Result<T> + Send) -> Result<Arc<T>> {
        let slot = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = slot().as_ref().and_then(ProcessBound::get) {
            return Ok(value.clone());
        }
        let value = Arc::new(without_gil(py, make)?);
        // Another thread may have made one meanwhile, and all must share one.
        let mut slot = slot();
        if let Some(first) = slot.as_ref().and_then(ProcessBound::get) {
            return Ok(first.clone());
        }
        *slot = Some(ProcessBound::new(value.clone()));
        Ok(value)
    }
}
