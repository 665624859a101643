//! Copies between the host and the GPU.
//!
//! The bus is at its fastest only with pinned memory, and one thread cannot fill that as fast as the bus drains it.
//! So ordinary memory crosses in pieces, which several threads ferry through small pinned buffers.

use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cust::sys;
use rayon::prelude::*;
use slic_kernels::Buf;

use super::context::Owned;
use super::status::Check;
use super::{Memory, Stream, new_stream};
use crate::Result;
use crate::backend::Cpu;
use crate::strided::Strided;

/// Bytes in a piece, at most.
const PIECE: usize = 1 << 20;
const MOST_FERRIES: usize = 12;
/// Up to this size, the driver's own staging is as fast.
const SMALL: usize = 1 << 18;

/// One thread's two pinned buffers, each with its own stream, so that one crosses while the thread copies the other.
pub(super) struct Ferry {
    memory: Memory,
    streams: [Owned<cust::stream::Stream>; 2],
}

impl Ferry {
    fn buffer(&mut self, turn: usize, bytes: usize) -> &mut [u8] {
        assert!(bytes <= PIECE);
        // SAFETY: the memory holds two pieces, and callers wait for a buffer's stream before they use the slice.
        unsafe { std::slice::from_raw_parts_mut(self.memory.start().add(turn % 2 * PIECE), bytes) }
    }

    fn wait(&self, turn: usize) -> Result<()> {
        self.streams[turn % 2].synchronize().check("copy to or from the GPU")
    }
}

/// # Safety
/// `source` must stay valid and unchanged until the stream is synchronised.
unsafe fn send(source: *const u8, target: Buf<u8>, stream: &cust::stream::Stream) -> Result<()> {
    // SAFETY: the caller vouches for the source, and the target is in the device's memory.
    unsafe { sys::cuMemcpyHtoDAsync_v2(target.as_ptr() as u64, source.cast(), target.len(), stream.as_inner()) }
        .check("copy to the GPU")
}

/// # Safety
/// `target` must stay valid and unused until the stream is synchronised.
unsafe fn receive(source: Buf<u8>, target: *mut u8, stream: &cust::stream::Stream) -> Result<()> {
    // SAFETY: the caller vouches for the target, and the source is in the device's memory.
    unsafe { sys::cuMemcpyDtoHAsync_v2(target.cast(), source.as_ptr() as u64, source.len(), stream.as_inner()) }
        .check("copy from the GPU")
}

/// Whether the driver can copy these bytes well by itself.
fn is_direct(bytes: &[u8]) -> bool {
    let pinned = |byte: &u8| {
        let (mut kind, mut attribute) = (0u32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
        let mut value = (&raw mut kind).cast::<c_void>();
        // SAFETY: one attribute is asked for, with a place of its type. An unknown address gives 0.
        unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut value, std::ptr::from_ref(byte) as u64) };
        kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32
    };
    bytes.len() <= SMALL || (pinned(&bytes[0]) && pinned(&bytes[bytes.len() - 1]))
}

impl Stream {
    fn ferries(&self, wanted: usize) -> Result<MutexGuard<'_, Vec<Ferry>>> {
        let mut ferries = self.ferries.lock().unwrap_or_else(PoisonError::into_inner);
        while ferries.len() < wanted {
            let streams = [new_stream(&self.gpu)?, new_stream(&self.gpu)?];
            ferries.push(Ferry { memory: Memory::pinned(&self.gpu, 2 * PIECE)?, streams });
        }
        Ok(ferries)
    }

    /// Gives each of several threads a ferry, and a share of the pieces as it asks for them. It returns when every
    /// ferry's streams are idle.
    fn ferry<P: Send>(
        &self,
        cpu: &Cpu,
        pieces: impl ExactSizeIterator<Item = P> + Send,
        carry: impl Fn(&mut Ferry, &mut dyn Iterator<Item = P>) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = pieces.len().div_ceil(2).min(cpu.threads()).min(MOST_FERRIES);
        let (mut ferries, pieces) = (self.ferries(count)?, Mutex::new(pieces));
        let run = |ferry: &mut Ferry| {
            let _bound = self.gpu.bind()?;
            let carried =
                carry(ferry, &mut std::iter::from_fn(|| pieces.lock().unwrap_or_else(PoisonError::into_inner).next()));
            carried.and(ferry.wait(0)).and(ferry.wait(1))
        };
        match &mut ferries[..count] {
            [only] => run(only),
            several => cpu.install(|| several.par_iter_mut().with_max_len(1).try_for_each(run)),
        }
    }

    pub fn upload(&self, cpu: &Cpu, array: &Strided, offset: usize, target: Buf<u8>) -> Result<()> {
        let _bound = self.gpu.bind()?;
        if let Some(bytes) =
            array.as_bytes().map(|bytes| &bytes[offset..][..target.len()]).filter(|bytes| is_direct(bytes))
        {
            let ferry = &self.ferries(1)?[0];
            // SAFETY: the array is borrowed until the wait is over.
            return unsafe { send(bytes.as_ptr(), target, &ferry.streams[0]) }.and(ferry.wait(0));
        }
        let size = piece_size(target.len());
        self.ferry(cpu, (0..target.len()).step_by(size), |ferry, starts| {
            starts.enumerate().try_for_each(|(turn, start)| {
                let part = target.part(start, size.min(target.len() - start));
                ferry.wait(turn)?;
                array.copy_to(offset + start, ferry.buffer(turn, part.len()));
                // SAFETY: the buffer is not touched again before its stream has been waited for.
                unsafe { send(ferry.buffer(turn, 0).as_ptr(), part, &ferry.streams[turn % 2]) }
            })
        })
    }

    pub fn download(&self, cpu: &Cpu, source: Buf<u8>, target: &mut [u8]) -> Result<()> {
        let _bound = self.gpu.bind()?;
        if is_direct(target) {
            // SAFETY: the target is borrowed until the wait is over.
            return unsafe { receive(source.part(0, target.len()), target.as_mut_ptr(), &self.stream) }
                .and(self.sync());
        }
        self.sync()?;
        let size = piece_size(target.len());
        self.ferry(cpu, target.chunks_mut(size).enumerate(), |ferry, pieces| {
            let mut crossing: Option<&mut [u8]> = None;
            for (turn, next) in pieces.map(Some).chain([None]).enumerate() {
                if let Some((place, piece)) = &next {
                    let buffer = ferry.buffer(turn, piece.len()).as_mut_ptr();
                    // SAFETY: the buffer is not touched again before its stream has been waited for.
                    unsafe { receive(source.part(place * size, piece.len()), buffer, &ferry.streams[turn % 2])? };
                }
                if let Some(piece) = std::mem::replace(&mut crossing, next.map(|(_, piece)| piece)) {
                    ferry.wait(turn + 1)?;
                    piece.copy_from_slice(ferry.buffer(turn + 1, piece.len()));
                }
            }
            Ok(())
        })
    }
}

/// Small copies take small pieces, so that all threads share them.
fn piece_size(bytes: usize) -> usize {
    (bytes / (2 * MOST_FERRIES)).next_power_of_two().clamp(SMALL, PIECE)
}
