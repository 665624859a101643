//! Runs kernels and moves memory, on whichever processor the engine has. The pipeline is written once on top of this.
//!
//! Kernels see memory as [`Buf`]s, which carry no lifetime. Those of the pool last until their name is asked for with
//! a larger size or the pool is released, and those of the caller's arrays until the job returns, which it does only
//! after a [`Queue::sync`].

mod cpu;
#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
pub(crate) mod cuda;
pub(crate) mod host;
mod pool;
#[cfg(feature = "internals")]
mod pretend;
mod transfer;

use std::ffi::c_void;
use std::sync::Mutex;

use slic_kernels::device::warp::LANES;
use slic_kernels::rank::{CHUNK, Choice, Rank, Scan};
use slic_kernels::{Buf, Grid, Kernel, Map};

pub(crate) use cpu::{Cpu, OnCpu, Vectors, vectorised};
pub(crate) use pool::{Block, DeviceSpan};

use crate::{Device, Error, ErrorKind, Result};

/// Whether this thread may wait for another that needs rayon's threads. One of those threads may not: all of them
/// could be doing the same.
pub(crate) fn may_block() -> bool {
    rayon::current_thread_index().is_none()
}

/// Settings that change speed, never results.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tuning {
    pub pretend: bool,
    pub warps_per_block: Option<u32>,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub oldest_kernels: bool,
    pub vector_level: Option<fearless_simd::Level>,
}

/// A kernel's launch.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(any(feature = "cuda", feature = "internals")), allow(dead_code))]
pub(crate) struct Launch {
    pub name: &'static str,
    pub blocks: u32,
    pub threads: u32,
    pub shared_words: u32,
}

impl Launch {
    fn of<K: Kernel>(kernel: &K, tuning: Tuning) -> Result<Self> {
        let missing = || Error::new(ErrorKind::Device, format!("no GPU kernel is {}", std::any::type_name::<K>()));
        let name = slic_kernels::entry_name::<K>().ok_or_else(missing)?;
        let size = |fastest| tuning.warps_per_block.map_or(fastest, |warps| warps * LANES);
        let (blocks, threads, shares) = match kernel.grid() {
            Grid::Threads(total) => (total.div_ceil(size(128) as usize) as u32, size(128), false),
            Grid::Warps(blocks) => (blocks, LANES, true),
            Grid::Blocks { blocks, threads } => (blocks, size(threads), true),
        };
        let shared_words = u32::from(shares) * threads / LANES * slic_kernels::device::shared::WORDS_PER_WARP;
        Ok(Self { name, blocks, threads, shared_words })
    }
}

/// An ordered stream of work on one processor, and its buffers.
pub(crate) struct Queue {
    /// Before `gpu`, so that it is dropped first.
    pool: Mutex<pool::Pool>,
    gpu: Option<cuda::Stream>,
    cpu: Cpu,
    tuning: Tuning,
}

impl Queue {
    pub fn on_cpu(threads: Option<usize>, tuning: Tuning) -> Result<Self> {
        Ok(Self { pool: Mutex::default(), gpu: None, cpu: Cpu::new(threads, tuning.vector_level)?, tuning })
    }

    /// A new queue on the CPU, with this one's threads.
    pub fn cpu_sibling(&self) -> Self {
        Self { pool: Mutex::default(), gpu: None, cpu: self.cpu.sibling(), tuning: self.tuning }
    }

    /// A new queue on a GPU, with this one's threads.
    pub fn on_gpu(&self, index: u32) -> Result<Self> {
        Ok(Self { gpu: Some(cuda::Stream::open(index, self.tuning)?), ..self.cpu_sibling() })
    }

    pub fn device(&self) -> Device {
        self.gpu.as_ref().map_or(Device::Cpu, |gpu| gpu.info().device)
    }

    pub fn name(&self) -> String {
        self.gpu.as_ref().map_or_else(|| self.cpu.name(), |gpu| gpu.info().name.clone())
    }

    pub fn cpu(&self) -> &Cpu {
        &self.cpu
    }

    /// Whether kernels can use host memory.
    pub fn is_host(&self) -> bool {
        self.gpu.is_none()
    }

    /// Whether kernels run in blocks of threads, and not as their CPU twins.
    pub fn has_grid(&self) -> bool {
        self.gpu.is_some() || self.tuning.pretend
    }

    /// Runs a kernel whose items are independent.
    pub fn map<K: Map>(&self, kernel: K) -> Result<()> {
        // A thread's own copy of the arguments stays in registers.
        self.launch_or(kernel, |cpu| cpu.each_range(kernel.items(), 1024, |items| { kernel }.map(items)))
    }

    /// Runs a kernel, or on the CPU its twin.
    pub fn run<K: Kernel + OnCpu>(&self, kernel: K) -> Result<()> {
        self.launch_or(kernel, |cpu| kernel.on_cpu(cpu))
    }

    fn launch_or<K: Kernel>(&self, kernel: K, twin: impl FnOnce(&Cpu)) -> Result<()> {
        if !self.has_grid() {
            twin(&self.cpu);
            return Ok(());
        }
        match (Launch::of(&kernel, self.tuning)?, &self.gpu) {
            (Launch { blocks: 0, .. }, _) => (),
            (launch, Some(gpu)) => gpu.launch(launch, &kernel)?,
            #[cfg(feature = "internals")]
            (launch, None) => pretend::run(launch, &|thread| kernel.run(thread)),
            #[cfg(not(feature = "internals"))]
            (_, None) => twin(&self.cpu),
        }
        Ok(())
    }

    /// Counts the chosen items into `total`, and returns what [`Queue::rank`] needs.
    pub fn count(&self, choice: impl Choice, total: Buf<u32>) -> Result<Buf<u32>> {
        let counts = self.buffer("chunk counts", choice.items().div_ceil(CHUNK))?;
        self.run(Rank::<_, false> { choice, counts })?;
        self.run(Scan { counts, total })?;
        Ok(counts)
    }

    /// Hands out the ranks that the last [`Queue::count`] prepared.
    pub fn rank(&self, choice: impl Choice, counts: Buf<u32>) -> Result<()> {
        self.run(Rank::<_, true> { choice, counts })
    }

    /// Ranks the chosen items, and returns their number.
    pub fn enumerate(&self, choice: impl Choice) -> Result<u32> {
        let total = self.buffer("total", 1)?;
        self.rank(choice, self.count(choice, total)?)?;
        Ok(self.read(total)?[0])
    }

    /// Waits until all work is done.
    pub fn sync(&self) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), cuda::Stream::sync)
    }

    /// Makes later work wait for the work that is now in another stream.
    ///
    /// # Safety
    /// `stream` must be null or a live `CUstream` of this GPU's primary context.
    pub unsafe fn wait_for(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller vouches for the stream.
        self.gpu.as_ref().map_or(Ok(()), |gpu| unsafe { gpu.wait_for(stream) })
    }
}
