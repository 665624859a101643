//! The image's profile along each axis, from which the motion between two frames is found.

use crate::geometry::{Area, Dims, each_axis};
use crate::samples::Samples;
use crate::{Buf, Map};

/// A profile takes about this many lines along each of the other axes.
const LINES: u32 = 128;
/// The leading bits of a sample's key that are summed. For floats they rise as its logarithm does, which serves as well.
const KEY_BITS: u32 = 32;

/// Adds an area's samples to the sum for each coordinate of the image: those along z, then along y, then along x.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Profiles {
    pub samples: Samples,
    pub area: Area,
    pub image: Dims,
    pub sums: Buf<u64>,
}

impl Map for Profiles {
    fn items(&self) -> usize {
        self.area.dims.0.iter().sum::<u32>() as usize
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let (Self { samples, area, image: Dims(image), .. }, [depth, height, _]) = (*self, self.area.dims.0);
        let shift = if samples.kind.is_float() { samples.kind.bits().saturating_sub(KEY_BITS) } else { 0 };
        for item in items.map(|item| item as u32) {
            let (axis, at, first) = match item {
                _ if item < depth => (0, area.origin[0] + item, 0),
                _ if item < depth + height => (1, area.origin[1] + item - depth, image[0]),
                _ => (2, area.origin[2] + item - depth - height, image[0] + image[1]),
            };
            let step = each_axis(|other| (image[other] / LINES).max(1));
            let start =
                each_axis(|other| if other == axis { at } else { area.origin[other].next_multiple_of(step[other]) });
            let end = each_axis(|other| if other == axis { at + 1 } else { area.origin[other] + area.dims.0[other] });
            let lines = Dims(each_axis(|other| end[other].saturating_sub(start[other]).div_ceil(step[other])));
            let mut sum = 0u64;
            for place in (0..lines.voxels() as u32).map(|line| lines.point(line)) {
                for index in samples.of_voxel(area.voxel(each_axis(|a| start[a] + place[a] * step[a])) as usize) {
                    sum = sum.wrapping_add(samples.kind.key(samples.bits(index)) >> shift);
                }
            }
            self.sums.fetch_add((first + at) as usize, sum);
        }
    }
}
