//! What runs the tasks of [block jobs](super::blocks) in one process.

use std::fmt;
use std::sync::Arc;

use crate::drivers::blocks::{Given, Graph, Outcome, Processor, Usage};
use crate::runtime::{Stream, Tuning};
use crate::{Device, EngineBuilder, ErrorKind, Input, Result};

/// The most threads that a GPU's copies gain from.
const COPYING_THREADS: usize = 12;

/// A device and the CPU, which any number of threads may run tasks on.
///
/// Between tasks it keeps what it has room for, until the [`Ticket`](super::blocks::Ticket)s of their parts are dropped.
/// Together the tasks stay within the GPU's free memory. With [`Device::Auto`], one that cannot runs on the CPU.
pub struct Worker {
    cpu: Arc<Processor>,
    gpu: Option<Arc<Processor>>,
    falls_back: bool,
}

impl Worker {
    /// Opens the device of these settings. Their memory limit is for the GPU, and `most_kept` is for the host.
    ///
    /// Unless they give a number of threads, a task takes one on the CPU, and all tasks share some for a GPU's copies.
    ///
    /// # Errors
    /// As for [`EngineBuilder::build`].
    pub fn new(settings: &EngineBuilder, most_kept: Option<u64>) -> Result<Self> {
        let threads = settings.threads.unwrap_or(1);
        // That checks the settings, and finds whether there is a GPU.
        let engine = settings.clone().threads(threads).build()?;
        let gpu = match engine.device() {
            Device::Cuda(index) => {
                let cores = std::thread::available_parallelism().map_or(1, usize::from);
                let threads = settings.threads.unwrap_or(cores.min(COPYING_THREADS));
                Some(Stream::on_cpu(Some(threads), settings.tuning)?.on_gpu(index)?)
            }
            _ => settings.tuning.pretend.then(|| engine.stream().cpu_sibling()),
        };
        let mut cpu = engine.runtime_for_the_host().stream.cpu_sibling();
        cpu.tuning = Tuning { pretend: false, ..cpu.tuning };
        Ok(Self {
            cpu: Processor::new(cpu, most_kept),
            gpu: gpu.map(|gpu| Processor::new(gpu, engine.memory_limit())),
            falls_back: engine.is_auto(),
        })
    }

    /// Where its tasks run if they can.
    pub fn device(&self) -> Device {
        self.gpu.as_ref().unwrap_or(&self.cpu).device()
    }

    /// How it has used that device.
    pub fn usage(&self) -> Usage {
        self.gpu.as_ref().unwrap_or(&self.cpu).usage()
    }

    pub(super) fn run(&self, graph: &Graph, (pass, task): (usize, usize), mut given: Given<'_>) -> Result<Outcome> {
        if let Some(gpu) = self.gpu.as_ref().filter(|_| !graph.is_on_the_cpu(pass)) {
            let falls_back = self.falls_back && !given.arrays.iter().any(Input::is_on_device);
            match graph.run(gpu, (pass, task), &mut given) {
                Err(error) if falls_back && error.kind() == ErrorKind::OutOfMemory => (),
                outcome => return outcome,
            }
        }
        graph.run(&self.cpu, (pass, task), &mut given)
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("device", &self.device()).finish_non_exhaustive()
    }
}
