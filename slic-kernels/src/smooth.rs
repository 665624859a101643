//! Gaussian smoothing along one axis, in SciPy's order of operations.

use crate::features::{Features, nearest_level};
use crate::geometry::{Area, each_axis};
use crate::real::Real;
use crate::roots::each;
use crate::samples::Mask;
use crate::{Buf, Map};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Smooth<T> {
    /// Holds every voxel of the image that lies within the filter's radius of the target, along the axis.
    pub source: Features<T>,
    /// Samples of `source` outside this mask are left out of the means.
    pub mask: Mask,
    pub source_area: Area,
    pub target_area: Area,
    pub target: Features<T>,
    /// The filter from its centre outwards.
    pub weights: Buf<f64>,
    /// The whole image's length along the axis.
    pub length: u32,
    pub axis: u32,
    /// Multiplies the result.
    pub ratio: T,
    /// Rounds the result to a whole level.
    pub levels: bool,
    /// The first of the target's voxels that this launch makes, and their number.
    pub first: usize,
    pub count: usize,
}

/// Mirrors a coordinate into `0..length`, repeating the edge sample.
#[inline(always)]
pub(crate) fn reflect(coordinate: i32, length: i32) -> i32 {
    if (0..length).contains(&coordinate) {
        return coordinate;
    }
    let folded = coordinate.rem_euclid((2 * length).max(1));
    folded.min(2 * length - 1 - folded)
}

impl<T: Real> Smooth<T> {
    /// The weighted sums of `values` around `N` voxels, where `tap` finds the first voxel at an offset.
    #[inline(always)]
    fn filter<const N: usize>(&self, tap: impl Fn(i32) -> usize, values: impl Fn(usize) -> [f64; N]) -> [f64; N] {
        let middle = values(tap(0));
        let mut sums: [f64; N] = each(|i| middle[i] * self.weights.get(0));
        for offset in (1..self.weights.len() as i32).rev() {
            let (before, after, weight) =
                (values(tap(-offset)), values(tap(offset)), self.weights.get(offset as usize));
            for i in 0..N {
                sums[i] += (before[i] + after[i]) * weight;
            }
        }
        sums
    }

    #[inline(always)]
    fn smooth<const N: usize>(&self, voxel: usize, tap: impl Fn(i32) -> usize + Copy) {
        let inside = |at: usize, values: [f64; N]| {
            let mask = self.mask.0.get_array::<N>(at);
            each(|i| if mask[i] != 0 { values[i] } else { 0.0 })
        };
        let weights = if self.mask.is_all() { [1.0; N] } else { self.filter(tap, |at| inside(at, [1.0; N])) };
        for channel in 0..self.source.channels as usize {
            let values = |at: usize| {
                let values = self.source.values.get_array::<N>(channel * self.source.voxels + at);
                each(|i| values[i].double())
            };
            let means = if self.mask.is_all() {
                self.filter(tap, values)
            } else {
                let sums = self.filter(tap, |at| inside(at, values(at)));
                inside(tap(0), each(|i| sums[i] / weights[i]))
            };
            let result = |i: usize| {
                if self.levels { T::of(nearest_level(means[i] as f32).into()) } else { T::of(means[i]) * self.ratio }
            };
            self.target.values.set_array::<N>(channel * self.target.voxels + voxel, each(result));
        }
    }

    #[inline(always)]
    fn along(&self, [z, y, x]: [i32; 3]) -> i32 {
        if self.axis == 0 {
            z
        } else if self.axis == 1 {
            y
        } else {
            x
        }
    }

    /// Smooths `N` voxels from this one on, if they lie in one row and meet the image's edge alike, and says whether
    /// it did. One voxel always does.
    #[inline(always)]
    pub fn try_run<const N: usize>(&self, voxel: usize) -> bool {
        let (source, dims) = (self.source_area, self.target_area.dims);
        let (length, radius, point) = (self.length as i32, self.weights.len() as i32 - 1, dims.point(voxel as u32));
        let stride = self.along([source.dims.plane() as i32, source.dims.0[2] as i32, 1]);
        let in_image = self.target_area.in_image(point);
        let (at, middle) = (self.along(in_image), source.voxel(each_axis(|axis| in_image[axis] as u32)) as i32);
        let spread = self.along([0, 0, N as i32 - 1]);
        let clear = at >= radius && at + spread + radius < length;
        if N > 1 && (point[2] + N as u32 > dims.0[2] || (spread > 0 && !clear)) {
            return false;
        }
        if clear {
            self.smooth::<N>(voxel, |offset| (middle + offset * stride) as usize);
        } else {
            self.smooth::<N>(voxel, |offset| (middle + (reflect(at + offset, length) - at) * stride) as usize);
        }
        true
    }
}

impl<T: Real> Map for Smooth<T> {
    const PER_THREAD: usize = 2;

    fn items(&self) -> usize {
        self.count
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        for item in items {
            self.try_run::<1>(self.first + item);
        }
    }
}
