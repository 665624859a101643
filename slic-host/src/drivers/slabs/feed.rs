//! Gives the stages slabs of the image, with their masks and features.
//!
//! What was made last is kept, so a job whose one slab is the whole image makes everything once.

use std::ops::Range;

use slic_kernels::Buf;
use slic_kernels::features::{Features, Scaling};
use slic_kernels::geometry::Area;
use slic_kernels::range::Population;
use slic_kernels::samples::Samples;

use super::sizing::{Sizes, Supplies};
use crate::plan::{Block, Task};
use crate::runtime::{Lease, Runtime};
use crate::stages::Context;
use crate::stages::features::{FeatureMaker, Prepared};
use crate::stages::mask::MaskScratch;
use crate::transfer::Reader;
use crate::{Input, Result, Stage};

/// Cuts planes into slabs of at most `depth`.
pub(in crate::drivers) fn slabs(planes: Range<u32>, depth: u32) -> impl Iterator<Item = Range<u32>> {
    planes.clone().step_by(depth as usize).map(move |first| first..planes.end.min(first + depth))
}

/// What a pass looks at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Samples,
    /// The samples need not be there.
    MaskOnly,
}

/// The image and its mask.
pub(super) struct Feed<'a> {
    runtime: &'a Runtime,
    task: &'a Task<'a>,
    pub image: Reader<'a>,
    mask: Option<Reader<'a>>,
    sizes: Sizes,
    merged: Option<Lease<MaskScratch>>,
    last: Option<(Range<u32>, Wanted, Population)>,
}

impl<'a> Feed<'a> {
    pub fn new(
        runtime: &'a Runtime,
        task: &'a Task<'a>,
        (image, mask): (&'a mut Input<'_>, Option<&'a mut Input<'_>>),
        supplies: Supplies,
        sizes: Sizes,
    ) -> Result<Self> {
        let image = Reader::new(runtime, image, supplies.image)?;
        let mask = mask.zip(supplies.mask).map(|(mask, supply)| Reader::new(runtime, mask, supply)).transpose()?;
        let mut feed = Self { runtime, task, image, mask, sizes, merged: None, last: None };
        feed.resize(sizes).map(|()| feed)
    }

    pub fn sizes(&self) -> Sizes {
        self.sizes
    }

    /// Masks what another task on the same arrays does, from now on.
    pub fn mask_for(&mut self, task: &'a Task<'a>) -> Result<()> {
        self.task = task;
        self.merged = None;
        self.resize(self.sizes)
    }

    pub fn resize(&mut self, sizes: Sizes) -> Result<()> {
        if self.merged.is_some() && sizes == self.sizes {
            return Ok(());
        }
        (self.merged, self.last, self.sizes) = (None, None, sizes);
        let mut readers: Vec<_> = std::iter::once(&mut self.image).chain(&mut self.mask).collect();
        readers.iter_mut().try_for_each(|reader| reader.make_way(sizes.holding))?;
        readers.iter_mut().try_for_each(|reader| reader.hold(sizes.holding))?;
        let voxels = sizes.span_voxels(&self.task.geometry);
        self.merged = Some(self.runtime.lease(|arena| MaskScratch::new(arena, self.task, voxels))?);
        Ok(())
    }

    fn needs_samples(&self, wanted: Wanted) -> bool {
        wanted == Wanted::Samples || self.task.absence.is_some()
    }

    fn bring(&mut self, context: Context<'_>, planes: Range<u32>, wanted: Wanted) -> Result<()> {
        if self.needs_samples(wanted) {
            self.image.advance(planes.clone())?;
        }
        self.mask.iter_mut().try_for_each(|mask| mask.advance(planes.clone()))?;
        context.monitor.spent(Stage::Upload)
    }

    fn population(&mut self, planes: Range<u32>, wanted: Wanted) -> Result<Population> {
        match &self.last {
            Some((same, had, population)) if *same == planes && [wanted, Wanted::Samples].contains(had) => {
                return Ok(*population);
            }
            _ => (),
        }
        let none = Samples { bytes: Buf::EMPTY, kind: self.task.dtype.kind(), channels: 0 };
        let samples = if self.needs_samples(wanted) { self.image.planes(planes.clone())? } else { none };
        let given = self.mask.as_ref().map(|mask| mask.planes(planes.clone())).transpose()?;
        let (voxels, merged) = (self.task.geometry.slab(planes.clone()).voxels(), self.merged.as_deref());
        let mask =
            merged.expect("a feed has its sizes").merge(&self.runtime.stream, self.task, (samples, given), voxels)?;
        Ok(self.last.insert((planes, wanted, Population { samples, mask, voxels })).2)
    }

    /// Shows `visit` every slab once, with no halo.
    pub fn each(
        &mut self,
        context: Context<'_>,
        wanted: Wanted,
        mut visit: impl FnMut(Area, Population) -> Result<()>,
    ) -> Result<()> {
        slabs(self.task.geometry.planes(), self.sizes.slab).try_for_each(|planes| {
            self.bring(context, planes.clone(), wanted)?;
            visit(self.task.geometry.slab(planes.clone()), self.population(planes, wanted)?)
        })
    }
}

pub(super) struct FeatureFeed<'a, 'f, S: Scaling> {
    context: Context<'a>,
    pub feed: Feed<'f>,
    maker: FeatureMaker<'a, S>,
    last: Option<Prepared<S::T>>,
    blurs: bool,
}

impl<'a, 'f, S: Scaling> FeatureFeed<'a, 'f, S> {
    /// The maker has room for the feed's slabs and their halos.
    pub fn new(context: Context<'a>, feed: Feed<'f>, maker: FeatureMaker<'a, S>) -> Self {
        Self { context, feed, last: None, blurs: maker.blurs(), maker }
    }

    /// Gives the features before the blur from now on.
    pub fn sharpen(&mut self) {
        self.last = self.last.filter(|_| !self.blurs);
        self.blurs = false;
    }

    pub fn sizes(&self) -> Sizes {
        self.feed.sizes
    }

    /// Changes what is held. The slabs must stay as deep as they are.
    pub fn resize(&mut self, sizes: Sizes) -> Result<()> {
        self.last = None;
        self.feed.resize(sizes)
    }

    fn block(&self, planes: Range<u32>) -> Block {
        let task = self.context.task;
        Block::new(&task.geometry, task.geometry.slab(planes), if self.blurs { task.blur.halo() } else { [0; 3] })
    }

    /// Brings the samples that the features of these planes need, which fit the ring. Earlier ones may go.
    pub fn bring(&mut self, planes: Range<u32>) -> Result<()> {
        self.feed.bring(self.context, self.block(planes).held.along(0), Wanted::Samples)
    }

    /// The features of a slab that has been brought. They last until the next call.
    pub fn make(&mut self, planes: Range<u32>) -> Result<Prepared<S::T>> {
        let block = self.block(planes);
        if let Some(last) = self.last.filter(|last| last.area == block.core) {
            return Ok(last);
        }
        if let Some(whole) = self.last.filter(|_| self.sizes().streams_labels) {
            return Ok(whole.planes(block.core.along(0)));
        }
        let samples = self.feed.population(block.held.along(0), Wanted::Samples)?;
        let made = match self.blurs {
            true => self.maker.make(block, samples)?,
            false => self.maker.make_sharp(block.core, samples)?,
        };
        Ok(*self.last.insert(made))
    }

    pub fn bring_and_make(&mut self, planes: Range<u32>) -> Result<Prepared<S::T>> {
        self.bring(planes.clone())?;
        self.make(planes)
    }

    /// Room for a slab's features that come from elsewhere.
    pub fn room(&mut self, planes: Range<u32>) -> Features<S::T> {
        self.last = None;
        self.maker.room(0, self.block(planes).core)
    }
}
