//! Typed scratch, from one description that both adds it up and allocates it.
//!
//! A description is a function that builds a struct of buffers from an [`Arena`], and does nothing else. The planner
//! runs it with [`Footprint::of`] to learn its size, and the [`Pool`](super::Pool) runs it again over real memory.

use std::ops::Add;

use slic_kernels::{Buf, Plain};

use super::{Stream, host};
use crate::Result;

/// Bytes of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Footprint {
    /// What kernels use.
    pub device: u64,
    /// What only the host uses.
    pub host: u64,
}

impl Footprint {
    pub fn of<T>(describe: impl FnOnce(&mut Arena) -> T) -> Self {
        Self::of_frames(1, describe)
    }

    pub(super) fn of_frames<T>(frames: u32, describe: impl FnOnce(&mut Arena) -> T) -> Self {
        let mut arena = Arena { start: None, taken: Self::default(), frames };
        describe(&mut arena);
        arena.taken
    }

    /// That of two things that are never held at once.
    pub fn or(self, other: Self, stream: &Stream) -> Self {
        let each = Self { device: self.device.max(other.device), host: self.host.max(other.host) };
        if stream.is_host() { std::cmp::max_by_key(self, other, |part| part.charge(stream)) } else { each }
    }

    /// What it takes of the device's memory. The CPU's is the host's.
    pub fn charge(self, stream: &Stream) -> u64 {
        self.device.saturating_add(if stream.is_host() { self.host } else { 0 })
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { device: self.device.saturating_add(other.device), host: self.host.saturating_add(other.host) }
    }
}

pub(crate) struct Arena {
    /// The memory and its size, unless the arena only adds up.
    start: Option<(*mut u8, u64)>,
    taken: Footprint,
    /// Each buffer is there once for each of these.
    frames: u32,
}

impl Arena {
    /// # Safety
    /// `start` must be aligned to 64 bytes, and be valid for `bytes` bytes for as long as the buffers are used.
    pub(super) unsafe fn over(start: *mut u8, bytes: u64, frames: u32) -> Self {
        Self { start: Some((start, bytes)), taken: Footprint::default(), frames }
    }

    /// A buffer for kernels, with any contents.
    pub fn buffer<T: Plain>(&mut self, len: usize) -> Buf<T> {
        let len = len.saturating_mul(self.frames as usize);
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        // A warp reads a large buffer in whole memory transactions. Small ones are packed, to spare small limits.
        let align = if bytes >= 1 << 14 { 256 } else { align_of::<T>().max(8) as u64 };
        let offset = if len == 0 { self.taken.device } else { self.taken.device.next_multiple_of(align) };
        self.taken.device = offset.saturating_add(bytes).min(u64::MAX / 2);
        let Some((start, size)) = self.start.filter(|_| len > 0) else { return Buf::EMPTY };
        assert!(self.taken.device <= size, "a description of scratch gave two sizes");
        // SAFETY: the buffer lies in the arena's memory, apart from the others, and any bytes make a plain value.
        // Kernels keep their writes apart or atomic, which the tests check on the pretend grid and on a GPU.
        unsafe { Buf::from_raw(start.wrapping_add(offset as usize).cast(), len) }.first_of(self.frames)
    }

    /// A buffer that only some jobs need, and that is empty in the others.
    pub fn buffer_if<T: Plain>(&mut self, needed: bool, len: usize) -> Buf<T> {
        self.buffer(if needed { len } else { 0 })
    }

    pub fn host_buffer(&mut self, bytes: usize) -> HostBuffer {
        self.count_host(bytes as u64);
        HostBuffer { bytes, memory: None }
    }

    /// Counts host memory that is allocated elsewhere, such as a source's own.
    pub fn count_host(&mut self, bytes: u64) {
        self.taken.host = self.taken.host.saturating_add(bytes);
    }
}

/// Host memory that is allocated when it is first used.
#[derive(Default)]
pub(crate) struct HostBuffer {
    bytes: usize,
    memory: Option<host::Memory>,
}

impl HostBuffer {
    pub fn len(&self) -> usize {
        self.bytes
    }

    /// The bytes, which are aligned for any sample.
    pub fn get(&mut self) -> Result<&mut [u8]> {
        let memory = match &mut self.memory {
            Some(memory) => memory,
            none => none.insert(host::Memory::zeroed(self.bytes)?),
        };
        Ok(memory.bytes_mut())
    }
}
