//! The last passes of a segmentation, which give the summary and the labels.

use std::sync::Arc;

use slic_kernels::blocks::runs::Runs;
use slic_kernels::probe::is_weak;

use super::graph::{Pass, PassId, Route, Source};
use super::k_means::{Labelled, NAMES};
use super::label_index::LabelList;
use super::rank::Counts;
use super::runs::AreaLabels;
use super::segment::Builder;
use super::work::{Outcome, Work};
use crate::Result;
use crate::drivers::summary::{self, outline};
use crate::plan::Neighbour;
use crate::runtime::host::zeroed_vec;
use crate::stages::finish::renumber;

/// Where a task finds the number of segments in the image.
#[derive(Clone, Copy)]
pub(super) enum Count {
    /// In the [`Counts`] of the kept pieces and the orphans.
    Ranked(Source),
    /// In what all blocks have [`Labelled`].
    Used(Source),
    Told(Source),
}

impl Count {
    pub fn source(self) -> Source {
        let (Self::Ranked(source) | Self::Used(source) | Self::Told(source)) = self;
        source
    }

    pub fn read(self, work: &Work<'_>) -> Result<u32> {
        match self {
            // If no piece is kept, the first shares the label that the next would have had.
            Self::Ranked(source) => Ok(work.one::<Counts>(source)?[0].max(1)),
            Self::Used(source) => Ok(work.one::<Labelled>(source)?.used.count()),
            Self::Told(source) => work.one(source),
        }
    }
}

type MakeTable = dyn Fn(&Work<'_>) -> Result<Vec<u32>> + Send + Sync;

/// Each block's labels, as the runs of some numbers and a table of the label of each. Labels count from 0.
#[derive(Clone)]
pub(super) struct Painting {
    pub numbered: Source,
    /// Those of the table.
    pub sources: Vec<Source>,
    pub table: Arc<MakeTable>,
    pub count: Count,
}

impl Painting {
    /// A pass that can paint it.
    pub fn pass(&self, name: &'static str) -> Pass {
        Pass::blocks(name).takes([self.numbered]).takes(self.sources.iter().copied())
    }

    /// Shows `visit` the runs of the block's labels in a table, plus an offset. It may change them.
    pub fn with_runs<R>(
        &self,
        work: &Work<'_>,
        (table, offset): (&[u32], u32),
        visit: impl FnOnce(Runs) -> Result<R>,
    ) -> Result<R> {
        let numbered = work.runs(work.part(self.numbered), work.core())?;
        let (runs, _copy) = work.changeable(*numbered)?;
        renumber(&work.runtime.stream, runs.labels, LabelList::of(work.runtime, table)?.0, offset)?;
        visit(runs)
    }
}

impl Work<'_> {
    /// The outcome of the last pass. `fill` is given room for the labels of the core, or of one slab after another.
    pub fn deliver(&self, fill: impl Fn(AreaLabels) -> Result<()>) -> Result<Outcome> {
        let bus = self.runtime.stream.bus();
        let core = self.core();
        let mut labels = zeroed_vec(core.voxels())?;
        if let Some(in_place) = bus.borrow_mut(&mut labels) {
            fill(AreaLabels { labels: in_place, area: core })?;
        } else {
            for slab in Vec::from_iter(self.slabs([0; 3], size_of::<u32>())) {
                let room = self.room_for_labels(slab.core)?;
                fill(*room)?;
                bus.read_into(room.labels, &mut labels[core.voxel(slab.core.origin) as usize..][..room.labels.len()])?;
            }
        }
        Ok(Outcome { labels, ..Outcome::default() })
    }
}

impl Builder<'_> {
    /// Numbers the clusters that have a voxel, for a job that does not enforce connectivity.
    pub fn number_clusters(&self, labelled: PassId, all: Source) -> Painting {
        let names = labelled.own(NAMES);
        let table = move |work: &Work<'_>| {
            let rank = work.one::<Labelled>(all)?.used.ranks();
            Ok(work.one::<Vec<u32>>(names)?.into_iter().map(rank).collect())
        };
        let numbered = labelled.own(Neighbour::SAME);
        Painting { numbered, sources: vec![names, all], table: Arc::new(table), count: Count::Used(all) }
    }

    /// Adds the task that makes the summary, from what `all` blocks have [`Labelled`]. The last pass takes its part, so
    /// that whoever asks for any labels gets the warnings too.
    pub fn summarise(&mut self, all: Source, count: Count) -> Source {
        let summarised = self.stage(Pass::of(1, "summary").takes([all, count.source()]), move |stage| {
            let work = stage.work;
            let only_grid = stage.context.layout.centres > 1 && is_weak(&work.one::<Labelled>(all)?.contrast);
            let summary =
                outline(stage.context, stage.facts(), summary::Outcome { count: count.read(work)?, only_grid });
            Ok(Outcome { summary: Some(summary), ..Outcome::default() }.and(&()))
        });
        summarised.by(Route::Only, 0)
    }

    /// Adds the last pass of a job that is not refined.
    pub fn paint(&mut self, painting: Painting, all: Source) {
        let summary = self.summarise(all, painting.count);
        let start_label = self.task.options.start_label;
        self.graph.add(painting.pass("paint").takes([summary]), move |work| {
            painting.with_runs(work, (&(painting.table)(work)?, start_label), |runs| {
                work.deliver(|room| work.expand(runs, room.area, room))
            })
        });
    }
}
