//! A *poll*: a fixed choice of some thousands of voxels, whose order statistics stand for the image's.
//!
//! The image's voxels are dealt in raster order to the poll's *slots*, so that each slot has a column of them. A slot
//! takes the voxel of its column that is inside the mask and has the least priority. That depends on nothing but the
//! voxel's position, so blocks may come in any order. Without a mask the voxel is known beforehand, and no other is read.

use crate::device::Gpu;
use crate::geometry::{Area, Dims};
use crate::probe::scramble;
use crate::range::Population;
use crate::samples::Samples;
use crate::select::{self, Selector, WholeBlock};
use crate::{Buf, Grid, Kernel, Map};

/// Stands for a key that a slot does not have.
pub const MISSING: u64 = u64::MAX;
/// The key of a difference is this many of the leading bits of its half, as an `f64`.
const DIFFERENCE_BITS: u32 = 28;
/// A tail is this share of the keys, or the outermost one.
const TAIL: u32 = 1000;
/// Fewer keys than this have no tails.
const FEW_KEYS: u32 = 100;

/// The difference that has this key.
pub fn difference_of_key(key: u64) -> f64 {
    2.0 * f64::from_bits(key << (u64::BITS - DIFFERENCE_BITS))
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Poll {
    pub image: Dims,
    pub slots: u32,
    /// The voxels in the shortest column, and the number of columns that have one more.
    rows: u32,
    longer: u32,
    /// Under a mask, each slot's least priority so far, and in the low half that voxel's row. It starts as [`MISSING`].
    pub winners: Buf<u64>,
    /// For each channel in turn the keys of the slots' samples, and then for each the keys of their differences from
    /// a neighbour. They start as [`MISSING`].
    pub keys: Buf<u64>,
}

impl Poll {
    pub fn new(image: Dims, slots: u32, winners: Buf<u64>, keys: Buf<u64>) -> Self {
        let rows = (image.wide_voxels() / u64::from(slots.max(1))) as u32;
        let longer = (image.wide_voxels() % u64::from(slots.max(1))) as u32;
        Self { image, slots, rows, longer, winners, keys }
    }

    /// The row of a slot's column that has priority 0.
    #[inline(always)]
    fn favourite(&self, slot: u32) -> u32 {
        let rows = self.rows + u32::from(slot < self.longer);
        ((u64::from(scramble(slot)) * u64::from(rows)) >> 32) as u32
    }
}

/// Lets the voxels of a block's core compete for their slots. Only a masked image needs it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Elect {
    pub poll: Poll,
    pub of: Population,
    pub held: Area,
    pub core: Area,
}

impl Map for Elect {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.of.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let slots = u64::from(self.poll.slots.max(1));
        for voxel in voxels.filter(|&voxel| self.of.mask.contains(voxel)) {
            let point = self.held.point(voxel as u32);
            if self.core.contains(point) {
                let index = self.poll.image.wide_index(point);
                let row = index / slots;
                let slot = (index - row * slots) as u32;
                // An odd factor gives each row a priority of its own, and scatters neighbouring rows.
                let priority = (row as u32).wrapping_sub(self.poll.favourite(slot)).wrapping_mul(0x9e37_79b1);
                self.poll.winners.lower(slot as usize, u64::from(priority) << 32 | row);
            }
        }
    }
}

/// Writes the keys of the slots whose voxels lie in a block's core.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Record {
    pub poll: Poll,
    pub of: Population,
    /// The core, and the next voxel along the axis wherever the image has one.
    pub held: Area,
    pub core: Area,
    /// The step to the neighbour that a voxel is compared with: 1 along one axis.
    pub step: [u32; 3],
}

/// The voxel that a slot takes, and the one that it is compared with.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    slot: usize,
    voxel: usize,
    neighbour: Option<usize>,
}

impl Record {
    /// A slot's entry, if its voxel lies in the core.
    #[inline(always)]
    pub fn entry(&self, slot: usize) -> Option<Entry> {
        let poll = &self.poll;
        let winner = if self.of.mask.is_all() { poll.favourite(slot as u32).into() } else { poll.winners.get(slot) };
        if winner == MISSING {
            return None;
        }
        let point = poll.image.wide_point(u64::from(winner as u32) * u64::from(poll.slots) + slot as u64);
        if !self.core.contains(point) {
            return None;
        }
        let next = [point[0] + self.step[0], point[1] + self.step[1], point[2] + self.step[2]];
        let neighbour = self.held.voxel(next) as usize;
        let has_neighbour = self.held.contains(next) && self.of.mask.contains(neighbour);
        Some(Entry { slot, voxel: self.held.voxel(point) as usize, neighbour: has_neighbour.then_some(neighbour) })
    }

    /// Writes an entry's keys for one channel of the block's samples.
    #[inline(always)]
    pub fn record(&self, samples: Samples, Entry { slot, voxel, neighbour }: Entry, channel: usize) {
        let channels = samples.channels as usize;
        let slots = self.poll.slots as usize;
        let bits = samples.bits(voxel * channels + channel);
        self.poll.keys.set(channel * slots + slot, samples.kind.key(bits).min(MISSING - 1));
        let mut difference = MISSING;
        if let Some(neighbour) = neighbour {
            // The difference of the halves cannot overflow.
            let half = samples.kind.value(bits) * 0.5 - samples.value(neighbour * channels + channel) * 0.5;
            difference = (half.to_bits() & u64::MAX >> 1) >> (u64::BITS - DIFFERENCE_BITS);
        }
        self.poll.keys.set((channels + channel) * slots + slot, difference);
    }
}

impl Map for Record {
    fn items(&self) -> usize {
        self.poll.slots as usize
    }

    #[inline(always)]
    fn map(&self, slots: impl Iterator<Item = usize>) {
        for slot in slots {
            if let Some(entry) = self.entry(slot) {
                for channel in 0..self.of.samples.channels as usize {
                    self.record(self.of.samples, entry, channel);
                }
            }
        }
    }
}

/// Finds a poll's order statistics, with a block for each.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Select {
    pub poll: Poll,
    /// How many ranges the channels have: one for all, or one for each.
    pub ranges: u32,
    pub sample_bits: u32,
    /// For each range the keys at which its lower and its upper tail begin, and then each channel's median difference.
    /// A statistic of no keys is [`MISSING`].
    pub found: Buf<u64>,
}

impl Select {
    /// The keys that a statistic is taken over.
    #[inline(always)]
    pub fn keys(&self, statistic: u32) -> Buf<u64> {
        let samples = self.poll.keys.len() / 2;
        if statistic < 2 * self.ranges {
            let len = samples / self.ranges.max(1) as usize;
            return self.poll.keys.part(statistic as usize / 2 * len, len);
        }
        let slots = self.poll.slots as usize;
        self.poll.keys.part(samples + (statistic - 2 * self.ranges) as usize * slots, slots)
    }

    /// A statistic's rank among so many keys, of which there is at least one.
    #[inline(always)]
    pub fn rank(&self, statistic: u32, count: u32) -> u32 {
        let last = count - 1;
        let tail = if count < FEW_KEYS { 0 } else { last.div_ceil(TAIL) };
        if statistic >= 2 * self.ranges {
            last / 2
        } else if statistic.is_multiple_of(2) {
            tail
        } else {
            last - tail
        }
    }
}

impl Kernel for Select {
    const SHARED_WORDS: u32 = select::SHARED_WORDS;

    fn grid(&self) -> Grid {
        // The first statistic has the most keys. The others' blocks would only wait longer with more threads than this.
        let threads = select::threads_for(self.keys(0).len()).min(512);
        Grid::Blocks { blocks: self.found.len() as u32, threads }
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let statistic = gpu.block();
        let keys = self.keys(statistic);
        let block = WholeBlock(gpu);
        let is_present = |key: u64| key != MISSING;
        let bits = if statistic < 2 * self.ranges { self.sample_bits } else { DIFFERENCE_BITS };
        let answer = match block.count(keys, is_present) {
            0 => MISSING,
            count => block.key_of_rank(keys, is_present, bits, self.rank(statistic, count)),
        };
        if gpu.thread() == 0 {
            self.found.set(statistic as usize, answer);
        }
    }
}
