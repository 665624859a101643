//! From labels with any ids to rows.

use super::key_set::KeySet;
use crate::geometry::Area;
use crate::rank::Choice;
use crate::samples::Samples;
use crate::{Buf, Map, NONE, by_kind};

/// How a frame's number and the bits of a label make one key, which sorts by frame first.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KeyFormat {
    /// The high bits that the frame takes: none if there is one frame.
    pub frame_bits: u32,
}

impl KeyFormat {
    #[inline(always)]
    pub fn key(self, frame: u32, label: u64) -> u64 {
        (label << self.frame_bits | u64::from(frame)).rotate_right(self.frame_bits)
    }

    pub fn frame(self, key: u64) -> usize {
        key.unbounded_shr(64 - self.frame_bits) as usize
    }

    /// The label's sign is restored, so that a background of -1 fits.
    #[inline(always)]
    pub fn label(self, key: u64) -> u64 {
        ((key << self.frame_bits) as i64 >> self.frame_bits) as u64
    }
}

/// A block of the labels, as they were given.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Labels {
    pub samples: Samples,
    pub area: Area,
    pub frame_depth: u32,
    pub format: KeyFormat,
    /// The bits of the sample that is no label, if `has_nodata` is not 0.
    pub nodata: u64,
    pub has_nodata: u32,
}

/// What a sample of the labels stands for.
enum Label {
    /// The bits of an id. Those of a float are an `i64`'s.
    Id(u64),
    /// NaN or the nodata value.
    Missing,
    /// The bits of a float that is no whole number, or is too large.
    Fraction(u64),
}

impl Labels {
    /// `samples` are these labels' own, with their type known to the compiler.
    #[inline(always)]
    fn read(&self, samples: Samples, voxel: usize) -> Label {
        let bits = samples.bits(voxel);
        if self.has_nodata != 0 && bits == self.nodata {
            return Label::Missing;
        }
        if !samples.kind.is_float() {
            return Label::Id(bits);
        }
        let value = samples.kind.value(bits);
        let whole = value as i64;
        if value.is_nan() {
            Label::Missing
        } else if whole as f64 == value && whole != i64::MAX {
            Label::Id(whole as u64)
        } else {
            Label::Fraction(bits)
        }
    }

    /// The key of a voxel's label, unless that is too large to share one with its frame.
    #[inline(always)]
    fn key(&self, voxel: usize, label: u64) -> Option<u64> {
        if self.format.frame_bits == 0 {
            return Some(label);
        }
        let z = self.area.origin[0] + voxel as u32 / self.area.dims.plane().max(1);
        let key = self.format.key(z / self.frame_depth.max(1), label);
        (self.format.label(key) == label).then_some(key)
    }
}

/// Adds each voxel's key to a set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AddIds {
    pub labels: Labels,
    pub ids: KeySet,
    /// Takes each voxel's slot, or [`NONE`] where its label is missing, unless it is empty.
    pub slots: Buf<u32>,
    /// Takes the bits of a label that has no key, and then those of a sample that is no whole number.
    pub faults: Buf<u64>,
}

impl Map for AddIds {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.labels.area.voxels()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Self { labels, ids, slots, faults } = *self;
        // On the CPU the next voxel mostly has the same key.
        let mut last = None;
        by_kind!(samples = labels.samples => for voxel in voxels {
            let label = match labels.read(samples, voxel) {
                Label::Id(label) => label,
                Label::Missing => {
                    if !slots.is_empty() {
                        slots.set(voxel, NONE);
                    }
                    continue;
                }
                Label::Fraction(bits) => {
                    faults.raise(1, bits);
                    continue;
                }
            };
            let Some(key) = labels.key(voxel, label) else {
                faults.raise(0, label);
                continue;
            };
            if last.is_none_or(|(last_key, _)| last_key != key) {
                last = Some((key, ids.insert(key)));
            }
            match last.and_then(|(_, slot)| slot) {
                Some(slot) if !slots.is_empty() => slots.set(voxel, slot as u32),
                None if ids.is_full() => return,
                _ => (),
            }
        }; U32 I32 I64);
    }
}

/// Lists the keys of a set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListKeys {
    pub keys: KeySet,
    pub list: Buf<u64>,
}

impl Choice for ListKeys {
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

/// The row that each key has.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Directory {
    pub ids: KeySet,
    /// Starts as [`NONE`], which the background keeps.
    pub row_of_slot: Buf<u32>,
}

/// Enters each row's key in a directory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct EnterRows {
    pub directory: Directory,
    pub keys: Buf<u64>,
}

impl Map for EnterRows {
    fn items(&self) -> usize {
        self.keys.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        for item in items {
            if let Some(slot) = self.directory.ids.insert(self.keys.get(item)) {
                self.directory.row_of_slot.set(slot, item as u32);
            }
        }
    }
}

/// Replaces the slots that [`AddIds`] noted by their rows.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SlotsToRows {
    pub voxels: Buf<u32>,
    pub row_of_slot: Buf<u32>,
}

impl Map for SlotsToRows {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.voxels.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let Self { voxels, row_of_slot } = *self;
        for voxel in items {
            let slot = voxels.get(voxel);
            if slot != NONE {
                voxels.set(voxel, row_of_slot.get(slot as usize));
            }
        }
    }
}

/// Finds the rows of labels that are read again.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindRows {
    pub labels: Labels,
    pub directory: Directory,
    /// The bits of the background, which is not in the directory, if `has_background` is not 0.
    pub background: u64,
    pub has_background: u32,
    pub rows: Buf<u32>,
    /// A flag: there is a label that the directory lacks.
    pub unknown: Buf<u32>,
}

impl Map for FindRows {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.rows.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Self { labels, directory: Directory { ids, row_of_slot }, background, has_background, rows, unknown } =
            *self;
        by_kind!(samples = labels.samples => for voxel in voxels {
            let row = match labels.read(samples, voxel) {
                Label::Missing => Some(NONE),
                Label::Id(label) if has_background != 0 && label == background => Some(NONE),
                Label::Id(label) => {
                    labels.key(voxel, label).and_then(|key| ids.find(key)).map(|slot| row_of_slot.get(slot))
                }
                Label::Fraction(_) => None,
            };
            if row.is_none() {
                unknown.store(0, 1);
            }
            rows.set(voxel, row.unwrap_or(NONE));
        }; U32 I32 I64);
    }
}
