//! Copying between arrays that hold different boxes of the image.

use crate::geometry::Area;
use crate::{Buf, Map};

/// Copies the voxels of `part`, which both arrays hold.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CopyPart {
    pub source: Buf<u8>,
    pub source_area: Area,
    pub target: Buf<u8>,
    pub target_area: Area,
    pub part: Area,
    pub voxel_bytes: usize,
}

impl Map for CopyPart {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.part.voxels()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for point in voxels.map(|voxel| self.part.point(voxel as u32)) {
            let first = |area: Area| area.voxel(point) as usize * self.voxel_bytes;
            let (from, to) = (first(self.source_area), first(self.target_area));
            (0..self.voxel_bytes).for_each(|byte| self.target.set(to + byte, self.source.get(from + byte)));
        }
    }
}
