//! A warp's share of the voxels: a box that is as near to a cube as can be, so that it meets few regions.

use super::{Rows, Stretch};
use crate::Grid;
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::geometry::{Dims, each_axis};

/// The most voxels in a lane's stretch.
pub const LANE_VOXELS: usize = 8;
const LANE_SIZE: [u32; 3] = [1, 1, LANE_VOXELS as u32];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The lanes along each axis of a tile.
    lanes: Dims,
    tiles: Dims,
}

impl Tiling {
    pub fn new(rows: &Rows) -> Self {
        let (dims, mut size) = (rows.core.dims, LANE_SIZE);
        // Frames share no regions, so a tile spans several only if it must.
        let useful = [dims.0[0].min(rows.frame_depth), dims.0[1], dims.0[2]];
        for _ in 0..LANES.ilog2() {
            let shortest = (0..3).min_by_key(|&axis| (size[axis] >= useful[axis], size[axis]));
            size[shortest.unwrap_or(0)] *= 2;
        }
        let lanes = Dims(each_axis(|axis| size[axis] / LANE_SIZE[axis]));
        Self { lanes, tiles: Dims(each_axis(|axis| dims.0[axis].div_ceil(size[axis]))) }
    }

    pub fn grid(&self) -> Grid {
        Grid::Threads(self.tiles.voxels() * LANES as usize)
    }

    /// This lane's voxels. It has none if it lies outside the block.
    #[inline(always)]
    pub fn stretch(&self, gpu: &impl Gpu, rows: &Rows) -> Stretch {
        let (tile, lane) = (self.tiles.point(gpu.warp()), self.lanes.point(gpu.lane()));
        let start = each_axis(|axis| (tile[axis] * self.lanes.0[axis] + lane[axis]) * LANE_SIZE[axis]);
        let room = each_axis(|axis| rows.core.dims.0[axis].saturating_sub(start[axis]));
        if room[0] == 0 || room[1] == 0 || room[2] == 0 {
            return rows.stretch([0; 3], 0);
        }
        rows.stretch(start, room[2].min(LANE_VOXELS as u32))
    }
}

/// The sum over the warp, modulo 2^64.
#[inline(always)]
pub fn wide_sum(gpu: &impl Gpu, value: u64) -> u64 {
    let third = |shift: u32| u64::from(gpu.warp_sum((value >> shift) as u32 & ((1 << 22) - 1))) << shift;
    third(0).wrapping_add(third(22)).wrapping_add(third(44))
}

#[inline(always)]
pub fn wide_max(gpu: &impl Gpu, value: u64) -> u64 {
    let high = gpu.warp_max((value >> 32) as u32);
    let low = gpu.warp_max(if (value >> 32) as u32 == high { value as u32 } else { 0 });
    u64::from(high) << 32 | u64::from(low)
}
