//! Making every label one connected piece.
//!
//! The stages share three arrays, described at [`Pieces`]. `docs/dev/design.md` gives the algorithm.

pub mod adopt;
pub mod components;
pub mod finish;
pub mod flood;
mod forest;
pub mod list;
pub mod number;
pub mod similar;
pub mod split;
pub mod tiles;

pub use self::forest::{Forest, find, root_of, unite};
use crate::geometry::{Area, Dims};
use crate::members::Members;
use crate::{Buf, NONE};

/// In `labels`: the voxel has its final label in the low bits, or is outside the mask if all bits are set.
pub const CLAIMED: u32 = 1 << 31;
/// In a claimed label: it is provisional, and joins a touching label if there is one.
pub const WEAK: u32 = 1 << 30;
/// In `ids`: the voxel is the first of its piece, and the low bits say something of the piece.
pub const ROOT: u32 = 1 << 31;

/// An area of cluster labels, cut into connected pieces.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pieces {
    /// Each voxel's cluster, or its [`CLAIMED`] label.
    pub labels: Buf<u32>,
    /// The index of the first voxel of each voxel's piece, which is the piece's id. That voxel holds [`ROOT`] and the
    /// piece's size instead. A claimed voxel holds `NONE`.
    pub ids: Buf<u32>,
    /// A bit for each voxel that is the first of its piece.
    pub firsts: Buf<u32>,
    pub dims: Dims,
    /// Pieces from this id on may go on beyond the area, and are left for a later block.
    pub end: u32,
}

impl Pieces {
    /// The id of a voxel's piece, or `NONE` if it is claimed. No other thread may be changing it.
    #[inline(always)]
    pub fn id(&self, voxel: u32) -> u32 {
        self.id_while(false, voxel)
    }

    /// The same, while other threads may be `changing` ids. A GPU cannot keep those in its nearest cache.
    #[inline(always)]
    pub fn id_while(&self, changing: bool, voxel: u32) -> u32 {
        let word = if changing { self.ids.load(voxel as usize) } else { self.ids.get(voxel as usize) };
        if is_root(word) { voxel } else { word }
    }

    /// The ids of the pieces that begin before a voxel.
    #[inline(always)]
    pub fn before(&self, end: usize) -> Members {
        Members { words: self.firsts, end }
    }

    /// The size of the piece that begins at this voxel, if one does. No other thread may be changing it.
    #[inline(always)]
    pub fn size(&self, voxel: usize) -> Option<u32> {
        let word = self.ids.get(voxel);
        is_root(word).then_some(word & !ROOT)
    }
}

#[inline(always)]
pub fn is_root(word: u32) -> bool {
    word.wrapping_sub(ROOT) < NONE - ROOT
}

/// Which of an area's pieces a block answers for: those that begin in its core, and that no earlier block has settled.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Owned {
    pub pieces: Pieces,
    /// Earlier blocks settled the pieces whose ids are below this.
    pub begin: u32,
    pub area: Area,
    pub core: Area,
    pub image: Dims,
}

impl Owned {
    /// Whether a piece is neither settled nor left for later. It is whole if it touches the core.
    #[inline(always)]
    pub fn is_open(&self, id: u32) -> bool {
        (id >= self.begin) & (id < self.pieces.end)
    }

    #[inline(always)]
    pub fn owns(&self, id: u32) -> bool {
        self.is_open(id) && self.core.contains(self.area.point(id))
    }

    /// The index in the image of a piece's first voxel, by which all blocks know it.
    #[inline(always)]
    pub fn image_id(&self, id: u32) -> u64 {
        self.image.wide_index(self.area.point(id))
    }
}

/// A list that threads append to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct List {
    pub entries: Buf<u32>,
    pub length: Buf<u32>,
}

impl List {
    #[inline(always)]
    pub fn push(self, entry: u32) {
        self.entries.set(self.length.fetch_add(0, 1) as usize, entry);
    }
}
