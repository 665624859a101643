//! Shifts the boundaries between segments, a voxel at a time.
//!
//! A voxel takes the label of a face neighbour if it costs less there: its [model's cost](Models::cost), less a reward
//! for each neighbour that has that label. The voxels whose coordinates have the same parities are a *phase*. None of
//! them is another's neighbour, so a phase runs in parallel and in place, and its order changes nothing.
//!
//! A voxel stays if it is all that joins its own segment's face neighbours within the 3 × 3 × 3 box around it, or if it
//! has no such neighbour. So no segment splits or vanishes. One that is nearly a speck gives up no voxel.

use super::model::Models;
use super::tiles::Tiles;
use super::{Shades, Totals};
use crate::geometry::{Area, Dims, each_axis};
use crate::{Buf, NONE};

/// The offsets of a voxel's neighbours. The first 8 serve a flat image, and the first [`COUNTED`] are rewarded.
#[rustfmt::skip]
pub const AROUND: [[i32; 3]; 26] = [
    [0, 0, -1], [0, 0, 1], [-1, 0, 0], [1, 0, 0], [-1, 0, -1], [-1, 0, 1], [1, 0, -1], [1, 0, 1],
    [0, -1, 0], [0, 1, 0], [0, -1, -1], [0, -1, 1], [0, 1, -1], [0, 1, 1], [-1, -1, 0], [-1, 1, 0], [1, -1, 0], [1, 1, 0],
    [-1, -1, -1], [-1, -1, 1], [-1, 1, -1], [-1, 1, 1], [1, -1, -1], [1, -1, 1], [1, 1, -1], [1, 1, 1],
];
pub const COUNTED: usize = 18;
/// Which of them share a face with the voxel. The first 4 serve a flat image.
pub const FACES: [usize; 6] = [0, 1, 2, 3, 8, 9];

/// The parities of the phases, in order. Odd planes come first, so slabs that begin at even ones can follow each other.
pub const PHASES: [[u32; 3]; 8] =
    [[1, 0, 0], [1, 0, 1], [1, 1, 0], [1, 1, 1], [0, 0, 0], [0, 0, 1], [0, 1, 0], [0, 1, 1]];

/// Runs `$body` for each neighbour, with no loop, so that arrays of them stay in a GPU's registers.
macro_rules! each_neighbour {
    ($near:ident < $count:expr => $body:expr) => {
        each_neighbour!($near, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25)
    };
    ($near:ident, $count:expr, $body:expr, $($index:literal)*) => {$(
        let $near = $index;
        if $near < $count {
            $body;
        }
    )*};
}

/// A neighbour's bit in a set of the box's 27 voxels, which are in raster order.
#[inline(always)]
const fn bit(near: usize) -> u32 {
    1 << (9 * AROUND[near][0] + 3 * AROUND[near][1] + AROUND[near][2] + 13)
}

/// Whether some of the box's `members` share a face with its middle, and steps through members join all of those.
#[inline(always)]
fn stay_joined(members: u32) -> bool {
    const FIRST_X: u32 = 0o111_111_111;
    const FIRST_Y: u32 = 0o007_007_007;
    let faces = members & const { bit(0) | bit(1) | bit(2) | bit(3) | bit(8) | bit(9) };
    let mut reached = faces & faces.wrapping_neg();
    while faces & !reached != 0 {
        let along_x = (reached & !FIRST_X) >> 1 | (reached << 1 & !FIRST_X);
        let along_y = (reached & !FIRST_Y) >> 3 | (reached << 3 & !FIRST_Y);
        let next = (reached | along_x | along_y | reached >> 9 | reached << 9) & members;
        if next == reached {
            return false;
        }
        reached = next;
    }
    faces != 0
}

/// The voxels of an area that are in one phase.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Phase {
    pub first: [u32; 3],
    pub dims: Dims,
}

impl Phase {
    pub fn of(area: Area, parities: [u32; 3]) -> Self {
        let skipped = each_axis(|axis| (area.origin[axis] ^ parities[axis]) & 1);
        let dims = Dims(each_axis(|axis| (area.dims.0[axis] - skipped[axis]).div_ceil(2)));
        Self { first: each_axis(|axis| area.origin[axis] + skipped[axis]), dims }
    }

    #[inline(always)]
    pub fn point(self, item: u32) -> [u32; 3] {
        let step = self.dims.point(item);
        each_axis(|axis| self.first[axis] + 2 * step[axis])
    }
}

/// Where boundaries shift.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Patch {
    /// The labels of the `held` area, with [`NONE`] outside the mask. No segment is taken to lie beyond it.
    pub labels: Buf<u32>,
    pub held: Area,
    /// The shades of the voxels that may move.
    pub shades: Shades,
    pub moving: Area,
    /// The voxels whose moves change the totals.
    pub core: Area,
}

/// Takes one phase. An image is `FLAT` if its `y` axis has length 1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shift<const FLAT: bool> {
    pub patch: Patch,
    pub phase: Phase,
    pub models: Models,
    pub totals: Totals,
    /// What each neighbour is worth, in units of `reward`.
    pub worths: [u32; COUNTED],
    pub reward: f32,
    pub(super) tiles: Tiles,
}

impl<const FLAT: bool> Shift<FLAT> {
    pub const FACES: usize = if FLAT { 4 } else { 6 };
    pub const COUNTED: usize = if FLAT { 8 } else { COUNTED };
    const AROUND: usize = if FLAT { 8 } else { AROUND.len() };

    pub fn new(patch: Patch, phase: Phase, models: Models, totals: Totals, rewards: ([u32; COUNTED], f32)) -> Self {
        let (worths, reward) = rewards;
        Self { patch, phase, models, totals, worths, reward, tiles: Tiles::new(phase.dims) }
    }

    /// Whether the voxel at a point has a face neighbour in another segment.
    #[inline(always)]
    pub(super) fn is_on_boundary(&self, point: [u32; 3]) -> bool {
        let Patch { labels, held, .. } = self.patch;
        let voxel = held.voxel(point);
        let own = labels.get(voxel as usize);
        let mut has_rival = false;
        for axis in 0..3 {
            if !FLAT || axis != 1 {
                // The voxel itself stands for a neighbour that is not held.
                let place = point[axis] - held.origin[axis];
                let stride = held.dims.strides()[axis];
                let before = labels.get((voxel - if place > 0 { stride } else { 0 }) as usize);
                let after = labels.get((voxel + if place + 1 < held.dims.0[axis] { stride } else { 0 }) as usize);
                has_rival |= (before != own) & (before != NONE) | (after != own) & (after != NONE);
            }
        }
        has_rival & (own != NONE)
    }

    /// The labels around a point, by their offsets from it.
    #[inline(always)]
    pub(super) fn labels_around(&self, point: [u32; 3]) -> impl Fn([i32; 3]) -> u32 + Copy {
        let Patch { labels, held, .. } = self.patch;
        let place = each_axis(|axis| point[axis] - held.origin[axis]);
        let voxel = held.dims.index(place);
        let [plane, row, _] = held.dims.strides();
        #[inline(always)]
        move |offset: [i32; 3]| {
            let mut is_held = true;
            for axis in 0..3 {
                is_held &= offset[axis] >= 0 || place[axis] > 0;
                is_held &= offset[axis] <= 0 || place[axis] + 1 < held.dims.0[axis];
            }
            // The step along x comes last, so that a line's three voxels share one address.
            let line = voxel.wrapping_add_signed(offset[0] * plane as i32).wrapping_add_signed(offset[1] * row as i32);
            if is_held { labels.get((line as usize).wrapping_add_signed(offset[2] as isize)) } else { NONE }
        }
    }

    /// The label that the voxel at a point on a boundary would gain most by, or [`NONE`] if its own is the best. Of
    /// equally cheap rivals it takes the lowest.
    #[inline(always)]
    pub(super) fn best_rival(&self, point: [u32; 3]) -> u32 {
        let voxel = self.patch.moving.voxel(point) as usize;
        let load_shade = |channel: usize| self.patch.shades.get(channel, voxel) as i32 as f32;
        let first_shades = each_axis(|channel| if channel < self.totals.channels { load_shade(channel) } else { 0.0 });
        let shade = |channel: usize| match channel {
            0 => first_shades[0],
            1 => first_shades[1],
            2 => first_shades[2],
            _ => load_shade(channel),
        };

        let label_at = self.labels_around(point);
        let own = label_at([0; 3]);
        let mut around = [NONE; COUNTED];
        each_neighbour!(near < Self::COUNTED => around[near % COUNTED] = label_at(AROUND[near]));
        let mut rivals = [NONE; FACES.len()];
        for face in 0..Self::FACES {
            rivals[face] = if around[FACES[face]] == own { NONE } else { around[FACES[face]] };
        }

        let mut label = own;
        let mut best = own;
        let mut least_cost = f32::INFINITY;
        // The rivals come in rising order, and those below this one have had their turn.
        let mut lowest = 0;
        while label != NONE {
            let mut worth = 0;
            for near in 0..Self::COUNTED {
                worth += if around[near] == label { self.worths[near] } else { 0 };
            }
            let cost =
                self.models.cost(label, point, |offset| offset as f32, shade) - self.reward * worth as i32 as f32;
            if cost < least_cost {
                best = label;
                least_cost = cost;
            }
            // A rival that has had its turn wraps round to beyond `NONE`.
            let mut gap = NONE - lowest;
            for face in 0..Self::FACES {
                gap = gap.min(rivals[face].wrapping_sub(lowest));
            }
            label = lowest + gap;
            lowest = label.wrapping_add(1);
        }
        if best == own { NONE } else { best }
    }

    /// Moves a voxel from its own segment to another, if it may. `label_of` takes a place in [`AROUND`].
    #[inline(always)]
    pub fn give(&self, point: [u32; 3], [own, other]: [u32; 2], label_of: impl Fn(usize) -> u32) {
        if self.models.is_small(own) {
            return;
        }
        let mut members = 0;
        each_neighbour!(near < Self::AROUND => members |= u32::from(label_of(near) == own) * bit(near));
        if stay_joined(members) {
            self.patch.labels.set(self.patch.held.voxel(point) as usize, other);
            if self.patch.core.contains(point) {
                self.carry(point, self.patch.moving.voxel(point) as usize, [own, other]);
            }
        }
    }

    /// Takes a voxel from one segment's totals to another's.
    #[inline(always)]
    fn carry(&self, point: [u32; 3], voxel: usize, [from, to]: [u32; 2]) {
        let (from, to) = (self.totals.row(from), self.totals.row(to));
        let carry = |word: usize, value: u64| {
            from.fetch_add(word, value.wrapping_neg());
            to.fetch_add(word, value);
        };
        carry(0, 1);
        for axis in 0..3 {
            if !FLAT || axis != 1 {
                carry(Totals::POSITION + axis, point[axis].into());
            }
        }
        for channel in 0..self.totals.channels {
            let shade = u64::from(self.patch.shades.get(channel, voxel));
            carry(Totals::SHADES + 2 * channel, shade);
            carry(Totals::SHADES + 2 * channel + 1, shade * shade);
        }
    }
}
