//! Copies a tile's samples and rows out of a slab.

use crate::geometry::Area;
use crate::regions::missing::MissingSamples;
use crate::samples::Samples;
use crate::{Buf, Map, NONE, by_kind};

/// A box within a larger one.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Crop {
    pub part: Area,
    pub whole: Area,
}

impl Crop {
    /// Shows `visit` some voxels of the part, each with its index in the whole. It divides only once for each line.
    #[inline(always)]
    fn each(self, voxels: impl Iterator<Item = usize>, mut visit: impl FnMut(usize, usize)) {
        let width = self.part.dims.0[2] as usize;
        let mut line = 0..0;
        let mut line_in_whole = 0;
        for voxel in voxels {
            if !line.contains(&voxel) {
                let point = self.part.point(voxel as u32);
                let x = (point[2] - self.part.origin[2]) as usize;
                line = voxel - x..voxel - x + width;
                line_in_whole = self.whole.voxel(point) as usize - x;
            }
            visit(voxel, line_in_whole + (voxel - line.start));
        }
    }
}

/// Makes a field that is 1 at the missing voxels, or *gaps*, and 0 at the others.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindGaps {
    pub crop: Crop,
    pub samples: Samples,
    pub missing: MissingSamples,
    pub gaps: Buf<f32>,
    /// It becomes 1 if there is any.
    pub found: Buf<u32>,
}

impl Map for FindGaps {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.crop.part.voxels()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        by_kind!(samples = self.samples => self.crop.each(voxels, #[inline(always)] |voxel, held| {
            let is_gap = self.missing.has_voxel(samples, held);
            self.gaps.set(voxel, if is_gap { 1.0 } else { 0.0 });
            if is_gap {
                self.found.raise(0, 1);
            }
        }); F32);
    }
}

/// Takes a channel's samples to numbers for which single precision is enough: `(sample - offset) * gain`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Normalisation {
    pub offset: f64,
    /// A power of two.
    pub gain: f64,
    /// The levels of the sums in one unit of the normalised samples. It is a power of two.
    pub levels: f64,
}

/// Makes a field of one channel, with 0 in the gaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LoadChannel {
    pub crop: Crop,
    pub samples: Samples,
    pub channel: usize,
    pub normalisation: Normalisation,
    /// It is empty if there are none.
    pub gaps: Buf<f32>,
    pub field: Buf<f32>,
}

impl Map for LoadChannel {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.crop.part.voxels()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Normalisation { offset, gain, .. } = self.normalisation;
        by_kind!(samples = self.samples => self.crop.each(voxels, #[inline(always)] |voxel, held| {
            let sample = samples.value(samples.of_voxel(held).start + self.channel);
            let is_gap = !self.gaps.is_empty() && self.gaps.get(voxel) != 0.0;
            self.field.set(voxel, if is_gap { 0.0 } else { ((sample - offset) * gain) as f32 });
        }); U8 U16 F32);
    }
}

/// Copies a tile's rows, with the background in the gaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LoadRows {
    pub crop: Crop,
    pub of_slab: Buf<u32>,
    /// It is empty if there are none.
    pub gaps: Buf<f32>,
    /// What `gaps` covers.
    pub gaps_area: Area,
    pub of_tile: Buf<u32>,
}

impl Map for LoadRows {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.crop.part.voxels()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        self.crop.each(
            voxels,
            #[inline(always)]
            |voxel, held| {
                let among_gaps = || self.gaps_area.voxel(self.crop.part.point(voxel as u32)) as usize;
                let is_gap = !self.gaps.is_empty() && self.gaps.get(among_gaps()) != 0.0;
                self.of_tile.set(voxel, if is_gap { NONE } else { self.of_slab.get(held) });
            },
        );
    }
}
