//! The list of which bricks of a batch meet which candidates in a round.
//!
//! A brick meets a few, and nothing could foresee how many. One loop over the list spares each brick a loop of its own.

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::LANES;
use super::vectors::Vectors;

/// The most bricks in a batch.
pub const BATCH: usize = 16;

/// A brick and a candidate, as the [tag](Vectors::tag) of one number. So vectors of bounds can choose among them.
#[derive(Clone, Copy)]
pub struct Meeting<T>(T);

impl<T: Vectors> Meeting<T> {
    /// The brick's place in the batch.
    #[inline(always)]
    pub fn brick(self) -> usize {
        self.0.index() as usize % BATCH
    }

    /// The candidate's place among the tile's.
    #[inline(always)]
    pub fn candidate(self) -> usize {
        self.0.index() as usize / BATCH
    }
}

pub struct Meetings<T> {
    room: Vec<T>,
    len: usize,
}

impl<T: Vectors> Meetings<T> {
    pub fn with_capacity(meetings: usize) -> Self {
        Self { room: Vec::with_capacity(meetings), len: 0 }
    }

    /// Empties the list, and makes room for as many meetings as there are bounds to look at.
    #[inline(always)]
    pub fn reset(&mut self, bounds: usize) {
        if self.room.len() < bounds {
            self.room.resize(bounds, T::ZERO);
        }
        self.len = 0;
    }

    /// Lets a brick meet those of the candidates from `first` on whose bounds are above `above` and at most `limit`.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, brick: usize, first: usize, bounds: &[[T; LANES]], above: T, limit: T) {
        let lanes = T::V::<S>::LEN;
        // The meetings of one vector of candidates are a step from those of the next.
        let origin = T::V::<S>::splat(simd, T::tag(0));
        let next = T::V::<S>::splat(simd, T::tag((lanes * BATCH) as u32));
        let step = origin.to_bits() - next.to_bits();
        let mut meetings = T::V::<S>::from_fn(
            simd,
            #[inline(always)]
            |lane| T::tag(((first + lane) * BATCH + brick) as u32),
        );
        let room = &mut self.room[..];
        let mut len = self.len;
        for bounds in bounds.as_flattened().chunks_exact(lanes) {
            let bounds = T::V::<S>::from_slice(simd, bounds);
            let is_chosen = bounds.simd_gt(above) & bounds.simd_le(limit);
            meetings.compress(is_chosen).store_slice(&mut room[len..][..lanes]);
            len += is_chosen.to_bitmask().count_ones() as usize;
            meetings = T::V::<S>::from_bits(meetings.to_bits() - step);
        }
        self.len = len;
    }

    /// The meetings, in the order in which they were added.
    #[inline(always)]
    pub fn all(&self) -> impl Iterator<Item = Meeting<T>> {
        self.room[..self.len].iter().copied().map(Meeting)
    }

    /// Each brick that has meetings, with its candidates.
    #[inline(always)]
    pub fn by_brick(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = usize> + Clone)> {
        let brick = |&meeting: &T| Meeting(meeting).brick();
        let runs = self.room[..self.len].chunk_by(move |one, next| brick(one) == brick(next));
        runs.map(move |run| (brick(&run[0]), run.iter().map(|&meeting| Meeting(meeting).candidate())))
    }
}
