//! The steps of the `similar` merge on the CPU.

use fearless_simd::{Simd, dispatch};
use slic_kernels::connect::is_root;
use slic_kernels::connect::similar::{Choose, NO_OFFER, Visit, Visitor};
use slic_kernels::members::WORD;

use super::bits::{WIDTH, each_member, members};
use super::rows::{GRAIN, Stretch, each_rows, first_bits};
use crate::runtime::{Cpu, OnCpu};

impl<V: Visitor> OnCpu for Visit<V> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.0.pieces().end.div_ceil(WORD), GRAIN / WORD, |words| {
            let visitor = self.0;
            each_member(visitor.pieces(), words, |id| visitor.visit(id as u32));
        });
    }
}

/// The runs of equal labels in a stretch of a row, as far as they belong to open fragments.
#[derive(Default)]
struct Runs {
    first: usize,
    /// A bit for the first voxel of every run, and for that of each fragment's run.
    starts: u32,
    fragments: u32,
    /// A bit for every voxel of a fragment.
    voxels: u32,
    /// At each run's first voxel, its cluster, its piece and the least key that it has met.
    clusters: [u32; WIDTH],
    ids: [u32; WIDTH],
    keys: [u64; WIDTH],
}

impl Runs {
    /// Takes the first `len` voxels of a stretch, and says whether any belongs to an open fragment.
    #[inline(always)]
    fn find<S: Simd>(&mut self, kernel: &Choose, here: Stretch<S>, len: usize) -> bool {
        let first = here.first;
        let inside = first_bits(len);
        self.first = first;
        self.starts = here.run_starts() & inside;
        self.fragments = 0;
        for step in members(self.starts) {
            let word = kernel.word(first + step);
            self.clusters[step] = kernel.0.owned.pieces.labels.get(first + step);
            self.ids[step] = if is_root(word) { (first + step) as u32 } else { word };
            self.keys[step] = NO_OFFER;
            self.fragments |= u32::from(kernel.is_open_fragment(self.ids[step])) << step;
        }
        // A carry runs from each fragment's first voxel to the end of its run.
        let following = !self.starts;
        let carried = following.wrapping_add(self.fragments << 1) ^ following;
        self.voxels = (self.fragments | carried & following) & inside;
        self.fragments != 0
    }

    /// Lets each of some voxels meet the one that lies `offset` from it.
    #[inline(always)]
    fn meet(&mut self, kernel: &Choose, voxels: u32, offset: isize) {
        for step in members(voxels & self.voxels) {
            let run = (self.starts & u32::MAX >> (WIDTH - 1 - step)).ilog2() as usize;
            let neighbour = (self.first + step).wrapping_add_signed(offset) as u32;
            self.keys[run] = self.keys[run].min(kernel.key(self.ids[run], self.clusters[run], neighbour));
        }
    }

    /// Lets the runs meet those of the row that lies `offset` away. Two runs first touch where one of them begins, and no
    /// later voxel has a lesser key.
    #[inline(always)]
    fn meet_row<S: Simd>(&mut self, kernel: &Choose, here: Stretch<S>, offset: isize) {
        let there = here.moved(offset);
        self.meet(kernel, !here.alike(there) & (self.starts | there.run_starts()), offset);
    }
}

#[inline(always)]
fn choose_in_row<S: Simd>(simd: S, kernel: &Choose, row: usize, runs: &mut Runs) {
    let dims = kernel.0.owned.pieces.dims;
    let width = dims.0[2] as usize;
    let point = dims.point((row * width) as u32);
    for x in (0..width).step_by(WIDTH) {
        let len = WIDTH.min(width - x);
        let here = Stretch::new(simd, kernel.0.owned.pieces.labels, row * width + x);
        if !runs.find(kernel, here, len) {
            continue;
        }
        runs.meet(kernel, runs.starts & !u32::from(x == 0), -1);
        runs.meet(kernel, runs.starts >> 1 | u32::from(x + len < width) << (len - 1), 1);
        for (axis, &place) in point[..2].iter().enumerate() {
            let stride = dims.strides()[axis] as isize;
            if place > 0 {
                runs.meet_row(kernel, here, -stride);
            }
            if place + 1 < dims.0[axis] {
                runs.meet_row(kernel, here, stride);
            }
        }
        for run in members(runs.fragments) {
            kernel.put_forward(runs.ids[run], runs.clusters[run], runs.keys[run]);
        }
    }
}

impl OnCpu for Choose {
    fn on_cpu(&self, cpu: &Cpu) {
        each_rows(cpu, &self.0.owned.pieces, |rows| {
            let kernel = *self;
            let mut runs = Runs::default();
            dispatch!(cpu.level, simd => for row in rows {
                choose_in_row(simd, &kernel, row, &mut runs);
            });
        });
    }
}
