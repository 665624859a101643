//! Boxes of an array, a stretch of a row at a time. A warp takes a stretch, so no thread divides for each voxel.

use crate::device::warp::LANES;
use crate::geometry::Area;
use crate::{Buf, Map};

/// The items in a stretch, unless it is the last of its row.
pub const STRETCH: usize = 512;

/// The rows of an area, each cut into stretches.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Stretches {
    pub area: Area,
    /// The items in a row.
    pub width: usize,
}

#[derive(Clone, Copy)]
pub struct Stretch {
    /// Where its row begins in the image.
    pub row: [u32; 3],
    /// Its first item in that row.
    pub first: usize,
    pub len: usize,
}

impl Stretches {
    #[inline(always)]
    pub fn of_voxels(area: Area) -> Self {
        Self { area, width: area.dims.0[2] as usize }
    }

    #[inline(always)]
    pub fn in_a_row(self) -> usize {
        self.width.div_ceil(STRETCH)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        (self.area.dims.0[0] * self.area.dims.0[1]) as usize * self.in_a_row()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Stretch {
        let in_a_row = (self.in_a_row() as u32).max(1);
        let row = index as u32 / in_a_row;
        let first = (index as u32 - row * in_a_row) as usize * STRETCH;
        Stretch { row: self.area.point(row * self.area.dims.0[2]), first, len: STRETCH.min(self.width - first) }
    }
}

/// Copies the voxels of `part`, which both arrays hold. An item is one lane's share of a stretch of bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyBox {
    pub source: Buf<u8>,
    pub source_area: Area,
    pub target: Buf<u8>,
    pub target_area: Area,
    pub part: Area,
    pub voxel_bytes: usize,
}

impl CopyBox {
    #[inline(always)]
    pub fn stretches(&self) -> Stretches {
        Stretches { area: self.part, width: self.part.dims.0[2] as usize * self.voxel_bytes }
    }

    /// A stretch's bytes in the source and in the target.
    #[inline(always)]
    pub fn ends(&self, stretch: Stretch) -> (Buf<u8>, Buf<u8>) {
        let first = |area: Area| area.voxel(stretch.row) as usize * self.voxel_bytes + stretch.first;
        (self.source.part(first(self.source_area), stretch.len), self.target.part(first(self.target_area), stretch.len))
    }
}

impl Map for CopyBox {
    fn items(&self) -> usize {
        self.stretches().count() * LANES as usize
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        const AHEAD: usize = 8;
        let lanes = LANES as usize;
        for item in items {
            let (source, target) = self.ends(self.stretches().get(item / lanes));
            let mut byte = item % lanes;
            // Loads that do not wait for each other keep the memory busy.
            while byte + (AHEAD - 1) * lanes < source.len() {
                let mut bytes = [0; AHEAD];
                for step in 0..AHEAD {
                    bytes[step] = source.get(byte + step * lanes);
                }
                for step in 0..AHEAD {
                    target.set(byte + step * lanes, bytes[step]);
                }
                byte += AHEAD * lanes;
            }
            while byte < source.len() {
                target.set(byte, source.get(byte));
                byte += lanes;
            }
        }
    }
}
