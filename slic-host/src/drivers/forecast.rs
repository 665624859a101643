//! Says how a job would run. It makes the choices that the drivers make, and stops before they read.

use super::slabs::sizing::{Sizer, Sizes, Supplies};
use super::slabs::spool::MOST_PASSES;
use super::{Request, Resources, frames};
use crate::plan::{Ending, Recipe, Seeds, Stack, Task};
use crate::runtime::{Budget, Runtime, Stream};
use crate::stages::survey::Pass;
use crate::transfer::Delivery;
use crate::{JobPlan, Result};

/// `sink_memory` is `None` for labels that go to a host array.
pub(crate) fn forecast(
    runtime: &Runtime,
    resources: &Resources,
    request: &Request<'_>,
    sink_memory: Option<u64>,
) -> Result<JobPlan> {
    match Stack::of(request.options, request.image.shape())? {
        Some(stack) => frames::forecast(runtime, resources, (request, &stack), sink_memory),
        None => of_one_image(runtime, resources, request, sink_memory),
    }
}

pub(super) fn of_one_image(
    runtime: &Runtime,
    resources: &Resources,
    request: &Request<'_>,
    sink_memory: Option<u64>,
) -> Result<JobPlan> {
    let Runtime { stream, pool, .. } = runtime;
    let task = request.task()?;
    let layout = task.layout(None)?;
    let delivery = delivery(stream, &task, sink_memory).beside(resources.reserved);
    let supplies = Supplies::new(stream, &task, request, delivery);
    let sizer = Sizer::new(stream, &task, &layout, supplies);

    // No job fits in nothing, and the refusal has the figure.
    let least_limit = match sizer.check(Budget::Limit(0)) {
        Ok(()) => 0,
        Err(error) => error.least_limit().ok_or(error)?,
    };
    let budget = pool.budget(stream, resources.memory_limit, sizer.whole_bytes())?;
    let (sizes, refusal) = match sizer.prepare(pool, budget) {
        Ok(sizes) => (sizes, None),
        Err(refusal) => (sizer.prepare(pool, Budget::Limit(least_limit))?, Some(refusal)),
    };
    let depth = task.geometry.shape[0];
    let slabs = if sizes.is_whole(&task.geometry) { 1 } else { depth.div_ceil(sizes.slab).max(2) };
    let is_held = supplies.image.ring_plane_bytes() == 0 || sizes.holding.ring >= depth || sizes.holding.cache;
    let passes = if is_held { 1 } else { streamed_passes(&task, sizes) };
    Ok(JobPlan { device: stream.device(), least_limit, bytes: pool.planned(), passes, slabs, refusal })
}

fn delivery(stream: &Stream, task: &Task<'_>, sink_memory: Option<u64>) -> Delivery {
    let plane_bytes = task.geometry.plane() as usize * size_of::<u32>();
    match sink_memory {
        Some(bytes) => Delivery::to_sink(stream, task.geometry.shape[0], plane_bytes, bytes),
        None => Delivery::to_host(stream),
    }
}

/// The passes over an input that is not held, if it has none of the samples that only its description calls missing.
fn streamed_passes(task: &Task<'_>, sizes: Sizes) -> u32 {
    let as_given = task.as_given();
    let task = as_given.as_ref().unwrap_or(task);
    let Recipe { looks: _, seeds, clustering, connection: _, ending, reads_centres: _ } = task.recipe();
    let seeding = match seeds {
        Seeds::Mask => u32::from(task.absence.is_some()),
        Seeds::Lattice | Seeds::Given => 0,
    };
    let waves: usize = clustering.iter().map(|&run| sizes.waves(run, task)).sum();
    let passes = Pass::count(task) + seeding + waves as u32;
    match ending {
        Ending::Deliver | Ending::Settle => passes,
        // Refinement reads once more at least, and then saves the features.
        Ending::Refine => (passes + 1).max(MOST_PASSES - 1),
    }
}
