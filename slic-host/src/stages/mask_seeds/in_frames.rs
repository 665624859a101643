//! The seeding of the masks of frames that share their launches. One launch takes every census, and the walks run side by
//! side.

use rayon::prelude::*;
use slic_kernels::Buf;
use slic_kernels::samples::Mask;
use slic_kernels::seed::{Census, CensusOfFrames, Occupancy};

use super::{CensusScratch, MaskCensus, all_boxes, box_size};
use crate::plan::Plan;
use crate::stages::Context;
use crate::{Result, Stage};

/// [`CensusOfFrames::boxes`].
struct FrameBoxes(Buf<u32>);

/// The seeds of each of the stream's frames. If those have one layout they have one mask, and the first stands for all.
pub(crate) fn seeds(context: Context<'_>, mask: Mask) -> Result<Vec<Vec<[u32; 3]>>> {
    let masks = context.own_layouts.len().max(1);
    let plans = Vec::from_iter((0..masks).map(|frame| Plan { layout: context.layout_of(frame), ..context.plan() }));
    let mut starts = vec![0];
    let mut words = Vec::new();
    let mut most = 0;
    for (frame, &plan) in plans.iter().enumerate() {
        let boxes = all_boxes(plan).voxels();
        words.extend(box_size(plan).0);
        words.push(starts[frame] as u32);
        starts.push(starts[frame] + boxes);
        most = most.max(boxes);
    }

    let for_masks = context.runtime.for_frames(masks as u32);
    let for_all = context.runtime.for_frames(1);
    let boxes = for_masks.lease(|arena| FrameBoxes(arena.buffer(4)))?;
    let found = for_all.lease(|arena| CensusScratch(arena.buffer(starts[masks])))?;
    for_masks.stream.bus().write_frames(&words, boxes.0)?;
    let geometry = &context.task.geometry;
    let census = Census {
        mask,
        area: geometry.slab(geometry.planes()),
        image: geometry.dims(),
        size: box_size(plans[0]),
        boxes: all_boxes(plans[0]),
        found: found.0,
    };
    for_masks.stream.map(CensusOfFrames { census, boxes: boxes.0, most })?;
    let found = for_all.stream.bus().read(found.0)?;

    let sow = |(&plan, ends): (&Plan<'_>, &[usize])| {
        let found = Vec::from_iter(found[ends[0]..ends[1]].iter().map(|&word| Occupancy(word)));
        let inside: u64 = found.iter().map(|found| u64::from(found.count())).sum();
        let census = MaskCensus { size: box_size(plan), boxes: all_boxes(plan), found };
        if inside == 0 { Ok(Vec::new()) } else { census.seeds(plan, inside) }
    };
    let seeds = context.stream.cpu.install(|| plans.par_iter().zip(starts.par_windows(2)).map(sow).collect());
    context.monitor.advance(Stage::Seed, 0)?;
    seeds
}
