//! One brick of voxels, in vectors of the CPU's own width.

mod channels;

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::NONE;
use slic_kernels::assign::Assignment;
use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::update::Sums;

use super::candidates::Candidate;
use super::vectors::{Vectors, starts, vector};
use super::{LANES, VOXELS, brick_size, offset};
use crate::runtime::{AlignedVec, SelfAligned};
use crate::twins::bits::{least_from, members};
pub use channels::Forerunner;

/// Bricks that lie side by side along x, and are loaded together since they share each channel's cache lines.
pub const ABREAST: usize = 4;
/// The vectors of distances that are worked out side by side, which is what fits in the registers.
const SIDE_BY_SIDE: usize = 8;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Voxels<T>([T; VOXELS]);

impl<T: Vectors> Voxels<T> {
    /// A vector of fast mode's colours as integers, from voxel `first` on.
    #[inline(always)]
    fn levels<S: Simd>(&self, simd: S, first: usize) -> S::u32s {
        let levels = S::f32s::from_fn(
            simd,
            #[inline(always)]
            |lane| self.0[first + lane].single(),
        );
        levels.to_int::<S::i32s>().bitcast()
    }
}

/// `C` is the number of channels, or 0 for any.
pub struct Brick<T, const C: usize, const WIDTH: usize> {
    /// The least distance so far. A voxel that takes no part has 0, which nothing beats.
    best: Voxels<T>,
    /// The tag of the centre at that distance, or of `NONE`.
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

    /// Takes the voxels from `corner` on, and says whether any takes part. [`load_colours`](Self::load_colours)
    /// must follow.
    #[inline(always)]
    pub fn load<M: Metric<T = T>>(&mut self, job: &Assignment<M>, corner: [u32; 3]) -> bool {
        let dims = job.area.dims;
        (self.corner, self.nearest.0) = (corner, [T::tag(NONE); VOXELS]);
        if (0..3).any(|axis| corner[axis] + brick_size(WIDTH)[axis] > dims.0[axis]) {
            return self.load_part(job);
        }
        let first = dims.index(corner) as usize;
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
        self.best.0.contains(&T::GREATEST)
    }

    /// Fills in the colours of bricks that lie abreast, of which the first lies in the area. A voxel outside the area
    /// takes no part, so it may get any other's colours.
    #[inline(always)]
    pub fn load_colours<M: Metric<T = T>>(bricks: &mut [Self; ABREAST], active: u32, job: &Assignment<M>) {
        let Assignment { area, features, .. } = *job;
        let channels = if C == 0 { features.channels as usize } else { C };
        let first = area.dims.index(bricks[0].corner) as usize;
        let last_channel = (channels - 1) * features.voxels;
        let end = last_channel + first + Self::row(area.dims, VOXELS / WIDTH - 1) + ABREAST * WIDTH;
        if end > features.values.len() {
            return members(active).for_each(|brick| bricks[brick].load_colours_in_area(job));
        }
        for channel in 0..channels {
            let mut colours = bricks.each_mut().map(|brick| &mut brick.colours_mut()[channel].0);
            for row in 0..VOXELS / WIDTH {
                let start = channel * features.voxels + first + Self::row(area.dims, row);
                let values = features.values.part(start, ABREAST * WIDTH);
                for (brick, colours) in colours.iter_mut().enumerate() {
                    colours.as_chunks_mut::<WIDTH>().0[row] = values.get_array(brick * WIDTH);
                }
            }
        }
    }

    #[inline(always)]
    fn colours_mut(&mut self) -> &mut [Voxels<T>] {
        if C == 0 { &mut self.many_colours } else { &mut self.few_colours }
    }

    #[inline(never)]
    fn load_colours_in_area<M: Metric<T = T>>(&mut self, job: &Assignment<M>) {
        for (row, first, _, len) in self.rows(job.area) {
            for (channel, colours) in self.colours_mut().iter_mut().enumerate() {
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

    /// Tries a centre for every voxel.
    #[inline(always)]
    pub fn meet<S: Simd, M: Metric<T = T>>(&mut self, simd: S, metric: M, candidate: Candidate<'_, T>) {
        let len = T::V::<S>::LEN;
        let tag = T::V::<S>::splat(simd, candidate.tag);
        let parts = SIDE_BY_SIDE.min(VOXELS / len);
        for group in 0..VOXELS / (parts * len) {
            let first = |part: usize| (group * parts + part) * len;
            let distances = &mut [T::V::<S>::splat(simd, T::ZERO); SIDE_BY_SIDE][..parts];
            for (channel, values) in self.few_colours.iter().enumerate() {
                let mean = candidate.means[channel];
                for (part, colour) in distances.iter_mut().enumerate() {
                    let difference = vector::<S, T::V<S>>(simd, &values.0, first(part)) - mean;
                    let square = difference * difference;
                    *colour = if channel == 0 { square } else { *colour + square };
                }
            }
            for (part, distance) in distances.iter_mut().enumerate() {
                let z = Self::spread(simd, candidate.terms, 0, first(part));
                let y = Self::spread(simd, candidate.terms, 1, first(part) % LANES);
                let x = Self::spread(simd, candidate.terms, 2, first(part) % LANES);
                *distance = metric.total(metric.spatial([z, y, x]), *distance, candidate.weight);
            }
            for (part, &distance) in distances.iter().enumerate() {
                let first = first(part);
                let mut best = vector(simd, &self.best.0, first);
                let mut nearest = vector(simd, &self.nearest.0, first);
                T::keep_nearer::<S, M>(&mut best, &mut nearest, distance, tag);
                best.store_slice(&mut self.best.0[first..][..len]);
                nearest.store_slice(&mut self.nearest.0[first..][..len]);
            }
        }
    }

    /// The greatest of its voxels' least distances so far.
    #[inline(always)]
    pub fn worst<S: Simd>(&self, simd: S) -> T {
        let mut worst = T::V::<S>::splat(simd, T::ZERO);
        for first in starts::<S, T>(VOXELS) {
            worst = worst.max(vector::<S, T::V<S>>(simd, &self.best.0, first));
        }
        worst.reduce_max()
    }

    #[inline(always)]
    fn labels(&self) -> Voxels<u32> {
        let mut labels = Voxels([0; VOXELS]);
        for (label, &tag) in labels.0.iter_mut().zip(&self.nearest.0) {
            *label = tag.index();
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
        let labels = starts::<S, f32>(VOXELS).map(
            #[inline(always)]
            |first| S::u32s::splat(simd, f32::tag(0).to_bits()) - self.tag_bits(simd, first),
        );
        least_from::<S>(labels, from)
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
        let tag = f32::tag(index).to_bits();
        let mut places = S::u32s::splat(simd, 0);
        let mut levels = [places; C];
        for first in starts::<S, f32>(VOXELS) {
            let is_mine = self.tag_bits(simd, first).simd_eq(tag).to_vector().bitcast::<S::u32s>();
            places += is_mine & vector::<S, S::u32s>(simd, &Self::PLACES, first);
            for (sum, colours) in levels.iter_mut().zip(&self.few_colours) {
                *sum += is_mine & colours.levels(simd, first);
            }
        }
        let [count, offsets @ ..] = places.reduce_sum().to_le_bytes().map(u64::from);
        let (place_sums, level_sums) = row.split_at_mut(Sums::COLOURS);
        place_sums[0] += count;
        for axis in 0..3 {
            place_sums[1 + axis] += offsets[axis] + count * u64::from(area.origin[axis] + self.corner[axis]);
        }
        if C == 0 {
            self.add_channels(simd, index, level_sums);
        }
        for (sum, levels) in level_sums[..C].iter_mut().zip(levels) {
            *sum += u64::from(levels.reduce_sum());
        }
    }
}
