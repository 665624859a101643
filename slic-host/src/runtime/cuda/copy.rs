//! Copies between the host and the GPU.
//!
//! The bus is at its fastest only with pinned memory, and one thread cannot fill that as fast as the bus drains it.
//! So ordinary memory crosses in pieces, which several threads pass through small pinned buffers.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use cust::sys;
use rayon::prelude::*;
use slic_kernels::Buf;
use slic_kernels::copy::CopyBytes;

use super::context::{Card, InContext};
use super::status::Check;
use super::{Memory, Stream, new_stream};
use crate::Result;
use crate::runtime::{Cpu, Launch, Strided};

/// Bytes in a piece, at most.
const PIECE: usize = 1 << 20;
const MOST_THREADS: usize = 12;
/// A download is cut into at least this many runs of pieces if it can be, and a run has at most that many pieces.
const LEAST_RUNS: usize = 256;
const LONGEST_RUN: usize = 8;
/// Up to this size, the driver's own staging is as fast.
const SMALL: usize = 1 << 18;
/// Up to this size, one block of threads writes an answer to the host.
const ANSWER: usize = 256;

/// One thread's two pinned buffers, each with its own stream, so that one crosses while the thread copies the other.
pub(super) struct Staging {
    memory: Memory,
    streams: [InContext<cust::stream::Stream>; 2],
}

impl Staging {
    fn new(card: &Arc<Card>) -> Result<Self> {
        Ok(Self { memory: Memory::pinned(card, 2 * PIECE)?, streams: [new_stream(card)?, new_stream(card)?] })
    }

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

/// Whether these bytes are pinned. A context must be current.
fn is_pinned(bytes: &[u8]) -> bool {
    let pinned = |byte: &u8| {
        let (mut kind, mut attribute) = (0u32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
        let mut value = (&raw mut kind).cast::<c_void>();
        // SAFETY: one attribute is asked for, with a place of its type. An unknown address gives 0.
        unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut value, std::ptr::from_ref(byte) as u64) };
        kind == sys::CUmemorytype::CU_MEMORYTYPE_HOST as u32
    };
    bytes.first().is_some_and(pinned) && bytes.last().is_some_and(pinned)
}

/// Whether the driver can copy these bytes well by itself.
fn is_direct(bytes: &[u8]) -> bool {
    bytes.len() <= SMALL || is_pinned(bytes)
}

impl Stream {
    /// Lends `work` staging buffers, and returns when their streams are idle. No lock is held meanwhile, so copies may
    /// run at once, even on one of rayon's threads that takes up another while it waits.
    fn with_staging(&self, work: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
        let (_current, idle) =
            (self.card.make_current()?, || self.staging.lock().unwrap_or_else(PoisonError::into_inner));
        let spare = idle().pop();
        let mut staging = spare.map_or_else(|| Staging::new(&self.card), Ok)?;
        let outcome = work(&mut staging).and(staging.wait(0)).and(staging.wait(1));
        idle().push(staging);
        outcome
    }

    /// Gives each of several threads staging buffers, and a share of the pieces as it asks for them.
    fn share<P: Send>(
        &self,
        cpu: &Cpu,
        pieces: impl ExactSizeIterator<Item = P> + Send,
        carry: impl Fn(&mut Staging, &mut dyn Iterator<Item = P>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (count, pieces) = (pieces.len().div_ceil(2).min(cpu.threads()).min(MOST_THREADS), Mutex::new(pieces));
        let next = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        let run = |_| self.with_staging(|staging| carry(staging, &mut std::iter::from_fn(next)));
        if count == 1 { run(0) } else { cpu.install(|| (0..count).into_par_iter().with_max_len(1).try_for_each(run)) }
    }

    pub fn upload(&self, cpu: &Cpu, array: &Strided, offset: usize, target: Buf<u8>) -> Result<()> {
        let _current = self.card.make_current()?;
        if let Some(bytes) =
            array.as_bytes().map(|bytes| &bytes[offset..][..target.len()]).filter(|bytes| is_direct(bytes))
        {
            // SAFETY: the array is borrowed until the staging's streams are idle.
            return self.with_staging(|staging| unsafe { send(bytes.as_ptr(), target, &staging.streams[0]) });
        }
        let size = piece_size(target.len());
        self.share(cpu, (0..target.len()).step_by(size), |staging, starts| {
            starts.enumerate().try_for_each(|(turn, start)| {
                let part = target.part(start, size.min(target.len() - start));
                staging.wait(turn)?;
                array.copy_to(offset + start, staging.buffer(turn, part.len()));
                // SAFETY: the buffer is not touched again before its stream has been waited for.
                unsafe { send(staging.buffer(turn, 0).as_ptr(), part, &staging.streams[turn % 2]) }
            })
        })
    }

    pub fn is_pinned(&self, bytes: &[u8]) -> Result<bool> {
        let _current = self.card.make_current()?;
        Ok(is_pinned(bytes))
    }

    /// Reads a few bytes by a kernel, once the pending ones are done. A copy would queue behind a download that is under way.
    fn answer(&self, source: Buf<u8>, target: &mut [u8]) -> Result<()> {
        self.with_staging(|staging| {
            // SAFETY: the device can write to pinned memory, which is not touched before the kernel has been waited for.
            let pinned = unsafe { Buf::from_raw(staging.memory.start(), source.len()) };
            let name = slic_kernels::entry::<CopyBytes>().expect("it is a kernel").name;
            let launch = Launch { name, blocks: 1, frames: 1, threads: ANSWER as u32, shared_words: 0 };
            self.launch(launch, &CopyBytes { source, target: pinned })?;
            self.sync()?;
            target.copy_from_slice(staging.buffer(0, source.len()));
            Ok(())
        })
    }

    pub fn download(&self, cpu: &Cpu, source: Buf<u8>, target: &mut [u8], after_kernels: bool) -> Result<()> {
        let (_current, source) = (self.card.make_current()?, source.part(0, target.len()));
        if after_kernels && target.len() <= ANSWER {
            return self.answer(source, target);
        }
        if is_direct(target) {
            // SAFETY: the target is borrowed until the wait is over.
            let mut copy = |stream: &_| unsafe { receive(source, target.as_mut_ptr(), stream) };
            return match after_kernels {
                true => copy(&self.stream).and(self.sync()),
                false => self.with_staging(|staging| copy(&staging.streams[0])),
            };
        } else if after_kernels {
            self.sync()?;
        }
        let size = piece_size(target.len());
        // Threads that fault in the same huge page of a new array would each clear one. So in a long copy, where it does
        // not matter who ends last, a thread takes a run of pieces.
        let run = (target.len() / size / LEAST_RUNS).clamp(1, LONGEST_RUN);
        self.share(cpu, target.chunks_mut(run * size).enumerate(), |staging, runs| {
            let pieces = runs.flat_map(|(place, bytes)| (place * run..).zip(bytes.chunks_mut(size)));
            let mut crossing: Option<&mut [u8]> = None;
            for (turn, next) in pieces.map(Some).chain([None]).enumerate() {
                if let Some((place, piece)) = &next {
                    let buffer = staging.buffer(turn, piece.len()).as_mut_ptr();
                    // SAFETY: the buffer is not touched again before its stream has been waited for.
                    unsafe { receive(source.part(place * size, piece.len()), buffer, &staging.streams[turn % 2])? };
                }
                if let Some(piece) = std::mem::replace(&mut crossing, next.map(|(_, piece)| piece)) {
                    staging.wait(turn + 1)?;
                    piece.copy_from_slice(staging.buffer(turn + 1, piece.len()));
                }
            }
            Ok(())
        })
    }
}

/// Small copies take small pieces, so that all threads share them.
fn piece_size(bytes: usize) -> usize {
    (bytes / (2 * MOST_THREADS)).next_power_of_two().clamp(SMALL, PIECE)
}
