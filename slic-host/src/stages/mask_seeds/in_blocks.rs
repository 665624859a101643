//! The seeding of a mask by blocks that see only their neighbours.
//!
//! The walk is cut into *stretches*, none longer than a block. Where a stretch drops its seeds depends on its own boxes,
//! and on how many of the mask's voxels come before it. So only a count for each stretch is added up over the image.

use serde::{Deserialize, Serialize};
use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::samples::Mask;

use super::{CensusScratch, MaskCensus, all_boxes, box_lengths, box_size, boxes_of, check_count, walk};
use crate::Result;
use crate::plan::{Plan, overlap};
use crate::stages::Context;
use crate::stages::table::Table;

/// What the boxes that meet one block hold of its mask.
#[derive(Serialize, Deserialize)]
pub(crate) struct BlockCensus {
    origin: [u32; 3],
    dims: [u32; 3],
    found: Vec<u32>,
}

/// The stretches that meet a block, in the order of the walk. Each is known by the number of boxes before it.
pub(crate) struct Stretches {
    core: Area,
    list: Vec<(u64, Area)>,
}

impl Stretches {
    /// None has more voxels than `longest` along any axis.
    pub fn new(plan: Plan<'_>, core: Area, longest: [u32; 3]) -> Self {
        let (size, mut before, mut list) = (box_size(plan), 0, Vec::new());
        walk(all_boxes(plan), &box_lengths(plan), &mut |part| {
            let meets = overlap(part, boxes_of(core, size)).is_some();
            if meets && (0..3).any(|axis| part.dims.0[axis] > (longest[axis] / size.0[axis]).max(1)) {
                return true;
            }
            list.extend(meets.then_some((before, part)));
            before += part.dims.wide_voxels();
            false
        });
        Self { core, list }
    }

    /// The block's census, and the voxels that it adds to each stretch.
    pub fn count(&self, context: Context<'_>, mask: Mask) -> Result<(BlockCensus, Table)> {
        let (plan, boxes) = (context.plan(), boxes_of(self.core, box_size(context.plan())));
        let scratch = context.runtime.lease(|arena| CensusScratch(arena.buffer(boxes.voxels())))?;
        let (mut census, mut counts) = (MaskCensus::of_boxes(plan, boxes), Table::new(1, 0));
        census.add(context, &scratch, self.core, mask)?;
        for (key, own) in self.list.iter().filter_map(|&(key, stretch)| Some((key, overlap(stretch, boxes)?))) {
            let count = |index| u64::from(census.found[census.index(own.point(index))].count());
            counts.push(key, [(0..own.voxels() as u32).map(count).sum()]);
        }
        let found = census.found.iter().map(|found| found.0).collect();
        Ok((BlockCensus { origin: boxes.origin, dims: boxes.dims.0, found }, counts))
    }

    /// The seeds in the block, in raster order. Of two at one voxel the second would never win any, so it is left out.
    pub fn seeds(&self, plan: Plan<'_>, around: &[BlockCensus], counts: &Table, inside: u64) -> Result<Vec<[u32; 3]>> {
        check_count(counts.rows().map(|(_, count)| count[0]).sum(), inside)?;
        let along = |axis| self.list.iter().map(move |(_, stretch)| stretch.along(axis));
        let origin = each_axis(|axis| along(axis).map(|range| range.start).min().unwrap_or(0));
        let dims = Dims(each_axis(|axis| along(axis).map(|range| range.end).max().unwrap_or(0) - origin[axis]));
        let mut census = MaskCensus::of_boxes(plan, Area { origin, dims });
        around.iter().for_each(|part| census.merge(Area { origin: part.origin, dims: Dims(part.dims) }, &part.found));

        let (mut counts, mut passed, mut seeds) = (counts.rows().peekable(), 0, Vec::new());
        for &(key, stretch) in &self.list {
            while let Some((_, count)) = counts.next_if(|&(other, _)| other < key) {
                passed += count[0];
            }
            census.sow(plan, stretch, [passed, inside], &mut seeds);
        }
        seeds.retain(|&seed| self.core.contains(seed));
        seeds.sort_unstable();
        seeds.dedup();
        Ok(seeds)
    }
}
