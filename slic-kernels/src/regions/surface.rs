//! The faces that bound each region.

use super::by_row::Record;
use super::{Rows, Stretch};

/// For each axis, the voxels whose next one along it is not in their region. Each ends a run that also began with a
/// face, so a region has twice as many faces across the axis.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OpenFaces {
    pub rows: Rows,
}

impl Record for OpenFaces {
    const WORDS: usize = 3;
    const SUMS: usize = 3;

    #[inline(always)]
    fn channels(&self) -> usize {
        1
    }

    #[inline(always)]
    fn words(&self, stretch: Stretch, row: usize, _: usize, mut word: impl FnMut(usize, u64)) {
        for axis in 0..3 {
            let (len, stride) = self.rows.reach(stretch, axis);
            let mut open = stretch.len;
            for step in 0..len as usize {
                open -= u32::from(self.rows.of_voxel.get(stretch.first + stride + step) == row as u32);
            }
            word(axis, u64::from(open));
        }
    }
}
