//! The means of filters at several scales.

mod ranges;
mod tile;

use slic_kernels::Buf;
use slic_kernels::regions::Rows;
use slic_kernels::regions::by_row::{Record, ReduceByRow};
use slic_kernels::regions::filters::load::Normalisation;
use slic_kernels::regions::filters::sums::{self, FILTERS, FilterSums};

pub(crate) use self::ranges::{Ranges, normalisation_of_type};
pub(crate) use self::tile::{Slab, TileScratch};
use super::fetch;
use crate::Result;
use crate::plan::{FilterSize, Filters, RegionTask, Tile};
use crate::runtime::{Arena, Stream};
use crate::values::regions::FilterMeans;

/// A *column* is one scale of one channel. Each has a table of its own, with a row for each region.
pub(crate) struct FilterTables {
    regions: usize,
    weights: Buf<f32>,
    sums: Buf<u64>,
    peaks: Buf<u32>,
    overflowed: Buf<u32>,
}

/// What all tiles of a pass share.
pub(crate) struct FilterPass<'a> {
    pub stream: &'a Stream,
    pub task: &'a RegionTask,
    pub filters: &'a Filters,
    /// One for each channel.
    pub normalisations: &'a [Normalisation],
    /// Whether an earlier pass has found the regions' peaks.
    pub knows_peaks: bool,
}

impl FilterTables {
    pub fn new(arena: &mut Arena, size: FilterSize, regions: usize, channels: usize) -> Self {
        let cells = regions * size.scales * channels;
        Self {
            regions,
            weights: arena.buffer(size.weights),
            sums: arena.buffer(cells * FilterSums::WORDS),
            peaks: arena.buffer(cells),
            overflowed: arena.buffer(1),
        }
    }

    /// The buffer of the means on the device.
    pub fn means(arena: &mut Arena, size: FilterSize, regions: usize, channels: usize) -> Buf<f64> {
        arena.buffer(FILTERS * regions * size.scales * channels)
    }

    pub fn result_bytes(size: FilterSize, regions: usize, channels: usize) -> usize {
        FILTERS * regions * size.scales * channels * size_of::<f64>()
    }

    /// Takes the weights, and forgets the peaks.
    pub fn start(&self, stream: &Stream, filters: &Filters) -> Result<()> {
        let weights = filters.taps.iter().flatten().flat_map(|taps| &taps.weights);
        stream.bus().write_all(weights.copied(), self.weights)?;
        stream.fill(self.peaks, 0)?;
        stream.fill(self.overflowed, 0)
    }

    pub fn clear_sums(&self, stream: &Stream) -> Result<()> {
        stream.fill(self.sums, 0)
    }

    /// Whether the tiles must come again, now that the peaks are known.
    pub fn has_overflowed(&self, stream: &Stream) -> Result<bool> {
        Ok(stream.bus().read(self.overflowed)?[0] != 0)
    }

    /// The sums and the peaks of a column.
    fn column(&self, column: usize) -> (Buf<u64>, Buf<u32>) {
        let words = self.regions * FilterSums::WORDS;
        (self.sums.part(column * words, words), self.peaks.part(column * self.regions, self.regions))
    }

    /// Filters a tile at every scale in every channel, and adds it to the sums.
    pub fn add(&self, pass: &FilterPass<'_>, scratch: &TileScratch, slab: Slab, tile: Tile) -> Result<()> {
        let loaded = scratch.load(pass, slab, tile)?;
        let rows = Rows { of_voxel: loaded.rows, core: tile.core, held: tile.core, frame_depth: pass.task.frame.0[0] };
        let overflowed = if pass.knows_peaks { Buf::EMPTY } else { self.overflowed };
        for (channel, &normalisation) in pass.normalisations.iter().enumerate() {
            loaded.load_channel(channel, normalisation)?;
            let mut first_weight = 0;
            for (scale, taps) in pass.filters.taps.iter().enumerate() {
                let weights = self.weights.part(first_weight, taps.iter().map(|taps| taps.weights.len()).sum());
                first_weight += weights.len();
                let fields = loaded.filter(scale, weights)?;
                let (sums, peaks) = self.column(scale * pass.normalisations.len() + channel);
                let record = FilterSums { fields, voxels: tile.core.voxels(), normalisation, peaks, overflowed };
                pass.stream.run(ReduceByRow::new(record, rows, sums))?;
            }
        }
        Ok(())
    }

    pub fn finish(
        &self,
        stream: &Stream,
        filters: &Filters,
        normalisations: &[Normalisation],
        means: Buf<f64>,
    ) -> Result<FilterMeans> {
        let channels = normalisations.len();
        let columns = filters.size.scales * channels;
        for column in 0..columns {
            let (sums, peaks) = self.column(column);
            let normalisation = normalisations[column % channels];
            let laplacian_of_one = filters.laplacian_of_one(column / channels);
            stream.map(sums::FilterMeans { sums, peaks, normalisation, laplacian_of_one, means, columns, column })?;
        }
        fetch(stream, means, (FILTERS, self.regions, filters.size.scales, channels)).map(FilterMeans)
    }
}
