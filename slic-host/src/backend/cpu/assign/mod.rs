//! Assignment on the CPU.
//!
//! A thread takes a large tile and tabulates the terms of every centre that covers it. Each small block of the tile
//! then meets those centres nearest first, as a warp does, and skips the ones that cannot beat its worst distance.

mod block;
mod candidates;
mod tally;

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use slic_kernels::assign::{Assign, Assignment};
use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;

use super::{Cpu, OnCpu};
use block::Block;
pub(crate) use block::Vectors;
use candidates::Candidates;
use tally::Tally;

/// A block has `PLANES` planes of `LANES` voxels, in rows of `WIDTH`: 4 in a volume, and 16 in a flat image.
const PLANES: usize = 4;
const LANES: usize = 16;
const VOXELS: usize = PLANES * LANES;

const fn block_size(width: usize) -> [u32; 3] {
    [PLANES as u32, (LANES / width) as u32, width as u32]
}

const fn tile_size(width: usize) -> [u32; 3] {
    if width == LANES { [64, 1, 64] } else { [16, 16, 16] }
}

#[inline(always)]
fn assign_tiles<S: Simd, M: Metric<T: Vectors>, const C: usize, const WIDTH: usize>(
    simd: S,
    job: Assignment<M>,
    tiles: Dims,
    mine: Range<usize>,
) {
    let (mut candidates, mut tally) = (Candidates::default(), Tally::new(job.sums));
    let mut block = Block::<M::T, C, WIDTH>::new(job.features.channels as usize);
    // The first two rounds of centres lie within these shares of the second ring's margin.
    let near = (0..3)
        .filter(|&axis| job.slab.dims.0[axis] > 1)
        .map(|axis| job.search.near[axis] as f32 / job.search.unit_offset[axis]);
    let near = near.fold(0.0, f32::max);
    let rounds = [(0.35 * near).squared(), (1.1 * near).squared(), f32::INFINITY].map(|limit| M::T::of(limit.into()));
    let (size, step) = (tile_size(WIDTH), block_size(WIDTH));
    for tile in mine {
        let place = tiles.point(tile as u32);
        let origin = each_axis(|axis| place[axis] * size[axis]);
        let (extent, mut gathered) = (job.slab.tile(origin, size), false);
        let blocks = each_axis(|axis| extent.dims().0[axis].div_ceil(step[axis]));
        for z in 0..blocks[0] {
            for y in 0..blocks[1] {
                for x in 0..blocks[2] {
                    if block.load(&job, each_axis(|axis| origin[axis] + [z, y, x][axis] * step[axis])) {
                        if !std::mem::replace(&mut gathered, true) {
                            candidates.gather(&job, extent, size, step);
                        }
                        block.search(simd, &job, &mut candidates, [z, y, x].map(|at| at as usize), rounds);
                    }
                    block.store(simd, &job, &mut tally);
                }
            }
        }
    }
    tally.flush();
}

impl<M: Metric<T: Vectors>, const C: usize> OnCpu for Assign<M, C> {
    fn on_cpu(&self, cpu: &Cpu) {
        let (job, dims) = (self.job, self.job.slab.dims.0);
        let flat = dims[1] < 3;
        let tiles = Dims(each_axis(|axis| dims[axis].div_ceil(tile_size(if flat { LANES } else { 4 })[axis])));
        cpu.each_range(tiles.voxels(), 2, |mine| {
            if flat {
                dispatch!(cpu.level, simd => assign_tiles::<_, M, C, LANES>(simd, job, tiles, mine));
            } else {
                dispatch!(cpu.level, simd => assign_tiles::<_, M, C, 4>(simd, job, tiles, mine));
            }
        });
    }
}
