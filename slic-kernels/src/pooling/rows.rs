//! From labels to the rows of a table.

use super::columns::{BATCH, Column, Columns, four_times};
use crate::device::hint::rolled;
use crate::geometry::{Dims, each_axis};
use crate::{Buf, Map, NONE};

/// Stands for the row of a label past the table's end. The background's is [`NONE`].
pub const STRAY: u32 = NONE - 1;

/// Signed labels of 32 or 64 bits, frame after frame.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    pub labels: Buf<u8>,
    pub is_wide: bool,
    pub frames: u32,
    /// A frame's lengths.
    pub dims: Dims,
    /// The label of a frame's first row. All below it are background.
    pub first_label: i64,
    /// The rows that a frame's labels can have.
    pub count: u32,
    /// The rows from one frame's first to the next one's. It is 0 if the frames share theirs.
    pub frame_stride: u32,
}

impl Rows {
    #[inline(always)]
    pub fn get(&self, frame: u32, voxel: u32) -> u32 {
        let index = frame as usize * self.dims.voxels() + voxel as usize;
        let label = match self.is_wide {
            true => self.labels.cast::<i64>().get(index),
            false => self.labels.cast::<i32>().get(index).into(),
        };
        let place = label.wrapping_sub(self.first_label) as u64;
        if label < self.first_label {
            NONE
        } else if place < u64::from(self.count) {
            frame * self.frame_stride + place as u32
        } else {
            STRAY
        }
    }

    /// The rows of a column's voxels from a step on. Past its end they are the background's.
    #[inline(always)]
    pub(super) fn batch(&self, column: &Column, first: u32) -> [u32; BATCH] {
        let mut rows = [NONE; BATCH];
        four_times!(place => {
            let row = self.get(column.frame, column.voxel(first + place as u32));
            rows[place] = if first + (place as u32) < column.height { row } else { NONE };
        });
        rows
    }
}

/// Counts each row's voxels, and those whose label has no row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountVoxels {
    pub rows: Rows,
    /// Those of the labels.
    pub columns: Columns,
    /// Both start as zeros. The strays may be empty.
    pub sizes: Buf<u64>,
    pub strays: Buf<u64>,
}

impl CountVoxels {
    #[inline(always)]
    fn add(&self, row: u32, voxels: u64) {
        if row < STRAY {
            self.sizes.fetch_add(row as usize, voxels);
        } else if row == STRAY && !self.strays.is_empty() {
            self.strays.fetch_add(0, voxels);
        }
    }
}

impl Map for CountVoxels {
    fn items(&self) -> usize {
        self.columns.count()
    }

    #[inline(always)]
    fn map(&self, numbers: impl Iterator<Item = usize>) {
        for number in numbers {
            let column = self.columns.column(number);
            let mut current = NONE;
            let mut run = 0;
            let mut first = 0;
            while first < column.height {
                rolled();
                let rows = self.rows.batch(&column, first);
                four_times!(place => {
                    if rows[place] != current {
                        self.add(current, run);
                        current = rows[place];
                        run = 0;
                    }
                    run += 1;
                });
                first += BATCH as u32;
            }
            self.add(current, run);
        }
    }
}

/// A row is looked for among this many of a list's last entries. Any other gets a new one, so that time stays linear.
const SEARCHED: u32 = 8;

/// A *patch* is the box of labels under one voxel of a coarser grid. Each has a list of its rows, with their voxels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Patches {
    /// The entries in each patch's list. It is empty if the features lie on the labels' own grid.
    pub lengths: Buf<u32>,
    /// All first entries, then all second ones, and so on. An entry has its row in the upper half.
    pub entries: Buf<u64>,
}

impl Patches {
    #[inline(always)]
    fn place(&self, patch: usize, entry: u32) -> usize {
        entry as usize * self.lengths.len() + patch
    }

    /// An entry's row, and its voxels.
    #[inline(always)]
    pub fn entry(&self, patch: usize, entry: u32) -> (u32, u32) {
        let word = self.entries.get(self.place(patch, entry));
        ((word >> 32) as u32, word as u32)
    }

    /// Adds voxels to a list of this length, and returns its new length.
    #[inline(always)]
    fn add(&self, patch: usize, len: u32, row: u32, voxels: u32) -> u32 {
        if row >= STRAY {
            return len;
        }
        let known = (len.saturating_sub(SEARCHED)..len).rev().find(|&entry| self.entry(patch, entry).0 == row);
        let earlier = known.map_or(0, |entry| self.entry(patch, entry).1);
        self.entries.set(self.place(patch, known.unwrap_or(len)), u64::from(row) << 32 | u64::from(earlier + voxels));
        len + u32::from(known.is_none())
    }
}

/// Fills [`Patches`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListPatches {
    pub rows: Rows,
    /// The coarser grid's lengths, which divide the labels'.
    pub grid: Dims,
    pub patches: Patches,
}

impl Map for ListPatches {
    fn items(&self) -> usize {
        self.patches.lengths.len()
    }

    #[inline(always)]
    fn map(&self, patches: impl Iterator<Item = usize>) {
        let size = each_axis(|axis| self.rows.dims.0[axis] / self.grid.0[axis].max(1));
        let in_a_frame = self.grid.voxels().max(1);
        for patch in patches {
            let frame = (patch / in_a_frame) as u32;
            let place = self.grid.point((patch % in_a_frame) as u32);
            let corner = self.rows.dims.index(each_axis(|axis| place[axis] * size[axis]));
            let mut len = 0;
            let mut current = NONE;
            let mut run = 0;
            for z in 0..size[0] {
                for y in 0..size[1] {
                    for x in 0..size[2] {
                        let row = self.rows.get(frame, corner + self.rows.dims.index([z, y, x]));
                        if row != current {
                            len = self.patches.add(patch, len, current, run);
                            current = row;
                            run = 0;
                        }
                        run += 1;
                    }
                }
            }
            self.patches.lengths.set(patch, self.patches.add(patch, len, current, run));
        }
    }
}
