//! Numbers the labels that a block meets from 0, with a [`LabelSet`].

use slic_kernels::Buf;
use slic_kernels::blocks::label_set::{CountMembers, InsertLabels, LabelSet, ListMembers, RankLabels};
use slic_kernels::members::WORD;
use slic_kernels::rank::Scan;

use crate::Result;
use crate::runtime::{Lease, Runtime};

struct IndexScratch {
    set: LabelSet,
    count: Buf<u32>,
}

/// Some of the image's labels.
pub(super) struct LabelList(pub Buf<u32>);

impl LabelList {
    pub fn of(runtime: &Runtime, labels: &[u32]) -> Result<Lease<Self>> {
        let list = runtime.lease(|arena| Self(arena.buffer(labels.len())))?;
        runtime.stream.bus().write(labels, list.0)?;
        Ok(list)
    }
}

pub(super) struct LabelIndex<'a> {
    runtime: &'a Runtime,
    scratch: Lease<IndexScratch>,
}

impl<'a> LabelIndex<'a> {
    /// An empty one, for labels below `end`.
    pub fn new(runtime: &'a Runtime, end: usize) -> Result<Self> {
        let words = end / WORD + 1;
        let scratch = runtime.lease(|arena| IndexScratch {
            set: LabelSet { words: arena.buffer(words), before: arena.buffer(words) },
            count: arena.buffer(1),
        })?;
        runtime.stream.fill(scratch.set.words, 0)?;
        Ok(Self { runtime, scratch })
    }

    pub fn set(&self) -> LabelSet {
        self.scratch.set
    }

    pub fn insert(&self, labels: Buf<u32>) -> Result<()> {
        self.runtime.stream.map(InsertLabels { set: self.set(), labels })
    }

    /// Numbers the labels that have been inserted, and returns their count. The methods below need that.
    pub fn close(&self) -> Result<usize> {
        let stream = &self.runtime.stream;
        stream.map(CountMembers(self.set()))?;
        stream.run(Scan { counts: self.set().before, total: self.scratch.count })?;
        Ok(stream.bus().read(self.scratch.count)?[0] as usize)
    }

    /// Does what [`close`](Self::close) does, and lists the labels.
    pub fn close_and_list(&self) -> Result<Lease<LabelList>> {
        let count = self.close()?;
        let list = self.runtime.lease(|arena| LabelList(arena.buffer(count)))?;
        self.list(list.0)?;
        Ok(list)
    }

    pub fn list(&self, labels: Buf<u32>) -> Result<()> {
        self.runtime.stream.map(ListMembers { set: self.set(), labels })
    }

    /// Replaces labels by their numbers.
    pub fn number(&self, labels: Buf<u32>) -> Result<()> {
        self.runtime.stream.map(RankLabels { set: self.set(), labels })
    }

    /// How many of its labels are below one.
    pub fn count_below(&self, label: u32) -> Result<usize> {
        let list = LabelList::of(self.runtime, &[label])?;
        self.number(list.0)?;
        Ok(self.runtime.stream.bus().read(list.0)?[0] as usize)
    }
}
