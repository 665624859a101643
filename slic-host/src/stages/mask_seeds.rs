//! Fast mode's seeding of a mask, in linear time.
//!
//! The device counts the mask's voxels in small boxes. A space-filling walk over the boxes then drops a seed each time
//! it has passed one segment's worth of voxels.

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
        let (size, image) = (box_size(plan), plan.task.geometry.slab(plan.task.geometry.planes()));
        let all = boxes_of(image, size).dims;
        let most = Dims(each_axis(|axis| all.0[axis].min((block[axis] - 1).div_ceil(size.0[axis]) + 1))).voxels();
        arena.count_host(all.wide_voxels() * 4 + plan.layout.centres as u64 * 12);
        Self(arena.buffer(most))
    }
}

/// What each box of the image holds of the mask.
pub(crate) struct MaskCensus {
    size: Dims,
    boxes: Dims,
    found: Vec<Occupancy>,
}

impl MaskCensus {
    pub fn new(plan: Plan<'_>) -> Self {
        let size = box_size(plan);
        let boxes = boxes_of(plan.task.geometry.slab(plan.task.geometry.planes()), size).dims;
        Self { size, boxes, found: vec![Occupancy::EMPTY; boxes.wide_voxels() as usize] }
    }

    pub fn add(&mut self, context: Context<'_>, scratch: &CensusScratch, area: Area, mask: Mask) -> Result<()> {
        let (Context { stream, task, monitor, .. }, boxes) = (context, boxes_of(area, self.size));
        let found = scratch.0.part(0, boxes.voxels());
        stream.map(Census { mask, area, image: task.geometry.dims(), size: self.size, boxes, found })?;
        stream.bus().consume(found, |found| {
            for (index, &part) in (0..).zip(&*found) {
                let whole = &mut self.found[self.boxes.wide_index(boxes.point(index)) as usize];
                *whole = whole.merge(Occupancy(part));
            }
            monitor.advance(Stage::Seed, 0)
        })
    }

    /// The seeds, in raster order. The survey found `inside` voxels in the mask.
    pub fn seeds(&self, Plan { layout, .. }: Plan<'_>, inside: u64) -> Result<Vec<[u32; 3]>> {
        if self.found.iter().map(|found| u64::from(found.count())).sum::<u64>() != inside {
            return Err(Error::input("the mask changed while the job was reading it"));
        }
        let (size, inside, wanted) = (self.size, u128::from(inside), layout.centres as u128);
        let (mut passed, mut seeds) = (0, Vec::with_capacity(layout.centres));
        let lengths = each_axis(|axis| f64::from(size.0[axis]) / layout.scale.gap[axis]);
        walk([0; 3], self.boxes.0, &lengths, &mut |place| {
            let found = self.found[self.boxes.wide_index(place) as usize];
            passed += u128::from(found.count());
            while (2 * seeds.len() as u128 + 1) * inside <= 2 * passed * wanted {
                let offset = size.point(found.central());
                seeds.push(each_axis(|axis| place[axis] * size.0[axis] + offset[axis]));
            }
        });
        seeds.sort_unstable();
        Ok(seeds)
    }
}

/// Visits a box of boxes by halving it along its longest axis, where a box has these `lengths`.
fn walk(origin: [u32; 3], dims: [u32; 3], lengths: &[f64; 3], visit: &mut impl FnMut([u32; 3])) {
    let length = |axis: &usize| f64::from(dims[*axis]) * lengths[*axis];
    let Some(axis) = (0..3).filter(|&axis| dims[axis] > 1).max_by(|a, b| length(a).total_cmp(&length(b))) else {
        return visit(origin);
    };
    let (mut first, mut second, mut middle) = (dims, dims, origin);
    first[axis] /= 2;
    second[axis] -= first[axis];
    middle[axis] += first[axis];
    walk(origin, first, lengths, visit);
    walk(middle, second, lengths, visit);
}
