//! Blocks that are cut along every axis.

use std::ops::Range;

use slic_kernels::geometry::{Area, Dims, each_axis};

use super::{Block, Geometry};
use crate::{Error, Result};

/// Kernels index a block with 31 bits.
const MOST_HELD: u64 = (1 << 31) - 1;
/// Chunks that must grow along one axis are cut along others, to keep to this many voxels or to their own number.
const AMPLE: u64 = 1 << 25;

/// The cores of a job's blocks, which are numbered in raster order.
pub(crate) struct Grid {
    pub geometry: Geometry,
    /// Along each of the kernels' axes, where each block begins and where the last ends.
    edges: [Vec<u32>; 3],
}

/// One of the 27 blocks around a block, which include that one.
#[derive(Clone, Copy)]
pub(crate) struct Neighbour {
    pub block: usize,
    /// Where it lies: the steps along the axes, each plus one, are the digits of this in base 3.
    pub direction: usize,
}

impl Neighbour {
    pub const DIRECTIONS: usize = 27;
    pub const SAME: usize = 13;

    /// The direction in which it sees the block in the middle.
    pub fn back(self) -> usize {
        Self::DIRECTIONS - 1 - self.direction
    }

    /// The first of its faces that lies towards that block: twice the axis, and one more for the far side.
    pub fn face(self) -> Option<usize> {
        let steps = Dims([3; 3]).point(self.back() as u32);
        (0..3).find(|&axis| steps[axis] != 1).map(|axis| 2 * axis + steps[axis] as usize / 2)
    }

    /// The same direction, with only the steps along the first so many axes that have one.
    pub fn shortened(direction: usize, axes: usize) -> usize {
        let mut steps = Dims([3; 3]).point(direction as u32);
        steps.iter_mut().filter(|step| **step != 1).skip(axes).for_each(|step| *step = 1);
        Dims([3; 3]).index(steps) as usize
    }
}

fn lengths(edges: &[u32]) -> impl Iterator<Item = u32> {
    edges.windows(2).map(|ends| ends[1] - ends[0])
}

fn evenly(len: u32, step: u32) -> Vec<u32> {
    (0..len).step_by(step as usize).chain([len]).collect()
}

impl Grid {
    /// `chunks` has the lengths of the caller's chunks along each spatial axis. They are the blocks if they can be.
    ///
    /// No block between two others is shorter than `least`, so all that lies within that distance of a block is in its
    /// neighbours. With `halo`, each block is small enough for the kernels.
    pub fn new(geometry: &Geometry, chunks: &[Vec<usize>], least: [u32; 3], halo: [u32; 3]) -> Result<Self> {
        if !chunks.iter().map(|lengths| lengths.iter().sum::<usize>()).eq(geometry.spatial.iter().copied()) {
            return Err(Error::input(format!("the chunks do not add up to the shape {:?}", geometry.spatial)));
        }
        let edges = each_axis(|axis| {
            let lengths = geometry.spatial_axis(axis).map_or(&[1][..], |axis| &chunks[axis]);
            let ends = lengths.iter().filter(|&&len| len > 0).scan(0, |end, &len| {
                *end += len as u32;
                Some(*end)
            });
            std::iter::once(0).chain(ends).collect()
        });
        let mut grid = Self { geometry: geometry.clone(), edges };
        let (given, shape) = (grid.longest(), geometry.shape);
        for axis in 0..3 {
            if grid.shortest_inner(axis).is_some_and(|len| len < least[axis]) {
                grid.edges[axis] = evenly(shape[axis], least[axis].next_multiple_of(given[axis]));
            }
        }
        loop {
            let core = grid.longest();
            let held = Dims(each_axis(|axis| shape[axis].min(core[axis].saturating_add(halo[axis].saturating_mul(2)))));
            let (fits, is_ample) = (held.wide_voxels() <= MOST_HELD, Dims(given).wide_voxels().max(AMPLE));
            let halves =
                (0..3).filter(|&axis| core[axis] / 2 >= least[axis].max(1)).rev().max_by_key(|&axis| core[axis]);
            match halves {
                Some(axis) if !fits || Dims(core).wide_voxels() > is_ample => {
                    grid.edges[axis] = evenly(shape[axis], core[axis].div_ceil(2));
                }
                _ if fits => return Ok(grid),
                _ => {
                    return Err(Error::input(format!(
                        "with segments this large, a block and its halo hold {} voxels, which is past the limit of \
                         2^31; ask for smaller segments, or a smaller sigma",
                        held.wide_voxels()
                    )));
                }
            }
        }
    }

    /// The length of the longest block along each axis.
    pub fn longest(&self) -> [u32; 3] {
        each_axis(|axis| lengths(&self.edges[axis]).max().unwrap_or(1))
    }

    /// That of the shortest block that lies between two others along an axis.
    pub fn shortest_inner(&self, axis: usize) -> Option<u32> {
        lengths(&self.edges[axis][1..self.edges[axis].len() - 1]).min()
    }

    /// The number of blocks along each axis.
    pub fn dims(&self) -> Dims {
        Dims(each_axis(|axis| self.edges[axis].len() as u32 - 1))
    }

    pub fn blocks(&self) -> usize {
        self.dims().wide_voxels() as usize
    }

    pub fn core(&self, block: usize) -> Area {
        let place = self.dims().wide_point(block as u64);
        let edge = |axis: usize, side: u32| self.edges[axis][(place[axis] + side) as usize];
        Area { origin: each_axis(|axis| edge(axis, 0)), dims: Dims(each_axis(|axis| edge(axis, 1) - edge(axis, 0))) }
    }

    pub fn block(&self, block: usize, halo: [u32; 3]) -> Block {
        Block::new(&self.geometry, self.core(block), halo)
    }

    pub fn around(&self, block: usize) -> impl Iterator<Item = Neighbour> + use<> {
        let (dims, place) = (self.dims(), self.dims().wide_point(block as u64));
        (0..Neighbour::DIRECTIONS).filter_map(move |direction| {
            let steps = Dims([3; 3]).point(direction as u32);
            let place = each_axis(|axis| (place[axis] + steps[axis]).wrapping_sub(1));
            let exists = Area { origin: [0; 3], dims }.contains(place);
            exists.then(|| Neighbour { block: dims.wide_index(place) as usize, direction })
        })
    }

    /// The 26 or fewer around a block.
    pub fn others(&self, block: usize) -> impl Iterator<Item = Neighbour> + use<> {
        self.around(block).filter(|other| other.direction != Neighbour::SAME)
    }

    /// A value for each spatial axis, from those of the kernels' axes.
    fn spatial<T>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        let mut axes = Vec::from_iter((0..3).filter(|&axis| self.geometry.spatial_axis(axis).is_some()));
        axes.sort_by_key(|&axis| self.geometry.spatial_axis(axis));
        axes.into_iter().map(value).collect()
    }

    /// The blocks' lengths along each spatial axis.
    pub fn chunks(&self) -> Vec<Vec<usize>> {
        self.spatial(|axis| lengths(&self.edges[axis]).map(|len| len as usize).collect())
    }

    /// What an area covers of each spatial axis.
    pub fn ranges(&self, area: Area) -> Vec<Range<usize>> {
        self.spatial(|axis| area.along(axis).start as usize..area.along(axis).end as usize)
    }
}
