//! An ordered stream of work on one processor.

use std::ffi::c_void;
use std::sync::Arc;

use slic_kernels::device::warp::LANES;
use slic_kernels::layouts::{self, OwnLayout, WithLayouts};
use slic_kernels::{Buf, Entry, Grid, Kernel, Map, Plain};

use super::{Bus, Cpu, OnCpu, cuda};
use crate::{Device, Error, ErrorKind, Result};

/// Settings that change speed, never results.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tuning {
    pub pretend: bool,
    pub warps_per_block: Option<u32>,
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub oldest_kernels: bool,
    pub vector_level: Option<fearless_simd::Level>,
    /// Whether a kernel that is cut into several launches when its work is long is cut for any work.
    pub short_launches: bool,
    /// Whether the assignment takes its shortcuts wherever it can or nowhere, in place of the estimate of what pays.
    pub prune: Option<bool>,
    /// The number of patches below which the pruned assignment halves them, in place of its own.
    pub few_patches: Option<usize>,
}

/// A kernel's launch.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(any(feature = "cuda", feature = "internals")), allow(dead_code))]
pub(crate) struct Launch {
    pub name: &'static str,
    /// For each frame.
    pub blocks: u32,
    pub frames: u32,
    pub threads: u32,
    pub shared_words: u32,
}

impl Launch {
    pub(super) fn of<K: Kernel>(
        kernel: &K,
        entry: Option<Entry>,
        &Stream { tuning, frames, .. }: &Stream,
    ) -> Result<Self> {
        let missing = || Error::new(ErrorKind::Device, format!("no GPU kernel is {}", std::any::type_name::<K>()));
        let entry = entry.filter(|entry| frames == 1 || entry.takes_frames).ok_or_else(missing)?;
        let name = entry.name;
        let checked = |threads: u32| {
            assert!(threads <= entry.most_threads(), "{name} needs a limit on its registers for {threads} threads");
            assert!(threads / LANES * K::SHARED_WORDS <= MOST_SHARED_WORDS, "{name} has too much shared memory");
            threads
        };
        let size = |fastest| tuning.warps_per_block.map_or(checked(fastest), |warps| warps * LANES);
        let (blocks, threads, shares) = match kernel.grid() {
            Grid::Threads(total) => (total.div_ceil(size(128) as usize) as u32, size(128), false),
            Grid::Warps(blocks) => (blocks, LANES, true),
            Grid::Blocks { blocks, threads } => (blocks, size(threads), true),
            Grid::Exactly { blocks, threads } => (blocks, checked(threads), true),
        };
        let shared_words = u32::from(shares) * threads / LANES * K::SHARED_WORDS;
        Ok(Self { name, blocks, frames, threads, shared_words })
    }
}

/// The shared memory that a block can have on any GPU, in 8-byte words.
const MOST_SHARED_WORDS: u32 = (48 << 10) / 8;
/// The limit of a grid's second index.
pub(crate) const MOST_FRAMES: u32 = 65_535;

pub(crate) struct Stream {
    pub(super) gpu: Option<Arc<cuda::Stream>>,
    pub cpu: Cpu,
    pub tuning: Tuning,
    /// The [frames](slic_kernels::frames) that each launch, fill, read and lease is for.
    pub(super) frames: u32,
    /// Their [own layouts](slic_kernels::layouts), or empty.
    pub(super) layouts: Buf<OwnLayout>,
}

impl Stream {
    pub fn on_cpu(threads: Option<usize>, tuning: Tuning) -> Result<Self> {
        Ok(Self { gpu: None, cpu: Cpu::new(threads, tuning.vector_level)?, tuning, frames: 1, layouts: Buf::EMPTY })
    }

    /// A new stream on the CPU, with this one's threads.
    pub fn cpu_sibling(&self) -> Self {
        Self { gpu: None, cpu: self.cpu.sibling(), tuning: self.tuning, frames: 1, layouts: Buf::EMPTY }
    }

    /// A new stream on a GPU, with this one's threads.
    pub fn on_gpu(&self, index: u32) -> Result<Self> {
        Ok(Self { gpu: Some(Arc::new(cuda::Stream::open(index, self.tuning)?)), ..self.cpu_sibling() })
    }

    pub fn frames(&self) -> u32 {
        self.frames
    }

    pub fn layouts(&self) -> Buf<OwnLayout> {
        self.layouts
    }

    pub fn device(&self) -> Device {
        self.gpu.as_ref().map_or(Device::Cpu, |gpu| gpu.info().device)
    }

    pub fn name(&self) -> String {
        self.gpu.as_ref().map_or_else(|| self.cpu.name(), |gpu| gpu.info().name.clone())
    }

    /// Whether kernels can use host memory.
    pub fn is_host(&self) -> bool {
        self.gpu.is_none()
    }

    /// Whether kernels run in blocks of threads, and not as their CPU twins.
    pub fn has_grid(&self) -> bool {
        self.gpu.is_some() || self.tuning.pretend
    }

    pub fn bus(&self) -> Bus<'_> {
        Bus(self)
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

    /// Runs a kernel that has no twin, on a stream that [has a grid](Stream::has_grid).
    pub fn run_on_grid<K: Kernel>(&self, kernel: K) -> Result<()> {
        self.launch_or(kernel, |_| unreachable!("the plan gives this kernel only to a grid"))
    }

    fn launch_or<K: Kernel>(&self, kernel: K, twin: impl FnOnce(&Cpu)) -> Result<()> {
        if !self.has_grid() {
            twin(&self.cpu);
            return Ok(());
        }
        let with_layouts = layouts::entry::<K>().filter(|_| !self.layouts.is_empty());
        match (Launch::of(&kernel, with_layouts.or(slic_kernels::entry::<K>()), self)?, &self.gpu) {
            (Launch { blocks: 0, .. }, _) => (),
            (launch, Some(gpu)) if with_layouts.is_some() => {
                gpu.launch(launch, &WithLayouts { kernel, layouts: self.layouts })?
            }
            (launch, Some(gpu)) => gpu.launch(launch, &kernel)?,
            #[cfg(feature = "internals")]
            (launch, None) => (0..launch.frames).rev().for_each(|frame| {
                let kernel = slic_kernels::of_frame(kernel, frame).unwrap_or(kernel);
                let kernel = self.layouts.value_of(frame).map_or(kernel, |own| layouts::with_layout(kernel, &own));
                super::pretend::run(launch, &|thread| kernel.run(thread));
            }),
            #[cfg(not(feature = "internals"))]
            (_, None) => twin(&self.cpu),
        }
        Ok(())
    }

    /// Sets every byte.
    pub fn fill<T: Plain>(&self, buffer: Buf<T>, byte: u8) -> Result<()> {
        let buffer = buffer.with_frames(self.frames);
        match &self.gpu {
            _ if buffer.is_empty() => (),
            Some(gpu) => gpu.fill(buffer.bytes(), byte)?,
            None => self.bus().each_piece(buffer.bytes(), |_, piece| piece.fill(byte)),
        }
        Ok(())
    }

    /// Copies between buffers of one length that do not overlap.
    pub fn copy<T: Plain>(&self, source: Buf<T>, target: Buf<T>) -> Result<()> {
        let (source, target) = (source.bytes(), target.bytes());
        assert_eq!(source.len(), target.len());
        match &self.gpu {
            _ if source.is_empty() => (),
            Some(gpu) => gpu.copy(source, target)?,
            None => self.bus().each_piece(target, |offset, piece| {
                self.bus().in_place(source.part(offset, piece.len()), |source| piece.copy_from_slice(source));
            }),
        }
        Ok(())
    }

    /// Waits until all work is done.
    pub fn sync(&self) -> Result<()> {
        self.gpu.as_deref().map_or(Ok(()), cuda::Stream::sync)
    }

    /// Waits for all work when it is dropped. Kernels may be using the caller's arrays, so a call that has any holds
    /// one, and then no error or panic leaves a kernel pending.
    pub fn sync_on_drop(&self) -> impl Drop + '_ {
        struct Guard<'a>(&'a Stream);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                // The next use of the device reports any fault.
                let _ = self.0.sync();
            }
        }
        Guard(self)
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
