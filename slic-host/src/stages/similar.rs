//! The `similar` merge, in rounds that visit every block.
//!
//! In the first round each cluster's largest piece becomes a segment. In each later one, every other piece, or
//! *fragment*, that touches a segment joins the one whose mean colour is nearest. A round sees only the segments and
//! means that the one before left, so its blocks may come in any order. [`similar_front`](super::similar_front) takes the
//! same rounds without visiting the whole image.

use slic_kernels::Buf;
use slic_kernels::connect::similar::{Choose, FRESH, Fragments, Join, Largest, SumLevels, WAITING_SAMPLE};
use slic_kernels::connect::{CLAIMED, Owned};
use slic_kernels::features::Features;
use slic_kernels::update::{MeanColours, Sums};

use super::Context;
use super::finish::UsedLabels;
use super::rank::Ranker;
use crate::Result;
use crate::plan::{Plan, Task};
use crate::runtime::{Arena, Lease};

/// A row for each cluster label.
pub(crate) struct SegmentScratch {
    largest: Buf<u64>,
    pub(super) sums: Sums,
    pub(super) colours: Buf<f32>,
    outcome: Buf<u64>,
}

impl SegmentScratch {
    pub fn new(arena: &mut Arena, Plan { task, layout, .. }: Plan<'_>) -> Self {
        let (labels, channels) = (layout.cluster_labels(), task.geometry.channels);
        Self {
            largest: arena.buffer(labels),
            sums: Sums { values: arena.buffer(labels * (Sums::COLOURS + task.channels())), channels },
            colours: arena.buffer(labels * task.channels()),
            outcome: arena.buffer(3),
        }
    }
}

/// A row for each piece of a block.
pub(crate) struct FragmentScratch {
    sizes: Buf<u32>,
    choices: Buf<u64>,
    levels: Buf<u64>,
}

impl FragmentScratch {
    pub fn new(arena: &mut Arena, task: &Task<'_>, rows: usize) -> Self {
        Self { sizes: arena.buffer(rows), choices: arena.buffer(rows), levels: arena.buffer(rows * task.channels()) }
    }
}

/// What a round leaves.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Remainder {
    /// Every voxel is in a segment.
    Nothing,
    /// About this many voxels wait for another round.
    Waiting(u64),
    /// The fragments that are left lie on islands of the mask, which no segment reaches.
    Stranded,
}

pub(crate) struct Segments<'a> {
    pub(super) context: Context<'a>,
    pub(super) scratch: Lease<SegmentScratch>,
    pub used: Lease<UsedLabels>,
    /// The rounds that have ended.
    pub rounds: u32,
}

impl<'a> Segments<'a> {
    pub fn new(context: Context<'a>) -> Result<Self> {
        let scratch = context.runtime.lease(|arena| SegmentScratch::new(arena, context.plan()))?;
        [scratch.largest, scratch.sums.values, scratch.outcome]
            .iter()
            .try_for_each(|&all| context.stream.fill(all, 0))?;
        Ok(Self { context, scratch, used: UsedLabels::none(context)?, rounds: 0 })
    }

    /// Lets a block's pieces compete to be their clusters' largest. Every block does so before the first round.
    pub fn nominate(&self, owned: Owned) -> Result<()> {
        self.context.stream.map(Largest { owned, largest: self.scratch.largest, flags: self.used.flags })
    }

    /// Counts a block's pieces, for [`Segments::list`].
    pub fn count(&self, ranker: Ranker, owned: Owned) -> Result<usize> {
        let none = FragmentScratch { sizes: Buf::EMPTY, choices: Buf::EMPTY, levels: Buf::EMPTY };
        Ok(ranker.count(self.context.stream, self.fragments(owned, &none, 0))? as usize)
    }

    fn fragments(&self, owned: Owned, scratch: &FragmentScratch, rows: usize) -> Fragments {
        let task = self.context.task;
        Fragments {
            owned,
            sizes: scratch.sizes.part(0, rows),
            choices: scratch.choices.part(0, rows),
            levels: scratch.levels.part(0, rows * task.channels()),
            channels: task.geometry.channels,
            largest: if self.rounds == 0 { self.scratch.largest } else { Buf::EMPTY },
        }
    }

    /// Makes the table of the pieces that were just counted. [`Segments::measure`] must then see all their voxels.
    pub fn list(&self, ranker: Ranker, owned: Owned, scratch: &FragmentScratch, rows: usize) -> Result<Fragments> {
        let (stream, fragments) = (self.context.stream, self.fragments(owned, scratch, rows));
        stream.fill(fragments.levels, 0)?;
        ranker.rank(stream, fragments).map(|()| fragments)
    }

    /// Adds the features of the block's voxels from `first` on.
    pub fn measure(&self, fragments: Fragments, first: usize, features: Features<f32>) -> Result<()> {
        self.context.stream.map(SumLevels { fragments, features, first })
    }

    /// Takes a round in one block. If later blocks of the round will see its labels, they are marked as `fresh`.
    pub fn join(&self, fragments: Fragments, fresh: bool) -> Result<()> {
        let (stream, SegmentScratch { sums, colours, outcome, .. }) = (self.context.stream, &*self.scratch);
        if self.rounds > 0 {
            stream.map(Choose { fragments, colours: *colours })?;
        }
        stream.map(Join {
            fragments,
            segments: *sums,
            tag: if fresh { CLAIMED | FRESH } else { CLAIMED },
            outcome: *outcome,
        })
    }

    pub fn end_round(&mut self) -> Result<Remainder> {
        let (stream, &SegmentScratch { sums, colours, outcome, largest }) = (self.context.stream, &*self.scratch);
        self.rounds += 1;
        Ok(match stream.bus().read(outcome)?[..] {
            [1, 1, sampled] => {
                stream.fill(outcome, 0)?;
                stream.map(MeanColours { sums, colours, clusters: largest.len() })?;
                Remainder::Waiting(sampled * WAITING_SAMPLE as u64)
            }
            [_, 1, _] => Remainder::Stranded,
            _ => Remainder::Nothing,
        })
    }
}
