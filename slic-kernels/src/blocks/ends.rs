//! Follows the chains of adoption as far as one block can.
//!
//! Every chain from the block's core comes to an *end*: a *root*, which is a kept piece or an orphan of its own, or an
//! *exit*, which is a piece of a neighbour. Exits are few, so they are marked first, and only the ends are listed.

use super::label_set::set_bit;
use crate::connect::adopt::Adoption;
use crate::connect::similar::Visitor;
use crate::connect::{Owned, ROOT, find};
use crate::geometry::Area;
use crate::members::{Members, WORD};
use crate::rank::Choice;
use crate::{Buf, Map, NONE};

/// In [`ListEnds::ids`]: the piece is small, and has nothing to join.
pub const ORPHAN: u32 = 1 << 31;

/// All the pieces that a block holds, once its own have their fates.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Fates {
    pub owned: Owned,
    /// A piece below this size joins another if it can.
    pub min_size: u32,
    /// A bit for the first voxel of each exit. It starts as zeros.
    pub exits: Buf<u32>,
}

impl Fates {
    #[inline(always)]
    fn all(&self) -> Members {
        self.owned.pieces.before(self.owned.pieces.ids.len())
    }

    /// If one of the block's own pieces is small, the piece that it joins or `NONE`.
    #[inline(always)]
    fn target(&self, id: u32) -> Option<u32> {
        let pieces = self.owned.pieces;
        let adoption = Adoption { pieces, min_size: self.min_size, min_sizes: Buf::EMPTY, ranks: Buf::EMPTY };
        adoption.small(id as usize).map(|_| pieces.labels.get(id as usize))
    }

    #[inline(always)]
    fn mark_unless_owned(&self, id: u32) {
        if id != NONE && !self.owned.owns(id) {
            set_bit(self.exits, id);
        }
    }
}

/// Marks the neighbours' pieces that the block's own join.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MarkTargets(pub Fates);

impl Visitor for MarkTargets {
    #[inline(always)]
    fn pieces(&self) -> Members {
        self.0.all()
    }

    #[inline(always)]
    fn visit(&self, id: u32) {
        if self.0.owned.owns(id) {
            self.0.mark_unless_owned(self.0.target(id).unwrap_or(NONE));
        }
    }
}

/// Marks the neighbours' pieces that have a voxel in a face of the core, as all have that reach into it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MarkEntering {
    pub fates: Fates,
    pub face: Area,
}

impl Map for MarkEntering {
    fn items(&self) -> usize {
        self.face.voxels()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let Owned { pieces, area, .. } = self.fates.owned;
        for place in places {
            self.fates.mark_unless_owned(pieces.id(area.voxel(self.face.point(place as u32))));
        }
    }
}

/// Lists the ends in raster order. It makes the pieces a forest in their `ids`, whose roots hold their places in the list.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListEnds {
    pub fates: Fates,
    pub ids: Buf<u32>,
}

impl Choice for ListEnds {
    fn items(&self) -> usize {
        self.fates.all().end
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        Some(self.fates.all())
    }

    #[inline(always)]
    fn test(&self, id: usize) -> (bool, bool) {
        if self.fates.owned.owns(id as u32) {
            return (true, self.fates.target(id as u32).unwrap_or(NONE) == NONE);
        }
        let is_exit = self.fates.exits.get(id / WORD) >> (id % WORD) & 1 != 0;
        (is_exit, is_exit)
    }

    #[inline(always)]
    fn take(&self, id: usize, rank: u32, is_end: bool) {
        let pieces = self.fates.owned.pieces;
        if !is_end {
            return pieces.ids.set(id, pieces.labels.get(id));
        }
        let is_orphan = self.fates.owned.owns(id as u32) && self.fates.target(id as u32).is_some();
        self.ids.set(rank as usize, id as u32 | if is_orphan { ORPHAN } else { 0 });
        pieces.ids.set(id, ROOT | rank);
    }
}

/// Replaces words that were taken from that forest by the numbers of their ends.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FollowChains {
    pub forest: Buf<u32>,
    /// The number of each end in the list.
    pub numbers: Buf<u32>,
    pub words: Buf<u32>,
}

impl Map for FollowChains {
    const PER_THREAD: usize = 2;

    fn items(&self) -> usize {
        self.words.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        for place in places {
            let word = self.words.get(place);
            if word != NONE {
                let root = if word & ROOT != 0 { word } else { self.forest.load(find(self.forest, word) as usize) };
                self.words.set(place, self.numbers.get((root & !ROOT) as usize));
            }
        }
    }
}
