//! A Gaussian and its derivatives along one axis.

use crate::roots::each;
use crate::smooth::reflect;
use crate::{Buf, Map};

/// The weights that each offset has: the Gaussian's, its first derivative's and its second's.
pub const WEIGHTS_PER_OFFSET: usize = 3;

/// The axis of a pass. Its source has the shape `[outer, source_len, inner]`, and its targets `[outer, target_len, inner]`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct PassAxis {
    /// A frame's length. The image is mirrored at its ends.
    pub length: u32,
    /// Where the source starts in the frame. It has all that lies within the filter's radius of the targets.
    pub source_start: u32,
    pub source_len: u32,
    pub target_start: u32,
    pub target_len: u32,
    pub inner: u32,
}

impl PassAxis {
    /// The place in the source of a coordinate, which may lie outside the frame.
    #[inline(always)]
    pub fn in_source(self, coordinate: i32) -> usize {
        (reflect(coordinate, self.length as i32) as u32 - self.source_start) as usize
    }
}

/// What a pass makes of `N` voxels.
pub struct Filtered<const N: usize> {
    pub blurred: [f32; N],
    pub slope: [f32; N],
    pub curvature: [f32; N],
}

/// Blurs any number of fields. If it `DERIVES`, it makes their derivatives too.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Convolve<const DERIVES: bool> {
    pub axis: PassAxis,
    /// From the filter's centre outwards. Those of the second derivative add up to 0.
    pub weights: Buf<f32>,
    pub source: Buf<f32>,
    pub blurred: Buf<f32>,
    pub slope: Buf<f32>,
    pub curvature: Buf<f32>,
    /// Whether the second derivative is added to those of earlier axes.
    pub adds_curvature: bool,
}

impl<const DERIVES: bool> Convolve<DERIVES> {
    #[inline(always)]
    pub fn radius(&self) -> usize {
        self.weights.len() / WEIGHTS_PER_OFFSET - 1
    }

    /// Filters `N` voxels, where `at` gives the samples at an offset from them.
    #[inline(always)]
    pub fn filter<const N: usize>(&self, at: impl Fn(i32) -> [f32; N]) -> Filtered<N> {
        let middle = at(0);
        let mut sums = Filtered { blurred: [0.0; N], slope: [0.0; N], curvature: [0.0; N] };
        // The small terms come first, which loses least to rounding.
        for offset in (1..self.radius() as i32 + 1).rev() {
            let before = at(-offset);
            let after = at(offset);
            let weight = |order: usize| self.weights.get_constant(offset as usize * WEIGHTS_PER_OFFSET + order);
            let weights = if DERIVES { [weight(0), weight(1), weight(2)] } else { [weight(0), 0.0, 0.0] };
            for i in 0..N {
                let both = before[i] + after[i];
                sums.blurred[i] += both * weights[0];
                if DERIVES {
                    sums.slope[i] += (after[i] - before[i]) * weights[1];
                    sums.curvature[i] += (both - (middle[i] + middle[i])) * weights[2];
                }
            }
        }
        let weight = self.weights.get_constant(0);
        for i in 0..N {
            sums.blurred[i] += middle[i] * weight;
        }
        sums
    }

    /// Writes `N` voxels of the targets, from `first` on.
    #[inline(always)]
    pub fn store<const N: usize>(&self, first: usize, sums: Filtered<N>) {
        self.blurred.set_array(first, sums.blurred);
        if DERIVES {
            self.slope.set_array(first, sums.slope);
            let earlier = if self.adds_curvature { self.curvature.get_array(first) } else { [0.0; N] };
            self.curvature.set_array::<N>(first, each(|i| earlier[i] + sums.curvature[i]));
        }
    }
}

impl<const DERIVES: bool> Map for Convolve<DERIVES> {
    fn items(&self) -> usize {
        self.blurred.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let axis = self.axis;
        let radius = self.radius() as i32;
        for voxel in voxels {
            let line = voxel as u32 / axis.inner.max(1);
            let outer = line / axis.target_len.max(1);
            let coordinate = (axis.target_start + line - outer * axis.target_len) as i32;
            let first = (outer * axis.source_len * axis.inner + (voxel as u32 - line * axis.inner)) as usize;
            let inner = axis.inner as usize;
            let sums = if coordinate >= radius && coordinate + radius < axis.length as i32 {
                let middle = first + (coordinate as u32 - axis.source_start) as usize * inner;
                let index = |offset: i32| middle.wrapping_add_signed(offset as isize * inner as isize);
                self.filter(|offset| [self.source.get_constant(index(offset))])
            } else {
                self.filter(|offset| [self.source.get_constant(first + axis.in_source(coordinate + offset) * inner)])
            };
            self.store(voxel, sums);
        }
    }
}
