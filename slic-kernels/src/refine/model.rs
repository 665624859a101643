//! What a voxel costs in a segment. The models stay as they are while boundaries shift, so all voxels see the same ones.

use core::ops::{Add, Mul, Sub};

use super::logarithm::ln;
use super::{Balance, Totals, spread};
use crate::device::hint::rolled;
use crate::frames::PerFrame;
use crate::geometry::each_axis;
use crate::metric::Lanes;
use crate::real::Real;
use crate::{Buf, Map, Plain};

/// A likelihood has 1 here. More keeps a mixed segment from taking the voxels of an even one.
const SPREAD_COST: f64 = 1.3;
/// The logarithm of a segment's size counts in its favour by this much.
const SIZE_BONUS: f64 = 0.5;
/// A centroid is kept in these parts of a voxel, which is as precise at the far end of an axis as at the near.
pub const PARTS: u32 = 8;

/// Four words of a model, which a GPU loads at once.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Quad([u32; 4]);

// SAFETY: four 32-bit numbers fill its 16 bytes.
unsafe impl Plain for Quad {}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Models {
    /// A row for each segment. Its first quad has the centroid, and what any voxel costs in the segment. Each other has
    /// for two channels a mean, and the weight of the squared difference from that.
    quads: Buf<Quad>,
    /// Whether each segment [is small](Models::is_small).
    small: Buf<u8>,
    /// Each frame's balance in place of the one that they were made with, or empty.
    balances: Buf<Balance>,
    /// The length of one of the [`PARTS`] along each axis.
    lengths: [f32; 3],
    channels: u32,
}

#[inline(always)]
fn part_lengths(balance: &Balance) -> [f32; 3] {
    each_axis(|axis| (balance.lengths[axis] / f64::from(PARTS)) as f32)
}

impl PerFrame for Models {
    #[inline(always)]
    fn of_frame(mut self, frame: u32) -> Self {
        self.quads = self.quads.of_frame(frame);
        self.small = self.small.of_frame(frame);
        if let Some(balance) = self.balances.value_of(frame) {
            self.lengths = part_lengths(&balance);
        }
        self
    }
}

impl Models {
    #[inline(always)]
    pub fn row_quads(channels: usize) -> usize {
        1 + channels.div_ceil(2)
    }

    #[inline(always)]
    fn row(self, segment: u32) -> Buf<Quad> {
        let quads = Self::row_quads(self.channels as usize);
        self.quads.part(segment as usize * quads, quads)
    }

    /// Whether a segment would be a speck if it lost half its voxels.
    #[inline(always)]
    pub fn is_small(self, segment: u32) -> bool {
        self.small.get(segment as usize) != 0
    }

    /// The cost in a segment of the voxel at a `point`, or of a vector of voxels from there on. `along_x` takes that
    /// point's offset from the centroid, in [`PARTS`], to each voxel's, and `shade` takes a channel.
    #[inline(always)]
    pub fn cost<V>(self, segment: u32, point: [u32; 3], along_x: impl Fn(i32) -> V, shade: impl Fn(usize) -> V) -> V
    where
        V: Lanes<f32> + Add<f32, Output = V> + Sub<f32, Output = V> + Mul<Output = V>,
    {
        let row = self.row(segment);
        let channels = self.channels as usize;
        let Quad(head) = row.get_constant(0);
        let first_pair = row.get_constant(1);
        let offset = |axis: usize| (point[axis] * PARTS).wrapping_sub(head[axis]) as i32;
        let term = |axis: usize| (offset(axis) as f32 * self.lengths[axis]).squared();
        let x = along_x(offset(2)) * self.lengths[2];
        let mut cost = x * x + (f32::from_bits(head[3]) + term(0) + term(1));
        cost = add_pair(cost, first_pair, 0, channels, &shade);
        // The second pair stands apart from the loop, so that the shades of a colour image can stay in registers.
        if channels > 2 {
            cost = add_pair(cost, row.get_constant(2), 2, channels, &shade);
            for quad in 3..row.len() {
                rolled();
                cost = add_pair(cost, row.get_constant(quad), 2 * (quad - 1), channels, &shade);
            }
        }
        cost
    }
}

/// Adds to a cost the terms of channel `first` and, if there is another, of the next.
#[inline(always)]
fn add_pair<V>(mut cost: V, Quad(words): Quad, first: usize, channels: usize, shade: &impl Fn(usize) -> V) -> V
where
    V: Lanes<f32> + Sub<f32, Output = V> + Mul<Output = V>,
{
    let difference = shade(first) - f32::from_bits(words[0]);
    cost = cost + difference * difference * f32::from_bits(words[1]);
    if first + 1 < channels {
        let difference = shade(first + 1) - f32::from_bits(words[2]);
        cost = cost + difference * difference * f32::from_bits(words[3]);
    }
    cost
}

/// Makes each segment's model of its totals.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Fit {
    totals: Totals,
    balance: Balance,
    pub models: Models,
}

impl Fit {
    /// `balances` has each frame's own, or is empty.
    pub fn new(totals: Totals, balance: Balance, balances: Buf<Balance>, quads: Buf<Quad>, small: Buf<u8>) -> Self {
        let lengths = part_lengths(&balance);
        Self { totals, balance, models: Models { quads, small, balances, lengths, channels: totals.channels as u32 } }
    }
}

impl PerFrame for Fit {
    #[inline(always)]
    fn of_frame(self, frame: u32) -> Self {
        let balance = self.models.balances.value_of(frame).unwrap_or(self.balance);
        Self { totals: self.totals.of_frame(frame), balance, models: self.models.of_frame(frame) }
    }
}

impl Map for Fit {
    fn items(&self) -> usize {
        self.totals.segments
    }

    #[inline(always)]
    fn map(&self, segments: impl Iterator<Item = usize>) {
        let bits = |number: f64| (number as f32).to_bits();
        for segment in segments {
            let sums = self.totals.row(segment as u32);
            let model = self.models.row(segment as u32);
            let size = sums.get(0).max(1);
            let inverse_size = 1.0 / size as f64;
            let mut bias = -SIZE_BONUS * ln(size as f64);
            let mut fit_channel = |channel: usize| {
                if channel >= self.totals.channels {
                    return [0; 2];
                }
                let shades = sums.get_array(Totals::SHADES + 2 * channel);
                let spread = spread(shades, inverse_size, &self.balance);
                bias += self.balance.colour * SPREAD_COST * ln(spread);
                [bits(shades[0] as f64 * inverse_size), bits(self.balance.colour * self.balance.inverse_floor / spread)]
            };
            for quad in 1..model.len() {
                let first = fit_channel(2 * quad - 2);
                let second = fit_channel(2 * quad - 1);
                model.set(quad, Quad([first[0], first[1], second[0], second[1]]));
            }
            let [z, y, x] = each_axis(|axis| {
                let centroid = sums.get(Totals::POSITION + axis) as f64 * inverse_size;
                (centroid * f64::from(PARTS) + 0.5) as u32
            });
            model.set(0, Quad([z, y, x, bits(bias)]));
            self.models.small.set(segment, u8::from(size < 2 * self.balance.least_size));
        }
    }
}
