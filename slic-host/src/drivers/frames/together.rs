//! Segments a group of frames with one launch of each kernel. This file looks at their samples, and
//! [`surveyed`](super::surveyed) does the rest.
//!
//! Every launch takes all the group's frames. One that has no use for it, because it is bad or belongs to another task,
//! goes along with another frame's facts, and nobody reads its labels.

use rayon::prelude::*;
use slic_kernels::Buf;
use slic_kernels::copy::CopyFrames;
use slic_kernels::layouts::OwnLayout;
use slic_kernels::range::Population;
use slic_kernels::samples::Samples;

use super::groups::Group;
use super::surveyed::Surveyed;
use crate::drivers::slabs::survey::LookScratch;
use crate::plan::{Layout, Task};
use crate::runtime::{Arena, Footprint, Lease, Runtime, Stream};
use crate::stages::facts::Facts;
use crate::stages::mask::{MaskScratch, Sighting};
use crate::stages::poll::Statistics;
use crate::stages::{Context, Monitor};
use crate::{Result, Summary};

/// The facts of fewer frames take less time than waking a thread does.
const FRAMES_FOR_A_THREAD: usize = 512;

/// Whether frames that each have this task can share launches. A tracked one must wait for the one before.
pub(crate) fn shares_launches(stream: &Stream, task: &Task<'_>) -> bool {
    stream.has_grid() && !task.options.track
}

/// What a frame needs beside the scratch of a job of its own.
pub(super) fn footprint(task: &Task<'_>) -> Footprint {
    Footprint::of(|arena| task.as_given().map(|_| SpareLabels::new(arena, task)))
        + Footprint::of(|arena| LayoutScratch::new(arena, task.masked))
}

/// The labels of the frames that have missing samples, in a group where others have none.
struct SpareLabels {
    labels: Buf<u32>,
    is_chosen: Buf<u8>,
}

impl SpareLabels {
    fn new(arena: &mut Arena, task: &Task<'_>) -> Self {
        Self { labels: arena.buffer(task.geometry.voxels() as usize), is_chosen: arena.buffer(1) }
    }
}

struct LayoutScratch(Buf<OwnLayout>);

impl LayoutScratch {
    fn new(arena: &mut Arena, is_needed: bool) -> Self {
        Self(arena.buffer_if(is_needed, 1))
    }
}

/// Each frame's summary, or `None` for one whose own job ends in an error.
pub(super) fn segment(
    runtime: &Runtime,
    monitor: &Monitor<'_>,
    described: &Task<'_>,
    group: Group,
) -> Result<Vec<Option<Summary>>> {
    let runtime = &runtime.for_frames(group.frames);
    let labels = group.labels.first_of(group.frames);
    let Some(as_given) = &described.as_given() else {
        return Attempt::survey(runtime, monitor, described, group)?.run(labels);
    };

    // As in a job of its own, a frame is masked only if it has a sample that its description calls missing.
    let mut first = Attempt::survey(runtime, monitor, as_given, group)?;
    if described.options.missing.described.is_some() {
        for facts in &mut first.facts {
            facts.take_if(|facts| facts.sighting == Some(Sighting::Present));
        }
    }
    let mut summaries = first.run(labels)?;
    if summaries.iter().all(Option::is_some) {
        return Ok(summaries);
    }

    let mut second = Attempt::survey(runtime, monitor, described, group)?;
    if summaries.iter().all(Option::is_none) {
        return second.run(labels);
    }
    for (facts, summary) in second.facts.iter_mut().zip(&summaries) {
        facts.take_if(|_| summary.is_some());
    }
    let spare = runtime.lease(|arena| SpareLabels::new(arena, described))?;
    let masked = second.run(spare.labels)?;
    let chosen = Vec::from_iter(masked.iter().map(|summary| u8::from(summary.is_some())));
    runtime.stream.bus().write_frames(&chosen, spare.is_chosen)?;
    runtime.stream.map(CopyFrames { source: spare.labels, target: labels, is_chosen: spare.is_chosen })?;
    for (summary, masked) in summaries.iter_mut().zip(masked).filter(|(_, masked)| masked.is_some()) {
        *summary = masked;
    }
    Ok(summaries)
}

/// A group under one task.
struct Attempt<'a> {
    runtime: &'a Runtime,
    monitor: &'a Monitor<'a>,
    task: &'a Task<'a>,
    /// The first frame's.
    voxels: Population,
    has_own_masks: bool,
    /// Those of each frame that is to be segmented.
    facts: Vec<Option<Facts>>,
    _mask: Lease<MaskScratch>,
}

impl<'a> Attempt<'a> {
    fn survey(runtime: &'a Runtime, monitor: &'a Monitor<'a>, task: &'a Task<'a>, group: Group) -> Result<Self> {
        let voxels = task.geometry.voxels() as usize;
        let first_frame = |all: Samples| Samples { bytes: all.bytes.first_of(group.frames), ..all };
        let samples = first_frame(group.image);
        let given = match group.mask {
            Some(mask) if group.shares_mask => Some(Samples { bytes: mask.bytes.shared(), ..mask }),
            mask => mask.map(first_frame),
        };
        let scratch = runtime.lease(|arena| MaskScratch::new(arena, task, voxels))?;
        let mask = scratch.merge(&runtime.stream, task, (samples, given), voxels)?;
        let voxels = Population { samples, mask, voxels };
        let has_own_masks = group.frames > 1 && (task.absence.is_some() || given.is_some() && !group.shares_mask);
        let facts = facts(Context::new(runtime, task, &task.layout(None)?, monitor), voxels)?;
        Ok(Self { runtime, monitor, task, voxels, has_own_masks, facts, _mask: scratch })
    }

    /// The layout that has room for all frames, and each frame's own if they differ. A frame that can have none loses
    /// its facts, and there is no result if no frame is left.
    fn lay_out(&mut self) -> Option<(Layout, Vec<Layout>)> {
        let task = self.task;
        let layout = |facts: &Option<Facts>| task.layout(Some(facts.as_ref()?.inside)).ok();
        if !self.has_own_masks {
            return Some((layout(self.facts.iter().find(|facts| facts.is_some())?)?, Vec::new()));
        }
        let layouts: Vec<_> = self.runtime.stream.cpu.install(|| self.facts.par_iter().map(layout).collect());
        for (facts, layout) in self.facts.iter_mut().zip(&layouts) {
            facts.take_if(|_| layout.is_none());
        }
        let inside = |&frame: &usize| self.facts[frame].as_ref().map(|facts| facts.inside);
        let fullest = layouts[(0..layouts.len()).max_by_key(inside)?].clone()?;
        let own = Vec::from_iter(layouts.into_iter().map(|layout| layout.unwrap_or_else(|| fullest.clone())));
        Some((fullest.with_room_for(&own), own))
    }

    fn run(mut self, labels: Buf<u32>) -> Result<Vec<Option<Summary>>> {
        let Some((layout, own_layouts)) = self.lay_out() else { return Ok(vec![None; self.facts.len()]) };
        let scratch = self.runtime.lease(|arena| LayoutScratch::new(arena, self.has_own_masks))?;
        let runtime = self.runtime.with_layouts(scratch.0);
        let context = Context { own_layouts: &own_layouts, ..Context::new(&runtime, self.task, &layout, self.monitor) };
        Surveyed::new(context, self.voxels, labels, &self.facts).run()
    }
}

/// The facts of each frame that has any.
fn facts(context: Context<'_>, voxels: Population) -> Result<Vec<Option<Facts>>> {
    let Context { runtime, stream, task, .. } = context;
    let scratch = runtime.lease(|arena| LookScratch::new(arena, task))?;
    scratch.begin(context)?;
    scratch.add(context, task.geometry.slab(task.geometry.planes()), voxels)?;
    let polled = scratch.poll.as_ref().map_or(Ok(Vec::new()), |poll| poll.select(context))?;
    let sightings = scratch.sighting.as_ref().map_or(Ok(Vec::new()), |sighting| sighting.end(context))?;
    let ranges = scratch.ranges.iter().map(|range| range.finish_frames(context, voxels)).collect::<Result<Vec<_>>>()?;

    let statistics = Vec::from_iter(Statistics::of_frames(task, &polled));
    let of_frame = |surveys: &mut Vec<_>, frame: usize| {
        surveys.clear();
        for range in &ranges {
            surveys.push(range[frame]?);
        }
        let sighting = sightings.get(frame).copied();
        Some(Facts { sighting, ..Facts::new(task, surveys, statistics.get(frame).copied()) })
    };
    // The device has nothing to do until these are known.
    let frames = (0..stream.frames() as usize).into_par_iter().with_min_len(FRAMES_FOR_A_THREAD);
    Ok(stream.cpu.install(|| frames.map_init(Vec::new, of_frame).collect()))
}
