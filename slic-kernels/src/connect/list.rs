//! Lists a block's pieces for the host.

use super::adopt::Adoption;
use super::{Pieces, ROOT};
use crate::members::Members;
use crate::rank::Choice;
use crate::{Buf, Map, NONE};

/// In [`ListPieces::fates`]: the piece is large enough to keep.
pub const KEPT: u32 = NONE - 1;
/// In [`ListPieces::fates`]: the piece is small, and touches no earlier one.
pub const ORPHAN: u32 = NONE;

/// Gives every piece a row, in raster order, and leaves the row in place of its size.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListPieces {
    pub adoption: Adoption,
    pub ids: Buf<u32>,
    /// [`KEPT`], [`ORPHAN`], or the id of the piece that adopts it.
    pub fates: Buf<u32>,
}

impl Choice for ListPieces {
    fn items(&self) -> usize {
        self.adoption.items()
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        self.adoption.candidates()
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        let first = self.adoption.pieces.size(voxel).is_some();
        (first, first)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, row: u32, _: bool) {
        let Pieces { labels, ids, .. } = self.adoption.pieces;
        self.ids.set(row as usize, voxel as u32);
        self.fates.set(row as usize, if self.adoption.small(voxel).is_some() { labels.get(voxel) } else { KEPT });
        ids.set(voxel, ROOT | row);
    }
}

/// Notes the cluster and the size of each kept piece, in the order of their labels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListKept {
    pub adoption: Adoption,
    pub rows: Buf<u32>,
}

impl Choice for ListKept {
    fn items(&self) -> usize {
        self.adoption.items()
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        self.adoption.candidates()
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        let (_, kept) = self.adoption.test(voxel);
        (kept, kept)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, row: u32, _: bool) {
        let pieces = self.adoption.pieces;
        self.rows.set_array(2 * row as usize, [pieces.labels.get(voxel), pieces.size(voxel).unwrap_or(0)]);
    }
}

/// Gives each listed piece the label of its row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PaintRows {
    pub pieces: Pieces,
    pub labels_of_rows: Buf<u32>,
}

impl Map for PaintRows {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.pieces.ids.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let id = self.pieces.id(voxel as u32);
            if id != NONE {
                let row = self.pieces.ids.get(id as usize) & !ROOT;
                self.pieces.labels.set(voxel, self.labels_of_rows.get(row as usize));
            }
        }
    }
}
