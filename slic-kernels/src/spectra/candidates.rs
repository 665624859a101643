//! The centres that a tile has yet to meet.

use super::tile::Tile;
use crate::NONE;
use crate::assign::RINGS;
use crate::device::Gpu;
use crate::device::hint::rolled;
use crate::device::warp::LANES;
use crate::device::words::Words;
use crate::metric::Metric;
use crate::real::Real;

/// The most candidates that wait at a time, for each lane and in all.
const PER_LANE: usize = 4;
const CAPACITY: u32 = PER_LANE as u32 * LANES;

#[derive(Clone, Copy)]
pub struct Candidate {
    pub index: u32,
    /// No voxel of the tile is nearer to it than this.
    pub least: f32,
    /// Where it waits in the list.
    place: u32,
}

impl Candidate {
    /// Puts near candidates first, and differs for any two.
    #[inline(always)]
    pub fn key(self) -> u32 {
        self.least.to_bits() & !(CAPACITY - 1) | self.place
    }
}

/// A list in shared memory.
pub struct Candidates {
    words: Words,
    len: u32,
}

impl Candidates {
    pub const WORDS: u32 = 2 * CAPACITY;

    #[inline(always)]
    pub fn new(words: Words) -> Self {
        Self { words, len: 0 }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    fn get(&self, place: u32) -> Candidate {
        Candidate { index: self.words.get(place), least: f32::from_bits(self.words.get(CAPACITY + place)), place }
    }

    /// Appends the candidate of each lane that says so.
    #[inline(always)]
    fn push(&mut self, gpu: &impl Gpu, has_one: bool, index: u32, least: f32) {
        let lanes = gpu.ballot(has_one);
        if has_one {
            let place = self.len + earlier_lanes(gpu, lanes);
            self.words.set(place, index);
            self.words.set(CAPACITY + place, least.to_bits());
        }
        self.len += lanes.count_ones();
    }

    /// Shows each candidate to `TEAM` neighbouring lanes, and keeps it if `keeps` says so in the first of them. All lanes
    /// call that together, and are told whether their candidate is one of the list's or only repeats the last.
    #[inline(always)]
    pub fn sift<const TEAM: u32>(&mut self, gpu: &impl Gpu, mut keeps: impl FnMut(Candidate, bool) -> bool) {
        let end = core::mem::take(&mut self.len);
        let mut first = 0;
        while first < end {
            rolled();
            let place = first + gpu.lane() / TEAM;
            let candidate = self.get(place.min(end - 1));
            let is_listed = place < end;
            let is_kept = keeps(candidate, is_listed) & is_listed & gpu.lane().is_multiple_of(TEAM);
            gpu.sync_warp();
            self.push(gpu, is_kept, candidate.index, candidate.least);
            first += LANES / TEAM;
        }
        gpu.sync_warp();
    }

    /// A [key](Candidate::key) that just the nearest `count` candidates lie below, or all if there are no more.
    #[inline(always)]
    pub fn key_after(&self, gpu: &impl Gpu, count: u32) -> u32 {
        if self.len <= count {
            return NONE;
        }
        let mut keys = [NONE; PER_LANE];
        for round in 0..PER_LANE {
            let place = round as u32 * LANES + gpu.lane();
            if place < self.len {
                keys[round] = self.get(place).key();
            }
        }
        let mut floor = 0u32;
        for _ in 0..count {
            rolled();
            // A key below the floor wraps around, and so comes after all others.
            let above = (0..PER_LANE).fold(NONE, |least, round| least.min(keys[round].wrapping_sub(floor)));
            floor += gpu.warp_min(above) + 1;
        }
        floor
    }
}

/// How many of these lanes come before this one.
#[inline(always)]
pub fn earlier_lanes(gpu: &impl Gpu, lanes: u32) -> u32 {
    (lanes & ((1 << gpu.lane()) - 1)).count_ones()
}

/// A walk through the cells around a tile: first the inner ring, and then as far out as a centre can matter. It stops at
/// the end of a ring or when the list is full, and goes on from there.
pub struct Walk {
    ring: u32,
    /// The tile's worst distance when the ring began, which sets its margin.
    bound: f32,
    /// The ring's cells that have been taken.
    taken: u32,
    /// The next centre in this lane's cell.
    next: u32,
}

impl Walk {
    /// The inner ring includes the tile's own cells.
    const INNER: u32 = 1;
    pub const START: Self = Self { ring: Self::INNER, bound: f32::INFINITY, taken: 0, next: NONE };

    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.ring == RINGS
    }

    /// Lists more centres, but for those that are farther from the tile than its `worst` distance.
    #[inline(always)]
    pub fn list<M: Metric>(&mut self, gpu: &impl Gpu, tile: &Tile<'_, M>, worst: f32, candidates: &mut Candidates) {
        if self.is_over() {
            return;
        }
        let job = tile.job;
        let centres = &job.centres;
        let extent = tile.extent();
        if self.taken == 0 && self.ring > Self::INNER {
            self.bound = worst;
        }
        let inner = centres.cells.near(extent, job.search.inner);
        let is_inner = self.ring == Self::INNER;
        let cells = if is_inner { inner } else { centres.cells.near(extent, job.search.margin(self.ring, self.bound)) };
        let count = cells.dims().voxels() as u32;
        while candidates.len + LANES <= CAPACITY {
            rolled();
            if self.taken < count {
                // The lanes that have come to the end of a cell's list take the next cells.
                let idle = gpu.ballot(self.next == NONE);
                let number = self.taken + earlier_lanes(gpu, idle);
                let cell = cells.point(number);
                if (self.next == NONE) & (number < count) & (is_inner | !inner.contains(cell)) {
                    self.next = centres.heads.get(centres.cells.dims.index(cell) as usize);
                }
                self.taken += idle.count_ones();
            }
            if gpu.any(self.next != NONE) {
                let index = self.next;
                let centre = centres.records.get_constant(if index == NONE { 0 } else { index as usize });
                let least = job.metric.lower_bound(&centre, &extent);
                let is_hopeful = (index != NONE) & (least < M::T::INFINITY) & (least.single() <= worst);
                candidates.push(gpu, is_hopeful, index, least.single());
                self.next = if index == NONE { NONE } else { centre.next };
            } else if self.taken >= count {
                self.ring += 1;
                self.taken = 0;
                break;
            }
        }
        gpu.sync_warp();
    }
}
