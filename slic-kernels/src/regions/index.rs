//! From labels with any ids to rows.

use super::keys::Keys;
use crate::rank::Choice;
use crate::samples::Samples;
use crate::{Buf, Map, by_kind};

/// Adds each voxel's id to a set, and notes its slot.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Enter {
    pub labels: Samples,
    pub ids: Keys,
    pub slots: Buf<u32>,
}

impl Map for Enter {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Self { ids, slots, .. } = *self;
        by_kind!(labels = self.labels => for voxel in voxels {
            let Some(slot) = ids.slot(labels.bits(voxel)) else { return };
            slots.set(voxel, slot as u32);
        }; U32 I32 I64);
    }
}

/// Lists the keys of a set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct List {
    pub keys: Keys,
    pub list: Buf<u64>,
}

impl Choice for List {
    fn items(&self) -> usize {
        self.keys.slots.len()
    }

    #[inline(always)]
    fn test(&self, slot: usize) -> (bool, bool) {
        let taken = self.keys.key(slot).is_some();
        (taken, taken)
    }

    #[inline(always)]
    fn take(&self, slot: usize, rank: u32, _: bool) {
        if let Some(key) = self.keys.key(slot) {
            self.list.set(rank as usize, key);
        }
    }
}

/// Gives the slot of each row's id that row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Enrol {
    pub ids: Keys,
    pub id_of_row: Buf<u64>,
    /// Starts as [`NONE`](crate::NONE), which the background keeps.
    pub row_of_slot: Buf<u32>,
}

impl Map for Enrol {
    fn items(&self) -> usize {
        self.id_of_row.len()
    }

    #[inline(always)]
    fn map(&self, rows: impl Iterator<Item = usize>) {
        for row in rows {
            if let Some(slot) = self.ids.slot(self.id_of_row.get(row)) {
                self.row_of_slot.set(slot, row as u32);
            }
        }
    }
}

/// Replaces each voxel's slot by its row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Locate {
    pub voxels: Buf<u32>,
    pub row_of_slot: Buf<u32>,
}

impl Map for Locate {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.voxels.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let Self { voxels, row_of_slot } = *self;
        items.for_each(|voxel| voxels.set(voxel, row_of_slot.get(voxels.get(voxel) as usize)));
    }
}
