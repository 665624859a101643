//! Takes the [poll](slic_kernels::poll) from which the range, the blur and the compactness follow.
//!
//! A poll keeps the samples themselves, so its statistics are as good for values near 10^9 that differ by 1 as for bytes.
//! It needs no histogram, and so no table that is larger than a small frame.

use slic_kernels::Buf;
use slic_kernels::poll::{Elect, MISSING, Poll, Record, Select, difference_of_key};
use slic_kernels::range::Population;

use super::Context;
use super::table::Table;
use crate::Result;
use crate::plan::{Block, Task};
use crate::runtime::Arena;

/// The numbers of slots that a poll may have. They are primes, so that a slot's column is no line of the image.
const SLOTS: [u64; 5] = [1021, 2039, 4093, 8191, 16381];
/// Beyond the fewest slots, a poll takes at most one voxel in this many, and at most this many samples.
const VOXELS_PER_SLOT: u64 = 16;
const MOST_SAMPLES: u64 = 1 << 17;

pub(crate) struct PollScratch {
    poll: Poll,
    found: Buf<u64>,
}

/// The statistics of one image's poll.
#[derive(Clone, Copy)]
pub(crate) struct Statistics<'a> {
    task: &'a Task<'a>,
    found: &'a [u64],
}

impl<'a> Statistics<'a> {
    /// Those of each frame, from what [`PollScratch::select`] found.
    pub fn of_frames(task: &'a Task<'a>, found: &'a [u64]) -> impl Iterator<Item = Self> {
        found.chunks(2 * task.ranges() + task.channels()).map(move |found| Self { task, found })
    }

    /// The percentiles 0.1 and 99.9 of the samples that share one of the task's ranges.
    pub fn tails(self, range: usize) -> (f64, f64) {
        let value = |statistic: usize| self.task.dtype.kind().value_of_key(self.found[statistic]);
        (value(2 * range), value(2 * range + 1))
    }

    /// A channel's median absolute difference of neighbours, or 0 if no voxel has a neighbour.
    pub fn noise(self, channel: usize) -> f64 {
        match self.found[2 * self.task.ranges() + channel] {
            MISSING => 0.0,
            key => difference_of_key(key).min(f64::MAX),
        }
    }
}

/// The step from a voxel to the neighbour that it is compared with, which is also the halo that a block needs. It goes
/// along the finer axis of a plane, since thick slices differ by more than their noise.
pub(crate) fn step(task: &Task<'_>) -> [u32; 3] {
    if task.blur.shares[1] > task.blur.shares[2] { [0, 1, 0] } else { [0, 0, 1] }
}

impl PollScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>) -> Self {
        let voxels = task.geometry.voxels();
        let most = (voxels / VOXELS_PER_SLOT).min(MOST_SAMPLES / task.channels() as u64);
        let slots = SLOTS.into_iter().rfind(|&slots| slots <= most).unwrap_or(SLOTS[0]).min(voxels) as usize;
        // The CPU selects in a copy of the keys.
        arena.count_host((slots * task.channels() / task.ranges() * size_of::<u64>()) as u64);
        let winners = arena.buffer_if(task.masked, slots);
        let keys = arena.buffer(2 * slots * task.channels());
        let found = arena.buffer(2 * task.ranges() + task.channels());
        Self { poll: Poll::new(task.geometry.dims(), slots as u32, winners, keys), found }
    }

    pub fn begin(&self, Context { stream, .. }: Context<'_>) -> Result<()> {
        stream.fill(self.poll.winners, 0xff)?;
        stream.fill(self.poll.keys, 0xff)
    }

    /// Polls a block's core. The samples are those of all that it holds, which includes a [`step`] more.
    pub fn add(
        &self,
        Context { stream, task, .. }: Context<'_>,
        Block { core, held }: Block,
        of: Population,
    ) -> Result<()> {
        let poll = self.poll;
        if !of.mask.is_all() {
            stream.map(Elect { poll, of, held, core })?;
        }
        stream.run(Record { poll, of, held, core, step: step(task) })
    }

    /// Finds the [`Statistics`] of each of the stream's frames, once every block has been added.
    pub fn select(&self, Context { stream, task, .. }: Context<'_>) -> Result<Vec<u64>> {
        let sample_bits = task.dtype.kind().bits();
        stream.run(Select { poll: self.poll, ranges: task.ranges() as u32, sample_bits, found: self.found })?;
        stream.bus().read(self.found)
    }
}

/// Blocks that share no memory each make a [`Table`] of the slots that they have filled. A row has the slot's keys, and
/// its own key has the slot and then the voxel's priority.
impl PollScratch {
    pub fn table(&self, Context { stream, .. }: Context<'_>) -> Result<Table> {
        let winners = stream.bus().read(self.poll.winners)?;
        let keys = stream.bus().read(self.poll.keys)?;
        let slots = self.poll.slots as usize;
        let mut table = Table::new(0, keys.len() / slots);
        for slot in (0..slots).filter(|&slot| keys[slot] != MISSING) {
            let priority = winners.get(slot).map_or(0, |winner| winner >> 32);
            table.push((slot as u64) << 32 | priority, keys[slot..].iter().step_by(slots).copied());
        }
        Ok(table)
    }

    /// The table that has each slot's row of least priority.
    pub fn merge(tables: &[Table]) -> Table {
        let all = Table::merge(tables);
        let slot = |place: usize| all.keys()[place] >> 32;
        all.filter(|place, _| place == 0 || slot(place) != slot(place - 1))
    }

    /// Takes the merged table of all blocks, in place of adding them.
    pub fn fill(&self, Context { stream, .. }: Context<'_>, table: &Table) -> Result<()> {
        let mut keys = vec![MISSING; self.poll.keys.len()];
        for (key, row) in table.rows() {
            let places = keys[(key >> 32) as usize..].iter_mut().step_by(self.poll.slots as usize);
            for (place, &word) in places.zip(row) {
                *place = word;
            }
        }
        stream.bus().write(&keys, self.poll.keys)
    }
}
