//! Where each region lies: its size, its moments and its box.

use super::Stretch;
use super::by_row::Record;
use crate::geometry::each_axis;
use crate::{Buf, Map};

/// The pairs of axes that have a second moment.
pub const PAIRS: [[usize; 2]; 6] = [[0, 0], [0, 1], [0, 2], [1, 1], [1, 2], [2, 2]];

/// Where a record's parts begin. The size comes first, and the low corner is complemented.
const FIRST: usize = 1;
const SECOND: usize = 4;
const LOW: usize = 10;
const HIGH: usize = 13;

/// It needs no data, but a kernel's argument must have a field.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Moments([u8; 0]);

impl Record for Moments {
    const WORDS: usize = HIGH + 3;
    const SUMS: usize = LOW;

    #[inline(always)]
    fn channels(&self) -> usize {
        1
    }

    #[inline(always)]
    fn words(&self, stretch: Stretch, _: usize, _: usize, mut word: impl FnMut(usize, u64)) {
        let (start, len) = (each_axis(|axis| u64::from(stretch.start[axis])), u64::from(stretch.len));
        // The sum of the steps from the start, and of their squares.
        let steps = len * (len - 1) / 2;
        let squares = steps * (2 * len - 1) / 3;
        let sums = [len * start[0], len * start[1], len * start[2] + steps];
        word(0, len);
        for axis in 0..3 {
            word(FIRST + axis, sums[axis]);
            word(LOW + axis, !start[axis]);
            word(HIGH + axis, start[axis] + if axis == 2 { len } else { 1 });
        }
        for pair in 0..PAIRS.len() {
            let [a, b] = PAIRS[pair];
            word(
                SECOND + pair,
                start[a].wrapping_mul(sums[b]).wrapping_add(if a == 2 { start[2] * steps + squares } else { 0 }),
            );
        }
    }
}

/// The finished table of [`Moments`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MomentTable {
    pub words: Buf<u64>,
    pub spacing: [f64; 3],
}

impl MomentTable {
    #[inline(always)]
    fn rows(&self) -> usize {
        self.words.len() / Moments::WORDS
    }

    #[inline(always)]
    fn get(&self, row: usize) -> [u64; Moments::WORDS] {
        self.words.get_array(row * Moments::WORDS)
    }
}

/// Writes each region's size, centroid and box, along the last `axes` axes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Describe {
    pub table: MomentTable,
    pub axes: usize,
    pub sizes: Buf<u64>,
    pub centroids: Buf<f64>,
    pub boxes: Buf<u32>,
}

impl Map for Describe {
    fn items(&self) -> usize {
        self.table.rows()
    }

    #[inline(always)]
    fn map(&self, rows: impl Iterator<Item = usize>) {
        for row in rows {
            let record = self.table.get(row);
            self.sizes.set(row, record[0]);
            for axis in 0..3 {
                if let Some(column) = (axis + self.axes).checked_sub(3) {
                    let centroid = record[FIRST + axis] as f64 / record[0] as f64 * self.table.spacing[axis];
                    self.centroids.set(row * self.axes + column, centroid);
                    self.boxes.set(2 * row * self.axes + column, !record[LOW + axis] as u32);
                    self.boxes.set((2 * row + 1) * self.axes + column, record[HIGH + axis] as u32);
                }
            }
        }
    }
}

/// Writes the covariance of each region's coordinates, for each of [`PAIRS`]. It is NaN for a region so long that its
/// sums could have overflowed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Covary {
    pub table: MomentTable,
    pub covariances: Buf<f64>,
}

impl Map for Covary {
    fn items(&self) -> usize {
        self.table.rows()
    }

    #[inline(always)]
    fn map(&self, rows: impl Iterator<Item = usize>) {
        for row in rows {
            let (record, spacing) = (self.table.get(row), self.table.spacing);
            let size = record[0].max(1);
            let extent = each_axis(|axis| record[HIGH + axis] - !record[LOW + axis]);
            let fits = extent[0].max(extent[1]).max(extent[2]).pow(2) <= u64::MAX / size;
            // About the voxel at the centroid the moments are small, so it does no harm that the sums have wrapped.
            let centre = each_axis(|axis| record[FIRST + axis] / size);
            let rest = each_axis(|axis| record[FIRST + axis] - centre[axis] * size);
            let mean = |sum: u64| sum as i64 as f64 / size as f64;
            for pair in 0..PAIRS.len() {
                let [a, b] = PAIRS[pair];
                let shift = centre[a].wrapping_mul(record[FIRST + b]).wrapping_add(centre[b] * rest[a]);
                let covariance = mean(record[SECOND + pair].wrapping_sub(shift)) - mean(rest[a]) * mean(rest[b]);
                let scaled = covariance * spacing[a] * spacing[b];
                self.covariances.set(row * PAIRS.len() + pair, if fits { scaled } else { f64::NAN });
            }
        }
    }
}
