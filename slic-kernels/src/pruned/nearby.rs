//! Finds the centres near a patch, and the tiles that their windows reach.

use super::Patch;
use super::boxes::BOXES;
use super::tiling::point_in;
use crate::NONE;
use crate::assign::Assignment;
use crate::device::Gpu;
use crate::device::float::fma;
use crate::device::hint::anew;
use crate::device::warp::LANES;
use crate::device::words::Words;
use crate::geometry::{Extent, each_axis};
use crate::metric::Metric;

/// Centres wait in a ring until there is one for each lane.
pub const QUEUE: u32 = 2 * LANES;

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    /// Whether a centre's window may meet a box of voxels, and one of them may be as near to it as `bound`.
    #[inline(always)]
    fn may_matter(&self, whole: [i32; 3], voxels: &Extent, bound: f32) -> bool {
        let (mut meets, mut least) = (true, 0.0);
        for i in 0..Self::AXES {
            // A centre lies at most one voxel beyond its whole position.
            let axis = Self::axis(i);
            let gap = (voxels.low[axis] - 1)
                .wrapping_sub(whole[axis])
                .max(whole[axis].wrapping_sub(voxels.high[axis]))
                .max(0);
            (meets, least) =
                (meets & (gap <= self.job.search.far[axis]), fma(self.weight(i) * gap as f32, gap as f32, least));
        }
        meets & (least <= bound)
    }

    /// Shows `visit` in batches every centre of a ring that may be as near as `bound` to a voxel of the patch.
    #[inline(always)]
    pub fn each_batch(&self, ring: u32, bound: f32, mut visit: impl FnMut((Words, u32))) {
        let (gpu, Assignment { centres, search, area, .. }) = (self.gpu, self.job);
        let extent = area.tile(self.origin, Self::TILING.patch(self.layers));
        let cells = centres.cells.near(extent, search.margin(ring, bound));
        // Each lane walks the list of every 32nd cell.
        let (dims, first) = (cells.dims(), centres.cells.dims.index(each_axis(|axis| cells.low[axis] as u32)));
        let (mut cell, step) = (dims.point(self.lane), dims.point(LANES));
        let (mut index, mut head, mut waiting) = (NONE, 0, 0);
        loop {
            while waiting < LANES {
                if !gpu.any(index != NONE) {
                    if !gpu.any(cell[0] < dims.0[0]) {
                        break;
                    }
                    if cell[0] < dims.0[0] {
                        index = centres.heads.get((first + centres.cells.dims.index(cell)) as usize);
                    }
                    cell = dims.advance(cell, step);
                }
                let centre = centres.records.get(if index == NONE { 0 } else { index as usize });
                let hopeful = (index != NONE) & self.may_matter(centre.whole, &extent, bound);
                let votes = gpu.ballot(hopeful);
                if hopeful {
                    self.work.set((head + waiting + (votes & ((1 << self.lane) - 1)).count_ones()) % QUEUE, index);
                }
                (waiting, index) = (waiting + votes.count_ones(), if index == NONE { NONE } else { centre.next });
            }
            if waiting == 0 {
                return;
            }
            gpu.sync_warp();
            visit((self.work.part(head, LANES), waiting.min(LANES)));
            gpu.sync_warp();
            (head, waiting) = (head ^ LANES, waiting.saturating_sub(LANES));
        }
    }

    /// A bit for each lane whose centre's window may meet this lane's tile, and for each whose window covers it.
    #[inline(always)]
    pub fn windows(&self, whole: [i32; 3], present: bool) -> [u32; 2] {
        let (gpu, tiles) = (self.gpu, Self::TILING.tiles());
        let (own, mut found) = (point_in(tiles, self.lane / BOXES), [gpu.ballot(present); 2]);
        for i in 0..Self::AXES {
            let axis = Self::axis(i);
            let (area, far, covered) = (self.job.area, self.job.search.far[axis], self.pruning.covered[axis]);
            let (at, end) = (whole[axis] - area.in_image(self.origin)[axis], area.dims.0[axis] - self.origin[axis]);
            // A window that gets to the area's edge covers what hangs over it.
            let covered_end = if at + covered + 1 >= end as i32 { i32::MAX } else { at + covered + 1 };
            let mut along = [0; 2];
            for place in 0..tiles.0[axis] {
                let [start, end] = [place, place + 1].map(|place| (place * Self::TILE[axis]) as i32);
                let meets = gpu.ballot((at + far >= start) & (at - far < end));
                let covers = gpu.ballot((at - covered <= start) & (covered_end >= end));
                if own[axis] >= place {
                    along = [meets, covers];
                }
            }
            found = [anew(found[0] & along[0]), anew(found[1] & along[1])];
        }
        found
    }
}
