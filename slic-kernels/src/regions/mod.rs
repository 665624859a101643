//! What follows a segmentation: measuring regions, finding those that touch, and painting them.
//!
//! Every sum is of integers, so that no result depends on the order of the work or on how the image is cut into blocks.
//! Axes are the array's own: unlike elsewhere in this crate, a 2D image is a volume whose `z` axis has length 1. Frames
//! are stacked along `z`, so that they share each launch.

pub mod by_key;
pub mod by_row;
pub mod contact;
pub mod contrast;
pub mod filters;
pub mod fixed_point;
pub mod gradient;
pub mod index;
pub mod intensity;
pub mod key_set;
pub mod majority;
pub mod missing;
pub mod neighbours;
pub mod paint;
pub mod parts;
pub mod shape;
pub mod surface;
pub mod tile;
pub mod ward;

use crate::Buf;
use crate::geometry::{Area, each_axis};

/// A block of the labels, as rows of the tables.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    /// The row of each held voxel's region, or [`NONE`](crate::NONE) for the background.
    pub of_voxel: Buf<u32>,
    /// The voxels that are measured.
    pub core: Area,
    /// Those and the neighbours that a kernel looks at, as far as the image goes. Samples come for the same area.
    pub held: Area,
    /// A frame's length along `z`. Labels without frames are one frame.
    pub frame_depth: u32,
}

impl Rows {
    /// The `len` voxels from a point, which is counted from the core's corner.
    #[inline(always)]
    pub fn stretch(&self, offset: [u32; 3], len: u32) -> Stretch {
        let point @ [z, y, x] = each_axis(|axis| self.core.origin[axis] + offset[axis]);
        let z = if z < self.frame_depth { z } else { z % self.frame_depth.max(1) };
        Stretch { start: [z, y, x], first: self.held.voxel(point) as usize, len }
    }

    /// The coordinate of the last held voxel along an axis.
    #[inline(always)]
    pub fn last(&self, axis: usize) -> u32 {
        self.held.origin[axis] + self.held.dims.0[axis] - 1
    }

    /// How many voxels of a stretch have a next one in their frame along `axis`, and how much further on it lies.
    #[inline(always)]
    pub fn reach(&self, Stretch { start: [z, y, x], first, len }: Stretch, axis: usize) -> (u32, usize) {
        let dims = self.held.dims;
        let stride = match axis {
            0 => dims.plane(),
            1 => dims.0[2],
            _ => 1,
        } as usize;
        let len = match axis {
            0 if z + 1 < self.frame_depth && first + stride < self.of_voxel.len() => len,
            1 if y < self.last(1) => len,
            2 => len.min(self.last(2) - x),
            _ => 0,
        };
        (len, stride)
    }
}

/// Voxels that follow each other along `x`.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    /// Where the first voxel lies in its frame.
    pub start: [u32; 3],
    /// Its index among the held voxels.
    pub first: usize,
    pub len: u32,
}

impl Stretch {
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
