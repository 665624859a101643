//! Leaves the voxels whose samples are missing out of a measure.

use super::Rows;
use crate::samples::Samples;
use crate::{Buf, Map, NONE, by_kind};

/// Which samples of an image are missing. Whenever any are, NaN is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MissingSamples {
    /// The nodata value, or NaN if there is no other.
    pub value: f64,
    /// The channels that must be missing for a voxel to be: 1, or all of them. With 0, nothing is missing.
    pub channels: u32,
}

impl MissingSamples {
    pub const NONE: Self = Self { value: f64::NAN, channels: 0 };

    #[inline(always)]
    pub fn is_none(self) -> bool {
        self.channels == 0
    }

    #[inline(always)]
    pub fn has(self, value: f64) -> bool {
        !self.is_none() && (value == self.value || value.is_nan())
    }

    /// A NaN in any channel leaves the voxel out, since no sum could take it.
    #[inline(always)]
    pub fn has_voxel(self, samples: Samples, voxel: usize) -> bool {
        let mut matches = 0;
        for index in samples.of_voxel(voxel) {
            let value = samples.value(index);
            if value.is_nan() {
                return true;
            }
            matches += u32::from(value == self.value);
        }
        matches >= self.channels
    }
}

/// Copies the rows of a block, with the background in place of the voxels that are missing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LeaveOut {
    pub rows: Rows,
    pub samples: Samples,
    pub missing: MissingSamples,
    /// A voxel is also left out if one is missing within this distance along `y` and `x`, where a gradient would see it.
    pub reach: u32,
    pub present: Buf<u32>,
}

impl LeaveOut {
    #[inline(always)]
    fn sees_a_missing_voxel(&self, samples: Samples, voxel: usize) -> bool {
        if self.reach == 0 {
            return self.missing.has_voxel(samples, voxel);
        }
        let dims = self.rows.held.dims;
        let [z, y, x] = dims.point(voxel as u32);
        let near = |at: u32, axis: usize| at.saturating_sub(self.reach)..dims.0[axis].min(at + self.reach + 1);
        near(y, 1).any(|y| near(x, 2).any(|x| self.missing.has_voxel(samples, dims.index([z, y, x]) as usize)))
    }
}

impl Map for LeaveOut {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.present.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        by_kind!(samples = self.samples => for voxel in voxels {
            let is_missing = self.sees_a_missing_voxel(samples, voxel);
            self.present.set(voxel, if is_missing { NONE } else { self.rows.of_voxel.get(voxel) });
        }; U8 U16 F32);
    }
}
