//! The rows of an area's labels, [`WIDTH`] voxels at a time.

use std::ops::Range;

use slic_kernels::connect::Pieces;
use slic_kernels::{Buf, NONE};

use super::bits::WIDTH;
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
