//! Sums and extremes over each region. A warp gathers what its tile holds of a region before it touches the table.

use super::tile::{LANE_VOXELS, Tiling, wide_max, wide_sum};
use super::{Rows, Stretch};
use crate::device::Gpu;
use crate::{Buf, Grid, Kernel, NONE};

const MOST_WORDS: usize = 16;

/// The words that are kept for each region and channel. They start as zeros.
pub trait Record: Copy + Send + Sync + 'static {
    const WORDS: usize;
    /// The first words are sums, modulo 2^64. The others are maxima.
    const SUMS: usize;

    fn channels(&self) -> usize;

    /// The words for a stretch of one region alone. It is not empty, and has at most 2^15 voxels.
    fn words(&self, stretch: Stretch, row: usize, channel: usize, word: impl FnMut(usize, u64));

    /// Adds a stretch to a record that no other thread uses.
    #[inline(always)]
    fn add(&self, stretch: Stretch, row: usize, channel: usize, record: &mut [u64]) {
        self.words(
            stretch,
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
pub struct ReduceByRow<R> {
    pub record: R,
    pub rows: Rows,
    tiling: Tiling,
    pub table: Buf<u64>,
}

impl<R: Record> ReduceByRow<R> {
    pub fn new(record: R, rows: Rows, table: Buf<u64>) -> Self {
        Self { record, rows, tiling: Tiling::new(&rows), table }
    }

    /// Merges a word into the table.
    #[inline(always)]
    pub fn commit(&self, row: usize, channel: usize, word: usize, value: u64) {
        let index = (row * self.record.channels() + channel) * R::WORDS + word;
        if word < R::SUMS {
            self.table.fetch_add(index, value);
        } else {
            self.table.fetch_max(index, value);
        }
    }

    /// Measures the voxels of a region in the warp's tile. `members` has a bit for each voxel of the lane's stretch.
    #[inline(always)]
    fn gather(&self, gpu: &impl Gpu, stretch: Stretch, mut members: u32, row: usize, channel: usize) {
        let (mut record, lane) = ([0; MOST_WORDS], gpu.lane() as usize);
        while members != 0 {
            let skip = members.trailing_zeros();
            let len = (members >> skip).trailing_ones();
            self.record.add(stretch.part(skip, len), row, channel, &mut record);
            members &= u32::MAX << (skip + len);
        }
        // Each lane takes one word, so that the record is merged in one access.
        let mut mine = 0;
        macro_rules! reduce {
            ($($word:literal)*) => {$(
                if $word < R::WORDS {
                    let all = if $word < R::SUMS { wide_sum(gpu, record[$word]) } else { wide_max(gpu, record[$word]) };
                    mine = if lane == $word { all } else { mine };
                }
            )*};
        }
        reduce!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        if lane < R::WORDS {
            self.commit(row, channel, lane, mine);
        }
    }
}

impl<R: Record> Kernel for ReduceByRow<R> {
    fn grid(&self) -> Grid {
        const { assert!(R::WORDS <= MOST_WORDS) };
        self.tiling.grid()
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (stretch, mut waiting) = (self.tiling.stretch(gpu, &self.rows), [NONE; LANE_VOXELS]);
        for step in 0..LANE_VOXELS {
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
            for step in 0..LANE_VOXELS {
                if waiting[step] == row {
                    (members, waiting[step]) = (members | 1 << step, NONE);
                }
            }
            for channel in 0..self.record.channels() {
                self.gather(gpu, stretch, members, row as usize, channel);
            }
        }
    }
}
