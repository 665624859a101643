//! From a tile's fields to the three filters.

use super::{BLURRED, CURVATURE, SLOPES};
use crate::device::float::sqrt;
use crate::real::Real;
use crate::roots::each;
use crate::{Buf, Map};

/// Puts the gradient's length in place of the first slope.
///
/// Near gaps the Gaussian is the weighted mean of the samples that are there: `u = n / w`, where `n` is the blur of the
/// image with 0 in the gaps, and `w` is 1 less the blur of the gaps. Its derivatives follow by the quotient rule. Where
/// no gap is in reach, that changes no bit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Combine {
    pub voxels: usize,
    /// The number of first derivatives.
    pub axes: usize,
    pub fields: Buf<f32>,
    /// The same fields of the gaps, or empty if there are none.
    pub gap_fields: Buf<f32>,
    /// A voxel's weight in its own blur. Only rounding could take `w` below it.
    pub own_weight: f64,
}

impl Combine {
    #[inline(always)]
    fn field<const N: usize>(&self, fields: Buf<f32>, field: usize, first: usize) -> [f64; N] {
        let values = fields.get_array::<N>(field * self.voxels + first);
        each(|i| f64::from(values[i]))
    }

    #[inline(always)]
    fn set_field<const N: usize>(&self, field: usize, first: usize, value: impl Fn(usize) -> f64) {
        self.fields.set_array::<N>(field * self.voxels + first, each(|i| value(i) as f32));
    }

    /// Does `N` voxels from `first` on.
    #[inline(always)]
    pub fn combine<const N: usize>(&self, first: usize) {
        if !self.gap_fields.is_empty() {
            return self.combine_around_gaps::<N>(first);
        }
        let mut squares = [0.0; N];
        for axis in 0..self.axes {
            let slope = self.field::<N>(self.fields, SLOPES + axis, first);
            squares = each(|i| squares[i] + slope[i] * slope[i]);
        }
        self.set_field::<N>(SLOPES, first, |i| sqrt(squares[i]));
    }

    #[inline(always)]
    fn combine_around_gaps<const N: usize>(&self, first: usize) {
        let of_image = |field| self.field::<N>(self.fields, field, first);
        let of_gaps = |field| self.field::<N>(self.gap_fields, field, first);
        let lost = of_gaps(BLURRED);
        let share: [f64; N] = each(|i| 1.0 / (1.0 - lost[i]).at_least(self.own_weight));
        let sums = of_image(BLURRED);
        let blurred: [f64; N] = each(|i| sums[i] * share[i]);

        let mut squares = [0.0; N];
        let mut products = [0.0; N];
        for axis in 0..self.axes {
            let image_slope = of_image(SLOPES + axis);
            let gap_slope = of_gaps(SLOPES + axis);
            for i in 0..N {
                let slope = (image_slope[i] + blurred[i] * gap_slope[i]) * share[i];
                squares[i] += slope * slope;
                products[i] += slope * gap_slope[i];
            }
        }
        let image_curvature = of_image(CURVATURE);
        let gap_curvature = of_gaps(CURVATURE);
        let laplacian = |i: usize| (image_curvature[i] + 2.0 * products[i] + blurred[i] * gap_curvature[i]) * share[i];
        self.set_field::<N>(BLURRED, first, |i| blurred[i]);
        self.set_field::<N>(CURVATURE, first, laplacian);
        self.set_field::<N>(SLOPES, first, |i| sqrt(squares[i]));
    }
}

impl Map for Combine {
    const PER_THREAD: usize = 2;

    fn items(&self) -> usize {
        self.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            self.combine::<1>(voxel);
        }
    }
}
