//! Lists a block's pieces for the host.

use super::adopt::Adoption;
use crate::Buf;
use crate::members::Members;
use crate::rank::Choice;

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
