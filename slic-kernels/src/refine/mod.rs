//! Refinement: moving the boundaries between segments, and merging segments.
//!
//! Both see a segment as a Gaussian in each channel, about a centroid. All that is kept of it are integer [`Totals`],
//! which do not depend on the order of the work. [`shift`] gives boundary voxels to the segment that explains them best,
//! and [`coarsen`] merges the pairs that lose least by sharing one model.

pub mod coarsen;
pub mod cost;
mod logarithm;
pub mod model;
pub mod picks;
pub mod shift;
mod tiles;

use crate::features::{Features, level_bits};
use crate::regions::Stretch;
use crate::regions::by_row::Record;
use crate::{Buf, Plain};

/// Features with so few bits that the sum of their squares over the image fits 64.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Shades {
    pub features: Features<f32>,
    pub dropped_bits: u32,
}

impl Shades {
    /// The bits that a level loses in an image of this many voxels. At most 16 stay.
    pub fn dropped_bits(voxels: u64) -> u32 {
        (voxels.ilog2() + 1).saturating_sub(18).div_ceil(2).max(7)
    }

    #[inline(always)]
    pub fn of_level(self, level: f32) -> u32 {
        level_bits(level) >> self.dropped_bits
    }

    #[inline(always)]
    pub fn get(self, channel: usize, voxel: usize) -> u32 {
        self.of_level(self.features.get(channel, voxel))
    }
}

/// Adds up [`Totals`], whose rows it sees as pairs of words. The shades are those of the held voxels.
impl Record for Shades {
    const WORDS: usize = 2;
    const SUMS: usize = 2;

    #[inline(always)]
    fn channels(&self) -> usize {
        Totals::row_words(self.features.channels as usize) / 2
    }

    #[inline(always)]
    fn words(&self, stretch: Stretch, _: usize, pair: usize, mut word: impl FnMut(usize, u64)) {
        let (len, [z, y, x]) = (u64::from(stretch.len), stretch.start);
        let sums = match pair.checked_sub(Totals::SHADES / 2) {
            None if pair == 0 => (len, len * u64::from(z)),
            None => (len * u64::from(y), len * u64::from(x) + len * (len - 1) / 2),
            Some(channel) => stretch.voxels().fold((0, 0), |(sum, squares), voxel| {
                let shade = u64::from(self.get(channel, voxel));
                (sum + shade, squares + shade * shade)
            }),
        };
        word(0, sums.0);
        word(1, sums.1);
    }
}

/// A row for each segment: its size, the sum of its voxels' coordinates along each axis, and for each channel the sums
/// of their shades and of the shades' squares.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Totals {
    pub words: Buf<u64>,
    pub segments: usize,
    pub channels: usize,
}

impl Totals {
    /// Where a row's parts begin.
    pub const POSITION: usize = 1;
    pub const SHADES: usize = 4;

    #[inline(always)]
    pub fn row_words(channels: usize) -> usize {
        Self::SHADES + 2 * channels
    }

    #[inline(always)]
    pub fn row(self, segment: u32) -> Buf<u64> {
        let words = Self::row_words(self.channels);
        self.words.part(segment as usize * words, words)
    }
}

/// The variance of a channel's shades, from the sums over some voxels, in units of the least that a model has.
#[inline(always)]
fn spread([sum, squares]: [u64; 2], inverse_size: f64, balance: &Balance) -> f64 {
    let mean = sum as f64 * inverse_size;
    1.0 + (squares as f64 * inverse_size - mean * mean).max(0.0) * balance.inverse_floor
}

/// How colour, position and size count against each other.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Balance {
    /// The reciprocal of what is added to each variance, in squared shades. It follows from the compactness.
    pub inverse_floor: f64,
    /// The weight of each channel.
    pub colour: f64,
    /// A voxel's length along each axis, where a segment's is 1.
    pub lengths: [f64; 3],
    /// A segment of fewer voxels is a speck.
    pub least_size: u64,
}

// SAFETY: it has only 64-bit numbers.
unsafe impl Plain for Balance {}
