//! Makes one mask of the given one, in any type, and the no-data value.

use serde::{Deserialize, Serialize};
use slic_kernels::Buf;
use slic_kernels::range::{Absence, FindNoData, MaskNoData, Population};
use slic_kernels::samples::{Kind, Mask, Samples};

use super::Context;
use crate::Result;
use crate::plan::Task;
use crate::runtime::{Arena, Stream};

/// What lies outside a given mask.
const ZEROS: Absence = Absence { value: 0.0, in_all_channels: false, nan: false };

#[derive(Clone, Copy)]
pub(crate) struct MaskScratch(Buf<u8>);

impl MaskScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>, voxels: usize) -> Self {
        let is_wide = task.mask_dtype.is_some_and(|dtype| dtype.size() > 1);
        let has_nodata = task.absence.is_some() || task.options.missing.in_mask.is_some();
        Self(arena.buffer_if(is_wide || has_nodata, voxels))
    }

    /// The mask of some voxels. Their samples are read only if there is a no-data value.
    pub fn merge(
        self,
        stream: &Stream,
        task: &Task<'_>,
        (samples, given): (Samples, Option<Samples>),
        voxels: usize,
    ) -> Result<Mask> {
        let without = |samples, absence, given| {
            let mask = self.0.part(0, voxels);
            stream.map(MaskNoData { samples, given, absence, mask }).map(|()| Mask(mask))
        };
        let mut mask = match given {
            None => Mask::ALL,
            Some(given) if given.kind.bits() == 8 => Mask(given.bytes),
            Some(given) => without(given, ZEROS, Mask::ALL)?,
        };
        if let (Some(given), Some(dtype), Some(value)) = (given, task.mask_dtype, task.options.missing.in_mask) {
            mask = without(given, Absence { value: dtype.nearest(value), in_all_channels: false, nan: true }, mask)?;
        }
        task.absence.map_or(Ok(mask), |absence| without(samples, absence, mask))
    }
}

/// What the search for a task's [no-data value](Task::sought_absence) found.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Sighting {
    Present,
    /// With the nearest sample, if any is at a finite distance.
    Absent(Option<f64>),
}

/// That search. It is a part of the survey's first pass.
pub(crate) struct SightingScratch {
    absence: Absence,
    found: Buf<u64>,
}

impl SightingScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>) -> Option<Self> {
        task.sought_absence().map(|absence| Self { absence, found: arena.buffer(3) })
    }

    pub fn begin(&self, context: Context<'_>) -> Result<()> {
        context.stream.fill(self.found, 0)
    }

    pub fn add(&self, context: Context<'_>, of: Population) -> Result<()> {
        context.stream.map(FindNoData { of, absence: self.absence, found: self.found })
    }

    /// That of each of the stream's frames.
    pub fn end(&self, context: Context<'_>) -> Result<Vec<Sighting>> {
        Ok(self.found(context)?.chunks(self.found.len()).map(|found| Sighting::of(self.absence, found)).collect())
    }

    /// What the search has found so far. The words of blocks that share no memory merge by their maxima.
    pub fn found(&self, context: Context<'_>) -> Result<Vec<u64>> {
        context.stream.bus().read(self.found)
    }
}

impl Sighting {
    pub fn of(Absence { value, .. }: Absence, found: &[u64]) -> Self {
        let below = Kind::F64.value_of_key(found[1]);
        let above = Kind::F64.value_of_key(!found[2]);
        let nearest = if value - below < above - value { below } else { above };
        if found[0] > 0 { Self::Present } else { Self::Absent(nearest.is_finite().then_some(nearest)) }
    }
}
