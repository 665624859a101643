//! Finds the neighbour whose label each small piece takes: the last earlier piece that its search sees.
//!
//! The answer goes to `labels` at the piece's first voxel. It is that piece's id, or its [`CLAIMED`] label if an
//! earlier block settled it, or `NONE` for an orphan, which touches no earlier piece.

use super::flood::{Flood, Waiting};
use super::{CLAIMED, List, Pieces};
use crate::device::Gpu;
use crate::device::shared::block_max;
use crate::members::Members;
use crate::rank::Choice;
use crate::{Buf, Grid, Kernel, Map, NONE};

/// In `ranks`: the piece is small and has no neighbour to adopt it, so far.
const OPEN: u32 = CLAIMED;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Adoption {
    pub pieces: Pieces,
    pub min_size: u32,
    /// Each frame's own, or empty.
    pub min_sizes: Buf<u32>,
    /// At each piece's first voxel, how many kept pieces come before it. Only exact mode with a mask needs them:
    /// scikit-image cannot tell an orphan with the label that it is about to give from the piece that it searches.
    pub ranks: Buf<u32>,
}

impl Adoption {
    /// The size of the piece that begins at this voxel, if one does and it is small.
    #[inline(always)]
    pub fn small(&self, voxel: usize) -> Option<u32> {
        self.pieces.size(voxel).filter(|&size| size < self.min_size)
    }

    /// What piece `id` would take from a neighbouring voxel in piece `other`, or `NONE`.
    #[inline(always)]
    fn offer(&self, id: u32, voxel: u32, other: u32) -> u32 {
        let hidden =
            || !self.ranks.is_empty() && self.ranks.load(other as usize) == self.ranks.load(id as usize) | OPEN;
        if other == NONE {
            self.pieces.labels.load(voxel as usize)
        } else if other < id && !hidden() {
            other
        } else {
            NONE
        }
    }

    /// Settles one small piece.
    #[inline(always)]
    pub fn adopt_alone(&self, id: u32, size: u32) {
        let mut last = NONE;
        Flood { pieces: self.pieces, id, start: id, most: size, cutting: false }.alone(|voxel, other| {
            let offer = self.offer(id, voxel, other);
            last = if offer == NONE { last } else { offer };
        });
        self.pieces.labels.store(id as usize, last);
    }
}

/// Fills `ranks`, with every small piece open.
impl Choice for Adoption {
    fn items(&self) -> usize {
        self.pieces.end as usize
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        Some(self.pieces.before(self.items()))
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        self.pieces.size(voxel).map_or((false, false), |size| (true, size >= self.min_size))
    }

    #[inline(always)]
    fn take(&self, voxel: usize, rank: u32, kept: bool) {
        self.ranks.set(voxel, if kept { rank } else { rank | OPEN });
    }
}

/// Closes the open pieces that have a neighbour to adopt them. It is repeated until nothing changes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Close {
    pub adoption: Adoption,
    pub changed: Buf<u32>,
}

impl Map for Close {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.adoption.items()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Adoption { pieces, ranks, .. } = self.adoption;
        for voxel in voxels {
            let id = pieces.id(voxel as u32);
            let rank = if id == NONE { 0 } else { ranks.load(id as usize) };
            let adopts = |&other: &u32| self.adoption.offer(id, other, pieces.id(other)) != NONE;
            if rank & OPEN != 0 && pieces.dims.neighbours(voxel as u32).iter().any(adopts) {
                ranks.store(id as usize, rank & !OPEN);
                self.changed.store(0, 1);
            }
        }
    }
}

/// The largest piece that one GPU thread searches.
pub const TINY: u32 = 8;
/// The largest piece that one warp searches.
pub const MEDIUM: u32 = 4096;

/// Settles the tiny pieces, and lists the other small ones for [`AdoptListed`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Adopt {
    pub adoption: Adoption,
    pub medium: List,
    pub large: List,
}

impl Kernel for Adopt {
    fn grid(&self) -> Grid {
        Grid::Threads(self.adoption.items().div_ceil(SPAN))
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        // A lane first finds all its small pieces, so that the lanes are busy together when they search.
        let voxel = |step: u32| (gpu.warp() * SPAN as u32 + step) * 32 + gpu.lane();
        let mut found = 0u32;
        for step in 0..SPAN as u32 {
            let inside = voxel(step) < self.adoption.pieces.end;
            let small = self.adoption.small(if inside { voxel(step) as usize } else { 0 });
            found |= u32::from(inside & small.is_some()) << step;
        }
        while found != 0 {
            let id = voxel(found.trailing_zeros());
            found &= found - 1;
            let size = self.adoption.small(id as usize).unwrap_or(0);
            if size <= TINY {
                self.adoption.adopt_alone(id, size);
            } else if size <= MEDIUM {
                self.medium.push(id);
            } else {
                self.large.push(id);
            }
        }
    }
}

/// Voxels that each thread of [`Adopt`] looks at.
const SPAN: usize = 16;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct AdoptListed {
    pub adoption: Adoption,
    pub waiting: Waiting,
}

impl Kernel for AdoptListed {
    fn grid(&self) -> Grid {
        self.waiting.grid()
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let pieces = self.adoption.pieces;
        self.waiting.each(gpu, &pieces, |id, queue| {
            // This thread's last offer, and one more than the place and the side at which it came.
            let (mut place, mut side, mut last) = (0, 0, NONE);
            let flood = Flood { pieces, id, start: id, most: queue.len() as u32, cutting: false };
            flood.together(gpu, queue, 0, |when, voxel, other| {
                let offer = self.adoption.offer(id, voxel, other);
                (place, side, last) =
                    if offer == NONE { (place, side, last) } else { (when[0] + 1, when[1] + 1, offer) };
            });
            let side = if block_max(gpu, place) == place { side } else { 0 };
            if block_max(gpu, side) == side && side > 0 {
                pieces.labels.store(id as usize, last);
            }
        });
    }
}
