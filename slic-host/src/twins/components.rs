//! Connected components on the CPU, 32 voxels of a row at a time.
//!
//! Here a tile is a band of whole rows. One thread has a band's trees to itself, so only the seams need atomic exchanges.

use std::hint::select_unpredictable;
use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use slic_kernels::connect::components::{Alike, CountSizes};
use slic_kernels::connect::tiles::{UniteSeams, UniteTiles};
use slic_kernels::connect::{Pieces, ROOT, find, root_of, unite};
use slic_kernels::{Buf, NONE};

use super::bits::{WIDTH, members};
use super::rows::{GRAIN, Stretch, first_bits};
use crate::runtime::{Cpu, OnCpu};

/// More bands share out the work better, but have more seams.
const BANDS_PER_THREAD: usize = 4;

/// Visits each band's rows. The bands depend only on the area and the number of threads.
fn each_band(cpu: &Cpu, pieces: Pieces, work: impl Fn(Range<usize>) + Sync) {
    let width = pieces.dims.0[2] as usize;
    let rows = pieces.ids.len() / width;
    let len = rows.div_ceil(BANDS_PER_THREAD * cpu.threads()).max(GRAIN.div_ceil(width));
    cpu.each_range(rows.div_ceil(len), 1, |bands| {
        for band in bands {
            work(band * len..rows.min((band + 1) * len));
        }
    });
}

/// The words that point each open voxel of a stretch at the first of its run. `last_start` is that of the voxel before
/// the stretch, and becomes that of its last.
#[inline(always)]
fn link_runs(first: usize, starts: u32, open: u32, last_start: &mut u32) -> [u32; WIDTH] {
    const HALF: usize = WIDTH / 2;
    let mut parents = [0; WIDTH];
    for (half, parents) in parents.as_chunks_mut::<HALF>().0.iter_mut().enumerate() {
        let first = (first + half * HALF) as u32;
        let starts = starts >> (half * HALF);
        let open = open >> (half * HALF);
        let start_of = |step: usize| {
            let so_far = starts & ((2 << step) - 1);
            // A float's exponent is the place of the highest bit. Unlike `ilog2`, it vectorises with AVX2.
            let place = ((so_far as f32).to_bits() >> 23).wrapping_sub(127);
            if so_far == 0 { *last_start } else { first.wrapping_add(place) }
        };
        for (step, parent) in parents.iter_mut().enumerate() {
            let own = if starts & 1 << step != 0 { ROOT } else { start_of(step) };
            *parent = if open & 1 << step != 0 { own } else { NONE };
        }
        *last_start = start_of(HALF - 1);
    }
    parents
}

/// Goes up some steps without a branch. It returns where it ends, and whether it has seen that to be a root.
#[inline(always)]
fn climb(ids: Buf<u32>, mut voxel: u32, steps: usize) -> (u32, bool) {
    let mut word = 0;
    for _ in 0..steps {
        word = ids.load(voxel as usize);
        // A parent comes before its child, and a root's word is greater than any voxel.
        voxel = voxel.min(word);
    }
    (voxel, word & ROOT != 0)
}

/// Joins the trees of a new voxel and an earlier one, which no other thread sees.
#[inline(always)]
fn unite_alone(ids: Buf<u32>, new: u32, earlier: u32) {
    let (a, b) = match (climb(ids, new, 3), climb(ids, earlier, 4)) {
        ((a, true), (b, true)) => (a, b),
        _ => (find(ids, new), find(ids, earlier)),
    };
    ids.store(a.max(b) as usize, select_unpredictable(a == b, ROOT, a.min(b)));
}

/// Makes trees of a row's runs, and unites them with the earlier rows of their band. On a `SEAM`, it unites them with
/// the rows before the band instead.
#[inline(always)]
fn unite_row<S: Simd, const SEAM: bool>(simd: S, pieces: Pieces, row: usize, band_start: usize) {
    let Pieces { labels, ids, dims, .. } = pieces;
    let [plane, width, _] = dims.strides().map(|stride| stride as usize);
    let [z, y, _] = dims.point((row * width) as u32);
    let is_due = |rows_back: usize| (row < band_start + rows_back) == SEAM;
    let due_up = if is_due(1) { u32::MAX } else { 0 };
    let due_back = if is_due(dims.0[1] as usize) { u32::MAX } else { 0 };
    let (mut carry_up, mut carry_back, mut last_start) = (0, 0, 0);
    for x in (0..width).step_by(WIDTH) {
        let first = row * width + x;
        let len = WIDTH.min(width - x);
        let here = Stretch::new(simd, labels, first);
        let open = here.open() & first_bits(len);
        let left = here.alike(here.moved(-1)) & !u32::from(x == 0);
        let up = if y > 0 { here.alike(here.moved(-(width as isize))) } else { 0 };
        let back = if z > 0 { here.alike(here.moved(-(plane as isize))) } else { 0 };
        let back_up = if y > 0 && z > 0 { here.alike(here.moved(-((plane + width) as isize))) } else { 0 };
        if !SEAM {
            let parents = link_runs(first, !left, open, &mut last_start);
            if len == WIDTH {
                ids.set_array(first, parents);
            } else {
                (first..first + len).zip(parents).for_each(|(voxel, parent)| ids.set(voxel, parent));
            }
        }
        // Where the left voxel is alike, its own likeness to its neighbours stands for this one's.
        let (up_left, back_left) = (up << 1 | carry_up, back << 1 | carry_back);
        let (join_up, join_back) = Alike { left, up, back, up_left, back_left, back_up }.unions();
        for (joins, distance) in [(join_up & due_up, width), (join_back & due_back, plane)] {
            for step in members(joins & open) {
                let new = (first + step) as u32;
                let earlier = new - distance as u32;
                if SEAM { unite(ids, new, earlier) } else { unite_alone(ids, new, earlier) }
            }
        }
        (carry_up, carry_back) = (up >> (WIDTH - 1), back >> (WIDTH - 1));
    }
}

impl OnCpu for UniteTiles {
    fn on_cpu(&self, cpu: &Cpu) {
        each_band(cpu, self.0.pieces, |band| {
            let pieces = self.0.pieces;
            dispatch!(cpu.level, simd => for row in band.clone() {
                unite_row::<_, false>(simd, pieces, row, band.start);
            });
        });
    }
}

impl OnCpu for UniteSeams {
    fn on_cpu(&self, cpu: &Cpu) {
        each_band(cpu, self.0.pieces, |band| {
            let pieces = self.0.pieces;
            let first_plane = band.clone().take(pieces.dims.0[1] as usize);
            dispatch!(cpu.level, simd => for row in first_plane {
                unite_row::<_, true>(simd, pieces, row, band.start);
            });
        });
    }
}

/// Takes the voxels of one word of [`Pieces::firsts`]. `rows` has a bit for each that begins a row. No branch depends on a
/// run's length, which nothing could foresee.
#[inline(always)]
fn count_stretch<S: Simd>(simd: S, kernel: &CountSizes, first: usize, rows: u32) {
    let Pieces { labels, ids, firsts, .. } = kernel.pieces;
    let len = WIDTH.min(ids.len() - first);
    let inside = first_bits(len);
    let here = Stretch::new(simd, labels, first);
    let starts = u64::from((here.run_starts() | rows) & inside) | 1 << len;
    let mut roots = [NONE; WIDTH];
    let mut own_roots = 0;
    for step in members(starts as u32 & here.open() & inside) {
        let (ancestor, _) = climb(ids, (first + step) as u32, 3);
        let root = root_of(ids, ancestor);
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
        cpu.each_range(self.pieces.ids.len(), GRAIN, |voxels| {
            let kernel = *self;
            let mut next_row = voxels.start.next_multiple_of(width);
            dispatch!(cpu.level, simd => for first in voxels.step_by(WIDTH) {
                let mut rows = 0;
                while next_row < first + WIDTH {
                    rows |= 1 << (next_row - first);
                    next_row += width;
                }
                count_stretch(simd, &kernel, first, rows);
            });
        });
    }
}
