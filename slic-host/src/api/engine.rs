//! The reusable engine.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use super::auto::{LazyGpu, Work};
use crate::drivers::Resources;
use crate::runtime::{Cpu, Runtime, Stream, Tuning};
use crate::{Device, Error, Input, Job, Options, Result};

/// The most threads that an engine takes.
const MAX_THREADS: usize = 1024;

/// Sets up an [`Engine`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct EngineBuilder {
    device: Device,
    pub(super) threads: Option<usize>,
    resources: Resources,
    pub(crate) tuning: Tuning,
}

impl EngineBuilder {
    /// Where to run. The default is [`Device::Auto`].
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
    }

    /// How many CPU threads to use. The default is rayon's current pool, which has one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The most working memory that a job may use, on the host and on the device each, in bytes. A larger job runs by
    /// slabs, with the same labels. The caller's own arrays do not count. The default is whatever is free.
    pub fn memory_limit(mut self, bytes: u64) -> Self {
        self.resources.memory_limit = Some(bytes);
        self
    }

    /// Where to put the scratch files that some jobs need when they run by slabs. They are gone when the job ends.
    /// The default is the system's temporary folder.
    pub fn scratch_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.resources.scratch_dir = Some(folder.into());
        self
    }

    /// Opens the device, unless that is [`Device::Auto`].
    ///
    /// # Errors
    /// If the GPU that was asked for cannot be used, or the number of threads is not from 1 to 1024.
    pub fn build(self) -> Result<Engine> {
        if let Some(threads) = self.threads.filter(|threads| !(1..=MAX_THREADS).contains(threads)) {
            return Err(Error::option("threads", threads, format_args!("from 1 to {MAX_THREADS}")));
        }
        let cpu = Stream::on_cpu(self.threads, self.tuning)?;
        let stream = match self.device {
            Device::Cpu | Device::Auto => cpu,
            Device::Cuda(index) => cpu.on_gpu(index)?,
        };
        let auto = (self.device == Device::Auto).then(LazyGpu::default);
        Ok(Engine { runtime: Runtime::new(stream), auto, resources: self.resources })
    }
}

/// Keeps a device's context, kernels and buffers from one job to the next.
///
/// It can move between threads, any number can exist at once, and it leaves the calling thread's current CUDA context
/// as it found it.
///
/// ```
/// # use slic_host::{Engine, Options, ndarray::Array2};
/// # let frames = [Array2::<u8>::zeros((48, 64))];
/// let mut engine = Engine::builder().build()?;
/// let (options, mut labels) = (Options::new().n_segments(12), Array2::zeros((48, 64)));
/// for frame in &frames {
///     let summary = engine.job(frame, &options).run_into(&mut labels)?;
///     assert_eq!(summary.count(), 12);
/// }
/// # Ok::<(), slic_host::Error>(())
/// ```
///
/// # Threads
/// An engine runs one job at a time. Threads can share one in a mutex, which holds one job's memory, or take a
/// [`sibling`](Self::sibling) each, so that their jobs overlap.
/// ```
/// use std::{sync::Mutex, thread};
/// use slic_host::{Device, Engine, Options, ndarray::Array2};
///
/// let images = vec![Array2::<u8>::zeros((48, 64)); 3];
/// let options = &Options::new().n_segments(12);
/// let shared = &Mutex::new(Engine::new(Device::Auto)?);
/// thread::scope(|scope| {
///     for image in &images {
///         scope.spawn(move || {
///             let in_turn = shared.lock().unwrap().job(image, options).run().unwrap();
///
///             let mut own = shared.lock().unwrap().sibling().unwrap();
///             assert_eq!(own.job(image, options).run().unwrap().labels(), in_turn.labels());
///         });
///     }
/// });
/// # Ok::<(), slic_host::Error>(())
/// ```
pub struct Engine {
    /// That of the device that was asked for. For [`Device::Auto`] it is the CPU's.
    runtime: Runtime,
    auto: Option<LazyGpu>,
    pub(crate) resources: Resources,
}

impl Engine {
    /// Starts to set up an engine.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    /// An engine with the default settings on a device.
    ///
    /// # Errors
    /// If the GPU that was asked for cannot be used.
    pub fn new(device: Device) -> Result<Self> {
        Self::builder().device(device).build()
    }

    /// Where the engine runs. It is never [`Device::Auto`]: to answer for that, it opens the GPU, on which all later jobs
    /// then run.
    pub fn device(&self) -> Device {
        self.stream().device()
    }

    /// Where the engine has run so far. For [`Device::Auto`] that is the CPU until the GPU has been opened.
    pub fn device_in_use(&self) -> Device {
        self.runtime_in_use().stream.device()
    }

    /// Where the [regions](Self::regions) or the [components](Self::components) of a host array of this shape are found.
    /// [`Device::Auto`] opens the GPU if that work pays for it, or if there is a memory limit, which holds for the host
    /// and the GPU each.
    pub fn device_for_regions(&self, shape: &[usize]) -> Device {
        if self.memory_limit().is_none() && self.defers(Work::of_regions(shape)) {
            return self.device_in_use();
        }
        self.device()
    }

    /// The name of its [`device`](Self::device), which for the CPU is [`cpu_name`](Self::cpu_name).
    pub fn device_name(&self) -> String {
        self.stream().name()
    }

    /// The CPU's thread count and vector instructions.
    pub fn cpu_name(&self) -> String {
        self.cpu().name()
    }

    /// Why [`Device::Auto`] cannot use a GPU, if it cannot. It tries to open one, as [`device`](Self::device) does.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.runtime();
        self.reason_for_the_cpu()
    }

    /// The limit that [`EngineBuilder::memory_limit`] set.
    pub fn memory_limit(&self) -> Option<u64> {
        self.resources.memory_limit
    }

    /// The folder that [`EngineBuilder::scratch_dir`] set.
    pub fn scratch_dir(&self) -> Option<&Path> {
        self.resources.scratch_dir.as_deref()
    }

    /// Says how many bytes of the host's memory the caller holds beside the engine. Later jobs and regions leave that
    /// much of the memory limit free, and count it in the least limit that they name. The default is 0.
    pub fn set_memory_beside(&mut self, bytes: u64) {
        self.resources.reserved = bytes;
    }

    /// The bytes of working memory that the engine holds on its device.
    pub fn memory_held(&self) -> u64 {
        self.runtime_in_use().held()
    }

    /// Frees the working memory. The next job allocates it again.
    pub fn release_memory(&mut self) {
        self.runtime_in_use().release();
    }

    /// Starts to describe a segmentation of an image. The job keeps a copy of the options.
    pub fn job<'a>(&'a mut self, image: impl Into<Input<'a>>, options: &Options) -> Job<'a> {
        Job::new(self, None, image.into(), Cow::Owned(options.clone()))
    }

    /// An engine with the same device, threads and settings, and with no buffers yet.
    ///
    /// # Errors
    /// If the GPU cannot make another stream.
    pub fn sibling(&self) -> Result<Self> {
        let stream = match self.runtime.stream.device() {
            Device::Cuda(index) => self.runtime.stream.on_gpu(index)?,
            _ => self.runtime.stream.cpu_sibling(),
        };
        let auto = self.auto.as_ref().map(LazyGpu::sibling).transpose()?;
        Ok(Self { runtime: Runtime::new(stream), auto, resources: self.resources.clone() })
    }

    pub(crate) fn is_auto(&self) -> bool {
        self.auto.is_some()
    }

    /// That of its [`device`](Self::device).
    pub(crate) fn runtime(&self) -> &Runtime {
        self.auto.as_ref().and_then(|gpu| gpu.open(&self.runtime)).unwrap_or(&self.runtime)
    }

    /// The CPU's for [`Device::Auto`], and else that of its device.
    pub(crate) fn runtime_for_the_host(&self) -> &Runtime {
        &self.runtime
    }

    /// That of its [`device_in_use`](Self::device_in_use).
    pub(crate) fn runtime_in_use(&self) -> &Runtime {
        self.auto.as_ref().and_then(LazyGpu::opened).unwrap_or(&self.runtime)
    }

    /// That of a device on which it has run.
    pub(crate) fn runtime_on(&self, device: Device) -> &Runtime {
        if device == self.runtime.stream.device() { &self.runtime } else { self.runtime() }
    }

    /// Whether [`Device::Auto`] does this work on the CPU without trying the GPU.
    pub(crate) fn defers(&self, work: Work) -> bool {
        self.auto.as_ref().is_some_and(|gpu| gpu.can_wait(&self.runtime.stream, work))
    }

    /// Counts work towards opening the GPU.
    pub(crate) fn count(&self, work: Work) {
        if let Some(gpu) = &self.auto {
            gpu.defer(&self.runtime.stream, work);
        }
    }

    /// Why [`Device::Auto`] has run on the CPU so far, if it has.
    pub(crate) fn reason_for_the_cpu(&self) -> Option<&str> {
        self.auto.as_ref()?.reason()
    }

    pub(crate) fn cpu(&self) -> &Cpu {
        &self.runtime.stream.cpu
    }

    pub(crate) fn stream(&self) -> &Stream {
        &self.runtime().stream
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine").field("device", &self.device_in_use()).finish_non_exhaustive()
    }
}
