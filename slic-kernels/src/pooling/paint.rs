//! From cells to voxels.

use super::columns::{BATCH, Column, Columns, GROUP, four_times};
use super::rows::{Patches, Rows, STRAY};
use super::table::{Cells, order_key};
use crate::device::hint::rolled;
use crate::device::memory::Number;
use crate::samples::Samples;
use crate::{Buf, Map, NONE};

/// Gives each voxel its row's values, which may be of any type.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PaintColumns {
    pub rows: Rows,
    pub columns: Columns,
    pub values: Samples,
    pub canvas: Buf<u8>,
    /// The bits for the background, and for a label that has no row.
    pub fill: u64,
    pub stray: u64,
}

impl PaintColumns {
    #[inline(always)]
    fn paint<T: Number>(&self, column: &Column, fill: T, stray: T) {
        let values = self.values.bytes.cast::<T>();
        let canvas = self.canvas.cast::<T>();
        let mut current = NONE;
        let mut paints = [fill; GROUP];
        let mut first = 0;
        while first < column.height {
            rolled();
            let mut rows = [NONE; BATCH];
            four_times!(place => { rows[place] = self.rows.get(column.frame, column.voxel(first + place as u32)) });
            four_times!(place => {
                if rows[place] != current {
                    current = rows[place];
                    paints = [if current == STRAY { stray } else { fill }; GROUP];
                    if current < STRAY {
                        let row = values.part(current as usize * self.columns.channels as usize, self.columns.channels as usize);
                        four_times!(member => { paints[member] = row.get(column.channels[member] as usize) });
                    }
                }
                // Past the column's end, the last voxel is painted again.
                let voxel = column.voxel(first + place as u32);
                four_times!(member => {
                    if (member as u32) < column.channel_count {
                        canvas.set(column.sample(voxel, member), paints[member]);
                    }
                });
            });
            first += BATCH as u32;
        }
    }
}

impl Map for PaintColumns {
    fn items(&self) -> usize {
        self.columns.count()
    }

    #[inline(always)]
    fn map(&self, numbers: impl Iterator<Item = usize>) {
        for number in numbers {
            let column = self.columns.column(number);
            match self.values.kind.bits() {
                8 => self.paint(&column, self.fill as u8, self.stray as u8),
                16 => self.paint(&column, self.fill as u16, self.stray as u16),
                32 => self.paint(&column, self.fill as u32, self.stray as u32),
                _ => self.paint(&column, self.fill, self.stray),
            }
        }
    }
}

/// Gives each feature the sum of its voxels' shares of the gradient. That is more than a painting if the features lie on a
/// coarser grid, or if only the maxima have shares.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SpreadShares {
    pub rows: Rows,
    pub patches: Patches,
    pub columns: Columns,
    pub cells: Cells,
    pub shares: Buf<f64>,
    /// The features if only those that equal their cell's maximum have a share, and otherwise empty.
    pub gates: Samples,
    pub gradient: Samples,
}

impl SpreadShares {
    #[inline(always)]
    fn spread(&self, column: &Column, voxel: u32) {
        let is_gated = !self.gates.bytes.is_empty();
        let is_coarse = !self.patches.lengths.is_empty();
        let mut keys = [0; GROUP];
        if is_gated {
            four_times!(member => { keys[member] = order_key(self.gates.value(column.sample(voxel, member))) });
        }
        let patch = column.frame as usize * self.columns.voxels() as usize + voxel as usize;
        let entries = if is_coarse { self.patches.lengths.get(patch) } else { 1 };
        let mut sums = [0.0; GROUP];
        for entry in 0..entries {
            rolled();
            let (row, voxels) =
                if is_coarse { self.patches.entry(patch, entry) } else { (self.rows.get(column.frame, voxel), 1) };
            if row < STRAY {
                four_times!(member => {
                    let cell = self.cells.index(row, column.channels[member]);
                    if !is_gated || self.cells.peaks.get(cell) == keys[member] {
                        sums[member] += self.shares.get(cell) * f64::from(voxels);
                    }
                });
            }
        }
        four_times!(member => {
            if (member as u32) < column.channel_count {
                self.gradient.set_bits(column.sample(voxel, member), self.gradient.kind.nearest_float(sums[member]));
            }
        });
    }
}

impl Map for SpreadShares {
    fn items(&self) -> usize {
        self.columns.count()
    }

    #[inline(always)]
    fn map(&self, numbers: impl Iterator<Item = usize>) {
        for number in numbers {
            let column = self.columns.column(number);
            for step in 0..column.height {
                rolled();
                self.spread(&column, column.voxel(step));
            }
        }
    }
}
