//! Filters one tile.

use slic_kernels::Buf;
use slic_kernels::geometry::{Area, Dims};
use slic_kernels::regions::Rows;
use slic_kernels::regions::filters::combine::Combine;
use slic_kernels::regions::filters::convolve::{Convolve, PassAxis};
use slic_kernels::regions::filters::load::{Crop, FindGaps, LoadChannel, LoadRows, Normalisation};
use slic_kernels::regions::filters::{BLURRED, CURVATURE, SLOPES};
use slic_kernels::regions::missing::MissingSamples;
use slic_kernels::samples::Samples;

use super::FilterPass;
use crate::Result;
use crate::plan::{FilterSize, RegionTask, Tile};
use crate::runtime::Arena;

/// What a tile is taken from.
#[derive(Clone, Copy)]
pub(crate) struct Slab {
    pub rows: Rows,
    /// They cover all that the filters reach from the rows.
    pub samples: Samples,
    pub missing: MissingSamples,
}

pub(crate) struct TileScratch {
    rows: Buf<u32>,
    channel: Buf<f32>,
    /// The fields between the passes.
    between: [Buf<f32>; 2],
    fields: Buf<f32>,
    gaps: Buf<f32>,
    gap_fields: Buf<f32>,
    has_gaps: Buf<u32>,
}

impl TileScratch {
    /// For the tiles of slabs of up to this size.
    pub fn new(arena: &mut Arena, task: &RegionTask, size: FilterSize, slab: Dims, may_have_gaps: bool) -> Self {
        let Tile { core, source } = size.largest_tile(task, slab);
        let mut lengths = source.dims;
        let mut after_pass = Vec::new();
        for axis in (0..3).filter(|&axis| size.halo[axis] > 0) {
            lengths.0[axis] = core.dims.0[axis];
            after_pass.push((SLOPES + after_pass.len() + 1) * lengths.voxels());
        }
        let fields = after_pass.pop().expect("some axis is filtered");
        Self {
            rows: arena.buffer(core.voxels()),
            channel: arena.buffer(source.voxels()),
            between: [0, 1].map(|pass| arena.buffer(after_pass.get(pass).copied().unwrap_or(0))),
            fields: arena.buffer(fields),
            gaps: arena.buffer_if(may_have_gaps, source.voxels()),
            gap_fields: arena.buffer_if(may_have_gaps, fields),
            has_gaps: arena.buffer_if(may_have_gaps, 1),
        }
    }

    /// Takes a tile's rows, and finds its gaps.
    pub(super) fn load<'a>(&'a self, pass: &'a FilterPass<'a>, slab: Slab, tile: Tile) -> Result<LoadedTile<'a>> {
        let stream = pass.stream;
        let Slab { rows, samples, missing } = slab;
        let crop = Crop { part: tile.source, whole: pass.filters.size.reach(pass.task, rows.core) };
        let mut gaps = Buf::EMPTY;
        if !missing.is_none() {
            let found = self.gaps.part(0, tile.source.voxels());
            stream.fill(self.has_gaps, 0)?;
            stream.map(FindGaps { crop, samples, missing, gaps: found, found: self.has_gaps })?;
            if stream.bus().read(self.has_gaps)?[0] != 0 {
                gaps = found;
            }
        }
        let of_tile = self.rows.part(0, tile.core.voxels());
        let rows_crop = Crop { part: tile.core, whole: rows.held };
        stream.map(LoadRows { crop: rows_crop, of_slab: rows.of_voxel, gaps, gaps_area: tile.source, of_tile })?;
        Ok(LoadedTile { pass, scratch: self, tile, crop, samples, gaps, rows: of_tile })
    }
}

pub(super) struct LoadedTile<'a> {
    pass: &'a FilterPass<'a>,
    scratch: &'a TileScratch,
    tile: Tile,
    crop: Crop,
    samples: Samples,
    /// It is empty if there are none.
    gaps: Buf<f32>,
    pub rows: Buf<u32>,
}

impl LoadedTile<'_> {
    pub fn load_channel(&self, channel: usize, normalisation: Normalisation) -> Result<()> {
        let Self { crop, samples, gaps, .. } = *self;
        self.pass.stream.map(LoadChannel { crop, samples, channel, normalisation, gaps, field: self.scratch.channel })
    }

    /// The fields of the loaded channel at one scale, which has these weights.
    pub fn filter(&self, scale: usize, weights: Buf<f32>) -> Result<Buf<f32>> {
        let filters = self.pass.filters;
        let fields = self.scratch.fields;
        self.convolve(scale, weights, self.scratch.channel, fields)?;
        let mut gap_fields = Buf::EMPTY;
        if !self.gaps.is_empty() {
            gap_fields = self.scratch.gap_fields;
            self.convolve(scale, weights, self.gaps, gap_fields)?;
        }
        let voxels = self.tile.core.voxels();
        let own_weight = filters.own_weight(scale);
        self.pass.stream.run(Combine { voxels, axes: filters.axes.len(), fields, gap_fields, own_weight })?;
        Ok(fields)
    }

    /// Takes one field through the passes along all axes.
    fn convolve(&self, scale: usize, all_weights: Buf<f32>, field: Buf<f32>, result: Buf<f32>) -> Result<()> {
        let FilterPass { stream, filters, .. } = *self.pass;
        let mut sources = field;
        let mut area = self.tile.source;
        let mut first_weight = 0;
        for (pass, (&axis, taps)) in filters.axes.iter().zip(&filters.taps[scale]).enumerate() {
            let weights = all_weights.part(first_weight, taps.weights.len());
            first_weight += weights.len();
            let targets = if pass + 1 == filters.axes.len() { result } else { self.scratch.between[pass] };
            let target_area = area.with(axis, self.tile.core.along(axis));
            let source = |first: usize, count: usize| sources.part(first * area.voxels(), count * area.voxels());
            let target = |first, count| targets.part(first * target_area.voxels(), count * target_area.voxels());
            let axis = self.pass_axis(area, axis);
            if pass > 0 {
                // The derivatives along earlier axes are only blurred along this one.
                stream.run(Convolve::<false> {
                    axis,
                    weights,
                    source: source(CURVATURE, 1 + pass),
                    blurred: target(CURVATURE, 1 + pass),
                    slope: Buf::EMPTY,
                    curvature: Buf::EMPTY,
                    adds_curvature: false,
                })?;
            }
            stream.run(Convolve::<true> {
                axis,
                weights,
                source: source(BLURRED, 1),
                blurred: target(BLURRED, 1),
                slope: target(SLOPES + pass, 1),
                curvature: target(CURVATURE, 1),
                adds_curvature: pass > 0,
            })?;
            sources = targets;
            area = target_area;
        }
        Ok(())
    }

    /// The pass over fields that cover `source`. Whole frames count as so many more fields.
    fn pass_axis(&self, source: Area, axis: usize) -> PassAxis {
        let length = self.pass.task.frame.0[axis];
        let core = self.tile.core;
        PassAxis {
            length,
            source_start: source.origin[axis] % length,
            source_len: source.dims.0[axis].min(length),
            target_start: core.origin[axis] % length,
            target_len: core.dims.0[axis].min(length),
            inner: source.dims.strides()[axis],
        }
    }
}
