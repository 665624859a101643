//! Where work runs. None of it may use rayon's global pool, which a forked child can neither use nor replace.

use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::{Result, SlicError};
use crate::fork::PerProcess;

/// As many as rayon would start.
pub fn default_count() -> usize {
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|text| text.parse().ok()).filter(|&count| count > 0);
    asked.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
}

/// Runs `work` on this thread while Python's others run. A panic becomes an ordinary exception.
pub fn without_gil<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    py.detach(|| catch_unwind(AssertUnwindSafe(work))).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(SlicError::new_err(format!("this is a bug in slic: {}", cause.unwrap_or("it panicked"))).into())
    })
}

pub fn new_pool(threads: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    Ok(pool.map_err(|error| SlicError::new_err(format!("cannot start the threads: {error}")))?)
}

/// Does what [`without_gil`] does for work that has parallel iterators and no engine, such as reading a file.
pub fn on_all_cores<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    let pool = POOL.get(py, || new_pool(default_count()))?;
    without_gil(py, || pool.install(work))
}
