//! Drops the centres that lose everywhere in a box.
//!
//! Each box has a *reference* `R`: a centre near its middle whose window covers it. In a box of middle `m` and
//! half-widths `h`, the least of `|P - v|² - |R - v|²` lies at a corner, and is
//!
//! ```text
//! |P|² - 2 m.P - 2 h.abs(P - R) - (|R|² - 2 m.R)
//! ```
//!
//! A centre `P` is dropped if that is above [`MARGIN`] times `S = |P|² + |R|² + b`, where `b = |abs(m) + h|²`.
//!
//! # Why no label changes
//!
//! It is enough that `R`'s distance, as the metric rounds it, is strictly less than `P`'s at every voxel of the box.
//! Let `u = 2⁻²⁴`. All points are taken from an origin in the patch, so `|v|² <= b`, and either distance is at most
//! `2 S`.
//!
//! | Rounding | Bound |
//! |---|---|
//! | The metric's two distances. No term is negative, and none is rounded more than 8 times | `2 * 8u * 2 S = 32u S` |
//! | `P` and `R`, whose coordinates are rounded at most twice. That moves `|P - v|²` by `4u (|P|² + abs(P).abs(v))` | `8u S` |
//! | `m` and `h`, which leave a voxel at most `3u (abs(m) + h)` outside the box, where the slope is `2 abs(P - R)` | `6u S` |
//! | The formula. The sizes of its terms add up to at most `2 S`, and none is rounded more than 32 times | `64u S` |
//!
//! That is `110u S`, and the margin is `256u S`. [`TINY`] stands for all underflow. A box whose numbers are too large
//! or NaN has no reference and keeps every centre. The formula is then NaN only for a centre that cannot win.
//!
//! Centres that are too far to beat the worst case of any reference never come to that test. They are skipped by their
//! distance in space from the patch, and the worst case has the same margin.

use super::boxes::{self, BOXES, Bounds};
use super::nearby::QUEUE;
use super::{Origin, Patch, Point};
use crate::NONE;
use crate::device::Gpu;
use crate::device::float::{fma, shift_in_sign};
use crate::device::hint::rolled;
use crate::device::warp::LANES;
use crate::device::words::Words;
use crate::metric::Metric;

const MARGIN: f32 = 1.0 / (1 << 16) as f32;
const TINY: f32 = 1e-20;
/// A box and its reference must be smaller than this, squared, so that nothing overflows.
const HUGE: f32 = 1e36;

/// Centres that are tested between two looks at how many are left.
const GROUP: u32 = 8;

/// The queue, and rows: one for each coordinate of a batch of centres and for their squares, and those of the boxes.
pub const fn work_words(channels: usize) -> u32 {
    QUEUE + (4 + channels + boxes::words(channels)) as u32 * LANES
}

/// One lane's box against its reference.
pub struct Duel {
    /// The middle and the half-widths, times -2 and the weights.
    middle: Point,
    half: Point,
    reference: Point,
    /// The part of the formula that is the same for all centres, with the margin's.
    limit: f32,
    /// No voxel of the box is farther than this from the reference. It is infinite if there is none, and 0 only if the
    /// box is empty.
    pub worst: f32,
}

/// The best reference so far for a lane's box, and the formula's value for it at the box's middle.
pub struct Nearest {
    pub index: u32,
    pub value: f32,
}

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    /// Sets a box against its reference, if that still covers it.
    #[inline(always)]
    pub fn duel(&self, bounds: &Bounds<C>, reference: u32, origin: Origin<C>) -> Duel {
        let corner = self.job.area.in_image(self.corner(self.lane / BOXES));
        let (mut middle, mut half) = (Point::default(), Point::default());
        let index = if reference == NONE { 0 } else { reference };
        let (centre, mut covers) = (self.job.centres.records.get_constant(index as usize), reference != NONE);
        for i in 0..Self::AXES {
            let (axis, [first, last]) = (Self::axis(i), Self::ends(bounds, Self::axis(i)));
            let (whole, covered) = (centre.whole[axis], self.pruning.covered[axis]);
            covers &= (whole <= corner[axis] + first + covered) & (whole >= corner[axis] + last - covered);
            middle[i] = (2 * (corner[axis] - origin.0[axis]) + first + last) as f32 * 0.5;
            half[i] = (last - first) as f32 * 0.5;
        }
        for channel in 0..C {
            let (low, high) = (bounds.low[channel] - origin.1[channel], bounds.high[channel] - origin.1[channel]);
            (middle[Self::AXES + channel], half[Self::AXES + channel]) = ((high + low) * 0.5, (high - low) * 0.5);
        }
        let mut duel = Duel { middle, half, reference: self.point(index, &centre, origin), limit: 0.0, worst: 0.0 };
        let mut size = 0.0;
        for i in 0..Self::COORDINATES {
            let (weight, at) = (self.weight(i), duel.reference[i]);
            let (outer, farthest) = (middle[i].abs() + half[i], (at - middle[i]).abs() + half[i]);
            (duel.middle[i], duel.half[i]) = (-2.0 * weight * middle[i], -2.0 * weight * half[i]);
            size = fma(weight * at, at, fma(weight * outer, outer, size));
            duel.limit = fma(weight * at, at, fma(duel.middle[i], at, duel.limit));
            duel.worst = fma(weight * farthest, farthest, duel.worst);
        }
        let (margin, is_sound) = (fma(size, MARGIN, TINY), covers & (size < HUGE));
        (duel.limit, duel.worst) =
            if is_sound { (duel.limit + margin, duel.worst + margin) } else { (0.0, f32::INFINITY) };
        duel.worst = if bounds.is_empty() { 0.0 } else { duel.worst };
        duel
    }

    /// One coordinate of the centres of a batch or, after the last, their squares less their part of the margin.
    #[inline(always)]
    pub fn row(&self, coordinate: usize) -> Words {
        self.work.part(QUEUE + coordinate as u32 * LANES, LANES)
    }

    /// Tests four centres from a place in a group on, and shifts a bit for each into `kept`. `least` falls to the
    /// formula's value at the box's middle for those that cover the tile, with their place in its low bits.
    #[inline(always)]
    fn test_four(&self, duel: &Duel, (group, first): (u32, u32), covers: u32, least: &mut f32, kept: &mut u32) {
        let quad = group / 4 + first / 4;
        let (mut points, squares) = ([Point::default(); 4], self.row(Self::COORDINATES).get_quad(quad));
        for i in 0..Self::COORDINATES {
            let values = self.row(i).get_quad(quad);
            for k in 0..4 {
                points[k][i] = f32::from_bits(values[k]);
            }
        }
        for k in 0..4 {
            let (point, place, mut sum) = (points[k], first + k as u32, f32::from_bits(squares[k]) - duel.limit);
            for i in 0..Self::COORDINATES {
                sum = fma(duel.middle[i], point[i], sum);
            }
            if covers >> place & 1 != 0 {
                *least = least.min(f32::from_bits(sum.to_bits() & self.tags.wrapping_neg() | place));
            }
            for i in 0..Self::COORDINATES {
                sum = fma(duel.half[i], (point[i] - duel.reference[i]).abs(), sum);
            }
            *kept = shift_in_sign(*kept, sum);
        }
    }

    /// Tests the first `count` centres of `batch` against every box, and looks among them for better references. The
    /// result has a bit for each that this lane's box keeps.
    #[inline(always)]
    pub fn test(&self, (batch, count): (Words, u32), origin: Origin<C>, duel: &Duel, nearest: &mut Nearest) -> u32 {
        let (gpu, lane) = (self.gpu, self.lane);
        let index = batch.get(lane.min(count - 1));
        let centre = self.job.centres.records.get_constant(index as usize);
        let (point, mut square) = (self.point(index, &centre, origin), 0.0);
        for i in 0..Self::COORDINATES {
            square = fma(self.weight(i) * point[i], point[i], square);
            self.row(i).set(lane, point[i].to_bits());
        }
        self.row(Self::COORDINATES).set(lane, (square * (1.0 - MARGIN)).to_bits());
        let [meets, covers] = self.windows(centre.whole, lane < count);
        gpu.sync_warp();

        let (mut kept, mut first) = (0u32, 0);
        while first < count {
            rolled();
            let (covers, mut least) = (covers >> first, f32::INFINITY);
            self.test_four(duel, (first, 0), covers, &mut least, &mut kept);
            self.test_four(duel, (first, 4), covers, &mut least, &mut kept);
            if least < nearest.value {
                (nearest.value, nearest.index) = (least, batch.get(first + least.to_bits() % GROUP));
            }
            first += GROUP;
        }
        meets & if duel.worst == f32::INFINITY { u32::MAX } else { kept.reverse_bits() >> (LANES - first) }
    }
}
