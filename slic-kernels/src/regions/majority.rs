//! Each region's commonest scribble. Voxels are counted by row and value in a set, and each row then picks its best.

use super::by_key::{Term, Terms};
use super::key_set::KeySet;
use super::missing::MissingSamples;
use super::{Rows, Stretch};
use crate::samples::Samples;
use crate::{Buf, Map, NONE};

/// The values that a scribble may have: those of `i32` and of `u32`.
pub const LOWEST: i64 = i32::MIN as i64;
pub const HIGHEST: i64 = u32::MAX as i64;
/// A key is a row, and below it a *code* of this many bits: the value less [`LOWEST`].
const CODE_BITS: u32 = 33;
const UNMARKED: u64 = -LOWEST as u64;
/// The code of a sample that is not a whole number in range.
const INVALID: u64 = (1 << CODE_BITS) - 2;

#[inline(always)]
fn row_and_code(key: u64) -> (usize, u64) {
    ((key >> CODE_BITS) as usize, key & ((1 << CODE_BITS) - 1))
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Counts {
    pub marks: KeySet,
    /// The voxels of each slot.
    pub of_slot: Buf<u64>,
    /// The voxels of each row, marked or not.
    pub sizes: Buf<u64>,
    /// A flag: a region has a sample that no scribble may be.
    pub invalid: Buf<u32>,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scribbles {
    pub rows: Rows,
    pub samples: Samples,
    /// These count as unmarked.
    pub missing: MissingSamples,
    pub counts: Counts,
}

impl Terms for Scribbles {
    const PER_VOXEL: usize = 1;

    #[inline(always)]
    fn rows(&self) -> &Rows {
        &self.rows
    }

    /// The term of a whole stretch, if its voxels are all like the first.
    #[inline(always)]
    fn term(&self, _: usize, stretch: Stretch) -> Term {
        let (row, value) = (self.rows.of_voxel.get(stretch.first), self.samples.value(stretch.first));
        let value = if self.missing.has(value) { 0.0 } else { value };
        let whole = value as i64;
        let valid = whole as f64 == value && (LOWEST..=HIGHEST).contains(&whole);
        let code = if valid { (whole - LOWEST) as u64 } else { INVALID };
        if row == NONE {
            Term::BLANK
        } else {
            Term { key: u64::from(row) << CODE_BITS | code, weight: stretch.len.into() }
        }
    }

    #[inline(always)]
    fn commit(&self, Term { key, weight }: Term) {
        let (Counts { marks, of_slot, sizes, invalid }, (row, code)) = (self.counts, row_and_code(key));
        sizes.fetch_add(row, weight);
        if code == INVALID {
            invalid.store(0, 1);
        } else if code != UNMARKED
            && let Some(slot) = marks.insert(key)
        {
            of_slot.fetch_add(slot, weight);
        }
    }
}

/// Finds each row's greatest count or, if there are `codes`, the lowest code that has that count.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Commonest {
    pub counts: Counts,
    /// Starts as zeros.
    pub most: Buf<u64>,
    /// Starts with all bits set.
    pub codes: Buf<u64>,
}

impl Map for Commonest {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.counts.of_slot.len()
    }

    #[inline(always)]
    fn map(&self, slots: impl Iterator<Item = usize>) {
        for slot in slots {
            let Some((row, code)) = self.counts.marks.key(slot).map(row_and_code) else { continue };
            let count = self.counts.of_slot.get(slot);
            if self.codes.is_empty() {
                self.most.raise(row, count);
            } else if count == self.most.get(row) {
                self.codes.lower(row, code);
            }
        }
    }
}

/// Replaces what [`Commonest`] found by the bits of results: the counts by shares, and the codes by values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shares(pub Commonest);

impl Map for Shares {
    fn items(&self) -> usize {
        self.0.most.len()
    }

    #[inline(always)]
    fn map(&self, rows: impl Iterator<Item = usize>) {
        let Commonest { counts, most, codes } = self.0;
        for row in rows {
            let count = most.get(row);
            codes.set(row, if count == 0 { 0 } else { codes.get(row).wrapping_add_signed(LOWEST) });
            most.set(row, (count as f64 / counts.sizes.get(row) as f64).to_bits());
        }
    }
}
