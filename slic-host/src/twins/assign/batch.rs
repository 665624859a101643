//! Bricks that take each step of the search together.
//!
//! A brick's steps wait for each other, and most end in a branch that nothing could foresee. Its neighbours' work fills
//! those waits, and by the time of the next step the branch's condition is long known.

use std::ops::Range;

use fearless_simd::Simd;
use slic_kernels::NONE;
use slic_kernels::assign::Assignment;
use slic_kernels::geometry::each_axis;
use slic_kernels::metric::Metric;

use super::brick::{ABREAST, Brick, Forerunner};
use super::candidates::Candidates;
use super::meetings::{BATCH, Meetings};
use super::tally::Tally;
use super::vectors::Vectors;
use super::{BRICKS, LANES, PARTS, ROUNDS, VOXELS, brick_size, offset, tile_size};
use crate::runtime::host::prefetch_later;
use crate::runtime::{AlignedVec, SelfAligned};
use crate::twins::bits::members;

/// Bricks' worth of memory that is left unused after a batch. A CPU's prefetcher runs on past the last brick, and would
/// otherwise keep taking the cache lines of another thread's tables.
const OVERRUN: usize = 16;

/// Bricks in a batch. Those of many channels are large, and have work enough between their branches.
pub fn batch_len(channels: usize) -> usize {
    if channels <= 16 { BATCH } else { ABREAST }
}

pub struct Batch<T, const C: usize, const WIDTH: usize> {
    bricks: AlignedVec<Brick<T, C, WIDTH>>,
    /// The number in the tile of the first brick.
    first: usize,
    /// A bit for each brick that lies in the area, and for each that has a voxel to assign.
    present: u32,
    active: u32,
    /// For each brick and candidate, a distance that no voxel of the brick is nearer than.
    bounds: Vec<[T; LANES]>,
    meetings: Meetings<T>,
    /// The index in the area of the next batch's first voxel.
    next: usize,
}

impl<T: Vectors, const C: usize, const WIDTH: usize> Batch<T, C, WIDTH> {
    /// About the memory that it takes with this many candidates.
    pub fn bytes(centres: usize, channels: usize) -> usize {
        batch_len(channels) * (2 * centres + (channels + 3) * VOXELS) * size_of::<T>()
    }

    pub fn with_capacity(centres: usize, channels: usize) -> Self {
        let len = batch_len(channels);
        let mut bricks = AlignedVec::with_capacity_in(len + OVERRUN, SelfAligned);
        bricks.resize_with(len, || Brick::new(channels));
        Self {
            bricks,
            first: 0,
            present: 0,
            active: 0,
            bounds: Vec::with_capacity(len * centres.div_ceil(LANES)),
            meetings: Meetings::with_capacity(len * centres.next_multiple_of(LANES)),
            next: 0,
        }
    }

    /// Takes the bricks from number `first` on of the tile at `origin`, and says whether any voxel takes part.
    #[inline(always)]
    pub fn load<M: Metric<T = T>>(&mut self, job: &Assignment<M>, origin: [u32; 3], first: usize) -> bool {
        let (dims, size) = (job.area.dims, brick_size(WIDTH));
        let corner = |number| each_axis(|axis| origin[axis] + offset(WIDTH, number)[axis] as u32 * size[axis]);
        (self.first, self.present, self.active) = (first, 0, 0);
        for (place, brick) in self.bricks.iter_mut().enumerate() {
            let corner = corner(first + place);
            if (0..3).all(|axis| corner[axis] < dims.0[axis]) {
                self.present |= 1 << place;
                self.active |= u32::from(brick.load(job, corner)) << place;
            }
        }
        for (group, bricks) in self.bricks.as_chunks_mut().0.iter_mut().enumerate() {
            let active = (self.active >> (group * ABREAST)) % (1 << ABREAST);
            if active != 0 {
                Brick::load_colours(bricks, active, job);
            }
        }
        // After its last batch, a tile is followed by its neighbour along x.
        let end = first + self.bricks.len();
        let [z, y, x] = corner(end % BRICKS);
        self.next = dims.wide_index([z, y, x + tile_size(WIDTH)[2] * u32::from(end == BRICKS)]) as usize;
        self.active != 0
    }

    /// Starts to fetch a share of the next batch: as much of one channel as a brick has, in stretches of [`LANES`] voxels.
    #[inline(always)]
    fn expect<M: Metric<T = T>>(&self, job: &Assignment<M>, share: usize) {
        let ([_, rows, width], features) = (tile_size(WIDTH).map(|len| len as usize), job.features);
        let [plane, row, _] = job.area.dims.strides().map(|stride| stride as usize);
        let (channel, share) = (share / BATCH, share % BATCH);
        let first = self.next + share * VOXELS / width / rows * plane + share * VOXELS / width % rows * row;
        for last in (1..=PARTS).map(|part| part * LANES - 1) {
            let voxel = first + last / width * row + last % width;
            prefetch_later(features.values.as_ptr().wrapping_add(channel * features.voxels + voxel), 1);
        }
    }

    /// Lets each brick meet every candidate that may be the nearest to one of its voxels, in rounds of rising lower
    /// bounds, and returns the worst distance.
    #[inline(always)]
    pub fn search<S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        job: &Assignment<M>,
        candidates: &Candidates<T, C, WIDTH>,
        rounds: [T; ROUNDS],
    ) -> T {
        let groups = candidates.len().div_ceil(LANES);
        if self.bounds.len() < self.bricks.len() * groups {
            self.bounds.resize(self.bricks.len() * groups, [T::ZERO; LANES]);
        }
        for brick in members(self.active) {
            let ranges = self.bricks[brick].ranges::<S, M>(simd);
            candidates.bound(simd, job.metric, self.first + brick, ranges, &mut self.bounds[brick * groups..]);
        }
        let (mut open, mut above, mut worst) = (self.active, T::of(-1.0), [T::GREATEST; BATCH]);
        let mut shares = 0..C * BATCH;
        let mut forerunner = Forerunner::new(job, self.next);
        for (round, limit) in rounds.into_iter().enumerate() {
            self.meetings.reset(self.bricks.len() * groups * LANES);
            for brick in members(open) {
                let layer = candidates.layer(self.first + brick, round);
                let bounds = &self.bounds[brick * groups..][layer.clone()];
                let limit = limit.smaller(worst[brick]);
                self.meetings.add(simd, brick, layer.start * LANES, bounds, above, limit);
            }
            if C == 0 {
                self.meet_by_channels(simd, job, candidates, &mut forerunner);
            } else {
                self.meet(simd, job, candidates, &mut shares);
            }
            for brick in members(open) {
                worst[brick] = self.bricks[brick].worst(simd);
                open ^= u32::from(worst[brick] <= limit) << brick;
            }
            above = limit;
        }
        shares.for_each(|share| self.expect(job, share));
        members(self.active).fold(T::ZERO, |all, brick| all.larger(worst[brick]))
    }

    /// Holds the listed meetings. Each fetches one of the next batch's `shares`, since memory cannot answer many at once.
    #[inline(always)]
    fn meet<S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        job: &Assignment<M>,
        candidates: &Candidates<T, C, WIDTH>,
        shares: &mut Range<usize>,
    ) {
        for meeting in self.meetings.all() {
            if let Some(share) = shares.next() {
                self.expect(job, share);
            }
            let candidate = candidates.get(meeting.candidate(), self.first + meeting.brick());
            self.bricks[meeting.brick()].meet(simd, job.metric, candidate);
        }
    }

    /// The same for any number of channels, where a brick takes all its meetings together.
    #[inline(always)]
    fn meet_by_channels<S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        job: &Assignment<M>,
        candidates: &Candidates<T, C, WIDTH>,
        forerunner: &mut Forerunner<T, WIDTH>,
    ) {
        for (brick, places) in self.meetings.by_brick() {
            let number = self.first + brick;
            let chosen = places.map(
                #[inline(always)]
                |place| candidates.get(place, number),
            );
            self.bricks[brick].meet_by_channels(simd, job, chosen, forerunner);
        }
    }

    /// Writes the labels, and adds to the sums one label of each brick at a time.
    #[inline(always)]
    pub fn store<S: Simd, M: Metric<T = T>>(&self, simd: S, job: &Assignment<M>, tally: &mut Tally) {
        if !job.labels.is_empty() {
            for brick in members(self.present) {
                self.bricks[brick].write_labels(job);
            }
        }
        if M::EXACT || job.sums.is_empty() {
            return;
        }
        let (mut open, mut labels) = (self.active, [NONE; BATCH]);
        for brick in members(open) {
            labels[brick] = self.bricks[brick].least_label(simd, 0);
            open ^= u32::from(labels[brick] == NONE) << brick;
        }
        while open != 0 {
            for brick in members(open) {
                let label = labels[brick];
                labels[brick] = self.bricks[brick].least_label(simd, label + 1);
                open ^= u32::from(labels[brick] == NONE) << brick;
                self.bricks[brick].add_to(simd, job.area, label, tally.row(label));
            }
        }
    }
}
