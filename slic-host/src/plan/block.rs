//! The part of the image that a stage works on.

use slic_kernels::geometry::Area;

use super::Geometry;

/// A box of the image, and the halo around it that a stage needs to see. The cores of a job's blocks tile the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    /// The voxels that the stage answers for.
    pub core: Area,
    /// Those and the halo, as far as the image goes.
    pub held: Area,
}

impl Block {
    pub fn new(geometry: &Geometry, core: Area, halo: [u32; 3]) -> Self {
        let widen = |held: Area, axis: usize| {
            let range = core.along(axis);
            let end = range.end.saturating_add(halo[axis]).min(geometry.shape[axis]);
            held.with(axis, range.start.saturating_sub(halo[axis])..end)
        };
        Self { core, held: (0..3).fold(core, widen) }
    }
}

/// The voxels that two areas share, if there are any.
pub(crate) fn overlap(a: Area, b: Area) -> Option<Area> {
    (0..3).try_fold(a, |shared, axis| {
        let range = a.origin[axis].max(b.origin[axis])..a.along(axis).end.min(b.along(axis).end);
        (!range.is_empty()).then(|| shared.with(axis, range))
    })
}
