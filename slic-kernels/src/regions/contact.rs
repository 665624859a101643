//! The pairs of regions that share faces. They are counted in a set, grouped by their lower row, and put in order.

use super::keys::Keys;
use super::poll::{Ballot, Vote};
use super::{Rows, Run};
use crate::{Buf, Map, NONE};

const ROW_BITS: u32 = 31;
/// The most neighbours with higher rows that [`Order`] sorts. Its time is quadratic in them.
pub const MOST_SORTED: u32 = 256;

/// The vote of the face across `axis` between voxels with these rows.
#[inline(always)]
pub fn face(here: u32, there: u32, axis: usize) -> Vote {
    let (low, high) = (here.min(there), here.max(there));
    let key = (u64::from(low) << ROW_BITS | u64::from(high)) << 2 | axis as u64;
    Vote { key: if (low != high) & (high != NONE) { key } else { Vote::BLANK.key }, weight: 1 }
}

#[inline(always)]
fn rows_of(pair: u64) -> [u32; 2] {
    [(pair >> ROW_BITS) as u32, pair as u32 & ((1 << ROW_BITS) - 1)]
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Faces {
    pub rows: Rows,
    pub pairs: Keys,
    /// For each slot, the faces across each axis.
    pub counts: Buf<u32>,
}

impl Faces {
    /// How many voxels of a run have a next one along `axis`, and how much further on it lies.
    #[inline(always)]
    pub fn reach(&self, run: Run, axis: usize) -> (u32, usize) {
        let (dims, [z, y, x]) = (self.rows.dims, run.start);
        let (len, stride) = match axis {
            0 => (if z + 1 < dims.0[0] { run.len } else { 0 }, dims.plane()),
            1 => (if y + 1 < dims.0[1] { run.len } else { 0 }, dims.0[2]),
            _ => (run.len.min(dims.0[2] - 1 - x), 1),
        };
        (len, stride as usize)
    }
}

impl Ballot for Faces {
    const ROUNDS: usize = 3;

    #[inline(always)]
    fn vote(&self, axis: usize, voxel: Run) -> Vote {
        let ((len, stride), rows) = (self.reach(voxel, axis), self.rows.of_voxel);
        face(rows.get(voxel.first), rows.get(voxel.first + len as usize * stride), axis)
    }

    #[inline(always)]
    fn commit(&self, Vote { key, weight }: Vote) {
        if let Some(slot) = self.pairs.slot(key >> 2) {
            self.counts.fetch_add(3 * slot + (key & 3) as usize, weight as u32);
        }
    }
}

/// Counts each row's pairs in `ends` or, if there is a `grouped`, lists their slots there and advances `ends`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Group {
    pub pairs: Keys,
    pub ends: Buf<u32>,
    /// The higher row, and below it the slot.
    pub grouped: Buf<u64>,
}

impl Map for Group {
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
                self.grouped.set(place as usize, u64::from(high) << 32 | slot as u64);
            }
        }
    }
}

/// Writes the edges and their areas, sorted except within groups of more than [`MOST_SORTED`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Order {
    pub groups: Group,
    pub counts: Buf<u32>,
    /// The area of a face across each axis.
    pub face_areas: [f64; 3],
    pub edges: Buf<u32>,
    pub areas: Buf<f64>,
}

impl Map for Order {
    fn items(&self) -> usize {
        self.areas.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let Group { pairs, ends, grouped } = self.groups;
        for item in items {
            let entry = grouped.get(item);
            let slot = entry as u32 as usize;
            let rows = rows_of(pairs.slots.get(slot));
            let (start, end) =
                (if rows[0] == 0 { 0 } else { ends.get(rows[0] as usize - 1) }, ends.get(rows[0] as usize));
            let earlier = (start..end).filter(|&other| grouped.get(other as usize) < entry);
            let place = if end - start > MOST_SORTED { item } else { start as usize + earlier.count() };
            let area = |axis: usize| f64::from(self.counts.get(3 * slot + axis)) * self.face_areas[axis];
            self.edges.set_array(2 * place, rows);
            self.areas.set(place, area(0) + area(1) + area(2));
        }
    }
}
