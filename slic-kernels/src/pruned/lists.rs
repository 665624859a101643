//! Lists for each tile the centres that may win one of its voxels: those that any of its boxes keeps.
//!
//! The same pass finds the centre nearest to each box's middle, which is its reference in the next assignment.

use super::boxes::{BOXES, Bounds};
use super::duel::Nearest;
use super::keys::TAGS;
use super::{PATCH_CENTRES, Patch, TILE_CENTRES};
use crate::NONE;
use crate::assign::RINGS;
use crate::device::Gpu;
use crate::device::words::Words;
use crate::features::nearest_level;
use crate::geometry::each_axis;
use crate::metric::Metric;
use crate::real::Real;

/// The lengths so far of this lane's tile's list, and of the patch's.
struct Lengths {
    len: u32,
    listed: u32,
}

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    /// Adds to each tile's list the centres of a batch that any of its boxes keeps.
    #[inline(always)]
    fn append(&self, batch: Words, mut kept: u32, so_far: &mut Lengths) {
        let (gpu, lane) = (self.gpu, self.lane);
        let by_any = gpu.warp_or(kept);
        let before = |bits: u32, bit: u32| (bits & ((1 << bit) - 1)).count_ones();
        let listed = so_far.listed + by_any.count_ones();
        if (by_any >> lane & 1 != 0) & (listed <= PATCH_CENTRES) {
            self.listed.set(so_far.listed + before(by_any, lane), batch.get(lane));
        }
        kept |= gpu.shuffle(kept, lane ^ 1);
        kept |= gpu.shuffle(kept, lane ^ 2);
        let len = if (listed > PATCH_CENTRES) & (kept != 0) { TAGS } else { so_far.len + kept.count_ones() };
        // The lanes of a tile share out the writing.
        let mut mine = if len <= TILE_CENTRES { kept & 0x1111_1111 << (lane % BOXES) } else { 0 };
        while mine != 0 {
            let bit = mine.ilog2();
            let place = lane / BOXES * TAGS + so_far.len + before(kept, bit);
            self.lists.set_byte(place, so_far.listed + before(by_any, bit));
            mine ^= 1 << bit;
        }
        (so_far.len, so_far.listed) = (len, listed);
    }

    /// Writes the middles and half-widths of the ranges of colours in this lane's tile. The middles are whole levels.
    #[inline(always)]
    fn note_colours(&self, bounds: &Bounds<C>) {
        let (gpu, lane) = (self.gpu, self.lane);
        for channel in 0..C {
            let (mut low, mut high) = (bounds.low[channel], bounds.high[channel]);
            for other in [lane ^ 1, lane ^ 2] {
                (low, high) = (low.min(low.shuffled(gpu, other)), high.max(high.shuffled(gpu, other)));
            }
            let (header, middle) = (self.header(lane / BOXES), nearest_level((low + high) * 0.5));
            if lane % BOXES == 0 {
                header.set(1 + channel as u32, middle.to_bits());
                header.set((1 + C + channel) as u32, (high - middle).max(middle - low).to_bits());
            }
        }
    }

    /// Writes every tile's header and list, and returns the next reference of this lane's box. A list that overflows is
    /// longer than [`TILE_CENTRES`].
    #[inline(always)]
    pub fn make_lists(&self, bounds: &Bounds<C>, mut reference: u32) -> u32 {
        let (gpu, search) = (self.gpu, &self.job.search);
        if !M::EXACT {
            self.note_colours(bounds);
        }
        let (occupied, corner) = (gpu.ballot(!bounds.is_empty()), self.job.area.in_image(self.origin));
        let mut origin = (each_axis(|axis| corner[axis] + Self::TILING.patch(2)[axis] as i32 / 2), [0.0; C]);
        for channel in 0..C {
            origin.1[channel] = bounds.low[channel].shuffled(gpu, (occupied | 1).ilog2());
        }
        // The box waits in shared memory, to leave the registers to the tests.
        let parked = |word: usize| self.row(Self::COORDINATES + 1 + word);
        bounds.write(|word, value| parked(word).set(self.lane, value));
        let (mut so_far, mut nearest) = (Lengths { len: 0, listed: 0 }, Nearest { index: NONE, value: f32::INFINITY });
        let (mut may_scout, mut done) = (true, occupied == 0);
        while !done {
            nearest.value = f32::INFINITY;
            let duel = self.anew().duel(&Bounds::read(|word| parked(word).get(self.lane)), reference, origin);
            let worst = f32::from_bits(gpu.warp_max(duel.worst.to_bits()));
            // If a box has no reference, a first pass only looks for some among the centres near the patch.
            let scouts = may_scout & (worst == f32::INFINITY);
            let near = each_axis(|axis| self.pruning.axis_weights[axis] * (search.inner[axis] as f32).squared());
            let (ring, bound) = if scouts { (1, near[0].max(near[2])) } else { (RINGS - 1, worst) };
            self.anew().each_batch(
                ring,
                bound,
                #[inline(always)]
                |batch| {
                    let kept = self.anew().test(batch, origin, &duel, &mut nearest);
                    if !scouts {
                        self.anew().append(batch.0, if duel.worst == 0.0 { 0 } else { kept }, &mut so_far);
                    }
                },
            );
            if !scouts | (duel.worst == f32::INFINITY) {
                reference = nearest.index;
            }
            (may_scout, done) = (false, !scouts);
        }
        if self.lane.is_multiple_of(BOXES) {
            self.header(self.lane / BOXES).set(0, so_far.len);
        }
        gpu.sync_warp();
        reference
    }
}
