//! From provisional labels to consecutive ones.
//!
//! A *strong* label stands for a segment. A *weak* one stands for a piece that has none yet: weak labels that touch form
//! a group, which joins the lowest strong label that it touches, or else is an island with a label of its own.

pub(crate) mod in_frames;

use slic_kernels::Buf;
use slic_kernels::connect::ROOT;
use slic_kernels::connect::finish::{Compact, Finish, Islands, MarkUsed, Touch, Weak};
use slic_kernels::geometry::Dims;

use super::Context;
use super::rank::Ranker;
use super::track::IdTable;
use crate::Result;
use crate::plan::Layout;
use crate::runtime::{Arena, Lease, Stream};

/// Which cluster labels have a voxel, and in the end the rank of each among those.
pub(crate) struct UsedLabels {
    flags: Buf<u32>,
    ranker: Ranker,
}

impl UsedLabels {
    pub fn new(arena: &mut Arena, layout: &Layout) -> Self {
        Self { flags: arena.buffer(layout.cluster_labels()), ranker: Ranker::new(arena, layout.cluster_labels()) }
    }

    pub fn none(context: Context<'_>) -> Result<Lease<Self>> {
        let used = context.runtime.lease(|arena| Self::new(arena, context.layout))?;
        context.stream.fill(used.flags, 0).map(|()| used)
    }

    pub fn add(&self, stream: &Stream, labels: Buf<u32>) -> Result<()> {
        stream.map(MarkUsed { labels, flags: self.flags })
    }
}

/// What the provisional labels of a whole image stand for.
pub(crate) struct Provisional {
    /// Without these, the strong labels stay as they are.
    ranks: Option<Lease<UsedLabels>>,
    pub strong: u32,
    pub weak: u32,
}

impl Provisional {
    /// The strong labels are consecutive already.
    pub fn consecutive(strong: u32, weak: u32) -> Self {
        Self { ranks: None, strong, weak }
    }

    /// The strong labels are those of clusters. As in scikit-image, exact mode leaves a gap for an empty one.
    pub fn of_clusters(context: Context<'_>, used: Lease<UsedLabels>) -> Result<Self> {
        context.ids.map_or(Ok(()), |ids| ids.note_clusters(context.stream, used.flags))?;
        let strong = used.ranker.enumerate(context.stream, Compact(used.flags))?;
        Ok(Self { ranks: (!context.task.is_exact()).then_some(used), strong, weak: 0 })
    }
}

const NO_WEAK: Weak = Weak { parents: Buf::EMPTY, joins: Buf::EMPTY };

/// Gives labels that count from 0 their `numbers`, unless there are none, and adds `start_label`.
pub(crate) fn renumber(stream: &Stream, labels: Buf<u32>, numbers: Buf<u32>, start_label: u32) -> Result<()> {
    stream.map(Finish { labels, ranks: numbers, weak: NO_WEAK, ids: Buf::EMPTY, start_label })
}

pub(crate) struct WeakScratch {
    tables: Weak,
    ranker: Ranker,
}

impl WeakScratch {
    pub fn new(arena: &mut Arena, weak: u32) -> Self {
        let len = weak as usize;
        Self { tables: Weak { parents: arena.buffer(len), joins: arena.buffer(len) }, ranker: Ranker::new(arena, len) }
    }

    fn clear(&self, stream: &Stream) -> Result<()> {
        stream.bus().write_all(std::iter::repeat(ROOT), self.tables.parents.with_frames(stream.frames()))?;
        stream.fill(self.tables.joins, 0xff)
    }
}

pub(crate) struct Finisher<'a> {
    context: Context<'a>,
    provisional: Provisional,
    weak: Option<Lease<WeakScratch>>,
    ids: Option<Lease<IdTable>>,
}

impl<'a> Finisher<'a> {
    pub fn new(context: Context<'a>, provisional: Provisional) -> Result<Self> {
        let Context { runtime, stream, .. } = context;
        let lease = || runtime.lease(|arena| WeakScratch::new(arena, provisional.weak));
        let weak = (provisional.weak > 0).then(lease).transpose()?;
        if let Some(weak) = &weak {
            weak.clear(stream)?;
        }
        Ok(Self { context, provisional, weak, ids: None })
    }

    /// Whether every block must pass through [`Finisher::touch`].
    pub fn has_weak_labels(&self) -> bool {
        self.weak.is_some()
    }

    fn tables(&self) -> Weak {
        self.weak.as_ref().map_or(NO_WEAK, |weak| weak.tables)
    }

    /// Records what a block's weak labels touch. Blocks must overlap by one voxel.
    pub fn touch(&self, labels: Buf<u32>, dims: Dims) -> Result<()> {
        self.context.stream.map(Touch { labels, dims, weak: self.tables() })
    }

    /// Settles the weak labels, and returns the number of segments.
    pub fn settle(&mut self) -> Result<u32> {
        let (stream, mut count) = (self.context.stream, self.provisional.strong);
        if let Some(WeakScratch { tables, ranker }) = self.weak.as_deref() {
            stream.map(*tables)?;
            count += ranker.enumerate(stream, Islands { weak: *tables, first: count, firsts: Buf::EMPTY })?;
        }
        self.ids = self.context.ids.map(|ids| ids.table(self.context, count)).transpose()?;
        Ok(count)
    }

    /// Makes a block's labels final or, for refinement, count from 0.
    pub fn paint(&self, labels: Buf<u32>) -> Result<()> {
        let ranks = self.provisional.ranks.as_ref().map_or(Buf::EMPTY, |used| used.flags);
        let ids = self.ids.as_ref().map_or(Buf::EMPTY, |table| table.0);
        let start_label = self.context.task.options.first_connected_label();
        self.context.stream.map(Finish { labels, ranks, weak: self.tables(), ids, start_label })
    }
}
