//! Tests of many items at once, which vectorise, and leave a branch only for each item that passes.

use std::ops::Range;

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::NONE;
use slic_kernels::members::{Members, WORD};

/// Items in a set of bits.
pub const WIDTH: usize = 32;

#[inline(always)]
pub fn bits(test: impl Fn(usize) -> bool) -> u32 {
    let mut bits = 0;
    for step in 0..WIDTH {
        bits |= u32::from(test(step)) << step;
    }
    bits
}

/// The places of the bits that are set, the lowest first.
#[inline(always)]
pub fn members(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let member = (bits != 0).then_some(bits.trailing_zeros() as usize);
            bits &= bits.wrapping_sub(1);
            member
        },
    )
}

/// Visits the items that pass, in order. A visit may not change what `test` says of later ones.
#[inline(always)]
pub fn each_passing(items: Range<usize>, test: impl Fn(usize) -> bool, mut visit: impl FnMut(usize)) {
    for first in items.clone().step_by(WIDTH) {
        let mut passed = 0;
        for step in 0..WIDTH.min(items.end - first) {
            passed |= u32::from(test(first + step)) << step;
        }
        for step in members(passed) {
            visit(first + step);
        }
    }
}

/// Visits the members of a set that some of its words hold, in order.
#[inline(always)]
pub fn each_member(set: Members, words: Range<usize>, mut visit: impl FnMut(usize)) {
    for word in words {
        for place in members(set.word(word)) {
            visit(word * WORD + place);
        }
    }
}

/// The least label in some vectors that is at least `from`, or `NONE`.
#[inline(always)]
pub fn least_from<S: Simd>(mut labels: impl Iterator<Item = S::u32s>, from: u32) -> u32 {
    let Some(first) = labels.next() else { return NONE };
    let mut least = first - from;
    for labels in labels {
        least = least.min(labels - from);
    }
    least.reduce_min().saturating_add(from)
}
