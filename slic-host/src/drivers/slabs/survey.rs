//! The passes that come before the iterations.

use slic_kernels::geometry::Area;
use slic_kernels::range::Population;

use super::feed::{Feed, Wanted};
use crate::Result;
use crate::plan::{Block, Look, Seeds, Task};
use crate::runtime::Arena;
use crate::stages::Context;
use crate::stages::facts::Facts;
use crate::stages::mask::{Sighting, SightingScratch};
use crate::stages::mask_seeds::{CensusScratch, MaskCensus};
use crate::stages::poll::{PollScratch, Statistics};
use crate::stages::survey::{Next, Pass, SurveyScratch};

/// What the looks of a recipe add up.
pub(in crate::drivers) struct LookScratch {
    /// One for each of the task's ranges.
    pub ranges: Vec<SurveyScratch>,
    pub sighting: Option<SightingScratch>,
    pub poll: Option<PollScratch>,
}

impl LookScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>) -> Self {
        let mut scratch = Self { ranges: Vec::new(), sighting: None, poll: None };
        for look in task.recipe().looks.iter() {
            match look {
                Look::Extremes => scratch.ranges = SurveyScratch::each(arena, task),
                // The scratch of the extremes has room for these.
                Look::Mask | Look::Percentiles => (),
                Look::NoData => scratch.sighting = SightingScratch::new(arena, task),
                Look::Poll => scratch.poll = Some(PollScratch::new(arena, task)),
            }
        }
        scratch
    }

    /// Starts the first pass.
    pub fn begin(&self, context: Context<'_>) -> Result<()> {
        for range in &self.ranges {
            Pass::Extremes.begin(context, range)?;
        }
        if let Some(sighting) = &self.sighting {
            sighting.begin(context)?;
        }
        self.poll.as_ref().map_or(Ok(()), |poll| poll.begin(context))
    }

    /// Adds a slab to the first pass.
    pub fn add(&self, context: Context<'_>, area: Area, samples: Population) -> Result<()> {
        if let Some(sighting) = &self.sighting {
            sighting.add(context, samples)?;
        }
        if let Some(poll) = &self.poll {
            poll.add(context, Block { core: area, held: area }, samples)?;
        }
        self.ranges.iter().try_for_each(|range| Pass::Extremes.add(context, range, area, samples))
    }
}

/// Looks at the samples.
///
/// The context's task may be another one [as it was given](Task::as_given), which is then `described`. If the first pass
/// meets a sample that only that one masks, there is no result.
pub(super) fn survey(context: Context<'_>, feed: &mut Feed<'_>, described: Option<&Task<'_>>) -> Result<Option<Facts>> {
    let task = context.task;
    let scratch = context.runtime.lease(|arena| LookScratch::new(arena, task))?;
    scratch.begin(context)?;
    feed.each(context, Wanted::Samples, |area, samples| scratch.add(context, area, samples))?;

    let sightings = scratch.sighting.as_ref().map(|sighting| sighting.end(context)).transpose()?;
    let sighting = sightings.map(|sightings| sightings[0]);
    if described.is_some() && task.options.missing.described.is_some() && sighting == Some(Sighting::Present) {
        return Ok(None);
    }
    let masks_nan = described.and_then(|task| task.absence).is_some_and(|absence| absence.nan);

    // Channels take equally many passes, unless one of them ends in an error. So they finish in order.
    let mut passes = Vec::from_iter(scratch.ranges.iter().map(|range| (Pass::Extremes, range)));
    let mut surveys = Vec::new();
    loop {
        for (pass, range) in std::mem::take(&mut passes) {
            match pass.end(context, range)? {
                Next::Pass(Pass::NonFinite) if masks_nan => return Ok(None),
                Next::Pass(next) => passes.push((next, range)),
                Next::Done(survey) => surveys.push(survey),
            }
        }
        if passes.is_empty() {
            break;
        }
        passes.iter().try_for_each(|(pass, range)| pass.begin(context, range))?;
        feed.each(context, Wanted::Samples, |area, samples| {
            passes.iter().try_for_each(|(pass, range)| pass.add(context, range, area, samples))
        })?;
    }

    let polled = scratch.poll.as_ref().map(|poll| poll.select(context)).transpose()?;
    let statistics = polled.as_ref().and_then(|found| Statistics::of_frames(task, found).next());
    Ok(Some(Facts { sighting, ..Facts::new(task, &surveys, statistics) }))
}

/// Fast mode's seeds of a mask. A job that is seeded otherwise has none.
pub(super) fn mask_seeds(context: Context<'_>, feed: &mut Feed<'_>, facts: &Facts) -> Result<Vec<[u32; 3]>> {
    match context.task.recipe().seeds {
        Seeds::Lattice | Seeds::Given => return Ok(Vec::new()),
        Seeds::Mask => (),
    }
    let plan = context.plan();
    let largest_slab = context.task.geometry.slab(0..feed.sizes().slab).dims;
    let scratch = context.runtime.lease(|arena| CensusScratch::new(arena, plan, largest_slab))?;
    let mut census = MaskCensus::new(plan);
    feed.each(context, Wanted::MaskOnly, |area, voxels| census.add(context, &scratch, area, voxels.mask))?;
    census.seeds(plan, facts.inside)
}
