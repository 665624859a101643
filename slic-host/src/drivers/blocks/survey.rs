//! The passes that look at the samples.

use serde::{Deserialize, Serialize};
use slic_kernels::range::Population;

use super::features::most_voxels;
use super::graph::{Pass, Route, Source};
use super::samples::BlockSamples;
use super::segment::{Builder, Stage};
use super::work::Outcome;
use crate::Result;
use crate::plan::Look;
use crate::stages::facts::Facts;
use crate::stages::mask::{Sighting, SightingScratch};
use crate::stages::poll::{self, PollScratch, Statistics};
use crate::stages::survey::{self, Next, Survey};
use crate::stages::table::Table;

/// What the first pass finds in some blocks.
#[derive(Default, Serialize, Deserialize)]
struct Looked {
    ranges: Table,
    poll: Table,
    sighting: Vec<u64>,
}

impl Looked {
    fn merge(all: &[Self]) -> Self {
        let tables = |table: fn(&Self) -> &Table| Vec::from_iter(all.iter().map(table).cloned());
        let greatest = |word: usize| all.iter().map(|looked| looked.sighting[word]).fold(0, u64::max);
        Self {
            ranges: Table::merge(&tables(|looked| &looked.ranges)),
            poll: PollScratch::merge(&tables(|looked| &looked.poll)),
            sighting: (0..all[0].sighting.len()).map(greatest).collect(),
        }
    }
}

impl Stage<'_, '_> {
    fn first_passes(&self) -> Vec<survey::Pass> {
        vec![survey::Pass::Extremes; self.context.task.ranges()]
    }

    fn look(&self, samples: &BlockSamples<'_>) -> Result<Looked> {
        let context = self.context;
        let core = self.work.core();
        let scratch = samples.scratch(core.voxels(), false)?;
        let population = samples.of(&scratch, core)?;
        let mut looked = Looked::default();
        for look in context.task.recipe().looks.iter() {
            match look {
                Look::Extremes => {
                    looked.ranges = survey::Pass::over_block(&self.first_passes(), context, core, population)?;
                }
                // The pass of the extremes takes these too.
                Look::Mask | Look::Percentiles => (),
                Look::NoData => looked.sighting = self.seek_no_data(population)?,
                Look::Poll => looked.poll = self.poll(samples)?,
            }
        }
        Ok(looked)
    }

    fn seek_no_data(&self, population: Population) -> Result<Vec<u64>> {
        let context = self.context;
        let scratch = context.runtime.lease(|arena| SightingScratch::new(arena, context.task))?;
        let scratch = scratch.as_ref().expect("the task seeks a value");
        scratch.begin(context)?;
        scratch.add(context, population)?;
        scratch.found(context)
    }

    fn poll(&self, samples: &BlockSamples<'_>) -> Result<Table> {
        let context = self.context;
        let task = context.task;
        let poll = context.runtime.lease(|arena| PollScratch::new(arena, task))?;
        poll.begin(context)?;
        let slabs = Vec::from_iter(self.work.slabs(poll::step(task), task.channels() * task.dtype.size() + 2));
        let scratch = samples.scratch(most_voxels(&slabs), true)?;
        for slab in slabs {
            poll.add(context, slab, samples.of(&scratch, slab.held)?)?;
        }
        poll.table(context)
    }

    /// Ends a pass of each range. The outcome has the next passes or, after the last, the [`Facts`].
    fn conclude(&self, passes: &[survey::Pass], found: &Table, first: &Looked) -> Result<Outcome> {
        let mut next = Vec::new();
        let mut done = Vec::new();
        for outcome in survey::Pass::end_all(passes, self.context, found)? {
            match outcome {
                Next::Pass(pass) => next.push(pass),
                Next::Done(survey) => done.push(survey),
            }
        }
        // All ranges take equally many passes.
        if done.is_empty() {
            return Ok(Outcome::default().and(&next));
        }
        Ok(Outcome::default().and(&self.find_facts(&done, first)?))
    }

    fn find_facts(&self, surveys: &[Survey], looked: &Looked) -> Result<Facts> {
        let context = self.context;
        let task = context.task;
        let mut polled = Vec::new();
        if task.recipe().looks.has(Look::Poll) {
            let scratch = context.runtime.lease(|arena| PollScratch::new(arena, task))?;
            scratch.fill(context, &looked.poll)?;
            polled = scratch.select(context)?;
        }
        let sighting = task.sought_absence().map(|absence| Sighting::of(absence, &looked.sighting));
        Ok(Facts { sighting, ..Facts::new(task, surveys, Statistics::of_frames(task, &polled).next()) })
    }
}

impl Builder<'_> {
    /// Returns the source of the [`Facts`].
    pub fn survey(&mut self) -> Source {
        let looked = self.borders("survey", |stage, samples| stage.look(samples));
        let first = self.graph.reduce(looked, 0, Looked::merge);
        let ended = self.stage(Pass::of(1, "range").takes([first]), move |stage| {
            let looked: Looked = stage.work.one(first)?;
            stage.conclude(&stage.first_passes(), &looked.ranges, &looked)
        });
        let mut last = ended.by(Route::Only, 0);
        for _ in 1..survey::Pass::count(self.task) {
            let counted = self.stage(Pass::blocks("digits").chunks().takes([last]), move |stage| {
                let passes: Vec<survey::Pass> = stage.work.one(last)?;
                let core = stage.work.core();
                let found = stage.with_population(|of| survey::Pass::over_block(&passes, stage.context, core, of))?;
                Ok(Outcome::default().and(&found))
            });
            let found = self.graph.total(counted, 0);
            let ended = self.stage(Pass::of(1, "range").takes([last, found, first]), move |stage| {
                let work = stage.work;
                stage.conclude(&work.one::<Vec<survey::Pass>>(last)?, &work.one(found)?, &work.one(first)?)
            });
            last = ended.by(Route::Only, 0);
        }
        last
    }
}
