//! Jobs as graphs of pure tasks, for the workers of a cluster. The Python package gives them to Dask.
//!
//! **This module is not stable.** It may change in any release, and so may the bytes that its tasks exchange.
//!
//! Whoever runs a [`BlockJob`] takes its [passes](BlockJob::passes), and [runs](BlockJob::run) each task once the tasks
//! that it [needs](Needs) have run. A task may run anywhere and more than once, on a job made from the same arguments.

use std::ops::Range;

pub use super::worker::Worker;
use crate::drivers::blocks::{self, Graph, RegionJob};
pub use crate::drivers::blocks::{
    Address, Given, Measure, Measured, Needs, Outcome, Part, PartView, PassInfo, Ticket, Usage,
};
use crate::plan::Selection;
use crate::regions::RegionOptions;
use crate::{DType, Description, Engine, Error, Options, Result};

/// An array's shape and type.
pub type Header<'a> = (&'a [usize], DType);

/// A job over blocks. Its arrays have one frame, and any channels last.
pub struct BlockJob {
    graph: Graph,
    regions: Option<RegionJob>,
}

impl BlockJob {
    /// A segmentation, whose arrays are the image and any mask. The tasks of its last pass make the labels.
    ///
    /// `chunks` has the lengths of the image's chunks along each spatial axis, which do not change the labels.
    pub fn segment(
        options: &Options,
        image: Header<'_>,
        mask: Option<Header<'_>>,
        chunks: &[Vec<usize>],
    ) -> Result<Self> {
        let options = &options.complete(image.0, None)?.options;
        Ok(Self { graph: blocks::segmentation(options, image, mask, chunks)?, regions: None })
    }

    /// A measure of regions, whose arrays are the labels and any image. Its last task makes the part for
    /// [`BlockJob::measured`].
    pub fn regions(
        options: &RegionOptions,
        labels: Header<'_>,
        measure: Measure,
        chunks: &[Vec<usize>],
    ) -> Result<Self> {
        Self::described_regions(options, labels, None, measure, chunks)
    }

    /// Does what [`regions`](Self::regions) does, for one frame of labels that have a description.
    pub fn described_regions(
        options: &RegionOptions,
        labels: Header<'_>,
        description: Option<&Description>,
        measure: Measure,
        chunks: &[Vec<usize>],
    ) -> Result<Self> {
        let job = RegionJob::new(options, labels, description, measure)?;
        Ok(Self { graph: job.graph(chunks)?, regions: Some(job) })
    }

    /// The blocks' lengths along each spatial axis. They are the chunks, unless those are too small or too large.
    pub fn chunks(&self) -> Vec<Vec<usize>> {
        self.graph.grid.chunks()
    }

    /// The passes. A task needs only tasks of earlier ones.
    pub fn passes(&self) -> impl Iterator<Item = PassInfo> {
        self.graph.passes()
    }

    /// What one task needs, if there is such a task.
    pub fn needs(&self, pass: usize, task: usize) -> Option<Needs> {
        self.graph.needs_of(pass, task)
    }

    /// Runs one task.
    pub fn run(&self, worker: &Worker, pass: usize, task: usize, given: Given<'_>) -> Result<Outcome> {
        worker.run(&self.graph, (pass, task), given)
    }

    /// The regions' ids, and what was found of them.
    pub fn measured(&self, engine: &mut Engine, part: &[u8]) -> Result<(Vec<u64>, Measured)> {
        self.regions.as_ref().ok_or_else(|| Error::input("the job measures no regions"))?.finish(engine.runtime(), part)
    }
}

/// How some options read an array. It says how to make of that the arrays of a [`BlockJob`].
#[derive(Clone, Debug)]
pub struct Arrangement {
    /// What is kept along each axis.
    pub ranges: Vec<Range<usize>>,
    /// The channels that are chosen from those, unless it is all of them in order.
    pub picks: Option<Vec<usize>>,
    /// What is kept of the mask, which has the axis of frames or lacks it.
    pub mask_ranges: Option<Vec<Range<usize>>>,
    /// The axis of channels.
    pub channel_axis: Option<usize>,
    /// The axis of frames.
    pub frame_axis: Option<usize>,
    /// The options of [`BlockJob::segment`] for one frame of the part.
    pub options: Options,
}

impl Arrangement {
    /// That of an image and a mask of these shapes. For an image that has a description, [complete](Options::complete)
    /// the options first.
    pub fn new(options: &Options, image: &[usize], mask: Option<&[usize]>) -> Result<Self> {
        let selection = Selection::new(&options.complete(image, None)?.options, image)?;
        let mask_ranges = mask.map(|mask| selection.of_mask(mask)).transpose()?;
        let Selection { ranges, picks, channel_axis, frame_axis, options, .. } = selection;
        let options = options.frames(None).channel_axis(channel_axis.map(|_| -1));
        Ok(Self { ranges, picks, mask_ranges, channel_axis, frame_axis, options })
    }
}
