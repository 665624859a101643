//! What a processor keeps from task to task. All of it can be made again from what a task is given, or be
//! [moved to the host](super::deferred).

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use slic_kernels::Buf;

use super::deferred::Deferred;
use crate::runtime::{Allocation, Stream};
use crate::{ErrorKind, Result};

/// A buffer is a multiple of this share of a power of two, so that the next iteration's part fits the last one's.
const SIZE_STEPS: u64 = 16;

/// What is kept for a part.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content {
    /// A copy of its body.
    Body,
    /// Its block's chunk of one of the job's arrays.
    Chunk(usize),
    /// The features of its block's core.
    Features,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Stock {
    /// The bytes of all buffers, spare or not.
    held: AtomicU64,
    /// A GPU's allocations that wait for another buffer, with their sizes. To free one waits for all that GPU's kernels.
    spare: Mutex<Vec<(u64, Allocation)>>,
}

/// Memory that outlasts a task. Each task that uses it holds it until its kernels are done.
pub(super) struct Buffer {
    pub words: Buf<u64>,
    memory: Option<(u64, Allocation)>,
    is_reused: bool,
    stock: Arc<Stock>,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match self.memory.take() {
            Some(memory) if self.is_reused => lock(&self.stock.spare).push(memory),
            Some((bytes, _)) => drop(self.stock.held.fetch_sub(bytes, Relaxed)),
            None => (),
        }
    }
}

/// Nothing is given up to keep something else. Every pass visits all blocks, so that would lose each before its next use.
#[derive(Default)]
pub(super) struct Keep {
    /// By the numbers of their tickets.
    buffers: Mutex<HashMap<u64, HashMap<Content, Arc<Buffer>>>>,
    /// The bodies among them that may be nowhere else.
    deferred: Mutex<HashMap<u64, Arc<Deferred>>>,
    stock: Arc<Stock>,
}

impl Keep {
    pub fn held(&self) -> u64 {
        self.stock.held.load(Relaxed)
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.buffers).is_empty()
    }

    /// A buffer of so many words, unless all together would then have more than `most` bytes.
    pub fn allocate(&self, stream: &Stream, words: usize, most: u64) -> Result<Option<Arc<Buffer>>> {
        let wanted = (words * size_of::<u64>()) as u64;
        let bytes = wanted.next_multiple_of(wanted.next_power_of_two().div_ceil(SIZE_STEPS));
        let spare = {
            let mut spare = lock(&self.stock.spare);
            spare.iter().position(|&(size, _)| size == bytes).map(|place| spare.swap_remove(place).1)
        };
        let Some(memory) = spare.map_or_else(|| self.new_memory(stream, bytes, most), |memory| Ok(Some(memory)))?
        else {
            return Ok(None);
        };
        let words = memory.span().buffer(stream, words)?;
        let memory = Some((bytes, memory));
        Ok(Some(Arc::new(Buffer { words, memory, is_reused: stream.has_grid(), stock: self.stock.clone() })))
    }

    fn new_memory(&self, stream: &Stream, bytes: u64, most: u64) -> Result<Option<Allocation>> {
        let more = |held: u64| Some(held + bytes).filter(|&held| held <= most);
        let reserve = || self.stock.held.fetch_update(Relaxed, Relaxed, more).is_ok();
        if !reserve() {
            self.free_spare();
            if !reserve() {
                return Ok(None);
            }
        }
        Allocation::on_device(stream, bytes as usize).map(Some).or_else(|error| {
            self.stock.held.fetch_sub(bytes, Relaxed);
            if error.kind() == ErrorKind::OutOfMemory { Ok(None) } else { Err(error) }
        })
    }

    pub fn get(&self, ticket: u64, content: Content) -> Option<Arc<Buffer>> {
        lock(&self.buffers).get(&ticket)?.get(&content).cloned()
    }

    /// No kernel may be writing to the buffer.
    pub fn insert(&self, ticket: u64, content: Content, buffer: Arc<Buffer>) {
        lock(&self.buffers).entry(ticket).or_default().insert(content, buffer);
    }

    pub fn remove(&self, ticket: u64, content: Content) {
        if let Some(buffers) = lock(&self.buffers).get_mut(&ticket) {
            buffers.remove(&content);
        }
    }

    pub fn add_deferred(&self, ticket: u64, body: Arc<Deferred>) {
        lock(&self.deferred).insert(ticket, body);
    }

    pub fn deferred(&self) -> Vec<Arc<Deferred>> {
        lock(&self.deferred).values().cloned().collect()
    }

    pub fn forget(&self, ticket: u64) {
        lock(&self.deferred).remove(&ticket);
        let buffers = lock(&self.buffers).remove(&ticket);
        drop(buffers);
    }

    pub fn free_spare(&self) {
        let spare = std::mem::take(&mut *lock(&self.stock.spare));
        let bytes = spare.into_iter().map(|(bytes, _)| bytes).sum();
        self.stock.held.fetch_sub(bytes, Relaxed);
    }

    /// The deferred bodies must have moved to the host.
    pub fn clear(&self) {
        lock(&self.deferred).clear();
        lock(&self.buffers).clear();
        self.free_spare();
    }
}
