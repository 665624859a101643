//! Sets of items that are kept as a bit for each, of which few are set.

use crate::Buf;
use crate::device::Gpu;
use crate::device::shared::warp_scan;
use crate::device::warp::LANES;

/// The items of one word.
pub const WORD: usize = 32;
/// The items whose words one warp holds.
pub const WARP_ITEMS: usize = WORD * LANES as usize;

/// The members of a set that lie below an end.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Members {
    pub words: Buf<u32>,
    pub end: usize,
}

impl Members {
    /// The bits of the items from `WORD * index` on.
    #[inline(always)]
    pub fn word(&self, index: usize) -> u32 {
        let items = self.end.saturating_sub(index * WORD).min(WORD);
        if items == 0 { 0 } else { self.words.get(index) & u32::MAX >> (WORD - items) }
    }

    /// [Deals](deal) out the members of one part of [`WARP_ITEMS`] items.
    #[inline(always)]
    pub fn deal(&self, gpu: &impl Gpu, part: usize, mut round: impl FnMut(Option<usize>)) {
        deal(
            gpu,
            self.word(part * LANES as usize + gpu.lane() as usize),
            #[inline(always)]
            |place| round(place.map(|place| part * WARP_ITEMS + place)),
        );
    }
}

/// Deals the places of the set bits in a warp's words out to its lanes, in order. So the lanes are equally busy, wherever
/// the bits lie. All of them call `round` together, those for which none is left too.
#[inline(always)]
pub fn deal(gpu: &impl Gpu, word: u32, mut round: impl FnMut(Option<usize>)) {
    let through = warp_scan(gpu, word.count_ones());
    let count = gpu.shuffle(through, LANES - 1);
    let mut dealt = 0;
    while dealt < count {
        let rank = dealt + gpu.lane();
        // The lane that holds the bit of this rank is the first whose running count is greater.
        let mut holder = 0;
        for bit in (0..LANES.ilog2()).rev() {
            if gpu.shuffle(through, holder + (1 << bit) - 1) <= rank {
                holder += 1 << bit;
            }
        }
        let held = gpu.shuffle(word, holder);
        let before = gpu.shuffle(through, holder) - held.count_ones();
        let place = holder as usize * WORD + place_of(held, rank - before) as usize;
        round((rank < count).then_some(place));
        dealt += LANES;
    }
}

/// The place of the bit that has `rank` set bits below it.
#[inline(always)]
fn place_of(word: u32, rank: u32) -> u32 {
    let mut place = 0;
    for bit in (0..WORD.ilog2()).rev() {
        let higher = place + (1 << bit);
        if (word & ((1 << higher) - 1)).count_ones() <= rank {
            place = higher;
        }
    }
    place
}
