//! When [`Device::Auto`] opens the GPU.
//!
//! Opening it takes 0.3 s, and compiling a job's kernels up to 1.7 s more if the driver has not cached them. Labels are the
//! same on both devices, so work stays on the CPU until all that the process has done there, with the job at hand, comes
//! to about that. The work is estimated from sizes and never timed, so a program makes the same choices in every run.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[cfg(doc)]
use crate::Device;
use crate::runtime::{Runtime, Stream, cuda};
use crate::{Completed, Mode, Result};

/// The CPU's time that pays for a GPU, in nanoseconds.
const OPENING_NS: u64 = 800_000_000;
/// One thread's time to assign a voxel of up to four channels, in nanoseconds. `tomo` takes 14.9 s on one Xeon core.
const VOXEL_NS: f64 = 8.0;
/// All but the iterations take about as long as this many of them.
const OTHER_STEPS: f64 = 4.0;
/// A table of regions and their graph take about as long as this many iterations.
const REGION_STEPS: f64 = 4.0;
/// Exact mode, and refinement, take about this many times as long as a plain job.
const SLOW_FACTOR: f64 = 3.0;

const TOO_LITTLE_WORK: &str = "the work so far is too little to pay for opening a GPU";

/// The work that has waited for a GPU on the CPU, since one was last opened.
static DEFERRED_NS: AtomicU64 = AtomicU64::new(0);

/// An estimate of one thread's time, in nanoseconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work(f64);

impl Work {
    /// That of so many steps over some samples, each of which is like an assignment.
    fn of_steps(steps: f64, voxels: f64, channels: usize) -> Self {
        Self(VOXEL_NS * steps * voxels * (channels as f64 / 4.0).max(1.0))
    }

    /// That of segmenting an image of this shape.
    pub fn of_job(completed: &Completed, shape: &[usize]) -> Self {
        let options = &completed.options;
        let voxels = completed.label_shape.iter().map(|&len| len as f64).product();
        let channels = completed.channel_axis.map_or(1, |axis| shape[axis]);
        let factor = if options.refine || options.mode == Mode::Exact { SLOW_FACTOR } else { 1.0 };
        Self::of_steps(factor * (options.iterations() as f64 + OTHER_STEPS), voxels, channels)
    }

    /// That of the usual steps on the regions of labels of this shape.
    pub fn of_regions(shape: &[usize]) -> Self {
        Self::of_steps(REGION_STEPS, shape.iter().map(|&len| len as f64).product(), 1)
    }

    fn on_threads(self, threads: usize) -> u64 {
        ((self.0 / threads as f64) as u64).min(OPENING_NS)
    }
}

impl std::iter::Sum for Work {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(parts.map(|part| part.0).sum())
    }
}

/// The first GPU, which is opened when it is first needed. It keeps the reason if it cannot be.
#[derive(Default)]
pub(super) struct LazyGpu(OnceLock<std::result::Result<Runtime, String>>);

impl LazyGpu {
    /// The GPU, if it has been opened.
    pub fn opened(&self) -> Option<&Runtime> {
        self.0.get()?.as_ref().ok()
    }

    /// The GPU, if it can be opened. The CPU's runtime lends it its threads, and gives up its memory.
    pub fn open(&self, cpu: &Runtime) -> Option<&Runtime> {
        let open = || {
            let stream = cpu.stream.on_gpu(0).map_err(|error| error.to_string())?;
            DEFERRED_NS.store(0, Relaxed);
            cpu.release();
            Ok(Runtime::new(stream))
        };
        self.0.get_or_init(open).as_ref().ok()
    }

    /// Whether it is better left unopened for this work.
    pub fn can_wait(&self, cpu: &Stream, work: Work) -> bool {
        let total = DEFERRED_NS.load(Relaxed) + work.on_threads(cpu.cpu.threads());
        self.0.get().is_none() && total < OPENING_NS && !cuda::opens_at_once()
    }

    /// Counts work that the CPU does, if the GPU has not been tried yet.
    pub fn defer(&self, cpu: &Stream, work: Work) {
        if self.0.get().is_none() {
            DEFERRED_NS.fetch_add(work.on_threads(cpu.cpu.threads()), Relaxed);
        }
    }

    /// Why it is not in use, if it is not.
    pub fn reason(&self) -> Option<&str> {
        match self.0.get() {
            None => Some(TOO_LITTLE_WORK),
            Some(Ok(_)) => None,
            Some(Err(reason)) => Some(reason),
        }
    }

    /// The same GPU in the same state, for another engine.
    pub fn sibling(&self) -> Result<Self> {
        Ok(Self(match self.0.get() {
            None => OnceLock::new(),
            Some(Ok(runtime)) => Ok(Runtime::new(runtime.stream.on_gpu(0)?)).into(),
            Some(Err(reason)) => Err(reason.clone()).into(),
        }))
    }
}
