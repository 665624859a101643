//! Sums and extremes over each region. A warp gathers what its tile holds of a region before it touches the table.

use super::tile::{STRETCH, Tiling, wide_max, wide_sum};
use super::{Rows, Run};
use crate::device::Gpu;
use crate::{Buf, Grid, Kernel, NONE};

const MOST_WORDS: usize = 16;

/// What is measured. It has a record of some words for each region and channel, which start as zeros.
pub trait Measure: Copy + Send + Sync + 'static {
    const WORDS: usize;
    /// The first words are sums, modulo 2^64. The others are maxima.
    const SUMS: usize;

    fn channels(&self) -> usize;

    /// The words for a run alone. The run is not empty, and has at most 2^16 voxels.
    fn measure(&self, run: Run, row: usize, channel: usize, word: impl FnMut(usize, u64));

    /// Adds a run to a record that no other thread uses.
    #[inline(always)]
    fn add(&self, run: Run, row: usize, channel: usize, record: &mut [u64]) {
        self.measure(
            run,
            row,
            channel,
            #[inline(always)]
            |word, value| {
                record[word] =
                    if word < Self::SUMS { record[word].wrapping_add(value) } else { record[word].max(value) }
            },
        );
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tally<M> {
    pub measure: M,
    pub rows: Rows,
    pub tiling: Tiling,
    pub records: Buf<u64>,
}

impl<M: Measure> Tally<M> {
    /// Merges a word into the table.
    #[inline(always)]
    pub fn commit(&self, row: usize, channel: usize, word: usize, value: u64) {
        let index = (row * self.measure.channels() + channel) * M::WORDS + word;
        if word < M::SUMS {
            self.records.fetch_add(index, value);
        } else {
            self.records.fetch_max(index, value);
        }
    }

    /// Measures the voxels of a region in the warp's tile. `members` has a bit for each voxel of the lane's stretch.
    #[inline(always)]
    fn gather(&self, gpu: &impl Gpu, stretch: Run, mut members: u32, row: usize, channel: usize) {
        let (mut record, lane) = ([0; MOST_WORDS], gpu.lane() as usize);
        while members != 0 {
            let skip = members.trailing_zeros();
            let len = (members >> skip).trailing_ones();
            self.measure.add(stretch.part(skip, len), row, channel, &mut record);
            members &= u32::MAX << (skip + len);
        }
        // Each lane takes one word, so that the record is merged in one access.
        let mut mine = 0;
        macro_rules! reduce {
            ($($word:literal)*) => {$(
                if $word < M::WORDS {
                    let all = if $word < M::SUMS { wide_sum(gpu, record[$word]) } else { wide_max(gpu, record[$word]) };
                    mine = if lane == $word { all } else { mine };
                }
            )*};
        }
        reduce!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        if lane < M::WORDS {
            self.commit(row, channel, lane, mine);
        }
    }
}

impl<M: Measure> Kernel for Tally<M> {
    fn grid(&self) -> Grid {
        const { assert!(M::WORDS <= MOST_WORDS) };
        self.tiling.grid()
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (stretch, mut waiting) = (self.tiling.stretch(gpu), [NONE; STRETCH]);
        for step in 0..STRETCH {
            if step < stretch.len as usize {
                waiting[step] = self.rows.of_voxel.get(stretch.first + step);
            }
        }
        loop {
            let row = gpu.warp_min(waiting.iter().fold(NONE, |least, &row| least.min(row)));
            if row == NONE {
                return;
            }
            let mut members = 0;
            for step in 0..STRETCH {
                if waiting[step] == row {
                    (members, waiting[step]) = (members | 1 << step, NONE);
                }
            }
            for channel in 0..self.measure.channels() {
                self.gather(gpu, stretch, members, row as usize, channel);
            }
        }
    }
}
