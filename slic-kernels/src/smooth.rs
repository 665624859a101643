//! Gaussian smoothing along one axis, in SciPy's order of operations.

use crate::features::{Features, nearest_level};
use crate::geometry::Slab;
use crate::real::Real;
use crate::samples::Mask;
use crate::{Buf, Map};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Smooth<T> {
    /// Holds every plane within the filter's radius of `slab`.
    pub source: Features<T>,
    /// Samples of `source` outside this mask are left out of the means.
    pub mask: Mask,
    /// The plane at which `source` begins.
    pub source_first: u32,
    pub slab: Slab,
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
}

/// Mirrors a coordinate into `0..length`, repeating the edge sample.
#[inline(always)]
fn reflect(coordinate: i32, length: i32) -> i32 {
    if (0..length).contains(&coordinate) {
        return coordinate;
    }
    let folded = coordinate.rem_euclid((2 * length).max(1));
    folded.min(2 * length - 1 - folded)
}

impl<T: Real> Smooth<T> {
    /// The weighted sum of `value` around a voxel, where `tap` finds the voxel at an offset.
    #[inline(always)]
    fn filter(&self, tap: impl Fn(i32) -> usize, value: impl Fn(usize) -> f64) -> f64 {
        let mut sum = value(tap(0)) * self.weights.get(0);
        for offset in (1..self.weights.len() as i32).rev() {
            sum += (value(tap(-offset)) + value(tap(offset))) * self.weights.get(offset as usize);
        }
        sum
    }

    #[inline(always)]
    fn smooth(&self, voxel: usize, tap: impl Fn(i32) -> usize + Copy) {
        let inside = |at| self.mask.0.get(at) != 0;
        let weight = if self.mask.is_all() { 1.0 } else { self.filter(tap, |at| f64::from(u8::from(inside(at)))) };
        for channel in 0..self.source.channels as usize {
            let value = |at| self.source.get(channel, at).double();
            let mean = if self.mask.is_all() {
                self.filter(tap, value)
            } else if inside(tap(0)) {
                self.filter(tap, |at| if inside(at) { value(at) } else { 0.0 }) / weight
            } else {
                0.0
            };
            let result = if self.levels { T::of(nearest_level(mean as f32).into()) } else { T::of(mean) * self.ratio };
            self.target.set(channel, voxel, result);
        }
    }
}

impl<T: Real> Map for Smooth<T> {
    const PER_THREAD: usize = 2;

    fn items(&self) -> usize {
        self.target.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let dims = self.slab.dims;
        let along = |[z, y, x]: [i32; 3]| {
            if self.axis == 0 {
                z
            } else if self.axis == 1 {
                y
            } else {
                x
            }
        };
        let stride = along([dims.plane() as i32, dims.0[2] as i32, 1]);
        let (skipped, length) = ((self.slab.first - self.source_first) * dims.plane(), self.length as i32);
        let radius = self.weights.len() as i32 - 1;
        for voxel in voxels {
            let (at, middle) = (along(self.slab.in_image(dims.point(voxel as u32))), (voxel as u32 + skipped) as i32);
            if at >= radius && at + radius < length {
                self.smooth(voxel, |offset| (middle + offset * stride) as usize);
            } else {
                self.smooth(voxel, |offset| (middle + (reflect(at + offset, length) - at) * stride) as usize);
            }
        }
    }
}
