//! Sums of weights by key. A warp adds up its tile's terms for a key before it touches the table.

use super::tile::{LANE_VOXELS, Tiling, wide_max, wide_sum};
use super::{Rows, Stretch};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::{Grid, Kernel};

#[derive(Clone, Copy)]
pub struct Term {
    pub key: u64,
    pub weight: u64,
}

impl Term {
    /// No term. Any with this key is left out.
    pub const BLANK: Self = Self { key: u64::MAX, weight: 0 };

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self.key == Self::BLANK.key
    }
}

/// What is summed.
pub trait Terms: Copy + Send + Sync + 'static {
    /// The terms that each voxel has.
    const PER_VOXEL: usize;

    fn rows(&self) -> &Rows;

    /// One of the terms of a stretch of one voxel.
    fn term(&self, round: usize, voxel: Stretch) -> Term;

    /// Adds to a key's total. Other threads may be doing so too.
    fn commit(&self, term: Term);
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct SumByKey<T> {
    pub terms: T,
    tiling: Tiling,
}

impl<T: Terms> SumByKey<T> {
    pub fn new(terms: T) -> Self {
        Self { terms, tiling: Tiling::new(terms.rows()) }
    }
}

impl<T: Terms> Kernel for SumByKey<T> {
    fn grid(&self) -> Grid {
        self.tiling.grid()
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        // The lanes take the totals in turn, and commit them together.
        let (stretch, mut mine, mut held) = (self.tiling.stretch(gpu, self.terms.rows()), Term::BLANK, 0);
        for round in 0..T::PER_VOXEL {
            let mut batch = [Term::BLANK; LANE_VOXELS];
            for step in 0..stretch.len {
                // Shifting the terms along keeps them in registers.
                let [_, a, b, c, d, e, f, g] = batch;
                batch = [a, b, c, d, e, f, g, self.terms.term(round, stretch.part(step, 1))];
            }
            loop {
                let key = !wide_max(gpu, batch.iter().fold(0, |most, term| most.max(!term.key)));
                if key == Term::BLANK.key {
                    break;
                }
                let mut weight = 0;
                for term in &mut batch {
                    if term.key == key {
                        (weight, term.key) = (weight + term.weight, Term::BLANK.key);
                    }
                }
                let total = Term { key, weight: wide_sum(gpu, weight) };
                (mine, held) = (if gpu.lane() == held { total } else { mine }, (held + 1) % LANES);
                if held == 0 {
                    self.terms.commit(mine);
                }
            }
        }
        if gpu.lane() < held {
            self.terms.commit(mine);
        }
    }
}
