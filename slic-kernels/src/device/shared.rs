//! A block's shared memory, and the block-wide operations built on it.

use super::Gpu;
use super::warp::LANES;
use super::words::Words;
use crate::Buf;

/// Shared memory for each warp of a block, in 8-byte words.
pub const WORDS_PER_WARP: u32 = 198;

pub trait Shared {
    /// The block's shared memory, uninitialised: [`WORDS_PER_WARP`] words for each warp.
    fn shared(&self) -> Buf<u64>;

    /// The same memory, all that the kernel's [`SHARED_WORDS`](crate::Kernel::SHARED_WORDS) ask for.
    fn shared_words(&self) -> Words;
}

/// Folds one value from each warp, in order. Like the functions below, it ends in a barrier.
#[inline(always)]
fn fold_warps<A>(gpu: &impl Gpu, value: u32, start: A, fold: impl Fn(A, u32, u32) -> A) -> A {
    let slots = gpu.shared();
    if gpu.lane() == 0 {
        slots.set((gpu.thread() / LANES) as usize, value.into());
    }
    gpu.sync_threads();
    let result =
        (0..gpu.block_size() / LANES).fold(start, |all, warp| fold(all, warp, slots.get(warp as usize) as u32));
    gpu.sync_threads();
    result
}

/// The sum of `value` over this lane and the earlier ones of its warp.
#[inline(always)]
pub fn warp_scan(gpu: &impl Gpu, value: u32) -> u32 {
    let mut through = value;
    for shift in 0..LANES.ilog2() {
        let earlier = gpu.shuffle(through, gpu.lane().saturating_sub(1 << shift));
        through += if gpu.lane() >= 1 << shift { earlier } else { 0 };
    }
    through
}

/// The sum of `value` over the earlier threads of the block, and over all of them.
#[inline(always)]
pub fn block_scan(gpu: &impl Gpu, value: u32) -> (u32, u32) {
    let through = warp_scan(gpu, value);
    let mine = gpu.thread() / LANES;
    fold_warps(gpu, gpu.shuffle(through, LANES - 1), (through - value, 0), |(before, all), warp, sum| {
        (before + if warp < mine { sum } else { 0 }, all + sum)
    })
}

#[inline(always)]
pub fn block_min(gpu: &impl Gpu, value: u32) -> u32 {
    fold_warps(gpu, gpu.warp_min(value), u32::MAX, |least, _, value| least.min(value))
}

#[inline(always)]
pub fn block_max(gpu: &impl Gpu, value: u32) -> u32 {
    !block_min(gpu, !value)
}
