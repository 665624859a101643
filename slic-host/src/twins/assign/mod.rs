//! Assignment on the CPU.
//!
//! A thread takes a large tile and tabulates the terms of the centres near it. Each small brick of the tile
//! then meets those centres nearest first, as a warp does, and skips the ones that cannot beat its worst distance.
//! The GPU's [pruning](slic_kernels::pruned) has no worst distance to go by, so it would leave a brick more centres.

mod batch;
mod brick;
mod candidates;
mod lattice;
mod meetings;
mod tally;
mod vectors;

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use fearless_simd::{Simd, dispatch};
use slic_kernels::assign::{Assign, Assignment};
use slic_kernels::geometry::{Dims, Extent, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;

use crate::runtime::{Cpu, OnCpu};
use batch::{Batch, batch_len};
use candidates::Candidates;
use tally::Tally;
pub(crate) use vectors::Vectors;

/// A brick has `PARTS` parts of `LANES` voxels, in rows of `WIDTH`: 4 in a volume, and 8 in a flat image.
const PARTS: usize = 4;
const LANES: usize = 16;
const VOXELS: usize = PARTS * LANES;
const FLAT: usize = 8;
/// Bricks in a tile.
const BRICKS: usize = 64;
/// The rounds in which a brick meets centres.
const ROUNDS: usize = 3;

const fn brick_size(width: usize) -> [u32; 3] {
    if width == FLAT { [8, 1, 8] } else { [4, 4, 4] }
}

/// A tile has as many bricks along each axis as a brick has voxels.
const fn tile_size(width: usize) -> [u32; 3] {
    let [z, y, x] = brick_size(width);
    [z * z, y * y, x * x]
}

/// The place of a voxel in its brick, or of a brick in its tile.
#[inline(always)]
const fn offset(width: usize, number: usize) -> [usize; 3] {
    let rows = brick_size(width)[1] as usize;
    [number / width / rows, number / width % rows, number % width]
}

/// All that one thread works with.
struct Tables<T, const C: usize, const WIDTH: usize> {
    candidates: Candidates<T, C, WIDTH>,
    batch: Batch<T, C, WIDTH>,
    tally: Tally,
}

#[inline(always)]
fn assign_tiles<S: Simd, M: Metric<T: Vectors>, const C: usize, const WIDTH: usize>(
    simd: S,
    job: Assignment<M>,
    tiles: Dims,
    mine: Range<usize>,
    Tables { candidates, batch, tally }: &mut Tables<M::T, C, WIDTH>,
) {
    // The first two rounds of centres lie within once and twice the second ring's margin.
    let near = (0..3)
        .filter(|&axis| job.area.dims.0[axis] > 1)
        .map(|axis| job.search.inner[axis] as f32 / job.search.unit_offset[axis]);
    let near = near.fold(0.0, f32::max);
    let rounds = [near.squared(), (2.0 * near).squared(), f32::INFINITY].map(|limit| M::T::of(limit.into()));
    let size = tile_size(WIDTH);
    // A tile gathers the centres that it needs if it is no worse than the last one, and more when it turns out worse.
    let mut expected = M::T::GREATEST;
    let with_leeway = |worst: M::T| (worst * M::T::of(1.5)).smaller(M::T::GREATEST);
    for tile in mine {
        let place = tiles.point(tile as u32);
        let origin = each_axis(|axis| place[axis] * size[axis]);
        let (extent, mut gathered, mut worst) = (job.area.tile(origin, size), None, M::T::ZERO);
        for first in (0..BRICKS).step_by(batch_len(job.features.channels as usize)) {
            while batch.load(&job, origin, first) {
                if gathered.replace(expected) != Some(expected) {
                    candidates.gather(&job, extent, expected, rounds);
                }
                let found = batch.search(simd, &job, candidates, rounds);
                if found <= expected {
                    worst = worst.larger(found);
                    break;
                }
                expected = with_leeway(found);
            }
            batch.store(simd, &job, tally);
        }
        expected = with_leeway(worst);
    }
    tally.flush();
}

fn assign<M: Metric<T: Vectors>, const C: usize, const WIDTH: usize>(cpu: &Cpu, job: Assignment<M>) {
    let (size, far, channels) = (tile_size(WIDTH), job.search.far, job.features.channels as usize);
    let tiles = Dims(each_axis(|axis| job.area.dims.0[axis].div_ceil(size[axis])));
    // Tiny segments make for large tables, so a tight memory limit leaves some threads idle. This thread allocates them
    // all, or each thread's arena would come to keep one.
    let inner = Extent { low: far, high: each_axis(|axis| far[axis] + size[axis] as i32 - 1) };
    let near = job.centres.cells.near(inner, far).dims().voxels().min(job.centres.records.len());
    let bytes = Candidates::<M::T, C, WIDTH>::bytes(near) + Batch::<M::T, C, WIDTH>::bytes(near, channels);
    let threads = cpu.threads_with(bytes + Tally::bytes(job.sums, near)).min(tiles.voxels().div_ceil(2).max(1));
    let new = || Tables {
        candidates: Candidates::with_capacity(near),
        batch: Batch::with_capacity(near, channels),
        tally: Tally::new(job.sums, near),
    };
    let tables = Mutex::new(Vec::from_iter((0..threads).map(|_| new())));
    let tables = || tables.lock().unwrap_or_else(PoisonError::into_inner);
    let grain = if threads < cpu.threads() { tiles.voxels().div_ceil(threads).max(1) } else { 2 };
    cpu.each_range(tiles.voxels(), grain, |mine| {
        let mut table = tables().pop().unwrap_or_else(new);
        dispatch!(cpu.level, simd => assign_tiles::<_, M, C, WIDTH>(simd, job, tiles, mine, &mut table));
        tables().push(table);
    });
}

impl<M: Metric<T: Vectors>, const C: usize> OnCpu for Assign<M, C> {
    fn on_cpu(&self, cpu: &Cpu) {
        let flat = self.job.area.dims.0[1] < 3;
        if flat { assign::<M, C, FLAT>(cpu, self.job) } else { assign::<M, C, 4>(cpu, self.job) }
    }
}
