//! One brick of voxels, in vectors of the CPU's own width.

mod channels;

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::NONE;
use slic_kernels::assign::Assignment;
use slic_kernels::features::level_bits;
use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::update::Sums;

use super::candidates::Chosen;
use super::vectors::{Vectors, starts, vector};
use super::{LANES, PARTS, VOXELS, brick_size, offset};
use crate::runtime::{AlignedVec, SelfAligned};
use crate::twins::bits::least_from;
pub use channels::{ABREAST, Forerunner};

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Voxels<T>([T; VOXELS]);

/// `C` is the number of channels, or 0 for any.
pub struct Brick<T, const C: usize, const WIDTH: usize> {
    /// The least distance so far. A voxel that takes no part has 0, which nothing beats.
    best: Voxels<T>,
    /// The tag of the centre at that distance, or 0.
    nearest: Voxels<T>,
    few_colours: [Voxels<T>; C],
    many_colours: AlignedVec<Voxels<T>>,
    /// Its first voxel in the area.
    corner: [u32; 3],
}

impl<T: Vectors, const C: usize, const WIDTH: usize> Brick<T, C, WIDTH> {
    pub fn new(channels: usize) -> Self {
        let zeros = Voxels([T::ZERO; VOXELS]);
        let mut many_colours = AlignedVec::new_in(SelfAligned);
        many_colours.resize(if C == 0 { channels } else { 0 }, zeros);
        Self { best: zeros, nearest: zeros, few_colours: [zeros; C], many_colours, corner: [0; 3] }
    }

    /// The rows that lie in the area: each one's number, the index in the area and the position in the image of its first
    /// voxel, and its length.
    fn rows(&self, area: Area) -> impl Iterator<Item = (usize, usize, [i32; 3], usize)> + use<T, C, WIDTH> {
        let (extent, first) = (area.tile(self.corner, brick_size(WIDTH)), area.dims.index(self.corner) as usize);
        (0..VOXELS / WIDTH).filter_map(move |row| {
            let point = each_axis(|axis| extent.low[axis] + offset(WIDTH, row * WIDTH)[axis] as i32);
            (point[0] <= extent.high[0] && point[1] <= extent.high[1])
                .then(|| (row, first + Self::row(area.dims, row), point, extent.dims().0[2] as usize))
        })
    }

    /// How far each row lies from the brick's first voxel, in the area.
    #[inline(always)]
    fn row(dims: Dims, row: usize) -> usize {
        let [z, y, _] = offset(WIDTH, row * WIDTH);
        (z * dims.0[1] as usize + y) * dims.0[2] as usize
    }

    /// Takes the voxels from `corner` on, and says whether any takes part. With any number of channels,
    /// [`load_channels`](Self::load_channels) must follow.
    #[inline(always)]
    pub fn load<M: Metric<T = T>>(&mut self, job: &Assignment<M>, corner: [u32; 3]) -> bool {
        let (dims, features) = (job.area.dims, job.features);
        (self.corner, self.nearest.0) = (corner, [T::ZERO; VOXELS]);
        if (0..3).any(|axis| corner[axis] + brick_size(WIDTH)[axis] > dims.0[axis]) {
            return self.load_part(job);
        }
        let first = dims.index(corner) as usize;
        for (channel, colours) in self.few_colours.iter_mut().enumerate() {
            for (row, colours) in colours.0.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
                *colours = features.values.get_array(channel * features.voxels + first + Self::row(dims, row));
            }
        }
        self.best.0 = [T::GREATEST; VOXELS];
        if job.mask.is_all() {
            return true;
        }
        for (row, best) in self.best.0.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            for (best, inside) in best.iter_mut().zip(job.mask.0.get_array::<WIDTH>(first + Self::row(dims, row))) {
                *best = if inside != 0 { T::GREATEST } else { T::ZERO };
            }
        }
        self.best.0.contains(&T::GREATEST)
    }

    #[inline(never)]
    fn load_part<M: Metric<T = T>>(&mut self, job: &Assignment<M>) -> bool {
        self.best.0 = [T::ZERO; VOXELS];
        for (row, first, _, len) in self.rows(job.area) {
            for (x, best) in self.best.0[row * WIDTH..][..len].iter_mut().enumerate() {
                *best = if job.mask.contains(first + x) { T::GREATEST } else { T::ZERO };
            }
        }
        if C > 0 {
            self.load_colours_in_area(job);
        }
        self.best.0.contains(&T::GREATEST)
    }

    #[inline(never)]
    fn load_colours_in_area<M: Metric<T = T>>(&mut self, job: &Assignment<M>) {
        for (row, first, _, len) in self.rows(job.area) {
            for (channel, colours) in self.few_colours.iter_mut().chain(&mut self.many_colours).enumerate() {
                let values = job.features.values.part(channel * job.features.voxels + first, len);
                for (x, colour) in colours.0[row * WIDTH..][..len].iter_mut().enumerate() {
                    *colour = values.get(x);
                }
            }
        }
    }

    /// The least and greatest of each channel's values that are not NaN, or a wider range, in every lane.
    #[inline(always)]
    pub fn ranges<S: Simd, M: Metric>(&self, simd: S) -> [[T::V<S>; 2]; C] {
        let greatest = T::V::<S>::splat(simd, T::GREATEST);
        let mut ranges = [[greatest, -greatest]; C];
        for ([low, high], colours) in ranges.iter_mut().zip(&self.few_colours) {
            for first in starts::<S, T>(VOXELS) {
                let values: T::V<S> = vector(simd, &colours.0, first);
                // Only exact mode has NaNs, on which `min` differs between CPUs.
                (*low, *high) = match (M::EXACT, first) {
                    (true, _) => {
                        (values.simd_lt(*low).select(values, *low), values.simd_gt(*high).select(values, *high))
                    }
                    (false, 0) => (values, values),
                    (false, _) => (low.min(values), high.max(values)),
                };
            }
            (*low, *high) = (T::V::<S>::splat(simd, low.reduce_min()), T::V::<S>::splat(simd, high.reduce_max()));
        }
        ranges
    }

    /// A vector of a centre's terms along an axis, for the voxels from `first` on.
    #[inline(always)]
    fn spread<S: Simd>(simd: S, terms: [&[T]; 3], axis: usize, first: usize) -> T::V<S> {
        if axis == 2 && T::V::<S>::LEN <= WIDTH {
            return vector(simd, terms[axis], first % WIDTH);
        }
        T::V::<S>::from_fn(
            simd,
            #[inline(always)]
            |lane| terms[axis][offset(WIDTH, first + lane)[axis]],
        )
    }

    /// Gives a centre the voxels to which it is nearer than their nearest so far. A lower index also wins a tie.
    #[inline(always)]
    fn keep_nearer<S: Simd, M: Metric>(best: &mut T::V<S>, nearest: &mut T::V<S>, distance: T::V<S>, tag: T::V<S>) {
        let wins = distance.simd_lt(T::step_up::<S>(*best, tag.simd_lt(*nearest)));
        *best = if M::EXACT { wins.select(distance, *best) } else { distance.min(*best) };
        *nearest = wins.select(tag, *nearest);
    }

    /// Tries some centres for every voxel, and returns the worst distance.
    #[inline(always)]
    pub fn meet<S: Simd, M: Metric<T = T>>(&mut self, simd: S, metric: M, chosen: Chosen<'_, T, C, WIDTH>) -> T {
        let len = T::V::<S>::LEN;
        let zero = T::V::<S>::splat(simd, T::ZERO);
        let mut worst = zero;
        // One vector of each part at a time, which is what fits in the registers.
        for lane in starts::<S, T>(LANES) {
            let (mut best, mut nearest) = ([zero; PARTS], [zero; PARTS]);
            for part in 0..PARTS {
                best[part] = vector(simd, &self.best.0, part * LANES + lane);
                nearest[part] = vector(simd, &self.nearest.0, part * LANES + lane);
            }
            for candidate in chosen {
                let (tag, mut colours) = (T::V::<S>::splat(simd, candidate.tag), [zero; PARTS]);
                for (channel, values) in self.few_colours.iter().enumerate() {
                    let mean = candidate.means[channel];
                    for (part, colour) in colours.iter_mut().enumerate() {
                        let difference = vector::<S, T::V<S>>(simd, &values.0, part * LANES + lane) - mean;
                        let square = difference * difference;
                        *colour = if channel == 0 { square } else { *colour + square };
                    }
                }
                let (y, x) =
                    (Self::spread(simd, candidate.terms, 1, lane), Self::spread(simd, candidate.terms, 2, lane));
                for part in 0..PARTS {
                    let z = Self::spread(simd, candidate.terms, 0, part * LANES + lane);
                    let distance = metric.total(metric.spatial([z, y, x]), colours[part], candidate.weight);
                    Self::keep_nearer::<S, M>(&mut best[part], &mut nearest[part], distance, tag);
                }
            }
            for part in 0..PARTS {
                best[part].store_slice(&mut self.best.0[part * LANES + lane..][..len]);
                nearest[part].store_slice(&mut self.nearest.0[part * LANES + lane..][..len]);
            }
            worst = worst.max(best[0].max(best[1]).max(best[2].max(best[3])));
        }
        worst.reduce_max()
    }

    #[inline(always)]
    fn labels(&self) -> Voxels<u32> {
        let mut labels = Voxels([0; VOXELS]);
        for (label, &tag) in labels.0.iter_mut().zip(&self.nearest.0) {
            *label = if tag == T::ZERO { NONE } else { tag.index() };
        }
        labels
    }

    #[inline(always)]
    pub fn write_labels<M: Metric<T = T>>(&self, job: &Assignment<M>) {
        let labels = self.labels();
        if labels.0.contains(&NONE) {
            self.write_part(job, &labels.0);
        } else {
            let first = job.area.dims.index(self.corner) as usize;
            for (row, &labels) in labels.0.as_chunks::<WIDTH>().0.iter().enumerate() {
                job.labels.set_array(first + Self::row(job.area.dims, row), labels);
            }
        }
    }

    #[inline(never)]
    fn write_part<M: Metric>(&self, job: &Assignment<M>, labels: &[u32; VOXELS]) {
        for (row, first, [z, y, left], len) in self.rows(job.area) {
            for (x, &label) in labels[row * WIDTH..][..len].iter().enumerate() {
                match label {
                    NONE => job.label_unassigned(first + x, [z, y, left + x as i32]),
                    label => job.labels.set(first + x, label),
                }
            }
        }
    }

    /// A vector of the tags' bits in fast mode, from voxel `first` on.
    #[inline(always)]
    fn tag_bits<S: Simd>(&self, simd: S, first: usize) -> S::u32s {
        S::u32s::from_fn(
            simd,
            #[inline(always)]
            |lane| self.nearest.0[first + lane].single().to_bits(),
        )
    }

    /// The least of the voxels' labels that is at least `from`, or `NONE`.
    #[inline(always)]
    pub fn least_label<S: Simd>(&self, simd: S, from: u32) -> u32 {
        let tags = starts::<S, f32>(VOXELS).map(
            #[inline(always)]
            |first| self.tag_bits(simd, first),
        );
        let least = least_from::<S>(tags, f32::tag(from).to_bits());
        if least == NONE { NONE } else { f32::from_bits(least).index() }
    }

    /// Each voxel's 1, z, y and x, in bytes, which hold their sums over a brick.
    const PLACES: [u32; VOXELS] = {
        let (mut places, mut voxel) = ([0; VOXELS], 0);
        while voxel < VOXELS {
            let [z, y, x] = offset(WIDTH, voxel);
            places[voxel] = u32::from_le_bytes([1, z as u8, y as u8, x as u8]);
            voxel += 1;
        }
        places
    };

    /// Adds the voxels of a centre to its row of the sums.
    #[inline(always)]
    pub fn add_to<S: Simd>(&self, simd: S, area: Area, index: u32, row: &mut [u64]) {
        let [count, offsets @ ..] = self.sum_of(simd, index, |voxel| Self::PLACES[voxel]).to_le_bytes().map(u64::from);
        let (places, levels) = row.split_at_mut(Sums::COLOURS);
        places[0] += count;
        for axis in 0..3 {
            places[1 + axis] += offsets[axis] + count * u64::from(area.origin[axis] + self.corner[axis]);
        }
        if C == 0 {
            self.add_channels(simd, index, levels);
        }
        for (sum, colours) in levels[..C].iter_mut().zip(&self.few_colours) {
            *sum += u64::from(self.sum_of(simd, index, |voxel| level_bits(colours.0[voxel].single())));
        }
    }

    #[inline(always)]
    fn sum_of<S: Simd>(&self, simd: S, index: u32, value: impl Fn(usize) -> u32) -> u32 {
        let mut sum = S::u32s::splat(simd, 0);
        for first in starts::<S, f32>(VOXELS) {
            let values = S::u32s::from_fn(
                simd,
                #[inline(always)]
                |lane| value(first + lane),
            );
            sum +=
                self.tag_bits(simd, first).simd_eq(f32::tag(index).to_bits()).to_vector().bitcast::<S::u32s>() & values;
        }
        sum.reduce_sum()
    }
}
