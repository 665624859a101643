//! The assignment for any number of channels. It gives the labels and sums of [`assign`](crate::assign).
//!
//! A warp takes a tile of voxels, whose features are too many for its registers. So it meets the centres in
//! batches, and each load of a few channels serves a whole batch. Every batch reads the tile's features once
//! more, which makes it pay to have few:
//!
//! 1. The first batch is the nearest of the candidates in the cells around the tile.
//! 2. The others then duel with the centres that hold the tile's voxels so far, which needs no voxel's features.
//! 3. Those that might still win a voxel make the next batch. Often there is none.

mod batch;
mod candidates;
mod convert;
mod duel;
mod tile;

use self::batch::Batch;
use self::candidates::{Candidates, Walk};
pub use self::convert::{Conversion, InStrips};
use self::duel::{Duel, Holders, TEAM};
use self::tile::Tile;
use crate::assign::Assignment;
use crate::device::Gpu;
use crate::device::hint::rolled;
use crate::device::warp::LANES;
use crate::device::words::Words;
use crate::geometry::Dims;
use crate::metric::Metric;
use crate::{Grid, Kernel};

/// The kernels here serve jobs of at least this many channels.
pub const LEAST_CHANNELS: u32 = crate::pruned::MAX_CHANNELS as u32 + 1;

/// The warps of a block. They start together, and so share the fetches of their instructions.
const WARPS: u32 = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct AssignSpectra<M: Metric> {
    pub job: Assignment<M>,
    /// The lanes along each axis.
    lanes: Dims,
    tiles: Dims,
    /// The channels that count in a distance: all, or none if the centres give colour no weight.
    compared: u32,
}

impl<M: Metric> AssignSpectra<M> {
    /// A warp's shared memory, in words of 32 bits.
    const WARP_WORDS: u32 = Candidates::WORDS + Holders::WORDS + Batch::<M::T>::WORDS;

    pub fn new(job: Assignment<M>, colour_counts: bool) -> Self {
        let (lanes, tiles) = tile::tiling(job.area.dims);
        let compared = if colour_counts { job.features.channels } else { 0 };
        Self { job, lanes, tiles, compared }
    }

    /// Lets the tile meet every centre that may be the nearest to one of its voxels.
    #[inline(always)]
    fn search(&self, gpu: &impl Gpu, tile: &mut Tile<'_, M>, shared: Words) {
        let mut candidates = Candidates::new(shared.part(0, Candidates::WORDS));
        let holder_words = shared.part(Candidates::WORDS, Holders::WORDS);
        let batch_words = shared.part(Candidates::WORDS + Holders::WORDS, Batch::<M::T>::WORDS);
        let mut walk = Walk::START;
        while !(walk.is_over() && candidates.is_empty()) {
            rolled();
            let worst = tile.worst(gpu);
            walk.list(gpu, tile, worst, &mut candidates);
            if worst < f32::INFINITY && !candidates.is_empty() {
                candidates.sift::<1>(
                    gpu,
                    #[inline(always)]
                    |candidate, _| candidate.least <= worst,
                );
                if !candidates.is_empty() {
                    self.hold_duels(gpu, tile, &mut candidates, holder_words);
                }
            }
            if !candidates.is_empty() {
                Batch::of_nearest(gpu, &mut candidates, batch_words).meet(gpu, tile, self.compared);
            }
        }
    }

    /// Drops the candidates that lose their duels. Every voxel that takes part has met a centre.
    #[inline(always)]
    fn hold_duels(&self, gpu: &impl Gpu, tile: &Tile<'_, M>, candidates: &mut Candidates, words: Words) {
        let holders = Holders::of(gpu, tile, words);
        if !holders.is_empty() {
            let duel = Duel::new(tile);
            candidates.sift::<TEAM>(
                gpu,
                #[inline(always)]
                |candidate, _| !holders.all_beat(gpu, tile, &duel, self.compared, candidate.index),
            );
        }
    }
}

impl<M: Metric> Kernel for AssignSpectra<M> {
    const SHARED_WORDS: u32 = Self::WARP_WORDS / 2;

    fn grid(&self) -> Grid {
        Grid::Exactly { blocks: (self.tiles.voxels() as u32).div_ceil(WARPS), threads: WARPS * LANES }
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        if gpu.warp() as usize >= self.tiles.voxels() {
            return;
        }
        let shared = gpu.shared_words().part(gpu.thread() / LANES * Self::WARP_WORDS, Self::WARP_WORDS);
        let mut tile = Tile::new(&self.job, self.lanes, self.tiles.point(gpu.warp()), gpu.lane());
        if gpu.any(tile.takes_part()) {
            self.search(gpu, &mut tile, shared);
        }
        if !self.job.labels.is_empty() {
            tile.write_labels();
        }
        if !M::EXACT && !self.job.sums.is_empty() {
            tile.add_to_sums(gpu, shared);
        }
    }
}
