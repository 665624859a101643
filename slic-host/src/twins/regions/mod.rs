//! The CPU's twins of the regions' kernels that work in warps. A worker sums into a cache of its own, and touches the shared
//! table only when an entry leaves it.

mod by_key;
mod by_row;
mod faces;
mod filters;
mod gradients;
mod scribbles;

use std::ops::Range;

use slic_kernels::regions::{Rows, Stretch};

use crate::runtime::Cpu;

/// The most voxels in a stretch.
const STRETCH: usize = 512;
/// Lines in a band. A band is followed through all the slices before the next, so that its regions stay in the cache.
const BAND: u32 = 32;
/// Voxels that are worth a worker's while.
const GRAIN: usize = 1 << 16;

/// Some of the stretches that the lines of a block are cut into. Within a band, each lies below the one before.
struct Stretches {
    rows: Rows,
    width: u32,
    items: Range<usize>,
}

impl Iterator for Stretches {
    type Item = Stretch;

    #[inline(always)]
    fn next(&mut self) -> Option<Stretch> {
        let (item, [depth, height, width]) = (self.items.next()? as u32, self.rows.core.dims.0);
        let (pieces, band) = (width.div_ceil(self.width), BAND.min(height));
        let top = item / (band * depth * pieces) * band;
        let (rest, lines) = (item - top * depth * pieces, band.min(height - top));
        let (column, y) = (rest / lines, top + rest % lines);
        let x = column % pieces * self.width;
        Some(self.rows.stretch([column / pieces, y, x], self.width.min(width - x)))
    }
}

/// Shares out a block in stretches of at most `width` voxels, among as many workers as there is room for caches of
/// `cache_bytes`.
fn each_share(cpu: &Cpu, rows: Rows, width: usize, cache_bytes: usize, work: impl Fn(Stretches) + Sync) {
    let (dims, workers) = (rows.core.dims, cpu.threads_with(cache_bytes));
    let width = dims.0[2].min(width as u32);
    let items = (dims.0[0] * dims.0[1] * dims.0[2].div_ceil(width)) as usize;
    let grain = (GRAIN / width as usize).max(if workers < cpu.threads() { items.div_ceil(workers) } else { 0 });
    cpu.each_range(items, grain, |items| work(Stretches { rows, width, items }));
}

/// Cuts a stretch into runs, whose voxels have the same `value`. `ends` is scratch.
#[inline(always)]
fn each_run<T: PartialEq>(
    stretch: Stretch,
    ends: &mut [u32; STRETCH],
    value: impl Fn(usize) -> T,
) -> impl Iterator<Item = Stretch> {
    // Listing the runs' ends first takes no branch that depends on the values.
    let (mut runs, mut start, mut last) = (0, 0, value(stretch.first));
    for step in 1..stretch.len {
        let next = value(stretch.first + step as usize);
        ends[runs % STRETCH] = step;
        (runs, last) = (runs + usize::from(next != last), next);
    }
    ends[runs] = stretch.len;
    ends[..=runs].iter().map(move |&end| {
        let first = std::mem::replace(&mut start, end);
        stretch.part(first, end - first)
    })
}
