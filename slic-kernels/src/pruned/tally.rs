//! Adds a tile to the sums, at a cost that hardly depends on how many labels it has.
//!
//! Each voxel adds its packed position and its levels to its centre's row in shared memory. A row has several columns,
//! so that few lanes meet in one word. Then each lane folds the columns of one sum, and neighbouring lanes add the sums
//! of one centre in one transaction.

use super::Patch;
use crate::assign::COLUMN;
use crate::device::Gpu;
use crate::device::float::fma;
use crate::device::hint::{anew, rolled};
use crate::device::warp::LANES;
use crate::metric::Metric;
use crate::update::Sums;

const COLUMNS: u32 = 8;
/// The most voxels that one word adds up.
const SHARERS: u32 = LANES / COLUMNS * COLUMN as u32;
/// The centres that are tallied at a time. One more row takes the other voxels, and is never read.
const ROWS: u32 = LANES;
/// There is a table of positions, and one for each channel.
const TABLE: u32 = (ROWS + 1) * COLUMNS;

pub const fn work_words(channels: usize) -> u32 {
    (1 + channels as u32) * TABLE
}

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    /// The bits at which a packed position's count, z, y and x begin, and at which it ends.
    const FIELDS: [u32; 5] = {
        let (mut fields, mut axis) = ([0, SHARERS.ilog2() + 1, 0, 0, 0], 0);
        while axis < 3 {
            fields[axis + 2] = fields[axis + 1] + u32::BITS - (SHARERS * (Self::TILE[axis] - 1)).leading_zeros();
            axis += 1;
        }
        assert!(fields[4] + COLUMNS.ilog2() <= u32::BITS, "a field is folded where it lies");
        fields
    };
    /// The sums of a centre.
    const SUMS: u32 = (Sums::COLOURS + C) as u32;

    /// Adds the voxels whose places in the list are among the `ROWS` from `first` on.
    #[inline(always)]
    fn scatter(&self, first: u32, places: &[u32; COLUMN], colours: &[[f32; COLUMN]; C], middle: [f32; C]) {
        let (lane, [z, y, x], [_, at_z, at_y, at_x, _]) = (self.lane, self.offset(), Self::FIELDS);
        // A whole number times the least float has that number for its bits.
        let least = f32::from_bits(1);
        let (column, position) = (anew(lane % COLUMNS), anew(1 | z << at_z | y << at_y | x << at_x));
        for j in 0..COLUMN {
            let word = places[j].wrapping_sub(first).min(ROWS) * COLUMNS + column;
            self.work.add(word, position + ((j as u32) << at_z));
            for channel in 0..C {
                let level = fma(colours[channel][j], least, middle[channel] * least).to_bits();
                self.work.add((1 + channel as u32) * TABLE + word, level);
            }
        }
    }

    /// Adds the first `rows` rows to the sums of the centres from place `first` on.
    #[inline(always)]
    fn fold(&self, tile: u32, corner: [i32; 3], first: u32, rows: u32) {
        let (gpu, sum) = (self.gpu, self.lane % Self::SUMS);
        let (mut shift, mut mask, mut start) = (0, u32::MAX, 0);
        for field in 0..Sums::COLOURS {
            if sum == field as u32 {
                (shift, mask) = (Self::FIELDS[field], (1 << Self::FIELDS[field + 1]) - (1 << Self::FIELDS[field]));
                start = if field == 0 { 0 } else { corner[field - 1] as u32 };
            }
        }
        let table = self.work.part((sum + 1).saturating_sub(Sums::COLOURS as u32) * TABLE, TABLE);
        let (at_once, mut done) = (LANES / Self::SUMS, 0);
        let own = if self.lane < at_once * Self::SUMS { self.lane / Self::SUMS } else { ROWS };
        while done < rows {
            rolled();
            let row = (done + own).min(rows - 1);
            let index = self.listed(tile, first + row) as usize;
            let columns = [table.get_quad(2 * row), table.get_quad(2 * row + 1)];
            let total =
                columns.as_flattened().iter().fold(0u32, |total, word| total.wrapping_add(word & mask)) >> shift;
            let count = gpu.shuffle(total, self.lane - sum);
            if (done + own < rows) & (count != 0) {
                let value = u64::from(total) + u64::from(count) * u64::from(start);
                self.job.sums.values.fetch_add(index * Self::SUMS as usize + sum as usize, value);
            }
            done += at_once;
        }
    }

    /// `places` are those of this lane's voxels in the tile's list, and `colours` are taken from `middle`.
    #[inline(always)]
    pub fn tally(
        &self,
        (tile, len, corner): (u32, u32, [i32; 3]),
        places: &[u32; COLUMN],
        colours: &[[f32; COLUMN]; C],
        middle: [f32; C],
    ) {
        let (gpu, mut first) = (self.gpu, 0);
        while first < len {
            gpu.sync_warp();
            let (rows, mut quad) = ((len - first).min(ROWS), self.lane);
            while quad < rows * COLUMNS / 4 {
                rolled();
                for table in 0..1 + C as u32 {
                    self.work.set_quad(table * TABLE / 4 + quad, [0; 4]);
                }
                quad += LANES;
            }
            gpu.sync_warp();
            self.scatter(first, places, colours, middle);
            gpu.sync_warp();
            self.fold(tile, corner, first, rows);
            first += ROWS;
        }
    }
}
