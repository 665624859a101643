//! Fast mode's seeding of a mask, in linear time.
//!
//! The device counts the mask's voxels in small boxes. A space-filling walk over the boxes then drops a seed each time
//! it has passed one segment's worth of voxels.

use slic_kernels::geometry::{Dims, each_axis};
use slic_kernels::seed::Census;

use super::Context;
use super::feed::Feed;
use crate::plan::GRAIN;
use crate::{Result, Stage};

/// The seeds, in raster order.
pub(super) fn spread(context: Context<'_>, feed: &mut Feed<'_>) -> Result<Vec<[f64; 3]>> {
    let Context { queue, task, layout, monitor, .. } = context;
    let (shape, gap) = (task.geometry.shape, layout.scale.gap);
    // No box is larger than a segment, and slabs begin between boxes.
    let longest = [GRAIN, 8, if shape[1] > 1 { 8 } else { 32 }];
    let size = Dims(each_axis(|axis| 1 << (gap[axis] as u32).clamp(1, longest[axis]).ilog2()));
    let grid = |dims: [u32; 3]| each_axis(|axis| dims[axis].div_ceil(size.0[axis]));
    let mut census = Vec::with_capacity(grid(shape).iter().map(|&len| len as usize).product());
    feed.sweep(context, task.geometry.planes(), 0, |chunk| {
        let boxes = queue.buffer("census", Dims(grid(chunk.slab.dims.0)).voxels())?;
        queue.map(Census { mask: chunk.mask, dims: chunk.slab.dims, size, boxes })?;
        census.extend(queue.read(boxes)?);
        monitor.advance(Stage::Seed, 0)
    })?;

    let inside: u128 = census.iter().map(|&word| u128::from(word >> 16)).sum();
    let (grid, wanted) = (grid(shape), layout.centres as u128);
    let (mut passed, mut seeds) = (0, Vec::with_capacity(layout.centres));
    let lengths = each_axis(|axis| f64::from(size.0[axis]) / gap[axis]);
    walk([0; 3], grid, &lengths, &mut |[z, y, x]| {
        let word = census[(z as usize * grid[1] as usize + y as usize) * grid[2] as usize + x as usize];
        passed += u128::from(word >> 16);
        while (2 * seeds.len() as u128 + 1) * inside <= 2 * passed * wanted {
            let offset = size.point(word & 0xffff);
            seeds.push(each_axis(|axis| [z, y, x][axis] * size.0[axis] + offset[axis]));
        }
    });
    seeds.sort_unstable();
    Ok(seeds.into_iter().map(|seed| seed.map(f64::from)).collect())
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
