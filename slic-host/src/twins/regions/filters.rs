//! The filters' passes on the CPU. A worker copies what a pass reads into a buffer of its own, mirrored at the image's
//! ends, so that every tap is a whole vector from the nearest cache.

use std::ops::Range;

use slic_kernels::Map;
use slic_kernels::regions::filters::combine::Combine;
use slic_kernels::regions::filters::convolve::{Convolve, Filtered};

use crate::runtime::{Cpu, OnCpu, vectorised};

/// The voxels that are filtered together.
const RUN: usize = 32;
/// Voxels that are worth a worker's while.
const GRAIN: usize = 1 << 14;

impl<const DERIVES: bool> OnCpu for Convolve<DERIVES> {
    fn on_cpu(&self, cpu: &Cpu) {
        let len = self.axis.target_len as usize;
        let inner = self.axis.inner as usize;
        let outer = self.items() / (len * inner);
        if inner == 1 {
            cpu.each_range(outer, GRAIN.div_ceil(len), |lines| vectorised!(cpu, along_lines(*self, lines)));
        } else {
            let strips = outer * inner.div_ceil(RUN);
            cpu.each_range(strips, GRAIN.div_ceil(len * RUN), |strips| vectorised!(cpu, across_lines(*self, strips)));
        }
    }
}

/// The place in the source of each coordinate within the radius of the targets.
fn places<const DERIVES: bool>(kernel: &Convolve<DERIVES>) -> Vec<usize> {
    let axis = kernel.axis;
    let radius = kernel.radius() as i32;
    let start = axis.target_start as i32;
    (start - radius..start + axis.target_len as i32 + radius).map(|coordinate| axis.in_source(coordinate)).collect()
}

/// Writes the first `len` voxels of a run.
#[inline(always)]
fn store<const DERIVES: bool>(kernel: &Convolve<DERIVES>, first: usize, len: usize, sums: Filtered<RUN>) {
    if len == RUN {
        return kernel.store(first, sums);
    }
    for i in 0..len {
        let one = Filtered { blurred: [sums.blurred[i]], slope: [sums.slope[i]], curvature: [sums.curvature[i]] };
        kernel.store(first + i, one);
    }
}

/// The pass along the axis on which voxels follow each other.
#[inline(always)]
fn along_lines<const DERIVES: bool>(kernel: Convolve<DERIVES>, lines: Range<usize>) {
    let axis = kernel.axis;
    let len = axis.target_len as usize;
    let radius = kernel.radius();
    let places = places(&kernel);
    // The part of the padded line that needs no mirror.
    let lead = radius.saturating_sub(axis.target_start as usize);
    let direct = lead..places.len().min((axis.length - axis.target_start) as usize + radius);
    let mut padded = vec![0.0; places.len() + RUN];
    for line in lines {
        let source = kernel.source.part(line * axis.source_len as usize, axis.source_len as usize);
        source.get_slice(places[lead], &mut padded[direct.clone()]);
        for at in (0..lead).chain(direct.end..places.len()) {
            padded[at] = source.get(places[at]);
        }
        for first in (0..len).step_by(RUN) {
            let sums = kernel.filter(
                #[inline(always)]
                |offset| {
                    let tap = (first + radius).wrapping_add_signed(offset as isize);
                    *padded[tap..].first_chunk().expect("the line is padded")
                },
            );
            store(&kernel, line * len + first, RUN.min(len - first), sums);
        }
    }
}

/// The pass along another axis. A *strip* is a run of voxels at every coordinate along it.
#[inline(always)]
fn across_lines<const DERIVES: bool>(kernel: Convolve<DERIVES>, strips: Range<usize>) {
    let axis = kernel.axis;
    let len = axis.target_len as usize;
    let inner = axis.inner as usize;
    let radius = kernel.radius();
    let places = places(&kernel);
    let mut padded = vec![AlignedRun([0.0; RUN]); places.len()];
    for strip in strips {
        let outer = strip / inner.div_ceil(RUN);
        let skip = strip % inner.div_ceil(RUN) * RUN;
        let width = RUN.min(inner - skip);
        for (AlignedRun(run), place) in padded.iter_mut().zip(&places) {
            let first = (outer * axis.source_len as usize + place) * inner + skip;
            if width == RUN {
                *run = kernel.source.get_array(first);
            } else {
                kernel.source.get_slice(first, &mut run[..width]);
            }
        }
        for at in 0..len {
            let sums = kernel.filter(
                #[inline(always)]
                |offset| padded[(at + radius).wrapping_add_signed(offset as isize)].0,
            );
            store(&kernel, (outer * len + at) * inner + skip, width, sums);
        }
    }
}

#[derive(Clone, Copy)]
#[repr(align(64))]
struct AlignedRun([f32; RUN]);

impl OnCpu for Combine {
    fn on_cpu(&self, cpu: &Cpu) {
        const WIDE_RUN: usize = 8;
        cpu.each_range(self.items(), GRAIN, |voxels| {
            let kernel = *self;
            let rest = voxels.end - voxels.len() % WIDE_RUN;
            vectorised!(
                cpu,
                for first in (voxels.start..rest).step_by(WIDE_RUN) {
                    kernel.combine::<WIDE_RUN>(first);
                }
            );
            kernel.map(rest..voxels.end);
        });
    }
}
