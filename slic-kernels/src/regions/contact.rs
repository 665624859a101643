//! The pairs of regions that share faces. They are counted in a set, grouped by their lower row, and put in order.

use super::by_key::{Term, Terms};
use super::key_set::KeySet;
use super::{Rows, Stretch};
use crate::{Buf, Map, NONE};

const ROW_BITS: u32 = 31;
/// The most neighbours with higher rows that [`WriteEdges`] sorts. Its time is quadratic in them.
pub const MOST_SORTED: u32 = 256;

/// The term of the face across `axis` between voxels with these rows.
#[inline(always)]
pub fn face(here: u32, there: u32, axis: usize) -> Term {
    let key = pair_of(here, there) << 2 | axis as u64;
    Term { key: if (here != there) & (here.max(there) != NONE) { key } else { Term::BLANK.key }, weight: 1 }
}

/// The area of so many faces across each axis.
#[inline(always)]
pub fn contact(faces: impl Fn(usize) -> u64, face_areas: [f64; 3]) -> f64 {
    faces(0) as f64 * face_areas[0] + faces(1) as f64 * face_areas[1] + faces(2) as f64 * face_areas[2]
}

/// The key of two rows, in either order.
#[inline(always)]
pub fn pair_of(a: u32, b: u32) -> u64 {
    u64::from(a.min(b)) << ROW_BITS | u64::from(a.max(b))
}

/// The rows of a pair, the lower first.
#[inline(always)]
pub fn rows_of(pair: u64) -> [u32; 2] {
    [(pair >> ROW_BITS) as u32, pair as u32 & ((1 << ROW_BITS) - 1)]
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Faces {
    pub rows: Rows,
    pub pairs: KeySet,
    pub counts: FaceCounts,
}

/// For each slot, the faces across each axis.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FaceCounts {
    pub low: Buf<u32>,
    /// How often each count has wrapped. It is empty for frames that are too small for that.
    pub high: Buf<u32>,
}

impl FaceCounts {
    #[inline(always)]
    fn add(self, index: usize, faces: u32) {
        let before = self.low.fetch_add(index, faces);
        if !self.high.is_empty() && before.checked_add(faces).is_none() {
            self.high.fetch_add(index, 1);
        }
    }

    #[inline(always)]
    fn get(self, index: usize) -> u64 {
        u64::from(self.low.get(index)) | if self.high.is_empty() { 0 } else { u64::from(self.high.get(index)) << 32 }
    }
}

impl Terms for Faces {
    const PER_VOXEL: usize = 3;

    #[inline(always)]
    fn rows(&self) -> &Rows {
        &self.rows
    }

    #[inline(always)]
    fn term(&self, axis: usize, voxel: Stretch) -> Term {
        let ((len, stride), rows) = (self.rows.reach(voxel, axis), self.rows.of_voxel);
        face(rows.get(voxel.first), rows.get(voxel.first + len as usize * stride), axis)
    }

    #[inline(always)]
    fn commit(&self, Term { key, weight }: Term) {
        if let Some(slot) = self.pairs.insert(key >> 2) {
            self.counts.add(3 * slot + (key & 3) as usize, weight as u32);
        }
    }
}

/// Counts each row's pairs in `ends` or, if there is a `grouped`, lists their slots there and advances `ends`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GroupPairs {
    pub pairs: KeySet,
    pub ends: Buf<u32>,
    /// The higher row, and below it the slot.
    pub grouped: Buf<u64>,
    /// Whether the lower row takes the slot's place, which makes `grouped` a list of edges.
    pub lists_rows: u32,
}

impl Map for GroupPairs {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.pairs.slots.len()
    }

    #[inline(always)]
    fn map(&self, slots: impl Iterator<Item = usize>) {
        for slot in slots {
            let Some([low, high]) = self.pairs.key(slot).map(rows_of) else { continue };
            let place = self.ends.fetch_add(low as usize, 1);
            if !self.grouped.is_empty() {
                let below = if self.lists_rows != 0 { u64::from(low) } else { slot as u64 };
                self.grouped.set(place as usize, u64::from(high) << 32 | below);
            }
        }
    }
}

/// Writes the edges and their areas, sorted except within groups of more than [`MOST_SORTED`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct WriteEdges {
    pub groups: GroupPairs,
    pub counts: FaceCounts,
    /// The area of a face across each axis.
    pub face_areas: [f64; 3],
    pub edges: Buf<u32>,
    pub areas: Buf<f64>,
}

impl Map for WriteEdges {
    fn items(&self) -> usize {
        self.areas.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let GroupPairs { pairs, ends, grouped, .. } = self.groups;
        for item in items {
            let entry = grouped.get(item);
            let slot = entry as u32 as usize;
            let rows = rows_of(pairs.slots.get(slot));
            let (start, end) =
                (if rows[0] == 0 { 0 } else { ends.get(rows[0] as usize - 1) }, ends.get(rows[0] as usize));
            let earlier = (start..end).filter(|&other| grouped.get(other as usize) < entry);
            let place = if end - start > MOST_SORTED { item } else { start as usize + earlier.count() };
            self.edges.set_array(2 * place, rows);
            self.areas.set(place, contact(|axis| self.counts.get(3 * slot + axis), self.face_areas));
        }
    }
}
