//! Placing the first centres.

use crate::centres::{Centre, Centres};
use crate::geometry::{Dims, Extent, each_axis};
use crate::metric::{Fast, Metric};
use crate::real::Real;
use crate::samples::Mask;
use crate::{Buf, Map};

/// Evenly spaced seeds, each rounded down to a voxel.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Lattice {
    pub start: [f64; 3],
    pub stride: [f64; 3],
    pub dims: Dims,
}

impl Lattice {
    #[inline(always)]
    pub fn seed(&self, index: usize) -> [f64; 3] {
        let point = self.dims.point(index as u32);
        each_axis(|axis| f64::from((self.start[axis] + f64::from(point[axis]) * self.stride[axis]) as i32))
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Seed<M: Metric> {
    pub lattice: Lattice,
    pub records: Buf<Centre<M::T>>,
}

impl<M: Metric> Map for Seed<M> {
    fn items(&self) -> usize {
        self.records.len()
    }

    #[inline(always)]
    fn map(&self, seeds: impl Iterator<Item = usize>) {
        seeds.for_each(|index| self.records.set(index, M::centre(self.lattice.seed(index))));
    }
}

/// Summarises a slab's mask in small boxes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Census {
    pub mask: Mask,
    pub dims: Dims,
    /// The shape of a box.
    pub size: Dims,
    /// For each box, its voxels inside the mask times 2¹⁶, plus the index in the box of the most central one.
    pub boxes: Buf<u32>,
}

impl Map for Census {
    fn items(&self) -> usize {
        self.boxes.len()
    }

    #[inline(always)]
    fn map(&self, boxes: impl Iterator<Item = usize>) {
        let (dims, size) = (self.dims.0, self.size.0);
        let grid = Dims(each_axis(|axis| dims[axis].div_ceil(size[axis].max(1))));
        for index in boxes {
            let place = grid.point(index as u32);
            let origin = each_axis(|axis| place[axis] * size[axis]);
            let end = each_axis(|axis| size[axis].min(dims[axis] - origin[axis]));
            let (mut count, mut best) = (0, u32::MAX);
            for z in 0..end[0] {
                for y in 0..end[1] {
                    let row = self.dims.index([origin[0] + z, origin[1] + y, origin[2]]);
                    for x in (0..end[2]).filter(|x| self.mask.contains((row + x) as usize)) {
                        let off = each_axis(|axis| (2 * [z, y, x][axis]).abs_diff(end[axis]).pow(2));
                        best = best.min((off[0] + off[1] + off[2]) << 16 | self.size.index([z, y, x]));
                        count += 1;
                    }
                }
            }
            self.boxes.set(index, count << 16 | best & 0xffff);
        }
    }
}

/// [`Gaps`] sums offsets in units of one over this.
pub const GAP_SCALE: f32 = 256.0;

/// Sums each centre's offsets from its nearest neighbour, of which scikit-image makes a masked run's step.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Gaps {
    pub centres: Centres<f32>,
    /// How far to look, and how far to look again if that finds nothing.
    pub margins: [[i32; 3]; 2],
    /// The sums along z, y and x, and their count.
    pub sums: Buf<u64>,
}

impl Map for Gaps {
    const PER_THREAD: usize = 2;

    fn items(&self) -> usize {
        self.centres.records.len()
    }

    #[inline(always)]
    fn map(&self, indices: impl Iterator<Item = usize>) {
        let mut sums = [0; 4];
        for index in indices {
            let centre = self.centres.records.get(index);
            let (here, mut best, mut gap) = (Fast::position(&centre), (f32::INFINITY, 0), [0.0; 3]);
            for margin in self.margins {
                if centre.is_dead() || best.0 < f32::INFINITY {
                    break;
                }
                let cells = self.centres.cells.near(Extent { low: centre.whole, high: centre.whole }, margin);
                self.centres.each_in(cells, |other, record| {
                    let there = Fast::position(record);
                    let offset = each_axis(|axis| ((there[axis] - here[axis]) as f32).abs());
                    let distance = offset[0].squared() + offset[1].squared() + offset[2].squared();
                    if other as usize != index && distance.precedes(other, best.0, best.1) {
                        (best, gap) = ((distance, other), offset);
                    }
                });
            }
            for axis in 0..3 {
                sums[axis] += (gap[axis] * GAP_SCALE) as u64;
            }
            sums[3] += u64::from(best.0 < f32::INFINITY);
        }
        if sums[3] > 0 {
            for slot in 0..4 {
                self.sums.fetch_add(slot, sums[slot]);
            }
        }
    }
}
