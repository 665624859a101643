//! Numbering the chosen items of a sequence in order: count them by chunks, sum the counts, and hand out ranks.

use crate::device::Gpu;
use crate::device::shared::block_scan;
use crate::device::warp::LANES;
use crate::{Buf, Grid, Kernel};

pub const CHUNK: usize = 1024;

/// Chooses items, and takes their ranks.
pub trait Choice: Copy + Send + Sync + 'static {
    fn items(&self) -> usize;

    /// Whether `take` wants the item, and whether it is chosen. Only a wanted item can be chosen.
    fn test(&self, item: usize) -> (bool, bool);

    /// `rank` items before this one are chosen. This may change what `test` says of this item, and of no other.
    fn take(&self, item: usize, rank: u32, chosen: bool);
}

/// Counts each chunk's chosen items or, if `TAKE` is set, ranks the items from the counts that [`Scan`] summed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rank<C, const TAKE: bool> {
    pub choice: C,
    pub counts: Buf<u32>,
}

/// Items that a lane tests before it needs any of the answers.
const AHEAD: usize = 8;

impl<C: Choice, const TAKE: bool> Kernel for Rank<C, TAKE> {
    fn grid(&self) -> Grid {
        Grid::Threads(self.counts.len() * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (chunk, lane, items) = (gpu.warp() as usize, gpu.lane(), self.choice.items());
        if chunk >= self.counts.len() {
            return;
        }
        let mut rank = if TAKE { self.counts.get(chunk) } else { 0 };
        for group in 0..CHUNK / AHEAD / LANES as usize {
            let item = |step: usize| chunk * CHUNK + (group * AHEAD + step) * LANES as usize + lane as usize;
            let mut tests = [(false, false); AHEAD];
            for step in 0..AHEAD {
                if item(step) < items {
                    tests[step] = self.choice.test(item(step));
                }
            }
            for step in 0..AHEAD {
                let ((wanted, chosen), all) = (tests[step], gpu.ballot(tests[step].1));
                if TAKE && wanted {
                    self.choice.take(item(step), rank + (all & ((1 << lane) - 1)).count_ones(), chosen);
                }
                rank += all.count_ones();
            }
        }
        if !TAKE && lane == 0 {
            self.counts.set(chunk, rank);
        }
    }
}

/// Replaces each count by the sum of those before it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scan {
    pub counts: Buf<u32>,
    pub total: Buf<u32>,
}

impl Kernel for Scan {
    fn grid(&self) -> Grid {
        Grid::Blocks { blocks: 1, threads: 512 }
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (mut done, mut total) = (0, 0);
        while done < self.counts.len() {
            let (first, mut counts) = (done + gpu.thread() as usize * AHEAD, [0; AHEAD]);
            for step in 0..AHEAD {
                if first + step < self.counts.len() {
                    counts[step] = self.counts.get(first + step);
                }
            }
            let (mut before, all) = block_scan(gpu, counts.iter().sum());
            for step in 0..AHEAD {
                if first + step < self.counts.len() {
                    self.counts.set(first + step, total + before);
                }
                before += counts[step];
            }
            (done, total) = (done + gpu.block_size() as usize * AHEAD, total + all);
        }
        if gpu.thread() == 0 {
            self.total.set(0, total);
        }
    }
}
