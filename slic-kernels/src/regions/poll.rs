//! Sums of weights by key. A warp adds up its tile's votes for a key before it touches the table.

use super::Run;
use super::tile::{STRETCH, Tiling, wide_max, wide_sum};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::{Grid, Kernel};

#[derive(Clone, Copy)]
pub struct Vote {
    pub key: u64,
    pub weight: u64,
}

impl Vote {
    /// No vote. Any with this key is left out.
    pub const BLANK: Self = Self { key: u64::MAX, weight: 0 };

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.key == Self::BLANK.key
    }
}

/// What is voted on.
pub trait Ballot: Copy + Send + Sync + 'static {
    /// The votes that each voxel has.
    const ROUNDS: usize;

    /// The vote of a run's first voxel.
    fn vote(&self, round: usize, voxel: Run) -> Vote;

    /// Adds to a key's total. Other threads may be doing so too.
    fn commit(&self, vote: Vote);
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Poll<B> {
    pub ballot: B,
    pub tiling: Tiling,
}

impl<B: Ballot> Kernel for Poll<B> {
    fn grid(&self) -> Grid {
        self.tiling.grid()
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        // The lanes take the totals in turn, and commit them together.
        let (stretch, mut mine, mut held) = (self.tiling.stretch(gpu), Vote::BLANK, 0);
        for round in 0..B::ROUNDS {
            let mut votes = [Vote::BLANK; STRETCH];
            for step in 0..stretch.len {
                // Shifting the votes along keeps them in registers.
                let [_, a, b, c, d, e, f, g] = votes;
                votes = [a, b, c, d, e, f, g, self.ballot.vote(round, stretch.part(step, 1))];
            }
            loop {
                let key = !wide_max(gpu, votes.iter().fold(0, |most, vote| most.max(!vote.key)));
                if key == Vote::BLANK.key {
                    break;
                }
                let mut weight = 0;
                for vote in &mut votes {
                    if vote.key == key {
                        (weight, vote.key) = (weight + vote.weight, Vote::BLANK.key);
                    }
                }
                let total = Vote { key, weight: wide_sum(gpu, weight) };
                (mine, held) = (if gpu.lane() == held { total } else { mine }, (held + 1) % LANES);
                if held == 0 {
                    self.ballot.commit(mine);
                }
            }
        }
        if gpu.lane() < held {
            self.ballot.commit(mine);
        }
    }
}
