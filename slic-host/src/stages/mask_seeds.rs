//! Fast mode's seeding of a mask, in linear time.
//!
//! The device counts the mask's voxels in small boxes. A space-filling walk over the boxes then drops a seed each time
//! it has passed one segment's worth of voxels.

pub(crate) mod in_blocks;
pub(crate) mod in_frames;

use slic_kernels::Buf;
use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::samples::Mask;
use slic_kernels::seed::{Census, Occupancy};

use super::Context;
use crate::plan::Plan;
use crate::runtime::Arena;
use crate::{Error, Result, Stage};

/// The shape of a box. None is larger than a segment.
fn box_size(Plan { task, layout, .. }: Plan<'_>) -> Dims {
    let longest = [8, 8, if task.geometry.shape[1] > 1 { 8 } else { 32 }];
    Dims(each_axis(|axis| 1 << (layout.scale.gap[axis] as u32).clamp(1, longest[axis]).ilog2()))
}

/// The boxes that meet an area.
fn boxes_of(area: Area, Dims(size): Dims) -> Area {
    let origin = each_axis(|axis| area.origin[axis] / size[axis]);
    Area { origin, dims: Dims(each_axis(|axis| area.along(axis).end.div_ceil(size[axis]) - origin[axis])) }
}

pub(crate) struct CensusScratch(Buf<u32>);

impl CensusScratch {
    /// For blocks of up to this shape.
    pub fn new(arena: &mut Arena, plan: Plan<'_>, Dims(block): Dims) -> Self {
        let (size, all) = (box_size(plan), all_boxes(plan).dims);
        let most = Dims(each_axis(|axis| all.0[axis].min((block[axis] - 1).div_ceil(size.0[axis]) + 1))).voxels();
        arena.count_host(all.wide_voxels() * 4 + plan.layout.centres as u64 * 12);
        Self(arena.buffer(most))
    }
}

/// What each of some boxes holds of the mask.
pub(crate) struct MaskCensus {
    size: Dims,
    boxes: Area,
    found: Vec<Occupancy>,
}

impl MaskCensus {
    /// For the whole image.
    pub fn new(plan: Plan<'_>) -> Self {
        Self::of_boxes(plan, all_boxes(plan))
    }

    fn of_boxes(plan: Plan<'_>, boxes: Area) -> Self {
        Self { size: box_size(plan), boxes, found: vec![Occupancy::EMPTY; boxes.dims.wide_voxels() as usize] }
    }

    fn index(&self, place: [u32; 3]) -> usize {
        self.boxes.dims.wide_index(each_axis(|axis| place[axis] - self.boxes.origin[axis])) as usize
    }

    /// Takes what [`Census`] found in some boxes, as far as they are among these.
    fn merge(&mut self, boxes: Area, found: &[u32]) {
        for (place, &part) in (0..).map(|index| boxes.point(index)).zip(found) {
            if self.boxes.contains(place) {
                let index = self.index(place);
                self.found[index] = self.found[index].merge(Occupancy(part));
            }
        }
    }

    pub fn add(&mut self, context: Context<'_>, scratch: &CensusScratch, area: Area, mask: Mask) -> Result<()> {
        let (Context { stream, task, monitor, .. }, boxes) = (context, boxes_of(area, self.size));
        let found = scratch.0.part(0, boxes.voxels());
        stream.map(Census { mask, area, image: task.geometry.dims(), size: self.size, boxes, found })?;
        stream.bus().consume(found, |found| {
            self.merge(boxes, found);
            monitor.advance(Stage::Seed, 0)
        })
    }

    /// The seeds, in raster order. The survey found `inside` voxels in the mask.
    pub fn seeds(&self, plan: Plan<'_>, inside: u64) -> Result<Vec<[u32; 3]>> {
        check_count(self.found.iter().map(|found| u64::from(found.count())).sum(), inside)?;
        let mut seeds = Vec::with_capacity(plan.layout.centres);
        self.sow(plan, self.boxes, [0, inside], &mut seeds);
        seeds.sort_unstable();
        Ok(seeds)
    }

    /// Drops the seeds of one stretch of the walk, which begins once it has `passed` so many of the voxels `inside`.
    fn sow(&self, plan: Plan<'_>, stretch: Area, [passed, inside]: [u64; 2], seeds: &mut Vec<[u32; 3]>) {
        let (size, inside, wanted) = (self.size, u128::from(inside), plan.layout.centres as u128);
        let mut passed = u128::from(passed);
        let mut dropped = (2 * passed * wanted + inside) / (2 * inside);
        walk(stretch, &box_lengths(plan), &mut |part| {
            if part.dims.0 == [1; 3] {
                let found = self.found[self.index(part.origin)];
                passed += u128::from(found.count());
                while (2 * dropped + 1) * inside <= 2 * passed * wanted {
                    let offset = size.point(found.central());
                    seeds.push(each_axis(|axis| part.origin[axis] * size.0[axis] + offset[axis]));
                    dropped += 1;
                }
            }
            true
        });
    }
}

/// Compares the census's count of the mask's voxels with the survey's.
fn check_count(counted: u64, inside: u64) -> Result<()> {
    if counted == inside { Ok(()) } else { Err(Error::input("the mask changed while the job was reading it")) }
}

fn all_boxes(plan: Plan<'_>) -> Area {
    boxes_of(plan.task.geometry.slab(plan.task.geometry.planes()), box_size(plan))
}

/// A box's lengths, in segments.
fn box_lengths(plan: Plan<'_>) -> [f64; 3] {
    each_axis(|axis| f64::from(box_size(plan).0[axis]) / plan.layout.scale.gap[axis])
}

/// Shows `enter` an area of boxes and, if it agrees, each half along the longest axis in the same way. A box has these
/// `lengths`.
fn walk(area: Area, lengths: &[f64; 3], enter: &mut impl FnMut(Area) -> bool) {
    let length = |axis: &usize| f64::from(area.dims.0[*axis]) * lengths[*axis];
    let longest = (0..3).filter(|&axis| area.dims.0[axis] > 1).max_by(|a, b| length(a).total_cmp(&length(b)));
    if let (true, Some(axis)) = (enter(area), longest) {
        let (all, middle) = (area.along(axis), area.origin[axis] + area.dims.0[axis] / 2);
        walk(area.with(axis, all.start..middle), lengths, enter);
        walk(area.with(axis, middle..all.end), lengths, enter);
    }
}
