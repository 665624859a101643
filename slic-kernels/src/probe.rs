//! Checks that do not change the labels.

use crate::centres::Centres;
use crate::features::Features;
use crate::geometry::{Area, Dims, Extent, each_axis};
use crate::real::Real;
use crate::samples::Mask;
use crate::{Buf, Map};

/// Scrambles the bits of a number.
#[inline(always)]
pub fn scramble(value: u32) -> u32 {
    let value = (value ^ value >> 16).wrapping_mul(0x9e37_79b1);
    (value ^ value >> 15).wrapping_mul(0x85eb_ca6b)
}

/// Writes `scramble(i)` to each place `i`, to show that a device works.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SelfTest(pub Buf<u32>);

impl Map for SelfTest {
    fn items(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        places.for_each(|place| self.0.set(place, scramble(place as u32)));
    }
}

/// Counts, over a fixed sample of the image's voxels, those whose colour is far enough from a nearby centre's to
/// move a boundary.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Contrast<T> {
    pub centres: Centres<T>,
    pub area: Area,
    pub features: Features<T>,
    pub mask: Mask,
    pub image: Dims,
    pub margin: [i32; 3],
    /// The squared colour distance that counts as far enough.
    pub threshold: T,
    /// Each frame's own, or empty.
    pub thresholds: Buf<T>,
    /// The voxels sampled, and those that count. The sampling stops once enough count.
    pub tally: Buf<u64>,
    /// The samples that an item takes in turn.
    pub per_item: usize,
}

const SAMPLES: u64 = 2048;
/// Colour is too weak if fewer than one voxel in this many counts.
const RARE: u64 = 200;

/// Whether a tally says that colour is too weak to move any boundary.
pub fn is_weak(tally: &[u64]) -> bool {
    tally[1] * RARE < tally[0]
}

impl<T: Real> Contrast<T> {
    #[inline(always)]
    fn samples(&self) -> usize {
        SAMPLES.min(self.image.wide_voxels()) as usize
    }

    #[inline(always)]
    fn take(&self, sample: usize) {
        let place = |sample: usize| sample as u64 * self.image.wide_voxels() / self.samples().max(1) as u64;
        let jitter = u64::from(scramble(sample as u32)) % (place(sample + 1) - place(sample)).max(1);
        let point = self.image.wide_point(place(sample) + jitter);
        if !self.area.contains(point) || !self.mask.contains(self.area.voxel(point) as usize) {
            return;
        }
        let voxel = self.area.voxel(point) as usize;
        let point = each_axis(|axis| point[axis] as i32);
        let mut far = false;
        self.centres.each_in(self.centres.cells.near(Extent { low: point, high: point }, self.margin), |index, _| {
            far = far || self.features.distance(voxel, self.centres.colours, index as usize) > self.threshold;
        });
        self.tally.fetch_add(0, 1);
        self.tally.fetch_add(1, far.into());
    }
}

impl<T: Real> Map for Contrast<T> {
    fn items(&self) -> usize {
        self.samples().div_ceil(self.per_item.max(1))
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        for item in items {
            for sample in item * self.per_item..self.samples().min((item + 1) * self.per_item) {
                if self.tally.load(1) * RARE >= SAMPLES {
                    return;
                }
                self.take(sample);
            }
        }
    }
}
