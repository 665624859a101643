//! From values for each region to values for each voxel.

use crate::device::memory::Number;
use crate::samples::Samples;
use crate::{Buf, Map, NONE};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct PaintRegions {
    pub rows: Buf<u32>,
    /// The background's values, and then each row's.
    pub palette: Samples,
    pub canvas: Buf<u8>,
}

impl PaintRegions {
    #[inline(always)]
    fn copy<T: Number>(&self, voxels: impl Iterator<Item = usize>) {
        let (rows, palette, canvas) = (self.rows, self.palette.bytes.cast::<T>(), self.canvas.cast::<T>());
        let channels = self.palette.channels as usize;
        if channels == 1 {
            return voxels
                .for_each(|voxel| canvas.set(voxel, palette.get(rows.get(voxel).wrapping_sub(NONE) as usize)));
        }
        for voxel in voxels {
            let entry = rows.get(voxel).wrapping_sub(NONE) as usize;
            for channel in 0..channels {
                canvas.set(voxel * channels + channel, palette.get(entry * channels + channel));
            }
        }
    }
}

impl Map for PaintRegions {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        match self.palette.kind.bits() {
            8 => self.copy::<u8>(voxels),
            16 => self.copy::<u16>(voxels),
            32 => self.copy::<u32>(voxels),
            _ => self.copy::<u64>(voxels),
        }
    }
}
