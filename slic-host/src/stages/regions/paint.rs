//! From regions back to voxels.

use slic_kernels::Buf;
use slic_kernels::regions::paint::PaintRegions;
use slic_kernels::samples::Samples;

use crate::runtime::{Arena, Stream, Strided};
use crate::{DType, Result};

/// The background's values, and then each row's.
pub(crate) struct Palette(Samples);

impl Palette {
    pub fn new(arena: &mut Arena, regions: usize, dtype: DType, channels: usize) -> Self {
        let bytes = arena.buffer((regions + 1) * channels * dtype.size());
        Self(Samples { bytes, kind: dtype.kind(), channels: channels as u32 })
    }

    /// `background` has one row of values, and `rows` one for each region.
    pub fn fill(&self, stream: &Stream, background: &Strided<'_>, rows: &Strided<'_>) -> Result<()> {
        let (all, first) = (self.0.bytes, self.0.part(0, self.0.channels as usize).bytes);
        stream.sync()?;
        stream.bus().upload(background, 0, first)?;
        stream.bus().upload(rows, 0, all.part(first.len(), all.len() - first.len()))
    }

    pub fn paint(&self, stream: &Stream, rows: Buf<u32>, canvas: Buf<u8>) -> Result<()> {
        stream.map(PaintRegions { rows, palette: self.0, canvas })
    }
}
