//! Assignment on the CPU.
//!
//! A thread takes a large tile and tabulates the terms of the centres near it. Each small brick of the tile
//! then meets those centres nearest first, as a warp does, and skips the ones that cannot beat its worst distance.

mod brick;
mod candidates;
mod lattice;
mod tally;
mod vectors;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Simd, dispatch};
use slic_kernels::assign::{Assign, Assignment};
use slic_kernels::geometry::{Dims, Extent, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;

use super::{Cpu, OnCpu};
use brick::Brick;
use candidates::Candidates;
use tally::Tally;
pub(crate) use vectors::Vectors;

/// A brick has `PLANES` planes of `LANES` voxels, in rows of `WIDTH`: 4 in a volume, and 16 in a flat image.
const PLANES: usize = 4;
const LANES: usize = 16;
const VOXELS: usize = PLANES * LANES;

const fn brick_size(width: usize) -> [u32; 3] {
    [PLANES as u32, (LANES / width) as u32, width as u32]
}

const fn tile_size(width: usize) -> [u32; 3] {
    if width == LANES { [64, 1, 64] } else { [16, 16, 16] }
}

const fn bricks_in_tile(width: usize) -> [u32; 3] {
    let (tile, brick) = (tile_size(width), brick_size(width));
    [tile[0] / brick[0], tile[1] / brick[1], tile[2] / brick[2]]
}

/// How many bricks ahead memory is fetched.
const AHEAD: u32 = 4;

#[inline(always)]
fn assign_tiles<S: Simd, M: Metric<T: Vectors>, const C: usize, const WIDTH: usize>(
    simd: S,
    job: Assignment<M>,
    tiles: Dims,
    mine: Range<usize>,
    candidates: &mut Candidates<M::T, C, WIDTH>,
) {
    let mut tally = Tally::new(job.sums);
    let mut brick = Brick::<M::T, C, WIDTH>::new(job.features.channels as usize);
    // The first two rounds of centres lie within once and twice the second ring's margin.
    let near = (0..3)
        .filter(|&axis| job.area.dims.0[axis] > 1)
        .map(|axis| job.search.inner[axis] as f32 / job.search.unit_offset[axis]);
    let near = near.fold(0.0, f32::max);
    let rounds = [near.squared(), (2.0 * near).squared(), f32::INFINITY].map(|limit| M::T::of(limit.into()));
    let (size, step, bricks) = (tile_size(WIDTH), brick_size(WIDTH), Dims(bricks_in_tile(WIDTH)));
    let count = bricks.voxels() as u32;
    // A tile gathers the centres that it needs if it is no worse than the last one, and more when it turns out worse.
    let mut expected = M::T::GREATEST;
    for tile in mine {
        let place = tiles.point(tile as u32);
        let origin = each_axis(|axis| place[axis] * size[axis]);
        let (extent, mut gathered, mut worst) = (job.area.tile(origin, size), None, M::T::ZERO);
        let corner = |at: [u32; 3]| each_axis(|axis| origin[axis] + at[axis] * step[axis]);
        for number in 0..count {
            let at = bricks.point(number);
            if (0..3).any(|axis| corner(at)[axis] >= job.area.dims.0[axis]) {
                continue;
            }
            // After its last row of bricks, a tile is followed by its neighbour along x.
            let (passed, later) = ((number + AHEAD) / count, (number + AHEAD) % count);
            let [z, y, x] = corner(bricks.point(later));
            Brick::<M::T, C, WIDTH>::expect(&job, [z, y, x + passed * size[2]], at[2] as usize);
            while brick.load(&job, corner(at)) {
                if gathered.replace(expected) != Some(expected) {
                    candidates.gather(&job, extent, expected);
                }
                let at = each_axis(|axis| at[axis] as usize);
                worst = worst.larger(brick.search(simd, &job, candidates, at, rounds));
                if worst <= expected {
                    break;
                }
                expected = M::T::GREATEST;
            }
            brick.store(simd, &job, &mut tally);
        }
        expected = (worst * M::T::of(1.5)).smaller(M::T::GREATEST);
    }
    tally.flush();
}

fn assign<M: Metric<T: Vectors>, const C: usize, const WIDTH: usize>(cpu: &Cpu, job: Assignment<M>) {
    let (size, far) = (tile_size(WIDTH), job.search.far);
    let tiles = Dims(each_axis(|axis| job.area.dims.0[axis].div_ceil(size[axis])));
    // Tiny segments make for large tables, so a tight memory limit leaves some threads idle. This thread allocates them
    // all, or each thread's arena would come to keep one.
    let inner = Extent { low: far, high: each_axis(|axis| far[axis] + size[axis] as i32 - 1) };
    let near = job.centres.cells.near(inner, far).dims().voxels().min(job.centres.records.len());
    let threads = cpu.threads_with(Candidates::<M::T, C, WIDTH>::bytes(near) + Tally::bytes(job.sums));
    let tables = Mutex::new(Vec::from_iter((0..threads).map(|_| Candidates::<M::T, C, WIDTH>::with_capacity(near))));
    let tables = || tables.lock().unwrap_or_else(PoisonError::into_inner);
    let grain = if threads < cpu.threads() { tiles.voxels().div_ceil(threads) } else { 2 };
    cpu.each_range(tiles.voxels(), grain, |mine| {
        let mut table = tables().pop().unwrap_or_else(|| Candidates::with_capacity(near));
        dispatch!(cpu.level, simd => assign_tiles::<_, M, C, WIDTH>(simd, job, tiles, mine, &mut table));
        tables().push(table);
    });
}

impl<M: Metric<T: Vectors>, const C: usize> OnCpu for Assign<M, C> {
    fn on_cpu(&self, cpu: &Cpu) {
        let flat = self.job.area.dims.0[1] < 3;
        if flat { assign::<M, C, LANES>(cpu, self.job) } else { assign::<M, C, 4>(cpu, self.job) }
    }
}
