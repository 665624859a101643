//! The rows of an area's labels, [`WIDTH`] voxels at a time.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Simd, u32x16};
use slic_kernels::connect::{CLAIMED, Pieces};
use slic_kernels::{Buf, NONE};

use super::bits::WIDTH;
use crate::runtime::Cpu;

/// The voxels that are worth a thread's while.
pub const GRAIN: usize = 4096;

pub fn each_rows(cpu: &Cpu, pieces: &Pieces, work: impl Fn(Range<usize>) + Sync) {
    let width = pieces.dims.0[2] as usize;
    cpu.each_range(pieces.ids.len() / width, GRAIN.div_ceil(width), work);
}

/// The labels of [`WIDTH`] voxels, in vectors. Each of its tests gives a bit for each voxel.
#[derive(Clone, Copy)]
pub struct Stretch<S: Simd> {
    labels: Buf<u32>,
    pub first: usize,
    halves: [u32x16<S>; 2],
}

impl<S: Simd> Stretch<S> {
    /// The stretch from voxel `first` on, with `NONE` outside the array.
    #[inline(always)]
    pub fn new(simd: S, labels: Buf<u32>, first: usize) -> Self {
        let is_inside = first.checked_add(WIDTH).is_some_and(|end| end <= labels.len());
        let halves =
            if is_inside { halves(simd, &labels.get_array(first)) } else { halves(simd, &padded(labels, first)) };
        Self { labels, first, halves }
    }

    /// The stretch that lies `offset` voxels from this one.
    #[inline(always)]
    pub fn moved(self, offset: isize) -> Self {
        Self::new(self.halves[0].simd, self.labels, self.first.wrapping_add_signed(offset))
    }

    /// Where two stretches have the same label.
    #[inline(always)]
    pub fn alike(self, other: Self) -> u32 {
        let low = self.halves[0].simd_eq(other.halves[0]).to_bitmask();
        let high = self.halves[1].simd_eq(other.halves[1]).to_bitmask();
        (low | high << (WIDTH / 2)) as u32
    }

    /// Its first voxel, and those whose labels differ from the one before.
    #[inline(always)]
    pub fn run_starts(self) -> u32 {
        !self.alike(self.moved(-1)) | 1
    }

    /// Where the label is not claimed.
    #[inline(always)]
    pub fn open(self) -> u32 {
        let low = self.halves[0].simd_lt(CLAIMED).to_bitmask();
        let high = self.halves[1].simd_lt(CLAIMED).to_bitmask();
        (low | high << (WIDTH / 2)) as u32
    }
}

#[inline(always)]
fn halves<S: Simd>(simd: S, labels: &[u32; WIDTH]) -> [u32x16<S>; 2] {
    let (low, high) = labels.split_at(WIDTH / 2);
    [u32x16::from_slice(simd, low), u32x16::from_slice(simd, high)]
}

/// A stretch before the array's start has a `first` that has wrapped around.
#[cold]
fn padded(labels: Buf<u32>, first: usize) -> [u32; WIDTH] {
    std::array::from_fn(|step| {
        let voxel = first.wrapping_add(step);
        if voxel < labels.len() { labels.get(voxel) } else { NONE }
    })
}

/// A bit for each of a stretch's first `len` voxels, of which there is at least one.
#[inline(always)]
pub fn first_bits(len: usize) -> u32 {
    u32::MAX >> (WIDTH - len)
}
