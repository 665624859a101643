//! Placing the first centres.

use crate::centres::{Centre, Centres};
use crate::frames::PerFrame;
use crate::geometry::{Area, Dims, Extent, each_axis};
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
        each_axis(|axis| self.coordinate(axis, point[axis]).into())
    }

    /// The coordinate of the seeds at a place along an axis.
    #[inline(always)]
    pub fn coordinate(&self, axis: usize, place: u32) -> u32 {
        (self.start[axis] + f64::from(place) * self.stride[axis]) as u32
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

/// What one of the census's boxes holds of a mask: how many voxels, and which of them is nearest to its middle.
#[derive(Clone, Copy)]
pub struct Occupancy(pub u32);

impl Occupancy {
    /// The count stands above these bits. They hold the squared distance from the middle, and below it the voxel.
    const CHOICE_BITS: u32 = 21;
    /// Enough for the index of a voxel in a box.
    const VOXEL_BITS: u32 = 9;
    pub const EMPTY: Self = Self((1 << Self::CHOICE_BITS) - 1);

    #[inline(always)]
    fn of_voxel(distance: u32, voxel: u32) -> Self {
        Self(1 << Self::CHOICE_BITS | distance << Self::VOXEL_BITS | voxel)
    }

    /// That of two parts of one box together.
    #[inline(always)]
    pub fn merge(self, other: Self) -> Self {
        let choice = (self.0 & Self::EMPTY.0).min(other.0 & Self::EMPTY.0);
        Self((self.count() + other.count()) << Self::CHOICE_BITS | choice)
    }

    #[inline(always)]
    pub fn count(self) -> u32 {
        self.0 >> Self::CHOICE_BITS
    }

    /// The index in the box of the most central voxel.
    pub fn central(self) -> u32 {
        self.0 & ((1 << Self::VOXEL_BITS) - 1)
    }
}

/// Summarises an area's mask in small boxes, which tile the image.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Census {
    pub mask: Mask,
    pub area: Area,
    pub image: Dims,
    /// The shape of a box, which has at most 512 voxels and no side above 32.
    pub size: Dims,
    /// The boxes that meet the area, in their own coordinates.
    pub boxes: Area,
    /// An [`Occupancy`] for each of them.
    pub found: Buf<u32>,
}

impl Map for Census {
    fn items(&self) -> usize {
        self.found.len()
    }

    #[inline(always)]
    fn map(&self, boxes: impl Iterator<Item = usize>) {
        let (area, size) = (self.area, self.size.0);
        for index in boxes {
            let place = self.boxes.point(index as u32);
            let corner = each_axis(|axis| place[axis] * size[axis]);
            let length = each_axis(|axis| size[axis].min(self.image.0[axis] - corner[axis]));
            let start = each_axis(|axis| area.origin[axis].saturating_sub(corner[axis]));
            let end = each_axis(|axis| length[axis].min(area.origin[axis] + area.dims.0[axis] - corner[axis]));
            let mut found = Occupancy::EMPTY;
            for z in start[0]..end[0] {
                for y in start[1]..end[1] {
                    let voxel = |x: u32| area.voxel([corner[0] + z, corner[1] + y, corner[2] + x]) as usize;
                    for x in (start[2]..end[2]).filter(|&x| self.mask.contains(voxel(x))) {
                        let off = each_axis(|axis| (2 * [z, y, x][axis]).abs_diff(length[axis]).pow(2));
                        found = found.merge(Occupancy::of_voxel(off[0] + off[1] + off[2], self.size.index([z, y, x])));
                    }
                }
            }
            self.found.set(index, found.0);
        }
    }
}

/// Takes the census of whole frames, each in boxes of its own shape.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CensusOfFrames {
    /// Its `found` has the boxes of all frames, with no gaps.
    pub census: Census,
    /// The shape of a frame's boxes, and then the place of its first in `found`.
    pub boxes: Buf<u32>,
    /// The boxes of the frame that has most.
    pub most: usize,
}

impl PerFrame for CensusOfFrames {
    #[inline(always)]
    fn of_frame(mut self, frame: u32) -> Self {
        let [size @ .., first] = self.boxes.of_frame(frame).get_array::<4>(0);
        let census = &mut self.census;
        census.mask = census.mask.of_frame(frame);
        census.size = Dims(size);
        census.boxes.dims = Dims(each_axis(|axis| census.image.0[axis].div_ceil(size[axis].max(1))));
        census.found = census.found.part(first as usize, census.boxes.voxels());
        self
    }
}

impl Map for CensusOfFrames {
    fn items(&self) -> usize {
        self.most
    }

    #[inline(always)]
    fn map(&self, boxes: impl Iterator<Item = usize>) {
        self.census.map(boxes.filter(|&index| index < self.census.found.len()));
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
