//! Numbering the chosen items of a sequence in order.

use slic_kernels::Buf;
use slic_kernels::rank::{CHUNK, Choice, Rank, Scan};

use crate::Result;
use crate::runtime::{Arena, Stream};

#[derive(Clone, Copy)]
pub(crate) struct Ranker {
    counts: Buf<u32>,
    total: Buf<u32>,
}

impl Ranker {
    /// For up to this many items.
    pub fn new(arena: &mut Arena, items: usize) -> Self {
        Self { counts: arena.buffer(items.div_ceil(CHUNK)), total: arena.buffer(1) }
    }

    fn counts(self, choice: impl Choice) -> Buf<u32> {
        self.counts.part(0, choice.items().div_ceil(CHUNK))
    }

    /// Counts the chosen items into `total`, without waiting for the answer.
    pub fn count_into(self, stream: &Stream, choice: impl Choice, total: Buf<u32>) -> Result<()> {
        let counts = self.counts(choice);
        stream.run(Rank::<_, false> { choice, counts })?;
        stream.run(Scan { counts, total })
    }

    /// The number of chosen items in the frame that has most.
    pub fn count(self, stream: &Stream, choice: impl Choice) -> Result<u32> {
        self.count_into(stream, choice, self.total)?;
        Ok(stream.bus().read(self.total)?.into_iter().fold(0, u32::max))
    }

    /// Hands out the ranks that the last count prepared.
    pub fn rank(self, stream: &Stream, choice: impl Choice) -> Result<()> {
        stream.run(Rank::<_, true> { choice, counts: self.counts(choice) })
    }

    /// Ranks the chosen items, without waiting for their number.
    pub fn hand_out(self, stream: &Stream, choice: impl Choice) -> Result<()> {
        self.count_into(stream, choice, self.total)?;
        self.rank(stream, choice)
    }

    /// Ranks the chosen items, and returns their number.
    pub fn enumerate(self, stream: &Stream, choice: impl Choice) -> Result<u32> {
        Ok(self.enumerate_frames(stream, choice)?[0])
    }

    /// Does the same in each of the stream's frames.
    pub fn enumerate_frames(self, stream: &Stream, choice: impl Choice) -> Result<Vec<u32>> {
        self.hand_out(stream, choice)?;
        stream.bus().read(self.total)
    }
}
