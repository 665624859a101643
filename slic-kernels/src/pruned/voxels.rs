//! Where a patch's tiles lie, and which of their voxels each lane holds.

use super::Patch;
use super::tiling::point_in;
use crate::assign::{Assignment, COLUMN};
use crate::device::Gpu;
use crate::geometry::each_axis;
use crate::metric::Metric;
use crate::real::Real;

/// One lane's voxels of a tile.
pub struct Voxels<const C: usize> {
    pub colours: [[f32; COLUMN]; C],
    /// A bit for each voxel that lies in the area and in the mask.
    pub active: u32,
}

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    #[inline(always)]
    pub fn tiles(&self) -> u32 {
        self.layers * Self::TILING.tiles().plane()
    }

    /// A tile's corner in the area.
    #[inline(always)]
    pub fn corner(&self, tile: u32) -> [u32; 3] {
        let place = point_in(Self::TILING.tiles(), tile);
        each_axis(|axis| self.origin[axis] + place[axis] * Self::TILE[axis])
    }

    #[inline(always)]
    pub fn is_in_area(&self, corner: [u32; 3]) -> bool {
        let inside = each_axis(|axis| corner[axis] < self.job.area.dims.0[axis]);
        inside[0] & (FLAT | inside[1]) & inside[2]
    }

    /// The offset in a tile of this lane's first voxel.
    #[inline(always)]
    pub fn offset(&self) -> [u32; 3] {
        let [z, y, x] = point_in(Self::TILING.lanes(), self.lane);
        [z * COLUMN as u32, y, x]
    }

    /// The index of voxel `j` of a column, or of some other voxel if that is outside the area.
    #[inline(always)]
    fn voxel(&self, first: u32, j: u32) -> usize {
        let last = self.job.area.voxels() as u32 - 1;
        first.wrapping_add(j.wrapping_mul(self.plane)).min(last) as usize
    }

    /// The index of a point of the area, or any number if it lies outside.
    #[inline(always)]
    fn index(&self, [z, y, x]: [u32; 3]) -> u32 {
        let [_, rows, columns] = self.job.area.dims.0;
        (if FLAT { z } else { z.wrapping_mul(rows).wrapping_add(y) }).wrapping_mul(columns).wrapping_add(x)
    }

    /// The index of this lane's first voxel in a tile, and a bit for each of its voxels that lies in the area.
    #[inline(always)]
    pub fn column(&self, corner: [u32; 3]) -> (u32, u32) {
        let start = each_axis(|axis| corner[axis] + self.offset()[axis]);
        let count = if self.is_in_area(start) { (self.job.area.dims.0[0] - start[0]).min(COLUMN as u32) } else { 0 };
        (self.index(start), (1 << count) - 1)
    }

    #[inline(always)]
    pub fn voxels(&self, corner: [u32; 3]) -> Voxels<C> {
        let Assignment { area, features, mask, .. } = self.job;
        let values = |channel: usize| features.values.part(channel * features.voxels, area.voxels());
        let mut voxels = Voxels { colours: [[0.0; COLUMN]; C], active: (1 << COLUMN) - 1 };
        if self.is_plain {
            let first = self.index(each_axis(|axis| corner[axis] + self.offset()[axis])) as usize;
            for channel in 0..C {
                for j in 0..COLUMN {
                    voxels.colours[channel][j] = values(channel).get_constant(first + j * self.plane as usize).single();
                }
            }
            return voxels;
        }
        let first;
        (first, voxels.active) = self.column(corner);
        for channel in 0..C {
            for j in 0..COLUMN {
                voxels.colours[channel][j] = values(channel).get_constant(self.voxel(first, j as u32)).single();
            }
        }
        if !mask.is_all() {
            for j in 0..COLUMN as u32 {
                voxels.active &= !(u32::from(!mask.contains(self.voxel(first, j))) << j);
            }
        }
        voxels
    }
}
