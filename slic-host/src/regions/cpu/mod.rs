//! The CPU's twins of the kernels that work in warps. A worker sums into a cache of its own, and touches the shared
//! table only when an entry leaves it.

mod faces;
mod gradients;
mod tally;
mod votes;

use std::ops::Range;

use slic_kernels::geometry::Dims;
use slic_kernels::regions::Run;

use crate::runtime::Cpu;

/// The most voxels in a stretch.
const STRETCH: usize = 512;
/// Lines in a band. A band is followed through all the slices before the next, so that its regions stay in the cache.
const BAND: u32 = 32;
/// Voxels that are worth a worker's while.
const GRAIN: usize = 1 << 16;

/// Some of the stretches that the lines of an image are cut into. Within a band, each lies below the one before.
struct Stretches {
    dims: Dims,
    width: u32,
    items: Range<usize>,
}

impl Iterator for Stretches {
    type Item = Run;

    #[inline(always)]
    fn next(&mut self) -> Option<Run> {
        let (item, [depth, height, width]) = (self.items.next()? as u32, self.dims.0);
        let (pieces, band) = (width.div_ceil(self.width), BAND.min(height));
        let top = item / (band * depth * pieces) * band;
        let (rest, lines) = (item - top * depth * pieces, band.min(height - top));
        let (column, y) = (rest / lines, top + rest % lines);
        let x = column % pieces * self.width;
        Some(Run::new(self.dims, [column / pieces, y, x], self.width.min(width - x)))
    }
}

/// Shares out an image in stretches of at most `width` voxels.
fn each_share(cpu: &Cpu, dims: Dims, width: usize, work: impl Fn(Stretches) + Sync) {
    let width = dims.0[2].min(width as u32);
    let items = (dims.0[0] * dims.0[1] * dims.0[2].div_ceil(width)) as usize;
    cpu.each_range(items, GRAIN / width as usize, |items| work(Stretches { dims, width, items }));
}
