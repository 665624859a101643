//! What follows a segmentation: measuring regions, finding those that touch, and painting them.
//!
//! Every sum is of integers, so that no result depends on the order of the work. Axes are the array's own: unlike
//! elsewhere in this crate, a 2D image is a volume whose `z` axis has length 1.

pub mod contact;
pub mod fixed;
pub mod gradient;
pub mod index;
pub mod intensity;
pub mod keys;
pub mod paint;
pub mod poll;
pub mod shape;
pub mod tally;
pub mod tile;

use crate::Buf;
use crate::geometry::Dims;

/// The row of each voxel's region, or [`NONE`](crate::NONE) for the background.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    pub of_voxel: Buf<u32>,
    pub dims: Dims,
}

/// Voxels that follow each other along `x`.
#[derive(Clone, Copy, Debug)]
pub struct Run {
    pub start: [u32; 3],
    /// The index of the first voxel.
    pub first: usize,
    pub len: u32,
}

impl Run {
    #[inline(always)]
    pub fn new(dims: Dims, start: [u32; 3], len: u32) -> Self {
        Self { start, first: dims.index(start) as usize, len }
    }

    /// The `len` voxels after the first `skip`.
    #[inline(always)]
    pub fn part(self, skip: u32, len: u32) -> Self {
        let [z, y, x] = self.start;
        Self { start: [z, y, x + skip], first: self.first + skip as usize, len }
    }

    #[inline(always)]
    pub fn voxels(self) -> core::ops::Range<usize> {
        self.first..self.first + self.len as usize
    }
}
