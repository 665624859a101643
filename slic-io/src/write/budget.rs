//! Shares a writer's memory out: a quarter for a band, a quarter for its compressed form, and half for the threads.

use std::io;

use rayon::prelude::*;

/// Beyond this, more memory brings no more speed.
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    bytes: u64,
    /// How often the share for a band is halved.
    halvings: u32,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(32 << 20)
    }
}

impl Budget {
    pub(super) fn new(bytes: u64) -> Self {
        Self { bytes: bytes.min(MAX_BYTES), halvings: 0 }
    }

    /// That of a level of a pyramid. The levels' bands together take one share, and they take turns with the rest.
    pub(super) fn of_level(self, depth: usize) -> Self {
        Self { halvings: depth.min(30) as u32 + 1, ..self }
    }

    /// How much to buffer and compress at a time.
    pub(super) fn band_bytes(self) -> usize {
        self.batch_bytes() >> self.halvings
    }

    /// How much may wait in its compressed form.
    pub(super) fn batch_bytes(self) -> usize {
        self.bytes as usize / 4
    }

    fn workers(self, each: u64) -> usize {
        ((self.bytes / 2 / each) as usize).clamp(1, rayon::current_num_threads())
    }

    /// The most that the threads of `in_parallel` use together.
    pub(super) fn workers_bytes(self, each: u64) -> u64 {
        self.workers(each) as u64 * each
    }

    /// Maps `0..count` in order, on as many threads as may use `each` bytes apiece.
    pub(super) fn in_parallel<T: Send>(
        self,
        count: usize,
        each: u64,
        work: impl Fn(usize) -> io::Result<T> + Send + Sync,
    ) -> io::Result<Vec<T>> {
        let workers = self.workers(each);
        let share = if workers < rayon::current_num_threads() { count.div_ceil(workers) } else { 1 };
        let groups = (0..count.div_ceil(share)).into_par_iter();
        groups.flat_map_iter(|group| (group * share..count.min((group + 1) * share)).map(&work)).collect()
    }
}
