//! A set for keys whose number is not known beforehand: ids, pairs of regions, or scribbles.

use slic_kernels::Buf;
use slic_kernels::regions::index::ListKeys;
use slic_kernels::regions::key_set::KeySet;

use crate::runtime::{Arena, Stream};
use crate::stages::rank::Ranker;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub(crate) struct SetSize {
    pub bits: u32,
    /// See [`KeySet::thinning`].
    pub thinning: u32,
}

impl SetSize {
    /// The least size, and the greatest whose slots can be numbered in 32 bits.
    pub const BITS: std::ops::RangeInclusive<u32> = 8..=31;

    pub fn with_bits(bits: u32) -> Self {
        Self { bits: bits.clamp(*Self::BITS.start(), *Self::BITS.end()), thinning: 0 }
    }

    pub fn with_slots(slots: usize) -> Self {
        Self::with_bits(slots.next_power_of_two().ilog2())
    }

    /// The least whose [`capacity`](Self::capacity) is enough.
    pub fn for_keys(keys: usize) -> Self {
        Self::with_slots((keys * 5).div_ceil(3))
    }

    /// One with 2^`bits` times the slots, or else the largest.
    pub fn grown(self, bits: u32) -> Result<Self> {
        if self.bits == *Self::BITS.end() {
            return Err(Error::input("the labels are past the limit of 10^9 regions, or pairs of regions that touch"));
        }
        Ok(Self::with_bits(self.bits + bits))
    }

    /// The keys that all but surely fit.
    pub fn capacity(self) -> usize {
        (3 << self.bits) / 5
    }

    pub fn slots(self) -> usize {
        (1 << self.bits) + 1
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Set {
    pub keys: KeySet,
    pub ranker: Ranker,
}

/// Scratch that is built around a set.
pub(crate) trait HasSet {
    fn set(&self) -> Set;

    /// Empties the set and all that goes with it.
    fn clear(&self, stream: &Stream) -> Result<()>;
}

impl Set {
    pub fn new(arena: &mut Arena, size @ SetSize { bits, thinning }: SetSize) -> Self {
        let keys = KeySet { slots: arena.buffer(size.slots()), bits, full: arena.buffer(1), thinning };
        Self { keys, ranker: Ranker::new(arena, size.slots()) }
    }

    pub fn clear(self, stream: &Stream) -> Result<()> {
        stream.fill(self.keys.slots, 0xff)?;
        stream.fill(self.keys.full, 0)
    }

    /// Whether a key was turned away, in any frame.
    pub fn is_full(self, stream: &Stream) -> Result<bool> {
        Ok(stream.bus().read(self.keys.full)?.iter().any(|&full| full != 0))
    }

    pub fn count(self, stream: &Stream) -> Result<usize> {
        Ok(self.ranker.count(stream, ListKeys { keys: self.keys, list: Buf::EMPTY })? as usize)
    }

    /// Lists the keys that [`count`](Self::count) found, in no order.
    pub fn list(self, stream: &Stream, list: Buf<u64>) -> Result<()> {
        self.ranker.rank(stream, ListKeys { keys: self.keys, list })
    }
}
