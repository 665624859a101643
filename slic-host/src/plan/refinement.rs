//! The counts and lengths of a job that is refined.

use slic_kernels::geometry::each_axis;

use super::layout::{largest, sized, unitless};
use crate::Result;

/// Refinement starts from this many segments for each that is wanted.
const SURPLUS: f64 = 4.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Refinement {
    /// The segments that were asked for.
    pub wanted: u64,
    /// The voxels in the mask.
    pub voxels: u64,
    /// A voxel's length along each axis, where the shortest is 1.
    pub spacing: [f64; 3],
    /// A segment's length in that unit, before and after the merging.
    pub steps: [f64; 2],
    /// The size of the segments that it starts from, in voxels.
    pub first_size: [f64; 3],
}

impl Refinement {
    /// Segments have a `size`, or else there are `count` of them, which are cubes in the unit of the spacing.
    pub fn new(
        shape: [u32; 3],
        count: u64,
        size: Option<[f64; 3]>,
        spacing: [f64; 3],
        inside: Option<u64>,
    ) -> Result<Self> {
        let wanted = size.map_or(Ok(count), |size| sized(shape, size, inside).map(|(_, scale)| scale.seeded.into()))?;
        let voxels = inside.unwrap_or(shape.iter().map(|&len| u64::from(len)).product());
        let (spacing, _) = unitless(shape, size.unwrap_or([1.0; 3]), spacing);
        let proportions = size.unwrap_or(spacing.map(f64::recip));
        let sizes =
            [SURPLUS, 1.0].map(|surplus| size_of(shape, proportions, voxels as f64 / (surplus * wanted as f64)));
        let steps =
            sizes.map(|size| largest(each_axis(|axis| if shape[axis] > 1 { size[axis] * spacing[axis] } else { 1.0 })));
        // A whole number of segments fits each axis, and rounding never makes them fewer.
        let first_size = each_axis(|axis| f64::from(shape[axis]) / (f64::from(shape[axis]) / sizes[0][axis]).ceil());
        Ok(Self { wanted, voxels, spacing, steps, first_size })
    }

    /// Whether too few of the clusters have a voxel. Where colour outweighs position by far, a few take them all. The job
    /// then clusters again by position alone, which loses none.
    pub fn needs_more_than(self, clusters: u32) -> bool {
        u64::from(clusters) < self.wanted.min(self.voxels)
    }
}

/// The lengths of a box of `volume` voxels, which has these proportions as far as it fits the image and is a voxel thick.
pub(super) fn size_of(shape: [u32; 3], proportions: [f64; 3], volume: f64) -> [f64; 3] {
    let size = |scale: f64| each_axis(|axis| (scale * proportions[axis]).clamp(1.0, shape[axis].into()));
    // Positive floats are in the order of their bits.
    let bits = (0..63).rev().fold(0, |bits: u64, bit| {
        let scale = f64::from_bits(bits | 1 << bit);
        if scale.is_finite() && size(scale).iter().product::<f64>() <= volume { scale.to_bits() } else { bits }
    });
    size(f64::from_bits(bits))
}
