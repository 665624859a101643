//! Numbers the kept pieces in raster order, and paints every piece with the label at the end of its chain.

use super::adopt::Adoption;
use super::{CLAIMED, Pieces, ROOT, WEAK, find};
use crate::assign::unrolled;
use crate::kernel::BATCH;
use crate::members::Members;
use crate::rank::Choice;
use crate::{Buf, Map, NONE, Share};

/// Gives each orphan a weak label of its own, from `first` on.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Orphans {
    pub adoption: Adoption,
    pub first: u32,
}

impl Choice for Orphans {
    fn items(&self) -> usize {
        self.adoption.items()
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        self.adoption.candidates()
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        let orphan = self.adoption.small(voxel).is_some() && self.adoption.pieces.labels.get(voxel) == NONE;
        (orphan, orphan)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, rank: u32, _: bool) {
        self.adoption.pieces.labels.set(voxel, CLAIMED | WEAK | (self.first + rank));
    }
}

/// Makes the pieces a forest in `ids`, whose roots hold their labels. As in scikit-image, an orphan that has no
/// weak label shares the label of the next kept piece.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Number {
    pub adoption: Adoption,
    pub first: u32,
    /// Is raised above every label that an orphan takes.
    pub label_count: Buf<u32>,
}

impl Choice for Number {
    fn items(&self) -> usize {
        self.adoption.items()
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        self.adoption.candidates()
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        self.adoption.test(voxel)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, rank: u32, kept: bool) {
        let Pieces { labels, ids, .. } = self.adoption.pieces;
        let target = if kept { NONE } else { labels.get(voxel) };
        if target == NONE && !kept {
            self.label_count.raise(0, self.first + rank + 1);
        }
        // A claimed label reads as a root that holds it.
        ids.set(voxel, if target == NONE { ROOT | (self.first + rank) } else { target });
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Paint {
    /// Its `labels` may be those of only the first voxels, which are then all that is painted.
    pub pieces: Pieces,
    /// Is added to each label: the first label of the output, or [`CLAIMED`] if more is to be done.
    pub offset: u32,
}

/// Paths only get shorter while it runs, so a word that is out of date leads to the same label.
impl Paint {
    /// What a piece's first voxel holds, or `NONE` for a piece that is not painted.
    #[inline(always)]
    fn word(&self, id: u32) -> u32 {
        if id < self.pieces.end { self.pieces.ids.peek(id as usize) } else { NONE }
    }

    /// Paints a voxel of piece `id`. `word` is that of the piece, or of one further up its chain.
    #[inline(always)]
    fn paint(&self, voxel: usize, id: u32, word: u32) {
        let Pieces { labels, ids, end, .. } = self.pieces;
        if id < end {
            let word = if word & ROOT != 0 { word } else { ids.load(find(ids, id) as usize) };
            labels.set(voxel, (word & !ROOT) + self.offset);
        } else if self.offset != CLAIMED {
            labels.set(voxel, NONE.wrapping_add(self.offset));
        }
    }
}

impl Map for Paint {
    const PER_THREAD: usize = BATCH;

    fn items(&self) -> usize {
        self.pieces.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let id = self.pieces.id_while(true, voxel as u32);
            self.paint(voxel, id, self.word(id));
        }
    }

    #[inline(always)]
    fn map_share(&self, mut share: Share) {
        let Some(voxel) = share.batch() else { return self.map(share) };
        let (mut ids, mut words) = ([0; BATCH], [0; BATCH]);
        unrolled!(place => { ids[place] = self.pieces.id_while(true, voxel(place) as u32) });
        unrolled!(place => { words[place] = self.word(ids[place]) });
        // Most small pieces are adopted by a kept one.
        unrolled!(place => { words[place] = if words[place] & ROOT == 0 { self.word(words[place]) } else { words[place] } });
        unrolled!(place => { self.paint(voxel(place), ids[place], words[place]) });
    }
}
