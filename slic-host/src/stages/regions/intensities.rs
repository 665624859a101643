//! Statistics of an image over each region.

use ndarray::Array3;
use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_row::{Record, ReduceByRow};
pub(crate) use slic_kernels::regions::intensity::STATISTICS;
use slic_kernels::regions::intensity::{LargestRegion, LevelSums, SampleSums, Summarise, is_narrow, takes_one_pass};
use slic_kernels::samples::{Kind, Samples};

use super::fetch;
use crate::Result;
use crate::plan::RegionTask;
use crate::runtime::{Arena, Stream};

/// About how much of a table comes to the host at once.
const PIECE_WORDS: usize = 1 << 15;

pub(crate) struct IntensitySums {
    kind: Kind,
    sample_sums: Buf<u64>,
    /// Empty if no region can need a second pass.
    level_sums: Buf<u64>,
    largest: Buf<u64>,
}

impl IntensitySums {
    /// A *cell* is one channel of one region.
    pub fn new(arena: &mut Arena, task: &RegionTask, kind: Kind, cells: usize) -> Self {
        let twice = !takes_one_pass(kind, task.frame.wide_voxels());
        let sample_sums = arena.buffer(cells * SampleSums::WORDS);
        let level_sums = arena.buffer_if(twice, cells * LevelSums::WORDS);
        Self { kind, sample_sums, level_sums, largest: arena.buffer_if(twice && is_narrow(kind), 1) }
    }

    pub fn clear(&self, stream: &Stream) -> Result<()> {
        [self.sample_sums, self.level_sums, self.largest].into_iter().try_for_each(|table| stream.fill(table, 0))
    }

    /// The [`SampleSums`] and the [`LevelSums`].
    pub fn tables(&self) -> [Buf<u64>; 2] {
        [self.sample_sums, self.level_sums]
    }

    pub fn add_samples(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.run(ReduceByRow::new(SampleSums(samples), rows, self.sample_sums))
    }

    /// Whether the blocks must come again, once all have added their samples.
    pub fn needs_levels(&self, stream: &Stream) -> Result<bool> {
        if self.largest.is_empty() {
            return Ok(!self.level_sums.is_empty());
        }
        stream.map(LargestRegion { sample_sums: self.sample_sums, size: self.largest })?;
        Ok(!takes_one_pass(self.kind, stream.bus().read(self.largest)?[0]))
    }

    pub fn add_levels(&self, stream: &Stream, rows: Rows, samples: Samples) -> Result<()> {
        stream.run(ReduceByRow::new(LevelSums { samples, sample_sums: self.sample_sums }, rows, self.level_sums))
    }

    /// Each region's voxels, once all blocks have added their samples.
    pub fn sizes(&self, stream: &Stream, channels: usize) -> Result<Vec<u64>> {
        let words = channels * SampleSums::WORDS;
        let mut sizes = Vec::with_capacity(self.sample_sums.len() / words);
        for piece in self.sample_sums.pieces(words * PIECE_WORDS.div_ceil(words)) {
            sizes.extend(stream.bus().read(piece)?.into_iter().step_by(words));
        }
        Ok(sizes)
    }
}

pub(crate) struct IntensityScratch {
    statistics: Buf<f64>,
}

impl IntensityScratch {
    pub fn new(arena: &mut Arena, cells: usize) -> Self {
        Self { statistics: arena.buffer(STATISTICS * cells) }
    }

    pub fn result_bytes(cells: usize) -> usize {
        STATISTICS * cells * size_of::<f64>()
    }

    /// The statistics on the device. The means come first.
    pub fn summarise(&self, stream: &Stream, sums: &IntensitySums) -> Result<Buf<f64>> {
        let IntensitySums { kind, sample_sums, level_sums, .. } = *sums;
        stream.map(Summarise { kind, sample_sums, level_sums, statistics: self.statistics }).map(|()| self.statistics)
    }

    /// `shape` counts the first statistics that are wanted, the regions and the channels.
    pub fn finish(&self, stream: &Stream, sums: &IntensitySums, shape: [usize; 3]) -> Result<Array3<f64>> {
        fetch(stream, self.summarise(stream, sums)?.part(0, shape.iter().product()), shape)
    }
}
