//! The tasks of refinement that see all the image's segments.
//!
//! A segment may now reach any distance, and which pairs merge is chosen among all the image's. So between the passes
//! over the blocks one task adds up the segments' totals, and deals each block a [`Hand`] of those that it holds.

use serde::{Deserialize, Serialize};
use slic_kernels::Buf;
use slic_kernels::blocks::label_set::LabelSet;
use slic_kernels::blocks::rows::{Rows, SelectSums, Tally};
use slic_kernels::refine::Totals;
use slic_kernels::refine::coarsen::Edges;

use super::graph::Source;
use super::label_index::{LabelIndex, LabelList};
use super::part::{Body, Part, PartView, decode};
use super::segment::Stage;
use super::work::{Arrays, Outcome, Work};
use crate::Result;
use crate::plan::Neighbour;
use crate::runtime::Lease;
use crate::stages::Context;
use crate::stages::finish::renumber;
use crate::stages::refine::TotalScratch;
use crate::stages::refine::coarsen::{EdgeList, Numbers};

/// The note of a block's totals: the labels in the box of each direction of its halo.
pub(super) type Sides = Vec<Vec<u32>>;

/// The note of a [`Hand`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct HandSizes {
    /// The image's segments until now, and from now on.
    pub old_count: u32,
    pub count: u32,
    /// The block's.
    old_labels: usize,
    labels: usize,
}

/// What a block is dealt.
#[derive(Clone, Copy)]
pub(super) struct Hand {
    /// The labels that the block holds, rising, and the row of each in the totals.
    pub old_labels: Buf<u32>,
    pub rows: Buf<u32>,
    /// The label of each row from now on.
    pub labels: Buf<u32>,
    pub totals: Buf<u64>,
}

impl HandSizes {
    fn describe(self, body: &mut Body, channels: usize) -> Hand {
        Hand {
            old_labels: body.array(self.old_labels),
            rows: body.array(self.old_labels),
            labels: body.array(self.labels),
            totals: body.array(self.labels * Totals::row_words(channels)),
        }
    }
}

pub(super) fn tally(totals: Totals) -> Tally {
    Tally { sums: totals.words, width: Totals::row_words(totals.channels), maxima: Buf::EMPTY }
}

/// The body of a part whose note says that it has so many edges.
pub(super) fn describe_edges(body: &mut Body, count: usize) -> Edges {
    Edges { pairs: body.array(count), contacts: body.array(count) }
}

/// The part of the image's totals that has these words.
fn totals_rows(work: &Work<'_>, part: PartView<'_>, channels: usize) -> Result<Arrays<Rows>> {
    work.rows(part, None, 1 + Totals::row_words(channels))
}

impl Stage<'_, '_> {
    pub fn hand(&self, source: Source) -> Result<(HandSizes, Arrays<Hand>)> {
        let sizes: HandSizes = self.work.one(source)?;
        let channels = self.context.task.channels();
        Ok((sizes, self.work.bring(self.work.part(source), |body| sizes.describe(body, channels))?))
    }

    pub fn empty_totals(&self, segments: usize) -> Result<Lease<TotalScratch>> {
        let Context { runtime, stream, task, .. } = self.context;
        let totals = runtime.lease(|arena| TotalScratch::new(arena, segments, task.channels()))?;
        stream.fill(totals.0.words, 0)?;
        Ok(totals)
    }

    /// The totals of the image's `count` segments, from those of all `blocks`.
    fn add_blocks(&self, blocks: Source, count: u32) -> Result<Lease<TotalScratch>> {
        let work = self.work;
        let totals = self.empty_totals(count as usize)?;
        for &part in work.parts(blocks) {
            work.add_rows(*totals_rows(work, part, totals.0.channels)?, work.image(), LabelSet::ALL, tally(totals.0))?;
        }
        Ok(totals)
    }

    /// Makes a part with the number of segments, and then each block's hand. The blocks have `old_count` labels, which
    /// have these `numbers` in the totals unless that is empty.
    fn deal(&self, blocks: Source, totals: Totals, (old_count, numbers): (u32, Buf<u32>)) -> Result<Outcome> {
        let Context { runtime, stream, .. } = self.context;
        let work = self.work;
        let count = totals.segments as u32;
        let sides = work.all::<Sides>(blocks)?;
        let mut parts = vec![Part::of_note(&count)];
        for (block, &part) in work.parts(blocks).iter().enumerate() {
            let facing = |other: Neighbour| &sides[other.block][Neighbour::shortened(other.back(), 1)];
            let halo = Vec::from_iter(work.grid.others(block).flat_map(facing).copied());
            let old = LabelIndex::new(runtime, old_count as usize)?;
            old.insert(LabelList::of(runtime, &halo)?.0)?;
            work.insert_rows(*totals_rows(work, part, totals.channels)?, work.image(), old.set())?;

            let renamed = old.close_and_list()?;
            renumber(stream, renamed.0, numbers, 0)?;
            let new = LabelIndex::new(runtime, count as usize)?;
            new.insert(renamed.0)?;
            let sizes = HandSizes { old_count, count, old_labels: renamed.0.len(), labels: new.close()? };

            let hand = work.new_body(|body| sizes.describe(body, totals.channels))?;
            old.list(hand.old_labels)?;
            new.number(renamed.0)?;
            stream.copy(renamed.0, hand.rows)?;
            new.list(hand.labels)?;
            stream.map(SelectSums { tally: tally(totals), labels: hand.labels, sums: hand.totals })?;
            parts.push(work.send(&sizes, hand)?);
        }
        Ok(Outcome::of(parts))
    }

    /// Adds up the totals of all `blocks`, and [deals](Self::deal) them.
    pub fn deal_totals(&self, blocks: Source, count: u32) -> Result<Outcome> {
        self.deal(blocks, self.add_blocks(blocks, count)?.0, (count, Buf::EMPTY))
    }

    /// The edges of all blocks. Some join the same two segments.
    fn join_edges(&self, edges: Source) -> Result<Lease<EdgeList>> {
        let Context { runtime, stream, .. } = self.context;
        let total = self.work.all::<usize>(edges)?.into_iter().sum();
        let all = runtime.lease(|arena| EdgeList::new(arena, total))?;
        let mut first = 0;
        for &part in self.work.parts(edges) {
            let count = decode(part.note)?;
            let own = self.work.bring(part, |body| describe_edges(body, count))?;
            stream.copy(own.pairs, all.0.pairs.part(first, count))?;
            stream.copy(own.contacts, all.0.contacts.part(first, count))?;
            first += count;
        }
        Ok(all)
    }

    /// Does the same as [`deal_totals`](Self::deal_totals), once it has merged the segments.
    pub fn coarsen(&self, blocks: Source, edges: Source, count: u32) -> Result<Outcome> {
        let numbers = self.context.runtime.lease(|arena| Numbers::new(arena, count as usize))?;
        let kept = {
            let totals = self.add_blocks(blocks, count)?;
            let edges = self.join_edges(edges)?;
            let mut coarsener = self.refiner().coarsener(totals.0, edges.0, &[count])?;
            coarsener.unite_equal_edges()?;
            while coarsener.round()? {}
            let kept = self.empty_totals(coarsener.counts()[0] as usize)?;
            coarsener.number(&numbers, Some(kept.0))?;
            kept
        };
        self.deal(blocks, kept.0, (count, numbers.0))
    }
}
