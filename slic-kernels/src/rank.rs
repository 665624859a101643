//! Numbering the chosen items of a sequence in order: count them by chunks, sum the counts, and hand out ranks.

use crate::device::Gpu;
use crate::device::shared::{block_scan, warp_scan};
use crate::device::warp::LANES;
use crate::members::{Members, WARP_ITEMS};
use crate::{Buf, Grid, Kernel};

pub const CHUNK: usize = WARP_ITEMS;

/// Chooses items, and takes their ranks.
pub trait Choice: Copy + Send + Sync + 'static {
    fn items(&self) -> usize;

    /// The only items that `take` can want, if those are known.
    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        None
    }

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

impl<C: Choice, const TAKE: bool> Rank<C, TAKE> {
    /// Takes one tested item of each lane. `rank` is that of the first lane's, and moves past the last's.
    #[inline(always)]
    fn step(&self, gpu: &impl Gpu, item: usize, (wanted, chosen): (bool, bool), rank: &mut u32) {
        let all = gpu.ballot(chosen);
        if TAKE && wanted {
            self.choice.take(item, *rank + (all & ((1 << gpu.lane()) - 1)).count_ones(), chosen);
        }
        *rank += all.count_ones();
    }

    /// Tests every item of a chunk.
    #[inline(always)]
    fn sweep(&self, gpu: &impl Gpu, chunk: usize, rank: &mut u32) {
        for group in 0..CHUNK / AHEAD / LANES as usize {
            let item = |step: usize| chunk * CHUNK + (group * AHEAD + step) * LANES as usize + gpu.lane() as usize;
            let mut tests = [(false, false); AHEAD];
            for step in 0..AHEAD {
                if item(step) < self.choice.items() {
                    tests[step] = self.choice.test(item(step));
                }
            }
            for step in 0..AHEAD {
                self.step(gpu, item(step), tests[step], rank);
            }
        }
    }
}

impl<C: Choice, const TAKE: bool> Kernel for Rank<C, TAKE> {
    fn grid(&self) -> Grid {
        Grid::Threads(self.counts.len() * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let chunk = gpu.warp() as usize;
        if chunk >= self.counts.len() {
            return;
        }
        let mut rank = if TAKE { self.counts.get(chunk) } else { 0 };
        match self.choice.candidates() {
            Some(candidates) => candidates.deal(
                gpu,
                chunk,
                #[inline(always)]
                |item| {
                    let test = item.map_or((false, false), |item| self.choice.test(item));
                    self.step(gpu, item.unwrap_or(0), test, &mut rank);
                },
            ),
            None => self.sweep(gpu, chunk, &mut rank),
        }
        if !TAKE && gpu.lane() == 0 {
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

impl Scan {
    /// The counts from `first` on, with 0 past the end.
    #[inline(always)]
    fn load(&self, first: usize) -> [u32; AHEAD] {
        let mut counts = [0; AHEAD];
        for step in 0..AHEAD {
            if first + step < self.counts.len() {
                counts[step] = self.counts.get(first + step);
            }
        }
        counts
    }
}

/// The counts that a warp takes in one round.
const ROUND: usize = AHEAD * LANES as usize;

impl Kernel for Scan {
    fn grid(&self) -> Grid {
        Grid::Blocks { blocks: 1, threads: self.counts.len().div_ceil(ROUND).clamp(1, 16) as u32 * LANES }
    }

    /// Each warp has a stretch of the counts to itself, so the block waits for all its warps only once.
    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let rounds = self.counts.len().div_ceil(AHEAD * gpu.block_size() as usize);
        let start = (gpu.thread() / LANES) as usize * rounds * ROUND + gpu.lane() as usize * AHEAD;
        let mut sum = 0;
        for round in 0..rounds {
            sum += self.load(start + round * ROUND).iter().sum::<u32>();
        }
        let (before_thread, total) = block_scan(gpu, sum);
        let mut before_round = gpu.shuffle(before_thread, 0);
        for round in 0..rounds {
            let first = start + round * ROUND;
            let counts = self.load(first);
            let own = counts.iter().sum();
            let through = before_round + warp_scan(gpu, own);
            let mut before = through - own;
            for step in 0..AHEAD {
                if first + step < self.counts.len() {
                    self.counts.set(first + step, before);
                }
                before += counts[step];
            }
            before_round = gpu.shuffle(through, LANES - 1);
        }
        if gpu.thread() == 0 {
            self.total.set(0, total);
        }
    }
}
