//! Blocks that are cut along every axis, and taken in any order.
//!
//! A stage sees only a copy of its own block and halo, so this tests that none depends on more than it is given.

use slic_kernels::copy::CopyPart;
use slic_kernels::geometry::Area;
use slic_kernels::samples::Samples;

use super::sweep::{Piece, Traffic};
use crate::Result;
use crate::plan::{Block, RegionTask};
use crate::runtime::{Arena, Runtime};

/// The cores of the blocks. `cuts` has the rising coordinates at which each of the kernels' axes is cut.
pub(crate) fn cores(task: &RegionTask, cuts: &[Vec<u32>; 3]) -> Vec<Area> {
    (0..3).fold(vec![task.image()], |cores, axis| {
        let edges = [&[0], &cuts[axis][..], &[task.image().dims.0[axis]]].concat();
        let parts = |core: Area| Vec::from_iter(edges.windows(2).map(|ends| core.with(axis, ends[0]..ends[1])));
        cores.into_iter().flat_map(parts).collect()
    })
}

/// The part of `area`, widened by `halo`, that lies in `bounds`.
fn clip(area: Area, halo: [u32; 3], bounds: Area) -> Area {
    (0..3).fold(area, |clipped, axis| {
        let (range, bounds) = (area.along(axis), bounds.along(axis));
        clipped.with(
            axis,
            range.start.saturating_sub(halo[axis]).max(bounds.start)..bounds.end.min(range.end + halo[axis]),
        )
    })
}

/// Shows `visit` a slab's part of each of the task's blocks, or the slab itself if there are none. A painting is
/// written in order, so it is never cut.
pub(super) fn each_part(
    runtime: &Runtime,
    task: &RegionTask,
    traffic: Traffic,
    slab: Piece,
    visit: &mut impl FnMut(Piece) -> Result<bool>,
) -> Result<bool> {
    if task.blocks.is_empty() || traffic.canvas.is_some() {
        return visit(slab);
    }
    let (whole, source_area) = ([slab.labels, slab.image], slab.block.held);
    let copies = runtime.lease(|arena: &mut Arena| whole.map(|samples| arena.buffer::<u8>(samples.bytes.len())))?;
    for core in task.blocks.iter().map(|&core| clip(core, [0; 3], slab.block.core)).filter(|core| core.voxels() > 0) {
        let held = clip(core, traffic.halo, source_area);
        let [labels, image] = [0, 1].map(|input| {
            let (source, voxel_bytes) = (whole[input].bytes, whole[input].bytes.len() / source_area.voxels());
            let target = copies[input].part(0, held.voxels() * voxel_bytes);
            let copy = CopyPart { source, source_area, target, target_area: held, part: held, voxel_bytes };
            runtime.stream.map(copy).map(|()| Samples { bytes: target, ..whole[input] })
        });
        if !visit(Piece { block: Block { core, held }, labels: labels?, image: image?, ..slab })? {
            return Ok(false);
        }
    }
    Ok(true)
}
