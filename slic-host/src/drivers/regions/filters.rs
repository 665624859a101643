//! The means of filters: a pass for the range of wide samples, one that filters, and another if a region's sums overflow.

use std::ops::ControlFlow;

use ndarray::Array4;
use slic_kernels::regions::filters::load::Normalisation;
use slic_kernels::regions::filters::sums::FILTERS;

use super::Driver;
use super::sizing::{Demand, Header};
use crate::plan::{Filters, RegionTask};
use crate::runtime::{Arena, Stream};
use crate::stages::regions::filters::{FilterPass, FilterTables, Ranges, Slab, normalisation_of_type};
use crate::values::regions::FilterMeans;
use crate::{Error, ErrorKind, Input, Result};

/// The filters for an image.
pub(crate) fn filters_for(stream: &Stream, task: &RegionTask, image: &Input<'_>, scales: &[f64]) -> Result<Filters> {
    let steps = task.voxel_size_of(image.shape(), image.description())?;
    Filters::new(task, scales, steps, stream.tuning.short_launches)
}

impl Demand {
    /// What [`Driver::filter_means`] does. The pass for the range needs no more than the intensities do.
    pub fn filter_means(image: Header, filters: &Filters) -> impl Iterator<Item = Self> + use<> {
        let range = normalisation_of_type(image.kind).is_none().then_some(Self::Intensities(image));
        range.into_iter().chain([Self::Filters(image, filters.size)])
    }
}

impl Driver<'_, '_> {
    fn normalisations(&mut self, image: &mut Input<'_>, header: Header) -> Result<Vec<Normalisation>> {
        let Header { kind, channels, .. } = header;
        if let Some(normalisation) = normalisation_of_type(kind) {
            return Ok(vec![normalisation; channels]);
        }
        let (stream, regions) = self.basics();
        let demand = Demand::Intensities(header);
        self.step(demand, |driver| {
            let ranges = driver.runtime.lease(|arena| Ranges::new(arena, regions * channels))?;
            ranges.clear(stream)?;
            let (mut sweep, state) = driver.sweep(demand, Some(image))?;
            sweep.each(state.row_source(), |rows, samples| ranges.add(stream, rows, samples))?;
            ranges.finish(stream, kind, channels)
        })
    }

    /// `watch` is told the share of the voxels that have been filtered.
    pub fn filter_means(
        &mut self,
        image: &mut Input<'_>,
        scales: &[f64],
        watch: &mut dyn FnMut(f64) -> ControlFlow<()>,
    ) -> Result<FilterMeans> {
        let (stream, regions) = self.basics();
        let header @ Header { channels, missing, .. } = self.header(image)?;
        let filters = &filters_for(stream, &self.state.task, image, scales)?;
        if regions == 0 {
            return Ok(FilterMeans(Array4::zeros((FILTERS, 0, scales.len(), channels))));
        }
        let normalisations = &self.normalisations(image, header)?;
        let demand = Demand::Filters(header, filters.size);
        let mut told = 0.0;
        let mut report = |share: f64| {
            // The work may begin again.
            told = share.max(told);
            let cancelled = || Error::new(ErrorKind::Cancelled, "the filters were cancelled");
            watch(told).continue_value().ok_or_else(cancelled)
        };
        self.step(demand, |driver| {
            let tables = driver.runtime.lease(|arena| FilterTables::new(arena, filters.size, regions, channels))?;
            tables.start(stream, filters)?;
            let (mut sweep, state) = driver.sweep(demand, Some(image))?;
            let task = &state.task;
            let scratch = sweep.tile_scratch()?;
            for knows_peaks in [false, true] {
                let pass = FilterPass { stream, task, filters, normalisations, knows_peaks };
                let mut done = 0;
                tables.clear_sums(stream)?;
                sweep.each(state.row_source(), |rows, samples| {
                    for tile in filters.size.tiles(task, rows.core) {
                        tables.add(&pass, &scratch, Slab { rows, samples, missing }, tile)?;
                        done += tile.core.voxels();
                        report(done as f64 / task.voxels() as f64)?;
                    }
                    Ok(())
                })?;
                if !tables.has_overflowed(stream)? {
                    break;
                }
            }
            drop(scratch);
            drop(sweep);
            let describe = |arena: &mut Arena| FilterTables::means(arena, filters.size, regions, channels);
            driver.finish(demand, describe, |&means, _| tables.finish(stream, filters, normalisations, means))
        })
    }
}
