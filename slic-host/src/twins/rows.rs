//! The rows of an area's labels, [`WIDTH`] voxels at a time.

use std::ops::Range;

use slic_kernels::connect::Pieces;
use slic_kernels::{Buf, NONE};

use super::bits::{WIDTH, bits};
use crate::runtime::Cpu;

pub fn each_rows(cpu: &Cpu, pieces: &Pieces, work: impl Fn(Range<usize>) + Sync) {
    let width = pieces.dims.0[2] as usize;
    cpu.each_range(pieces.ids.len() / width, 4096_usize.div_ceil(width), work);
}

/// The labels from `first` on, with `NONE` past the end.
#[inline(always)]
pub fn stretch(labels: Buf<u32>, first: usize) -> [u32; WIDTH] {
    if first + WIDTH <= labels.len() {
        return labels.get_array(first);
    }
    std::array::from_fn(|step| if first + step < labels.len() { labels.get(first + step) } else { NONE })
}

/// A bit for each of a stretch's labels that is its first, or differs from the one before.
#[inline(always)]
pub fn run_starts(labels: Buf<u32>, first: usize, here: &[u32; WIDTH]) -> u32 {
    if first == 0 {
        return u32::MAX;
    }
    let left = stretch(labels, first - 1);
    bits(|step| here[step] != left[step]) | 1
}
