//! The sums that blocks exchange: those of k-means for each centre, and those of refinement for each segment.
//!
//! A block works on a [`Tally`], with a place for each label that it meets. It sends [`Rows`], which name their labels.

use super::label_set::LabelSet;
use crate::centres::Centre;
use crate::geometry::{Area, each_axis};
use crate::rank::Choice;
use crate::seed::Lattice;
use crate::{Buf, Map};

/// Each row has a label, which no other has, and then that label's words of a [`Tally`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rows {
    pub words: Buf<u64>,
    pub width: usize,
}

impl Rows {
    #[inline(always)]
    fn count(self) -> usize {
        self.words.len() / self.width.max(1)
    }

    #[inline(always)]
    fn row(self, place: usize) -> Buf<u64> {
        self.words.part(place * self.width, self.width)
    }
}

/// The sums of each label begin with its count of voxels, and with those of their z, y and x.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tally {
    pub sums: Buf<u64>,
    /// The sums of one label.
    pub width: usize,
    /// SLICO's spread for each label, or empty.
    pub maxima: Buf<u64>,
}

impl Tally {
    #[inline(always)]
    fn of(self, place: usize) -> Buf<u64> {
        self.sums.part(place * self.width, self.width)
    }
}

/// The rows whose voxels have their mean in an area.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RowsWithin {
    pub rows: Rows,
    pub area: Area,
}

impl RowsWithin {
    #[inline(always)]
    fn has(&self, row: Buf<u64>) -> bool {
        let count = row.get(1);
        let inside = each_axis(|axis| {
            let start = u64::from(self.area.origin[axis]);
            let end = start + u64::from(self.area.dims.0[axis]);
            (start * count <= row.get(2 + axis)) & (row.get(2 + axis) < end * count)
        });
        inside[0] & inside[1] & inside[2]
    }
}

/// Makes members of some rows' labels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InsertRows {
    pub of: RowsWithin,
    pub set: LabelSet,
}

impl Map for InsertRows {
    fn items(&self) -> usize {
        self.of.rows.count()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        for row in places.map(|place| self.of.rows.row(place)) {
            if self.of.has(row) {
                self.set.insert(row.get(0) as u32);
            }
        }
    }
}

/// Adds the rows of a set's members to the tally, which has a place for each of those.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct AddRows {
    pub of: RowsWithin,
    pub set: LabelSet,
    pub tally: Tally,
}

impl Map for AddRows {
    fn items(&self) -> usize {
        self.of.rows.count()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let Tally { width, maxima, .. } = self.tally;
        for row in places.map(|place| self.of.rows.row(place)) {
            let (rank, is_member) = self.set.rank(row.get(0) as u32);
            if !(is_member && self.of.has(row)) {
                continue;
            }
            let sums = self.tally.of(rank as usize);
            for word in 0..width {
                sums.set(word, sums.get(word).wrapping_add(row.get(1 + word)));
            }
            if !maxima.is_empty() {
                maxima.set(rank as usize, maxima.get(rank as usize).max(row.get(1 + width)));
            }
        }
    }
}

/// Gives each seed at some places of a lattice a row, which starts as zeros. It counts as one voxel with no colour.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SeedRows {
    pub lattice: Lattice,
    pub places: Area,
    pub rows: Rows,
}

impl Map for SeedRows {
    fn items(&self) -> usize {
        self.places.voxels()
    }

    #[inline(always)]
    fn map(&self, seeds: impl Iterator<Item = usize>) {
        for seed in seeds {
            let place = self.places.point(seed as u32);
            let [z, y, x] = each_axis(|axis| u64::from(self.lattice.coordinate(axis, place[axis])));
            self.rows.row(seed).set_array(0, [self.lattice.dims.index(place).into(), 1, z, y, x]);
        }
    }
}

/// The faces of a block: twice the axis, and one more for the far side.
pub const FACES: usize = 6;

/// Which centres a block sends across each of its faces.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bands {
    pub core: Area,
    /// A bit for each face that has a neighbour.
    pub faces: u32,
    /// The centres within this distance of a face are sent.
    pub band: [u32; 3],
    /// A window's reach if the band is meant for where the centres go next, and else zeros. A block has all the sums of
    /// a centre whose window lies in it. So it knows where that one goes, and needs no allowance for the move.
    pub allowance: [u32; 3],
}

impl Bands {
    /// A bit for each face that has a neighbour, and that a point lies within some distance of.
    #[inline(always)]
    fn faces_near(&self, point: [i32; 3], distance: [u32; 3]) -> u32 {
        let mut faces = 0;
        for axis in 0..3 {
            let offset = i64::from(point[axis]) - i64::from(self.core.origin[axis]);
            let distance = i64::from(distance[axis]);
            faces |= u32::from(offset < distance) << (2 * axis);
            faces |= u32::from(offset + distance >= i64::from(self.core.dims.0[axis])) << (2 * axis + 1);
        }
        faces & self.faces
    }
}

/// Lists the labels that have voxels, once for each section. Without bands there is one section, and else one for each
/// face, with the centres that are sent across it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ListRows {
    pub tally: Tally,
    /// The label of each place.
    pub labels: Buf<u32>,
    /// The centre that each place's voxels were given to. Without these it is their mean.
    pub centres: Buf<Centre<f32>>,
    pub bands: Bands,
    /// It gets the first row of each section.
    pub sections: Buf<u64>,
    pub rows: Rows,
}

impl ListRows {
    /// An item's section and place.
    #[inline(always)]
    fn split(&self, item: usize) -> (usize, usize) {
        let section = item as u32 / (self.labels.len() as u32).max(1);
        (section as usize, item - section as usize * self.labels.len())
    }

    #[inline(always)]
    fn is_sent(&self, place: usize, face: usize) -> bool {
        let Bands { band, allowance, .. } = self.bands;
        let sums = self.tally.of(place);
        let mean = || each_axis(|axis| (sums.get(1 + axis) / sums.get(0).max(1)) as i32);
        let centre = if self.centres.is_empty() { mean() } else { self.centres.get(place).whole };
        if self.bands.faces_near(centre, band) >> face & 1 == 0 {
            return false;
        }
        let is_whole = allowance[0] > 0 && self.bands.faces_near(centre, allowance) == 0;
        !is_whole || self.bands.faces_near(mean(), each_axis(|axis| band[axis] - allowance[axis])) >> face & 1 != 0
    }
}

impl Choice for ListRows {
    fn items(&self) -> usize {
        self.labels.len() * if self.bands.faces == 0 { 1 } else { FACES }
    }

    #[inline(always)]
    fn test(&self, item: usize) -> (bool, bool) {
        let (section, place) = self.split(item);
        let is_listed = self.tally.of(place).get(0) > 0 && (self.bands.faces == 0 || self.is_sent(place, section));
        (is_listed || place == 0, is_listed)
    }

    #[inline(always)]
    fn take(&self, item: usize, rank: u32, is_listed: bool) {
        let (section, place) = self.split(item);
        if place == 0 {
            self.sections.set(section, rank.into());
        }
        if !is_listed {
            return;
        }
        let Tally { width, maxima, .. } = self.tally;
        let row = self.rows.row(rank as usize);
        row.set(0, self.labels.get(place).into());
        for word in 0..width {
            row.set(1 + word, self.tally.of(place).get(word));
        }
        if 1 + width < row.len() {
            row.set(1 + width, if maxima.is_empty() { 0 } else { maxima.get(place) });
        }
    }
}

/// Copies the sums of some labels, from a tally in which each label is its own place.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SelectSums {
    pub tally: Tally,
    pub labels: Buf<u32>,
    pub sums: Buf<u64>,
}

impl Map for SelectSums {
    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        for place in places {
            let sums = self.tally.of(self.labels.get(place) as usize);
            for word in 0..sums.len() {
                self.sums.set(place * sums.len() + word, sums.get(word));
            }
        }
    }
}
