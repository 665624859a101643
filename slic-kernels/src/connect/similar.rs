//! The `similar` merge: each cluster keeps its largest piece, and the other fragments join, round by round, the
//! touching segment whose mean colour is nearest.

use super::{CLAIMED, Pieces, ROOT, WEAK};
use crate::features::{Features, level_bits};
use crate::rank::Choice;
use crate::real::Real;
use crate::update::{Sums, mean_level};
use crate::{Buf, Map, NONE};

/// In a claimed label: it was claimed in this round, by an earlier slab, and does not count yet.
pub const FRESH: u32 = WEAK;

/// The pieces of a slab that are whole in it and were not whole in the slab before.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Owned {
    pub pieces: Pieces,
    pub begin: u32,
    /// The low bits of the index in the whole image of the slab's first voxel.
    pub offset: u32,
}

impl Owned {
    #[inline(always)]
    fn owns(&self, id: u32) -> bool {
        (id >= self.begin) & (id < self.pieces.end)
    }

    /// Orders a cluster's pieces by size, and then by position.
    #[inline(always)]
    fn standing(&self, id: u32, size: u32) -> u64 {
        u64::from(size) << 32 | u64::from(!self.offset.wrapping_add(id))
    }
}

/// Finds the standing of each cluster's largest piece, and flags the clusters that have one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Largest {
    pub owned: Owned,
    pub standings: Buf<u64>,
    pub flags: Buf<u32>,
}

impl Map for Largest {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.owned.pieces.end as usize
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            if let Some(size) = self.owned.pieces.size(voxel).filter(|_| self.owned.owns(voxel as u32)) {
                let cluster = self.owned.pieces.labels.get(voxel) as usize;
                self.standings.raise(cluster, self.owned.standing(voxel as u32, size));
                self.flags.store(cluster, 1);
            }
        }
    }
}

/// A row for each owned piece. As a [`Choice`] it fills them, and leaves each piece's row number in place of its size.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Fragments {
    pub owned: Owned,
    pub sizes: Buf<u32>,
    /// The bits of the least colour distance, and below them the segment that has it. All bits are set until one is
    /// seen.
    pub choices: Buf<u64>,
    /// The sum of the levels in each channel.
    pub levels: Buf<u64>,
    pub channels: u32,
    /// What [`Largest`] found, so that those pieces choose their own cluster. Empty in later rounds.
    pub standings: Buf<u64>,
}

impl Fragments {
    /// The row of a voxel that has not joined a segment, if it has one.
    #[inline(always)]
    fn row(&self, voxel: usize) -> Option<usize> {
        let pieces = &self.owned.pieces;
        let id = if pieces.labels.get(voxel) & CLAIMED == 0 { pieces.id(voxel as u32) } else { NONE };
        self.owned.owns(id).then(|| (pieces.ids.get(id as usize) & !ROOT) as usize)
    }

    #[inline(always)]
    fn level_sum(&self, row: usize, channel: usize) -> u64 {
        self.levels.get(row * self.channels as usize + channel)
    }
}

impl Choice for Fragments {
    fn items(&self) -> usize {
        self.owned.pieces.end as usize
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        let first = self.owned.pieces.size(voxel).is_some() & self.owned.owns(voxel as u32);
        (first, first)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, row: u32, _: bool) {
        let Pieces { labels, ids, .. } = self.owned.pieces;
        let (size, cluster) = (ids.get(voxel) & !ROOT, labels.get(voxel));
        let kept = !self.standings.is_empty()
            && self.standings.get(cluster as usize) == self.owned.standing(voxel as u32, size);
        self.sizes.set(row as usize, size);
        self.choices.set(row as usize, if kept { cluster.into() } else { u64::MAX });
        ids.set(voxel, ROOT | row);
    }
}

/// Adds the features of some of the slab's planes to the fragments' sums.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SumLevels {
    pub fragments: Fragments,
    pub features: Features<f32>,
    /// The index in the slab of the features' first voxel.
    pub first: usize,
}

/// Voxels in an item of [`SumLevels`], whose runs are added at once.
const STRETCH: usize = 8;

impl Map for SumLevels {
    fn items(&self) -> usize {
        self.features.voxels.div_ceil(STRETCH)
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let (ids, channels) = (self.fragments.owned.pieces, self.features.channels as usize);
        for item in items {
            let (mut start, end) = (item * STRETCH, self.features.voxels.min((item + 1) * STRETCH));
            while start < end {
                let id = ids.id((self.first + start) as u32);
                let stop = (start + 1..end).find(|next| ids.id((self.first + next) as u32) != id).unwrap_or(end);
                if let Some(row) = self.fragments.row(self.first + start) {
                    for channel in 0..channels {
                        let sum: u32 = (start..stop).map(|voxel| level_bits(self.features.get(channel, voxel))).sum();
                        self.fragments.levels.fetch_add(row * channels + channel, sum.into());
                    }
                }
                start = stop;
            }
        }
    }
}

/// Lets each fragment choose among the segments that it touches.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Choose {
    pub fragments: Fragments,
    /// Each segment's mean colour.
    pub colours: Buf<f32>,
}

impl Map for Choose {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.fragments.owned.pieces.ids.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let (fragments, channels) = (&self.fragments, self.fragments.channels as usize);
        let Pieces { labels, dims, .. } = fragments.owned.pieces;
        for voxel in voxels {
            let Some(row) = fragments.row(voxel) else { continue };
            let (mut tried, mut best) = (NONE, u64::MAX);
            for neighbour in dims.neighbours(voxel as u32) {
                let label = labels.get(neighbour as usize);
                if label & (CLAIMED | FRESH) == CLAIMED && label != tried {
                    let (segment, size) = (label & !CLAIMED, fragments.sizes.get(row).into());
                    let distance = (0..channels).fold(0.0, |sum, c| {
                        let mean = self.colours.get(segment as usize * channels + c);
                        sum + (mean_level(fragments.level_sum(row, c), size) - mean).squared()
                    });
                    (tried, best) = (label, best.min(u64::from(f32::to_bits(distance)) << 32 | u64::from(segment)));
                }
            }
            fragments.choices.lower(row, best);
        }
    }
}

/// Labels the fragments that have chosen, and adds them to their segments' sums.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Join {
    pub fragments: Fragments,
    pub segments: Sums,
    /// [`CLAIMED`], with [`FRESH`] if the round has more slabs.
    pub tag: u32,
    /// Flags: a fragment has joined, and a fragment has not.
    pub outcome: Buf<u32>,
}

impl Map for Join {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.fragments.owned.pieces.ids.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let (fragments, pieces) = (&self.fragments, &self.fragments.owned.pieces);
        for voxel in voxels {
            let Some(row) = fragments.row(voxel) else { continue };
            let segment = fragments.choices.get(row) as u32;
            if segment != NONE {
                pieces.labels.set(voxel, self.tag | segment);
            }
            if pieces.size(voxel).is_some() {
                self.outcome.raise(usize::from(segment == NONE), 1);
                if segment != NONE {
                    let sums = self.segments.row(segment as usize);
                    sums.fetch_add(0, fragments.sizes.get(row).into());
                    for channel in 0..fragments.channels as usize {
                        sums.fetch_add(Sums::COLOURS + channel, fragments.level_sum(row, channel));
                    }
                }
            }
        }
    }
}

/// Lets the labels claimed in the last round count.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Settle(pub Buf<u32>);

impl Map for Settle {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels.filter(|&voxel| self.0.get(voxel) != NONE) {
            self.0.set(voxel, self.0.get(voxel) & !FRESH);
        }
    }
}
