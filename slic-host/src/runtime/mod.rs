//! Runs kernels and holds their memory, on whichever processor the engine has. It knows nothing of SLIC's stages.
//!
//! | Part | Job |
//! |---|---|
//! | [`Stream`] | Launches kernels in order: on a GPU, over a pretend grid, or as their CPU twins |
//! | [`Bus`] | Copies between the host and the stream's memory |
//! | [`Arena`] | Lays out typed scratch, to add it up or to allocate it |
//! | [`Pool`] | Lends that scratch within a budget, and keeps it for the next job |
//!
//! Kernels see memory as [`Buf`](slic_kernels::Buf)s, which carry no lifetime. Those of a [`Lease`] last as long as it
//! does, and those of the caller's arrays until the call returns, which it does only after a [`Stream::sync`].

mod aligned;
mod allocation;
mod arena;
mod background;
mod bus;
mod cpu;
mod crew;
#[cfg_attr(not(feature = "cuda"), path = "no_cuda.rs")]
pub(crate) mod cuda;
pub(crate) mod host;
#[cfg(target_os = "linux")]
mod linux_memory;
mod pool;
#[cfg(feature = "internals")]
mod pretend;
mod queue;
mod stream;
mod strided;
mod strides;

pub(crate) use aligned::{AlignedVec, SelfAligned};
pub(crate) use allocation::{Allocation, DeviceSpan};
pub(crate) use arena::{Arena, Footprint, HostBuffer};
pub(crate) use background::{Background, may_block};
pub(crate) use bus::Bus;
pub(crate) use cpu::{Cpu, OnCpu, vectorised};
pub(crate) use pool::{Budget, Lease, Pool};
pub(crate) use queue::{ForeignStream, Queue};
pub(crate) use stream::{Launch, MOST_FRAMES, Stream, Tuning};
pub(crate) use strided::Strided;
pub(crate) use strides::Strides;

use slic_kernels::Buf;
use slic_kernels::layouts::OwnLayout;

use crate::Result;

/// All that one job at a time needs of a processor.
pub(crate) struct Runtime {
    /// Before the stream, so that it is dropped first.
    pub pool: Pool,
    pub stream: Stream,
    crew: crew::Crew,
}

impl Runtime {
    pub fn new(stream: Stream) -> Self {
        Self { pool: Pool::default(), stream, crew: crew::Crew::default() }
    }

    /// The same stream and pool, for launches that many frames share. Only a stream with a grid has those.
    pub fn for_frames(&self, frames: u32) -> Self {
        let stream = Stream { gpu: self.stream.gpu.clone(), frames, ..self.stream.cpu_sibling() };
        Self { pool: self.pool.clone(), ..Self::new(stream) }
    }

    /// The same again, where kernels take each frame's layout from these unless they are empty.
    pub fn with_layouts(&self, layouts: Buf<OwnLayout>) -> Self {
        let mut runtime = self.for_frames(self.stream.frames);
        runtime.stream.layouts = layouts;
        runtime
    }

    /// The bytes of scratch that it has on its device.
    pub fn held(&self) -> u64 {
        self.pool.held() + self.crew.held()
    }

    /// Allocates the scratch that `describe` lays out, with any contents.
    pub fn lease<T>(&self, describe: impl Fn(&mut Arena) -> T) -> Result<Lease<T>> {
        self.pool.lease(&self.stream, describe)
    }

    /// Frees all scratch that is not on lease.
    pub fn release(&self) {
        self.pool.release(&self.stream);
        self.crew.dismiss();
    }
}
