//! Covers a tile's points with four boxes, by cutting twice across the middle of the longest side. Where a tile
//! straddles an edge in the image, each side gets boxes of its own colour.
//!
//! Boxes depend on the features alone, so a job in memory keeps them. Any cover is right; a tight one is fast.

use super::voxels::Voxels;
use super::{Patch, TILES};
use crate::NONE;
use crate::assign::COLUMN;
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::metric::Metric;
use crate::real::Real;

/// Boxes in a tile.
pub const BOXES: u32 = LANES / TILES;
/// A side along a channel counts half when the longest is chosen, which was fastest on noisy scans.
const COLOUR_SHARE: f32 = 0.5;

#[derive(Clone, Copy)]
pub struct Bounds<const C: usize> {
    /// A bit for each of the tile's coordinates that holds a voxel of the box, axis after axis. An empty box has none.
    places: u32,
    pub low: [f32; C],
    pub high: [f32; C],
}

impl<const C: usize> Bounds<C> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.places == 0
    }

    /// Reads a box from its words.
    #[inline(always)]
    pub fn read(word: impl Fn(usize) -> u32) -> Self {
        let mut bounds = Self { places: word(0), low: [0.0; C], high: [0.0; C] };
        for channel in 0..C {
            bounds.low[channel] = f32::from_bits(word(1 + channel));
            bounds.high[channel] = f32::from_bits(word(1 + C + channel));
        }
        bounds
    }

    #[inline(always)]
    pub fn write(&self, word: impl Fn(usize, u32)) {
        word(0, self.places);
        for channel in 0..C {
            word(1 + channel, self.low[channel].to_bits());
            word(1 + C + channel, self.high[channel].to_bits());
        }
    }
}

/// The words that keep a box and, in the last, its reference.
pub const fn words(channels: usize) -> usize {
    2 + 2 * channels
}

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    /// Where each axis begins in [`Bounds::places`].
    const PLACES: [u32; 3] = [0, Self::TILE[0], Self::TILE[0] + if FLAT { 0 } else { Self::TILE[1] }];

    /// The first and last coordinates in its tile of a box.
    #[inline(always)]
    pub fn ends(bounds: &Bounds<C>, axis: usize) -> [i32; 2] {
        let bits = bounds.places >> Self::PLACES[axis] & ((1 << Self::TILE[axis]) - 1);
        [31 - (bits & bits.wrapping_neg()).leading_zeros() as i32, 31 - bits.leading_zeros() as i32]
    }

    /// Turns a colour's bits into an integer that sorts as it does, or back. Levels are never negative.
    #[inline(always)]
    fn sortable(bits: u32, back: bool) -> u32 {
        let negative = (bits >> 31 != 0) != back;
        if !M::EXACT { bits } else { bits ^ if negative { u32::MAX } else { 1 << 31 } }
    }

    /// The box of the voxels whose bits are set in `members`. It leaves out a NaN, which no centre wins.
    #[inline(always)]
    fn bounds(&self, voxels: &Voxels<C>, members: u32) -> Bounds<C> {
        let (gpu, [z, y, x]) = (self.gpu, self.offset());
        let across = (if FLAT { 0 } else { 1 << (Self::PLACES[1] + y) }) | 1 << (Self::PLACES[2] + x);
        let places = gpu.warp_or(members << z | if members != 0 { across } else { 0 });
        let mut bounds = Bounds { places, low: [0.0; C], high: [0.0; C] };
        for channel in 0..C {
            let (mut low, mut high) = (f32::INFINITY, if M::EXACT { f32::NEG_INFINITY } else { 0.0 });
            for j in 0..COLUMN {
                let colour = if members >> j & 1 != 0 { voxels.colours[channel][j] } else { f32::NAN };
                (low, high) = (low.min(colour), high.max(colour));
            }
            let [low, high] = [Self::sortable(low.to_bits(), false), Self::sortable(high.to_bits(), false)];
            let low = f32::from_bits(Self::sortable(gpu.warp_min(low), true));
            let high = f32::from_bits(Self::sortable(gpu.warp_max(high), true));
            // This is more than a colour has lost on its way to single precision.
            let lost = |colour: f32| colour.abs() * f32::EPSILON + f32::MIN_POSITIVE;
            (bounds.low[channel], bounds.high[channel]) =
                if M::T::SINGLE { (low, high) } else { (low - lost(low), high + lost(high)) };
        }
        bounds
    }

    /// A bit for each of this lane's voxels that lies below the cut through the members' box.
    #[inline(always)]
    fn cut(&self, voxels: &Voxels<C>, members: u32) -> u32 {
        let (bounds, mut longest, mut below) = (self.bounds(voxels, members), -1.0, 0);
        for i in 0..Self::AXES {
            let ([first, last], offset) = (Self::ends(&bounds, Self::axis(i)), self.offset()[Self::axis(i)] as i32);
            let (side, ahead) =
                (self.weight(i) * ((last - first) as f32).squared(), ((first + last) >> 1) + 1 - offset);
            if side > longest {
                longest = side;
                below = if i == 0 { (1 << ahead.max(0)) - 1 } else { (-ahead >> 31) as u32 };
            }
        }
        for channel in 0..C {
            let (low, high) = (bounds.low[channel], bounds.high[channel]);
            let side = self.pruning.colour_weight * ((high - low) * COLOUR_SHARE).squared();
            if side > longest {
                (longest, below) = (side, 0);
                for j in 0..COLUMN {
                    below |= u32::from(voxels.colours[channel][j] <= (low + high) * 0.5) << j;
                }
            }
        }
        below
    }

    /// Where a word of this lane's box is kept.
    #[inline(always)]
    fn kept(&self, word: usize) -> usize {
        (self.gpu.block() as usize * words(C) + word) * LANES as usize + self.lane as usize
    }

    /// This lane's box, which is one of tile `lane / BOXES`, and its last reference or `NONE`.
    #[inline(always)]
    pub fn boxes(&self) -> (Bounds<C>, u32) {
        let kept = self.pruning.boxes;
        if self.pruning.reuse {
            let refers = self.origin[0] >= self.pruning.referring_from;
            let reference = kept.get(self.kept(words(C) - 1));
            return (Bounds::read(|word| kept.get(self.kept(word))), if refers { reference } else { NONE });
        }
        let mut mine = Bounds { places: 0, low: [0.0; C], high: [0.0; C] };
        let mut lane = 0;
        while lane < self.tiles() * BOXES {
            let voxels = self.voxels(self.corner(lane / BOXES));
            let mut half = self.cut(&voxels, voxels.active);
            loop {
                let quarter = self.cut(&voxels, voxels.active & half);
                for quarter in [quarter, !quarter] {
                    let bounds = self.bounds(&voxels, voxels.active & half & quarter);
                    if self.lane == lane {
                        mine = bounds;
                    }
                    lane += 1;
                }
                half = !half;
                if lane % BOXES == 0 {
                    break;
                }
            }
        }
        if !kept.is_empty() {
            mine.write(|word, value| kept.set(self.kept(word), value));
        }
        (mine, NONE)
    }

    /// Keeps this lane's reference for the next assignment, if there is room.
    #[inline(always)]
    pub fn keep_reference(&self, reference: u32) {
        if !self.pruning.boxes.is_empty() {
            self.pruning.boxes.set(self.kept(words(C) - 1), reference);
        }
    }
}
