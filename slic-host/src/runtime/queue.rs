//! Work in a stream of the engine's, or in one of the caller's.

use slic_kernels::{Buf, Map, Plain};

use super::{Arena, DeviceSpan, Footprint, Launch, Stream};
use crate::{Error, Result};

/// A CUDA stream of the caller's, with scratch that is valid in that stream's order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ForeignStream {
    handle: usize,
    scratch: DeviceSpan,
    scratch_bytes: u64,
}

impl ForeignStream {
    /// # Safety
    /// For as long as this is used, `handle` must be null or a live `CUstream` of the primary context of the GPU that it is
    /// used with. There `scratch` must have so many bytes, which no work outside that stream uses.
    pub unsafe fn new(handle: usize, scratch: u64, scratch_bytes: u64) -> Self {
        Self { handle, scratch: DeviceSpan::foreign(scratch), scratch_bytes }
    }

    /// Lays out scratch in the caller's memory.
    pub fn scratch<T>(&self, stream: &Stream, describe: impl Fn(&mut Arena) -> T) -> Result<T> {
        let needed = Footprint::of(&describe).device;
        if needed > self.scratch_bytes {
            return Err(Error::input(format!("the scratch has {} bytes, but needs {needed}", self.scratch_bytes)));
        }
        let start = self.scratch.buffer::<u8>(stream, needed as usize)?.as_ptr();
        if !start.addr().is_multiple_of(64) {
            return Err(Error::input(format!("the scratch at {start:p} is not aligned to 64 bytes")));
        }
        // SAFETY: the memory is aligned and large enough, and `new`'s caller keeps it valid.
        Ok(describe(&mut unsafe { Arena::over(start, needed, 1) }))
    }
}

/// Where kernels are launched.
#[derive(Clone, Copy)]
pub(crate) struct Queue<'a> {
    pub stream: &'a Stream,
    /// It takes the place of `stream` on a GPU.
    pub foreign: Option<ForeignStream>,
}

impl Queue<'_> {
    pub fn map<K: Map>(&self, kernel: K) -> Result<()> {
        let (Some(gpu), Some(foreign)) = (&self.stream.gpu, self.foreign) else { return self.stream.map(kernel) };
        match Launch::of(&kernel, slic_kernels::entry::<K>(), self.stream)? {
            Launch { blocks: 0, .. } => Ok(()),
            // SAFETY: the maker of the foreign stream vouches for its handle.
            launch => unsafe { gpu.launch_in(foreign.handle, launch, &kernel) },
        }
    }

    /// Sets every byte to 0.
    pub fn clear<T: Plain>(&self, buffer: Buf<T>) -> Result<()> {
        match (&self.stream.gpu, self.foreign) {
            // SAFETY: as in `map`.
            (Some(gpu), Some(foreign)) if !buffer.is_empty() => unsafe { gpu.clear_in(foreign.handle, buffer.bytes()) },
            _ => self.stream.fill(buffer, 0),
        }
    }
}
