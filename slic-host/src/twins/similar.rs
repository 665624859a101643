//! The steps of the `similar` merge on the CPU.

use slic_kernels::connect::is_root;
use slic_kernels::connect::similar::{Choose, NO_OFFER, Visit, Visitor};
use slic_kernels::members::WORD;

use super::bits::{WIDTH, bits, each_member, members};
use super::rows::{each_rows, run_starts, stretch};
use crate::runtime::{Cpu, OnCpu, vectorised};

/// The words of voxels that are worth a thread's while.
const GRAIN: usize = 128;

impl<V: Visitor> OnCpu for Visit<V> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.0.pieces().end.div_ceil(WORD), GRAIN, |words| {
            let visitor = self.0;
            each_member(visitor.pieces(), words, |id| visitor.visit(id as u32));
        });
    }
}

/// The runs of equal labels in a stretch of a row, as far as they belong to open fragments.
#[derive(Default)]
struct Runs {
    first: usize,
    labels: [u32; WIDTH],
    /// A bit for the first voxel of every run, and for that of each fragment's run.
    starts: u32,
    fragments: u32,
    /// A bit for every voxel of a fragment.
    voxels: u32,
    /// At each run's first voxel, its piece and the least key that it has met.
    ids: [u32; WIDTH],
    keys: [u64; WIDTH],
}

impl Runs {
    /// Takes `len` voxels from `first` on, and says whether any belongs to an open fragment.
    #[inline(always)]
    fn find(&mut self, kernel: &Choose, first: usize, len: usize) -> bool {
        let labels = kernel.0.owned.pieces.labels;
        let inside = u32::MAX >> (WIDTH - len);
        self.first = first;
        self.labels = stretch(labels, first);
        self.starts = run_starts(labels, first, &self.labels) & inside;
        self.fragments = 0;
        for step in members(self.starts) {
            let word = kernel.word(first + step);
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
            self.keys[run] = self.keys[run].min(kernel.key(self.ids[run], self.labels[run], neighbour));
        }
    }

    /// Lets the runs meet those of the row that lies `offset` away. Two runs first touch where one of them begins, and no
    /// later voxel has a lesser key.
    #[inline(always)]
    fn meet_row(&mut self, kernel: &Choose, offset: isize) {
        let labels = kernel.0.owned.pieces.labels;
        let first = self.first.wrapping_add_signed(offset);
        let there = stretch(labels, first);
        let differs = bits(|step| self.labels[step] != there[step]);
        self.meet(kernel, differs & (self.starts | run_starts(labels, first, &there)), offset);
    }
}

#[inline(always)]
fn choose_in_row(kernel: &Choose, row: usize, runs: &mut Runs) {
    let dims = kernel.0.owned.pieces.dims;
    let width = dims.0[2] as usize;
    let point = dims.point((row * width) as u32);
    for x in (0..width).step_by(WIDTH) {
        let len = WIDTH.min(width - x);
        if !runs.find(kernel, row * width + x, len) {
            continue;
        }
        runs.meet(kernel, runs.starts & !u32::from(x == 0), -1);
        runs.meet(kernel, runs.starts >> 1 | u32::from(x + len < width) << (len - 1), 1);
        for (axis, &place) in point[..2].iter().enumerate() {
            let stride = dims.strides()[axis] as isize;
            if place > 0 {
                runs.meet_row(kernel, -stride);
            }
            if place + 1 < dims.0[axis] {
                runs.meet_row(kernel, stride);
            }
        }
        for run in members(runs.fragments) {
            kernel.put_forward(runs.ids[run], runs.labels[run], runs.keys[run]);
        }
    }
}

impl OnCpu for Choose {
    fn on_cpu(&self, cpu: &Cpu) {
        each_rows(cpu, &self.0.owned.pieces, |rows| {
            let kernel = *self;
            let mut runs = Runs::default();
            vectorised!(
                cpu,
                for row in rows {
                    choose_in_row(&kernel, row, &mut runs);
                }
            );
        });
    }
}
