//! The loops of the steps that follow the index.

use ndarray::{Array2, Array3};
use slic_kernels::regions::majority::LOWEST;
use slic_kernels::regions::shape::MomentTable;

use super::sizing::{Demand, Header, Painting};
use super::{Driver, State};
use crate::runtime::{Arena, Stream, Strided};
use crate::stages::regions::adjacency::{EdgeScratch, PairSet, first_slots};
use crate::stages::regions::axes::AxesScratch;
use crate::stages::regions::contrast::ContrastSums;
use crate::stages::regions::intensities::{IntensityScratch, IntensitySums};
use crate::stages::regions::key_set::HasSet;
use crate::stages::regions::majority::MarkSet;
use crate::stages::regions::paint::Palette;
use crate::stages::regions::shapes::{MomentSums, ShapeScratch};
use crate::stages::regions::surfaces::FaceSums;
use crate::stages::regions::texture::{HistogramSums, check_bins};
use crate::transfer::Store;
use crate::values::regions::{Adjacency, Contrasts, Majority, PrincipalAxes, Shapes, Surfaces};
use crate::{Error, Input, Result};

impl Demand {
    pub fn histograms(image: Header, bins: usize) -> Result<Self> {
        Ok(Self::Histograms(image, check_bins(bins)?))
    }

    pub fn majority(scribbles: Header) -> Result<Self> {
        match scribbles.channels {
            1 => Ok(Self::Majority(scribbles)),
            channels => Err(Error::input(format!("the scribbles have {channels} channels, but must have one"))),
        }
    }
}

impl<'a> Driver<'a, '_> {
    /// The stream, and the number of regions.
    pub(super) fn basics(&self) -> (&'a Stream, usize) {
        (&self.runtime.stream, self.state.ids.of_row.len())
    }

    pub(super) fn header(&self, image: &Input<'_>) -> Result<Header> {
        Header::new(&self.runtime.stream, &self.state.task, image)
    }

    fn moments(&mut self) -> Result<MomentTable> {
        let (stream, regions) = self.basics();
        if let Some(moments) = &self.state.moments {
            return Ok(moments.0);
        }
        let sums = self.runtime.lease(|arena| MomentSums::new(arena, &self.state.task, regions))?;
        sums.clear(stream)?;
        let (mut sweep, state) = self.sweep(Demand::Shapes, None)?;
        sweep.each(state.row_source(), |rows, _| sums.add(stream, rows))?;
        drop(sweep);
        Ok(self.state.moments.insert(sums).0)
    }

    pub fn shapes(&mut self) -> Result<Shapes> {
        let ((stream, regions), axes) = (self.basics(), self.state.task.axes);
        self.step(Demand::Shapes, |driver| {
            let (moments, describe) = (driver.moments()?, |arena: &mut Arena| ShapeScratch::new(arena, regions, axes));
            driver.finish(Demand::Shapes, describe, |scratch, _| scratch.finish(stream, moments, axes))
        })
    }

    pub fn surfaces(&mut self) -> Result<Surfaces> {
        let (stream, regions) = self.basics();
        self.step(Demand::Surfaces, |driver| {
            let sums = driver.runtime.lease(|arena| FaceSums::new(arena, regions))?;
            sums.clear(stream)?;
            let (mut sweep, state) = driver.sweep(Demand::Surfaces, None)?;
            sweep.each(state.row_source(), |rows, _| sums.add(stream, rows))?;
            drop(sweep);
            driver.finish(Demand::Surfaces, |_| (), |(), state| sums.finish(stream, &state.task))
        })
    }

    pub fn principal_axes(&mut self) -> Result<PrincipalAxes> {
        let ((stream, regions), axes) = (self.basics(), self.state.task.axes);
        self.step(Demand::Axes, |driver| {
            let (moments, describe) = (driver.moments()?, |arena: &mut Arena| AxesScratch::new(arena, regions));
            driver.finish(Demand::Axes, describe, |scratch, _| scratch.finish(stream, moments, axes))
        })
    }

    pub fn adjacency(&mut self) -> Result<Adjacency> {
        let stream = &self.runtime.stream;
        self.with_pairs(|scratch, pairs, state| scratch.finish(stream, &state.task, pairs, &state.ids.frame_offsets))
    }

    /// Finds the pairs of regions that touch, and lets `make` have their set.
    pub(super) fn with_pairs<T>(&mut self, make: impl Fn(&EdgeScratch, &PairSet, &State) -> Result<T>) -> Result<T> {
        let ((stream, regions), demand, task) = (self.basics(), Demand::Adjacency, &self.state.task.clone());
        self.step(demand, |driver| {
            let describe = |arena: &mut Arena, size| PairSet::new(arena, task, regions, size);
            let pairs = driver.collect(demand, first_slots(task, regions), describe, |driver, pairs| {
                let (mut sweep, state) = driver.sweep(demand, None)?;
                sweep.each_while(state.row_source(), |rows, _| {
                    pairs.add(stream, rows)?;
                    pairs.set().is_full(stream).map(|full| !full)
                })
            })?;
            let edges = *driver.state.counts.pairs.insert(pairs.count_edges(stream)?);
            let describe = |arena: &mut Arena| EdgeScratch::new(arena, edges);
            driver.finish(demand, describe, |scratch, state| make(scratch, &pairs, state))
        })
    }

    /// The regions' means are taken in the same passes as the faces.
    pub fn contrasts(&mut self, graph: &Adjacency, image: &mut Input<'_>) -> Result<Contrasts> {
        let ((stream, regions), header @ Header { kind, channels, .. }) = (self.basics(), self.header(image)?);
        let (demand, cells, counts) = (Demand::Contrasts(header), regions * channels, [regions, graph.contacts.len()]);
        self.step(demand, |driver| {
            let sums = driver.runtime.lease(|arena| IntensitySums::new(arena, &driver.state.task, kind, cells))?;
            let edges = driver.runtime.lease(|a| ContrastSums::new(a, &driver.state.task, kind, channels, counts))?;
            sums.clear(stream)?;
            edges.start(stream, graph)?;
            let ((mut sweep, state), peaks) = (driver.sweep(demand, Some(image))?, edges.needs_peaks());
            sweep.each(state.row_source(), |rows, samples| {
                sums.add_samples(stream, rows, samples)?;
                if peaks { edges.add_peaks(stream, rows, samples) } else { edges.add_faces(stream, rows, samples) }
            })?;
            let levels = sums.needs_levels(stream)?;
            if levels || peaks {
                sweep.each(state.row_source(), |rows, samples| {
                    levels.then(|| sums.add_levels(stream, rows, samples)).transpose()?;
                    peaks.then(|| edges.add_faces(stream, rows, samples)).transpose().map(drop)
                })?;
            }
            drop(sweep);
            let describe = |arena: &mut Arena| IntensityScratch::new(arena, cells);
            driver.finish(demand, describe, |scratch, _| {
                edges.finish(stream, scratch.summarise(stream, &sums)?, !header.missing.is_none())
            })
        })
    }

    /// The first so many statistics of each region and channel.
    pub fn intensities(&mut self, image: &mut Input<'_>, statistics: usize) -> Result<Array3<f64>> {
        let ((stream, regions), channels) = (self.basics(), self.header(image)?.channels);
        self.with_intensities(image, |scratch, sums| scratch.finish(stream, sums, [statistics, regions, channels]))
    }

    /// Sums an image over each region, and lets `make` have the sums.
    pub(super) fn with_intensities<T>(
        &mut self,
        image: &mut Input<'_>,
        make: impl Fn(&IntensityScratch, &IntensitySums) -> Result<T>,
    ) -> Result<T> {
        let ((stream, regions), header @ Header { kind, channels, .. }) = (self.basics(), self.header(image)?);
        let (demand, cells) = (Demand::Intensities(header), regions * channels);
        self.step(demand, |driver| {
            let sums = driver.runtime.lease(|arena| IntensitySums::new(arena, &driver.state.task, kind, cells))?;
            sums.clear(stream)?;
            let (mut sweep, state) = driver.sweep(demand, Some(image))?;
            sweep.each(state.row_source(), |rows, samples| sums.add_samples(stream, rows, samples))?;
            if sums.needs_levels(stream)? {
                sweep.each(state.row_source(), |rows, samples| sums.add_levels(stream, rows, samples))?;
            }
            drop(sweep);
            let describe = |arena: &mut Arena| IntensityScratch::new(arena, cells);
            driver.finish(demand, describe, |scratch, _| make(scratch, &sums))
        })
    }

    pub fn histograms(&mut self, image: &mut Input<'_>, bins: usize) -> Result<Array2<f64>> {
        let ((stream, regions), header @ Header { kind, .. }) = (self.basics(), self.header(image)?);
        let demand = Demand::histograms(header, bins)?;
        if regions == 0 {
            return Ok(Array2::zeros((0, bins)));
        }
        self.step(demand, |driver| {
            let sums = driver.runtime.lease(|a| HistogramSums::new(a, &driver.state.task, kind, regions, bins))?;
            sums.clear(stream)?;
            let (mut sweep, state) = driver.sweep(demand, Some(image))?;
            if sums.needs_peaks() {
                sweep.each(state.row_source(), |rows, samples| sums.add_peaks(stream, rows, samples))?;
            }
            sweep.each(state.row_source(), |rows, samples| sums.add_gradients(stream, rows, samples))?;
            drop(sweep);
            driver.finish(demand, |_| (), |(), _| sums.finish(stream))
        })
    }

    pub fn majority(&mut self, scribbles: &mut Input<'_>) -> Result<Majority> {
        self.majority_of(scribbles, "scribbles", LOWEST)
    }

    /// The same for an image that errors call `what`, and whose values should not be under `lowest`.
    pub(super) fn majority_of(&mut self, scribbles: &mut Input<'_>, what: &str, lowest: i64) -> Result<Majority> {
        let (stream, regions) = self.basics();
        let header = self.header(scribbles)?;
        let demand = Demand::majority(header)?;
        self.step(demand, |driver| {
            let describe = |arena: &mut Arena, size| MarkSet::new(arena, regions, size);
            let marks = driver.collect(demand, 2 * regions, describe, |driver, marks| {
                let (mut sweep, state) = driver.sweep(demand, Some(scribbles))?;
                sweep.each_while(state.row_source(), |rows, samples| {
                    marks.add(stream, rows, samples, header.missing)?;
                    marks.set().is_full(stream).map(|full| !full)
                })
            })?;
            driver.state.counts.marks = Some(marks.set().count(stream)?);
            driver.finish(demand, |_| (), |(), _| marks.finish(stream, what, lowest))
        })
    }

    /// Paints the voxels in the kernels' order, with the background's values and those of the rows.
    pub fn paint(&mut self, painting: Painting, values: [&Strided<'_>; 2], canvas: Store<'_, u8>) -> Result<()> {
        let ((stream, regions), runtime, demand) = (self.basics(), self.runtime, Demand::Paint(painting));
        let (Painting { delivery, dtype, channels }, mut canvas) = (painting, Some(canvas));
        self.step(demand, |driver| {
            let elsewhere = driver.sizer().beside_painting(demand, painting);
            let _counted = runtime.lease(|arena| arena.count_host(elsewhere.host))?;
            let palette = runtime.lease(|arena| Palette::new(arena, regions, dtype, channels))?;
            palette.fill(stream, values[0], values[1])?;
            let (mut sweep, state) = driver.sweep(demand, None)?;
            let mut easel = sweep.easel(canvas.take().expect("a painting has one attempt"), delivery)?;
            sweep.each(state.row_source(), |rows, _| {
                let len = rows.of_voxel.len() * painting.voxel_bytes();
                easel.paint(len, |bytes| palette.paint(stream, rows.of_voxel, bytes))
            })?;
            easel.finish()
        })
    }
}
