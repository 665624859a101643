//! An engine that any number of threads, and forked children, can use.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::PyDict;
use slic_host::{Device, EngineBuilder};

use crate::errors::Result;
use crate::fork::PerProcess;
use crate::options::Argument;
use crate::threads::{self, without_gil};

/// The most engines that wait for a call. Each `Regions` has one, so there may have been thousands.
const MOST_IDLE: usize = 32;

/// Each call borrows one of the library's engines, so no call waits for another.
#[pyclass(frozen, module = "slic_rs._native")]
pub struct Engine {
    builder: EngineBuilder,
    pub threads: usize,
    #[pyo3(get)]
    memory_limit: Option<u64>,
    /// The most working memory that is kept between calls.
    most_kept: u64,
    siblings: PerProcess<Siblings>,
}

/// Engines that share a device and threads.
struct Siblings {
    /// It runs no job, so it is always at hand to make another from.
    model: slic_host::Engine,
    idle: Mutex<Vec<slic_host::Engine>>,
}

impl Siblings {
    fn idle(&self) -> MutexGuard<'_, Vec<slic_host::Engine>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn memory_held(&self) -> u64 {
        self.idle().iter().map(slic_host::Engine::memory_held).sum()
    }
}

/// An engine that goes back to its siblings when this is dropped.
pub struct Loan {
    engine: Option<slic_host::Engine>,
    siblings: Arc<Siblings>,
    most_kept: u64,
}

impl Loan {
    /// It may take a while, so call it without the GIL.
    pub fn engine(&mut self) -> Result<&mut slic_host::Engine> {
        let at_hand = self.engine.take().or_else(|| self.siblings.idle().pop());
        Ok(self.engine.insert(at_hand.map_or_else(|| self.siblings.model.sibling(), Ok)?))
    }
}

/// The device that a call's arrays are checked against. Only one that is on a GPU makes `auto` open that.
pub fn device_for(engine: &slic_host::Engine, has_gpu_array: bool) -> Device {
    if has_gpu_array { engine.device() } else { engine.device_in_use() }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(mut engine) = self.engine.take().filter(|_| !std::thread::panicking()) else { return };
        if engine.device_in_use() != Device::Cpu {
            // The model then keeps the GPU's context and kernels, whichever of the others are dropped.
            self.siblings.model.device();
        }
        if self.siblings.memory_held().saturating_add(engine.memory_held()) > self.most_kept {
            engine.release_memory();
        }
        let mut idle = self.siblings.idle();
        if idle.len() < MOST_IDLE {
            idle.push(engine);
        }
    }
}

impl Engine {
    fn siblings(&self, py: Python<'_>) -> Result<Arc<Siblings>> {
        self.siblings.get(py, || Ok(Siblings { model: self.builder.clone().build()?, idle: Mutex::default() }))
    }

    /// Asks about the device, which `auto` may first have to open.
    fn ask<T: Send>(&self, py: Python<'_>, question: impl FnOnce(&slic_host::Engine) -> T + Send) -> Result<T> {
        let siblings = self.siblings(py)?;
        without_gil(py, || Ok(question(&siblings.model)))
    }

    pub fn lend(&self, py: Python<'_>) -> Result<Loan> {
        Ok(Loan { engine: None, siblings: self.siblings(py)?, most_kept: self.most_kept })
    }
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (device, threads, memory_limit, scratch_dir, most_kept=u64::MAX))]
    fn new(
        device: &Bound<'_, PyAny>,
        threads: Option<&Bound<'_, PyAny>>,
        memory_limit: Option<&Bound<'_, PyAny>>,
        scratch_dir: Option<PathBuf>,
        most_kept: u64,
    ) -> Result<Self> {
        let threads = threads.map(|value| Argument { name: "threads", value }.count()).transpose()?;
        let memory_limit = memory_limit.map(|value| Argument { name: "memory_limit", value }.size()).transpose()?;
        // The text of a `torch.device` will do too.
        let mut builder = slic_host::Engine::builder().device(device.str()?.to_str()?.parse()?);
        let threads = threads.unwrap_or_else(threads::default_count);
        builder = builder.threads(threads);
        if let Some(bytes) = memory_limit {
            builder = builder.memory_limit(bytes);
        }
        if let Some(folder) = scratch_dir {
            builder = builder.scratch_dir(folder);
        }
        let engine = Self { builder, threads, memory_limit, most_kept, siblings: PerProcess::new() };
        engine.siblings(device.py())?;
        Ok(engine)
    }

    fn device(&self, py: Python<'_>) -> Result<String> {
        self.ask(py, |engine| engine.device().to_string())
    }

    fn device_name(&self, py: Python<'_>) -> Result<String> {
        self.ask(py, slic_host::Engine::device_name)
    }

    fn fallback_reason(&self, py: Python<'_>) -> Result<Option<String>> {
        self.ask(py, |engine| engine.fallback_reason().map(str::to_owned))
    }

    fn memory_held(&self, py: Python<'_>) -> Result<u64> {
        Ok(self.siblings(py)?.memory_held())
    }

    fn release_memory(&self, py: Python<'_>) -> Result<()> {
        self.siblings(py)?.idle().clear();
        Ok(())
    }
}

/// The fields of each `Gpu`.
#[pyfunction]
pub fn gpus(py: Python<'_>) -> Result<Vec<Bound<'_, PyDict>>> {
    let describe = |gpu: slic_host::GpuInfo| {
        Ok(crate::summary::fields!(py, device: gpu.device.to_string(), name: gpu.name, memory: gpu.memory,
            compute_capability: gpu.compute_capability, driver_version: gpu.driver_version))
    };
    without_gil(py, || Ok(slic_host::gpus()?))?.into_iter().map(describe).collect()
}
