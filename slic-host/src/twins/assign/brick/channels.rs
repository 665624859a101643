//! The steps of a brick that has any number of channels. With many, nearly all the time goes to loops over them.

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::assign::Assignment;
use slic_kernels::features::Features;
use slic_kernels::geometry::Dims;
use slic_kernels::metric::Metric;

use super::super::candidates::Candidate;
use super::super::vectors::{Vectors, starts, vector};
use super::super::{LANES, PARTS, VOXELS};
use super::{ABREAST, Brick, Voxels};
use crate::runtime::host::prefetch_later;
use crate::twins::bits::members;

/// The channels between two looks at whether a centre can still win.
const BAND: usize = 16;
/// The channels whose sums are made side by side.
const SUMS: usize = 8;

/// Fetches the memory of the bricks that come next, a channel at a time, while the present ones are at work.
pub struct Forerunner<T, const WIDTH: usize> {
    features: Features<T>,
    dims: Dims,
    /// The first voxel of those bricks in the next channel, as an index into the features.
    first: usize,
}

impl<T: Vectors, const WIDTH: usize> Forerunner<T, WIDTH> {
    #[inline(always)]
    pub fn new<M: Metric<T = T>>(job: &Assignment<M>, first: usize) -> Self {
        Self { features: job.features, dims: job.area.dims, first }
    }

    #[inline(always)]
    fn step(&mut self) {
        if self.first < self.features.values.len() {
            for row in 0..VOXELS / WIDTH {
                let start = self.first + Brick::<T, 0, WIDTH>::row(self.dims, row);
                prefetch_later(self.features.values.as_ptr().wrapping_add(start), ABREAST * WIDTH);
            }
            self.first += self.features.voxels;
        }
    }
}

impl<T: Vectors, const C: usize, const WIDTH: usize> Brick<T, C, WIDTH> {
    /// Lets the brick [`meet`](Self::meet) some centres. A distance only grows with each channel, so a centre is dropped
    /// as soon as it has lost at every voxel of some rows.
    #[inline(always)]
    pub fn meet_by_channels<'a, S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        job: &Assignment<M>,
        chosen: impl Iterator<Item = Candidate<'a, T>> + Clone,
        forerunner: &mut Forerunner<T, WIDTH>,
    ) {
        let len = T::V::<S>::LEN;
        let channels = self.many_colours.len();
        let zero = T::V::<S>::splat(simd, T::ZERO);
        for group in 0..VOXELS / (PARTS * len) {
            let first = |part: usize| (group * PARTS + part) * len;
            let mut best = [zero; PARTS];
            let mut nearest = [zero; PARTS];
            for part in 0..PARTS {
                best[part] = vector(simd, &self.best.0, first(part));
                nearest[part] = vector(simd, &self.nearest.0, first(part));
            }
            'centres: for candidate in chosen.clone() {
                let mut spatial = [zero; PARTS];
                for (part, spatial) in spatial.iter_mut().enumerate() {
                    let z = Self::spread(simd, candidate.terms, 0, first(part));
                    let y = Self::spread(simd, candidate.terms, 1, first(part));
                    let x = Self::spread(simd, candidate.terms, 2, first(part));
                    *spatial = job.metric.spatial([z, y, x]);
                }
                let means = job.centres.colours.part(candidate.tag.index() as usize * channels, channels);
                let mut colours = [zero; PARTS];
                for start in (0..channels).step_by(BAND) {
                    let mut may_win = job.metric.total(spatial[0], colours[0], candidate.weight).simd_le(best[0]);
                    for part in 1..PARTS {
                        may_win |= job.metric.total(spatial[part], colours[part], candidate.weight).simd_le(best[part]);
                    }
                    if !may_win.any_true() {
                        continue 'centres;
                    }
                    // Wider vectors leave fewer bands in which to fetch the same memory.
                    for _ in 0..len.div_ceil(LANES / 2) {
                        forerunner.step();
                    }
                    for channel in start..channels.min(start + BAND) {
                        let mean = means.get(channel);
                        for (part, colour) in colours.iter_mut().enumerate() {
                            let values: T::V<S> = vector(simd, &self.many_colours[channel].0, first(part));
                            *colour += (values - mean) * (values - mean);
                        }
                    }
                }
                let tag = T::V::<S>::splat(simd, candidate.tag);
                for part in 0..PARTS {
                    let distance = job.metric.total(spatial[part], colours[part], candidate.weight);
                    T::keep_nearer::<S, M>(&mut best[part], &mut nearest[part], distance, tag);
                }
            }
            for part in 0..PARTS {
                best[part].store_slice(&mut self.best.0[first(part)..][..len]);
                nearest[part].store_slice(&mut self.nearest.0[first(part)..][..len]);
            }
        }
    }

    /// Adds the levels of a centre's voxels to a sum for each channel. It skips the vectors that have none of them.
    #[inline(always)]
    pub(super) fn add_channels<S: Simd>(&self, simd: S, index: u32, levels: &mut [u64]) {
        let tag = f32::tag(index).to_bits();
        let mut present = 0;
        for (place, first) in starts::<S, f32>(VOXELS).enumerate() {
            present |= u32::from(self.tag_bits(simd, first).simd_eq(tag).any_true()) << place;
        }
        let (bands, other_colours) = self.many_colours.as_chunks::<SUMS>();
        let (band_levels, other_levels) = levels.as_chunks_mut::<SUMS>();
        for (band, levels) in bands.iter().zip(band_levels) {
            self.add_band(simd, tag, present, band, levels);
        }
        for (colours, level) in other_colours.iter().zip(other_levels) {
            self.add_band(simd, tag, present, std::array::from_ref(colours), std::array::from_mut(level));
        }
    }

    #[inline(always)]
    fn add_band<S: Simd, const N: usize>(
        &self,
        simd: S,
        tag: u32,
        present: u32,
        band: &[Voxels<T>; N],
        levels: &mut [u64; N],
    ) {
        let len = S::u32s::LEN;
        let mut sums = [S::u32s::splat(simd, 0); N];
        for place in members(present) {
            let first = place % (VOXELS / len) * len;
            let is_mine = self.tag_bits(simd, first).simd_eq(tag).to_vector().bitcast::<S::u32s>();
            for (sum, colours) in sums.iter_mut().zip(band) {
                *sum += is_mine & colours.levels(simd, first);
            }
        }
        for (level, sum) in levels.iter_mut().zip(sums) {
            *level += u64::from(sum.reduce_sum());
        }
    }
}
