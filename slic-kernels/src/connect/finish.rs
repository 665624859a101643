//! From provisional labels to consecutive ones.

use super::{CLAIMED, WEAK, find, unite};
use crate::geometry::{Area, Dims};
use crate::rank::Choice;
use crate::{Buf, Map, NONE};

/// Sets the flag of each cluster that has a voxel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MarkUsed {
    pub labels: Buf<u32>,
    pub flags: Buf<u32>,
}

impl Map for MarkUsed {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for label in voxels.map(|voxel| self.labels.get(voxel)) {
            if label != NONE && self.flags.peek(label as usize) == 0 {
                self.flags.store(label as usize, 1);
            }
        }
    }
}

/// Replaces each flag that is set by its rank.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Compact(pub Buf<u32>);

impl Choice for Compact {
    fn items(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn test(&self, index: usize) -> (bool, bool) {
        (self.0.get(index) != 0, self.0.get(index) != 0)
    }

    #[inline(always)]
    fn take(&self, index: usize, rank: u32, _: bool) {
        self.0.set(index, rank);
    }
}

/// Weak labels that touch form a group. A group joins the lowest other label that it touches, and one that touches
/// none is an island with a label of its own.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Weak {
    /// A union-find forest.
    pub parents: Buf<u32>,
    /// Starts as `NONE`. In the end each group's root holds its label.
    pub joins: Buf<u32>,
}

/// Records what each weak label touches.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Touch {
    pub labels: Buf<u32>,
    pub dims: Dims,
    pub weak: Weak,
}

const NUMBER: u32 = !(CLAIMED | WEAK);

impl Map for Touch {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let label = self.labels.get(voxel);
            if label == NONE || label & WEAK == 0 {
                continue;
            }
            for neighbour in self.dims.neighbours(voxel as u32) {
                let other = self.labels.get(neighbour as usize);
                if other & WEAK == 0 {
                    self.weak.joins.lower((label & NUMBER) as usize, other & NUMBER);
                } else if other < label {
                    unite(self.weak.parents, label & NUMBER, other & NUMBER);
                }
            }
        }
    }
}

/// Lists the voxels of a block's core that have a weak label, and touch another label.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListTouching {
    /// Those of all that the block holds.
    pub labels: Buf<u32>,
    pub held: Area,
    pub core: Area,
    /// Each one's label, and those of its six neighbours.
    pub list: Buf<u32>,
}

impl ListTouching {
    /// The labels that are listed for a voxel.
    pub const WIDTH: usize = 7;

    #[inline(always)]
    fn around(&self, voxel: usize) -> [u32; Self::WIDTH] {
        let neighbours = self.held.dims.neighbours(voxel as u32);
        let mut labels = [self.labels.get(voxel); Self::WIDTH];
        for side in 0..neighbours.len() {
            labels[1 + side] = self.labels.get(neighbours[side] as usize);
        }
        labels
    }
}

impl Choice for ListTouching {
    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        let label = self.labels.get(voxel);
        if label == NONE || label & WEAK == 0 || !self.core.contains(self.held.point(voxel as u32)) {
            return (false, false);
        }
        let labels = self.around(voxel);
        let mut touches = false;
        for side in 1..Self::WIDTH {
            touches |= (labels[side] != label) & (labels[side] != NONE);
        }
        (touches, touches)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, rank: u32, _: bool) {
        self.list.set_array(rank as usize * Self::WIDTH, self.around(voxel));
    }
}

/// Gathers what each group touches at its root.
impl Map for Weak {
    fn items(&self) -> usize {
        self.joins.len()
    }

    #[inline(always)]
    fn map(&self, labels: impl Iterator<Item = usize>) {
        labels.for_each(|label| self.joins.lower(find(self.parents, label as u32) as usize, self.joins.load(label)));
    }
}

/// Numbers the islands from `first` on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Islands {
    pub weak: Weak,
    pub first: u32,
    /// Each frame's own, or empty.
    pub firsts: Buf<u32>,
}

impl Choice for Islands {
    fn items(&self) -> usize {
        self.weak.joins.len()
    }

    #[inline(always)]
    fn test(&self, label: usize) -> (bool, bool) {
        let island = self.weak.parents.get(label) & super::ROOT != 0 && self.weak.joins.get(label) == NONE;
        (island, island)
    }

    #[inline(always)]
    fn take(&self, label: usize, rank: u32, _: bool) {
        self.weak.joins.set(label, self.first + rank);
    }
}

/// Replaces provisional labels by the output's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Finish {
    pub labels: Buf<u32>,
    /// What [`Compact`] made of the labels that are not weak, or empty to keep them.
    pub ranks: Buf<u32>,
    pub weak: Weak,
    /// What each consecutive label becomes, or empty to keep them.
    pub ids: Buf<u32>,
    pub start_label: u32,
}

impl Map for Finish {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let label = match self.labels.get(voxel) {
                NONE => NONE,
                label if label & WEAK != 0 => self.weak.joins.get(find(self.weak.parents, label & NUMBER) as usize),
                label if self.ranks.is_empty() => label & NUMBER,
                label => self.ranks.get((label & NUMBER) as usize),
            };
            let label = if label == NONE || self.ids.is_empty() { label } else { self.ids.get(label as usize) };
            self.labels.set(voxel, label.wrapping_add(self.start_label));
        }
    }
}
