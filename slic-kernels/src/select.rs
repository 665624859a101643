//! Finds the least so many of a list's keys.

use crate::Buf;
use crate::device::Gpu;
use crate::device::shared::block_scan;
use crate::device::warp::LANES;

/// A way to look at those of a list's keys that a test `keeps`. The keys are all different.
pub trait Selector {
    fn count(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool) -> u32;

    /// A bound that the least `wanted` of them do not pass, and all others do. At least one is wanted.
    fn bound(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool, wanted: u32) -> u64;
}

/// The threads of a block, which must all make the same calls.
pub struct WholeBlock<'a, G>(pub &'a G);

const DIGIT_BITS: u32 = 8;
const BINS: u32 = 1 << DIGIT_BITS;
/// Where the histogram begins in shared memory, beyond the words that [`block_scan`] uses.
const FIRST_BIN: u32 = 2 * LANES;
/// The [`Kernel::SHARED_WORDS`](crate::Kernel::SHARED_WORDS) that are enough for a [`WholeBlock`] of only one warp.
pub const SHARED_WORDS: u32 = (FIRST_BIN + BINS) / 2;
/// Keys that a thread loads before it needs any of them.
const AHEAD: usize = 8;

/// The threads that are worth having for a list of this length.
pub fn threads_for(keys: usize) -> u32 {
    (keys / (2 * AHEAD)).next_power_of_two().clamp(LANES as usize, 1024) as u32
}

/// What is known of the last of the wanted keys.
struct Search {
    /// Its bits from `shift` up.
    prefix: u64,
    shift: u32,
    /// How many of the keys that begin so are wanted.
    wanted: u32,
}

impl<G: Gpu> WholeBlock<'_, G> {
    /// The key of a rank among those that a test `keeps`. They have at most so many `bits`, and need not be different.
    #[inline(always)]
    pub fn key_of_rank(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool, bits: u32, rank: u32) -> u64 {
        let mut search = Search { prefix: 0, shift: bits.next_multiple_of(DIGIT_BITS), wanted: rank + 1 };
        while search.shift > 0 {
            self.settle_digit(keys, &keeps, &mut search);
        }
        search.prefix
    }

    /// Adds a digit to the search's prefix, and returns the number of keys that begin with it then.
    #[inline(always)]
    fn settle_digit(&self, keys: Buf<u64>, keeps: &impl Fn(u64) -> bool, search: &mut Search) -> u32 {
        const PER_LANE: u32 = BINS / LANES;
        let gpu = self.0;
        let bins = gpu.shared_words().part(FIRST_BIN, BINS);
        let Search { prefix, mut wanted, .. } = *search;
        let shift = search.shift - DIGIT_BITS;
        let own_bins = gpu.lane() * PER_LANE..(gpu.lane() + 1) * PER_LANE;
        if gpu.thread() < LANES {
            own_bins.clone().for_each(|bin| bins.set(bin, 0));
        }
        gpu.sync_threads();
        self.each(keys, |key| {
            if key >> shift >> DIGIT_BITS == prefix && keeps(key) {
                bins.add((key >> shift) as u32 % BINS, 1);
            }
        });
        gpu.sync_threads();

        // Each warp finds the same digit: that of the first bin by whose end enough keys have come.
        let own: u32 = own_bins.map(|bin| bins.get(bin)).sum();
        let mut through = own;
        for step in 0..LANES.ilog2() {
            let earlier = gpu.shuffle(through, gpu.lane().saturating_sub(1 << step));
            through += if gpu.lane() >= 1 << step { earlier } else { 0 };
        }
        let lane = gpu.ballot(through >= wanted).trailing_zeros();
        wanted -= gpu.shuffle(through - own, lane);
        let mut digit = lane * PER_LANE;
        while bins.get(digit) < wanted {
            wanted -= bins.get(digit);
            digit += 1;
        }
        let sharers = bins.get(digit);
        gpu.sync_threads();
        *search = Search { prefix: prefix << DIGIT_BITS | u64::from(digit), shift, wanted };
        sharers
    }

    /// Shares out the keys.
    #[inline(always)]
    fn each(&self, keys: Buf<u64>, mut visit: impl FnMut(u64)) {
        let step = self.0.block_size() as usize;
        let mut first = self.0.thread() as usize;
        while first < keys.len() {
            let mut batch = [0; AHEAD];
            for place in 0..AHEAD {
                batch[place] = keys.get((first + place * step).min(keys.len() - 1));
            }
            let end = keys.len().min(first + AHEAD * step);
            while first < end {
                // Shifting the keys along keeps them in registers.
                let [key, a, b, c, d, e, f, g] = batch;
                batch = [a, b, c, d, e, f, g, 0];
                visit(key);
                first += step;
            }
        }
    }
}

impl<G: Gpu> Selector for WholeBlock<'_, G> {
    #[inline(always)]
    fn count(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool) -> u32 {
        let mut count = 0;
        self.each(keys, |key| count += u32::from(keeps(key)));
        block_scan(self.0, count).1
    }

    /// It settles the bound's digits from the highest down, until all the keys that begin with those are wanted.
    #[inline(always)]
    fn bound(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool, wanted: u32) -> u64 {
        let mut search = Search { prefix: 0, shift: u64::BITS, wanted };
        loop {
            let sharers = self.settle_digit(keys, &keeps, &mut search);
            if sharers == search.wanted || search.shift == 0 {
                return search.prefix << search.shift | ((1 << search.shift) - 1);
            }
        }
    }
}
