//! Makes one mask of the given one, in any type, and the no-data value.

use slic_kernels::Buf;
use slic_kernels::range::MaskNoData;
use slic_kernels::samples::{Mask, Samples};

use crate::Result;
use crate::plan::Task;
use crate::runtime::{Arena, Stream};

#[derive(Clone, Copy)]
pub(crate) struct MaskScratch(Buf<u8>);

impl MaskScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>, voxels: usize) -> Self {
        let is_wide = task.mask_dtype.is_some_and(|dtype| dtype.size() > 1);
        Self(arena.buffer_if(is_wide || task.options.nodata_value().is_some(), voxels))
    }

    /// The mask of some voxels. Their samples are read only if there is a no-data value.
    pub fn merge(
        self,
        stream: &Stream,
        task: &Task<'_>,
        (samples, given): (Samples, Option<Samples>),
        voxels: usize,
    ) -> Result<Mask> {
        let without = |samples, value, given| {
            let mask = self.0.part(0, voxels);
            stream.map(MaskNoData { samples, given, value, mask }).map(|()| Mask(mask))
        };
        let mask = match given {
            None => Mask::ALL,
            Some(given) if given.kind.bits() == 8 => Mask(given.bytes),
            Some(given) => without(given, 0.0, Mask::ALL)?,
        };
        task.options.nodata_value().map_or(Ok(mask), |value| without(samples, task.dtype.nearest(value), mask))
    }
}
