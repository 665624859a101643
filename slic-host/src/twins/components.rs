//! Connected components on the CPU, 32 voxels of a row at a time. Here a tile is one whole row.

use std::hint::select_unpredictable;

use slic_kernels::connect::components::{Alike, CountSizes};
use slic_kernels::connect::tiles::{UniteSeams, UniteTiles};
use slic_kernels::connect::{CLAIMED, Pieces, ROOT, root_of, unite};
use slic_kernels::{Buf, NONE};

use super::bits::{WIDTH, bits, members};
use super::rows::{each_rows, run_starts, stretch};
use crate::runtime::{Cpu, OnCpu, vectorised};

/// Points each voxel of a row at the first of its run.
#[inline(always)]
fn link_runs(Pieces { labels, ids, dims, .. }: Pieces, row: usize) {
    let width = dims.0[2] as usize;
    let end = (row + 1) * width;
    let mut earlier_start = 0;
    for first in (row * width..end).step_by(WIDTH) {
        let here = stretch(labels, first);
        let starts = match first {
            0 => bits(|step| step == 0 || here[step] != here[step - 1]),
            _ => {
                let left = stretch(labels, first - 1);
                bits(|step| here[step] != left[step]) | u32::from(first == row * width)
            }
        };
        let start_of = |step: usize| {
            let zeros = (starts << (WIDTH - 1 - step)).leading_zeros();
            if zeros == u32::BITS { earlier_start } else { (first + step) as u32 - zeros }
        };
        let mut parents = [0; WIDTH];
        for (step, parent) in parents.iter_mut().enumerate() {
            let start = start_of(step);
            let own = if start == (first + step) as u32 { ROOT } else { start };
            *parent = if here[step] & CLAIMED == 0 { own } else { NONE };
        }
        earlier_start = start_of(WIDTH - 1);
        if first + WIDTH <= end {
            ids.set_array(first, parents);
        } else {
            (first..end).zip(parents).for_each(|(voxel, parent)| ids.set(voxel, parent));
        }
    }
}

impl OnCpu for UniteTiles {
    fn on_cpu(&self, cpu: &Cpu) {
        each_rows(cpu, &self.0.pieces, |rows| {
            let pieces = self.0.pieces;
            vectorised!(
                cpu,
                for row in rows {
                    link_runs(pieces, row);
                }
            );
        });
    }
}

/// Goes up a few steps without a branch, which reaches most voxels' roots.
#[inline(always)]
fn climb(ids: Buf<u32>, mut voxel: u32) -> u32 {
    for _ in 0..3 {
        let word = ids.load(voxel as usize);
        voxel = select_unpredictable(word & ROOT == 0, word, voxel);
    }
    voxel
}

#[inline(always)]
fn unite_row(pieces: Pieces, row: usize) {
    let Pieces { labels, ids, dims, .. } = pieces;
    let [plane, width, _] = dims.strides().map(|stride| stride as usize);
    let [z, y, _] = dims.point((row * width) as u32);
    let (mut carry_up, mut carry_back) = (0, 0);
    for x in (0..width).step_by(WIDTH) {
        let first = row * width + x;
        let here = stretch(labels, first);
        let alike = |exists: bool, back: usize| {
            if !exists {
                return 0;
            }
            let there = stretch(labels, first - back);
            bits(|step| here[step] == there[step])
        };
        let (up, back) = (alike(y > 0, width), alike(z > 0, plane));
        let left = if first == 0 { bits(|step| step > 0 && here[step] == here[step - 1]) } else { alike(true, 1) };
        // Where the left voxel is alike, its own likeness to its neighbours stands for this one's.
        let (up_left, back_left) = (up << 1 | carry_up, back << 1 | carry_back);
        let (join_up, join_back) =
            Alike { left, up, back, up_left, back_left, back_up: alike(y > 0 && z > 0, plane + width) }.unions();
        let open = bits(|step| here[step] & CLAIMED == 0) & u32::MAX >> WIDTH.saturating_sub(width - x);
        let join = |step: usize, back: usize| {
            let (here, there) = (climb(ids, (first + step) as u32), climb(ids, (first + step - back) as u32));
            if here != there {
                unite(ids, here, there);
            }
        };
        members(join_up & open).for_each(|step| join(step, width));
        members(join_back & open).for_each(|step| join(step, plane));
        (carry_up, carry_back) = (up >> (WIDTH - 1), back >> (WIDTH - 1));
    }
}

impl OnCpu for UniteSeams {
    fn on_cpu(&self, cpu: &Cpu) {
        each_rows(cpu, &self.0.pieces, |rows| {
            vectorised!(
                cpu,
                for row in rows {
                    unite_row(self.0.pieces, row);
                }
            );
        });
    }
}

/// Takes the voxels of one word of [`Pieces::firsts`]. `rows` has a bit for each that begins a row. No branch depends on a
/// run's length, which nothing could foresee.
#[inline(always)]
fn count_stretch(kernel: &CountSizes, first: usize, rows: u32) {
    let Pieces { labels, ids, firsts, .. } = kernel.pieces;
    let len = WIDTH.min(ids.len() - first);
    let inside = u32::MAX >> (WIDTH - len);
    let here = stretch(labels, first);
    let starts = u64::from((run_starts(labels, first, &here) | rows) & inside) | 1 << len;
    let open = bits(|step| here[step] & CLAIMED == 0);
    let mut roots = [NONE; WIDTH];
    let mut own_roots = 0;
    for step in members(starts as u32 & open & inside) {
        let root = root_of(ids, climb(ids, (first + step) as u32));
        let voxels = (starts >> step >> 1).trailing_zeros() + 1;
        roots[step] = root;
        own_roots |= u32::from(root as usize == first + step) << step;
        kernel.check(root, kernel.count(root, voxels), voxels);
    }
    firsts.set(first / WIDTH, own_roots);
    let mut root = NONE;
    for (step, &next) in roots[..len].iter().enumerate() {
        root = select_unpredictable(starts >> step & 1 != 0, next, root);
        if root as usize != first + step {
            ids.store(first + step, root);
        }
    }
}

impl OnCpu for CountSizes {
    fn on_cpu(&self, cpu: &Cpu) {
        let width = self.pieces.dims.0[2] as usize;
        cpu.each_range(self.pieces.ids.len(), 4096, |voxels| {
            let kernel = *self;
            let mut next_row = voxels.start.next_multiple_of(width);
            vectorised!(
                cpu,
                for first in voxels.step_by(WIDTH) {
                    let mut rows = 0;
                    while next_row < first + WIDTH {
                        rows |= 1 << (next_row - first);
                        next_row += width;
                    }
                    count_stretch(&kernel, first, rows);
                }
            );
        });
    }
}
